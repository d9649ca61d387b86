"""Serving a function such as `f1_score` when it is given Dask collections."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics._inputs.containers import Repeats, is_dask
from fastmetrics._inputs.table import Table
from fastmetrics.evaluation.from_dask import Tables, final_value, reduce_tables
from fastmetrics.evaluation.plan import Plan, plan_for
from fastmetrics.evaluation.progress import Progress, final_states
from fastmetrics.evaluation.spec import metric
from fastmetrics.metrics.base import METRIC_OF

_PER_ROW = ("sample_weight", "query")


def _call_on_table(
    function: Callable[..., Any], keys: dict[str, str], options: dict[str, Any], table: Table
) -> Any:
    return function(**{name: table.columns[key] for name, key in keys.items()}, **options)


def _call_on_cells(function: Callable[..., Any], options: dict[str, Any], plan: Plan, whole: Progress) -> Any:
    """A function of labels gives the same for each distinct pair of them, weighted by its count."""
    (pairs,) = final_states(plan, whole)
    _, true, pred = pairs.cells
    return function(
        pairs.labels[true], pairs.labels[pred], sample_weight=pairs.counts.view(Repeats), **options
    )


def _plan_of(function: Callable[..., Any], options: dict[str, Any], defaults: dict[str, Any]) -> Plan | None:
    """A plan that computes what the function would, if it is a metric and no more."""
    definition = METRIC_OF.get(function)
    if definition is None:
        return None
    own = {name: value for name, value in options.items() if name in definition.option_names}
    others = options.keys() - own.keys() - {"pos_label"}
    if any(options[name] is not defaults.get(name) for name in others):
        return None
    pos_label = own.pop("pos_label", options.get("pos_label"))
    binary = definition.binary is None or definition.binary({**definition.defaults, **own})
    return Plan(metric(definition.name, **own), pos_label=pos_label if binary else None)


def call_on_dask(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    signature = inspect.signature(function)
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    options, (first, second, *_) = dict(bound.arguments), signature.parameters
    if options[second] is None and is_dask(options.get("y_pred")):
        options[second], options["y_pred"] = options["y_pred"], signature.parameters["y_pred"].default
    definition = METRIC_OF.get(function)
    keys = {first: "y_true", second: "y_pred" if definition is None else definition.input}
    keys.update({name: name for name in _PER_ROW if options.get(name) is not None})
    given = {key: options.pop(name) for name, key in keys.items()}
    options = {name: value for name, value in options.items() if name not in _PER_ROW}
    options = {name: np.asarray(value) if is_dask(value) else value for name, value in options.items()}
    plan = _plan_of(function, options, {name: p.default for name, p in signature.parameters.items()})
    counting = plan_for("confusion_matrix", None, None, {})
    tables = Tables.of(plan or counting, given, None, None, "raise")
    if len(tables.partitions) > 1 and plan is not None and definition is not None:
        # A function of scores that is not told the positive class takes the greater, or else refuses.
        takes_greater = "pos_label" not in options or definition.defaults_to_greater
        guess = (
            takes_greater
            and plan.pos_label is None
            and definition.input == "y_score"
            and definition.reads_classes
        )
        return reduce_tables(
            final_value, plan, tables, has_queries="query" in given, greater_is_positive=guess
        )
    if len(tables.partitions) > 1 and second == "y_pred" and definition is None and given["y_true"].ndim == 1:
        return reduce_tables(
            functools.partial(_call_on_cells, function, options), counting, tables, has_queries=False
        )
    return tables.on_one_worker(functools.partial(_call_on_table, function, keys, options))
