"""The parts of a fitted scenario that go by bidder or by query: values that vary, who meets whom, and budgets."""

from typing import Any

import numpy as np

from hedgerow.games.auctions.inference import pools
from hedgerow.games.auctions.inference.answer import Estimates
from hedgerow.games.auctions.inference.book import Log
from hedgerow.games.auctions.inference.grids import short
from hedgerow.games.auctions.inference.pacing import Pacing
from hedgerow.games.auctions.inference.valuation import ONE_VALUE
from hedgerow.numerics.arrays import Floats, Ints

POINTS = 24
"""For a redrawn value. Each has its own learner."""
_MOST_QUERIES, _MOST_WITH_VALUES = 5000, 500


def redrawn(values: Floats, seats: Ints | None) -> Any:
    """The means of equally likely cells, for each row's seat or for all."""

    def draw(own: Floats) -> dict[str, Any]:
        cells = np.array_split(np.sort(own), min(POINTS, len(own)))
        return {"choice": short([cell.mean() for cell in cells]), "redraw": True}

    if seats is None:
        return draw(values)
    return [draw(own) for own in np.split(values[np.argsort(seats)], np.cumsum(np.bincount(seats))[:-1])]


def fit_queries(estimates: Estimates, unit: float, paces: Floats, is_uneven: bool) -> list[dict[str, Any]] | None:
    """The log's own sets of participants, or an even sample of them. With few contexts, each has its values too."""
    log, seen = estimates.log, estimates.valuation.situations
    book, bidders, kinds, values = log.book, log.column("bidder"), pools.participants(log), None
    if estimates.facts["values"] == "fixed" and pools.numbered(bidders, seen).max() >= len(log.rows.names):
        finer = pools.participants(log, pools.numbered(bidders, seen))
        if finer.max() < _MOST_WITH_VALUES:
            values = log.shown(estimates.valuation.under(ONE_VALUE).values / book.scales) * unit / paces[bidders]
            kinds = finer
    if values is None and not is_uneven:
        return None
    step = 1 if kinds.max() < _MOST_QUERIES else -(-len(kinds) // _MOST_QUERIES)
    _, firsts, places = np.unique(kinds[::step], return_index=True, return_inverse=True)
    weights, queries = np.bincount(places, log.by_auction(book.weights)[::step]), []
    for first, weight in sorted(zip((firsts * step).tolist(), weights.tolist(), strict=True)):
        rows = slice(book.starts[first], book.starts[first + 1])
        queries.append({"weight": weight, "bidders": bidders[rows].tolist()})
        queries[-1] |= {} if values is None else {"values": short(values[rows])}
    return queries


def fit_budgets(log: Log, pacing: Pacing) -> dict[str, Any]:
    """Only where the values before pacing are known."""
    if np.isinf(pacing.budgets).all() or np.isnan(pacing.paces).any():
        return {}
    periods = int(log.column("period").max()) + 1 if log.has("period") else 1
    period = max(round(len(log.book.entered) / periods), 1)
    ample = 10 * period * log.book.bids.max() * log.book.qualities.max() * log.terms.rates[0]
    return {"budgets": short(np.minimum(pacing.budgets / periods, ample)), "period": period}
