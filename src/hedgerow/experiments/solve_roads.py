"""`solve` for a routing game."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hedgerow.games.routing.game import Routing
from hedgerow.games.routing.solution import RoadSolution, solve_network
from hedgerow.report.progress import progress_bar


class RoadAnswer(RoadSolution):
    def report(self, path: Path | str) -> None:
        """Write one self-contained HTML page, with a map where nodes have coordinates."""
        from hedgerow.report.page import write_report

        write_report(self, Path(path))

    def _repr_html_(self) -> str:
        from hedgerow.report.page import notebook_view

        return notebook_view(self)


def solve_roads(game: Routing, concepts: Sequence[str] | None = None, **options: Any) -> RoadAnswer:
    """By default the equilibrium and the optimum, and the baseline too if the game changes its roads or tolls."""
    if not concepts:
        concepts = ["equilibrium", "optimum", *["baseline"] * game.changes_roads()]
    with progress_bar(None) as bar:
        return RoadAnswer(**vars(solve_network(game.road_network, concepts, game.baseline, bar, **options)))
