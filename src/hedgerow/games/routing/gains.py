"""Who gains and who loses from a change to the roads."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from hedgerow.games.routing.map_views import Units, in_units
from hedgerow.report.blocks import Table, number

Totals = Mapping[str, Any]
_PER_TRIP = "A trip's cost counts its tolls at the class's value of time."


def signed(value: float | None, error: float | None = None) -> str:
    return "+" * (value is not None and value > 0) + number(value, error)


def class_blocks(totals: Totals, units: Units, when: str) -> Iterator[Table]:
    if classes := totals.get("classes"):
        keys = ("trips", "cost_per_trip", "tolls_paid")
        rows = [(name, *(number(each[key]) for key in keys)) for name, each in classes.items()]
        header = ("Class", "Trips", in_units("Cost of a trip", units.time), in_units("Tolls paid", units.money))
        yield Table(f"By class, {when}", rows, header, _PER_TRIP)


def _gain(without: Totals, after: Totals, value_of_time: float) -> float | None:
    """In money. Trips that come or go for any reason but their cost have no known worth."""
    if "consumer_surplus" in after:
        return float(after["consumer_surplus"] - without["consumer_surplus"])
    if not math.isclose(without["trips"], after["trips"], rel_tol=1e-9):
        return None
    return after["trips"] and float(without["cost_per_trip"] - after["cost_per_trip"]) * after["trips"] * value_of_time


def _groups(totals: Totals) -> Mapping[str, Totals]:
    """The classes, or else all drivers as one."""
    if "classes" in totals:
        return totals["classes"]
    paid = totals["cost"] + totals["tolls_paid"]
    return {"Drivers": {**totals, "cost_per_trip": paid / totals["trips"] if totals["trips"] else None}}


def gain_blocks(without: Totals, after: Totals, values_of_time: Mapping[str, float], units: Units) -> Iterator[Table]:
    """Shown where classes or demand curves put a value on time."""
    if "classes" not in after and "welfare" not in after:
        return
    rows, gains, others = [], [], _groups(without)
    for name, own in _groups(after).items():
        gains.append(_gain(others[name], own, values_of_time.get(name, 1)))
        pairs = ((number(others[name][key]), number(own[key])) for key in ("trips", "cost_per_trip"))
        rows.append((name, *(" to ".join(dict.fromkeys(pair)) for pair in pairs), signed(gains[-1])))
    revenue, known = after["tolls_paid"] - without["tolls_paid"], [gain for gain in gains if gain is not None]
    rows.append(("Toll revenue", "", "", signed(revenue)))
    note = f"Without the change and with it. {_PER_TRIP} "
    if len(known) == len(gains):
        rows.append(("Net benefit", "", "", signed(sum(known) + revenue)))
        note += "Net benefit adds the gains and the revenue, and leaves out the cost of the scheme itself."
    else:
        note += "No gain is given where the number of trips changes, since their worth is unknown."
    header = ("", "Trips", in_units("Cost of a trip", units.time), in_units("Gain", units.money))
    yield Table("Who gains and who loses", rows, header, note)
