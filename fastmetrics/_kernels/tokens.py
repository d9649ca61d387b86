"""Loops that cut UTF-8 text into tokens.

A character is held as its number in the text's alphabet, which starts with ASCII, with flags in the
bits above. A tokeniser is a table of those for each code point.
"""

from fastmetrics._kernels.bits import load_word
from fastmetrics._kernels.casts import U, int64
from fastmetrics._runtime.jit import inlined, kernel
from fastmetrics._runtime.types import Array

CODE = (1 << 21) - 1
# A separator; a token of its own; one unless within a number; one after a digit; one at a word's edge.
SPACE, ALONE, PUNCTUATION, DASH, EDGE = (1 << bit for bit in range(21, 26))
DIGIT, IDEOGRAPH, MARKUP = (1 << bit for bit in range(26, 29))
# How a text's two ends count: as spaces, as no character, or as none once leading spaces are gone too.
PADDED, BARE, STRIPPED = range(3)


@inlined
def _decode(data: Array, i: int) -> tuple[int, int]:
    """The code point that starts at a byte above 127, and where the next does. Bad bytes do no harm."""
    lead = int64(data[i])
    length = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0xC0 or i + length > len(data):
        return 0xFFFD, i + 1
    code = lead & (0x7F >> length)
    for j in range(1, length):
        code = (code << 6) | (data[i + j] & 63)
    return code if code < 0x110000 else 0xFFFD, i + length


@kernel
def mark_characters(data: Array, starts: Array, stops: Array, seen: Array) -> None:
    """Mark the code points beyond ASCII that occur."""
    for row in range(len(starts)):
        i = starts[row]
        while i < stops[row]:
            if i + 8 <= len(data) and not U(load_word(data, i)) & U(0x8080808080808080):
                i += 8
            elif data[U(i)] < 128:
                i += 1
            else:
                code, i = _decode(data, i)
                if not seen[U(code)]:
                    seen[U(code)] = True


@inlined
def _replace(characters: Array, start: int, stop: int, rule: Array) -> int:
    """Replace a pattern in place. A rule is its length, the new character or 0, and its characters."""
    read = write = start
    while read < stop:
        matches = read + rule[0] <= stop
        for j in range(rule[0]):
            matches = matches and characters[read + j] == rule[2 + j]
        characters[write] = rule[1] if matches else characters[read]
        write += not matches or rule[1] != 0
        read += rule[0] if matches else 1
    return write


@inlined
def _stands_alone(
    characters: Array, i: int, start: int, stop: int, padded: bool, after_split: bool
) -> tuple[bool, bool]:
    """Whether a flagged character is a token, and whether that is because no digit precedes it.

    Of punctuation marks in a row only every second can be split off for that reason, because the
    reference tokenisers match pairs of characters that do not overlap.
    """
    character = characters[i]
    digit_before = i > start and characters[i - 1] & DIGIT != 0
    if character & PUNCTUATION:
        by_left = (i > start or padded) and not digit_before and not after_split
        by_right = characters[i + 1] & DIGIT == 0 if i + 1 < stop else padded
        return by_left or by_right, by_left
    if character & EDGE:
        if i + 1 == stop or characters[i + 1] & SPACE:
            return True, False
        if i > start and not characters[i - 1] & SPACE:
            return False, False
        last = i
        while last + 1 < stop and not characters[last + 1] & SPACE:
            last += 1
        return characters[last] & EDGE == 0, False
    return character & ALONE != 0 or digit_before, False


@kernel
def tokenize(
    data: Array,
    starts: Array,
    stops: Array,
    table: Array,
    rules: Array,
    ends: int,
    characters: Array,
    token_starts: Array,
    token_stops: Array,
    offsets: Array,
    bounds: Array,
) -> None:
    """Text `t` becomes the characters `bounds[t]`, and the tokens `offsets[t] : offsets[t + 1]`."""
    stop = count = offsets[0] = 0
    for text in range(len(starts)):
        start, flags, i = stop, 0, starts[text]
        while i < stops[text]:
            code = int64(data[U(i)])
            if code < 128:
                i += 1
            else:
                code, i = _decode(data, i)
            character = characters[U(stop)] = table[U(code)]
            flags |= character
            stop += 1
        while stop > start and characters[stop - 1] & SPACE:
            stop -= 1
        while ends == STRIPPED and start < stop and characters[start] & SPACE:
            start += 1
        if flags & MARKUP:
            for rule in range(len(rules)):
                stop = _replace(characters, start, stop, rules[rule])
        begin, split_at = start, -2
        for i in range(start, stop):
            character = characters[U(i)]
            # Without a branch on spaces, which no processor can predict.
            token_starts[U(count)], token_stops[U(count)] = begin, i
            is_space = character & SPACE != 0
            count += is_space & (begin < i)
            begin = i + 1 if is_space else begin
            if character & (ALONE | PUNCTUATION | DASH | EDGE):
                alone, by_left = _stands_alone(characters, i, start, stop, ends == PADDED, split_at == i - 1)
                split_at = i if by_left else split_at
                if alone:
                    count += begin < i
                    token_starts[U(count)], token_stops[U(count)] = i, i + 1
                    count, begin = count + 1, i + 1
        token_starts[U(count)], token_stops[U(count)] = begin, stop
        count += begin < stop
        offsets[text + 1], bounds[text, 0], bounds[text, 1] = count, start, stop


@kernel
def count_ideographs(characters: Array, bounds: Array, counts: Array) -> None:
    """Per text: its Chinese and Japanese characters, and all but its spaces."""
    for text in range(len(bounds)):
        ideographs = visible = 0
        for i in range(U(bounds[text, 0]), U(bounds[text, 1])):
            ideographs += characters[i] & IDEOGRAPH != 0
            visible += characters[i] & SPACE == 0
        counts[text, 0], counts[text, 1] = ideographs, visible
