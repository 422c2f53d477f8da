"""A column of times: numbers, or dates in the usual spellings."""

from typing import Literal

import polars as pl

DateOrder = Literal["day-first", "month-first", "year-first"]

_IN_FIGURES = r"^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)(?:[T,]|\b)(.*)$"
_PLACES: dict[DateOrder, tuple[str, str, str]] = {
    "day-first": ("4", "3", "1"),
    "month-first": ("4", "1", "3"),
    "year-first": ("1", "3", "4"),
}
"""The groups that hold the year, the month and the day."""
# Without a year the parser would supply one, and so put the auctions in an order of its own.
_HAS_YEAR = r"\d{4}|\d[-/ ]?[A-Za-z]{3,}[-/ ]?\d\d(\s|$)|[A-Za-z]{3,} \d\d?, \d\d(\s|$)"
_LAST_CENTURY_FROM = 69


def _figures(cells: pl.Series) -> pl.DataFrame:
    return cells.str.extract_groups(_IN_FIGURES).struct.unnest()


def possible_orders(times: pl.Series) -> list[DateOrder]:
    """The orders that suit the most dates such as 01/02/2024. There are several only if they give different dates."""
    if times.dtype.is_numeric() or times.dtype.is_temporal():
        return []
    found = _figures(times.unique().cast(pl.String)).drop_nulls()
    if found.is_empty():
        return []
    orders: list[DateOrder] = ["day-first", "month-first"]
    if (found["2"] == "-").all() and (found["4"].str.len_chars() == 2).all():
        orders.append("year-first")
    months = {order: found[_PLACES[order][1]].cast(pl.Int32) for order in orders}
    misfits = {order: (months[order] > 12).sum() for order in orders}
    if months["day-first"].equals(months["month-first"]):
        orders.remove("month-first")
    least = min(misfits.values())
    return [order for order in orders if misfits[order] == least][: 1 if least else None]


def _year_first(cells: pl.Series, order: DateOrder) -> pl.Series:
    year, month, day = map(pl.col, _PLACES[order])
    century = pl.when(year.cast(pl.Int32) < _LAST_CENTURY_FROM).then(pl.lit("20")).otherwise(pl.lit("19"))
    year = pl.when(year.str.len_chars() == 2).then(century + year).otherwise(year)
    date = pl.format("{}-{}-{} {}", year, month.str.zfill(2), day.str.zfill(2), pl.col("5").str.strip_chars())
    spelled = pl.coalesce(date.str.strip_chars(), cells)
    # The parser would swap a month above 12 with the day.
    is_date = spelled.str.contains(_HAS_YEAR) & ~spelled.str.contains(r"^\d{4}[-/.](1[3-9]|[2-9]\d)[-/.]")
    return _figures(cells).select(pl.when(is_date).then(spelled)).to_series()


def as_times(times: pl.Series, order: DateOrder | None) -> pl.Series:
    """Numbers, or moments in UTC; null where a cell is not of the first one's kind."""
    if times.dtype.is_numeric():
        return times
    if times.dtype == pl.Duration:
        return times.dt.total_seconds(fractional=True)
    if times.dtype in (pl.Date, pl.Datetime):
        return times.cast(pl.Datetime("us", "UTC"))
    times = times.cast(pl.String)
    if not (whole := times.cast(pl.Int64, strict=False)).has_nulls():
        return whole
    numbers = times.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)
    if numbers[0] is not None:
        return numbers
    import pandas as pd

    spellings = times.filter(numbers.is_null()).unique()
    cells = _year_first(spellings, order or "day-first").to_list()
    moments = pd.to_datetime(cells, format="mixed", utc=True, errors="coerce").tz_localize(None).as_unit("us")
    parsed = pl.Series(moments.to_numpy()).dt.replace_time_zone("UTC")
    return times.replace_strict(spellings, parsed, default=None, return_dtype=parsed.dtype)
