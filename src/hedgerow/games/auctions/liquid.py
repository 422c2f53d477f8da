"""The most liquid welfare that a planner could reach, knowing every round beforehand.

A bidder's *worth* is its value for a click over its return target. Liquid welfare sums, over lifetimes, the lesser of
the worth won and the budget granted. For any multiplier m in [0, 1], that is at most m worth + (1 - m) budget. So
ranking bidders by m worth bounds the optimum, and by duality the best multipliers reach it. A lifetime's multiplier is
fitted to the first window of rounds in which it bids, which keeps memory fixed and the bound valid.
"""

import math
from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.numerics.arrays import Floats, Ints, SmallInts
from hedgerow.numerics.lp import NEVER, Deadline, maximise

MULTIPLIER, IS_FIXED, GRANTED, BIDS, SQUARES, SUM = range(6)
ROUNDS, LIVES, STAGE = range(3)
_BIDS_PER_WINDOW, _ROUNDS_PER_WINDOW, _LIVES_PER_WINDOW = 2**16, 16, 2**13
_SPARSE_BIDS, _MOST_SPARSE_BIDS = 2**9, 2**20
_PASSES = 32
_LEAST_MULTIPLIER = 1e-12


class Windows(NamedTuple):
    """Arrays go by run first."""

    first_round: int
    last_rounds: Ints
    """For all runs: the rounds after which click rates may change, and the last of all."""
    counts: Ints
    """The window's rounds and lifetimes, and how many of `last_rounds` have passed."""
    starts: SmallInts
    """Where each round's bids begin."""
    owners: SmallInts
    worths: Floats
    """These two go by bid."""
    lives: Floats
    """By lifetime, the columns above."""
    seated: SmallInts
    """By seat: its lifetime, or -1 for a bidder not yet seen."""
    granted_to: Ints
    """By seat: the first round whose budget its lifetime has yet to be granted."""
    leaders: SmallInts
    scores: Floats
    """These two go by slot."""
    bounds: Floats


def new_windows(
    runs: int, seats: int, slots: int, first_round: int, last_rounds: list[int], sparse: bool = False
) -> Windows:
    # Where few bidders meet at a time, each wins too seldom for a short window to tell its multiplier.
    bids = max(_BIDS_PER_WINDOW, _ROUNDS_PER_WINDOW * seats, sparse * min(_SPARSE_BIDS * seats, _MOST_SPARSE_BIDS))
    bids = min(bids, (last_rounds[-1] + 1 - first_round) * seats)
    return Windows(
        first_round=first_round,
        last_rounds=np.array(last_rounds, dtype=np.int64),
        counts=np.tile([0, seats, 0], (runs, 1)),
        starts=np.zeros((runs, bids + 2), dtype=np.int32),
        owners=np.zeros((runs, bids), dtype=np.int32),
        worths=np.zeros((runs, bids)),
        lives=np.zeros((runs, 3 * seats + min(bids, _LIVES_PER_WINDOW), SUM + 1)),
        seated=np.full((runs, seats), -1, dtype=np.int32),
        granted_to=np.full((runs, seats), first_round),
        leaders=np.zeros((runs, slots), dtype=np.int32),
        scores=np.zeros((runs, slots)),
        bounds=np.zeros(runs),
    )


@inline
def _rank(windows: Windows, run: int, round: int) -> int:
    """Put the round's best bids in `leaders`, and return how many there are."""
    leaders, scores, count = windows.leaders[run], windows.scores[run], 0
    for bid in range(windows.starts[run, round], windows.starts[run, round + 1]):
        score, place = windows.lives[run, windows.owners[run, bid], MULTIPLIER] * windows.worths[run, bid], count
        while place > 0 and scores[place - 1] < score:
            if place < len(scores):
                leaders[place], scores[place] = leaders[place - 1], scores[place - 1]
            place -= 1
        if place < len(scores):
            leaders[place], scores[place], count = bid, score, min(count + 1, len(scores))
    return count


