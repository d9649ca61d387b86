"""The confusion matrix, and the metrics that read it as a whole."""

import math
from numbers import Real
from typing import Any

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.batch import Batch, Names, label_list
from fastmetrics._inputs.options import NAN, USUAL, Check, number, one_of
from fastmetrics._runtime.problems import check_table_size, report, undefined
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.counting import PAIRS, TALLIES
from fastmetrics._states.sums import per_weight
from fastmetrics._states.tables import Pairs, Tallies
from fastmetrics.metrics.base import Trials, define, takes_dask

Counts = Pairs | Tallies


class CountOverflowError(OverflowError, ValueError):
    """Integer weights add up to more than a 64-bit count can hold."""


def _axis_places(pairs: Pairs, labels: ArrayLike, true_name: str = "y_true") -> tuple[Array, int]:
    """Each label's place among those asked for, or -1, and how many were asked for."""
    if labels is None:
        return np.arange(len(pairs.labels)), len(pairs.labels)
    wanted = label_list(labels)
    if not len(wanted):
        raise ValueError("labels is empty; name at least one label.")
    codes = naming.find(pairs.labels, wanted, "labels and the data")
    places = np.full(len(pairs.labels), -1)
    places[codes[codes >= 0]] = np.flatnonzero(codes >= 0)
    if places[pairs.cells[1]].max() < 0:
        raise ValueError(f"None of the labels asked for ({naming.preview(wanted)}) occurs in {true_name}.")
    return places, len(wanted)


def _dense(pairs: Pairs, labels: ArrayLike) -> Array:
    places, size = (None, len(pairs.labels)) if labels is None else _axis_places(pairs, labels)
    check_table_size(pairs.n_parts * size * size, f"A confusion matrix of {size:,} labels")
    matrix = np.zeros((pairs.n_parts, size, size), pairs.counts.dtype)
    if places is None:
        matrix.reshape(-1)[pairs.keys] = pairs.counts
    else:
        parts, true, pred = pairs.cells
        kept = (places[true] >= 0) & (places[pred] >= 0)
        matrix[parts[kept], places[true[kept]], places[pred[kept]]] = pairs.counts[kept]
    return matrix


@define("confusion_matrix", (PAIRS,), checks={"normalize": one_of("true", "pred", "all", None)})
def _confusion_matrix(pairs: Pairs, *, labels: ArrayLike = None, normalize: str | None = None) -> Array:
    matrix = _dense(pairs, labels)
    if matrix.shape[1] == 1:
        report(
            "There is only one label, so the confusion matrix is 1 x 1. Name the others with labels=.",
            UserWarning,
        )
    if normalize is not None:
        totals = matrix.sum(axis={"true": 2, "pred": 1, "all": (1, 2)}[normalize], keepdims=True)  # type: ignore[call-overload]
        return np.divide(matrix, totals, out=np.zeros(matrix.shape), where=totals != 0)
    if pairs.whole and matrix.dtype.kind == "f":
        raise CountOverflowError("The integer weights add up to more than 2**63; pass them as floats.")
    return matrix


@_confusion_matrix.public
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    sample_weight: ArrayLike = None,
    normalize: str | None = None,
) -> Array:
    """Count each pair of labels: row `i`, column `j` is how often label `i` was predicted as `j`.

    Args:
        y_true: One label per row.
        y_pred: One predicted label per row.
        labels: The labels of the axes, in order; rows with others are left out. By default, all
            that occur, sorted.
        sample_weight: A weight per row. The counts are integers unless the weights are floats.
        normalize: Divide by the totals of each `"true"` row, each `"pred"` column, or `"all"`.
    """
    return _confusion_matrix.score(
        Batch(y_true, y_pred, weight=sample_weight), labels=labels, normalize=normalize
    )


def _share_of_rows(side: int) -> dict[str, Any]:
    """The facts of the share of rows that are right (side 0) or wrong (side 1)."""

    def trials(counts: Counts, *, normalize: bool) -> Trials | None:
        sides = counts.tallies.right_and_wrong()
        return Trials(sides[side], np.add(*sides)) if normalize else None

    return {"trials": trials, "test": lambda options: "mcnemar" if options["normalize"] else None}


