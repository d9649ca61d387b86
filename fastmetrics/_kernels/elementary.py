"""Logarithms and powers as straight-line arithmetic, good to a few units in the last place.

The C library's versions are calls, which stop a loop from vectorising and cost five times as much.
"""

import math

from fastmetrics._kernels.bits import bits_float, float_bits
from fastmetrics._kernels.casts import U, int32, int64
from fastmetrics._runtime.jit import inlined

_LN2 = math.log(2)
_LN2_HIGH = round(_LN2 * 2**32) / 2**32
_LN2_LOW = (_LN2 - _LN2_HIGH) + 2.3190468138462996e-17
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_ONE_BITS, _TWO_TO_52_BITS = 1023 << 52, 1075 << 52
_ATANH_SERIES = tuple(2 / n for n in range(19, 0, -2))
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, -1, -1))


@inlined
def log(x: float) -> float:
    """The natural logarithm of a positive, finite number."""
    subnormal = x < 2.0**-1022
    bits = float_bits(x * 2.0**54 if subnormal else x)
    # Unsigned, and made a float through its bits, because AVX2 can neither shift nor convert an int64.
    biased = int64(U(bits + (_ONE_BITS - _SQRT_HALF_BITS)) >> U(52))
    mantissa = bits_float(bits - (biased << 52) + _ONE_BITS)
    exponent = bits_float(biased | _TWO_TO_52_BITS) - (2.0**52 + (1023 + 54 if subnormal else 1023))
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    c = _ATANH_SERIES
    high = (((c[0] * z + c[1]) * z + c[2]) * z + c[3]) * z + c[4]
    series = ((((high * z + c[5]) * z + c[6]) * z + c[7]) * z + c[8]) * z + c[9]
    return exponent * _LN2 + s * series


@inlined
def log1p(x: float) -> float:
    rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / rounded


@inlined
def power(x: float, y: float) -> float:
    """`x ** y` for a positive, finite `x`."""
    exponent = y * log(x)
    exponent = exponent if exponent < 750.0 else 750.0
    exponent = exponent if exponent > -750.0 else -750.0
    twos = int32(exponent / _LN2 + 2048.5) - 2048
    r = (exponent - twos * _LN2_HIGH) - twos * _LN2_LOW
    c = _EXP_SERIES
    series = (((c[0] * r + c[1]) * r + c[2]) * r + c[3]) * r + c[4]
    series = ((((series * r + c[5]) * r + c[6]) * r + c[7]) * r + c[8]) * r + c[9]
    series = (((series * r + c[10]) * r + c[11]) * r + c[12]) * r + c[13]
    # Two factors, so that results near the ends of the range overflow and underflow properly.
    half = int64(twos) >> 1
    return series * bits_float((half + 1023) << 52) * bits_float((twos - half + 1023) << 52)
