"""Time AequilibraE 1.7.2 on the classes saved by roads_study.py. It runs in an environment of its own."""

import json
import sys
import time

import numpy as np
import pandas as pd
from aequilibrae.matrix import AequilibraeMatrix
from aequilibrae.paths import Graph, TrafficAssignment, TrafficClass

saved = np.load(sys.argv[1])
links = pd.DataFrame({name: saved[name] for name in ("a_node", "b_node", "time", "capacity", "b", "power", "toll")})
links = links.assign(link_id=links.index + 1, direction=1)
classes = []
for place, trips in enumerate(saved["demand"]):
    graph, demand = Graph(), AequilibraeMatrix()
    graph.network = links.copy()
    graph.prepare_graph(saved["zones"])
    graph.set_graph("time")
    graph.set_blocked_centroid_flows(True)
    demand.create_empty(zones=len(trips), matrix_names=[f"class{place}"], memory_only=True)
    demand.index[:], demand.matrices[:, :, 0] = saved["zones"], trips
    demand.computational_view()
    classes.append(TrafficClass(f"class{place}", graph, demand))
    classes[-1].set_pce(float(saved["pce"][place]))
    classes[-1].set_fixed_cost("toll")
    classes[-1].set_vot(float(saved["value_of_time"][place]))
assignment = TrafficAssignment()
assignment.set_classes(classes)
assignment.set_vdf("BPR")
assignment.set_vdf_parameters({"alpha": "b", "beta": "power"})
assignment.set_capacity_field("capacity")
assignment.set_time_field("time")
assignment.set_algorithm("bfw")
assignment.set_cores(1)
assignment.max_iter, assignment.rgap_target = 5000, 1e-6
started = time.process_time()
assignment.execute()
seconds = time.process_time() - started
tolled = assignment.results().loc[links.link_id[links.toll > 0]]
crossings = [float(tolled[f"class{place}_tot"].sum()) for place in range(len(classes))]
print(json.dumps({"seconds": seconds, "gap": float(assignment.assignment.rgap), "crossings": crossings}))
