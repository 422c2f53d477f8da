"""The clicks and cost that each constant bid would have brought, the rivals' bids unchanged.

In one auction they change only where the bid passes a rival's score or the reserve. Each such place is a *jump*.
Sorting a bidder's jumps and adding them up gives its whole curve, of which only the lower convex hull can be best.
"""

import math
from dataclasses import dataclass

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow._numba.packs import span
from hedgerow.games.auctions.inference.book import ON_TICK, Book, at, is_accepted, unsigned
from hedgerow.games.auctions.inference.ordering import fetch, index_mask, order_within, packed, sort_packed
from hedgerow.games.auctions.pricing import FIRST_PRICE, price, reaches
from hedgerow.numerics.arrays import Floats, Ints, SmallInts, aligned_zeros

BID, CLICKS, COST, CHANCE = range(4)
"""Columns of a jump, and but for the last of a point. `CHANCE` is how much of the jump a bid of exactly `BID` gets."""
WEIGHT, BID_SUM = 0, 3
"""The other columns of what rows really brought."""
_AHEAD = 16
_POINTS_AT_ONCE = 1024
# Where jumps cancel, sums this far below the largest are rounding.
_RESIDUE = 1e-11


@inline
def _put(tick: float, jump: Floats, bid: float, clicks: float, cost: float, chance: float) -> None:
    if tick:
        ticks = math.ceil(bid / tick - ON_TICK)
        bid, chance = ticks * tick, chance if ticks - bid / tick < ON_TICK else 1.0
    jump[BID], jump[CLICKS], jump[COST], jump[CHANCE] = abs(bid), clicks, cost, chance


@inline
def _add_row(book: Book, row: int, jumps: Floats, count: int) -> tuple[int, float, float]:
    """Write a row's jumps from the lowest slot up. Returns the new count, and the logged bid's clicks and cost."""
    auction = unsigned(book.auctions[row])
    start, reserve = book.starts[auction], at(book.reserves, auction)
    score, scale, limit = at(book.scores, row), at(book.scales, row), at(book.limits, row)
    worth, accepted = at(book.weights, row) * at(book.qualities, row), is_accepted(book, row, reserve)
    own, rivals = score * book.bids[row] if accepted else -1.0, book.entered[auction] - accepted
    per_score, per_scale = 1.0 / score, 1.0 / scale
    below = paid = displaced = won = spent = all_clicks = all_cost = 0.0
    for slot in range(min(rivals, len(book.slots.rates) - 2), -1, -1):
        threshold, chance, share = reserve, 1.0, 1.0 * accepted
        if slot < rivals:
            rank = unsigned(start + slot + reaches(own, book.ranked[unsigned(start + slot)]))
            threshold = book.ranked[rank]
            chance, share = 0.5, 1.0 * (own > threshold)
            if book.tied[auction]:
                # Level with m rivals, a bid passes the k-th of them from the top with chance k / (m + 1).
                first, end = book.ties[rank, 0], book.ties[rank, 1]
                reached, passed = reaches(own, threshold), not reaches(threshold, own)
                chance = (slot - first + passed + 1) / (end - first - (reached ^ passed) + 1)
                share = passed + (reached ^ passed) * chance
        displaced += (book.slots.rates[unsigned(slot)] - below) * threshold
        rate, fixed, _ = price(book.rule, book.slots, slot, 0, threshold, displaced)
        clicks, cost, below, paid = worth * scale * (rate - below), worth * per_score * (fixed - paid), rate, fixed
        won, spent, bid = won + share * clicks, spent + share * cost, threshold * per_score
        if limit < np.inf and reaches(bid, limit):
            if not reaches(limit, bid):
                continue
            clicks, cost, chance = clicks * chance, cost * chance, 1.0
        _put(book.tick, jumps[unsigned(count)], bid * per_scale, clicks, cost, chance)
        count, all_clicks, all_cost = count + 1, all_clicks + clicks, all_cost + cost
    if limit < np.inf and all_clicks > 0.0:
        _put(book.tick, jumps[unsigned(count)], limit * per_scale, -all_clicks, -all_cost, 0.0)
        count += 1
    return count, won, won * book.bids[row] * per_scale if book.rule == FIRST_PRICE else spent


