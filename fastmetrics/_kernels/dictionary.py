"""A hash table that numbers strings.

`words` holds a record for each string: its length and code, then its bytes, padded with zeros to two
words or more. A slot is zero, or 32 bits of hash above the place of a record. The top bits of
the hash choose the slot, so the table grows without reading a record.
"""

import numpy as np

from fastmetrics._kernels.bits import choose, load_word, prefetch, trailing_zeros
from fastmetrics._kernels.casts import U, int64
from fastmetrics._kernels.spans import mixed, span_hash, word_at
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array

CODE_BITS, PLACE_BITS = 31, 32
_CODE, _PLACE = (1 << CODE_BITS) - 1, (1 << PLACE_BITS) - 1
# For each length up to 16, two words with that many leading bytes set.
_HEAD_MASKS = np.tril(np.full((17, 16), 255, np.uint8), -1).view(np.uint64)


@inlined
def _head(data: Array, start: int, stop: int) -> tuple[int, int]:
    """The first 16 bytes of a span, with no branch on its length."""
    if start + 16 > len(data):
        return word_at(data, start, stop), word_at(data, start + 8, stop) if stop > start + 8 else U(0)
    length = U(choose(stop - start < 16, stop - start, 16))
    first, second = U(load_word(data, start)), U(load_word(data, start + 8))
    return first & _HEAD_MASKS[length, 0], second & _HEAD_MASKS[length, 1]


@inlined
def _hash(data: Array, start: int, stop: int, head: tuple[int, int], seed: int) -> int:
    first, second = head
    state = mixed(mixed(seed, first) + U(stop - start), second)
    if stop - start > 16:
        state = span_hash(data, start + 16 if stop - start > 24 else stop - 8, stop, state)
    return state


@inlined
def _tail_equal(data: Array, start: int, stop: int, words: Array, place: int) -> bool:
    differences, place, start = U(0), U(place) + U(3), start + 16
    while start + 8 < stop:
        differences |= U(load_word(data, start)) ^ words[place]
        start, place = start + 8, U(place) + U(1)
    last = U(load_word(data, stop - 8)) >> U(8 * (start + 8 - stop))
    return differences | (last ^ words[place]) == 0


@inlined
def _home(slots: Array, state: int) -> int:
    return state >> U(64 - trailing_zeros(len(slots)))


@inlined
def _after(slots: Array, slot: int) -> int:
    return (slot + U(1)) & U(len(slots) - 1)


@inlined
def _code_of(
    data: Array, start: int, stop: int, head: tuple[int, int], state: int, slots: Array, words: Array
) -> int:
    slot = _home(slots, state)
    while slots[slot]:
        if (slots[slot] ^ state) >> U(PLACE_BITS) == 0:
            place = slots[slot] & U(_PLACE)
            differences = (words[place] >> U(CODE_BITS)) ^ U(stop - start)
            differences |= (words[place + U(1)] ^ head[0]) | (words[place + U(2)] ^ head[1])
            if differences == 0 and (stop - start <= 16 or _tail_equal(data, start, stop, words, place)):
                return int64(words[place] & U(_CODE))
        slot = _after(slots, slot)
    return -1


@inlined
def _put(slots: Array, content: int) -> None:
    slot = _home(slots, content)
    while slots[slot]:
        slot = _after(slots, slot)
    slots[slot] = content


@inlined
def _fetch(
    data: Array, starts: Array, stops: Array, batch: int, seed: int, slots: Array, words: Array, states: Array
) -> None:
    """Hash some rows, and ask for all their slots and then all their records, so that the misses overlap."""
    for i in range(len(states)):
        start, stop = starts[U(batch + i)], stops[U(batch + i)]
        prefetch(data, start + 2048)
        states[i] = _hash(data, start, stop, _head(data, start, stop), seed)
        prefetch(slots, int64(_home(slots, states[i])))
    for i in range(len(states)):
        start, stop = starts[U(batch + i)], stops[U(batch + i)]
        slot = _home(slots, states[i])
        slot = choose((slots[slot] ^ states[i]) >> U(PLACE_BITS) == 0, slot, _after(slots, slot))
        place = int64(slots[slot] & U(_PLACE))
        prefetch(words, place)
        prefetch(words, place + 2 + ((stop - start - 9) >> 3 if stop - start > 16 else 0))


