"""Summaries and tests of fold scores, which are correlated because folds share training rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.options import number
from fastmetrics._runtime.problems import undefined_metric_warning, warn
from fastmetrics._runtime.types import Array, ArrayLike, lazy
from fastmetrics.evaluation import charts
from fastmetrics.evaluation.comparisons import Comparison
from fastmetrics.evaluation.interval_formulas import critical_value
from fastmetrics.evaluation.intervals import LEVEL
from fastmetrics.evaluation.tables import Tabular

_SIZE = number(0, above=True, below=True)


class Splits(NamedTuple):
    """The sizes of the training and test sets, in any one unit, and each split's checksum if known."""

    n_train: float
    n_test: float
    checksums: tuple[int, ...] = ()

    @classmethod
    def of(cls, described: list[tuple[int, int, int]]) -> "Splits":
        trains, tests, checksums = zip(*described, strict=True)
        return cls(float(np.mean(trains)), float(np.mean(tests)), checksums)


class FoldScores(Tabular):
    """Each metric's score in each fold, and their summary. All are dicts by metric name.

    Attributes:
        scores: an array with a value per fold; NaN where the metric is undefined.
        folds: the sorted fold ids, or the folds' numbers.
    """

    def __init__(self, scores: dict[str, Array], folds: Array, splits: Splits | None = None) -> None:
        self.scores, self.folds, self.splits = scores, folds, splits

    @lazy
    def mean(self) -> dict[str, Any]:
        """The mean of the scores."""
        return self._each(lambda key: self.scores[key].mean(axis=0))

    @lazy
    def std(self) -> dict[str, Any]:
        """Their sample standard deviation."""
        squares = self._each(lambda key: ((self.scores[key] - self.mean[key]) ** 2).sum(axis=0))
        return self._each(lambda key: np.sqrt(squares[key] / np.float64(len(self.folds) - 1)))

    @lazy
    def sem(self) -> dict[str, Any]:
        """`std` over the root of the number of folds.

        Folds share training rows, so this understates the uncertainty; `summarize` corrects it.
        """
        return self._each(lambda key: self.std[key] / np.sqrt(len(self.folds)))

    @np.errstate(all="ignore")
    def _each(self, figure: Any) -> dict[str, Any]:
        return {key: value if np.ndim(value := figure(key)) else float(value) for key in self.scores}

    def columns(self) -> dict[str, Any]:
        figures = {"mean": self.mean, "std": self.std, "sem": self.sem}
        return {
            "metric": list(self.scores),
            **{name: list(found.values()) for name, found in figures.items()},
        }

    def _band(self, key: str) -> tuple[float, float, str]:
        return self.mean[key] - self.std[key], self.mean[key] + self.std[key], "± standard deviation"

    def plot(self, metric: str | None = None, *, ax: Any = None) -> Any:
        """Draw each fold's score, in a panel for each metric or for the one named."""
        keys = (
            [key for key, scores in self.scores.items() if scores.ndim == 1] if metric is None else [metric]
        )
        return charts.panels(
            keys,
            lambda key, ax: charts.fold_scores(self.scores[key], self.mean[key], self._band(key), key, ax),
            ax,
        )


class ScoreSummary(FoldScores):
    """Fold scores with an honest uncertainty of their mean.

    Attributes:
        corrected_sem: the standard error with Nadeau and Bengio's correction for shared training rows.
        ci: the t interval `(low, high)` from it.
    """

    def __init__(self, scores: dict[str, Array], overlap: float, level: float) -> None:
        """`overlap` is the size of a test set over that of a training set; 0 for independent runs."""
        LEVEL("ci", level)
        n = len(next(iter(scores.values())))
        super().__init__(scores, np.arange(n), Splits(1, overlap))
        self._level, reach = level, float(critical_value(level, n - 1))
        self.corrected_sem = self._each(lambda key: self.std[key] * np.sqrt(1 / n + overlap))
        self.ci = {
            key: (self.mean[key] - reach * se, self.mean[key] + reach * se)
            for key, se in self.corrected_sem.items()
        }

    def columns(self) -> dict[str, Any]:
        low, high = map(list, zip(*self.ci.values(), strict=True))
        return {
            **super().columns(),
            "corrected_sem": list(self.corrected_sem.values()),
            "ci_low": low,
            "ci_high": high,
        }

    def _band(self, key: str) -> tuple[float, float, str]:
        return *self.ci[key], f"{100 * self._level:g}% interval"


