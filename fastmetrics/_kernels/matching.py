"""Loops that match a hypothesis's tokens with its references'.

Text `t` is `ids[offsets[t] : offsets[t + 1]]`. The first texts are the hypotheses, and hypothesis `h`
has the references `owners[h] : owners[h + 1]`, which are counted from the first text after those.
"""

import math

from fastmetrics._kernels.bits import bit_length, choose, count_ones
from fastmetrics._kernels.casts import U, int64
from fastmetrics._runtime.jit import inlined, kernel, summing_kernel
from fastmetrics._runtime.types import Array

# After its key, a slot has the n-gram's count in the hypothesis, and its matches: with the current
# reference, and the most with any.
_COUNT, _USED, _MOST = 1, 2, 3
SLOT_FIELDS = 4


@inlined
def _slot(table: Array, key: int, multiplier: int, shift: int) -> int:
    """Where a key's fields are, or would go. Keys are compared whole, so a collision changes no count."""
    place = (U(key) * U(multiplier)) >> shift
    found = table[place * U(SLOT_FIELDS)]
    # Whether it is the key or a free slot is unpredictable, so one branch tests for both.
    while choose(found == 0, key, found) != key:
        place = (place + U(1)) & (~U(0) >> shift)
        found = table[place * U(SLOT_FIELDS)]
    return place * U(SLOT_FIELDS)


@kernel
def match_ngrams(
    ids: Array,
    offsets: Array,
    owners: Array,
    multiplier: int,
    table: Array,
    grams: Array,
    each: Array,
    joint: Array,
) -> None:
    """Count clipped n-gram matches of each order: with `each` reference, and `joint`ly with a hypothesis's.

    An n-gram is numbered by its slot, and the next order's key is that number with one more token.
    `table` is zeroed, and is left so. `grams` starts as ones.
    """
    first = len(owners) - 1
    for h in range(first):
        start, stop = offsets[h], offsets[h + 1]
        shift = U(61 - bit_length(stop - start))
        for order in range(joint.shape[1]):
            if stop - start <= order:
                break
            for i in range(U(start), U(stop - order)):
                key = (int64(grams[i]) << 32) | ids[i + U(order)]
                slot = _slot(table, key, multiplier, shift)
                table[slot] = key
                table[slot + U(_COUNT)] += 1
                grams[i] = slot + U(1)
            for r in range(owners[h], owners[h + 1]):
                own = new = 0
                low, high = offsets[first + r], offsets[first + r + 1] - order
                for i in range(U(low), U(high if high > low else low)):
                    slot = _slot(table, (int64(grams[i]) << 32) | ids[i + U(order)], multiplier, shift)
                    count, most = table[slot + U(_COUNT)], table[slot + U(_MOST)]
                    # An n-gram that the hypothesis lacks gets a number that none of its own has.
                    grams[i] = choose(count != 0, int64(slot) + 1, count)
                    matches = int64(table[slot + U(_USED)] < count)
                    used = table[slot + U(_USED)] = table[slot + U(_USED)] + matches
                    table[slot + U(_MOST)] = most + (used > most)
                    own += matches
                    new += used > most
                each[r, order] = own
                joint[h, order] += new
                if r + 1 < owners[h + 1]:
                    for i in range(U(start), U(stop - order)):
                        table[U(grams[i] - 1 + _USED)] = 0
            for i in range(U(start), U(stop - order)):
                for field in range(SLOT_FIELDS):
                    table[U(grams[i] - 1 + field)] = 0
            if not joint[h, order]:
                break


@inlined
def _common_length(a: Array, b: Array, masks: Array, carries: Array, trail: Array) -> int:
    """The length of the longest common subsequence, 64 tokens of `a` at a time (Hyyrö, 2004).

    If `trail` is not empty it gets each strip's bits after each token of `b`: a bit is 0 where one more
    token of `a` makes the subsequence longer.
    """
    length = 0
    for j in range(len(b)):
        carries[j] = 0
    for start in range(0, len(a), 64):
        width = 64 if start + 64 < len(a) else len(a) - start
        for i in range(width):
            masks[U(a[start + i])] |= U(1) << U(i)
        bits = ~U(0)
        for j in range(len(b)):
            matched = bits & masks[U(b[j])]
            partial = bits + matched
            total = partial + U(carries[j])
            carries[j] = (partial < bits) | (total < partial)
            bits = total | (bits ^ matched)
            if len(trail):
                trail[(start >> 6) * len(b) + j] = bits
        length += count_ones(int64(~bits))
        for i in range(width):
            masks[U(a[start + i])] = 0
    return length


@kernel
def common_lengths(
    ids: Array, offsets: Array, owners: Array, masks: Array, carries: Array, out: Array
) -> None:
    first = len(owners) - 1
    for h in range(first):
        for r in range(owners[h], owners[h + 1]):
            reference = ids[offsets[first + r] : offsets[first + r + 1]]
            out[r] = _common_length(reference, ids[offsets[h] : offsets[h + 1]], masks, carries, masks[:0])


