"""SciPy's distributions as tables: a finite set with weights, or quantiles."""

import math
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

from hedgerow.errors import InputError
from hedgerow.numerics.arrays import Floats

# Quantiles are tabulated at even steps of the log odds, which follows both tails to the last random bit.
REACH, PER_UNIT = 37, 128
QUANTILES = 2 * REACH * PER_UNIT + 1
_MOST_POINTS = 1_000_000
# A density that SciPy must integrate has no usable quantiles beyond these log odds.
_REACH_BY_INTEGRAL, _TOLERANCE = 16, 1e-6
_POINTS_AROUND_GAPS = 2**17

Table = tuple[Floats, Floats | None]
"""Points and their weights, or quantiles and None."""


def _tail() -> Floats:
    """The tabulated ranks up to one half. The others are 1 less these."""
    return 1 / (1 + np.exp(np.arange(REACH * PER_UNIT, -1, -1) / PER_UNIT))


def _lognormal(mean: float, sigma: float) -> Floats | None:
    below = np.array(list(map(statistics.NormalDist().inv_cdf, _tail().tolist())))
    return np.exp(mean + sigma * np.concatenate([below, -below[-2::-1]])) if sigma > 0 else None


def _exponential(mean: float) -> Floats | None:
    return -mean * np.concatenate([np.log1p(-_tail()), np.log(_tail()[-2::-1])]) if mean > 0 else None


FAMILIAR: dict[str, Callable[..., Floats | None]] = {"lognormal": _lognormal, "exponential": _exponential}
"""These have their usual parameters, and spare a small run the import of `scipy.stats`."""


def is_distribution(given: Any) -> bool:
    return hasattr(given, "support") and hasattr(given, "cdf")


def stock_name(law: Any) -> str | None:
    """The name in `scipy.stats` that gives this very family, if it is a frozen one."""
    from scipy import stats

    family: Any = getattr(law, "dist", None)
    name = str(getattr(family, "name", ""))
    return name if family and type(family) is type(getattr(stats, name, None)) else None


@np.errstate(all="ignore")
def tabulate(law: Any) -> Table:
    """For SciPy's classic distributions, frozen or without parameters, and for its newer objects."""
    from scipy import stats

    family = getattr(law, "dist", law)
    if getattr(law, "numargs", 0):
        raise InputError(f"this distribution needs its parameters: {law.shapes}")
    low, high = law.support()
    if np.ndim(low):
        raise InputError("must be one distribution; got an array of them")
    if math.isnan(low):
        raise InputError("its parameters are outside its domain")
    is_classic = hasattr(law, "ppf")
    below, above, beyond = (law.ppf, law.isf, law.sf) if is_classic else (law.icdf, law.iccdf, law.ccdf)
    is_discrete = isinstance(family, stats.rv_discrete) if is_classic else _has_atom(law, below(0.5))
    if low < 0 and (is_discrete or law.cdf(0.0) > 0):
        raise InputError("can be negative; use one that starts at 0 or above, such as truncnorm or lognormal")
    if hasattr(family, "xk"):
        return family.xk - family.xk[0] + np.float64(low), np.array(family.pk, dtype=np.float64)
    if is_discrete:
        return _lattice(law, float(low), high, beyond)
    if isinstance(family, stats.rv_continuous) and type(family)._cdf is stats.rv_continuous._cdf:
        points = _interpolated(below)
    else:
        points = np.concatenate([below(_tail()), above(_tail()[-2::-1])])
    # Far out, some distributions' quantiles are lost to rounding.
    points = np.maximum.accumulate(np.where(np.isfinite(points), np.maximum(points, max(low, 0)), max(low, 0)))
    if _has_gap(points):
        return below((np.arange(_POINTS_AROUND_GAPS) + 0.5) / _POINTS_AROUND_GAPS), np.ones(_POINTS_AROUND_GAPS)
    return points, None


def _has_atom(law: Any, point: float) -> bool:
    """SciPy's newer discrete objects have no public base class, but an infinite density at their points."""
    return bool(hasattr(law, "pmf") and np.isinf(law.pdf(point)) and law.pmf(point) > 0)


def _lattice(law: Any, low: float, high: float, beyond: Any) -> Table:
    """Weights are read between the points, since SciPy misses a shifted point that rounding has moved."""
    count = 64
    while low + count <= high and not beyond(low + count - 0.5) < 1e-14:
        if count > _MOST_POINTS:
            raise InputError(f"has more than {_MOST_POINTS:,} likely values; use a continuous distribution")
        count *= 2
    steps = np.arange(round(min(count, high - low + 1)))
    # The newer objects are never shifted, and some interpolate between their points.
    weights = np.diff(law.cdf(low + steps + 0.5 * hasattr(law, "ppf")), prepend=0.0)
    return low + steps.astype(np.float64), np.where(weights > 1e-15, weights, 0.0)


def _interpolated(quantile: Any) -> Floats:
    """Each quantile is slow to find, so halve only those steps across which a cubic misses."""
    from scipy.interpolate import PchipInterpolator
    from scipy.special import expit

    odds = np.arange(-_REACH_BY_INTEGRAL, _REACH_BY_INTEGRAL + 1.0)
    points, middles, step = quantile(expit(odds)), odds[1:] - 0.5, 0.5
    while len(middles) and step >= 1 / PER_UNIT:
        found, step = quantile(expit(middles)), step / 2
        # A miss counts by the share of draws that it touches.
        missed = np.abs(PchipInterpolator(odds, points)(middles) - found) * expit(-np.abs(middles))
        odds, order = np.unique(np.append(odds, middles), return_index=True)
        points = np.append(points, found)[order]
        middles = (middles[missed > _TOLERANCE * found, None] + [-step, step]).ravel()
    return PchipInterpolator(odds, points)(np.linspace(-REACH, REACH, QUANTILES).clip(odds[0], odds[-1]))


def _has_gap(points: Floats) -> bool:
    """Whether the quantiles jump, as over a histogram's empty bin. A line between two of them would fill it."""
    steps = np.diff(points[(REACH - 10) * PER_UNIT : -(REACH - 10) * PER_UNIT])
    return bool((steps[1:-1] > 2 * (steps[:-2] + steps[2:]) + 1e-6 * points[len(points) // 2]).any())
