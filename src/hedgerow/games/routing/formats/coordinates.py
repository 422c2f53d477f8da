"""Where nodes lie, from a GeoJSON or CSV file."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hedgerow.errors import InputError
from hedgerow.formats.cells import csv_stem
from hedgerow.formats.files import read_text
from hedgerow.games.routing.formats import tntp
from hedgerow.games.routing.formats.roads import label
from hedgerow.numerics.arrays import Floats

NODE_COLUMNS = ("node_id", "x_coord", "y_coord")
_IDS = ("node", "id", "n")
Places = dict[str, tuple[float, float]]


def is_geojson(path: Path) -> bool:
    return path.suffix.lower() in (".geojson", ".json")


def nodes_beside(network: Path) -> Path | None:
    """The node file that belongs to a TNTP network."""
    found = [
        file
        for file in sorted(network.parent.iterdir())
        if is_geojson(file) and any(word in file.stem.lower() for word in ("node", "coord"))
    ]
    lone = len(found) == 1 and tntp.networks_in(network.parent) in ([], [network])
    return tntp.beside(network, "node") or (found[0] if lone else None)


def _from_geojson(path: Path, header: str | None) -> Places:
    text, places = read_text(path), {}
    keys = [header.lower()] if header else [NODE_COLUMNS[0], "nodeid", *_IDS]
    try:
        for feature in json.loads(text)["features"]:
            if (feature["geometry"] or {}).get("type") == "Point":
                given = {key.lower(): value for key, value in (feature.get("properties") or {}).items()}
                name = next((given[key] for key in keys if key in given), None if header else feature.get("id"))
                x, y, *_ = map(float, feature["geometry"]["coordinates"])
                places[label(name)] = x, y
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path}: expected GeoJSON with a list of features, a point for each node") from None
    return places


def _from_csv(path: Path, headers: Mapping[str, str]) -> Places:
    from hedgerow.formats.spreadsheet import Column, read_columns

    columns = (
        Column("node_id", "text", _IDS),
        Column("x_coord", "number", ("x", "longitude", "lon"), blanks=True),
        Column("y_coord", "number", ("y", "latitude", "lat"), blanks=True),
    )
    return {label(name): (x, y) for name, x, y in read_columns(path, columns, headers).select(NODE_COLUMNS).rows()}


def read_coordinates(path: Path, nodes: list[str], headers: Mapping[str, str]) -> Floats:
    """Each node's x and y; NaN where the file has none."""
    if not is_geojson(path) and not csv_stem(path):
        return tntp.read_coordinates(path, nodes)
    places = _from_geojson(path, headers.get("node_id")) if is_geojson(path) else _from_csv(path, headers)
    if places.keys().isdisjoint(nodes):
        raise InputError(
            f"{path}: none of its points has the id of a node, such as {nodes[0]}; "
            "say what holds the ids with --column node_id=NAME"
        )
    return np.array([places.get(node, (np.nan, np.nan)) for node in nodes], float)
