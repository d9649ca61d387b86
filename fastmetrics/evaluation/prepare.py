"""From a driver's arguments to a batch: column names, incomplete rows and groups."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.batch import USUAL_NAMES, Batch, Names
from fastmetrics._inputs.containers import Column, column_names, in_local_time, is_dask, side_by_side
from fastmetrics._inputs.labels import key_codes, tuple_codes
from fastmetrics._inputs.numbers import flat
from fastmetrics._inputs.options import one_of
from fastmetrics._inputs.queries import Queries
from fastmetrics._inputs.sentences import as_list, sentences
from fastmetrics._inputs.table import Table
from fastmetrics._runtime.types import Array, ArrayLike, Blockwise
from fastmetrics.evaluation.plan import Plan

NAN_POLICY = one_of("raise", "omit")
# What the argument for a compared model's output starts with.
MODEL = "model "


class Groups(NamedTuple):
    """The sorted keys of `by`, which are tuples if it has several columns, and the columns' names."""

    keys: Array
    names: tuple[str, ...]


def columns_of(
    y_true: Any, y_pred: Any, y_score: Any, sample_weight: Any, query: Any, item: Any, **more: Any
) -> dict[str, Any]:
    """A driver's columns by the names of its arguments."""
    return dict(
        y_true=y_true,
        y_pred=y_pred,
        y_score=y_score,
        sample_weight=sample_weight,
        query=query,
        item=item,
        **more,
    )


class Prepared(NamedTuple):
    batch: Batch
    groups: Groups | None
    n_omitted: int
    extras: dict[str, Column]


def named_column(data: Any, name: str, argument: str) -> ArrayLike:
    if data is None:
        raise ValueError(f"{argument}={name!r} looks like a column name, but data= was not given.")
    if name not in (known := column_names(data)):
        raise ValueError(
            f"{argument}={name!r} is not a column. The columns are {', '.join(map(str, known))}."
        )
    return data[name]


def _name_of(column: Any) -> Any:
    # A Dask array's name is that of its task.
    return None if is_dask(column) and hasattr(column, "chunks") else getattr(column, "name", None)


def by_columns(by: Any, data: Any) -> dict[str, Any]:
    """The one or more columns of `by`, by name."""
    if by is None:
        return {}
    if type(by) is np.ndarray and by.ndim == 1:
        return {"group": by}
    if isinstance(by, Mapping):
        return dict(by)
    if not isinstance(by, list | tuple) or not by:
        if hasattr(by, "columns") and getattr(by, "ndim", 2) == 2:
            return {str(name): named_column(by, name, "by") for name in column_names(by)}
        if isinstance(by, np.ndarray) and by.ndim == 2 and by.shape[1] > 1:
            return by_columns(list(by.T), None)
        name = by if isinstance(by, str) else _name_of(by)
        return {name if name and isinstance(name, str) else "group": by}
    if isinstance(by, list) and isinstance(by[0], tuple):
        return by_columns([list(column) for column in zip(*by, strict=True)], None)
    are_names = (
        data is not None and len(by) <= len(column_names(data)) and all(isinstance(item, str) for item in by)
    )
    if not are_names and (isinstance(by[0], str | bytes) or not hasattr(by[0], "__len__")):
        return {"group": by}
    names = [item if isinstance(item, str) else _name_of(item) for item in by]
    return {
        str(name) if name and names.count(name) == 1 else f"group_{i}": item
        for i, (name, item) in enumerate(zip(names, by, strict=True))
    }


def group_codes(columns: dict[str, Column]) -> tuple[Array, Blockwise]:
    """The keys of the groups that occur, and each row's place among them."""
    keys, codes = zip(*[key_codes(flat(column, name), name) for name, column in columns.items()], strict=True)
    if len(keys) == 1:
        return keys[0], codes[0]
    places, combined = tuple_codes(codes, [*map(len, keys)])
    # Making an object of each distinct key first lets the tuples share them.
    objects = (
        np.fromiter(each if each.dtype.kind in "mM" else each.tolist(), object, len(each)) for each in keys
    )
    return np.fromiter(zip(*map(np.take, objects, places), strict=True), object, len(places[0])), combined


def _are_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and all(isinstance(item, str) for item in value)


