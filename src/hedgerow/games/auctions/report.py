"""What a run's report adds for auctions: revenue, bids against values, prices and budgets."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from hedgerow.core.result import Result
from hedgerow.numerics.arrays import Floats
from hedgerow.report import run_plots
from hedgerow.report.blocks import Block, Plot, Row, Table, number, with_error

_MOST_ROWS, _MOST_BARS = 12, 60
_HEADERS = {
    "slot": ("Slot", "Clicks", "Price per click", "Revenue"),
    "item": ("Item", "Units sold", "Price", "Revenue"),
    "project": ("Project", "Share of rounds built", "Paid when built", "Revenue"),
}


def _is_procurement(result: Result) -> bool:
    return "buyer_surplus" in result.data


def _draw_money(result: Result, figure: Any) -> None:
    axes = figure.subplots()
    run_plots.draw_series(result, axes, "value", "welfare")
    run_plots.draw_series(result, axes, "optimum", "optimal welfare", linestyle="--")
    run_plots.draw_series(result, axes, "revenue", "paid to sellers" if _is_procurement(result) else "revenue")
    run_plots.mark_time(result, axes)
    axes.set(ylabel="per round", ylim=(min(0.0, axes.get_ylim()[0]), None))
    figure.legend(loc="outside upper left", ncols=5)


def _draw_bids(result: Result, figure: Any) -> None:
    axes, counts = figure.subplots(), result.data["bid_count"].values
    whole = counts.sum(axis=0)
    seen = whole > 0
    values, bids = (
        (result.data[name].values * counts).sum(axis=0)[seen] / whole[seen] for name in ("bid_value", "bid_mean")
    )
    word = "cost" if _is_procurement(result) else "value"
    axes.scatter(values, bids, s=8 + 32 * whole[seen] / whole.max(), label="mean bid", zorder=3)
    axes.plot([0, values.max()], [0, values.max()], color="0.5", linewidth=1, linestyle="--", label=f"bid = {word}")
    axes.set(xlabel=word, ylabel="bid")
    figure.legend(loc="outside upper left", ncols=2)


def _sales(result: Result) -> tuple[str, Floats, Floats, Floats]:
    """What is sold, and for each one the mean amount, price and revenue."""
    sold, takings = (result.data[name].values.mean(axis=0) for name in ("sold", "takings"))
    return str(result.data["sold"].dims[1]), sold, takings / np.where(sold > 0, sold, np.nan), takings


def _draw_prices(result: Result, figure: Any) -> None:
    axes, (thing, _, prices, _) = figure.subplots(), _sales(result)
    label = _HEADERS[thing][2].lower()
    if len(prices) > _MOST_BARS:
        axes.hist(prices[np.isfinite(prices)], bins=40)
        axes.set(xlabel=f"mean {label}", ylabel=f"{thing}s")
    else:
        axes.bar(np.arange(len(prices)) + (thing == "slot"), np.nan_to_num(prices))
        axes.locator_params(axis="x", integer=True)
        axes.set(xlabel=thing, ylabel=label)


def _prices(result: Result) -> Table:
    thing, sold, prices, takings = _sales(result)
    has_clicks = "click_rates" in result.scenario["game"]
    names = [str(place + (thing == "slot")) for place in range(len(sold))]
    if len(sold) > _MOST_ROWS:
        names, sold, takings = [f"all {len(sold):,}"], sold.sum(keepdims=True), takings.sum(keepdims=True)
        prices = takings / np.where(sold > 0, sold, np.nan)
    rows = [
        (
            name if len(names) > 1 or name.startswith("all") else "all",
            *(number(None if np.isnan(x) else x) for x in row),
        )
        for name, *row in zip(names, sold, prices, takings, strict=True)
    ]
    scored = result.scenario["game"].keys() & {"scores", "qualities"}
    note = "Means per round" + (", as for a bidder whose score and quality are 1." if scored else ".")
    return Table("Prices", rows, _HEADERS[thing if thing != "slot" or has_clicks else "item"], note)


def _spending(result: Result) -> Table:
    summary, game, rows = result.summary(), result.scenario["game"], []
    note = "Means per round."
    if "liquid_welfare" in summary:
        liquid = number(summary["liquid_welfare"], summary.get("standard_error", {}).get("liquid_welfare"))
        note += f" Liquid welfare, which counts each bidder's value over its target, up to its budget, is {liquid}."
    if "player_spend" not in result.data:
        return Table("Spending", [("All bidders", number(summary["revenue"]))], note=note)
    gains, spends = (result.data[name].values.mean(axis=0) for name in ("player_gain", "player_spend"))
    budgets = np.broadcast_to(np.divide(game.get("budgets", np.inf), game.get("period", 1)), len(gains))
    for seat, (gain, spend, budget) in enumerate(zip(gains[:_MOST_ROWS], spends, budgets, strict=False)):
        figures = budget if budget < np.inf else None, spend, gain, gain / spend if spend else None
        rows.append((str(seat + 1), *map(number, figures)))
    return Table("Spending", rows, ("Player", "Budget", "Spend", "Value won", "Value / spend"), note)


def outcome_rows(result: Result) -> Iterator[Row]:
    summary = result.summary()
    yield "Revenue", with_error(summary, "revenue"), "per round"
    if "liquid_optimum" in summary:
        most = "the most" if summary["liquid_optimum_is"] == "exact" else "a bound on the most"
        yield (
            "Liquid welfare",
            with_error(summary, "liquid_welfare"),
            "what bidders could pay, within budgets and targets",
        )
        yield "Liquid optimum", with_error(summary, "liquid_optimum"), f"{most} that a planner could make of that"


def run_blocks(result: Result) -> Iterator[Block]:
    data = result.data
    yield Plot("Revenue and welfare", functools.partial(_draw_money, result))
    if data["bid_count"].values.any():
        yield Plot("Bids against values", functools.partial(_draw_bids, result), "Larger dots stand for more bids.")
    if "sold" in data:
        yield _prices(result)
        if data["sold"].shape[1] > 1:
            yield Plot("Mean prices", functools.partial(_draw_prices, result), height=2.6)
    if "liquid_welfare" in data or any(group["learner"] == "return-on-spend" for group in result.scenario["players"]):
        yield _spending(result)
