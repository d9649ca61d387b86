"""ROC AUC and average precision within guaranteed bounds, in a fixed amount of memory.

Scores are counted in bins, of which only the occupied ones are held. At first each distinct score
has its own. Whenever too many are occupied, the bins lose their lowest bit, so the final ones do
not depend on the order of the rows.
"""

import bisect
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._kernels.bins import add_bins, bin_bounds, coarse_keys
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, frozen
from fastmetrics._states.base import Partial, Summary, require_same_width
from fastmetrics._states.kept import Chunk, join_chunks
from fastmetrics._states.score_ranges import AreaTotals, sort_rows
from fastmetrics._states.scores import Curves, ScoreOrder

# At 28 bytes a bin and 21 a waiting row, these stay under 32 MB.
MAX_BINS, _MAX_WAITING = 1_000_000, 100_000
MAX_SEGMENTS = MAX_BINS // 4


def _coarser(keys: Array, old: int, new: int) -> Array:
    """Keys with `new` bits dropped, from those with `old`. With none dropped they are the scores."""
    if new == old or old:
        return keys >> (new - old) if old else keys
    out, bits = np.empty(len(keys), np.int64), frozen(keys.view(np.int64))
    over_blocks(lambda rows: coarse_keys(bits[rows], new - 1, out[rows]), len(keys))
    return out


@dataclass(frozen=True)
class _Table:
    """The weight of each class in each occupied bin, in the order of (segment, key)."""

    keys: Array
    segments: Array
    weights: Array
    shift: int

    @classmethod
    def of(cls, rows: Chunk, shift: int, n_segments: int) -> Self:
        table = sort_rows([rows], n_segments).thresholds()
        weights = np.stack([table.false_positives, table.true_positives], axis=1)
        last = table.offsets[1:][np.diff(table.offsets) > 0] - 1
        highest = weights[last]
        weights[:-1] -= weights[1:]
        weights[last] = highest
        segments = np.arange(n_segments, dtype=np.int32).repeat(np.diff(table.offsets))
        return cls(table.scores, segments, np.maximum(weights, 0, out=weights), shift)

    def added(self, other: Self) -> Self:
        """Both tables in one, with the fewest bits dropped that make it fit."""
        shift = max(self.shift, other.shift)
        size = len(self.keys) + len(other.keys)
        keys, segments, weights = np.empty(size, np.int64), np.empty(size, np.int32), np.empty((size, 2))
        sides = [
            (_coarser(t.keys, t.shift, shift).view(np.int64), t.segments, t.weights) for t in (self, other)
        ]
        count = add_bins(
            *(frozen(c.view()) for side in sides for c in side), shift == 0, keys, segments, weights
        )
        table = type(self)(
            keys[:count].view(np.int64 if shift else float), segments[:count], weights[:count], shift
        )
        if count > MAX_BINS:
            return table._fitted()
        return type(self)(table.keys.copy(), table.segments.copy(), table.weights.copy(), shift)

    def _fitted(self) -> Self:
        shift = max(self.shift, 1)
        keys = _coarser(self.keys, self.shift, shift)
        changes = np.where(self.segments[1:] == self.segments[:-1], keys[1:] ^ keys[:-1], -1).view(np.uint64)
        more = bisect.bisect_left(
            range(63), True, key=lambda bits: int(np.count_nonzero(changes >> bits)) < MAX_BINS
        )
        return replace(self, keys=keys >> more, shift=shift + more).added(_EMPTY)  # type: ignore[arg-type]


_EMPTY = _Table(np.zeros(0), np.zeros(0, np.int32), np.zeros((0, 2)), 0)


