"""Splitting rows into buckets of neighbouring keys, each small enough to sort in cache."""

from collections.abc import Callable

import numpy as np

from fastmetrics._kernels.labels import tally
from fastmetrics._kernels.partition import assign_buckets, scatter
from fastmetrics._kernels.sort import sort_runs, sort_space
from fastmetrics._runtime.threads import few_blocks, run_all, touched
from fastmetrics._runtime.types import Array, Blockwise, frozen

N_BUCKETS = 256
BITS = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
_BUCKET_ROWS = 1 << 14
_GUESS_BITS = 15
_LARGEST = np.iinfo(np.int64).max
_GOLDEN_RATIO = 0.6180339887498949


def sample_rows(n_rows: int, size: int) -> Array:
    """Rows spread evenly over the input, at a spacing that no periodic data lines up with."""
    steps = np.arange(size)
    turns = steps * _GOLDEN_RATIO
    places = ((steps + turns - np.floor(turns)) * (n_rows / size)).astype(np.int64)
    return np.minimum(places, n_rows - 1)


def magnitude_mask(dtype: np.dtype) -> int:
    """What the kernels need to order values of this dtype by their bits."""
    return (1 << (8 * dtype.itemsize - 1)) - 1 if dtype.kind == "f" else 0


def as_bits(values: Array) -> Array:
    return values.view(BITS[values.itemsize])


