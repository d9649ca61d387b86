"""What a bootstrap draws, and how a state that is a sum over those draws is resampled.

The state of `R` replicates has a part `part * R + replicate` for each of the original's parts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.labels import tuple_codes
from fastmetrics._kernels import resampling as kernels
from fastmetrics._runtime.threads import materialise, over_blocks
from fastmetrics._runtime.types import Array, Blockwise, Mapped, frozen, lazy

# More things than this are dealt at random into equal units, at least half as many. That adds about
# 1% of noise to a standard error, where 1,000 replicates leave 2.2%, and sums need not revisit rows.
MAX_UNITS = 1 << 13
MAX_SIDE_BY_SIDE = 64
_CHUNK_CELLS = 1 << 22


class Resampler(NamedTuple):
    """`state(counts)` is the state of a replicate for each column; `cells` is the size of one."""

    state: Callable[[Array], Any]
    cells: int

    @property
    def side_by_side(self) -> int:
        return min(max(_CHUNK_CELLS // max(self.cells, 1), 1), MAX_SIDE_BY_SIDE)


def one_at_a_time(state: Callable[[Array], Any]) -> Resampler:
    """For a function of a single replicate's counts."""
    return Resampler(lambda counts: state(counts[:, 0]), _CHUNK_CELLS)


def _dealt(n_things: int, n_piles: int, seed: int) -> Array:
    piles = np.empty(n_things, np.int16)
    over_blocks(
        lambda some: kernels.deal(
            some.start, n_things, (n_things - 1).bit_length(), seed, n_piles, piles[some]
        ),
        n_things,
    )
    return frozen(piles)


class Atoms(NamedTuple):
    """The rows that share a part and a unit: each row's atom, and each atom's part and unit."""

    codes: Array
    parts: Array
    units: Array

    @classmethod
    def of(cls, parts: Blockwise | None, n_parts: int, units: Blockwise, n_units: int) -> "Atoms":
        if parts is None:
            return cls(materialise(units), np.zeros(n_units, np.int64), np.arange(n_units))
        (atom_parts, atom_units), codes = tuple_codes([parts, units], [n_parts, n_units])
        return cls(materialise(codes), atom_parts, atom_units)

    def split(self, batch: Batch) -> Batch:
        """The batch with a part for each atom."""
        return batch.replace(parts=self.codes, n_parts=len(self.parts))


class Units:
    """The things that are drawn whole: rows, queries or clusters.

    Attributes:
        codes: each row's unit, from 0 to `count - 1`.
    """

    def __init__(
        self,
        n_rows: int,
        parts: Blockwise | None,
        n_parts: int,
        clusters: tuple[Array, Blockwise] | None,
        seed: int,
    ) -> None:
        self.parts, self.n_parts, self.clustered = parts, n_parts, clusters is not None
        n_things = n_rows if clusters is None else len(clusters[0])
        # Units of unequal size would add to the variance of a total.
        self.count = -(-n_things // -(-n_things // MAX_UNITS))
        codes = (
            _dealt(n_things, self.count, seed)
            if n_things > MAX_UNITS
            else np.arange(n_things, dtype=np.int16)
        )
        self.codes = (
            frozen(codes) if clusters is None else materialise(Mapped(clusters[1], np.int16, codes.take))
        )

    @lazy
    def atoms(self) -> Atoms:
        return Atoms.of(self.parts, self.n_parts, self.codes, self.count)

    @property
    def per_part(self) -> Array:
        return np.bincount(self.atoms.parts, minlength=self.n_parts)

    def draw(self, seeds: Array) -> Array:
        counts = np.zeros((len(seeds), self.count), np.uint8)
        kernels.draw_with_replacement(seeds, counts)
        return np.ascontiguousarray(counts.T)

    def toss(self, seeds: Array) -> Array:
        counts = np.empty((self.count, len(seeds)), np.uint8)
        kernels.toss_coins(seeds, counts)
        return counts


def resampled_sums(units: Array, cells: Array, n_cells: int, values: Array) -> Callable[[Array], Array]:
    """From counts to (cells, replicates, ...): the sum of each cell's values, as often as drawn."""
    entries = [np.ascontiguousarray(column, np.int64) for column in (units, cells)]
    flat = frozen(np.array(values, np.float64).reshape(len(values), -1))

    def sums(counts: Array) -> Array:
        out = np.zeros((n_cells, flat.shape[1], counts.shape[1]))
        kernels.add_resampled(*map(frozen, entries), flat, counts, out)
        return out.transpose(0, 2, 1).reshape(n_cells, counts.shape[1], *values.shape[1:])

    return sums


def resampled_table(table: Array, units: Units) -> Callable[[Array], Array]:
    """From counts to a table with a row for each part and replicate, given one for each atom."""
    sums = resampled_sums(units.atoms.units, units.atoms.parts, units.n_parts, table)
    return lambda counts: sums(counts).reshape(-1, *table.shape[1:])
