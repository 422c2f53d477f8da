"""A road network with its demand and prices: everything that an equilibrium depends on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from hedgerow.errors import InputError
from hedgerow.games.routing.classes import DriverClass, class_shares
from hedgerow.games.routing.curves import BASE, costs_at, marginal
from hedgerow.games.routing.elastic import DemandCurves
from hedgerow.games.routing.formats.roads import Roads, Trips
from hedgerow.games.routing.trees import Forest, Graph, make_forest, make_graph, update_trees
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts
from hedgerow.numerics.limits import check_memory
from hedgerow.settings import SettingError

LARGEST_FOREST = 1_000_000_000
_DROP = ', or set unreachable = "drop" to leave those trips out'
_CLASS_BIT = 56

Ends = tuple[int, int]


def _codes(pair_class: Any, origin: Any, destination: Any) -> Ints:
    return (pair_class.astype(np.int64) << _CLASS_BIT) + (origin << 32) + destination


@dataclass(frozen=True, eq=False)
class Network:
    """Roads, and the demand between pairs of nodes, sorted by class, origin and destination.

    Each class has its own pairs, so two nodes may be a pair several times. `demand` counts vehicles, and with
    `elastic` all those that might travel. A link's flow counts car equivalents.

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
    pair_class: SmallInts
    banned: Flags
    """By class and link."""
    marginal_tolls: bool = False
    toll_weight: float = 0.0
    distance_weight: float = 0.0
    notes: tuple[str, ...] = ()
    classes: tuple[DriverClass, ...] = ()
    """Without any, the arrays by class have one entry, for cars whose value of time is 1."""
    elastic: DemandCurves | None = None

    @cached_property
    def pce(self) -> Floats:
        return np.array([each.pce for each in self.classes] or [1.0], float)

    @cached_property
    def value_of_time(self) -> Floats:
        return np.array([each.value_of_time for each in self.classes] or [1.0], float)

    @cached_property
    def class_pairs(self) -> list[slice]:
        """Each class's pairs."""
        cuts = np.searchsorted(self.pair_class, np.arange(len(self.pce) + 1, dtype=np.int32)).tolist()
        return [slice(*ends) for ends in pairwise(cuts)]

    @cached_property
    def class_tolls(self) -> Floats:
        """By class and link: the fixed toll in units of cost, and infinity where the class is banned."""
        return np.where(self.banned, np.inf, self.tolls / self.value_of_time[:, None])

    @cached_property
    def shared_curves(self) -> Floats:
        """The part of the price that all classes pay alike. A class's price adds its row of `class_tolls`."""
        return marginal(self.cost_curves) if self.marginal_tolls else self.cost_curves

    @property
    def codes(self) -> Ints:
        """One integer for each pair, in rising order."""
        return _codes(self.pair_class, self.origin, self.destination)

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
        """For a value of time of 1."""
        curves = self.shared_curves.copy()
        curves[:, BASE] += self.tolls
        return curves

    def forest(self) -> Forest:
        """A tree for each class and origin."""
        return make_forest(self.graph, self.origin, self.destination, self.pair_class)

    def by_class(self) -> Iterator["Network"]:
        """Each class alone, on the links that it may use."""
        for pairs, banned in zip(self.class_pairs, self.banned, strict=True):
            own: dict[str, Any] = {name: getattr(self, name)[pairs] for name in ("origin", "destination", "demand")}
            own |= {"pair_class": np.zeros(len(own["demand"]), np.int32), "banned": np.zeros((1, len(banned)), bool)}
            yield replace(self, closed=self.closed | banned, classes=(), elastic=None, **own)

    def with_pairs(self, ends: Iterable[Ends]) -> tuple["Network", dict[Ends, tuple[Ints, Floats]]]:
        """With a place for the trips between these nodes. Also, for each, its pairs and how classes share its trips."""
        ends, classes = list(dict.fromkeys(ends)), np.arange(len(self.pce))
        if not ends:
            return self, {}
        old, wanted = self.codes, np.array([_codes(classes, *pair) for pair in ends])
        codes = np.union1d(old, wanted)
        kept = np.searchsorted(codes, old)
        network = replace(
            self,
            pair_class=(codes >> _CLASS_BIT).astype(np.int32),
            origin=(codes & (1 << _CLASS_BIT) - 1) >> 32,
            destination=codes & 0xFFFFFFFF,
            demand=np.bincount(kept, self.demand, len(codes)).astype(float),
            elastic=self.elastic and self.elastic.among(kept, len(codes)),
        )
        usual = np.array(class_shares(self.classes) or [1.0])
        usual = usual if usual.any() else np.bincount(self.pair_class, self.demand, len(classes))
        splits = {}
        for pair, rows in zip(ends, np.searchsorted(codes, wanted), strict=True):
            trips = network.demand[rows] if network.demand[rows].any() else usual
            splits[pair] = rows, trips / trips.sum()
        return network, splits

    def pair_name(self, pair: int) -> str:
        def name(node: int) -> str:
            own = self.roads.nodes[node]
            zone = next(zone for zone, place in self.roads.zones.items() if place == node)
            return own if own in (zone, f"zone {zone}") else f"zone {zone} (node {own})"

        return f"from {name(self.origin[pair])} to {name(self.destination[pair])}"

    def stranded(self) -> Flags:
        """The pairs that have demand and no route."""
        if self.classes:
            return np.concatenate([alone.stranded() for alone in self.by_class()])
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
            most = self.demand.sum() * self.pce.max()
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
            place = self.pair_class[pair]
            if self.classes and not replace(self, banned=self.banned & False).stranded()[pair]:
                raise SettingError(
                    f"classes[{place}].closed",
                    f"leaves {self.classes[place].name!r} no route {self.pair_name(pair)}, where it has "
                    f"{self.demand[pair]:g} trips. Open a link to it{'' if drop_unreachable else _DROP}",
                )
            advice = self._blocking_zones(pair) or f"Connect them{'' if drop_unreachable else _DROP}"
            whose = f" of classes[{place}], {self.classes[place].name!r}" if self.classes else ""
            raise InputError(
                f"{self.roads.source}: no route leads {self.pair_name(pair)}, "
                f"which has {self.demand[pair]:g} trips{whose}. "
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
        pair_class=np.zeros(len(pairs), np.int32),
        banned=np.zeros((1, len(roads.tail)), bool),
        toll_weight=(roads.toll_weight or 0.0) if toll_weight is None else toll_weight,
        distance_weight=distance_weight,
        notes=tuple(notes),
    )


def with_classes(classes: Sequence[DriverClass], networks: Sequence[Network]) -> Network:
    """One network from that of each class, which all have the same roads."""
    first = networks[0]
    trees = sum(len(np.unique(each.origin)) for each in networks)
    subject = f"classes: {trees:,} origins over all classes on {len(first.roads.nodes):,} nodes"
    check_memory(8 * trees * len(first.roads.nodes), subject, "merge classes or origins")
    return replace(
        first,
        origin=np.concatenate([each.origin for each in networks]),
        destination=np.concatenate([each.destination for each in networks]),
        demand=np.concatenate([each.demand for each in networks]),
        pair_class=np.repeat(np.arange(len(networks), dtype=np.int32), [len(each.demand) for each in networks]),
        banned=np.zeros((len(networks), len(first.tolls)), bool),
        notes=tuple(dict.fromkeys(note for each in networks for note in each.notes)),
        classes=tuple(classes),
    )


def link_labels(roads: Roads) -> tuple[list[str], list[str], list[str]]:
    """Each link's id and the nodes at its ends."""
    tails, heads = ([roads.nodes[node] for node in end.tolist()] for end in (roads.tail, roads.head))
    return [roads.link_id(link) for link in range(len(tails))], tails, heads
