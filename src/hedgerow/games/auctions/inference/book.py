"""A log as arrays, with each auction ranked once.

Procurement is a sale in a mirror: bids, reserves and costs are subtracted from a ceiling.
"""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow._numba.compile import compiled, inline
from hedgerow.errors import InputError
from hedgerow.formats.spreadsheet import refuse_rows
from hedgerow.games.auctions.inference.tenders import highest_price
from hedgerow.games.auctions.inference.terms import Terms
from hedgerow.games.auctions.inference.tidying import Rows
from hedgerow.games.auctions.pricing import RULES, Ranking, Slots, close, enter, new_ranking, reaches, slots_of
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts

ON_TICK = 1e-6
"""The share of a tick by which a bid may miss it."""


class Book(NamedTuple):
    """Arrays go by row unless they say otherwise. Where `at` reads one, a single entry stands for all."""

    rule: int
    slots: Slots
    tick: float
    starts: Ints
    reserves: Floats
    """By auction."""
    bids: Floats
    scores: Floats
    """Ranking weights."""
    qualities: Floats
    scales: Floats
    weights: Floats
    """How many auctions the row stands for."""
    limits: Floats
    """Bids above these are void."""
    auctions: SmallInts
    entered: SmallInts
    """By auction: how many bids were accepted."""
    tied: Flags
    """By auction: whether any of its highest scores are equal."""
    ranked: Floats
    """In each auction's rows: its highest accepted scores, from the top, one more than there are slots."""
    ties: SmallInts
    """Beside each of those, in a tied auction: the first rank with that score, and the one after the last."""

    @property
    def has_limits(self) -> bool:
        return bool(len(self.limits) > 1 or self.limits[0] < np.inf)


unsigned: Any = np.uint64
"""Spares an index the test for counting from the end."""


@inline
def at(numbers: Floats, index: int) -> float:
    return numbers[unsigned(index) * unsigned(len(numbers) > 1)]


@inline
def is_accepted(book: Book, row: int, reserve: float) -> bool:
    return reaches(at(book.scores, row) * book.bids[row], reserve) and reaches(at(book.limits, row), book.bids[row])


@compiled
def _rank(book: Book, ranking: Ranking) -> None:
    for auction in range(len(book.entered)):
        start, reserve, entered = book.starts[auction], at(book.reserves, auction), 0
        ranking.groups[0] = 0
        for row in range(start, book.starts[auction + 1]):
            book.auctions[row] = auction
            if is_accepted(book, row, reserve):
                enter(ranking, 0, at(book.scores, row) * book.bids[row])
                entered += 1
        close(ranking, 0, book.slots, reserve)
        book.entered[auction], book.tied[auction] = entered, ranking.ahead[0, ranking.groups[0]] > ranking.groups[0]
        for group in range(ranking.groups[0]):
            first, end = ranking.ahead[0, group], ranking.ahead[0, group + 1]
            for rank in range(start + first, start + min(end, len(book.slots.rates))):
                book.ranked[rank] = ranking.scores[0, group]
                if book.tied[auction]:
                    book.ties[rank, 0], book.ties[rank, 1] = first, end


def reserves_by_row(book: Book) -> Floats:
    return np.broadcast_to(book.reserves, len(book.entered))[book.auctions]


@dataclass
class Log:
    """A book, and what is needed to speak of it in the user's terms."""

    terms: Terms
    rows: Rows
    book: Book
    mirror: float
    """In procurement the ceiling, in units of the value scale; otherwise 0."""
    scaled_by: str | None
    notes: list[str] = field(default_factory=list)

    def column(self, name: str) -> Any:
        """With NaN in empty cells."""
        return self.rows.frame[name].to_numpy()

    def has(self, name: str) -> bool:
        return name in self.rows.frame

    def shown(self, amounts: Any) -> Any:
        """Values or bids, from the book's side of the mirror to the user's, or back."""
        return self.mirror - amounts if self.mirror else amounts

    def by_row(self, numbers: Floats) -> Floats:
        return np.broadcast_to(numbers, len(self.book.bids))

    @property
    def reserves(self) -> Floats:
        """By row."""
        return reserves_by_row(self.book)

    def by_auction(self, numbers: Floats) -> Floats:
        """Each auction's mean of numbers that go by row."""
        return np.add.reduceat(self.by_row(numbers), self.book.starts[:-1]) / np.diff(self.book.starts)

    def mean_scale(self, first: int = 0) -> float:
        """Over the auctions from `first` on, by their weights."""
        scales, weights = (self.by_auction(each)[first:] for each in (self.book.scales, self.book.weights))
        return float(np.average(scales, weights=weights))

    def by_bidder(self, numbers: Any = 1.0) -> Any:
        """Each bidder's weighted sum of numbers that go by row."""
        return np.bincount(self.column("bidder"), self.by_row(numbers * self.book.weights), len(self.rows.names))


def frozen(numbers: Any) -> Floats:
    """Polars lends its memory read-only, and Numba would compile again for each mix of that with writable arrays."""
    array = np.ascontiguousarray(np.atleast_1d(numbers), dtype=np.float64).view()
    array.flags.writeable = False
    return array


