"""Pictures of a classifier, with matplotlib. Each function returns the axes that it drew on.

Curves are thinned to a few thousand points, whatever the number of rows. To overlay models, pass
the same `ax` and a `label` for each.
"""

from typing import Any

from fastmetrics._ordering.scores import SortedScores
from fastmetrics._runtime.types import ArrayLike
from fastmetrics._states.base import proved
from fastmetrics._states.scores import SCORE_ORDER
from fastmetrics.evaluation import plots
from fastmetrics.evaluation.evaluate import evaluate
from fastmetrics.evaluation.spec import metric
from fastmetrics.metrics.calibration import calibration_table
from fastmetrics.metrics.curves import curve_batch

__all__ = ["calibration", "confusion_matrix", "precision_recall", "roc"]


def _order(y_true: ArrayLike, y_score: ArrayLike, pos_label: Any, weight: ArrayLike) -> SortedScores:
    return proved(SCORE_ORDER.summarise, curve_batch(y_true, y_score, pos_label, weight)).order


def roc(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    label: Any = None,
    ax: Any = None,
) -> Any:
    """The ROC curve, with its area in the legend."""
    return plots.draw_roc(_order(y_true, y_score, pos_label, sample_weight), label, ax)


def precision_recall(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    label: Any = None,
    ax: Any = None,
) -> Any:
    """The precision-recall curve, with the average precision in the legend."""
    return plots.draw_precision_recall(_order(y_true, y_score, pos_label, sample_weight), label, ax)


def calibration(
    y_true: ArrayLike, y_proba: ArrayLike, *, label: Any = None, ax: Any = None, **options: Any
) -> Any:
    """The share of positives against the predicted probability. The options are `calibration_table`'s."""
    return plots.draw_calibration(calibration_table(y_true, y_proba, **options), label, ax)


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    sample_weight: ArrayLike = None,
    normalize: str | None = None,
    ax: Any = None,
) -> Any:
    """The confusion matrix as a heat map."""
    spec = metric("confusion_matrix", normalize=normalize)
    result: Any = evaluate(spec, y_true, y_pred=y_pred, labels=labels, sample_weight=sample_weight)
    return plots.draw_confusion(result[spec], result.labels, ax)
