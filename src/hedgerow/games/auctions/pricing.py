"""The pricing rules, for simulated and logged bids alike.

A bidder's *score* is its bid times its ranking weight. Scores of at least the reserve fill the slots from the top.
Ties are broken uniformly, and clicks and costs are expectations over that draw. Prices here are in units of score and
for a click quality of 1: multiply clicks by the quality, and costs by the quality over the weight.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator

from hedgerow._numba.compile import compiled, inline
from hedgerow.errors import InputError, choices
from hedgerow.numerics.arrays import Floats, Ints

FIRST_PRICE, SECOND_PRICE, VCG, ALL_PAY = range(4)
RULES = {
    "first-price": FIRST_PRICE,
    "gfp": FIRST_PRICE,
    "pay-as-bid": FIRST_PRICE,
    "discriminatory": FIRST_PRICE,
    "second-price": SECOND_PRICE,
    "gsp": SECOND_PRICE,
    "uniform-price": SECOND_PRICE,
    "vcg": VCG,
    "vickrey": VCG,
    "all-pay": ALL_PAY,
}
MOST_SLOTS = 1000
TIE = 1e-12
"""Scores that differ by less than this share are equal, so that 3 x 0.1 ties with 0.3."""


def read_rule(given: Any, known: Any = RULES) -> str:
    """A rule's name among `known`, whatever its case and hyphens."""
    letters = "".join(filter(str.isalpha, str(given).lower()))
    for name in known:
        if name.replace("-", "") in (letters, letters + "price"):
            return name
    raise InputError(f"unknown rule {given!r}; {choices(given, known)}")


def read_click_rates(given: Any) -> Floats:
    try:
        rates = np.atleast_1d(np.array(given, dtype=np.float64))
    except (TypeError, ValueError):
        raise InputError(f"must be a list of numbers, one for each slot; got {given!r}") from None
    if rates.ndim != 1 or not 0 < len(rates) <= MOST_SLOTS:
        raise InputError(f"must list from 1 to {MOST_SLOTS:,} slots; got shape {rates.shape}")
    if not (np.isfinite(rates).all() and rates.min() >= 0 and rates.max() > 0):
        raise InputError(f"must be finite, at least 0 and not all 0; got {rates[:20].tolist()}")
    for slot in np.flatnonzero(np.diff(rates) > 0):
        raise InputError(f"must not rise from one slot to the next; got {rates[slot]:g} and then {rates[slot + 1]:g}")
    return rates


Rule = Annotated[str, BeforeValidator(lambda given: read_rule(given))]
ClickRates = Annotated[np.ndarray, BeforeValidator(read_click_rates)]


class Slots(NamedTuple):
    rates: Floats
    """Click rates, and a last one of zero."""
    before: Floats
    """The sum of the rates above each slot."""


def slots_of(click_rates: Floats, count: int = 0) -> Slots:
    """Padded to `count` slots with ones that get no clicks."""
    rates = np.pad(click_rates, (0, max(count - len(click_rates), 0) + 1))
    return Slots(rates, np.concatenate([[0.0], np.cumsum(rates[:-1])]))


@inline
def price(
    rule: int, slots: Slots, above: int, tied: int, threshold: float, displaced: float
) -> tuple[float, float, float]:
    """Clicks, `fixed` and `slope` for a score with `above` rivals over it and `tied` level with it.

    The cost is `fixed + slope * score`. `threshold` is the best rival score below it, or the reserve. `displaced`
    is the VCG cost of slot `above + tied`: over that slot and the later ones, the sum of the drop in click rate to the
    next slot times the score that the slot takes to win.
    """
    count = len(slots.rates) - 1
    first, last, chance = min(above, count), min(above + tied, count), 1.0 / (tied + 1)
    # In every place of a tie but the last, the next score down is the bidder's own.
    upper, lowest = (slots.before[last] - slots.before[first]) * chance, slots.rates[last]
    clicks = upper + lowest * chance
    if rule == FIRST_PRICE:
        return clicks, 0.0, clicks
    if rule == SECOND_PRICE:
        return clicks, lowest * chance * threshold, upper
    if rule == VCG:
        return clicks, displaced, clicks - lowest
    return clicks, 0.0, 1.0


