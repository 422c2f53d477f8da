"""Known values of the static solution concepts."""

from collections.abc import Iterator
from typing import Any

import hedgerow as hr
from hedgerow.core.claims import Claim, at_least, exactly, near, study
from hedgerow.games.congestion.bounds import polynomial_smoothness
from hedgerow.games.security.coverage import Stakes, eraser, origami


def _solved(payoffs: Any, *concepts: str) -> Any:
    return hr.solve({"kind": "matrix", "payoffs": payoffs}, concepts)


@study
def chicken() -> Iterator[Any]:
    """In Chicken, correlated play can be both better and worse than any Nash equilibrium."""
    yield (answer := _solved([[[6, 2], [7, 0]], [[6, 7], [2, 0]]]))
    found = answer.summary()
    yield Claim("Nash equilibria", exactly(3), len(found["nash"]["equilibria"]))
    yield Claim("Worst correlated welfare", near(7.2, 1e-9), found["correlated"]["worst"])
    yield Claim("Best correlated welfare", near(10.5, 1e-9), found["correlated"]["best"])


@study
def commitment() -> Iterator[Any]:
    """Committing can pay a leader, but a value that rests on a tie may be out of reach."""
    games = [
        ("Value where the only Nash equilibrium pays 1", [[[1, 3], [0, 2]], [[1, 0], [0, 1]]], "value", 2.5),
        ("Value where a schedule earns more", [[[0, -2, -2], [0, -2, 2]], [[0.1, -1, 0], [-1, 1, 0]]], "value", 0),
        ("Guaranteed where the value of 1 rests on a tie", [[[0, 1], [0, 0]], [[1, 1], [1, 0]]], "guaranteed", 0),
    ]
    for label, payoffs, key, value in games:
        yield Claim(label, near(value, 1e-9), _solved(payoffs, "stackelberg").summary()["stackelberg"][key])


@study
def congestion_bounds() -> Iterator[Any]:
    """Smoothness gives the tight prices of anarchy of polynomial congestion games."""
    yield Claim("Atomic, affine costs", near(5 / 2, 1e-9), polynomial_smoothness(1).bound)
    yield Claim("Atomic, quadratic costs", near(115 / 12, 1e-9), polynomial_smoothness(2).bound)
    yield Claim("Non-atomic, affine costs", near(4 / 3, 1e-9), polynomial_smoothness(1, "non-atomic").bound)


@study
def airport() -> Iterator[Any]:
    """A learning attacker is steered to the target that the defender's commitment intends."""
    stakes: Any = ([2, 1, 3, 0], [-10, -6, -4, -1], [-2, -2, 0, -1], [10, 6, 4, 1])
    for label, solve in (("ORIGAMI", origami), ("ERASER", eraser)):
        yield Claim(f"Two guards on four targets, by {label}", near(17 / 22, 1e-7), solve(Stakes(*stakes), 2).value)
    target = hr.solve("airport").summary()["stackelberg"]["reply"]
    attacker = hr.run("airport").summary()["players"][1]
    yield Claim("Share of attacks on the intended target", at_least(0.99), attacker["average_strategy"][target])
