"""One ranking a round, from which every bidder's payoff at every bid is read.

Procurement is the same auction in a mirror: values and bids are subtracted from the buyer's value.
"""

import math
from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow._numba.packs import packs, span, where
from hedgerow.core.game import Play, Seat
from hedgerow.games.auctions.bidders import (
    OPTIMUM,
    RESERVE,
    REVENUE,
    RULE,
    VALUE,
    Bidders,
    add_to_curve,
    arrive,
    drift,
    note_bid,
    redraw,
)
from hedgerow.games.auctions.budgets import Budgets, charge, spendable
from hedgerow.games.auctions.entry import ABSENT, Entry
from hedgerow.games.auctions.grid import Grid, add_random_bid, bids_up_to, deviation_shape, rounding_loss
from hedgerow.games.auctions.liquid import Windows, end_round, grant, note_bidder
from hedgerow.games.auctions.pricing import (
    TIE,
    Ranking,
    Slots,
    close,
    enter,
    place_of,
    price,
    price_above,
    quote,
    reaches,
    standing,
)
from hedgerow.games.auctions.values import Source, Sources, drifted, quantile, redrawn, source_at
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts
from hedgerow.numerics.rows import fill
from hedgerow.numerics.streams import branch, uniform

BUYER_SURPLUS = 3
GAINS, SPENDS, BIDS, VALUES = range(4)
_PARTICIPATION_DRAW, _LOT_DRAWS = 4, 2**22
_MOST_BIDS_COUNTED = 128


class Positions(NamedTuple):
    """Arrays go by seat and run unless they say otherwise."""

    bidders: Bidders
    entry: Entry
    sources: Sources
    """Empty unless each seat has its own distribution of values."""
    padded_bids: Floats
    slots: Slots
    ranking: Ranking
    """By run, and then by run again for ranking the values."""
    values: Floats
    weights: Floats
    qualities: Floats
    own_weights: Floats
    """Before a query's scores multiply them."""
    weight_source: Source
    quality_source: Source
    weight_factors: Floats
    quality_factors: Floats
    targets: Floats
    overbidders: Flags
    reserves: Floats
    floors: Floats
    risks: Floats
    """These seven go by seat."""
    query_reserves: Floats
    is_personal: int
    """Whether bidders in one auction can face different reserves."""
    lots: Floats
    """Where ties are drawn, and otherwise empty: the bidder's lot, and its score or -1 if that was not accepted."""
    least_scores: Floats
    """The reserve that the bidder faces this round."""
    idle_context: int
    """The context of a bidder who misses the auction."""
    redraws_values: int
    quality_is_weight: int
    redraws_weights: int
    redraws_qualities: int
    mirror: float
    """The buyer's value in procurement; otherwise 0."""
    is_new: Flags
    born: Ints
    """The round in which the bidder took its seat."""
    levels: SmallInts
    """How many bids are open. With none, the bidder's one action is to stay out."""
    groups: SmallInts
    """The bidder's group in the ranking, or -1."""
    gains: Floats
    spends: Floats
    payments: Floats
    """And by action, if any learner asks."""
    affordable: Floats
    """The highest bid that the budget is sure to cover; negative for a bidder who is throttled."""
    multipliers: Floats
    """And by entry: notes that a learner keeps across contexts, zeroed for a newcomer."""
    budgets: Budgets
    windows: Windows
    totals: Floats
    """The sums of the gains and of the spends, and of the bids and the values where no budget cut the bid short."""
    curves: Floats
    """By run, and then by seat where there are few and they differ: as `Bidders.curve`."""
    optima: Floats
    """By run."""
    sales: Floats


@inline
def welcome(data: Positions, seat: Seat) -> None:
    if len(data.sources.layout):
        own = quantile(source_at(data.sources, seat.number), uniform(seat.key, 0))
        data.bidders.types[seat.number, seat.run, 0], data.bidders.stale[seat.run] = own, True
    else:
        arrive(data, seat)
    data.is_new[seat.number, seat.run] = True


