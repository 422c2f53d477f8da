"""What `solve` says about a road network."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numba
import numpy as np

from hedgerow.errors import choices
from hedgerow.games.routing import report as view
from hedgerow.games.routing.assignment import DEFAULT_GAP, DEFAULT_ITERATIONS, Assignment, assign
from hedgerow.games.routing.curves import costs_at
from hedgerow.games.routing.formats.flows import write_flows
from hedgerow.games.routing.network import Network, link_labels
from hedgerow.numerics.arrays import Floats
from hedgerow.report.answer import Answer
from hedgerow.settings import Count, Index, Positive, SettingError, Settings

CONCEPTS = ("equilibrium", "optimum", "baseline", "bicriteria", "braess")
_SCREENING_GAP = 1e-7


class Effort(Settings):
    gap: Positive = DEFAULT_GAP
    """The relative gap to reach."""
    iterations: Index = DEFAULT_ITERATIONS
    """The most that one solve takes."""
    candidates: Count | None = None
    """The most links that the Braess search tries, those most overused at equilibrium first."""
    threads: Count = numba.config.NUMBA_NUM_THREADS
    """All cores by default. The numbers do not depend on it."""

    def assign(self, network: Network, **settings: Any) -> Assignment:
        return assign(network, **self.model_dump(exclude={"candidates"}) | settings)


def flow_columns(network: Network, flows: Floats, prefix: str = "") -> dict[str, list[float]]:
    columns = {
        "flow": flows,
        "cost": costs_at(network.cost_curves, flows),
        "time": costs_at(network.time_curves, flows),
    }
    with np.errstate(invalid="ignore"):
        columns["toll"] = np.nan_to_num(costs_at(network.price_curves, flows) - columns["cost"])
    return {prefix + name: values.tolist() for name, values in columns.items()}


@dataclass(frozen=True, repr=False)
class RoadSolution(Answer):
    """The concepts that were asked for; the others are None."""

    network: Network
    equilibrium: Assignment | None = None
    optimum: Assignment | None = None
    baseline: Assignment | None = None
    """The equilibrium without the game's changes to roads and tolls."""
    bicriteria: dict[str, Any] | None = None
    braess: dict[str, Any] | None = None

    heading, blocks = view.heading, view.blocks

    def __repr__(self) -> str:
        found = (("equilibrium", self.equilibrium), ("optimum", self.optimum))
        costs = "".join(f", {name} {each.cost:.8g}" for name, each in found if each)
        return f"<Solved roads: {len(self.network.tolls):,} links{costs}>"

    def summary(self) -> dict[str, Any]:
        network, equilibrium, optimum = self.network, self.equilibrium, self.optimum
        summary: dict[str, Any] = {
            "links": len(network.tolls),
            "trips": float(network.demand.sum()),
            "toll_weight": network.toll_weight,
            "distance_weight": network.distance_weight,
            "equilibrium": equilibrium and equilibrium.summary(),
            "optimum": optimum and optimum.summary(),
            "baseline": self.baseline and self.baseline.summary(),
            "bicriteria": self.bicriteria,
            "braess": self.braess,
        }
        summary = {key: value for key, value in summary.items() if value is not None}
        if equilibrium and optimum:
            summary["price_of_anarchy"] = equilibrium.cost / optimum.cost if optimum.cost > 0 else None
        return summary | {"notes": list(network.notes)}

    def write_flows(self, path: Path | str) -> None:
        """Write the equilibrium's flows and costs, or else the optimum's. A CSV file takes both."""
        found = [each for each in (self.equilibrium, self.optimum) if each]
        if not found:
            raise SettingError("concepts", "flows come from the equilibrium or the optimum; ask for one of them")
        columns = flow_columns(self.network, found[0].flows)
        if len(found) == 2:
            second = flow_columns(self.network, found[1].flows, "optimum_")
            columns |= {name: values for name, values in second.items() if name != "optimum_toll"}
        write_flows(path, *link_labels(self.network.roads), columns)


