"""Ranking each query once, and the statistics that all ranking metrics are made of.

With ties averaged, each statistic is its exact expected value over the orders of tied items.
"""

import math

from fastmetrics._kernels.bits import (
    LANES,
    count_ones,
    float_bits,
    mask_above,
    mask_at_least,
    raise_lanes,
    trailing_zeros,
)
from fastmetrics._kernels.casts import U, float64, int64
from fastmetrics._kernels.partition import ordered
from fastmetrics._kernels.sort import sort_runs
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array

# Running sums down the ranking, then statistics that do not depend on it.
DCG, HITS, PRECISION_SUM, RECIPROCAL_RANK, ANY_HIT, IDEAL_DCG, RELEVANT, SHOWN = range(8)
N_RUNNING = IDEAL_DCG + 1
MAX_GRADE = 31

_FEW, _COUNTING_LIMIT = 6, 64
_MAGNITUDE = (1 << 63) - 1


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
def _smaller(a: int, b: int) -> int:
    return a if a < b else b


@inlined
def _count_at_least(padded: Array, start: int, n: int, value: float) -> int:
    count = 0
    for first in range(0, n, LANES):
        count += count_ones(
            mask_at_least(padded, start + first, value) & ((1 << _smaller(n - first, LANES)) - 1)
        )
    return count


@kernel
def _sort_down(kept: Array, rows: Array, n: int, ranked: Array, space: tuple[Array, ...]) -> None:
    keys, edges, spare_keys, spare_rows, bins, pending = space
    for i in range(U(n)):
        keys[i] = ~ordered(float_bits(kept[i]), _MAGNITUDE)
        ranked[i] = rows[i]
    edges[1] = n
    sort_runs(keys, ranked, edges, 0, spare_keys, spare_rows, bins, pending)


@inlined
def _order(kept: Array, rows: Array, n: int, ranked: Array, space: tuple[Array, ...]) -> None:
    """List `rows` from the highest kept value down, ties in their present order."""
    if n > _COUNTING_LIMIT:
        _sort_down(kept, rows, n, ranked, space)
        return
    # A short list needs no sort: an item's rank is the number of items ahead of it.
    for i in range(U(n)):
        above = at_least = 0
        for first in range(0, n, LANES):
            above |= mask_above(kept, first, kept[i]) << first
            at_least |= mask_at_least(kept, first, kept[i]) << first
        ahead = (above | (at_least & ((1 << int64(i)) - 1))) & int64(~U(0) >> U(64 - n))
        ranked[U(count_ones(ahead))] = rows[i]


@inlined
def _order_few(values: Array, start: int, n: int, ranked: Array) -> int:
    """Like `_order`, for lists so short that copying them for the vector unit would cost more."""
    for i in range(U(start), U(start + n)):
        ahead = 0
        for j in range(U(start), U(start + n)):
            ahead += (values[j] > values[i]) | ((values[j] == values[i]) & (j < i))
        ranked[U(ahead)] = i
    return n