def describe_split(train: ArrayLike, test: ArrayLike) -> tuple[int, int, int]:
    """Its sizes, and a checksum that does not depend on the order of the rows."""
    rows = [np.flatnonzero(side) if side.dtype == bool else side for side in map(np.asarray, (train, test))]
    mixed = [(side.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) for side in rows]
    return (
        len(rows[0]),
        len(rows[1]),
        hash(tuple(int((side ^ (side >> np.uint64(29))).sum()) for side in mixed)),
    )


class CrossValidation(dict[str, Any]):
    """The dict that scikit-learn's `cross_validate` returns, which also remembers its splits."""

    splits: Splits

    def plot(self, metric: str | None = None, *, ax: Any = None) -> Any:
        """Draw each fold's test score."""
        return summarize(self).plot(metric, ax=ax)


def _scores_of(result: Any) -> tuple[dict[str, Array], Splits | None]:
    """The test scores by metric, and the splits if they are known."""
    if isinstance(result, FoldScores):
        return result.scores, result.splits
    if not isinstance(result, Mapping):
        scores = np.asarray(result, float)
        if scores.ndim != 1 or not len(scores):
            raise ValueError(f"Fold scores must be one number per fold, but their shape is {scores.shape}.")
        return {"score": scores}, None
    found = {key[5:]: np.asarray(scores, float) for key, scores in result.items() if key.startswith("test_")}
    if not found:
        raise ValueError("A result of cross_validate has keys that start with 'test_', and this has none.")
    splits = getattr(result, "splits", None)
    if splits is None and "indices" in result:
        splits = Splits.of(list(map(describe_split, result["indices"]["train"], result["indices"]["test"])))
    return found, splits


def _overlap(splits: Splits | None, n_train: float | None, n_test: float | None) -> float:
    if n_train is None and n_test is None and splits is not None:
        return splits.n_test / splits.n_train if splits.n_train else np.nan
    if n_train is None or n_test is None:
        raise ValueError(
            "n_train and n_test are needed: the number of rows in one training set and in one test set."
        )
    _SIZE("n_train", n_train)
    _SIZE("n_test", n_test)
    return n_test / n_train


def summarize(
    result: Any, *, ci: float = 0.95, n_train: float | None = None, n_test: float | None = None
) -> ScoreSummary:
    """The mean test scores of a cross-validation, and how sure they are.

    Args:
        result: What `cross_validate` or `score_folds` returned, or an array of fold scores.
        ci: The confidence level.
        n_train: The rows in a training set, where the result does not record its splits.
        n_test: Likewise. Without them the corrected figures are NaN.
    """
    scores, splits = _scores_of(result)
    if splits is None and n_train is None and n_test is None:
        warn("These scores do not record their splits; the corrected figures need n_train= and n_test=.")
        return ScoreSummary(scores, np.nan, ci)
    return ScoreSummary(scores, _overlap(splits, n_train, n_test), ci)


def compare_folds(
    a: Any,
    b: Any,
    *,
    n_train: float | None = None,
    n_test: float | None = None,
    metric: str | None = None,
    ci: float = 0.95,
) -> Comparison:
    """Nadeau and Bengio's corrected resampled t-test of two models on the same splits.

    Args:
        a: One model's fold scores, or its result from `cross_validate` or `score_folds`.
        b: The other's.
        n_train: The rows in a training set, where the results do not record their splits.
        n_test: Likewise.
        metric: Which one to test, if the results have several.
        ci: The confidence level of the difference's interval.
    """
    (ours, our_splits), (theirs, their_splits) = _scores_of(a), _scores_of(b)
    if len({splits.checksums for splits in (our_splits, their_splits) if splits and splits.checksums}) > 1:
        raise ValueError("The two results are from different splits; use one splitter with an integer seed.")
    shared = [key for key in ours if key in theirs]
    if metric is None and len(shared) == 1:
        metric = shared[0]
    if metric is None or metric not in shared:
        raise ValueError(f"metric must name one that both results have: {shared}.")
    if ours[metric].shape != theirs[metric].shape or ours[metric].ndim > 1 or len(ours[metric]) < 2:
        raise ValueError(
            f"Both must have one score for each of two or more folds, but their shapes are "
            f"{ours[metric].shape} and {theirs[metric].shape}."
        )
    gaps = ScoreSummary(
        {metric: ours[metric] - theirs[metric]}, _overlap(our_splits or their_splits, n_train, n_test), ci
    )
    if np.isnan(gaps.mean[metric]):
        warn(f"{metric} is NaN in some folds, so the test is undefined.", undefined_metric_warning())
    means, freedom = (ours[metric].mean(), theirs[metric].mean()), len(gaps.folds) - 1
    return Comparison.from_error(metric, *means, gaps.corrected_sem[metric], freedom, ci, "corrected t")
