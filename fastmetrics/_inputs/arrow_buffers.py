"""Views of Arrow's buffers. Its own `to_numpy` would import pandas, which takes longer than most metrics."""

import sys
from typing import Any, cast

import numpy as np

from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.types import Array, frozen


def arrow_within(column: Any) -> Any:
    """The Arrow array that holds a pandas column, or None."""
    dtype = getattr(column, "dtype", None)
    if hasattr(dtype, "pyarrow_dtype") or getattr(dtype, "storage", None) == "pyarrow":
        return getattr(column, "array", column).__arrow_array__()
    return None


def numbers_in(array: Any) -> Array:
    """The values of an array of integers or floats. Those of nulls are arbitrary."""
    kind = array.type
    dtype = np.dtype(f"{ {'i': 'i', 'u': 'u'}.get(str(kind)[0], 'f') }{kind.byte_width}")
    if not len(array):
        return frozen(np.zeros(0, dtype))
    return frozen(np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize))


def string_buffers(column: Any) -> tuple[Array, Array] | None:
    """The bytes and the offsets of an array or chunked array, if it holds some strings and no null."""
    kind = str(column.type)
    if not kind.endswith(("string", "string_view")) or column.null_count or not len(column):
        return None
    chunks = [chunk for chunk in getattr(column, "chunks", [column]) if len(chunk)]
    if len(chunks) > 1 or kind == "string_view":
        import pyarrow as pa

        chunks, kind = [pa.concat_arrays([chunk.cast("large_string") for chunk in chunks])], "large_string"
    array, dtype = chunks[0], np.dtype(np.int32 if kind == "string" else np.int64)
    _, offsets, data = array.buffers()
    edges = np.frombuffer(offsets, dtype, len(array) + 1, dtype.itemsize * array.offset)
    return frozen(np.frombuffer(data or b"", np.uint8)), frozen(edges)


def texts_in(column: Any) -> Texts | None:
    found = string_buffers(column)
    return None if found is None else Texts(found[0], found[1][:-1], found[1][1:])


def _as_views(column: Any) -> tuple[Array, bool]:
    """Polars' own two words for each string, and whether those hold all the strings whole."""
    array = column.rechunk().to_arrow(compat_level=sys.modules["polars"].CompatLevel.newest())
    _, views, *others = array.buffers()
    words = np.frombuffer(views, np.uint64, 2 * len(array), 16 * array.offset)
    return frozen(words.reshape(-1, 2)), not any(others)


def polars_texts(column: Any) -> Texts:
    """The strings of a Polars column that holds some and no null."""
    if "pyarrow" not in sys.modules:
        joined = column.str.join("").cast(sys.modules["polars"].Binary).item()
        return Texts.of_lengths(joined, column.str.len_bytes().to_numpy())
    views, are_whole = _as_views(column)
    if not are_whole:
        return cast(Texts, texts_in(column.to_arrow()))
    starts = np.arange(4, views.nbytes, 16)
    return Texts(views.view(np.uint8).ravel(), starts, starts + views.view(np.int32)[:, 0])


def polars_views(column: Any) -> Array | None:
    """Rows with equal views have equal strings."""
    return _as_views(column)[0] if "pyarrow" in sys.modules else None
