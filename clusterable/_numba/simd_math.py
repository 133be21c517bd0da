"""Exponentials and logarithms of SIMD vectors of any width."""

import math

import numpy as np

from clusterable._numba.decorators import inline
from clusterable._numba.simd import Vector, cast, view

LN_2, LOG2_E = math.log(2), math.log2(math.e)
MANTISSA_BITS, EXPONENT_BIAS = 52, 1023  # of float64
# The Taylor series of 2^x, exact to rounding for |x| <= 1/2.
EXP2_SERIES = tuple(LN_2**power / math.factorial(power) for power in range(13))
# Adding this rounds a float64 to an integer and leaves it, biased, in the lowest bits.
ROUNDING_OFFSET = 1.5 * 2**MANTISSA_BITS + EXPONENT_BIAS


@inline
def split_exponent(x: Vector) -> tuple[Vector, Vector]:
    """Return the mantissa in [1, 2) and the binary exponent of positive, normal float64."""
    bits = view(x, np.uint64)
    mantissa = (bits & ((1 << MANTISSA_BITS) - 1)) | (EXPONENT_BIAS << MANTISSA_BITS)
    exponent = cast(bits >> MANTISSA_BITS, np.int32) - EXPONENT_BIAS  # AVX2 converts no int64
    return view(mantissa, np.float64), cast(exponent, np.float64)


@inline
def exp2(x: Vector) -> Vector:
    """Compute 2^x in float64, for |x| < 1000."""
    shifted, terms = x + ROUNDING_OFFSET, EXP2_SERIES
    # Estrin's scheme: pairing the terms shortens the chain of dependencies.
    a = x - (shifted - ROUNDING_OFFSET)
    b = a * a
    c = b * b
    low = (terms[0] + a * terms[1]) + b * (terms[2] + a * terms[3])
    middle = (terms[4] + a * terms[5]) + b * (terms[6] + a * terms[7])
    high = (terms[8] + a * terms[9]) + b * (terms[10] + a * terms[11])
    series = (low + c * middle) + c * c * (high + c * terms[12])
    return series * view(view(shifted, np.uint64) << MANTISSA_BITS, np.float64)


@inline
def exp(x: Vector) -> Vector:
    """Compute e^x in float64, for x < 690; it saturates at 2^-995."""
    return exp2(np.maximum(x * LOG2_E, -995.0))


@inline
def log(x: Vector) -> Vector:
    """Compute ln x in float64 to 1e-14, by the series of 2 artanh((m - 1) / (m + 1))."""
    # x = m scale, with `scale` a power of two and m within a factor of sqrt(2) of 1.
    shifted = x * 1.4142135623730951
    scale = view(view(shifted, np.uint64) >> MANTISSA_BITS << MANTISSA_BITS, np.float64)
    ratio = (x - scale) / (x + scale)
    a = ratio * ratio
    b = a * a
    low = (2 + a * (2 / 3)) + b * (2 / 5 + a * (2 / 7))
    high = (2 / 9 + a * (2 / 11)) + b * (2 / 13 + a * (2 / 15))
    return split_exponent(shifted)[1] * LN_2 + ratio * (low + b * b * high)


@inline
def log_gamma(x: Vector) -> Vector:
    """Compute ln Gamma(x) in float64 to 1e-11, for x > 0, by Stirling's series at x + 8."""
    rising = x
    for step in range(1, 8):
        rising *= x + step
    x += 8
    inverse = 1 / x
    a = inverse * inverse
    series = inverse * (1 / 12 - a * (1 / 360 - a * (1 / 1260 - a * (1 / 1680))))
    return (x - 0.5) * log(x) - x + 0.9189385332046727 + series - log(rising)


@inline
def capped_exp32(x: Vector) -> Vector:
    """Compute min(1, exp(x)) in float32, to a relative error of 1e-5; it saturates at 2**-100."""
    power = np.minimum(np.maximum(x * LOG2_E, -100.0), 0.0)
    exponent = cast(power - 0.5, np.int32)
    remainder = (power - cast(exponent, np.float32)) * LN_2
    series = 1 / 24 + remainder * (1 / 120 + remainder * (1 / 720))
    series = 1 + remainder * (1 + remainder * (0.5 + remainder * (1 / 6 + remainder * series)))
    return view(view(series, np.int32) + (exponent << 23), np.float32)


@inline
def log32(x: Vector) -> Vector:
    """Compute ln x in float32, for x >= 0; it saturates below x = 2**-127."""
    # x = 2**power x mantissa, with the mantissa within a factor of sqrt(2) of 1.
    power = (view(x, np.int32) - 0x3F3504F3) >> 23
    mantissa = view(view(x, np.int32) - (power << 23), np.float32)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = 2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    return cast(power, np.float32) * LN_2 + ratio * series
