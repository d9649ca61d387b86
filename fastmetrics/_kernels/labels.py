"""Loops that check, encode and count integer labels."""

from typing import Any

from fastmetrics._kernels.bits import UNCACHED, prefetch
from fastmetrics._kernels.casts import U, int64
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array


@kernel
def extent(values: Array) -> tuple[int, int, bool]:
    """The least and greatest value, and whether there is no other."""
    low = high = values[0]
    for i in range(len(values)):
        low = values[i] if values[i] < low else low
        high = values[i] if values[i] > high else high
    between = False
    for i in range(len(values)):
        between |= (values[i] != low) & (values[i] != high)
    return low, high, not between


@kernel
def whole_numbers(values: Array, out: Array) -> bool:
    """Convert floats to integers. Returns whether that lost nothing."""
    lost = False
    for i in range(len(values)):
        # Converting NaN or a huge value is undefined behaviour in LLVM.
        value = values[i] if abs(values[i]) < 2.0**63 else 0.5
        out[i] = int64(value)
        lost |= int64(value) != value
    return not lost


@kernel
def flag_equal(values: Array, positive: int, other: int, flags: Array) -> bool:
    """Flag the positive rows. Returns whether all the rest are `other`."""
    strays = False
    for i in range(len(values)):
        flags[i] = values[i] == positive
        strays |= (values[i] != positive) & (values[i] != other)
    return not strays


@inlined
def _code(value: int, low: int, width: int, lookup: Array | None) -> tuple[int, bool]:
    """The value's offset from `low`, or that entry of `lookup`, and whether it is in range."""
    offset = U(value) - U(low)
    inside = offset < U(width)
    return (int64(offset) if lookup is None else int64(lookup[offset if inside else U(0)])), inside


@kernel
def encode(values: Array, low: int, width: int, lookup: Array | None, codes: Array) -> bool:
    """Returns whether all the values were in range."""
    outside = False
    for i in range(len(values)):
        codes[i], inside = _code(values[i], low, width, lookup)
        outside |= not inside
    return not outside


@kernel
def count_two_by_two(
    true: Array, true_low: int, true_high: int, pred: Array, pred_low: int, pred_high: int
) -> tuple[int, int, int, bool]:
    """How often each column, and both, hold the high label; and whether there were only two."""
    true_highs = pred_highs = both = 0
    strays = False
    for i in range(len(true)):
        t, p = true[i] == true_high, pred[i] == pred_high
        true_highs += t
        pred_highs += p
        both += t & p
        strays |= ((not t) & (true[i] != true_low)) | ((not p) & (pred[i] != pred_low))
    return true_highs, pred_highs, both, not strays


@inlined
def _add(cell: int, row: int, weight: Array | None, table: Array, seen: Array) -> None:
    """A row of weight zero adds nothing, so weighted rows also mark their cell as seen."""
    if weight is None:
        table[cell] += 1
    else:
        table[cell] += weight[row]
        seen[cell] = True


@kernel
def tally(cells: Array, weight: Array | None, table: Array, seen: Array) -> None:
    for i in range(len(cells)):
        _add(U(cells[i]), i, weight, table, seen)


@inlined
def _add_margins(true: int, pred: int, row: int, weight: Array | None, table: Array, seen: Array) -> None:
    """Add to the hits, or to the true cell's misses and the predicted cell's false alarms."""
    mass = 1 if weight is None else weight[row]
    wrong = U(true != pred)
    table[true, wrong] += mass
    table[pred, 2] += mass * int64(wrong)
    if weight is not None:
        seen[true] = seen[pred] = True


@kernel
def tally_margins(true: Array, pred: Array, weight: Array | None, table: Array, seen: Array) -> None:
    for i in range(len(true)):
        _add_margins(U(true[i]), U(pred[i]), i, weight, table, seen)


@kernel
def margins_of_pairs(
    pairs: Array, pairs_seen: Array | None, n_labels: int, table: Array, seen: Array
) -> None:
    """From a flat table of (part, true, predicted) to one of three columns."""
    for first in range(0, len(table), n_labels):
        for true in range(first, first + n_labels):
            for pred in range(n_labels):
                cell = U(true * n_labels + pred)
                if pairs[cell] != 0 if pairs_seen is None else pairs_seen[cell]:
                    _add_margins(U(true), U(first + pred), cell, pairs, table, seen)


@inlined
def _places(
    row: int,
    true: Array,
    true_axis: Any,
    true_lookup: Any,
    pred: Array,
    pred_axis: Any,
    pred_lookup: Any,
    parts: Any,
) -> tuple[int, int, int, bool]:
    """The first of the row's part's places in the table, its two codes, and whether both were in range."""
    t, t_inside = _code(true[row], true_axis[0], true_axis[1], true_lookup)
    p, p_inside = _code(pred[row], pred_axis[0], pred_axis[1], pred_lookup)
    return 0 if parts is None else parts[row] * true_axis[2], t, p, t_inside & p_inside


@inlined
def _read_ahead(true: Array, pred: Array, parts: Array | None, row: int) -> None:
    """Writes to the table keep the processor from doing this by itself."""
    prefetch(true, int64(row) + 512)
    prefetch(pred, int64(row) + 512)
    if parts is not None:
        prefetch(parts, int64(row) + 512)


