"""The view of a solved road network, and what a routing run adds to the view of a run."""

import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hedgerow.core.result import Result
from hedgerow.games.routing.maps import LinkMap, change_blocks, load_blocks
from hedgerow.games.routing.results import final_mean, link_variables
from hedgerow.report import run_plots
from hedgerow.report.blocks import Block, Plot, Row, Table, counted, number, with_error

if TYPE_CHECKING:
    from hedgerow.games.routing.solution import RoadSolution

_PARTS = {"travel_time": "Travel time", "time_lost": "Time lost", "tolls_paid": "Tolls paid"}
_PARTS_NOTE = "Time lost is the part of travel time above free flow. Tolls are transfers, so cost leaves them out."
_MOST_ROWS = 20


def _notes(notes: list[str]) -> Iterator[Block]:
    if notes:
        yield Table("Assumed or left out", [("-", note) for note in notes])


def heading(solution: "RoadSolution") -> str:
    network = solution.network
    size = f"{counted(len(network.tolls), 'link')} and {number(network.demand.sum())} trips"
    return f"{Path(network.roads.source).name}: {size}"


def _braess(found: Mapping[str, Any]) -> Table:
    rows = [
        (f"{link['link']} ({link['from']} to {link['to']})", number(link["cost"]), f"{link['share']:.4%}")
        for link in found["links"][:_MOST_ROWS]
    ]
    scope = "every link in use" if found["complete"] else "so the search is not complete"
    note = f"{len(found['links']):,} found among {found['tried']:,} closed one at a time, {scope}."
    return Table(
        "Links whose closure helps", rows, ("Link", "Equilibrium cost without it", "Saving") * bool(rows), note
    )


def blocks(solution: "RoadSolution") -> Iterator[Block]:
    summary = solution.summary()
    solved = {name: summary[name] for name in ("baseline", "equilibrium", "optimum") if name in summary}
    if solved:
        rows = [
            (label, *(number(each[key]) for each in solved.values()))
            for key, label in ({"cost": "Cost"} | _PARTS).items()
        ]
        gaps = (f"{each['gap']:.1e}" + ("" if each["converged"] else " NOT CONVERGED") for each in solved.values())
        rows.append(("Relative gap", *gaps))
        if summary.get("price_of_anarchy"):
            rows.append(
                (
                    "Price of anarchy",
                    *(f"{summary['price_of_anarchy']:.5f}" * (name == "equilibrium") for name in solved),
                )
            )
        tolls, length = summary["toll_weight"], summary["distance_weight"]
        note = f"Cost is travel time + {tolls:g} x the file's tolls + {length:g} x length. "
        note += "The baseline is the equilibrium without the changes. " * ("baseline" in solved)
        yield Table("Totals over all trips", rows, ("", *map(str.capitalize, solved)), note + _PARTS_NOTE)
    if both := summary.get("bicriteria"):
        names = ("equilibrium", "optimum_at_twice_demand", "ratio")
        rows = [(name.replace("_", " ").capitalize(), number(both[name])) for name in names]
        note = "Without tolls the ratio is at most 1 on any network. "
        yield Table("Against twice the demand", rows, note=note + f"Relative gap {both['gap']:.1e}.")
    if "braess" in summary:
        yield _braess(summary["braess"])
    if shown := solution.equilibrium or solution.optimum:
        links = LinkMap.of({name: values for name, (_, values) in link_variables(solution.network).items()})
        yield from load_blocks(links, shown.flows, "At equilibrium" if solution.equilibrium else "At the optimum")
        if solution.baseline:
            yield from change_blocks(links, solution.baseline.flows, shown.flows, "Equilibrium against the baseline")
    yield from _notes(summary["notes"])


def _events(summary: Mapping[str, Any]) -> Table:
    rows = []
    for event in summary["events"][:_MOST_ROWS]:
        settled = "not settled" if event["rounds_to_settle"] is None else number(event["rounds_to_settle"])
        changes = (
            f"{number(event['before'][key])} to {number(event['after'][key])}"
            for key in ("trips", "value", "time_lost", "tolls_paid")
        )
        rows.append((f"{event['round']:,}", *changes, settled))
    header = ("After round", "Trips", "Cost", "Time lost", "Tolls paid", "Rounds to settle")
    return Table("Events", rows, header, "Means over the last quarter of the rounds before and after each event.")


def _draw_gap(result: Result, figure: Any) -> None:
    axes = figure.subplots()
    gaps = run_plots.draw_series(result, axes, "gap", "gap")
    run_plots.mark_time(result, axes)
    if (gaps > 1e-12).any():
        axes.set_yscale("log", nonpositive="mask")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("{x:g}" if gaps.max() < 10 * gaps.min() else "")
    axes.set_ylabel("relative gap")


def outcome_rows(result: Result) -> Iterator[Row]:
    summary = result.summary()
    if summary["equilibrium"]:
        excess = summary["value"] / summary["equilibrium"] - 1
        side = "above" if excess >= 0 else "below"
        yield "Equilibrium", with_error(summary, "equilibrium"), f"the learners are {abs(excess):.2%} {side} it"
    yield "Relative gap", with_error(summary, "gap"), "the share of cost that switching alone would save"


def run_blocks(result: Result) -> Iterator[Block]:
    data, summary = result.data, result.summary()
    errors = summary.get("standard_error", {})
    rows = [(label, number(summary[key], errors.get(key))) for key, label in _PARTS.items()]
    rows.append(("Cost in the last quarter", number(float(data["stage_value"].values[:, -1].mean()))))
    yield Table("On the roads", [*rows, ("Routes per pair", f"{summary['routes_per_pair']:.1f}")], note=_PARTS_NOTE)
    if "events" in summary:
        yield _events(summary)
    links, flows = LinkMap.of(data), final_mean(data, "flow")
    stages = data["stage_flow"].values.mean(axis=0)
    if len(stages) > 1:
        yield from load_blocks(links, stages[-1], "Mean flows late in the run, after the last event")
    else:
        yield from load_blocks(links, flows, "Mean flows after warm-up")
    if "baseline_flow" in data:
        yield from change_blocks(links, data["baseline_flow"].values, flows, "Mean flows against the baseline run")
    elif len(stages) > 1:
        yield from change_blocks(links, stages[0], stages[-1], "After the last event, against before the first")
    note = "The share of what drivers pay that they would save on the day's shortest routes, over all routes."
    yield Plot("Distance from equilibrium", functools.partial(_draw_gap, result), note, height=2.6)
    yield from _notes(summary["notes"])
