"""The grammar of a TNTP trip table. It is compiled, since a city's table takes longer to split than to solve."""

import numpy as np
from numpy.typing import NDArray

from hedgerow._numba.compile import compiled, inline
from hedgerow.numerics.arrays import Floats

Bytes = NDArray[np.uint8]

_TAB, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON, _SEMICOLON, _E = b"\t +-.09:;e"
_ORIGIN = np.frombuffer(b"origin", np.uint8)
_TENS = 10.0 ** np.arange(309)


@inline
def _skip(text: Bytes, at: int) -> int:
    while _TAB <= text[at] <= _SPACE:
        at += 1
    return at


@inline
def _digits(text: Bytes, at: int, value: float) -> tuple[float, int]:
    while _ZERO <= text[at] <= _NINE:
        value = 10 * value + (text[at] - _ZERO)
        at += 1
    return value, at


@inline
def _number(text: Bytes, at: int) -> tuple[float, int]:
    """The decimal number at `at`, or NaN, and where it ends."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    start = at + (text[at] == _MINUS or text[at] == _PLUS)
    value, at = _digits(text, start, 0.0)
    digits, exponent = at - start, 0.0
    if text[at] == _POINT:
        value, end = _digits(text, at + 1, value)
        digits, exponent, at = digits + end - at - 1, at + 1.0 - end, end
    if text[at] == _E:
        negative = text[at + 1] == _MINUS
        start = at + 1 + (negative or text[at + 1] == _PLUS)
        size, at = _digits(text, start, 0.0)
        exponent += -size if negative else size
        digits *= at > start
    if digits == 0 or not (text[at] <= _SPACE or text[at] == _COLON or text[at] == _SEMICOLON):
        return np.nan, at
    scale = _TENS[int(min(abs(exponent), 308.0))]
    return sign * (value / scale if exponent < 0 else value * scale), at


@compiled
def scan_trips(text: Bytes, origin: Floats, destination: Floats, volume: Floats) -> int:
    """Read lower-case text that ends in a zero byte, an entry for each colon. Returns -1, or the place of a fault."""
    at = count = 0
    current = np.nan
    while True:
        at = start = _skip(text, at)
        if text[at] == 0:
            return -1
        if text[at] == _SEMICOLON:
            at += 1
            continue
        while at - start < len(_ORIGIN) and text[at] == _ORIGIN[at - start]:
            at += 1
        heading = at - start == len(_ORIGIN)
        zone, at = _number(text, _skip(text, at) if heading else start)
        if not (abs(zone) < 2.0**53 and zone == int(zone)):
            return start
        if heading:
            current = zone
            continue
        at = _skip(text, at)
        if text[at] != _COLON:
            return start
        trips, at = _number(text, _skip(text, at + 1))
        if np.isnan(trips):
            return start
        origin[count], destination[count], volume[count] = current, zone, trips
        count += 1
