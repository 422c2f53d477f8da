"""Plots of values inferred from a log."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hedgerow.errors import printable
from hedgerow.games.auctions.inference.answer import Estimates
from hedgerow.numerics.arrays import Floats

MOST_PANELS = 48
_MOST_POINTS, _MOST_BARS, _MOST_CURVES = 2000, 60, 8
_UNINFORMATIVE = {"never-wins", "always-wins", "few-auctions"}


def noun(answer: Estimates) -> str:
    return "cost" if answer.facts["procurement"] else "value"


def busiest(answer: Estimates, count: int) -> list[dict[str, Any]]:
    """The bidders with the most bids, in their usual order."""
    bidders = answer.bidders
    return [
        bidders[at] for at in sorted(heapq.nlargest(count, range(len(bidders)), lambda at: bidders[at]["auctions"]))
    ]


def ratios(answer: Estimates) -> Floats:
    telling = [entry for entry in answer.bidders if not _UNINFORMATIVE & {*entry["flags"]}]
    return np.array([entry["multiplicative_regret"] for entry in telling if entry["multiplicative_regret"] is not None])


def columns_for(panels: int) -> int:
    return min(panels, 3) if panels <= 9 else 4 if panels <= 16 else 6


def _draw_set(answer: Estimates, entry: Mapping[str, Any], axes: Any) -> None:
    from matplotlib.ticker import EngFormatter

    found = answer.rationalizable_set(entry["bidder"])
    marks = [entry.get(key) for key in ("value", "low", "high", "mean_bid", "true_value")]
    least, most = (end(mark for mark in marks if mark is not None) for end in (min, max))
    margin = max((0.1 if answer.facts["procurement"] else 0.5) * most, 0.3 * (most - least)) or 1.0
    left = max(least - margin, found.values[0])
    right = min(most + margin, found.values[-1]) if found.is_closed else most + margin
    corners = found.values[(found.values > left) & (found.values < right)]
    values = np.concatenate([[left], corners[:: 1 + len(corners) // 200], [right]])
    regrets = found.regret(values)
    top = max(regrets.max(), 0.0) + 0.1 * (np.ptp(regrets) or abs(regrets[0]) or 1.0)
    axes.fill_between(values, regrets, top, alpha=0.2, linewidth=0)
    axes.plot(values, regrets, linewidth=1.2)
    axes.axhline(0, color="0.6", linewidth=0.6)
    axes.axvline(entry["mean_bid"], color="0.3", linewidth=0.9, linestyle=":")
    if entry.get("true_value") is not None:
        axes.axvline(entry["true_value"], color="C2", linewidth=0.9, linestyle="--")
    if entry["value"] is not None:
        axes.plot(entry["value"], found.regret(entry["value"]), "o", color="C1", markersize=4)
    name = printable(entry["bidder"]).replace("\n", " ")
    status = "" if entry["status"] == "identified" else f"\n{entry['status']}"
    axes.set_title((name if len(name) <= 18 else name[:17] + "…") + status, fontsize=8.5)
    axes.set_ylim(top=top)
    axes.locator_params(nbins=2 if len(answer.bidders) > 16 else 4)
    axes.yaxis.set_major_formatter(EngFormatter(sep="") if top >= 1000 else "{x:.3g}")
    axes.tick_params(labelsize=7.5)


def draw_sets(answer: Estimates, shown: Sequence[Mapping[str, Any]], figure: Any) -> None:
    columns = columns_for(len(shown))
    for place, entry in enumerate(shown, 1):
        _draw_set(answer, entry, figure.add_subplot(-(-len(shown) // columns), columns, place))
    figure.supxlabel(noun(answer), fontsize=9.5)
    figure.supylabel("regret per auction", fontsize=9.5)


def draw_bids(answer: Estimates, figure: Any) -> None:
    axes, shown, sells = figure.subplots(), busiest(answer, _MOST_POINTS), answer.facts["procurement"]
    groups: dict[tuple[str, str, str], list[tuple[float, float]]] = {}
    for entry in shown:
        if entry["value"] is not None:
            is_clear = entry["status"] in ("identified", "wide-bounds")
            kind, value = ("estimate", "o", "C0") if is_clear else ("doubtful", "o", "C1"), entry["value"]
        elif entry["high"] is None or (sells and "never-wins" in entry["flags"]):
            kind, value = ("at least", ">", "0.55"), entry["low"]
        else:
            kind, value = ("at most", "<", "0.55"), entry["high"]
        if value is not None:
            groups.setdefault(kind, []).append((value, entry["mean_bid"]))
    for (label, marker, colour), points in sorted(groups.items()):
        axes.plot(*np.transpose(points), marker, color=colour, markersize=4.5, alpha=0.8, label=label)
    limits = axes.get_xlim()
    for entry in busiest(answer, _MOST_BARS):
        if entry["value"] is not None and entry["plausible"] and None not in entry["plausible"]:
            axes.plot(entry["plausible"], [entry["mean_bid"]] * 2, color="C0", linewidth=0.8, alpha=0.4, zorder=0)
    heights = axes.get_ylim()
    ends = min(limits[0], heights[0]), max(limits[1], heights[1])
    axes.plot(ends, ends, color="0.6", linewidth=0.8, linestyle="--", label=f"bid = {noun(answer)}")
    axes.set(xlabel=noun(answer), ylabel="mean bid", xlim=ends, ylim=heights)
    figure.legend(loc="outside right upper")


def draw_ratios(answer: Estimates, figure: Any) -> None:
    axes, shares = figure.subplots(), 100 * np.clip(ratios(answer), -1, 1)
    width = next(step for step in (0.25, 0.5, 1, 2, 5, 10) if np.ptp(np.append(shares, 0)) <= 25 * step)
    edges = width * np.arange(np.floor(min(shares.min(), 0) / width), np.floor(max(shares.max(), 0) / width) + 2)
    axes.hist(shares, edges, rwidth=0.92)
    axes.axvline(np.median(shares), color="C1", linewidth=1.2, label="median")
    axes.yaxis.get_major_locator().set_params(integer=True)
    axes.set(
        xlabel="smallest multiplicative regret, %" + " (cut off at -100)" * int(shares.min() == -100), ylabel="bidders"
    )
    axes.legend()


def draw_bid_values(answer: Estimates, figure: Any) -> None:
    log, axes, step = answer.log, figure.subplots(), 1 + len(answer.log.book.bids) // _MOST_POINTS
    rows = np.random.default_rng(0).permutation(len(log.book.bids))[::step]
    bids, values = (log.shown(each)[rows] for each in (log.book.bids / log.book.scales, answer.row_values))
    axes.scatter(bids, values, s=6, c=log.column("bidder")[rows] % 10, cmap="tab10", vmin=0, vmax=9, linewidths=0)
    axes.axline((bids.min(), bids.min()), slope=1, color="0.3", linewidth=0.9, linestyle=":")
    axes.set(xlabel="bid", ylabel=noun(answer))


def draw_distributions(answer: Estimates, figure: Any) -> None:
    log, axes, levels = answer.log, figure.subplots(), np.linspace(0.005, 0.995, 100)
    for entry in busiest(answer, _MOST_CURVES):
        values = log.shown(answer.row_values)[log.column("bidder") == log.rows.names.index(entry["bidder"])]
        if len(values := values[~np.isnan(values)]):
            axes.plot(np.quantile(values, levels), levels, linewidth=1.2, label=printable(entry["bidder"])[:30])
    axes.set(xlabel=noun(answer), ylabel="share of bids")
    if lines := axes.get_lines():
        axes.legend(lines, [line.get_label() for line in lines], fontsize="small")
