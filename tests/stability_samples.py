"""Games for the tests of benchmarks and certificates."""

import itertools


def six_links(size, scale=1, usable=2):
    """Link e costs e x load / scale, and each player may use so many of the links, picked at random."""
    types = [{"strategies": [[link] for link in links]} for links in itertools.combinations(range(6), usable)]
    return {"kind": "congestion", "size": size, "costs": [[0, link / scale] for link in range(1, 7)], "types": types}


def market(size, items, low=0.1, **settings):
    kind = "combinatorial-auction" if "demand" in settings else "unit-demand-auction"
    values = {"uniform": [low, 1]}
    return {"kind": kind, "rule": "first-price", "size": size, "items": items, "values": values, **settings}
