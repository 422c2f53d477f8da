"""The stretches between events: what each ends up like, what its event changed, and how soon."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hedgerow.core.game import Setup, Variable
from hedgerow.games.routing.traffic import CLASS_FIGURES, MADE, Log, late_from
from hedgerow.numerics.arrays import Floats

WATCHED_ROUNDS = 20_000
_WATCHED_CELLS, _FEWEST_STRETCHES = 4_000_000, 16
_EFFECT_WITHIN = 0.1
_AXES = {"flow": ("link",), "link_cost": ("link",), "class_figures": ("class", "class_figure")}
_COURSE = "_course"


def _last_quarter(rounds: int) -> int:
    return -(-rounds // 4)


def rounds_to_settle(costs: Floats, within: float, noise: float = 0) -> float:
    """After how many rounds cost stays near its mean over the last quarter. NaN if it strays even there."""
    tail = _last_quarter(len(costs))
    if len(costs) < 8:
        return np.nan
    level = costs[-tail:].mean()
    strays = np.flatnonzero(np.abs(costs - level) > within * level + noise)
    rounds = strays[-1] + 1 if len(strays) else 0
    return float(rounds) if rounds <= len(costs) - tail else np.nan


def _scatter(series: Floats) -> float:
    """Late in the series, about a trend."""
    late = series[-_last_quarter(len(series)) :]
    steps = np.arange(len(late))
    return float(np.std(late - np.polyval(np.polyfit(steps, late, 1), steps)))


def event_settles(costs: Floats, tolls: Floats, within: float) -> float:
    """The rounds until both cost and tolls paid have settled. Either may also stray by four times its late scatter,
    since few drivers may pay a toll, and some drivers never stop trying other routes."""
    if len(costs) < 8:
        return np.nan
    rounding = 1e-9 * costs[-1]
    # A cost that swings by far more than the tolerance has not settled, however steadily it swings.
    noise = min(4 * _scatter(costs), 4 * within * costs[-_last_quarter(len(costs)) :].mean())
    settled = rounds_to_settle(costs, within, noise * (noise > within * costs[-1]))
    return float(np.maximum(settled, rounds_to_settle(tolls, within, 4 * _scatter(tolls) + rounding)))


def flows_settle(flows: Floats, without: Floats, within: float) -> float:
    """After how many rows of link flows the change from `without` stays within a tenth of its late self.

    The change is measured along its late direction, which averages out the noise of all the links.
    """
    if len(flows) < 8:
        return np.nan
    change, tail = flows - without, _last_quarter(len(flows))
    effect, late = change[-tail:].mean(axis=0), flows[-tail:].mean(axis=0)
    if (np.abs(effect) <= within * np.maximum(late, late.mean())).all():
        return 0.0
    reached = np.einsum("tl,l->t", change, effect / np.square(effect).sum())
    return rounds_to_settle(reached, _EFFECT_WITHIN, 4 * _scatter(reached))


class Stages:
    """Each is described by its last quarter."""

    def __init__(self, setup: Setup, within: float) -> None:
        self._ends, self._series = sorted({*setup.event_rounds, setup.rounds}), setup.plan.series
        self._within = within
        self._rows: list[dict[str, Any]] = []

    def begin(self, log: Log, first: int) -> Log:
        end, links = next(end for end in self._ends if end > first), len(log.flow)
        watched = min(end - first, WATCHED_ROUNDS)
        width = -(-watched // max(_WATCHED_CELLS // (links * len(self._ends)), _FEWEST_STRETCHES))
        return log._replace(
            late_flow=np.zeros(links),
            late_link_cost=np.zeros(links),
            late_totals=np.zeros(len(self._series)),
            late_class_figures=np.zeros_like(log.class_figures),
            late=end - _last_quarter(end - first),
            costs=np.zeros((2, watched)),
            flows=np.zeros((watched // width * (first > 0), links)),
            width=width,
            first=first,
        )

    def end(self, log: Log, end: int) -> dict[str, Any]:
        """The stage's figures. Events of the same round make one stage, so a stage without rounds has none."""
        if end == log.first:
            return {}
        rounds, played = end - late_from(log, end - 1), end - log.first
        row = {name: total / rounds for name, total in zip(self._series, log.late_totals, strict=True) if name != "gap"}
        row |= {"flow": log.late_flow / rounds, "link_cost": log.late_link_cost / rounds}
        row |= {
            "class_figures": log.late_class_figures / rounds,
            "trips": log.late_class_figures[:, MADE].sum() / rounds,
        }
        course = {"costs": log.costs[:, :played], "flows": log.flows[: played // log.width] / log.width}
        self._rows.append(row | {"round": log.first, _COURSE: course | {"width": log.width}})
        return self._rows[-1]

    def variables(self) -> dict[str, Variable]:
        """They are unfinished until `with_effects` has seen them."""
        found: dict[str, Variable] = {
            f"stage_{name}": (("run", "stage", *_AXES.get(name, ())), np.array([[row[name] for row in self._rows]]))
            for name in self._rows[0]
        }
        return found | {"class_figure": (("class_figure",), np.array(CLASS_FIGURES))}


def _settling(course: Mapping[str, Any], control: Mapping[str, Any] | None, before: Floats, within: float) -> float:
    """A control has the same newcomers, so it takes their comings and goings out of the series."""
    costs, without = course["costs"], before
    if control:
        usual = control["costs"][:, -_last_quarter(costs.shape[1]) :].mean(axis=1, keepdims=True)
        scale = np.divide(
            costs[:, -_last_quarter(costs.shape[1]) :].mean(axis=1, keepdims=True),
            usual,
            out=np.zeros_like(usual),
            where=usual > 1e-9 * usual[0],
        )
        costs, without = costs - np.minimum(scale, 1) * (control["costs"] - usual), control["flows"]
    rows = flows_settle(course["flows"], without, within)
    return float(np.maximum(rows * course["width"], event_settles(costs[0], costs[1], within)))


def with_effects(
    variables: Mapping[str, Variable], controls: Sequence[Mapping[str, Any]], within: float
) -> dict[str, Variable]:
    """One run's variables, with each stage's rounds to settle and, given its control, its difference from that."""
    found = dict(variables)
    (courses,), (flows,) = found.pop(f"stage_{_COURSE}")[1], found["stage_flow"][1]
    settled = [rounds_to_settle(courses[0]["costs"][0], within)]
    for stage, course in enumerate(courses[1:]):
        settled.append(_settling(course, controls[stage][_COURSE] if controls else None, flows[stage], within))
    found["stage_rounds_to_settle"] = ("run", "stage"), np.array([settled])
    for name in [name for name in (controls[0] if controls else ()) if name not in ("round", "link_cost", _COURSE)]:
        axes, (values,) = found[f"stage_{name}"]
        without = np.array([values[0] * np.nan, *(control[name] for control in controls)])
        found[f"effect_{name}"] = axes, (values - without)[None]
    return found
