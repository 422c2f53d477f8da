"""Small networks of our own, and answers by exhaustive search."""

import numpy as np

import hedgerow as hr
from hedgerow.games.routing.formats.roads import Roads, trips_between
from hedgerow.games.routing.network import make_network

NET = """<NUMBER OF ZONES> 2
<NUMBER OF NODES> 4
<FIRST THRU NODE> 1
<NUMBER OF LINKS> 4
<END OF METADATA>

~\tinit_node\tterm_node\tcapacity\tlength\tfree_flow_time\tb\tpower\tspeed\ttoll\tlink_type\t;
\t1\t3\t100\t2\t10\t1\t1\t50\t0\t1\t;
\t3\t2\t100\t3\t5\t0\t4\t50\t0\t1\t;
\t1\t4\t200\t4\t20\t1\t1\t50\t0\t1\t;
\t4\t2\t100\t1\t5\t0\t4\t50\t8\t1\t;
"""
TRIPS = """<NUMBER OF ZONES> 2
<TOTAL OD FLOW> 300.0
<END OF METADATA>

Origin 1
    1 : 0.0;    2 : 300.0;
"""
# 15 + x / 10 = 25 + (300 - x) / 10 at x = 200, where both routes take 35.
FLOWS, COST = [200, 200, 100, 100], 300 * 35


def write(folder, net=NET, trips=TRIPS, stem="town"):
    (folder / f"{stem}_trips.tntp").write_bytes(trips.encode())
    path = folder / f"{stem}_net.tntp"
    path.write_bytes(net.encode())
    return path


def build(links, demand, closed_nodes=()):
    """Links are (from, to, time, capacity, b, power); demand is {(from, to): trips}."""
    table = np.array(links, float)
    count = int(table[:, :2].max()) + 1
    labels = [str(node) for node in range(count)]
    roads = Roads(
        "sample",
        labels,
        ~np.isin(np.arange(count), closed_nodes),
        {name: node for node, name in enumerate(labels)},
        *table[:, :2].T.astype(np.int64),
        *table[:, 2:].T,
        delay=np.zeros(len(table)),
        length=np.ones(len(table)),
        toll=np.zeros(len(table)),
    )
    ends = ([str(pair[end]) for pair in demand] for end in (0, 1))
    return make_network(roads, trips_between("sample", *ends, np.array(list(demand.values()), float))).checked()


def random_links(rng, nodes=6, extra=9, powers=(0, 0.5, 1, 2, 4, 4.5)):
    """A two-way ring with chords. Zero times, constant times and parallel links all occur."""
    ring = [(node, (node + 1) % nodes) for node in range(nodes)]
    ends = ring + [(b, a) for a, b in ring] + [tuple(rng.choice(nodes, 2, replace=False)) for _ in range(extra)]
    return [
        (a, b, rng.choice([0, *rng.uniform(1, 9, 5)]), rng.uniform(2, 20), rng.choice([0, 0.15, 1]), rng.choice(powers))
        for a, b in ends
    ]


def all_paths(roads, origin, destination, visited=()):
    """Every simple path, as a list of links."""
    if origin == destination:
        return [[]]
    if visited and not roads.through[origin]:
        return []
    return [
        [link, *rest]
        for link in np.flatnonzero(roads.tail == origin)
        if roads.head[link] not in visited
        for rest in all_paths(roads, roads.head[link], destination, (*visited, origin))
    ]


def link_times(roads, flows):
    return roads.time * (1 + roads.b * (np.maximum(flows, 0) / roads.capacity) ** roads.power)


def two_roads(first=(10, 0.01), second=(15, 0.005), **settings):
    links = [
        {"from": 1, "to": 2, "id": name, "time": time, "delay": slope, "capacity": 1, "power": 1}
        for name, (time, slope) in (("A", first), ("B", second))
    ]
    return hr.games.Routing(links=links, **settings)


CLASSES = [
    {"name": "low", "trips": {"1->2": 1000}, "value_of_time": 0.1},
    {"name": "high", "trips": {"1->2": 600}, "value_of_time": 0.5},
    {"name": "truck", "trips": {"1->2": 200}, "pce": 2},
]


def random_game(seed, **settings):
    rng = np.random.default_rng(seed)
    keys = ("from", "to", "time", "capacity", "b", "power")
    links = [dict(zip(keys, link, strict=True)) for link in random_links(rng, powers=(1, 2, 4))]
    trips = {tuple(rng.choice(6, 2, replace=False)): rng.uniform(1, 20) for _ in range(6)}
    classes = [
        {"name": "a", "share": 0.5, "value_of_time": 0.2},
        {"name": "b", "share": 0.3, "value_of_time": 2},
        {"name": "c", "share": 0.2, "pce": 2.5, "closed": [13, 14, 15, 1]},
    ]
    tolls = {link: rng.uniform(0, 3) for link in range(1, 22, 2)}
    return hr.games.Routing(**{"links": links, "trips": trips, "classes": classes, "tolls": tolls} | settings)
