"""Precision, recall, F-scores and the other rates that are counted per label and then averaged."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.batch import Batch, label_list
from fastmetrics._inputs.options import USUAL, Check, one_of
from fastmetrics._kernels.sums import divide
from fastmetrics._runtime.problems import report, warn
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.base import Summary
from fastmetrics._states.counting import TALLIES, match_rows
from fastmetrics._states.sums import RowSummary, RowValues, Sums
from fastmetrics._states.tables import Outcomes, Pairs, Tallies
from fastmetrics.metrics.base import Metric, Options, Trials, define

Label = int | float | bool | str
AVERAGES = ("micro", "macro", "weighted", "samples")
_AVERAGE = one_of("binary", *AVERAGES, None)
_DEFAULTS = {"labels": None, "pos_label": 1, "average": "binary", "zero_division": "warn"}


class Rate(NamedTuple):
    """`fraction(hits, misses, alarms, beta)` gives a numerator and a denominator.

    A rate `of_negatives` counts the rows outside each label: its hits are the true negatives.
    """

    title: str
    empty_when: str
    fraction: Callable[[Array, Array, Array, float], tuple[Array, Array]]
    of_negatives: bool = False


def _f_fraction(hits: Array, misses: Array, alarms: Array, beta: float) -> tuple[Array, Array]:
    if beta == math.inf:
        return hits, hits + misses
    if beta == 1:
        return hits, hits + (misses + alarms) / 2
    scaled_hits = (1.0 + beta * beta) * hits
    return scaled_hits, scaled_hits + float(beta * beta) * misses + alarms


PRECISION = Rate("Precision", "nothing was predicted", lambda hits, misses, alarms, _: (hits, hits + alarms))
RECALL = Rate("Recall", "nothing is true", lambda hits, misses, alarms, _: (hits, hits + misses))
F_SCORE = Rate("The F-score", "nothing is true or predicted", _f_fraction)
JACCARD = Rate(
    "The Jaccard index", F_SCORE.empty_when, lambda hits, misses, alarms, _: (hits, hits + misses + alarms)
)
SPECIFICITY = Rate("Specificity", "there is no negative", RECALL.fraction, of_negatives=True)
NPV = Rate(
    "The negative predictive value", "no negative was predicted", PRECISION.fraction, of_negatives=True
)


def _column_codes(labels: ArrayLike, n_columns: int) -> Array:
    codes = label_list(labels)
    if len(codes) and (
        codes.dtype.kind not in "iuf" or codes.min() < 0 or codes.max() >= n_columns or (codes % 1).any()
    ):
        raise ValueError(f"For multilabel input, labels must be column numbers from 0 to {n_columns - 1}.")
    return codes.astype(np.int64)


def label_codes(tallies: Tallies, labels: ArrayLike) -> Array:
    """The code of each label asked for, or -1; all the codes if none is asked for."""
    if labels is None:
        return np.arange(len(tallies.labels))
    if tallies.multilabel:
        return _column_codes(labels, len(tallies.labels))
    return naming.find(tallies.labels, label_list(labels), "labels and the data")


def positive_outcomes(tallies: Tallies, pos_label: Any) -> Outcomes:
    if tallies.multilabel or len(tallies.labels) > 2:
        kind = "multilabel" if tallies.multilabel else "multiclass"
        raise ValueError(
            f"average='binary' needs two classes, but the input is {kind}. "
            "Choose 'macro', 'micro', 'weighted' or None."
        )
    found = tallies.labels.tolist()
    if pos_label not in found and len(found) == 2:
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels: {naming.preview(found)}.")
    return tallies.select(np.array([found.index(pos_label) if pos_label in found else -1]))


def true_negatives(tallies: Tallies, outcomes: Outcomes) -> Array:
    right, wrong = tallies.right_and_wrong()
    total = (right + wrong)[outcomes.parts]
    rest = total - (outcomes.hits + outcomes.misses + outcomes.alarms)
    if tallies.counts.dtype.kind != "f":
        return rest.astype(np.int64)
    # What rounding leaves of an empty count must not pass for a denominator.
    return np.where(np.abs(rest) < 1e-13 * np.abs(total), 0, rest)


def _oriented(rate: Rate, tallies: Tallies, outcomes: Outcomes) -> Outcomes:
    if not rate.of_negatives:
        return outcomes
    return outcomes._replace(
        hits=true_negatives(tallies, outcomes), misses=outcomes.alarms, alarms=outcomes.misses
    )


def _trials(
    rate: Rate, state: Any, *, average: str | None, pos_label: Any, beta: float = 1.0, **_: Any
) -> Trials | None:
    if average != "binary" or beta != 1:
        return None
    counts = _oriented(rate, state.tallies, positive_outcomes(state.tallies, pos_label))[2:]
    if rate is F_SCORE:
        return Trials(*JACCARD.fraction(*counts, beta), lambda jaccard: 2 * jaccard / (1 + jaccard))
    return Trials(*rate.fraction(*counts, beta))


def _ratio(numerator: Array, denominator: Array, fill: float) -> tuple[Array, bool]:
    out = np.empty(len(numerator))
    return out, divide(numerator.astype(np.float64), denominator.astype(np.float64, copy=False), fill, out)


def _report_empty(rate: Rate, unit: str) -> None:
    report(
        f"{rate.title} is 0/0 for a {unit} where {rate.empty_when}, and counts as 0. Set zero_division to "
        f"choose."
    )


def _mean(outcomes: Outcomes, values: Array, weights: Array | None, skip_nan: bool) -> Array:
    counted = ~np.isnan(values) if skip_nan else None
    values = values if counted is None else np.where(counted, values, 0)
    plain = outcomes.total(values) / outcomes.total(counted)
    if weights is None:
        return plain
    total = outcomes.total(weights if counted is None else weights * counted)
    return np.where(total == 0, plain, outcomes.total(values * weights) / total)


def rate_of(
    rate: Rate,
    state: Pairs | Tallies | Sums,
    *,
    labels: ArrayLike,
    pos_label: Any,
    average: str | None,
    zero_division: Any,
    beta: float = 1.0,
) -> Array:
    """The rate for each part, or with `average=None` for each part and label."""
    fill = 0.0 if zero_division == "warn" else float(zero_division)
    if isinstance(state, Sums):
        defined, empty = state.totals.T
        if zero_division == "warn" and empty.any():
            _report_empty(rate, "sample")
        return (
            defined / (state.weight - empty) if math.isnan(fill) else (defined + fill * empty) / state.weight
        )

    tallies = state.tallies
    if average == "binary":
        outcomes = positive_outcomes(tallies, pos_label)
    elif labels is None and average is not None:
        outcomes = tallies.present()
    else:
        outcomes = tallies.select(label_codes(tallies, labels))
    support = outcomes.hits + outcomes.misses if average == "weighted" else None
    outcomes = _oriented(rate, tallies, outcomes)
    if average == "micro":
        outcomes = outcomes.pooled()
    values, any_empty = _ratio(*rate.fraction(*outcomes[2:], beta), fill)
    if any_empty and zero_division == "warn":
        _report_empty(rate, "label")
    if average is None:
        return values.reshape(outcomes.n_parts, -1)
    return values if average in ("binary", "micro") else _mean(outcomes, values, support, math.isnan(fill))


def chosen_columns(batch: Batch, labels: ArrayLike) -> tuple[Array | None, int]:
    """Which columns of a multilabel matrix count, or None for all, and how many do."""
    if not batch.multilabel:
        raise ValueError("A value per sample needs multilabel input, a matrix of 0 and 1.")
    n_labels = batch.true_indicators.shape[1]
    if labels is None:
        return None, n_labels
    chosen = np.isin(np.arange(n_labels), _column_codes(labels, n_labels))
    return chosen, int(chosen.sum())


@dataclass(frozen=True)
class _PerSample(RowSummary):
    """Each multilabel row's own rate, and whether that is 0/0."""

    rate: Rate
    beta: float
    labels: tuple[Any, ...] | None

    def values(self, batch: Batch) -> RowValues:
        chosen, n_labels = chosen_columns(batch, self.labels)

        def compute(rows: slice) -> Array:
            hits, misses, alarms = match_rows(batch, rows, chosen=chosen).T
            if self.rate.of_negatives:
                hits, misses, alarms = (n_labels - hits - misses - alarms, alarms, misses)
            numerator, denominator = self.rate.fraction(hits, misses, alarms, self.beta)
            out = np.empty((len(hits), 2))
            out[:, 0], out[:, 1] = _ratio(numerator, denominator, 0.0)[0], denominator == 0
            return out

        return RowValues(compute, 2, batch.true_indicators.row_cost + batch.pred_indicators.row_cost)