@define("accuracy", (TALLIES,), **_share_of_rows(0))
def _accuracy(counts: Counts, *, normalize: bool = True) -> Array:
    right, wrong = counts.tallies.right_and_wrong()
    return per_weight(right, right + wrong) if normalize else right.astype(float)


@_accuracy.public
def accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike = None
) -> float:
    """The share of rows predicted right, or without `normalize` their number.

    A multilabel row is right only if all its labels are.
    """
    return _accuracy.score(Batch(y_true, y_pred, weight=sample_weight), normalize=normalize)


@define("zero_one_loss", (TALLIES,), greater_is_better=False, **_share_of_rows(1))
def _zero_one(counts: Counts, *, normalize: bool = True) -> Array:
    right, wrong = counts.tallies.right_and_wrong()
    return per_weight(wrong, right + wrong) if normalize else wrong.astype(float)


@_zero_one.public
def zero_one_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike = None
) -> float:
    """The share of rows predicted wrong, or without `normalize` their number."""
    return _zero_one.score(Batch(y_true, y_pred, weight=sample_weight), normalize=normalize)


@_zero_one.variant("error_rate").public
def error_rate(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None) -> float:
    """The share of rows predicted wrong: one minus the accuracy."""
    return zero_one_loss(y_true, y_pred, sample_weight=sample_weight)


@define("hamming_loss", (TALLIES,), greater_is_better=False)
def _hamming(counts: Counts) -> Array:
    tallies = counts.tallies
    if not tallies.multilabel:
        return _zero_one.formula(tallies)
    outcomes = tallies.present()
    return per_weight(
        outcomes.total(outcomes.misses + outcomes.alarms), np.add(*tallies.right_and_wrong())
    ) / len(tallies.labels)


@_hamming.public
def hamming_loss(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None) -> float:
    """The share of labels predicted wrong, counting each cell of a multilabel matrix."""
    return _hamming.score(Batch(y_true, y_pred, weight=sample_weight))


@define("balanced_accuracy", (TALLIES,), check=Batch.require_one_label_per_row)
def _balanced_accuracy(counts: Counts, *, adjusted: bool = False) -> Array:
    outcomes = counts.tallies.present()
    if len(counts.labels) == 1:
        report("There is only one label, so the balanced accuracy is trivially 1.", UserWarning)
    support = outcomes.hits + outcomes.misses
    occurs = support != 0
    if np.count_nonzero(occurs) < len(occurs):
        report("y_pred has classes that y_true lacks; the balanced accuracy leaves them out.", UserWarning)
    n_classes = outcomes.total(occurs)
    recall = outcomes.total(np.where(occurs, outcomes.hits / support, 0)) / n_classes
    return (recall - 1 / n_classes) / (1 - 1 / n_classes) if adjusted else recall


@_balanced_accuracy.public
def balanced_accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None, adjusted: bool = False
) -> float:
    """The mean recall of the true classes. `adjusted` rescales it so that guessing scores 0."""
    return _balanced_accuracy.score(Batch(y_true, y_pred, weight=sample_weight), adjusted=adjusted)


@define("matthews_corrcoef", (TALLIES,), check=Batch.require_one_label_per_row)
def _matthews(counts: Counts) -> Array:
    outcomes = counts.tallies.present()
    if len(counts.labels) == 1:
        report("There is only one label, so the correlation counts as 0.", UserWarning)
    # Shares rather than counts, whose products can overflow.
    scale = outcomes.total(outcomes.hits + outcomes.misses)[outcomes.parts]
    hits, misses, alarms = outcomes.hits / scale, outcomes.misses / scale, outcomes.alarms / scale
    true, pred = hits + misses, hits + alarms
    not_true, not_pred = (outcomes.total(shares)[outcomes.parts] - shares for shares in (true, pred))
    spread = np.sqrt(outcomes.total(true * not_true) * outcomes.total(pred * not_pred))
    return np.where(spread == 0, 0, outcomes.total(hits * not_pred - misses * pred) / spread)


