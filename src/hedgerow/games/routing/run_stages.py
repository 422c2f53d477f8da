"""The links in each stage of a stored run, and the comparisons that its map offers."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow.games.routing.formats.roads import label
from hedgerow.games.routing.map_views import Change, LinkMap, Stage
from hedgerow.games.routing.results import final_mean


def _rebuilt_history(data: Any, scenario: Mapping[str, Any], links: LinkMap) -> dict[str, Any]:
    """Version 0.2.0 stored the links only as they ended, so the rest comes from its scenario or stays unknown."""
    settings = list(itertools.accumulate(scenario["events"], dict.__or__, initial=scenario["game"]))
    names = np.array([links.ids, [f"{tail}->{head}" for tail, head in zip(links.tails, links.heads, strict=True)]])

    def spread(values: Any) -> Any:
        row = np.zeros(len(links.ids))
        for reference, value in values:
            ends = reference if isinstance(reference, list) else str(reference).split("->")
            row[(names == "->".join(map(label, ends))).any(axis=0)] = value
        return row

    def closed(setting: Mapping[str, Any]) -> Any:
        return spread((reference, 1) for reference in setting["closed"]) > 0

    def has_last(setting: Mapping[str, Any], *keys: str) -> bool:
        return all(setting[key] == settings[-1][key] for key in keys)

    always = data["link_closed"].values.astype(bool) & ~closed(settings[-1])
    capacity = data["link_capacity"].values
    return {
        "closed": [always | closed(each) for each in settings],
        "toll": [spread(each["tolls"].items()) for each in settings],
        "capacity": [np.where(has_last(each, "capacity", "capacity_scale"), capacity, np.nan) for each in settings],
    }


def run_stages(data: Any, scenario: Mapping[str, Any], links: LinkMap) -> list[Stage]:
    """Means over runs: late in each stage, or without events over all measured rounds."""
    if "history_closed" in data:
        history = {name: data[f"history_{name}"].values for name in ("closed", "toll", "capacity")}
    else:
        history = _rebuilt_history(data, scenario, links)
    rounds = data["stage_round"].values[0].astype(int).tolist()

    def stage(at: int, name: str, flow: Any, cost: Any) -> Stage:
        past = sum(event["round"] <= rounds[at] for event in scenario["events"])
        closed = history["closed"][past].astype(bool)
        return Stage(
            name, flow, np.where(closed, np.inf, cost), history["capacity"][past], closed, history["toll"][past]
        )

    if len(rounds) == 1:
        whole = stage(0, "Mean flows after warm-up", final_mean(data, "flow"), final_mean(data, "link_cost"))
        if data.sizes.get("class", 1) == 1:
            return [whole]
        vehicles = zip(data["class"].values.tolist(), data["class_flow"].values.mean(axis=0), strict=True)
        return [replace(whole, classes=dict(vehicles))]
    flows = data["stage_flow"].values.mean(axis=0)
    costs = data["stage_link_cost"].values.mean(axis=0) if "stage_link_cost" in data else flows * np.nan
    names = ["Flows before any event", *(f"Flows after the event of round {round:,}" for round in rounds[1:])]
    return [stage(at, *each) for at, each in enumerate(zip(names, flows, costs, strict=True))]


def run_changes(data: Any, stages: Sequence[Stage]) -> list[Change]:
    changes, last = [], stages[-1]
    if "baseline_flow" in data:
        other = replace(last, flow=data["baseline_flow"].values, cost=last.flow * np.nan)
        own, sides = replace(other, flow=final_mean(data, "flow")), ("in the baseline", "in this run")
        changes.append(Change("Mean flows against the baseline run", other, own, sides))
    for at, (before, after) in enumerate(itertools.pairwise(stages), 1):
        event = f"the event of round {data['stage_round'].values[0, at]:,.0f}"
        if "effect_flow" in data:
            flow = after.flow - data["effect_flow"].values[:, at].mean(axis=0)
            without = replace(before, flow=flow, cost=flow * np.nan)
            changes.append(Change(f"Effect of {event}, against a run without it", without, after, ("without", "with")))
        else:
            changes.append(Change(f"Change from before to after {event}", before, after))
    if len(stages) > 2:
        changes.append(Change("Change from before the first event to after the last", stages[0], last))
    return changes
