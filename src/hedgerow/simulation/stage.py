"""The engine's memory, and the views of it that games, learners and meters get.

A *lane* is one seat in one run. Lanes with the same learner form a *cohort*, cut into *blocks* that fit the
fastest cache. Each block owns a region with one *record* per lane and context, just wide enough for that
player's menu:

    numbers of each part | counted, available (a byte per action) | worst interval, age | <- lane.address
    strategy | total regret | running regret | rows of each part

The *parts* are the learner, then each optional meter.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.games.base import Play, Seat
from hedgerow.learners.base import ROUNDING, Memory, Player
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts
from hedgerow.numerics.calls import Call
from hedgerow.numerics.compile import inline, view
from hedgerow.numerics.fours import four, four_addresses
from hedgerow.numerics.memory import flags_at, floats_at, prefetch, rows_at
from hedgerow.numerics.packs import padded, span
from hedgerow.numerics.streams import Key, branch

Records = NDArray[Any]

LANE = np.dtype(
    [
        ("address", "i8"),  # Address of the strategy in this round's record.
        ("home", "i8"),  # Address of the first context's record.
        ("key", "u8"),
        ("seat", "u4"),
        ("run", "u4"),
        ("width", "u4"),  # Padded number of actions; 0 in an empty seat.
        ("room", "u4"),  # The width that the lane's place in its region can hold.
        ("header", "u4"),  # Words of the record before the strategy.
        ("scratch", "u4"),  # Word at which its payoffs start in the thread's scratch space.
        ("menu", "u4"),
        ("next_menu", "u4"),
        ("choices", "u4"),
        ("context", "u2"),
        ("status", "u1"),
        ("together", "u1"),  # Whether this lane and the next three have one width, and so can be taken at once.
    ],
    align=True,
)
STAYS, DRIFTS, ARRIVES, PLACED = range(4)
"""A lane's status as a round opens. A placed player is a newcomer whose type is already set."""
WITHOUT_HOLES = 2
"""`together`, and with every action available."""

BLOCK = np.dtype([("first", "i8"), ("end", "i8"), ("cohort", "i8"), ("region", "i8")], align=True)
COHORT = np.dtype(
    [(name, "i8") for name in ("offer", "offer_data", "learn", "learn_data", "start", "checked", *Memory._fields)],
    align=True,
)
CLOCK = np.dtype(
    [
        ("pause", "i8"),  # The next round that must not be opened yet.
        ("refresh", "i8"),  # A round in which every menu is read again.
        ("bin", "i8"),
        ("least_width", "i8"),  # Of any record.
        ("wanted", "i8"),  # Whether the step just run asked for its Python sequel.
        ("culprit", "i8"),  # The lane and round of a fault.
        ("fault_round", "i8"),
        ("turnover", "f8"),
        ("drift", "f8"),
    ],
    align=True,
)
# Columns of `Stage.tallies`. Optional meters follow.
BORN, LIVED, REPLACEMENTS, EXTERNAL, ADAPTIVE, TALLIES = range(6)
# Rows of a record, before those of its parts.
STRATEGY, TOTALS, RUNNING, OWN_ROWS = range(4)
WORST, AGE = range(2)
_MOST_LINES_AHEAD = 64
# Labels of the random streams.
LEAVING, ARRIVING, CONTEXT, OFFERING, SAMPLING, PAYING, LEARNING, CHOOSING = range(8)


class Stage(NamedTuple):
    """Everything that the engine's kernels share. Flat arrays go by lane: seat * runs + run."""

    lanes: Records
    blocks: Records
    cohorts: Records
    parts: Ints
    """By cohort and part, the fields of `Memory`."""
    meters: Ints
    """By cohort and meter: the `Call`s to `watch` and to `close`, as four integers."""
    clock: Records
    actions: SmallInts
    moves: SmallInts
    """`actions` by lane."""
    earnings: Floats
    strategies: Floats
    tallies: Floats
    tracked: Floats
    """Summed strategies by bin, seat and action. Empty in a large game."""
    series: Floats
    keys: NDArray[np.uint64]
    bounds: Floats
    """Lowest payoff, highest payoff and rounding noise: a row for each seat, or one for all."""
    payoffs: Call
    enter: Call
    allow: Call
    start: Call
    contexts: int
    menus_change: int
    expected: int
    sees_all: int
    check_payoffs: int
    outgrows_cache: int


class Part(NamedTuple):
    """Where a learner's or meter's memory lies in a record."""

    before: Memory
    own: Memory


wide: Any = np.int64
"""Widens a lane's small unsigned field. Left as they are, two of them would multiply to a type that turns float."""


@inline
def round_key(round: int, stream: int) -> Key:
    return branch(branch(np.uint64(stream), round), 0)


@inline
def header_words(cohort: Any, width: int) -> int:
    return padded(cohort.numbers + cohort.numbers_per_action * width + (width >> 2) + 2)


@inline
def record_words(cohort: Any, width: int) -> int:
    if width == 0:
        return 0
    return header_words(cohort, width) + (OWN_ROWS + cohort.rows + cohort.rows_per_action * width) * width


@view
def own_row(base: int, width: int, row: int) -> Floats:
    return floats_at(base + 8 * row * width, width)


