"""The mutual information that two clusterings of given sizes share by chance."""

import math

from fastmetrics._kernels.elementary import log
from fastmetrics._runtime.jit import kernel
from fastmetrics._runtime.types import Array


@kernel
def expected_information(
    a_sizes: Array, a_repeats: Array, b_sizes: Array, b_repeats: Array, n: float
) -> float:
    """Sum over distinct cluster sizes, each with how many clusters have it.

    Two clusters' overlap is hypergeometric. Its chances are built outwards from the likeliest
    overlap, until they are too small to matter, and then scaled to sum to one.
    """
    total = 0.0
    for i in range(len(a_sizes)):
        for j in range(len(b_sizes)):
            a, b = a_sizes[i], b_sizes[j]
            likeliest = math.floor((a + 1) * (b + 1) / (n + 2))
            chances = information = 0.0
            for step in (1.0, -1.0):
                overlap, chance = float(likeliest), 1.0
                while chance > 1e-24:
                    if step > 0 or overlap < likeliest:
                        chances += chance
                        information += chance * overlap * log(n * overlap / (a * b)) if overlap > 0 else 0.0
                    if step > 0:
                        chance *= (a - overlap) * (b - overlap) / ((overlap + 1) * (n - a - b + overlap + 1))
                    else:
                        chance *= overlap * (n - a - b + overlap) / ((a - overlap + 1) * (b - overlap + 1))
                    overlap += step
            total += a_repeats[i] * b_repeats[j] * information / chances
    return total / n
