"""Paired tests of models on the same rows."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.containers import column_names
from fastmetrics._inputs.options import one_of
from fastmetrics._inputs.paths import is_path
from fastmetrics._inputs.table import Table
from fastmetrics._runtime.problems import collecting, undefined_metric_warning, warn
from fastmetrics._runtime.scratch import Budget
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.base import proved
from fastmetrics._states.counting import TALLIES, Counting, rows_right
from fastmetrics._states.kept import KeepsRows
from fastmetrics._states.resampled_scores import delong_terms
from fastmetrics._states.scores import ScoreOrder, is_binary
from fastmetrics._states.units import UnitScores
from fastmetrics.evaluation.bootstrap import Resampling, require_resamplable
from fastmetrics.evaluation.comparisons import Comparison, ModelComparison
from fastmetrics.evaluation.evaluate import on_dask
from fastmetrics.evaluation.from_files import Source
from fastmetrics.evaluation.interval_formulas import critical_value, spread_of
from fastmetrics.evaluation.intervals import LEVEL, N_RESAMPLES
from fastmetrics.evaluation.plan import Entry, Plan, plan_for, warn_once
from fastmetrics.evaluation.prepare import MODEL, assemble, columns_of, gather, named_column
from fastmetrics.evaluation.spec import MetricSpec

_METHODS = one_of("auto", "bootstrap", "delong", "mcnemar", "t", "randomization", "randomisation")
_SMALL_CLASS = 20
_SERVES = {
    "delong": "binary ROC AUC without weights or clusters",
    "mcnemar": "accuracy or the error rate without weights or clusters",
    "t": "a mean over queries or items",
    "randomization": "a metric that needs no sorting of all the rows",
}


class _Model(NamedTuple):
    batch: Batch
    states: list[Any]
    score: float


def _rare_rows(entry: Entry, summary: Any, batch: Batch) -> int:
    """How many rows the small classes have, if the metric may hang on so few that it is far from normal."""
    by_class = isinstance(summary, Counting | ScoreOrder) and entry.metric.test(entry.options) != "mcnemar"
    if not by_class or batch.multilabel:
        return 0
    alone = batch.replace(pred=batch.true, weight=None)
    sizes = proved(TALLIES.summarise, alone).tallies.counts[:, 0]
    n_rare = int(sizes[sizes < _SMALL_CLASS].sum())
    return n_rare if n_rare < 2 * _SMALL_CLASS else 0


class _Tests:
    """The tests for one metric and one set of rows."""

    def __init__(self, resampling: Resampling, method: str, level: float) -> None:
        self.resampling, self.plan, self.level = resampling, resampling.plan, level
        (self.entry,) = self.plan.entries
        self.summary: Any = self.plan.summaries[0]
        own: str | None = self.entry.metric.test(self.entry.options)
        if own != "t" and (not resampling.plain or (own == "delong" and not is_binary(resampling.batch))):
            own = None
        usable = {"bootstrap", own}
        if not any(isinstance(summary, KeepsRows) for summary in self.plan.summaries):
            usable.add("randomization")
        self.n_rare = _rare_rows(self.entry, self.summary, resampling.batch) if method == "auto" else 0
        if self.n_rare and own is None and isinstance(self.summary, Counting):
            own = "randomization"
        self.method = (own or "bootstrap") if method == "auto" else method.replace("isation", "ization")
        if self.method not in usable:
            raise ValueError(
                f"method={method!r} is for {_SERVES[self.method]}; 'bootstrap' serves {self.entry.key}."
            )

    def model(self, batch: Batch) -> _Model:
        if self.method == "delong":
            self.plan.check(batch)
            states = [self.summary.with_rows(batch)]
        else:
            states = self.plan.summarise(batch)
        values, notes = self.plan.values(states)
        if values[self.entry.key].ndim > 1:
            raise ValueError(f"{self.entry.key} gives several numbers, and a test compares one.")
        warn_once(values, notes, None)
        return _Model(batch, states, float(values[self.entry.key][0]))

    def _from_error(self, a: _Model, b: _Model, se: float, freedom: float = math.inf) -> Comparison:
        return Comparison.from_error(self.entry.key, a.score, b.score, se, freedom, self.level, self.method)

    def delong(self, a: _Model, b: _Model) -> Comparison:
        held = np.zeros(a.batch.n_rows)
        delong_terms(a.states[0].order, held)
        order = b.states[0].order
        (terms,) = delong_terms(order, held)
        if not self.n_rare:
            return self._from_error(a, b, np.sqrt(terms.sum()))
        # Welch's degrees of freedom. So few rows that show no spread say nothing of it.
        freedom = terms.sum() ** 2 / (terms**2 / (np.append(order.negatives, order.positives) - 1)).sum()
        same = a.score == b.score and not terms.any()
        return replace(
            self._from_error(a, b, np.sqrt(terms.sum()), 1 if same else freedom), method="delong-t"
        )

    def mcnemar(self, a: _Model, b: _Model) -> Comparison:
        """The exact test, and Agresti and Min's interval."""
        from scipy.special import betainc

        n, a_right, b_right = a.batch.n_rows, rows_right(a.batch), rows_right(b.batch)
        differing = sum(over_blocks(lambda rows: np.count_nonzero(a_right(rows) != b_right(rows)), n))
        lead = round((a.score - b.score) * n)
        fewer = (differing - abs(lead)) // 2
        centre = lead / (n + 2)
        reach = critical_value(self.level) * math.sqrt(differing + 1 - lead * centre) / (n + 2)
        return replace(
            self._from_error(a, b, math.sqrt(differing - lead * lead / n) / n),
            ci=(max(float(centre - reach), -1.0), min(float(centre + reach), 1.0)),
            statistic=lead / math.sqrt(differing or 1),
            pvalue=min(2 * float(betainc(differing - fewer, fewer + 1, 0.5)), 1.0) if lead else 1.0,
        )

    def _mean_terms(self, model: _Model) -> tuple[Array, Array]:
        """What each unit adds to the numerator and denominator of the model's mean."""
        state, clusters, batch = model.states[0], self.resampling.clusters, model.batch
        if clusters is not None:
            batch = batch.replace(parts=clusters[1], n_parts=len(clusters[0]))
        if isinstance(state, UnitScores):
            terms = state.terms if clusters is None else self.summary.by_cluster(batch, state).sums.totals
            return terms[:, 0], terms[:, 1]
        if clusters is None:
            batch = batch.replace(parts=np.arange(batch.n_rows), n_parts=batch.n_rows)
        sums = proved(self.summary.summarise, batch)
        return np.nan_to_num(self.entry.compute([sums])) * sums.weight, sums.weight

    def t(self, a: _Model, b: _Model) -> Comparison:
        """With equal weights it is the paired t-test; else that of each unit's pull on the means."""
        (a_terms, a_weight), (b_terms, b_weight) = self._mean_terms(a), self._mean_terms(b)
        pulls = (a_terms - a.score * a_weight) / a_weight.sum() - (
            b_terms - b.score * b_weight
        ) / b_weight.sum()
        n = np.float64(np.count_nonzero((a_weight != 0) | (b_weight != 0)))
        return self._from_error(a, b, np.sqrt(n / (n - 1) * (pulls @ pulls)), n - 1)

    def bootstrap(self, a: _Model, b: _Model) -> Comparison:
        units = self.resampling.units(a.states[0])
        ours, theirs = (self.resampling.drawn([self.entry], m.batch, m.states, units)[0] for m in (a, b))
        se, count = spread_of((ours - theirs)[:, 0])
        sorts = isinstance(self.summary, ScoreOrder)
        n = np.float64(min(units.count, self.n_rare) if sorts and self.n_rare else units.count)
        found = self._from_error(a, b, se * np.sqrt(n / (n - 1)), n - 1)
        return replace(found, n_undefined=len(ours) - int(count))

    def randomization(self, a: _Model, b: _Model) -> Comparison:
        """Swaps the two models' outputs for each unit at random. The interval is the bootstrap's."""
        resampling, units = self.resampling, self.resampling.units(a.states[0])
        ours, theirs = (resampling.resamplers(self.entry, m.batch, m.states, units) for m in (a, b))

        def mixed(flip: int) -> Array:
            def states_of(seeds: Array) -> dict[int, Any]:
                kept = units.toss(seeds) ^ np.uint8(flip)
                return {
                    place: ours[place].state(kept).merge(theirs[place].state(1 - kept), None, len(seeds))
                    for place in ours
                }

            return resampling.run([self.entry], min(each.side_by_side for each in ours.values()), states_of)[
                0
            ]

        found, gaps = self.bootstrap(a, b), np.abs(mixed(0) - mixed(1))
        rounding = 1e-12 * max(abs(a.score), abs(b.score))
        as_large = np.count_nonzero(~(gaps < abs(found.difference) - rounding))
        pvalue = math.nan if math.isnan(found.difference) else (int(as_large) + 1) / (len(gaps) + 1)
        return replace(found, statistic=found.difference, pvalue=pvalue)

    def __call__(self, a: _Model, b: _Model) -> Comparison:
        with np.errstate(all="ignore"), collecting():
            found: Comparison = getattr(self, self.method)(a, b)
        if not math.isnan(found.difference):
            if found.n_undefined:
                message = (
                    f"{found.metric} is undefined in {found.n_undefined:,} replicates, which are left out."
                )
                warn(message, undefined_metric_warning())
            elif math.isnan(found.pvalue):
                warn("There are too few rows, queries or clusters for a test.", undefined_metric_warning())
        return found


