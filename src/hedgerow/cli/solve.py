from typing import Annotated

from cyclopts import Parameter

import hedgerow
from hedgerow.cli.options import Changes, Json, assignments, present


def solve(
    game: str,
    /,
    *,
    concepts: Annotated[list[str] | None, Parameter(name="--concept")] = None,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Find a game's equilibria and optimum.

    Parameters
    ----------
    game
        A game file, a network's folder, a scenario file or a bundled example.
    concepts
        What to find; all that are affordable by default. May be repeated.
    """
    present(hedgerow.solve(hedgerow.load_game(game, assignments(changes)), concepts), as_json)
