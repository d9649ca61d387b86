"""Confidence intervals: which method serves each metric."""

from collections import defaultdict
from typing import Any, NamedTuple, Self

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.containers import Column
from fastmetrics._inputs.options import integer, number, one_of
from fastmetrics._runtime.problems import undefined_metric_warning, warn
from fastmetrics._runtime.types import Array
from fastmetrics.evaluation.bootstrap import MAX_REPLICATE_VALUES, Resampling, require_resamplable
from fastmetrics.evaluation.interval_formulas import Interval, bootstrap_interval, delong, wilson
from fastmetrics.evaluation.plan import Entry, Plan
from fastmetrics.evaluation.sparse_outcomes import is_binary_auc, mended, trials_of

LEVEL, N_RESAMPLES = number(0, 1, above=True, below=True), integer(2)


class IntervalRequest(NamedTuple):
    level: float
    method: str
    n_resamples: int
    random_state: Any

    @classmethod
    def checked(
        cls, plan: Plan, level: float | None, method: str, n_resamples: int, random_state: Any, cluster: Any
    ) -> Self | None:
        if level is None:
            if cluster is not None or method != "auto":
                raise ValueError("cluster= and ci_method= are for intervals; ask for those with ci=0.95.")
            return None
        LEVEL("ci", level)
        one_of("auto", "bootstrap", "delong", "wilson")("ci_method", method)
        N_RESAMPLES("n_resamples", n_resamples)
        for entry in plan.entries:
            require_resamplable(entry)
        return cls(float(level), method, int(n_resamples), random_state)


def _closed_form(entry: Entry, states: list[Any], value: Array, wanted: IntervalRequest) -> Interval | None:
    if wanted.method != "wilson" and is_binary_auc(entry, states):
        return delong(value, states[entry.states[0]].order, wanted.level, mend_sparse=wanted.method == "auto")
    trials = None if wanted.method == "delong" else trials_of(entry, states)
    return None if trials is None or trials.value_of else wilson(*trials[:2], wanted.level)


def intervals(
    plan: Plan,
    batch: Batch,
    states: list[Any],
    values: dict[str, Array],
    cluster: Column,
    wanted: IntervalRequest,
) -> dict[str, Interval]:
    """Each metric's interval about its `values`, which `states` gave."""
    resampling = Resampling(plan, batch, cluster, wanted.n_resamples, wanted.random_state)
    closed_only = wanted.method in ("delong", "wilson")
    if closed_only and not resampling.plain:
        raise ValueError(
            f"ci_method={wanted.method!r} cannot account for weights or clusters; use 'bootstrap'."
        )
    found: dict[str, Any] = dict.fromkeys(plan.specs)
    alike = defaultdict(list)
    with np.errstate(all="ignore"):
        for entry in plan.entries:
            if resampling.plain and wanted.method != "bootstrap":
                found[entry.key] = _closed_form(entry, states, values[entry.key], wanted)
            if found[entry.key] is not None:
                continue
            if closed_only:
                serves = (
                    "binary ROC AUC"
                    if wanted.method == "delong"
                    else "shares of rows, such as accuracy and recall"
                )
                raise ValueError(f"ci_method={wanted.method!r} is for {serves}, not for {entry.key}.")
            if values[entry.key].size * wanted.n_resamples > MAX_REPLICATE_VALUES:
                raise ValueError(
                    f"{entry.key} has {values[entry.key].size:,} values, and with {wanted.n_resamples:,} "
                    f"replicates of each they pass the limit of {MAX_REPLICATE_VALUES:,}. Lower n_resamples."
                )
            alike[entry.metric.summaries(entry.options)].append(entry)
        for entries in alike.values():
            replicates, n_units = resampling.replicates(entries, states)
            for entry, its_own in zip(entries, replicates, strict=True):
                value = values[entry.key]
                interval = bootstrap_interval(value, its_own, n_units, wanted.level, entry, states)
                if wanted.method == "auto":
                    interval = mended(interval, entry, states, value, resampling, wanted.level)
                found[entry.key] = interval
    _warn_of_undefined(found, values, wanted.n_resamples)
    return found


def _warn_of_undefined(found: dict[str, Interval], values: dict[str, Array], n_resamples: int) -> None:
    lines = []
    for key, interval in found.items():
        has_value = ~np.isnan(values[key]).reshape(len(values[key]), -1).all(axis=1)
        if most := interval.n_undefined[has_value].max(initial=0):
            count = f"{most:,}" if len(has_value) == 1 else f"up to {most:,}"
            lines.append(
                f"{key} is undefined in {count} of {n_resamples:,} replicates; its interval leaves them out."
            )
        if (np.isnan(interval.low) & ~np.isnan(values[key])).any():
            lines.append(f"The interval of {key} is NaN where there are too few rows, queries or clusters.")
    if lines:
        warn("\n".join(lines), undefined_metric_warning())
