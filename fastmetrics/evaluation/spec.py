"""Naming a metric and its options."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._runtime.problems import invalid_parameter
from fastmetrics.metrics.base import METRIC_OF, Metric
from fastmetrics.metrics.catalog import REGISTRY


def _plain(value: Any) -> Any:
    """An option as plain data, which compares and prints alike in every process."""
    if isinstance(value, list | tuple | range) or hasattr(value, "__array__"):
        return list(value) if isinstance(value, list | tuple) else np.asarray(value).tolist()
    return value


@dataclass(frozen=True, eq=False)
class MetricSpec:
    """A metric with some options set. Make one with `metric`."""

    name: str
    options: dict[str, Any]
    label: str

    @property
    def definition(self) -> Metric:
        return REGISTRY[self.name]

    def __repr__(self) -> str:
        options = {k: v for k, v in self.options.items() if not (k == "k" and "@" in self.label)}
        return self.label + (
            f"({', '.join(f'{k}={v!r}' for k, v in sorted(options.items()))})" if options else ""
        )


Metrics = str | MetricSpec | Iterable[str | MetricSpec] | Mapping[str, str | MetricSpec]


def metric_names() -> list[str]:
    """Every name that `evaluate` takes. Ranking metrics also take a cut-off, as in `"ndcg@10"`."""
    return sorted(REGISTRY)


def _unknown(name: str) -> ValueError:
    close = difflib.get_close_matches(name.removeprefix("neg_"), REGISTRY, 3)
    hint = f"Did you mean {' or '.join(map(repr, close))}?" if close else "metric_names() lists them all."
    return ValueError(f"There is no metric named {name!r}. {hint}")


def metric(name: str, /, *, label: str | None = None, **options: Any) -> MetricSpec:
    """A metric with options, for `evaluate` and the other drivers: `metric("fbeta", beta=0.5)`.

    The options are the keyword arguments of the metric's function. In a result it goes by `label`
    if one is given; otherwise by its name, with the options added if that is used twice.
    """
    if not isinstance(name, str):
        raise invalid_parameter(f"A metric's name must be a string, not {name!r}.")
    base, at, cutoff = name.partition("@")
    if at:
        if not re.fullmatch("[0-9]+", cutoff) or "k" in options:
            raise ValueError(f"{name!r} needs one whole number as its cut-off, as in '{base}@10'.")
        options["k"] = int(cutoff)
    key = f"{base}@k" if options.get("k") is not None and f"{base}@k" in REGISTRY else base
    if key not in REGISTRY:
        raise _unknown(name)
    definition = REGISTRY[key]
    allowed = {*definition.option_names, *(["pos_label"] if definition.input == "y_score" else [])}
    if unknown := sorted(options.keys() - allowed):
        offer = (
            f"Its options are {', '.join(definition.option_names)}."
            if definition.option_names
            else "It has none."
        )
        raise invalid_parameter(f"{base} has no option {unknown[0]!r}. {offer}")
    if missing := [o for o in definition.option_names if o not in options and o not in definition.defaults]:
        raise invalid_parameter(
            f"{base} needs {missing[0]}: pass fastmetrics.metric({base!r}, {missing[0]}=...)."
        )
    definition.configure(options)
    if not at and definition.unit == "query" and options.get("k") is not None:
        name = f"{base}@{options['k']}"
    return MetricSpec(key, {option: _plain(value) for option, value in options.items()}, label or name)


def _spec(item: Any) -> MetricSpec:
    if callable(item) and item in METRIC_OF:
        return metric(METRIC_OF[item].name)
    if isinstance(item, str | MetricSpec):
        return metric(item) if isinstance(item, str) else item
    raise invalid_parameter(f"A metric is a name or comes from fastmetrics.metric(), but got {item!r}.")


def named_specs(metrics: Metrics) -> dict[str, MetricSpec]:
    """The metrics by the keys that they will have in the result."""
    if isinstance(metrics, Mapping):
        specs = {key: _spec(item) for key, item in metrics.items()}
    else:
        items = metrics if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]
        distinct = {(spec.name, repr(spec)): spec for spec in map(_spec, items)}.values()
        uses = Counter(spec.label for spec in distinct)
        specs = {spec.label if uses[spec.label] == 1 else repr(spec): spec for spec in distinct}
        if len(specs) < len(distinct):
            raise ValueError("Two different metrics have the same label.")
    if not specs:
        raise ValueError("No metric was named.")
    return specs
