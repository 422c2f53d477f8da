"""GMNS folders: node.csv, link.csv and an optional config.csv. Times come out in minutes."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from hedgerow.errors import InputError, choices
from hedgerow.formats.roads import USUAL_B, USUAL_POWER, Roads, Trips, file_named, label
from hedgerow.formats.spreadsheet import Column, read_columns, refuse_rows
from hedgerow.numerics.arrays import Flags, Floats, Ints

METRES = {"mile": 1609.344, "km": 1000.0, "metre": 1.0, "foot": 0.3048}
METRES_AN_HOUR = {"mph": 1609.344, "km/h": 1000.0, "m/s": 3600.0}
_SPELLINGS = {
    "mile": r"mi(les?)?",
    "km": r"km|kilomet(er|re)s?",
    "metre": r"m|met(er|re)s?",
    "foot": r"ft|foot|feet",
    "mph": r"mph|mi/h",
    "km/h": r"kph|kmp?h|km/hr?",
    "m/s": r"m/s|mps",
}
_NOT_CARS = r"^(\W*(walk|ped|pedestrian|bike|bicycle|bus|transit|rail|tram|none)\W*)+$"
_EARTH_RADIUS = 6_371_000


def _optional(name: str, *aliases: str, text: bool = False) -> Column:
    return Column(name, "text" if text else "number", aliases, required=False, blanks=True)


_NODE = (
    Column("node_id", "text"),
    *(_optional(name, text=True) for name in ("zone_id", "node_type")),
    *(_optional(f"{axis}_coord", axis) for axis in "xy"),
)
_LINK = (
    *(Column(name, "text") for name in ("from_node_id", "to_node_id")),
    *(_optional(name, text=True) for name in ("link_id", "directed", "allowed_uses")),
    *(_optional(name) for name in ("length", "free_speed", "lanes", "toll")),
    *(_optional(f"VDF_{name}", f"VDF_{name}1") for name in ("fftt", "cap", "alpha", "beta")),
    _optional("capacity", "capacity_ab"),
    _optional("capacity_ba", "reverse_capacity"),
)
_CONFIG = tuple(_optional(name, text=True) for name in ("dataset_name", "long_length", "speed", "crs"))


class _Table:
    """A file's rows, in which an absent column reads as a blank one."""

    def __init__(self, folder: Path, name: str, columns: tuple[Column, ...], notes: list[str]) -> None:
        path = file_named(folder, name)
        if path is None:
            raise InputError(f"{folder}: found no {name}; a GMNS folder holds node.csv and link.csv")
        frame = read_columns(path, columns)
        absent = {
            column.name: pl.lit(None, pl.String if column.kind == "text" else pl.Float64)
            for column in columns
            if column.name not in frame.columns
        }
        self.path, self.frame, self.notes = path, frame.with_columns(**absent), notes

    def numbers(self, name: str) -> Floats:
        return self.frame[name].to_numpy().astype(float)

    def labels(self, name: str) -> list[str]:
        return [label(cell) if cell else "" for cell in self.frame[name].to_list()]

    def refuse(self, wrong: Flags, name: str, wanted: str) -> None:
        refuse_rows(self.path, self.frame, pl.Series(wrong, dtype=pl.Boolean), name, wanted)

    def note_assumed(self, name: str, blank: Flags, value: object) -> None:
        if blank.any():
            links = "every link" if blank.all() else f"{blank.sum():,} of {len(blank):,} links"
            self.notes.append(f"{self.path.name} gives no {name} for {links}: {value} is assumed")

    def filled(self, name: str, default: float, needed: Flags | bool = True) -> Floats:
        values = self.numbers(name)
        self.note_assumed(name, np.isnan(values) & needed, f"{default:g}")
        return np.where(np.isnan(values), default, values)


def _unit(word: str | None, known: dict[str, float], where: str) -> str | None:
    if word is None:
        return None
    for unit in known:
        if re.fullmatch(_SPELLINGS[unit], word.strip().lower()):
            return unit
    raise InputError(f"{where}: unknown unit {word!r}; {choices(word, known)}")


def _crow_flight(start: Floats, end: Floats) -> Floats:
    """Metres between nearby points given as longitude and latitude."""
    east, north = np.radians(end - start).T
    return _EARTH_RADIUS * np.hypot(east * np.cos(np.radians(start[:, 1])), north)