@kernel
def _rank_top(
    values: Array,
    start: int,
    n: int,
    depth: int,
    kept: Array,
    rows: Array,
    ranked: Array,
    space: tuple[Array, ...],
) -> int:
    """List rows from the highest value down: `depth` or more, and whole ties. Returns how many."""
    lanes = (depth + depth // 2 + LANES - 1) & -LANES
    if n < 2 * lanes:
        for i in range(U(n)):
            kept[i], rows[i] = values[U(start) + i], U(start) + i
        _order(kept, rows, n, ranked, space)
        return n

    # Deal the values into lanes. The k-th highest lane maximum cannot exceed the k-th highest value.
    for i in range(U(lanes)):
        kept[i] = values[U(start) + i]
    lane = 0
    for first in range(start + lanes, start + n - LANES + 1, LANES):
        raise_lanes(kept, lane, values, first)
        lane = lane + LANES if lane + LANES < lanes else 0
    floor = -math.inf
    if lanes == LANES:
        for i in range(U(LANES)):
            candidate = kept[i] if count_ones(mask_at_least(kept, 0, kept[i])) >= depth else -math.inf
            floor = candidate if candidate > floor else floor
    else:
        for i in range(U(lanes)):
            rows[i] = i
        _order(kept, rows, lanes, ranked, space)
        floor = kept[ranked[U(depth - 1)]]

    count = U(0)
    for base in range(0, n, 4 * LANES):
        mask = 0
        for first in range(base, _smaller(base + 4 * LANES, n), LANES):
            # The last load steps back, so as not to read past the list.
            loaded = _smaller(first, n - LANES)
            mask |= (mask_at_least(values, start + loaded, floor) >> (first - loaded)) << (first - base)
        while mask:
            row = U(start + base + trailing_zeros(mask))
            kept[count], rows[count] = values[row], row
            count += U(1)
            mask &= mask - 1
    _order(kept, rows, int64(count), ranked, space)
    return int64(count)


@inlined
def _graded_ranks(grades: Array, start: int, depth: int, ranks: Array, rows: Array) -> int:
    count = 0
    for first in range(0, depth, LANES):
        mask = mask_above(grades, start + first, 0) & ((1 << _smaller(depth - first, LANES)) - 1)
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
    kept: Array,
    rows: Array,
    ranked: Array,
    space: tuple[Array, ...],
) -> None:
    """Fill `out[request, query]` with the statistic and cut-off of each request.

    A cut-off of `-k` stands for the lesser of `k` and the number of relevant items.

    `grades` go with the `scores`, or are in order if there are none. `truth` holds all of each
    query's grades, retrieved or not; both are padded by `LANES`. Grades are places in `gain_of`; or
    else they are the gains themselves, and `real_truth` repeats `truth`, so that only one case is
    compiled. Grades from `threshold` up are relevant. The arguments after `out` are scratch space.
    """
    deepest = deepest_ideal = to_relevant = 0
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
        n_relevant = _count_at_least(truth, truth_start, n_truth, threshold) if counts_relevant else 0

        ideal_depth = _smaller(deepest_ideal, n_truth)
        total, place = 0.0, 0
        if gain_of is not None and n_truth <= _FEW:
            _order_few(truth, truth_start, n_truth, ranked)
            for i in range(U(ideal_depth)):
                total += _gain(truth, ranked[i], gain_of) * discounts[i]
                running[i + U(1), IDEAL_DCG] = total
            place = ideal_depth
        if gain_of is not None:
            grade = len(gain_of) - 1
            while grade > 0 and place < ideal_depth:
                reach = _smaller(_count_at_least(truth, truth_start, n_truth, grade), ideal_depth)
                for i in range(U(place), U(reach)):
                    total += gain_of[U(grade)] * discounts[i]
                    running[i + U(1), IDEAL_DCG] = total
                place, grade = reach, grade - 1
        if real_truth is not None:
            if ideal_depth:
                _rank_top(real_truth, truth_start, n_truth, ideal_depth, kept, rows, ranked, space)
            for i in range(U(ideal_depth)):
                total += truth[ranked[i]] * discounts[i]
                running[i + U(1), IDEAL_DCG] = total
            place = ideal_depth
        ideal_depth = place

        start, n = offsets[query], offsets[query + 1] - offsets[query]
        depth = _smaller(to_relevant, n_relevant)
        depth = _smaller(depth if depth > deepest else deepest, n)
        if scores is None:
            # Only the items with a grade are walked; `rows` holds their ranks.
            listed = depth = _graded_ranks(grades, start, depth, rows, ranked)
        elif n <= _FEW:
            listed = _order_few(scores, start, n, ranked)
        else:
            listed = _rank_top(scores, start, n, depth, kept, rows, ranked, space) if depth else 0
        dcg = hits = precision_sum = reciprocal_rank = 0.0
        no_hit = 1.0
        first = U(0)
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
            cutoff = _smaller(-cutoffs[request], n_relevant) if cutoffs[request] < 0 else cutoffs[request]
            if statistic == RELEVANT:
                out[request, query] = n_relevant
            elif statistic == SHOWN:
                out[request, query] = _smaller(cutoff, n)
            else:
                place = _smaller(cutoff, ideal_depth if statistic == IDEAL_DCG else depth)
                while scores is None and statistic != IDEAL_DCG and place and rows[U(place - 1)] >= cutoff:
                    place -= 1
                out[request, query] = running[U(place), U(statistic)]
