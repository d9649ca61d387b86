"""Cross-validation with scikit-learn's arguments and results."""

from typing import Any

import numpy as np

from fastmetrics._runtime.problems import invalid_parameter
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics.evaluation.fold_statistics import CrossValidation, Splits
from fastmetrics.evaluation.folds import repeats_of
from fastmetrics.integrations.fitting import Fold, Task, set_up


def _with_all_classes(fold: Fold, method: str, classes: Array | None) -> Array:
    """A fold's response, with a column for each class that its training rows lacked."""
    if isinstance(output := fold.predictions[method], list) and isinstance(fold.classes, list):
        # A matrix for each label of a multilabel target, with a column for each value that was seen.
        return np.stack([each @ (seen == 1) for each, seen in zip(output, fold.classes, strict=True)], axis=1)
    output = np.asarray(output)
    if method == "predict" or classes is None or len(fold.classes) == len(classes):
        return output
    if output.ndim == 1:
        output = np.stack([-output, output], axis=1)
    wide = np.full((len(output), len(classes)), 0.0 if method == "predict_proba" else np.finfo(float).min)
    wide[:, classes.searchsorted(fold.classes)] = output
    return wide


def _out_of_fold(folds: list[Fold], tests: list[Array], n_rows: int) -> dict[str, Array]:
    repeats = repeats_of(tests, n_rows)
    if repeats is None and np.bincount(np.concatenate(tests)).max() == 1:
        repeats = [tests]
    sets = (
        np.arange(len(tests)) if repeats is None else np.repeat(range(len(repeats)), list(map(len, repeats)))
    )
    fitted = [fold.classes for fold in folds if isinstance(fold.classes, np.ndarray)]
    classes, predictions = np.unique(np.concatenate(fitted)) if fitted else None, {}
    for method in dict.fromkeys(method for fold in folds for method in fold.predictions):
        outputs = {
            i: _with_all_classes(f, method, classes) for i, f in enumerate(folds) if method in f.predictions
        }
        shape = (sets[-1] + 1, n_rows, *next(iter(outputs.values())).shape[1:])
        values = np.zeros(shape, np.result_type(*{output.dtype for output in outputs.values()}))
        missing = np.ones(shape, bool)
        for i, output in outputs.items():
            values[sets[i], tests[i]], missing[sets[i], tests[i]] = output, False
        if missing.any() and values.dtype.kind == "f":
            values[missing] = np.nan
        values = np.ma.masked_array(values, missing) if missing.any() else values
        predictions[method] = values if len(values) > 1 else values[0]
    return predictions


def cross_validate(
    estimator: Any,
    X: Any,
    y: ArrayLike = None,
    *,
    groups: ArrayLike = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
    return_predictions: bool = False,
    query: ArrayLike = None,
) -> CrossValidation:
    """Fit and score an estimator on each split, as scikit-learn's function of this name does.

    Args:
        scoring: As in scikit-learn, or any name from `get_scorer_names`, or a `metric`.
        return_predictions: Add `"predictions"`: the out-of-fold output of `predict`, and of each
            other method that scoring called, by method name. Repeated or overlapping splits give a
            set for each along a first axis. Rows that were never tested are masked. A multilabel
            target has a column of probabilities for each label.
        query: Each row's query id, for ranking metrics.
    """
    experiment, splits, n_splits = set_up(estimator, X, y, groups, cv, scoring, query, params, error_score)
    experiment.train_scores, experiment.estimators = return_train_score, return_estimator
    experiment.predictions = return_predictions
    listed: Any = list(splits) if return_indices or return_predictions else splits
    tasks = (Task(estimator, train, test) for train, test in listed)
    folds = experiment.run(tasks, n_splits, n_jobs=n_jobs, verbose=verbose, pre_dispatch=pre_dispatch)
    table = experiment.table(folds)
    result = CrossValidation(
        {key: table.pop(key) for key in ("fit_time", "score_time", "estimator") if key in table}
    )
    if return_indices:
        result["indices"] = dict(zip(("train", "test"), zip(*listed, strict=True), strict=True))
    result.update(table)
    result.splits = Splits.of([fold.split for fold in folds])
    if return_predictions:
        n_rows = experiment.X.shape[0] if hasattr(experiment.X, "shape") else len(experiment.X)
        result["predictions"] = _out_of_fold(folds, [np.arange(n_rows)[test] for _, test in listed], n_rows)
    return result


def cross_val_score(
    estimator: Any,
    X: Any,
    y: ArrayLike = None,
    *,
    groups: ArrayLike = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: float | str = np.nan,
    query: ArrayLike = None,
) -> Array:
    """The test score of each split, for one metric. The arguments are those of `cross_validate`."""
    if isinstance(scoring, list | tuple | set | dict):
        raise invalid_parameter("cross_val_score takes one scorer; for several, use cross_validate.")
    return cross_validate(
        estimator,
        X,
        y,
        groups=groups,
        scoring={"score": scoring},
        cv=cv,
        n_jobs=n_jobs,
        verbose=verbose,
        params=params,
        pre_dispatch=pre_dispatch,
        error_score=error_score,
        query=query,
    )["test_score"]
