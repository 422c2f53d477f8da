"""A game's smoothness constants and benchmarks: its own, or else those of its table."""

from collections.abc import Sequence

from hedgerow.core.game import Game
from hedgerow.errors import InputError, choices
from hedgerow.settings import SettingError
from hedgerow.stability.roster import StableBenchmark, Tuning
from hedgerow.stability.smoothness import Constants
from hedgerow.stability.tables import OptimalProfile, solve_tables

_WHAT_WORKS = (
    "A certificate works for congestion games, roads, auctions without budgets, facility location and coverage, and "
    "tables for which `hedgerow solve --concept smoothness` finds a bound. Without one, a run still measures its "
    "regret and its ratio to the optimum"
)


def constants_of(games: Sequence[Game]) -> Constants:
    """For a game and what its events turn it into. Refuses where none are known."""
    try:
        if constants := games[0].smoothness_constants(games[1:]):
            return constants
        solved = solve_tables(games)
    except SettingError as error:
        raise InputError(f"no certificate, because of game.{error}") from None
    except InputError as error:
        raise InputError(f"no certificate for this {games[0].name} game: {error}. {_WHAT_WORKS}") from None
    words = "play one's action in an optimal profile"
    return Constants(solved.lambda_, solved.mu, words, payoff_range=solved.payoff_range, worst=solved.worst)


def benchmark_for(game: Game, tuning: Tuning) -> tuple[str, type[StableBenchmark]]:
    """The name and class of the benchmark that these settings ask for."""
    offered = game.stable_benchmarks() or {"optimum": OptimalProfile}
    name = next(iter(offered)) if tuning.benchmark is None else tuning.benchmark.strip().lower()
    if tuning.benchmark is None and tuning.epsilon is not None and "greedy" in offered:
        name = "greedy"
    if name not in offered:
        raise SettingError("benchmark", f"this {game.name} game has no {name!r}; {choices(name, list(offered))}")
    for key in Tuning.model_fields:
        if getattr(tuning, key) is not None and key not in ("benchmark", *offered[name].settings):
            owner = next((other for other, kind in offered.items() if key in kind.settings), None)
            advice = f'set benchmark = "{owner}", or leave it out' if owner else "leave it out"
            raise SettingError(key, f"the {name} benchmark of a {game.name} game has no such setting; {advice}")
    return name, offered[name]