def column_references(given: dict[str, Any], by: Any) -> list[tuple[str, str]]:
    """Each argument and a column that it names, for data whose columns can only be named."""
    found = []
    for argument, value in {**given, "by": by}.items():
        if not (value is None or isinstance(value, str) or _are_names(value)):
            raise ValueError(f"With files or a Dask frame as data, {argument} must be a column name.")
        found += [(argument, name) for name in ([value] if isinstance(value, str) else value or [])]
    return found


def stand_in_truth(given: dict[str, Any]) -> Any:
    """For metrics without a truth: the scores or predictions, which tell the number of rows as well."""
    outputs = (value for key, value in given.items() if key in ("y_score", "y_pred") or key.startswith(MODEL))
    return next((value for value in outputs if value is not None), None)


def gather(plan: Plan, given: dict[str, Any], by: Any, data: Any, nan_policy: str) -> Table:
    """Look up the columns that are given by name, and apply `nan_policy`."""
    if nan_policy != "raise":
        NAN_POLICY("nan_policy", nan_policy)
    columns: dict[Any, Any] = {
        key: value for key, value in given.items() if value is not None or key == "y_true"
    }
    if columns["y_true"] is None and not plan.needs_truth:
        columns["y_true"] = stand_in_truth(columns)
    names: dict[Any, str] = {key: key for key in columns}
    for name, column in by_columns(by, data).items():
        columns["by", name], names["by", name] = column, "by"
    for key, value in columns.items():
        if isinstance(value, str):
            columns[key], names[key] = (
                named_column(data, value, names[key]),
                f"{names[key]} (column {value!r})",
            )
        elif (
            data is not None
            and (key in USUAL_NAMES[:3] or str(key).startswith(MODEL))
            and _are_names(value)
            and set(value) <= set(column_names(data))
        ):
            columns[key] = [data[name] for name in value]
            columns[key] = (
                list(zip(*(as_list(c, key) for c in columns[key]), strict=True))
                if plan.reads_text
                else side_by_side(columns[key])
            )
            names[key] = f"{key} (columns {', '.join(map(repr, value))})"
    for key, value in columns.items() if by is not None else ():
        if isinstance(key, tuple) and type(value) is not np.ndarray:
            columns[key] = in_local_time(value)
    if plan.reads_text:
        for key in columns:
            if key in ("y_true", "y_pred") or str(key).startswith(MODEL):
                columns[key] = sentences(columns[key], several=key == "y_true")
    if nan_policy == "raise":
        return Table(columns, names)
    if isinstance(columns.get("query"), Queries):
        one_of("raise")("nan_policy", nan_policy)
    return Table(columns, names).complete()


def assemble(plan: Plan, table: Table) -> Prepared:
    """Check and encode the columns. Those that a batch has no place for are `extras`."""
    columns, names = dict(table.columns), table.names
    # Ready-made lists stand beside a batch with a row for each.
    lists = columns.pop("query") if isinstance(columns.get("query"), Queries) else None
    batch_names = Names._make(map(names.get, USUAL_NAMES, USUAL_NAMES))
    batch = Batch(
        columns.pop("y_true"),
        columns.pop("y_pred", None),
        columns.pop("y_score", None),
        columns.pop("sample_weight", None),
        positive=plan.positive,
        labels=plan.labels,
        names=batch_names if lists is None else batch_names._replace(true="truth"),
    )
    if not columns:
        batch.query = lists
        return Prepared(batch, None, table.n_omitted, {})
    rest = {key: batch.aligned(value, names[key]) for key, value in columns.items()}
    batch.query, batch.item = rest.pop("query", lists), rest.pop("item", None)
    found, groups = None, [key[1] for key in rest if isinstance(key, tuple)]
    if groups and batch.n_rows:
        labelled = {name if len(groups) > 1 else names["by", name]: rest.pop(("by", name)) for name in groups}
        keys, batch.parts = group_codes(labelled)
        found, batch.n_parts = Groups(keys, tuple(groups)), len(keys)
    return Prepared(batch, found, table.n_omitted, rest)


def prepare(
    plan: Plan, given: dict[str, Any], by: Any = None, data: Any = None, nan_policy: str = "raise"
) -> Prepared:
    return assemble(plan, gather(plan, given, by, data, nan_policy))
