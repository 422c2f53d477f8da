"""Bid logs, with a row for each auction and bidder, from CSV, Parquet or a data frame."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError, choices
from hedgerow.formats.files import reading, replacing
from hedgerow.formats.spreadsheet import Column, find_columns, parse_numbers, read_columns, refuse_rows
from hedgerow.formats.times import DateOrder, as_times, possible_orders

REQUIRED = ("auction", "bidder", "bid")
_LABELS = ("auction", "bidder", "context", "group", "time", "period", "throttled")
_POSITIVE = ("score", "value_scale")
_AMOUNTS = ("quality", "weight", "reserve", "limit", "slot", "price", "budget", "pacing_multiplier", "true_value")
COLUMNS = (*REQUIRED, *_LABELS[2:], *_POSITIVE, *_AMOUNTS)
_FILLED = ("auction", "bidder", "context", "time", "period", "score", "value_scale", "quality", "weight")
_ALIASES = {
    "auction": ("auction_id",),
    "bidder": ("bidder_id",),
    "reserve": ("reserve_price",),
    "score": ("quality_score",),
}
_MINIMUM_PRICE = ("min_price", "minimum_price")
_YES, _NO = ["1", "1.0", "true", "yes", "y", "t"], ["0", "0.0", "false", "no", "n", "f"]
_PARQUET = (".parquet", ".pq")
# Squares of a bid times its score and scale must stay finite.
_LARGEST = 1e30


@dataclass(frozen=True)
class LogTable:
    place: Path
    """What messages call the log."""
    frame: pl.DataFrame
    """The columns that were found, under the names in `COLUMNS`, and `line`."""
    headers: dict[str, str]
    """What each of them was looked for as."""
    dates: DateOrder | None
    """How it writes dates such as 01/02/2024, if that is known."""


def _wanted(names: Mapping[str, str], procurement: bool) -> dict[str, Column]:
    for name in names:
        if name not in COLUMNS:
            raise InputError(f"columns: a log has no column {name!r}; {choices(name, COLUMNS)}")
        if name in REQUIRED and not names[name]:
            raise InputError(f"columns: {name} cannot be left out; give its header, as in {name}=HEADER")
    aliases = _ALIASES | ({"limit": _MINIMUM_PRICE} if procurement else {})
    wanted = {}
    for name in COLUMNS:
        header, kind = names.get(name, name), "text" if name in _LABELS else "number"
        others = () if name in names else aliases.get(name, ())
        column = Column(name, kind, others, name in REQUIRED or name in names, blanks=True, header=header)  # type: ignore[arg-type]
        # With bid=price, the column "price" holds bids and not prices. A scale may well be another column too.
        taken = [header for key, header in names.items() if key != "value_scale"]
        if header and (name in names or not find_columns(taken, [column])):
            wanted[name] = column
    return wanted


def _in_microseconds(cells: Any) -> Any:
    """Polars has no unit of seconds, minutes or hours."""
    is_time = isinstance(cells, np.ndarray) and cells.dtype.kind in "mM"
    return cells.astype(f"{cells.dtype.kind}8[us]") if is_time else cells


def _from_pandas(column: Any) -> pl.Series:
    """Without PyArrow, which Polars would need for text."""
    if column.dtype.kind in "iufbmM" and type(column.dtype).__module__.startswith("numpy"):
        return pl.Series(_in_microseconds(column.to_numpy()), nan_to_null=True)
    places, labels = column.factorize()
    labels = labels.tolist()
    if any(not isinstance(label, int | float) for label in labels):
        labels = list(map(str, labels))
    return pl.Series([*labels, None], strict=False).gather(places)


def _from_table(table: Any, place: Path, columns: Sequence[Column]) -> pl.DataFrame:
    if isinstance(table, Mapping):
        table = pl.DataFrame({name: _in_microseconds(cells) for name, cells in table.items()}, strict=False)
    is_polars = isinstance(table, pl.DataFrame | pl.LazyFrame)
    if not is_polars and not hasattr(table, "iloc"):
        raise InputError(f"log: expected a file name, or a pandas or Polars frame; got {type(table).__name__}")
    if not is_polars and any(table.index.names):
        table = table.reset_index(allow_duplicates=True)
    headers = table.collect_schema().names() if is_polars else list(map(str, table.columns))
    found = find_columns(headers, columns)
    for column in columns:
        if column.required and column not in found:
            raise InputError(f"{place}: expected a column named {column.header!r}; got {headers[:40]}")
    if is_polars:
        frame = table.lazy().select(pl.nth(at).alias(column.name) for column, at in found.items()).collect()
    else:
        frame = pl.DataFrame({column.name: _from_pandas(table.iloc[:, at]) for column, at in found.items()})
    frame = frame.with_row_index("line", 1)
    numbers = [column.name for column in found if column.kind == "number"]
    for name, kind in frame.schema.items():
        if kind.is_nested() or kind in (pl.Object, pl.Binary) or (name in numbers and kind.is_temporal()):
            raise InputError(f"{place}: {name} must hold {'numbers' if name in numbers else 'labels'}; got {kind}")
    if text := [name for name in numbers if not frame[name].dtype.is_numeric()]:
        frame = parse_numbers(place, frame.with_columns(pl.col(text).cast(pl.String).str.strip_chars()), text, ",")
    label = pl.col(pl.String).str.strip_chars()
    frame = frame.with_columns(pl.when(label != "").then(label))
    # Through its text, a single-precision 0.1 stays 0.1, and so still ties with a reserve of 0.1.
    frame = frame.with_columns(pl.col(name).cast(pl.String) for name in numbers if frame[name].dtype == pl.Float32)
    frame = frame.with_columns(pl.col(numbers).cast(pl.Float64))
    floats = [name for name, kind in frame.schema.items() if kind.is_float() and frame[name].is_nan().any()]
    frame = frame.with_columns(pl.col(floats).fill_nan(None))
    return frame.filter(pl.any_horizontal(pl.exclude("line").is_not_null())) if frame["bid"].has_nulls() else frame


def _date_order(place: Path, frame: pl.DataFrame) -> DateOrder | None:
    orders = possible_orders(frame["time"])
    if len(orders) > 1:
        readings = [as_times(frame["time"], order) for order in orders[:2]]
        options = " or ".join(f"--dates {order}" for order in orders)
        wanted = f'unambiguous, but no date shows which figure is the day: give {options} (dates="..." in Python)'
        refuse_rows(place, frame, readings[0] != readings[1], "time", wanted)
    return orders[0] if orders else None


def read_time(key: str, given: Any, table: LogTable) -> Any:
    """A moment to compare with the log's times."""
    cell, like = pl.Series([str(given)]), table.frame["time"]
    orders = [table.dates] if table.dates else possible_orders(cell)
    moment = as_times(cell, orders[0] if orders else None)
    if len(orders) > 1 or moment.has_nulls() or moment.dtype.is_numeric() != like.dtype.is_numeric():
        raise InputError(f"{key}: must be a time like the log's first, {like[0]}; got {given!r}")
    return moment[0]


