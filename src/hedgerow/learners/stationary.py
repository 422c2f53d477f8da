"""The stationary distribution of a Markov chain on the available actions, whose rows lie spaced out in an array."""

from hedgerow._numba.compile import inline
from hedgerow._numba.packs import count, packs, padded, total, where
from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.numerics.rows import add, copy, dot, fill, normalise

# Added to every rate so that the chain is irreducible.
_FLOOR = 1e-30
_TOLERANCE = 1e-12
# About 15 sweeps are usual whatever the size, and elimination costs a third of a sweep for each state.
_FEWEST_TO_SWEEP = 56
_TRIAL_SWEEPS = 2


@inline
def settle(rows: Floats, first: int, stride: int, among: Flags, shares: Floats, spare: Floats) -> None:
    """Replace `shares`, a guess, by the stationary distribution. It ignores the diagonal and destroys the rates."""
    states = 0
    for k in packs(shares):
        states += count(among[k])
    if states < _FEWEST_TO_SWEEP or not settle_by_sweeps(rows, first, stride, among, shares, spare, states // 3):
        settle_by_elimination(rows, first, stride, among, shares, spare)


@inline
def settle_by_sweeps(
    rows: Floats, first: int, stride: int, among: Flags, shares: Floats, inflows: Floats, most: int
) -> bool:
    """Gauss-Seidel: each state in turn passes on what has flowed in since its last turn. False if that is too slow."""
    fill(inflows, 0.0)
    for state in range(len(shares)):
        if among[state]:
            rates, leaving = rows[first + state * stride], 0.0
            rates[state] = -_FLOOR
            for k in packs(rates):
                rates[k] = where(among[k], rates[k] + _FLOOR, 0.0)
                leaving = leaving + rates[k]
            add(rates, shares[state] + _FLOOR, inflows)
            rates[state], inflows[state] = total(leaving), 0.0
    for sweep in range(most):
        mass = flow = moved_mass = moved_flow = 0.0
        for state in range(len(shares)):
            if among[state]:
                rates = rows[first + state * stride]
                share = inflows[state] / rates[state]
                step, shares[state] = abs(share - shares[state]), share
                mass, moved_mass = mass + share, moved_mass + step
                flow, moved_flow = flow + inflows[state], moved_flow + step * rates[state]
                add(rates, share, inflows)
                inflows[state] = 0.0
        # A state that is hard to leave can hold nearly all the mass, and so hide that the others' flows still move.
        moved = max(moved_mass / mass, moved_flow / flow)
        if moved < _TOLERANCE:
            normalise(shares, among, shares)
            return True
        # Behind the steady pace that would arrive in time.
        if sweep >= _TRIAL_SWEEPS and not moved < _TOLERANCE ** ((sweep - _TRIAL_SWEEPS) / most):
            break
    return False


@inline
def settle_by_elimination(rows: Floats, first: int, stride: int, among: Flags, shares: Floats, spare: Floats) -> None:
    """Grassmann-Taksar-Heyman elimination, which never subtracts."""
    width, lowest = len(shares), 0
    while not among[lowest]:
        lowest += 1
    for state in range(width):
        rates = rows[first + state * stride]
        for k in packs(rates):
            rates[k] = where(among[k], rates[k] + _FLOOR, 0.0)
    for last in range(width - 1, lowest, -1):
        if among[last]:
            inflows, exits = rows[first + last * stride], spare[: padded(last)]
            copy(inflows, exits)
            leaving = 0.0
            for state in range(len(exits)):
                exits[state] *= state < last
                leaving += exits[state]
            fill(inflows, 0.0)
            for state in range(lowest, last):
                if among[state]:
                    rates = rows[first + state * stride]
                    inflows[state] = rates[last] / leaving
                    add(exits, inflows[state], rates)
    fill(shares, 0.0)
    shares[lowest] = 1.0
    for state in range(lowest + 1, width):
        if among[state]:
            shares[state] = dot(shares[: padded(state)], rows[first + state * stride][: padded(state)])
            if shares[state] > 1e100:
                normalise(shares, among, shares)
    normalise(shares, among, shares)
