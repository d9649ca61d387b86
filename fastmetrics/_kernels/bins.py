"""Loops over tables of binned scores."""

from fastmetrics._kernels.bits import bits_float, float_bits
from fastmetrics._kernels.casts import U
from fastmetrics._kernels.partition import MAGNITUDE_64, ordered
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array

_HALF, _ONE, _LEAST_GAP = 1022 << 52, 1023 << 52, 969 << 52


@kernel
def coarse_keys(bits: Array, shift: int, keys: Array) -> None:
    """Integers in the order of the float64 scores, less `shift + 1` bits.

    From a half to one they follow the bits of `1 - score`, so that probabilities near one are told
    apart as finely as those near zero.
    """
    for i in range(len(bits)):
        key = ordered(bits[i], MAGNITUDE_64)
        if key <= _HALF:
            key >>= 1
        elif key < _ONE:
            key = _HALF - (float_bits(1 - bits_float(key)) >> 1)
        else:
            key = _HALF - (_LEAST_GAP >> 1) + ((key - _ONE) >> 1)
        keys[i] = key >> shift


@kernel
def add_bins(
    a_keys: Array,
    a_segments: Array,
    a_weights: Array,
    b_keys: Array,
    b_segments: Array,
    b_weights: Array,
    of_floats: bool,
    keys: Array,
    segments: Array,
    weights: Array,
) -> int:
    """Merge two sorted tables, adding up the bins with one segment and key. Returns how many are left."""
    magnitude = MAGNITUDE_64 if of_floats else 0
    a = b = count = U(0)
    while a < U(len(a_keys)) or b < U(len(b_keys)):
        from_a = b == U(len(b_keys)) or (
            a < U(len(a_keys))
            and (a_segments[a], ordered(a_keys[a], magnitude))
            <= (b_segments[b], ordered(b_keys[b], magnitude))
        )
        if from_a:
            key, segment, negative, positive = a_keys[a], a_segments[a], a_weights[a, 0], a_weights[a, 1]
            a += U(1)
        else:
            key, segment, negative, positive = b_keys[b], b_segments[b], b_weights[b, 0], b_weights[b, 1]
            b += U(1)
        if count and keys[count - U(1)] == key and segments[count - U(1)] == segment:
            weights[count - U(1), 0] += negative
            weights[count - U(1), 1] += positive
        else:
            keys[count], segments[count], weights[count, 0], weights[count, 1] = (
                key,
                segment,
                negative,
                positive,
            )
            count += U(1)
    return count


@inlined
def _precision(positives: float, negatives: float) -> float:
    return positives / (positives + negatives) if negatives > 0 else 1.0


@kernel
def bin_bounds(segments: Array, weights: Array, out: Array) -> None:
    """Per segment: the negatives and positives; then the wins and the precision sum if each bin is a
    tie, if its negatives come first, and if its positives do.
    """
    for step in range(len(segments)):
        i = U(len(segments) - 1 - step)
        sums, negative, positive = out[U(segments[i])], weights[i, 0], weights[i, 1]
        negatives, positives = sums[0], sums[1]
        sums[2] += negative * (positives + positive / 2)
        sums[3] += positive * _precision(positives + positive, negatives + negative)
        sums[4] += negative * positives
        sums[5] += positive * _precision(positives, negatives + negative)
        sums[6] += negative * (positives + positive)
        sums[7] += positive * _precision(positives + positive, negatives)
        sums[0], sums[1] = negatives + negative, positives + positive