@inline
def move_value(data: Positions, seat: Seat) -> None:
    if len(data.sources.layout):
        own = data.bidders.types[seat.number, seat.run]
        own[0] = drifted(source_at(data.sources, seat.number), own[0], branch(seat.key, 0))
        data.bidders.stale[seat.run] = True
    else:
        drift(data, seat)


@inline
def _new_value(data: Positions, seat: Seat, row: int) -> int:
    """Set this round's value, and return its context."""
    own, context = data.bidders.types[seat.number, seat.run], 0
    if len(data.entry.values):
        own[0] = data.bidders.given[seat.number, 0] if row == ABSENT else data.entry.values[row]
        return 0 if row == ABSENT else data.entry.contexts[row]
    if not len(data.sources.layout):
        return redraw(data, seat)
    if data.sources.layout[seat.number, -1]:
        own[0], context = redrawn(source_at(data.sources, seat.number), uniform(seat.key, 0))
        data.bidders.stale[seat.run] = True
    return context


@inline
def _open_accounts(data: Positions, seat: Seat) -> None:
    data.born[seat.number, seat.run] = seat.play.round
    if len(data.windows.seated):
        grant(data.windows, seat.run, seat.number, seat.play.round, data.budgets.rates[seat.number])
        data.windows.seated[seat.run, seat.number] = -1
    for entry in range(data.multipliers.shape[2]):
        data.multipliers[seat.number, seat.run, entry] = 0.0


@inline
def reserve_of(data: Positions, run: int) -> float:
    """The least score that any bidder needs in this round's auction."""
    reserve = data.bidders.terms[RESERVE]
    return max(reserve, data.query_reserves[data.entry.query[run]]) if len(data.query_reserves) else reserve


@inline
def _count_bids(grid: Grid, limit: float) -> int:
    """`bids_up_to`. On a short grid, counting is quicker than a search whose branches cannot be foreseen."""
    if len(grid.bids) > _MOST_BIDS_COUNTED:
        return bids_up_to(grid, limit)
    count, limit = 0, limit + TIE * abs(limit)
    for level in span(0, len(grid.bids)):
        count += grid.bids[level] <= limit
    return count


@inline
def take_part(data: Positions, seat: Seat) -> int:
    """Draw all that is new to the bidder this round, open its bids, and return its context.

    Where only some are cast, the others come here too, as they arrive and after events.
    """
    bidders, at = data.bidders, (seat.number, seat.run)
    row = data.entry.rows[at]
    context = _new_value(data, seat, row) if data.redraws_values else 0
    is_new, data.is_new[at] = data.is_new[at], False
    if len(data.weight_source.points) and (is_new or data.redraws_weights):
        data.own_weights[at] = data.weight_factors[seat.number] * quantile(data.weight_source, uniform(seat.key, 1))
    data.weights[at] = data.own_weights[at] * (data.entry.scores[row] if row >= 0 and len(data.entry.scores) else 1.0)
    if data.quality_is_weight:
        data.qualities[at] = data.weights[at]
    elif len(data.quality_source.points) and (is_new or data.redraws_qualities):
        data.qualities[at] = data.quality_factors[seat.number] * quantile(data.quality_source, uniform(seat.key, 2))
    if is_new:
        _open_accounts(data, seat)
    data.least_scores[at] = reserve_of(data, seat.run)
    if data.is_personal:
        floor = data.floors[seat.number] * data.weights[at]
        data.least_scores[at] = max(data.least_scores[at], data.reserves[seat.number], floor)
    own = bidders.types[seat.number, seat.run, 0]
    data.values[at] = data.mirror - own if data.mirror else own
    limit = np.inf if data.overbidders[seat.number] else data.values[at] + TIE * data.mirror
    levels = _count_bids(bidders.grid, limit)
    if data.budgets.period:
        money, most_clicks = spendable(data.budgets, seat, is_new), data.qualities[at] * data.slots.rates[0]
        data.affordable[at] = money / max(most_clicks, 1e-100)
        if levels and data.affordable[at] < bidders.grid.bids[levels - 1]:
            levels = _count_bids(bidders.grid, data.affordable[at])
    if not data.entry.is_cast and data.entry.participation[seat.number] < 1.0:
        data.bidders.stale[seat.run] = True
        if uniform(seat.key, _PARTICIPATION_DRAW) >= data.entry.participation[seat.number]:
            data.values[at], data.affordable[at], levels = 0.0, -1.0, 0
        elif not data.budgets.period:
            data.affordable[at] = np.inf
    data.levels[at] = levels
    return data.idle_context if data.affordable[at] < 0.0 else context


