"""Phase portraits of the replicator on the square, the simplex and the cube."""

import functools
import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hedgerow.dynamics.field import Field
from hedgerow.dynamics.integration import integrate
from hedgerow.dynamics.populations import Populations, random_starts
from hedgerow.errors import InputError, choices
from hedgerow.formats.files import replacing
from hedgerow.numerics.arrays import Floats
from hedgerow.report.blocks import Plot

if TYPE_CHECKING:
    from hedgerow.dynamics.trajectories import Trajectory

_TRIANGLE = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, np.sqrt(3) / 2]])
_SHAPES = {(2, 2): "square", (3,): "simplex", (2, 2, 2): "cube"}
_MOST_ORBITS, _POINTS, _MESH = 30, 4000, 60
# In units of one over the payoffs' range. Later play cannot be told from its limit on a plot.
_LONGEST = 2000.0


def shape_of(game: Populations) -> str | None:
    return _SHAPES.get(tuple(game.counts.tolist()))


def _placed(game: Populations, shares: Floats) -> Floats:
    return shares @ _TRIANGLE if shape_of(game) == "simplex" else shares[..., ::2]


def _orbits(game: Populations, starts: Floats, time: float) -> Floats:
    times = np.linspace(0, min(time, _LONGEST / game.speed), _POINTS)
    return _placed(game, game.shares(integrate(game, starts, times, 1e-8, averages=False)[0]))


def _draw_flow(game: Populations, axes: Any) -> None:
    x, y = np.meshgrid(*[np.linspace(0.002, 0.998, _MESH)] * 2)
    if shape_of(game) == "simplex":
        shares = np.stack([1 - x - y / np.sqrt(3), x - y / np.sqrt(3), 2 * y / np.sqrt(3)], axis=-1)
    else:
        shares = np.stack([x, 1 - x, y, 1 - y], axis=-1)
    inside, flow = (shares > 0).all(axis=-1), np.full((*x.shape, 2), np.nan)
    field = Field(game, shares[inside], integrals=False)
    flow[inside] = _placed(game, shares[inside] * field.rates(0.0, field.start.ravel()).reshape(field.start.shape))
    axes.streamplot(x, y, flow[..., 0], flow[..., 1], color="0.72", linewidth=0.6, arrowsize=0.8, density=1.1)


def _frame(game: Populations, figure: Any) -> Any:
    labels = [
        f"{name[:20]}: share of {actions[0][:20]}" for name, actions in zip(game.names, game.actions, strict=True)
    ]
    labels = [f"population {label}" if label[:1].isdecimal() else label for label in labels]
    if shape_of(game) == "cube":
        axes = figure.add_subplot(projection="3d", computed_zorder=False)
        for one, other in itertools.combinations(itertools.product((0, 1), repeat=3), 2):
            if np.abs(np.subtract(one, other)).sum() == 1:
                axes.plot(*zip(one, other, strict=True), color="0.5", linewidth=0.7)
        for corner in itertools.product((0, 1), repeat=3):
            name = " ".join(label[:8] for label in game.labels(1 - np.array(corner)))
            axes.text(*(np.array(corner) * 1.18 - 0.09), name, ha="center", va="center")
        axes.view_init(20, -28)
        axes.set_box_aspect((1, 1, 1), zoom=0.98)
        axes.set_axis_off()
        return axes
    axes = figure.add_subplot(aspect="equal")
    _draw_flow(game, axes)
    if shape_of(game) == "square":
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=labels[0], ylabel=labels[1])
        return axes
    axes.fill(*_TRIANGLE.T, fill=False, edgecolor="0.3", linewidth=0.8)
    for corner, name, rise in zip(_TRIANGLE, game.actions[0], (-0.04, -0.04, 0.03), strict=True):
        axes.text(corner[0], corner[1] + rise, name[:20], ha="center", va="center")
    axes.set(xlim=(-0.05, 1.05), ylim=(-0.07, 0.93))
    axes.set_axis_off()
    return axes


def _draw(trajectory: "Trajectory", figure: Any) -> None:
    game, time = trajectory.game, float(trajectory.times[-1])
    axes, starts = _frame(game, figure), game.shares(np.atleast_2d(trajectory.logs[..., 0, :])[:_MOST_ORBITS])
    if shape_of(game) == "cube" and len(starts) == 1:
        for orbit in _orbits(game, random_starts(game, 12, 0), time):
            axes.plot(*orbit.T, color="0.78", linewidth=0.5)
    for orbit in _orbits(game, starts, time):
        (line,) = axes.plot(*orbit.T, linewidth=1.5 if len(starts) == 1 else 0.9)
        axes.plot(*orbit[:1].T, "o", color=line.get_color(), markerfacecolor="white", markersize=5)
    if len(starts) == 1:
        axes.plot(*_placed(game, game.shares(trajectory.logs[..., -1, :].reshape(1, -1))).T, "o", color="C1")


def portrait_plot(trajectory: "Trajectory") -> Plot:
    if shape_of(trajectory.game) is None:
        wanted = "two or three populations with two actions each, or one with three"
        raise InputError(f"a phase portrait needs {wanted}; got actions {trajectory.game.counts.tolist()[:10]}")
    note = "An open circle marks a start, a full one the end. Grey lines are other orbits."
    return Plot("Phase portrait", functools.partial(_draw, trajectory), note, height=5.0)


def portrait(trajectory: "Trajectory", path: str | Path | None) -> Any:
    from hedgerow.report.page import drawn

    kind, kinds = Path(path or "unsaved.png").suffix.lower().lstrip("."), ("png", "svg", "pdf")
    if kind not in kinds:
        raise InputError(f"{path}: cannot write this kind of picture; {choices(kind, kinds)}")
    with drawn(portrait_plot(trajectory), width=5.4) as figure:
        if path is not None:
            with replacing(path) as scratch:
                figure.savefig(scratch, format=kind, dpi=160)
        return figure