@inline
def unit_cost(rule: int, chance: Any, bid: Any, threshold: float) -> Any:
    """The cost of an accepted bid for one of several identical units, where `threshold` is the bid to beat."""
    return bid if rule == ALL_PAY else chance * bid if rule == FIRST_PRICE else chance * threshold


@inline
def reaches(score: float, level: float) -> bool:
    return score >= level * (1.0 - TIE)


class Ranking(NamedTuple):
    """The top of several auctions, by auction. Equal scores form a *group*."""

    groups: Ints
    scores: Floats
    """By group, from the top."""
    ahead: Ints
    """By group: its size while scores are entered, and then how many stand above it."""
    ranked: Floats
    """By rank: the score there, or the reserve."""
    displaced: Floats
    """By slot: its VCG cost to a bidder who now ranks below all slots, and to one who ranks first."""


def new_ranking(auctions: int, slots: Slots) -> Ranking:
    shape = auctions, len(slots.rates) + 1
    whole = np.zeros(auctions, dtype=np.int64), np.zeros(shape, dtype=np.int64)
    return Ranking(whole[0], np.zeros(shape), whole[1], np.zeros(shape), np.zeros((*shape, 2)))


@inline
def enter(ranking: Ranking, auction: int, score: float) -> None:
    """Add a score that meets the reserve. Start each auction by zeroing its entry of `groups`."""
    scores, sizes, groups = ranking.scores[auction], ranking.ahead[auction], ranking.groups[auction]
    place = groups
    while place > 0 and not reaches(scores[place - 1], score):
        place -= 1
    if place > 0 and reaches(score, scores[place - 1]):
        sizes[place - 1] += 1
        return
    for group in range(groups, place, -1):
        scores[group], sizes[group] = scores[group - 1], sizes[group - 1]
    scores[place], sizes[place] = score, 1
    # One group more than there are slots sets every price. The last entry is spare.
    ranking.groups[auction] = min(groups + 1, len(scores) - 1)


@inline
def close(ranking: Ranking, auction: int, slots: Slots, reserve: float) -> None:
    """Ready an auction for quotes, once all its scores are in."""
    ahead, ranked, displaced = ranking.ahead[auction], ranking.ranked[auction], ranking.displaced[auction]
    count, groups, entered = len(slots.rates) - 1, ranking.groups[auction], 0
    for rank in range(count + 2):
        ranked[rank] = reserve
    for group in range(groups):
        size, ahead[group] = ahead[group], entered
        for rank in range(entered, min(entered + size, count + 1)):
            ranked[rank] = ranking.scores[auction, group]
        entered += size
    ahead[groups] = entered
    for slot in range(count - 1, -1, -1):
        drop = slots.rates[slot] - slots.rates[slot + 1]
        displaced[slot, 0] = displaced[slot + 1, 0] + drop * ranked[slot]
        displaced[slot, 1] = displaced[slot + 1, 1] + drop * ranked[slot + 1]


@inline
def standing(ranking: Ranking, auction: int, score: float) -> tuple[int, bool]:
    """The highest group that the score reaches, and whether it only ties with it."""
    scores, groups = ranking.scores[auction], ranking.groups[auction]
    low, high = 0, groups
    while low < high:
        middle = (low + high) >> 1
        if reaches(score, scores[middle]):
            high = middle
        else:
            low = middle + 1
    return low, low < groups and reaches(scores[low], score)


@inline
def place_of(slots: Slots, ranking: Ranking, auction: int, own: int, group: int, ties: bool) -> tuple[int, int, int]:
    """How many rivals are above a standing and level with it, and the rank of the bidder's present score."""
    ahead, count = ranking.ahead[auction], len(slots.rates) - 1
    above = ahead[group] - (0 <= own < group)
    tied = ahead[group + 1] - ahead[group] - (own == group) if ties else 0
    return above, tied, count if own < 0 else min(ahead[own], count)


