"""Random subsets, for kernels."""

from hedgerow._numba.compile import inline
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.streams import Key, uniform


@inline
def draw_subset(key: Key, count: int, chosen: Floats) -> None:
    """Fill `chosen` with different whole numbers below `count`, in rising order, every such set equally likely."""
    for taken in range(len(chosen)):
        # Start as if the pick lay above all those taken, and step down past each one that it does not.
        number, place = int(uniform(key, taken) * (count - taken)) + taken, taken
        while place > 0 and chosen[place - 1] >= number:
            chosen[place] = chosen[place - 1]
            number, place = number - 1, place - 1
        chosen[place] = number
