"""The optional meters that `measure = [...]` names."""

from hedgerow.simulation.measures.ages import Lifetimes
from hedgerow.simulation.measures.bids import BidLog
from hedgerow.simulation.measures.joint import Joint
from hedgerow.simulation.measures.regrets import Approximate, ApproximateAdaptive, Shifting, Swap
from hedgerow.simulation.observers import Measure

__all__ = [
    "Approximate",
    "ApproximateAdaptive",
    "BidLog",
    "Joint",
    "Lifetimes",
    "Measure",
    "Shifting",
    "Swap",
]