def summary_for(rate: Rate, options: Options) -> Summary:
    if options["average"] != "samples":
        return TALLIES
    labels = options["labels"]
    return _PerSample(
        rate, options.get("beta", 1.0), None if labels is None else tuple(label_list(labels).tolist())
    )


def _warn_of_unused_pos_label(_: Batch, options: Options) -> None:
    if options["average"] != "binary" and options["pos_label"] not in (None, 1):
        warn(
            f"pos_label={options['pos_label']!r} has no effect with average={options['average']!r}. "
            "To score one class, pass labels=[that class]."
        )


def _define(name: str, rate: Rate, *required: str, **checks: Check) -> Metric:
    metric = define(
        name,
        lambda options: (summary_for(rate, options),),
        option_names=(*_DEFAULTS, *required),
        defaults=_DEFAULTS,
        checks={"average": _AVERAGE, **checks},
        binary=lambda options: options["average"] == "binary",
        check=_warn_of_unused_pos_label,
        trials=functools.partial(_trials, rate),
    )(lambda state, **options: rate_of(rate, state, **options))
    for average in AVERAGES:
        metric.variant(f"{name}_{average}", average=average)
    return metric


_precision = _define("precision", PRECISION)
_recall = _define("recall", RECALL)
_f1 = _define("f1", F_SCORE)
_fbeta = _define("fbeta", F_SCORE, "beta")
_jaccard = _define(
    "jaccard",
    JACCARD,
    zero_division=Check(
        lambda value: USUAL["zero_division"].passes(value) and value in ("warn", 0, 1), "'warn', 0 or 1"
    ),
)
_specificity = _define("specificity", SPECIFICITY)
_npv = _define("negative_predictive_value", NPV)


