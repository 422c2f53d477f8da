"""A two-player payoff table saved from a spreadsheet.

The grid has a row for each action of the first player and a column for each of the second's. A cell holds both
payoffs, as `3, 1`, `(3; 1)` or `3 1`; or there are two grids of single numbers, one under the other, the first
player's first. A list with the columns `row`, `column`, `row payoff` and `column payoff` is read too.
"""

import itertools
import re
import reprlib
import unicodedata
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.formats.cells import Row, read_rows, read_top
from hedgerow.formats.spreadsheet import (
    Column,
    check_names,
    find_columns,
    parse_numbers,
    read_columns,
    refuse_rows,
    spells_number,
)
from hedgerow.formats.table import PayoffTable, numbered
from hedgerow.numerics.arrays import Floats

_MOST_BYTES = 100_000_000
_SIDES, _PAID = ("row", "column"), ("row_payoff", "column_payoff")
# What may stand between two payoffs, from the surest to the one that numbers also hold.
_DIVIDERS = tuple(map(re.compile, (r"\s*[;|]\s*", r"\s*,\s+", r"(?<![-+\u2212$€£])\s+(?![$€£]$)", ",")))
_GROUPED = re.compile(r"\D*\d{1,3}([,\s])\d{3}([.,]\d*)?\D*")


def _pieces(cell: str) -> list[str]:
    """The two payoffs in a cell, or else the cell. No payoff starts as the 000 of 1,000 or the 05 of 0,05 does."""
    inner = cell.strip("()[] ")
    for divider in _DIVIDERS:
        if len(pieces := divider.split(inner)) > 1:
            return pieces if len(pieces) == 2 and not re.match(r"0\d", pieces[1]) else [cell]
    return [cell]


def _is_pair(cell: str) -> bool:
    return len(_pieces(cell)) == 2


def _payoff_cells(rows: list[Row]) -> set[str]:
    """The cells that hold one number or two, which may be fractions."""
    cells = {cell for row in rows for cell in row.cells}
    parts = [(cell, part) for cell in cells for piece in _pieces(cell) for part in piece.strip("()[]").split("/", 1)]
    fits = spells_number(pl.Series([part for _, part in parts], dtype=pl.String))
    return cells - {cell for cell, _ in itertools.compress(parts, ~fits)}


def _maybe_grouped(cells: list[str]) -> list[str]:
    """Cells such as 1,500, unless one such as 1,5 shows that the same mark stands between two payoffs."""
    bare = [cell for cell in cells if cell[0] not in "(["]
    plain = [cell for cell in bare if not _GROUPED.fullmatch(cell) and _is_pair(cell)]
    dividers = {cell.removeprefix(first).removesuffix(second) for cell in plain for first, second in [_pieces(cell)]}
    return [cell for cell in bare if (grouped := _GROUPED.fullmatch(cell)) and grouped[1] not in dividers]


def _numbers(path: Path, words: list[str], lines: list[int], separator: str) -> Floats:
    parts = pl.Series(words).str.split_exact("/", 1).struct.rename_fields(["payoff", "divisor"]).struct.unnest()
    frame = parse_numbers(path, parts.with_columns(line=pl.Series(lines)), ["payoff", "divisor"], separator)
    frame = frame.with_columns(pl.col("payoff") / pl.col("divisor").fill_null(1))
    refuse_rows(path, frame, ~(pl.col("payoff").abs() <= 1e100).fill_null(False), "payoff", "a finite number")
    return frame["payoff"].to_numpy()


def _from_list(path: Path, headers: Mapping[str, str]) -> PayoffTable:
    check_names(headers, _SIDES + _PAID)
    frame = read_columns(path, [*(Column(side, "text") for side in _SIDES), *map(Column, _PAID)], headers)
    refuse_rows(path, frame, frame.select(_SIDES).is_duplicated(), "column", "listed once with each row")
    actions = tuple(tuple(frame[side].unique(maintain_order=True)) for side in _SIDES)
    if not len(frame):
        raise InputError(f"{path}: found no payoffs below the header")
    if len(frame) != len(actions[0]) * len(actions[1]):
        listed = set(frame.select(_SIDES).rows())
        missing = next(pair for pair in itertools.product(*actions) if pair not in listed)
        raise InputError(f"{path}: every pair of actions needs a line; there is none for {missing}")
    places = [frame[side].replace_strict(names, range(len(names))) for side, names in zip(_SIDES, actions, strict=True)]
    payoffs = np.empty((2, *map(len, actions)))
    payoffs[:, places[0], places[1]] = frame.select(_PAID).to_numpy().T
    return PayoffTable(payoffs, _SIDES, actions)


def _folded(names: list[str]) -> list[str]:
    return [unicodedata.normalize("NFC", name).casefold() for name in names]


