"""Loops over spans of a byte buffer: `data[starts[i] : stops[i]]` is string `i`."""

import numpy as np

from fastmetrics._kernels.bits import (
    UNCACHED,
    choose,
    folded_product,
    load_word,
    prefetch,
    swap_bytes,
    trailing_zeros,
)
from fastmetrics._kernels.casts import U, int64
from fastmetrics._kernels.resampling import random_bits
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array

# For each length up to 16, two words with that many leading bytes set.
_HEAD_MASKS = np.tril(np.full((17, 16), 255, np.uint8), -1).view(np.uint64)


@inlined
def _word(data: Array, start: int, stop: int) -> int:
    """Up to eight bytes of a span, the first in the lowest bits."""
    if start + 8 <= len(data):
        word = U(load_word(data, start))
        return word if stop - start >= 8 else word & ((U(1) << U(8 * (stop - start))) - U(1))
    word = U(0)
    for i in range(start, stop):
        word |= U(data[i]) << U(8 * (i - start))
    return word


@inlined
def mixed(state: int, word: int) -> int:
    """A hash state after one more word."""
    return folded_product(U(state) ^ U(word), U(0x9E3779B97F4A7C15))


@inlined
def span_hash(data: Array, start: int, stop: int, seed: int) -> int:
    state = mixed(seed, stop - start)
    if stop - start < 8:
        return mixed(state, _word(data, start, stop))
    while start + 8 < stop:
        state, start = mixed(state, load_word(data, start)), start + 8
    # The last word steps back, so as not to read past the span.
    return mixed(state, load_word(data, stop - 8))


@inlined
def spans_equal(data: Array, start: int, stop: int, other_data: Array, other: int, other_stop: int) -> bool:
    if stop - start != other_stop - other:
        return False
    if stop - start < 8:
        return _word(data, start, stop) == _word(other_data, other, other_stop)
    differences = U(load_word(data, stop - 8)) ^ U(load_word(other_data, other_stop - 8))
    while start + 8 < stop:
        differences |= U(load_word(data, start)) ^ U(load_word(other_data, other))
        start, other = start + 8, other + 8
    return differences == 0


@inlined
def _head(data: Array, start: int, stop: int) -> tuple[int, int]:
    """The first 16 bytes of a span, with no branch on its length."""
    if start + 16 > len(data):
        return _word(data, start, stop if stop < start + 8 else start + 8), _word(
            data, start + 8, stop if stop < start + 16 else start + 16
        ) if stop > start + 8 else U(0)
    length = U(choose(stop - start < 16, stop - start, 16))
    return U(load_word(data, start)) & _HEAD_MASKS[length, 0], U(load_word(data, start + 8)) & _HEAD_MASKS[
        length, 1
    ]


@inlined
def _rest(length: int) -> int:
    """Where to go on after the first 16 bytes of a longer span: there, or early enough for a whole word."""
    return 16 if length > 24 else length - 8


@inlined
def _head_and_hash(data: Array, start: int, stop: int, seed: int) -> tuple[int, int, int]:
    first, second = _head(data, start, stop)
    state = mixed(mixed(seed, first) + U(stop - start), second)
    if stop - start > 16:
        state = span_hash(data, start + _rest(stop - start), stop, state)
    return first, second, state


