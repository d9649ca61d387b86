"""Many metrics in one call."""

from typing import Any

from fastmetrics._runtime.types import ArrayLike
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.prepare import prepare
from fastmetrics.evaluation.result import Result
from fastmetrics.evaluation.spec import Metrics


def evaluate(
    metrics: Metrics,
    y_true: ArrayLike,
    *,
    y_pred: ArrayLike = None,
    y_score: ArrayLike = None,
    sample_weight: ArrayLike = None,
    query: ArrayLike = None,
    by: ArrayLike = None,
    labels: ArrayLike = None,
    pos_label: Any = None,
    item: ArrayLike = None,
    data: Any = None,
    nan_policy: str = "raise",
    **rules: Any,
) -> Result:
    """Compute several metrics, checking the input once and sharing what they have in common.

    Args:
        metrics: Names such as `"f1_macro"` and `"ndcg@10"`, results of `metric`, or a dict of them.
        y_true: The labels, targets or relevance.
        y_pred: Predicted labels or values.
        y_score: Scores or probabilities: the positive class's, or a column per class in sorted order.
        sample_weight: A weight per row. For ranking metrics it must be constant within a query.
        query: Each row's query id, for ranking metrics.
        by: A column of group keys, or several; each metric is then computed for each group.
        labels: The labels of the confusion matrix and of averages, and the classes of `y_score`.
        pos_label: The positive class; needed unless the labels are 0/1, -1/1 or bools.
        item: Each row's item id, to refuse duplicates within a query and to break ties.
        data: A data frame, table or dict; the other arguments may then be its column names.
        nan_policy: `"omit"` drops rows with a null or NaN, rather than refusing them.
        rules: For ranking metrics: `convention`, `gain`, `ties`, `empty`, `min_relevance`,
            `precision_denominator` and `map_denominator`.
    """
    plan = Plan(metrics, labels, pos_label, **rules)
    given = {
        "y_true": y_true,
        "y_pred": y_pred,
        "y_score": y_score,
        "sample_weight": sample_weight,
        "query": query,
        "item": item,
    }
    batch, groups, n_omitted, _ = prepare(plan, given, by, data, nan_policy)
    return Result(plan, plan.summarise(batch), groups, batch.n_rows, n_omitted)
