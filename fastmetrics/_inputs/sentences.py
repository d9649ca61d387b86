"""Columns of hypotheses and references, as `Texts`.

A row with several references holds them all, parted by a byte that UTF-8 never uses.
"""

import contextlib
import itertools
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from fastmetrics._inputs.arrow_buffers import arrow_within, polars_texts, texts_in
from fastmetrics._inputs.containers import Deferred, Nullable, is_dask, read, read_nullable
from fastmetrics._inputs.strings import Encoded, is_null
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.problems import invalid_parameter
from fastmetrics._runtime.types import Array

_PARTING = 0xFF


def _from_columnar(value: Any) -> Texts | None:
    library = type(value).__module__.partition(".")[0]
    if library == "pandas" and (inner := arrow_within(value)) is not None:
        return texts_in(inner)
    if (
        library == "polars"
        and str(getattr(value, "dtype", "")) == "String"
        and not value.null_count()
        and len(value)
    ):
        return polars_texts(value)
    return texts_in(value) if library == "pyarrow" and hasattr(value, "type") else None


def as_list(value: Any, name: str) -> Any:
    if isinstance(value, str | bytes | Mapping | Set) or not hasattr(value, "__len__"):
        what = "a single string; put it in a list" if isinstance(value, str) else f"a {type(value).__name__}"
        raise invalid_parameter(f"{name} must be a sequence of strings, not {what}.")
    if getattr(value, "ndim", 1) == 2 or hasattr(value, "columns"):
        return np.asarray(value, object).tolist()
    method = next((name for name in ("to_pylist", "to_list", "tolist") if hasattr(value, name)), None)
    return (
        value
        if isinstance(value, list | tuple)
        else list(value)
        if method is None
        else getattr(value, method)()
    )


def _alternatives(row: Any, number: int, name: str, several: bool) -> list[str] | None:
    """A row's strings, or None if it is missing."""
    if isinstance(row, str):
        return [row]
    is_list = isinstance(row, list | tuple | np.ndarray)
    items = list(row) if is_list and several else [row]
    if not items or any(np.ndim(item) == 0 and is_null(item) for item in items):
        return None
    if not all(isinstance(item, str) for item in items):
        wanted = "a string or a list of strings" if several else "a string"
        raise ValueError(f"{name} must have {wanted} in each row, but row {number} is {row!r:.60}.")
    return items


def _joined_rows(rows: Any) -> Texts:
    """Raises TypeError unless each row is a list of strings."""
    flat, ends = (
        Texts.of(list(itertools.chain.from_iterable(rows))),
        np.fromiter(map(len, rows), np.int64).cumsum(),
    )
    if len(flat) == len(rows):
        return flat
    flat = flat.packed(gap=1)
    data = flat.data.copy()
    data[np.delete(flat.stops, ends - 1)] = _PARTING
    return Texts(data, flat.starts[np.append(0, ends[:-1])], flat.stops[ends - 1])


def read_sentences(value: Any, name: str, *, several: bool) -> Nullable:
    """With `several`, a row may be a list of strings."""
    if isinstance(value, Texts | Deferred) or is_dask(value):
        value, nulls = read_nullable(value, name)
        if isinstance(value, Texts):
            return value, nulls
    if isinstance(value, Encoded):
        value = np.append(value.names.astype(object), np.array([None]))[value.codes]
    if (texts := _from_columnar(value)) is not None:
        return texts, None
    rows = as_list(value, name)
    with contextlib.suppress(TypeError):
        if several and set(map(type, rows)) <= {list, tuple} and all(rows) and rows:
            return _joined_rows(rows), None
        return Texts.of(rows), None
    found = [_alternatives(row, number, name, several) for number, row in enumerate(rows)]
    nulls = np.array([row is None for row in found])
    return _joined_rows([row or [""] for row in found]), nulls if nulls.any() else None


def sentences(value: Any, *, several: bool) -> Deferred:
    """A column that will be read as text."""
    return Deferred(lambda name: read_sentences(value, name, several=several))


def as_texts(column: Any, name: str, *, several: bool) -> Texts:
    return read(sentences(column, several=several), name)


def each_reference(references: Texts) -> tuple[Texts, Array]:
    """The references one by one, and the offsets of each row's among them."""
    n_rows = len(references)
    if (
        not n_rows
        or references.data[references.starts.min() : references.stops.max()].max(initial=0) != _PARTING
    ):
        return references, np.arange(n_rows + 1)
    rows = references.packed(gap=1)
    stops = np.sort(np.append(np.flatnonzero(rows.data == _PARTING), rows.stops))
    return Texts(rows.data, np.append(0, stops[:-1] + 1), stops), np.append(
        0, stops.searchsorted(rows.stops) + 1
    )
