"""Columns of class labels or group keys, as small integer codes.

Finding the labels costs a pass of its own, so their range is guessed from a sample and proved by
the pass that uses it. A block that disproves the guess raises `WrongGuessError`.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.containers import Column, null_error
from fastmetrics._inputs.numbers import (
    CONVERT_BELOW,
    INT64,
    as_dtype,
    as_floats,
    first_row,
    refuse_non_finite,
)
from fastmetrics._inputs.strings import Encoded
from fastmetrics._kernels.labels import encode, extent, flag_equal, tally, whole_numbers
from fastmetrics._ordering.grouping import ascending, factorize
from fastmetrics._ordering.ranges import sample_rows
from fastmetrics._runtime.threads import materialise, over_blocks
from fastmetrics._runtime.types import Array, Blockwise, Mapped, frozen

_SAMPLE = 2048
_INT8, _INT32 = np.dtype(np.int8), np.dtype(np.int32)


class WrongGuessError(Exception):
    """A block holds a label that the sample did not show."""


class ContinuousError(ValueError):
    """Labels were wanted, and the column holds fractions."""


def as_integers(values: Array, name: str) -> Blockwise:
    """Integers, bools, dates or whole floats in a signed dtype that keeps them distinct."""
    dtype = values.dtype
    if dtype == INT64:
        return as_dtype(values, INT64)
    if dtype.kind == "f":

        def whole(block: Array) -> Array:
            out = np.empty(block.shape, np.int64)
            if whole_numbers(block.reshape(-1), out.reshape(-1)):
                return out
            row = first_row(values, lambda x: (x != np.floor(x)) | (np.abs(x) >= np.float64(2.0**63))) or 0
            refuse_non_finite(values[: row + 1], name)
            raise ContinuousError(
                f"{name} must hold class labels, but it is continuous: row {row} is {values[row]}."
            )

        return Mapped(as_floats(values), INT64, whole)
    if dtype.kind in "mM":
        if (row := first_row(values, np.isnat)) is not None:
            raise null_error(name, row)
        return Mapped(values, INT64)
    if values.size < CONVERT_BELOW or dtype.itemsize == 8:
        return Mapped(values, INT64)
    if dtype.itemsize == 1 and dtype.kind != "u":
        return as_dtype(values.view(_INT8), _INT8)
    return as_dtype(values, INT64 if dtype.kind == "u" and dtype.itemsize == 4 else _INT32)


class Codes:
    """Labels as places in a list of `size` names, computed block by block."""

    def __init__(self, values: Blockwise, low: int, width: int, lookup: Array | None, size: int) -> None:
        self.values, self.low, self.width, self.lookup, self.size = values, low, width, lookup, size
        self.dtype = _INT32

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Array:
        values = self.values[rows]
        cells = np.empty(len(values), self.dtype)
        if not encode(values, self.low, self.width, self.lookup, cells):
            raise WrongGuessError
        return frozen(cells)

    def of(self, value: int) -> int:
        return value - self.low if self.lookup is None else int(self.lookup[value - self.low])


def _first_look(n_rows: int) -> Any:
    return slice(0, _SAMPLE) if n_rows <= 64 * _SAMPLE else sample_rows(n_rows, _SAMPLE)


class Labels:
    """One column of labels.

    Attributes:
        values: integers from `low` to `high`, each the label itself or its place in `names`.
        two_valued: whether `low` and `high` are the only values.
        exact: whether all rows were looked at, so that the above is no guess.
    """

    def __init__(self, column: Column, name: str, *, exact: bool = False) -> None:
        self.name = name
        self.names: Array | None = None
        self._all_occur = False
        if isinstance(column, Encoded):
            self.names, column = column.names, column.codes
            if column.dtype.kind == "u" and len(self.names) < 1 << (8 * column.itemsize - 1):
                column = column.view(f"i{column.itemsize}")
        self.dtype = column.dtype if self.names is None else self.names.dtype
        if not self.dtype.isnative:
            self.dtype = self.dtype.newbyteorder("=")
        self.values = as_integers(column, name)
        n_rows = len(column)
        self.exact = n_rows <= _SAMPLE
        self.low, self.high, self.two_valued = extent(self.values[_first_look(n_rows)])
        widest = min(max(2 * n_rows, 1024), 1 << 27) if self.names is None else math.inf
        if not self.exact and self.high - self.low <= widest and (exact or not self._guess()):
            self._survey()
        if self.names is not None:
            if self.low < 0:
                raise null_error(name, first_row(column, lambda codes: codes < 0) or 0)
        elif self.high - self.low > widest or (self.dtype.kind == "u" and self.low < 0):
            self._compress()

    def _guess(self) -> bool:
        """Widen a sample's range into a guess, and tell whether that is worth trying."""
        if self.two_valued or (self.low < 0 and self.names is not None):
            return self.low != self.high and self.high - self.low <= 1024
        if self.names is not None:
            self.low, self.high = 0, len(self.names) - 1
        elif 0 <= self.low <= self.high < 1 << 20:
            # Rare classes tend to have the highest numbers.
            self.low, self.high = 0 if self.low <= self.high // 4 else self.low, self.high + self.high // 16
        return self.high - self.low < 1 << 21

    def _survey(self) -> None:
        extents = over_blocks(lambda rows: extent(self.values[rows]), len(self.values))
        ends = {end for low, high, _ in extents for end in (low, high)}
        self.low, self.high = min(ends), max(ends)
        self.two_valued = len(ends) <= 2 and all(two for _, _, two in extents)
        self.exact = True

    def _compress(self) -> None:
        """Replace integers that lie too far apart to index a table."""
        distinct, self.values = factorize(self.values)
        self.names = distinct.astype(self.dtype)
        self.low, self.high, self.two_valued, self.exact = 0, len(distinct) - 1, len(distinct) <= 2, True
        self._all_occur = True

    def label_of(self, values: Array) -> Array:
        return values.astype(self.dtype) if self.names is None else self.names[values]

    def ends(self) -> Array:
        """The labels of `low` and `high`, in order and once each."""
        ends = self.label_of(np.array((self.low,) if self.low == self.high else (self.low, self.high)))
        return ends if self.names is None or ends[0] <= ends[-1] else ends[::-1]

    def pair(self) -> list[Any] | None:
        """The labels in order if there are one or two, else None."""
        if not self.two_valued:
            return None
        if self.dtype == INT64 and self.names is None:
            return [self.low] if self.low == self.high else [self.low, self.high]
        return self.ends().tolist()

    def flags(self, positive: Any) -> Blockwise:
        """1 where the label is `positive`, else 0."""
        values = [self.low, self.high] if self.two_valued else list(range(self.low, self.high + 1))
        plain = self.dtype == INT64 and self.names is None
        labels = values if plain else self.label_of(np.array(values)).tolist()
        matches = [values[labels.index(positive)]] if positive in labels else []
        proved = self.exact
        if not proved and not (matches and self.two_valued):
            raise WrongGuessError
        chosen = matches[0] if matches else self.low - 1 if self.low > -(2**63) else self.high + 1
        other = self.low if chosen == self.high else self.high

        def flag(block: Array) -> Array:
            flags = np.empty(len(block), np.int8)
            if flag_equal(block, chosen, other, flags) or proved:
                return flags
            raise WrongGuessError

        return Mapped(self.values, _INT8, flag)

    def candidates(self) -> Array:
        """The label for each value from `low` to `high`."""
        if self.names is not None:
            return self.names[self.low : self.high + 1]
        return self.label_of(np.arange(self.high - self.low + 1) + self.low)

    def codes(self, lookup: Array | None, size: int) -> Codes:
        """Each row's entry in `lookup`, which is aligned with `candidates()`."""
        return Codes(self.values, self.low, self.high - self.low + 1, lookup, size)

    def _sample_shows_all(self, width: int) -> bool:
        """Whether a few rows prove that every value from `low` to `high` occurs."""
        n_rows = len(self.values)
        if n_rows < 512 * width or n_rows < 8 * _SAMPLE:
            return False
        sample = self.values[sample_rows(n_rows, max(32 * width, 512))]  # type: ignore[index]
        return bool(np.bincount(sample.astype(np.int64) - self.low, minlength=width).all())

    def distinct(self) -> tuple[Array, Codes]:
        """The labels that occur, in order, and each row's place among them. Needs `exact`."""
        width = self.high - self.low + 1
        if self.two_valued:
            present = np.array(sorted({0, width - 1}))
        elif self._all_occur or self._sample_shows_all(width):
            present = np.arange(width)
        else:
            raw = self.codes(None, width)

            def count(rows: slice) -> Array:
                table = np.zeros(width, np.int32 if rows.stop - rows.start < 1 << 31 else np.int64)
                tally(raw[rows], None, table, None)
                return table > 0

            present = functools.reduce(
                np.logical_or, over_blocks(count, len(raw), table_size=width)
            ).nonzero()[0]
        labels = self.label_of(present + self.low)
        if present[-1] - present[0] + 1 == len(present) and (self.names is None or ascending(labels)):
            return labels, Codes(self.values, self.low + int(present[0]), len(present), None, len(present))
        lookup = np.zeros(width, np.int32)
        labels, lookup[present] = naming.in_order(labels)
        return labels, self.codes(lookup, len(labels))


