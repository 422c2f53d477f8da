"""What a planner can change: close or add links, change capacity or demand, and charge tolls."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from hedgerow.errors import InputError
from hedgerow.games.routing.formats.road_lists import Link, link_columns
from hedgerow.games.routing.formats.roads import Roads, label, repeats_numbered
from hedgerow.games.routing.network import Network
from hedgerow.games.routing.population import trip_codes
from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.settings import NonNegative, Positive, Settings, under

ARROW = "->"


def _reference(value: Any) -> str:
    return ARROW.join(map(label, value)) if isinstance(value, list | tuple) else label(value)


Reference = Annotated[str, BeforeValidator(_reference)]
"""A link's id, or the nodes or zones at its ends, as "10->15" or [10, 15]."""


class Interventions(Settings):
    """Changes to the network as it was read. An event that sets one of these keys replaces its earlier value."""

    closed: tuple[Reference, ...] = ()
    """Links that nobody can use, each by its id or as "10->15"."""
    added: tuple[Link, ...] = ()
    """New links."""
    capacity: dict[Reference, Positive] = {}
    """New capacities, by link."""
    capacity_scale: dict[Reference, Positive] = {}
    """Factors on capacity, by link."""
    demand: dict[Reference, NonNegative] = {}
    """Trips between two zones, before `demand_scale`."""
    demand_scale: Positive = 1
    """A factor on all demand."""
    tolls: dict[Reference, NonNegative] = {}
    """Fixed tolls by link, in the units of cost, usually minutes."""
    marginal_tolls: bool = False
    """Charge each trip the delay that it causes others, at the current flow."""


def _with_links(roads: Roads, links: Sequence[Link]) -> Roads:
    if not links:
        return roads
    nodes = list(dict.fromkeys([*roads.nodes, *(end for link in links for end in (link.tail, link.head))]))
    tails, heads = ({getattr(link, end) for link in links} for end in ("tail", "head"))
    for node in nodes[len(roads.nodes) :]:
        if node not in tails or node not in heads:
            raise InputError(f"the network has no node {node}; a new node needs added links both into and out of it")
    index, new_nodes, count = (
        {node: at for at, node in enumerate(nodes)},
        len(nodes) - len(roads.nodes),
        len(roads.tail),
    )
    places = roads.coordinates
    columns: dict[str, Any] = {name: np.append(getattr(roads, name), new) for name, new in link_columns(links).items()}
    return replace(
        roads,
        nodes=nodes,
        through=np.append(roads.through, np.ones(new_nodes, bool)),
        coordinates=None if places is None else np.vstack([places, np.full((new_nodes, 2), np.nan)]),
        tail=np.append(roads.tail, [index[link.tail] for link in links]),
        head=np.append(roads.head, [index[link.head] for link in links]),
        link_ids=[*map(roads.link_id, range(count)), *(link.id or str(at) for at, link in enumerate(links, count + 1))],
        **columns,
    )


class _Finder:
    """Looks up links by id or by their ends. Parallel links answer to their ends together."""

    def __init__(self, roads: Roads, present: Flags) -> None:
        self.roads, self.present = roads, present
        self.named: dict[str, list[int]] = {}

    def __call__(self, reference: str) -> list[int]:
        roads = self.roads
        if not self.named:
            for link in np.flatnonzero(self.present).tolist():
                ends = roads.nodes[roads.tail[link]] + ARROW + roads.nodes[roads.head[link]]
                for name in {roads.link_id(link), ends}:
                    self.named.setdefault(name, []).append(link)
        found = self.named.get(reference) or self.named.get(_reference(reference.split(ARROW)))
        if not found:
            example = f'"{roads.nodes[roads.tail[0]]}{ARROW}{roads.nodes[roads.head[0]]}"'
            raise InputError(
                f'there is no link "{reference}"; name one by its id, such as "{roads.link_id(0)}", '
                f"or by its nodes, such as {example}"
            )
        return found

    def spread(self, key: str, values: dict[str, float], default: Floats) -> Floats:
        result = default.copy()
        with under(key):
            for reference, value in values.items():
                result[self(reference)] = value
        return result


def pair_nodes(roads: Roads, pair: Any) -> tuple[int, int]:
    reference = _reference(pair)
    ends = [roads.zones.get(label(zone), -1) for zone in reference.split(ARROW)]
    if len(ends) != 2 or -1 in ends or ends[0] == ends[1]:
        example = ARROW.join(list(roads.zones)[:2])
        raise InputError(f'"{reference}" is not two different zones of the network; write a pair such as "{example}"')
    return ends[0], ends[1]


def intervene(base: Network, stages: Sequence[Interventions]) -> list[Network]:
    """The network under each set of changes. All have the same links and pairs, closed or empty where absent."""
    added = list(dict.fromkeys(entry for stage in stages for entry in repeats_numbered(stage.added)))
    with under("added"):
        roads = _with_links(base.roads, [link for link, _ in added])
    links = len(roads.tail)
    with under("demand"):
        settings = [
            {trip_codes(*pair_nodes(roads, pair)): trips for pair, trips in stage.demand.items()} for stage in stages
        ]
    codes, demand = trip_codes(base.origin, base.destination), base.demand
    if any(settings):
        old, codes = codes, np.union1d(codes, [code for setting in settings for code in setting])
        demand = np.bincount(np.searchsorted(codes, old), base.demand, len(codes)).astype(float)
    networks = []
    for stage, setting in zip(stages, settings, strict=True):
        own = set(repeats_numbered(stage.added))
        present = np.append(np.ones(links - len(added), bool), np.array([entry in own for entry in added], bool))
        find = _Finder(roads, present)
        capacity = find.spread("capacity", stage.capacity, roads.capacity)
        capacity *= find.spread("capacity_scale", stage.capacity_scale, np.ones(links))
        trips = demand.copy()
        trips[np.searchsorted(codes, list(setting))] = list(setting.values())
        if not trips.any():
            raise InputError("demand: no trips are left; keep at least one pair above zero")
        network = replace(
            base,
            roads=replace(roads, capacity=capacity),
            origin=codes >> 32,
            destination=codes & 0xFFFFFFFF,
            demand=trips * stage.demand_scale,
            closed=~present | (find.spread("closed", dict.fromkeys(stage.closed, 1), np.zeros(links)) > 0),
            tolls=find.spread("tolls", stage.tolls, np.zeros(links)),
            marginal_tolls=stage.marginal_tolls,
        )
        networks.append(network)
    return networks