@inline
def _fetch_rows(book: Book, rows: SmallInts, place: int) -> None:
    """Start loading later rows, then their auctions, then the rivals there, each once the last has had time."""
    last = len(rows) - 1
    row, auction = rows[min(place + _AHEAD, last)], book.auctions[rows[min(place + _AHEAD // 2, last)]]
    nearest = book.auctions[rows[min(place + _AHEAD // 4, last)]]
    fetch(book.auctions, row)
    fetch(book.bids, row)
    fetch(book.scores, row)
    fetch(book.starts, auction)
    fetch(book.entered, auction)
    fetch(book.tied, auction)
    for rank in (book.starts[nearest], book.starts[nearest] + 3):
        fetch(book.ranked, rank)
        if book.tied[nearest]:
            fetch(book.ties, rank)


@compiled
def _find_jumps(
    book: Book, rows: SmallInts, stretches: Ints, mask: int, jumps: Floats, keys: Ints, ends: Ints, earned: Floats
) -> None:
    """`ends` and `earned` go by stretch of rows."""
    count, last = 0, len(rows) - 1
    for stretch in range(len(earned)):
        weight = won = spent = bids = 0.0
        for place in span(stretches[stretch], stretches[stretch + 1]):
            if rows[unsigned(min(place + 1, last))] - rows[place] > _AHEAD:
                _fetch_rows(book, rows, place)
            row, first = unsigned(rows[place]), count
            count, clicks, cost = _add_row(book, row, jumps, count)
            for jump in span(first, count):
                keys[jump] = packed(jumps[jump, BID], jump, mask)
            weight, won, spent = weight + at(book.weights, row), won + clicks, spent + cost
            bids += at(book.weights, row) * book.bids[row] * (1.0 / at(book.scales, row))
        sums, ends[stretch + 1] = earned[stretch], count
        sums[WEIGHT], sums[CLICKS], sums[COST], sums[BID_SUM] = weight, won, spent, bids


@inline
def _write(points: Floats, place: int, bid: float, clicks: float, cost: float) -> int:
    point = points[unsigned(place)]
    point[BID], point[CLICKS], point[COST] = bid, clicks, cost
    return place


@inline
def _push(points: Floats, origin: int, top: int, bid: float, clicks: float, cost: float) -> int:
    """Add a point, in order of clicks, to a hull, which sheds the corners that the new one leaves above it."""
    if clicks <= points[top, CLICKS]:
        return top
    while top > origin:
        x, y = points[top - 1, CLICKS], points[top - 1, COST]
        if (points[top, COST] - y) * (clicks - x) < (cost - y) * (points[top, CLICKS] - x):
            break
        top -= 1
    return _write(points, top + 1, bid, clicks, cost)


@inline
def _extend(points: Floats, origin: int, top: int, last: int) -> int:
    """Add to a hull the points that lie after its top, up to `last`."""
    # Pushing branches unpredictably. So first drop, without a branch, points that lie above their two neighbours.
    while last - top > 8:
        kept, before, x, y = top + 1, last, points[top, CLICKS], points[top, COST]
        for place in span(top + 1, last):
            clicks, cost, following = points[place, CLICKS], points[place, COST], points[unsigned(place + 1)]
            is_corner = (cost - y) * (following[CLICKS] - x) <= (following[COST] - y) * (clicks - x)
            kept, x, y = _write(points, kept, points[place, BID], clicks, cost) + is_corner, clicks, cost
        last = _write(points, kept, points[last, BID], points[last, CLICKS], points[last, COST])
        if 4 * (last - top) > 3 * (before - top):
            break
    for place in span(top + 1, last + 1):
        top = _push(points, origin, top, points[place, BID], points[place, CLICKS], points[place, COST])
    return top


@inline
def _begin(points: Floats, origin: int) -> int:
    """Staying out brings nothing and costs nothing."""
    return _write(points, origin, -np.inf, 0.0, 0.0)


@compiled
def _add_up(
    jumps: Floats, order: Ints, edges: Ints, pays_bid: bool, tick: float, hull: bool, points: Floats, ends: Ints
) -> None:
    """Each group's points at every jump and just above it, which is at the same bid unless there is a tick."""
    for group in range(len(edges) - 1):
        origin, place, end, clicks, cost = ends[group], edges[group], edges[group + 1], 0.0, 0.0
        top = last = _begin(points, origin)
        while place < end:
            # Most jumps stand alone, and need only the point above them.
            for alone in span(place, min(end - 2 * _AHEAD, place + _POINTS_AT_ONCE) if hull and not tick else 0):
                fetch(jumps, order[alone + 2 * _AHEAD])
                jump = jumps[unsigned(order[alone])]
                if reaches(jump[BID], jumps[unsigned(order[alone + 1]), BID]):
                    break
                clicks, cost, place = clicks + jump[CLICKS], cost + jump[COST], place + 1
                last = _write(points, last + 1, jump[BID], clicks, jump[BID] * clicks if pays_bid else cost)
            bid, first, tie_clicks, tie_cost, following = (
                jumps[unsigned(order[unsigned(place)]), BID],
                place,
                clicks,
                cost,
                np.inf,
            )
            while place < end:
                fetch(jumps, order[unsigned(min(place + 2 * _AHEAD, end - 1))])
                jump = jumps[unsigned(order[unsigned(place)])]
                if not reaches(bid, jump[BID]):
                    following = jump[BID]
                    break
                tie_clicks, tie_cost = tie_clicks + jump[CHANCE] * jump[CLICKS], tie_cost + jump[CHANCE] * jump[COST]
                clicks, cost, place = clicks + jump[CLICKS], cost + jump[COST], place + 1
            # A tie with one rival in one auction lies halfway between its neighbours, and so is never a corner.
            if place > first + 1 or tick or not hull:
                last = _write(points, last + 1, bid, tie_clicks, bid * tie_clicks if pays_bid else tie_cost)
            if following > bid + 1.5 * tick:
                last = _write(points, last + 1, bid + tick, clicks, (bid + tick) * clicks if pays_bid else cost)
            if hull and (last - top >= _POINTS_AT_ONCE or place == end):
                top = last = _extend(points, origin, top, last)
        ends[group + 1] = last + 1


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
                top = _push(corners, origin, top, np.nan, clicks, cost)
        ends[group + 1] = top + 1


@dataclass(frozen=True)
class Jumps:
    """The sorted jumps of some groups of rows. A group is one bidder in one context."""

    book: Book
    table: Floats
    order: Ints
    edges: Ints
    """By group, into `order`."""
    stretch_edges: Ints
    """By stretch of rows, into `table`."""
    earned: Floats
    """By stretch: the sums of what its rows really brought."""

    @classmethod
    def of(cls, book: Book, rows: SmallInts, groups: Ints, stretches: Ints) -> "Jumps":
        """`groups` says where in `rows` each one begins, and `stretches` may cut them further."""
        slots = len(book.slots.rates) - 1
        few = slots <= 4
        most = len(rows) * slots if few else np.minimum(book.entered[book.auctions[rows]] + 1, slots).sum()
        most += len(rows) * book.has_limits
        # Aligned, so that the one cache line that is fetched ahead holds the whole of a jump.
        table, keys, mask = aligned_zeros(int(most), 4), np.empty(most, dtype=np.int64), index_mask(most)
        earned, ends = np.empty((len(stretches) - 1, 4)), np.zeros_like(stretches)
        _find_jumps(book, rows, stretches, mask, table, keys, ends, earned)
        edges = ends[np.searchsorted(stretches, groups)]
        return cls(book, table[: ends[-1]], sort_packed(table, keys[: ends[-1]], edges, mask), edges, ends, earned)

    def _points(self, table: Floats, order: Ints, hull: bool) -> tuple[Floats, Ints]:
        points, ends = np.empty((2 * len(order) + len(self.edges), 3)), np.zeros_like(self.edges)
        _add_up(table, order, self.edges, self.book.rule == FIRST_PRICE, self.book.tick, hull, points, ends)
        return points[: ends[-1]], ends

    def curves(self) -> tuple[Floats, Ints]:
        """Each group's points in order of bid, from staying out on, and where each group begins."""
        return self._points(self.table, self.order, False)

    def hulls(self, table: Floats | None = None) -> tuple[Floats, Ints]:
        """Like `curves`, but only the corners. `table` may hold the same jumps with other weights."""
        can_fall = self.book.has_limits
        points, edges = self._points(self.table if table is None else table, self.order, not can_fall)
        if not can_fall:
            return points, edges
        # Past a limit, a higher bid brings fewer clicks.
        outcomes, ends = np.maximum(points[:, CLICKS:], 0.0), np.zeros_like(edges)
        _hull_of(outcomes, order_within(np.abs(outcomes), edges), edges, points, ends)
        return points[: ends[-1]], ends
