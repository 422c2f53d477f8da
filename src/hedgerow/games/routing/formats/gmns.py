"""GMNS folders, read into roads whose times are in minutes."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from hedgerow.errors import InputError, choices
from hedgerow.formats.cells import csv_named
from hedgerow.games.routing.formats.gmns_access import apply_period, open_to_cars
from hedgerow.games.routing.formats.gmns_tables import Table
from hedgerow.games.routing.formats.gmns_zones import find_centroids, zone_nodes
from hedgerow.games.routing.formats.roads import USUAL_B, USUAL_POWER, Roads, Trips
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
_EARTH_RADIUS = 6_371_000
_UNREAD = {
    "movement": "every turn is allowed, at no cost",
    "segment": "each link is the same along its length",
    "lane_tod": "lanes are the same all day",
    "segment_tod": "segments are the same all day",
}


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


def _winding(metres: Floats, ends: tuple[Floats, Floats]) -> float:
    """The median link's length over the distance between its nodes, if those are longitudes and latitudes."""
    straight = _crow_flight(*ends)
    known = (straight > 0) & (metres > 0)
    return float(np.median(metres[known] / straight[known])) if known.any() else np.nan


def _free_times(
    links: Table, needed: Flags, ends: tuple[Floats, Floats], stated: tuple[str | None, str | None], from_osm: bool
) -> Floats:
    """Minutes at free flow: as given, or else length over speed in units that have passed a check."""
    given, length, speed, miles, mph = map(
        links.numbers, ("VDF_fftt", "length", "free_speed", "VDF_length_mi", "VDF_free_speed_mph")
    )
    given = np.where(np.isnan(given), 60 * miles / np.where(mph > 0, mph, np.nan), given)
    given = np.where(np.isnan(given) & (length == 0), 0, given)
    derived = np.isnan(given) & needed
    if not derived.any():
        return given
    links.refuse(derived & ~(length >= 0), "length", "zero or more, unless VDF_fftt gives the time")
    links.refuse(derived & ~(speed > 0), "free_speed", "positive, unless VDF_fftt gives the time")
    length_unit, speed_unit = stated
    folder, chosen = links.path.parent, length_unit is not None
    config = {}
    if csv_named(folder, "config"):
        config = next(Table(folder, "config", []).frame.iter_rows(named=True), {})
    length_unit = _unit(length_unit or config.get("long_length"), METRES, "length_unit" if chosen else "config.csv")
    speed_unit = _unit(speed_unit or config.get("speed"), METRES_AN_HOUR, "speed_unit" if speed_unit else "config.csv")
    winding = _winding(np.where(derived, length, 0), ends)
    if length_unit is None and 0.8 < winding < 1.55:
        # Only metres match the coordinates. Beside them, osm2gmns writes km/h.
        length_unit, speed_unit = "metre", speed_unit or ("km/h" if from_osm else None)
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
    if not chosen:
        advice = f"The units look inconsistent: set length_unit ({', '.join(METRES)}) and speed_unit to the true ones"
        middle = float(np.median(minutes[derived]))
        if not 0.002 < middle < (15 if derived.sum() >= 50 else 60):
            typical = f"the median link, of length {np.median(length[derived]):g}, takes {middle:.3g} minutes"
            raise InputError(f"{links.path}: with {units}, {typical}. {advice}")
        if length_unit and "4326" in (config.get("crs") or ""):
            winding *= METRES[length_unit]
            if winding <= 0.8 or winding >= 1.55:
                typical = f"the median link is {winding:.3g} times as long as the distance between its nodes"
                raise InputError(f"{links.path}: with {units}, {typical}. {advice}")
    links.notes.append(f"Free-flow times are length / free_speed in minutes, with {units}")
    return minutes


def _two_way(links: Table) -> Flags:
    yes, no = (links.matches("directed", word) for word in (r"^(true|t|yes|y|1(\.0)?)$", r"^(false|f|no|n|0(\.0)?)$"))
    blank = links.frame["directed"].is_null().to_numpy()
    links.refuse(~(yes | no | blank), "directed", "true or false")
    links.note_assumed("directed", blank, "one-way")
    return no


