"""Sorting labelled scores within segments, and the sweeps over the result."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._kernels import scores as kernels
from fastmetrics._kernels.partition import scatter
from fastmetrics._ordering.grouping import group_by_part
from fastmetrics._ordering.ranges import BITS, RangePartition, as_bits, magnitude_mask, sample_rows, sort_each
from fastmetrics._runtime.threads import run_all, segment_blocks, touched
from fastmetrics._runtime.types import Array, Blockwise, frozen, lazy

_PARTITION_FROM, _FEW_PARTS = 1 << 17, 16
_INFINITY_BITS = {4: 0x7F80_0000, 8: 0x7FF0_0000_0000_0000}


class NotFiniteError(Exception):
    """A score is NaN or infinite. The caller knows its name and finds its row."""


class Thresholds(NamedTuple):
    """Each segment's distinct scores in ascending order, with the weight at or above each."""

    offsets: Array
    scores: Array
    false_positives: Array
    true_positives: Array


class Interleaved(NamedTuple):
    """Each row's segment, for so few that the pass which splits rows by score can also split them by that."""

    parts: Blockwise
    n_parts: int


class _Stretch(NamedTuple):
    """Some runs: where each starts, whether its scores are negative, whether they are all equal."""

    starts: Array
    negative: Array
    uniform: Array


class _Window:
    """Some rows of a column, still converted block by block."""

    def __init__(self, column: Blockwise, start: int, stop: int) -> None:
        self.column, self.start, self.length, self.dtype = column, start, stop - start, column.dtype

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: slice | Array) -> Array:
        if isinstance(rows, slice):
            return self.column[self.start + rows.start : self.start + rows.stop]
        return self.column[self.start + rows]  # type: ignore[index]


