"""Loops that split rows into ranges of an integer key and find runs of equal keys."""

from fastmetrics._kernels.bits import prefetch
from fastmetrics._kernels.casts import U, int64
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array

MAGNITUDE_64 = (1 << 63) - 1


@inlined
def ordered(bits: int, magnitude: int) -> int:
    """A float's bits as an integer that sorts like the float, with both zeros equal.

    `magnitude` masks all but the sign bit; 0 leaves true integers as they are. The mapping is
    its own inverse.
    """
    negative = (int64(bits) >> 63) & magnitude
    return (int64(bits) ^ negative) + (negative & 1)


@inlined
def _clamp(value: int, low: int, high: int) -> int:
    value = low if value < low else value
    return high if value > high else value


@kernel
def assign_buckets(
    bits: Array,
    parts: Array | None,
    magnitude: int,
    splitters: Array,
    scale: tuple[int, int, int, int, int],
    first_guess: Array,
    n_ranges: int,
    buckets: Array,
    sizes: Array,
    keys: Array,
    cells: Array,
) -> None:
    """A row's bucket is the number of splitters at or below its key, after the ranges of earlier parts.

    `splitters` holds each less one, padded to 256 with the largest integer. `first_guess` gives a
    lower bound from the key's place on `scale`, which one comparison nearly always settles.
    `keys` and `cells` are scratch space that lets the first half of the work vectorise.
    """
    low, gap_start, gap_stop, high, shift = scale
    for start in range(0, len(bits), len(keys)):
        count = U(len(keys) if start + len(keys) < len(bits) else len(bits) - start)
        for i in range(count):
            key = ordered(bits[U(start) + i], magnitude)
            keys[i] = key
            before = U(_clamp(key, low, gap_start)) - U(low)
            after = U(_clamp(key, gap_stop, high)) - U(gap_stop)
            cells[i] = (before + after) >> U(shift)
        for i in range(count):
            key = keys[i]
            bucket = U(first_guess[cells[i]])
            bucket += U(key > splitters[bucket])
            if key > splitters[bucket]:
                bucket = U(0)
                for power in range(8):
                    step = U(128 >> power)
                    bucket += step * U(key > splitters[bucket + step - U(1)])
            if parts is not None:
                bucket += U(parts[U(start) + i]) * U(n_ranges)
            buckets[U(start) + i] = bucket
            sizes[bucket] += 1


@kernel
def scatter(column: Array, buckets: Array, cursors: Array, out: Array) -> None:
    """Write each row at its bucket's cursor, and move the cursor on."""
    for i in range(len(column)):
        bucket = U(buckets[i])
        place = cursors[bucket]
        cursors[bucket] = place + 1
        out[U(place)] = column[i]
        # The hardware follows far fewer streams than there are buckets.
        prefetch(out, place + 96 // out.itemsize)


@kernel
def permute(column: Array, order: Array, spare: Array) -> None:
    for i in range(len(order)):
        spare[i] = column[U(order[i])]
    for i in range(len(order)):
        column[i] = spare[i]


@kernel
def run_starts(keys: Array, starts: Array) -> int:
    """List each place, after the first, whose key differs from the one before."""
    count = U(0)
    previous = keys[0]
    for i in range(len(keys)):
        key = keys[i]
        starts[count] = i
        count += U(key != previous)
        previous = key
    return int64(count)


@kernel
def number_rows(rows: Array, offsets: Array, first_code: int, codes: Array) -> None:
    """Give the rows listed in each segment that segment's number."""
    for segment in range(len(offsets) - 1):
        for i in range(U(offsets[segment]), U(offsets[segment + 1])):
            codes[U(rows[i])] = first_code + segment


@kernel
def note_first_rows(codes: Array, first_row: int, rows: Array) -> None:
    """Note a row for each code that has none yet."""
    for i in range(len(codes)):
        if rows[U(codes[i])] < 0:
            rows[U(codes[i])] = first_row + i
