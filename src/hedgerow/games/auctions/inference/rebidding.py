"""The log's own auctions played again and again, by bidders who each time move towards their best reply.

Participants, scores, scales and limits are the log's. A strategy is a *share*: its bids go that far from a floor up to
the value. A bidder over its budget scales its values down.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.games.auctions.inference.book import Book, at
from hedgerow.games.auctions.pricing import FIRST_PRICE, price, reaches
from hedgerow.numerics.arrays import Floats, Ints, SmallInts

PASSES, _SETTLING, _FIRST_STEP, _SLOWING, _PACING_STEP = 60, 30, 0.4, 0.85, 0.3
_SHARES, _MOST_OVERSPENT = 200, 4.0
# Without it, bidders who face no other chance would outbid each other by a hair for ever.
_TREMBLE = 0.02


class Bidders(NamedTuple):
    """Arrays go by row unless they say otherwise."""

    bidders: SmallInts
    strategies: SmallInts
    values: Floats
    floors: Floats
    shares: Floats
    """By strategy, at the start."""
    budgets: Floats
    """By bidder, for the whole log."""
    paces: Floats
    """By bidder: the multiplier on its values at the start."""


class Outcome(NamedTuple):
    """By row."""

    bids: Floats
    clicks: Floats
    cost: Floats


@inline
def _ends(who: Bidders, trembles: Floats, row: int) -> tuple[float, float, float]:
    """The paced value, the floor, and how far above that a share of 1 bids."""
    value = who.values[row] * who.paces[who.bidders[row]]
    floor = min(who.floors[row], value)
    return value, floor, (value - floor) * at(trembles, row)


@inline
def _note(gains: Floats, height: float, span: float, gain: float, clicks: float) -> None:
    """Shares that bid at least `height` above the floor get this much more, and pay their bid on these clicks."""
    if height < span:
        place = int(max(height, 0.0) / span * _SHARES) if span else 0
        gains[min(place, _SHARES - 1), 0] += gain
        gains[min(place, _SHARES - 1), 1] += clicks * span


@compiled
def _play(book: Book, who: Bidders, trembles: Floats, top: Floats, holders: Ints, gains: Floats, out: Outcome) -> None:
    slots, pays_bid = len(book.slots.rates) - 1, book.rule == FIRST_PRICE
    for auction in range(len(book.starts) - 1):
        reserve, entered = at(book.reserves, auction), 0
        for row in range(book.starts[auction], book.starts[auction + 1]):
            _, floor, span = _ends(who, trembles, row)
            out.bids[row] = bid = floor + who.shares[who.strategies[row]] * span
            offer = bid * at(book.scores, row)
            if reaches(offer, reserve) and reaches(at(book.limits, row), bid):
                place, entered = entered, min(entered + 1, slots + 1)
                while place and top[place - 1] < offer:
                    top[place], holders[place], place = top[place - 1], holders[place - 1], place - 1
                top[place], holders[place] = offer, row
        for row in range(book.starts[auction], book.starts[auction + 1]):
            value, floor, span = _ends(who, trembles, row)
            rank, own, limit = 0, gains[who.strategies[row]], at(book.limits, row)
            while rank < entered and holders[rank] != row:
                rank += 1
            rivals, quality, per_score = entered - (rank < entered), at(book.qualities, row), 1 / at(book.scores, row)
            worth = quality * at(book.weights, row)
            below = paid = displaced = all_gain = all_clicks = out.clicks[row] = out.cost[row] = 0.0
            for slot in range(min(rivals, slots - 1), -1, -1):
                threshold = top[slot + (slot >= rank)] if slot < rivals else reserve
                displaced += (book.slots.rates[slot] - below) * threshold
                rate, fixed, slope = price(book.rule, book.slots, slot, 0, threshold, displaced)
                if slot == rank < entered:
                    out.clicks[row] = quality * rate
                    out.cost[row] = quality * (fixed * per_score + slope * out.bids[row])
                clicks = worth * (rate - below)
                gain = clicks * (value - pays_bid * floor) - worth * (fixed - paid) * per_score
                below, paid = rate, fixed
                if threshold * per_score <= limit:
                    _note(own, threshold * per_score - floor, span, gain, pays_bid * clicks)
                    all_gain, all_clicks = all_gain + gain, all_clicks + pays_bid * clicks
            _note(own, limit - floor, span, -all_gain, -all_clicks)


@compiled
def _reply(gains: Floats, shares: Floats, step: float) -> None:
    """Of equally good shares, a bidder moves towards the nearest to its own."""
    for strategy in range(len(shares)):
        gain = paid = 0.0
        most, best, now = -np.inf, 0.0, shares[strategy]
        for place in range(_SHARES):
            gain, paid, share = (
                gain + gains[strategy, place, 0],
                paid + gains[strategy, place, 1],
                (place + 1) / _SHARES,
            )
            gains[strategy, place, 0] = gains[strategy, place, 1] = 0.0
            utility = gain - share * paid
            if utility > most or (utility == most and abs(share - now) < abs(best - now)):
                most, best = utility, share
        shares[strategy] += step * (best - now)


def rebid(book: Book, who: Bidders, is_truthful: bool, step: float, advance: Callable[[int], None]) -> Outcome:
    """Means over the later passes. Under a truthful rule only the pacing moves.

    `step` is the part of the way to its best reply that a strategy goes in each of those.
    """
    rows, places = len(book.bids), len(book.slots.rates) + 1
    who = who._replace(shares=np.ones_like(who.shares) if is_truthful else who.shares.copy(), paces=who.paces.copy())
    noise = np.random.default_rng(0).standard_normal(rows)
    trembles = 1 + (1e-9 if is_truthful else _TREMBLE) * noise
    gains, now, sums = np.zeros((len(who.shares), _SHARES, 2)), np.zeros((3, rows)), np.zeros((3, rows))
    is_limited = np.isfinite(who.budgets).any()
    passes, settling = (1, 0) if is_truthful and not is_limited else (PASSES, _SETTLING)
    for done in range(passes):
        trembles = np.roll(trembles, 1 + rows // PASSES)
        _play(book, who, trembles, np.zeros(places), np.zeros(places, dtype=np.int64), gains, Outcome(*now))
        _reply(gains, who.shares, 0.0 if is_truthful else max(_FIRST_STEP * _SLOWING**done, step))
        if is_limited:
            spent = np.bincount(who.bidders, Outcome(*now).cost * book.weights, len(who.budgets))
            # Linear in the spending, so that a bidder who swings between too much and none is right on average.
            room = np.maximum(1 - spent / np.maximum(who.budgets, 1e-300), -_MOST_OVERSPENT)
            np.minimum(who.paces * np.exp(room * _PACING_STEP / (1 + 3 * done / settling)), 1.0, out=who.paces)
        if done >= settling:
            sums += now
        advance(PASSES // passes)
    return Outcome(*sums / (passes - settling))