def _splitters(sample: Array, n_buckets: int, most: int) -> Array:
    """The lowest key of each bucket but the first. A very common key gets a bucket to itself.

    It aims at `n_buckets`, and gives fewer than `most`.
    """
    bits = as_bits(sample).astype(np.int64)
    keys = np.sort(
        np.where(bits < 0, -(bits & magnitude_mask(sample.dtype)), bits) if sample.dtype.kind == "f" else bits
    )
    chosen = keys[np.flatnonzero(keys[1:] != keys[:-1]) + 1]
    if len(chosen) < most // 2 - 1:
        chosen = common = np.append(keys[0], chosen)
    else:
        chosen = keys[np.arange(1, n_buckets) * len(keys) // n_buckets]
        common = chosen[1:][chosen[1:] == chosen[:-1]]
    # Zero keeps each bucket to one sign, which frees a bit of the key for a label.
    return np.array(sorted({0, *chosen.tolist(), *(common[common < _LARGEST] + 1).tolist()}))


def _guess_table(splitters: list[int]) -> tuple[tuple[int, int, int, int, int], Array]:
    """A scale of cells over the splitters, and the bucket of each cell's lowest key.

    The scale skips the stretch around zero, where floats have most of their bit patterns.
    """
    gap_start = max([key for key in splitters if key < 0], default=-1)
    gap_stop = min([key for key in splitters if key > 1], default=3) - 1
    low, high = min(splitters[0] - 1, gap_start), max(splitters[-1], gap_stop)
    length = gap_start - low + high - gap_stop
    shift = max(length.bit_length() - _GUESS_BITS, 0)
    # Two more cells' worth of keys part those in the gap from the splitters on either side.
    gap_start, gap_stop = min(gap_start + (2 << shift), 0), max(gap_stop - (2 << shift), 0)

    def cell(key: int) -> int:
        return (min(max(key, low), gap_start) - low + max(key - gap_stop, 0)) >> shift

    starts = [0, *(cell(key - 1) + 1 for key in splitters), cell(high) + 2]
    buckets = np.arange(len(splitters) + 1, dtype=np.uint8)
    return (low, gap_start, gap_stop, high, shift), np.repeat(buckets, np.diff(starts))


class Partition:
    """Knows each row's bucket, and where each bucket's rows will go.

    Attributes:
        buckets: each row's bucket.
        edges: bucket `b` takes the places `edges[b] : edges[b + 1]`.
    """

    def __init__(self, n_rows: int, n_buckets: int, assign: Callable[[slice, Array, Array], object]) -> None:
        """`assign(rows, buckets, sizes)` fills in those rows' buckets, and counts them in `sizes`."""
        self.buckets, self.blocks = np.empty(n_rows, np.uint8), few_blocks(n_rows)
        sizes = np.zeros((len(self.blocks), N_BUCKETS), np.int64)
        run_all(lambda i: assign(self.blocks[i], self.buckets[self.blocks[i]], sizes[i]), range(len(sizes)))
        ends, edges = sizes.cumsum(axis=0), np.zeros(N_BUCKETS + 1, np.int64)
        ends[-1].cumsum(out=edges[1:])
        self._cursors, self.edges = edges[:-1] + ends - sizes, edges[: n_buckets + 1]

    @classmethod
    def of_parts(cls, parts: Blockwise, n_parts: int) -> "Partition":
        """A bucket for each of up to `N_BUCKETS` parts."""

        def assign(rows: slice, buckets: Array, sizes: Array) -> None:
            np.copyto(buckets, parts[rows], "unsafe")
            tally(frozen(buckets.view()), None, sizes, None)

        return Partition(len(parts), n_parts, assign)

    def move(self, task: Callable[[slice, Array, Array], object]) -> list[object]:
        """Call `task(rows, their buckets, each bucket's next free place)` for every block."""

        def move_block(block: int) -> object:
            rows = self.blocks[block]
            return task(rows, self.buckets[rows], self._cursors[block].copy())

        return run_all(move_block, range(len(self.blocks)))

    def arrange(self, column: Blockwise) -> Array:
        """A copy of the column in bucket order. Rows keep their order within a bucket."""
        out = touched(len(column), column.dtype)
        self.move(lambda rows, *places: scatter(as_bits(column[rows]), *places, as_bits(out)))
        return out


class RangePartition(Partition):
    """A bucket for each range of values; or, given some few parts, for each range within each part.

    Attributes:
        lowest: the lowest key that each range can hold.
        uniform: whether a range can hold one key only, and so needs no sorting.
    """

    def __init__(
        self, values: Blockwise, sample: Array | None = None, parts: Blockwise | None = None, n_parts: int = 1
    ) -> None:
        """Columns that are given the same `sample` of values get the same buckets."""
        n_rows, most = len(values), N_BUCKETS // n_parts
        n_ranges = most - 2 if sample is not None else min(most - 2, n_rows // (n_parts * _BUCKET_ROWS) + 2)
        if sample is None:
            sample = values[sample_rows(n_rows, 1024 + 16 * n_ranges)]  # type: ignore[index]
        splitters = _splitters(sample, n_ranges, most)
        self.lowest = np.append(-_LARGEST - 1, splitters)
        self.uniform = np.append(self.lowest[:-1] + 1 == splitters, splitters[-1] == _LARGEST)
        if splitters[0] == -_LARGEST - 1:
            splitters, self.lowest, self.uniform = splitters[1:], self.lowest[1:], self.uniform[1:]
        below = np.full(N_BUCKETS, _LARGEST)
        below[: len(splitters)] = splitters - 1
        guide = magnitude_mask(values.dtype), below, *_guess_table(splitters.tolist()), len(self.lowest)

        def assign(rows: slice, buckets: Array, sizes: Array) -> None:
            scratch = np.empty(512, np.int64), np.empty(512, np.uint16)
            some = None if parts is None else parts[rows]
            assign_buckets(as_bits(values[rows]), some, *guide, buckets, sizes, *scratch)

        super().__init__(n_rows, n_parts * len(self.lowest), assign)


def sort_each(keys: Array, payload: Array | None, edges: Array, *, tag: int = 0) -> None:
    """Sort the runs between `edges` on this thread."""
    longest = edges[-1] - edges[0]
    if longest > _BUCKET_ROWS:
        longest = (edges[1:] - edges[:-1]).max()
    sort_runs(keys, payload, edges, tag, *sort_space(int(longest), keys, payload))
