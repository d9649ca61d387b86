"""The log-likelihood of binary outcomes, with one logarithm for several rows."""

import math

from fastmetrics._kernels.casts import U, float64
from fastmetrics._kernels.elementary import log
from fastmetrics._runtime.jit import inlined, summing_kernel
from fastmetrics._runtime.types import Array

_FACTORS, _WIDTH = 8, 32


@inlined
def clipped_chance(positive: float, p: float, epsilon: float) -> float:
    """The probability that was given to the outcome, no nearer than `epsilon` to 0 or 1."""
    own = p if positive else 1 - p
    own = own if own > epsilon else epsilon
    return own if own < 1 - epsilon else 1 - epsilon


@summing_kernel
def log_likelihood(positives: Array, probabilities: Array, epsilon: float) -> float:
    """NaN unless all probabilities are from 0 to 1. Each row adds a rounding error of up to 1e-16."""
    whole = len(positives) - len(positives) % (_FACTORS * _WIDTH)
    total, inside = 0.0, True
    for start in range(0, whole, _FACTORS * _WIDTH):
        some = 0.0
        for i in range(U(start), U(start + _WIDTH)):
            product = 1.0
            for factor in range(_FACTORS):
                row = i + U(factor * _WIDTH)
                p = float64(probabilities[row])
                product *= clipped_chance(positives[row], p, epsilon)
                inside &= (p >= 0) & (p <= 1)
            some += log(product)
        total += some
    for row in range(U(whole), U(len(positives))):
        p = float64(probabilities[row])
        total += log(clipped_chance(positives[row], p, epsilon))
        inside &= (p >= 0) & (p <= 1)
    return total if inside else math.nan
