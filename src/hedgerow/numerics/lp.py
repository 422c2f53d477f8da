"""Linear and mixed-integer programs, through HiGHS. A failed solve is an error, never a number."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.errors import SolverError
from hedgerow.numerics.arrays import Floats


class Infeasible(SolverError):
    """No point meets the constraints."""


class TooLarge(SolverError):
    """The problem is beyond a stated size limit, or its time ran out."""


class Deadline:
    """A time limit in seconds, counted from now. Long solvers call `check` several times a second."""

    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = math.inf if seconds is None else seconds
        self._end = time.monotonic() + self.seconds

    def check(self) -> float:
        """The seconds left. Raises `TooLarge` if there are none."""
        left = self._end - time.monotonic()
        if left <= 0:
            raise TooLarge(f"not solved within the time limit of {self.seconds:g} s")
        return left


NEVER = Deadline()


@dataclass(frozen=True, eq=False)
class Optimum:
    """The best point and its value. `duals` is the rise of the value per unit rise of each row's binding limit."""

    x: Floats
    value: float
    duals: Floats


def maximise(
    objective: ArrayLike,
    matrix: Any,
    lower: ArrayLike = -np.inf,
    upper: ArrayLike = np.inf,
    *,
    bounds: tuple[ArrayLike, ArrayLike] = (0.0, np.inf),
    integers: ArrayLike = False,
    deadline: Deadline = NEVER,
) -> Optimum:
    """Maximise `objective @ x` subject to `lower <= matrix @ x <= upper`, with x within `bounds`.

    `matrix` is a NumPy or SciPy sparse array. Tolerances are absolute, so scale the data to about 1.
    """
    import highspy

    rows, columns = matrix.shape
    if isinstance(matrix, np.ndarray):
        row, index = np.nonzero(matrix)
        starts, entries = np.searchsorted(row, np.arange(rows + 1)), matrix[row, index]
    else:
        matrix = matrix.tocsr()
        starts, index, entries = matrix.indptr, matrix.indices, matrix.data

    def spread(values: ArrayLike, size: int, dtype: type = np.float64) -> Any:
        return np.broadcast_to(values, size).astype(dtype)

    costs = spread(objective, columns)
    if not (np.isfinite(costs).all() and np.isfinite(entries).all()):
        raise SolverError("a linear program has a coefficient that is not finite")
    highs = highspy.Highs()
    options = {"output_flag": False, "time_limit": deadline.check(), "small_matrix_value": 1e-12}
    options |= {f"{kind}_feasibility_tolerance": 1e-10 for kind in ("primal", "dual")}
    options |= {"mip_feasibility_tolerance": 1e-9, "mip_rel_gap": 0.0, "mip_abs_gap": 1e-10}
    for name, setting in options.items():
        highs.setOptionValue(name, setting)
    passed = highs.passModel(
        *(columns, rows, len(entries), highspy.MatrixFormat.kRowwise, highspy.ObjSense.kMaximize, 0.0),
        *(costs, spread(bounds[0], columns), spread(bounds[1], columns), spread(lower, rows), spread(upper, rows)),
        *(starts.astype(np.int32), index.astype(np.int32), entries.astype(np.float64)),
        spread(integers, columns, np.int32),
    )
    if passed == highspy.HighsStatus.kError:
        raise SolverError("the LP solver refused the model; its coefficients may span too many orders of magnitude")
    highs.run()
    # The call succeeds on an infeasible model too; only the model's status tells.
    status = highs.getModelStatus()
    if status == highspy.HighsModelStatus.kTimeLimit:
        raise TooLarge(f"not solved within the time limit of {deadline.seconds:g} s")
    if status != highspy.HighsModelStatus.kOptimal:
        error = Infeasible if status == highspy.HighsModelStatus.kInfeasible else SolverError
        raise error(f"the LP solver found no optimum: {highs.modelStatusToString(status).lower()}")
    solution = highs.getSolution()
    x = np.array(solution.col_value)
    return Optimum(x, float(costs @ x), np.array(solution.row_dual))