@_precision.public
def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of predicted positives that are right: `tp / (tp + fp)`.

    Args:
        y_true: One label per row, or a dense or sparse multilabel matrix.
        y_pred: The predictions, in the same form.
        labels: The labels to score, in order. By default, all that occur.
        pos_label: The class that `average="binary"` scores.
        average: `"binary"`; `"micro"` pools the labels' counts; `"macro"` takes the mean over
            labels, `"weighted"` weighs them by support; `"samples"` takes the mean over multilabel
            rows; None gives an array with a value per label.
        sample_weight: A weight per row.
        zero_division: The value of 0/0: 0, 1, NaN (left out of means), or `"warn"` for 0 with a warning.
    """
    return _precision.score(
        Batch(y_true, y_pred, weight=sample_weight),
        labels=labels,
        pos_label=pos_label,
        average=average,
        zero_division=zero_division,
    )


@_recall.public
def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of true positives that were found: `tp / (tp + fn)`.

    The options are those of `precision_score`.
    """
    return _recall.score(
        Batch(y_true, y_pred, weight=sample_weight),
        labels=labels,
        pos_label=pos_label,
        average=average,
        zero_division=zero_division,
    )


@_f1.public
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: str | float = "warn",
) -> Any:
    """The harmonic mean of precision and recall: `2 tp / (2 tp + fp + fn)`.

    The options are those of `precision_score`.
    """
    return _f1.score(
        Batch(y_true, y_pred, weight=sample_weight),
        labels=labels,
        pos_label=pos_label,
        average=average,
        zero_division=zero_division,
    )


@_fbeta.public
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: str | float = "warn",
) -> Any:
    """The F-score that cares `beta` times as much for recall as for precision.

    The other options are those of `precision_score`.
    """
    return _fbeta.score(
        Batch(y_true, y_pred, weight=sample_weight),
        beta=beta,
        labels=labels,
        pos_label=pos_label,
        average=average,
        zero_division=zero_division,
    )


@_jaccard.public
def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: str | float = "warn",
) -> Any:
    """Intersection over union: `tp / (tp + fp + fn)`.

    The options are those of `precision_score`.
    """
    return _jaccard.score(
        Batch(y_true, y_pred, weight=sample_weight),
        labels=labels,
        pos_label=pos_label,
        average=average,
        zero_division=zero_division,
    )


@_specificity.public
def specificity_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of true negatives that were found: `tn / (tn + fp)`.

    The options are those of `precision_score`.
    """
    return _specificity.score(
        Batch(y_true, y_pred, weight=sample_weight),
        labels=labels,
        pos_label=pos_label,
        average=average,
        zero_division=zero_division,
    )


@_npv.public
def negative_predictive_value(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of predicted negatives that are right: `tn / (tn + fn)`.

    The options are those of `precision_score`.
    """
    return _npv.score(
        Batch(y_true, y_pred, weight=sample_weight),
        labels=labels,
        pos_label=pos_label,
        average=average,
        zero_division=zero_division,
    )
