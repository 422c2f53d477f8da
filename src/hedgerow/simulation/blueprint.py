"""All that can be decided and refused about a run before any of it is played."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hedgerow.errors import InputError
from hedgerow.games.base import Plan
from hedgerow.learners.base import Learner, Memory, Situation
from hedgerow.numerics.arrays import Flags, Ints
from hedgerow.numerics.limits import check_memory
from hedgerow.numerics.packs import padded
from hedgerow.settings import SettingError, under
from hedgerow.simulation.scenario import Population, Scenario
from hedgerow.simulation.stage import LANE, OWN_ROWS, TALLIES

MOST_TRACKED_SEATS = 100
_MOST_SEATS = 2**31 - 1
_USUAL_BINS, _FEWEST_BINS = 200, 10
_SERIES_CELLS, _STRATEGY_CELLS = 200_000, 4_000_000
_ACTIONS_PER_BATCH = 8192
_BATCHES = 8


@dataclass(frozen=True)
class Cohort:
    """Neighbouring seats with the same learner."""

    key: str
    learner: Learner
    first: int
    end: int


def _for_population(plan: Plan, population: Population) -> Plan:
    """Menus that follow a player's type are no longer fixed once types come from outside, and shrink as they drift."""
    if population.newcomers is not None and isinstance(plan.actions, Sequence):
        plan = replace(plan, actions=None, action_names=())
    # A copy can inherit weight on actions that its own type lacks.
    outlives_type = population.drift or population.newcomers_start == "copy"
    return replace(plan, actions_vanish=True) if outlives_type and plan.actions is None else plan


class Blueprint:
    def __init__(self, scenario: Scenario) -> None:
        population = scenario.population
        self.turnover = any([population.turnover, population.drift, *(event.turnover for event in scenario.events)])
        if self.turnover and (game := scenario.game.under_turnover()) is not scenario.game:
            scenario = scenario.with_settings(game=game)
        self.later = [game for _, game in scenario.changes if game is not None]
        with under("game"):
            plan = scenario.game.plan(self.later)
        ends = [0, *scenario.seats_of_groups(plan.size)]
        learners = [(group.learner, int(count)) for group, count in zip(scenario.players, np.diff(ends), strict=True)]
        with under("game"):
            if (game := scenario.game.for_scenario(self.later, learners)) is not scenario.game:
                scenario = scenario.with_settings(game=game)
                self.later = [game for _, game in scenario.changes if game is not None]
                plan = game.plan(self.later)
        self.plan = plan = _for_population(plan, population)
        if scenario.feedback == "full" and plan.feedback == ("expected",):
            # A continuum samples nothing, so seeing all payoffs is seeing the expected ones.
            scenario = scenario.with_settings(feedback="expected")
        self.scenario = scenario
        if scenario.feedback not in plan.feedback:
            modes = " or ".join(map(repr, plan.feedback))
            raise SettingError(
                "feedback", f"this {scenario.game.name} game supports {modes}; got {scenario.feedback!r}"
            )
        self.cohorts = [
            Cohort(f"players[{number}]", group.learner, first, end)
            for number, (group, (first, end)) in enumerate(zip(scenario.players, itertools.pairwise(ends), strict=True))
            if first < end
        ]
        for number, measure in enumerate(scenario.measure):
            with under("measure", number):
                measure.check(scenario.game, plan, scenario.feedback)
        self.series = [*plan.series, *(() if "value" in plan.series else ("value",))]
        self.series += [name for measure in scenario.measure for name in measure.series()]
        self.tracked = plan.size <= MOST_TRACKED_SEATS
        self.usual_width = padded(plan.usual_actions or plan.most_actions)
        # Enough batches for the cores, yet fixed by the scenario, so that sums come out the same on any machine.
        fitting = _ACTIONS_PER_BATCH // (plan.size * self.usual_width * plan.contexts)
        self.batch_runs = max(1, min(fitting, -(-scenario.runs // _BATCHES), plan.most_runs or scenario.runs))
        self.breaks = sorted({0, scenario.warmup, scenario.rounds, *(event.round for event in scenario.events)})
        self.edges = self._edges()
        self.batch_bytes = self._check_memory()

    def _edges(self) -> Ints:
        """Where bins begin and end. The last round has a bin of its own, to show the final strategies."""
        scenario, plan = self.scenario, self.plan
        affordable = _SERIES_CELLS // scenario.runs
        if self.tracked:
            affordable = min(affordable, _STRATEGY_CELLS // (plan.size * plan.most_actions))
        bins = min(scenario.bins or max(_FEWEST_BINS, min(_USUAL_BINS, affordable)), scenario.rounds)
        even = np.arange(bins + 1) * scenario.rounds // bins
        return np.unique(np.concatenate([even, self.breaks, [scenario.rounds - 1]]))

    def needs(self) -> dict[str, Flags]:
        """The seats that require each kind of side information."""
        needs: dict[str, Flags] = {}
        for cohort in self.cohorts:
            for name in cohort.learner.requires:
                needs.setdefault(name, np.zeros(self.plan.size, bool))[cohort.first : cohort.end] = True
        return needs

    def situation(self, cohort: Cohort) -> Situation:
        """What is known before a session opens."""
        plan = self.plan
        counts = {*plan.actions[cohort.first : cohort.end]} if isinstance(plan.actions, Sequence) else {plan.actions}
        return Situation(
            feedback=self.scenario.feedback,
            horizon=self.scenario.rounds,
            bounded=plan.payoff_range is not None,
            actions=counts.pop() if len(counts) == 1 else None,
            actions_vanish=plan.actions_vanish,
            uniform_start=cohort.learner.start is None,
        )

    def _check_memory(self) -> int:
        """Refuse what cannot work or cannot fit, and return the bytes that one batch needs."""
        scenario, plan, width = self.scenario, self.plan, self.usual_width
        meters = [measure.memory(plan) for measure in scenario.measure]
        words = 0
        for cohort in self.cohorts:
            learner, situation = cohort.learner, self.situation(cohort)
            with under(cohort.key):
                if missing := set(learner.requires) - set(plan.side):
                    raise InputError(f"{learner.name} needs a game that offers {', '.join(sorted(missing))}")
                if learner.start is not None:
                    situation.check_strategy("start", learner.start)
                parts = Memory(*map(sum, zip(learner.memory(situation), *meters, strict=True)))
            rows = OWN_ROWS + parts.rows + parts.rows_per_action * width + parts.numbers_per_action
            record = rows * width + parts.numbers + width // 4 + 4
            shown = padded(plan.most_actions) * (scenario.feedback == "expected")
            words += (cohort.end - cohort.first) * (plan.contexts * record + shown + LANE.itemsize // 8 + TALLIES + 3)
        bins = len(self.edges)
        batch = 8 * (words * self.batch_runs + self.tracked * bins * plan.size * padded(plan.most_actions))
        kept = 16 * scenario.runs * (bins * (len(self.series) + 1) + self.tracked * plan.size * (3 + len(meters)))
        turns = scenario.runs * (scenario.rounds - scenario.warmup) * plan.size
        kept += turns * sum(getattr(measure, "bytes_per_turn", 0) for measure in scenario.measure)
        players = f"{plan.size:,} players with about {plan.usual_actions or plan.most_actions:,} actions each"
        advice = "use fewer players, actions, runs or measures"
        check_memory(batch + kept, f"game: {players}, over {scenario.runs:,} run(s),", advice)
        if plan.size > _MOST_SEATS:
            raise InputError(f"game: there may be at most {_MOST_SEATS:,} players; got {plan.size:,}")
        return batch
