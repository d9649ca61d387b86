"""The statistics that all ranking metrics are made of, from one ranking of each query.

With ties averaged, each statistic is its exact expected value over the orders of tied items.
"""

import math

from fastmetrics._kernels.bits import LANES, mask_above, prefetch, trailing_zeros
from fastmetrics._kernels.casts import U, float64, int64
from fastmetrics._kernels.top import count_at_least, order_in_place, rank_top, smaller
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array

# Running sums down the ranking, then statistics that do not depend on it.
DCG, HITS, PRECISION_SUM, RECIPROCAL_RANK, ANY_HIT, IDEAL_DCG, RELEVANT, SHOWN = range(8)
N_RUNNING = IDEAL_DCG + 1
MAX_GRADE = 31

_CHECKED_AT_ONCE = 128


@kernel
def as_grades(relevance: Array, grades: Array) -> int:
    """Store the relevance as small integers and return the largest, or -1 if it is not such."""
    bits = 0
    for i in range(len(relevance)):
        value = relevance[i]
        grade = int64(value if (value >= 0) & (value <= MAX_GRADE) else MAX_GRADE + 1)
        grades[i] = grade
        bits |= grade if grade == value else MAX_GRADE + 1
    if bits > MAX_GRADE:
        return -1
    largest = grades[0]
    for i in range(len(relevance)):
        largest = grades[i] if grades[i] > largest else largest
    return largest


@kernel
def first_change(values: Array, offsets: Array) -> int:
    """The first row that differs from the rest of its segment, or -1."""
    for segment in range(len(offsets) - 1):
        for i in range(U(offsets[segment] + 1), U(offsets[segment + 1])):
            if values[i] != values[i - U(1)]:
                return int64(i)
    return -1


@inlined
def _graded_ranks(grades: Array, start: int, depth: int, ranks: Array, rows: Array) -> int:
    count = 0
    for first in range(0, depth, LANES):
        mask = mask_above(grades, start + first, 0) & ((1 << smaller(depth - first, LANES)) - 1)
        while mask:
            ranks[U(count)] = first + trailing_zeros(mask)
            rows[U(count)] = start + first + trailing_zeros(mask)
            count += 1
            mask &= mask - 1
    return count


@inlined
def _gain(grades: Array, row: int, gain_of: Array | None) -> float:
    if gain_of is None:
        return float64(grades[row])
    return gain_of[U(grades[row])]


@inlined
def _ideal_of_grades(
    truth: Array,
    start: int,
    n: int,
    depth: int,
    gain_of: Array,
    discounts: Array,
    drops: Array,
    running: Array,
) -> int:
    """Fill in the running ideal DCG, and return how far. `drops` is zeroed, and is left so."""
    top, reach = len(gain_of) - 1, 0
    for step in range(top):
        # A long list is not worth counting again once its top grades fill the depth.
        if n <= 8 * LANES or reach < depth:
            reach = smaller(count_at_least(truth, start, n, top - step), depth)
        drops[U(reach)] += 1
    reach = depth if depth <= LANES else reach
    total, grade = 0.0, U(top)
    for i in range(U(reach)):
        grade -= U(drops[i])
        drops[i] = 0
        total += gain_of[grade] * discounts[i]
        running[i + U(1), IDEAL_DCG] = total
    drops[U(reach)] = 0
    return reach


@inlined
def _finite_from(scores: Array, start: int) -> bool:
    """Check some scores. The next are fetched meanwhile, so that reading overlaps with ranking."""
    for i in range(0, _CHECKED_AT_ONCE, 8):
        prefetch(scores, start + 2 * _CHECKED_AT_ONCE + i)
    bad = False
    for i in range(U(start), U(smaller(start + _CHECKED_AT_ONCE, len(scores)))):
        bad |= not abs(scores[i]) < math.inf
    return not bad


