"""The vector instructions behind the functions of `packs.py`. Each takes an LLVM builder and its operands."""

import functools
import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from hedgerow.numerics.vectors import PACK, WORD, constant, instruction, shuffle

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


def greater(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def lesser(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def reduce(combine: Any) -> Any:
    """Combine each pack's neighbours, then the two pairs. For four packs, two rounds of cheap shuffles do it."""

    def emit(builder: Any, pack: Any) -> Any:
        if pack.type.count == PACK:
            for order in ([1, 0, 3, 2], [2, 3, 0, 1]):
                pack = combine(builder, pack, shuffle(builder, pack, order))
            return builder.extract_element(pack, WORD(0))
        for left, step in (([0, 4, 2, 6, 8, 12, 10, 14], 1), ([0, 1, 4, 5], 2)):
            pack = combine(builder, shuffle(builder, pack, left), shuffle(builder, pack, [at + step for at in left]))
        return pack

    return emit


total = reduce(instruction("fadd"))


def reached(builder: Any, pack: Any, level: Any) -> Any:
    if pack.type.count == PACK:
        for order in ([4, 0, 4, 2], [4, 4, 1, 1]):
            pack = builder.fadd(pack, shuffle(builder, pack, order))
        return count(builder, builder.fcmp_ordered("<=", pack, level))
    a, b, c, d = (shuffle(builder, pack, list(range(place, PACK * PACK, PACK))) for place in range(PACK))
    level, half = shuffle(builder, level, list(range(0, PACK * PACK, PACK))), builder.fadd(a, b)
    totals = (a, half, builder.fadd(half, c), builder.fadd(half, builder.fadd(c, d)))
    ones = [builder.select(builder.fcmp_ordered("<=", at, level), constant(1.0, a), constant(0.0, a)) for at in totals]
    return builder.fadd(builder.fadd(*ones[:2]), builder.fadd(*ones[2:]))


def count(builder: Any, flags: Any) -> Any:
    if flags.type.count == PACK:
        return builder.ctpop(builder.zext(builder.bitcast(flags, ir.IntType(PACK)), WORD))
    doubles = ir.Constant(ir.VectorType(ir.DoubleType(), flags.type.count), None)
    return total(builder, builder.select(flags, constant(1.0, doubles), doubles))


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

    # A lone pack waits on each step, so its even and odd terms go side by side. Four would run out of registers.
    if x.type.count == PACK:
        square = builder.fmul(rest, rest)
        polynomial = fused(horner(_EXP_TERMS[1::2], square), rest, horner(_EXP_TERMS[::2], square))
    else:
        polynomial = horner(_EXP_TERMS, rest)
    bits = builder.bitcast(biased, ir.VectorType(WORD, x.type.count))
    scale = builder.bitcast(builder.shl(bits, constant(52, bits)), x.type)
    vanishes = builder.fcmp_ordered("<", given, constant(LEAST_EXPONENT, x))
    return builder.select(vanishes, constant(0.0, x), builder.fmul(polynomial, scale))
