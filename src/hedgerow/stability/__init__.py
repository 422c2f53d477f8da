"""Benchmarks that change slowly as the population turns over, and the bounds on efficiency that they give.

The private algorithms are for analysis. They are not fit for releasing private data.
"""

from hedgerow.stability.advance import AdvanceBound, Guarantee
from hedgerow.stability.certificate import Certificate
from hedgerow.stability.counters import tree_counter
from hedgerow.stability.coupling import PrivateAlgorithm, couple
from hedgerow.stability.following import Follower

__all__ = ["AdvanceBound", "Certificate", "Follower", "Guarantee", "PrivateAlgorithm", "couple", "tree_counter"]
