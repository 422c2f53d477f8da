"""SciPy's integrators, each given the batches of starts that it solves fastest."""

import warnings

import numpy as np

from hedgerow.dynamics.field import Field
from hedgerow.dynamics.populations import Populations
from hedgerow.errors import SolverError
from hedgerow.numerics.arrays import Floats

_MOST_NUMBERS_FOR_LSODA, _GROWTH = 800, 4
# What a call and a batch cost, in units of one number's share of an evaluation.
_NUMBERS_PER_CALL, _NUMBERS_PER_SETUP = 40, 10_000
_MOST_STEPS_BETWEEN_POINTS = 200_000
# Beyond this the solver's matrix for stiff stretches is too large, and a diagonal one stands in.
_WIDEST_JACOBIAN = 3000
# An explicit method takes steps of a few units of the field's time even at rest, so it suits only short times.
_LONGEST_EXPLICIT_TIME = 1000.0
_FEWEST_NUMBERS_FOR_EXPLICIT, _NUMBERS_PER_EXPLICIT_BATCH = 1000, 8000
_LEAST_TOLERANCE = 3e-14


def _by_lsoda(field: Field, times: Floats, tolerance: float, logs: Floats) -> tuple[Floats, int]:
    """Fill `logs`, by start and time. Return the last states and the evaluations that they took."""
    from scipy.integrate import ODEintWarning, odeint

    band = field.size - 1 if field.size <= _WIDEST_JACOBIAN else 0
    options = {"ml": band, "mu": band} if band < field.start.size - 1 else {}
    options |= {"mxstep": _MOST_STEPS_BETWEEN_POINTS, "tfirst": True, "full_output": True}
    with warnings.catch_warnings(action="error", category=ODEintWarning):
        try:
            found, work = odeint(field.rates, field.start.ravel(), times, rtol=tolerance, atol=tolerance, **options)
        except ODEintWarning as warning:
            raise _fell_short(str(warning).partition(" Run with")[0]) from None
    logs[:] = found.reshape(len(times), -1, field.size).swapaxes(0, 1)[..., : logs.shape[2]]
    return found[-1].reshape(-1, field.size), int(work["nfe"][-1])


def _by_runge_kutta(field: Field, times: Floats, tolerance: float, logs: Floats) -> Floats:
    """Fill `logs` and return the last states. Its work on long vectors goes through BLAS, where LSODA's does not."""
    from scipy.integrate import DOP853

    # The solver bounds the root mean square of the errors, in which one start's could hide among the others'.
    tolerance = max(tolerance / len(logs) ** 0.5, _LEAST_TOLERANCE)
    start, total, done = field.start.ravel(), logs.shape[2], 1
    solver = DOP853(lambda t, y: field.rates(t, y).copy(), 0.0, start, times[-1], rtol=tolerance, atol=tolerance)
    logs[:, 0] = field.start[:, :total]
    while solver.status == "running":
        if failure := solver.step():
            raise _fell_short(failure)
        if (reached := int(np.searchsorted(times, solver.t, side="right"))) > done:
            states = solver.dense_output()(times[done:reached]).T.reshape(reached - done, -1, field.size)
            logs[:, done:reached], done = states.swapaxes(0, 1)[..., :total], reached
    return solver.y.reshape(-1, field.size)


def _fell_short(cause: str) -> SolverError:
    advice = "use a shorter time, more points or smaller payoffs"
    return SolverError(f"the replicator did not reach its last time; {advice}. {cause}")


def integrate(
    game: Populations, starts: Floats, times: Floats, tolerance: float, averages: bool
) -> tuple[Floats, Floats | None]:
    """The logarithms of the shares by start and time; and by start, the mean shares and then the mean payoffs.

    Starts solved as one system share the cost of each call, but also each other's short steps. So LSODA's batches
    grow for as long as the work for each start falls. It is counted, not timed, to keep results repeatable.
    """
    (count, total), times = starts.shape, times * game.speed
    size = total + averages * (total + len(game.names))
    logs, ends = np.empty((count, len(times), total)), np.empty((count, size))
    explicit = count > 1 and starts.size >= _FEWEST_NUMBERS_FOR_EXPLICIT and times[-1] <= _LONGEST_EXPLICIT_TIME
    most = max(1, _NUMBERS_PER_EXPLICIT_BATCH // total if explicit else _MOST_NUMBERS_FOR_LSODA // size)
    first, batch, least_work = 0, most if explicit else min(_GROWTH, most), np.inf
    while first < count:
        part, first = slice(first, first + batch), first + batch
        field = Field(game, starts[part], averages)
        if explicit:
            ends[part] = _by_runge_kutta(field, times, tolerance, logs[part])
        else:
            ends[part], evaluations = _by_lsoda(field, times, tolerance, logs[part])
            work = (evaluations * _NUMBERS_PER_CALL + _NUMBERS_PER_SETUP) / batch + evaluations * size
            if work < least_work:
                least_work, best, batch = work, batch, min(_GROWTH * batch, most)
            elif batch > best:
                batch = most = best
        if field.extinct.any():
            logs[part] += field.extinct[:, None]
    ends[:, 2 * total :] *= game.speed
    return logs, ends[:, total:] / times[-1] if averages else None
