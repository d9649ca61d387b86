"""Many metrics in one call."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics._inputs.containers import is_dask
from fastmetrics._inputs.options import BOOLEAN
from fastmetrics._inputs.paths import is_path
from fastmetrics._inputs.queries import Queries
from fastmetrics._runtime.problems import renumbering
from fastmetrics._runtime.scratch import Budget
from fastmetrics._runtime.types import ArrayLike
from fastmetrics.evaluation.from_files import evaluate_files
from fastmetrics.evaluation.intervals import IntervalRequest
from fastmetrics.evaluation.plan import plan_for
from fastmetrics.evaluation.prepare import columns_of, gather
from fastmetrics.evaluation.result import Result
from fastmetrics.evaluation.scan import Job, scan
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
    memory_limit: int | str | None = None,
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
        data: A data frame, table or dict, whose column names the other arguments may then be. Also
            a Dask frame, or the paths, folders or globs of Parquet, Arrow, CSV or JSON Lines files.
        nan_policy: `"omit"` drops rows with a null or NaN, rather than refusing them.
        ci: A confidence level, such as 0.95, to fill the result's `ci` and `se`.
        ci_method: `"bootstrap"`, `"delong"` (binary ROC AUC) or `"wilson"` (shares of rows). `"auto"`
            takes a closed form where there is one and there are no weights or clusters.
        n_resamples: The number of bootstrap replicates.
        cluster: An id per row, such as the user. Rows that share one are resampled together.
        random_state: The bootstrap's seed or generator; None for a fresh one.
        baseline: Also score the best constant predictor, into the result's `baseline`.
        memory_limit: Bytes, or a size such as `"512MB"`, past which rows go to a temporary file.
            For files it defaults to half the machine's memory.
        rules: For ranking metrics: `convention`, `gain`, `ties`, `empty`, `min_relevance`,
            `precision_denominator` and `map_denominator`.
    """
    plan = plan_for(metrics, labels, pos_label, rules)
    given = columns_of(y_true, y_pred, y_score, sample_weight, query, item, cluster=cluster)
    wanted = IntervalRequest.checked(plan, ci, ci_method, n_resamples, random_state, cluster)
    BOOLEAN("baseline", baseline)
    return run(Job(plan, wanted, baseline), given, by, data, nan_policy, memory_limit)


def on_dask(given: dict[str, Any], by: Any, data: Any) -> bool:
    if "dask" not in sys.modules:
        return False
    several = by.values() if isinstance(by, Mapping) else by[:8] if isinstance(by, list | tuple) else [by]
    columns = (data, *given.values(), *several)
    return any(is_dask(each) for each in columns if each is not None and type(each) is not np.ndarray)


def run(job: Job, given: dict[str, Any], by: Any, data: Any, nan_policy: str, memory_limit: Any) -> Result:
    """Do a job in the way that suits where its rows are."""
    if data is not None and is_path(data):
        return evaluate_files(job, given, by, data, nan_policy, Budget(memory_limit))
    if on_dask(given, by, data):
        from fastmetrics.evaluation.from_dask import evaluate_dask

        return evaluate_dask(job, given, by, data, nan_policy)
    table = gather(job.plan, given, by, data, nan_policy)
    if memory_limit is None or isinstance(given["query"], Queries):
        return job.in_memory(table)
    budget, table = Budget(memory_limit), table.checked()
    if (size := table.n_bytes()) <= budget.room:
        return job.in_memory(table)
    step = max(table.n_rows * budget.room // (4 * size), 1)
    pieces = [slice(start, start + step) for start in range(0, table.n_rows, step)]
    with renumbering(None):
        result = scan(
            job, lambda use: use(map(table.take, pieces)), budget, has_queries=given["query"] is not None
        )
    result.n_omitted = table.n_omitted
    return result