@inlined
def _record(data: Array, start: int, stop: int, code: int, words: Array, place: int) -> int:
    """Write a string's record. Returns the place after it, or 0 if there is no room."""
    size = (stop - start + 7) >> 3 if stop - start > 16 else 2
    if place + size >= len(words):
        return 0
    words[place] = U(stop - start) << U(CODE_BITS) | U(code)
    words[place + 1], words[place + 2] = _head(data, start, stop)
    for i in range(2, size):
        words[place + 1 + i] = word_at(data, start + 8 * i, stop)
    return place + 1 + size


@kernel
def number_spans(
    data: Array,
    starts: Array,
    stops: Array,
    seed: int,
    slots: Array,
    words: Array,
    used: Array,
    places: Array | None,
    states: Array | None,
    codes: Array,
    row: int,
) -> int:
    """Give each row from `row` on its string's code.

    New strings are added, each with its record's place in `places`; or without those, get -1.
    `used` counts the strings and words. `states` is scratch space, for a table too large for the cache.
    Returns the row for which there was no room, or the end.
    """
    batch, end = row, len(codes) if states is None else row
    while row < len(codes):
        if states is not None:
            batch, end = row, row + len(states) if row + len(states) < len(codes) else len(codes)
            _fetch(data, starts, stops, batch, seed, slots, words, states[: end - batch])
        for i in range(U(row), U(end)):
            start, stop = starts[i], stops[i]
            head = _head(data, start, stop)
            if states is None:
                prefetch(data, start + 1024)
            state = _hash(data, start, stop, head, seed) if states is None else states[i - U(batch)]
            codes[i] = found = _code_of(data, start, stop, head, state, slots, words)
            if places is not None and found < 0:
                code, place = used[0], used[1]
                after = _record(data, start, stop, code, words, place) if code < len(places) else 0
                if not after:
                    return int64(i)
                _put(slots, (state & ~U(_PLACE)) | U(place))
                places[code], codes[i] = place, code
                used[0], used[1] = code + 1, after
        row = end
    return row


@kernel
def move_slots(old: Array, slots: Array) -> None:
    for i in range(len(old)):
        if old[i]:
            _put(slots, old[i])


@kernel
def number_words(words: Array, seed: int, table: Array, codes: Array, first_rows: Array | None) -> int:
    """Number words, or pairs of them, in a table whose rows are zero or a pair and its code plus one.

    Returns how many are new, or -1 if `first_rows` is too short for those. Without it, they all get -1.
    """
    count = 0
    for row in range(U(len(codes))):
        prefetch(words, int64(row) * words.ndim + 256)
        if words.ndim == 1:
            first, second = U(words[row]), U(0)
        else:
            first, second = U(words[row, 0]), U(words[row, 1])
        slot = _home(table, mixed(mixed(seed, first), second))
        while (table[slot, 0] ^ first) | (table[slot, 1] ^ second) or not table[slot, 2]:
            if table[slot, 2]:
                slot = _after(table, slot)
            elif first_rows is None:
                count += 1
                break
            elif count == len(first_rows):
                return -1
            else:
                first_rows[count], count = row, count + 1
                table[slot, 0], table[slot, 1], table[slot, 2] = first, second, count
        codes[row] = int64(table[slot, 2]) - 1
    return count


@kernel
def renumber(codes: Array, known: Array, added: Array) -> None:
    """Replace each code by its entry in the two tables end to end."""
    for i in range(len(codes)):
        code = U(codes[i])
        codes[i] = known[code] if code < U(len(known)) else added[code - U(len(known))]
