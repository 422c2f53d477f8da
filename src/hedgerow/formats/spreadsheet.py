"""CSV files as people save them: any common separator, decimal commas, titles above the header and blank rows."""

import csv
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from hedgerow.errors import InputError
from hedgerow.formats.files import reading

SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100
_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none"]
# One mark before exactly three digits may be a decimal mark or may group thousands.
_AMBIGUOUS = r"^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"


@dataclass(frozen=True)
class Column:
    """A wanted column. Headers match `name` or an alias whatever their case, spaces and punctuation.

    A column that is not `required` may be absent, and is then absent from the frame too.
    Empty cells are errors unless `blanks` lets them be null.
    """

    name: str
    kind: Literal["number", "integer", "text"] = "number"
    aliases: tuple[str, ...] = ()
    required: bool = True
    blanks: bool = False
    header: str = ""
    """What the file calls it, if not `name`."""

    @property
    def headers(self) -> tuple[str, ...]:
        return self.header or self.name, *self.aliases


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    cells: list[str]
    places: dict[Column, int]
    line_end: str


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def find_columns(cells: list[str], columns: Sequence[Column]) -> dict[Column, int]:
    """The place of each column that these headers name."""
    names = [_plain(cell) for cell in cells]
    places = {}
    for column in columns:
        found = [names.index(name) for name in map(_plain, column.headers) if name in names]
        if found:
            places[column] = found[0]
    return places


def _find_header(path: Path, columns: Sequence[Column]) -> _Header:
    """The first of the top lines that names the most wanted columns, under the separator that makes it do so."""
    with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(itertools.islice(iter(lambda: file.readline(100_000), ""), _HEADER_WITHIN))
    candidates = [
        _Header(number, separator, cells, find_columns(cells, columns), "\r" if line[-1] == "\r" else "\n")
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
        if line.strip()
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]
    if not candidates:
        raise InputError(f"{path}: the file is empty")
    header = max(candidates, key=lambda header: len(header.places))
    for column in columns:
        if column.required and column not in header.places:
            names = " or ".join(map(repr, column.headers))
            found = lines[header.line - 1].strip()[:200]
            raise InputError(f"{path}, line {header.line}: expected a column named {names}; got the header {found!r}")
    for place in header.places.values():
        if [_plain(cell) for cell in header.cells].count(_plain(header.cells[place])) > 1:
            raise InputError(f"{path}, line {header.line}: two columns are named {header.cells[place]!r}; rename one")
    return header


def refuse_rows(path: Path, frame: pl.DataFrame, wrong: pl.Expr | pl.Series, column: str, wanted: str) -> None:
    """Raise an error that names the line and the value in `column` of the first row where `wrong` holds."""
    if frame.select(wrong.any() if isinstance(wrong, pl.Expr) else pl.lit(wrong.any())).item():
        row = frame.filter(wrong).row(0, named=True)
        found = "an empty or missing value" if row[column] is None else repr(row[column])[:60]
        raise InputError(f"{path}, line {row['line']}: {column} must be {wanted}; got {found}")


def _with_mark(cells: pl.Series, decimal: str) -> pl.Series:
    """The number that each cell spells if `decimal` is the decimal mark: NaN for a blank, null for no number."""
    simple = cells if decimal == "." else cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    numbers = simple.fill_null("nan").cast(pl.Float64, strict=False)
    # Patterns are slow, so they see only the cells that a cast could not read, and each spelling once.
    odd = cells.filter(numbers.is_null())
    if odd.is_empty():
        return numbers
    spellings = odd.unique()
    group = "[.' \u00a0\u202f\u2019]" if decimal == "," else "[,' \u00a0\u202f\u2019]"
    text = pl.first().str.replace("\u2212", "-", literal=True).str.replace_all(r"\s*\p{Sc}\s*", "")
    tidy, text = spellings.to_frame().select(text), pl.first()
    grouped = text.str.contains(rf"^[+-]?[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+([{decimal}][0-9]*)?$")
    blank = pl.when(text.str.to_lowercase().is_in(_MISSING)).then(pl.lit("nan"))
    digits = blank.when(grouped).then(text.str.replace_all(group, "")).when(~text.str.contains(group)).then(text)
    values = tidy.select(digits.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)).to_series()
    return numbers.scatter(numbers.is_null().arg_true(), odd.replace_strict(spellings, values, return_dtype=pl.Float64))