@inline
def quote(
    rule: int, slots: Slots, ranking: Ranking, auction: int, own: int, group: int, ties: bool
) -> tuple[float, float, float]:
    """`price` at another `standing` for a bidder now in group `own`, which is -1 if it entered no score."""
    above, tied, rank = place_of(slots, ranking, auction, own, group, ties)
    displaced, last = ranking.displaced[auction], min(above + tied, len(slots.rates) - 1)
    split = max(last, rank)
    harm = displaced[last, 0] - displaced[split, 0] + displaced[split, 1]
    return price(rule, slots, above, tied, ranking.ranked[auction, last + (last >= rank)], harm)


@inline
def price_above(
    rule: int, slots: Slots, ranked: Floats, above: int, tied: int, rank: int, floor: float
) -> tuple[float, float, float]:
    """`price` for a bidder whose own score now stands at `rank`, and who needs `floor` for any slot."""
    last, harm = min(above + tied, len(slots.rates) - 1), 0.0
    for slot in range(last, len(slots.rates) - 1 if rule == VCG else 0):
        harm += (slots.rates[slot] - slots.rates[slot + 1]) * max(ranked[slot + (slot >= rank)], floor)
    return price(rule, slots, above, tied, max(ranked[last + (last >= rank)], floor), harm)


class Cleared(NamedTuple):
    """By row of bids."""

    first: Ints
    last: Ints
    """The places, from 0, that a tie could give the bid; -1 where it can win no slot."""
    clicks: Floats
    cost: Floats


@compiled
def _clear_rows(
    rule: int, slots: Slots, ranking: Ranking, starts: Ints, scores: Floats, reserves: Floats, out: Cleared
) -> None:
    for auction in range(len(starts) - 1):
        ranking.groups[0] = 0
        for row in range(starts[auction], starts[auction + 1]):
            if reaches(scores[row], reserves[auction]):
                enter(ranking, 0, scores[row])
        close(ranking, 0, slots, reserves[auction])
        for row in range(starts[auction], starts[auction + 1]):
            if reaches(scores[row], reserves[auction]):
                group, ties = standing(ranking, 0, scores[row])
                out.clicks[row], fixed, slope = quote(rule, slots, ranking, 0, group, group, ties)
                out.cost[row] = fixed + slope * scores[row]
                if ranking.ahead[0, group] < len(slots.rates) - 1:
                    out.first[row], out.last[row] = ranking.ahead[0, group], ranking.ahead[0, group + 1] - 1


def clear(
    rule: str,
    click_rates: ArrayLike,
    bids: ArrayLike,
    starts: ArrayLike | None = None,
    weights: ArrayLike = 1.0,
    qualities: ArrayLike | None = None,
    reserves: ArrayLike = 0.0,
) -> Cleared:
    """Clear many auctions. Auction a has the rows from `starts[a]` up to `starts[a + 1]`, in any order.

    Weights and qualities go by row, and reserves by auction. For procurement, subtract the bids and the reserve from
    a ceiling; the seller is then paid `ceiling * clicks - cost`.
    """
    scores = np.multiply(bids, weights, dtype=np.float64)
    rows, slots = len(scores), slots_of(read_click_rates(click_rates))
    edges = np.array([0, rows] if starts is None else starts, dtype=np.int64)
    if edges[0] != 0 or edges[-1] != rows or (np.diff(edges) < 0).any():
        raise InputError(f"starts: must rise from 0 to the number of rows, {rows}")
    floors = np.array(np.broadcast_to(reserves, len(edges) - 1), dtype=np.float64)
    if not (floors >= 0).all():
        raise InputError(f"reserves: must be at least 0; got {floors.min()}")
    out = Cleared(np.full(rows, -1), np.full(rows, -1), np.zeros(rows), np.zeros(rows))
    _clear_rows(RULES[read_rule(rule)], slots, new_ranking(1, slots), edges, scores, floors, out)
    quality = weights if qualities is None else qualities
    return out._replace(clicks=np.multiply(out.clicks, quality), cost=out.cost * np.divide(quality, weights))
