"""Weighted sums of per-row values: the state of every metric that is a mean over rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.numbers import CONVERT_BELOW, FLOAT32, FLOAT64, INT64, as_dtype, as_floats
from fastmetrics._kernels.sums import accumulate, all_finite, raise_maxima, term_kernels
from fastmetrics._runtime.problems import check_table_size, undefined
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, Blockwise, frozen
from fastmetrics._states.base import Partial, Summary, placed, require_same_width
from fastmetrics._states.resampling import Resampler, Units, resampled_table


@dataclass(slots=True)
class Sums(Partial):
    """`table[part, slot]` holds the weighted sum of each value, then the weight, then the rows.

    Slots divide a part's rows further, for example by class or by calibration bin.
    """

    table: Array

    @classmethod
    def of_totals(cls, totals: Array, n_rows: int) -> Self:
        """One part of unweighted rows."""
        return cls(np.array([[[*totals.flat, n_rows, n_rows]]], float))

    @property
    def totals(self) -> Array:
        """(parts, values), over all slots."""
        return self._unslotted[:, :-2]

    @property
    def weight(self) -> Array:
        return self._unslotted[:, -2]

    @property
    def rows(self) -> Array:
        return self._unslotted[:, -1]

    @property
    def _unslotted(self) -> Array:
        return self.table[:, 0] if self.table.shape[1] == 1 else self.table.sum(axis=1)

    @property
    def means(self) -> Array:
        """(parts, values)."""
        table = self._unslotted
        return per_weight(table[:, :-2], table[:, -2:-1])

    def require_like(self, other: Self) -> None:
        require_same_width(self.table.shape[1:], other.table.shape[1:])

    def merge(self, other: Self, places: Array | None, n_parts: int) -> Self:
        return type(self)(placed(self.table, None, n_parts) + placed(other.table, places, n_parts))

    def resampler(self, units: Units) -> Resampler:
        tables = resampled_table(self.table, units)
        return Resampler(lambda counts: Sums(tables(counts)), units.n_parts * self.table[0].size)


def per_weight(totals: Array, weight: Array) -> Array:
    return undefined(totals / weight, weight == 0, "The weights sum to zero.", alone=ZeroDivisionError)


class RowValues(NamedTuple):
    """How to get each row's values, a block at a time.

    Attributes:
        compute: gives (rows, `width`) float64 values, NaN for a row that must be refused.
        slots: each row's slot, from 0 to `n_slots - 1`.
        row_cost: the work per row, relative to one number.
        refuse: raises the error for a NaN row whose inputs are finite.
        add: does what `accumulate` would with some rows' values, given its other arguments, but sooner.
    """

    compute: Callable[[slice], Array]
    width: int = 1
    row_cost: int = 1
    slots: Blockwise | None = None
    n_slots: int = 1
    refuse: Callable[[int], None] | None = None
    add: Callable[[slice, Array, Array | None, Array], None] | None = None

    @property
    def step(self) -> int:
        """How many rows to compute at once, so that their values fit the cache."""
        return max((1 << 16) // self.row_cost, 1)

    def cells(self, batch: Batch, rows: slice) -> Array | None:
        """Each row's place in a table of (parts, slots)."""
        parts = batch.part_block(rows)
        if self.slots is None:
            return parts
        return (
            self.slots[rows]
            if parts is None
            else frozen(parts.astype(np.int64) * self.n_slots + self.slots[rows])
        )

    def check(self, batch: Batch) -> None:
        """Raise for whatever made a sum not finite. If nothing did, it simply overflowed."""
        batch.refuse_non_finite("true", "pred", "score")

        def check_block(rows: slice) -> None:
            bad = np.isnan(self.compute(rows)).any(axis=1)
            if self.refuse is not None and bad.any():
                self.refuse(rows.start + int(bad.argmax()))

        over_blocks(check_block, batch.n_rows, row_cost=self.row_cost)


def sum_rows(values: RowValues, batch: Batch) -> Sums:
    shape = (batch.n_parts * values.n_slots, values.width + 2)
    check_table_size(shape[0] * shape[1], "The table of sums")

    def in_block(rows: slice) -> Array:
        table = np.zeros(shape)
        # A large table makes blocks long, so the values are computed in pieces.
        for start in range(rows.start, rows.stop, values.step):
            piece = slice(start, min(start + values.step, rows.stop))
            cells, weight = values.cells(batch, piece), batch.weight_block(piece)
            if values.add is not None and cells is not None:
                values.add(piece, cells, weight, table)
            else:
                accumulate(values.compute(piece), cells, weight, table)
        return table

    table, *others = over_blocks(
        in_block, batch.n_rows, row_cost=values.row_cost, table_size=shape[0] * values.width
    )
    for other in others:
        table += other
    if batch.weight is None:
        table[:, -1] = table[:, -2]
    if not all_finite(frozen(table.reshape(-1))):
        values.check(batch)
    return Sums(table.reshape(batch.n_parts, values.n_slots, -1))


