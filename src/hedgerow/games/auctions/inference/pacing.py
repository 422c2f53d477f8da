"""What a log says of its bidders' budgets."""

from typing import NamedTuple

import numpy as np

from hedgerow.games.auctions.inference.book import Log
from hedgerow.games.auctions.inference.replay import replay_rows
from hedgerow.games.auctions.inference.statuses import exhausted_budgets
from hedgerow.numerics.arrays import Flags, Floats


class Pacing(NamedTuple):
    """By bidder."""

    budgets: Floats
    """For the whole log; infinite where there is none. A bidder who was held back could spend what it did."""
    paces: Floats
    """The share of its values at which it bid; NaN where it was held back by an unknown amount."""
    is_held: Flags


def pacing_of(log: Log) -> Pacing:
    count, bidders = len(log.rows.names), log.column("bidder")
    budgets, paces = np.full(count, np.inf), np.full(count, np.nan)
    is_held = exhausted_budgets(log) & (not log.mirror)
    if log.has("budget") and not log.mirror:
        periods = log.column("period") if log.has("period") else 0
        pairs, places = np.unique((bidders.astype(np.int64) << 32) + periods, return_inverse=True)
        each = np.full(len(pairs), np.nan)
        np.fmax.at(each, places, log.column("budget"))
        budgets = np.bincount(pairs >> 32, np.where(np.isnan(each), np.inf, each), count)
    if is_held.any():
        spent = log.by_bidder(replay_rows(log).cost)
        # One that only now and then runs out has room in its other periods.
        budgets = np.where(is_held & ~(spent < 0.9 * budgets) | is_held & np.isinf(budgets), spent, budgets)
    if log.has("pacing_multiplier"):
        given = log.column("pacing_multiplier")
        divides = (given == 0).any() or (given > 1).any()
        paces = log.by_bidder(np.nan_to_num(1 / (1 + given) if divides else given, nan=1.0)) / log.by_bidder()
    return Pacing(budgets, np.where(is_held, paces, 1.0), is_held)
