"""The Bayes-Nash equilibrium of an auction of one item, and a check of it that knows only the bids."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hedgerow.games.auctions.pricing import ALL_PAY, FIRST_PRICE, RULES
from hedgerow.games.auctions.solving.kinds import Kind, kinds_of, middles
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.lp import NEVER, Deadline
from hedgerow.settings import SettingError

_SHOWN = np.concatenate([np.linspace(0, 0.99, 199), [0.993, 0.996, 0.998, 0.999, 0.9999, 1.0]])
_VALUES_CHECKED, _BIDS_TRIED = 600, 1500


def _alike_bids(kind: Kind, rule: int) -> Floats:
    """The closed form: a bidder pays, on average, what it would in a second-price auction."""
    power, values = (kind.seats - 1) / kind.risk, middles(kind.values)
    if rule == ALL_PAY:
        wins = kind.ranks**power
        return kind.reserve * wins[0] + np.append(0.0, np.cumsum(values * np.diff(wins)))
    # Step by step, since the chances of winning themselves underflow among many bidders.
    bids, kept = [kind.reserve], (kind.ranks[:-1] / np.maximum(kind.ranks[1:], 1e-300)) ** power
    for share, value in zip(kept.tolist(), values.tolist(), strict=True):
        bids.append(bids[-1] + (1 - share) * (value - bids[-1]))
    if kind.ranks[0] == 0 and power:
        bids[0] = kind.values[0]
    return np.array(bids)


def _bids(kinds: Sequence[Kind], rule: int, deadline: Deadline) -> tuple[list[Floats], str]:
    if rule not in (FIRST_PRICE, ALL_PAY):
        return [kind.values for kind in kinds], "truthful bids"
    if rule == ALL_PAY and kinds[0].reserve:
        raise SettingError("reserve", "an all-pay auction is solved only without one")
    if len(kinds) == 1:
        return [_alike_bids(kinds[0], rule)], "closed form"
    if rule == ALL_PAY:
        raise SettingError("rule", "an all-pay auction is solved only for bidders who are alike")
    if len({kind.reserve for kind in kinds}) > 1:
        raise SettingError("reserve", "a first-price auction is solved only with one reserve for all")
    from hedgerow.games.auctions.solving.shooting import first_price_bids

    return first_price_bids(kinds, deadline), "first-order conditions"


class _Opposition:
    """What one bidder faces when all follow the given bids."""

    def __init__(self, kinds: Sequence[Kind], bids: Sequence[Floats], own: int, rule: int) -> None:
        self.kind, self.rule = kinds[own], rule
        counts = [kind.seats - (number == own) for number, kind in enumerate(kinds)]
        self.rivals = [(kind.ranks, row, count) for kind, row, count in zip(kinds, bids, counts, strict=True) if count]

    def chance(self, bids: Floats) -> Floats:
        """Of winning. A tie goes to the highest lottery ticket, and this integrates over the bidder's own."""
        roots, weights = np.polynomial.legendre.leggauss(min(sum(rival[2] for rival in self.rivals) // 2 + 1, 16))
        tickets, chances = (roots[:, None] + 1) / 2, np.ones((len(roots), len(bids)))
        for ranks, theirs, count in self.rivals:
            below, up_to = np.interp(-bids, -theirs[::-1], ranks[::-1]), np.interp(bids, theirs, ranks)
            chances *= (below + tickets * (up_to - below)) ** count
        return weights @ chances / 2

    def outcome(self, bids: Floats) -> tuple[Floats, Floats]:
        """The chance of winning and the expected payment, for bids that meet the reserve."""
        chance = self.chance(bids)
        if self.rule in (FIRST_PRICE, ALL_PAY):
            return chance, bids * (chance if self.rule == FIRST_PRICE else 1.0)
        prices = np.concatenate([[self.kind.reserve], bids, *(rival[1] for rival in self.rivals)])
        prices = np.unique(prices[prices >= self.kind.reserve])
        saved = np.append(0.0, np.cumsum(self.chance(middles(prices)) * np.diff(prices)))
        return chance, bids * chance - np.interp(bids, prices, saved)

    def utility(self, values: Floats, bids: Floats) -> Floats:
        """Risk does not change what is best under a second price, so there it is left out."""
        chance, payment = self.outcome(bids)
        if self.rule == FIRST_PRICE:
            return chance * np.maximum(values - bids, 0.0) ** self.kind.risk
        return chance * values - payment

    def gap(self, bids: Floats) -> float:
        """The most that a bidder with any value gains by any other bid."""
        kind, every = self.kind, max(len(self.kind.ranks) // _VALUES_CHECKED, 1)
        # Where a rank is listed twice, the values between are never drawn.
        values, own = (middles(row)[kind.masses > 0][::-every] for row in (kind.values, bids))
        theirs = np.unique(np.concatenate([[kind.reserve], *(rival[1] for rival in self.rivals)]))
        atoms = np.concatenate([[], *(row[1:][np.diff(row) == 0] for _, row, _ in self.rivals)])
        tried = np.concatenate([theirs[:: len(theirs) // _BIDS_TRIED + 1], theirs[-1:], np.unique(atoms)[:_BIDS_TRIED]])
        tried = np.nextafter(np.maximum(tried, kind.reserve), np.inf)
        best = self.utility(values[:, None], tried).max(axis=1, initial=0.0)
        return float((best - self.utility(values, own)).max(initial=0.0))


def _shown(kind: Kind, bids: Floats, mirror: float) -> dict[str, list[float]]:
    """Some points of the bid function. A value that is listed more than once mixes the bids beside it."""
    wanted = kind.ranks[0] + (1 - kind.ranks[0]) * (1 - _SHOWN if mirror else _SHOWN)
    places = np.unique(np.minimum(np.searchsorted(kind.ranks, wanted), len(bids) - 1))[: len(bids) * kind.masses.any()]
    rows = (mirror - row[places][::-1] if mirror else row[places] for row in (kind.values, bids))
    return {name: row.tolist() for name, row in zip(("values", "bids"), rows, strict=True)}


def expected_best(kinds: Sequence[Kind]) -> float:
    """The mean of the highest value, or of 0 if that is more."""
    points = np.unique(np.maximum(np.concatenate([[0.0], *(kind.values for kind in kinds)]), 0.0))
    below = np.prod([np.interp(middles(points), kind.values, kind.ranks) ** kind.seats for kind in kinds], axis=0)
    return float((1 - below) @ np.diff(points))


def bayes_nash(game: Any, deadline: Deadline = NEVER) -> dict[str, Any]:
    """Bids are any numbers here, and not only those of the game's grid."""
    (everyone, of_seat), rule, clicks = kinds_of(game), RULES[game.rule], float(game.rates[0])
    kinds = [kind.from_value(kind.reserve) for kind in everyone]
    bids, method = _bids(kinds, rule, deadline)
    sold = revenue = welfare = gap = 0.0
    for number, (kind, own) in enumerate(zip(kinds, bids, strict=True)):
        deadline.check()
        opposition, masses = _Opposition(kinds, bids, number, rule), kind.seats * kind.masses
        chance, payment = opposition.outcome(middles(own))
        sold, revenue = sold + float(masses @ chance), revenue + float(masses @ payment)
        welfare, gap = welfare + float(masses @ (chance * middles(kind.values))), max(gap, opposition.gap(own))
    money = {"revenue": game.mirror * sold - revenue, "buyer_surplus": revenue} if game.mirror else {"revenue": revenue}
    figures = money | {"welfare": welfare, "optimum": expected_best(everyone), "gap": gap}
    shown = [_shown(kind, own, game.mirror) for kind, own in zip(kinds, bids, strict=True)]
    found = {name: clicks * float(figure) for name, figure in figures.items()}
    return found | {"sold": float(sold), "method": method, "bids": [shown[kind] for kind in of_seat]}
