"""A road network with its demand and prices: everything that an equilibrium depends on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hedgerow.errors import InputError
from hedgerow.games.routing.curves import BASE, costs_at, marginal
from hedgerow.games.routing.formats.roads import Roads, Trips
from hedgerow.games.routing.trees import Forest, Graph, make_forest, make_graph, update_trees
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.numerics.limits import check_memory

LARGEST_FOREST = 1_000_000_000
_DROP = ', or set unreachable = "drop" to leave those trips out'


@dataclass(frozen=True, eq=False)
class Network:
    """Roads, and the demand between pairs of nodes, sorted by origin.

    A link's *cost* is its time, plus `toll_weight` times the file's toll, plus `distance_weight` times its length.
    Its *price*, which drivers minimise, adds the policy's tolls: `tolls`, and marginal-cost tolls if they are on.
    Those are transfers, so totals of cost leave them out.
    """

    roads: Roads
    origin: Ints
    destination: Ints
    demand: Floats
    tolls: Floats
    closed: Flags
    marginal_tolls: bool = False
    toll_weight: float = 0.0
    distance_weight: float = 0.0
    notes: tuple[str, ...] = ()

    @cached_property
    def graph(self) -> Graph:
        return make_graph(self.roads.tail, self.roads.head, self.roads.through)

    @cached_property
    def time_curves(self) -> Floats:
        roads = self.roads
        shut = self.closed | np.isinf(roads.time)
        time = np.where(shut, 0, roads.time)
        rise = np.where(shut, 0, time * roads.b + roads.delay)
        grows = (rise > 0) & (roads.power > 0) & np.isfinite(roads.capacity)
        base = np.where(shut, np.inf, time + np.where(roads.power == 0, rise, 0))
        per_capacity = 1 / np.where(grows, roads.capacity, 1)
        return np.column_stack([base, np.where(grows, rise, 0), per_capacity, np.where(grows, roads.power, 1)])

    @cached_property
    def cost_curves(self) -> Floats:
        curves = self.time_curves.copy()
        curves[:, BASE] += self.toll_weight * self.roads.toll + self.distance_weight * self.roads.length
        return curves

    @cached_property
    def price_curves(self) -> Floats:
        curves = marginal(self.cost_curves) if self.marginal_tolls else self.cost_curves.copy()
        curves[:, BASE] += self.tolls
        return curves

    def forest(self) -> Forest:
        return make_forest(self.graph, self.origin, self.destination)

    def pair_name(self, pair: int) -> str:
        def name(node: int) -> str:
            own = self.roads.nodes[node]
            zone = next(zone for zone, place in self.roads.zones.items() if place == node)
            return own if own in (zone, f"zone {zone}") else f"zone {zone} (node {own})"

        return f"from {name(self.origin[pair])} to {name(self.destination[pair])}"

    def stranded(self) -> Flags:
        """The pairs that have demand and no route."""
        if _one_component(self):
            return np.zeros(len(self.demand), bool)
        forest = self.forest()
        update_trees(self.graph, np.where(np.isinf(self.time_curves[:, BASE]), np.inf, 0.0), forest)
        return np.isinf(forest.shortest) & (self.demand > 0)

    def _blocking_zones(self, pair: int) -> str:
        """Advice, if this pair would have a route through nodes that are closed to through traffic."""
        roads = self.roads
        if roads.through.all() or replace(self, roads=replace(roads, through=roads.through | True)).stranded()[pair]:
            return ""
        centroids = [roads.nodes[node] for node in np.flatnonzero(~roads.through)]
        return (
            f"Its only routes cross centroids, which carry no through traffic ({', '.join(centroids[:5])}"
            f"{', ...' * (len(centroids) > 5)}). If those are real junctions, set through_zones = true"
        )

    def checked(self, *, drop_unreachable: bool = False) -> "Network":
        """This network, once every trip is known to have a route and every cost to be finite."""
        with np.errstate(over="ignore", invalid="ignore"):
            most = self.demand.sum()
            worst = costs_at(marginal(self.cost_curves), np.full(len(self.tolls), most)) * max(most, 1)
        overflows = ~(worst < 1e150) & np.isfinite(self.time_curves[:, BASE])
        if overflows.any():
            link = int(overflows.argmax())
            raise InputError(
                f"{self.roads.source}: the cost of {self.roads.name(link)} overflows under {most:g} trips; "
                f"check its capacity ({self.roads.capacity[link]:g}), its power ({self.roads.power[link]:g}) and demand"
            )
        stranded = self.stranded()
        if not stranded.any():
            return self
        pair, lost = int(stranded.argmax()), self.demand[stranded].sum()
        extent = f"{stranded.sum():,} of the pairs, with {lost:,.6g} trips ({lost / self.demand.sum():.1%} of demand)"
        if not drop_unreachable or lost == self.demand.sum():
            advice = self._blocking_zones(pair) or f"Connect them{'' if drop_unreachable else _DROP}"
            raise InputError(
                f"{self.roads.source}: no route leads {self.pair_name(pair)}, which has {self.demand[pair]:g} trips. "
                f"This holds for {extent}. {advice}"
            )
        note = f"Left out for want of a route: {extent}, the first {self.pair_name(pair)}"
        return replace(self, demand=np.where(stranded, 0, self.demand), notes=(*self.notes, note))


def _one_component(network: Network) -> bool:
    """Whether every origin reaches one hub that reaches every destination: two trees in place of one per origin."""
    graph, roads = network.graph, network.roads
    cost = np.where(np.isinf(network.time_curves[:, BASE]), np.inf, 0.0)
    hub = np.bincount(roads.tail, roads.through[roads.tail], minlength=len(roads.nodes)).argmax()
    backwards = make_graph(roads.head, roads.tail, roads.through)
    for links, ends in ((graph, network.destination), (backwards, network.origin)):
        forest = make_forest(links, np.full(len(ends), hub), ends)
        update_trees(links, cost, forest)
        if np.isinf(forest.shortest).any():
            return False
    return bool(roads.through[hub])


def make_network(
    roads: Roads,
    trips: Trips,
    *,
    toll_weight: float | None = None,
    distance_weight: float | None = None,
    drop_unreachable: bool = False,
) -> Network:
    """Match a trip table to the roads by id. A weight that is not given comes from the file, or else is 0."""
    distance_weight = (roads.distance_weight or 0.0) if distance_weight is None else distance_weight
    roads = roads.with_lengths(needed=distance_weight > 0)
    node_of = np.array([roads.zones.get(zone, -1) for zone in trips.zones], np.int64)
    origin, destination = node_of[trips.origin], node_of[trips.destination]
    travels = (trips.volume > 0) & (trips.origin != trips.destination)
    unknown = travels & ((origin < 0) | (destination < 0))
    notes = [*roads.notes, *trips.notes]
    if unknown.any():
        row = int(unknown.argmax())
        start, end = trips.zones[trips.origin[row]], trips.zones[trips.destination[row]]
        if not drop_unreachable or (unknown == travels).all():
            raise InputError(
                f"{trips.source}: {trips.volume[row]:g} trips go from {start} to {end}, but no route does: "
                f"{start if origin[row] < 0 else end} is not a zone on any link of {roads.source}. "
                f"Use the network's ids, such as {', '.join(list(roads.zones)[:3])}{'' if drop_unreachable else _DROP}"
            )
        lost = trips.volume[unknown].sum()
        notes.append(
            f"Left out, as their zones are not on the network: {lost:,.6g} trips, the first from {start} to {end}"
        )
    travels &= (origin != destination) & ~unknown
    if not travels.any():
        raise InputError(f"{trips.source}: no trips go between different zones; give at least one")
    nodes = len(roads.nodes)
    pairs, row_pair = np.unique(origin[travels] * nodes + destination[travels], return_inverse=True)
    origins = int(np.count_nonzero(np.diff(pairs // nodes, prepend=-1)))
    if origins * nodes > LARGEST_FOREST:
        raise InputError(
            f"{trips.source}: {origins:,} origins on {nodes:,} nodes need too much memory; "
            f"their product may be at most {LARGEST_FOREST:,}. Merge origins into zones"
        )
    check_memory(8 * origins * nodes, f"{trips.source}: {origins:,} origins on {nodes:,} nodes", "merge origins")
    if repeats := len(row_pair) - len(pairs):
        notes.append(f"{repeats:,} rows of demand repeat an earlier pair: their trips are added to it")
    if local := trips.volume[~travels & ~unknown].sum():
        notes.append(f"{local:,.6g} trips stay within their zone, use no link and are left out")
    if shut := np.isinf(roads.time).sum():
        notes.append(f"{shut:,} of the links are closed: they have an infinite time, or carry no cars")
    if toll_weight is None and roads.toll_weight is None and roads.toll.any():
        notes.append("The network has tolls but no toll_weight, so drivers ignore them")
    return Network(
        roads,
        pairs // nodes,
        pairs % nodes,
        np.bincount(row_pair, trips.volume[travels]).astype(float),
        tolls=np.zeros(len(roads.tail)),
        closed=np.zeros(len(roads.tail), bool),
        toll_weight=(roads.toll_weight or 0.0) if toll_weight is None else toll_weight,
        distance_weight=distance_weight,
        notes=tuple(notes),
    )


def link_labels(roads: Roads) -> tuple[list[str], list[str], list[str]]:
    """Each link's id and the nodes at its ends."""
    tails, heads = ([roads.nodes[node] for node in end.tolist()] for end in (roads.tail, roads.head))
    return [roads.link_id(link) for link in range(len(tails))], tails, heads
