"""Losses of predicted probabilities and margins."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.batch import Batch, Names, label_list
from fastmetrics._inputs.binary import Rule, is_standard, named_label, two_at_most
from fastmetrics._inputs.numbers import as_floats, as_sortable
from fastmetrics._inputs.options import BOOLEAN, USUAL, integer, one_of
from fastmetrics._kernels.elementary import log
from fastmetrics._kernels.rows import probability_rows, rivals
from fastmetrics._runtime.problems import report, undefined, warn
from fastmetrics._runtime.types import Array, ArrayLike, Blockwise, Mapped, frozen
from fastmetrics._states.sums import RowSummary, RowValues, Sums, Term, TermSum, sum_rows
from fastmetrics.metrics.base import Options, define

PROBA_NAMES = Names(score="y_proba")
_EPSILON = {2: 2.0**-10, 4: 2.0**-23}
_LOSS: dict[str, Any] = {"greater_is_better": False, "response": "probability"}


@Term
def _log_loss_term(positive: float, p: float, epsilon: float) -> float:
    """Probabilities must be from 0 to 1."""
    own = p if positive else 1 - p
    own = own if own > epsilon else epsilon
    own = own if own < 1 - epsilon else 1 - epsilon
    return -log(own) if (p >= 0) & (p <= 1) else math.nan


@Term
def _brier_term(positive: float, p: float, scale: float) -> float:
    """Probabilities must be from 0 to 1."""
    return scale * (positive - p) * (positive - p) if (p >= 0) & (p <= 1) else math.nan


@Term
def _hinge_term(positive: float, margin: float, _: float) -> float:
    shortfall = 1 - (margin if positive else -margin)
    return shortfall if shortfall > 0 else 0.0


def epsilon_of(batch: Batch) -> float:
    """The precision of the scores as given, which is where probabilities are clipped."""
    dtype = batch.scores.dtype
    return _EPSILON.get(dtype.itemsize, 2.0**-52) if dtype.kind == "f" else 2.0**-52


def true_columns(batch: Batch) -> Blockwise:
    """Each row's true column of the score matrix. One-hot rows count as that column."""
    if not batch.multilabel:
        return batch.classes[1]
    indicators = batch.true_indicators
    batch.require_shape(batch.scores.shape, batch.names.score)

    def column(flags: Array) -> Array:
        if (flags.sum(axis=1) != 1).any():
            raise ValueError(f"{batch.names.true} is a matrix, so each row must mark exactly one class.")
        return flags.argmax(axis=1)

    return Mapped(indicators, np.int32, column)


@dataclass(frozen=True)
class _ScoreLoss(TermSum):
    """A term for one score per row, and `of_matrix(self, batch)` for a score per class."""

    def operands(self, batch: Batch) -> tuple[Blockwise, Blockwise, float, int]:
        return batch.positives, as_floats(batch.scores), self.parameter, 1

    def describe(self, batch: Batch, row: int) -> str:
        return f"{batch.names.score} is {batch.scores[row]}"

    def of_matrix(self, batch: Batch) -> Callable[[Array, Array], Array]:
        """A function from a block of scores and its true columns to (rows, 2): the loss, and
        whether the row should sum to one and does not.
        """
        raise NotImplementedError

    def values(self, batch: Batch) -> RowValues:
        if batch.scores.ndim == 1:
            return super().values(batch)
        scores, classes, loss = as_floats(batch.scores), true_columns(batch), self.of_matrix(batch)
        return RowValues(
            lambda rows: loss(scores[rows], classes[rows]),
            lambda row: self.refuse(batch, row),
            2,
            batch.scores.shape[1],
        )

    def summarise(self, batch: Batch) -> Sums:
        return super().summarise(batch) if batch.scores.ndim == 1 else sum_rows(self.values(batch), batch)


def scan_probabilities(batch: Batch, scores: Array, classes: Array) -> tuple[Array, Array]:
    own, out = np.empty(len(scores)), np.empty((len(scores), 2))
    probability_rows(scores, classes, math.sqrt(epsilon_of(batch)) + 1e-8, own, out)
    return frozen(own), out


@dataclass(frozen=True)
class _LogLoss(_ScoreLoss):
    def operands(self, batch: Batch) -> tuple[Blockwise, Blockwise, float, int]:
        return batch.positives, as_floats(batch.scores), epsilon_of(batch), 1

    def of_matrix(self, batch: Batch) -> Callable[[Array, Array], Array]:
        def loss(scores: Array, classes: Array) -> Array:
            own, out = scan_probabilities(batch, scores, classes)
            out[:, :1] = self.term.apply(frozen(np.ones(len(own), np.int8)), own, epsilon_of(batch))
            return out

        return loss