@inline
def menu(data: Positions, seat: Seat) -> int:
    return len(data.bidders.grid.bids) if data.mirror else max(data.levels[seat.number, seat.run], 1)


@inline
def allow_from_cost(data: Positions, seat: Seat) -> None:
    for action in range(len(data.bidders.grid.bids) - max(data.levels[seat.number, seat.run], 1)):
        seat.available[action] = False


@inline
def bid_of(data: Positions, action: int) -> float:
    bids = data.bidders.grid.bids
    return bids[len(bids) - 1 - action if data.mirror else action]


@inline
def _find_optimum(data: Positions, run: int) -> float:
    spare, best = len(data.optima) + run, 0.0
    data.ranking.groups[spare] = 0
    for seat in data.entry.present[run, : data.entry.counts[run]]:
        enter(data.ranking, spare, max(data.qualities[seat, run] * data.values[seat, run], 0.0))
    close(data.ranking, spare, data.slots, 0.0)
    for slot in range(len(data.slots.rates) - 1):
        best += data.slots.rates[slot] * data.ranking.ranked[spare, slot]
    return best


@inline
def luckier_rivals(data: Positions, seat: int, run: int, group: int) -> int:
    """How many of a group's bidders drew a higher lot."""
    level, count = data.ranking.scores[run, group], 0
    for rival in data.entry.present[run, : data.entry.counts[run]]:
        lot, score = data.lots[rival, run, 0], data.lots[rival, run, 1]
        count += lot > data.lots[seat, run, 0] and reaches(score, level) and reaches(level, score)
    return count


@inline
def _quote(data: Positions, seat: int, run: int, own: int, group: int, ties: bool) -> tuple[float, float, float]:
    rule = int(data.bidders.terms[RULE])
    if not (data.is_personal or len(data.lots)):
        return quote(rule, data.slots, data.ranking, run, own, group, ties)
    above, tied, rank = place_of(data.slots, data.ranking, run, own, group, ties)
    if tied and len(data.lots):
        above, tied = above + luckier_rivals(data, seat, run, group), 0
    return price_above(rule, data.slots, data.ranking.ranked[run], above, tied, rank, data.least_scores[seat, run])


@inline
def _note_sale(data: Positions, run: int, slot: int, chance: float, line: tuple[float, float, float]) -> None:
    """A slot's clicks and cost, for a bidder whose weight and quality are 1."""
    clicks, cost = line[0], line[1] + line[2] * data.ranking.ranked[run, slot]
    data.sales[run, slot, 0] += chance * clicks
    data.sales[run, slot, 1] += chance * (data.mirror * clicks - cost if data.mirror else cost)


@inline
def _note_prices(data: Positions, run: int, rule: int) -> None:
    ranking, ranked, slots = data.ranking, data.ranking.ranked[run], len(data.slots.rates) - 1
    if not data.is_personal:
        for slot in range(min(slots, ranking.ahead[run, ranking.groups[run]])):
            line = price(rule, data.slots, slot, 0, ranked[slot + 1], ranking.displaced[run, slot, 1])
            _note_sale(data, run, slot, 1.0, line)
        return
    for seat in data.entry.present[run, : data.entry.counts[run]]:
        if 0 <= data.groups[seat, run] < ranking.groups[run]:
            first, end = ranking.ahead[run, data.groups[seat, run]], ranking.ahead[run, data.groups[seat, run] + 1]
            for slot in range(first, min(end, slots)):
                line = price_above(rule, data.slots, ranked, slot, 0, slot, data.least_scores[seat, run])
                _note_sale(data, run, slot, 1.0 / (end - first), line)


