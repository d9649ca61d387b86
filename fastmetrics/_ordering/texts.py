"""Strings as spans of one byte buffer, so that kernels can compare, number and sort them."""

import os
from collections.abc import Sequence
from typing import Self

import numpy as np

from fastmetrics._kernels.spans import find_byte, gather_spans, hash_spans, shared_prefix, sort_keys
from fastmetrics._ordering.ranges import sort_each
from fastmetrics._runtime.threads import concatenate, over_blocks, run_all, segment_blocks
from fastmetrics._runtime.types import Array, frozen

# Unknown to whoever wrote the text, so that no input can be made to collide. Results do not depend on it.
HASH_SEED = int.from_bytes(os.urandom(7))


class Texts:
    """String `i` is the UTF-8 in `data[starts[i] : stops[i]]`."""

    ndim = 1

    def __init__(self, data: Array, starts: Array, stops: Array) -> None:
        self.data, self.shape = frozen(data), starts.shape
        self.starts, self.stops = (frozen(np.ascontiguousarray(ends, np.int64)) for ends in (starts, stops))

    @classmethod
    def of_lengths(cls, data: bytes | Array, lengths: Array) -> Self:
        offsets = np.append(0, lengths.cumsum(dtype=np.int64))
        return cls(np.frombuffer(data, np.uint8), offsets[:-1], offsets[1:])

    @classmethod
    def split(cls, data: bytes, separator: int, expected: int) -> Self | None:
        """The pieces between separators, or None if there are more than expected."""
        buffer, edges = np.frombuffer(data, np.uint8), np.empty(expected + 1, np.int64)
        if find_byte(buffer, separator, edges[1:]) == expected:
            return None
        edges[0], edges[-1] = -1, len(buffer)
        return cls(buffer, edges[:-1] + 1, edges[1:])

    @classmethod
    def of(cls, strings: Sequence[str]) -> Self:
        """Raises TypeError if one is not a string."""
        texts = cls.split("\0".join(strings).encode(errors="surrogatepass"), 0, len(strings))
        if texts is not None:
            return texts
        encoded = [string.encode(errors="surrogatepass") for string in strings]
        return cls.of_lengths(b"".join(encoded), np.fromiter(map(len, encoded), np.int64))

    @classmethod
    def spelling(cls, ids: Array) -> Self:
        """Each id of any type as text."""
        return cls.of(list(map(str, ids.tolist())))

    @classmethod
    def joined(cls, several: Sequence["Texts"]) -> Self:
        if len(several) == 1:
            return cls(several[0].data, several[0].starts, several[0].stops)
        shifts = np.cumsum([0, *(len(texts.data) for texts in several)])
        edges = np.cumsum([0, *map(len, several)])
        starts, stops = np.empty((2, edges[-1]), np.int64)

        def move(some: slice) -> None:
            for i in range(some.start, some.stop):
                np.add(several[i].starts, shifts[i], out=starts[edges[i] : edges[i + 1]])
                np.add(several[i].stops, shifts[i], out=stops[edges[i] : edges[i + 1]])

        run_all(move, segment_blocks(edges))
        return cls(concatenate([texts.data for texts in several]), starts, stops)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | Array) -> "Texts":
        return Texts(self.data, self.starts[rows], self.stops[rows])

    def item(self, row: int) -> str:
        return self.data[self.starts[row] : self.stops[row]].tobytes().decode(errors="surrogatepass")

    def packed(self, gap: int = 0, width: int | None = None) -> "Texts":
        """A copy with no bytes to spare but `gap` zeros after each string, or zeros up to `width`."""
        lengths = self.stops - self.starts
        offsets = (
            np.append(0, (lengths + gap).cumsum()) if width is None else np.arange(len(self) + 1) * width
        )
        out = np.zeros(offsets[-1], np.uint8)
        run_all(
            lambda rows: gather_spans(self.data, self.starts[rows], self.stops[rows], offsets[rows], out),
            segment_blocks(offsets),
        )
        return Texts(out, offsets[:-1], offsets[:-1] + lengths)

    def trimmed(self) -> "Texts":
        """The same strings in a buffer that holds little else."""
        start, stop = (int(self.starts.min()), int(self.stops.max())) if len(self) else (0, 0)
        if stop - start > 2 * int((self.stops - self.starts).sum()) + len(self):
            return self.packed()
        return Texts(self.data[start:stop], self.starts - start, self.stops - start)

    def tolist(self) -> list[str]:
        strings = self.packed(gap=1).data.tobytes().decode(errors="surrogatepass").split("\0")[:-1]
        return strings if len(strings) == len(self) else [self.item(row) for row in range(len(self))]

    def hashes(self, seed: int) -> Array:
        out = np.empty(len(self), np.int64)
        over_blocks(
            lambda rows: hash_spans(self.data, self.starts[rows], self.stops[rows], seed, out[rows]), len(out)
        )
        return frozen(out)

    def ranks(self) -> tuple["Texts", Array]:
        """The distinct strings in the order of their bytes, and each row's place among them."""
        order, is_first = np.arange(len(self), dtype=np.uint32), np.zeros(len(self), bool)
        is_first[:1] = True
        # The places in `order` of the rows that the bytes so far leave level with another.
        level, depth = np.arange(len(self)), shared_prefix(self.data, self.starts, self.stops)
        while len(level):
            rows, firsts = order[level], is_first[level]
            keys = self._sort_runs(rows, np.append(np.flatnonzero(firsts), len(rows)), depth)
            firsts[1:] |= keys[1:] != keys[:-1]
            order[level], is_first[level] = rows, firsts
            alone = firsts & np.append(firsts[1:], True)
            level, depth = level[~alone & (keys & 255 == 8)], depth + 7
        ranks = np.empty(len(self), np.int64)
        ranks[order] = is_first.cumsum() - 1
        return self[order[is_first]], frozen(ranks)

    def _sort_runs(self, rows: Array, edges: Array, depth: int) -> Array:
        keys = np.empty(len(rows), np.int64)
        over_blocks(
            lambda some: sort_keys(self.data, self.starts, self.stops, rows[some], depth, keys[some]),
            len(rows),
        )
        run_all(lambda runs: sort_each(keys, rows, edges[runs.start : runs.stop + 1]), segment_blocks(edges))
        return keys
