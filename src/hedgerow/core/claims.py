"""What each family's `claims.py` is written with."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from hedgerow.core.registry import load_claims


class Expected(NamedTuple):
    text: str
    holds: Callable[[Any], Any]


def near(value: float, within: float) -> Expected:
    return Expected(f"{value:.8g} ± {within:g}", lambda measured: abs(measured - value) <= within)


def between(low: float, high: float) -> Expected:
    return Expected(f"{low:.6g} to {high:.6g}", lambda measured: low <= measured <= high)


def at_least(low: float) -> Expected:
    return Expected(f"at least {low:.6g}", lambda measured: low <= measured < math.inf)


def at_most(high: float) -> Expected:
    return Expected(f"at most {high:.6g}", lambda measured: -math.inf < measured <= high)


def exactly(value: Any) -> Expected:
    """For counts, words and lists of them."""
    return Expected(str(value), lambda measured: measured == value)


class Claim(NamedTuple):
    text: str
    expected: Expected
    measured: Any


Study = Callable[[], Iterator[Any]]
_studies: dict[str, Study] = {}


def study(function: Study) -> Study:
    """Register a generator of `Claim`s. Its docstring is its title; an answer or `Plot` it yields is shown."""
    _studies[function.__name__.replace("_", "-")] = function
    return function


def studies() -> dict[str, Study]:
    load_claims()
    return dict(sorted(_studies.items(), key=lambda entry: entry[1].__module__))
