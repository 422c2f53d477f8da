"""Greedy layered matching: values within a factor 1 + epsilon count as equal, and ties move nobody.

An *edge* is a bidder and a good that it wants. A bidder's or good's *bar* is the lowest layer that it holds, or 0
while it has room. No unheld edge is above both its bars, so the value is at least the optimum over 2 (1 + epsilon).
Each move raises the *potential*, the sum of the held layers, and only a departure lowers it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.core.game import Setup
from hedgerow.engine.state import wide
from hedgerow.games.auctions.certificate.markets import Market, good_wanted, positive_range, share_of
from hedgerow.numerics.arrays import Flags, Ints, SmallInts
from hedgerow.settings import SettingError
from hedgerow.stability.roster import NEW, Roster, StableBenchmark, Tuning, give
from hedgerow.stability.smoothness import NOTHING

_LAYER, _GOOD, _LIST, _NEXT, _PREVIOUS = range(5)
_WILLING, _HELD, _UNLISTED = range(3)
"""A good lists, by layer, the edges that hold it and those whose bidders would gain by it."""
_ROOM, _BAR = range(2)
_MOST_LISTS = 200_000_000
_WIDEST_DRAWN_RANGE = 1e3


class Layers(NamedTuple):
    """Arrays go by run. Edge `seat * wants + want` is a row of `edges`."""

    market: Market
    lowest: float
    per_log: float
    edges: SmallInts
    held: Flags
    heads: SmallInts
    """By good, layer and kind of list."""
    goods: Ints
    moves: Ints


@inline
def _relist(state: Layers, run: int, edge: int, kind: int) -> None:
    edges, own = state.edges[run], state.edges[run, edge]
    if own[_LIST] == kind:
        return
    heads, good = state.heads[run, own[_GOOD]], state.goods[run, own[_GOOD]]
    if own[_LIST] != _UNLISTED:
        if own[_PREVIOUS] >= 0:
            edges[own[_PREVIOUS], _NEXT] = own[_NEXT]
        else:
            heads[own[_LAYER], own[_LIST]] = own[_NEXT]
        if own[_NEXT] >= 0:
            edges[own[_NEXT], _PREVIOUS] = own[_PREVIOUS]
    if kind != _UNLISTED:
        own[_NEXT], own[_PREVIOUS], heads[own[_LAYER], kind] = heads[own[_LAYER], kind], -1, edge
        if own[_NEXT] >= 0:
            edges[own[_NEXT], _PREVIOUS] = edge
    if kind == _HELD or own[_LIST] == _HELD:
        good[_ROOM] += -1 if kind == _HELD else 1
        good[_BAR] = 0
        while good[_ROOM] == 0 and heads[good[_BAR], _HELD] < 0:
            good[_BAR] += 1
    own[_LIST], state.held[run, edge] = kind, kind == _HELD


@compiled
def _move(state: Layers, run: int, edge: int, kind: int) -> None:
    """One compiled copy for the rarer calls."""
    _relist(state, run, edge, kind)


@inline
def _worst_held(state: Layers, run: int, seat: int) -> int:
    """The edge that a bidder would give up for a better one, or -1 while it has room."""
    wants, edges, worst, count = state.market.wants, state.edges[run], -1, 0
    for edge in range(seat * wants, (seat + 1) * wants):
        if state.held[run, edge]:
            count += 1
            worst = edge if worst < 0 or edges[edge, _LAYER] < edges[worst, _LAYER] else worst
    return worst if count == state.market.demand else -1


@inline
def _publish(state: Layers, roster: Roster, run: int, seat: int) -> None:
    """After a bidder's holdings change: list it with the goods that it would still prefer, and note its share."""
    wants, edges, worst = state.market.wants, state.edges[run], _worst_held(state, run, seat)
    bar = edges[worst, _LAYER] if worst >= 0 else 0
    for edge in range(seat * wants, (seat + 1) * wants):
        if not state.held[run, edge]:
            _relist(state, run, edge, _WILLING if edges[edge, _LAYER] > bar else _UNLISTED)
    give(roster, seat, run, share_of(state.market, roster.live[seat, run], state.held[run, seat * wants :]))


@inline
def _fill(state: Layers, roster: Roster, run: int, good: int) -> None:
    """Give a freed unit to the highest bidder who gains by it, then do the same with what that bidder frees."""
    while good >= 0 and state.goods[run, good, _ROOM] > 0:
        layer = state.heads.shape[2] - 1
        while layer > 0 and state.heads[run, good, layer, _WILLING] < 0:
            layer -= 1
        if layer == 0:
            return
        edge = wide(state.heads[run, good, layer, _WILLING])
        seat = edge // state.market.wants
        given_up, good = _worst_held(state, run, seat), -1
        if given_up >= 0:
            _move(state, run, given_up, wide(_UNLISTED))
            good = state.edges[run, given_up, _GOOD]
        _move(state, run, edge, wide(_HELD))
        _publish(state, roster, run, seat)
        state.moves[run] += 1