@_matthews.public
def matthews_corrcoef(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None) -> float:
    """The correlation of true and predicted classes, from -1 to 1; 0 if either is constant."""
    return _matthews.score(Batch(y_true, y_pred, weight=sample_weight))


def _chance_distance(tallies: Tallies, places: Array, power: int) -> Array:
    """The sum of `true[i] * pred[j] * |i - j| ** power` over all pairs of labels, in linear time."""
    position = places[tallies.keys % len(places)]
    outcomes = tallies.present()
    order = np.lexsort((position, outcomes.parts))
    position = position[order].astype(float)
    true, pred = (
        (outcomes.hits + wrong)[order].astype(float) for wrong in (outcomes.misses, outcomes.alarms)
    )
    parts, total = outcomes.parts, outcomes.total
    first = parts.searchsorted(parts)
    if power == 2:
        # About a label that has weight, so that a single label gives exactly zero.
        anchor = np.zeros(tallies.n_parts)
        anchor[parts[true != 0]] = position[true != 0]
        offset = position - anchor[parts]
        return (
            total(true * offset**2) * total(pred)
            + total(true) * total(pred * offset**2)
            - 2 * total(true * offset) * total(pred * offset)
        )
    # Each gap between neighbouring labels is crossed by the pairs with one label on either side.
    true_below, pred_below = (x.cumsum() - x - (x.cumsum() - x)[first] for x in (true, pred))
    crossing = true_below * (total(pred)[parts] - pred_below) + pred_below * (total(true)[parts] - true_below)
    crossing[total((true != 0) | (pred != 0))[parts] < 2] = 0
    return total(crossing * np.diff(position, prepend=0))


@define(
    "cohen_kappa",
    lambda options: (TALLIES if options["weights"] is None and options["labels"] is None else PAIRS,),
    checks={"weights": one_of("linear", "quadratic", None), "replace_undefined_by": number(-1, 1) | NAN},
    check=Batch.require_one_label_per_row,
)
def _kappa(
    counts: Counts,
    *,
    labels: ArrayLike = None,
    weights: str | None = None,
    replace_undefined_by: float = math.nan,
) -> Array:
    tallies = counts.tallies
    if isinstance(counts, Pairs) and (labels is not None or weights is not None):
        places, _ = _axis_places(counts, labels, "y1")
        parts, true, pred = counts.cells
        kept = counts.counts * ((places[true] >= 0) & (places[pred] >= 0))
        tallies = counts.margins(kept)
    outcomes = tallies.present()
    support, predicted = (outcomes.hits + wrong * 1.0 for wrong in (outcomes.misses, outcomes.alarms))
    if weights is None:
        observed = outcomes.total(outcomes.misses)
        chance = outcomes.total(support * (outcomes.total(predicted)[outcomes.parts] - predicted))
    else:
        power = 1 if weights == "linear" else 2
        observed = np.bincount(
            parts, kept * np.abs(places[true] - places[pred]) ** float(power), counts.n_parts
        )
        chance = _chance_distance(tallies, places, power)
    if np.count_nonzero(chance) < len(chance):
        report(
            f"Cohen's kappa is undefined with fewer than two labels, and counts as {replace_undefined_by}."
        )
    return np.where(chance == 0, replace_undefined_by, 1 - observed * outcomes.total(support) / chance)


@_kappa.public
def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: ArrayLike = None,
    weights: str | None = None,
    sample_weight: ArrayLike = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """How much two raters agree beyond chance: 1 is always, 0 is as often as chance would.

    Args:
        y1: The first rater's labels.
        y2: The second rater's labels.
        labels: The labels that count, in order. By default, all that occur, sorted.
        weights: Charge a disagreement by the `"linear"` or `"quadratic"` distance of its labels.
        sample_weight: A weight per row.
        replace_undefined_by: The result when there are fewer than two labels.
    """
    batch = Batch(y1, y2, weight=sample_weight, names=Names("y1", "y2"))
    return _kappa.score(batch, labels=labels, weights=weights, replace_undefined_by=replace_undefined_by)


