"""The functions of `arch.functions` on SIMD vectors. Numba's own are scalar calls, which no loop can vectorise."""

import math

from llvmlite import ir

from seqlab.arch import functions
from seqlab.arch.backends.cpu.jit import LANES
from seqlab.arch.backends.cpu.simd import FLOAT, FLOATS, INTS, Vector

MANTISSA_BITS, EXPONENT_BIAS = 23, 127
ROUNDER = 1.5 * 2**MANTISSA_BITS + EXPONENT_BIAS - 1  # adding it leaves round(x) + 126 in a float's lowest bits
WHOLE = 1.5 * 2**MANTISSA_BITS  # and this, round(x)
PI_HIGH = 3217 / 1024
LARGEST_ANGLE = 1000.0  # up to which subtracting multiples of π in float32 is precise enough
LN2_HIGH = 355 / 512  # so few bits that a whole number times it is exact
LN2_LOW = math.log(2) - LN2_HIGH
ROOT_HALF_BITS = 0x3F3504F3  # √½ as a float32


def _polynomial(x: Vector, *coefficients: float) -> Vector:
    """Horner's rule, highest power first."""
    total = x.lift(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def _integers(number: int) -> ir.Constant:
    return ir.Constant(INTS, [number] * LANES)


@functions.exp.register
def exp(x: Vector) -> Vector:
    """exp(x) = 2ⁿ⁻¹ × 2 exp(r), with n = round(x / ln 2) and r what is left. 2ⁿ itself would overflow too soon."""
    builder = x.builder
    x = x.at_least(-87.5).at_most(89.0)  # where the result becomes exactly 0 and exactly infinity
    rounded = x * (1 / math.log(2)) + ROUNDER
    n = rounded - ROUNDER
    r = x - n * LN2_HIGH - n * LN2_LOW
    power = builder.shl(builder.bitcast(rounded.value, INTS), _integers(MANTISSA_BITS))
    series = _polynomial(r, *(2 / math.factorial(k) for k in range(6, -1, -1)))
    return series * Vector(builder, builder.bitcast(power, FLOATS))


@functions.sigmoid.register
def sigmoid(x: Vector) -> Vector:
    # From exp rather than tanh: a nearly closed gate must keep its relative precision over thousands of steps.
    return 1 / (1 + exp(-x))


@functions.tanh.register
def tanh(x: Vector) -> Vector:
    """A minimax rational fit on [−9, 9], within 4e-7 of tanh everywhere."""
    x = x.at_least(-9.0).at_most(9.0)
    s = x * x
    p = _polynomial(s, 1.34198259e-08, 2.06612653e-05, 0.00349899624, 0.133839804, 1.0)
    q = _polynomial(s, 7.80473096e-07, 0.000329103864, 0.025890207, 0.467173019, 1.0)
    return (x * p / q).at_least(-1.0).at_most(1.0)


@functions.relu.register
def relu(x: Vector) -> Vector:
    return x.at_least(0.0)


@functions.maximum.register
def maximum(a: Vector, b: Vector | float) -> Vector:
    b = a.lift(b)
    return b.choose("==", b, a.at_least(b), b)  # so that a NaN on either side comes through


@functions.softplus.register
def softplus(x: Vector) -> Vector:
    """log(1 + e) = 2 artanh(e / (2 + e)), which stays precise where 1 + e would round to 1."""
    e = exp(-abs(x))
    s = e / (2 + e)
    return relu(x) + s * _polynomial(s * s, 2 / 13, 2 / 11, 2 / 9, 2 / 7, 2 / 5, 2 / 3, 2)


@functions.sqrt.register
def sqrt(x: Vector) -> Vector:
    return x.call("sqrt")


def _sine(x: Vector, half_turns: float) -> Vector:
    """sin(x + half_turns × π) = ±sin(r), with r within a quarter turn of 0. Within 3e-7 while |x| < 1000."""
    builder = x.builder
    rounded = x * (1 / math.pi) + half_turns + WHOLE
    n = rounded - WHOLE - half_turns
    r = x - n * PI_HIGH - n * (math.pi - PI_HIGH)
    series = r * _polynomial(r * r, *((-1) ** k / math.factorial(2 * k + 1) for k in range(5, -1, -1)))
    sign = builder.shl(builder.bitcast(rounded.value, INTS), _integers(31))  # odd or even
    return Vector(builder, builder.bitcast(builder.xor(builder.bitcast(series.value, INTS), sign), FLOATS))


def _sine_of_any(x: Vector, half_turns: float, library_name: str) -> Vector:
    """The C library takes over, slowly, for a vector with a huge angle in it."""
    builder = x.builder
    quick = _sine(x, half_turns).value
    is_huge = builder.fcmp_ordered(">", abs(x).across(Vector.at_least), FLOAT(LARGEST_ANGLE))
    usual_block = builder.block
    with builder.if_then(is_huge, likely=False):
        slow = x.call(library_name).value
        slow_block = builder.block
    result = builder.phi(FLOATS)
    result.add_incoming(quick, usual_block)
    result.add_incoming(slow, slow_block)
    return Vector(builder, result)


functions.sin.register(Vector, lambda x: _sine_of_any(x, 0.0, "sin"))
functions.cos.register(Vector, lambda x: _sine_of_any(x, 0.5, "cos"))


@functions.log.register
def log(x: Vector) -> Vector:
    """log(x) = n ln 2 + log(m), with m within a factor √2 of 1, by the series for 2 artanh((m − 1) / (m + 1))."""
    builder = x.builder
    shifted = builder.sub(builder.bitcast(x.value, INTS), _integers(ROOT_HALF_BITS))
    exponent = builder.ashr(shifted, _integers(MANTISSA_BITS))
    mantissa = builder.add(builder.and_(shifted, _integers(2**MANTISSA_BITS - 1)), _integers(ROOT_HALF_BITS))
    n = Vector(builder, builder.sitofp(exponent, FLOATS))
    m = Vector(builder, builder.bitcast(mantissa, FLOATS))
    s = (m - 1) / (m + 1)
    finite = n * math.log(2) + s * _polynomial(s * s, 2 / 9, 2 / 7, 2 / 5, 2 / 3, 2)
    return x.choose(">", 0.0, x.choose("<", math.inf, finite, x), x.choose("==", 0.0, -math.inf, math.nan))
