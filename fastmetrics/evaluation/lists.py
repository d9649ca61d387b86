"""Ranking metrics for recommendations and TREC runs, whose truth is given apart from the lists."""

from typing import Any

import numpy as np

from fastmetrics._inputs.containers import is_sparse
from fastmetrics._inputs.judgements import JudgedTwiceError, top_k_queries
from fastmetrics._inputs.queries import Queries
from fastmetrics._inputs.trec import trec_queries
from fastmetrics._runtime.types import ArrayLike
from fastmetrics._states.ranking import Ranking
from fastmetrics.evaluation.evaluate import evaluate
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.result import Result
from fastmetrics.evaluation.spec import Metrics, named_specs


def _depth(metrics: Metrics, convention: str | None) -> int:
    """How far down the lists the metrics look. Refuses a metric that is not about lists."""
    plan, depth = Plan(metrics, convention=convention), 1
    for key, metric, options, _ in plan.entries:
        ranking = metric.summaries(options)[0]
        if not isinstance(ranking, Ranking):
            hint = f" Give it a cut-off, as in '{key}@10'." if key in ("precision", "recall") else ""
            raise ValueError(f"{key} is not a metric of ranked lists.{hint}")
        depth = max(depth, ranking.measures[0].k)
    return depth


def _evaluate_lists(metrics: Metrics, queries: Queries, options: dict[str, Any]) -> Result:
    if len(queries.offsets) == 1:
        raise ValueError("truth is empty; at least one user is needed.")
    return evaluate(metrics, np.zeros(len(queries.offsets) - 1, np.int8), query=queries, **options)


def evaluate_top_k(metrics: Metrics, truth: Any, recommended: ArrayLike, **options: Any) -> Result:
    """Ranking metrics of each user's recommendations.

    Args:
        metrics: Ranking metrics, such as `["recall@20", "ndcg@10"]`.
        truth: For each user, a set of relevant item ids or a dict from id to grade; or a CSR
            matrix of grades with a row per user and a column per item id.
        recommended: A matrix or ragged lists of item ids, best first. A repeated id earns credit
            once. Both may instead be dicts by user; a user missing from `recommended` scores 0.
        options: As for `evaluate`. `sample_weight`, `by` and `cluster` have one value per user.
    """
    metrics = named_specs(metrics)
    depth = _depth(metrics, options.get("convention"))
    try:
        return _evaluate_lists(metrics, top_k_queries(truth, recommended, depth), options)
    except JudgedTwiceError:
        if not is_sparse(truth):
            raise ValueError("truth lists an item twice for one user.") from None
    # In a sparse matrix, repeated entries stand for their sum.
    truth = truth.tocsr(copy=True)
    truth.sum_duplicates()
    return _evaluate_lists(metrics, top_k_queries(truth, recommended, depth), options)


def evaluate_trec(
    metrics: Metrics, qrels: Any, run: Any, *, min_relevance: float = 1, **options: Any
) -> Result:
    """Ranking metrics of a TREC run, as `trec_eval -c` gives them.

    A judged query that the run lacks counts as 0, and a query without judgements is left out.

    Args:
        metrics: Ranking metrics, such as `["map", "ndcg@10", "precision@5"]`.
        qrels: The path of a file (perhaps `.gz`), a dict `{query: {document: grade}}`, or a data
            frame with the columns `query_id`, `doc_id` and `relevance`.
        run: Likewise, with a `score` for each document.
        min_relevance: The lowest grade that counts as relevant. nDCG uses all grades.
        options: As for `evaluate`. `sample_weight`, `by` and `cluster` have one value per judged
            query, with the ids sorted as text.
    """
    metrics, options = named_specs(metrics), {"convention": "trec", "min_relevance": min_relevance, **options}
    _depth(metrics, options["convention"])
    return _evaluate_lists(metrics, trec_queries(qrels, run), options)