class SortedScores:
    """The rows of each segment in score order, cut into runs that threads sweep on their own.

    Attributes:
        negatives, positives: the weight of each class in each segment.
        wins: the weight of the (positive, negative) pairs in the right order, a tie counting half.
        carried: the sorted `weight`, if it was of integers, which travel along and weigh nothing.
    """

    def __init__(
        self, scores: Blockwise, labels: Blockwise, weight: Blockwise | None, segments: Array | Interleaved
    ) -> None:
        """`segments` are offsets, or else say which segment each row is in."""
        self.dtype, n_rows = scores.dtype, len(scores)
        self.keys = touched(n_rows, BITS[scores.dtype.itemsize])
        self._payload = None if weight is None else touched(n_rows, weight.dtype)
        weighs = weight is None or weight.dtype.kind == "f"
        self.weight: Array | None = self._payload if weighs else None
        self.carried: Any = None if weighs else self._payload
        self._magnitude = magnitude_mask(scores.dtype)
        self._source = scores, labels, weight
        self._uniform: Array | None = None
        if isinstance(segments, Interleaved):
            starts, self.negative, self._uniform = self._pack_long(0, n_rows, *segments)
            self.edges = np.append(starts, n_rows)
            self.first_run = np.arange(0, len(self.edges), len(starts) // segments.n_parts)
        elif n_rows <= _PARTITION_FROM:
            self.edges = np.empty(2 * len(segments) - 1, np.int64)
            self.edges[-1], self.first_run = n_rows, np.arange(0, len(self.edges), 2)
            self._pack_short(segments, self.edges)
        else:
            self._pack(segments)
        del self._source
        self._tasks = None if n_rows <= _PARTITION_FROM else segment_blocks(self.edges)
        self._count(sort=True)

    @classmethod
    def of_parts(
        cls,
        scores: Blockwise,
        labels: Blockwise,
        weight: Blockwise | None,
        parts: Blockwise | None,
        n_parts: int,
    ) -> "SortedScores":
        """With a segment for each part, wherever its rows lie."""
        if parts is None:
            return cls(scores, labels, weight, np.array([0, len(scores)]))
        if n_parts <= _FEW_PARTS and len(parts) > _PARTITION_FROM:
            sample = parts[sample_rows(len(parts), 1024)]  # type: ignore[index]
            # All parts get as many runs, which would leave a large one's too long.
            if np.bincount(sample).max() * n_parts <= 3 * len(sample):
                return cls(scores, labels, weight, Interleaved(parts, n_parts))
        columns = [scores, labels] if weight is None else [scores, labels, weight]
        _, offsets, (scores, labels, *moved) = group_by_part(parts, n_parts, columns)
        return cls(scores, labels, moved[0] if moved else None, offsets)

    @lazy
    def negative(self) -> Array:
        """Whether each run's scores are negative; by default, the first of each segment's two."""
        return np.arange(len(self.edges) - 1) % 2 == 0

    def _require_finite(self, largest: int) -> None:
        if largest >= _INFINITY_BITS[self.keys.itemsize]:
            raise NotFiniteError

    def _pack_short(self, offsets: Array, starts: Array) -> None:
        """Pack whole segments on this thread, each as two runs."""
        (scores, labels, weight), rows = self._source, slice(offsets[0], offsets[-1])
        source = (
            as_bits(scores[rows]),
            self._magnitude,
            labels[rows],
            None if weight is None else weight[rows],
        )
        self._require_finite(kernels.pack_segments(*source, offsets, starts, self.keys, self._payload))

    def _short_stretch(self, offsets: Array) -> _Stretch:
        starts = np.empty(2 * len(offsets) - 2, np.int64)
        self._pack_short(offsets, starts)
        return _Stretch(starts, np.tile([True, False], len(offsets) - 1), np.zeros(len(starts), bool))

    def _pack_long(self, start: int, stop: int, parts: Blockwise | None = None, n_parts: int = 1) -> _Stretch:
        """Pack some rows on all threads, as a run for each range of scores in each part."""
        scores, labels, weight = self._source
        ranges = RangePartition(_Window(scores, start, stop), None, parts, n_parts)

        def move(rows: slice, buckets: Array, cursors: Array) -> None:
            rows, keys = slice(start + rows.start, start + rows.stop), np.empty(len(buckets), self.keys.dtype)
            self._require_finite(
                kernels.pack_scores(as_bits(scores[rows]), self._magnitude, labels[rows], keys)
            )
            if weight is not None and self._payload is not None:
                scatter(as_bits(weight[rows]), buckets, cursors + start, as_bits(self._payload))
            scatter(frozen(keys), buckets, cursors + start, self.keys)

        ranges.move(move)
        return _Stretch(
            ranges.edges[:-1] + start, *(np.tile(x, n_parts) for x in (ranges.lowest < 0, ranges.uniform))
        )

    def _pack(self, offsets: Array) -> None:
        n_rows = len(self.keys)
        runs_in = np.full(len(offsets) - 1, 2)
        stretches: list[_Stretch] = []
        done = 0
        long = np.flatnonzero(np.diff(offsets) > max(_PARTITION_FROM, n_rows // 16))
        for segment in [*long.tolist(), len(runs_in)]:
            if done < segment:
                short = offsets[done : segment + 1]
                pieces = [short[some.start : some.stop + 1] for some in segment_blocks(short)]
                stretches += run_all(self._short_stretch, pieces)
            if segment < len(runs_in):
                stretches.append(self._pack_long(*offsets[segment : segment + 2].tolist()))
                runs_in[segment] = len(stretches[-1].starts)
            done = segment + 1
        starts, self.negative, self._uniform = map(np.concatenate, zip(*stretches, strict=True))
        self.edges, self.first_run = np.append(starts, n_rows), np.append(0, runs_in.cumsum())

    def _sweep(self, task: Callable[[slice, Array], object]) -> None:
        """Call `task(some runs, their edges)` until all runs are done."""
        if self._tasks is None:
            task(slice(None), self.edges)
        else:
            run_all(lambda runs: task(runs, self.edges[runs.start : runs.stop + 1]), self._tasks)

    def _sort(self, runs: slice, edges: Array) -> None:
        done = 0
        if self._uniform is not None:
            for run in np.flatnonzero(self._uniform[runs]).tolist():
                if done < run:
                    sort_each(self.keys, self._payload, edges[done : run + 1], tag=1)
                done = run + 1
        if done < len(edges) - 1:
            sort_each(self.keys, self._payload, edges[done:], tag=1)

    def _count(self, *, sort: bool) -> None:
        run_totals = np.empty((len(self.edges) - 1, 3))

        def count(runs: slice, edges: Array) -> None:
            if sort:
                self._sort(runs, edges)
            kernels.count_wins(self.keys, self.weight, edges, run_totals[runs])

        self._sweep(count)
        self.above = np.empty((len(run_totals), 2))
        totals = np.empty((len(self.first_run) - 1, 3))
        kernels.combine_runs(run_totals, self.first_run, self.above, totals)
        self.negatives, self.positives, self.wins = totals[:, 0], totals[:, 1], totals[:, 2]

    def precision_sums(self) -> Array:
        """Per segment: the sum over positives of weight times the precision at their score."""
        sums = np.empty(len(self.above))
        self._sweep(
            lambda runs, edges: kernels.sum_precisions(
                self.keys, self.weight, edges, self.above[runs], sums[runs]
            )
        )
        return np.add.reduceat(sums, self.first_run[:-1])

    def reweighted(self, weight: Array) -> "SortedScores":
        """The same order with other weights, given in sorted order."""
        other = copy.copy(self)
        other.weight = weight
        other._count(sort=False)
        return other

    def below(self, higher: Array) -> "SortedScores":
        """For sweeps that continue from `higher`: each segment's negatives and positives above all these."""
        other = copy.copy(self)
        other.above = self.above + higher.repeat(np.diff(self.first_run), axis=0)
        return other

    @property
    def offsets(self) -> Array:
        return self.edges[self.first_run]

    def scores_at(self, places: Array) -> Array:
        scores, runs = np.empty(len(places), self.dtype), self.edges.searchsorted(places, "right") - 1
        kernels.unpack_scores(self.keys[places], self.negative[runs], self._magnitude, as_bits(scores))
        return scores

    def tie_marks(self) -> Array:
        marks = np.empty(len(self.keys), np.uint8)
        self._sweep(lambda _, edges: kernels.mark_ties(self.keys, edges, marks))
        return marks

    def placement_squares(self, held: Array | None) -> Array:
        """Per segment, what `square_placements` gives."""
        areas = self.wins / (self.negatives * self.positives)
        totals = np.stack([self.negatives, self.positives, areas], axis=1).repeat(np.diff(self.first_run), 0)
        squares, rows = np.empty((len(totals), 2)), None if held is None else self.carried
        self._sweep(
            lambda runs, edges: kernels.square_placements(
                self.keys, edges, self.above[runs], totals[runs], rows, held, squares[runs]
            )
        )
        return np.add.reduceat(squares, self.first_run[:-1])

    def thresholds(self, spacing: tuple[float, float] = (0.0, 0.0)) -> Thresholds:
        """`spacing` thins the table to about one score for so many negatives or positives."""
        ends = np.zeros(len(self.edges), np.int64)

        def fill(*outputs: Array | None) -> None:
            self._sweep(
                lambda runs, edges: kernels.list_thresholds(
                    self.keys,
                    self.weight,
                    edges,
                    self.negative[runs],
                    self._magnitude,
                    self.above[runs],
                    spacing,
                    ends[1:][runs],
                    *outputs,
                )
            )

        fill(None, None, None)
        ends = ends.cumsum()
        table = Thresholds(
            ends[self.first_run], np.empty(ends[-1], self.dtype), np.empty(ends[-1]), np.empty(ends[-1])
        )
        fill(table.false_positives, table.true_positives, as_bits(table.scores))
        return table
