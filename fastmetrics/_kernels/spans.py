"""Loops over spans of a byte buffer: `data[starts[i] : stops[i]]` is string `i`."""

from fastmetrics._kernels.bits import (
    folded_product,
    load_word,
    prefetch,
    store_word,
    swap_bytes,
    trailing_zeros,
)
from fastmetrics._kernels.casts import U, int64
from fastmetrics._kernels.resampling import random_bits
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array


@inlined
def word_at(data: Array, start: int, stop: int) -> int:
    """Up to eight bytes of a span, the first in the lowest bits."""
    if start + 8 <= len(data):
        word = U(load_word(data, start))
        return word if stop - start >= 8 else word & ((U(1) << U(8 * (stop - start))) - U(1))
    word = U(0)
    # Backwards, or this rare loop is vectorised at the cost of its callers' registers.
    for i in range((stop if stop < start + 8 else start + 8) - 1, start - 1, -1):
        word = (word << U(8)) | U(data[U(i)])
    return word


@inlined
def mixed(state: int, word: int) -> int:
    """A hash state after one more word."""
    return folded_product(U(state) ^ U(word), U(0x9E3779B97F4A7C15))


@inlined
def span_hash(data: Array, start: int, stop: int, seed: int) -> int:
    state = mixed(seed, stop - start)
    if stop - start < 8:
        return mixed(state, word_at(data, start, stop))
    while start + 8 < stop:
        state, start = mixed(state, load_word(data, start)), start + 8
    # The last word steps back, so as not to read past the span.
    return mixed(state, load_word(data, stop - 8))


@inlined
def _spans_equal(data: Array, start: int, other: int, length: int) -> bool:
    differences = U(0)
    for done in range(0, length, 8):
        differences |= word_at(data, start + done, start + length) ^ word_at(
            data, other + done, other + length
        )
    return differences == 0


@kernel
def shared_prefix(data: Array, starts: Array, stops: Array) -> int:
    """A number of leading bytes that all the strings share: the greatest, unless that is long."""
    length = stops[0] - starts[0] if len(starts) else 0
    for row in range(len(starts)):
        length = length if length < stops[row] - starts[row] else stops[row] - starts[row]
        while not _spans_equal(data, starts[0], starts[row], length):
            length = length - 1 if length < 64 else length >> 1
    return length


@kernel
def sort_keys(data: Array, starts: Array, stops: Array, rows: Array, depth: int, keys: Array) -> None:
    """Integers that order the rows by seven bytes from `depth` on, and then by the bytes left, up to 8."""
    for i in range(len(rows)):
        start, stop = starts[U(rows[i])] + depth, stops[U(rows[i])]
        left = stop - start if stop - start < 8 else 8
        key = (U(swap_bytes(word_at(data, start, stop))) & ~U(255)) | U(left) if left > 0 else U(0)
        keys[i] = int64(key ^ (U(1) << U(63)))


@inlined
def _compare(a: Array, i: int, b: Array, j: int) -> int:
    for letter in range(a.shape[1]):
        if a[U(i), letter] != b[U(j), letter]:
            return int64(a[U(i), letter]) - int64(b[U(j), letter])
    return 0


@kernel
def merge_places(a: Array, b: Array, a_places: Array, b_places: Array) -> int:
    """Each row's place among the distinct rows of both. Returns their number, or -1 unless both ascend."""
    i = j = count = 0
    while i < len(a) or j < len(b):
        order = 1 if i == len(a) else -1 if j == len(b) else _compare(a, i, b, j)
        if order <= 0:
            if i and _compare(a, i - 1, a, i) >= 0:
                return -1
            a_places[i], i = count, i + 1
        if order >= 0:
            if j and _compare(b, j - 1, b, j) >= 0:
                return -1
            b_places[j], j = count, j + 1
        count += 1
    return count


@kernel
def find_byte(data: Array, byte: int, places: Array) -> int:
    """List where the byte occurs, as far as `places` has room. Returns how many were listed."""
    count = 0
    for start in range(0, len(data), 8):
        stop = start + 8 if start + 8 < len(data) else len(data)
        word = word_at(data, start, stop) ^ (U(byte) * U(0x0101010101010101))
        low_bits = U(0x7F7F7F7F7F7F7F7F)
        found = ~(((word & low_bits) + low_bits) | word | low_bits)
        while found and count < len(places):
            place = start + (trailing_zeros(int64(found)) >> 3)
            places[count] = place
            count += place < stop
            found &= found - U(1)
    return count


@kernel
def gather_spans(data: Array, starts: Array, stops: Array, places: Array, out: Array) -> None:
    for row in range(len(starts)):
        prefetch(data, starts[U(row + 16 if row + 16 < len(starts) else row)])
        start, place, length = starts[row], places[row], stops[row] - starts[row]
        if length < 8:
            for i in range(U(length)):
                out[U(place) + i] = data[U(start) + i]
            continue
        while start + 8 < stops[row]:
            store_word(out, place, load_word(data, start))
            start, place = start + 8, place + 8
        store_word(out, places[row] + length - 8, load_word(data, stops[row] - 8))


@kernel
def hash_spans(data: Array, starts: Array, stops: Array, seed: int, hashes: Array) -> None:
    for row in range(len(starts)):
        hashes[row] = span_hash(data, starts[row], stops[row], seed)


@kernel
def random_shares(values: Array, salt: int, shares: Array) -> None:
    """A number from 0 to 1 for each integer."""
    for row in range(len(values)):
        shares[row] = int64(random_bits(random_bits(values[row], salt), 1) >> U(11)) * 2.0**-53
