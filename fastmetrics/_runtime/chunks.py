"""A column that lies in several arrays, as Arrow's and Polars' often do."""

import bisect
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics._runtime.threads import concatenate
from fastmetrics._runtime.types import Array, frozen, lazy

# Fewer rows than this, in all or in a chunk, are quicker to copy than to read in place.
_MIN_ROWS, _MIN_CHUNK = 1 << 17, 1 << 11


class Chunks:
    """Read-only 1-D arrays of one dtype, end to end. Slices and samples are read without joining them all."""

    ndim = 1

    def __init__(self, pieces: Sequence[Array]) -> None:
        self.pieces, self.edges = pieces, [0, *itertools.accumulate(map(len, pieces))]
        self.size, self.shape = self.edges[-1], (self.edges[-1],)
        self.dtype, self.itemsize = pieces[0].dtype, pieces[0].itemsize

    def __len__(self) -> int:
        return self.size

    @lazy
    def whole(self) -> Array:
        return frozen(concatenate(self.pieces))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.whole, dtype, copy=copy)

    def view(self, dtype: Any) -> "Chunks":
        return Chunks([piece.view(dtype) for piece in self.pieces])

    def _slice(self, start: int, stop: int) -> Array:
        first, last = bisect.bisect(self.edges, start) - 1, bisect.bisect_left(self.edges, stop)
        parts = [
            self.pieces[i][max(start - self.edges[i], 0) : stop - self.edges[i]] for i in range(first, last)
        ]
        return parts[0] if len(parts) == 1 else frozen(concatenate(parts))

    def _sample(self, rows: Array) -> Array:
        cuts = rows.searchsorted(self.edges).tolist()
        spans = zip(self.pieces, self.edges, itertools.pairwise(cuts), strict=False)
        return np.concatenate([piece[rows[a:b] - edge] for piece, edge, (a, b) in spans if a < b])

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, slice):
            start, stop, step = rows.indices(self.size)
            if step == 1 and start < stop:
                return self._slice(start, stop)
        few = isinstance(rows, np.ndarray) and rows.dtype.kind == "i" and 0 < len(rows) < self.size // 8
        if few and rows[0] >= 0 and rows[-1] < self.size and (rows[1:] >= rows[:-1]).all():
            return self._sample(rows)
        return self.whole[rows]


def slow_to_join(n_rows: int, n_chunks: int) -> bool:
    return n_chunks > 1 and n_rows >= max(_MIN_ROWS, _MIN_CHUNK * n_chunks)


def joined(pieces: Sequence[Array]) -> Any:
    """Read-only arrays end to end: as one array, or as `Chunks` where copying them would take long."""
    if len(pieces) == 1:
        return pieces[0]
    alike = all(piece.ndim == 1 and piece.dtype == pieces[0].dtype for piece in pieces)
    if alike and slow_to_join(sum(map(len, pieces)), len(pieces)):
        return Chunks(pieces)
    return frozen(concatenate(pieces))