def _test_pairs(
    plan: Plan,
    models: list[Any],
    reference: Any,
    method: str,
    level: float,
    n_resamples: int,
    random_state: Any,
    table: Table,
) -> ModelComparison:
    rows, _, _, extras = assemble(plan, table)
    rows.require_rows()
    field, cluster = plan.entries[0].metric.input.removeprefix("y_"), extras.pop("cluster", None)
    batches = [
        rows.replace(**{field: output}, names=rows.names._replace(**{field: table.names[key]}))
        for key, output in extras.items()
    ]
    test = _Tests(Resampling(plan, batches[0], cluster, n_resamples, random_state), method, level)
    scored = dict(zip(models, map(test.model, batches), strict=True))
    pairs = (
        itertools.combinations(models, 2)
        if reference is None
        else ((m, reference) for m in models if m != reference)
    )
    return ModelComparison(
        {name: model.score for name, model in scored.items()},
        {(a, b): test(scored[a], scored[b]) for a, b in pairs},
    )


def compare_models(
    metric: str | MetricSpec,
    y_true: ArrayLike,
    models: Mapping[Any, ArrayLike] | Sequence[Any],
    *,
    reference: Any = None,
    method: str = "auto",
    ci: float = 0.95,
    sample_weight: ArrayLike = None,
    query: ArrayLike = None,
    cluster: ArrayLike = None,
    n_resamples: int = 1000,
    random_state: Any = 0,
    labels: ArrayLike = None,
    pos_label: Any = None,
    item: ArrayLike = None,
    data: Any = None,
    nan_policy: str = "raise",
    memory_limit: int | str | None = None,
    **rules: Any,
) -> ModelComparison:
    """Test each pair of models, with Holm's correction. The other arguments are those of `compare`.

    Args:
        models: Each model's predictions by its name, or a frame; or, with `data`, a list of column names.
        reference: A model's name, to test only each of the others against it.
    """
    _METHODS("method", method)
    LEVEL("ci", ci)
    N_RESAMPLES("n_resamples", n_resamples)
    plan = plan_for(metric, labels, pos_label, rules)
    if len(plan.entries) > 1:
        raise ValueError("A test is of one metric at a time.")
    require_resamplable(plan.entries[0])
    if hasattr(models, "columns"):
        models = {name: named_column(models, name, "models") for name in column_names(models)}
    if not isinstance(models, Mapping):
        models = {model if isinstance(model, str) else f"model_{i}": model for i, model in enumerate(models)}
    if len(models) < 2 or (reference is not None and reference not in models):
        raise ValueError(
            f"models must hold two or more, and any reference among them; it has {list(models)}."
        )
    outputs = {MODEL + repr(name): output for name, output in models.items()}
    given = columns_of(y_true, None, None, sample_weight, query, item, cluster=cluster, **outputs)
    if missing := [name for name, output in outputs.items() if output is None]:
        raise ValueError(f"The predictions of {missing[0]} are None.")
    tests = functools.partial(
        _test_pairs, plan, list(models), reference, method, ci, n_resamples, random_state
    )
    if data is not None and is_path(data):
        return Source(plan, given, None, data, nan_policy, Budget(memory_limit)).whole(tests, "A paired test")
    if on_dask(given, None, data):
        from fastmetrics.evaluation.from_dask import Tables

        return Tables.of(plan, given, None, data, nan_policy).on_one_worker(tests)
    return tests(gather(plan, given, None, data, nan_policy))


