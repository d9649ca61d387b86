"""Scoring one fitted estimator: each prediction method is called once, and metrics share states."""

import contextlib
import warnings
from collections import defaultdict
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.metrics._scorer import _Scorer
from sklearn.utils._response import _get_response_values
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import _check_response_method

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.binary import is_standard
from fastmetrics._runtime.types import ArrayLike
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.spec import MetricSpec, metric
from fastmetrics.integrations.scorers import check_scoring, score_queries, scoring_names
from fastmetrics.metrics.base import METRIC_OF


def scorers_for(estimator: Any, scoring: Any) -> dict[str, Any]:
    """A scorer for each name that the result will have."""
    several = scoring_names(scoring)
    if several is None:
        return {"score": check_scoring(estimator, scoring)}
    if not several or not all(isinstance(name, str) for name in several):
        raise ValueError(f"scoring must name one or more scorers, but it is {scoring!r}.")
    return {name: check_scoring(estimator, item) for name, item in several.items()}


def _spec_of(scorer: Any) -> MetricSpec | None:
    """The metric that a scorer computes, if it is plainly one of ours."""
    if not isinstance(scorer, _Scorer):
        return None
    options = {name: value for name, value in scorer._kwargs.items() if name != "pos_label"}
    if isinstance(options.get("metric"), MetricSpec):
        return options["metric"]
    definition = METRIC_OF.get(scorer._score_func)
    if definition is None or not options.keys() <= set(definition.option_names) - {"labels"}:
        return None
    return metric(definition.name, **options)


class Responses:
    """Stands in for a fitted estimator on one set of rows, and asks it for each response once."""

    def __init__(self, estimator: Any, rows: Any) -> None:
        self.estimator, self.rows = estimator, rows
        self.known: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.estimator, name)
        if not name.startswith(("predict", "decision_function")):
            return found

        def respond(_: Any) -> Any:
            if name not in self.known:
                # The first response has checked these rows.
                with config_context(**({"assume_finite": True} if self.known else {})):
                    self.known[name] = found(self.rows)
            return self.known[name]

        respond.__name__ = name
        return respond

    def values(self, _: Any, method: str, rows: Any, pos_label: Any = None) -> Any:
        """What scikit-learn hands a metric: for two classes, the positive one's score."""
        return _get_response_values(self, rows, method, pos_label)[0]


class FoldScorer:
    """A scikit-learn scorer of several metrics, for one split.

    It is called on the test rows and then perhaps on the training rows; `queries` has the ids of each.
    """

    def __init__(self, scorers: dict[str, Any], queries: list[Any], error_score: Any, predict: bool) -> None:
        self.scorers, self.error_score, self.predict = scorers, error_score, predict
        self.queries = iter(queries)
        self.predictions: dict[str, Any] = {}
        self.reached = False

    def get_metadata_routing(self) -> Any:
        mapping = MethodMapping().add(caller="score", callee="score")
        return MetadataRouter(owner="cross_validate").add(**self.scorers, method_mapping=mapping)

    def __call__(self, estimator: Any, rows: Any, y: ArrayLike = None, **metadata: Any) -> dict[str, Any]:
        is_test, self.reached = not self.reached, True
        responses, query = Responses(estimator, rows), next(self.queries, None)
        routed = process_routing(self, "score", **metadata) if metadata else None
        scores = {} if metadata else self._shared(responses, y, query)
        for name, scorer in self.scorers.items():
            if name not in scores:
                extra = dict(routed[name]["score"]) if routed else {}
                if query is not None and getattr(scorer, "_score_func", None) is score_queries:
                    extra["query"] = query
                scores[name] = self._alone(scorer, responses, y, extra)
        if is_test and self.predict:
            if hasattr(estimator, "predict"):
                responses.predict(rows)
            self.predictions = responses.known
        if list(scores) == ["score"] and isinstance(scores["score"], dict):
            return scores["score"]
        return {name: scores[name] for name in self.scorers}

    def _alone(self, scorer: Any, responses: Responses, y: ArrayLike, extra: dict[str, Any]) -> Any:
        try:
            if isinstance(scorer, _Scorer):
                return scorer._score(responses.values, responses.estimator, responses.rows, y, **extra)
            return scorer(responses.estimator, responses.rows, *([] if y is None else [y]), **extra)
        except Exception as error:
            if self.error_score == "raise":
                raise
            warnings.warn(f"Scoring failed on a fold, which gets {self.error_score}: {error!r}", stacklevel=2)
            return self.error_score

    def _shared(self, responses: Responses, y: ArrayLike, query: ArrayLike) -> dict[str, float]:
        """The scores that shared states give. What is amiss with a fold is left to each scorer to tell."""
        alike: dict[Any, dict[str, MetricSpec]] = defaultdict(dict)
        scores: dict[str, float] = {}
        classes = getattr(responses.estimator, "classes_", None)
        standard = isinstance(classes, np.ndarray) and len(classes) == 2 and is_standard(classes.tolist())
        for name, scorer in self.scorers.items():
            with contextlib.suppress(AttributeError, ValueError):
                if (spec := _spec_of(scorer)) is not None:
                    method = _check_response_method(responses.estimator, scorer._response_method).__name__
                    pos_label = scorer._get_pos_label()
                    alike[method, None if pos_label == 1 and standard else pos_label][name] = spec
        for (method, pos_label), specs in alike.items():
            with contextlib.suppress(Exception), np.errstate(all="ignore"):
                plan, output = (
                    Plan(specs, pos_label=pos_label),
                    responses.values(None, method, None, pos_label),
                )
                batch = Batch(y, output, output, positive=plan.positive)
                batch.query = None if query is None else batch.aligned(query, "query")
                states = plan.summarise(batch)
                if method == "predict" or batch.multilabel or query is not None or _has_two_labels(batch):
                    for entry in plan.entries:
                        scores[entry.key] = self.scorers[entry.key]._sign * entry.compute(states)[0].item()
        return scores


def _has_two_labels(batch: Batch) -> bool:
    return batch.true_labels.low != batch.true_labels.high
