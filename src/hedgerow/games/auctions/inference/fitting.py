"""Estimates for every bidder, a batch of bidders at a time, with their block bootstrap."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np

from hedgerow._numba.compile import compiled
from hedgerow.games.auctions.inference.book import Log
from hedgerow.games.auctions.inference.curves import CLICKS, COST, Jumps
from hedgerow.games.auctions.inference.estimators import HIGH, LOW, QUANTAL, RATIO_HIGH, RATIO_LOW, estimate, pool_edges
from hedgerow.games.auctions.inference.ordering import order_by_label
from hedgerow.numerics.arrays import Floats, Ints, SmallInts

FEWEST_AUCTIONS = 10
LEVEL = 0.95
_ROWS_PER_BATCH = 8192
_JUMPS_AT_ONCE = 6_000_000
_MOST_BLOCKS = 30
_ENDS = {"additive": [LOW, HIGH], "multiplicative": [RATIO_LOW, RATIO_HIGH], "quantal": [QUANTAL, QUANTAL]}


def value_span(log: Log) -> tuple[float, float]:
    """The values that are considered, on the book's side of the mirror."""
    if log.terms.value_range:
        low, high = sorted(map(log.shown, log.terms.value_range))
        return low, high
    return (log.mirror / 2, log.mirror) if log.mirror else (0.0, np.inf)


@dataclass(frozen=True)
class Batch:
    """Some bidders' rows, by bidder, then context, then time."""

    jumps: Jumps
    bidders: Ints
    """Where each one's groups begin."""
    starts: Ints
    """Where each one's rows begin."""
    turns: Ints | None
    """By row: its place in order of bidder and time, if contexts have changed that order."""
    stretches: Ints
    """Where the stretches begin over which `jumps` sums what was earned."""

    @classmethod
    def of(cls, log: Log, rows: SmallInts, starts: Ints, by_row: bool = False) -> "Batch":
        groups, turns = starts, None
        if log.has("context"):
            keys = np.repeat(np.arange(len(starts) - 1) << 32, np.diff(starts)) + log.column("context")[rows]
            turns = np.argsort(keys, kind="stable")
            rows, groups = rows[turns], np.flatnonzero(np.diff(keys[turns], prepend=-1, append=-1))
        stretches = np.arange(len(rows) + 1) if by_row else groups
        return cls(
            Jumps.of(log.book, rows, groups, stretches), np.searchsorted(groups, starts), starts, turns, stretches
        )

    def edges(self) -> tuple[Floats, Ints]:
        return pool_edges(*self.jumps.hulls(), self.bidders)

    def earned(self) -> Floats:
        return np.add.reduceat(self.jumps.earned, np.searchsorted(self.stretches, self.starts[:-1]))


@compiled
def _reweigh(jumps: Floats, blocks: Ints, times: Ints, out: Floats) -> None:
    for jump in range(len(jumps)):
        out[jump, CLICKS] = jumps[jump, CLICKS] * times[blocks[jump]]
        out[jump, COST] = jumps[jump, COST] * times[blocks[jump]]


def _bootstrap(log: Log, batch: Batch, resamples: int, random: np.random.Generator) -> Floats:
    """Cut each bidder's auctions into stretches of time, and draw as many of those again with replacement."""
    jumps, sizes = batch.jumps, np.diff(batch.starts)
    counts = np.minimum(np.ceil(np.sqrt(sizes)).astype(np.int64), _MOST_BLOCKS)
    firsts, owners = np.cumsum(counts) - counts, np.repeat(np.arange(len(sizes)), sizes)
    turns = (np.arange(len(owners)) if batch.turns is None else batch.turns) - batch.starts[owners]
    blocks = firsts[owners] + turns * counts[owners] // sizes[owners]
    by_block = np.column_stack([np.bincount(blocks, column) for column in jumps.earned.T])
    of_jumps, table = np.repeat(blocks, np.diff(jumps.stretch_edges))[jumps.order], jumps.table[jumps.order]
    # In sorted order, so that each resample reads straight through.
    ordered = Jumps(jumps.book, table, np.arange(len(table)), jumps.edges, jumps.stretch_edges, jumps.earned)
    weighed, span, ends = table.copy(), value_span(log), np.empty((resamples, len(sizes), 2))
    rationality = log.terms.rationality if log.terms.estimator == "quantal" else 0.0
    for resample in range(resamples):
        drawn = np.repeat(firsts, counts) + random.integers(np.repeat(counts, counts))
        times = np.bincount(drawn, minlength=len(drawn))
        _reweigh(table, of_jumps, times, weighed)
        earned = np.add.reduceat(by_block * times[:, None], firsts)
        found = estimate(*pool_edges(*ordered.hulls(weighed), batch.bidders), earned, span, rationality or 0.0)
        ends[resample] = found[:, _ENDS[log.terms.estimator]]
    # A resample that says nothing widens the interval.
    ends = np.sort(np.where(np.isnan(ends), span, ends), axis=0)
    tail = max(int((resamples + 1) * (1 - LEVEL) / 2) - 1, 0)
    interval = np.column_stack([ends[tail, :, 0], ends[-1 - tail, :, 1]])
    return np.where(sizes[:, None] >= FEWEST_AUCTIONS, interval, np.nan)


class Fit(NamedTuple):
    """By label that has any rows, on the book's side of the mirror."""

    labels: Ints
    auctions: Ints
    earned: Floats
    estimates: Floats
    intervals: Floats


def fit(log: Log, labels: SmallInts, count: int, resamples: int = 0, tolerance: float = 0.0) -> Fit:
    """Treat the rows with each label as one bidder's. `tolerance` is for regret, in money per auction."""
    order, edges = order_by_label(labels, count)
    present = np.flatnonzero(np.diff(edges))
    edges = np.append(edges[present], len(order))
    cuts = np.unique(np.append(np.searchsorted(edges, np.arange(0, len(order), _ROWS_PER_BATCH)), len(present)))

    def work(ends: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
        starts = edges[ends[0] : ends[1] + 1]
        batch = Batch.of(log, order[starts[0] : starts[-1]], starts - starts[0], by_row=resamples > 0)
        earned, random = batch.earned(), np.random.default_rng([log.terms.seed, ends[0]])
        intervals = _bootstrap(log, batch, resamples, random) if resamples else np.full((len(earned), 2), np.nan)
        return (
            earned,
            estimate(*batch.edges(), earned, value_span(log), log.terms.rationality or 0.0, tolerance),
            intervals,
        )

    largest = int(np.diff(edges[cuts]).max()) * len(log.terms.rates)
    with ThreadPoolExecutor(max(1, min(numba.config.NUMBA_NUM_THREADS, _JUMPS_AT_ONCE // largest))) as pool:
        parts = list(pool.map(work, itertools.pairwise(cuts.tolist())))
    earned, estimates, intervals = map(np.concatenate, zip(*parts, strict=True))
    return Fit(present, np.diff(edges), earned, estimates, intervals)
