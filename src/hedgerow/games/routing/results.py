"""What a routing run keeps beyond its time series: flows by link, and how each event played out."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hedgerow.core.game import Variable
from hedgerow.errors import InputError
from hedgerow.games.routing.formats.flows import write_flows
from hedgerow.games.routing.formats.roads import repeats_numbered
from hedgerow.games.routing.network import Network, link_labels
from hedgerow.games.routing.traffic import BENEFIT, COST, MADE, TOLLS, TOTALS
from hedgerow.numerics.arrays import Floats

SAMPLED_GAP = 1e-7
"""To which the equilibrium and optimum are solved when the drivers keep changing."""
_NOTABLE_SHARE = 0.002


def link_variables(network: Network) -> dict[str, Variable]:
    """The links as they stand at the end of a run."""
    roads = network.roads
    columns = dict(zip(("id", "from", "to"), map(np.array, link_labels(roads)), strict=True))
    columns |= {"capacity": roads.capacity, "closed": network.closed | np.isinf(roads.time)}
    variables: dict[str, Variable] = {f"link_{name}": (("link",), values) for name, values in columns.items()}
    if roads.coordinates is not None:
        ends = np.stack([roads.coordinates[roads.tail], roads.coordinates[roads.head]], axis=1)
        variables["link_ends"] = ("link", "link_end", "axis"), ends
    return variables


def link_history(networks: list[Network]) -> dict[str, Variable]:
    """The links at first and after each event, and the units of time and of tolls."""
    columns = {
        "closed": [network.closed | np.isinf(network.roads.time) for network in networks],
        "toll": [network.tolls for network in networks],
        "capacity": [network.roads.capacity for network in networks],
    }
    roads = networks[0].roads
    history = {f"history_{name}": (("events_past", "link"), np.array(rows)) for name, rows in columns.items()}
    return {**history, "units": (("unit",), np.array([roads.time_unit, roads.currency]))}


def event_notes(networks: list[Network], rounds: Sequence[int]) -> dict[str, Variable]:
    """What each event left out, if any did."""
    notes = [
        f"After round {round:,}: {note}"
        for round, (before, after) in zip(rounds, itertools.pairwise(networks), strict=True)
        for note in after.notes
        if note not in before.notes
    ]
    return {"event_notes": (("event_note",), np.array(notes))} if notes else {}


def _start_up(dataset: Any) -> Iterator[str]:
    """Say so if the mean cost owes a notable share to measured rounds in which it had not yet settled."""
    settled, warmup = dataset["stage_rounds_to_settle"].values[:, 0].mean(), dataset.attrs["warmup"]
    if not settled > warmup:
        return
    ends, lengths, costs = dataset["time"].values, dataset["bin_rounds"].values, dataset["value"].values.mean(axis=0)
    calm = np.where(ends - lengths < settled, dataset["stage_value"].values[:, 0].mean(), costs)
    spent, usual = (each @ (lengths * (ends > warmup)) for each in (costs, calm))
    if abs(spent - usual) > _NOTABLE_SHARE * usual > 0:
        yield (
            f"Cost took {settled:,.0f} rounds to settle, which moves its mean by {spent / usual - 1:+.1%}; "
            f"a `warmup` of {settled:,.0f} or more leaves those rounds out"
        )


def _run_notes(dataset: Any, network: Network) -> Iterator[str]:
    yield from dataset["event_notes"].values.tolist() if "event_notes" in dataset else ()
    driven, trips = dataset["stage_trips"].values[0, 0], network.demand.sum()
    if not network.elastic and abs(driven - trips) > _NOTABLE_SHARE * trips:
        yield f"Whole drivers make {driven:,.6g} trips of the {trips:,.6g} asked for: `atomic = false` keeps them all"
    if (pairs := int(dataset["pairs_driven"].values)) < len(network.demand):
        yield f"Drivers and newcomers use a sample of {pairs:,} of the {len(network.demand):,} pairs, drawn by trips"
    if full := int(dataset["full_menus"].values.max()):
        yield f"{full:,} of the menus were full and stopped growing: a larger `routes` lets them"
    if (gap := dataset["benchmark_gap"].values.max()) > SAMPLED_GAP:
        yield f"The equilibrium and optimum were solved only to a relative gap of {gap:.1e}"
    yield from _start_up(dataset)


def _by_class(network: Network, figures: Floats) -> dict[str, dict[str, Any]]:
    """From `CLASS_FIGURES` by class."""
    found = {}
    for each, row in zip(network.classes, figures.tolist(), strict=True):
        paid = row[COST] + row[TOLLS] / each.value_of_time
        found[each.name] = {
            "trips": row[MADE],
            "cost_per_trip": paid / row[MADE] if row[MADE] else None,
            "tolls_paid": row[TOLLS],
            **({"consumer_surplus": (row[BENEFIT] - paid) * each.value_of_time} if network.elastic else {}),
        }
    return found


def _class_effect(without: Mapping[str, Any], after: Mapping[str, Any], value_of_time: float) -> dict[str, Any]:
    """Its `gain` is in money, and unknown if trips come or go for any reason but their cost."""
    effect = {key: None if None in (after[key], without[key]) else after[key] - without[key] for key in after}
    gain = effect.get("consumer_surplus")
    if gain is None and effect["cost_per_trip"] is not None and math.isclose(without["trips"], after["trips"]):
        gain = (without["cost_per_trip"] - after["cost_per_trip"]) * after["trips"] * value_of_time
    return effect | {"gain": gain}


def _events(network: Network, dataset: Any) -> dict[str, Any]:
    names = [*TOTALS, "trips", "switched", *(("consumer_surplus", "welfare") if network.elastic else ())]
    runs = dataset.sizes["run"]

    def totals(stage: int, *, without: bool = False) -> dict[str, Any]:
        def mean(name: str) -> Any:
            effect = dataset[f"effect_{name}"].values[:, stage] if without else 0
            return (dataset[f"stage_{name}"].values[:, stage] - effect).mean(axis=0)

        classes = {"classes": _by_class(network, mean("class_figures"))} if network.classes else {}
        return {name: float(mean(name)) for name in names} | classes

    def effect(stage: int, without: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
        by_run = {name: dataset[f"effect_{name}"].values[:, stage] for name in names}
        found: dict[str, Any] = {name: float(values.mean()) for name, values in by_run.items()}
        if network.classes:
            found["classes"] = {
                each.name: _class_effect(without["classes"][each.name], after["classes"][each.name], each.value_of_time)
                for each in network.classes
            }
        if runs > 1:
            found["standard_error"] = {name: float(each.std(ddof=1)) / runs**0.5 for name, each in by_run.items()}
        return found

    def event(stage: int) -> dict[str, Any]:
        rounds, after = dataset["stage_rounds_to_settle"].values[:, stage].mean(), totals(stage)
        without = totals(stage, without=True) if "effect_value" in dataset else None
        return {
            "round": int(dataset["stage_round"].values[0, stage]),
            "rounds_to_settle": None if np.isnan(rounds) else float(rounds),
            "before": totals(stage - 1),
            "after": after,
            "without": without,
            "effect": without and effect(stage, without, after),
        }

    events = [event(stage) for stage in range(1, dataset.sizes["stage"])]
    return {"last_quarter": totals(len(events))} | ({"events": events} if events else {})


def conclude(network: Network, dataset: Any) -> dict[str, Any]:
    """The routing part of a run's summary. An event's figures are means over the last quarter of its stage."""
    summary: dict[str, Any] = {"notes": [*network.notes, *_run_notes(dataset, network)]}
    summary |= {name: int(dataset[name].values.max()) for name in ("audited_seats", "full_menus")}
    summary["benchmark_gap"] = float(dataset["benchmark_gap"].values.max())
    if np.isfinite(errors := dataset["audit_standard_error"].values).all():
        summary["audit_standard_error"] = float(np.linalg.norm(errors)) / len(errors)
    if network.classes:
        summary["classes"] = _by_class(network, dataset["class_figures"].values.mean(axis=0))
    return summary | _events(network, dataset)


def final_mean(dataset: Any, name: str) -> Floats:
    """By link, on the network as it ends: over the measured rounds, or late in the last stage if events cut them."""
    is_cut = dataset["stage_round"].values[0, -1] > dataset.attrs["warmup"]
    if is_cut and f"stage_{name}" in dataset and "stage_link_cost" in dataset:  # Version 0.2.0 kept no such costs.
        return np.asarray(dataset[f"stage_{name}"].values[:, -1].mean(axis=0))
    return np.asarray(dataset[name].values.mean(axis=0))


def write_run_flows(dataset: Any, path: Path | str) -> None:
    """Write each link's mean flow and cost, on the network as it stands after the last event, and then by stage."""
    labels = (dataset[f"link_{name}"].values.tolist() for name in ("id", "from", "to"))
    columns = {"flow": "flow", "cost": "link_cost", "equilibrium_flow": "equilibrium_flow"}
    ids, tails, heads = labels
    found = {name: final_mean(dataset, key).tolist() for name, key in columns.items()}
    staged = {"flow": "stage_flow", "cost": "stage_link_cost", "effect": "effect_flow"}
    for stage, round in enumerate(dataset["stage_round"].values[0].tolist() if dataset.sizes["stage"] > 1 else ()):
        for name, key in staged.items():
            if key in dataset and (stage or name != "effect"):
                found[f"{name}_from_round_{round:.0f}"] = dataset[key].values[:, stage].mean(axis=0).tolist()
    write_flows(path, ids, tails, heads, found, dataset["link_ends"].values if "link_ends" in dataset else None)


def with_baseline(dataset: Any, baseline: Any) -> Any:
    """A run's dataset with another run's flows beside its own. Links are matched by their nodes."""
    own, theirs = (
        repeats_numbered(zip(each["link_from"].values, each["link_to"].values, strict=True))
        for each in (dataset, baseline)
    )
    flows = dict(zip(theirs, final_mean(baseline, "flow").tolist(), strict=True))
    if 2 * len(flows.keys() & set(own)) < max(len(own), len(theirs)):
        raise InputError("baseline: most of its links are not in this run; give a run on the same network")
    return dataset.assign(baseline_flow=("link", np.array([flows.get(key, 0.0) for key in own])))
