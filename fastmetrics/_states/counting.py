"""Counting labels into the tables of `tables.py`."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.indicators import is_matrix
from fastmetrics._inputs.labels import Codes, Labels, WrongGuessError, cell_numbers, shared_codes
from fastmetrics._inputs.numbers import FLOAT64, INT64, as_dtype
from fastmetrics._kernels.labels import (
    count_labels,
    count_two_by_two,
    margins_of_pairs,
    match_label_sets,
    tally,
)
from fastmetrics._kernels.sums import absolute_sum
from fastmetrics._ordering.grouping import factorize
from fastmetrics._runtime.problems import check_table_size
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, frozen
from fastmetrics._states.base import Summary, proved
from fastmetrics._states.resampled_counts import by_cell, by_unit
from fastmetrics._states.resampling import Resampler, Units
from fastmetrics._states.tables import INTEGER_LIMIT, Pairs, Tallies, check_key_space, occupied

# Adds some rows to a table: (rows, their weights, table, marks for the cells that were seen).
Filler = Callable[[slice, Array | None, Array, Any], object]
_PIECE = 1 << 19
_TWO_BY_TWO_FROM = 2048


def _filled(
    batch: Batch, fill: Filler, shape: tuple[int, ...], row_cost: int, dtype: np.dtype[Any]
) -> tuple[Array, Array | None, float]:
    weights = None if batch.weight is None else as_dtype(batch.weight, dtype)
    narrow, step = weights is None and batch.n_rows < 1 << 31, max(_PIECE // row_cost, 1)

    def in_block(rows: slice) -> tuple[Array, Any, float]:
        table = np.zeros(shape, np.int32 if narrow else dtype)
        seen, mass = None if weights is None else np.zeros(shape[0], bool), 0.0
        for start in range(rows.start, rows.stop, step):
            piece = slice(start, min(start + step, rows.stop))
            weight = None if weights is None else weights[piece]
            fill(piece, weight, table, seen)
            mass += piece.stop - start if weight is None else absolute_sum(weight)
        return table, seen, mass

    (table, seen, mass), *others = over_blocks(
        in_block, batch.n_rows, row_cost=row_cost, table_size=shape[0], along=batch.true
    )
    for more, more_seen, more_mass in others:
        table += more
        mass += more_mass
        if seen is not None:
            seen |= more_seen
    return table, seen, mass


def _fill_table(
    batch: Batch, fill: Filler, shape: tuple[int, ...], row_cost: int = 1
) -> tuple[Array, Array | None, float]:
    """Sum a table over all blocks: the table, which of its rows weighted rows were seen in, and the mass."""
    check_table_size(math.prod(shape), "The table of counts")
    if batch.weight is None or (batch.weight.dtype.kind != "f" and not _wraps(batch.weight)):
        counted = _filled(batch, fill, shape, row_cost, INT64)
        if counted[2] < INTEGER_LIMIT:
            return counted
    counted = _filled(batch, fill, shape, row_cost, FLOAT64)
    if not math.isfinite(counted[2]):
        batch.refuse_non_finite()
    return counted


def _widened(table: Array) -> Array:
    return table.astype(np.int64) if table.dtype == np.int32 else table


def _wraps(weight: Array) -> bool:
    return weight.dtype.kind == "u" and weight.itemsize == 8 and int(weight.max()) >= 1 << 63


def _count_densely(
    batch: Batch, true: Codes, pred: Codes, *, pairs: bool
) -> tuple[Array, Array | None, float]:
    """`_fill_table` for a flat table of (part, true, predicted), or else the margins of (part, label)."""
    lookups, order = (true.lookup, pred.lookup), None
    cells = (batch.n_parts, true.size, pred.size) if pairs else (batch.n_parts, true.size)
    unordered = true.lookup if true.width == true.size == pred.size else None
    few = 8 * math.prod(cells) < batch.n_rows
    if few and unordered is not None and pred.lookup is not None and naming.same(unordered, pred.lookup):
        # Columns that number their labels alike are counted by those numbers, and the table put in order.
        lookups, order = (None, None), unordered.argsort()

    def fill(rows: slice, *rest: Any) -> None:
        if not count_labels(
            true.values[rows],
            (true.low, true.width, true.size),
            lookups[0],
            pred.values[rows],
            (pred.low, pred.width, pred.size),
            lookups[1],
            batch.part_block(rows),
            np.empty(256, np.uint32),
            *rest,
        ):
            raise WrongGuessError

    table, seen, mass = _fill_table(batch, fill, (math.prod(cells),) if pairs else (math.prod(cells), 3))
    if order is None:
        return table, seen, mass
    places = np.arange(len(table)).reshape(cells).take(order, 1)
    places = (places.take(order, 2) if pairs else places).ravel()
    return table.take(places, 0), None if seen is None else seen.take(places), mass


def _two_by_two(
    batch: Batch, true: Labels, pred: Labels, true_codes: Codes, pred_codes: Codes
) -> tuple[Array, Array]:
    """Three vectorised sums are quicker than adding each row to a table."""
    counted = over_blocks(
        lambda rows: count_two_by_two(
            true.values[rows], true.low, true.high, pred.values[rows], pred.low, pred.high
        ),
        batch.n_rows,
        along=batch.true,
    )
    true_highs, pred_highs, both, proofs = map(sum, zip(*counted, strict=True))
    if proofs < len(counted):
        raise WrongGuessError
    counts = (batch.n_rows - true_highs - pred_highs + both, pred_highs - both, true_highs - both, both)
    keys = [
        true_codes.of(t) * pred_codes.size + pred_codes.of(p)
        for t in (true.low, true.high)
        for p in (pred.low, pred.high)
    ]
    entries = np.array(
        [*zip(*sorted(entry for entry in zip(keys, counts, strict=True) if entry[1]), strict=True)]
    )
    return entries[0], entries[1]


def _fits(cells: int, batch: Batch) -> bool:
    """Whether a dense table is no more work than the rows."""
    return cells <= max(batch.n_rows, 1 << 14) and cells < 1 << 27


def count_pairs(batch: Batch, labels: Array, pred_labels: Array, true: Codes, pred: Codes) -> Pairs:
    size = batch.n_parts * true.size * pred.size
    if _fits(size, batch):
        counts, seen, mass = _count_densely(batch, true, pred, pairs=True)
        keys, counts = occupied(counts, seen, batch.n_rows)
    else:
        check_key_space(batch.n_parts, true.size, pred.size)
        columns: list[Any] = [true, pred] if batch.parts is None else [batch.parts, true, pred]
        keys, codes = factorize(cell_numbers(columns, (batch.n_parts, true.size, pred.size)[-len(columns) :]))
        counts, _, mass = _fill_table(batch, lambda rows, *rest: tally(codes[rows], *rest), keys.shape)
        counts = _widened(counts)
    whole = batch.weight is None or batch.weight.dtype.kind != "f"
    return Pairs(labels, pred_labels, batch.n_parts, keys, counts, mass, whole).without_unused_labels()


def match_rows(
    batch: Batch,
    rows: slice,
    weight: Array | None = None,
    table: Array | None = None,
    chosen: Array | None = None,
) -> Array:
    """The hits, misses and false alarms of each multilabel row; and of each label, into `table`.

    `chosen` marks the labels that count, if not all do.
    """
    true, pred = batch.true_indicators, batch.pred_indicators
    per_row = np.empty((rows.stop - rows.start, 3), np.int64)
    marks = np.full(true.shape[1], -1)
    parts = None if table is None else batch.part_block(rows)
    match_label_sets(
        *true.compressed(rows, chosen), *pred.compressed(rows, chosen), parts, weight, marks, table, per_row
    )
    return per_row


def _count_multilabel(batch: Batch) -> Tallies:
    n_labels = batch.true_indicators.shape[1]
    size = batch.n_parts * n_labels

    def fill(rows: slice, weight: Array | None, table: Array, _: Any) -> None:
        per_row = match_rows(batch, rows, weight, table)
        cells = ((per_row[:, 1] | per_row[:, 2]) > 0).astype(np.int64)
        if batch.parts is not None:
            cells += 3 * batch.parts[rows].astype(np.int64)
        # The table's last rows, one for each part, count whole samples.
        tally(frozen(cells), weight, table[size:].reshape(-1), np.empty(3 * batch.n_parts, bool))

    cost = batch.true_indicators.row_cost + batch.pred_indicators.row_cost
    table, _, mass = _fill_table(batch, fill, (size + batch.n_parts, 3), cost)
    table = _widened(table)
    return Tallies(np.arange(n_labels), batch.n_parts, np.arange(size), table[:size], mass, table[size:, :2])


def rows_right(batch: Batch) -> Callable[[slice], Array]:
    """Tells for a block whether each row is predicted wholly right. The labels must be proved."""
    if batch.multilabel:
        return lambda rows: ~match_rows(batch, rows)[:, 1:].any(axis=1)
    _, true, pred = shared_codes(batch.true_labels, batch.pred_labels)
    return lambda rows: true[rows] == pred[rows]


@dataclass(frozen=True)
class Counting(Summary):
    """Counts true against predicted labels. Either state that it gives has `.tallies`.

    Attributes:
        pairs: whether the whole confusion table is wanted, or just its margins and diagonal.
    """

    pairs: bool

    @property
    def family(self) -> Hashable:
        return Counting

    def join(self, other: Self) -> Self:
        return self if self.pairs else other

    def summarise(self, batch: Batch) -> Pairs | Tallies:
        if batch.true.ndim + batch.pred.ndim > 2 and (is_matrix(batch.true) or is_matrix(batch.pred)):
            if not self.pairs:
                return _count_multilabel(batch)
            batch.require_one_label_per_row()
        true, pred = batch.true_labels, batch.pred_labels
        labels, true_codes, pred_codes = shared_codes(true, pred)
        plain = batch.weight is None and batch.parts is None
        if plain and true.two_valued and pred.two_valued and batch.n_rows > _TWO_BY_TWO_FROM:
            entries = _two_by_two(batch, true, pred, true_codes, pred_codes)
            pairs = Pairs(labels, labels, 1, *entries, batch.n_rows, True)
            return pairs if len(pairs.keys) == len(labels) ** 2 else pairs.without_unused_labels()
        size = batch.n_parts * len(labels)
        # Beside so many rows the pairs cost nothing to keep, and spare an interval a second pass.
        keeps_pairs = batch.n_rows > max(512 * size * len(labels), 4 * _PIECE)
        if self.pairs or keeps_pairs or not _fits(size // 4, batch):
            return count_pairs(batch, labels, labels, true_codes, pred_codes)
        if size * len(labels) > min(batch.n_rows // 8, 1 << 16):
            margins = _count_densely(batch, true_codes, pred_codes, pairs=False)
            return Tallies.from_dense(labels, batch.n_parts, *margins)
        # A pair takes one addition a row, where its margins take two.
        counts, seen, mass = _count_densely(batch, true_codes, pred_codes, pairs=True)
        table, labels_seen = np.zeros((size, 3), counts.dtype), np.zeros(size, bool)
        margins_of_pairs(counts, seen, len(labels), table, labels_seen)
        return Tallies.from_dense(labels, batch.n_parts, table, labels_seen, mass)

    def partial(self, batch: Batch) -> Pairs | Tallies:
        state = self.summarise(batch)
        return state if self.pairs else state.tallies

    def resampler(self, batch: Batch, state: Any, units: Units) -> Resampler:
        return by_unit(proved(self.partial, units.atoms.split(batch)), units)

    def cell_resampler(self, batch: Batch, state: Pairs | Tallies) -> Resampler | None:
        if batch.multilabel:
            return None
        pairs: Any = state if isinstance(state, Pairs) else proved(PAIRS.summarise, batch)
        return by_cell(pairs, margins=not self.pairs, keep_total=True)


TALLIES, PAIRS = Counting(pairs=False), Counting(pairs=True)
