"""What each family claims of its example under turnover."""

import math
from collections.abc import Iterator
from typing import Any

import hedgerow as hr
from hedgerow.core.claims import Claim, at_least, between, exactly, near


def turnover_theorem(example: str, share: float, expected: tuple[float, float, float], rounds: int) -> Iterator[Any]:
    """The example as it stands, and then at a turnover of 1 / ln(players).

    `expected` holds the measured, certified and advance efficiencies that the example's comment states.
    """
    yield (result := hr.run(example))
    slow = result.summary()
    fast = hr.run(example, {"population.turnover": 1 / math.log(slow["size"]), "rounds": rounds}).summary()
    chain, most = slow["certificate"], slow["certificate"]["largest_turnover"]
    yield Claim("Measured efficiency at turnover 0.001", near(expected[0], 0.02), 1 / slow["ratio"])
    yield Claim("Certified efficiency", near(expected[1], 0.02), chain["efficiency"])
    yield Claim("It reaches the theorem's share", at_least(share), chain["efficiency"])
    yield Claim("Efficiency known in advance", near(expected[2], 0.02), chain["advance"]["efficiency"])
    yield Claim("Largest turnover at which the theorem's share is known in advance", between(1e-9, 1), most)
    yield Claim("Measured efficiency at turnover 1 / ln(players)", at_least(share), 1 / fast["ratio"])
    yield Claim("The advance bound is empty there", exactly(True), fast["certificate"]["advance_tuned"]["empty"])