@dataclass(frozen=True)
class _Brier(_ScoreLoss):
    """The parameter scales the binary term; `many_classes` scales the loss of three or more."""

    many_classes: float = 1.0

    def of_matrix(self, batch: Batch) -> Callable[[Array, Array], Array]:
        scale = self.parameter / 2 if batch.scores.shape[1] == 2 else self.many_classes
        return lambda scores, classes: scan_probabilities(batch, scores, classes)[1] * (scale, 1)


@dataclass(frozen=True)
class _Hinge(_ScoreLoss):
    def of_matrix(self, batch: Batch) -> Callable[[Array, Array], Array]:
        def loss(scores: Array, classes: Array) -> Array:
            margin, out = np.empty(len(scores)), np.zeros((len(scores), 2))
            rivals(scores, classes, margin, np.empty(len(scores)))
            out[:, :1] = self.term.apply(frozen(np.ones(len(margin), np.int8)), frozen(margin))
            return out

        return loss


@dataclass(frozen=True)
class _ClassWeights(RowSummary):
    """A slot for each class, whose one value is the scores' precision."""

    def values(self, batch: Batch) -> RowValues:
        binary, epsilon = batch.scores.ndim == 1, epsilon_of(batch)
        slots, n_slots = (batch.positives, 2) if binary else (true_columns(batch), batch.scores.shape[1])
        return RowValues(
            lambda rows: np.full((rows.stop - rows.start, 1), epsilon), lambda row: None, 1, 1, slots, n_slots
        )


_LOG_LOSS, _CLASS_WEIGHTS = _LogLoss(_log_loss_term), _ClassWeights()
_BRIER = {
    "auto": _Brier(_brier_term, 1.0),
    True: _Brier(_brier_term, 1.0, 0.5),
    False: _Brier(_brier_term, 2.0),
}


def _mean_loss(losses: Sums, normalize: bool = True) -> Array:
    if losses.table.shape[2] > 3 and losses.totals[:, 1].any():
        report("Some rows of probabilities do not sum to one; they are scored as they are.", UserWarning)
    return (losses.means if normalize else losses.totals)[:, 0]


def _sorted_classes(labels: ArrayLike, *, quiet: bool = False) -> Array | None:
    USUAL["labels"]("labels", labels)
    if labels is None:
        return None
    given = label_list(labels)
    classes = np.unique(given)
    if len(classes) < 2:
        raise ValueError(f"labels must name two or more classes, but it has {len(classes)}.")
    if not quiet and not naming.same(classes, given):
        warn(f"labels is not sorted. The columns of scores are taken in the order {naming.preview(classes)}.")
    return classes


def greater_of(classes: Array | None, *, alone: Callable[[Any], Any] | None = None) -> Rule:
    """The greater of two classes is positive. `alone` picks it where only one label occurs."""

    def rule(found: list[Any] | None) -> Any:
        found = two_at_most(found)
        if classes is None:
            if len(found) == 2:
                return found[1]
            if alone is not None:
                return alone(found[0])
            raise ValueError(f"y_true holds only the class {found[0]!r}; name both with labels=.")
        both = classes.tolist()
        if len(both) != 2:
            raise ValueError(f"One score per row is for two classes, but labels has {len(both)}.")
        if not set(found) <= set(both):
            raise ValueError(f"y_true holds classes that are not in labels: {naming.preview(found)}.")
        return both[1]

    return rule


def _probability_batch(
    y_true: ArrayLike, y_proba: ArrayLike, weight: ArrayLike, labels: ArrayLike, y_pred: Any
) -> Batch:
    if not (isinstance(y_pred, str) and y_pred == "deprecated"):
        if y_proba is not None:
            raise ValueError("Give the probabilities once, as y_proba; y_pred is its old name.")
        warn("y_pred is the old name of y_proba, and scikit-learn 1.11 removes it.", FutureWarning)
        y_proba = y_pred
    classes = _sorted_classes(labels)
    return Batch(
        y_true, None, y_proba, weight, positive=greater_of(classes), labels=classes, names=PROBA_NAMES
    )


@define("log_loss", (_LOG_LOSS,), **_LOSS)
def _log_loss(losses: Sums, *, normalize: bool = True) -> Array:
    return _mean_loss(losses, normalize)


@_log_loss.public
def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike = None,
    labels: ArrayLike = None,
    y_pred: ArrayLike = "deprecated",
) -> float:
    """The mean negative log of the probability given to the true class.

    Args:
        y_true: One label per row, or one-hot rows.
        y_proba: The probability of the greater of two labels, or a column per class in sorted
            order. It is clipped to within its dtype's precision of 0 and 1.
        normalize: Give the mean; otherwise the sum.
        sample_weight: A weight per row.
        labels: All the classes, where `y_true` lacks some.
        y_pred: The old name of `y_proba`.
    """
    return _log_loss.score(
        _probability_batch(y_true, y_proba, sample_weight, labels, y_pred), normalize=normalize
    )


