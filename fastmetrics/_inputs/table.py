"""The columns of a call, before they become a batch, so that they can be cut, joined and shuffled."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.containers import (
    Column,
    is_sparse,
    null_error,
    null_rows,
    read,
    read_nullable,
    require_length,
)
from fastmetrics._inputs.labels import key_codes
from fastmetrics._inputs.numbers import flat, refuse_non_finite
from fastmetrics._inputs.queries import integer_ids
from fastmetrics._inputs.strings import Encoded
from fastmetrics._kernels.spans import random_shares
from fastmetrics._ordering.grouping import are_grouped, group_by_part, row_numbers
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.threads import concatenate, materialise, over_blocks
from fastmetrics._runtime.types import Array, frozen


def id_shares(column: Column, name: str, salt: int) -> Array:
    """A number from 0 to 1 for each row, as if random, that is the same for equal ids in any process."""
    ids, names = integer_ids(column, name)
    keys = materialise(ids) if names is None else names
    whole = (
        frozen(keys.astype(np.int64)) if keys.dtype.kind in "fiubmM" else Texts.spelling(keys).hashes(salt)
    )
    shares = np.empty(len(keys))
    over_blocks(lambda rows: random_shares(whole[rows], salt, shares[rows]), len(whole))
    return shares if names is None else shares[materialise(ids)]


def _taken(column: Column, rows: Array | slice, *, compact: bool) -> Column:
    column = column[rows]
    if compact and isinstance(column, Texts):
        return column.packed()
    if compact and isinstance(column, Encoded) and len(column.codes):
        used, codes = key_codes(column.codes, "codes")
        return Encoded(materialise(codes), column.names[used])
    return frozen(column) if isinstance(column, np.ndarray) else column


def _encoded(column: Column, name: str) -> Encoded:
    if isinstance(column, Encoded):
        return column
    names, codes = key_codes(flat(column, name), name)
    return Encoded(materialise(codes), names)


def _joined(columns: Sequence[Column], name: str) -> Column:
    if isinstance(columns[0], Texts):
        return Texts.joined(columns)
    if is_sparse(columns[0]):
        from scipy.sparse import vstack

        return vstack(columns, format="csr")
    if len({column.shape[1:] for column in columns}) > 1:
        raise ValueError(f"{name} has a different number of columns in different parts of the data.")
    if all(isinstance(column, np.ndarray) for column in columns):
        return read(naming.concatenated(columns, f"The values of {name}"), name)
    encoded = [_encoded(column, name) for column in columns]
    listed = naming.concatenated([each.names for each in encoded], f"The values of {name}")
    places = _encoded(read(listed, name), name)
    lookups = np.split(places.codes.astype(np.int32), np.cumsum([len(each.names) for each in encoded]))
    codes = concatenate([to[each.codes] for to, each in zip(lookups, encoded, strict=False)])
    return Encoded(frozen(codes), places.names)


class Table(NamedTuple):
    """Columns by argument, those of `by` under `("by", name)`, and what to call each in a message."""

    columns: dict[Any, Any]
    names: dict[Any, str]
    n_omitted: int = 0

    @property
    def n_rows(self) -> int:
        return self.columns["y_true"].shape[0]

    def n_bytes(self) -> int:
        held = (
            [c.codes, c.names] if isinstance(c, Encoded) else [c] if isinstance(c, np.ndarray) else [c.data]
            for c in self.columns.values()
        )
        return sum(array.nbytes for arrays in held for array in arrays)

    def complete(self) -> Self:
        """Without the rows that have a null or NaN."""
        found = {key: read_nullable(value, self.names[key]) for key, value in self.columns.items()}
        table = self._replace(columns={key: column for key, (column, _) in found.items()})
        keep = np.ones(table.n_rows, bool)
        for key, (column, nulls) in found.items():
            require_length(column, self.names[key], table.n_rows, self.names["y_true"])
            if (missing := null_rows(column, nulls)) is not None:
                keep &= ~missing
        rows = np.flatnonzero(keep)
        return table if len(rows) == len(keep) else table.take(rows)._replace(n_omitted=len(keep) - len(rows))

    def read(self) -> Self:
        columns = {key: read(value, self.names[key]) for key, value in self.columns.items()}
        for key, column in columns.items():
            require_length(column, self.names[key], columns["y_true"].shape[0], self.names["y_true"])
        return self._replace(columns=columns)

    def checked(self) -> Self:
        """Refuses nulls and infinities now, while the rows still have their places."""
        table = self.read()
        for key, column in table.columns.items():
            refuse_non_finite(column, self.names[key])
            if (missing := null_rows(column, None, nan=False)) is not None:
                raise null_error(self.names[key], int(missing.argmax()))
        return table

    def take(self, rows: Array | slice, *, compact: bool = False) -> Self:
        """`compact` drops the names that the rows do not use."""
        return type(self)(
            {key: _taken(c, rows, compact=compact) for key, c in self.columns.items()}, self.names
        )

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        first, *others = [table for table in tables if table.n_rows] or tables[:1]
        columns = {
            key: _joined([column, *(table.columns[key] for table in others)], first.names[key])
            if others
            else column
            for key, column in first.columns.items()
        }
        return cls(columns, first.names, sum(table.n_omitted for table in tables))

    def _query_ids(self) -> Array:
        return materialise(integer_ids(self.columns["query"], self.names["query"])[0])

    def is_grouped_by_query(self) -> bool:
        return not self.n_rows or are_grouped(self._query_ids())

    def without_last_query(self) -> tuple[Self, Self]:
        """The rows before the last run of one query's, and that run."""
        cut = 0
        if self.n_rows:
            ids = self._query_ids()
            others = (ids != ids[-1])[::-1]
            cut = len(ids) - int(others.argmax()) if others.any() else 0
        earlier = self.take(slice(cut))._replace(n_omitted=self.n_omitted)
        return earlier, self.take(slice(cut, None), compact=True)

    def by_query(self, n_piles: int) -> list[Self]:
        """Piles of rows, with each query in the same pile wherever its rows come from."""
        if not self.n_rows:
            return [self, *[self._replace(n_omitted=0)] * (n_piles - 1)]
        piles = frozen((id_shares(self.columns["query"], self.names["query"], 1) * n_piles).astype(np.int32))
        _, edges, (rows,) = group_by_part(piles, n_piles, [row_numbers(self.n_rows)])
        order = materialise(rows)
        first, *others = (self.take(order[edges[i] : edges[i + 1]], compact=True) for i in range(n_piles))
        return [first._replace(n_omitted=self.n_omitted), *others]
