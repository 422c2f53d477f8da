"""Trip tables in TNTP, CSV and OMX files."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hedgerow.errors import InputError, choices
from hedgerow.formats.cells import csv_stem, read_top
from hedgerow.formats.files import reading
from hedgerow.games.routing.formats import tntp
from hedgerow.games.routing.formats.roads import Trips, label, trips_between

LARGEST_MATRIX = 10_000
DEMAND_COLUMNS = ("o_zone_id", "d_zone_id", "volume")


def read_demand(
    path: Path, matrix: str | None = None, lookup: str | None = None, headers: Mapping[str, str] | None = None
) -> Trips:
    """Read a trip table in the format that its suffix names. `matrix` and `lookup` choose within an OMX file."""
    if path.suffix.lower() in (".omx", ".h5", ".hdf5"):
        return _read_omx(path, matrix, lookup)
    if matrix or lookup:
        raise InputError(f"{path}: matrix and lookup choose within an OMX file, and this is none; leave them out")
    return _read_csv(path, headers or {}) if csv_stem(path) else tntp.read_trips(path)


def _read_csv(path: Path, headers: Mapping[str, str]) -> Trips:
    from hedgerow.formats.spreadsheet import Column, find_columns, read_columns, refuse_rows

    columns = (
        Column("o_zone_id", "text", ("origin", "orig_taz", "from", "o", "orig"), blanks=True),
        Column("d_zone_id", "text", ("destination", "dest_taz", "to", "d", "dest"), blanks=True),
        Column("volume", "number", ("trips", "demand", "total", "flow"), blanks=True),
    )
    notes = []
    for _, cells in () if headers else read_top(path).rows:
        found = find_columns(cells, columns)
        others = [cell for place, cell in enumerate(cells) if cell and place not in found.values()]
        if found.keys() == set(columns[:2]):
            if len(others) == 1:
                headers = {"volume": others[0]}
                notes.append(f"The trips in {path.name} are taken from {others[0]!r}, its only other column")
            break
    frame = read_columns(path, columns, headers)
    refuse_rows(path, frame, frame["volume"] < 0, "volume", "zero or more")
    for end in DEMAND_COLUMNS[:2]:
        refuse_rows(path, frame, frame[end].is_null() & (frame["volume"] > 0), end, "given")
    blanks, frame = frame["volume"].null_count(), frame.drop_nulls()
    origins, destinations = (frame[end].to_list() for end in DEMAND_COLUMNS[:2])
    trips = trips_between(str(path), origins, destinations, frame["volume"].to_numpy())
    notes += [f"{blanks:,} rows of {path.name} have no volume, and so no trips"] * bool(blanks)
    return replace(trips, notes=tuple(notes))


def _arrays(group: Any) -> dict[str, Any]:
    import h5py

    # Links and datasets stored in other files would read whatever they point at.
    return {
        key: group[key]
        for key in group
        if isinstance(group.get(key, getlink=True), h5py.HardLink)
        and isinstance(group[key], h5py.Dataset)
        and not (group[key].external or group[key].is_virtual)
    }


def _choose(path: Path, group: Mapping[str, Any], name: str | None, setting: str) -> Any:
    names = list(group)
    if name is None and len(names) != 1:
        raise InputError(
            f"{path}: holds {len(names)} choices of {setting}; set {setting} to one of: {', '.join(names)}"
        )
    if name is not None and name not in names:
        raise InputError(f"{path}: holds no {setting} called {name!r}; {choices(name, names)}")
    return group[name or names[0]]


def _zone_ids(path: Path, lookups: Mapping[str, Any], lookup: str | None, count: int) -> list[str] | None:
    def groups_zones(name: str, ids: Any) -> bool:
        repeats = ids.shape == (count,) and len(np.unique(ids[:])) < count
        return repeats and not re.search(r"zone|taz|^(id|no)$", name.lower())

    if lookup is None:
        lookups = {name: ids for name, ids in lookups.items() if not groups_zones(name, ids)}
    if lookup == "" or not (lookups or lookup):
        return None
    ids, skip = _choose(path, lookups, lookup, "lookup"), 'set lookup = "" to number the zones from 1'
    if ids.shape != (count,):
        raise InputError(f"{path}: {ids.name} has the shape {ids.shape}, but the matrix has {count} zones; {skip}")
    zones = [label(zone.decode(errors="replace") if isinstance(zone, bytes) else zone) for zone in ids[:]]
    if len(set(zones)) < count:
        raise InputError(f"{path}: the lookup names a zone twice; give each row its own id, or {skip}")
    return zones


def _volumes(path: Path, table: Any) -> Any:
    """The matrix, with no trips in the cells that its attribute NA marks as empty."""
    volumes = table[:]
    try:
        marks = np.ravel(table.attrs.get("NA", [])).astype(float)
    except (ValueError, TypeError):
        raise InputError(f"{path}: the attribute NA of {table.name} must be a number") from None
    for mark in marks.tolist():  # As a Python float, it is compared in the matrix's own precision.
        volumes[np.isnan(volumes) if np.isnan(mark) else volumes == mark] = 0
    return volumes


def _read_omx(path: Path, matrix: str | None, lookup: str | None) -> Trips:
    import h5py

    with reading(path), h5py.File(path, "r") as file:
        if not isinstance(file.get("data"), h5py.Group):
            raise InputError(f"{path}: this is not an OMX file, which keeps its matrices in a group called data")
        table = _choose(path, _arrays(file["data"]), matrix, "matrix")
        if table.ndim != 2 or not table.shape[0] == table.shape[1] <= LARGEST_MATRIX or table.dtype.kind not in "fiu":
            raise InputError(
                f"{path}: {table.name} holds {table.dtype} in the shape {table.shape}; "
                f"demand is a square of numbers, with at most {LARGEST_MATRIX:,} zones"
            )
        lookups = _arrays(file["lookup"]) if isinstance(file.get("lookup"), h5py.Group) else {}
        zones, volumes = _zone_ids(path, lookups, lookup, len(table)), _volumes(path, table)
    notes = () if zones else (f"{path.name} gives no zone ids: they are assumed to be 1 to {len(volumes)}",)
    zones = zones or [str(zone) for zone in range(1, len(volumes) + 1)]
    origin, destination = np.nonzero(volumes)
    return Trips(str(path), zones, origin, destination, volumes[origin, destination].astype(float), notes)
