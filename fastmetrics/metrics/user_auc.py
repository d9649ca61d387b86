"""ROC AUC within each user or query, averaged."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.binary import named_label
from fastmetrics._inputs.options import USUAL, one_of
from fastmetrics._inputs.queries import group_queries
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.ranking import UnitSummary
from fastmetrics._states.scores import binary_scores, is_binary, sort_scores
from fastmetrics._states.units import UnitScores
from fastmetrics.metrics.areas import roc_areas
from fastmetrics.metrics.base import define, partial_successes
from fastmetrics.metrics.ranking import mean_over_queries


@dataclass(frozen=True)
class _UserAreas(UnitSummary):
    """Its measures are the weightings."""

    @property
    def family(self) -> Hashable:
        return _UserAreas

    def summarise(self, batch: Batch) -> UnitScores:
        if not is_binary(batch):
            raise ValueError("gauc is for two classes, with one score per row.")
        users = group_queries(batch, labelled=(batch.positives, binary_scores(batch)))
        order = sort_scores(batch, users.scores, users.truth, users.weight, users.offsets)  # type: ignore[arg-type]
        weight = order.positives + order.negatives
        shares = {"rows": weight, "positives": order.positives, "uniform": weight / np.diff(users.offsets)}
        counted = order.positives * order.negatives != 0
        with np.errstate(all="ignore"):
            areas = np.where(counted, roc_areas(order, None), np.nan)
        terms = [
            np.where(counted, term, 0)
            for name in self.measures
            for term in (areas * shares[str(name)], shares[str(name)])
        ]
        values = np.stack([areas] * len(self.measures), axis=1)
        return UnitScores.of(self.measures, users, values, np.stack(terms, axis=1), batch.n_parts)


@define(
    "gauc",
    lambda options: (_UserAreas((options["weighting"],)),),
    checks={"weighting": one_of("rows", "positives", "uniform")},
    response="score",
    unit="query",
    trials=lambda scores, weighting: partial_successes(*scores.totals(weighting)),
    test=lambda _: "t",
)
def _gauc(scores: UnitScores, *, weighting: str = "rows") -> Array:
    return mean_over_queries(scores, weighting)


@_gauc.public
def grouped_roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    query: ArrayLike,
    weighting: str = "rows",
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
) -> float:
    """The mean of each user's ROC AUC. Users with one class are left out.

    Args:
        y_true: One of two labels per row.
        y_score: The positive class's score.
        query: Each row's user: any integers or strings, in any order.
        weighting: A user counts by their `"rows"`, by their `"positives"`, or `"uniform"`ly.
        sample_weight: A weight per row. Under `"uniform"`, a user counts by their mean weight.
        pos_label: The positive class; needed unless the labels are 0/1, -1/1 or bools.
    """
    USUAL["pos_label"]("pos_label", pos_label)
    batch = Batch(y_true, None, y_score, sample_weight, positive=named_label(pos_label))
    batch.query = batch.aligned(query, "query")
    return _gauc.score(batch, weighting=weighting)
