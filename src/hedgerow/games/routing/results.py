"""What a routing run keeps beyond its time series: flows by link, and how each event played out."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hedgerow.core.game import Setup, Variable
from hedgerow.errors import InputError
from hedgerow.games.routing.assignment import Assignment
from hedgerow.games.routing.formats.flows import write_flows
from hedgerow.games.routing.formats.roads import repeats_numbered
from hedgerow.games.routing.network import Network, link_labels
from hedgerow.games.routing.traffic import TOTALS, Log, late_from
from hedgerow.numerics.arrays import Floats

WATCHED_ROUNDS = 20_000
SAMPLED_GAP = 1e-7
"""To which the equilibrium and optimum are solved when the drivers keep changing."""
_NOTABLE_SHARE = 0.002


def _last_quarter(rounds: int) -> int:
    return -(-rounds // 4)


def rounds_to_settle(costs: Floats, within: float, noise: float = 0) -> float:
    """After how many rounds cost stays near its mean over the last quarter. NaN if it strays even there."""
    tail = _last_quarter(len(costs))
    if len(costs) < 8:
        return np.nan
    level = costs[-tail:].mean()
    strays = np.flatnonzero(np.abs(costs - level) > within * level + noise)
    rounds = strays[-1] + 1 if len(strays) else 0
    return float(rounds) if rounds <= len(costs) - tail else np.nan


def event_settles(costs: Floats, tolls: Floats, within: float) -> float:
    """The rounds until both cost and tolls paid have settled.

    Few drivers may pay a toll, so its takings may also stray by four times their late scatter about a trend.
    """
    if np.isnan(rounds := rounds_to_settle(costs, within)):
        return rounds
    late = tolls[-_last_quarter(len(tolls)) :]
    steps = np.arange(len(late))
    scatter = np.std(late - np.polyval(np.polyfit(steps, late, 1), steps))
    rounding = 1e-9 * costs[-1]
    return float(np.maximum(rounds, rounds_to_settle(tolls, within, 4 * scatter + rounding)))


class Stages:
    """The stretches between events, each described by its last quarter."""

    def __init__(self, setup: Setup, within: float) -> None:
        self._spans = list(itertools.pairwise([0, *setup.event_rounds, setup.rounds]))
        self._within, self._at = within, 0
        self._rows: list[dict[str, Any]] = []
        self._benchmark_gap = 0.0

    def begin(self, log: Log) -> Log:
        first, end = self._spans[self._at]
        late, costs = end - _last_quarter(end - first), np.zeros((2, min(end - first, WATCHED_ROUNDS)))
        flow, link_cost = np.zeros((2, len(log.flow)))
        totals = np.zeros(len(TOTALS))
        return log._replace(
            late_flow=flow, late_link_cost=link_cost, late_totals=totals, late=late, costs=costs, first=first
        )

    def end(self, log: Log, trips: float, end: int) -> None:
        first = log.first
        self._at += 1
        if end > first:  # Events of the same round make one stage.
            rounds = end - late_from(log, end - 1)
            totals = dict(zip(TOTALS, log.late_totals / rounds, strict=True), trips=trips)
            costs, tolls = log.costs[:, : end - first]
            settled = event_settles(costs, tolls, self._within) if first else rounds_to_settle(costs, self._within)
            links = {"flow": log.late_flow / rounds, "link_cost": log.late_link_cost / rounds}
            self._rows.append({"round": first, **links, "rounds_to_settle": settled, **totals})

    def note_benchmarks(self, *solved: Assignment) -> None:
        self._benchmark_gap = max(self._benchmark_gap, *(each.gap for each in solved))

    def variables(self) -> dict[str, Variable]:
        columns = {name: np.array([[row[name] for row in self._rows]]) for name in self._rows[0]}
        found = {f"stage_{name}": (("run", "stage", "link")[: each.ndim], each) for name, each in columns.items()}
        return found | {"benchmark_gap": (("run",), np.array([self._benchmark_gap]))}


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


def _run_notes(dataset: Any, trips: float) -> Iterator[str]:
    yield from dataset["event_notes"].values.tolist() if "event_notes" in dataset else ()
    if abs((driven := dataset["stage_trips"].values[0, 0]) - trips) > _NOTABLE_SHARE * trips:
        yield f"Whole drivers make {driven:,.6g} trips of the {trips:,.6g} asked for: `atomic = false` keeps them all"
    if full := int(dataset["full_menus"].values.max()):
        yield f"{full:,} of the menus were full and stopped growing: a larger `routes` lets them"
    if (gap := dataset["benchmark_gap"].values.max()) > SAMPLED_GAP:
        yield f"The equilibrium and optimum were solved only to a relative gap of {gap:.1e}"
    yield from _start_up(dataset)


def conclude(network: Network, dataset: Any) -> dict[str, Any]:
    """The routing part of a run's summary. An event's figures are means over the last quarter of its stage."""
    summary: dict[str, Any] = {"notes": [*network.notes, *_run_notes(dataset, network.demand.sum())]}
    summary |= {name: int(dataset[name].values.max()) for name in ("audited_seats", "full_menus")}
    summary["benchmark_gap"] = float(dataset["benchmark_gap"].values.max())
    if np.isfinite(errors := dataset["audit_standard_error"].values).all():
        summary["audit_standard_error"] = float(np.linalg.norm(errors)) / len(errors)

    def totals(stage: int) -> dict[str, float]:
        return {name: float(dataset[f"stage_{name}"].values[:, stage].mean()) for name in (*TOTALS, "trips")}

    def event(stage: int) -> dict[str, Any]:
        rounds = dataset["stage_rounds_to_settle"].values[:, stage].mean()
        return {
            "round": int(dataset["stage_round"].values[0, stage]),
            "rounds_to_settle": None if np.isnan(rounds) else float(rounds),
            "before": totals(stage - 1),
            "after": totals(stage),
        }

    events = [event(stage) for stage in range(1, dataset.sizes["stage"])]
    summary["last_quarter"] = totals(len(events))
    return summary | ({"events": events} if events else {})


def final_mean(dataset: Any, name: str) -> Floats:
    """By link, on the network as it ends: over the measured rounds, or late in the last stage if events cut them."""
    is_cut = dataset["stage_round"].values[0, -1] > dataset.attrs["warmup"]
    if is_cut and f"stage_{name}" in dataset and "stage_link_cost" in dataset:  # Version 0.2.0 kept no such costs.
        return np.asarray(dataset[f"stage_{name}"].values[:, -1].mean(axis=0))
    return np.asarray(dataset[name].values.mean(axis=0))


def write_run_flows(dataset: Any, path: Path | str) -> None:
    """Write each link's mean flow and cost, on the network as it stands after the last event."""
    labels = (dataset[f"link_{name}"].values.tolist() for name in ("id", "from", "to"))
    columns = {"flow": "flow", "cost": "link_cost", "equilibrium_flow": "equilibrium_flow"}
    ids, tails, heads = labels
    write_flows(path, ids, tails, heads, {name: final_mean(dataset, key).tolist() for name, key in columns.items()})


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
