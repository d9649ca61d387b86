"""Bringing rows with equal keys together. Queries, `by` groups and hashed labels all use this."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics._kernels.dictionary import number_words, renumber
from fastmetrics._kernels.partition import note_first_rows, number_rows, permute, run_starts
from fastmetrics._ordering.ranges import N_BUCKETS, Partition, RangePartition, as_bits, sample_rows, sort_each
from fastmetrics._ordering.texts import HASH_SEED
from fastmetrics._runtime.threads import blocks, few_blocks, over_blocks, run_all, segment_blocks
from fastmetrics._runtime.types import Array, Blockwise, Mapped, frozen

# Up to here NumPy's own sorting is as quick as ours, and needs no compiling.
_SMALL = 4096
_LONGEST_SAMPLE = 1 << 17


class Groups(NamedTuple):
    """Group `g` has the key `keys[g]` and the rows `offsets[g] : offsets[g + 1]` of each column."""

    keys: Array
    offsets: Array
    columns: list[Blockwise]


def _runs(keys: Blockwise) -> tuple[Array, Array]:
    """The key of each run of equal keys, and the runs' offsets."""

    pieces = few_blocks(len(keys))

    def starts_in(rows: slice) -> tuple[Array, Array | None]:
        block = keys[max(rows.start - 1, 0) : rows.stop]
        starts = np.empty(len(block) + 1, np.uint32)
        starts[0] = 0
        starts = starts[rows.start > 0 : 1 + run_starts(block, starts[1:])]
        # Many keys are read again later, which costs less than the pages for a second copy.
        return starts.copy(), block.take(starts) if 8 * len(starts) < len(block) else None

    listed = run_all(starts_in, pieces)
    edges = [0, *itertools.accumulate(len(starts) for starts, _ in listed)]
    found, offsets = np.empty(edges[-1], keys.dtype), np.empty(edges[-1] + 1, np.int64)
    offsets[-1] = len(keys)

    def fill(piece: int) -> None:
        (starts, known), places = listed[piece], slice(edges[piece], edges[piece + 1])
        first = max(pieces[piece].start - 1, 0)
        np.add(starts, first, out=offsets[places], dtype=np.int64)
        found[places] = keys[first : pieces[piece].stop].take(starts) if known is None else known

    run_all(fill, range(len(pieces)))
    return found, offsets


def ascending(keys: Array) -> bool:
    later = keys[1:]
    return not any(over_blocks(lambda rows: np.count_nonzero(later[rows] <= keys[rows]), len(later)))


def _all_distinct(keys: Array) -> bool:
    return ascending(keys) or len(_sorted_groups(frozen(keys), []).keys) == len(keys)


def are_grouped(keys: Blockwise) -> bool:
    """Whether equal keys are all side by side."""
    return _all_distinct(_runs(keys)[0])


def _sorted_groups(keys: Blockwise, columns: Sequence[Blockwise]) -> Groups:
    if len(keys) <= _SMALL:
        order = np.argsort(keys[:], kind="stable")
        return Groups(*_runs(frozen(keys[:][order])), [frozen(column[:][order]) for column in columns])
    ranges = RangePartition(keys)
    edges, lowest, uniform = ranges.edges, ranges.lowest, ranges.uniform
    filled = np.flatnonzero(np.diff(edges))
    moved = [ranges.arrange(column) for column in columns]
    moved_keys = None if uniform[filled].all() else ranges.arrange(keys)

    def finish(bucket: int) -> tuple[Array, Array]:
        start, stop = edges[bucket : bucket + 2]
        if moved_keys is None or uniform[bucket]:
            return lowest[bucket : bucket + 1], edges[bucket : bucket + 1]
        local = moved_keys[start:stop].astype(np.int64, copy=False)
        order = np.arange(stop - start, dtype=np.uint32)
        sort_each(local, order, np.array([0, stop - start]))
        for column in moved:
            bits = as_bits(column[start:stop])
            permute(bits, order, np.empty_like(bits))
        found, offsets = _runs(frozen(local))
        return found, offsets[:-1] + start

    found, starts = zip(*run_all(finish, filled.tolist()), strict=True)
    return Groups(np.concatenate(found), np.concatenate([*starts, [len(keys)]]), [*map(frozen, moved)])


def group_rows(keys: Blockwise, columns: Sequence[Blockwise], *, sort: bool = True) -> Groups:
    """Group the columns' rows by an integer key, keeping their order within each group.

    Rows that are grouped already are not copied. Without `sort`, groups may come in any order.
    """
    usable = ascending if sort else _all_distinct
    if len(keys) <= _SMALL or usable(_runs(keys[:_SMALL])[0]):
        found, offsets = _runs(keys)
        if usable(found):
            return Groups(found, offsets, list(columns))
    return _sorted_groups(keys, columns)


