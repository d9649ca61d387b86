"""Loops over scores packed with their labels into sortable keys.

A key is the score's ordered bits, less the sign, shifted up to make room for the label. Keys are
kept in *runs* of one sign. Runs never split a tie, and a part's runs go from low scores to high.
"""

import math

from fastmetrics._kernels.bits import choose, prefetch
from fastmetrics._kernels.casts import U, float64, int64
from fastmetrics._kernels.partition import ordered
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array


@inlined
def _key(bits: int, magnitude: int, label: int, key_size: int) -> int:
    return ((ordered(bits, magnitude) << 1) ^ (1 << (8 * key_size - 1))) | label


@inlined
def _score_bits(key: int, negative: bool, magnitude: int, key_size: int) -> int:
    sign = 1 << (8 * key_size - 1)
    return ordered((((key ^ sign) >> 1) & (sign - 1)) | (-sign if negative else 0), magnitude)


@kernel
def unpack_scores(keys: Array, negative: Array, magnitude: int, bits: Array) -> None:
    for i in range(len(keys)):
        bits[i] = _score_bits(keys[i], negative[i], magnitude, keys.itemsize)


@kernel
def pack_scores(bits: Array, magnitude: int, labels: Array, keys: Array) -> int:
    """Fill `keys`, and return the largest magnitude among the scores, as bits."""
    largest = 0
    for i in range(len(bits)):
        size = bits[i] & magnitude
        largest = size if size > largest else largest
        keys[i] = _key(bits[i], magnitude, labels[i], keys.itemsize)
    return largest


@kernel
def pack_segments(
    bits: Array,
    magnitude: int,
    labels: Array,
    payload: Array | None,
    offsets: Array,
    edges: Array,
    keys: Array,
    carried: Array,
) -> int:
    """Like `pack_scores` for the rows from `offsets[0]` on, with each segment's negative scores first.

    Those are one run and the rest another, and `edges` gets where each starts.
    """
    largest, first = 0, U(offsets[0])
    for segment in range(len(offsets) - 1):
        start, stop = U(offsets[segment]) - first, U(offsets[segment + 1]) - first
        negatives = 0
        for i in range(start, stop):
            size = bits[i] & magnitude
            largest = size if size > largest else largest
            negatives += ordered(bits[i], magnitude) < 0
        edges[2 * segment], edges[2 * segment + 1] = offsets[segment], offsets[segment] + negatives
        if negatives == 0:
            for i in range(start, stop):
                keys[first + i] = _key(bits[i], magnitude, labels[i], keys.itemsize)
                if payload is not None:
                    carried[first + i] = payload[i]
            continue
        low, high = first + start, first + start + U(negatives)
        for i in range(start, stop):
            negative = ordered(bits[i], magnitude) < 0
            place = choose(negative, low, high)
            keys[place] = _key(bits[i], magnitude, labels[i], keys.itemsize)
            if payload is not None:
                carried[place] = payload[i]
            low, high = low + U(negative), high + U(not negative)
    return largest


@kernel
def count_wins(keys: Array, weight: Array | None, edges: Array, totals: Array) -> None:
    """Per run: the weight of negatives, of positives, and of pairs with the positive ahead."""
    for run in range(len(edges) - 1):
        start, stop = U(edges[run]), U(edges[run + 1])
        if weight is None:
            n = int64(stop - start)
            positives = ranks = mixed_ties = 0
            for i in range(start, stop):
                label = keys[i] & 1
                positives += label
                ranks += -label & int64(i - start)
            for i in range(start + U(1), stop):
                mixed_ties += keys[i] ^ keys[i - U(1)] == 1
            doubled_ranks = 2 * ranks
            if mixed_ties:
                # A positive's rank is the middle of its tie. The ties' starts are summed directly,
                # and their ends by counting, for each row, the positives in no lower tie.
                doubled_ranks = (n - 1) * positives
                seen = seen_below = tie_start = previous = 0
                for i in range(start, stop):
                    score, label = keys[i] >> 1, keys[i] & 1
                    tie_start = choose(score != previous, int64(i - start), tie_start)
                    seen_below = choose(score != previous, seen, seen_below)
                    doubled_ranks += label * tie_start - seen_below
                    seen += label
                    previous = score
            totals[run, 0], totals[run, 1] = n - positives, positives
            totals[run, 2] = (doubled_ranks - positives * (positives - 1)) / 2
        else:
            below = above = wins = tied_negative = tied_positive = 0.0
            for i in range(start, stop):
                positive = weight[i] * (keys[i] & 1)
                tied_positive += positive
                tied_negative += weight[i] - positive
                if i + U(1) == stop or keys[i] >> 1 != keys[i + U(1)] >> 1:
                    wins += tied_positive * (below + 0.5 * tied_negative)
                    below += tied_negative
                    above += tied_positive
                    tied_negative = tied_positive = 0.0
            totals[run, 0], totals[run, 1], totals[run, 2] = below, above, wins


