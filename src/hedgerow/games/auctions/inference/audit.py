"""Clearing every auction again, to check the logged slots and prices against the stated rules."""

from typing import Any

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.errors import InputError
from hedgerow.games.auctions.inference.book import Book, Log, at, is_accepted
from hedgerow.games.auctions.pricing import price, reaches
from hedgerow.numerics.arrays import Flags, Floats

_MOST_LISTED = 100


@inline
def _click_price(book: Book, row: int, slot: int) -> float:
    auction, rates = book.auctions[row], book.slots.rates
    start, threshold, displaced = book.starts[auction], 0.0, 0.0
    for lower in range(len(rates) - 2, slot - 1, -1):
        threshold = book.ranked[start + lower + 1] if lower + 1 < book.entered[auction] else at(book.reserves, auction)
        displaced += (rates[lower] - rates[lower + 1]) * threshold
    clicks, fixed, slope = price(book.rule, book.slots, slot, 0, threshold, displaced)
    return (fixed / at(book.scores, row) + slope * book.bids[row]) / clicks


@inline
def _check_row(book: Book, row: int, slot: float, paid: float, slack: float) -> tuple[bool, bool, int, float]:
    """Whether the slot and the price are wrong, and the nearest that the rules allow. Slots count from 1; 0 is none.

    NaN is not checked. A tie may have gone any way.
    """
    auction, count = book.auctions[row], len(book.slots.rates) - 1
    start, first, end = book.starts[auction], count, count + 1
    if is_accepted(book, row, at(book.reserves, auction)):
        for rank in range(min(book.entered[auction], count)):
            if reaches(at(book.scores, row) * book.bids[row], book.ranked[start + rank]):
                first, end = rank, min(book.ties[start + rank, 1], count + 1) if book.tied[auction] else rank + 1
                break
    wrong_slot = False
    if not np.isnan(slot):
        place = int(min(slot - 1, count)) if slot >= 1 else count
        wrong_slot = not first <= place < end
        first = min(max(place, first), end - 1)
        end = first + 1
    nearest, best = first, np.nan
    for place in range(first, min(end, count)):
        due = _click_price(book, row, place)
        if place == first or abs(due - paid) < abs(best - paid):
            nearest, best = place, due
    # A loser's price is not checked: logs give 0 or none, and some repeat the winner's.
    wrong_price = not wrong_slot and abs(best - paid) > slack + 1e-9 * best
    return wrong_slot, wrong_price, nearest + 1 if nearest < count else 0, best


@compiled
def _check_rows(book: Book, slots: Floats, prices: Floats, slack: float, wrong: Flags, rows: Any, due: Floats) -> None:
    for place in range(len(wrong)):
        row = rows[place] if len(rows) else place
        found = _check_row(book, row, at(slots, row), at(prices, row), slack)
        wrong[place, 0], wrong[place, 1] = found[0], found[1]
        if len(rows):
            due[place, 0], due[place, 1] = found[2], found[3]


def _rounding(prices: Floats) -> float:
    """Half a unit of the last decimal that the logged prices show."""
    sample = prices[:: 1 + len(prices) // 10_000]
    for decimals in range(9):
        if not (np.abs(sample - np.round(sample, decimals)) > 1e-13 * sample).any():
            return 0.5 * 10.0**-decimals
    return 0.0


def audit(log: Log) -> dict[str, Any] | None:
    """None for a log with neither slots nor prices."""
    if not log.has("slot") and not log.has("price"):
        return None
    book, unknown = log.book, np.array([np.nan])
    slots = np.nan_to_num(log.column("slot")) if log.has("slot") else unknown
    logged = log.column("price") if log.has("price") else unknown
    # Some platforms charge a tick more than the bid to beat.
    slack = _rounding(logged) + (0.0 if log.terms.pays_bid else book.tick)
    ceilings = log.by_row(log.mirror * book.scales)
    prices = ceilings - logged if log.mirror else logged.copy()
    if not log.has("slot"):
        prices[logged == 0] = np.nan
    wrong = np.zeros((len(book.bids), 2), dtype=np.bool_)
    _check_rows(book, slots, prices, slack, wrong, np.zeros(0, dtype=np.int64), np.zeros((0, 2)))
    faulty = np.flatnonzero(wrong[:, 0] | wrong[:, 1])
    rows = faulty[np.argsort(log.column("line")[faulty], kind="stable")[:_MOST_LISTED]]
    due = np.zeros((len(rows), 2))
    _check_rows(book, slots, prices, slack, wrong[rows], rows, due)
    if len(rows) and has_no_losers(log) and not log.terms.pays_bid and (log.by_row(prices)[rows] > due[:, 1]).all():
        raise InputError(
            f"{log.rows.place}, line {log.column('line')[rows[0]]}: the price is one that no logged bid explains, and "
            "no auction has a loser; values cannot be inferred from winners alone, so add the losing bids"
        )
    listed = [
        {
            "line": int(log.column("line")[row]),
            "auction": str(log.rows.auctions["auction"][int(book.auctions[row])]),
            "bidder": log.rows.names[log.column("bidder")[row]],
            "slot": max(int(slots[row]), 0) if log.has("slot") else None,
            "expected_slot": int(slot),
            "price": finite(log.by_row(logged)[row]),
            "expected_price": finite(ceilings[row] - cost if log.mirror else cost),
        }
        for row, (slot, cost) in zip(rows, due, strict=True)
    ]
    counts = {"wrong_slots": int(wrong[faulty, 0].sum()), "wrong_prices": int(wrong[faulty, 1].sum())}
    return {"mismatches": len(faulty), **counts, "rows": listed}


def has_no_losers(log: Log) -> bool:
    sizes = np.diff(log.book.starts)
    return bool(sizes.max() <= len(log.terms.rates) and (sizes == log.book.entered).all())


def finite(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None
