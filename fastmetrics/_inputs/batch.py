"""The rows of one call, checked once and shared by all its metrics."""

import copy
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.binary import STANDARD, Rule
from fastmetrics._inputs.containers import Column, Repeats, is_sparse, read, require_length
from fastmetrics._inputs.indicators import Indicators, is_matrix
from fastmetrics._inputs.labels import Codes, Labels
from fastmetrics._inputs.numbers import FLOAT64, as_dtype, flat, numeric, refuse_non_finite
from fastmetrics._inputs.sentences import each_reference
from fastmetrics._inputs.strings import Encoded, encode_texts
from fastmetrics._ordering.grouping import ascending
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.problems import invalid_parameter
from fastmetrics._runtime.types import Array, ArrayLike, Blockwise, frozen, lazy


class Names(NamedTuple):
    """What the caller calls each input, for messages."""

    true: str = "y_true"
    pred: str = "y_pred"
    score: str = "y_score"
    weight: str = "sample_weight"
    query: str = "query"
    item: str = "item"


USUAL_NAMES = Names()


def label_list(labels: ArrayLike, name: str = "labels") -> Array:
    """A `labels=` argument as a plain array, in the caller's order."""
    column = flat(read(labels, name), name)
    if isinstance(column, Encoded):
        if len(column.codes) and column.codes.min() < 0:
            raise ValueError(f"{name} contains a missing value.")
        return column.names[column.codes]
    return np.array(column)


def require_weight(has_weight: bool, name: str) -> None:
    if not has_weight:
        raise ValueError(f"{name} is zero in every row; at least one must have weight.")


def class_labels(column: Column, name: str, *, exact: bool) -> Labels:
    if isinstance(column, Texts):
        if len(each_reference(column)[0]) > len(column):
            raise ValueError(f"{name} has several references in a row, so it cannot be read as labels.")
        column = encode_texts(column, name)
    labels = Labels(flat(column, name), name, exact=exact)
    if labels.names is not None and labels.names.dtype.kind in "SOf":
        kind = naming.family(labels.names)
        if kind == "bytes":
            raise TypeError(f"{name} holds bytes; decode them to strings first.")
        if kind == "numbers" and (labels.names % 1 != 0).any():
            raise ValueError(
                f"{name} must hold class labels, but it is continuous: {naming.preview(labels.names)}."
            )
    return labels