@inline
def _propose(state: Layers, roster: Roster, run: int, seat: int) -> None:
    """A bidder with room takes its best good on which it beats the bar, and then so does whoever it evicts."""
    wants, edges = state.market.wants, state.edges[run]
    while seat >= 0:
        best, most, evicted = -1, 0.0, -1
        for want in range(wants):
            edge, value = seat * wants + want, roster.live[seat, run, want]
            if value > most and not state.held[run, edge]:
                beats = edges[edge, _LAYER] > state.goods[run, edges[edge, _GOOD], _BAR]
                best, most = (edge, value) if beats else (best, most)
        if best >= 0:
            good = edges[best, _GOOD]
            if state.goods[run, good, _ROOM] == 0:
                lost = wide(state.heads[run, good, state.goods[run, good, _BAR], _HELD])
                _move(state, run, lost, wide(_UNLISTED))
                evicted = lost // wants
            _move(state, run, best, wide(_HELD))
            state.moves[run] += 1
        _publish(state, roster, run, seat)
        seat = evicted


@compiled
def _mend(state: Layers, roster: Roster, run: int) -> None:
    market, edges, new = state.market, state.edges[run], roster.seats[run, : roster.counts[run, NEW]]
    for seat in new:
        roster.shares[seat, run] = NOTHING
        for edge in range(seat * market.wants, (seat + 1) * market.wants):
            was_held = state.held[run, edge]
            _relist(state, run, edge, _UNLISTED)
            # Until every leaver has gone, a layer of -1 marks a unit to give away.
            edges[edge, _LAYER] = -1 if was_held else 0
    for seat in new:
        for edge in range(seat * market.wants, (seat + 1) * market.wants):
            if edges[edge, _LAYER] < 0:
                _fill(state, roster, run, wide(edges[edge, _GOOD]))
    top = state.heads.shape[2] - 1.0
    for seat in new:
        own = roster.live[seat, run]
        for want in range(market.wants):
            edge = edges[seat * market.wants + want]
            # The nudge keeps a value that lies exactly on a boundary in the layer above it.
            above = math.log(max(own[want], state.lowest) / state.lowest) * state.per_log + 1e-9
            edge[_LAYER] = int(min(1.0 + above, top)) if own[want] > 0.0 else 0
            edge[_GOOD] = max(good_wanted(market, own, want), 0)
        for _ in range(market.demand):
            _propose(state, roster, run, wide(seat))


class LayeredMatching(StableBenchmark):
    """With L layers and room for U units, moves never exceed L (U + units given up by leavers)."""

    settings = ("epsilon", "value_range")
    kernel = _mend

    def prepare(self, game: Any, setup: Setup, tuning: Tuning) -> None:
        market, epsilon, runs = game.market, tuning.epsilon or 1.0, setup.runs
        least, most = positive_range(game.values)
        low, high = tuning.value_range or (least, most)
        low = low if low > 0 else high / _WIDEST_DRAWN_RANGE
        self.layers = 1 + int(math.log(high / low) / math.log1p(epsilon) + 1e-9)
        goods, edges = len(market.stock), game.seats * market.wants
        if goods * self.layers * runs > _MOST_LISTS:
            raise SettingError("epsilon", f"{epsilon:g} gives {goods:,} goods {self.layers:,} layers each; raise it")
        self.state = Layers(
            market=market,
            lowest=low,
            per_log=1 / math.log1p(epsilon),
            edges=np.tile(np.array([0, 0, _UNLISTED, -1, -1], dtype=np.int32), (runs, edges, 1)),
            held=np.zeros((runs, edges), dtype=np.bool_),
            heads=np.full((runs, goods, self.layers + 1, 2), -1, dtype=np.int32),
            goods=np.tile(np.column_stack([market.stock, np.zeros_like(market.stock)]), (runs, 1, 1)),
            moves=np.zeros(runs, dtype=np.int64),
        )
        self.proved_share = 1 / (2 * (1 + epsilon)) if low <= least and most <= high else None
        # A move changes the shares of at most two bidders.
        self.proved_changes = 2.0 * self.layers * min(market.demand, int(market.stock.sum()) / game.seats)

    def potential(self, run: int = 0) -> int:
        return int(self.state.edges[run, self.state.held[run], _LAYER].sum())

    def moves(self, run: int = 0) -> int:
        """How often a bidder has taken a unit, the first allocation included."""
        return int(self.state.moves[run])
