"""A stable distribution sort for runs of integer keys that fit the cache.

NumPy's sort is no option inside a kernel, cannot carry a payload, and takes 50 ns a key on AMD
Zen 4, where its AVX-512 stores are slow. This one spreads keys over about as many bins as there
are keys, then places each by counting the few neighbours that are out of order with it.
"""

import numpy as np

from fastmetrics._kernels.bits import bit_length, count_ones, mask4_above, mask4_below
from fastmetrics._kernels.casts import U
from fastmetrics._runtime.jit import kernel
from fastmetrics._runtime.types import Array

_WINDOW = 4
_INSERTION_LIMIT = 16
_MAX_BIN_BITS = 17
# A run too long for the cache is first split this many ways (as a power of two).
_SPLIT_BITS = 8


def sort_space(n: int, keys: Array, payload: Array | None) -> tuple[Array, Array | None, Array, Array]:
    """The scratch arrays that `sort_runs` needs for runs of up to `n` keys."""
    return (
        np.empty(n + 2 * _WINDOW, keys.dtype),
        None if payload is None else np.empty(n, payload.dtype),
        np.empty(min(4 * n, 1 << _MAX_BIN_BITS) + 1, np.uint32),
        np.empty(2 * (n // _WINDOW) + 4, np.uint32),
    )


@kernel
def sort_runs(
    keys: Array,
    payload: Array | None,
    edges: Array,
    tag: int,
    spare_keys: Array,
    spare_payload: Array,
    bins: Array,
    pending: Array,
) -> None:
    """Sort each run `keys[edges[r] : edges[r + 1]]` upwards in place, with its payload.

    With `tag` 1 the lowest bit of a key travels with it but is not compared.
    """
    run = depth = start = 0
    while depth or run < len(edges) - 1:
        if depth:
            depth -= 2
            first = U(start) + U(pending[U(depth)])
            n = U(pending[U(depth + 1)])
        else:
            start = edges[run]
            run += 1
            first = U(start)
            n = U(edges[run] - start)
        if n <= U(_INSERTION_LIMIT):
            for i in range(first + U(1), first + n):
                key = keys[i]
                if keys[i - U(1)] > (key | tag):
                    if payload is not None:
                        carried = payload[i]
                    j = i
                    while j > first and keys[j - U(1)] > (key | tag):
                        keys[j] = keys[j - U(1)]
                        if payload is not None:
                            payload[j] = payload[j - U(1)]
                        j -= U(1)
                    keys[j] = key
                    if payload is not None:
                        payload[j] = carried
            continue

        low = high = keys[first]
        for i in range(n):
            key = keys[first + i]
            low = key if key < low else low
            high = key if key > high else high
        base = U(low & ~tag)
        span = U(high | tag) - base
        if span <= U(tag):
            continue
        bits = bit_length(n - (n >> U(2)))
        bits = bits if bits <= _MAX_BIN_BITS else _SPLIT_BITS
        shift = bit_length(span) - bits
        exact = shift <= tag
        step = U(tag if exact else shift)

        n_bins = (span >> step) + U(1)
        for i in range(n_bins):
            bins[i] = 0
        for i in range(n):
            bins[(U(keys[first + i]) - base) >> step] += 1
        crowded = depth
        place = U(0)
        for i in range(n_bins):
            size = U(bins[i])
            bins[i] = place
            if size > U(_WINDOW + 1) and not exact:
                pending[U(depth)] = first - U(start) + place
                pending[U(depth + 1)] = size
                depth += 2
            place += size
        for i in range(n):
            key = keys[first + i]
            slot = (U(key) - base) >> step
            place = U(bins[slot])
            bins[slot] = place + U(1)
            spare_keys[place + U(_WINDOW)] = key
            if payload is not None:
                spare_payload[place] = payload[first + i]

        for i in range(U(_WINDOW)):
            spare_keys[i] = low
            spare_keys[n + U(_WINDOW) + i] = high
        done = U(0)
        while done < n:
            # Keys in small bins are placed here. A crowded bin is copied back to wait its turn.
            copy_from = U(0) if exact else n
            copy_to = n
            if crowded < depth:
                copy_from = U(start) + U(pending[U(crowded)]) - first
                copy_to = copy_from + U(pending[U(crowded + 1)])
                crowded += 2
            for i in range(done, copy_from):
                key = spare_keys[i + U(_WINDOW)]
                later = count_ones(mask4_below(spare_keys, i + U(_WINDOW + 1), key & ~tag))
                earlier = count_ones(mask4_above(spare_keys, i, key | tag))
                place = first + i + U(later - earlier)
                keys[place] = key
                if payload is not None:
                    payload[place] = spare_payload[i]
            for i in range(copy_from, copy_to):
                keys[first + i] = spare_keys[i + U(_WINDOW)]
                if payload is not None:
                    payload[first + i] = spare_payload[i]
            done = copy_to
