"""Newcomers whose types come from a table or from a user's function, and those who copy an incumbent."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts, aligned_zeros
from hedgerow.numerics.compile import compiled
from hedgerow.numerics.memory import floats_at
from hedgerow.numerics.packs import padded
from hedgerow.numerics.rows import copy, normalise
from hedgerow.numerics.streams import uniforms
from hedgerow.settings import SettingError, under
from hedgerow.simulation import stage as layout
from hedgerow.simulation.stage import (
    Records,
    Stage,
    available,
    header_words,
    own_row,
    record_words,
    round_key,
    vitals,
    wide,
)

if TYPE_CHECKING:
    from hedgerow.simulation.world import World

# How many incumbents a newcomer compares, where types are vectors that cannot be sorted.
_CANDIDATES = 32
# Without some uniform play, an action that one generation drops would be lost to all later ones.
_UNIFORM_SHARE = 0.1


@runtime_checkable
class Imitable(Protocol):
    """A session in which the meaning of an action depends on the player's type."""

    @property
    def labels(self) -> int:
        """How many of a type's last entries are labels, such as the numbers of items, which a model must share."""

    def can_take_over(self, same_type: Flags) -> Flags:
        """By pair, whether what the model has learned holds for the newcomer."""

    def translate(self, seats: Ints, runs: Ints, models: Ints, strategies: Floats) -> Floats:
        """The strategies of the players in the seats `models`, as those in `seats` would play them."""


@dataclass(frozen=True)
class Arrival:
    """What a function that chooses a newcomer's type sees. The arrays are read-only and go by seat."""

    round: int
    seat: int
    run: int
    types: NDArray[Any]
    """Everyone's type, with the newcomers already chosen for this round. `types[seat]` is the leaver's."""
    actions: SmallInts
    """Last round's actions; -1 under expected feedback."""
    payoffs: Floats
    """What each player earned last round."""
    side: Mapping[str, Floats]
    random: np.random.Generator
    """Seeded by the scenario's seed, the run, the seat and the round."""


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


@compiled
def _copy_learners(lanes: Records, cohort: Records, learner: Ints, contexts: int, sources: Ints, targets: Ints) -> None:
    for pair in range(len(sources)):
        source, target = lanes[sources[pair]], lanes[targets[pair]]
        theirs, mine = wide(source.width), wide(target.width)
        # Rows that go by action are in the same places only at the same width.
        if theirs != mine and (learner[2] or learner[3]):
            continue
        for context in range(contexts):
            old = source.home + 8 * context * record_words(cohort[0], theirs)
            new = target.home + 8 * context * record_words(cohort[0], mine)
            for number in range(learner[1] + learner[3] * mine):
                floats_at(new + 8 * number, 1)[0] = floats_at(old + 8 * number, 1)[0]
            old, new = old + 8 * header_words(cohort[0], theirs), new + 8 * header_words(cohort[0], mine)
            if vitals(old)[layout.AGE] == 0.0:
                continue
            vitals(new)[layout.AGE] = vitals(old)[layout.AGE]
            for row in range(layout.OWN_ROWS + learner[0] + learner[2] * mine):
                if row == layout.STRATEGY or row >= layout.OWN_ROWS:
                    copy(own_row(old, theirs, row), own_row(new, mine, row)[: min(theirs, mine)])


@compiled
def _start_with(lanes: Records, cohort: Records, targets: Ints, strategies: Floats) -> None:
    """Set the start of each target's first context. If another is in play, the engine normalises it later."""
    for pair in range(len(targets)):
        lane = lanes[targets[pair]]
        width = wide(lane.width)
        base = lane.home + 8 * header_words(cohort[0], width)
        strategy = own_row(base, width, layout.STRATEGY)
        copy(strategies[pair], strategy)
        if lane.context == 0:
            normalise(strategy, available(base, width), strategy)


def copies_strategies(world: "World") -> bool:
    """Whether newcomers may copy players whose types are only near their own."""
    types, start = world.session.types, world.blueprint.scenario.population.newcomers_start
    return start == "copy" and world.blueprint.turnover and types is not None and types.dtype.kind == "f"


def make_room(stage: Stage, most_actions: int) -> Stage:
    """Keep everyone's last strategy, and records wide enough to take any other's."""
    stage.clock["least_width"] = padded(most_actions)
    return stage._replace(strategies=aligned_zeros(*stage.actions.shape, padded(most_actions)))


