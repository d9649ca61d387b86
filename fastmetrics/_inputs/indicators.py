"""Multilabel targets: a matrix with a row per sample and a column per label, dense or sparse."""

import numpy as np

from fastmetrics._inputs.containers import Column, is_sparse
from fastmetrics._inputs.labels import Labels
from fastmetrics._inputs.numbers import numeric, refuse_non_finite
from fastmetrics._kernels.labels import nonzero_columns
from fastmetrics._runtime.types import Array, frozen


def is_matrix(column: Column) -> bool:
    return bool(column.ndim == 2 and column.shape[1] > 1)


class Indicators:
    """A checked multilabel matrix. Indexing it by rows gives a dense block of 0 and 1."""

    dtype = np.dtype(np.int8)

    def __init__(self, column: Column, name: str) -> None:
        if not is_matrix(column):
            raise ValueError(
                f"{name} must be a multilabel matrix of two or more columns, but its shape is {column.shape}."
            )
        self.sparse = is_sparse(column)
        self.shape: tuple[int, int] = column.shape
        if self.sparse and not (column.has_canonical_format and column.data.all()):
            column = column.copy()
            column.sum_duplicates()
            column.eliminate_zeros()
        self.matrix: Column = column if self.sparse else numeric(column, name)
        values = frozen(column.data.view()) if self.sparse else self.matrix.ravel("K")
        refuse_non_finite(values, name)
        found = Labels(frozen(values), name, exact=True).pair() if len(values) else [0]
        if found is not None and self.sparse:
            found = sorted({0, *found})
        if found is None or len(found) > 2 or (len(found) == 2 and 0 not in found and found != [-1, 1]):
            raise ValueError(f"{name} has several columns, so it must be a multilabel matrix of 0 and 1.")
        self._absent = -1 if -1 in found and 0 not in found else 0

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        block = self.matrix[rows].toarray() if self.sparse else self.matrix[rows]
        return frozen(np.not_equal(block, self._absent, order="C").view(np.int8))

    def compressed(self, rows: slice, chosen: Array | None = None) -> tuple[Array, Array]:
        """Where each row's labels start, and the labels. `chosen` marks those to keep."""
        if self.sparse:
            starts = self.matrix.indptr[rows.start : rows.stop + 1].astype(np.int64)
            starts, labels = starts - starts[0], self.matrix.indices[starts[0] : starts[-1]].astype(np.int32)
        else:
            flags = self[rows]
            starts, labels = np.empty(len(flags) + 1, np.int64), np.empty(flags.size + 1, np.int32)
            nonzero_columns(flags, starts, labels)
        if chosen is None:
            return starts, labels
        kept = chosen[labels[: starts[-1]]]
        return np.append(0, kept.cumsum())[starts], labels[: starts[-1]][kept]

    @property
    def row_cost(self) -> int:
        return int(self.matrix.nnz // len(self) + 1) if self.sparse else self.shape[1]
