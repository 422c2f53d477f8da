"""One batch of runs in memory: a game's session, its learners and its meters, wired into the round loop."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hedgerow.errors import InputError
from hedgerow.games.base import Game, Setup, Step
from hedgerow.learners.base import Memory
from hedgerow.learners.guards import compiling, kernels_of
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.calls import Call, CallbackFailed, Pinned
from hedgerow.numerics.packs import PACK, padded
from hedgerow.numerics.streams import branches
from hedgerow.settings import SettingError, under
from hedgerow.simulation import adapters, faults, lifetimes, loop, passes
from hedgerow.simulation import stage as layout
from hedgerow.simulation.allocation import empty_stage
from hedgerow.simulation.blueprint import Blueprint
from hedgerow.simulation.newcomers import Newcomers, copies_strategies, make_room
from hedgerow.simulation.records import place_together
from hedgerow.simulation.stage import Part, play_view

_WORK_PER_THREAD = 10_000
_NO_SEAT = 2**62

Program = list[tuple[Call, int]]


class World:
    """Holds memory outside Python's care, so use it in a `with` block."""

    def __init__(self, blueprint: Blueprint, first_run: int, runs: int, threads: int) -> None:
        scenario, plan = blueprint.scenario, blueprint.plan
        self.blueprint, self.first_run, self.runs, self.round = blueprint, first_run, runs, 0
        self.opened = False
        keys = branches(branches(branches(0, scenario.seed), 0), first_run + np.arange(runs))
        game_keys = branches(keys, _NO_SEAT)
        setup = Setup(
            plan,
            runs,
            game_keys,
            scenario.rounds,
            scenario.warmup,
            scenario.feedback,
            blueprint.turnover,
            blueprint.later,
            [event.round for event, game in scenario.changes if game is not None],
            blueprint.needs(),
        )
        with under("game"):
            self.session = scenario.game.open(setup)
        if scenario.population.drift and self.session.drift is None:
            raise SettingError("population.drift", f"the players of this {scenario.game.name} game cannot drift")
        self.stage = empty_stage(blueprint, keys, game_keys)
        if copies_strategies(self):
            self.stage = make_room(self.stage, plan.most_actions)
        self._pinned = Pinned(self.stage)
        self._binder = adapters.Binder(self._pinned.pointer_type, lambda: self.stage)
        first_series = len(blueprint.series) - sum(len(measure.series()) for measure in scenario.measure)
        self.observers = []
        for measure in scenario.measure:
            self.observers.append(measure.observe(scenario.game, self.session, setup, self.blocks, first_series))
            first_series += len(measure.series())
        self.recorder = passes.Recorder(
            edges=blueprint.edges,
            binned=np.zeros((len(blueprint.edges) - 1, *self.stage.series.shape)),
            paid=np.zeros(plan.size * runs if blueprint.tracked else 0),
            value_row=blueprint.series.index("value"),
            value_sign=0.0 if "value" in plan.series else -1.0 if scenario.game.objective == "cost" else 1.0,
        )
        trusted = scenario.game.is_built_in() and all(cohort.learner.is_trusted() for cohort in blueprint.cohorts)
        with compiling(not trusted):
            self._wire_cohorts()
            opening, each_round = self._wire_round()
        if self.stage.outgrows_cache and not self.stage.menus_change and blueprint.usual_width >= plan.most_actions:
            self._arena = place_together(self.stage, blueprint.usual_width)
        work = plan.size * blueprint.usual_width + plan.work + plan.expected_work * self.stage.expected
        # Runs of one batch add to the same tracked strategies, so only a lone run is shared out.
        threads = max(1, min(threads, work // _WORK_PER_THREAD)) if runs == 1 and not self._binder.runs_python else 1
        self._opening, self._each_round = (loop.program_of(steps, threads) for steps in (opening, each_round))
        self._closing, self._releasing = (
            loop.program_of([(self._bind(factory, scenario.rounds), self.blocks)], threads)
            for factory in (lifetimes.closing_all, lifetimes.releasing)
        )
        most_lanes = int((self.stage.blocks["end"] - self.stage.blocks["first"]).max())
        self._scratch = np.zeros((threads, most_lanes * padded(plan.most_actions) + 16))

    def __enter__(self) -> "World":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._execute(self._releasing, 0, 1)
        # The kernels' closures refer back to this object, so its arrays would otherwise wait for the collector.
        vars(self).clear()

    @property
    def blocks(self) -> int:
        return len(self.stage.blocks)

    def _bind(self, factory: adapters.Kernel, data: Any, *kernels: adapters.Kernel) -> Call:
        return self._binder.bind(factory, kernels, lambda: data)

    @property
    def _actions_vanish(self) -> bool:
        return self.blueprint.plan.actions_vanish or self.session.allow is not None

    def _wire_cohorts(self) -> None:
        blueprint, stage = self.blueprint, self.stage
        self._starts: list[Floats] = []
        self.tunings: list[Any] = []
        meters = [measure.memory(blueprint.plan) for measure in blueprint.scenario.measure]
        for number, cohort in enumerate(blueprint.cohorts):
            learner, kernels = cohort.learner, kernels_of(cohort.learner)
            situation = dataclasses.replace(
                blueprint.situation(cohort),
                side=self.session.side,
                actions_vanish=self._actions_vanish,
                uniform_start=learner.start is None and self.session.start is None and not copies_strategies(self),
            )
            with under(cohort.key):
                memories, tuning = [learner.memory(situation), *meters], learner.prepare(situation)
            self.tunings.append(tuning)
            stage.parts[number] = memories
            before = np.cumsum([Memory(), *memories], axis=0).tolist()
            parts = [Part(Memory(*start), own) for start, own in zip(before, memories, strict=False)]
            start = 0
            if learner.start is not None:
                self._starts.append(np.pad(learner.start, (0, padded(len(learner.start)) - len(learner.start))))
                start = self._starts[-1].ctypes.data
            offering: adapters.Kernel = adapters.offering
            learning: adapters.Kernel = adapters.learning
            if vars(type(learner)).get("in_fours") and (cohort.end - cohort.first) * self.runs >= PACK:
                offering, learning = adapters.offering_in_fours, adapters.learning_in_fours
            offer = self._bind(offering, (memories[0], tuning), *kernels[:2])
            learn = self._bind(learning, (memories[0], tuning), kernels[2])
            stage.cohorts[number] = (*offer, *learn, start, not learner.is_trusted(), *before[-1])
            for meter, (part, observer) in enumerate(zip(parts[1:], self.observers, strict=True)):

                def data(part: Part = part, column: int = layout.TALLIES + meter, observer: Any = observer) -> Any:
                    return part, column, observer.data

                for place, factory, kernel in (
                    (0, adapters.watching, observer.watch),
                    (2, adapters.closing, observer.close or observer.end),
                ):
                    if kernel is not None:
                        stage.meters[number, meter, place : place + 2] = self._binder.bind(factory, (kernel,), data)

    def _wire_steps(self, steps: Sequence[Step], data: Callable[[], Any]) -> Program:
        program = []
        for step in steps:
            factory = adapters.stepping if step.then is None else adapters.asking
            program.append((self._binder.bind(factory, (step.kernel,), data), step.tasks))
            if step.then is not None:
                program.append(self._python_step(lambda round, then=step.then: then(play_view(self.stage, round))))  # type: ignore[misc]
        return program

    def _python_step(self, function: Callable[[int], None], only_if_wanted: bool = True) -> tuple[Call, int]:
        def step(round: int, *unused: int) -> None:
            function(round)
            self._binder.refresh()

        return self._binder.bind_python(step, only_if_wanted), 1

    def _wire_round(self) -> tuple[Program, Program]:
        """The steps that open a round after a pause, and those of a whole round up to the opening of the next."""
        session, plan, bind = self.session, self.blueprint.plan, self._binder.bind

        def game() -> Any:
            return session.data

        entry = (session.arrive, session.drift, session.context, session.menu)
        seated = {"payoffs": session.payoffs, "allow": session.allow, "start": session.start}
        self.stage = self.stage._replace(
            enter=bind(adapters.entering, tuple(kernel or adapters.nothing for kernel in entry), game),
            **{name: bind(adapters.seating, (kernel,), game) for name, kernel in seated.items() if kernel},  # type: ignore[arg-type]
        )
        self._pinned.update(self.stage)
        admit = self._bind(lifetimes.admitting, (plan.most_actions, self._actions_vanish or plan.contexts > 1))

        def over_blocks(phases: int) -> tuple[Call, int]:
            return self._bind(passes.passing, passes.Pass(phases, admit)), self.blocks

        clearing, record = self._wire_steps(session.steps, game), []
        for observer in self.observers:
            observed = functools.partial(getattr, observer, "data")
            clearing += self._wire_steps(observer.steps, observed)
            record += self._wire_steps(observer.last_steps, observed)
        record.append((self._bind(passes.recording, self.recorder), 1))
        newcomers, opens = Newcomers(self), passes.DEPART | passes.ADMIT | passes.OFFER
        if newcomers.need_python:
            opening = [
                over_blocks(passes.DEPART),
                self._python_step(newcomers.choose),
                over_blocks(passes.ADMIT),
                self._python_step(newcomers.imitate),
                over_blocks(passes.OFFER),
            ]
        else:
            opening = [over_blocks(opens)]
            if plan.self_contained or session.self_contained or self.blocks == 1:
                return opening, [*clearing, over_blocks(passes.SETTLE | opens), *record]
        return opening, [*clearing, over_blocks(passes.SETTLE), *record, *opening]

    def _execute(self, program: Any, first: int, end: int) -> None:
        try:
            loop.execute(program, self._pinned.address, self._scratch, first, end)
        except CallbackFailed:
            error = self._binder.python_error()
            if isinstance(error, faults.PythonKernelError):
                raise self._explain(error) from error.__cause__
            raise error from None
        except faults.Fault as fault:
            raise self._explain(fault) from None

    def _explain(self, fault: Exception) -> InputError:
        index, round = (int(self.stage.clock[field][0]) for field in ("culprit", "fault_round"))
        lane = self.stage.lanes[index]
        learner = next(cohort.learner for cohort in self.blueprint.cohorts if lane.seat < cohort.end)
        where = f"in round {round} (counted from 0), seat {lane.seat}"
        return InputError(faults.explain(fault, lane, learner.name, self.blueprint.scenario.game.name, where))

    def refresh(self) -> None:
        """Show compiled code any data that Python has replaced."""
        self._binder.refresh()

    def advance(self, rounds: int, pause: int) -> None:
        """Play up to `rounds` more rounds, leaving round `pause` unopened so that Python can step in."""
        self.stage.clock["pause"] = pause
        if not self.opened:
            self._binder.refresh()
            self.stage.clock["refresh"] = self.round
            self._execute(self._opening, self.round - 1, self.round)
        end = min(self.round + rounds, pause)
        self._execute(self._each_round, self.round, end)
        self.round, self.opened = end, end < pause

    def close_lifetimes(self) -> None:
        self._execute(self._closing, self.round, self.round + 1)

    def start_measuring(self) -> None:
        self.close_lifetimes()
        self.stage.tallies[:, layout.LIVED :] = 0.0
        self.recorder.paid.fill(0.0)
        self.session.start_measuring()
        for observer in self.observers:
            observer.start_measuring()

    def apply(self, turnover: float | None, game: Game | None) -> None:
        """Carry out an event, at a pause."""
        if turnover is not None:
            self.stage.clock["turnover"] = turnover
        replaced = None if game is None else self.session.change(game, self.round)
        if replaced is not None:
            self.stage.lanes["status"].reshape(-1, self.runs)[replaced] = layout.PLACED