@inline
def _fit(windows: Windows, run: int, rates: Floats) -> None:
    """Pace each new lifetime over the window again and again, and keep its mean multiplier in the later passes."""
    for done in range(_PASSES):
        for round in range(windows.counts[run, ROUNDS]):
            winners = _rank(windows, run, round)
            for bid in range(windows.starts[run, round], windows.starts[run, round + 1]):
                life = windows.lives[run, windows.owners[run, bid]]
                if life[IS_FIXED]:
                    continue
                spare = life[GRANTED] / life[BIDS]
                for slot in range(winners):
                    spare -= rates[slot] * windows.worths[run, bid] * (windows.leaders[run, slot] == bid)
                life[SQUARES] += spare * spare
                step = spare / math.sqrt(max(life[SQUARES], 1e-300))
                moved = life[MULTIPLIER] * (2.0 + step) / (2.0 - step)
                life[MULTIPLIER] = min(max(moved, _LEAST_MULTIPLIER), 1.0)
                life[SUM] += life[MULTIPLIER] * (done >= _PASSES // 2)
    for life in windows.lives[run, : windows.counts[run, LIVES]]:
        if life[BIDS] and not life[IS_FIXED]:
            life[MULTIPLIER], life[IS_FIXED] = life[SUM] / (life[BIDS] * (_PASSES // 2)), 1.0


@inline
def _close(windows: Windows, run: int, end: int, rates: Floats, budgets: Floats) -> None:
    lives, count, seated = windows.lives[run], windows.counts[run, LIVES], windows.seated[run]
    for seat in range(len(seated)):
        grant(windows, run, seat, end, budgets[seat])
    for life in lives[:count]:
        if life[BIDS] and not life[IS_FIXED]:
            _fit(windows, run, rates)
            break
    for round in range(windows.counts[run, ROUNDS]):
        for slot in range(_rank(windows, run, round)):
            windows.bounds[run] += rates[slot] * windows.scores[run, slot]
    for life in lives[:count]:
        if life[IS_FIXED]:
            windows.bounds[run] += (1.0 - life[MULTIPLIER]) * life[GRANTED]
            life[GRANTED] = life[BIDS] = 0.0
    # The first places are kept for the lifetimes that go on, one for each seat.
    for seat in range(len(seated)):
        if seated[seat] >= 0:
            for column in range(SUM + 1):
                lives[seat, column] = lives[seated[seat], column]
            seated[seat] = seat
    windows.starts[run, 1] = 0
    windows.counts[run, ROUNDS], windows.counts[run, LIVES] = 0, len(seated)


@inline
def grant(windows: Windows, run: int, seat: int, end: int, budget: float) -> None:
    """Give the seat's lifetime its `budget` for each round before `end` that it has not had yet."""
    rounds, life = max(end - windows.granted_to[run, seat], 0), windows.seated[run, seat]
    windows.granted_to[run, seat] += rounds
    if life >= 0 and budget < np.inf:
        windows.lives[run, life, GRANTED] += rounds * budget


@inline
def note_bidder(windows: Windows, run: int, seat: int, round: int, worth: float, budget: float) -> None:
    """Call it for each bidder in the round, and then `end_round`."""
    counts = windows.counts[run]
    if windows.seated[run, seat] < 0:
        windows.seated[run, seat], life = counts[LIVES], windows.lives[run, counts[LIVES]]
        counts[LIVES] += 1
        life[GRANTED] = life[BIDS] = life[SQUARES] = life[SUM] = 0.0
        life[MULTIPLIER], life[IS_FIXED] = budget > 0.0, not 0.0 < budget < np.inf
    owner, bid = windows.seated[run, seat], windows.starts[run, counts[ROUNDS] + 1]
    grant(windows, run, seat, round + 1, budget)
    if worth > 0.0:
        windows.owners[run, bid], windows.worths[run, bid] = owner, worth
        windows.lives[run, owner, BIDS] += 1.0
        windows.starts[run, counts[ROUNDS] + 1] += 1


@inline
def end_round(windows: Windows, run: int, round: int, rates: Floats, budgets: Floats) -> None:
    counts, seats = windows.counts[run], windows.seated.shape[1]
    counts[ROUNDS] += 1
    windows.starts[run, counts[ROUNDS] + 1] = windows.starts[run, counts[ROUNDS]]
    is_last = round == windows.last_rounds[counts[STAGE]]
    counts[STAGE] += is_last
    is_full = max(windows.starts[run, counts[ROUNDS]], counts[ROUNDS]) + seats > windows.owners.shape[1]
    if is_last or is_full or counts[LIVES] + seats > windows.lives.shape[1]:
        _close(windows, run, round + 1, rates, budgets)


@compiled
def close_windows(windows: Windows, end: int, rates: Floats, budgets: Floats) -> None:
    """For runs that end before their last round."""
    for run in range(len(windows.bounds)):
        if windows.counts[run, ROUNDS]:
            _close(windows, run, end, rates, budgets)


def steady_optimum(worths: Floats, budgets: Floats, rates: Floats) -> float:
    """The exact optimum where all rounds are alike. Feasible clicks form a polymatroid, so greed is best."""
    room, given, best = np.cumsum(rates), np.zeros(0), 0.0
    for seat in np.argsort(-worths, kind="stable")[: np.count_nonzero(worths)]:
        # The k bidders with the most clicks can have no more than the top k slots.
        taken = np.cumsum(np.append(0.0, given))
        most = min((room[: len(taken)] - taken[: len(room)]).min(), room[-1] - taken[-1])
        if most <= 0:
            break
        clicks = min(most, budgets[seat] / worths[seat])
        given, best = np.sort(np.append(given, clicks))[::-1], best + clicks * worths[seat]
        given = np.append(given[: len(room)], given[len(room) :].sum())
    return float(best)


def optimum_of_queries(
    weights: Floats,
    queries: Ints,
    seats: Ints,
    worths: Floats,
    budgets: Floats,
    rates: Floats,
    deadline: Deadline = NEVER,
) -> float:
    """The exact optimum, by a linear program over each bidder's share of each slot of each query.

    `weights` go by query and `budgets` by seat. The rest go by bidder in a query.
    """
    from scipy import sparse

    row, slot = np.indices((len(seats), int(np.count_nonzero(rates)))).reshape(2, -1)
    won = weights[queries[row]] * worths[row] * rates[slot]
    if not won.any():
        return 0.0
    unit, ones = float(won[won > 0].mean()), np.ones(len(row))

    def sums(places: Ints, numbers: Floats, count: int) -> sparse.csr_array:
        return sparse.csr_array((numbers, (places, np.arange(len(places)))), shape=(count, len(places)))

    # Shares are divisible, so nothing is lost by giving no bidder more than its budget is worth.
    spending = sums(seats[row], won / unit, len(budgets))
    shares = [sums(queries[row] * len(rates) + slot, ones, len(weights) * len(rates)), sums(row, ones, len(seats))]
    upper = np.concatenate([budgets / unit, np.ones(sum(part.shape[0] for part in shares))])
    return unit * maximise(won / unit, sparse.vstack([spending, *shares]), upper=upper, deadline=deadline).value
