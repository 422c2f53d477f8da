"""The stationary distribution of a Markov chain on the available actions, whose rows lie spaced out in an array."""

from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.numerics.compile import inline
from hedgerow.numerics.packs import packs, padded, spread, total, where
from hedgerow.numerics.rows import add, copy, dot, fill, normalise

# Added to every rate so that the chain is irreducible.
_FLOOR = 1e-30
_TOLERANCE = 1e-13


@inline
def settle_by_iteration(rows: Floats, first: int, stride: int, among: Flags, shares: Floats, spare: Floats) -> bool:
    """Step `shares` along a stochastic matrix until they stand still. False once elimination looks cheaper."""
    normalise(shares, among, shares)
    previous = 0.0
    for left in range(len(shares) >> 2, 0, -1):
        fill(spare, 0.0)
        for state in range(len(shares)):
            if among[state]:
                add(rows[first + state * stride], shares[state], spare)
        moves = spread(0.0)
        for k in packs(shares):
            moves = moves + abs(spare[k] - shares[k])
        normalise(spare, among, shares)
        moved = total(moves)
        if moved < _TOLERANCE:
            return True
        if previous > 0.0 and not moved * (moved / previous) ** left < _TOLERANCE:
            break
        previous = moved
    return False


@inline
def settle_by_elimination(rows: Floats, first: int, stride: int, among: Flags, shares: Floats, spare: Floats) -> None:
    """Grassmann-Taksar-Heyman elimination, which never subtracts. It ignores the diagonal and destroys the rates."""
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