@kernel
def union_lengths(
    ids: Array,
    lines: Array,
    first_line: Array,
    owners: Array,
    masks: Array,
    carries: Array,
    trail: Array,
    marked: Array,
    unused: Array,
    out: Array,
) -> None:
    """Per reference: its tokens that are in a longest common subsequence of their line with any of the
    hypothesis's, each token of which can be used once.

    `lines` are offsets, and text `t` starts with the line `first_line[t]`.
    """
    first = len(owners) - 1
    for h in range(first):
        hypothesis = ids[lines[first_line[h]] : lines[first_line[h + 1]]]
        for r in range(owners[h], owners[h + 1]):
            for line in range(first_line[first + r], first_line[first + r + 1]):
                a = ids[lines[line] : lines[line + 1]]
                for other in range(first_line[h], first_line[h + 1]):
                    b = ids[lines[other] : lines[other + 1]]
                    _common_length(a, b, masks, carries, trail)
                    i, j = len(a) - 1, len(b) - 1
                    while i >= 0 and j >= 0:
                        if a[i] == b[j]:
                            marked[lines[line] + i] = True
                            i, j = i - 1, j - 1
                        elif (trail[(i >> 6) * len(b) + j] >> U(i & 63)) & U(1):
                            i -= 1
                        else:
                            j -= 1
            for j in range(len(hypothesis)):
                unused[hypothesis[j]] += 1
            for i in range(lines[first_line[first + r]], lines[first_line[first + r + 1]]):
                hit = marked[i] and unused[ids[i]] > 0
                unused[ids[i]] -= hit
                out[r] += hit
            for j in range(len(hypothesis)):
                unused[hypothesis[j]] = 0


@kernel
def align(
    keys: Array,
    offsets: Array,
    similar_offsets: Array,
    similar: Array,
    last: Array,
    previous: Array,
    partners: Array,
) -> None:
    """One stage of METEOR. Here the texts are as many hypotheses as references, pair by pair.

    From the end, each free hypothesis token takes the last free reference token with its key or a
    similar one. `partners` is -1 for a free token, and `last` is -1 throughout.
    """
    n_pairs = (len(offsets) - 1) // 2
    for pair in range(n_pairs):
        start, stop = offsets[n_pairs + pair], offsets[n_pairs + pair + 1]
        for j in range(start, stop):
            if partners[j] < 0:
                previous[j], last[keys[j]] = last[keys[j]], j
        for step in range(offsets[pair + 1] - offsets[pair]):
            i = offsets[pair + 1] - 1 - step
            if partners[i] < 0:
                best = last[keys[i]]
                for k in range(similar_offsets[keys[i]], similar_offsets[keys[i] + 1]):
                    best = last[similar[k]] if last[similar[k]] > best else best
                if best >= 0:
                    partners[i], partners[best], last[keys[best]] = best, i, previous[best]
        for j in range(start, stop):
            last[keys[j]] = -1


@inlined
def _cosine(a: Array, b: Array) -> float:
    product = a_square = b_square = 0.0
    for d in range(len(a)):
        product, a_square, b_square = product + a[d] * b[d], a_square + a[d] * a[d], b_square + b[d] * b[d]
    return product / (math.sqrt(a_square) * math.sqrt(b_square)) if a_square > 0 and b_square > 0 else 0.0


@inlined
def _pool(vectors: Array, words: Array, pooled: Array) -> None:
    """The sum of the words' vectors, and in each dimension the value furthest from zero."""
    for d in range(vectors.shape[1]):
        pooled[0, d] = pooled[1, d] = 0
    for i in range(len(words)):
        for d in range(U(vectors.shape[1])):
            value, extreme = vectors[U(words[i]), d], pooled[1, d]
            pooled[0, d] += value
            further = (abs(value) > abs(extreme)) | (value == abs(extreme))
            pooled[1, d] = value if further else extreme


@summing_kernel
def embedding_cosines(
    ids: Array,
    offsets: Array,
    owners: Array,
    vectors: Array,
    scales: Array,
    pooled: Array,
    best: Array,
    out: Array,
) -> None:
    """Per reference: the average, extrema and greedy-matching cosine. `scales` are inverse lengths."""
    first = len(owners) - 1
    for h in range(first):
        a = ids[offsets[h] : offsets[h + 1]]
        _pool(vectors, a, pooled[0])
        for r in range(owners[h], owners[h + 1]):
            b = ids[offsets[first + r] : offsets[first + r + 1]]
            if not len(a) or not len(b):
                continue
            _pool(vectors, b, pooled[1])
            out[r, 0], out[r, 1] = _cosine(pooled[0, 0], pooled[1, 0]), _cosine(pooled[0, 1], pooled[1, 1])
            for j in range(len(b)):
                best[j] = -2
            for i in range(len(a)):
                own = -2.0
                for j in range(len(b)):
                    cosine = 0.0
                    for d in range(U(vectors.shape[1])):
                        cosine += vectors[U(a[i]), d] * vectors[U(b[j]), d]
                    cosine *= scales[a[i]] * scales[b[j]]
                    own = cosine if cosine > own else own
                    best[j] = cosine if cosine > best[j] else best[j]
                out[r, 2] += own / (2 * len(a))
            for j in range(len(b)):
                out[r, 2] += best[j] / (2 * len(b))