def _free_times(
    links: _Table, needed: Flags, ends: tuple[Floats, Floats], length_unit: str | None, speed_unit: str | None
) -> Floats:
    """Minutes at free flow: as given, or else length over speed in units that have passed a check."""
    given, length, speed = (links.numbers(name) for name in ("VDF_fftt", "length", "free_speed"))
    derived = np.isnan(given) & needed
    if not derived.any():
        return given
    links.refuse(derived & ~(length >= 0), "length", "zero or more, unless VDF_fftt gives the time")
    links.refuse(derived & ~(speed > 0), "free_speed", "positive, unless VDF_fftt gives the time")
    folder, chosen = links.path.parent, length_unit is not None
    config = {}
    if file_named(folder, "config.csv"):
        config = next(_Table(folder, "config.csv", _CONFIG, []).frame.iter_rows(named=True), {})
    length_unit = _unit(length_unit or config.get("long_length"), METRES, "length_unit" if chosen else "config.csv")
    speed_unit = _unit(speed_unit or config.get("speed"), METRES_AN_HOUR, "speed_unit" if speed_unit else "config.csv")
    if length_unit and speed_unit:
        units, hours = f"lengths in {length_unit} and speeds in {speed_unit}", METRES[length_unit]
        hours /= METRES_AN_HOUR[speed_unit]
    elif length_unit in ("foot", "metre") or speed_unit == "m/s":
        raise InputError(
            f"{folder}: only the unit {length_unit or speed_unit} is known; set length_unit and speed_unit"
        )
    else:
        units, hours = "lengths and hourly speeds assumed to share a unit", 1.0
    minutes = np.where(derived, 60 * hours * length / np.where(derived, speed, 1), given)
    roads = derived & (length > 0)
    if not chosen and roads.any():
        advice = f"The units look inconsistent: set length_unit ({', '.join(METRES)}) and speed_unit to the true ones"
        middle = float(np.median(minutes[roads]))
        if not 0.002 < middle < (15 if roads.sum() >= 50 else 60):
            typical = f"the median link, of length {np.median(length[roads]):g}, takes {middle:.3g} minutes"
            raise InputError(f"{links.path}: with {units}, {typical}. {advice}")
        if length_unit and "4326" in (config.get("crs") or ""):
            straight = _crow_flight(*ends)
            roads &= straight > 0
            winding = np.median(length[roads] * METRES[length_unit] / straight[roads]) if roads.any() else 1
            if not 0.8 < winding < 1.55:
                typical = f"the median link is {winding:.3g} times as long as the distance between its nodes"
                raise InputError(f"{links.path}: with {units}, {typical}. {advice}")
    links.notes.append(f"Free-flow times are length / free_speed in minutes, with {units}")
    return minutes


def _two_way(links: _Table) -> Flags:
    words = links.frame["directed"].str.to_lowercase()
    yes, no = (
        words.str.contains(word).fill_null(False).to_numpy()
        for word in (r"^(true|t|yes|y|1(\.0)?)$", r"^(false|f|no|n|0(\.0)?)$")
    )
    blank = words.is_null().to_numpy()
    links.refuse(~(yes | no | blank), "directed", "true or false")
    links.note_assumed("directed", blank, "one-way")
    return no


def _link_columns(
    links: _Table, ends: tuple[Floats, Floats], units: tuple[str | None, str | None]
) -> dict[str, Floats]:
    for_cars = ~links.frame["allowed_uses"].str.to_lowercase().str.contains(_NOT_CARS).fill_null(False).to_numpy()
    time = np.where(for_cars, _free_times(links, for_cars, ends, *units), np.inf)
    b, power = links.filled("VDF_alpha", USUAL_B), links.filled("VDF_beta", USUAL_POWER)
    whole = links.numbers("VDF_cap")
    lanes = links.filled("lanes", 1, np.isnan(whole) & for_cars)
    capacity = np.where(np.isnan(whole), links.numbers("capacity") * lanes, whole)
    links.refuse(np.isnan(capacity) & for_cars & (b * power > 0) & (time > 0), "capacity", "given, per lane")
    reverse = links.numbers("capacity_ba") * lanes
    return {
        "time": time,
        "b": b,
        "power": power,
        "capacity": np.nan_to_num(capacity),
        "length": links.filled("length", 0),
        "toll": links.filled("toll", 0),
        "reverse": np.nan_to_num(np.where(np.isnan(reverse), capacity, reverse)),
    }


