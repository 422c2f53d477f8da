"""The optional meters that `measure = [...]` names."""

from hedgerow.measures.ages import Lifetimes
from hedgerow.games.auctions.bid_measure import BidLog
from hedgerow.measures.joint import Joint
from hedgerow.measures.regrets import Approximate, ApproximateAdaptive, Shifting, Swap
from hedgerow.core.measure import Measure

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
