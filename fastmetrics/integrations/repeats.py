"""Running an experiment over independent seeds."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastmetrics._inputs.options import integer
from fastmetrics._runtime.problems import require
from fastmetrics._runtime.progress_bar import progress_bar
from fastmetrics.evaluation.fold_statistics import ScoreSummary
from fastmetrics.evaluation.intervals import LEVEL


def repeat_experiment(
    function: Callable[[int], Any],
    n_repeats: int = 10,
    random_state: Any = 0,
    *,
    n_jobs: int | None = None,
    ci: float = 0.95,
) -> ScoreSummary:
    """Call `function(seed)` with distinct 31-bit seeds, and summarise what it returns.

    That is a number, or a mapping of numbers such as a result of `evaluate`. The runs count as
    independent, so the interval covers the luck of the seed and not that of the data.
    """
    integer(1)("n_repeats", n_repeats)
    LEVEL("ci", ci)
    seeds = np.random.default_rng(random_state).choice(1 << 31, n_repeats, replace=False).tolist()
    outcomes = map(function, seeds)
    if n_jobs not in (None, 1):
        joblib = require("joblib", "joblib", "n_jobs")
        outcomes = joblib.Parallel(n_jobs, return_as="generator")(map(joblib.delayed(function), seeds))
    runs = []
    with progress_bar(n_repeats, "runs") as advance:
        for outcome in outcomes:
            runs.append(dict(outcome) if isinstance(outcome, Mapping) else {"score": outcome})
            if runs[-1].keys() != runs[0].keys() or not runs[0] or any(v is None for v in runs[-1].values()):
                raise ValueError(
                    f"Each run must return a number, or numbers by the same names; one gave {outcome!r}."
                )
            advance(1)
    summary = ScoreSummary({key: np.array([run[key] for run in runs], float) for key in runs[0]}, 0.0, ci)
    summary.folds = np.array(seeds)
    return summary
