"""Equilibrium and optimum of any game, by the solver that suits its family."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

from numpy.typing import ArrayLike

from hedgerow.core.loading import Source, load_game
from hedgerow.report.answer import Answer

if TYPE_CHECKING:
    from hedgerow.games.routing.game import Routing
    from hedgerow.games.routing.solution import RoadSolution

Concept = (
    Literal["optimum", "nash", "correlated", "coarse-correlated", "stackelberg", "smoothness", "logit"]
    | Literal["equilibrium", "baseline", "bicriteria", "braess"]
    | Literal["agreement", "coalitions"]
    | str
)
"""Those of tables, of roads and of oligopolies. A game of your own may have others."""


class SolveOptions(TypedDict, total=False):
    leader: Literal[0, 1]
    precision: float
    time_limit: float
    objective: ArrayLike
    gap: float
    iterations: int
    candidates: int
    select_link: Sequence[str]
    threads: int


@overload
def solve(
    game: "Routing", concepts: Sequence[Concept] | Concept | None = None, **options: Unpack[SolveOptions]
) -> "RoadSolution": ...
@overload
def solve(
    game: Source, concepts: Sequence[Concept] | Concept | None = None, **options: Unpack[SolveOptions]
) -> Answer: ...
def solve(game: Source, concepts: Sequence[Concept] | Concept | None = None, **options: Any) -> Answer:
    """Find the named `concepts`, or all that are affordable. The answer's `summary()` is plain data.

    A table of payoffs has "optimum", "nash", "correlated", "coarse-correlated", "stackelberg", "smoothness" and
    "logit".
    Their options are the `leader` who commits, the `precision` at which logit play stops, the `time_limit` in seconds
    for each concept, and an `objective` by which to rank correlated equilibria.

    Roads have "equilibrium", "optimum", "logit", "baseline", "bicriteria" and "braess". Their options are the relative
    `gap` to reach, the most `iterations`, the `precision` of logit choice, the most `candidates` that "braess" tries,
    the links whose users `select_link` traces, and `threads`.

    Oligopolies also have "agreement" or "coalitions".
    """
    names = [concepts] if isinstance(concepts, str) else None if concepts is None else list(concepts)
    return load_game(game).solve(names, **options)
