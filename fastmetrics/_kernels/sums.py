"""Loops that turn rows into terms and add them up."""

import math
from collections.abc import Callable

from fastmetrics._kernels.bits import UNCACHED, prefetch
from fastmetrics._kernels.casts import U, float64, int64
from fastmetrics._runtime.jit import Compiled, inlined, kernel, summing_kernel
from fastmetrics._runtime.types import Array

# Summing in stretches of this many rows keeps the rounding error from growing with the block.
_STRETCH = 4096


def term_kernels(function: Callable[[float, float, float], float]) -> tuple[Compiled, Compiled, Compiled]:
    """Loops over `function(true, predicted, parameter)`: they sum it, store it, and sum it by cell.

    The term is NaN wherever an input is not finite.
    """
    term = inlined(function)

    def checked(true: float, pred: float, parameter: float) -> float:
        t, p = float64(true), float64(pred)
        value = term(t, p, parameter)
        return value if (abs(t) < math.inf) & (abs(p) < math.inf) else math.nan

    def total(true: Array, pred: Array, parameter: float, weight: Array | None) -> tuple[float, float]:
        terms = weights = 0.0
        for start in range(0, len(true), _STRETCH):
            stop = start + _STRETCH if start + _STRETCH < len(true) else len(true)
            some_terms = some_weights = 0.0
            for i in range(U(start), U(stop)):
                mass = 1.0 if weight is None else weight[i]
                some_terms += mass * checked_term(true[i], pred[i], parameter)
                some_weights += mass
            terms += some_terms
            weights += some_weights
        return terms, weights

    def store(true: Array, pred: Array, parameter: float, out: Array) -> None:
        for i in range(len(true)):
            out[i] = checked_term(true[i], pred[i], parameter)

    def by_cell(
        true: Array,
        pred: Array,
        parameter: float,
        cells: Array,
        weight: Array | None,
        table: Array,
        terms: Array,
    ) -> None:
        far = len(table) > UNCACHED
        for start in range(0, len(true), len(terms)):
            first, count = U(start), U(len(terms) if start + len(terms) < len(true) else len(true) - start)
            for i in range(count):
                terms[i, 0] = checked_term(true[first + i], pred[first + i], parameter)
            for i in range(count):
                row = first + i
                if i & U(7) == 0:
                    # The next terms' input arrives while these are added.
                    prefetch(true, int64(row) + 2 * len(terms))
                    prefetch(pred, int64(row) + 2 * len(terms))
                    prefetch(cells, int64(row) + 2 * len(terms))
                if far and row + U(32) < U(len(cells)):
                    prefetch(table, cells[row + U(32)] * 3)
                _add_row(terms, i, 1, 1.0 if weight is None else weight[row], table, U(cells[row]))
                if weight is not None:
                    table[U(cells[row]), 2] += 1

    # Machine code is linked and cached by name, so each term's loops need their own.
    for loop in (checked, total, store, by_cell):
        loop.__qualname__ = f"{function.__module__}.{function.__qualname__}.{loop.__name__}"
    checked_term = inlined(checked)
    return summing_kernel(total), kernel(store), kernel(by_cell)


@inlined
def _add_row(values: Array, row: int, width: int, mass: float, table: Array, cell: int) -> None:
    for j in range(U(width)):
        table[cell, j] += mass * values[row, j]
    table[cell, U(width)] += mass


@kernel
def accumulate(values: Array, cells: Array | None, weight: Array | None, table: Array) -> None:
    """Add each row's weighted values, then its weight, then 1, to the row of `table` for its cell.

    Without weights, the last column is left alone.
    """
    width, far = U(values.shape[1]), len(table) > UNCACHED
    for i in range(len(values)):
        cell = U(0) if cells is None else U(cells[i])
        if cells is not None and far and i + 32 < len(cells):
            prefetch(table, cells[U(i + 32)] * table.shape[1])
        mass = 1.0 if weight is None else weight[i]
        # The usual widths are spelled out, because a loop of unknown length costs more than its additions.
        if width == 1:
            _add_row(values, i, 1, mass, table, cell)
        elif width == 2:
            _add_row(values, i, 2, mass, table, cell)
        elif width == 4:
            _add_row(values, i, 4, mass, table, cell)
        else:
            _add_row(values, i, values.shape[1], mass, table, cell)
        if weight is not None:
            table[cell, width + U(1)] += 1


