"""What `evaluate` and `Evaluator.result` return."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastmetrics._runtime.types import Array, lazy
from fastmetrics._states.conventions import RULE_CHECKS, rules_for
from fastmetrics._states.tables import Pairs, Tallies
from fastmetrics._states.units import UnitScores
from fastmetrics.evaluation import charts
from fastmetrics.evaluation.interval_formulas import Interval
from fastmetrics.evaluation.plan import Plan, warn_once
from fastmetrics.evaluation.prepare import Groups
from fastmetrics.evaluation.spec import MetricSpec
from fastmetrics.evaluation.tables import Tabular, format_table
from fastmetrics.metrics.base import only_part


class _QueryValues:
    """One metric's value for each query, put in order only if someone asks."""

    def __init__(self, scores: UnitScores, values: Array, part_ranks: Array | None) -> None:
        self.ids = np.arange(len(values)) if scores.ids is None else scores.ids
        self.parts = scores.parts if scores.parts is None or part_ranks is None else part_ranks[scores.parts]
        self.values = values

    @lazy
    def order(self) -> Array:
        by_id = np.argsort(self.ids, kind="stable")
        return by_id if self.parts is None else by_id[np.argsort(self.parts[by_id], kind="stable")]


class Result(Tabular, Mapping[str, Any]):
    """Each metric's value by name: a float, or with `by` an array aligned with `groups`.

    Attributes:
        groups: the sorted keys of `by` (tuples if it had several columns), or None.
        labels: the labels of the confusion matrix's axes and of per-label values, or None.
        n_rows: how many rows were scored.
        n_omitted: how many incomplete rows `nan_policy="omit"` dropped.
        ci, se, ci_method: with `ci=`, each metric's `(low, high)`, standard error and method.
        n_undefined: with `ci=`, how many of each metric's bootstrap replicates were undefined.
        baseline: with `baseline=True`, what the best constant predictor scores.
        bounds: from an `Evaluator` with `exact=False`, the `(low, high)` that hold the exact value.
    """

    def __init__(
        self,
        plan: Plan,
        states: list[Any],
        groups: Groups | None,
        n_rows: int,
        n_omitted: int = 0,
        order: Array | None = None,
    ) -> None:
        """`order` lists the states' parts in the order of the groups, if that is not their own."""
        self._specs, self._grouping, self._order = plan.specs, groups, order
        self.groups = None if groups is None else groups.keys
        self.n_rows, self.n_omitted = n_rows, n_omitted
        values, notes = plan.values(states)
        warn_once(values, notes, None if groups is None else "groups")
        self.by_part = values
        self.ci: dict[str, tuple[Any, Any]] = {}
        self.se: dict[str, Any] = {}
        self.ci_method: dict[str, str] = {}
        self.n_undefined: dict[str, Any] = {}
        self.baseline: dict[str, Any] = {}
        self.bounds: dict[str, tuple[Any, Any]] = {}
        self._values = {key: self._by_group(value) for key, value in values.items()}
        if not plan.exact:
            ends = (
                plan.values([getattr(state, "ends", (state, state))[end] for state in states])[0]
                for end in (0, 1)
            )
            self._add_bounds(*ends)
        counted = [state.labels for state in states if isinstance(state, Pairs | Tallies)]
        self.labels = counted[0] if counted and plan.labels is None else plan.labels
        self._rules = {key: options for key, _, options, _ in plan.entries if "convention" in options}
        self._queries: dict[str, _QueryValues] = {}
        for key, metric, options, places in plan.entries:
            if isinstance(scores := states[places[0]], UnitScores):
                measure = metric.summaries(options)[0].measures[0]  # type: ignore[attr-defined]
                self._queries[key] = _QueryValues(
                    scores, scores.column(measure), None if order is None else np.argsort(order)
                )

    @lazy
    def conventions(self) -> dict[str, dict[str, Any]]:
        """The rules that each ranking metric followed."""
        found = {}
        for key, options in self._rules.items():
            rules = rules_for(**{name: options[name] for name in RULE_CHECKS})
            found[key] = {name: getattr(rules, name, options[name]) for name in RULE_CHECKS}
        return found

    def _by_group(self, values: Array) -> Any:
        if self.groups is not None:
            return values if self._order is None else values[self._order]
        return only_part(values)

    def _add_bounds(self, low: dict[str, Array], high: dict[str, Array]) -> None:
        for key, value in self.by_part.items():
            # The exact value is a sum of other terms, which round otherwise.
            slack = 0 if value.dtype.kind != "f" else 1e-12 * np.abs(value)
            self.bounds[key] = self._by_group(low[key] - slack), self._by_group(high[key] + slack)

    def add_intervals(self, intervals: dict[str, Interval]) -> None:
        for key, (low, high, se, method, n_undefined) in intervals.items():
            self.ci[key], self.se[key] = (self._by_group(low), self._by_group(high)), self._by_group(se)
            self.ci_method[key] = method
            self.n_undefined[key] = (
                int(n_undefined[0]) if self.groups is None else self._by_group(n_undefined)
            )

    def add_baseline(self, values: dict[str, Array]) -> None:
        self.baseline = {key: self._by_group(value) for key, value in values.items()}

    def plot(self, metric: str | None = None, *, ax: Any = None) -> Any:
        """Draw each group's value of a metric, or without `by` each metric's, with its interval."""
        single = [key for key, values in self.by_part.items() if values.ndim == 1]
        keys = single if metric is None else [metric]
        if not keys or not set(keys) <= set(single):
            raise ValueError(f"Only a metric of one number can be drawn; here those are {single}.")
        ends = self.ci or self.bounds
        if self._grouping is None:
            spans = list(zip(*(ends.get(key, (self[key],) * 2) for key in keys), strict=True))
            return charts.points(keys, [self[key] for key in keys], spans, "value", ax)
        names = [", ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in self.groups]  # type: ignore[union-attr]
        return charts.panels(
            keys, lambda key, ax: charts.points(names, self[key], ends.get(key), key, ax), ax
        )

    def __getitem__(self, name: str | MetricSpec) -> Any:
        if isinstance(name, MetricSpec):
            name = next((key for key, spec in self._specs.items() if repr(spec) == repr(name)), repr(name))
        if name not in self._values:
            raise KeyError(f"{name!r} is not in this result, which has {', '.join(self._values)}.")
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    @property
    def _any_queries(self) -> _QueryValues:
        if not self._queries:
            raise AttributeError("This result has no metric that is a mean over queries.")
        return next(iter(self._queries.values()))

    @property
    def queries(self) -> Array:
        """The sorted query ids, group by group under `by`; row numbers if there were no ids."""
        return self._any_queries.ids[self._any_queries.order]

    @property
    def query_groups(self) -> Array | None:
        """The group of each of `queries`."""
        found = self._any_queries
        return None if self.groups is None or found.parts is None else self.groups[found.parts[found.order]]

    @lazy
    def per_query(self) -> dict[str, Array]:
        """Each ranking metric's values, aligned with `queries`; NaN for a query that was left out."""
        return {key: found.values[found.order] for key, found in self._queries.items()}

    @property
    def n_skipped(self) -> dict[str, int]:
        """How many queries each ranking metric left out, such as users with one class in `gauc`."""
        return {key: int(np.isnan(found.values).sum()) for key, found in self._queries.items()}

    def to_dict(self) -> dict[str, Any]:
        """The values by metric name."""
        return dict(self._values)

    @property
    def n_keys(self) -> int:  # type: ignore[override]
        return 0 if self._grouping is None else len(self._grouping.names)

    def _details(self) -> dict[str, Mapping[str, Any]]:
        """What stands beside each value in a table, by heading."""
        details: dict[str, Mapping[str, Any]] = {}
        for name, pairs in (("ci", self.ci), ("bound", self.bounds)):
            for end, side in enumerate(("low", "high")):
                details[f"{name}_{side}"] = {key: pair[end] for key, pair in pairs.items()}
        details.update(se=self.se, baseline=self.baseline)
        return {heading: figures for heading, figures in details.items() if figures}

    def columns(self) -> dict[str, Any]:
        """A column for each key of `by` and each metric, and a row for each group."""
        figures = {}
        for key, value in self._values.items():
            figures[key] = value
            figures.update(
                {f"{key}_{heading}": found[key] for heading, found in self._details().items() if key in found}
            )
        if self._grouping is None:
            return {name: np.asarray(value)[None] for name, value in figures.items()}
        keys, names = self._grouping
        key_columns = [keys] if len(names) == 1 else [list(column) for column in zip(*keys, strict=True)]
        return {
            **{
                f"{name}_key" if name in figures else name: column
                for name, column in zip(names, key_columns, strict=True)
            },
            **figures,
        }

    def footnotes(self) -> list[str]:
        notes = [f"{self.n_omitted:,} incomplete rows were omitted."] if self.n_omitted else []
        return notes + [
            f"{key} left out {count:,} queries." for key, count in self.n_skipped.items() if count
        ]

    def metric_rows(self) -> dict[str, list[Any]]:
        """The table of an ungrouped result, with a row for each metric."""
        details = {
            heading: [found.get(key, "") for key in self] for heading, found in self._details().items()
        }
        return {"metric": list(self), "value": list(self.values()), **details}

    def __repr__(self) -> str:
        return "\n".join(
            [
                format_table(self.metric_rows()) if self.groups is None else super().__repr__(),
                *self.footnotes(),
            ]
        )