def _with_times(place: Path, frame: pl.DataFrame, dates: DateOrder | None) -> pl.DataFrame:
    times = as_times(frame["time"], dates)
    kind = f"a {dates} date" if dates else "a date such as 2024-01-31 12:00:00"
    wanted = f"on every line a number, or on every line {kind} (--column time= ignores it)"
    refuse_rows(place, frame, times.is_null(), "time", wanted)
    return frame.with_columns(times)


def _checked(place: Path, frame: pl.DataFrame) -> pl.DataFrame:
    if frame.is_empty():
        raise InputError(f"{place}: there are no bids in it; it needs a row for each auction and bidder")
    for name in frame.columns:
        if name in _FILLED and frame[name].has_nulls():
            refuse_rows(place, frame, pl.col(name).is_null(), name, "given")
        if name in ("bid", *_POSITIVE, *_AMOUNTS):
            least = 1 / _LARGEST if name in _POSITIVE else -1 if name == "slot" else 0
            wanted = f"{'above' if least > 0 else 'at least'} 0, and at most {_LARGEST:g}"
            ends: Any = frame[name].min(), frame[name].max()
            if ends[0] is not None and not least <= ends[0] <= ends[1] <= _LARGEST:
                refuse_rows(place, frame, ~frame[name].is_between(least, _LARGEST), name, wanted)
    if "slot" in frame:
        refuse_rows(place, frame, pl.col("slot") != pl.col("slot").floor(), "slot", "a whole number")
    if "throttled" in frame:
        word = pl.col("throttled").cast(pl.String).str.to_lowercase()
        refuse_rows(place, frame, ~word.is_in(_YES + _NO), "throttled", "true, false, 1 or 0")
        frame = frame.with_columns(word.is_in(_YES).fill_null(False))
    return frame


def read_bid_log(
    source: Any, names: Mapping[str, str], procurement: bool = False, dates: DateOrder | None = None
) -> LogTable:
    """`names` gives the log's own header for a column, or "" to ignore that column. Bids may be null."""
    wanted = _wanted(names, procurement)
    is_file, columns = isinstance(source, str | os.PathLike), list(wanted.values())
    place = Path(source).expanduser() if is_file else Path("the table")
    try:
        if not is_file:
            frame = _from_table(source, place, columns)
        elif place.suffix.lower() in _PARQUET:
            with reading(place), place.open("rb") as file:
                frame = _from_table(pl.scan_parquet(file), place, columns)
        else:
            frame = read_columns(place, columns)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{place}: cannot read it as a table ({str(error).splitlines()[0][:200]})") from None
    # A column that was exported but never filled says nothing.
    empty = [name for name in frame.columns if frame[name].null_count() == len(frame) > 0 and not wanted[name].required]
    frame = _checked(place, frame.drop(empty))
    if "time" in frame:
        dates = dates or _date_order(place, frame)
        frame = _with_times(place, frame, dates)
    return LogTable(place, frame, {name: wanted[name].header for name in wanted if name in frame}, dates)


def check_log_path(path: Path) -> None:
    if path.suffix.lower() not in (".csv", *_PARQUET):
        raise InputError(f"{path}: a bid log is written to a .csv or a .parquet file; end the name with one of those")


def write_bid_log(rows: pl.LazyFrame, path: Path) -> None:
    check_log_path(path)
    with replacing(path) as scratch:
        if path.suffix.lower() == ".csv":
            rows.collect().write_csv(scratch)
        else:
            rows.collect().write_parquet(scratch)
