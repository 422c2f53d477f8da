"""The clicks and cost that each constant bid would have brought, the rivals' bids unchanged.

In one auction they change only where the bid passes a rival's score or the reserve. Each such place is a *jump*.
Sorting a bidder's jumps and adding them up gives its whole curve, of which only the lower convex hull can be best.
"""

import math
from dataclasses import dataclass

import numpy as np

from hedgerow.games.auctions.pricing import FIRST_PRICE, price, reaches
from hedgerow.inference.book import ON_TICK, Book, at, is_accepted
from hedgerow.inference.ordering import order_within
from hedgerow.numerics.arrays import Floats, Ints, SmallInts
from hedgerow.numerics.compile import compiled, inline
from hedgerow.numerics.memory import prefetch

BID, CLICKS, COST, CHANCE = range(4)
"""Columns of a jump, and but for the last of a point. `CHANCE` is how much of the jump a bid of exactly `BID` gets."""
WEIGHT, BID_SUM = 0, 3
"""The other columns of what a row really brought."""
_AHEAD = 16
# Where jumps cancel, sums this far below the largest are rounding.
_RESIDUE = 1e-11


@inline
def _put(book: Book, jumps: Floats, count: int, bid: float, clicks: float, cost: float, chance: float) -> None:
    if book.tick:
        ticks = math.ceil(bid / book.tick - ON_TICK)
        bid, chance = ticks * book.tick, chance if ticks - bid / book.tick < ON_TICK else 1.0
    jumps[count, BID], jumps[count, CLICKS], jumps[count, COST], jumps[count, CHANCE] = abs(bid), clicks, cost, chance


@inline
def _add_row(book: Book, row: int, jumps: Floats, count: int) -> tuple[int, float, float]:
    """Write a row's jumps from the lowest slot up. Returns the new count, and the logged bid's clicks and cost."""
    auction = book.auctions[row]
    start, reserve = book.starts[auction], at(book.reserves, auction)
    score, scale, limit = at(book.scores, row), at(book.scales, row), at(book.limits, row)
    worth, accepted = at(book.weights, row) * at(book.qualities, row), is_accepted(book, row, reserve)
    own, rivals = score * book.bids[row] if accepted else -1.0, book.entered[auction] - accepted
    below = paid = displaced = won = spent = all_clicks = all_cost = 0.0
    for slot in range(min(rivals, len(book.slots.rates) - 2), -1, -1):
        threshold, chance, share = reserve, 1.0, 1.0 * accepted
        if slot < rivals:
            rank = start + slot + reaches(own, book.ranked[start + slot])
            threshold, first, end = book.ranked[rank], book.ties[rank, 0], book.ties[rank, 1]
            reached, passed = reaches(own, threshold), not reaches(threshold, own)
            # Level with m rivals, a bid passes the k-th of them from the top with chance k / (m + 1).
            chance = (slot - first + passed + 1) / (end - first - (reached ^ passed) + 1)
            share = passed + (reached ^ passed) * chance
        displaced += (book.slots.rates[slot] - below) * threshold
        rate, fixed, _ = price(book.rule, book.slots, slot, 0, threshold, displaced)
        clicks, cost, below, paid = worth * scale * (rate - below), worth / score * (fixed - paid), rate, fixed
        won, spent, bid = won + share * clicks, spent + share * cost, threshold / score
        if reaches(bid, limit):
            if not reaches(limit, bid):
                continue
            clicks, cost, chance = clicks * chance, cost * chance, 1.0
        _put(book, jumps, count, bid / scale, clicks, cost, chance)
        count, all_clicks, all_cost = count + 1, all_clicks + clicks, all_cost + cost
    if limit < np.inf and all_clicks > 0.0:
        _put(book, jumps, count, limit / scale, -all_clicks, -all_cost, 0.0)
        count += 1
    return count, won, won * book.bids[row] / scale if book.rule == FIRST_PRICE else spent


@compiled
def _find_jumps(book: Book, rows: SmallInts, jumps: Floats, ends: Ints, earned: Floats) -> None:
    count = 0
    for place in range(len(rows)):
        row = rows[place]
        count, earned[place, CLICKS], earned[place, COST] = _add_row(book, row, jumps, count)
        earned[place, WEIGHT] = at(book.weights, row)
        earned[place, BID_SUM] = at(book.weights, row) * book.bids[row] / at(book.scales, row)
        ends[place + 1] = count


@inline
def _push(points: Floats, origin: int, top: int, bid: float, clicks: float, cost: float, hull: bool) -> int:
    """Add a point. A hull takes them in order of clicks, and sheds those that the new one leaves above it."""
    if hull and clicks <= points[top, CLICKS]:
        return top
    while hull and top > origin:
        x, y = points[top - 1, CLICKS], points[top - 1, COST]
        if (points[top, COST] - y) * (clicks - x) < (cost - y) * (points[top, CLICKS] - x):
            break
        top -= 1
    points[top + 1, BID], points[top + 1, CLICKS], points[top + 1, COST] = bid, clicks, cost
    return top + 1


