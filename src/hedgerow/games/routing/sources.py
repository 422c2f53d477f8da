"""Where a routing game's roads and trips come from."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic
from pydantic import BeforeValidator

from hedgerow.errors import InputError
from hedgerow.formats.cells import csv_named, csv_stem
from hedgerow.games.routing.city import City
from hedgerow.games.routing.formats import tntp
from hedgerow.games.routing.formats.coordinates import NODE_COLUMNS, is_geojson, nodes_beside, read_coordinates
from hedgerow.games.routing.formats.demand import DEMAND_COLUMNS, read_demand
from hedgerow.games.routing.formats.road_lists import Label, Link, Node, graph_lists, listed_roads
from hedgerow.games.routing.formats.roads import Roads, Trips, file_named, trips_between
from hedgerow.games.routing.interventions import ARROW, Reference
from hedgerow.games.routing.network import Network, make_network
from hedgerow.settings import File, NonNegative, SettingError, Settings


class _TripFile(Settings):
    trips: File


class _TripTable(Settings):
    trips: dict[Reference, NonNegative]


def _file_or_table(value: Any) -> Any:
    try:
        return value if value is None else (_TripTable if isinstance(value, Mapping) else _TripFile)(trips=value).trips
    except SettingError as error:
        raise SettingError(error.key.removeprefix("trips").lstrip("."), error.problem) from None


def _gmns_folder(path: Path) -> Path | None:
    if path.is_dir():
        return path if csv_named(path, "link") else None
    return path.parent if csv_stem(path) == "link" else None


def holds_roads(path: Path) -> bool:
    if path.is_dir():
        return bool(_gmns_folder(path) or tntp.networks_in(path))
    return path.suffix.lower() in (".tntp", ".txt") or bool(_gmns_folder(path))


class Sources(Settings):
    network: File | None = None
    """A TNTP file, a GMNS folder or, in Python, a NetworkX graph."""
    links: tuple[Link, ...] = ()
    """In place of `network`: its links, written out."""
    nodes: tuple[Node, ...] = ()
    """With `links`: where their nodes are, and whether routes may pass through them."""
    city: City | None = None
    """In place of `network` and `trips`: a generated city."""
    trips: Annotated[Any, BeforeValidator(_file_or_table)] = None
    """A TNTP, CSV or OMX file, or a table such as { "1->2" = 400 }. By default the file beside the network."""
    node_file: File | None = None
    """Coordinates for a TNTP network, as TNTP, GeoJSON or CSV. By default the file beside the network."""
    columns: dict[str, str] = {}
    """Your own header for a column of the links, nodes or trips, such as { volume = "Ton" }; "" ignores a column."""
    through_zones: bool | None = None
    """Whether routes may pass through zones. By default as the files say, or else only at real junctions."""
    period: Label | None = None
    """For GMNS, the timeday_id or time_day whose rows of link_tod.csv apply."""
    matrix: str | None = None
    """Which matrix to read, where an OMX file has several."""
    lookup: str | None = None
    """Which zone ids to read, where an OMX file has several; "" numbers the zones from 1."""
    length_unit: str | None = None
    """For GMNS, in place of config.csv's: mile, km, metre or foot."""
    speed_unit: str | None = None
    """For GMNS, in place of config.csv's: mph, km/h or m/s."""
    time_unit: str | None = None
    """For reports: the unit of the links' times, such as "minutes". A city's and a GMNS network's are minutes."""
    currency: str | None = None
    """For reports: the unit of tolls, such as "dollars"."""
    toll_weight: NonNegative | None = None
    """The cost of one unit of the file's tolls. By default as its tags say, or else 0."""
    distance_weight: NonNegative | None = None
    """The cost of one unit of length. By default as the file's tags say, or else 0."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _spell_out_graph(cls, values: Any) -> Any:
        graph = values.get("network")
        if isinstance(graph, str | os.PathLike) or not hasattr(graph, "is_directed"):
            return values
        links, nodes = graph_lists(graph)
        return {key: value for key, value in values.items() if key != "network"} | {"links": links, "nodes": nodes}

    def read_network(self, drop_unreachable: bool) -> Network:
        if sum(map(bool, (self.network, self.links, self.city))) != 1:
            raise SettingError("network", "give exactly one of network (a file or folder), links and city")
        folder = self.network and _gmns_folder(self.network)
        for key, applies in (
            ("length_unit", folder),
            ("speed_unit", folder),
            ("period", folder),
            ("time_unit", not (folder or self.city) or self.time_unit == "minutes"),
            ("nodes", self.links),
            ("node_file", self.network and not folder),
        ):
            if getattr(self, key) and not applies:
                raise SettingError(key, "does not apply to this kind of network; leave it out")
        if folder:
            roads, trips = self._read_gmns(folder)
        else:
            roads, trips = self._read_tntp(self.network) if self.network else self._written_out()
            if self.through_zones is not None:
                is_zone = np.isin(np.arange(len(roads.nodes)), [roads.zones.get(zone, -1) for zone in trips.zones])
                roads = replace(roads, through=roads.through & ~is_zone | self.through_zones)
        time_unit = "minutes" if folder or self.city else self.time_unit or ""
        return make_network(
            replace(roads, time_unit=time_unit, currency=self.currency or ""),
            trips,
            toll_weight=self.toll_weight,
            distance_weight=self.distance_weight,
            drop_unreachable=drop_unreachable,
        )

    @property
    def _headers(self) -> dict[str, str]:
        return {name.lower(): header for name, header in self.columns.items()}

    def _check_columns(self, trips: Path | None, others: Sequence[str] = ()) -> None:
        if not self.columns:
            return
        from hedgerow.formats.spreadsheet import check_names

        trips = None if isinstance(self.trips, dict) else self.trips or trips
        if not (known := [*(DEMAND_COLUMNS if trips and csv_stem(trips) else ()), *others]):
            raise SettingError("columns", "only CSV and GeoJSON files have columns to name; leave it out")
        check_names(self.columns, known)

    def _written_out(self) -> tuple[Roads, Trips]:
        self._check_columns(None)
        if self.city is None:
            return listed_roads(self.links, self.nodes), self._read_trips(None)
        roads, trips = self.city.build()
        return roads, trips if self.trips is None else self._read_trips(None)

    def _read_gmns(self, folder: Path) -> tuple[Roads, Trips]:
        from hedgerow.games.routing.formats.gmns import read_gmns
        from hedgerow.games.routing.formats.gmns_tables import COLUMNS

        beside = csv_named(folder, "demand") or file_named(folder, "demand.omx")
        self._check_columns(beside, [column.name for column in (*COLUMNS["node"], *COLUMNS["link"])])
        trips, units = self._read_trips(beside), (self.length_unit, self.speed_unit)
        roads = read_gmns(
            folder, trips, *units, through_zones=self.through_zones, period=self.period, headers=self._headers
        )
        return roads, trips

    def _read_tntp(self, path: Path) -> tuple[Roads, Trips]:
        if path.is_dir():
            found = tntp.networks_in(path)
            if len(found) != 1:
                names = ", ".join(file.name for file in found) or "neither link.csv nor a *_net.tntp file"
                raise InputError(f"{path}: holds {names}; give a GMNS folder or one TNTP network file")
            path = found[0]
        roads, places = tntp.read_network(path), self.node_file or nodes_beside(path)
        self._check_columns(None, NODE_COLUMNS if places and (csv_stem(places) or is_geojson(places)) else ())
        if places:
            try:
                roads = replace(roads, coordinates=read_coordinates(places, roads.nodes, self._headers))
            except InputError as error:
                if self.node_file:
                    raise
                note = f"No map is drawn: {error}".replace(str(places), places.name)
                roads = replace(roads, notes=(*roads.notes, note))
        return roads, self._read_trips(tntp.beside_baseline(path, "trip"))

    def _read_trips(self, beside: Path | None) -> Trips:
        if isinstance(self.trips, dict):
            ends = [pair.split(ARROW) for pair in self.trips]
            if wrong := [pair for pair in self.trips if pair.count(ARROW) != 1]:
                raise SettingError("trips", f'name each pair by its zones, such as "1{ARROW}2"; got "{wrong[0]}"')
            volume = np.array(list(self.trips.values()), float)
            return trips_between("trips", [pair[0] for pair in ends], [pair[1] for pair in ends], volume)
        path = self.trips or beside
        if path is None:
            where = f"no one trips file lies beside {self.network}" if self.network else "this key is required"
            raise SettingError("trips", f'{where}; give a TNTP, CSV or OMX file, or a table such as {{ "1->2" = 400 }}')
        return read_demand(path, self.matrix, self.lookup, self._headers)