def shared_codes(a: Labels, b: Labels) -> tuple[Array, Codes, Codes]:
    """Sorted names that cover both columns, perhaps with unused ones, and each column's codes."""
    low, high = min(a.low, b.low), max(a.high, b.high)
    if a.names is None and b.names is None and high - low <= 2 * (a.high - a.low + b.high - b.low) + 64:
        kinds = a.dtype.kind + b.dtype.kind
        if "m" not in kinds.lower() and max(-low, high) < 1 << 53:
            size = high - low + 1
            dtype = np.dtype(bool if kinds == "bb" else float if "f" in kinds else int)
            names = np.arange(low, high + 1).astype(dtype, copy=False)
            return names, Codes(a.values, low, size, None, size), Codes(b.values, low, size, None, size)
    names, a_places, b_places = naming.union(a.candidates(), b.candidates(), f"{a.name} and {b.name}")
    return (
        names,
        a.codes(a_places.astype(np.int32), len(names)),
        b.codes(b_places.astype(np.int32), len(names)),
    )


def with_fractions(column: Column, name: str) -> Encoded:
    """Encode floats as labels even though they are not whole."""
    distinct, codes = factorize(Mapped(column, INT64, lambda x: np.add(x, 0.0, dtype=float).view(np.int64)))
    names = distinct.view(np.float64).astype(column.dtype.newbyteorder("="))
    if not np.isfinite(names).all():
        refuse_non_finite(column, name)
    # Negative floats sort otherwise than their bits.
    return Encoded(codes, names, exact=bool(distinct[0] >= 0))


