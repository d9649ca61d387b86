"""Which summaries a set of metrics needs, and how their states become values."""

import copy
import functools
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.batch import Batch, label_list
from fastmetrics._inputs.binary import named_label
from fastmetrics._inputs.options import USUAL
from fastmetrics._inputs.queries import Queries
from fastmetrics._runtime.problems import collecting, invalid_parameter, undefined_metric_warning, warn
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.base import Summary, proved
from fastmetrics._states.conventions import RULE_CHECKS
from fastmetrics._states.score_bins import bounded
from fastmetrics.evaluation.spec import Metrics, MetricSpec, named_specs
from fastmetrics.metrics.base import Metric, Options


class Entry(NamedTuple):
    """One metric of a plan; `states` are places in the plan's list of summaries."""

    key: str
    metric: Metric
    options: Options
    states: tuple[int, ...]

    @property
    def binary(self) -> bool:
        return self.metric.binary is not None and self.metric.binary(self.options)

    @np.errstate(all="ignore")
    def compute(self, states: list[Any] | dict[int, Any]) -> Array:
        return self.metric.formula(*[states[i] for i in self.states], **self.options)


class Plan:
    """Metrics with their options settled, and the fewest summaries that serve them all. It never changes."""

    def __init__(
        self, metrics: Metrics, labels: ArrayLike = None, pos_label: Any = None, **rules: Any
    ) -> None:
        self.specs, self.exact = named_specs(metrics), True
        USUAL["labels"]("labels", labels)
        USUAL["pos_label"]("pos_label", pos_label)
        for name, value in rules.items():
            if name not in RULE_CHECKS:
                raise invalid_parameter(
                    f"There is no option {name!r}. Set a metric's own with fastmetrics.metric()."
                )
            RULE_CHECKS[name](name, value)
        self.labels = None if labels is None else label_list(labels)
        self.rules = {name: value for name, value in rules.items() if value is not None}
        named = {spec.options.get("pos_label") for spec in self.specs.values()} | {pos_label}
        if len(named - {None}) > 1:
            raise ValueError(f"One pos_label serves all metrics, but several were given: {named - {None}}.")
        self.pos_label = next(iter(named - {None}), None)
        self.positive = named_label(self.pos_label)

        families: dict[Hashable, Summary] = {}
        self.entries: list[Entry] = []
        for key, spec in self.specs.items():
            options = self._options(spec)
            needs = spec.definition.summaries(options)
            for summary in needs:
                families[summary.family] = families.get(summary.family, summary).join(summary)
            places = tuple(list(families).index(summary.family) for summary in needs)
            self.entries.append(Entry(key, spec.definition, options, places))
        self.summaries = list(families.values())
        self.binary_states = {entry.states[0] for entry in self.entries if entry.binary}
        definitions = [entry.metric for entry in self.entries]
        self.reads_text = any(each.response == "text" for each in definitions)
        self.needs_truth = any(each.response != "given" for each in definitions)
        self.scores_classes = any(each.input == "y_score" and each.reads_classes for each in definitions)
        # Each batch's queries must be checked against all earlier ones.
        self.may_defer = all(each.unit != "query" for each in definitions)
        self.grows = any(summary.grows for summary in self.summaries)

    def in_bounded_memory(self) -> "Plan":
        """The same with summaries whose states do not grow with the rows."""
        for entry in self.entries:
            if None in map(bounded, entry.metric.summaries(entry.options)):
                raise ValueError(
                    f"{entry.key} keeps something of every row or query, so it needs exact=True."
                )
        plan = copy.copy(self)
        plan.summaries, plan.exact = [bounded(summary) or summary for summary in self.summaries], False
        plan.may_defer = False
        return plan

    def _options(self, spec: MetricSpec) -> Options:
        definition = spec.definition
        shared = {**self.rules, "labels": self.labels}
        given = {**{name: value for name, value in shared.items() if value is not None}, **spec.options}
        options = definition.configure(
            {k: v for k, v in given.items() if k in definition.option_names and k != "pos_label"}
        )
        if definition.binary is not None and definition.binary(options):
            options["pos_label"] = 1 if self.pos_label is None else self.pos_label
        return options

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.specs, self.labels, self.pos_label, self.rules, self.exact)

    def describe(self) -> tuple[Any, ...]:
        """Equal for plans whose states can be merged."""
        labels = None if self.labels is None else self.labels.tolist()
        return (
            [(key, spec.name, repr(spec)) for key, spec in self.specs.items()],
            labels,
            self.pos_label,
            self.rules,
            self.exact,
        )

    def check(self, batch: Batch) -> None:
        """Refuse a batch that lacks, or cannot serve, what one of the metrics needs."""
        for key, metric, options, _ in self.entries:
            needs_input = metric.response != "given" and not isinstance(batch.query, Queries)
            if needs_input and (batch.pred if metric.input == "y_pred" else batch.score) is None:
                raise ValueError(f"{key} needs {metric.input}=.")
            if batch.weight is not None and not metric.takes_weights:
                raise ValueError(f"{key} takes no sample_weight.")
            if metric.check is not None:
                metric.check(batch, options)

    def check_binary(self, state: Any, labels: Array) -> None:
        """Hold the labels that a binary metric counted to the rule for `pos_label`."""
        if getattr(state, "multilabel", False):
            raise ValueError("A binary metric was asked for, but the input is multilabel; choose an average.")
        self.positive(labels.tolist())

    def summarise(self, batch: Batch) -> list[Any]:
        batch.require_rows()
        self.check(batch)
        states = [proved(summary.summarise, batch) for summary in self.summaries]
        for place in self.binary_states:
            self.check_binary(states[place], states[place].labels)
        return states

    def values(self, states: list[Any]) -> tuple[dict[str, Array], dict[str, list[str]]]:
        """Each metric's value in each part, and the reasons why some were undefined."""
        values, notes = {}, {}
        for entry in self.entries:
            with collecting() as notes[entry.key]:
                values[entry.key] = entry.compute(states)
        return values, notes


def _rebuild(
    specs: dict[str, MetricSpec], labels: Array | None, pos_label: Any, rules: Options, exact: bool
) -> Plan:
    plan = Plan(specs, labels, pos_label, **rules)
    return plan if exact else plan.in_bounded_memory()


@functools.lru_cache(256)
def _plan_of_names(*names: str) -> Plan:
    return Plan(names)


def plan_for(metrics: Metrics, labels: ArrayLike, pos_label: Any, rules: Options) -> Plan:
    """Plain names are planned once, since that takes longer than scoring a small input."""
    if labels is None and pos_label is None and not rules:
        if type(metrics) is str:
            return _plan_of_names(metrics)
        if isinstance(metrics, list | tuple) and set(map(type, metrics)) == {str}:
            return _plan_of_names(*metrics)
    return Plan(metrics, labels, pos_label, **rules)


def warn_once(values: dict[str, Array], notes: dict[str, list[str]], parts_are: str | None) -> None:
    """One warning for everything that was undefined in a call."""
    lines = []
    for key, value in values.items():
        is_nan = np.isnan(value)
        missing = np.count_nonzero(is_nan if is_nan.ndim == 1 else is_nan.reshape(len(value), -1).any(axis=1))
        if missing or notes[key]:
            where = f" in {missing} of {len(value)} {parts_are}" if parts_are else ""
            lines.append(
                " ".join([f"{key} is NaN{where}." if missing else f"{key}:", *dict.fromkeys(notes[key])])
            )
    if lines:
        warn("\n".join(lines), undefined_metric_warning())
