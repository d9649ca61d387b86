"""Metrics of ranked lists, averaged over queries."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.numbers import numeric
from fastmetrics._inputs.options import BOOLEAN, NONE, integer, number
from fastmetrics._kernels import ranking as statistic
from fastmetrics._runtime.problems import undefined
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.conventions import RULE_CHECKS, Rules, rules_for
from fastmetrics._states.ranking import NO_CUTOFF, Measure, Ranking, Ratio
from fastmetrics._states.units import UnitScores
from fastmetrics.metrics.base import Metric, Options, Trials, define, partial_successes, takes_dask

_CHECKS = {**RULE_CHECKS, "k": integer(1) | NONE}
# How to build each ranking metric's measure from its options.
MEASURES: dict[str, Callable[[int | None, Rules], Measure]] = {}


def mean_over_queries(scores: UnitScores, measure: Any) -> Array:
    total, weight = scores.totals(measure)
    return undefined(total / weight, weight == 0, "The metric is undefined where no query counts.")


def _ranking_metric(
    name: str, *reads: int, to_relevant: bool = False, is_share: bool = True
) -> Callable[[Callable[..., Ratio]], Metric]:
    """Register a function of the statistics in `reads`, each taken at the metric's cut-off.

    With `to_relevant`, they are taken no further down than there are relevant items. A share is from 0
    to 1.
    """

    def register(ratio: Callable[..., Ratio]) -> Metric:
        def build(k: int | None, rules: Rules) -> Measure:
            k = int(min(k or rules.default_k or NO_CUTOFF, NO_CUTOFF))
            cutoff = -k if to_relevant else k
            return Measure(
                ratio, tuple((read, 0 if read == statistic.RELEVANT else cutoff) for read in reads), k, rules
            )

        @functools.lru_cache(64)
        def settled(k: int | None, *rules: Any) -> Measure:
            return build(k, rules_for(**dict(zip(RULE_CHECKS, rules, strict=True))))

        def measure(options: Options) -> Measure:
            return settled(options["k"], *map(options.get, RULE_CHECKS))

        def trials(scores: UnitScores, **options: Any) -> Trials:
            return partial_successes(*scores.totals(measure(options)))

        MEASURES[name] = build
        names = (*RULE_CHECKS, "k")
        return define(
            name,
            lambda options: (Ranking((measure(options),)),),
            option_names=names,
            defaults=dict.fromkeys(names),
            checks=_CHECKS,
            response="score",
            unit="query",
            reads_classes=False,
            trials=trials if is_share else None,
            test=lambda _: "t",
        )(lambda scores, **options: mean_over_queries(scores, measure(options)))

    return register


@_ranking_metric("ndcg", statistic.DCG, statistic.IDEAL_DCG)
def _ndcg(_: Measure, dcg: Array, ideal: Array) -> Ratio:
    return Ratio(dcg, ideal)


@_ranking_metric("dcg", statistic.DCG, is_share=False)
def _dcg(_: Measure, dcg: Array) -> Ratio:
    return Ratio(dcg)


@_ranking_metric("precision@k", statistic.HITS, statistic.SHOWN)
def _precision(measure: Measure, hits: Array, shown: Array) -> Ratio:
    by_length = measure.rules.precision_denominator == "length" or measure.k == NO_CUTOFF
    return Ratio(hits, np.maximum(shown, 1) if by_length else float(measure.k))


@_ranking_metric("recall@k", statistic.HITS, statistic.RELEVANT)
def _recall(_: Measure, hits: Array, relevant: Array) -> Ratio:
    return Ratio(hits, relevant)


@_ranking_metric("hit_rate", statistic.ANY_HIT, statistic.RELEVANT)
def _hit_rate(_: Measure, any_hit: Array, relevant: Array) -> Ratio:
    return Ratio(any_hit, np.minimum(relevant, 1))


@_ranking_metric("mrr", statistic.RECIPROCAL_RANK, statistic.RELEVANT)
def _mrr(_: Measure, reciprocal_rank: Array, relevant: Array) -> Ratio:
    return Ratio(reciprocal_rank, np.minimum(relevant, 1))


@_ranking_metric("map", statistic.PRECISION_SUM, statistic.RELEVANT)
def _map(measure: Measure, precisions: Array, relevant: Array) -> Ratio:
    return Ratio(
        precisions, np.minimum(relevant, measure.k) if measure.rules.map_denominator == "min" else relevant
    )


@_ranking_metric("r_precision", statistic.HITS, statistic.RELEVANT, to_relevant=True)
def _r_precision(measure: Measure, hits: Array, relevant: Array) -> Ratio:
    return Ratio(hits, np.minimum(relevant, measure.k))


@_ranking_metric("ctr", statistic.HITS, statistic.SHOWN)
def _ctr(_: Measure, clicks: Array, shown: Array) -> Ratio:
    return Ratio(clicks, shown, share=shown)


@_ndcg.public
def grouped_ndcg_score(
    y_true: ArrayLike, y_score: ArrayLike, *, query: ArrayLike, k: int | None = None
) -> float:
    """The mean nDCG of the queries in a long table.

    The gain is the relevance itself, tied items share their discounts, and a query with nothing
    relevant scores 0. `evaluate` offers other conventions, weights and per-query values.

    Args:
        y_true: Each row's relevance, zero or more.
        y_score: Each row's score; higher ranks first.
        query: Each row's query id: any integers or strings, in any order.
        k: Count only the top `k` items of each query.
    """
    batch = Batch(y_true, None, y_score)
    batch.query = batch.aligned(query, "query")
    return _ndcg.score(batch, k=k)


def _score_matrix(
    name: str,
    y_true: ArrayLike,
    y_score: ArrayLike,
    weight: ArrayLike,
    k: int | None,
    ignore_ties: bool,
    rules: Rules,
) -> float:
    _CHECKS["k"]("k", k)
    BOOLEAN("ignore_ties", ignore_ties)
    batch = Batch(y_true, None, y_score, weight)
    batch.require_rows()
    batch.require_input("y_score")
    true, scores = numeric(batch.true, "y_true"), numeric(batch.score, "y_score")
    if not batch.multilabel:
        raise ValueError(
            f"y_true must have a row per query and two or more items, but its shape is {true.shape}."
        )
    if ignore_ties:
        # scikit-learn then ranks the later of two tied items first.
        batch, rules = (
            batch.replace(true=true[:, ::-1], score=scores[..., ::-1]),
            replace(rules, ties="input"),
        )
    measure = MEASURES[name](k, rules)
    with np.errstate(all="ignore"):
        return float(mean_over_queries(Ranking((measure,)).summarise(batch), measure)[0])


@takes_dask
def ndcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    sample_weight: ArrayLike = None,
    ignore_ties: bool = False,
) -> float:
    """The mean, over the rows of a matrix, of the DCG divided by the best possible DCG.

    Args:
        y_true: The relevance, zero or more, with a row per query and a column per item.
        y_score: The scores, in the same shape; higher ranks first.
        k: Count only the top `k` items.
        sample_weight: A weight per query.
        ignore_ties: Rank the later of tied items first, rather than averaging. It is no quicker.
    """
    return _score_matrix("ndcg", y_true, y_score, sample_weight, k, ignore_ties, rules_for())


@takes_dask
def dcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    log_base: float = 2,
    sample_weight: ArrayLike = None,
    ignore_ties: bool = False,
) -> float:
    """The mean, over the rows of a matrix, of the sum of `relevance / log(rank + 1)`.

    The arguments are those of `ndcg_score`, and the logarithm's base. Relevance may be negative.
    """
    number(0, above=True, below=True)("log_base", log_base)
    rules = Rules(negative_grades="keep", log_base=log_base)
    return _score_matrix("dcg", y_true, y_score, sample_weight, k, ignore_ties, rules)
