"""Confidence intervals: which method serves a metric, and each method's formula."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple, Self, cast

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.containers import Column
from fastmetrics._inputs.options import integer, number, one_of
from fastmetrics._runtime.problems import undefined_metric_warning, warn
from fastmetrics._runtime.types import Array
from fastmetrics._states.resampled_scores import delong_terms
from fastmetrics._states.sums import RowValues, sum_rows
from fastmetrics.evaluation.bootstrap import MAX_REPLICATE_VALUES, Resampling, require_resamplable
from fastmetrics.evaluation.plan import Entry, Plan
from fastmetrics.metrics.base import Trials

LEVEL, N_RESAMPLES = number(0, 1, above=True, below=True), integer(2)
# With fewer rows of the rarer class on the wrong side than this, an AUC is not yet normal.
_SPARSE_BELOW = 50
_FEW_OUTCOMES = 5


class Interval(NamedTuple):
    """Arrays with a leading axis of parts."""

    low: Array
    high: Array
    se: Array
    method: str
    n_undefined: Array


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


def critical_value(level: float, freedom: Any = np.inf) -> Any:
    """How many standard errors each side of a t interval spans."""
    from scipy.special import stdtrit

    return stdtrit(np.asarray(freedom, float), (1 + level) / 2)


def _closed(low: Array, high: Array, se: Array, method: str) -> Interval:
    return Interval(np.clip(low, 0, 1), np.clip(high, 0, 1), se, method, np.zeros(len(se), np.int64))


def _wilson(successes: Array, trials: Array, level: float) -> Interval:
    z, share = critical_value(level), successes / trials
    pull, variance = z * z / trials, share * (1 - share) / trials
    centre, reach = (share + pull / 2) / (1 + pull), z * np.sqrt(variance + pull / (4 * trials)) / (1 + pull)
    return _closed(
        np.minimum(centre - reach, share), np.maximum(centre + reach, share), np.sqrt(variance), "wilson"
    )


def _score_interval(area: Array, variance: Array, sizes: Array, level: float) -> list[Array]:
    """The AUCs that a test would accept, as Newcombe (2006) proposed.

    Hanley and McNeil's formula says how the variance changes with the AUC. Its size is DeLong's
    estimate, shrunk towards the formula's where few rows are on the wrong side to tell.
    """

    def modelled(auc: Array) -> Array:
        shape = 1 + (sizes.mean(axis=1) - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        return auc * (1 - auc) * shape / sizes.prod(axis=1)

    evidence = sizes.min(axis=1) * np.minimum(area, 1 - area)
    ratio = (np.where(evidence > 0, evidence * variance / modelled(area), 0) + 1) / (evidence + 1)
    allowed, ends = critical_value(level) ** 2 * ratio, []
    for limit in (0.0, 1.0):
        inside, outside = area, np.full(len(area), limit)
        for _ in range(50):
            middle = (inside + outside) / 2
            accepted = (middle - area) ** 2 <= allowed * modelled(middle)
            inside, outside = np.where(accepted, middle, inside), np.where(accepted, outside, middle)
        ends.append(np.where(np.isnan(variance), np.nan, inside))
    return ends


def _delong(area: Array, order: Any, level: float, *, mend_sparse: bool) -> Interval:
    variance = delong_terms(order).sum(axis=1)
    reach = critical_value(level) * np.sqrt(variance)
    low, high = area - reach, area + reach
    sizes = np.stack([order.negatives, order.positives], axis=1)
    sparse = sizes.min(axis=1) * np.minimum(area, 1 - area) < _SPARSE_BELOW
    if not (mend_sparse and sparse.any()):
        return _closed(low, high, np.sqrt(variance), "delong")
    low[sparse], high[sparse] = _score_interval(area[sparse], variance[sparse], sizes[sparse], level)
    return _closed(low, high, np.sqrt(variance), "delong-score")


def spread_of(replicates: Array) -> tuple[Array, Array]:
    """The standard deviation of the defined replicates, and how many there are."""
    defined = np.isfinite(replicates)
    count = defined.sum(axis=0)
    mean = np.where(defined, replicates, 0).sum(axis=0) / count
    squares = (np.where(defined, replicates - mean, 0) ** 2).sum(axis=0)
    return np.where(count > 1, np.sqrt(squares / (count - 1)), np.nan), count


def _percentile_ends(value: Array, replicates: Array, count: Array, reach: Array) -> list[Array]:
    """Efron's bias-corrected percentiles."""
    from scipy.special import ndtr, ndtri

    ordered, rounding = np.sort(replicates, axis=0), 1e-12 * np.abs(value)
    below = ((ordered < value - rounding).sum(axis=0) + (ordered <= value + rounding).sum(axis=0)) / 2
    bias, ends = ndtri((below + 0.5) / (count + 1)), []
    for z in (2 * bias - reach, 2 * bias + reach):
        place = np.nan_to_num(np.clip(ndtr(z) * (count + 1) - 1, 0, count - 1))
        lower, upper = (
            np.take_along_axis(ordered, at(place).astype(int)[None], 0)[0] for at in (np.floor, np.ceil)
        )
        ends.append(lower + (upper - lower) * (place % 1))
    return ends


