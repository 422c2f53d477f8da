"""Firms of equal cost take turns at the parts of a joint move, so one set of incentives serves them all."""

import itertools
from collections.abc import Iterator

import numpy as np

from hedgerow.numerics.arrays import Flags, Ints


def turns(kinds: Ints, unequal: Flags) -> Iterator[tuple[float, Ints]]:
    """Each turn's share of the time, and which of its kind's parts each firm then plays, counted from 0.

    In the kinds whose parts are `unequal`, every firm plays every part for equally long.
    """
    counts, ranks = np.bincount(kinds), np.empty_like(kinds)
    ranks[np.argsort(kinds, kind="stable")] = np.concatenate(list(map(np.arange, counts)))
    cuts = np.unique(np.concatenate([[0.0, 1.0], *(np.arange(count) / count for count in counts[unequal])]))
    for low, high in itertools.pairwise(cuts):
        yield high - low, (ranks + ((low + high) / 2 * counts).astype(np.int64)[kinds]) % counts[kinds]
