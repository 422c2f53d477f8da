"""Menus on which an action is one wanted good and one bid for it, good by good."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow.core.game import Seat, Setup
from hedgerow.errors import InputError
from hedgerow.games.auctions.bidders import Bidders, allowed_bids, good_of
from hedgerow.games.auctions.grid import add_random_bid
from hedgerow.games.auctions.market import Valuations
from hedgerow.games.auctions.state import AuctionState, moved
from hedgerow.numerics.arrays import Floats, Ints, SmallInts

_MOST_ACTIONS = 1_000_000


class Choices(NamedTuple):
    """By seat, run and wanted good. A bidder with no bid open has one action, which is to stay out."""

    firsts: SmallInts
    """The action that bids least on it."""
    levels: SmallInts
    """How many bids are open."""
    spaced: int
    """Whether closed bids keep their places, so that an action keeps its meaning while values drift."""


def menu_traits(game: Valuations) -> dict[str, Any]:
    """The entries of a `Plan` that describe these menus."""
    most = game.wanted * len(game.grid)
    if most > _MOST_ACTIONS:
        raise InputError(f"wants x bids must be at most {_MOST_ACTIONS:,}; got {game.wanted:,} x {len(game.grid):,}")
    if game.is_drawn:
        return {"most_actions": most, "actions": most if game.overbidding else None}
    values, goods = np.hsplit(game.given, 2)
    levels = game.count_bids(values) * (goods >= 0)

    def names(seat: int) -> list[str]:
        pairs = zip(goods[seat], levels[seat], strict=True)
        return [f"{bid:g} on {good:.0f}" for good, count in pairs for bid in game.grid[:count]] or ["out"]

    actions = np.maximum(levels.sum(axis=1), 1).tolist()
    return {"most_actions": most, "actions": actions, "action_names": game.names(most, names)}


def new_choices(game: Valuations, setup: Setup) -> Choices:
    firsts = np.zeros((game.seats, setup.runs, game.wanted), dtype=np.int32)
    return Choices(firsts, firsts.copy(), int(setup.plan.actions_vanish))


def menu_kernels(choices: Choices) -> dict[str, Any]:
    """The entries of a `GameState` that make these menus."""
    return {"menu": menu, "allow": allow if choices.spaced else None}


def translate(
    game_state: AuctionState, seats: Ints, runs: Ints, models: Ints, strategies: Floats, pool: bool
) -> Floats:
    """Each model's bids as the same shares of the newcomer's values. With `pool`, whichever good they were for."""
    choices, wants, grid = game_state.data.choices, game_state.game.wanted, np.arange(len(game_state.game.grid))
    theirs, mine = (game_state.data.bidders.types[each, runs, :wants] for each in (models, seats))

    def actions(each: Ints, want: int) -> tuple[Ints, Any]:
        is_open = grid < choices.levels[each, runs, want, None]
        return (choices.firsts[each, runs, want, None] + grid) * is_open, is_open

    def rescaled(weights: Floats, old: Floats, new: Floats) -> Floats:
        return moved(weights, game_state.same_shares(old, new), len(grid))

    top, at_top, result = mine.max(axis=1), [], np.zeros(strategies.shape)
    for want in range(wants):
        places, is_open = actions(models, want)
        at_top.append(rescaled(np.take_along_axis(strategies, places, 1) * is_open, theirs[:, want], top))
    pooled, levels = np.sum(at_top, axis=0), choices.levels[seats, runs]
    parts = levels / np.maximum(levels.sum(axis=1, keepdims=True), 1)
    for want in range(wants):
        places, is_open = actions(seats, want)
        weights = pooled * parts[:, want, None] if pool else at_top[want]
        result += moved(rescaled(weights, top, mine[:, want]) * is_open, places, strategies.shape[1])
    return result


@inline
def menu(data: Any, seat: Seat) -> int:
    bidders, choices, count = data.bidders, data.choices, 0
    for want in range(bidders.wants):
        at = seat.number, seat.run, want
        levels = allowed_bids(bidders, bidders.types[at]) if good_of(bidders, seat.number, seat.run, want) >= 0 else 0
        choices.firsts[at], choices.levels[at] = count, levels
        count += len(bidders.grid.bids) if choices.spaced else levels
    return max(count, 1)


@inline
def safest(choices: Choices, seat: int, run: int) -> int:
    """The first open bid, which is the lowest on the grid, or else the action that stays out."""
    for want in range(choices.levels.shape[2]):
        if choices.levels[seat, run, want]:
            return choices.firsts[seat, run, want]
    return 0


@inline
def allow(data: Any, seat: Seat) -> None:
    count = len(data.bidders.grid.bids)
    for want in range(data.bidders.wants):
        for level in range(data.choices.levels[seat.number, seat.run, want], count):
            seat.available[want * count + level] = False
    seat.available[safest(data.choices, seat.number, seat.run)] = True


@inline
def chosen(data: Any, seat: int, run: int, action: int) -> tuple[int, float, float]:
    """The good that an action bids on, or -1, with its value and the bid."""
    firsts, want = data.choices.firsts[seat, run], -1
    for other in range(len(firsts)):
        want += firsts[other] <= action
    if data.choices.levels[seat, run, want] == 0:
        return -1, 0.0, 0.0
    bidders = data.bidders
    return good_of(bidders, seat, run, want), bidders.types[seat, run, want], bidders.grid.bids[action - firsts[want]]


@inline
def find_want(bidders: Bidders, seat: int, run: int, good: float) -> int:
    """Where a good stands among those that the bidder wants, or -1."""
    for want in range(bidders.wants if good >= 0.0 else 0):
        if good_of(bidders, seat, run, want) == good:
            return want
    return -1


@inline
def bid_at_random(data: Any, seat: int, run: int, good: float, shape: float, strategy: Floats) -> None:
    want = find_want(data.bidders, seat, run, good)
    if want < 0 or data.choices.levels[seat, run, want] == 0:
        strategy[safest(data.choices, seat, run)] = 1.0
    else:
        at = seat, run, want
        add_random_bid(data.bidders.grid, shape, data.bidders.types[at], strategy, data.choices.firsts[at])
