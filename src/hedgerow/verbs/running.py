"""Running a scenario from Python."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hedgerow.core.game import Game
from hedgerow.core.loading import Source, load_game, load_scenario
from hedgerow.core.result import Result
from hedgerow.core.scenario import Population
from hedgerow.engine.checkpoint import Checkpoint
from hedgerow.engine.playing import run_scenario
from hedgerow.errors import InputError
from hedgerow.formats.files import check_writable
from hedgerow.report.progress import progress_bar
from hedgerow.settings import Count, NonNegative, Settings

_MOST_UNASKED_BYTES = 250_000_000


class Options(Settings):
    threads: Count | None = None
    resume: Any = False
    checkpoint: Any = None
    checkpoint_every: NonNegative | None = None


@contextmanager
def finished(
    scenario: Source, changes: Iterable[tuple[str, Any]], options: Options, usual: Any, progress: bool | None
) -> Iterator[Result]:
    """A run's result. Its checkpoint, by default the file `usual`, stays until the block has succeeded."""
    path, resume, every = options.checkpoint or usual, options.resume, options.checkpoint_every
    is_asked = options.checkpoint or resume or every is not None
    if is_asked and not path:
        raise InputError("resume and checkpoint_every need a file to keep the work in; give out or checkpoint")
    with progress_bar(progress) as bar:
        loaded, most_bytes = load_scenario(scenario, changes), math.inf if is_asked else _MOST_UNASKED_BYTES
        keeper = Checkpoint(Path(path), loaded, resume, every, most_bytes) if path else None
        if keeper and keeper.holds_this_run:
            bar.say(f"Resuming from {keeper.path}.")
        elif keeper and resume:
            bar.say(f"There is no {keeper.path}, so the run starts at its first round.")
        elif keeper and keeper.path.exists():
            bar.say(f"Starting afresh. The work in {keeper.path} moves to {keeper.aside} when this run first saves.")
        bar.expect(loaded.rounds * loaded.runs)
        try:
            result = run_scenario(loaded, options.threads, bar.advance, keeper)
        except KeyboardInterrupt:
            if keeper and keeper.holds_this_run:
                bar.say(f"The work so far is in {keeper.path}. Add --resume to continue it.")
            raise
    yield result
    if keeper:
        keeper.discard()


def run(
    scenario: Source,
    changes: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
    *,
    threads: int | None = None,
    progress: bool | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    checkpoint: str | Path | None = None,
    checkpoint_every: float | None = None,
) -> Result:
    """Run a scenario file, a bundled example, a game file, or a scenario given as a mapping.

    `changes` sets dotted keys as `--set` does: `{"population.turnover": 0.1}`. `threads` defaults to all cores and
    never changes the numbers. The progress bar shows by default when standard error is a terminal.

    The result is saved to `out`, if given. Until then the work so far is kept in `checkpoint`, by default `out` plus
    ".checkpoint", on Ctrl-C and every `checkpoint_every` seconds. The same run continues from it by itself,
    unless it has code of your own. `resume` continues it in that case too, and refuses the checkpoint of another run.
    A checkpoint of over 250 MB is written only if you give one of those three options.
    """
    options = Options(threads=threads, resume=resume, checkpoint=checkpoint, checkpoint_every=checkpoint_every)
    if out:
        check_writable(out, ".nc")
    pairs = changes.items() if isinstance(changes, Mapping) else changes
    with finished(scenario, pairs, options, out and f"{out}.checkpoint", progress) as result:
        try:
            if out:
                result.save(out)
        except InputError as error:
            vars(error)["result"] = result
            error.add_note("The finished run is this error's attribute `result`.")
            raise
    return result


def simulate(
    game: Source, players: Any = None, *, threads: int | None = None, progress: bool | None = None, **settings: Any
) -> Result:
    """Let learners play a game.

    `players` is one learner for all seats, or a list as in a scenario's `[[players]]`; a learner is an object, a name
    or a mapping. `settings` are the scenario's other keys, such as `rounds`, `warmup`, `runs`, `seed`, `feedback`,
    `measure` and `events`, and those of its `[population]`, such as `turnover`.
    """
    population = [(f"population.{key}", settings.pop(key)) for key in Population.model_fields if key in settings]
    scenario = {"game": game if isinstance(game, Game) else load_game(game), "players": players, **settings}
    return run(scenario, population, threads=threads, progress=progress)