class Batch:
    """Columns of equal length, and the views of them that summaries ask for.

    Attributes:
        parts: each row's group or fold, from 0 to `n_parts - 1`; None if there is one part.
        positive: the rule that picks the positive class.
        labels: the caller's classes for the columns of a score matrix, if given.
    """

    parts: Blockwise | None = None
    n_parts = 1
    query: Column = None
    item: Column = None
    exact = repeats = False

    def __init__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike = None,
        y_score: ArrayLike = None,
        weight: ArrayLike = None,
        *,
        positive: Rule = STANDARD,
        labels: ArrayLike = None,
        names: Names = USUAL_NAMES,
    ) -> None:
        self.names, self.positive, self.labels = names, positive, labels
        self.true = read(y_true, names.true, chunks=True)
        self.n_rows: int = self.true.shape[0]
        self.pred: Column = None if y_pred is None else self.aligned(y_pred, names.pred, chunks=True)
        self.score: Column = None if y_score is None else self.aligned(y_score, names.score, chunks=True)
        self.weight: Array | None = None
        if weight is not None:
            self.set_weight(weight)

    def set_weight(self, weight: ArrayLike, *, allow_column: bool = False) -> None:
        name, self.repeats = self.names.weight, isinstance(weight, Repeats)
        values = numeric(self.aligned(weight, name), name)
        if values.ndim != 1 and not allow_column:
            raise ValueError(f"{name} must have one dimension, but its shape is {values.shape}.")
        self.weight = flat(values, name)

    def aligned(self, value: ArrayLike, name: str, *, chunks: bool = False) -> Column:
        """Read another column, which must be as long as `y_true`."""
        column = read(value, name, chunks=chunks)
        require_length(column, name, self.n_rows, self.names.true)
        return column

    def require_rows(self) -> None:
        """Refuse input that gives nothing to score."""
        if self.n_rows == 0:
            raise ValueError(f"{self.names.true} is empty; at least one row is needed.")
        require_weight(self.has_weight, self.names.weight)

    @property
    def has_weight(self) -> bool:
        return self.weight is None or bool(self.weight[0] or self.weight.any())

    def require_one_label_per_row(self, *_: Any) -> None:
        """Can serve as a metric's `check`."""
        self.refuse_sparse()
        for column, name in ((self.true, self.names.true), (self.pred, self.names.pred)):
            if column is not None and is_matrix(column):
                raise ValueError(f"This metric takes one label per row, but {name} is a multilabel matrix.")

    def refuse_two_columns(self) -> None:
        """scikit-learn's functions take only one of two classes' scores."""
        if self.score is not None and not self.multilabel and self.scores.shape[1:] == (2,):
            raise ValueError(
                f"For two classes, {self.names.score} must be the positive class's score alone, not two "
                "columns."
            )

    def require_input(self, name: str) -> None:
        if (self.pred if name == "y_pred" else self.score) is None:
            raise invalid_parameter(
                f"{self.names.pred if name == 'y_pred' else self.names.score} is required."
            )

    def replace(self, **columns: Any) -> "Batch":
        """A batch with some attributes changed, and its views yet to be made."""
        other = copy.copy(self)
        other.forget_views()
        other.__dict__.update(columns)
        other.n_rows = other.true.shape[0]
        return other

    def take(self, rows: Array | slice) -> "Batch":
        """Some of the rows, as a single part."""
        taken = {}
        for field in ("true", "pred", "score", "weight", "query", "item"):
            if (column := getattr(self, field)) is not None:
                column = column[rows]
                taken[field] = frozen(column) if isinstance(column, np.ndarray) else column
        return self.replace(**taken, parts=None, n_parts=1)

    def forget_views(self) -> None:
        for name in [name for name in vars(self) if isinstance(getattr(Batch, name, None), lazy)]:
            del self.__dict__[name]

    def stop_guessing(self) -> None:
        self.exact = True
        self.forget_views()

    def refuse_non_finite(self, *fields: str) -> None:
        """Raise for the first NaN or infinity in these columns or the weights."""
        for field in (*fields, "weight"):
            column = getattr(self, field)
            if isinstance(column, Encoded) and column.names.dtype.kind in "fO":
                column = (
                    numeric(column, getattr(self.names, field))
                    if naming.family(column.names) == "numbers"
                    else None
                )
            refuse_non_finite(column, getattr(self.names, field))

    def part_block(self, rows: slice) -> Array | None:
        return None if self.parts is None else self.parts[rows]

    def weight_block(self, rows: slice) -> Array | None:
        return None if self.weight is None else self.weights[rows]

    @lazy
    def weights(self) -> Any:
        """The weights as a float64 `Blockwise`, or None."""
        return None if self.weight is None else as_dtype(self.weight, FLOAT64)

    @property
    def multilabel(self) -> bool:
        return is_matrix(self.true)

    @lazy
    def true_labels(self) -> Labels:
        return class_labels(self.true, self.names.true, exact=self.exact)

    @lazy
    def pred_labels(self) -> Labels:
        return class_labels(self.pred, self.names.pred, exact=self.exact)

    @lazy
    def true_indicators(self) -> Indicators:
        return Indicators(self.true, self.names.true)

    @lazy
    def pred_indicators(self) -> Indicators:
        indicators = Indicators(self.pred, self.names.pred)
        self.require_shape(indicators.shape, self.names.pred)
        return indicators

    def require_shape(self, shape: tuple[int, ...], name: str) -> None:
        if shape != self.true.shape:
            raise ValueError(f"{name} has the shape {shape}, but {self.names.true} has {self.true.shape}.")

    @lazy
    def scores(self) -> Array:
        """The scores: one per row, or a matrix of two or more columns."""
        scores = numeric(self.score, self.names.score, chunks=True)
        return scores[:, 0] if scores.ndim == 2 and scores.shape[1] == 1 else scores

    @lazy
    def positives(self) -> Blockwise:
        """1 for each row of the positive class, else 0."""
        labels = self.true_labels
        return labels.flags(self.positive(labels.pair()))

    @lazy
    def true_classes(self) -> tuple[Array, Codes]:
        """The labels that occur in `y_true`, in order, and each row's place among them."""
        return class_labels(self.true, self.names.true, exact=True).distinct()

    @lazy
    def classes(self) -> tuple[Array, Codes]:
        """The class of each column of scores, and each row's true column."""
        present, codes = self.true_classes
        classes = present
        if self.labels is not None:
            classes = label_list(self.labels)
            if not ascending(classes):
                raise ValueError(
                    f"labels must be distinct and sorted, like the columns of {self.names.score}."
                )
            places = naming.find(classes, present, f"labels and {self.names.true}")
            if places.min() < 0:
                unknown = naming.preview(present[places < 0])
                raise ValueError(f"{self.names.true} holds classes that are not in labels: {unknown}.")
            lookup = (places if codes.lookup is None else places[codes.lookup]).astype(np.int32)
            codes = Codes(codes.values, codes.low, codes.width, lookup, len(classes))
        n_columns = self.scores.shape[1] if self.scores.ndim == 2 else 2
        if len(classes) != n_columns:
            source, advice = (
                ("labels", "")
                if self.labels is not None
                else (self.names.true, " Name them all with labels=.")
            )
            raise ValueError(
                f"{self.names.score} is for {n_columns} classes, but {source} has {len(classes)}: "
                f"{naming.preview(classes)}.{advice if len(classes) < n_columns else ''}"
            )
        return classes, codes

    @lazy
    def targets(self) -> tuple[Array, Array]:
        """The true and predicted values of a regression, both 1-D or both matrices."""
        true = numeric(self.true, self.names.true, chunks=True)
        pred = numeric(self.pred, self.names.pred, chunks=True)
        if true.ndim + pred.ndim > 2:
            true, pred = (x[:, 0] if x.shape[1:] == (1,) else x for x in (true, pred))
            if true.shape != pred.shape:
                self.require_shape(self.pred.shape, self.names.pred)
        return true, pred

    def refuse_sparse(self) -> None:
        for column, name in ((self.true, self.names.true), (self.pred, self.names.pred)):
            if is_sparse(column):
                numeric(column, name)
