"""What firms without regret can earn."""

from collections.abc import Iterator
from typing import Any

import hedgerow as hr
from hedgerow.core.claims import Claim, at_most, exactly, near, study


@study
def price_fixing() -> Iterator[Any]:
    """Bertrand firms without regret can keep much of a monopoly's profit."""
    for size, share in ((4, 0.310087), (3, 0.456407), (2, 0.721648)):
        answer = hr.solve(hr.games.Bertrand(size=size, steps=20), "agreement")
        found = answer.summary()["agreement"]["share_of_monopoly"]
        yield Claim(f"Best share of monopoly profit, {size} firms", near(share, 1e-6), found)
    yield answer
    run = hr.run("price-fixing").summary()
    yield Claim("Two coordinated firms' share", near(0.721648, 1e-4), run["value"] / run["optimum"])
    yield Claim("Their regret per round", at_most(1e-4), run["regret"]["external"])


@study
def cournot() -> Iterator[Any]:
    """Cournot firms without regret earn the Nash profit, and no agreement earns more."""
    yield (result := hr.run("cournot"))
    yield Claim("Three learners' profit", near(3 / 16, 1e-3), result.summary()["value"])
    best = hr.solve("cournot", "agreement").summary()["agreement"]["profit"]
    yield Claim("The best agreement's", near(3 / 16, 1e-7), best)


@study
def coalitions() -> Iterator[Any]:
    """Cournot firms that may form coalitions lose far less to competition."""
    counts = [len(hr.dynamics.stable_partitions(firms)) for firms in (10, 20, 50, 100)]
    yield Claim("Stable partitions of 10, 20, 50 and 100 firms", exactly([3, 10, 90, 1013]), counts)
    found = hr.solve("coalitions", "coalitions").summary()["coalitions"]
    yield Claim("Price of anarchy of 20 firms", near(1.5625, 1e-9), found["price_of_anarchy"])
    yield (result := hr.run("coalitions"))
    shortfall = (result.data["equilibrium"] - result.data["value"]).values[0, -10:].mean()
    yield Claim("Learning coalitions' last profit, short of Nash", near(0, 0.005), shortfall)
