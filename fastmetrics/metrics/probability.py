"""Losses of predicted probabilities."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.batch import Batch, Names, label_list
from fastmetrics._inputs.binary import Rule, is_standard, named_label, two_at_most
from fastmetrics._inputs.numbers import CONVERT_BELOW, as_floats
from fastmetrics._inputs.options import BOOLEAN, USUAL, one_of
from fastmetrics._kernels.elementary import log
from fastmetrics._kernels.likelihood import clipped_chance, log_likelihood
from fastmetrics._kernels.rows import probability_rows
from fastmetrics._runtime.problems import report, undefined, warn
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, ArrayLike, Blockwise, Mapped, frozen
from fastmetrics._states.scores import one_hot
from fastmetrics._states.sums import RowSummary, RowValues, Sums, Term, TermSum, sum_rows
from fastmetrics.metrics.base import define

PROBA_NAMES = Names(score="y_proba")
_EPSILON = {2: 2.0**-10, 4: 2.0**-23}
_LOSS: dict[str, Any] = {"greater_is_better": False, "response": "probability"}


@Term
def _log_loss_term(positive: float, p: float, epsilon: float) -> float:
    """Probabilities must be from 0 to 1."""
    return -log(clipped_chance(positive, p, epsilon)) if (p >= 0) & (p <= 1) else math.nan


@Term
def _brier_term(positive: float, p: float, scale: float) -> float:
    """Probabilities must be from 0 to 1."""
    return scale * (positive - p) * (positive - p) if (p >= 0) & (p <= 1) else math.nan


def epsilon_of(batch: Batch) -> float:
    """The precision of the scores as given, which is where probabilities are clipped."""
    dtype = batch.scores.dtype
    return _EPSILON.get(dtype.itemsize, 2.0**-52) if dtype.kind == "f" else 2.0**-52


def matrix_truth(batch: Batch) -> Blockwise:
    """The truth for a score matrix: each row's true column, or its 0/1 marks if it came as a matrix."""
    return one_hot(batch) if batch.multilabel else batch.classes[1]


@dataclass(frozen=True)
class ScoreLoss(TermSum):
    """A term for one score per row, and `of_matrix` for a score per class."""

    def operands(self, batch: Batch) -> tuple[Blockwise, Blockwise, float, int]:
        return batch.positives, as_floats(batch.scores), self.parameter, 1

    def describe(self, batch: Batch, row: int) -> str:
        return f"{batch.names.score} is {batch.scores[row]}"

    def of_matrix(self, batch: Batch, scores: Array, truth: Array) -> Array:
        """(rows, 2) for a block: the loss, and whether the row should sum to one and does not."""
        raise NotImplementedError

    def values(self, batch: Batch) -> RowValues:
        if batch.scores.ndim == 1:
            return super().values(batch)
        scores, truth = as_floats(batch.scores), matrix_truth(batch)
        return RowValues(
            lambda rows: self.of_matrix(batch, scores[rows], truth[rows]),
            2,
            batch.scores.shape[1],
            refuse=lambda row: self.refuse(batch, row),
        )

    def summarise(self, batch: Batch) -> Sums:
        return super().summarise(batch) if batch.scores.ndim == 1 else sum_rows(self.values(batch), batch)


def _scan(batch: Batch, scores: Array, truth: Array) -> tuple[Array, Array]:
    own, out = np.empty(len(scores)), np.empty((len(scores), 2))
    classes = truth if truth.ndim == 1 else frozen(np.zeros(len(truth), np.int32))
    probability_rows(scores, classes, math.sqrt(epsilon_of(batch)) + 1e-8, own, out)
    return frozen(own), out


@dataclass(frozen=True)
class _LogLoss(ScoreLoss):
    def operands(self, batch: Batch) -> tuple[Blockwise, Blockwise, float, int]:
        # Beside one-byte flags, LLVM would not vectorise the logarithm for AVX2.
        return Mapped(batch.positives, np.float32), as_floats(batch.scores), epsilon_of(batch), 1

    def summarise(self, batch: Batch) -> Sums:
        if batch.n_rows >= CONVERT_BELOW and batch.scores.ndim == 1 and batch.weight is batch.parts is None:
            positives, scores, epsilon = batch.positives, as_floats(batch.scores), epsilon_of(batch)
            loss = -math.fsum(
                over_blocks(
                    lambda rows: log_likelihood(positives[rows], scores[rows], epsilon),
                    batch.n_rows,
                    along=batch.true,
                )
            )
            # Products round too coarsely for the loss of a near-perfect model.
            if loss > 1e-3 * batch.n_rows:
                return Sums.of_totals(np.array([loss]), batch.n_rows)
        return super().summarise(batch)

    def of_matrix(self, batch: Batch, scores: Array, truth: Array) -> Array:
        own, out = _scan(batch, scores, truth)
        own = own if truth.ndim == 1 else scores
        losses = self.term.apply(frozen(np.ones(own.shape, np.float32)), own, epsilon_of(batch))
        out[:, 0] = losses[:, 0] if truth.ndim == 1 else np.einsum("ij,ij->i", losses, truth)
        return out


@dataclass(frozen=True)
class _Brier(ScoreLoss):
    """The parameter scales the binary term; `many_classes` scales the loss of three or more."""

    many_classes: float = 1.0

    def of_matrix(self, batch: Batch, scores: Array, truth: Array) -> Array:
        out = _scan(batch, scores, truth)[1]
        if truth.ndim == 2:
            out[:, 0] = self.term.apply(truth, scores, 1.0).sum(axis=1)
        out[:, 0] *= self.parameter / 2 if scores.shape[1] == 2 else self.many_classes
        return out


@dataclass(frozen=True)
class _ClassWeights(RowSummary):
    """Sums the scores' precision in a slot for each class; or, for a 0/1 matrix, beside its columns."""

    def values(self, batch: Batch) -> RowValues:
        def precision(rows: slice) -> Array:
            return np.full((rows.stop - rows.start, 1), epsilon_of(batch))

        if batch.scores.ndim == 1:
            return RowValues(precision, slots=batch.positives, n_slots=2)
        truth, width = matrix_truth(batch), batch.scores.shape[1]
        if not batch.multilabel:
            return RowValues(precision, slots=truth, n_slots=width)
        return RowValues(lambda rows: np.hstack([precision(rows), truth[rows]]), width + 1, width)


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


def sorted_classes(labels: ArrayLike, *, quiet: bool = False) -> Array | None:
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
    classes = sorted_classes(labels)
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
        y_true: One label per row, or a 0/1 matrix; every marked class adds to the loss.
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
    slotted = classes.table.shape[1] > 1
    return (classes.table[:, :, -2] if slotted else classes.totals[:, 1:]) / classes.weight[:, None]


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
    shares, epsilon = _class_shares(classes), classes.means[:, :1]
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
        batch.labels = sorted_classes(labels)
    return batch


@define(
    "brier_score",
    lambda options: (_BRIER[options["scale_by_half"]],),
    checks={"scale_by_half": one_of("auto") | BOOLEAN},
    defaults_to_greater=True,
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


@define("d2_brier_score", (_BRIER[False], _CLASS_WEIGHTS), response="probability", defaults_to_greater=True)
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
