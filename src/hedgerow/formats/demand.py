"""Trip tables in TNTP, CSV and OMX files."""

from pathlib import Path
from typing import Any

import numpy as np

from hedgerow.errors import InputError, choices
from hedgerow.formats import tntp
from hedgerow.formats.files import reading
from hedgerow.formats.roads import Trips, label, trips_between

LARGEST_MATRIX = 10_000


def read_demand(path: Path, matrix: str | None = None, lookup: str | None = None) -> Trips:
    """Read a trip table in the format that its suffix names. `matrix` and `lookup` choose within an OMX file."""
    if path.suffix.lower() in (".omx", ".h5", ".hdf5"):
        return _read_omx(path, matrix, lookup)
    if matrix or lookup:
        raise InputError(f"{path}: matrix and lookup choose within an OMX file, and this is none; leave them out")
    return _read_csv(path) if path.suffix.lower() in (".csv", ".tsv") else tntp.read_trips(path)


def _read_csv(path: Path) -> Trips:
    from hedgerow.formats.spreadsheet import Column, read_columns, refuse_rows

    columns = (
        Column("o_zone_id", "text", ("origin", "orig_taz", "from", "o", "orig")),
        Column("d_zone_id", "text", ("destination", "dest_taz", "to", "d", "dest")),
        Column("volume", "number", ("trips", "demand", "total", "flow")),
    )
    frame = read_columns(path, columns)
    refuse_rows(path, frame, frame["volume"] < 0, "volume", "zero or more")
    origins, destinations = (frame[column.name].to_list() for column in columns[:2])
    return trips_between(str(path), origins, destinations, frame["volume"].to_numpy())


def _choose(path: Path, group: Any, name: str | None, setting: str) -> Any:
    import h5py

    # Links and datasets stored in other files would read whatever they point at.
    names = [
        key
        for key in group
        if isinstance(group.get(key, getlink=True), h5py.HardLink)
        and isinstance(group[key], h5py.Dataset)
        and not (group[key].external or group[key].is_virtual)
    ]
    if name is None and len(names) != 1:
        raise InputError(
            f"{path}: holds {len(names)} choices of {setting}; set {setting} to one of: {', '.join(names)}"
        )
    if name is not None and name not in names:
        raise InputError(f"{path}: holds no {setting} called {name!r}; {choices(name, names)}")
    return group[name or names[0]]


def _read_omx(path: Path, matrix: str | None, lookup: str | None) -> Trips:
    import h5py

    with reading(path), h5py.File(path, "r") as file:
        if not isinstance(file.get("data"), h5py.Group):
            raise InputError(f"{path}: this is not an OMX file, which keeps its matrices in a group called data")
        table = _choose(path, file["data"], matrix, "matrix")
        if table.ndim != 2 or not table.shape[0] == table.shape[1] <= LARGEST_MATRIX or table.dtype.kind not in "fiu":
            raise InputError(
                f"{path}: {table.name} holds {table.dtype} in the shape {table.shape}; "
                f"demand is a square of numbers, with at most {LARGEST_MATRIX:,} zones"
            )
        lookups = file["lookup"] if isinstance(file.get("lookup"), h5py.Group) else {}
        if len(lookups) or lookup:
            ids = _choose(path, lookups, lookup, "lookup")
            if ids.shape != table.shape[:1]:
                raise InputError(f"{path}: {ids.name} has the shape {ids.shape}, but the matrix has {len(table)} zones")
            zones = [label(zone.decode(errors="replace") if isinstance(zone, bytes) else zone) for zone in ids[:]]
            notes: tuple[str, ...] = ()
        else:
            zones = [str(zone) for zone in range(1, len(table) + 1)]
            notes = (f"{path.name} has no lookup: its zones are assumed to be 1 to {len(table)}",)
        if len(set(zones)) < len(zones):
            raise InputError(f"{path}: the lookup names a zone twice; give each row its own id")
        volumes = table[:]
    origin, destination = np.nonzero(volumes)
    return Trips(str(path), zones, origin, destination, volumes[origin, destination].astype(float), notes)