@inline
def _begin(points: Floats, origin: int) -> int:
    """Staying out brings nothing and costs nothing."""
    points[origin, BID], points[origin, CLICKS], points[origin, COST] = -np.inf, 0.0, 0.0
    return origin


@compiled
def _add_up(
    jumps: Floats, order: Ints, edges: Ints, pays_bid: bool, tick: float, hull: bool, points: Floats, ends: Ints
) -> None:
    """Each group's points at every jump and just above it, which is at the same bid unless there is a tick."""
    for group in range(len(edges) - 1):
        origin, place, end, clicks, cost = ends[group], edges[group], edges[group + 1], 0.0, 0.0
        top = _begin(points, origin)
        while place < end:
            bid, first, tie_clicks, tie_cost, following = jumps[order[place], BID], place, clicks, cost, np.inf
            while place < end:
                prefetch(np.int64(jumps.ctypes.data) + 32 * order[min(place + _AHEAD, end - 1)])
                jump = jumps[order[place]]
                if not reaches(bid, jump[BID]):
                    following = jump[BID]
                    break
                tie_clicks, tie_cost = tie_clicks + jump[CHANCE] * jump[CLICKS], tie_cost + jump[CHANCE] * jump[COST]
                clicks, cost, place = clicks + jump[CLICKS], cost + jump[COST], place + 1
            # A tie with one rival in one auction lies halfway between its neighbours, and so is never a corner.
            if place > first + 1 or tick or not hull:
                top = _push(points, origin, top, bid, tie_clicks, bid * tie_clicks if pays_bid else tie_cost, hull)
            if following > bid + 1.5 * tick:
                top = _push(points, origin, top, bid + tick, clicks, (bid + tick) * clicks if pays_bid else cost, hull)
        ends[group + 1] = top + 1


@compiled
def _hull_of(points: Floats, order: Ints, edges: Ints, corners: Floats, ends: Ints) -> None:
    for group in range(len(edges) - 1):
        origin = ends[group]
        top, least = _begin(corners, origin), _RESIDUE * points[order[edges[group + 1] - 1], 0]
        for place in range(edges[group], edges[group + 1]):
            clicks, cost = points[order[place], 0], points[order[place], 1]
            if clicks > least:
                # Of points with equal clicks, only the cheapest counts.
                if clicks - corners[top, CLICKS] <= least:
                    if cost >= corners[top, COST]:
                        continue
                    top -= 1
                top = _push(corners, origin, top, np.nan, clicks, cost, True)
        ends[group + 1] = top + 1


@dataclass(frozen=True)
class Jumps:
    """The sorted jumps of some groups of rows. A group is one bidder in one context."""

    book: Book
    table: Floats
    order: Ints
    edges: Ints
    """By group, into `order`."""
    row_edges: Ints
    """By row, into `table`."""
    earned: Floats
    """By row."""

    @classmethod
    def of(cls, book: Book, rows: SmallInts, groups: Ints) -> "Jumps":
        """`groups` says where in `rows` each one begins."""
        slots = len(book.slots.rates) - 1
        few = slots <= 4
        most = len(rows) * slots if few else np.minimum(book.entered[book.auctions[rows]] + 1, slots).sum()
        table, earned = np.empty((most + len(rows), 4)), np.empty((len(rows), 4))
        ends = np.zeros(len(rows) + 1, dtype=np.int64)
        _find_jumps(book, rows, table, ends, earned)
        return cls(book, table[: ends[-1]], order_within(table, ends[groups]), ends[groups], ends, earned)

    def _points(self, table: Floats, order: Ints, hull: bool) -> tuple[Floats, Ints]:
        points, ends = np.empty((2 * len(order) + len(self.edges), 3)), np.zeros_like(self.edges)
        _add_up(table, order, self.edges, self.book.rule == FIRST_PRICE, self.book.tick, hull, points, ends)
        return points[: ends[-1]], ends

    def curves(self) -> tuple[Floats, Ints]:
        """Each group's points in order of bid, from staying out on, and where each group begins."""
        return self._points(self.table, self.order, False)

    def hulls(self, table: Floats | None = None) -> tuple[Floats, Ints]:
        """Like `curves`, but only the corners. `table` may hold the same jumps with other weights."""
        can_fall = len(self.book.limits) > 1 or self.book.limits[0] < np.inf
        points, edges = self._points(self.table if table is None else table, self.order, not can_fall)
        if not can_fall:
            return points, edges
        # Past a limit, a higher bid brings fewer clicks.
        outcomes, ends = np.maximum(points[:, CLICKS:], 0.0), np.zeros_like(edges)
        _hull_of(outcomes, order_within(np.abs(outcomes), edges), edges, points, ends)
        return points[: ends[-1]], ends
