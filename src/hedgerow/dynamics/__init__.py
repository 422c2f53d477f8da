"""Where learning goes when it does not settle: the replicator, better replies and coalitions."""

from hedgerow import lazy_exports
from hedgerow.dynamics.sinks import sink_components
from hedgerow.dynamics.trajectories import Trajectory, replicator
from hedgerow.dynamics.verdicts import Verdict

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
__getattr__ = lazy_exports(__name__)
