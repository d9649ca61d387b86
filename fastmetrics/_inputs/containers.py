"""Turning any container into a NumPy array, an `Encoded` column or a sparse matrix.

A library is imported only by the user: an object of its type proves that it is there.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from fastmetrics._inputs.arrow_buffers import arrow_within, numbers_in
from fastmetrics._inputs.coded_columns import (
    arrow_dictionary,
    arrow_strings,
    category_names,
    holds_strings,
    polars_categorical,
    polars_moments,
    polars_strings,
)
from fastmetrics._inputs.strings import (
    Encoded,
    encode_fixed_width,
    encode_object_array,
    encode_objects,
    is_null,
)
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.chunks import Chunks, slow_to_join
from fastmetrics._runtime.problems import invalid_parameter
from fastmetrics._runtime.types import Array, ArrayLike, frozen

# An ndarray, an `Encoded` column, `Texts` or a SciPy CSR array; where asked for, also `Chunks`.
Column = Any
# The values, and which rows are null where the values cannot show it.
Nullable = tuple[Column, Array | None]


def is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr")


class Repeats(np.ndarray):
    """Weights that say how often each row occurs, where the caller gave no weights."""


class Deferred:
    """A column with its own way of being read, which is given the name to use in messages."""

    def __init__(self, read: Callable[[str], Nullable]) -> None:
        self.read = read


def side_by_side(columns: list[Any]) -> Deferred:
    """Several columns that together are a matrix."""
    return Deferred(lambda name: _from_columns(columns, name))


def in_local_time(column: Any) -> Any:
    """For keys that are shown: Arrow's and Polars' times with a zone would otherwise be read as UTC."""
    library = _library(column)
    if library == "pyarrow" and getattr(getattr(column, "type", None), "tz", None):
        return Deferred(lambda name: _from_arrow(column.dictionary_encode(), name))
    # Python's times end at microseconds.
    if (
        library == "polars"
        and getattr(getattr(column, "dtype", None), "time_zone", None)
        and not (column.dt.nanosecond() % 1000).max()
    ):
        return Deferred(lambda name: (polars_moments(column, name), None))
    return column


class DaskInputError(TypeError):
    """A Dask collection reached code that would have gathered it here."""


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def _library(value: Any) -> str:
    for kind in type(value).__mro__:
        if (library := kind.__module__.partition(".")[0]) in _READERS:
            return library
    return ""


def _view(array: Array) -> Array:
    return frozen(array.view(np.ndarray))


def _from_numpy(array: Array, name: str) -> Nullable:
    if type(array).__name__ == "MaskedArray":
        masked = np.ma.getmaskarray(array).reshape(len(array), -1).any(axis=1)
        return _from_numpy(np.ma.getdata(array), name)[0], masked if masked.any() else None
    array = _view(array)
    kind = array.dtype.kind
    if kind in "cV":
        raise ValueError(f"{name} has the dtype {array.dtype}, which no metric takes.")
    if kind not in "OUST" or array.ndim == 0:
        return array, None
    flat = array.reshape(-1)
    if kind == "O":
        encoded = encode_object_array(flat, name)
    else:
        encoded = encode_objects(flat.tolist(), name) if kind == "T" else encode_fixed_width(flat, name)
    if array.ndim == 1 or (array.shape[1:] == (1,) and encoded.names.dtype.kind not in "biuf"):
        return encoded, None
    nulls = (encoded.codes < 0).reshape(len(array), -1).any(axis=1) if array.size else np.zeros(0, bool)
    return frozen(encoded.decoded().reshape(array.shape)), nulls if nulls.any() else None


def _from_sequence(values: Sequence[Any], name: str) -> Nullable:
    if len(values) and isinstance(values[0], str):
        return encode_objects(values, name), None
    try:
        array = np.array(values)
    except ValueError:
        nulls = np.array([not hasattr(row, "__len__") and is_null(row) for row in values])
        if not nulls.any():
            raise ValueError(f"{name} has rows of different lengths; pass a rectangular array.") from None
        stand_in = values[int(nulls.argmin())]
        column, more = _from_sequence(
            [stand_in if null else row for row, null in zip(values, nulls, strict=True)], name
        )
        return column, nulls if more is None else nulls | more
    # NumPy would turn numbers among strings into text, and large integers among floats into floats.
    if array.dtype.kind == "U" or (
        array.dtype.kind == "f" and array.ndim == 1 and len(array) and 2.0**53 <= np.abs(array).max() < np.inf
    ):
        array = np.array(values, object)
    return _from_numpy(array, name)


def _from_columns(columns: list[Any], name: str) -> Nullable:
    read = [read_nullable(column, name) for column in columns]
    if len(read) == 1:
        return (
            (read[0][0], read[0][1]) if isinstance(read[0][0], Encoded) else (read[0][0][:, None], read[0][1])
        )
    masks = [mask for column in read if (mask := null_rows(*column, nan=False)) is not None]
    arrays = [v.decoded() if isinstance(v, Encoded) else v for v, _ in read]
    stacked = np.stack(arrays).T if arrays else np.zeros((0, 0))
    return frozen(stacked), np.any(masks, axis=0) if masks else None


def _holds_lists(objects: Array) -> bool:
    first = next((row for row in objects if hasattr(row, "__len__") or not is_null(row)), None)
    return isinstance(first, list | np.ndarray)


def _from_decimals(floats: Nullable, exact: Callable[[], list[Any]], name: str) -> Nullable:
    """The nearest floats, unless those might not tell integers apart. Casts give them only by way of text."""
    if not (np.abs(floats[0]) >= 2.0**53).any():
        return floats
    values = [int(value) if value is not None and value == int(value) else value for value in exact()]
    return _from_sequence(values, name)


def _from_pandas(value: Any, name: str) -> Nullable:
    if value.ndim == 2:
        if len(set(value.dtypes)) == 1 and isinstance(value.dtypes.iloc[0], np.dtype):
            return _from_numpy(value.to_numpy(), name)
        return _from_columns([column for _, column in value.items()], name)
    if isinstance(value.dtype, np.dtype):
        if value.dtype.kind == "O" and _holds_lists(value.to_numpy()):
            matrix, nulls = _from_sequence(value.tolist(), name)
            # Lists of anything but scores could as well be sets of labels.
            if isinstance(matrix, np.ndarray) and matrix.dtype.kind == "f":
                return matrix, nulls
        return _from_numpy(value.to_numpy(), name)
    array = getattr(value, "array", value)
    if hasattr(array, "categories"):
        return Encoded(_view(array.codes), category_names(array.categories, name)), None
    if (inner := arrow_within(value)) is not None:
        return _from_arrow(inner, name)
    if hasattr(array.dtype, "numpy_dtype"):
        dtype = array.dtype.numpy_dtype
        with contextlib.suppress(ValueError):
            # Nulls make this raise, or become NaN.
            return _from_numpy(array.to_numpy(dtype), name)
        return frozen(array.to_numpy(dtype, na_value=0)), array.isna()
    if hasattr(array, "freqstr"):
        codes, names = array.factorize()
        return Encoded(frozen(codes), category_names(names, name)), None
    return _from_numpy(np.asarray(array), name)


def _from_arrow(value: Any, name: str) -> Nullable:
    import pyarrow as pa

    if hasattr(value, "columns"):
        return _from_columns(value.columns, name)
    kind = value.type
    if pa.types.is_fixed_size_list(kind) or pa.types.is_list(kind) or pa.types.is_large_list(kind):
        lists = value.combine_chunks() if isinstance(value, pa.ChunkedArray) else value
        widths, cells = lists.value_lengths().unique(), lists.flatten()
        if len(widths) != 1 or lists.null_count or cells.null_count or not pa.types.is_primitive(cells.type):
            return _from_sequence(value.to_pylist(), name)
        return _from_numpy(cells.to_numpy(zero_copy_only=False).reshape(len(lists), -1), name)
    chunked = value if isinstance(value, pa.ChunkedArray) else pa.chunked_array([value])
    if holds_strings(chunked):
        return arrow_strings(chunked, name), None
    plain = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    if plain and len(chunked) and not chunked.null_count:
        if slow_to_join(len(chunked), chunked.num_chunks):
            return Chunks([numbers_in(chunk) for chunk in chunked.chunks]), None
        return numbers_in(chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()), None
    array = chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()
    if pa.types.is_dictionary(array.type):
        return arrow_dictionary(array, name), None
    if pa.types.is_decimal(kind):
        return _from_decimals(
            _from_arrow(array.cast("large_string").cast("float64"), name), array.to_pylist, name
        )
    nulls = None
    if array.null_count and (
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    ):
        nulls = array.is_null().to_numpy(zero_copy_only=False)
        array = array.fill_null(False if pa.types.is_boolean(kind) else 0)
    if pa.types.is_boolean(kind) and len(array):
        bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
        return frozen(bits[array.offset : array.offset + len(array)].view(bool)), nulls
    return _from_numpy(array.to_numpy(zero_copy_only=False), name)[0], nulls


def _from_polars(value: Any, name: str) -> Nullable:
    import polars as pl

    if isinstance(value, pl.DataFrame):
        return _from_columns(value.get_columns(), name)
    if not isinstance(value, pl.Series):
        raise invalid_parameter(f"{name} must be a Polars Series or DataFrame, not a {type(value).__name__}.")
    kind = value.dtype
    if kind == pl.String:
        return polars_strings(value, name), None
    if kind in (pl.Categorical, pl.Enum):
        return polars_categorical(value, name), None
    if kind == pl.List:
        return _from_sequence(value.to_list(), name)
    if kind == pl.Decimal:
        return _from_decimals(_from_polars(value.cast(pl.String).cast(pl.Float64), name), value.to_list, name)
    if slow_to_join(len(value), value.n_chunks()) and kind.is_numeric() and not value.null_count():
        return Chunks([_view(chunk.to_numpy()) for chunk in value.get_chunks()]), None
    nulls = None
    if value.null_count() and (kind.is_numeric() or kind == pl.Boolean):
        nulls, value = value.is_null().to_numpy(), value.fill_null(strategy="zero")
    return _from_numpy(value.to_numpy(), name)[0], nulls


def _from_torch(value: Any, name: str) -> Nullable:
    if value.device.type != "cpu":
        raise invalid_parameter(f"{name} is on the device {value.device}; move it with .cpu() first.")
    value = value.detach()
    return _from_numpy((value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy(), name)


_READERS = {
    "numpy": _from_numpy,
    "pandas": _from_pandas,
    "pyarrow": _from_arrow,
    "polars": _from_polars,
    "torch": _from_torch,
}


def read_nullable(value: ArrayLike, name: str, *, chunks: bool = False) -> Nullable:
    if isinstance(value, Chunks):
        return value if chunks else value.whole, None
    if isinstance(value, Encoded | Texts):
        return value, None
    if isinstance(value, list | tuple | range):
        return _from_sequence(value, name)
    if isinstance(value, Deferred):
        return value.read(name)
    if is_dask(value):
        raise DaskInputError(f"{name} is a Dask collection, which is not taken here; compute it first.")
    if is_sparse(value):
        return value.tocsr(), None
    if isinstance(value, str | bytes | Mapping | Set | np.generic) or not (
        hasattr(value, "__len__") or hasattr(value, "__array__")
    ):
        raise invalid_parameter(f"{name} must be an array or a sequence, not a {type(value).__name__}.")
    reader = _READERS.get(_library(value))
    column, nulls = reader(value, name) if reader else _from_numpy(np.asarray(value), name)
    if column.ndim == 0:
        raise invalid_parameter(f"{name} must be an array or a sequence, not a single value.")
    return column.whole if isinstance(column, Chunks) and not chunks else column, nulls


def null_error(name: str, row: int) -> ValueError:
    return ValueError(f"{name} has a missing value at row {row}.")


def read(value: ArrayLike, name: str, *, chunks: bool = False) -> Column:
    """The column in `value`, without a copy where its memory fits. Masked nulls are refused."""
    if type(value) is np.ndarray and value.dtype.kind in "fiub" and value.ndim:
        return frozen(value.view())
    column, nulls = read_nullable(value, name, chunks=chunks)
    if nulls is not None:
        raise null_error(name, int(nulls.argmax()))
    return column


def require_length(column: Column, name: str, n_rows: int, other_name: str) -> None:
    if column.shape[0] != n_rows:
        raise ValueError(f"{name} has {column.shape[0]} rows, but {other_name} has {n_rows}.")


def null_rows(column: Column, nulls: Array | None, *, nan: bool = True) -> Array | None:
    """Which rows hold a null or a NaN, or None if none does."""
    found = None
    if isinstance(column, Encoded):
        found = column.codes < 0
    elif nan and isinstance(column, np.ndarray) and column.dtype.kind in "fmM":
        found = np.isnan(column)
        found = found.any(axis=1) if found.ndim == 2 else found
    if found is None or not found.any():
        return nulls
    return found if nulls is None else found | nulls


def column_names(data: Any) -> list[str]:
    if type(data).__name__ == "LazyFrame":
        raise TypeError("data is a LazyFrame; select the columns and .collect() them first.")
    names = (
        data
        if isinstance(data, Mapping)
        else getattr(data, "column_names", None) or getattr(data, "columns", None)
    )
    names = getattr(getattr(data, "dtype", None), "names", None) if names is None else names
    if names is None:
        raise TypeError(
            f"data must be a data frame, a table or a dict of columns, not a {type(data).__name__}."
        )
    return list(names)
