"""Learning and validation curves of several metrics at once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from fastmetrics._runtime.problems import warn
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics.evaluation import charts
from fastmetrics.evaluation.diagnosis import Diagnosis, diagnose
from fastmetrics.evaluation.fold_statistics import FoldScores
from fastmetrics.evaluation.spec import MetricSpec
from fastmetrics.evaluation.tables import Tabular
from fastmetrics.integrations.fitting import Experiment, Task, set_up


class ScoreCurve(Tabular):
    """Training and test scores at each training size or parameter value.

    It unpacks as scikit-learn's result does; with several metrics, the scores are then dicts.

    Attributes:
        values: the training sizes or parameter values; also as `train_sizes` or `param_range`.
        train_scores, test_scores: by metric name, an array of (values, folds).
        fit_times, score_times: arrays of (values, folds).
    """

    train_sizes: Array
    param_range: Sequence[Any]

    def __init__(
        self,
        title: str,
        values: Any,
        table: dict[str, Array],
        experiment: Experiment,
        scoring: Any,
        parts: list[str],
    ) -> None:
        self._title, self.values, self._parts = title, values, parts
        table = {key: figures.reshape(len(values), -1) for key, figures in table.items()}
        single = (
            scoring.label
            if isinstance(scoring, MetricSpec)
            else scoring
            if isinstance(scoring, str)
            else None
        )
        names = {key[5:]: single or key[5:] for key in table if key.startswith("test_")}
        self.train_scores = {name: table[f"train_{key}"] for key, name in names.items()}
        self.test_scores = {name: table[f"test_{key}"] for key, name in names.items()}
        self.fit_times, self.score_times = table["fit_time"], table["score_time"]
        self._is_loss = {
            name: getattr(experiment.scorers.get(key), "_sign", 1) < 0 for key, name in names.items()
        }
        self._several = len(names) > 1 or isinstance(scoring, list | tuple | set | dict)

    def __iter__(self) -> Iterator[Any]:
        for part in (getattr(self, name) for name in self._parts):
            yield next(iter(part.values())) if isinstance(part, dict) and not self._several else part

    def _summaries(self) -> dict[str, FoldScores]:
        folds = np.arange(self.fit_times.shape[1])
        sides = {"train": self.train_scores, "test": self.test_scores}
        return {
            side: FoldScores({k: v.T for k, v in scores.items()}, folds) for side, scores in sides.items()
        }

    def columns(self) -> dict[str, Any]:
        sides = self._summaries().items()
        return {
            self._title: list(self.values),
            **{f"{side}_{name}": found.mean[name] for name in self.test_scores for side, found in sides},
        }

    def diagnose(self, metric: str | None = None, *, best_error: float = 0.0) -> Diagnosis:
        """`diagnose` at the largest training size, or at the parameter value that tests best.

        The error is a loss itself, or 1 less a score. `metric` defaults to the first.
        """
        name = next(iter(self.test_scores)) if metric is None else metric
        train, test = (found.mean[name] for found in self._summaries().values())
        place = np.argmax(self.values) if hasattr(self, "train_sizes") else np.nanargmax(test)
        perfect = 0 if self._is_loss[name] else 1
        return diagnose(perfect - train[place], perfect - test[place], best_error=best_error)

    def plot(self, metric: str | None = None, *, ax: Any = None) -> Any:
        """Draw the mean scores in bands of one standard deviation, in a panel for each metric."""
        sides = self._summaries().items()

        def draw(name: str, ax: Any) -> Any:
            lines = {side: (found.mean[name], found.std[name]) for side, found in sides}
            return charts.bands(self.values, lines, (self._title, name), ax)

        return charts.panels(list(self.test_scores) if metric is None else [metric], draw, ax)


def _row_counts(train_sizes: ArrayLike, largest: int) -> Array:
    given = np.asarray(train_sizes)
    shares = given.dtype.kind == "f"
    if given.size == 0 or not 0 < given.min() <= given.max() <= (1 if shares else largest):
        raise ValueError(
            f"train_sizes must be shares up to 1.0, or row counts from 1 to {largest}: {train_sizes}."
        )
    sizes = np.unique(np.maximum((given * largest).astype(int), 1) if shares else given)
    if len(sizes) < given.size:
        warn(f"train_sizes gives only {len(sizes)} different numbers of rows.", RuntimeWarning)
    return sizes


def learning_curve(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    groups: ArrayLike = None,
    train_sizes: ArrayLike = (0.1, 0.325, 0.55, 0.775, 1.0),
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: float | str = np.nan,
    return_times: bool = False,
    params: dict[str, Any] | None = None,
    query: ArrayLike = None,
) -> ScoreCurve:
    """Cross-validated scores with more and more training rows.

    The arguments are those of scikit-learn's function, but `scoring` may name several metrics.
    """
    experiment, found, _ = set_up(estimator, X, y, groups, cv, scoring, query, params, error_score)
    experiment.train_scores, rng = True, check_random_state(random_state)
    splits = [(rng.permutation(train) if shuffle else train, test) for train, test in found]
    sizes = _row_counts(train_sizes, len(splits[0][0]))
    tasks = [Task(estimator, train[:size], test) for size in sizes for train, test in splits]
    folds = experiment.run(tasks, len(tasks), n_jobs=n_jobs, verbose=verbose, pre_dispatch=pre_dispatch)
    parts = ["values", "train_scores", "test_scores", *(["fit_times", "score_times"] if return_times else [])]
    curve = ScoreCurve("training rows", sizes, experiment.table(folds), experiment, scoring, parts)
    curve.train_sizes = sizes
    return curve


def validation_curve(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    param_name: str,
    param_range: ArrayLike,
    groups: ArrayLike = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    error_score: float | str = np.nan,
    params: dict[str, Any] | None = None,
    query: ArrayLike = None,
) -> ScoreCurve:
    """Cross-validated scores for each value of one parameter.

    The arguments are those of scikit-learn's function, but `scoring` may name several metrics.
    """
    experiment, found, _ = set_up(estimator, X, y, groups, cv, scoring, query, params, error_score)
    experiment.train_scores, splits, values = True, list(found), list(param_range)
    if not values:
        raise ValueError("param_range is empty.")
    variants = [clone(estimator).set_params(**{param_name: value}) for value in values]
    tasks = [Task(variant, train, test) for variant in variants for train, test in splits]
    folds = experiment.run(tasks, len(tasks), n_jobs=n_jobs, verbose=verbose, pre_dispatch=pre_dispatch)
    curve = ScoreCurve(
        param_name, values, experiment.table(folds), experiment, scoring, ["train_scores", "test_scores"]
    )
    curve.param_range = values
    return curve
