"""Computing metrics on bootstrap replicates."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.containers import Column
from fastmetrics._inputs.labels import key_codes
from fastmetrics._inputs.numbers import flat
from fastmetrics._runtime.problems import collecting
from fastmetrics._runtime.progress_bar import progress_bar
from fastmetrics._runtime.threads import run_all
from fastmetrics._runtime.types import Array, frozen, lazy
from fastmetrics._states.base import proved
from fastmetrics._states.resampling import MAX_UNITS, Atoms, Resampler, Units
from fastmetrics._states.units import UnitScores
from fastmetrics.evaluation.plan import Entry, Plan

# 2 GiB of replicates' values.
MAX_REPLICATE_VALUES = 1 << 28


def require_resamplable(entry: Entry) -> None:
    if entry.metric.unit is None:
        raise ValueError(
            f"{entry.key} has no interval or test: it depends on one extreme row, so resampling "
            "cannot tell how sure it is."
        )


class Resampling:
    """The random draws of one call. Models that share it get the same replicates."""

    def __init__(
        self, plan: Plan, batch: Batch, cluster: Column, n_resamples: int, random_state: Any
    ) -> None:
        self.plan, self.batch, self.n_resamples = plan, batch, n_resamples
        self.clusters = None if cluster is None else key_codes(flat(cluster, "cluster"), "cluster")
        if self.clusters is not None and len(self.clusters[0]) < 2:
            raise ValueError("cluster has a single value; at least two clusters are needed.")
        self._random_state = random_state

    @property
    def plain(self) -> bool:
        """Whether the rows are independent and count alike."""
        return self.clusters is None and self.batch.weight is None

    @lazy
    def _seeds(self) -> Array:
        return np.random.default_rng(self._random_state).integers(1 << 63, size=self.n_resamples + 1)

    @lazy
    def _row_units(self) -> Units:
        return Units(self.batch.n_rows, self.batch.parts, self.batch.n_parts, self.clusters, self._seeds[-1])

    def units(self, state: Any) -> Units:
        if self.clusters is None and isinstance(state, UnitScores):
            return Units(len(state.values), state.parts, state.n_parts, None, self._seeds[-1])
        return self._row_units

    def effective(self, totals_of: Callable[[Batch], Array]) -> Array:
        """Kish's number of equal, independent rows that are worth as much as some weighted total by part."""
        batch, weight = self.batch, self.batch.weight
        if weight is not None:
            # The scale does not matter, and squares could overflow.
            weight = frozen(weight / np.abs(weight, dtype=float).max())
            batch = batch.replace(weight=weight)
        totals = proved(totals_of, batch).astype(float)
        if self.clusters is None:
            return totals**2 / proved(
                totals_of, batch if weight is None else batch.replace(weight=frozen(weight**2))
            )
        atoms = Atoms.of(batch.parts, batch.n_parts, self.clusters[1], len(self.clusters[0]))
        squares = np.zeros(totals.shape)
        np.add.at(squares, atoms.parts, proved(totals_of, atoms.split(batch)).astype(float) ** 2)
        return totals**2 / squares

    def resamplers(self, entry: Entry, batch: Batch, states: list[Any], units: Units) -> dict[int, Resampler]:
        """One for each of the entry's states, by its place in the plan."""
        return {
            place: summary.resampler(batch, states[place], units)
            for place, summary in zip(entry.states, entry.metric.summaries(entry.options), strict=True)
        }

    def run(
        self, entries: Sequence[Entry], side_by_side: int, states_of: Callable[[Array], dict[int, Any]]
    ) -> list[Array]:
        """Each entry's values as (replicates, parts, ...). `states_of` takes some replicates' seeds."""

        def in_chunk(start: int) -> list[Array]:
            seeds = self._seeds[start : min(start + side_by_side, self.n_resamples)]
            with collecting(), np.errstate(all="ignore"):
                states = states_of(seeds)
                found = [entry.compute(states) for entry in entries]
            advance(len(seeds))
            return [values.reshape(-1, len(seeds), *values.shape[1:]).swapaxes(0, 1) for values in found]

        with progress_bar(self.n_resamples, "replicates") as advance:
            chunks = run_all(in_chunk, range(0, self.n_resamples, side_by_side))
        return [np.concatenate(values, dtype=float) for values in zip(*chunks, strict=True)]

    def drawn(self, entries: Sequence[Entry], batch: Batch, states: list[Any], units: Units) -> list[Array]:
        """The replicates of metrics that have the same summaries."""
        resamplers = self.resamplers(entries[0], batch, states, units)

        def states_of(seeds: Array) -> dict[int, Any]:
            counts = units.draw(seeds)
            return {place: resampler.state(counts) for place, resampler in resamplers.items()}

        return self.run(entries, min(each.side_by_side for each in resamplers.values()), states_of)

    def replicates(self, entries: Sequence[Entry], states: list[Any]) -> tuple[list[Array], Array]:
        """Like `drawn` for a model on its own, with the number of units in each part."""
        batch, place = self.batch, entries[0].states[0]
        summary, *others = entries[0].metric.summaries(entries[0].options)
        by_cell = self.plain and batch.n_rows > MAX_UNITS and not others
        if by_cell and (cells := summary.cell_resampler(batch, states[place])) is not None:
            found = self.run(entries, cells.side_by_side, lambda seeds: {place: cells.state(seeds)})
            return found, _rows_per_part(states[place])
        units = self.units(states[place])
        return self.drawn(entries, batch, states, units), units.per_part


def _rows_per_part(table: Any) -> Array:
    if hasattr(table, "cells"):
        return np.bincount(table.cells[0], table.counts, table.n_parts)
    return np.add(*table.right_and_wrong())
