"""Learners on their own."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import hedgerow as hr
from hedgerow.core.claims import Claim, near, study


@study
def four_quarters() -> Iterator[Any]:
    """When each of four actions is best for a quarter of 4,000 rounds, only learners that forget keep up."""
    losses = 1 - np.eye(4).repeat(1000, axis=0)
    for label, learner, expected in (
        ("Hedge", hr.learners.Hedge(learning_rate=math.sqrt(8 * math.log(4) / 4000)), 3000.91),
        ("Regret matching", hr.learners.RegretMatching(), 3000.75),
        ("Regret matching+", hr.learners.RegretMatchingPlus(), 7.44),
        ("Fixed Share", hr.learners.FixedShare(learning_rate=0.5), 56.19),
        ("AdaNormalHedge", hr.learners.AdaNormalHedge(), 110.24),
    ):
        strategies = hr.Agent(learner, 4, horizon=4000).replay(-losses).strategies
        yield Claim(f"Total loss of {label}", near(expected, 0.005), float((strategies * losses).sum()))