def group_by_part(parts: Blockwise | None, n_parts: int, columns: Sequence[Blockwise]) -> Groups:
    """Like `group_rows` for keys from 0 to `n_parts - 1`, with a group for each, even if empty."""
    if parts is None:
        return Groups(np.zeros(1, np.int64), np.array([0, len(columns[0])]), list(columns))
    every = np.arange(n_parts + 1)
    if len(parts) <= _SMALL:
        # Known keys need no search for runs, which is a third of a small call.
        order = parts[:].argsort(kind="stable")
        offsets = parts[:].take(order).searchsorted(every)
        return Groups(every[:-1], offsets, [frozen(column[:].take(order)) for column in columns])
    first = parts[:_SMALL]
    if n_parts <= N_BUCKETS and (first[1:] < first[:-1]).any():
        partition = Partition.of_parts(parts, n_parts)
        return Groups(every[:-1], partition.edges, [frozen(partition.arrange(column)) for column in columns])
    groups = group_rows(parts, columns)
    return Groups(every[:-1], groups.offsets[np.searchsorted(groups.keys, every)], groups.columns)


def row_numbers(n_rows: int) -> Blockwise:
    """The column 0, 1, 2, ..., to be grouped where a permutation is wanted."""
    dtype = np.int32 if n_rows < 1 << 31 else np.int64
    return Mapped(range(n_rows), dtype, lambda rows: np.arange(rows.start, rows.stop, dtype=dtype))


def order_by_part(parts: Blockwise | None, n_parts: int, n_rows: int) -> tuple[Array, Array | None]:
    """Each part's offsets, and the row order that makes parts contiguous, unless they are already."""
    _, offsets, (rows,) = group_by_part(parts, n_parts, [row_numbers(n_rows)])
    return offsets, rows if isinstance(rows, np.ndarray) else None


def example_rows(codes: Blockwise, n_codes: int) -> Array:
    """The first row with each code, or -1."""
    rows = np.full(n_codes, -1)
    for block in blocks(len(codes)):
        note_first_rows(codes[block], block.start, rows)
        if rows.min() >= 0:
            break
    return rows


def _by_hashing(keys: Blockwise, usual: Array) -> tuple[Array, Array]:
    """`factorize` where nearly all rows have one of the `usual` keys, which are distinct and in order."""
    # Every collision costs a mispredicted branch, so a table that fits the cache is kept sparse.
    table = np.zeros(((32 if len(usual) < _SMALL // 2 else 4) << len(usual).bit_length(), 3), np.uint64)
    codes = np.empty(len(keys), np.int32)
    number_words(frozen(usual), HASH_SEED, table, codes[: len(usual)], np.empty(len(usual), np.int64))

    def unusual_in(rows: slice) -> Array:
        if not number_words(keys[rows], HASH_SEED, table, codes[rows], None):
            return np.zeros(0, np.int64)
        return np.flatnonzero(codes[rows] < 0) + rows.start

    unusual = np.concatenate(over_blocks(unusual_in, len(keys)))
    if not len(unusual):
        return usual, codes
    distinct, places = _by_sorting(frozen(np.append(usual, keys[unusual])))  # type: ignore[index]
    known, added = np.split(places.astype(np.int32), [len(usual)])
    codes[unusual] = np.arange(len(usual), len(places))
    over_blocks(lambda rows: renumber(codes[rows], known, added), len(codes))
    return distinct, codes


def factorize(keys: Blockwise) -> tuple[Array, Array]:
    """The distinct integer keys in order, and each row's place among them."""
    usual = _usual_keys(keys) if _SMALL < len(keys) < 1 << 31 else None
    distinct, codes = _by_sorting(keys) if usual is None else _by_hashing(keys, usual)
    return distinct.astype(np.int64, copy=False), frozen(codes)


def _usual_keys(keys: Blockwise) -> Array | None:
    """The keys of a sample, if few rows have others. Those that it shows just once tell how many do."""
    most = max(min(len(keys) // 16, _LONGEST_SAMPLE), _SMALL // 4)
    for size in sorted({min(size, most) for size in (_SMALL // 4, 4 * _SMALL, most)}):
        found, offsets = _runs(frozen(np.sort(keys[sample_rows(len(keys), size)])))  # type: ignore[index]
        n_once = np.count_nonzero(np.diff(offsets) == 1)
        if n_once <= (size // 16 if size == most else 0):
            return found
        if n_once == size:
            break
    return None


def _by_sorting(keys: Blockwise) -> tuple[Array, Array]:
    if len(keys) <= _SMALL:
        return np.unique(keys[:], return_inverse=True)
    distinct, offsets, (rows,) = _sorted_groups(keys, [row_numbers(len(keys))])
    codes = np.empty(len(keys), rows.dtype)
    run_all(
        lambda some: number_rows(rows, offsets[some.start : some.stop + 1], some.start, codes),
        segment_blocks(offsets),
    )
    return distinct, codes
