"""Commitment against a learning attacker."""

from collections.abc import Iterator
from typing import Any

import hedgerow as hr
from hedgerow.core.claims import Claim, at_least, near, study
from hedgerow.games.security.coverage import Stakes, eraser, origami


@study
def airport() -> Iterator[Any]:
    """A learning attacker is steered to the target that the defender's commitment intends."""
    stakes: Any = ([2, 1, 3, 0], [-10, -6, -4, -1], [-2, -2, 0, -1], [10, 6, 4, 1])
    for label, solve in (("ORIGAMI", origami), ("ERASER", eraser)):
        yield Claim(f"Two guards on four targets, by {label}", near(17 / 22, 1e-7), solve(Stakes(*stakes), 2).value)
    target = hr.solve("airport").summary()["stackelberg"]["reply"]
    attacker = hr.run("airport").summary()["players"][1]
    yield Claim("Share of attacks on the intended target", at_least(0.99), attacker["average_strategy"][target])
