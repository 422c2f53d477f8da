"""A value for each of a log's rows, under each account of how its bidders bid."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hedgerow.games.auctions.inference import pools
from hedgerow.games.auctions.inference.book import Log, frozen
from hedgerow.games.auctions.inference.curves import BID_SUM, CLICKS, WEIGHT
from hedgerow.games.auctions.inference.estimators import FEW_CLICKS, FORGONE, HIGH, LOW
from hedgerow.games.auctions.inference.fitting import Fit, fit
from hedgerow.games.auctions.inference.inversion import inverted
from hedgerow.numerics.arrays import Flags, Floats, SmallInts

ONE_VALUE, ONE_MULTIPLIER, BID_FUNCTION = "one value", "one multiplier", "bid function"
"""A bidder has one value and seeks the best bid; or its values vary, and it bids one share of them all, or the best
bid for each."""
_SURE_AFTER = 10
"""The wins at which a bidder's own markup counts as much as the market's."""


class Valued(NamedTuple):
    """By row, on the book's side of the mirror."""

    values: Floats
    """In money."""
    is_floor: Flags
    """Whether the value may be any higher, since the bidder won all that it could."""


def in_proportion(log: Log) -> Log:
    """The log with each bid as its own value scale, so that an estimate is a multiple of the bids."""
    scales = frozen(np.maximum(log.book.bids, 1e-9 * (log.book.bids.max() or 1.0)))
    terms = log.terms.with_settings(value_range=None)
    return replace(log, book=log.book._replace(scales=scales, tick=0.0), terms=terms, mirror=0.0)


@np.errstate(invalid="ignore", divide="ignore")
def _least_regret(log: Log, found: Fit) -> tuple[Floats, Flags]:
    """By label. Few wins say little, so such a label's markup is drawn towards the usual one."""
    low, high, earned = found.estimates[:, LOW], found.estimates[:, HIGH], found.earned.T
    bids, always = earned[BID_SUM] / earned[WEIGHT], ~np.isfinite(high) | (found.estimates[:, FORGONE] < FEW_CLICKS / 5)
    if log.terms.is_truthful:
        return np.where(always, bids, np.clip(bids, low, high)), np.zeros_like(always)
    markups = np.fmax(np.where(always | (earned[CLICKS] == 0), np.nan, (low + high) / 2) / bids, 1.0)
    wins = np.where(always, 0.0, earned[CLICKS] / (earned[CLICKS].sum() or 1.0) * len(log.book.entered))
    usual = np.exp(np.average(np.log(markups), weights=np.minimum(wins, 10 * _SURE_AFTER) + 1e-9))
    trust = wins / (wins + _SURE_AFTER)
    values = bids * markups**trust * usual ** (1 - trust)
    values = np.where(earned[CLICKS] == 0, np.fmax(np.fmin(values, high), bids), values)
    return np.nan_to_num(values, posinf=0.0), always & (earned[CLICKS] > 0)


@dataclass
class Valuation:
    log: Log

    @functools.cached_property
    def owners(self) -> SmallInts:
        return pools.owners(self.log)

    @functools.cached_property
    def situations(self) -> SmallInts:
        return pools.situations(self.log)

    @functools.cached_property
    def strategies(self) -> SmallInts:
        return pools.strategies(self.owners, self.situations)

    @functools.cached_property
    def shared_strategies(self) -> SmallInts:
        """With bidders who are alike as one."""
        return pools.strategies(pools.merged(self.log, self.owners), self.situations)

    @functools.cached_property
    def is_rare(self) -> Flags:
        return pools.sizes_of(self.log.column("bidder")) < pools.FEWEST_BIDS

    def _by_regret(self, log: Log, used: Flags) -> Valued:
        labels, count = self.strategies, int(self.strategies.max()) + 1
        found = fit(log, np.where(used, labels, count).astype(np.int32), count + 1)
        found = Fit._make(each[found.labels < count] for each in found)
        values, is_floor = np.full(count, np.nan), np.zeros(count, dtype=np.bool_)
        values[found.labels], is_floor[found.labels] = _least_regret(log, found)
        return Valued(values[labels] * log.book.scales, is_floor[labels])

    def under(self, account: str, used: Flags | None = None) -> Valued:
        """Fitted to the `used` rows. Rare bidders get a value for each bid, and a bid stands in for an unknown one."""
        log, book = self.log, self.log.book
        used = np.ones(len(book.bids), dtype=np.bool_) if used is None else used
        if account == BID_FUNCTION or (account == ONE_MULTIPLIER and log.terms.is_truthful):
            values, is_floor = inverted(log, self.shared_strategies, used) * book.scales, np.zeros_like(used)
        else:
            values, is_floor = self._by_regret(log if account == ONE_VALUE else in_proportion(log), used)
        if account == ONE_VALUE and (rare := self.is_rare).any():
            values[rare] = (inverted(log, self.strategies, used & rare) * book.scales)[rare]
        values = np.where(np.isnan(values), book.bids, values)
        return Valued(np.minimum(values, log.mirror * book.scales) if log.mirror else values, is_floor)
