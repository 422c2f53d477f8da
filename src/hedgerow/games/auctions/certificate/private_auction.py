"""The jointly private ascending auction, for matching and for gross substitutes.

Each pass visits the bidders in order. A bidder with room keeps what it holds and bids on the goods of greatest
surplus. Tree counters publish the numbers of bids. A good's *quota* is its supply less the reserve: its price rises
each time its counter passes another quota, and after a pass a bidder loses it if a quota of bids has come since.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.core.game import Setup
from hedgerow.errors import InputError
from hedgerow.games.auctions.certificate.markets import Market, good_wanted, share_of
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts
from hedgerow.settings import SettingError
from hedgerow.stability.counters import amend, new_counters, tick
from hedgerow.stability.coupling import Coupled
from hedgerow.stability.roster import FAILURES, Tuning, hand_out

_MOST_READINGS = 50_000_000
_USUAL_RESERVE = 0.1
_LEAST_NOISE = 1e-3


class Terms(NamedTuple):
    market: Market
    quotas: Floats
    increment: float
    passes: int


class Bidding(NamedTuple):
    """A transcript. The readings are public, and the rises follow from them."""

    readings: Floats
    rises: Ints
    """By good and level: the step in which its price left that level."""
    sums: SmallInts
    held: Flags
    """By seat and wanted good."""


@inline
def _next_bid(market: Market, own: Floats, held: Flags, prices: Floats) -> int:
    """The want on which a bidder bids next, or -1."""
    best, most, count = -1, 0.0, 0
    for want in range(market.wants):
        count += held[want]
        surplus = own[want] - prices[good_wanted(market, own, want)]
        if surplus > most and not held[want]:
            best, most = want, surplus
    return best if count < market.demand else -1


@inline
def _drop_outbid(terms: Terms, readings: Floats, step: int, own: Floats, held: Flags, steps_of_bids: Ints) -> None:
    for want in range(terms.market.wants):
        if held[want]:
            good = good_wanted(terms.market, own, want)
            held[want] = readings[step, good] - readings[steps_of_bids[want], good] < terms.quotas[good]


@compiled
def _ascend(terms: Terms, types: Floats, bidding: Bidding) -> None:
    market, (readings, rises, sums, held), goods, step = terms.market, bidding, len(terms.quotas), 0
    prices, levels, bids = np.zeros(goods), np.zeros(goods, np.int64), np.zeros(goods, np.bool_)
    steps_of_bids = np.zeros(held.shape, np.int64)
    for _ in range(terms.passes):
        for seat in range(len(types)):
            step += 1
            for _ in range(market.demand):
                want = _next_bid(market, types[seat], held[seat], prices)
                if want < 0:
                    break
                held[seat, want], steps_of_bids[seat, want] = True, step
                bids[good_wanted(market, types[seat], want)] = True
            for good in range(goods):
                reading, bids[good] = tick(readings, sums, step, good, bids[good]), False
                if reading >= (levels[good] + 1) * terms.quotas[good] and levels[good] < rises.shape[1]:
                    rises[good, levels[good]] = step
                    levels[good] += 1
                    prices[good] = levels[good] * terms.increment
        for seat in range(len(types)):
            _drop_outbid(terms, readings, step, types[seat], held[seat], steps_of_bids[seat])


@compiled
def _replay(terms: Terms, bidding: Bidding, seats: Ints, types: Floats, change: int) -> float:
    """Work out how these bidders answer the public readings, and add their bids to the true sums or take them off."""
    market, (readings, rises, sums, held), saved = terms.market, bidding, 0.0
    prices, steps_of_bids = np.zeros(len(rises)), np.zeros(market.wants, np.int64)
    for place in range(len(seats)):
        own, mine = types[place], held[seats[place]]
        for want in range(market.wants):
            mine[want] = False
        for earlier in range(terms.passes):
            step = earlier * len(held) + seats[place] + 1
            for want in range(market.wants):
                good, level = good_wanted(market, own, want), 0
                while level < rises.shape[1] and rises[good, level] < step:
                    level += 1
                prices[good] = level * terms.increment
            for _ in range(market.demand):
                want = _next_bid(market, own, mine, prices)
                if want < 0:
                    break
                mine[want], steps_of_bids[want] = True, step
                saved += amend(readings, sums, step, good_wanted(market, own, want), change)
            _drop_outbid(terms, readings, (earlier + 1) * len(held), own, mine, steps_of_bids)
    return saved


@compiled
def _within_supply(market: Market, types: Floats, held: Flags, shares: Floats) -> bool:
    """Write the shares, turning away the last winners of any oversold good. True if there were none."""
    left, kept, fits = market.stock.copy(), np.zeros(market.wants, np.bool_), True
    for seat in range(len(types)):
        for want in range(market.wants):
            good = good_wanted(market, types[seat], want)
            kept[want] = held[seat, want] and left[good] > 0
            left[good] -= kept[want]
            fits &= kept[want] == held[seat, want]
        shares[seat] = share_of(market, types[seat], kept)
    return fits


@dataclass(frozen=True)
class AscendingAuction:
    transcript = Bidding

    terms: Terms
    levels: int
    noise: float
    privacy: float
    reserve: int

    def draw(self, types: Floats, random: np.random.Generator) -> Bidding:
        goods, steps = len(self.terms.quotas), len(types) * self.terms.passes
        readings, sums = new_counters(steps, goods, self.noise, random)
        held = np.zeros((len(types), self.terms.market.wants), dtype=np.bool_)
        bidding = Bidding(readings, np.full((goods, self.levels), steps + 1), sums, held)
        _ascend(self.terms, np.ascontiguousarray(types), bidding)
        return bidding

    def shift(self, transcript: Bidding, seats: Ints, old: Floats, new: Floats) -> float:
        seats = seats.astype(np.int64)
        saved = _replay(self.terms, transcript, seats, old, -1) + _replay(self.terms, transcript, seats, new, 1)
        return saved / self.noise


def _design(game: Any, tuning: Tuning) -> AscendingAuction:
    market, passes, increment = game.market, tuning.iterations or 10, tuning.increment or 0.1
    steps, supply = game.seats * passes, int(market.stock.min())
    if steps * len(market.stock) > _MOST_READINGS:
        raise InputError(
            f"a private auction keeps size x iterations x items readings, which may be at most {_MOST_READINGS:,}; "
            f'got {steps * len(market.stock):,}. Use fewer, or benchmark = "greedy"'
        )
    if tuning.privacy and tuning.noise:
        raise SettingError("noise", "give either privacy or noise, and not both")
    # A bidder's bids, old and new, each enter one node on every level of a tree.
    sensitivity = 2 * market.demand * passes * steps.bit_length()
    # Four standard deviations of a reading.
    reserve_per_noise = 4 * math.sqrt(2 * steps.bit_length())
    usual = _USUAL_RESERVE * supply / reserve_per_noise
    noise = sensitivity / tuning.privacy if tuning.privacy else tuning.noise or max(usual, _LEAST_NOISE)
    noise = min(max(noise, _LEAST_NOISE), 1e12)
    reserve = max(1, int(reserve_per_noise * noise)) if tuning.reserve is None else tuning.reserve
    if reserve >= supply:
        advice = f"supplies of about {reserve / _USUAL_RESERVE:,.0f}, with the bidders to match"
        if tuning.reserve is not None:
            advice += f", or a reserve below {supply:,}"
        elif supply * _USUAL_RESERVE >= 1:
            advice += f", or privacy of about {sensitivity / usual:,.3g} (noise {usual:.3g})"
        raise InputError(
            f"at privacy {sensitivity / noise:,.3g} (noise {noise:.3g}) the auction holds back a reserve of "
            f"{reserve:,} units of each good, which leaves none of a supply of {supply:,}. "
            f'Use {advice}, or benchmark = "greedy"'
        )
    highest = tuning.value_range[1] if tuning.value_range else game.high_value
    terms = Terms(market, (market.stock - reserve).astype(np.float64), increment * highest, passes)
    return AscendingAuction(terms, int(1 / increment) + 1, noise, sensitivity / noise, reserve)


class PrivateAuction(Coupled):
    """The auction fails when a counter errs by enough to oversell a good. The allocation then leaves out the excess,
    while the transcript is kept as it is, so that later ones keep their distribution."""

    settings = ("privacy", "noise", "reserve", "increment", "iterations", "value_range")
    algorithm: AscendingAuction

    def prepare(self, game: Any, setup: Setup, tuning: Tuning) -> None:
        self.start(_design(game, tuning), setup)
        # Even under a kept transcript, each oversold unit that is freed or taken changes who is turned away.
        turned_away = 2 * self.algorithm.terms.market.demand
        self.proved_changes = min(
            game.seats - 1, (game.seats - 1) * math.tanh(self.algorithm.privacy / 2) + turned_away
        )

    def mend(self, run: int) -> None:
        held, types = self.follow(run).held, np.ascontiguousarray(self.roster.live[:, run])
        shares = np.empty(len(held))
        self.roster.figures[run, FAILURES] += not _within_supply(self.algorithm.terms.market, types, held, shares)
        hand_out(self.roster, run, shares)
