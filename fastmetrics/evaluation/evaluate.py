"""Many metrics in one call."""

from typing import Any

from fastmetrics._inputs.options import BOOLEAN
from fastmetrics._runtime.types import ArrayLike
from fastmetrics.evaluation.baseline import baseline_values
from fastmetrics.evaluation.intervals import IntervalRequest, intervals
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.prepare import columns_of, prepare
from fastmetrics.evaluation.result import Result
from fastmetrics.evaluation.spec import Metrics


def evaluate(
    metrics: Metrics,
    y_true: ArrayLike = None,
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
    ci: float | None = None,
    ci_method: str = "auto",
    n_resamples: int = 1000,
    cluster: ArrayLike = None,
    random_state: Any = 0,
    baseline: bool = False,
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
        ci: A confidence level, such as 0.95, to fill the result's `ci` and `se`.
        ci_method: `"bootstrap"`, `"delong"` (binary ROC AUC) or `"wilson"` (shares of rows). `"auto"`
            takes a closed form where there is one and there are no weights or clusters.
        n_resamples: The number of bootstrap replicates.
        cluster: An id per row, such as the user. Rows that share one are resampled together.
        random_state: The bootstrap's seed or generator; None for a fresh one.
        baseline: Also score the best constant predictor, into the result's `baseline`.
        rules: For ranking metrics: `convention`, `gain`, `ties`, `empty`, `min_relevance`,
            `precision_denominator` and `map_denominator`.
    """
    plan = Plan(metrics, labels, pos_label, **rules)
    given = columns_of(y_true, y_pred, y_score, sample_weight, query, item, cluster=cluster)
    wanted = IntervalRequest.checked(plan, ci, ci_method, n_resamples, random_state, cluster)
    BOOLEAN("baseline", baseline)
    batch, groups, n_omitted, extras = prepare(plan, given, by, data, nan_policy)
    states = plan.summarise(batch)
    result = Result(plan, states, groups, batch.n_rows, n_omitted)
    if wanted is not None:
        result.add_intervals(intervals(plan, batch, states, result.by_part, extras.get("cluster"), wanted))
    if baseline:
        result.add_baseline(baseline_values(plan, batch))
    return result
