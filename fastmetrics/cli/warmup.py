"""Compiling the kernels for the usual dtypes ahead of their first use."""

import time
import warnings
from typing import Any

import numpy as np

import fastmetrics
from fastmetrics._runtime.progress_bar import progress_bar

# Few rows and many rows take different kernels.
_SIZES = (200, 300_000)
_OF_LABELS = ["confusion_matrix", "accuracy", "f1_macro"]
_OF_SCORES = [
    "roc_auc",
    "average_precision",
    "log_loss",
    "brier_score",
    "ks_statistic",
    "expected_calibration_error",
]
_OF_VALUES = [
    "mean_squared_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "median_absolute_error",
    "r2",
]


def _calls(n: int, floats: Any) -> list[tuple[list[str], dict[str, Any]]]:
    rng = np.random.default_rng(0)
    y, classes, score = rng.integers(0, 2, n), rng.integers(0, 10, n), rng.random(n).astype(floats)
    matrix = rng.dirichlet(np.ones(10), n).astype(floats)
    return [
        (_OF_LABELS + _OF_SCORES, {"y_true": y, "y_pred": y[::-1].copy(), "y_score": score}),
        (_OF_LABELS + _OF_SCORES, {"y_true": y == 1, "y_pred": score > 0.5, "y_score": score}),
        (["f1_macro", "roc_auc_ovr", "log_loss"], {"y_true": classes, "y_pred": y, "y_score": matrix}),
        (["f1_macro"], {"y_true": classes.astype(str), "y_pred": y.astype(str)}),
        (["bleu", "chrf", "rouge1", "rougeL"], {"y_true": classes.astype(str), "y_pred": y.astype(str)}),
        (_OF_VALUES, {"y_true": score + 1, "y_pred": score}),
        (["ndcg@10", "map"], {"y_true": classes, "y_score": score, "query": np.arange(n) // 20}),
        (["ndcg@10", "gauc"], {"y_true": y, "y_score": score, "query": rng.integers(0, n // 20, n)}),
    ]


def warm_up() -> str:
    start = time.perf_counter()
    calls = [(n, *call) for n in _SIZES for floats in (np.float64, np.float32) for call in _calls(n, floats)]
    with warnings.catch_warnings(action="ignore"), progress_bar(len(calls), "jobs") as advance:
        for n, names, given in calls:
            extras: tuple[dict[str, Any], ...] = (
                {"ci": 0.95, "n_resamples": 2},
                {"sample_weight": np.ones(n)},
                {"by": np.arange(n) // 20 % 3},
            )
            for extra in extras:
                fastmetrics.evaluate(names, **given, **extra)
            advance(1)
    return f"The kernels for the usual inputs are compiled ({time.perf_counter() - start:.0f} s)."
