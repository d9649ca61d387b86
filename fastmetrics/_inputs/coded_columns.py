"""The string and categorical columns of Arrow, pandas and Polars, as `Encoded` ones."""

import contextlib
from datetime import timezone
from importlib import import_module
from typing import Any, cast

import numpy as np

from fastmetrics._inputs.arrow_buffers import arrow_within, numbers_in, polars_texts, polars_views, texts_in
from fastmetrics._inputs.names import from_objects, from_texts
from fastmetrics._inputs.strings import Encoded, encode_objects, of_factors
from fastmetrics._ordering.dictionary import factorize_blocks
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.types import Array, frozen

# So few are quicker to number as Python strings.
_FEW_STRINGS = 256
# So many Polars strings repay the import of PyArrow, through which they are read without a copy.
_WORTH_ARROW = 1 << 21


def category_names(values: Any, name: str) -> Array:
    """The names of a pandas categorical as a plain array."""
    if (inner := arrow_within(values)) is not None and (texts := texts_in(inner)) is not None:
        return from_texts(texts, name)
    names = np.asarray(values)
    return from_objects(names.tolist(), name) if names.dtype.kind == "O" else names


def holds_strings(column: Any) -> bool:
    return str(column.type) in ("string", "large_string", "string_view") and len(column) > 0


def arrow_strings(column: Any, name: str) -> Encoded:
    if len(column) <= _FEW_STRINGS:
        return encode_objects(column.to_pylist(), name)
    nulls = None
    if column.null_count:
        nulls, column = np.asarray(column.is_null()), column.cast("large_string").fill_null("")
    return of_factors(
        *factorize_blocks(lambda rows: cast(Texts, texts_in(column[rows])), len(column)), name, nulls
    )


def _moments(moments: list[Any], name: str) -> Encoded:
    """Local times with their offsets. In a named zone, Python takes the hour that autumn repeats for one."""
    return encode_objects([each and each.astimezone(timezone(each.utcoffset())) for each in moments], name)


def polars_moments(column: Any, name: str) -> Encoded:
    distinct = column.drop_nulls().unique().sort()
    codes = column.to_physical().rank("dense").cast(int).fill_null(0) - 1
    return _moments(distinct.to_list(), name).at(frozen(codes.to_numpy().view()))


def arrow_dictionary(array: Any, name: str) -> Encoded:
    """Arrow allows nulls and repeats among the names, and tells the two zeros apart."""
    names, indices = array.dictionary, array.indices
    codes = numbers_in(indices.cast("int64").fill_null(-1) if indices.null_count else indices)
    if holds_strings(names):
        inner = arrow_strings(names, name)
    elif getattr(names.type, "tz", None) is not None:
        inner = _moments(names.to_pylist(), name)
    elif (plain := np.asarray(names)).dtype.kind in "fiubmM" and not names.null_count:
        distinct, places = np.unique(plain, return_inverse=True)
        inner = Encoded(places, distinct)
    else:
        inner = encode_objects(names.to_pylist(), name)
    return inner.at(codes)


def polars_strings(column: Any, name: str) -> Encoded:
    if len(column) <= _FEW_STRINGS:
        return encode_objects(column.to_list(), name)
    if len(column) > _WORTH_ARROW:
        with contextlib.suppress(ImportError):
            import_module("pyarrow")
    nulls = None
    if column.null_count():
        nulls, column = column.is_null().to_numpy(), column.fill_null("")
    factors = factorize_blocks(
        lambda rows: polars_texts(column[rows]), len(column), lambda rows: polars_views(column[rows])
    )
    return of_factors(*factors, name, nulls)


def polars_categorical(column: Any, name: str) -> Encoded:
    codes, names = column.to_physical(), column.dtype.categories
    codes = codes.cast(int).fill_null(-1) if codes.null_count() else codes
    names = names.to_series() if hasattr(names, "to_series") else names
    few = len(names) <= _FEW_STRINGS
    plain = from_objects(names.to_list(), name) if few else from_texts(polars_texts(names), name)
    return Encoded(frozen(codes.to_numpy().view()), plain)
