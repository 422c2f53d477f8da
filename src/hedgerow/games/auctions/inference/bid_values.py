"""Whether a log's values are fixed or vary, and if they vary, the value behind each bid."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from hedgerow.games.auctions.inference.book import Log
from hedgerow.games.auctions.inference.fitting import FEWEST_AUCTIONS
from hedgerow.games.auctions.inference.inversion import inverted
from hedgerow.games.auctions.inference.pools import correlation_within_auctions, has_steady_score, means_of
from hedgerow.games.auctions.inference.valuation import Valuation
from hedgerow.games.auctions.pricing import TIE
from hedgerow.numerics.arrays import Floats, SmallInts

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
MATERIAL = 0.05
"""A share of revenue."""
_FEWEST_TO_POOL, _COMMON = 200, 0.25


def share_of_revenue(bidders: Sequence[Mapping[str, Any]], chosen: Iterable[bool]) -> float:
    paid = np.array([entry["payment"] * entry["auctions"] for entry in bidders])
    return float(paid @ np.fromiter(chosen, bool) / (paid.sum() or 1.0))


def choose_model(log: Log, bidders: Sequence[Mapping[str, Any]]) -> tuple[str, str]:
    """ "fixed" or "varying", and why."""
    varies = [("varying-value" in entry["flags"]) for entry in bidders]
    share, asked = share_of_revenue(bidders, varies), log.terms.values
    scatter = f"{sum(varies):,} bidder(s), with {share:.0%} of the revenue, keep varying their bids at a cost"
    if asked != "auto":
        return asked, "as asked" + f", though {scatter}" * (asked == "fixed" and share > MATERIAL)
    if share > MATERIAL:
        return "varying", scatter
    rare = share_of_revenue(bidders, (entry["auctions"] < FEWEST_AUCTIONS for entry in bidders))
    if rare > 0.5 and len(log.book.bids) >= _FEWEST_TO_POOL:
        return "varying", f"bidders with under {FEWEST_AUCTIONS} bids bring {rare:.0%} of the revenue, and are pooled"
    return "fixed", f"only {scatter}" if any(varies) else "no bidder keeps varying its bids at a cost"


def values_behind_bids(valuation: Valuation) -> Floats:
    """By row, on the book's side of the mirror and per unit of scale; NaN where the log does not say."""
    log, labels = valuation.log, valuation.shared_strategies
    values = inverted(log, labels, np.ones(len(labels), dtype=np.bool_))
    if not log.terms.is_truthful and (short := log.book.bids * log.book.scores < log.reserves * (1 - TIE)).any():
        # Every bid that is sure to miss the reserve earns the same.
        missed = means_of(labels, log.reserves / log.book.scales)[labels] * log.book.scales
        values[short & has_steady_score(log, labels) & np.isclose(missed, log.reserves)] = np.nan
    return values


def quantiles_by(labels: SmallInts, values: Floats) -> list[dict[str, float] | None]:
    """By label, over the values that are known."""
    column = pl.col("value").fill_nan(None)
    table = pl.DataFrame({"label": labels, "value": values}).group_by("label")
    found = table.agg(column.quantile(level, "linear").alias(str(level)) for level in LEVELS).sort("label")
    return [None if None in row.values() else row for row in found.drop("label").to_dicts()]


def move_together(valuation: Valuation) -> bool:
    """Whether the bids in one auction are all high or all low, as when its bidders see something that the log lacks."""
    correlation, error = correlation_within_auctions(valuation.log, valuation.strategies)
    return correlation > max(_COMMON, 4 * error)
