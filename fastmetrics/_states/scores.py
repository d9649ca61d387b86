"""The order of the scores: the state of ROC AUC, average precision and every curve."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.numbers import as_sortable
from fastmetrics._ordering.grouping import group_by_part, row_numbers
from fastmetrics._ordering.scores import NotFiniteError, SortedScores
from fastmetrics._runtime.threads import materialise, over_blocks
from fastmetrics._runtime.types import Array, Blockwise, Mapped, frozen
from fastmetrics._states.base import proved
from fastmetrics._states.kept import Chunk, KeepsRows
from fastmetrics._states.resampled_scores import SweptReplicates
from fastmetrics._states.resampling import Resampler, Units, one_at_a_time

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
    batch: Batch, scores: Blockwise, labels: Blockwise, weight: Blockwise | None, offsets: Array
) -> SortedScores:
    """Sort within segments, and refuse scores or weights that are not finite."""
    try:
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


def _grouped_rows(parts: Blockwise | None, n_parts: int, n_rows: int) -> tuple[Array, Array | None]:
    """Each part's offsets, and the row order that makes parts contiguous, if one is needed."""
    _, offsets, (rows,) = group_by_part(parts, n_parts, [row_numbers(n_rows)])
    return offsets, rows if isinstance(rows, np.ndarray) else None


def _taken(column: Blockwise, order: Array | None) -> Array:
    whole = materialise(column)
    return whole if order is None else frozen(whole[order])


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
            swept = SweptReplicates(marks, codes, weight, offsets, counts, self.reads == "precisions")
            return replace(curves, order=swept, n_parts=curves.n_parts * counts.shape[1])

        return Resampler(replicates, 8 * len(offsets))

    def _sorted(self, batch: Batch, payload: Blockwise | None) -> Curves:
        if is_binary(batch):
            columns = [as_sortable(binary_scores(batch)), batch.positives]
            columns += [] if payload is None else [payload]
            _, offsets, (scores, labels, *weight) = group_by_part(batch.parts, batch.n_parts, columns)
            order = sort_scores(batch, scores, labels, weight[0] if weight else None, offsets)
            return Curves(order, batch.n_parts, batch.scores.dtype, binary=True)
        pairs = self.layout == "pairs" and not batch.multilabel
        arranged = self._pairs(batch, payload) if pairs else self._columns(batch, payload)
        return Curves(
            sort_scores(batch, *arranged), batch.n_parts, batch.scores.dtype, binary=False, pairs=pairs
        )

    def _columns(self, batch: Batch, payload: Blockwise | None) -> tuple[Array, Array, Array | None, Array]:
        labels, scores = one_hot(batch), as_sortable(batch.scores)
        n_rows, width = batch.scores.shape
        offsets, order = _grouped_rows(batch.parts, batch.n_parts, n_rows)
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
        edges, order = _grouped_rows(frozen(cells), width * n_parts, n_rows)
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

    def rebuild(self, columns: Chunk) -> Batch:
        batch = super().rebuild(columns)
        if batch.scores.ndim == 2:
            batch.labels = np.arange(batch.scores.shape[1])
        return batch


SCORE_ORDER = ScoreOrder()
