"""A demand curve of straight pieces."""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hedgerow.errors import InputError
from hedgerow.numerics.arrays import Floats

_LARGEST = 1e50


def _extended(x: Floats, xs: Floats, ys: Floats, side: int) -> Floats:
    """Interpolate, carrying the first piece (side 0) or the last (side -1) on in a straight line."""
    slopes = np.diff(ys) / np.diff(xs)
    beyond = np.minimum(x - xs[0], 0) if side == 0 else np.maximum(x - xs[-1], 0)
    return np.interp(x, xs, ys) + slopes[side] * beyond


@dataclass(frozen=True, eq=False)
class Demand:
    """Nobody buys above the last price. Below the first, the first piece carries on, even to negative prices.

    A floor at zero would give Cournot firms equilibria in which they flood the market and earn nothing.
    """

    prices: Floats
    quantities: Floats

    @classmethod
    def through(cls, points: Floats) -> "Demand":
        if points.ndim != 2 or points.shape[1] != 2 or len(points) < 2:
            raise InputError(f"must be two or more points [price, quantity]; got {reprlib.repr(points.tolist())}")
        points = points[np.argsort(points[:, 0])]
        for point in points[~((points >= 0) & (points <= _LARGEST)).all(axis=1)][:1]:
            raise InputError(f"prices and quantities must be from 0 to {_LARGEST:g}; got {point.tolist()}")
        prices, quantities = points.T
        for at in np.flatnonzero((np.diff(prices) == 0) | (np.diff(quantities) > 0))[:1]:
            got = points[at : at + 2].tolist()
            raise InputError(f"needs one quantity for each price, and no rise as price rises; got {got}")
        if quantities[0] == 0:
            raise InputError("must have a positive quantity at its lowest price; got 0")
        return cls(prices, quantities)

    @classmethod
    def sampled(cls, function: Callable[[float], float], prices: Floats) -> "Demand":
        quantities = []
        for price in prices.tolist():
            try:
                quantities.append(float(function(price)))
            except Exception as error:
                raise InputError(f"failed at the price {price:g}: {type(error).__name__}: {error}") from error
        return cls.through(np.column_stack([prices, np.maximum(quantities, 0)]))

    def while_sold(self) -> "Demand":
        """The curve up to the first price at which nothing is sold."""
        kept = np.count_nonzero(self.quantities) + 1
        return Demand(self.prices[:kept], self.quantities[:kept])

    def quantity(self, prices: Floats) -> Floats:
        return _extended(prices, self.prices, self.quantities, 0)

    def price(self, quantities: Floats) -> Floats:
        """The price that clears the market. The curve must fall strictly."""
        return _extended(quantities, self.quantities[::-1], self.prices[::-1], -1)

    def surplus(self, prices: Floats) -> Floats:
        """The area under the curve above each price."""
        pieces = np.diff(self.prices) * (self.quantities[1:] + self.quantities[:-1]) / 2
        above = np.append(np.cumsum(pieces[::-1])[::-1], 0.0)
        knot = np.minimum(np.searchsorted(self.prices, prices), len(self.prices) - 1)
        return above[knot] + (self.prices[knot] - prices) * (self.quantities[knot] + self.quantity(prices)) / 2
