"""Scorers for scikit-learn's searches and cross-validation."""

import difflib
from collections.abc import Callable
from importlib import import_module
from typing import Any

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.binary import is_standard, named_label, two_at_most
from fastmetrics._inputs.sentences import sentences
from fastmetrics._runtime.problems import require
from fastmetrics._runtime.types import ArrayLike
from fastmetrics.evaluation.spec import MetricSpec, metric as specify
from fastmetrics.metrics.catalog import REGISTRY

# The arguments with which scikit-learn asks an estimator for each kind of response.
RESPONSE_METHODS = {
    "class": "predict",
    "value": "predict",
    "text": "predict",
    "given": "predict",
    "score": ("decision_function", "predict_proba"),
    "probability": "predict_proba",
}
_RANKER_METHODS = ("decision_function", "predict_proba", "predict")
_NOT_SCORES = ("confusion_matrix", "best_threshold", "mean")


def sklearn_metrics() -> Any:
    return require("sklearn.metrics", "scikit-learn", "A scorer")


def counterpart(function: Callable[..., Any]) -> Callable[..., Any]:
    """Our version of a scikit-learn function, or the function itself if we have none."""
    name = getattr(function, "__name__", "")
    if name in ("positive_likelihood_ratio", "negative_likelihood_ratio"):
        return globals()[name]
    return getattr(import_module("fastmetrics"), name, function)


def positive_likelihood_ratio(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    return REGISTRY["positive_likelihood_ratio"].score(Batch(y_true, y_pred), replace_undefined_by=1.0)


def negative_likelihood_ratio(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    return REGISTRY["negative_likelihood_ratio"].score(Batch(y_true, y_pred), replace_undefined_by=1.0)


def last_class(labels: list[Any] | None) -> Any:
    """The class whose score scikit-learn hands over when no `pos_label` is set."""
    labels = two_at_most(labels)
    return 1 if is_standard(labels) else labels[-1]


def score_rows(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    metric: MetricSpec,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
) -> float:
    definition = metric.definition
    positive = last_class if pos_label is None else named_label(pos_label)
    if definition.response == "text":
        y_true, y_pred = sentences(y_true, several=True), sentences(y_pred, several=False)
    batch = Batch(y_true, weight=sample_weight, positive=positive, **{definition.input: y_pred})
    return definition.score(
        batch, **{k: v for k, v in metric.options.items() if k in definition.option_names}
    )


def score_queries(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    metric: MetricSpec,
    query: ArrayLike = None,
    sample_weight: ArrayLike = None,
) -> float:
    batch = Batch(y_true, None, y_score, sample_weight, positive=last_class)
    batch.query = None if query is None else batch.aligned(query, "query")
    return metric.definition.score(batch, **metric.options)


def response_methods(spec: MetricSpec) -> Any:
    return _RANKER_METHODS if spec.definition.unit == "query" else RESPONSE_METHODS[spec.definition.response]


def _scorer_of(spec: MetricSpec) -> Any:
    options = {
        "response_method": response_methods(spec),
        "greater_is_better": spec.definition.greater_is_better,
        "metric": spec,
    }
    if spec.definition.unit != "query":
        return sklearn_metrics().make_scorer(score_rows, pos_label=spec.options.get("pos_label"), **options)
    with import_module("sklearn").config_context(enable_metadata_routing=True):
        return (
            sklearn_metrics()
            .make_scorer(score_queries, **options)
            .set_score_request(query=True, sample_weight=True)
        )


def _our_names() -> list[str]:
    return [
        ("" if found.greater_is_better else "neg_") + name
        for name, found in REGISTRY.items()
        if name not in _NOT_SCORES and "@" not in name and set(found.option_names) <= found.defaults.keys()
    ]


def get_scorer_names() -> list[str]:
    """scikit-learn's scorer names and ours. Losses start with `neg_`; ranking metrics also take `@k`."""
    return sorted({*sklearn_metrics().get_scorer_names(), *_our_names()})


def get_scorer(scoring: Any) -> Any:
    """A fast scorer, for a name from `get_scorer_names` or for a `metric` with options.

    Greater is always better, so a loss is negated. A callable or None is returned as it is.
    """
    theirs = sklearn_metrics()
    if isinstance(scoring, MetricSpec):
        return _scorer_of(scoring)
    if not isinstance(scoring, str):
        return theirs.get_scorer(scoring)
    if scoring in theirs.get_scorer_names():
        # A copy of their scorer keeps its sign, response methods and fixed arguments.
        scorer = import_module("sklearn.metrics._scorer").get_scorer(scoring)
        scorer._score_func = counterpart(scorer._score_func)
        return scorer
    if "@" in scoring or scoring in _our_names():
        return _scorer_of(specify(scoring.removeprefix("neg_")))
    close = difflib.get_close_matches(scoring, get_scorer_names(), 1)
    hint = f"Did you mean {close[0]!r}?" if close else "get_scorer_names() lists them."
    raise ValueError(
        f"There is no scorer named {scoring!r}. {hint} For options, pass fastmetrics.metric(...)."
    )


def scoring_names(scoring: Any) -> dict[str, Any] | None:
    """Several scorings by the names that their results get, or None for a single one."""
    if isinstance(scoring, dict):
        return scoring
    if not isinstance(scoring, list | tuple | set) or not all(
        isinstance(item, str | MetricSpec) for item in scoring
    ):
        return None
    named = {
        item
        if isinstance(item, str)
        else ("" if item.definition.greater_is_better else "neg_") + item.label: item
        for item in scoring
    }
    if len(named) < len(scoring):
        raise ValueError(f"scoring names a metric twice: {scoring!r}.")
    return named


def check_scoring(
    estimator: Any = None, scoring: Any = None, *, allow_none: bool = False, raise_exc: bool = True
) -> Any:
    """Like scikit-learn's function of this name, but names give fast scorers."""

    def resolved(item: Any) -> Any:
        if getattr(item, "__module__", "").startswith("fastmetrics.metrics."):
            raise ValueError(
                f"{item.__name__} is a metric, not a scorer; pass its name, or wrap it in make_scorer."
            )
        return get_scorer(item) if isinstance(item, str | MetricSpec) else item

    several = scoring_names(scoring)
    scoring = (
        resolved(scoring) if several is None else {name: resolved(item) for name, item in several.items()}
    )
    return sklearn_metrics().check_scoring(estimator, scoring, allow_none=allow_none, raise_exc=raise_exc)