def compare(
    metric: str | MetricSpec,
    y_true: ArrayLike,
    a: ArrayLike,
    b: ArrayLike,
    *,
    method: str = "auto",
    ci: float = 0.95,
    sample_weight: ArrayLike = None,
    query: ArrayLike = None,
    cluster: ArrayLike = None,
    n_resamples: int = 1000,
    random_state: Any = 0,
    **options: Any,
) -> Comparison:
    """Test whether two models differ on the same rows. The other arguments are those of `evaluate`.

    Args:
        a: One model's predictions or scores, whichever the metric takes.
        b: The other's.
        method: `"delong"`, `"mcnemar"`, `"t"`, `"randomization"` or `"bootstrap"`. `"auto"` takes
            DeLong for binary ROC AUC and McNemar for accuracy, both only without weights and
            clusters; t for a mean over queries or items; and otherwise the bootstrap. It allows
            for a class of under 20 rows, as the guide to statistics describes.
        ci: The confidence level of the difference's interval.
    """
    return compare_models(
        metric,
        y_true,
        {"a": a, "b": b},
        method=method,
        ci=ci,
        sample_weight=sample_weight,
        query=query,
        cluster=cluster,
        n_resamples=n_resamples,
        random_state=random_state,
        **options,
    )["a", "b"]
