"""The vector instructions behind the functions of `packs.py`. Each takes an LLVM builder and its operands."""

import functools
import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from hedgerow._numba.vectors import LANES, PACK, WORD, constant, instruction, shuffle

# Below this, `exp` gives zero: products of smaller numbers turn subnormal, which is slow.
LEAST_EXPONENT = -600.0
GREATEST_EXPONENT = 700.0
# 1 + x p(x), where p is the Chebyshev fit of degree 8 to (exp(x) - 1) / x on |x| <= ln(2) / 2.
_EXP_TERMS = (
    1.0,
    1.0,
    0.49999999999797934,
    0.16666666666648303,
    0.041666666890957,
    0.008333333353717156,
    0.0013888821677630362,
    0.0001984120875699232,
    2.4876164022625967e-05,
    2.7625102005388108e-06,
)

_FUSE = ("contract",)
add, subtract, multiply = (instruction(name, flags=_FUSE) for name in ("fadd", "fsub", "fmul"))


def _across_actions(value: Any) -> bool:
    return getattr(value.type, "count", 1) == PACK


def greater(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def lesser(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def reduce(combine: Any) -> Any:
    """Combine a pack's neighbours, then the two pairs. A vector across players already has one number for each."""

    def emit(builder: Any, pack: Any) -> Any:
        if not _across_actions(pack):
            return pack
        for order in ([1, 0, 3, 2], [2, 3, 0, 1]):
            pack = combine(builder, pack, shuffle(builder, pack, order))
        return builder.extract_element(pack, WORD(0))

    return emit


def reached(builder: Any, pack: Any, level: Any) -> Any:
    for order in ([4, 0, 4, 2], [4, 4, 1, 1]) if _across_actions(pack) else ():
        pack = builder.fadd(pack, shuffle(builder, pack, order))
    return count(builder, builder.fcmp_ordered("<=", pack, level))


def count(builder: Any, flags: Any) -> Any:
    if _across_actions(flags):
        return builder.ctpop(builder.zext(builder.bitcast(flags, ir.IntType(PACK)), WORD))
    zeros = ir.Constant(ir.VectorType(ir.DoubleType(), LANES), None)
    return builder.select(flags, constant(1.0, zeros), zeros)


def for_any(builder: Any, flags: Any) -> Any:
    if not isinstance(flags.type, ir.VectorType):
        return flags
    return cgutils.is_not_null(builder, builder.bitcast(flags, ir.IntType(flags.type.count)))


def exp(builder: Any, given: Any) -> Any:
    """2^n times a polynomial in the remainder."""

    def fused(a: Any, b: Any, c: Any) -> Any:
        return add(builder, multiply(builder, a, b), c)

    x = lesser(builder, constant(GREATEST_EXPONENT, given), given)
    # Adding this rounds to an integer and leaves the biased exponent in the low bits.
    rounder = constant(1.5 * 2**52 + 1023, x)
    biased = fused(x, constant(1 / math.log(2), x), rounder)
    rest = fused(builder.fsub(biased, rounder), constant(-math.log(2), x), x)

    def horner(terms: tuple[float, ...], at: Any) -> Any:
        return functools.reduce(lambda sum, term: fused(sum, at, term), (constant(term, x) for term in terms[::-1]))

    # Each step waits on the last, so the even and the odd terms go side by side.
    square = builder.fmul(rest, rest)
    polynomial = fused(horner(_EXP_TERMS[1::2], square), rest, horner(_EXP_TERMS[::2], square))
    bits = builder.bitcast(biased, ir.VectorType(WORD, x.type.count))
    scale = builder.bitcast(builder.shl(bits, constant(52, bits)), x.type)
    vanishes = builder.fcmp_ordered("<", given, constant(LEAST_EXPONENT, x))
    return builder.select(vanishes, constant(0.0, x), builder.fmul(polynomial, scale))


def transpose(builder: Any, packs: list[Any]) -> list[Any]:
    """From one pack for each player of a block to one vector across the players for each action of the pack."""
    # Players two apart share a vector, so that interleaving neighbours' vectors leaves the players in order.
    pairs = [shuffle(builder, packs[at], list(range(2 * PACK)), packs[at + 2]) for at in (0, 1, 4, 5)]
    vectors = {}
    for odd in range(2):
        order = [place + odd + LANES * side for place in range(0, LANES, 2) for side in range(2)]
        low, high = (shuffle(builder, pairs[at], order, pairs[at + 1]) for at in (0, 2))
        for later in range(2):
            order = [place + 2 * later + side for place in range(0, 2 * LANES, PACK) for side in range(2)]
            vectors[2 * later + odd] = shuffle(builder, low, order, high)
    return [vectors[action] for action in range(PACK)]