def _grid(path: Path, rows: list[Row]) -> tuple[list[Row], list[str], list[str]]:
    """The rows of payoffs without their labels; then the labels of rows and of columns, where there are any."""
    numeric = _payoff_cells(rows)

    def first_number(row: Row) -> int:
        return next((at for at, cell in enumerate(row.cells) if cell in numeric), -1)

    data = [row for row in rows if first_number(row) >= 0]
    if not data:
        raise InputError(f'{path}: found no payoffs; write a grid whose cells hold both, such as "3, 1"')
    right = max(next(at for at in range(len(row.cells), 0, -1) if row.cells[at - 1]) for row in data)
    left = min(map(first_number, data))

    def cells(row: Row) -> list[str]:
        return (row.cells + [""] * right)[left:right]

    # Actions named by numbers show by an empty or worded corner, or as single numbers above pairs.
    top = data[0]
    pairs = all(_is_pair(cell) for row in data[1:] for cell in cells(row)[1:] or cells(row) if cell)
    if len(data) > 1 and not any(map(_is_pair, cells(top))) and (pairs or first_number(top) == left + 1):
        left = max(first_number(top), int(pairs and not _is_pair(data[-1].cells[0])))
        data = [row for row in data[1:] if cells(row) != cells(top) or first_number(row) != first_number(top)]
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
        for cell in itertools.filterfalse(numeric.__contains__, cells(row) if stray or row.line in in_grid else ()):
            raise InputError(f"{path}, line {row.line}: expected {right - left} cells of payoffs; got {cell[:40]!r}")
    if not data or (right - left > 1 and sum(row.line < data[0].line and all(cells(row)) for row in rows) > 1):
        raise InputError(f"{path}: expected one header, and then rows of payoffs; check the rows at the top")
    names = [row.cells[left - 1] for row in data] if left else []
    if left > 1 and not any(names) and all(row.cells[left - 2] for row in data):
        raise InputError(f"{path}, line {data[0].line}: column {left} has no payoffs; fill it in or delete it")
    return [Row(row.line, cells(row)) for row in data], names if all(names) else [], columns


def _from_pairs(path: Path, data: list[Row], may_be_single: bool) -> Floats:
    cells = [(row.line, cell) for row in data for cell in row.cells]
    doubtful = _maybe_grouped([cell for _, cell in cells])
    if may_be_single and all(re.fullmatch(r"-?\d+,\d+", cell) for _, cell in cells):
        doubtful = [cells[0][1]]
    if doubtful:
        line, cell = next(each for each in cells if each[1] == doubtful[0])
        raise InputError(
            f"{path}, line {line}: {cell!r} is ambiguous, as it could be one number or two; "
            "write a pair with a comma and a space, as 3, 1, or give a grid for each player"
        )
    words = []
    for line, cell in cells:
        if len(pair := _pieces(cell)) != 2:
            advice = "or give a grid for each player, one under the other"
            raise InputError(f'{path}, line {line}: expected both payoffs, such as "3, 1"; got {cell!r}; {advice}')
        words += pair
    values = _numbers(path, words, [line for line, _ in cells for _ in range(2)], ",")
    return values.reshape(len(data), -1, 2).transpose(2, 0, 1)


def read_payoff_csv(path: Path, headers: Mapping[str, str] | None = None) -> PayoffTable:
    """Read any of the layouts, or raise an `InputError` that says which would work. `headers` names a list's own."""

    def payoff_headers(cells: list[str]) -> int:
        return len(find_columns(cells, list(map(Column, _PAID)))) // len(_PAID)

    top = read_top(path, payoff_headers)
    if headers or any(payoff_headers(row.cells) for row in top.rows):
        return _from_list(path, headers or {})
    separator = top.separator
    data, names, columns = _grid(path, read_rows(path, separator, _MOST_BYTES))
    half, odd = divmod(len(data), 2)
    words = [cell for row in data for cell in row.cells]
    # Two grids show by their repeated row labels, or by one break between them and nowhere else.
    breaks = [at for at in range(1, len(data)) if data[at].line > data[at - 1].line + 1]
    stacked = _folded(names[:half]) == _folded(names[half:]) if names else breaks == [half]
    if stacked and not odd and (not all(map(_is_pair, words)) or _maybe_grouped(words) == words):
        lines = [row.line for row in data for _ in row.cells]
        payoffs, names = _numbers(path, words, lines, separator).reshape(2, half, -1), names[:half]
    else:
        if names and all(len(_pieces(word)) == 1 for word in words) and len(set(_folded(names))) < len(names):
            raise InputError(f"{path}: two grids must name the same rows in the same order; got {reprlib.repr(names)}")
        payoffs = _from_pairs(path, data, may_be_single=separator == ";" or (stacked and not odd))
    actions = tuple(names) or numbered(payoffs.shape[1]), tuple(columns) or numbered(payoffs.shape[2])
    return PayoffTable(np.array(payoffs, order="C"), ("row", "column"), actions)