@kernel
def query_statistics(
    scores: Array | None,
    grades: Array,
    offsets: Array,
    truth: Array,
    truth_offsets: Array,
    gain_of: Array | None,
    real_truth: Array | None,
    threshold: float,
    average_ties: bool,
    discounts: Array,
    statistics: Array,
    cutoffs: Array,
    out: Array,
    running: Array,
    drops: Array,
    kept: Array,
    rows: Array,
    ranked: Array,
    space: tuple[Array, ...],
) -> bool:
    """Fill `out[request, query]` with the statistic and cut-off of each request.

    A cut-off of `-k` stands for the lesser of `k` and the number of relevant items.

    `grades` go with the `scores`, or are in order if there are none. `truth` holds all of each
    query's grades, retrieved or not; both are padded by `LANES`. Grades are places in `gain_of`; or
    else they are the gains themselves, and `real_truth` repeats `truth`, so that only one case is
    compiled. Grades from `threshold` up are relevant. The arguments after `out` are scratch space.
    Returns whether all the scores were finite.
    """
    deepest = deepest_ideal = to_relevant = checked = 0
    counts_relevant = follows_hits = False
    for request in range(len(statistics)):
        statistic, cutoff = statistics[request], cutoffs[request]
        to_relevant = -cutoff if -cutoff > to_relevant else to_relevant
        counts_relevant |= statistic == RELEVANT or cutoff < 0
        follows_hits |= HITS <= statistic <= ANY_HIT
        if statistic < IDEAL_DCG and cutoff > deepest:
            deepest = cutoff
        if statistic == IDEAL_DCG and cutoff > deepest_ideal:
            deepest_ideal = cutoff

    for query in range(len(offsets) - 1):
        truth_start = truth_offsets[query]
        n_truth = truth_offsets[query + 1] - truth_start
        n_relevant = count_at_least(truth, truth_start, n_truth, threshold) if counts_relevant else 0

        ideal_depth = smaller(deepest_ideal, n_truth)
        if gain_of is not None and ideal_depth and n_truth >= smaller(len(gain_of), LANES):
            ideal_depth = _ideal_of_grades(
                truth, truth_start, n_truth, ideal_depth, gain_of, discounts, drops, running
            )
        elif ideal_depth:
            if real_truth is None:
                order_in_place(truth, truth_start, n_truth, ranked)
            else:
                rank_top(real_truth, truth_start, n_truth, ideal_depth, kept, rows, ranked, space)
            total = 0.0
            for i in range(U(ideal_depth)):
                total += _gain(truth, ranked[i], gain_of) * discounts[i]
                running[i + U(1), IDEAL_DCG] = total

        start, n = offsets[query], offsets[query + 1] - offsets[query]
        depth = smaller(to_relevant, n_relevant)
        depth = smaller(depth if depth > deepest else deepest, n)
        if scores is None:
            # Only the items with a grade are walked; `rows` holds their ranks.
            listed = depth = _graded_ranks(grades, start, depth, rows, ranked)
        else:
            while checked < start + n:
                if not _finite_from(scores, checked):
                    return False
                checked += _CHECKED_AT_ONCE
            listed = n
            if n < 2 * LANES and start + 2 * LANES <= len(scores):
                order_in_place(scores, start, n, ranked)
            elif depth:
                listed = rank_top(scores, start, n, depth, kept, rows, ranked, space)

        dcg = hits = precision_sum = reciprocal_rank = 0.0
        no_hit = 1.0
        first = U(0)
        if scores is not None and not follows_hits:
            # The same sum as below, until the first tie.
            for i in range(U(depth)):
                row = ranked[i]
                if i + U(1) < U(listed) and scores[ranked[i + U(1)]] == scores[row]:
                    break
                dcg += _gain(grades, row, gain_of) * discounts[i]
                first = i + U(1)
                running[first, DCG] = dcg
        while first < U(depth):
            row = ranked[first]
            gain, relevant = _gain(grades, row, gain_of), float64(grades[row] >= threshold)
            stop = first + U(1)
            if scores is not None:
                while average_ties and stop < U(listed) and scores[ranked[stop]] == scores[row]:
                    gain += _gain(grades, ranked[stop], gain_of)
                    relevant += grades[ranked[stop]] >= threshold
                    stop += U(1)
            tied, chance, other_chance = float64(stop - first), relevant, 0.0
            if tied > 1:
                gain, chance, other_chance = gain / tied, relevant / tied, (relevant - 1) / (tied - 1)
            hits_before = hits
            for i in range(first, stop if stop < U(depth) else U(depth)):
                rank = U(rows[i]) if scores is None else i
                dcg += gain * discounts[rank]
                running[i + U(1), DCG] = dcg
                if follows_hits:
                    earlier, per_rank = float64(i - first), 1 / float64(rank + U(1))
                    hits = hits_before + chance * (earlier + 1)
                    precision_sum += chance * (hits_before + 1 + earlier * other_chance) * per_rank
                    first_hit = no_hit * (relevant / (tied - earlier))
                    reciprocal_rank += first_hit * per_rank
                    no_hit -= first_hit
                    running[i + U(1), HITS] = hits
                    running[i + U(1), PRECISION_SUM] = precision_sum
                    running[i + U(1), RECIPROCAL_RANK] = reciprocal_rank
                    running[i + U(1), ANY_HIT] = 1 - no_hit
            hits = hits_before + relevant
            first = stop

        for request in range(len(statistics)):
            statistic = statistics[request]
            cutoff = smaller(-cutoffs[request], n_relevant) if cutoffs[request] < 0 else cutoffs[request]
            if statistic == RELEVANT:
                out[request, query] = n_relevant
            elif statistic == SHOWN:
                out[request, query] = smaller(cutoff, n)
            else:
                place = smaller(cutoff, ideal_depth if statistic == IDEAL_DCG else depth)
                while scores is None and statistic != IDEAL_DCG and place and rows[U(place - 1)] >= cutoff:
                    place -= 1
                out[request, query] = running[U(place), U(statistic)]
    return True