@view
def vitals(base: int) -> Floats:
    return floats_at(base - 16, 2)


@view
def available(base: int, width: int) -> Flags:
    return flags_at(base - 16 - width, width)


@view
def counted(base: int, width: int) -> Flags:
    """The actions that were available in some metered round."""
    return flags_at(base - 16 - 2 * width, width)


@inline
def play_view(stage: Stage, round: int) -> Play:
    return Play(round, stage.actions, stage.strategies, stage.series, stage.keys)


@inline
def seat_view(lane: Any, play: Play, key: Key, scratch: int) -> Seat:
    width, seat, run = wide(lane.width), wide(lane.seat), wide(lane.run)
    return Seat(
        seat,
        run,
        wide(play.actions[seat, run]),
        floats_at(scratch + 8 * wide(lane.scratch), width),
        available(lane.address, width),
        own_row(lane.address, width, STRATEGY),
        lane.key ^ key,
        play,
    )


@inline
def _memory(part: Part, base: int, lane: Any) -> tuple[Floats, Floats]:
    (before, own), width = part, wide(lane.width)
    rows = base + 8 * width * (OWN_ROWS + before.rows + before.rows_per_action * width)
    numbers = base + 8 * (before.numbers + before.numbers_per_action * width - wide(lane.header))
    return (
        rows_at(rows, own.rows + own.rows_per_action * width, width),
        floats_at(numbers, own.numbers + own.numbers_per_action * width),
    )


@inline
def player_view(stage: Stage, part: Part, index: int, round: int, key: Key, scratch: int, sees: int) -> Player:
    lane = stage.lanes[index]
    base, width, earned = lane.address, wide(lane.width), stage.earnings[index]
    rows, numbers = _memory(part, base, lane)
    bounds = stage.bounds[wide(lane.seat) if len(stage.bounds) > 1 else 0]
    return Player(
        own_row(base, width, STRATEGY),
        available(base, width),
        wide(lane.choices),
        rows,
        numbers,
        floats_at(scratch + 8 * wide(lane.scratch), width * sees),
        wide(stage.moves[index]),
        earned,
        bounds[0],
        bounds[1],
        bounds[2] + ROUNDING * abs(earned),
        int(vitals(base)[AGE]),
        round,
        lane.key ^ key,
        wide(lane.seat),
        wide(lane.run),
    )


@inline
def fetch_ahead(lanes: Records, index: int, distance: int, first: int, end: int) -> None:
    """Start loading the four records `distance` lanes ahead, so that memory works while the core computes.

    Each stage of a round asks for a part, in eighths, since a core can have only so many loads under way.
    """
    if index + 2 * distance + 4 < len(lanes):
        home = lanes[index + distance].home
        lines = min(max(lanes[index + distance + 1].home - home, 0) >> 4, _MOST_LINES_AHEAD)
        for line in span(lines * first >> 3, lines * end >> 3):
            prefetch(home + 64 * line)
        if first == 0:
            for line in range(4):
                prefetch(wide(lanes.ctypes.data) + 64 * (index + 2 * distance + line))


@inline
def four_bases(lanes: Records, index: int) -> Any:
    return four_addresses(
        lanes[index].address, lanes[index + 1].address, lanes[index + 2].address, lanes[index + 3].address
    )


@inline
def four_scratches(lanes: Records, index: int, scratch: int) -> Any:
    a, b, c, d = lanes[index], lanes[index + 1], lanes[index + 2], lanes[index + 3]
    return four_addresses(
        scratch + 8 * wide(a.scratch),
        scratch + 8 * wide(b.scratch),
        scratch + 8 * wide(c.scratch),
        scratch + 8 * wide(d.scratch),
    )


@inline
def _four_bounds(stage: Stage, index: int, column: int) -> Any:
    lanes, bounds = stage.lanes, stage.bounds
    if len(bounds) == 1:
        return bounds[0, column]
    a, b, c, d = lanes[index].seat, lanes[index + 1].seat, lanes[index + 2].seat, lanes[index + 3].seat
    return four(bounds[a, column], bounds[b, column], bounds[c, column], bounds[d, column])


@inline
def four_players_view(stage: Stage, part: Part, index: int, round: int, scratch: int, sees: int) -> Player:
    """For four lanes that are `together`."""
    lanes, paid = stage.lanes, stage.earnings
    absent: Any = None
    base, width = four_bases(lanes, index), wide(lanes[index].width)
    rows, numbers = _memory(part, base, lanes[index])
    earned = four(paid[index], paid[index + 1], paid[index + 2], paid[index + 3])
    return Player(
        own_row(base, width, STRATEGY),
        available(base, width),
        four(lanes[index].choices, lanes[index + 1].choices, lanes[index + 2].choices, lanes[index + 3].choices),
        rows,
        numbers,
        floats_at(four_scratches(lanes, index, scratch), width * sees),
        absent,
        earned,
        _four_bounds(stage, index, 0),
        _four_bounds(stage, index, 1),
        _four_bounds(stage, index, 2) + ROUNDING * abs(earned),
        vitals(base)[AGE],
        round,
        absent,
        absent,
        absent,
    )
