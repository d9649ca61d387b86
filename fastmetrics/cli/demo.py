"""The four headline jobs on generated rows, beside scikit-learn where it is installed."""

import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastmetrics._runtime.threads import get_num_threads
from fastmetrics.evaluation.folds import score_folds
from fastmetrics.evaluation.streaming import Evaluator
from fastmetrics.metrics.areas import roc_auc_score
from fastmetrics.metrics.ranking import grouped_ndcg_score

_ITEMS, _BATCH, _FOLDS = 100, 100_000, 10


def _timed(job: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def _show(name: str, value: Any, seconds: float, note: str = "") -> None:
    shown = f"{value:.12f}" if isinstance(value, float) else str(value.tolist())
    print(f"  {name:13}{seconds * 1e3:10,.1f} ms   {shown}{note}", flush=True)


def run_demo(n_rows: int) -> None:
    if n_rows < 10 * _ITEMS:
        raise ValueError(f"The demo needs at least {10 * _ITEMS} rows.")
    n_rows -= n_rows % _ITEMS
    rng = np.random.default_rng(0)
    y = (rng.random(n_rows) < 0.3).astype(np.int64)
    score = 1 / (1 + np.exp(0.5 - y - rng.normal(size=n_rows)))
    predicted = (score > 0.5).astype(np.int64)
    relevance, query = y * rng.integers(1, 5, n_rows), np.arange(n_rows) // _ITEMS
    fold = rng.integers(0, _FOLDS, n_rows)

    def streamed() -> Any:
        stream = Evaluator("confusion_matrix")
        for start in range(0, n_rows, _BATCH):
            stream.update(y[start : start + _BATCH], y_pred=predicted[start : start + _BATCH])
        return stream.result()["confusion_matrix"]

    sklearn: Any = import_module("sklearn.metrics") if find_spec("sklearn") else None
    jobs: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        "Streamed confusion matrix": (streamed, lambda: sklearn.confusion_matrix(y, predicted)),
        "ROC AUC": (lambda: roc_auc_score(y, score), lambda: sklearn.roc_auc_score(y, score)),
        f"nDCG@10 of queries of {_ITEMS} items": (
            lambda: grouped_ndcg_score(relevance, score, query=query, k=10),
            lambda: sklearn.ndcg_score(relevance.reshape(-1, _ITEMS), score.reshape(-1, _ITEMS), k=10),
        ),
        f"Mean ROC AUC of {_FOLDS} folds": (
            lambda: score_folds("roc_auc", y, y_score=score, folds=fold).mean["roc_auc"],
            lambda: np.mean([sklearn.roc_auc_score(y[fold == f], score[fold == f]) for f in range(_FOLDS)]),
        ),
    }
    print(
        f"{n_rows:,} rows, {get_num_threads()} threads. Each job first runs untimed, to compile its kernels."
    )
    for title, (ours, theirs) in jobs.items():
        print(f"\n{title}", flush=True)
        ours()
        value, seconds = _timed(ours)
        _show("fastmetrics", value, seconds)
        if sklearn is not None:
            value, their_seconds = _timed(theirs)
            _show("scikit-learn", value, their_seconds, f"   ({their_seconds / seconds:.0f}x the time)")
    if sklearn is None:
        print("\nInstall scikit-learn to see its times too.")