@kernel
def combine_runs(totals: Array, first_run: Array, above: Array, part_totals: Array) -> None:
    """Sum `count_wins` over each part, noting the negatives and positives above each run."""
    for part in range(len(first_run) - 1):
        negatives = positives = wins = 0.0
        run = first_run[part + 1]
        while run > first_run[part]:
            run -= 1
            above[run, 0], above[run, 1] = negatives, positives
            wins += totals[run, 2] + totals[run, 0] * positives
            negatives += totals[run, 0]
            positives += totals[run, 1]
        part_totals[part, 0], part_totals[part, 1], part_totals[part, 2] = negatives, positives, wins


@inlined
def _ends_tie(keys: Array, i: int, start: int) -> bool:
    """Whether row `i` is the last of its score, going down."""
    return keys[i] >> 1 != keys[i - U(i > start)] >> 1 or i == start


@kernel
def sum_precisions(keys: Array, weight: Array | None, edges: Array, above: Array, sums: Array) -> None:
    """Per run: the sum over positives of weight times the precision at their score."""
    for run in range(len(edges) - 1):
        start, stop = U(edges[run]), U(edges[run + 1])
        negatives, positives = above[run, 0], above[run, 1]
        total = tied = 0.0
        for step in range(stop - start):
            i = stop - U(1) - step
            mass = 1.0 if weight is None else weight[i]
            positive = mass * (keys[i] & 1)
            tied += positive
            positives += positive
            negatives += mass - positive
            if _ends_tie(keys, i, start):
                seen = positives + negatives
                total += tied * positives / seen if seen != 0 else 0.0
                tied = 0.0
        sums[run] = total


@kernel
def list_thresholds(
    keys: Array,
    weight: Array | None,
    edges: Array,
    negative: Array,
    magnitude: int,
    above: Array,
    spacing: tuple[float, float],
    ends: Array,
    false_positives: Array | None,
    true_positives: Array,
    score_bits: Array,
) -> None:
    """List each score that has weight, with the weight at or above it. A run's list ends before
    `ends[run]` and is in ascending order. Without output arrays, put each list's length in `ends`.

    A score is left out, unless it ends its run, until more negatives or positives than `spacing`
    allows have passed.
    """
    for run in range(len(edges) - 1):
        start, stop = U(edges[run]), U(edges[run + 1])
        negatives, positives = above[run, 0], above[run, 1]
        place = 0 if false_positives is None else ends[run]
        has_weight = False
        listed_negatives, listed_positives = -math.inf, -math.inf
        for step in range(stop - start):
            i = stop - U(1) - step
            mass = 1.0 if weight is None else weight[i]
            positive = mass * float64(keys[i] & 1)
            positives += positive
            negatives += mass - positive
            has_weight |= mass != 0
            far = (abs(negatives - listed_negatives) >= spacing[0]) | (
                abs(positives - listed_positives) >= spacing[1]
            )
            if _ends_tie(keys, i, start) and has_weight and (far or i == start):
                has_weight, listed_negatives, listed_positives = False, negatives, positives
                place -= 1
                if false_positives is not None:
                    false_positives[U(place)], true_positives[U(place)] = negatives, positives
                    score_bits[U(place)] = _score_bits(keys[i], negative[run], magnitude, keys.itemsize)
        if false_positives is None:
            ends[run] = -place


@kernel
def mark_ties(keys: Array, edges: Array, marks: Array) -> None:
    """Each row's label, plus 2 if the row before it has the same score."""
    for run in range(len(edges) - 1):
        start = U(edges[run])
        for i in range(start, U(edges[run + 1])):
            marks[i] = (keys[i] & 1) + (0 if _ends_tie(keys, i, start) else 2)


@kernel
def square_placements(
    keys: Array, edges: Array, above: Array, totals: Array, rows: Array | None, held: Array, squares: Array
) -> None:
    """Per run and class: the sum of squares of DeLong's placements, less their mean.

    A row's placement is the share of the other class that it is in the right order with.
    `totals[run]` has its segment's negatives, positives and AUC. With `rows`, what is squared is the
    difference from `held[row]`, which it then replaces.
    """
    for run in range(len(edges) - 1):
        start, stop = U(edges[run]), U(edges[run + 1])
        negatives, positives = above[run, 0], above[run, 1]
        per_negative, per_positive, area = 1 / totals[run, 0], 1 / totals[run, 1], totals[run, 2]
        negative_squares = positive_squares = tied_positives = tied = 0.0
        for step in range(stop - start):
            i = stop - U(1) - step
            tied_positives += keys[i] & 1
            tied += 1
            if _ends_tie(keys, i, start):
                tied_negatives = tied - tied_positives
                of_negative = (positives + tied_positives / 2) * per_positive - area
                of_positive = 1 - (negatives + tied_negatives / 2) * per_negative - area
                if rows is None:
                    negative_squares += tied_negatives * of_negative * of_negative
                    positive_squares += tied_positives * of_positive * of_positive
                else:
                    prefetch(held, int64(rows[i - U(32) if i >= U(32) else i]))
                    for j in range(i, i + U(tied)):
                        label, row = float64(keys[j] & 1), U(rows[j])
                        gap = choose(label > 0, of_positive, of_negative) - held[row]
                        held[row] = gap
                        positive_squares += label * gap * gap
                        negative_squares += (1 - label) * gap * gap
                negatives += tied_negatives
                positives += tied_positives
                tied = tied_positives = 0.0
        squares[run, 0], squares[run, 1] = negative_squares, positive_squares
