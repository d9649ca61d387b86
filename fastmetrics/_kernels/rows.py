"""Loops over a matrix of scores with a column per class, giving a few numbers for each row."""

import math

from fastmetrics._kernels.casts import U, float64
from fastmetrics._runtime.jit import kernel, summing_kernel
from fastmetrics._runtime.types import Array


@summing_kernel
def probability_rows(probabilities: Array, classes: Array, tolerance: float, own: Array, out: Array) -> None:
    """Per row: the true class's probability in `own`, and in `out` the squared error and whether
    the row fails to sum to one. `own` and the error are NaN if a value is outside 0 to 1.
    """
    for i in range(len(probabilities)):
        total = squares = 0.0
        outside = False
        for j in range(probabilities.shape[1]):
            p = float64(probabilities[i, j])
            error = p - (j == classes[i])
            total += p
            squares += error * error
            outside |= not ((p >= 0) & (p <= 1))
        own[i] = math.nan if outside else probabilities[i, U(classes[i])]
        out[i, 0] = math.nan if outside else squares
        out[i, 1] = abs(total - 1) > tolerance


@kernel
def rivals(scores: Array, classes: Array, margin: Array, ahead: Array) -> None:
    """Per row: the true class's lead over the best other, and how many classes rank ahead of it.

    Of tied classes the later ranks first. Both are NaN if a score is not finite.
    """
    for i in range(len(scores)):
        own, best, count = scores[i, U(classes[i])], -math.inf, 0
        bad = False
        for j in range(scores.shape[1]):
            score = scores[i, j]
            other = -math.inf if j == classes[i] else float64(score)
            best = other if other > best else best
            count += (score > own) | ((score == own) & (j > classes[i]))
            bad |= not abs(score) < math.inf
        margin[i] = math.nan if bad else own - best
        ahead[i] = math.nan if bad else count


@kernel
def coverage(scores: Array, flags: Array, out: Array) -> None:
    """Per row: how many scores reach the lowest one that is flagged; NaN if one is not finite."""
    for i in range(len(scores)):
        lowest, flagged, bad = scores[i, 0], False, False
        for j in range(scores.shape[1]):
            lowest = (
                scores[i, j] if (flags[i, j] != 0) & ((not flagged) | (scores[i, j] < lowest)) else lowest
            )
            flagged |= flags[i, j] != 0
            bad |= not abs(scores[i, j]) < math.inf
        count = 0
        for j in range(scores.shape[1]):
            count += scores[i, j] >= lowest
        out[i, 0] = math.nan if bad else count * flagged


@summing_kernel
def first_unnormalised(scores: Array, tolerance: float) -> int:
    """The first row that does not sum to one, or -1."""
    for i in range(len(scores)):
        total = 0.0
        for j in range(scores.shape[1]):
            total += scores[i, j]
        if not abs(total - 1) <= tolerance:
            return i
    return -1


@kernel
def bin_numbers(values: Array, inner_edges: Array, bins: Array) -> None:
    """How many edges are below each value. The search starts where even bins would put it."""
    last = len(inner_edges)
    for i in range(len(values)):
        value = values[i]
        place = int(value * (last + 1)) if (value > 0) & (value < 1) else 0 if value < 1 else last
        while place < last and inner_edges[U(place)] < value:
            place += 1
        while place > 0 and inner_edges[U(place - 1)] >= value:
            place -= 1
        bins[i] = place
