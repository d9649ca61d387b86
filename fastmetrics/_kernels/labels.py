"""Loops that check, encode and count integer labels."""

from fastmetrics._kernels.casts import U, int64
from fastmetrics._runtime.jit import kernel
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


@kernel
def append_codes(values: Array, low: int, width: int, lookup: Array | None, scale: int, cells: Array) -> bool:
    """Set each cell to `cell * scale + code`. Returns whether all values were in the range."""
    outside = False
    for i in range(len(values)):
        code = U(values[i]) - U(low)
        inside = code < U(width)
        outside |= not inside
        code = code if inside else U(0)
        index = int64(code) if lookup is None else lookup[code]
        cells[i] = index if scale == 0 else cells[i] * scale + index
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


@kernel
def tally(cells: Array, weight: Array | None, table: Array, seen: Array) -> None:
    """Add each row's weight to its cell. Weighted rows also mark the cell as seen."""
    for i in range(len(cells)):
        if weight is None:
            table[U(cells[i])] += 1
        else:
            table[U(cells[i])] += weight[i]
            seen[U(cells[i])] = True


@kernel
def tally_margins(true: Array, pred: Array, weight: Array | None, table: Array, seen: Array) -> None:
    """Add each row's weight to the hits, or to its true cell's misses and predicted cell's alarms."""
    for i in range(len(true)):
        t, p = U(true[i]), U(pred[i])
        mass = 1 if weight is None else weight[i]
        wrong = U(t != p)
        table[t, wrong] += mass
        table[p, 2] += mass * int64(wrong)
        if weight is not None:
            seen[t] = seen[p] = True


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


@kernel
def hash_rows(words: Array, multipliers: Array, hashes: Array) -> None:
    for row in range(len(words)):
        total = U(0)
        for i in range(words.shape[1]):
            total += U(words[row, i]) * multipliers[i]
        hashes[row] = total


@kernel
def rows_match(words: Array, codes: Array, examples: Array) -> bool:
    """Whether each row equals the example that has its code."""
    differences = 0
    for row in range(len(words)):
        for i in range(words.shape[1]):
            differences |= words[row, i] ^ examples[U(codes[row]), i]
    return differences == 0
