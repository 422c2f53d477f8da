"""Changes to the roads, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hedgerow.games.routing.map_views import LinkMap, Stage, Units
from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.report.blocks import counted, number

_NAMED_LINKS = 3
_SEEN_ON_LINKS = {"round", "closed", "added", "tolls", "cordon", "capacity", "capacity_scale"}


def _named(links: LinkMap, chosen: Flags) -> str:
    *others, last = which = np.flatnonzero(chosen).tolist()
    if len(which) > _NAMED_LINKS:
        return counted(len(which), "link")
    return (f"links {', '.join(map(links.name, others))} and " if others else "link ") + links.name(last)


def _span(values: Floats) -> str:
    return " to ".join(dict.fromkeys(map(number, (values.min(), values.max()))))


def link_changes(links: LinkMap, before: Stage, after: Stage, units: Units) -> Iterator[str]:
    """Sentences, such as "Closes link 28 (10 to 15)." """
    for verb, chosen in (("Closes", after.closed & ~before.closed), ("Opens", before.closed & ~after.closed)):
        if chosen.any():
            yield f"{verb} {_named(links, chosen)}."
    if (tolled := (after.toll != before.toll) & (after.toll > 0)).any():
        yield f"Sets a toll of {_span(after.toll[tolled])} {units.money}".strip() + f" on {_named(links, tolled)}."
    if (freed := (before.toll > 0) & (after.toll == 0)).any():
        yield f"Lifts the toll on {_named(links, freed)}."
    for verb, chosen in (("Cuts", after.capacity < before.capacity), ("Raises", after.capacity > before.capacity)):
        if chosen.any():
            yield f"{verb} the capacity of {_named(links, chosen)}; it is now {_span(after.capacity[chosen])}."


def other_changes(event: Mapping[str, Any]) -> Iterator[str]:
    """What an event sets that the links do not show."""
    for key, value in event.items():
        if key in _SEEN_ON_LINKS or value is None:
            continue
        if key == "marginal_tolls":
            yield "Charges each trip the delay that it causes others." if value else "Ends the charge for delay."
        elif key == "demand_scale":
            yield f"Sets demand to {number(100 * value)}% of the trip table."
        elif key == "demand":
            yield f"Sets the trips of {counted(len(value), 'pair')}." if value else "Restores the trip table."
        elif key == "turnover":
            yield f"Replaces {number(100 * value)}% of drivers a round."
        else:
            yield f"Changes `{key}`."
