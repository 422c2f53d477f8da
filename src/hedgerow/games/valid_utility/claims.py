"""Efficiency in valid utility games."""

from collections.abc import Iterator
from typing import Any

import hedgerow as hr
from hedgerow.core.claims import Claim, at_least, study


@study
def valid_utility() -> Iterator[Any]:
    """Learners in a valid utility game keep more than the proved half of the optimum."""
    for example in ("facility-location", "coverage"):
        yield (result := hr.run(example))
        yield Claim(f"Share of the optimum in {example}", at_least(0.9), 1 / result.summary()["ratio"])