class Newcomers:
    """Steps of the round that run in Python, and only in rounds in which someone arrives."""

    def __init__(self, world: "World") -> None:
        scenario = world.blueprint.scenario
        self._world, self._game, self._source = world, scenario.game, scenario.population.newcomers
        self._copies = scenario.population.newcomers_start == "copy"
        self.need_python = self._copies or self._source is not None
        self._arriving: Ints = np.zeros(0, dtype=np.int64)
        if self._source is not None and world.session.types is None:
            raise SettingError("population.newcomers", f"the players of a {self._game.name} game have no types")
        if isinstance(self._source, list):
            types = []
            for number, row in enumerate(self._source):
                with under("population", "newcomers", number):
                    types.append(self._game.read_type(row.type))
            self._table, self._shares = np.array(types), np.cumsum([row.share for row in self._source])

    def _keys(self, lanes: Ints, round: int) -> Any:
        return self._world.stage.lanes["key"][lanes] ^ round_key(round + 1, layout.CHOOSING)

    def choose(self, round: int) -> None:
        world = self._world
        status = world.stage.lanes["status"]
        self._arriving = lanes = np.flatnonzero(status == layout.ARRIVES)
        world.stage.clock["wanted"] = self._copies
        if self._source is None:
            return
        (seats, runs), keys = np.divmod(lanes, world.runs), self._keys(lanes, round)
        if isinstance(self._source, list):
            rows = np.searchsorted(self._shares, uniforms(keys, 0) * self._shares[-1], side="right")
            world.session.assign(seats, runs, self._table[rows])
        else:
            for one in range(len(lanes)):
                chosen = self._ask(round + 1, int(seats[one]), int(runs[one]), int(keys[one]))
                world.session.assign(seats[one : one + 1], runs[one : one + 1], np.array([chosen]))
        status[lanes] = layout.PLACED

    def _ask(self, round: int, seat: int, run: int, key: int) -> Any:
        world = self._world
        by_seat: Any = (world.session.types, world.stage.actions, world.stage.earnings.reshape(-1, world.runs))
        types, actions, payoffs = (_read_only(array[:, run]) for array in by_seat)
        side = {name: _read_only(array) for name, array in world.session.side.items()}
        arrival = Arrival(round, seat, world.first_run + run, types, actions, payoffs, side, np.random.default_rng(key))
        chosen = self._source(arrival)
        try:
            return self._game.read_type(chosen)
        except InputError as error:
            raise SettingError("population.newcomers", f"the type returned for round {round}: {error}") from None

    def imitate(self, round: int) -> None:
        world, stage = self._world, self._world.stage
        staying = stage.lanes["width"] > 0
        arriving = self._arriving[staying[self._arriving]]
        staying[arriving] = False
        if copies_strategies(world):
            stage.strategies[np.divmod(arriving, world.runs)] = 0.0
        for number, cohort in enumerate(world.blueprint.cohorts):
            ours = arriving[(cohort.first * world.runs <= arriving) & (arriving < cohort.end * world.runs)]
            for run in np.unique(ours % world.runs):
                lanes = np.arange(cohort.first, cohort.end) * world.runs + run
                sources, targets = self._most_similar(lanes[staying[lanes]], ours[ours % world.runs == run], round)
                if not len(targets):
                    continue
                whole = np.asarray(stage.cohorts[number : number + 1])
                same = self._alike(sources, targets)
                parts = stage.parts[number, 0]
                _copy_learners(np.asarray(stage.lanes), whole, parts, stage.contexts, sources[same], targets[same])
                if copies_strategies(world) and not same.all():
                    starts = self._starts(sources[~same], targets[~same])
                    _start_with(np.asarray(stage.lanes), whole, targets[~same], starts)

    def _alike(self, sources: Ints, targets: Ints) -> Flags:
        session: Any = self._world.session
        types = session.types.reshape(len(self._world.stage.lanes), -1)
        same = (types[sources] == types[targets]).all(axis=1)
        return np.asarray(session.can_take_over(same) if isinstance(session, Imitable) else same)

    def _starts(self, sources: Ints, targets: Ints) -> Floats:
        world, most = self._world, self._world.blueprint.plan.most_actions
        (seats, runs), models = np.divmod(targets, world.runs), sources // world.runs
        strategies = world.stage.strategies[models, runs]
        if isinstance(world.session, Imitable):
            strategies = world.session.translate(seats, runs, models, strategies)
        return (1 - _UNIFORM_SHARE) * strategies + _UNIFORM_SHARE / most

    def _most_similar(self, incumbents: Ints, newcomers: Ints, round: int) -> tuple[Ints, Ints]:
        """Pair newcomers with incumbents, at random among equally similar ones. Some may find none."""
        session = self._world.session
        types, keys = session.types, self._keys(newcomers, round)
        if types is None or len(incumbents) == 0:
            return incumbents[:0], newcomers[:0]
        types = types.reshape(len(self._world.stage.lanes), -1)
        if types.shape[1] > 1:
            draws = uniforms(keys[:, None], np.arange(1, _CANDIDATES + 1))
            candidates = incumbents[np.asarray(draws * len(incumbents), dtype=np.int64)]
            gaps = np.abs(types[candidates] - types[newcomers, None])
            first_label = types.shape[1] - (session.labels if isinstance(session, Imitable) else 0)
            distance = np.where(gaps[..., first_label:].any(axis=2), np.inf, gaps.sum(axis=2))
            found = np.flatnonzero(distance.min(axis=1) < np.inf)
            sources, newcomers = candidates[found, distance[found].argmin(axis=1)], newcomers[found]
        else:
            incumbents = incumbents[np.argsort(types[incumbents, 0], kind="stable")]
            known, wanted = types[incumbents, 0], types[newcomers, 0]
            above = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
            below = np.maximum(above - 1, 0)
            nearest = known[np.where(np.abs(known[above] - wanted) <= np.abs(known[below] - wanted), above, below)]
            first, end = np.searchsorted(known, nearest), np.searchsorted(known, nearest, side="right")
            sources = incumbents[first + (uniforms(keys, 1) * (end - first)).astype(np.int64)]
        return sources, newcomers