@kernel
def raise_maxima(values: Array, cells: Array, largest: Array) -> None:
    """Raise each cell's maximum to its rows' values. A NaN stays."""
    for i in range(len(values)):
        if values[i] > largest[U(cells[i])] or values[i] != values[i]:
            largest[U(cells[i])] = values[i]


@summing_kernel
def absolute_sum(values: Array) -> float:
    total = 0.0
    for i in range(len(values)):
        total += abs(float64(values[i]))
    return total


@kernel
def all_finite(values: Array) -> bool:
    bad = False
    for i in range(len(values)):
        bad |= not abs(values[i]) < math.inf
    return not bad


@inlined
def _deviations(true: float, pred: float, true_centre: float, error_centre: float) -> tuple[float, float]:
    return float64(true) - true_centre, (float64(true) - float64(pred)) - error_centre


@summing_kernel
def moment_totals(true: Array, pred: Array, centre: Array, weight: Array | None, table: Array) -> None:
    """Sum the deviations of the target and the error from `centre`, their squares, and the weight."""
    true_centre, error_centre = centre[0], centre[1]
    for start in range(0, len(true), _STRETCH):
        stop = start + _STRETCH if start + _STRETCH < len(true) else len(true)
        targets = errors = target_squares = error_squares = weights = 0.0
        for i in range(U(start), U(stop)):
            mass = 1.0 if weight is None else weight[i]
            target, error = _deviations(true[i], pred[i], true_centre, error_centre)
            targets += mass * target
            errors += mass * error
            target_squares += mass * target * target
            error_squares += mass * error * error
            weights += mass
        for j, value in enumerate((targets, errors, target_squares, error_squares, weights)):
            table[j] += value
    table[5] = len(true)


@inlined
def _store_moments(true: Array, pred: Array, centres: Array, part: int, i: int, j: int, out: Array) -> None:
    target, error = _deviations(true[i, j], pred[i, j], centres[part, 0, j], centres[part, 1, j])
    out[i, 0, j], out[i, 1, j] = target, error
    out[i, 2, j], out[i, 3, j] = target * target, error * error


@kernel
def moment_terms(true: Array, pred: Array, centres: Array, parts: Array | None, out: Array) -> None:
    """The terms of `moment_totals` for matrices, about each part's own centres."""
    for i in range(len(true)):
        part = U(0) if parts is None else U(parts[i])
        if true.shape[1] == 1:
            _store_moments(true, pred, centres, part, i, 0, out)
        else:
            for j in range(true.shape[1]):
                _store_moments(true, pred, centres, part, i, j, out)


@kernel
def divide(numerator: Array, denominator: Array, fill: float, out: Array) -> bool:
    """Divide, with `fill` where the denominator is zero. Returns whether any was."""
    filled = False
    for i in range(len(out)):
        out[i] = numerator[i] / denominator[i] if denominator[i] != 0 else fill
        filled |= denominator[i] == 0
    return filled


@summing_kernel
def trapezoids(x: Array, y: Array) -> tuple[float, bool, bool]:
    """The signed area under the points, and whether `x` ever rises and ever falls."""
    area = 0.0
    rises = falls = False
    for i in range(U(len(x) - 1)):
        step = _step(x[i], x[i + U(1)])
        area += step * (float64(y[i]) + float64(y[i + U(1)]))
        rises |= step > 0
        falls |= step < 0
    return area / 2, rises, falls


@inlined
def _step(start: float, stop: float) -> float:
    return float64(stop) - float64(start)