class RowSummary(Summary):
    """Sums whatever `values` computes for each row."""

    def values(self, batch: Batch) -> RowValues:
        raise NotImplementedError

    def summarise(self, batch: Batch) -> Sums:
        return sum_rows(self.values(batch), batch)


class Term:
    """A function `(true, predicted, parameter) -> float` of one row, compiled into loops.

    Use it as a decorator. The function returns NaN for a row outside its domain, and its docstring
    says what is allowed, for the error message.
    """

    def __init__(self, function: Callable[[float, float, float], float]) -> None:
        self.total, self.store, self.by_cell = term_kernels(function)
        self.domain = function.__doc__
        # A term that calls a logarithm or the like is slow unless it vectorises, which strides prevent.
        called = map(function.__globals__.get, function.__code__.co_names)
        self._takes_strides = not any(hasattr(callee, "py_func") for callee in called)

    def operand(self, values: Array) -> Blockwise:
        """The values as its loops read them. For many rows, compiling for their layout beats copying them."""
        if values.size < CONVERT_BELOW or values.dtype not in (FLOAT32, FLOAT64, INT64):
            return as_floats(values)
        in_place = self._takes_strides and isinstance(values, np.ndarray) and values.ndim == 1
        return values if in_place and values.flags.aligned else as_dtype(values, values.dtype)

    def apply(self, true: Array, pred: Array, parameter: float = 0.0) -> Array:
        """The term for each element of two blocks, as (rows, columns)."""
        out = np.empty((len(true), true.size // max(len(true), 1)))
        self.store(frozen(true.ravel()), frozen(pred.ravel()), parameter, out.reshape(-1))
        return out


@dataclass(frozen=True)
class TermSum(RowSummary):
    """Sums a term of `y_true` and `y_pred`, for each output."""

    term: Term
    parameter: float = 0.0

    def operands(self, batch: Batch) -> tuple[Blockwise, Blockwise, float, int]:
        """The term's three arguments, and how many columns the first two have."""
        true, pred = batch.targets
        width = true.shape[1] if true.ndim == 2 else 1
        return self.term.operand(true), self.term.operand(pred), self.parameter, width

    def describe(self, batch: Batch, row: int) -> str:
        true, pred = batch.targets
        return f"{batch.names.true} is {true[row]} and {batch.names.pred} is {pred[row]}"

    def refuse(self, batch: Batch, row: int) -> None:
        if self.term.domain:
            raise ValueError(f"{self.term.domain} At row {row}, {self.describe(batch, row)}.")

    def values(self, batch: Batch) -> RowValues:
        true, pred, parameter, width = self.operands(batch)

        def add(rows: slice, *rest: Any) -> None:
            self.term.by_cell(true[rows], pred[rows], parameter, *rest, np.empty((256, 1)))

        return RowValues(
            lambda rows: self.term.apply(true[rows], pred[rows], parameter),
            width,
            width,
            refuse=lambda row: self.refuse(batch, row),
            add=add if width == 1 else None,
        )

    def summarise(self, batch: Batch) -> Sums:
        true, pred, parameter, width = self.operands(batch)
        if width > 1 or batch.parts is not None:
            return super().summarise(batch)
        sums = over_blocks(
            lambda rows: self.term.total(true[rows], pred[rows], parameter, batch.weight_block(rows)),
            batch.n_rows,
            along=batch.true,
        )
        total, weight = sums[0] if len(sums) == 1 else np.sum(sums, axis=0)
        if not math.isfinite(total + weight):
            self.values(batch).check(batch)
        return Sums(np.array([total, weight, batch.n_rows]).reshape(1, 1, 3))


@dataclass(slots=True)
class Maxima(Partial):
    """The largest value in each part, or minus infinity."""

    largest: Array

    def merge(self, other: Self, places: Array | None, n_parts: int) -> Self:
        ours, theirs = (
            placed(self.largest, None, n_parts, -np.inf),
            placed(other.largest, places, n_parts, -np.inf),
        )
        return type(self)(np.maximum(ours, theirs))


@dataclass(frozen=True)
class Largest(Summary):
    """Takes the maximum of a row summary's single value, over the rows that have weight."""

    of: RowSummary

    def summarise(self, batch: Batch) -> Maxima:
        values = self.of.values(batch)
        require_one_output(values.width)
        batch.refuse_non_finite()

        def in_block(rows: slice) -> Any:
            block = values.compute(rows)[:, 0]
            if batch.weight is not None:
                block[(batch.weight[rows] == 0) & (block == block)] = -np.inf
            if batch.parts is None:
                return block.max(keepdims=True)
            largest = np.full(batch.n_parts, -np.inf)
            raise_maxima(block, batch.parts[rows], largest)
            return largest

        found = over_blocks(in_block, batch.n_rows, table_size=batch.n_parts)
        largest = found[0] if len(found) == 1 else np.max(found, axis=0)
        if np.isnan(largest).any():
            values.check(batch)
        return Maxima(largest)


def require_one_output(n_outputs: int) -> None:
    if n_outputs > 1:
        raise ValueError(f"This metric takes a single output, but the input has {n_outputs} columns.")
