"""The tight smoothness constants of congestion games whose costs are polynomials with non-negative coefficients."""

from fractions import Fraction
from typing import Literal, NamedTuple

from hedgerow.errors import InputError, choices

_KINDS = ("atomic", "weighted", "non-atomic")
_MOST_DEGREE = 50


class Constants(NamedTuple):
    lambda_: float
    mu: float
    bound: float
    """The price of anarchy, lambda / (1 - mu), which some game of the class reaches."""


def _golden(degree: int) -> float:
    """The root of (x + 1)^d = x^(d + 1), which is the golden ratio for d = 1."""
    low, high = 1.0, degree + 1.0
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if (middle + 1) ** degree > middle ** (degree + 1) else (low, middle)
    return low


def polynomial_smoothness(degree: int, kind: Literal["atomic", "weighted", "non-atomic"] = "atomic") -> Constants:
    """The best pair with y (x + 1)^d <= lambda y^(d+1) + mu x^(d+1) for all whole x and y.

    For weighted players the left side is y (x + y)^d, and for a continuum y x^d, over all real x, y >= 0.

    >>> polynomial_smoothness(1).bound
    2.5
    """
    if kind not in _KINDS:
        raise InputError(f"unknown kind {kind!r}; {choices(kind, _KINDS)}")
    if degree not in range(_MOST_DEGREE + 1):
        raise InputError(f"degree must be a whole number from 0 to {_MOST_DEGREE}; got {degree!r}")
    d = int(degree)
    if d == 0:
        return Constants(1.0, 0.0, 1.0)
    lambda_: float | Fraction
    mu: float | Fraction
    if kind == "non-atomic":
        lambda_, mu = 1.0, d * (d + 1) ** (-(d + 1) / d)
    elif kind == "weighted":
        # Tight, and tangent, at x / y equal to the root.
        root = _golden(d)
        mu = d * root / ((d + 1) * (root + 1))
        lambda_ = root ** (d + 1) * (1 - mu)
    else:
        # Tight at y = 1 and the two whole x beside the root.
        k = int(_golden(d))
        mu = Fraction((k + 2) ** d - (k + 1) ** d, (k + 1) ** (d + 1) - k ** (d + 1))
        lambda_ = (k + 1) ** d - mu * k ** (d + 1)
    return Constants(float(lambda_), float(mu), float(lambda_ / (1 - mu)))
