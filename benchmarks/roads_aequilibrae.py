"""Time AequilibraE 2 on a network saved by roads.py. It runs in an environment of its own, without hedgerow."""

import json
import sys
import time

import numpy as np
import pandas as pd
from aequilibrae.matrix import AequilibraeMatrix
from aequilibrae.routing import Network
from aequilibrae.traffic import TrafficAssignment, TrafficClass
from aequilibrae.traffic.vdf import bpr

saved = np.load(sys.argv[1])
links = pd.DataFrame({name: saved[name] for name in ("a_node", "b_node", "time", "capacity", "b", "power", "fixed")})
# AequilibraE refuses zero times and powers below 1. In these networks such a power comes with b = 0.
links = links.assign(link_id=links.index + 1, direction=1, time=links.time.clip(1e-9), power=links.power.clip(1))
demand = AequilibraeMatrix(index=saved["zones"])
demand["car"] = saved["demand"]
cars = TrafficClass(
    name="car",
    mode="c",
    cost="time",
    demand=demand,
    fixed_cost_field="fixed",
    graph_options={"block_centroid_flows": bool(saved["blocked"])},
)
assignment = TrafficAssignment(
    network=Network(links.assign(modes="c"), centroids=saved["zones"]),
    classes=[cars],
    time_field="time",
    capacity_field="capacity",
    vdf=bpr,
    name_mapping={"alpha": "b", "beta": "power"},
    algorithm="bfw",
)
started = time.perf_counter()
assignment.execute(max_iterations=5000, rgap=1e-6, cores=1, elementwise_cores=1)
seconds = time.perf_counter() - started
print(json.dumps({"seconds": seconds, "gap": float(assignment.assignment.convergence_report["rgap"][-1])}))
