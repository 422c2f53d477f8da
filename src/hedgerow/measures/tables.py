"""A game's table of payoffs, for measures that read a run's actions as places in it."""

import numpy as np

from hedgerow.core.game import Game
from hedgerow.errors import InputError
from hedgerow.formats.table import PayoffTable
from hedgerow.numerics.arrays import Floats


def played_table(game: Game, table: PayoffTable | None = None) -> Floats:
    """The payoffs, unless the table that solvers get has other players or actions than a run has."""
    payoffs, plan = (table or game.table()).payoffs, game.plan()
    if len(payoffs) != plan.size or plan.menus_change:
        raise InputError("its players or their actions change during a run, so no one table describes its play")
    if plan.actions is not None and (np.asarray(plan.actions) != payoffs.shape[1:]).any():
        raise InputError(f"its table has {list(payoffs.shape[1:])} actions, but in a run its players have others")
    return payoffs