def _shared(rows: Rows, column: pl.Series) -> Floats:
    """By auction, a column that all its rows must agree on."""
    first = column.gather(rows.starts[:-1]).to_numpy()
    if column.min() != column.max():
        differs = pl.Series(column.to_numpy() != np.repeat(first, np.diff(rows.starts)))
        refuse_rows(rows.place, rows.frame, differs, column.name, "the same on all rows of an auction")
    return first


def _reserves(rows: Rows, terms: Terms) -> Floats:
    """By auction; in procurement, infinite where there is none."""
    none = np.inf if terms.procurement else 0.0
    if "reserve" not in rows.frame:
        return np.array([terms.reserve or none])
    column = rows.frame["reserve"]
    if terms.reserve:
        wanted = f"{terms.reserve:g}, the reserve given as an option (leave that out, or use --column reserve=)"
        refuse_rows(rows.place, rows.frame, (column / terms.reserve - 1).abs() > 1e-9, "reserve", wanted)
    if terms.procurement:
        refuse_rows(rows.place, rows.frame, column == 0, "reserve", "above 0, as the highest bid accepted, or empty")
    return _shared(rows, column.fill_null(terms.reserve or none))


def _follows(bids: Floats, reserves: Floats) -> bool:
    """Whether bids are mostly a share of a reserve that varies."""
    usable = (bids > 0) & (reserves > 0)
    if usable.sum() < 2 or not np.isfinite(reserves).all():
        return False
    # Quantiles, which one mistyped bid cannot move.
    bids, reserves = bids[usable], reserves[usable]
    shares, amounts = (np.ptp(np.quantile(np.log(each), [0.1, 0.9])) for each in (bids / reserves, bids))
    return bool(shares < 0.5 * amounts - 1e-9)


def open_log(rows: Rows, terms: Terms) -> Log:
    frame, sizes, notes = rows.frame, np.diff(rows.starts), []

    def numbers(name: str, usual: Any) -> Floats:
        return frame[name].fill_null(usual).to_numpy() if name in frame else np.array([usual])

    bids, scores, scales = numbers("bid", 0.0), numbers("score", 1.0), numbers("value_scale", 1.0)
    reserves, limits, mirror = _reserves(rows, terms), numbers("limit", np.inf), 0.0
    scaled_by = terms.columns.get("value_scale", "value_scale") if "value_scale" in frame else None
    if not scaled_by and len(reserves) > 1 and _follows(bids[rows.starts[:-1]], reserves):
        if terms.procurement and "value_scale" not in terms.columns and not terms.tick:
            scales, scaled_by = np.repeat(reserves, sizes), "reserve"
            notes.append("Bids follow the reserve, so costs are shares of it. --column value_scale= gives money.")
        else:
            notes.append("Bids follow the reserve. If values do too, use --column value_scale=reserve.")
    if terms.tick:
        if scaled_by:
            raise InputError("tick: a bid that follows a value scale does not stay on ticks; give only one of the two")
        missed = np.abs(bids / terms.tick - np.round(bids / terms.tick)) > ON_TICK
        refuse_rows(rows.place, frame, pl.Series(missed), "bid", f"a multiple of the tick, {terms.tick:g}")
    if terms.procurement:
        for name in {"score", "quality"} & {*frame.columns}:
            raise InputError(f"{rows.place}: procurement ranks by the bid alone; ignore {name} with --column {name}=")
        by_auction = _shared(rows, pl.Series("value_scale", scales)) if scaled_by else scales
        if not np.isfinite(reserves).all():
            notes.append("Where there is no reserve, the highest bid that a winner had to beat stands for it.")
            ceiling = highest_price(frame.with_columns(auction=np.repeat(np.arange(len(sizes)), sizes)))
            reserves = np.where(np.isfinite(reserves), reserves, ceiling * by_auction)
        mirror = 2 * float((reserves / by_auction).max())
        mirror = terms.tick * math.ceil(mirror / terms.tick) if terms.tick else mirror
        bids, reserves = mirror * scales - bids, mirror * by_auction - reserves
        limits = mirror * scales - numbers("limit", 0.0) if "limit" in frame else limits
    qualities = numbers("quality", 1.0) if "quality" in frame else scores
    weights = numbers("weight", 1.0)
    if "weight" in frame:
        refuse_rows(rows.place, frame, pl.col("weight") == 0, "weight", "above 0")
    slots = slots_of(terms.rates)
    book = Book(
        RULES[terms.rule],
        slots,
        terms.tick or 0.0,
        rows.starts,
        frozen(reserves),
        frozen(bids),
        frozen(scores),
        frozen(qualities),
        frozen(scales),
        frozen(weights),
        frozen(limits),
        auctions=np.empty(len(bids), dtype=np.int32),
        entered=np.empty(len(sizes), dtype=np.int32),
        tied=np.empty(len(sizes), dtype=np.bool_),
        ranked=np.empty(len(bids)),
        ties=np.empty((len(bids), 2), dtype=np.int32),
    )
    _rank(book, new_ranking(1, slots))
    return Log(terms, rows, book, mirror, scaled_by, notes)
