"""Playing all of a scenario's batches on all cores, and pausing them together for a checkpoint."""

import contextlib
import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

import numba
from numba.core import event

from hedgerow.formats.archive import Contents
from hedgerow.games.base import Variable
from hedgerow.numerics.limits import usable_memory
from hedgerow.simulation.batches import Outcome, Progress, play
from hedgerow.simulation.blueprint import Blueprint
from hedgerow.simulation.checkpoint import Checkpoint
from hedgerow.simulation.checkpoint_state import CannotSave, Origin, capture, restore
from hedgerow.simulation.checkpoint_world import capture_world, origin_of, restore_world
from hedgerow.simulation.world import World


@dataclass
class _Finished:
    """Outcomes folded in order of batch, so that sums do not depend on threads or pauses."""

    outcomes: list[Outcome] = field(default_factory=list)
    summed: dict[str, Variable] = field(default_factory=dict)
    early: dict[int, Outcome] = field(default_factory=dict)
    """By batch, those that wait for an earlier one."""

    def add(self, batch: int, outcome: Outcome) -> None:
        self.early[batch] = outcome
        while len(self.outcomes) in self.early:
            outcome = self.early.pop(len(self.outcomes))
            for name, (dimensions, values) in outcome.summed.items():
                self.summed[name] = dimensions, values + self.summed[name][1] if name in self.summed else values
            outcome.summed = {}
            if self.outcomes:
                outcome.joined = {name: entry for name, entry in outcome.joined.items() if entry[0][:1] == ("run",)}
            self.outcomes.append(outcome)


@dataclass
class _Open:
    world: World
    outcome: Outcome = field(default_factory=Outcome)
    origin: Origin | None = None


class _StopCompiling(event.Listener):
    """Ctrl-C reaches only the main thread, which would otherwise wait for another's compilation."""

    def __init__(self, threads: set[int]) -> None:
        self._threads = threads

    def on_start(self, compiler_pass: Any) -> None:
        if threading.get_ident() in self._threads:
            raise KeyboardInterrupt

    def on_end(self, compiler_pass: Any) -> None:
        pass


class _Batches:
    def __init__(self, blueprint: Blueprint, threads: int, progress: Progress, checkpoint: Checkpoint | None) -> None:
        self._blueprint, self._progress, self._checkpoint = blueprint, progress, checkpoint
        self.count = -(-blueprint.scenario.runs // blueprint.batch_runs)
        self._workers = max(1, min(threads, self.count, usable_memory() // (2 * blueprint.batch_bytes)))
        self._threads = threads // self._workers
        self._lock, self._abandoned = threading.Lock(), False
        self.finished = _Finished()
        self._open: dict[int, _Open] = {}
        self._saved: dict[int, Contents] = {}
        """Batches from a checkpoint that have not been opened again yet."""
        if checkpoint and (parts := checkpoint.load()):
            self.finished, numbers = restore(parts[0])
            self._saved = dict(zip(numbers, parts[1:], strict=True))
            done = [*range(len(self.finished.outcomes)), *self.finished.early]
            progress(blueprint.scenario.rounds * sum(map(self._runs_in, done)))

    def _runs_in(self, batch: int) -> int:
        return min(self._blueprint.batch_runs, self._blueprint.scenario.runs - batch * self._blueprint.batch_runs)

    def _must_pause(self) -> bool:
        return self._abandoned or bool(self._checkpoint and self._checkpoint.is_due())

    def _start(self, batch: int) -> _Open:
        world = World(self._blueprint, batch * self._blueprint.batch_runs, self._runs_in(batch), self._threads)
        self._open[batch] = opened = _Open(world)
        if self._checkpoint:
            try:
                opened.origin = origin_of(world)
            except CannotSave as error:
                self._checkpoint.give_up(error)
        if batch in self._saved:
            opened.outcome = restore_world(world, opened.origin or Origin(), self._saved.pop(batch))
            self._progress(world.round * world.runs)
        return opened

    def _work(self, waiting: Any) -> None:
        """Take batches until none is left or all must pause."""
        for batch in waiting:
            opened = self._open.get(batch) or self._start(batch)
            if not play(opened.world, opened.outcome, self._progress, self._must_pause):
                return
            self._open.pop(batch).world.close()
            with self._lock:
                self.finished.add(batch, opened.outcome)
            if self._must_pause():
                return

    def play_until_pause(self) -> None:
        finished = self.finished
        waiting = iter([batch for batch in range(len(finished.outcomes), self.count) if batch not in finished.early])
        if self._workers == 1:
            self._work(waiting)
            return
        threads: set[int] = set()
        with ThreadPoolExecutor(self._workers, initializer=lambda: threads.add(threading.get_ident())) as pool:
            try:
                tasks = {pool.submit(self._work, waiting) for _ in range(self._workers)}
                while tasks:
                    # A wait without a time limit would be deaf to an interruption from another thread.
                    done, tasks = wait(tasks, 0.1, FIRST_EXCEPTION)
                    for task in done:
                        task.result()
            except BaseException:
                self._abandoned = True
                with event.install_listener("numba:run_pass", _StopCompiling(threads)):
                    pool.shutdown()
                raise

    def capture(self) -> list[Contents]:
        parts = self._saved | {
            batch: capture_world(opened.world, opened.origin or Origin(), opened.outcome)
            for batch, opened in self._open.items()
        }
        return [capture([self.finished, list(parts)]), *parts.values()]

    def close(self) -> None:
        for opened in self._open.values():
            opened.world.close()


def play_batches(
    blueprint: Blueprint, threads: int | None, progress: Progress, checkpoint: Checkpoint | None
) -> tuple[list[Outcome], dict[str, Variable]]:
    """Each batch's outcome in order, and the arrays that are summed over them."""
    batches = _Batches(blueprint, threads or numba.config.NUMBA_NUM_THREADS, progress, checkpoint)
    with contextlib.closing(batches), checkpoint.holding_interrupts() if checkpoint else contextlib.nullcontext():
        while len(batches.finished.outcomes) < batches.count:
            batches.play_until_pause()
            if checkpoint and checkpoint.is_due():
                checkpoint.save(batches.capture)
    return batches.finished.outcomes, batches.finished.summed
