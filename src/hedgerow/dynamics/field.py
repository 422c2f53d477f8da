"""The replicator's rates of change, in log coordinates, for many starts at once.

Each start's state is the logarithm of every share, then the running integrals of the shares and of each
population's payoff. Time is counted in units of one over the range of the payoffs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from hedgerow._numba.calls import Pinned, address_of, invoke
from hedgerow._numba.compile import compiled
from hedgerow._numba.packs import padded
from hedgerow.core.game import Play, Seat
from hedgerow.dynamics.populations import Populations
from hedgerow.numerics.arrays import Flags, Floats, Ints, aligned_zeros
from hedgerow.numerics.rows import dot, softmax

_SHARES, _PAYOFFS, _GROWTH = 1, 2, 4
# From here on, one BLAS product for all starts beats the game's kernel for each.
_FEWEST_STARTS_FOR_BLAS, _FEWEST_PRODUCTS_FOR_BLAS = 8, 20_000


class _Work(NamedTuple):
    first: Ints
    alive: Flags
    """By population, start and padded action, as are `play.strategies` and `payoffs`."""
    play: Play
    payoffs: Floats
    rates: Floats
    slowing: float


def _rating(payoffs: Callable[..., None]) -> Callable[..., None]:
    def kernel(data: Any, at: Any, state: Floats, stages: int) -> None:
        game, work = data[0], at[0]
        (starts, size), total, strategies = work.rates.shape, work.first[-1], work.play.strategies
        # One pass for each stage, so that the processor overlaps the work on neighbouring starts.
        for group in range(len(strategies) if stages & _SHARES else 0):
            first, count = np.uint64(work.first[group]), work.first[group + 1] - work.first[group]
            for start in range(starts):
                logs, row = state[start * size :][first:], strategies[group, start]
                for action in range(count):
                    row[action] = logs[action]
            for start in range(starts):
                softmax(strategies[group, start], 1.0, work.alive[group, start], strategies[group, start])
        for group in range(len(strategies) if stages & _GROWTH else 0):
            first, count = np.uint64(work.first[group]), work.first[group + 1] - work.first[group]
            for start in range(starts if stages & _PAYOFFS else 0):
                paid, alive = work.payoffs[group, start, : padded(count)], work.alive[group, start]
                payoffs(game, Seat(group, start, -1, paid, alive, strategies[group, start], np.uint64(0), work.play))
            for start in range(starts):
                paid, shares = work.payoffs[group, start], strategies[group, start]
                mean, growth = dot(paid, shares), work.rates[start, first:]
                integrands = growth[total:]
                for action in range(count):
                    growth[action] = (paid[action] - mean) * work.slowing
                if size > total:
                    for action in range(count):
                        integrands[action] = shares[action]
                    work.rates[start, 2 * total + group] = mean * work.slowing

    return kernel


@compiled
def _evaluate(call: Ints, state: Floats, stages: int) -> None:
    invoke(call[0], call[1], call[2], state, stages)


class Field:
    """`rates(time, state)` for these starts. An action that starts with no share stays without, whatever its state."""

    def __init__(self, game: Populations, starts: Floats, integrals: bool) -> None:
        groups, (count, total) = len(game.names), starts.shape
        shape = groups, count, padded(int(np.diff(game.first).max()))
        alive = np.zeros(shape, dtype=np.bool_)
        for group, shares in enumerate(game.split(starts)):
            alive[group, :, : shares.shape[1]] = shares > 0
        self.size = total + integrals * (total + groups)
        self.extinct = np.where(starts > 0, 0.0, -np.inf)
        self.start = np.zeros((count, self.size))
        np.log(starts, out=self.start[:, :total], where=starts > 0)
        play = Play(0, np.zeros((0, 0), np.int32), aligned_zeros(*shape), np.zeros((0, 0)), np.zeros(0, np.uint64))
        work = _Work(game.first, alive, play, aligned_zeros(*shape), np.zeros_like(self.start), 1 / game.speed)
        self._pinned = data, at = Pinned(game.data), Pinned(work)
        code = address_of(_rating, (game.payoffs,), data.pointer_type, at.pointer_type, types.float64[::1], types.int64)
        call, rates = np.array([code, data.address, at.address]), work.rates.reshape(-1)

        def evaluate(time: float, state: Floats) -> Floats:
            _evaluate(call, state, _SHARES | _PAYOFFS | _GROWTH)
            return rates

        def multiply(time: float, state: Floats) -> Floats:
            _evaluate(call, state, _SHARES)
            for matrix, faced, paid in zip(game.matrices, play.strategies[::-1], work.payoffs, strict=True):
                np.matmul(faced[:, : len(matrix)], matrix, out=paid[:, : matrix.shape[1]])
            _evaluate(call, state, _GROWTH)
            return rates

        products = count * sum(matrix.size for matrix in game.matrices)
        by_blas = count >= _FEWEST_STARTS_FOR_BLAS and products >= _FEWEST_PRODUCTS_FOR_BLAS
        self.rates = multiply if by_blas else evaluate
        """The array that it returns is overwritten by the next call."""