def _link_columns(links: Table, time: Floats) -> dict[str, Floats]:
    for_cars = np.isfinite(time)
    b, power = links.filled("VDF_alpha", USUAL_B, for_cars), links.filled("VDF_beta", USUAL_POWER, for_cars)
    whole, peak, toll = links.numbers("VDF_cap"), links.filled("VDF_plf", 1, False), links.filled("VDF_toll", 0, False)
    lanes = links.filled("lanes", 1, np.isnan(whole) & for_cars)
    capacity = np.where(np.isnan(whole), links.numbers("capacity") * lanes, whole)
    congests = for_cars & (b * power > 0) & (time > 0)
    links.refuse(np.isnan(capacity) & congests, "capacity", "given, per lane")
    links.refuse((peak <= 0) & congests, "VDF_plf", "positive")
    reverse = links.numbers("capacity_ba") * lanes
    return {
        "time": time,
        "b": b,
        "power": power,
        "capacity": np.nan_to_num(capacity * peak),
        "length": links.numbers("length"),
        "toll": np.where(toll != 0, toll, links.filled("toll", 0, False)),
        "reverse": np.nan_to_num(np.where(np.isnan(reverse), capacity, reverse) * peak),
    }


def _zones(
    nodes: Table, trips: Trips, through_zones: bool | None, tail: Ints, head: Ints, connector: Flags
) -> tuple[dict[str, list[int]], Flags]:
    """Each zone's nodes, and the nodes that routes may not cross."""
    marked, ids = nodes.matches("node_type", "^centroid$").copy(), nodes.labels("node_id")
    zones, by_node = zone_nodes(nodes, marked, trips.zones)
    whole, named = np.zeros((2, len(ids)), bool)
    own = [name for name, zone in zip(ids, nodes.labels("zone_id"), strict=True) if name == zone]
    for zone in [*trips.zones, *own] if by_node else zones:
        if len(inside := zones[zone]) == 1:
            whole[inside], named[inside] = True, ids[inside[0]] == zone
        else:
            marked[inside] = False
    if through_zones is not None:
        return zones, (whole | marked) & (not through_zones)
    if marked.any() and not marked.all():
        return zones, marked
    centroid = find_centroids(nodes, whole, named, tail, head, connector)
    found = f"{centroid.sum():,} of the zones are taken for centroids, which routes may not cross"
    found = found if centroid.any() else "The zones are taken for real junctions, which routes may cross"
    nodes.notes.append(f"{found}: `through_zones` overrides this")
    return zones, centroid


def read_gmns(
    folder: Path,
    trips: Trips,
    length_unit: str | None = None,
    speed_unit: str | None = None,
    *,
    through_zones: bool | None = None,
    period: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> Roads:
    """Read a folder for the zones that `trips` uses. `headers` names the columns of node.csv and link.csv.

    The file's links come first, then the way back on those that are not directed, then any connectors.
    """
    notes = [f"{name}.csv is not read: {result}" for name, result in _UNREAD.items() if csv_named(folder, name)]
    nodes, links = (Table(folder, name, notes, headers) for name in ("node", "link"))
    apply_period(links, period)
    ids = nodes.labels("node_id")
    nodes.refuse(~pl.Series(ids, dtype=pl.String).is_first_distinct().to_numpy(), "node_id", "used once")
    index = {name: node for node, name in enumerate(ids)}

    def link_ends(column: str) -> Ints:
        found = np.array([index.get(name, -1) for name in links.labels(column)], np.int64)
        links.refuse(found < 0, column, f"a node_id in {nodes.path.name}")
        return found

    tail, head = link_ends("from_node_id"), link_ends("to_node_id")
    places = np.column_stack([nodes.numbers("x_coord"), nodes.numbers("y_coord")])
    for_cars, from_osm = open_to_cars(links), nodes.frame["osm_node_id"].is_not_null().any()
    time = _free_times(links, for_cars, (places[tail], places[head]), (length_unit, speed_unit), from_osm)
    columns = _link_columns(links, np.where(for_cars, time, np.inf))
    connector = (time == 0) | links.of_type("connector|centroid")
    members, centroid = _zones(nodes, trips, through_zones, tail[for_cars], head[for_cars], connector[for_cars])
    back = np.flatnonzero(_two_way(links))
    names = [name or str(row) for row, name in enumerate(links.labels("link_id"), 1)]
    names += [f"{names[link]} back" for link in back]
    reverse = columns.pop("reverse")
    columns = {
        key: np.append(values, (reverse if key == "capacity" else values)[back]) for key, values in columns.items()
    }
    tails, heads = [*tail, *head[back]], [*head, *tail[back]]
    zones, centres = {}, []
    for zone, inside in members.items():
        zones[zone] = inside[0]
        if len(inside) > 1:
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
        time_unit="",
        currency="",
        notes=tuple(notes),
        delay=np.zeros(len(tails)),
        **{key: np.pad(values, (0, len(tails) - len(values))) for key, values in columns.items()},
    )
