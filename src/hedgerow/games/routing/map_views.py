"""What a map can show: the links in one stage, or their change between two."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hedgerow.games.routing.formats.roads import repeats_numbered
from hedgerow.numerics.arrays import Flags, Floats, Ints

LABELLED_LINKS = 12
MARKS = {"closed": "#000000", "opened": "#007a3d", "tolled": "#8e24aa"}
"""The colour of each mark on a link."""
THINNEST = 0.12
"""The width of an empty link, as a share of the widest."""
_LOAD_COLOURS = ("#9ecae1", "#4292c6", "#f0c419", "#e6550d", "#7f0000")
_CHANGE_COLOURS = ("#08519c", "#6baed6", "#c8c8c8", "#fd8d3c", "#a63603")


class Units(NamedTuple):
    """Each is empty where it is unknown."""

    time: str = ""
    money: str = ""


def in_units(text: str, unit: str) -> str:
    return f"{text} ({unit})" if unit else text


@dataclass(frozen=True)
class LinkMap:
    """The `link_` variables of a result."""

    ids: list[str]
    tails: list[str]
    heads: list[str]
    ends: Floats | None
    """By link, end and axis, with the same scale on both axes."""

    @classmethod
    def of(cls, arrays: Any) -> "LinkMap":
        ids, tails, heads = (np.asarray(arrays[f"link_{name}"]).tolist() for name in ("id", "from", "to"))
        if "link_ends" not in arrays or not np.isfinite(np.asarray(arrays["link_ends"])).all(axis=(1, 2)).any():
            return cls(ids, tails, heads, None)
        ends = np.array(arrays["link_ends"], float)
        low, high = np.nanmin(ends, axis=(0, 1)), np.nanmax(ends, axis=(0, 1))
        ends = (ends - low) / ((high - low).max() or 1)
        if (high - low).max() < 3 and abs(low[0]) <= 180 and 5 < abs(low[1]) < 85:  # Degrees, by the look of it.
            ends[..., 0] *= np.cos(np.radians(low[1]))
        return cls(ids, tails, heads, ends)

    def name(self, link: int) -> str:
        return f"{self.ids[link]} ({self.tails[link]} to {self.heads[link]})"

    @property
    def are_few(self) -> bool:
        return len(self.ids) <= LABELLED_LINKS

    @functools.cached_property
    def placed(self) -> Flags:
        assert self.ends is not None
        return np.asarray(np.isfinite(self.ends).all(axis=(1, 2)))

    @functools.cached_property
    def sideways(self) -> Floats:
        """How far each link moves to its right, in widths, so that both directions and parallel links show."""
        assert self.ends is not None
        along, pairs = self.ends[:, 1] - self.ends[:, 0], list(zip(self.tails, self.heads, strict=True))
        right = along[:, ::-1] * [1, -1] / np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-300)
        rank = np.array([rank for _, rank in repeats_numbered(pairs)])
        two_way = not self.are_few or bool(set(pairs) & {pair[::-1] for pair in pairs})
        return np.asarray(right * (rank * (7 if self.are_few else 1.2) + 0.55 * two_way)[:, None])

    def nodes(self) -> dict[str, Floats]:
        assert self.ends is not None
        placed = np.flatnonzero(self.placed).tolist()
        return {
            names[link]: self.ends[link, end] for link in placed for end, names in enumerate((self.tails, self.heads))
        }


@dataclass(frozen=True)
class Stage:
    """The links under one set of conditions. A figure is NaN where it is unknown."""

    name: str
    flow: Floats
    cost: Floats
    capacity: Floats
    closed: Flags
    toll: Floats
    classes: Mapping[str, Floats] = field(default_factory=dict)
    """Each class's vehicles."""

    @functools.cached_property
    def use(self) -> Floats:
        limited = (self.capacity > 0) & np.isfinite(self.capacity)
        return np.where(np.isnan(self.capacity), np.nan, self.flow / np.where(limited, self.capacity, np.inf))


class Change(NamedTuple):
    name: str
    before: Stage
    after: Stage
    sides: tuple[str, str] = ("before", "after")


@dataclass(frozen=True)
class View:
    """A link's width shows its `amount`, whatever the sign, and its colour shows its `shade`."""

    name: str
    amount: Floats
    most: float
    shade: Floats
    limits: tuple[float, float]
    colours: Sequence[str]
    legend: str
    marks: Mapping[str, Ints]
    figures: Mapping[str, Floats]
    """What a link shows under the mouse."""

    @property
    def is_signed(self) -> bool:
        return self.limits[0] < 0

    def colour_map(self) -> Any:
        from matplotlib.colors import LinearSegmentedColormap

        return LinearSegmentedColormap.from_list("", list(self.colours)).with_extremes(bad="gray")


def _marks(stage: Stage, was_closed: Flags) -> dict[str, Ints]:
    flags = stage.closed, was_closed & ~stage.closed, (stage.toll > 0) & ~stage.closed
    return dict(zip(MARKS, map(np.flatnonzero, flags), strict=True))


def _known(figures: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name: values for name, values in figures.items() if np.isfinite(values).any()}


def _tolls(stage: Stage, units: Units) -> dict[str, Floats]:
    return {in_units("Toll", units.money): stage.toll} if stage.toll.any() else {}


def load_views(stages: Sequence[Stage], units: Units) -> list[View]:
    """All on one scale, so that they can be compared."""
    most = max(float(stage.flow.max()) for stage in stages) or 1.0
    limits = 0, max(1.2, *(float(np.percentile(np.nan_to_num(stage.use), 98)) for stage in stages))
    views = []
    for stage in stages:
        figures = {"Flow": stage.flow, **{f"Vehicles of {name}": each for name, each in stage.classes.items()}}
        figures |= {"Capacity": stage.capacity, "Flow / capacity": stage.use, in_units("Cost", units.time): stage.cost}
        shown = _marks(stage, stage.closed), _known(figures | _tolls(stage, units))
        views.append(View(stage.name, stage.flow, most, stage.use, limits, _LOAD_COLOURS, "flow / capacity", *shown))
    return views


def change_view(change: Change, units: Units) -> View:
    name, before, after, (one, other) = change
    moved = after.flow - before.flow
    # On a large network, the few links that change most would leave the diversion too faint to see.
    most = max(float(np.quantile(np.abs(moved), 0.998, method="higher")), float(np.abs(moved).max()) / 4) or 1.0
    figures = {"Change in flow": moved, f"Flow {one}": before.flow, f"Flow {other}": after.flow}
    figures |= {in_units(f"Cost {one}", units.time): before.cost, in_units(f"Cost {other}", units.time): after.cost}
    shown = _marks(after, before.closed), _known(figures | _tolls(after, units))
    return View(name, moved, most, moved, (-most, most), _CHANGE_COLOURS, "change in flow", *shown)


def widest(links: Any) -> Any:
    """In points, with so many links in sight."""
    return np.clip(45 / np.maximum(links, 1) ** 0.36, 2.2, 7)
