"""The tables of a GMNS folder, and the columns that are read from each."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from hedgerow.errors import InputError
from hedgerow.formats.cells import csv_named
from hedgerow.formats.spreadsheet import Column, read_columns, refuse_rows
from hedgerow.games.routing.formats.roads import label
from hedgerow.numerics.arrays import Flags, Floats


def _number(name: str, *aliases: str) -> Column:
    return Column(name, "number", aliases, required=False, blanks=True)


def _text(name: str, *aliases: str) -> Column:
    return Column(name, "text", aliases, required=False, blanks=True)


TIMED = (_text("allowed_uses", "allowed_use"), *map(_number, ("free_speed", "lanes", "toll", "capacity")))
"""What link_tod.csv may change."""
_MAY_SAY_NULL = ("allowed_uses", "osm_node_id", "directed", "timeday_id")
COLUMNS = {
    "node": (
        Column("node_id", "text"),
        *map(_text, ("zone_id", "node_type", "osm_node_id")),
        *(_number(f"{axis}_coord", axis) for axis in "xy"),
    ),
    "link": (
        *(Column(name, "text") for name in ("from_node_id", "to_node_id")),
        *map(_text, ("link_id", "directed", "facility_type", "link_type_name")),
        *TIMED[:-1],
        *map(_number, ("length", "VDF_length_mi", "VDF_free_speed_mph")),
        *(_number(f"VDF_{name}", f"VDF_{name}1") for name in ("fftt", "cap", "alpha", "beta", "plf")),
        _number("VDF_toll", "VDF_toll1", "VDF_toll_auto", "VDF_toll_auto1", "VDF_toll_sov", "toll_auto", "toll_sov"),
        _number("capacity", "capacity_ab"),
        _number("capacity_ba", "reverse_capacity"),
    ),
    "config": tuple(map(_text, ("dataset_name", "long_length", "speed", "crs"))),
    "use_group": (Column("use_group", "text"), Column("uses", "text", blanks=True)),
    "link_tod": (Column("link_id", "text"), _text("timeday_id"), _text("time_day"), *TIMED),
}


class Table:
    """A file's rows, in which an absent column reads as a blank one."""

    def __init__(self, folder: Path, name: str, notes: list[str], headers: Mapping[str, str] | None = None) -> None:
        path = csv_named(folder, name)
        if path is None:
            raise InputError(f"{folder}: found no {name}.csv; a GMNS folder holds node.csv and link.csv")
        frame = read_columns(path, COLUMNS[name], headers)
        absent = {
            column.name: pl.lit(None, pl.String if column.kind == "text" else pl.Float64)
            for column in COLUMNS[name]
            if column.name not in frame.columns
        }
        frame = frame.with_columns(**absent)
        words = pl.col([name for name in _MAY_SAY_NULL if name in frame])
        frame = frame.with_columns(pl.when(~words.str.contains(r"(?i)^\(?(null|nan|#?n/?a)\)?$")).then(words))
        self.path, self.frame, self.notes = path, frame, notes

    def numbers(self, name: str) -> Floats:
        return self.frame[name].to_numpy().astype(float)

    def labels(self, name: str) -> list[str]:
        return [label(cell) if cell else "" for cell in self.frame[name].to_list()]

    def matches(self, name: str, pattern: str) -> Flags:
        return self.frame[name].str.to_lowercase().str.contains(pattern).fill_null(False).to_numpy()

    def of_type(self, pattern: str) -> Flags:
        return self.matches("facility_type", pattern) | self.matches("link_type_name", pattern)

    def refuse(self, wrong: Flags, name: str, wanted: str) -> None:
        refuse_rows(self.path, self.frame, pl.Series(wrong, dtype=pl.Boolean), name, wanted)

    def note_assumed(self, name: str, blank: Flags, value: object) -> None:
        if blank.any():
            links = "every link" if blank.all() else f"{blank.sum():,} of {len(blank):,} links"
            self.notes.append(f"{self.path.name} gives no {name} for {links}: {value} is assumed")

    def filled(self, name: str, default: float, needed: Flags | bool = True) -> Floats:
        values = self.frame[name]
        self.note_assumed(name, values.is_null().to_numpy() & needed, f"{default:g}")
        return values.fill_null(default).to_numpy().astype(float)
