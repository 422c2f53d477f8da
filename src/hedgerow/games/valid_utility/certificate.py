"""Arrival-greedy for facility location and coverage. A share is the number of one of a player's options."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.core.game import Setup
from hedgerow.games.valid_utility.kernels import Reach, gain
from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.stability.roster import NEW, Roster, StableBenchmark, Tuning


class Cover(NamedTuple):
    reach: Reach
    taken: Flags
    """Working space, by site."""
    best: Floats
    """Working space, by customer."""


@inline
def _gain(cover: Cover, site: int, take: bool) -> float:
    if cover.taken[site]:
        return 0.0
    cover.taken[site] = take
    return gain(cover.reach, site, cover.best, take)


@compiled
def _seat_arrivals(cover: Cover, roster: Roster, run: int) -> None:
    for site in range(len(cover.taken)):
        cover.taken[site] = False
    for customer in range(len(cover.best)):
        cover.best[customer] = 0.0
    for seat in range(len(roster.shares)):
        if not roster.listed[seat, run]:
            _gain(cover, int(roster.live[seat, run, int(roster.shares[seat, run])]), True)
    for seat in roster.seats[run, : roster.counts[run, NEW]]:
        sites, best, most = roster.live[seat, run], 0, 0.0
        for option in range(len(sites)):
            added = _gain(cover, int(sites[option]), False) if sites[option] >= 0.0 else 0.0
            best, most = (option, added) if added > most else (best, most)
        roster.shares[seat, run] = best
        _gain(cover, int(sites[best]), True)


class GreedySites(StableBenchmark):
    """Each newcomer takes the site that adds most to welfare, and nobody else moves."""

    kernel = _seat_arrivals
    proved_changes = 0.0

    def prepare(self, game: Any, setup: Setup, tuning: Tuning) -> None:
        sites, customers = game.table_of_benefits.shape
        self.state = Cover(self.game_state.data.reach, np.zeros(sites, dtype=np.bool_), np.zeros(customers))