@inline
def _note_bid(data: Positions, seat: int, run: int, action: int) -> None:
    bidders, bids, levels = data.bidders, data.bidders.grid.bids, data.levels[seat, run]
    value, bid = bidders.types[seat, run, 0], bid_of(data, action)
    bid = data.mirror - bid if data.mirror else bid
    note_bid(bidders, run, value, bid)
    if data.curves.shape[1]:
        add_to_curve(bidders, data.curves[run, seat], value, bid)
    if not (action + 1 == levels < len(bids) and bids[levels] > data.affordable[seat, run]):
        data.totals[seat, run, BIDS] += bid
        data.totals[seat, run, VALUES] += value


@inline
def clear(data: Positions, play: Play, run: int) -> None:
    bidders, ranking, present = data.bidders, data.ranking, data.entry.present[run, : data.entry.counts[run]]
    ranking.groups[run] = 0
    for seat in present:
        score = data.weights[seat, run] * bid_of(data, play.actions[seat, run])
        accepted = data.levels[seat, run] > 0 and reaches(score, data.least_scores[seat, run])
        data.groups[seat, run] = 0 if accepted else -1
        if accepted:
            enter(ranking, run, score)
        if len(data.lots):
            data.lots[seat, run, 0] = uniform(branch(branch(play.keys[run], play.round), _LOT_DRAWS), seat)
            data.lots[seat, run, 1] = score if accepted else -1.0
    close(ranking, run, data.slots, reserve_of(data, run))
    welfare = revenue = sold = 0.0
    for seat in present:
        bid, gain, spend = bid_of(data, play.actions[seat, run]), 0.0, 0.0
        if data.groups[seat, run] == 0:
            weight, quality = data.weights[seat, run], data.qualities[seat, run]
            group, ties = standing(ranking, run, weight * bid)
            clicks, fixed, slope = _quote(data, seat, run, group, group, ties)
            gain, spend = quality * clicks * data.values[seat, run], quality * (fixed / weight + slope * bid)
            data.groups[seat, run] = group
            data.totals[seat, run, GAINS] += gain
            data.totals[seat, run, SPENDS] += spend
            welfare, revenue, sold = welfare + gain, revenue + spend, sold + clicks
        data.gains[seat, run], data.spends[seat, run] = gain, spend
        if data.levels[seat, run]:
            _note_bid(data, seat, run, play.actions[seat, run])
        if data.budgets.period:
            charge(data.budgets, seat, run, data.levels[seat, run] > 0, gain / data.targets[seat], spend)
    _note_prices(data, run, int(bidders.terms[RULE]))
    if len(data.query_reserves):
        data.entry.seen[run, data.entry.query[run]] += 1.0
    if bidders.stale[run] or data.redraws_weights or data.redraws_qualities or data.entry.is_cast:
        data.optima[run], bidders.stale[run] = _find_optimum(data, run), False
    play.series[VALUE, run], play.series[OPTIMUM, run] = welfare, data.optima[run]
    play.series[REVENUE, run] = data.mirror * sold - revenue if data.mirror else revenue
    if data.mirror:
        play.series[BUYER_SURPLUS, run] = revenue


@inline
def bound_liquid_welfare(data: Positions, play: Play, run: int) -> None:
    if play.round >= data.windows.first_round:
        for seat in data.entry.present[run, : data.entry.counts[run]]:
            worth = data.qualities[seat, run] * data.values[seat, run] / data.targets[seat]
            note_bidder(data.windows, run, seat, play.round, worth, data.budgets.rates[seat])
        end_round(data.windows, run, play.round, data.slots.rates, data.budgets.rates)


@inline
def _mirror_row(data: Positions, row: Floats) -> None:
    last = len(data.bidders.grid.bids) - 1
    for action in range((last + 1) >> 1 if data.mirror else 0):
        row[action], row[last - action] = row[last - action], row[action]


@inline
def _line(data: Positions, seat: Seat, group: int, ties: bool) -> tuple[float, float, float]:
    """At a standing: the value won, and the cost as `fixed + slope * bid`."""
    at = seat.number, seat.run
    clicks, fixed, slope = _quote(data, seat.number, seat.run, data.groups[at], group, ties)
    quality = data.qualities[at]
    return quality * data.values[at] * clicks, quality / data.weights[at] * fixed, quality * slope


