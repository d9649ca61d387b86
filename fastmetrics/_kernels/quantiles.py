"""Loops that find weighted quantiles."""

import math

from fastmetrics._kernels.casts import U, int64
from fastmetrics._runtime.jit import kernel
from fastmetrics._runtime.types import Array


@kernel
def bracket(
    values: Array, weight: Array | None, low: float, high: float, inside: Array, inside_weight: Array
) -> tuple[int, float, float]:
    """Collect the values from `low` to `high`, and any NaN. Returns their number, and the weight below and
    above.
    """
    count = U(0)
    below = above = 0.0
    for i in range(len(values)):
        mass = 1.0 if weight is None else weight[i]
        value = values[i]
        inside[count], inside_weight[count] = value, mass
        count += U(not ((value < low) | (value > high)))
        below += mass * (value < low)
        above += mass * (value > high)
    return int64(count), below, above


@kernel
def pick_quantiles(values: Array, at_or_above: Array, offsets: Array, share: float, out: Array) -> None:
    """Each segment's lowest value with `share` of the weight at or below it.

    Where the share is met exactly, it is averaged with the next value. Values are ascending.
    """
    for segment in range(len(out)):
        i, stop = offsets[segment], offsets[segment + 1]
        if i == stop:
            out[segment] = math.nan
            continue
        wanted_above = at_or_above[i] - share * at_or_above[i]
        rounding = abs(at_or_above[i]) * 2.0**-48
        while i + 1 < stop and at_or_above[i + 1] > wanted_above + rounding:
            i += 1
        exactly = i + 1 < stop and at_or_above[i + 1] >= wanted_above - rounding
        out[segment] = (values[i] + values[i + 1]) / 2 if exactly else values[i]
