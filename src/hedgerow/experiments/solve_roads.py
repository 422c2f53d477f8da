"""`solve` for a routing game."""

from collections.abc import Sequence
from typing import Any

from hedgerow.games.routing.game import Routing
from hedgerow.games.routing.solution import RoadSolution, solve_network
from hedgerow.report.progress import progress_bar
from hedgerow.report.answer import Answer


class RoadAnswer(RoadSolution, Answer):
    pass


def solve_roads(game: Routing, concepts: Sequence[str] | None = None, **options: Any) -> RoadAnswer:
    """By default the equilibrium and the optimum, and the baseline too if the game changes its roads or tolls."""
    if not concepts:
        concepts = ["equilibrium", "optimum", *["baseline"] * game.changes_roads()]
    with progress_bar(None) as bar:
        return RoadAnswer(**vars(solve_network(game.road_network, concepts, game.baseline, bar, **options)))
