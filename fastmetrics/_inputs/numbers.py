"""Columns of real numbers: scores, regression targets and weights."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from fastmetrics._inputs.containers import Column, is_sparse, null_error
from fastmetrics._inputs.strings import Encoded
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.chunks import Chunks
from fastmetrics._runtime.problems import invalid_parameter
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, Blockwise, Mapped, frozen

FLOAT32, FLOAT64, INT64 = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64)
# Shorter columns are converted to the commonest dtype, which is quicker than compiling for theirs.
CONVERT_BELOW = 4096


def numeric(column: Column, name: str, *, chunks: bool = False) -> Array:
    """The column as a dense array of numbers with one or two dimensions; with `chunks`, perhaps as those."""
    if type(column) is not np.ndarray:
        if isinstance(column, Chunks):
            return cast(Array, column) if chunks else column.whole
        if isinstance(column, Texts):
            raise ValueError(f"{name} must hold numbers for one metric and text for another.")
        if is_sparse(column):
            raise invalid_parameter(f"{name} must be dense here, but it is a sparse matrix.")
        if len(column.codes) and column.codes.min() < 0:
            raise null_error(name, int(column.codes.argmin()))
        column = _as_numbers(column.names, name)[column.codes] if len(column.codes) else np.zeros(0)
        frozen(column)
    elif column.dtype.kind not in "fiub":
        column = frozen(_as_numbers(column, name))
    if column.ndim > 2:
        raise ValueError(f"{name} has {column.ndim} dimensions; at most 2 are allowed.")
    if column.ndim == 2 and column.shape[1] == 0:
        raise ValueError(f"{name} has no columns.")
    return column


def _as_numbers(values: Array, name: str) -> Array:
    if values.dtype.kind in "fiub":
        return values
    if values.dtype.kind == "O" and not any(isinstance(value, str | bytes) for value in values.flat):
        return values.astype(np.float64)
    raise ValueError(f"{name} must hold numbers, but it holds values such as {values.item(0)!r}.")


def flat(column: Column, name: str) -> Column:
    """A column with one value per row. A matrix with one column counts."""
    if column.ndim == 1:
        return column
    if column.shape[1:] != (1,):
        raise ValueError(f"{name} must have one value per row here, but its shape is {column.shape}.")
    if is_sparse(column):
        raise invalid_parameter(f"{name} may be sparse only as a multilabel matrix of two or more columns.")
    return column[:, 0]


def as_dtype(values: Array, dtype: np.dtype[Any]) -> Blockwise:
    """The values as kernels read them: themselves if they fit, else converted block by block."""
    if (
        values.dtype == dtype
        and type(values) is np.ndarray
        and values.flags.c_contiguous
        and values.flags.aligned
    ):
        return values
    return Mapped(values, dtype)


def as_floats(values: Array) -> Blockwise:
    return as_dtype(values, FLOAT32 if values.dtype == FLOAT32 and values.size >= CONVERT_BELOW else FLOAT64)


def as_sortable(values: Array) -> Blockwise:
    """The values in a dtype that orders them exactly: float32, float64 or int64."""
    kind, size = values.dtype.kind, values.itemsize
    if size < 8 or kind == "f":
        narrow = (size < 4 or (kind == "f" and size == 4)) and values.size >= CONVERT_BELOW
        return as_dtype(values, FLOAT32 if narrow else FLOAT64)
    if kind == "i":
        return as_dtype(values, INT64)
    return Mapped(values, INT64, lambda block: (block ^ np.uint64(1 << 63)).view(np.int64))


def from_sortable(values: Array, dtype: np.dtype[Any]) -> Array:
    """Undo `as_sortable`."""
    if dtype.kind == "u" and dtype.itemsize == 8:
        return values.view(np.uint64) ^ np.uint64(1 << 63)
    return values.astype(dtype.newbyteorder("="), copy=False)


def first_row(values: Any, test: Callable[[Array], Array]) -> int | None:
    """The first row in which `test` marks an element."""

    def in_block(rows: slice) -> int | None:
        marked = test(values[rows])
        return rows.start + int(np.argwhere(marked)[0, 0]) if marked.any() else None

    if len(values) > CONVERT_BELOW and (row := in_block(slice(0, CONVERT_BELOW))) is not None:
        return row
    found = over_blocks(in_block, len(values), row_cost=max(values[:1].size, 1))
    return next((row for row in found if row is not None), None)


def refuse_non_finite(values: Array | Encoded | None, name: str) -> None:
    """Raise if there is a NaN or an infinity. Kernels notice them; this says where."""
    if isinstance(values, np.ndarray | Chunks) and values.dtype.kind == "f":
        if values.size < CONVERT_BELOW and np.count_nonzero(np.isfinite(values)) == values.size:
            return
        row = first_row(values, lambda block: ~np.isfinite(block))
        if row is not None:
            what = "NaN" if np.isnan(values[row : row + 1]).any() else "infinity"
            raise ValueError(f"{name} contains {what} at row {row}.")
