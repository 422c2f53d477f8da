"""Myerson's optimal auction, which sells to the highest ironed virtual value if that is above 0."""

from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from hedgerow.games.auctions.solving.kinds import Kind, kinds_of, middles
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.lp import NEVER, Deadline
from hedgerow.settings import SettingError

_RAREST_SALE = 1e-7


def _virtual_values(kind: Kind) -> tuple[Kind, Floats]:
    """The kind with each rank listed once, and for each step the slope of the concave hull of its revenue curve."""
    last = np.append(kind.masses > 0, True)
    kind = kind._replace(ranks=kind.ranks[last], values=kind.values[last])
    slopes = -np.diff((1 - kind.ranks) * kind.values) / kind.masses
    return kind, isotonic_regression(slopes, weights=kind.masses).x if len(slopes) else slopes


def myerson(game: Any, deadline: Deadline = NEVER) -> dict[str, Any]:
    """It takes no account of the game's own rule and reserve."""
    everyone, of_seat = kinds_of(game)
    if game.is_averse:
        raise SettingError("risk", "Myerson's auction is optimal for risk-neutral bidders only; leave it out")
    kinds, slopes = zip(*(_virtual_values(kind.from_value(0.0)) for kind in everyone), strict=True)
    levels = np.unique(np.maximum(np.concatenate([[0.0], *slopes]), 0.0))
    below, reserves, unsold = np.ones(len(levels) - 1), [], 1.0
    for kind, virtual in zip(kinds, slopes, strict=True):
        first = np.searchsorted(virtual, 0.0, "right")
        if 0 < 1 - kind.ranks[first] < _RAREST_SALE * (1 - kind.ranks[0]):
            raise SettingError("values", "the tail is so heavy that a higher reserve always earns more")
        reserves.append(float(game.mirror - kind.values[first] if game.mirror else kind.values[first]))
        below *= kind.ranks[np.searchsorted(virtual, middles(levels))] ** kind.seats
        unsold *= float(kind.ranks[first]) ** kind.seats
    best = float(game.rates[0] * (1 - below) @ np.diff(levels))
    money = {"revenue": game.mirror * (1 - unsold) - best, "buyer_surplus": best} if game.mirror else {"revenue": best}
    return money | {"sold": 1 - unsold, "reserves": [reserves[kind] for kind in of_seat]}