def key_codes(column: Column, name: str) -> tuple[Array, Blockwise]:
    """The sorted distinct keys of a grouping column, and each row's place among them."""
    if isinstance(column, Encoded) and column.exact:
        return column.names, column.codes
    try:
        keys, codes = Labels(column, name, exact=True).distinct()
    except ContinuousError:
        return key_codes(with_fractions(column, name), name)
    as_they_are = codes.lookup is None and codes.low == 0 and isinstance(codes.values, np.ndarray)
    return keys, codes.values if as_they_are else materialise(codes)


def cell_numbers(columns: Sequence[Blockwise], sizes: Sequence[int]) -> Array:
    """Each row's place in a table that has an axis for each column of codes."""
    cells: Array = np.empty(len(columns[0]), np.int32 if math.prod(sizes) < 1 << 31 else np.int64)

    def number(rows: slice) -> None:
        block = cells[rows]
        block[:] = columns[0][rows]
        for column, size in zip(columns[1:], sizes[1:], strict=True):
            block *= size
            np.add(block, column[rows], out=block, casting="unsafe")

    over_blocks(number, len(cells))
    return frozen(cells)


def tuple_codes(columns: Sequence[Blockwise], sizes: Sequence[int]) -> tuple[list[Array], Blockwise]:
    """The tuples of codes that occur, in order and column by column, and each row's place among them."""
    if math.prod(sizes) < 1 << 63:
        cells, codes = key_codes(cell_numbers(columns, sizes), "by")
        return [*np.unravel_index(cells, sizes)], codes
    earlier, codes = tuple_codes(columns[:-1], sizes[:-1])
    (places, last), codes = tuple_codes([codes, columns[-1]], [len(earlier[0]), sizes[-1]])
    return [*(column[places] for column in earlier), last], codes
