"""The order of the scores: the state of ROC AUC, average precision and every curve."""

import functools
import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.numbers import CONVERT_BELOW, as_sortable
from fastmetrics._ordering.grouping import order_by_part, row_numbers
from fastmetrics._ordering.scores import NotFiniteError, SortedScores
from fastmetrics._runtime.scratch import Budget
from fastmetrics._runtime.threads import materialise, over_blocks
from fastmetrics._runtime.types import Array, Blockwise, Mapped, frozen
from fastmetrics._states.base import Partial, proved, require_same_width
from fastmetrics._states.kept import Chunk, KeepsRows, KeptRows, Spilled, chunk_bytes, join_chunks
from fastmetrics._states.resampled_scores import swept_replicates
from fastmetrics._states.resampling import Resampler, Units, one_at_a_time
from fastmetrics._states.score_ranges import joint_sample, score_sample, totals_by_range

_READS = ("wins", "precisions", "thresholds")


@dataclass(slots=True)
class Curves:
    """Sorted scores with a segment for each (curve, part), curve by curve.

    Binary input has one curve; a score matrix has one for each class or ordered pair of classes.
    `order` is a `SortedScores`, or something that gives the same totals for each segment.
    """

    order: Any
    n_parts: int
    dtype: np.dtype[Any]
    binary: bool
    pairs: bool = False

    def by_part(self, values: Array) -> Array:
        """One value per segment, as (parts, curves)."""
        return values.reshape(-1, self.n_parts).T


def sort_scores(
    batch: Batch, scores: Blockwise, labels: Blockwise, weight: Blockwise | None, offsets: Array | None = None
) -> SortedScores:
    """Sort within segments, by default the batch's parts. Refuses scores or weights that are not finite."""
    try:
        if offsets is None:
            order = SortedScores.of_parts(scores, labels, weight, batch.parts, batch.n_parts)
        else:
            order = SortedScores(scores, labels, weight, offsets)
    except NotFiniteError:
        batch.refuse_non_finite("score")
        raise ValueError(f"{batch.names.score} holds values too large for a 64-bit float.") from None
    if weight is not None and not np.isfinite(order.negatives + order.positives).all():
        batch.refuse_non_finite()
    return order


def binary_scores(batch: Batch) -> Array:
    """One score per row. Of two columns, that of the positive class."""
    scores = batch.scores
    if scores.ndim == 1:
        return scores
    batch.refuse_non_finite("score")
    classes = batch.classes[0].tolist()
    return scores[:, classes.index(batch.positive(classes))]


def is_binary(batch: Batch) -> bool:
    return not batch.multilabel and (batch.scores.ndim == 1 or batch.scores.shape[1] == 2)


def one_hot(batch: Batch) -> Blockwise:
    """The 0/1 matrix of the truth, with the shape of the scores."""
    if batch.multilabel:
        indicators = batch.true_indicators
        batch.require_shape(batch.scores.shape, batch.names.score)
        return indicators
    classes, codes = batch.classes
    columns = np.arange(len(classes), dtype=np.int32)
    return Mapped(codes, np.int8, lambda block: (block[:, None] == columns).view(np.int8))


def _by_column(matrix: Blockwise, order: Array | None) -> Array:
    """The matrix column after column, with its rows in the given order."""
    matrix = matrix if order is None else materialise(matrix)
    out = np.empty((matrix[:1].shape[1], len(matrix)), matrix.dtype)

    def copy(rows: slice) -> None:
        out[:, rows] = matrix[rows if order is None else order[rows]].T  # type: ignore[index]

    over_blocks(copy, len(matrix), row_cost=len(out))
    return frozen(out.reshape(-1))


def _taken(column: Blockwise, order: Array | None) -> Array:
    whole = materialise(column)
    return whole if order is None else frozen(whole[order])


def _in_sortable_form(scores: Array, dtype: np.dtype[Any]) -> Array:
    """The scores as `dtype` would be sorted, whether they are few or many."""
    target = as_sortable(np.empty(CONVERT_BELOW, dtype)).dtype
    return frozen(
        materialise(as_sortable(frozen(scores.astype(dtype, copy=False)))).astype(target, copy=False)
    )


