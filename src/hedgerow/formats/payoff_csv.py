"""A two-player payoff table saved from a spreadsheet.

The grid has a row for each action of the first player and a column for each of the second's. A cell holds both
payoffs, as `3, 1`, `(3; 1)` or `3 1`; or there are two grids of single numbers, one under the other, the first
player's first. A list with the columns `row`, `column`, `row payoff` and `column payoff` is read too.
"""

import csv
import io
import itertools
import re
import reprlib
import unicodedata
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hedgerow.errors import InputError
from hedgerow.formats.files import read_text
from hedgerow.formats.table import PayoffTable, numbered
from hedgerow.numerics.arrays import Floats

SUFFIXES = (".csv", ".tsv")
_MOST_BYTES = 100_000_000
_NUMBER = r"[-+\u2212]?\s?[$€£]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?(?:/\d+)?"
_NUMERIC = re.compile(rf"[(\[]?\s*{_NUMBER}(?:[\s;|,]+{_NUMBER})?\s*[)\]]?")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def looks_like_payoffs(path: Path) -> bool:
    """Whether this is a CSV file on its own, and not a road network's."""
    return path.suffix.lower() in SUFFIXES and path.stem.lower() not in ("link", "node", "demand", "config")


def _split(text: str, separator: str) -> list[_Row]:
    # A pair in brackets is one cell even without quotes.
    mark = re.escape(separator)
    if "(" in text or "[" in text:
        text = re.sub(rf"(^|{mark}) *([(\[][-+\d.,; /]+[)\]])(?= *({mark}|$))", r'\1"\2"', text, flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = [_Row(reader.line_num, list(map(str.strip, cells))) for cells in reader]
    return [row for row in rows if any(row.cells)]


def _separator(text: str) -> str:
    """The separator under which the top rows most often agree in length. Commas also stand in cells, so lose ties."""
    top = "\n".join(text.split("\n", 20)[:20])

    def fit(separator: str) -> int:
        rows = [row.cells for row in _split(top, separator) if len(row.cells) > 1]
        lengths = [len(cells) for cells in rows if any(map(_NUMERIC.fullmatch, cells))]
        return sum(len(cells) == lengths[-1] for cells in rows) if lengths else 0

    return max("\t;|,", key=lambda separator: (fit(separator), separator == "," and not fit(separator)))


def _pieces(cell: str) -> list[str]:
    inner = cell.strip("()[] ")
    pieces = re.split(r"\s*[;|]\s*|,\s+|\s+", inner)
    return inner.split(",") if len(pieces) == 1 and inner.count(",") == 1 else pieces


def _is_pair(cell: str) -> bool:
    return len(_pieces(cell)) == 2


def _numbers(path: Path, words: list[str], lines: list[int], separator: str) -> Floats:
    import polars as pl

    from hedgerow.formats.spreadsheet import parse_numbers, refuse_rows

    parts = pl.Series(words).str.split_exact("/", 1).struct.rename_fields(["payoff", "divisor"]).struct.unnest()
    frame = parse_numbers(path, parts.with_columns(line=pl.Series(lines)), ["payoff", "divisor"], separator)
    frame = frame.with_columns(pl.col("payoff") / pl.col("divisor").fill_null(1))
    refuse_rows(path, frame, ~(pl.col("payoff").abs() <= 1e100).fill_null(False), "payoff", "a finite number")
    return frame["payoff"].to_numpy()


def _from_list(path: Path) -> PayoffTable:
    from hedgerow.formats.spreadsheet import Column, read_columns, refuse_rows

    sides, paid = ("row", "column"), ("row_payoff", "column_payoff")
    frame = read_columns(path, [*(Column(side, "text") for side in sides), *map(Column, paid)])
    refuse_rows(path, frame, frame.select(sides).is_duplicated(), "column", "listed once with each row")
    actions = tuple(tuple(frame[side].unique(maintain_order=True)) for side in sides)
    if not len(frame):
        raise InputError(f"{path}: found no payoffs below the header")
    if len(frame) != len(actions[0]) * len(actions[1]):
        listed = set(frame.select(sides).rows())
        missing = next(pair for pair in itertools.product(*actions) if pair not in listed)
        raise InputError(f"{path}: every pair of actions needs a line; there is none for {missing}")
    places = [frame[side].replace_strict(names, range(len(names))) for side, names in zip(sides, actions, strict=True)]
    payoffs = np.empty((2, *map(len, actions)))
    payoffs[:, places[0], places[1]] = frame.select(paid).to_numpy().T
    return PayoffTable(payoffs, sides, actions)


def _folded(names: list[str]) -> list[str]:
    return [unicodedata.normalize("NFC", name).casefold() for name in names]


def _first_number(row: _Row) -> int:
    return next((at for at, cell in enumerate(row.cells) if _NUMERIC.fullmatch(cell)), -1)


def _grid(path: Path, rows: list[_Row]) -> tuple[list[_Row], list[str], list[str]]:
    """The rows of payoffs without their labels; then the labels of rows and of columns, where there are any."""
    data = [row for row in rows if _first_number(row) >= 0]
    if not data:
        raise InputError(f'{path}: found no payoffs; write a grid whose cells hold both, such as "3, 1"')
    right = max(next(at for at in range(len(row.cells), 0, -1) if row.cells[at - 1]) for row in data)
    left = min(map(_first_number, data))

    def cells(row: _Row) -> list[str]:
        return (row.cells + [""] * right)[left:right]

    # Actions named by numbers show by an empty or worded corner, or as single numbers above pairs.
    top = data[0]
    pairs = all(_is_pair(cell) for row in data[1:] for cell in cells(row)[1:] or cells(row) if cell)
    if len(data) > 1 and not any(map(_is_pair, cells(top))) and (pairs or _first_number(top) == left + 1):
        left = max(_first_number(top), int(pairs and not _is_pair(data[-1].cells[0])))
        data = [row for row in data[1:] if cells(row) != cells(top) or _first_number(row) != _first_number(top)]
    above = [cells(row) for row in rows if data and row.line < data[0].line][-1:]
    columns = above[0] if above and all(above[0]) else []
    in_grid = {row.line for row in data}
    for row in rows:
        # Between and below the grids there may be captions and the header again, but no other row of cells.
        stray = (
            data
            and row.line > data[0].line
            and sum(map(bool, row.cells)) > 1
            and (not columns or _folded(cells(row)) != _folded(columns))
        )
        is_worded = row.line not in in_grid and all(cells(row))
        if stray and columns and (sorted(cells(row)) == sorted(columns) or (is_worded and row.line < data[-1].line)):
            wanted = f"both grids must name the columns {reprlib.repr(columns)} in the same order"
            raise InputError(f"{path}, line {row.line}: expected payoffs, or the header again; {wanted}")
        for cell in itertools.filterfalse(_NUMERIC.fullmatch, cells(row) if stray or row.line in in_grid else ()):
            raise InputError(f"{path}, line {row.line}: expected {right - left} cells of payoffs; got {cell[:40]!r}")
    if not data or (right - left > 1 and sum(row.line < data[0].line and all(cells(row)) for row in rows) > 1):
        raise InputError(f"{path}: expected one header, and then rows of payoffs; check the rows at the top")
    names = [row.cells[left - 1] for row in data] if left else []
    if left > 1 and not any(names) and all(row.cells[left - 2] for row in data):
        raise InputError(f"{path}, line {data[0].line}: column {left} has no payoffs; fill it in or delete it")
    return [_Row(row.line, cells(row)) for row in data], names if all(names) else [], columns


def _from_pairs(path: Path, data: list[_Row], may_be_single: bool) -> Floats:
    cells = [(row.line, cell) for row in data for cell in row.cells]
    if may_be_single and all(re.fullmatch(r"-?\d+,\d+", cell) for _, cell in cells):
        line, cell = cells[0]
        raise InputError(
            f"{path}, line {line}: {cell!r} could be one number or two; write a pair with a space, as 3, 1"
        )
    words = []
    for line, cell in cells:
        if len(pair := _pieces(cell)) != 2:
            advice = "or give a grid for each player, one under the other"
            raise InputError(f'{path}, line {line}: expected both payoffs, such as "3, 1"; got {cell!r}; {advice}')
        words += pair
    values = _numbers(path, words, [line for line, _ in cells for _ in range(2)], ",")
    return values.reshape(len(data), -1, 2).transpose(2, 0, 1)


def read_payoff_csv(path: Path) -> PayoffTable:
    """Read any of the layouts, or raise an `InputError` that says which would work."""
    text = read_text(path, _MOST_BYTES)
    if re.search(r"(?i)row[ _]?payoff.*column[ _]?payoff|column[ _]?payoff.*row[ _]?payoff", text[:10_000]):
        return _from_list(path)
    try:
        separator = _separator(text)
        data, names, columns = _grid(path, _split(text, separator))
    except csv.Error as error:
        raise InputError(f"{path}: this is not valid CSV ({error})") from None
    half, odd = divmod(len(data), 2)
    words = [cell for row in data for cell in row.cells]
    # Two grids show by their repeated row labels, or by one break between them and nowhere else.
    breaks = [at for at in range(1, len(data)) if data[at].line > data[at - 1].line + 1]
    stacked = _folded(names[:half]) == _folded(names[half:]) if names else breaks == [half]
    if stacked and not odd and any(len(_pieces(word)) == 1 for word in words):
        lines = [row.line for row in data for _ in row.cells]
        payoffs, names = _numbers(path, words, lines, separator).reshape(2, half, -1), names[:half]
    else:
        if names and all(len(_pieces(word)) == 1 for word in words) and len(set(_folded(names))) < len(names):
            raise InputError(f"{path}: two grids must name the same rows in the same order; got {reprlib.repr(names)}")
        payoffs = _from_pairs(path, data, may_be_single=separator == ";" or (stacked and not odd))
    actions = tuple(names) or numbered(payoffs.shape[1]), tuple(columns) or numbered(payoffs.shape[2])
    return PayoffTable(np.array(payoffs, order="C"), ("row", "column"), actions)
