"""The matrix A of a game's linear program, read from payoff tables as needed and never formed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow._numba.compile import dispatcher, inline
from hedgerow.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Block:
    """Rows of A. Column c is in one of the block's groups, each of which has a row for every row d of `table`.

    Its entry there is `table[d, place[c]] - own[c]`; in the rows of other groups it is 0.
    """

    table: Floats
    place: Ints
    own: Floats
    group: Ints
    floor: float = 0.0


class Rows(NamedTuple):
    """Blocks laid out for the kernels. `own` may be overwritten between solves."""

    tables: Floats
    transposed: Floats
    table_start: Ints
    widths: Ints
    place: Ints
    own: Floats
    group: Ints
    group_block: Ints
    first_row: Ints
    first_member: Ints
    members: Ints
    row_group: Ints
    floors: Floats


def rows_of(blocks: Sequence[Block]) -> Rows:
    """Stack blocks, in order, into one matrix."""
    counts = np.array([block.group.max() + 1 for block in blocks])
    group = np.array([block.group for block in blocks]) + (np.cumsum(counts) - counts)[:, None]
    heights = np.repeat([len(block.table) for block in blocks], counts)
    return Rows(
        tables=np.concatenate([block.table.ravel() for block in blocks]),
        transposed=np.concatenate([block.table.T.ravel() for block in blocks]),
        table_start=np.cumsum([0] + [block.table.size for block in blocks]),
        widths=np.array([block.table.shape[1] for block in blocks]),
        place=np.array([block.place for block in blocks]),
        own=np.array([block.own for block in blocks]),
        group=group,
        group_block=np.repeat(np.arange(len(blocks)), counts),
        first_row=np.concatenate(([0], np.cumsum(heights))),
        first_member=np.concatenate(([0], np.cumsum(np.bincount(group.ravel())))),
        members=np.argsort(group, axis=1, kind="stable").ravel(),
        row_group=np.repeat(np.arange(len(heights)), heights),
        floors=np.repeat(np.repeat([block.floor for block in blocks], counts), heights),
    )


def entries(rows: Rows, which: Ints, columns: Ints) -> Floats:
    """The dense part of A in the given rows and columns."""
    group = rows.row_group[which]
    block = rows.group_block[group]
    start = rows.table_start[block] + (which - rows.first_row[group]) * rows.widths[block]
    values = rows.tables[start[:, None] + rows.place[:, columns][block]] - rows.own[:, columns][block]
    return values * (rows.group[:, columns][block] == group[:, None])


def dense_groups(rows: Rows) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Each group's rows, its columns, and the entries where they meet."""
    for group in range(len(rows.group_block)):
        which = np.arange(rows.first_row[group], rows.first_row[group + 1])
        columns = rows.members[rows.first_member[group] : rows.first_member[group + 1]]
        yield which, columns, entries(rows, which, columns)


def sparse_matrix(rows: Rows) -> Any:
    """All of A, for another solver."""
    from scipy import sparse

    parts = []
    for which, columns, dense in dense_groups(rows):
        part = sparse.coo_array(dense)
        parts.append(sparse.coo_array((part.data, (part.row, columns[part.col])), (len(which), rows.own.shape[1])))
    return sparse.vstack(parts, format="csr")


@inline
def entry_at(rows: Rows, row: int, column: int) -> float:
    group = rows.row_group[row]
    block = rows.group_block[group]
    if rows.group[block, column] != group:
        return 0.0
    start = rows.table_start[block] + (row - rows.first_row[group]) * rows.widths[block]
    return rows.tables[start + rows.place[block, column]] - rows.own[block, column]


@inline
def add_scaled(target: Floats, factor: float, source: Floats) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]


@inline
def clear(values: Floats) -> None:
    for index in range(len(values)):
        values[index] = 0.0


@inline
def add_column(rows: Rows, column: int, factor: float, out: Floats, second_factor: float, second: Floats) -> None:
    """Add multiples of one column of A to two vectors, reading it once."""
    for block in range(len(rows.widths)):
        group = rows.group[block, column]
        top, height = rows.first_row[group], rows.first_row[group + 1] - rows.first_row[group]
        source = rows.transposed[rows.table_start[block] + rows.place[block, column] * height :]
        one, two, own = out[top:], second[top:], rows.own[block, column]
        for index in range(height):
            entry = source[index] - own
            one[index] += factor * entry
            two[index] += second_factor * entry


@inline
def mix_rows(rows: Rows, which: Ints, factors: Floats, out: Floats, mixed: Floats, heads: Ints, links: Ints) -> None:
    """Set `out` to a weighted sum of rows of A. Rows of one group are summed in their table first."""
    clear(out)
    for group in range(len(heads)):
        heads[group] = -1
    for index in range(len(which)):
        links[index], heads[rows.row_group[which[index]]] = heads[rows.row_group[which[index]]], index
    for group in range(len(heads)):
        index, block, total = heads[group], rows.group_block[group], 0.0
        if index >= 0:
            line = mixed[: rows.widths[block]]
            clear(line)
            while index >= 0:
                start = rows.table_start[block] + (which[index] - rows.first_row[group]) * len(line)
                add_scaled(line, factors[index], rows.tables[start:])
                total, index = total + factors[index], links[index]
            first, end = rows.first_member[group], rows.first_member[group + 1]
            members, places, own = rows.members[first:end], rows.place[block], rows.own[block]
            if len(members) == len(out):
                for at in range(len(out)):
                    out[at] += line[np.uint64(places[at])] - total * own[at]
            else:
                for at in range(len(members)):
                    column = np.uint64(members[at])
                    out[column] += line[np.uint64(places[column])] - total * own[column]


def vectorised(function: Any) -> Any:
    """Compile with leave to reorder sums, without which they stay scalar."""
    return dispatcher(function, fastmath={"reassoc", "contract", "nsz"})


@vectorised
def times_columns(rows: Rows, columns: Ints, x: Floats) -> Floats:
    """A[:, columns] @ x."""
    out, unused = np.zeros(len(rows.floors)), np.zeros(len(rows.floors))
    for index in range(len(columns)):
        add_column(rows, columns[index], x[index], out, 0.0, unused)
    return out


@vectorised
def times_rows(rows: Rows, which: Ints, y: Floats) -> Floats:
    """y @ A[which]."""
    out, mixed = np.zeros(rows.own.shape[1]), np.zeros(len(rows.tables))
    heads, links = np.zeros(len(rows.group_block), np.int64), np.zeros(len(which), np.int64)
    mix_rows(rows, which, y, out, mixed, heads, links)
    return out