@inline
def _utility(chance: float, payoff: float, risk: float) -> float:
    """Of an expected `payoff` that comes from winning one item with this `chance`."""
    return chance * math.copysign(abs(payoff / chance) ** risk, payoff)


@inline
def sweep_payoffs(data: Positions, seat: Seat) -> None:
    """Between one rival's score and the next, the payoff is linear in the bid, so each stretch is quoted once."""
    bids, paid, risk = data.bidders.grid.bids, data.payments[seat.number, seat.run], data.risks[seat.number]
    reserve, chance = data.least_scores[seat.number, seat.run], 0.0
    weight, levels, level = data.weights[seat.number, seat.run], data.levels[seat.number, seat.run], 0
    seat.payoffs[0] = 0.0
    fill(paid, 0.0)
    while level < levels:
        score, gain, fixed, slope, end = weight * bids[level], 0.0, 0.0, 0.0, reserve
        if reaches(score, reserve):
            group, ties = standing(data.ranking, seat.run, score)
            gain, fixed, slope = _line(data, seat, group, ties)
            end = score if ties else data.ranking.scores[seat.run, group - 1] if group else np.inf
            if risk < 1.0:
                chance = _quote(data, seat.number, seat.run, data.groups[seat.number, seat.run], group, ties)[0]
        while True:
            cost = fixed + slope * bids[level]
            if len(paid):
                paid[level] = cost
            seat.payoffs[level] = _utility(chance, gain - cost, risk) if chance else gain - cost
            level += 1
            if level == levels or reaches(weight * bids[level], end):
                break
    _mirror_row(data, seat.payoffs)


@inline
def layer_payoffs(data: Positions, seat: Seat) -> None:
    """The same for a few slots, where it is faster to write each stretch over all bids that reach it."""
    row, bids, ahead, groups = (
        seat.payoffs,
        data.padded_bids,
        data.ranking.ahead[seat.run],
        data.ranking.groups[seat.run],
    )
    per_score, own = 1.0 / data.weights[seat.number, seat.run], data.groups[seat.number, seat.run]
    gain, fixed, slope = _line(data, seat, groups, False)
    least = data.least_scores[seat.number, seat.run] * per_score * (1.0 - TIE)
    for k in packs(row):
        row[k] = where(bids[k] >= least, gain - fixed - slope * bids[k], 0.0)
    for group in range(groups - 1, -1, -1):
        is_alone = group == own and ahead[group + 1] == ahead[group] + 1
        if is_alone or ahead[group] - (0 <= own < group) >= len(data.slots.rates) - 1:
            continue
        level = data.ranking.scores[seat.run, group] * per_score
        gain, fixed, slope = _line(data, seat, group, True)
        at_level, low, high = gain - fixed - slope * level, level * (1.0 - TIE), level * (1.0 + TIE)
        gain, fixed, slope = _line(data, seat, group, False)
        for k in packs(row):
            below = where(bids[k] >= low, at_level, row[k]) + 0.0
            row[k] = where(bids[k] > high, gain - fixed - slope * bids[k], below)
    if data.is_personal:
        for k in packs(row):
            row[k] = where(bids[k] >= least, row[k], 0.0) + 0.0
    if data.levels[seat.number, seat.run] == 0:
        row[0] = 0.0
    _mirror_row(data, row)


@inline
def _shape(data: Positions) -> float:
    return deviation_shape(int(data.bidders.terms[RULE]), data.slots.rates[1] > 0.0)


@inline
def deviate(data: Positions, seat: int, run: int, share: float, strategy: Floats) -> None:
    if share < 0.0:
        strategy[0] = 1.0
    else:
        add_random_bid(data.bidders.grid, _shape(data), data.values[seat, run], strategy, 0)
    _mirror_row(data, strategy)


@inline
def appraise(data: Positions, seat: int, run: int, share: float) -> tuple[float, float]:
    if share < 0.0:
        return 0.0, 0.0
    clicks, value = data.qualities[seat, run] * data.slots.rates[int(share)], data.values[seat, run]
    loss = (
        rounding_loss(data.bidders.grid, _shape(data), value) + data.least_scores[seat, run] / data.weights[seat, run]
    )
    return clicks * value, clicks * loss