def parse_numbers(path: Path, frame: pl.DataFrame, names: Sequence[str], separator: str) -> pl.DataFrame:
    """Turn text columns into numbers, under the one decimal mark that the cells show. `frame` has a `line` column."""

    def unread(mark: str, rows: pl.DataFrame) -> int:
        return sum(_with_mark(rows[name], mark).null_count() for name in names)

    # The top rows nearly always settle the mark.
    lead = unread(",", frame.head(1000)) - unread(".", frame.head(1000)) or unread(",", frame) - unread(".", frame)
    if lead == 0:
        doubtful = _AMBIGUOUS if separator == ";" else _AMBIGUOUS.replace("[.,]", ",")
        wanted = "unambiguous, but its mark may group thousands or start decimals: save it ungrouped or with 4 decimals"
        for name in names:
            refuse_rows(path, frame, pl.col(name).str.contains(doubtful), name, wanted)
    numbers = [_with_mark(frame[name], "," if lead < 0 else ".").alias(name) for name in names]
    for column in numbers:
        marked = "" if lead == 0 else f", with a decimal {'comma' if lead < 0 else 'point'} like the others"
        refuse_rows(path, frame, column.is_null(), column.name, f"a number{marked}")
    return frame.with_columns(column.fill_nan(None) for column in numbers)


def _read_body(path: Path, header: _Header, typed: bool) -> pl.DataFrame:
    """The wanted columns, and `surplus`: the cell after the header's last, which a stray separator fills."""
    types = {"number": pl.Float64, "integer": pl.Int64, "text": pl.String}
    width = max(place for place, cell in enumerate(header.cells) if cell.strip()) + 1
    schema: dict[str, type[pl.DataType]] = {str(place): pl.String for place in range(width + 1)}
    if typed:
        schema |= {str(place): types[column.kind] for column, place in header.places.items()}
    rows = pl.scan_csv(
        path,
        has_header=False,
        separator=header.separator,
        eol_char=header.line_end,
        skip_lines=header.line,
        schema=schema,
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
        glob=False,
    )
    wanted = {column.name: pl.col(str(place)) for column, place in header.places.items()}
    rows = rows.select(**wanted, surplus=pl.col(str(width))).with_row_index("line", header.line + 1)
    text = pl.col(pl.String).str.strip_chars()
    return rows.with_columns(pl.when(text != "").then(text)).collect()


def read_columns(path: Path, columns: Sequence[Column]) -> pl.DataFrame:
    """The wanted columns under their own names, as Float64, Int64 or String, and `line`, each row's line number.

    Numbers are finite, text is stripped, and rows in which every wanted cell is empty are left out.
    """
    path = Path(path)
    header = _find_header(path, columns)
    try:
        try:
            # Beside semicolons, 1.500 may mean fifteen hundred, which only the careful path notices.
            frame = _read_body(path, header, typed=header.separator != ";")
        except pl.exceptions.ComputeError:
            frame = _read_body(path, header, typed=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"{path}: expected CSV in UTF-8 with every quote closed ({reason})") from None
    wanted = f"empty, since the header has no column there (is there a stray {header.separator!r} in a value?)"
    extra = "the last cell"
    refuse_rows(path, frame.rename({"surplus": extra}), pl.col(extra).is_not_null(), extra, wanted)
    frame = frame.drop("surplus").filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
    unparsed = [
        column.name for column in header.places if column.kind != "text" and frame[column.name].dtype == pl.String
    ]
    if unparsed:
        frame = parse_numbers(path, frame, unparsed, header.separator)
    for column in header.places:
        cell = pl.col(column.name)
        if column.kind == "number":
            frame = frame.with_columns(cell.fill_nan(None))
            refuse_rows(path, frame, cell.is_infinite(), column.name, "finite")
        elif column.kind == "integer" and column.name in unparsed:
            refuse_rows(path, frame, (cell != cell.round()) | (cell.abs() >= 2**53), column.name, "a whole number")
            frame = frame.with_columns(cell.cast(pl.Int64))
        if not column.blanks:
            refuse_rows(path, frame, cell.is_null(), column.name, "given")
    return frame
