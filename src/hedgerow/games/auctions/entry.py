"""Who takes part in a round, at a cost that does not grow with the number who stay away."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow.core.game import Play
from hedgerow.games.auctions.queries import Meetings
from hedgerow.numerics.arrays import Floats, Ints, SmallInts
from hedgerow.numerics.streams import Key, branch, exponential, pick, uniform

ABSENT = -1
_ENTRY_DRAWS = 2**21
_SURE = 1 - 2.0**-53


class Entry(NamedTuple):
    is_cast: int
    """Otherwise every seat is listed in every round."""
    present: SmallInts
    """By run: the seats listed, in rising order."""
    counts: Ints
    """By run: how many they are."""
    rows: SmallInts
    """By seat and run: its row of the round's query, 0 without queries, or `ABSENT`."""
    query: Ints
    """By run."""
    seen: Floats
    """By run and query: how often it has come up."""
    participation: Floats
    hazards: Floats
    """By seat: running totals of -log(1 - participation)."""
    cumulative: Floats
    """Running totals of the queries' weights."""
    starts: Ints
    seats: Ints
    values: Floats
    scores: Floats
    """As in `Meetings`."""
    contexts: Ints


def new_entry(runs: int, participation: Floats, meetings: Meetings, is_cast: bool) -> Entry:
    size = len(participation)
    return Entry(
        is_cast=int(is_cast),
        present=np.tile(np.arange(size, dtype=np.int32), (runs, 1)),
        counts=np.full(runs, 0 if is_cast else size),
        rows=np.full((size, runs), ABSENT if is_cast else 0, dtype=np.int32),
        query=np.zeros(runs, dtype=np.int64),
        seen=np.zeros((runs, len(meetings.weights))),
        participation=participation,
        hazards=np.cumsum(-np.log1p(-np.minimum(participation, _SURE))),
        cumulative=np.cumsum(meetings.weights),
        starts=np.array(meetings.starts),
        seats=np.array(meetings.seats),
        values=np.array(meetings.values),
        scores=np.array(meetings.scores),
        contexts=meetings.contexts,
    )


@inline
def _add(entry: Entry, run: int, seat: int, row: int) -> None:
    entry.present[run, entry.counts[run]], entry.rows[seat, run] = seat, row
    entry.counts[run] += 1


@inline
def _draw_query(entry: Entry, run: int, key: Key) -> None:
    query = pick(entry.cumulative, uniform(key, 0))
    entry.query[run] = query
    for row in range(entry.starts[query], entry.starts[query + 1]):
        chance = entry.participation[entry.seats[row]]
        if chance >= 1.0 or uniform(key, row + 1) < chance:
            _add(entry, run, entry.seats[row], row)


@inline
def _draw_entrants(entry: Entry, run: int, key: Key) -> None:
    """A seat enters if a Poisson process has a point in its stretch of the hazards, so the rest are skipped."""
    reached = exponential(key, 0)
    while reached < entry.hazards[-1] and entry.counts[run] < len(entry.hazards):
        seat = pick(entry.hazards, reached / entry.hazards[-1])
        # Rounding may point to the seat just taken.
        if entry.rows[seat, run] == ABSENT:
            _add(entry, run, seat, 0)
        reached = max(entry.hazards[seat], reached) + exponential(branch(key, seat), entry.counts[run])


@inline
def cast(data: Any, play: Play, run: int, seats: Ints) -> int:
    entry, key = data.entry, branch(branch(play.keys[run], play.round), _ENTRY_DRAWS)
    for place in range(entry.counts[run]):
        entry.rows[entry.present[run, place], run] = ABSENT
    entry.counts[run] = 0
    if len(entry.cumulative):
        _draw_query(entry, run, key)
    else:
        _draw_entrants(entry, run, key)
    for place in range(entry.counts[run]):
        seats[place] = entry.present[run, place]
    return entry.counts[run]