def _zone_nodes(nodes: _Table, centroid: Flags, wanted: list[str]) -> dict[str, list[int]]:
    """The nodes at which each zone's trips begin and end."""
    ids = nodes.labels("node_id")
    members: dict[str, list[int]] = {}
    no_zone = {"", "0"} - set(wanted)
    for node, zone in enumerate(nodes.labels("zone_id")):
        if zone not in no_zone:
            members.setdefault(zone, []).append(node)
    if not members.keys() >= set(wanted) and set(ids) >= set(wanted):
        missing = next(zone for zone in wanted if zone not in members)
        clash = [zone for zone in wanted if zone in members and zone not in [ids[node] for node in members[zone]]]
        if len(clash) > len(wanted) // 20:
            raise InputError(f"{nodes.path}: demand uses zone {missing}, but no node has that zone_id; give it to one")
        nodes.notes.append(f"Demand is matched to node_id, since {missing} is no node's zone_id")
        return {name: [node] for node, name in enumerate(ids)}
    return {
        zone: [node for node in inside if centroid[node]] or [node for node in inside if ids[node] == zone] or inside
        for zone, inside in members.items()
    }


def read_gmns(folder: Path, trips: Trips, length_unit: str | None = None, speed_unit: str | None = None) -> Roads:
    """Read a folder for the zones that `trips` uses.

    The file's links come first, then the way back on those that are not directed, then any connectors.
    """
    notes: list[str] = []
    nodes, links = _Table(folder, "node.csv", _NODE, notes), _Table(folder, "link.csv", _LINK, notes)
    ids = nodes.labels("node_id")
    nodes.refuse(~pl.Series(ids, dtype=pl.String).is_first_distinct().to_numpy(), "node_id", "used once")
    index = {name: node for node, name in enumerate(ids)}

    def link_ends(column: str) -> Ints:
        found = np.array([index.get(name, -1) for name in links.labels(column)], np.int64)
        links.refuse(found < 0, column, f"a node_id in {nodes.path.name}")
        return found

    tail, head = link_ends("from_node_id"), link_ends("to_node_id")
    places = np.column_stack([nodes.numbers("x_coord"), nodes.numbers("y_coord")])
    columns = _link_columns(links, (places[tail], places[head]), (length_unit, speed_unit))
    back = np.flatnonzero(_two_way(links))
    names = [name or str(row) for row, name in enumerate(links.labels("link_id"), 1)]
    names += [f"{names[link]} back" for link in back]
    reverse = columns.pop("reverse")
    columns = {
        key: np.append(values, (reverse if key == "capacity" else values)[back]) for key, values in columns.items()
    }
    tails, heads = [*tail, *head[back]], [*head, *tail[back]]
    centroid = np.array([kind.lower() == "centroid" for kind in nodes.labels("node_type")], bool)
    if not centroid.any():
        notes.append("No node has the node_type centroid, so routes may pass through every node")
    zones, centres = {}, []
    for zone, inside in _zone_nodes(nodes, centroid, trips.zones).items():
        zones[zone] = inside[0]
        if len(inside) > 1:
            centroid[inside] = False
            zones[zone] = centre = len(ids)
            ids.append(f"zone {zone}")
            centres.append(places[inside].mean(axis=0))
            tails += [centre] * len(inside) + inside
            heads += inside + [centre] * len(inside)
            names += [f"zone {zone} {way} {ids[node]}" for way in ("to", "from") for node in inside]
    if centres:
        notes.append(f"{len(centres):,} of the zones have several nodes: their trips start and end at the handiest")
    places = np.vstack([places, *centres])
    return Roads(
        source=str(links.path),
        nodes=ids,
        through=np.append(~centroid, np.zeros(len(centres), bool)),
        zones=zones,
        tail=np.array(tails, np.int64),
        head=np.array(heads, np.int64),
        link_ids=names,
        coordinates=None if np.isnan(places).all() else places,
        toll_weight=None,
        distance_weight=None,
        notes=tuple(notes),
        delay=np.zeros(len(tails)),
        **{key: np.pad(values, (0, len(tails) - len(values))) for key, values in columns.items()},
    )