def _class_shares(classes: Sums) -> Array:
    return classes.table[:, :, -2] / classes.weight[:, None]


def _relative_loss(loss: Array, baseline: Array, classes: Sums) -> Array:
    return undefined(loss / baseline, classes.rows < 2, "The score is undefined for fewer than two rows.")


@define("normalized_entropy", (_LOG_LOSS, _CLASS_WEIGHTS), **_LOSS)
def _normalized_entropy(losses: Sums, classes: Sums) -> Array:
    shares = _class_shares(classes)
    entropy = -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1)
    return undefined(
        _mean_loss(losses) / entropy, entropy == 0, "Normalized entropy is undefined with one class."
    )


@_normalized_entropy.public
def normalized_entropy(
    y_true: ArrayLike, y_proba: ArrayLike, *, sample_weight: ArrayLike = None, labels: ArrayLike = None
) -> float:
    """The log loss over the entropy of the classes: under 1 beats predicting the base rate."""
    return _normalized_entropy.score(_probability_batch(y_true, y_proba, sample_weight, labels, "deprecated"))


@define("d2_log_loss_score", (_LOG_LOSS, _CLASS_WEIGHTS), response="probability")
def _d2_log_loss(losses: Sums, classes: Sums) -> Array:
    shares, epsilon = _class_shares(classes), classes.means
    baseline = -(shares * np.log(np.minimum(np.maximum(shares, epsilon), 1 - epsilon))).sum(axis=1)
    return 1 - _relative_loss(_mean_loss(losses), baseline, classes)


def _too_short(batch: Batch) -> bool:
    """With one row there is no second class to find, so this comes before the labels are checked."""
    if batch.n_rows == 1:
        report("The score is undefined for fewer than two rows.")
    return batch.n_rows == 1


@_d2_log_loss.public
def d2_log_loss_score(
    y_true: ArrayLike,
    y_proba: ArrayLike = None,
    *,
    sample_weight: ArrayLike = None,
    labels: ArrayLike = None,
    y_pred: ArrayLike = "deprecated",
) -> float:
    """The share of the base rates' log loss that the model removes. Arguments as for `log_loss`."""
    batch = _probability_batch(y_true, y_proba, sample_weight, labels, y_pred)
    return math.nan if _too_short(batch) else _d2_log_loss.score(batch)


def _brier_batch(
    y_true: ArrayLike, y_proba: ArrayLike, weight: ArrayLike, pos_label: Any, labels: ArrayLike
) -> Batch:
    USUAL["pos_label"]("pos_label", pos_label)

    def positive(found: list[Any] | None) -> Any:
        found = two_at_most(found)
        if pos_label is None and not is_standard(found) and not isinstance(found[0], str):
            return found[-1]
        return named_label(pos_label, must_occur=False)(found)

    batch = Batch(y_true, None, y_proba, weight, positive=positive, names=PROBA_NAMES)
    if batch.score is not None and batch.scores.ndim == 2:
        batch.labels = _sorted_classes(labels)
    return batch


@define(
    "brier_score",
    lambda options: (_BRIER[options["scale_by_half"]],),
    checks={"scale_by_half": one_of("auto") | BOOLEAN},
    **_LOSS,
)
def _brier(losses: Sums, *, scale_by_half: bool | str = "auto") -> Array:
    return _mean_loss(losses)


@_brier.public
def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    labels: ArrayLike = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared distance between the probabilities and the one-hot truth.

    Args:
        y_true: One label per row.
        y_proba: The probability of the positive class, or a column per class in sorted order.
        sample_weight: A weight per row.
        pos_label: The positive class. By default 1, or the greater of other numbers.
        labels: All the classes of a matrix `y_proba`, where `y_true` lacks some.
        scale_by_half: Halve the loss, so that it is at most 1. `"auto"` does so for two classes.
    """
    return _brier.score(
        _brier_batch(y_true, y_proba, sample_weight, pos_label, labels), scale_by_half=scale_by_half
    )


@define("d2_brier_score", (_BRIER[False], _CLASS_WEIGHTS), response="probability")
def _d2_brier(losses: Sums, classes: Sums) -> Array:
    shares = _class_shares(classes)
    return 1 - _relative_loss(_mean_loss(losses), (shares * (1 - shares)).sum(axis=1), classes)


@_d2_brier.public
def d2_brier_score(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    labels: ArrayLike = None,
) -> float:
    """The share of the base rates' Brier loss that the model removes. Arguments as for `brier_score_loss`."""
    batch = _brier_batch(y_true, y_proba, sample_weight, pos_label, labels)
    return math.nan if _too_short(batch) else _d2_brier.score(batch)