def _bicriteria(equilibrium: Assignment, effort: Effort) -> dict[str, Any]:
    """Without tolls, an equilibrium never costs more than the best routing of twice the demand."""
    network = replace(equilibrium.network, demand=2 * equilibrium.network.demand)
    doubled = effort.assign(network, optimum=True, start=equilibrium)
    return {
        "equilibrium": equilibrium.cost,
        "optimum_at_twice_demand": doubled.cost,
        "ratio": equilibrium.cost / doubled.cost if doubled.cost > 0 else None,
        "gap": max(equilibrium.gap, doubled.gap),
        "converged": equilibrium.converged and doubled.converged,
    }


def _braess(equilibrium: Assignment, optimum: Assignment, effort: Effort, bar: Any) -> dict[str, Any]:
    """Close each used link in turn, and list those whose closure lowers the equilibrium's cost."""
    network, used = equilibrium.network, np.flatnonzero(equilibrium.flows > 0)
    suspects = used[np.argsort((optimum.flows - equilibrium.flows)[used], kind="stable")][: effort.candidates].tolist()

    def cost_without(link: int) -> tuple[float, float, bool]:
        without = replace(network, closed=network.closed | (np.arange(len(network.closed)) == link))
        if without.stranded().any():
            return np.inf, 0.0, True
        after = equilibrium
        for gap in sorted({max(_SCREENING_GAP, effort.gap), effort.gap}, reverse=True):
            after = effort.assign(without, gap=gap, start=after, threads=1)
            if after.cost > equilibrium.cost * (1 + 1000 * after.gap):
                break
        return after.cost, after.gap, after.converged

    (ids, tails, heads), found, complete = link_labels(network.roads), [], equilibrium.converged
    bar.expect(len(suspects), "Closing links")
    with ThreadPoolExecutor(effort.threads) as pool:
        for link, (cost, gap, converged) in zip(suspects, pool.map(cost_without, suspects), strict=True):
            bar.advance(1)
            complete &= converged
            saving = equilibrium.cost - cost
            # Total cost can be off by a hundred times the gap, so a smaller saving is no evidence.
            if saving > 100 * max(effort.gap, equilibrium.gap, gap) * equilibrium.cost:
                figures = {"cost": cost, "saving": saving, "share": saving / equilibrium.cost, "gap": gap}
                found.append({"link": ids[link], "from": tails[link], "to": heads[link]} | figures)
    return {
        "links": sorted(found, key=lambda entry: -entry["saving"]),
        "tried": len(suspects),
        "complete": complete and len(suspects) == len(used),
    }


def solve_network(
    network: Network, concepts: Sequence[str], baseline: Callable[[], Network | None], bar: Any, **options: Any
) -> RoadSolution:
    """Solve for `concepts`. `options` are the fields of `Effort`, and `bar` shows progress."""
    effort = Effort(**options)
    wanted = [name.strip().lower() for name in concepts]
    for name in wanted:
        if name not in CONCEPTS:
            raise SettingError("concepts", f"a road network has no concept {name!r}; {choices(name, CONCEPTS)}")
    equilibrium = effort.assign(network) if set(wanted) != {"optimum"} else None
    optimum = effort.assign(network, optimum=True, start=equilibrium) if {"optimum", "braess"} & {*wanted} else None
    unchanged = baseline() if "baseline" in wanted else None
    return RoadSolution(
        network,
        equilibrium if {"equilibrium", "baseline"} & {*wanted} else None,
        optimum if "optimum" in wanted else None,
        effort.assign(unchanged, start=equilibrium) if unchanged else None,
        _bicriteria(equilibrium, effort) if equilibrium and "bicriteria" in wanted else None,
        _braess(equilibrium, optimum, effort, bar) if equilibrium and optimum and "braess" in wanted else None,
    )
