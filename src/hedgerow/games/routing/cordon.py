"""A toll for crossing the edge of an area."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from hedgerow.errors import InputError
from hedgerow.formats.files import read_text
from hedgerow.games.routing.formats.roads import Roads
from hedgerow.numerics.arrays import Flags
from hedgerow.settings import File, FiniteArray, NonNegative, SettingError, Settings, under


class _Outline(Settings):
    file: File | None = None
    corners: FiniteArray | None = None


def _file_or_corners(value: Any) -> Any:
    value = getattr(value, "__geo_interface__", value)
    if isinstance(value, dict):
        return json.loads(json.dumps(value, default=str))
    try:
        if isinstance(value, str | os.PathLike):
            return _Outline(file=value).file
        corners = _Outline(corners=value).corners
    except SettingError as error:
        raise InputError(error.problem) from None
    if corners is None or corners.ndim != 2 or corners.shape[1] != 2 or len(corners) < 3:
        raise InputError("give a GeoJSON file, or at least three corners such as [[0, 0], [4, 0], [2, 3]]")
    return corners.tolist()


def _area(polygon: Any) -> Any:
    import shapely

    source = f"{polygon}: " if isinstance(polygon, Path) else ""
    if isinstance(polygon, list):
        shapes = [shapely.Polygon(polygon)]
    else:
        text = read_text(polygon) if isinstance(polygon, Path) else json.dumps(polygon)
        try:
            parts = shapely.get_parts(shapely.get_parts(shapely.from_geojson(text)))
        except (shapely.errors.ShapelyError, ValueError) as error:
            raise InputError(f"{source}expected GeoJSON that holds a polygon; {str(error)[:200]}") from None
        shapes = [part for part in parts if part.geom_type == "Polygon" and not part.is_empty]
    if not shapes:
        raise InputError(f"{source}holds no polygon; draw the cordon as an area, not as a line or points")
    for shape in shapes:
        if not shape.is_valid:
            raise InputError(f"{source}the outline must not cross itself; {shapely.is_valid_reason(shape)}")
    return shapely.union_all(shapes)


def _extent(left: float, bottom: float, right: float, top: float) -> str:
    return f"x from {left:.8g} to {right:.8g} and y from {bottom:.8g} to {top:.8g}"


class Cordon(Settings):
    """A link crosses the cordon if one of its nodes lies in the polygon or on its edge, and the other outside."""

    polygon: Annotated[Any, BeforeValidator(_file_or_corners)]
    """A GeoJSON file or geometry, or a list of [x, y] corners, in the coordinates of the network's nodes."""
    toll: NonNegative
    """The money that a vehicle pays at each crossing."""
    direction: Literal["in", "out", "both"] = "in"
    """Which crossings are charged."""

    def crossings(self, roads: Roads) -> Flags:
        """The links that are charged."""
        import shapely

        with under("polygon"):
            area, places = _area(self.polygon), roads.coordinates
            if places is None or np.isnan(places).any(axis=1).all():
                raise InputError("needs the coordinates of the network's nodes; give node_file, or nodes with x and y")
            inside, unknown = shapely.intersects_xy(area, places), np.isnan(places.sum(axis=1))
            if (doubtful := unknown[roads.tail] | unknown[roads.head]).any():
                raise InputError(
                    f"{roads.name(int(doubtful.argmax()))} has a node without coordinates, so it may or may not "
                    "cross; give every node its place, or list the links in tolls"
                )
            enters, leaves = inside[roads.head] & ~inside[roads.tail], inside[roads.tail] & ~inside[roads.head]
            charged = {"in": enters, "out": leaves, "both": enters | leaves}[self.direction]
            if not charged.any():
                way = {"in": " inwards", "out": " outwards", "both": ""}[self.direction]
                raise InputError(
                    f"crosses no link{way}, and holds {inside.sum():,} of the {len(inside):,} nodes. It spans "
                    f"{_extent(*area.bounds)}; the nodes span {_extent(*np.nanmin(places, 0), *np.nanmax(places, 0))}"
                )
        return charged
