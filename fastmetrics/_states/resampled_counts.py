"""Replicates of the tables of label counts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics._kernels.resampling import add_poisson
from fastmetrics._runtime.types import Array, frozen
from fastmetrics._states.resampling import Resampler, Units, resampled_sums, resampled_table
from fastmetrics._states.tables import Pairs, Tallies


def _keys_per_part(table: Pairs | Tallies) -> int:
    return len(table.labels) * (len(table.pred_labels) if isinstance(table, Pairs) else 1)


def _replicated(table: Any, counts: Array) -> Any:
    """The table with (entries, replicates, ...) counts. An entry that was not drawn is gone."""
    size, n = _keys_per_part(table), counts.shape[1]
    parts, within = np.divmod(table.keys, size)
    keys = (parts[:, None] * n + np.arange(n)) * size + within[:, None]
    if table.n_parts == 1:
        keys, counts = keys.T.reshape(-1), counts.swapaxes(0, 1).reshape(keys.size, -1)
    else:
        order = np.argsort(keys, axis=None, kind="stable")
        keys, counts = keys.reshape(-1)[order], counts.reshape(keys.size, -1)[order]
    drawn = counts[:, 0] != 0
    for column in counts.T[1:]:
        drawn |= column != 0
    if not drawn.all() and not getattr(table, "multilabel", False):
        weightless = ~table.counts.reshape(len(table.keys), -1).any(axis=1)
        drawn |= np.isin(keys // (size * n) * size + keys % size, table.keys[weightless])
        keys, counts = keys[drawn], counts[drawn]
    if isinstance(table, Pairs):
        return replace(table, n_parts=table.n_parts * n, keys=keys, counts=counts[:, 0], whole=False)
    return replace(table, n_parts=table.n_parts * n, keys=keys, counts=counts)


def by_unit(atoms: Pairs | Tallies, units: Units) -> Resampler:
    """Resample a table that has a part for each atom."""
    size = _keys_per_part(atoms)
    atom, within = np.divmod(atoms.keys, size)
    keys, cells = np.unique(units.atoms.parts[atom] * size + within, return_inverse=True)
    sums = resampled_sums(units.atoms.units[atom], cells, len(keys), atoms.counts)
    whole = replace(
        atoms, n_parts=units.n_parts, keys=keys, counts=sums(np.ones((units.count, 1), np.uint8))[:, 0]
    )
    rows = (
        resampled_table(atoms.rows, units) if isinstance(atoms, Tallies) and atoms.rows is not None else None
    )

    def state(counts: Array) -> Pairs | Tallies:
        table = _replicated(whole, sums(counts))
        return table if rows is None else replace(table, rows=rows(counts))

    return Resampler(state, 4 * whole.counts.size)


def by_cell(pairs: Pairs, *, margins: bool, keep_total: bool) -> Resampler:
    """Resample unweighted rows by drawing each cell's count. Its `state` takes seeds, not counts.

    With `margins` it gives tallies. `keep_total` scales each replicate to the number of rows.
    """
    table: Pairs | Tallies = pairs.tallies if margins else pairs
    spare_row = table.counts.size
    targets = np.full((len(pairs.keys), 2), spare_row)
    if margins:
        parts, true, pred = pairs.cells
        own, other = (3 * table.keys.searchsorted(parts * len(pairs.labels) + side) for side in (true, pred))
        targets[:, 0], targets[:, 1] = own + (true != pred), np.where(true == pred, spare_row, other + 2)
    else:
        targets[:, 0] = np.arange(spare_row)
    means = frozen(pairs.counts.astype(np.int64))

    def state(seeds: Array) -> Pairs | Tallies:
        out = np.zeros((spare_row + 1, len(seeds)), np.int64)
        add_poisson(means, targets, seeds, np.empty(len(seeds), np.int64), np.empty(len(seeds)), out)
        counts = out[:-1].reshape(len(table.keys), -1, len(seeds))
        scale = pairs.mass / counts[:, :2].sum(axis=(0, 1)) if keep_total else 1.0
        return _replicated(table, (counts * scale).swapaxes(1, 2))

    return Resampler(state, 4 * spare_row)


def with_more_rows(state: Any, support: Array, more: Array, *, each_label: bool) -> Iterator[Any]:
    """The state with more rows in each cell in turn between a part's rarest and commonest labels.

    `support`, and the `more` hits, misses and false alarms, are aligned with its tallies. With `each_label`,
    all labels get more of one outcome at a time.
    """
    tallies, n_labels = state.tallies, len(state.labels)
    if each_label:
        yield from (replace(tallies, counts=tallies.counts + more * outcome) for outcome in np.eye(3))
        return
    parts, codes = np.divmod(tallies.keys, n_labels)
    edges = parts.searchsorted(np.arange(tallies.n_parts + 1))
    by_size = np.lexsort((support, parts))
    n_absent = np.bincount(parts, support == 0, tallies.n_parts).astype(int)
    rarest, commonest = by_size[np.minimum(edges[:-1] + n_absent, edges[1:] - 1)], by_size[edges[1:] - 1]
    own, other = (
        codes[rarest],
        np.where(rarest == commonest, (codes[rarest] + 1) % n_labels, codes[commonest]),
    )
    cells = (own, own), (own, other), (other, own), (other, other)
    for (true, pred), counts in zip(cells, [*more[rarest].T, more[commonest, 0]], strict=True):
        keys = (np.arange(tallies.n_parts) * n_labels + true) * n_labels + pred
        rows = Pairs(
            state.labels, state.labels, state.n_parts, keys[counts > 0], counts[counts > 0], 0, False
        )
        if isinstance(state, Pairs):
            yield state.merge(rows, None, state.n_parts)
        else:
            added = rows.tallies
            if state.multilabel:
                added = replace(added, rows=np.stack(added.right_and_wrong(), axis=1))
            yield state.merge(added, None, state.n_parts)
