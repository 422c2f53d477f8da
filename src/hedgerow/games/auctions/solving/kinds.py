"""Bidders' private values as curves over their ranks, from which all else is found by quadrature."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hedgerow.games.auctions.values import Draw
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.settings import SettingError

_STEPS = 4096
_TAIL = 1 / (1 + np.exp(np.linspace(20, 3, 700)))
_RANKS = np.unique(np.concatenate([np.linspace(0, 1, _STEPS + 1), _TAIL, 1 - _TAIL]))
_MOST_ATOMS, MOST_KINDS = 10_000, 20


class Kind(NamedTuple):
    """Seats that are alike. In procurement, a value is the buyer's value less the cost."""

    ranks: Floats
    """They rise to 1 from the chance of staying out, and one is listed twice where the values jump."""
    values: Floats
    """By rank, and straight between them."""
    reserve: float
    risk: float
    seats: int

    @property
    def masses(self) -> Floats:
        """The chance of each step from one rank to the next."""
        return np.diff(self.ranks)

    def from_value(self, least: float) -> "Kind":
        """With those whose value is below `least` staying out."""
        first = int(np.searchsorted(self.values, least * (1 - 1e-12)))
        if first == len(self.values):
            return self._replace(ranks=np.ones(2), values=np.full(2, least))
        if first == 0:
            return self
        rank = np.interp(least, self.values[first - 1 : first + 1], self.ranks[first - 1 : first + 1])
        values = np.maximum(np.append(least, self.values[first:]), least)
        return self._replace(ranks=np.append(rank, self.ranks[first:]), values=values)


def middles(numbers: Floats) -> Floats:
    return (numbers[1:] + numbers[:-1]) / 2


def _curve(draw: Draw) -> tuple[Floats, Floats]:
    points, cumulative = draw.source.points, draw.source.cumulative
    if not 0 < len(cumulative) <= _MOST_ATOMS:
        # An endless tail is cut at the last rank before 1.
        return _RANKS, draw.at_ranks(_RANKS if draw.uniform else np.minimum(_RANKS, _RANKS[-2]))
    edges = cumulative[:-1] / cumulative[-1]
    ranks = np.concatenate([edges, edges, _RANKS])
    values = np.concatenate([points[:-1], points[1:], points[np.searchsorted(edges, _RANKS)]])
    order = np.lexsort((values, ranks))
    return ranks[order], values[order]


def _require_one_item(game: Any) -> None:
    if not game.is_drawn:
        raise SettingError("values", "this needs values that are drawn from distributions")
    if game.rates[1:].any():
        raise SettingError("click_rates", "this is known for one slot only")
    for key in ("queries", "budgets", "targets", "scores", "qualities"):
        if game.optional(key) is not None:
            raise SettingError(key, "this is for one auction with independent private values; leave them out")


def kinds_of(game: Any) -> tuple[Sequence[Kind], Ints]:
    """The different kinds of bidder, and each seat's."""
    _require_one_item(game)
    risks, known = np.ones(game.seats) * (1.0 if game.optional("risk") is None else game.risk), dict[Any, int]()
    laws = [
        known.setdefault((draw.source.points.tobytes(), draw.source.cumulative.tobytes()), seat)
        for seat, draw in enumerate(game.draws)
    ]
    traits = np.resize(laws, game.seats), game.chances, np.maximum(game.least_scores, game.least_bids), risks
    rows, of_seat, counts = np.unique(np.transpose(traits), axis=0, return_inverse=True, return_counts=True)
    if len(rows) > MOST_KINDS:
        raise SettingError("values", f"there may be at most {MOST_KINDS} different kinds of bidder; got {len(rows):,}")
    kinds = []
    for (law, chance, reserve, risk), count in zip(rows, counts, strict=True):
        ranks, values = _curve(game.draws[int(law)])
        if game.mirror:
            ranks, values = 1 - ranks[::-1], game.mirror - values[::-1]
        kinds.append(Kind(1 - chance * (1 - ranks) if chance < 1 else ranks, values, reserve, risk, int(count)))
    return kinds, of_seat.ravel()
