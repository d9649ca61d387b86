"""Loops that draw bootstrap replicates and sum over them.

`counts[unit, replicate]` says how often a replicate holds a unit. Replicates lie side by side, so
that one vector instruction serves many. Each has a random stream of its own, from its seed.
"""

import math

from fastmetrics._kernels.bits import count_ones
from fastmetrics._kernels.casts import U, float64, int64
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array

# From this mean on, a normal draw corrected for skew stands in for a Poisson one.
_NEARLY_NORMAL = 20


@inlined
def random_bits(seed: int, place: int) -> int:
    """Number `place` of the SplitMix64 stream."""
    z = U(seed) + U(place) * U(0x9E3779B97F4A7C15)
    z = (z ^ (z >> U(30))) * U(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> U(27))) * U(0x94D049BB133111EB)
    return z ^ (z >> U(31))


@kernel
def draw_with_replacement(seeds: Array, counts: Array) -> None:
    """Each replicate draws as many units as there are. Here `counts` has a row per replicate."""
    n = U(counts.shape[1])
    for replicate in range(len(seeds)):
        for i in range(n >> U(1)):
            bits = random_bits(seeds[replicate], i)
            counts[replicate, ((bits >> U(32)) * n) >> U(32)] += 1
            counts[replicate, ((bits & U(0xFFFFFFFF)) * n) >> U(32)] += 1
        if n & U(1):
            counts[replicate, ((random_bits(seeds[replicate], n) >> U(32)) * n) >> U(32)] += 1


@kernel
def toss_coins(seeds: Array, counts: Array) -> None:
    for unit in range(len(counts)):
        for replicate in range(len(seeds)):
            counts[unit, replicate] = random_bits(seeds[replicate], unit) >> U(63)


@kernel
def deal(first: int, n: int, n_bits: int, seed: int, n_piles: int, piles: Array) -> None:
    """Shuffle `n` things and deal them to piles, for those from number `first` on.

    The shuffle is a keyed bijection on `n_bits` bits, repeated until it lands below `n`.
    """
    mask, half = (U(1) << U(n_bits)) - U(1), U(n_bits + 1) >> U(1)
    keys = random_bits(seed, 1), random_bits(seed, 2), random_bits(seed, 3), random_bits(seed, 4)
    for i in range(len(piles)):
        place = U(first + i)
        while True:
            for key in keys:
                place = (place * (key | U(1)) + (key >> U(32))) & mask
                place ^= place >> half
            if place < U(n):
                break
        piles[i] = place % U(n_piles)


@kernel
def add_resampled(units: Array, cells: Array, values: Array, counts: Array, out: Array) -> None:
    """Add each entry's values, times its unit's counts, to `out[cell, value, replicate]`."""
    for entry in range(len(units)):
        unit, cell = U(units[entry]), U(cells[entry])
        for j in range(values.shape[1]):
            value = values[entry, j]
            if value != 0:
                for replicate in range(U(counts.shape[1])):
                    out[cell, j, replicate] += value * counts[unit, replicate]


@kernel
def add_poisson(means: Array, targets: Array, seeds: Array, draws: Array, spare: Array, out: Array) -> None:
    """Draw a Poisson count for each mean, and add it to the two rows of `out` in its `targets`."""
    n = U(len(seeds))
    for cell in range(len(means)):
        mean = float64(means[cell])
        if mean >= _NEARLY_NORMAL:
            spread = math.sqrt(mean)
            for r in range(n):
                bits = random_bits(seeds[r], cell)
                # The ones among 52 bits, smoothed by the other 12, are normal to three decimals.
                total = 4096 * count_ones(int64(bits >> U(12))) + int64(bits & U(4095))
                z = (total - (26 * 4096 + 2047.5)) * (1 / (4096 * math.sqrt(13 + 1 / 12)))
                count = int64(mean + spread * z + (z * z - 1) * (1 / 6) + 0.5)
                draws[r] = count if count > 0 else 0
        else:
            for r in range(n):
                spare[r], draws[r] = int64(random_bits(seeds[r], cell) >> U(11)) * 2.0**-53, 0
            chance = at_most = math.exp(-mean)
            k = 0
            while at_most < 1 - 1e-6:
                for r in range(n):
                    draws[r] += spare[r] >= at_most
                k += 1
                chance *= mean / k
                at_most += chance
        for side in range(2):
            row = U(targets[cell, side])
            for r in range(n):
                out[row, r] += draws[r]


@kernel
def sweep_replicates(
    marks: Array,
    units: Array,
    weight: Array | None,
    offsets: Array,
    counts: Array,
    precisions: bool,
    tied: Array,
    out: Array,
) -> None:
    """Go down each segment of sorted rows, for all replicates at once.

    A mark is the row's label, plus 2 if the row below it has the same score. `out[segment]` gets the
    weight of the negatives, of the positives, of the pairs in the wrong order, and the precision sum.
    """
    n = U(counts.shape[1])
    for segment in range(len(offsets) - 1):
        sums = out[segment]
        negatives, positives, losses, precision = sums[0], sums[1], sums[2], sums[3]
        in_tie = False
        for step in range(offsets[segment + 1] - offsets[segment]):
            i = U(offsets[segment + 1] - 1 - step)
            mark, drawn = marks[i], counts[U(units[i])]
            mass = 1.0 if weight is None else weight[i]
            if in_tie or mark > 1:
                side = tied[U(mark & 1)]
                for r in range(n):
                    side[r] += mass * drawn[r]
                in_tie = mark > 1
                if not in_tie:
                    for r in range(n):
                        losses[r] += tied[1, r] * (negatives[r] + 0.5 * tied[0, r])
                        negatives[r] += tied[0, r]
                        positives[r] += tied[1, r]
                    if precisions:
                        for r in range(n):
                            precision[r] += tied[1, r] * _share(positives[r], negatives[r])
                    for r in range(n):
                        tied[0, r] = tied[1, r] = 0
            elif mark:
                for r in range(n):
                    positives[r] += mass * drawn[r]
                    losses[r] += mass * drawn[r] * negatives[r]
                if precisions:
                    for r in range(n):
                        precision[r] += mass * drawn[r] * _share(positives[r], negatives[r])
            else:
                for r in range(n):
                    negatives[r] += mass * drawn[r]


@inlined
def _share(positives: float, negatives: float) -> float:
    return positives / (positives + negatives) if positives + negatives != 0 else 0.0