def _is_replacement(value: Any) -> bool:
    if isinstance(value, dict):
        return (number(1) | NAN).passes(value.get("LR+")) and (number(0, 1) | NAN).passes(value.get("LR-"))
    return isinstance(value, Real) and (value == 1 or math.isnan(value))


def _likelihood_ratio(pairs: Pairs, key: str, labels: ArrayLike, pos_label: Any, replacement: Any) -> Array:
    if len(pairs.labels) > 2:
        raise ValueError("Likelihood ratios need two classes, but the input is multiclass.")
    if pos_label is not None:
        others = [label for label in pairs.labels.tolist() if label != pos_label]
        tallies = pairs.tallies
        codes = naming.find(pairs.labels, np.array([*others, pos_label]), "pos_label and the data")
        negative, positive = (
            tallies.select(codes[:1] if others else np.array([-1])),
            tallies.select(codes[-1:]),
        )
        tn, fp, fn, tp = negative.hits, negative.misses, positive.misses, positive.hits
    else:
        matrix = _dense(pairs, labels)
        if matrix.shape[1] != 2:
            raise ValueError("Likelihood ratios need two labels; name both with labels=[negative, positive].")
        tn, fp, fn, tp = matrix.reshape(-1, 4).T
    among_positives, among_negatives = (tp, fp) if key == "LR+" else (fn, tn)
    ratio = among_positives / (tp + fn) * ((tn + fp) / among_negatives)
    ratio = undefined(ratio, tp + fn == 0, f"{key} is undefined where y_true has no positive.")
    fill = replacement[key] if isinstance(replacement, dict) else replacement
    if np.count_nonzero(among_negatives) < len(ratio):
        report(
            f"{key} is undefined where there is no "
            f"{'false positive' if key == 'LR+' else 'true negative'}, and counts as {fill}."
        )
    return np.where(among_negatives == 0, fill, ratio)


_RATIO_FACTS: dict[str, Any] = {
    "checks": {
        "replace_undefined_by": Check(
            _is_replacement, "NaN, 1, or a dict with 'LR+' (1 or more) and 'LR-' (0 to 1)"
        )
    },
    "binary": lambda options: True,
}


@define("positive_likelihood_ratio", (PAIRS,), **_RATIO_FACTS)
def _positive_ratio(pairs: Pairs, *, pos_label: Any = None, replace_undefined_by: Any = math.nan) -> Array:
    return _likelihood_ratio(pairs, "LR+", None, pos_label, replace_undefined_by)


@define("negative_likelihood_ratio", (PAIRS,), greater_is_better=False, **_RATIO_FACTS)
def _negative_ratio(pairs: Pairs, *, pos_label: Any = None, replace_undefined_by: Any = math.nan) -> Array:
    return _likelihood_ratio(pairs, "LR-", None, pos_label, replace_undefined_by)


@takes_dask
def class_likelihood_ratios(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    sample_weight: ArrayLike = None,
    replace_undefined_by: float | dict[str, float] = np.nan,
) -> tuple[float, float]:
    """How a positive and a negative prediction each multiply the odds of being positive.

    Args:
        y_true: One of two labels per row.
        y_pred: The predicted labels.
        labels: The negative and then the positive label. By default, the greater is positive.
        sample_weight: A weight per row.
        replace_undefined_by: The value of a ratio that divides by zero: NaN, 1, or a dict with the
            keys `"LR+"` and `"LR-"`.
    """
    USUAL["labels"]("labels", labels)
    options = _positive_ratio.configure({"replace_undefined_by": replace_undefined_by})
    (pairs,) = _positive_ratio.states(Batch(y_true, y_pred, weight=sample_weight), options)
    with np.errstate(all="ignore"):
        positive, negative = (
            _likelihood_ratio(pairs, key, labels, None, replace_undefined_by) for key in ("LR+", "LR-")
        )
    return float(positive[0]), float(negative[0])
