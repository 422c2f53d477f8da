"""How near simulations under a log's own rules come to that log."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hedgerow.numerics.arrays import Floats

FITS_WITHIN = {"revenue": 0.05, "welfare": 0.05, "mean_bid": 0.1}
"""How near the log a simulation must come to be said to reproduce it."""


def change(new: float, old: float) -> float | None:
    return float(new / old - 1) if old > 0 else None


def gaps(runs: Mapping[str, Floats], logged: Mapping[str, float]) -> dict[str, float | None]:
    return {name: change(runs[name].mean(), logged[name]) for name in FITS_WITHIN}


def misfit(gap: Mapping[str, float | None]) -> float:
    """The largest gap, as a multiple of what is allowed. A simulation fits if this is at most 1."""
    return max(np.inf if (size := gap[name]) is None else abs(size) / most for name, most in FITS_WITHIN.items())


def is_closer(new: Mapping[str, float | None], old: Mapping[str, float | None]) -> bool:
    """Whether the largest gap shrinks, and no other grows beyond what is allowed."""
    return misfit(new) < misfit(old) and all(
        abs(new[name] or 0.0) <= max(abs(old[name] or 0.0), most) for name, most in FITS_WITHIN.items()
    )


def assumed(case: Mapping[str, Any]) -> str:
    """An assumption in a few words."""
    if case["learner"]:
        return case["learner"] + (f", turnover {case['turnover']:g}, {case['newcomers']}" if case["turnover"] else "")
    return case["bidding"] + (f", {case['headroom']:g} times a bound" if case["headroom"] else "")


def why_none_fits(baselines: Sequence[Mapping[str, Any]]) -> str:
    if not baselines or any(baseline["fits"] is not False for baseline in baselines):
        return "The present rules bring no revenue, so a change cannot be given as a share of it."
    nearest = min(baselines, key=lambda baseline: misfit(baseline["gap"]))
    misses = [
        f"the log has no {name}" if gap is None else f"its {name} is off by {gap:+.1%}, where {most:.0%} is allowed"
        for key, most in FITS_WITHIN.items()
        for name, gap in [(key.replace("_", " "), nearest["gap"][key])]
        if gap is None or abs(gap) > most
    ]
    return (
        "No assumption about the bidders reproduces the log under its own rules. The nearest is "
        f"{assumed(nearest)}: {'; '.join(misses)}. "
        "Check the rule and the reserve, or try other learners and turnover."
    )
