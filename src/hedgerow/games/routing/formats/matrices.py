"""Tables from zone to zone, written as OMX or CSV."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from hedgerow.errors import InputError
from hedgerow.formats.cells import inert
from hedgerow.formats.files import check_writable, replacing
from hedgerow.numerics.arrays import Floats

ByClass = Iterable[tuple[str, Mapping[str, Floats]]]


def check_matrix_path(path: Path | str) -> None:
    if Path(path).suffix.lower() not in (".omx", ".csv"):
        raise InputError(
            f"{path}: tables by zone are written to an .omx or a .csv file; end the name with one of those"
        )
    check_writable(path)


def _write_omx(path: Path, zones: Sequence[str], tables: ByClass) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs["OMX_VERSION"], file.attrs["SHAPE"] = np.bytes_("0.2"), np.full(2, len(zones), np.int32)
        numbered = all(zone.isdecimal() and len(zone) < 10 and str(int(zone)) == zone for zone in zones)
        file["lookup/zone"] = np.array(zones, np.int32) if numbered else np.array([zone.encode() for zone in zones])
        for name, matrices in tables:
            for key, matrix in matrices.items():
                file.create_dataset(f"data/{name}_{key}", data=matrix, compression="gzip", compression_opts=1)


def _write_csv(path: Path, zones: Sequence[str], tables: ByClass, only_trips: bool) -> None:
    import polars as pl

    names = pl.Series([inert(zone) for zone in zones])
    with path.open("wb") as file:
        for place, (name, matrices) in enumerate(tables):
            rows, columns = np.nonzero(matrices["trips"] if only_trips else ~np.eye(len(zones), dtype=bool))
            frame = pl.DataFrame(
                {"o_zone_id": names.gather(rows), "d_zone_id": names.gather(columns)}
                | {key: pl.Series(matrix[rows, columns], nan_to_null=True) for key, matrix in matrices.items()}
            )
            frame.insert_column(0, pl.lit(inert(name)).alias("class")).write_csv(file, include_header=place == 0)


def write_matrices(path: Path | str, zones: Sequence[str], tables: ByClass, *, only_trips: bool = False) -> None:
    """With `only_trips`, a CSV file has no rows for the pairs without any."""
    check_matrix_path(path)
    with replacing(path) as scratch:
        if scratch.suffix.lower() == ".omx":
            _write_omx(scratch, zones, tables)
        else:
            _write_csv(scratch, zones, tables, only_trips)