@kernel
def number_spans(
    data: Array,
    starts: Array | None,
    stops: Array,
    seed: int,
    table: Array,
    codes: Array,
    heads: Array,
    examples: Array,
) -> int:
    """Number the distinct strings as they appear, and note the first row of each.

    Without `starts`, each is the next 16 bytes.
    `table` is zeroed, and a power of two long. `heads` gets each one's first bytes and length, which
    settle most comparisons. Returns the count, or -1 if `examples` is too short.
    """
    count, mask = 0, U(len(table) - 1)
    for row in range(len(codes)):
        start, stop = (16 * row, 16 * row + 16) if starts is None else (starts[row], stops[row])
        prefetch(data, start + 1024)
        if starts is not None and count > UNCACHED and row + 16 < len(codes):
            # First the slot of a row further on, and then what the slot of a nearer one points to.
            prefetch(table, int64(_head_and_hash(data, starts[row + 16], stops[row + 16], seed)[2] & mask))
            nearer = _head_and_hash(data, starts[row + 8], stops[row + 8], seed)[2]
            prefetch(heads, 3 * int64(table[nearer & mask]) - 2)
        first, second, state = _head_and_hash(data, start, stop, seed)
        length, rest = U(stop - start), _rest(stop - start)
        slot = state & mask
        entry = int64(table[slot])
        while entry:
            known = U(entry - 1)
            if (heads[known, 0] ^ first) | (heads[known, 1] ^ second) | (heads[known, 2] ^ length) == 0:
                if starts is None or length <= U(16):
                    break
                example = U(examples[known])
                if spans_equal(data, start + rest, stop, data, starts[example] + rest, stops[example]):
                    break
            slot = (slot + U(1)) & mask
            entry = int64(table[slot])
        if not entry:
            if count == len(examples):
                return -1
            examples[count], heads[count, 0], heads[count, 1], heads[count, 2] = row, first, second, length
            count += 1
            table[slot], entry = count, count
        codes[row] = entry - 1
    return count


@kernel
def shared_prefix(data: Array, starts: Array, stops: Array) -> int:
    """A number of leading bytes that all the strings share: the greatest, unless that is long."""
    length = stops[0] - starts[0] if len(starts) else 0
    for row in range(len(starts)):
        length = length if length < stops[row] - starts[row] else stops[row] - starts[row]
        while not spans_equal(data, starts[0], starts[0] + length, data, starts[row], starts[row] + length):
            length = length - 1 if length < 64 else length >> 1
    return length


@kernel
def sort_keys(data: Array, starts: Array, stops: Array, rows: Array, depth: int, keys: Array) -> None:
    """Integers that order the rows by seven bytes from `depth` on, and then by the bytes left, up to 8."""
    for i in range(len(rows)):
        start, stop = starts[U(rows[i])] + depth, stops[U(rows[i])]
        left = stop - start if stop - start < 8 else 8
        key = (U(swap_bytes(_word(data, start, stop))) & ~U(255)) | U(left) if left > 0 else U(0)
        keys[i] = int64(key ^ (U(1) << U(63)))


@kernel
def find_byte(data: Array, byte: int, places: Array) -> int:
    """List where the byte occurs, as far as `places` has room. Returns how many were listed."""
    count = 0
    for start in range(0, len(data), 8):
        stop = start + 8 if start + 8 < len(data) else len(data)
        word = _word(data, start, stop) ^ (U(byte) * U(0x0101010101010101))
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
        for i in range(U(stops[row] - starts[row])):
            out[U(places[row]) + i] = data[U(starts[row]) + i]


@kernel
def all_equal(data: Array, starts: Array, stops: Array, codes: Array, names: Array, edges: Array) -> bool:
    """Whether each string is the one that its code has among the packed `names`."""
    for row in range(len(codes)):
        prefetch(edges, int64(codes[U(row + 32 if row + 32 < len(codes) else row)]))
        prefetch(names, edges[U(codes[U(row + 16 if row + 16 < len(codes) else row)])])
        code = U(codes[row])
        if not spans_equal(data, starts[row], stops[row], names, edges[code], edges[code + U(1)]):
            return False
    return True


@kernel
def hash_spans(data: Array, starts: Array, stops: Array, seed: int, hashes: Array) -> None:
    for row in range(len(starts)):
        hashes[row] = span_hash(data, starts[row], stops[row], seed)


@kernel
def random_shares(values: Array, salt: int, shares: Array) -> None:
    """A number from 0 to 1 for each integer."""
    for row in range(len(values)):
        shares[row] = int64(random_bits(random_bits(values[row], salt), 1) >> U(11)) * 2.0**-53
