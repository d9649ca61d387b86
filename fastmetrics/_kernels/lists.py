"""Loops over each user's or query's list of integer ids."""

from fastmetrics._kernels.bits import prefetch
from fastmetrics._kernels.casts import U, int64
from fastmetrics._kernels.spans import mixed
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array


@inlined
def _slot(item: int, seed: int, mask: int, table: Array, judged: Array, first: int) -> int:
    """Where the item is in the table, or would go. Entries up to `first` are from earlier lists."""
    slot = mixed(seed, item) & mask
    while table[slot] > first and judged[U(table[slot] - 1)] != item:
        slot = (slot + U(1)) & mask
    return slot


@kernel
def look_up_grades(
    items: Array,
    item_starts: Array,
    offsets: Array,
    judged: Array,
    grades: Array,
    judged_offsets: Array,
    seed: int,
    table: Array,
    unclaimed: Array,
    out: Array,
) -> int:
    """Give each list's items their grades, in the zeroed `out[offsets[q] : offsets[q + 1]]`.

    A repeated item gets its grade once. `table` is zeroed, a power of two long, and at most a
    quarter full with any one list. Returns the place of an item that is judged twice, or -1.
    """
    mask = U(len(table) - 1)
    for query in range(len(offsets) - 1):
        first = judged_offsets[query]
        for i in range(first, judged_offsets[query + 1]):
            slot = _slot(judged[U(i)], seed, mask, table, judged, first)
            if table[slot] > first:
                return i
            table[slot], unclaimed[U(i)] = i + 1, True
        start = U(item_starts[query])
        for i in range(U(offsets[query + 1] - offsets[query])):
            prefetch(items, int64(start + i) + 256)
            item = items[start + i]
            if table[mixed(seed, item) & mask] > first:
                entry = table[_slot(item, seed, mask, table, judged, first)]
                if entry > first and unclaimed[U(entry - 1)]:
                    out[U(offsets[query]) + i], unclaimed[U(entry - 1)] = grades[U(entry - 1)], False
    return -1


@kernel
def first_and_return(periods: Array, offsets: Array, later: Array, firsts: Array, returned: Array) -> None:
    """Each user's first period, and whether they were active in the period `later[first]`."""
    for user in range(len(offsets) - 1):
        start, stop = U(offsets[user]), U(offsets[user + 1])
        first, seen = periods[start], False
        for i in range(start, stop):
            first = periods[i] if periods[i] < first else first
        for i in range(start, stop):
            seen |= periods[i] == later[U(first)]
        firsts[user], returned[user] = first, seen
