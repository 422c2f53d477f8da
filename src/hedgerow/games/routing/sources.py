"""Where a routing game's roads and trips come from."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic
from pydantic import BeforeValidator

from hedgerow.errors import InputError
from hedgerow.formats import tntp
from hedgerow.formats.demand import read_demand
from hedgerow.formats.road_lists import Link, Node, graph_lists, listed_roads
from hedgerow.formats.roads import Roads, Trips, file_named, trips_between
from hedgerow.games.routing.city import City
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
        return path if file_named(path, "link.csv") else None
    return path.parent if path.name.lower() == "link.csv" else None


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
    """TNTP coordinates. By default the file beside the network."""
    matrix: str | None = None
    """Which matrix to read, where an OMX file has several."""
    lookup: str | None = None
    """Which zone ids to read, where an OMX file has several."""
    length_unit: str | None = None
    """For GMNS, in place of config.csv's: mile, km, metre or foot."""
    speed_unit: str | None = None
    """For GMNS, in place of config.csv's: mph, km/h or m/s."""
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
            ("nodes", self.links),
            ("node_file", self.network and not folder),
        ):
            if getattr(self, key) and not applies:
                raise SettingError(key, "does not apply to this kind of network; leave it out")
        if self.city:
            roads, trips = self.city.build()
            trips = trips if self.trips is None else self._read_trips(None)
        elif self.network is None:
            roads, trips = listed_roads(self.links, self.nodes), self._read_trips(None)
        elif folder:
            from hedgerow.formats.gmns import read_gmns

            trips = self._read_trips(file_named(folder, "demand.csv") or file_named(folder, "demand.omx"))
            roads = read_gmns(folder, trips, self.length_unit, self.speed_unit)
        else:
            roads, trips = self._read_tntp(self.network)
        return make_network(
            roads,
            trips,
            toll_weight=self.toll_weight,
            distance_weight=self.distance_weight,
            drop_unreachable=drop_unreachable,
        )

    def _read_tntp(self, path: Path) -> tuple[Roads, Trips]:
        if path.is_dir():
            found = tntp.networks_in(path)
            if len(found) != 1:
                names = ", ".join(file.name for file in found) or "neither link.csv nor a *_net.tntp file"
                raise InputError(f"{path}: holds {names}; give a GMNS folder or one TNTP network file")
            path = found[0]
        roads = tntp.read_network(path, self.node_file)
        if self.node_file is None and (beside := tntp.beside(path, "node")):
            try:
                roads = replace(roads, coordinates=tntp.read_coordinates(beside, roads.nodes))
            except InputError as error:
                roads = replace(
                    roads, notes=(*roads.notes, f"No map is drawn: {error}".replace(str(beside), beside.name))
                )
        return roads, self._read_trips(tntp.beside(path, "trip"))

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
        return read_demand(path, self.matrix, self.lookup)
