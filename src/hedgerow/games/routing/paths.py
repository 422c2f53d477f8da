"""The paths that carry each pair's flow in an assignment, or that make up its drivers' menu."""

from typing import NamedTuple

from hedgerow.numerics.arrays import Floats, Ints, SmallInts


class Paths(NamedTuple):
    """Pair k owns paths `first[k]` to `first[k + 1]`; path p is `links[start[p]:start[p + 1]]`, last link first."""

    first: Ints
    start: Ints
    links: SmallInts
    flow: Floats
