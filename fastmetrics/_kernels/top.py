"""Putting the top of one short list in order, mostly by counting with the vector unit."""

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
from fastmetrics._kernels.casts import U, int64
from fastmetrics._kernels.partition import MAGNITUDE_64, ordered
from fastmetrics._kernels.sort import sort_runs
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array

_COUNTING_LIMIT = 64


@inlined
def smaller(a: int, b: int) -> int:
    return a if a < b else b


@inlined
def count_at_least(padded: Array, start: int, n: int, value: float) -> int:
    count = 0
    for first in range(0, n, LANES):
        count += count_ones(
            mask_at_least(padded, start + first, value) & ((1 << smaller(n - first, LANES)) - 1)
        )
    return count


@kernel
def _sort_down(kept: Array, rows: Array, n: int, ranked: Array, space: tuple[Array, ...]) -> None:
    keys, edges, spare_keys, spare_rows, bins, pending = space
    for i in range(U(n)):
        keys[i] = ~ordered(float_bits(kept[i]), MAGNITUDE_64)
        ranked[i] = rows[i]
    edges[1] = n
    sort_runs(keys, ranked, edges, 0, spare_keys, spare_rows, bins, pending)


@inlined
def _place(values: Array, start: int, n: int, i: int) -> int:
    """A short list needs no sort: an item's place is the number of items ahead of it."""
    value = values[U(start) + i]
    above, at_least = mask_above(values, start, value), mask_at_least(values, start, value)
    for first in range(LANES, n, LANES):
        above |= mask_above(values, start + first, value) << first
        at_least |= mask_at_least(values, start + first, value) << first
    return U(count_ones((above | (at_least & ((1 << int64(i)) - 1))) & int64(~U(0) >> U(64 - n))))


@inlined
def _order(kept: Array, rows: Array, n: int, ranked: Array, space: tuple[Array, ...]) -> None:
    """List `rows` from the highest kept value down, ties in their present order."""
    if n > _COUNTING_LIMIT:
        _sort_down(kept, rows, n, ranked, space)
    else:
        for i in range(U(n)):
            ranked[_place(kept, 0, n, i)] = rows[i]


@inlined
def order_in_place(values: Array, start: int, n: int, ranked: Array) -> None:
    """Like `_order` without the copy, for a short list that whole vectors can be read past."""
    if n == 2:
        swapped = U(values[U(start + 1)] > values[U(start)])
        ranked[0], ranked[1] = U(start) + swapped, U(start + 1) - swapped
    else:
        for i in range(U(n)):
            ranked[_place(values, start, n, i)] = U(start) + i


@kernel
def rank_top(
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
        for first in range(base, smaller(base + 4 * LANES, n), LANES):
            # The last load steps back, so as not to read past the list.
            loaded = smaller(first, n - LANES)
            mask |= (mask_at_least(values, start + loaded, floor) >> (first - loaded)) << (first - base)
        while mask:
            row = U(start + base + trailing_zeros(mask))
            kept[count], rows[count] = values[row], row
            count += U(1)
            mask &= mask - 1
    _order(kept, rows, int64(count), ranked, space)
    return int64(count)
