"""Where learning goes when it does not settle: the replicator, better replies and coalitions."""

from hedgerow.dynamics.sinks import sink_components
from hedgerow.dynamics.trajectories import Trajectory, replicator
from hedgerow.dynamics.verdicts import Verdict
from hedgerow.games.oligopoly.partitions import (
    coalition_path,
    deviations,
    is_stable,
    price_of_anarchy,
    stable_partitions,
    worst_stable_partition,
)

__all__ = [
    "Trajectory",
    "Verdict",
    "coalition_path",
    "deviations",
    "is_stable",
    "price_of_anarchy",
    "replicator",
    "sink_components",
    "stable_partitions",
    "worst_stable_partition",
]
