"""Fitting and scoring many (estimator, split) pairs in parallel, through scikit-learn."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning, UnsetMetadataPassedError
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.parallel import Parallel, delayed

from fastmetrics._inputs.options import Check
from fastmetrics._runtime.progress_bar import progress_bar
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics.evaluation.fold_statistics import describe_split
from fastmetrics.integrations.fold_scorer import FoldScorer, scorers_for
from fastmetrics.integrations.scorers import score_queries

_ERROR_SCORE = Check(lambda value: isinstance(value, Real) or value == "raise", "a number or 'raise'")


class Task(NamedTuple):
    estimator: Any
    train: Array
    test: Array


class Fold(NamedTuple):
    """`figures` has scikit-learn's keys, such as `fit_time` and `test_score`, with one value each."""

    figures: dict[str, Any]
    split: tuple[int, int, int]
    predictions: dict[str, Any]
    classes: Any
    error: Exception | None = None


class _OneSplit:
    """A splitter that gives one split of another, and asks for the same metadata."""

    def __init__(self, routing: Any, task: Task) -> None:
        self.routing, self.task = routing, task

    def split(self, *_: Any, **__: Any) -> Iterator[tuple[Array, Array]]:
        yield self.task.train, self.task.test

    def get_n_splits(self, *_: Any, **__: Any) -> int:
        return 1

    def get_metadata_routing(self) -> Any:
        return self.routing


@dataclass
class Experiment:
    """What all the fits of one call share."""

    X: Any
    y: ArrayLike
    scorers: dict[str, Any]
    query: ArrayLike
    params: dict[str, Any]
    error_score: Any
    routing: Any
    train_scores: bool = False
    estimators: bool = False
    predictions: bool = False

    def fit(self, task: Task) -> Fold:
        queries = (
            []
            if self.query is None
            else [_safe_indexing(self.query, rows) for rows in (task.test, task.train)]
        )
        scorer = FoldScorer(self.scorers, queries, self.error_score, self.predictions)
        split = describe_split(task.train, task.test)
        try:
            found = model_selection.cross_validate(
                task.estimator,
                self.X,
                self.y,
                scoring=scorer,
                cv=_OneSplit(self.routing, task),
                params=self.params,
                return_train_score=self.train_scores,
                return_estimator=True,
                error_score="raise",
            )
        except Exception as error:
            if self.error_score == "raise" or scorer.reached or isinstance(error, UnsetMetadataPassedError):
                raise
            return Fold(
                {"fit_time": 0.0, "score_time": 0.0, "estimator": task.estimator}, split, {}, None, error
            )
        figures = {key: values[0] for key, values in found.items() if key != "estimator" or self.estimators}
        return Fold(figures, split, scorer.predictions, getattr(found["estimator"][0], "classes_", None))

    def run(self, tasks: Iterable[Task], n_tasks: int | None, **parallel: Any) -> list[Fold]:
        folds = []
        with progress_bar(n_tasks, "fits") as advance:
            for fold in Parallel(return_as="generator", **parallel)(
                delayed(self.fit)(task) for task in tasks
            ):
                folds.append(fold)
                advance(1)
        if not folds:
            raise ValueError("cv gave no split. A generator of splits can be used only once.")
        errors = [fold.error for fold in folds if fold.error is not None]
        if len(errors) == len(folds):
            raise ValueError(f"All {len(folds)} fits failed. The first error was {errors[0]!r}") from errors[
                0
            ]
        if errors:
            message = (
                f"{len(errors)} of {len(folds)} fits failed, and score {self.error_score}: {errors[0]!r}"
            )
            warnings.warn(message, FitFailedWarning, stacklevel=3)
        return folds

    def table(self, folds: list[Fold]) -> dict[str, Any]:
        """Each figure's values, fold by fold."""
        keys = next(fold.figures for fold in folds if fold.error is None)
        table = {key: [fold.figures.get(key, self.error_score) for fold in folds] for key in keys}
        return {key: values if key == "estimator" else np.array(values) for key, values in table.items()}


def set_up(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    groups: Any,
    cv: Any,
    scoring: Any,
    query: Any,
    params: Any,
    error_score: Any,
) -> tuple[Experiment, Iterator[tuple[Array, Array]], int | None]:
    """The experiment, its splits, and how many there are if the splitter can tell."""
    _ERROR_SCORE("error_score", error_score)
    X, y, query = indexable(X, y, query)
    cv, params = model_selection.check_cv(cv, y, classifier=is_classifier(estimator)), dict(params or {})
    scorers = scorers_for(estimator, scoring)
    routing, arguments = get_routing_for_object(cv), {"groups": groups}
    if sklearn.get_config()["enable_metadata_routing"] and groups is None:
        router = MetadataRouter("cross_validate").add(
            cv=cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        arguments = dict(router.route_params(caller="fit", params=params)["cv"]["split"])
    ranks = [
        name for name, scorer in scorers.items() if getattr(scorer, "_score_func", None) is score_queries
    ]
    if ranks and query is None and "query" not in params and np.ndim(y) < 2:
        raise ValueError("A ranking metric needs query=, the id of each row's query.")
    n_splits = cv.get_n_splits(X, y, **arguments) if hasattr(cv, "get_n_splits") else None
    return (
        Experiment(X, y, scorers, query, params, error_score, routing),
        cv.split(X, y, **arguments),
        n_splits,
    )
