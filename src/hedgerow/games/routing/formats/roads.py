"""What every road format is read into: links between labelled nodes, and trips between labelled zones."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from hedgerow.errors import InputError
from hedgerow.numerics.arrays import Flags, Floats, Ints

Item = TypeVar("Item")

USUAL_B, USUAL_POWER = 0.15, 4.0
_MOST_TRIPS = 1e100
LINK_NUMBERS = ("time", "capacity", "b", "delay", "power", "length", "toll")


@dataclass(frozen=True, eq=False)
class Roads:
    """One-way links in file order. At flow x a link takes `time + (time * b + delay) * (x / capacity) ** power`.

    An infinite `time` marks a closed link. Routes may start or end at a node that is not `through`, but never cross
    it. `zones` gives the node of each label that a trip table may use. `notes` lists what the reader assumed.
    A `length` is NaN where the file gives none.
    """

    source: str
    nodes: list[str]
    through: Flags
    zones: Mapping[str, int]
    tail: Ints
    head: Ints
    time: Floats
    capacity: Floats
    b: Floats
    power: Floats
    delay: Floats
    length: Floats
    toll: Floats
    link_ids: list[str] | None = None
    coordinates: Floats | None = None
    toll_weight: float | None = None
    distance_weight: float | None = None
    notes: tuple[str, ...] = ()
    time_unit: str = ""
    currency: str = ""
    """For reports to show, and empty where unknown."""

    def __post_init__(self) -> None:
        if not len(self.tail):
            raise InputError(f"{self.source}: found no links; a network needs at least one")
        for name in LINK_NUMBERS:
            values = getattr(self, name)
            may_be_infinite = name in ("time", "capacity")
            wanted = "a number, zero or more" if may_be_infinite else "a finite number, zero or more"
            wrong = values < 0 if name == "length" else ~(values >= 0)
            self._refuse(wrong | (np.isinf(values) & (not may_be_infinite)), name, wanted)
        congests = ((self.b > 0) & (self.time > 0) | (self.delay > 0)) & (self.power > 0) & np.isfinite(self.time)
        self._refuse(congests & (self.capacity == 0), "capacity", "positive, or b = 0 for a constant time")

    def _refuse(self, wrong: Flags, name: str, wanted: str) -> None:
        if wrong.any():
            link = int(wrong.argmax())
            others = f" ({wrong.sum()} links have this fault)" if wrong.sum() > 1 else ""
            value = getattr(self, name)[link]
            raise InputError(f"{self.source}: {self.name(link)} has {name} {value:g}; it must be {wanted}{others}")

    def with_lengths(self, needed: bool) -> "Roads":
        """With 0 for the lengths that are not given. If they are `needed`, only connectors may lack them."""
        blank = np.isnan(self.length)
        if needed:
            wanted = "given, since distance_weight counts it"
            self._refuse(blank & (self.time > 0) & np.isfinite(self.time), "length", wanted)
        return replace(self, length=np.where(blank, 0, self.length)) if blank.any() else self

    def link_id(self, link: int) -> str:
        """The id that the file gives a link, or else its place in the file, counted from 1."""
        return self.link_ids[link] if self.link_ids else str(link + 1)

    def name(self, link: int) -> str:
        return f"link {self.link_id(link)} (from {self.nodes[self.tail[link]]} to {self.nodes[self.head[link]]})"


@dataclass(frozen=True, eq=False)
class Trips:
    """Rows of a trip table. `origin` and `destination` index `zones`."""

    source: str
    zones: list[str]
    origin: Ints
    destination: Ints
    volume: Floats
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        wrong = ~((self.volume >= 0) & (self.volume <= _MOST_TRIPS))
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(
                f"{self.source}: the demand from {self.zones[self.origin[row]]} to {self.zones[self.destination[row]]} "
                f"is {self.volume[row]:g}; it must be a number from 0 to {_MOST_TRIPS:g}"
            )


def label(value: object) -> str:
    """An id as text, so that 7, 7.0 and "7" name the same thing."""
    text = str(value).strip()
    whole, point, fraction = text.partition(".")
    return whole if point and whole.lstrip("-").isdecimal() and not fraction.strip("0") else text


def file_named(folder: Path, name: str) -> Path | None:
    """The file in a folder that has this name in any letter case."""
    return next((file for file in sorted(folder.iterdir()) if file.name.lower() == name), None)


def trips_between(source: str, origins: list[str], destinations: list[str], volume: Floats) -> Trips:
    """A trip table from its three columns."""
    zones: dict[str, int] = {}
    index = {text: zones.setdefault(label(text), len(zones)) for text in dict.fromkeys([*origins, *destinations])}
    origin, destination = (np.array([index[zone] for zone in end], np.int64) for end in (origins, destinations))
    return Trips(source, list(zones), origin, destination, volume)


def joined(tables: Sequence[Trips]) -> Trips:
    """The rows of several trip tables as one."""
    if len(tables) == 1:
        return tables[0]
    zones = {zone: place for place, zone in enumerate(dict.fromkeys(zone for each in tables for zone in each.zones))}
    places = [np.array([zones[zone] for zone in each.zones], np.int64) for each in tables]
    rows = [(own[each.origin], own[each.destination], each.volume) for own, each in zip(places, tables, strict=True)]
    origin, destination, volume = map(np.concatenate, zip(*rows, strict=True))
    return Trips(tables[0].source, list(zones), origin, destination, volume)


def repeats_numbered(links: Iterable[Item]) -> list[tuple[Item, int]]:
    """Each link with the number of equal ones before it, which tells parallel roads apart."""
    seen: dict[Item, int] = {}
    numbered = []
    for link in links:
        seen[link] = seen.get(link, -1) + 1
        numbered.append((link, seen[link]))
    return numbered