def _one_label_per_row(batch: Batch, _: Options) -> None:
    if batch.multilabel:
        raise ValueError(
            f"{batch.names.true} must have one label per row here, but its shape is {batch.true.shape}."
        )


@define(
    "hinge_loss", (_Hinge(_hinge_term),), greater_is_better=False, response="score", check=_one_label_per_row
)
def _hinge(losses: Sums) -> Array:
    return _mean_loss(losses)


def _refuse_two_columns(batch: Batch) -> None:
    if batch.score is not None and batch.scores.shape[1:] == (2,):
        raise ValueError(
            f"For two classes, {batch.names.score} must be the greater class's score alone, not two columns. "
            "If there are more classes than y_true shows, name them with labels=."
        )


@_hinge.public
def hinge_loss(
    y_true: ArrayLike, pred_decision: ArrayLike, *, labels: ArrayLike = None, sample_weight: ArrayLike = None
) -> float:
    """The mean amount by which the true class's margin falls short of 1.

    Args:
        y_true: One label per row.
        pred_decision: The margin of the greater of two labels, or a column per class in sorted order.
        labels: All the classes, where `y_true` lacks some.
        sample_weight: A weight per row.
    """
    classes = _sorted_classes(labels, quiet=True)
    positive = greater_of(classes, alone=lambda label: 1)
    batch = Batch(
        y_true,
        None,
        pred_decision,
        sample_weight,
        positive=positive,
        labels=classes,
        names=Names(score="pred_decision"),
    )
    _refuse_two_columns(batch)
    return _hinge.score(batch)


@dataclass(frozen=True)
class _TopK(RowSummary):
    """Whether each row is a hit, with the scores read as probabilities and as margins.

    A lone score outside 0 to 1 goes to the second slot, which shows that they are margins.
    """

    k: int

    def values(self, batch: Batch) -> RowValues:
        if batch.scores.ndim == 2:
            scores, classes = as_sortable(batch.scores), true_columns(batch)

            def of_matrix(rows: slice) -> Array:
                ahead = np.empty((rows.stop - rows.start, 1))
                rivals(scores[rows], classes[rows], np.empty(len(ahead)), ahead.reshape(-1))
                return np.minimum(np.maximum(self.k - ahead, 0), 1)

            return RowValues(
                of_matrix,
                lambda row: None,
                1,
                batch.scores.shape[1],
                Mapped(classes, np.int32),
                batch.scores.shape[1],
            )
        scores, positives = as_floats(batch.scores), batch.positives

        def of_one_score(rows: slice) -> Array:
            block = scores[rows][:, None]
            hits = ((block > (0.5, 0)) == positives[rows][:, None]) | (self.k > 1)
            return hits + 0.0 * block.astype(np.float64)

        outside = Mapped(scores, np.int8, lambda block: (block < 0) | (block > 1))
        return RowValues(of_one_score, lambda row: None, 2, 2, outside, 2)


@define(
    "top_k_accuracy",
    lambda options: (_TopK(options["k"]),),
    checks={"k": integer(1)},
    response="score",
    check=_one_label_per_row,
)
def _top_k(hits: Sums, *, k: int = 2, normalize: bool = True) -> Array:
    if k >= hits.table.shape[1]:
        report(f"With k={k} and {hits.table.shape[1]} classes, every row is a hit.")
    values = hits.means if normalize else hits.totals
    return values[:, -1] if hits.table[:, 1, -1].any() else values[:, 0]


@_top_k.public
def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike = None,
    labels: ArrayLike = None,
) -> float:
    """The share of rows whose true class is among the `k` with the highest scores.

    Args:
        y_true: One label per row.
        y_score: A column per class in sorted order; of tied classes the later ranks first. For two
            classes, the greater one's probability or margin.
        k: How many classes count.
        normalize: Give the share; otherwise the number.
        sample_weight: A weight per row.
        labels: All the classes, sorted, where `y_true` lacks some.
    """
    classes = _sorted_classes(labels, quiet=True)
    if classes is not None and not naming.same(classes, label_list(labels)):
        raise ValueError("labels must be distinct and sorted, like the columns of y_score.")
    batch = Batch(y_true, None, y_score, sample_weight, positive=greater_of(classes), labels=classes)
    _refuse_two_columns(batch)
    return _top_k.score(batch, k=k, normalize=normalize)
