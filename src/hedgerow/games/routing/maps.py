"""Maps of link loads, and of their change against a baseline."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.games.routing.formats.roads import repeats_numbered
from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.report.blocks import Block, Plot, Table, number

_LABELLED_LINKS, _VECTOR_LINKS, _LISTED_LINKS = 12, 1000, 8
_LOAD_COLOURS = ["#9ecae1", "#4292c6", "#f0c419", "#e6550d", "#7f0000"]
_CHANGE_COLOURS = ["#08519c", "#6baed6", "#d9d9d9", "#fd8d3c", "#a63603"]


@dataclass(frozen=True)
class LinkMap:
    """The `link_` variables of a result."""

    ids: list[str]
    tails: list[str]
    heads: list[str]
    capacity: Floats
    closed: Flags
    ends: Floats | None

    @classmethod
    def of(cls, arrays: Any) -> "LinkMap":
        ids, tails, heads = (np.asarray(arrays[f"link_{name}"]).tolist() for name in ("id", "from", "to"))
        ends = np.asarray(arrays["link_ends"]) if "link_ends" in arrays else None
        ends = ends if ends is not None and np.isfinite(ends).all(axis=(1, 2)).any() else None
        return cls(
            ids, tails, heads, np.asarray(arrays["link_capacity"]), np.asarray(arrays["link_closed"], bool), ends
        )

    def name(self, link: int) -> str:
        return f"{self.ids[link]} ({self.tails[link]} to {self.heads[link]})"

    def use(self, flows: Floats) -> Floats:
        return np.divide(flows, self.capacity, out=np.zeros(len(flows)), where=self.capacity > 0)

    @functools.cached_property
    def segments(self) -> Floats:
        """Each link moved to its right, so that both directions and parallel links show."""
        assert self.ends is not None
        ends = self.ends.copy()
        low, high = np.nanmin(ends, axis=(0, 1)), np.nanmax(ends, axis=(0, 1))
        if (high - low).max() < 3 and abs(low[0]) <= 180 and 5 < abs(low[1]) < 85:  # Degrees, by the look of it.
            ends[..., 0] *= np.cos(np.radians(low[1]))
        along = ends[:, 1] - ends[:, 0]
        right = along[:, ::-1] * [1, -1] / np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-300)
        rank = np.array([rank for _, rank in repeats_numbered(zip(self.tails, self.heads, strict=True))])
        few = len(ends) <= _LABELLED_LINKS
        two_way = bool(set(zip(self.tails, self.heads, strict=True)) & set(zip(self.heads, self.tails, strict=True)))
        lanes = rank * (10 if few else 2) + (two_way or not few)
        return ends + (right * (lanes * (high - low).max() * self.widest / 700)[:, None])[:, None]

    @property
    def widest(self) -> float:
        """In points."""
        return float(np.clip(45 / len(self.ids) ** 0.38, 1.4, 7))


def _draw(links: LinkMap, sizes: Floats, shades: Floats, scale: dict[str, Any], labels: list[str], figure: Any) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.colors import LinearSegmentedColormap

    axes, segments = figure.subplots(), links.segments
    placed = np.asarray(np.isfinite(segments).all(axis=(1, 2)))
    order = np.array([link for link in np.argsort(sizes, kind="stable") if placed[link]])
    lines = LineCollection(
        list(segments[order]),
        array=shades[order],
        cmap=LinearSegmentedColormap.from_list("", scale["colours"]),
        clim=scale["limits"],
        linewidths=links.widest * (0.12 + 0.88 * sizes[order] / (sizes.max() or 1)),
        capstyle="round",
        rasterized=len(order) > _VECTOR_LINKS,
    )
    axes.add_collection(lines)
    if (shut := links.closed & placed).any():
        axes.plot(*segments[shut].mean(axis=1).T, "x", color="black", markersize=6, label="closed")
        axes.legend(loc="lower left")
    if len(order) <= _LABELLED_LINKS:
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
        nodes: dict[str, Floats] = {}
        for link in order[::-1]:
            axes.text(*segments[link].T @ [0.42, 0.58], labels[link], ha="center", va="center", bbox=box)
            nodes |= {links.tails[link]: segments[link, 0], links.heads[link]: segments[link, 1]}
        for name, place in nodes.items():
            axes.text(*place, name[:20], ha="center", va="center", weight="bold", bbox=box)
    axes.margins(0.05)
    axes.autoscale_view()
    axes.set_aspect("equal", adjustable="datalim")
    axes.axis("off")
    figure.colorbar(lines, ax=axes, shrink=0.6, label=scale["label"], extend=scale["extend"])


def _height(links: LinkMap) -> float:
    return 3.4 if len(links.ids) <= _LABELLED_LINKS else 6.6


def load_blocks(links: LinkMap, flows: Floats, what: str) -> Iterator[Block]:
    use = links.use(flows)
    if links.ends is not None:
        top = float(np.clip(np.percentile(use, 98), 1.2, None))
        scale = {"colours": _LOAD_COLOURS, "limits": (0, top), "label": "flow / capacity", "extend": "max"}
        draw = functools.partial(_draw, links, flows, use, scale, [f"{flow:,.0f}" for flow in flows[:_LABELLED_LINKS]])
        note = f"{what}. Width shows flow, up to {number(flows.max())}. Each direction is drawn on its right."
        yield Plot("Link loads", draw, note, _height(links))
    rows = [
        (links.name(link), number(flows[link]), f"{use[link]:.2f}" if use[link] else "")
        for link in np.argsort(-flows, kind="stable")[:5]
    ]
    yield Table("Busiest links", rows, ("Link", "Flow", "Flow / capacity"), f"{what}.")


def change_blocks(links: LinkMap, before: Floats, after: Floats, what: str) -> Iterator[Block]:
    change = after - before
    most = float(np.abs(change).max()) or 1.0
    if links.ends is not None:
        scale = {"colours": _CHANGE_COLOURS, "limits": (-most, most), "label": "change in flow", "extend": "neither"}
        labels = [f"{value:+,.0f}" for value in change[:_LABELLED_LINKS]]
        draw = functools.partial(_draw, links, np.abs(change), change, scale, labels)
        yield Plot(
            "Change in link loads", draw, f"{what}. Orange links gained traffic and blue ones lost it.", _height(links)
        )
    rows = [
        (links.name(link), number(before[link]), number(after[link]), number(change[link]))
        for link in np.argsort(-np.abs(change), kind="stable")[:_LISTED_LINKS]
    ]
    yield Table("Largest changes in flow", rows, ("Link", "Before", "After", "Change"), f"{what}.")
