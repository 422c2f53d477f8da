"""Equilibrium and optimum of any game, by the solver that suits its family."""

import pkgutil
from collections.abc import Sequence
from typing import Any

from hedgerow.core.loading import Source, load_game

# By kind of game. Any other game is solved as a table of payoffs.
_SOLVERS = {
    "security": "hedgerow.games.security.solving:solve_security",
    "routing": "hedgerow.experiments.solve_roads:solve_roads",
    **dict.fromkeys(("bertrand", "cournot", "cournot-coalitions"), "hedgerow.games.oligopoly.solving:solve_market"),
}
_TABLE_SOLVER = "hedgerow.equilibria.answer:solve_table"


def solve(game: Source, concepts: Sequence[str] | str | None = None, **options: Any) -> Any:
    """Find the named `concepts`, or all that are affordable. The answer's `summary()` is plain data."""
    loaded = load_game(game)
    solver = pkgutil.resolve_name(_SOLVERS.get(loaded.name, _TABLE_SOLVER))
    names = [concepts] if isinstance(concepts, str) else None if concepts is None else list(concepts)
    return solver(loaded, names, **options)