@kernel
def count_labels(
    true: Array,
    true_axis: tuple[int, int, int],
    true_lookup: Array | None,
    pred: Array,
    pred_axis: tuple[int, int, int],
    pred_lookup: Array | None,
    parts: Array | None,
    cells: Array,
    weight: Array | None,
    table: Array,
    seen: Array,
) -> bool:
    """Encode and count in one pass: pairs into a flat table, or margins into one of three columns.

    An axis is (lowest value, number of values, number of codes). Returns whether all were inside.
    Pairs are first numbered in the scratch space `cells`, which vectorises unless there is a lookup.
    """
    staged = table.ndim == 1 and true_lookup is None and pred_lookup is None
    part_size = true_axis[2] * (pred_axis[2] if table.ndim == 1 else 3)
    for start in range(0, len(true), len(cells)):
        first_row, outside = U(start), False
        count = U(len(cells) if start + len(cells) < len(true) else len(true) - start)
        for i in range(count if staged else U(0)):
            first, t, p, inside = _places(first_row + i, true, true_axis, None, pred, pred_axis, None, parts)
            cells[i] = (first + t) * pred_axis[2] + p
            outside |= not inside
        if outside:
            return False
        eights = count & ~U(7) if staged and len(table) <= UNCACHED else U(0)
        if table.ndim == 1:
            for eight in range(eights >> U(3)):
                row = first_row + U(8) * eight
                _read_ahead(true, pred, parts, row)
                for i in range(U(8)):
                    _add(U(cells[U(8) * eight + i]), row + i, weight, table, seen)
        for i in range(eights, count):
            row = first_row + i
            _read_ahead(true, pred, None, row)
            if parts is not None and len(table) > UNCACHED and row + U(32) < U(len(parts)):
                prefetch(table, parts[row + U(32)] * part_size)
            first, t, p, inside = _places(
                row, true, true_axis, true_lookup, pred, pred_axis, pred_lookup, parts
            )
            if not staged and not inside:
                return False
            if table.ndim == 1:
                _add(U(cells[i]) if staged else U((first + t) * pred_axis[2] + p), row, weight, table, seen)
            else:
                _add_margins(U(first + t), U(first + p), row, weight, table, seen)
    return True


@kernel
def list_occupied(table: Array, seen: Array | None, keys: Array, counts: Array) -> int:
    """Copy the rows of the table that were seen, or without `seen` that are not zero. Returns how many."""
    count = U(0)
    for key in range(len(table)):
        keys[count] = key
        if table.ndim == 1:
            counts[count] = table[key]
            occupied = table[key] != 0
        else:
            hits, misses, alarms = table[key, 0], table[key, 1], table[key, 2]
            counts[count, 0], counts[count, 1], counts[count, 2] = hits, misses, alarms
            occupied = (hits != 0) | (misses != 0) | (alarms != 0)
        count += U(occupied if seen is None else seen[key])
    return int64(count)


@kernel
def add_sorted(
    a_keys: Array, a: Array, b_keys: Array, b_rows: Array, b: Array, keys: Array, out: Array
) -> int:
    """Add two tables with ascending keys; the second's rows are `b[b_rows]`. Returns the number of keys."""
    i = j = count = U(0)
    while i < U(len(a_keys)) or j < U(len(b_keys)):
        from_a = j == U(len(b_keys)) or (i < U(len(a_keys)) and a_keys[i] <= b_keys[j])
        from_b = i == U(len(a_keys)) or (j < U(len(b_keys)) and b_keys[j] <= a_keys[i])
        keys[count] = a_keys[i] if from_a else b_keys[j]
        for column in range(out.shape[1]):
            out[count, column] = (a[i, column] if from_a else 0) + (b[U(b_rows[j]), column] if from_b else 0)
        i, j, count = i + U(from_a), j + U(from_b), count + U(1)
    return int64(count)


@kernel
def nonzero_columns(flags: Array, starts: Array, columns: Array) -> None:
    """Turn a dense 0/1 matrix into compressed rows."""
    count = U(0)
    starts[0] = 0
    for row in range(flags.shape[0]):
        for column in range(flags.shape[1]):
            columns[count] = column
            count += U(flags[row, column])
        starts[row + 1] = count


@kernel
def match_label_sets(
    true_starts: Array,
    true: Array,
    pred_starts: Array,
    pred: Array,
    parts: Array | None,
    weight: Array | None,
    marks: Array,
    table: Array | None,
    per_row: Array,
) -> None:
    """Count the hits, misses and false alarms of each row, and of each (part, label) in `table`."""
    for row in range(len(per_row)):
        mass = 1 if weight is None else weight[row]
        first = U(0) if parts is None else U(parts[row]) * U(len(marks))
        hits = 0
        for i in range(U(pred_starts[row]), U(pred_starts[row + 1])):
            marks[U(pred[i])] = 2 * row
        for i in range(U(true_starts[row]), U(true_starts[row + 1])):
            hit = marks[U(true[i])] == 2 * row
            marks[U(true[i])] = 2 * row + 1
            hits += hit
            if table is not None:
                table[first + U(true[i]), 1 - hit] += mass
        if table is not None:
            for i in range(U(pred_starts[row]), U(pred_starts[row + 1])):
                table[first + U(pred[i]), 2] += mass * (marks[U(pred[i])] == 2 * row)
        per_row[row, 0] = hits
        per_row[row, 1] = true_starts[row + 1] - true_starts[row] - hits
        per_row[row, 2] = pred_starts[row + 1] - pred_starts[row] - hits
