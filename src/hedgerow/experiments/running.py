"""Running a scenario from Python."""

from collections.abc import Iterable, Mapping
from typing import Any

from hedgerow.experiments.loading import Source, load_game, load_scenario
from hedgerow.report.progress import progress_bar
from hedgerow.settings import Count, Settings
from hedgerow.simulation.result import Result
from hedgerow.simulation.run import run_scenario
from hedgerow.simulation.scenario import Population


class _Machine(Settings):
    threads: Count | None = None


def run(
    scenario: Source,
    changes: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
    *,
    threads: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Run a scenario file, a bundled example, a game file, or a scenario given as a mapping.

    `changes` sets dotted keys as `--set` does: `{"population.turnover": 0.1}`. `threads` defaults to all cores and
    never changes the numbers. The progress bar shows by default when standard error is a terminal.
    """
    threads = _Machine(threads=threads).threads
    with progress_bar(progress) as bar:
        loaded = load_scenario(scenario, changes.items() if isinstance(changes, Mapping) else changes)
        bar.expect(loaded.rounds * loaded.runs)
        return run_scenario(loaded, threads, bar.advance)


def simulate(
    game: Source, players: Any = None, *, threads: int | None = None, progress: bool | None = None, **settings: Any
) -> Result:
    """Let learners play a game.

    `players` is one learner for all seats, or a list as in a scenario's `[[players]]`; a learner is an object, a name
    or a mapping. `settings` are the scenario's other keys, such as `rounds`, `warmup`, `runs`, `seed`, `feedback`,
    `measure` and `events`, and those of its `[population]`, such as `turnover`.
    """
    population = [(f"population.{key}", settings.pop(key)) for key in Population.model_fields if key in settings]
    scenario = {"game": load_game(game), "players": players, **settings}
    return run(scenario, population, threads=threads, progress=progress)