def _bootstrap(
    value: Array, replicates: Array, n_units: Array, level: float, entry: Entry, states: list[Any]
) -> Interval:
    """It is widened for few units, as a t interval is."""
    n_units = n_units.reshape(-1, *[1] * (value.ndim - 1))
    (se, count), replicates = spread_of(replicates), np.where(np.isfinite(replicates), replicates, np.nan)
    reach = critical_value(level, n_units - 1) * np.sqrt(n_units / (n_units - 1))
    if (inflation := entry.metric.inflation) is None:
        low, high = _percentile_ends(value, replicates, count, reach)
    else:
        rise = np.maximum(np.nansum(replicates, axis=0) / count - value, 0)
        bias = inflation.factor * rise
        if inflation.unseen is not None:
            bias = np.maximum(bias, rise + inflation.unseen(*(states[place] for place in entry.states)))
        low = np.maximum(value - bias - reach * se, inflation.floor)
        # The greatest replicate keeps the high end within the metric's range.
        high = np.minimum(value + reach * se, np.fmax.reduce(replicates, axis=0))
    figures = np.minimum(low, value), np.maximum(high, value), se
    low, high, se = (np.where(np.isnan(value + se + reach), np.nan, figure) for figure in figures)
    return Interval(low, high, se, "bootstrap", (len(replicates) - count).reshape(len(value), -1).max(axis=1))


def _is_binary_auc(entry: Entry, states: list[Any]) -> bool:
    return entry.metric.test(entry.options) == "delong" and getattr(states[entry.states[0]], "binary", False)


def _closed_form(entry: Entry, states: list[Any], value: Array, wanted: IntervalRequest) -> Interval | None:
    if wanted.method != "wilson" and _is_binary_auc(entry, states):
        return _delong(
            value, states[entry.states[0]].order, wanted.level, mend_sparse=wanted.method == "auto"
        )
    trials = None if wanted.method == "delong" else _trials(entry, states)
    return None if trials is None or trials.value_of else _wilson(*trials[:2], wanted.level)


def _trials(entry: Entry, states: list[Any] | dict[int, Any]) -> Trials | None:
    count = entry.metric.trials
    return None if count is None else count(*(states[place] for place in entry.states), **entry.options)


def _widened(interval: Interval, sparse: Array, ends: Iterable[Array], method: str) -> Interval:
    low, high = (np.where(sparse, end, np.nan) for end in ends)
    known = ~np.isnan(interval.se)
    low, high = (
        np.where(known, np.fmin(low, interval.low), np.nan),
        np.where(known, np.fmax(high, interval.high), np.nan),
    )
    return interval._replace(low=low, high=high, method=method)


def _mended_share(
    interval: Interval, entry: Entry, trials: Trials, resampling: Resampling, level: float
) -> Interval:
    """A bootstrap cannot draw an outcome that it has hardly seen; Wilson's interval allows for one."""
    share, size = trials.successes / trials.total, trials.total
    rare, value_of = np.minimum(share, 1 - share), trials.value_of or (lambda share: share)
    if not resampling.plain:
        # The number of plain rows that would give this standard error, if there is one.
        slope = (value_of(share + 1e-6) - value_of(share)) / 1e-6
        size = np.where(rare > 1e-12, share * (1 - share) * (slope / interval.se) ** 2, 0)
    if not (sparse := size * rare < _FEW_OUTCOMES).any():
        return interval
    if (sparse & (size == 0)).any() and not resampling.plain:

        def totals_of(batch: Batch) -> Array:
            states = {place: resampling.plan.summaries[place].summarise(batch) for place in entry.states}
            return cast(Trials, _trials(entry, states)).total

        size = np.where(size == 0, resampling.effective(totals_of), size)
    return _widened(
        interval, sparse, map(value_of, _wilson(share * size, size, level)[:2]), "bootstrap-wilson"
    )


def _class_weights(batch: Batch) -> Array:
    nothing = RowValues(lambda rows: np.zeros((rows.stop - rows.start, 1)), slots=batch.positives, n_slots=2)
    return sum_rows(nothing, batch).table[:, :, -2]


def _mended_area(interval: Interval, area: Array, resampling: Resampling, level: float) -> Interval:
    """The like for an AUC, for which few rows of the rarer class are on the wrong side."""
    wrong = np.minimum(area, 1 - area)
    # Such a small standard error takes many rows on the wrong side, in however few clusters.
    sparse = ~(wrong > np.sqrt(6 * _FEW_OUTCOMES) * interval.se)
    if not sparse.any():
        return interval
    sizes = resampling.effective(_class_weights)
    if not (sparse := sparse & (sizes.min(axis=1) * wrong < _FEW_OUTCOMES)).any():
        return interval
    return _widened(interval, sparse, _score_interval(area, interval.se**2, sizes, level), "bootstrap-score")


def _mended(
    interval: Interval, entry: Entry, states: list[Any], value: Array, resampling: Resampling, level: float
) -> Interval:
    if _is_binary_auc(entry, states):
        return _mended_area(interval, value, resampling, level)
    trials = _trials(entry, states)
    return interval if trials is None else _mended_share(interval, entry, trials, resampling, level)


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
                interval = _bootstrap(value, its_own, n_units, wanted.level, entry, states)
                if wanted.method == "auto":
                    interval = _mended(interval, entry, states, value, resampling, wanted.level)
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