@dataclass(frozen=True)
class ScoreSample(Partial):
    """Stands in for kept rows that are elsewhere: a sample of their scores, and their columns' types."""

    scores: Array
    count: int
    example: Chunk
    n_parts: int

    @classmethod
    def of(cls, kept: KeptRows) -> Self:
        example = {name: column[:0].copy() for name, column in kept.chunks[0].items()}
        samples = [score_sample(chunk["y_score"].reshape(-1)) for chunk in kept.chunks]
        return cls(*joint_sample(samples), example, kept.n_parts)

    @property
    def sortable(self) -> Array:
        return _in_sortable_form(self.scores, self.scores.dtype)

    def require_like(self, other: Self) -> None:
        require_same_width(self.example["y_score"].shape, other.example["y_score"].shape)

    def merge(self, other: Self, places: Array | None, n_parts: int) -> Self:
        scores, count = joint_sample([(self.scores, self.count), (other.scores, other.count)])
        return type(self)(scores, count, self.example, n_parts)


@dataclass(frozen=True)
class ScoreOrder(KeepsRows):
    """Sorts the scores of each part.

    Attributes:
        layout: what a score matrix becomes: a curve for each of its `"columns"`, one `"pooled"`
            curve, or a curve for each of the ordered `"pairs"` of classes.
        reads: the most that a formula asks of the order: its `"wins"`, its `"precisions"`, or a
            table of all its `"thresholds"`.
    """

    layout: Literal["columns", "pooled", "pairs"] = "columns"
    reads: str = "thresholds"

    @property
    def family(self) -> Hashable:
        return ScoreOrder, self.layout

    def join(self, other: Self) -> Self:
        return max(self, other, key=lambda order: _READS.index(order.reads))

    def summarise(self, batch: Batch) -> Curves:
        return self._sorted(batch, batch.weights)

    def with_rows(self, batch: Batch) -> Curves:
        """The unweighted order, which carries each row's number."""
        return proved(lambda batch: self._sorted(batch, row_numbers(batch.n_rows)), batch)

    def resampler(self, batch: Batch, state: Curves, units: Units) -> Resampler:
        curves = self.with_rows(batch)
        order, rows = curves.order, curves.order.carried
        codes = materialise(Mapped(rows, units.codes.dtype, units.codes.take))
        weight = (
            None
            if batch.weight is None
            else materialise(Mapped(rows, float, materialise(batch.weights).take))
        )
        if self.reads == "thresholds":
            mass = 1.0 if weight is None else weight
            return one_at_a_time(lambda counts: replace(curves, order=order.reweighted(counts[codes] * mass)))
        marks, offsets = order.tie_marks(), order.offsets

        def replicates(counts: Array) -> Curves:
            swept = swept_replicates(marks, codes, weight, offsets, counts, self.reads == "precisions")
            return replace(curves, order=swept, n_parts=curves.n_parts * counts.shape[1])

        return Resampler(replicates, 8 * len(offsets))

    def _sorted(self, batch: Batch, payload: Blockwise | None) -> Curves:
        if is_binary(batch):
            order = sort_scores(batch, as_sortable(binary_scores(batch)), batch.positives, payload)
            return Curves(order, batch.n_parts, batch.scores.dtype, binary=True)
        pairs = self.layout == "pairs" and not batch.multilabel
        arranged = self._pairs(batch, payload) if pairs else self._columns(batch, payload)
        return Curves(
            sort_scores(batch, *arranged), batch.n_parts, batch.scores.dtype, binary=False, pairs=pairs
        )

    def _columns(self, batch: Batch, payload: Blockwise | None) -> tuple[Array, Array, Array | None, Array]:
        labels, scores = one_hot(batch), as_sortable(batch.scores)
        n_rows, width = batch.scores.shape
        offsets, order = order_by_part(batch.parts, batch.n_parts, n_rows)
        weight = None if payload is None else _taken(payload, order)
        if self.layout == "pooled":
            weight = None if weight is None else frozen(weight.repeat(width))
            return (
                _taken(scores, order).reshape(-1),
                _taken(labels, order).reshape(-1),
                weight,
                offsets * width,
            )
        offsets = np.append((offsets[:-1] + n_rows * np.arange(width)[:, None]).ravel(), n_rows * width)
        weight = None if weight is None else frozen(np.tile(weight, width))
        return _by_column(scores, order), _by_column(labels, order), weight, offsets

    def _pairs(self, batch: Batch, payload: Blockwise | None) -> tuple[Array, Array, Array | None, Array]:
        """Curve (a, b) is column a's scores for the rows of class a, as positives, and of class b."""
        classes, codes = batch.classes
        width, n_parts, n_rows = len(classes), batch.n_parts, batch.n_rows
        cells = materialise(codes).astype(np.int64) * n_parts
        if batch.parts is not None:
            cells += materialise(batch.parts)
        edges, order = order_by_part(frozen(cells), width * n_parts, n_rows)
        a, b, part = (axis.ravel() for axis in np.indices((width, width, n_parts)))
        sources = np.stack([a * n_parts + part, b * n_parts + part], axis=1)
        lengths = np.diff(edges)[sources]
        lengths[a == b] = 0
        ends = lengths.cumsum()
        shifts = (edges[sources] + n_rows * a[:, None]).ravel() - (ends - lengths.ravel())
        places = np.arange(ends[-1]) + shifts.repeat(lengths.ravel())
        scores = materialise(
            Mapped(places, as_sortable(batch.scores).dtype, _by_column(as_sortable(batch.scores), order).take)
        )
        labels = frozen(np.tile(np.array([1, 0], np.int8), len(a)).repeat(lengths.ravel()))
        weight = None if payload is None else frozen(_taken(payload, order)[places % n_rows])
        batch.refuse_non_finite("score")
        return scores, labels, weight, np.append(0, ends[1::2])

    def keep(self, batch: Batch) -> dict[str, Any]:
        batch.refuse_non_finite("score")
        if is_binary(batch):
            return {"y_true": batch.positives, "y_score": binary_scores(batch)}
        return {"y_true": one_hot(batch) if batch.multilabel else batch.classes[1], "y_score": batch.scores}

    @property
    def spills(self) -> bool:
        """Whether its formulas can do with one range of scores at a time."""
        return self.reads != "thresholds"

    def shape_of(self, kept: Chunk, n_parts: int) -> tuple[Curves, int]:
        """The state of such kept rows, but for its order, and its number of curves."""
        scores = kept["y_score"]
        pairs = self.layout == "pairs" and scores.ndim == 2 and kept["y_true"].ndim == 1
        n_curves = (
            1 if scores.ndim == 1 or self.layout == "pooled" else scores.shape[1] ** (2 if pairs else 1)
        )
        return Curves(None, n_parts, scores.dtype, scores.ndim == 1, pairs), n_curves

    def long_rows(self, kept: Chunk, n_parts: int, dtype: np.dtype[Any]) -> Chunk:
        """Kept rows in the long form of `score_ranges`, with scores of the type that all chunks share."""
        scores, weight = _in_sortable_form(kept["y_score"], dtype), kept.get("weight")
        labels, segments = kept["y_true"], kept.get("parts")
        if scores.ndim == 2:
            batch = self.batch_of({**kept, "y_score": scores}, n_parts)
            arrange = self._pairs if self.shape_of(kept, n_parts)[0].pairs else self._columns
            long, labels, weight, offsets = arrange(batch, batch.weights)
            scores, segments = long.astype(scores.dtype), np.arange(len(offsets) - 1).repeat(np.diff(offsets))
        rows = {"score": scores, "label": labels.astype(np.int8, copy=False)}
        if weight is not None:
            rows["weight"] = weight.astype(float, copy=False)
        return rows if segments is None else {**rows, "segment": segments.astype(np.int32, copy=False)}

    def spill(self, kept: KeptRows, budget: Budget) -> KeptRows:
        """The same rows, all on disk."""
        chunk, note = join_chunks(kept.chunks), ScoreSample.of(kept)
        step = max(len(chunk["y_true"]) * budget.room // (4 * kept.size), 1)
        pieces = (
            {name: c[i : i + step] for name, c in chunk.items()} for i in range(0, len(chunk["y_true"]), step)
        )
        spilled = [Spilled(budget.scratch.put(piece), None, chunk_bytes(piece), None) for piece in pieces]
        spilled[0] = spilled[0]._replace(note=note)
        return KeptRows((note.example,), kept.n_parts, 0, (*kept.spilled, *spilled), budget.room)

    def finish(self, partial: KeptRows) -> Curves:
        if not partial.spilled:
            return super().finish(partial)
        n_parts, held = partial.n_parts, tuple(chunk for chunk in partial.chunks if len(chunk["y_true"]))
        notes = [each.note for each in partial.spilled if each.note is not None]
        notes += [ScoreSample.of(replace(partial, chunks=held))] if held else []
        sample = functools.reduce(lambda a, b: a.merge(b, None, n_parts), notes)
        shape, n_curves = self.shape_of(sample.example, n_parts)

        def read() -> Iterator[Chunk]:
            for chunk in itertools.chain((each.load() for each in partial.spilled), held):
                yield self.long_rows(chunk, n_parts, sample.scores.dtype)

        size = (partial.size + sum(each.size for each in partial.spilled)) * (1 if shape.binary else 3)
        return replace(
            shape, order=totals_by_range(read, sample.sortable, size, partial.room, n_curves * n_parts)
        )

    def rebuild(self, columns: Chunk) -> Batch:
        batch = super().rebuild(columns)
        if batch.scores.ndim == 2:
            batch.labels = np.arange(batch.scores.shape[1])
        return batch


SCORE_ORDER = ScoreOrder()