@dataclass(frozen=True)
class Bins(Partial):
    """A segment is `part * n_curves + curve`. `waiting` has long rows that are not in the table yet."""

    table: _Table
    waiting: tuple[Chunk, ...]
    n_parts: int
    n_curves: int
    shape: Curves

    def settled(self) -> Self:
        if not self.waiting:
            return self
        rows, shift = dict(join_chunks(self.waiting)), self.table.shift
        rows["score"] = _coarser(rows["score"], 0, shift)
        table = self.table.added(_Table.of(rows, shift, self.n_parts * self.n_curves))
        return replace(self, table=table, waiting=())

    def _placed(self, places: Array) -> Self:
        moved = (places[:, None] * self.n_curves + np.arange(self.n_curves)).astype(np.int32).reshape(-1)
        segments = moved[self.table.segments]
        order, table = np.argsort(segments, kind="stable"), self.table
        return replace(
            self,
            table=_Table(table.keys[order], segments[order], table.weights[order], table.shift),
            waiting=tuple({**rows, "segment": moved[rows["segment"]]} for rows in self.waiting),
        )

    def require_like(self, other: Self) -> None:
        require_same_width(self.n_curves, other.n_curves)

    def merge(self, other: Self, places: Array | None, n_parts: int) -> Self:
        other = other if places is None else other._placed(places)
        table = self.table.added(other.table) if len(other.table.keys) else self.table
        waiting = self.waiting + other.waiting
        waiting = (join_chunks(waiting),) if len(waiting) > 64 else waiting
        return replace(self, table=table, waiting=waiting, n_parts=n_parts).trimmed()

    def trimmed(self) -> Self:
        if self.n_parts * self.n_curves > MAX_SEGMENTS:
            raise ValueError(f"exact=False takes at most {MAX_SEGMENTS:,} curves: groups times classes.")
        return self.settled() if sum(len(rows["score"]) for rows in self.waiting) > _MAX_WAITING else self


@dataclass(slots=True)
class BoundedCurves(Curves):
    """Estimates, with the totals that give the lowest and the highest value that the rows could have."""

    ends: tuple[Any, ...] = ()


@dataclass(frozen=True)
class BinnedOrder(Summary):
    exact: ScoreOrder

    def partial(self, batch: Batch) -> Bins:
        kept = self.exact.partial(batch)
        scores, weight = kept.chunks[0]["y_score"], kept.chunks[0].get("weight")
        if weight is not None and weight.min() < 0:
            raise ValueError(
                f"exact=False needs weights of 0 or more; row {weight.argmin()} has {weight.min()}."
            )
        if scores.dtype.kind in "iu" and max(-int(scores.min()), int(scores.max())) > 2**53:
            raise ValueError("exact=False takes integer scores only up to 2**53.")
        shape, n_curves = self.exact.shape_of(kept.chunks[0], batch.n_parts)
        rows = self.exact.long_rows(kept.chunks[0], batch.n_parts, np.dtype(float))
        if n_curves > 1:
            curve, part = np.divmod(rows["segment"], batch.n_parts)
            rows["segment"] = part * n_curves + curve
        return Bins(_EMPTY, (rows,), batch.n_parts, n_curves, shape)

    def finish(self, partial: Bins) -> BoundedCurves:
        table = partial.settled().table
        found = np.zeros((partial.n_parts * partial.n_curves, 8))
        bin_bounds(frozen(table.segments.view()), frozen(table.weights.view()), found)
        negatives, positives, *sums = found.reshape(partial.n_parts, -1, 8).T.reshape(8, -1)
        estimate, low, high = (AreaTotals(negatives, positives, *sums[i : i + 2]) for i in (0, 2, 4))
        shape = replace(partial.shape, n_parts=partial.n_parts)
        ends = tuple(replace(shape, order=end if table.shift else estimate) for end in (low, high))
        return BoundedCurves(estimate, shape.n_parts, shape.dtype, shape.binary, shape.pairs, ends)


def bounded(summary: Summary) -> Summary | None:
    """A summary for the same formulas whose state does not grow with the rows, if there is one."""
    if isinstance(summary, ScoreOrder) and summary.spills:
        return BinnedOrder(summary)
    return None if summary.grows else summary
