"""The spread of the target and of the error, for R² and its relatives.

Sums are taken about a centre near the mean, because raw sums of squares cancel. The centre starts
as one of the rows, so a constant column has a spread of exactly zero.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.numbers import as_floats
from fastmetrics._kernels.sums import moment_terms, moment_totals
from fastmetrics._ordering.grouping import example_rows
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array
from fastmetrics._states.base import Partial, Summary, placed, require_same_width
from fastmetrics._states.resampling import Resampler, Units
from fastmetrics._states.sums import RowValues, Sums, sum_rows

# A centre this many variances from the mean costs 7 bits of the result, and is moved.
_TOO_FAR = 128
_MAX_PASSES = 4


@dataclass(slots=True)
class Moments(Partial):
    """Arrays of (parts, 2, outputs), whose middle axis is the target and then the error."""

    centre: Array
    first: Array
    second: Array
    weight: Array
    rows: Array

    @classmethod
    def about(cls, centre: Array, sums: Sums) -> Self:
        totals = sums.totals.reshape(len(centre), 4, -1)
        return cls(centre, totals[:, :2], totals[:, 2:], sums.weight[:, None, None], sums.rows)

    @property
    def offset(self) -> Array:
        """The mean less the centre."""
        return self.first / np.where(self.weight == 0, 1, self.weight)

    @property
    def spread(self) -> Array:
        """The weighted sum of squares about the mean."""
        return self.second - self.first * self.offset

    def moved(self, centre: Array | float) -> tuple[Array, Array]:
        """The first and second moments about another centre."""
        shift = self.centre - centre
        first = self.first + self.weight * shift
        return first, self.second + shift * (self.first + first)

    def _placed(self, places: Array | None, n_parts: int) -> Self:
        fields = (self.centre, self.first, self.second, self.weight, self.rows)
        return type(self)(*(placed(field, places, n_parts) for field in fields))

    def require_like(self, other: Self) -> None:
        require_same_width(self.centre.shape[1:], other.centre.shape[1:])

    def merge(self, other: Self, places: Array | None, n_parts: int) -> Self:
        a, b = self._placed(None, n_parts), other._placed(places, n_parts)
        mass = np.abs(a.weight) + np.abs(b.weight)
        between = a.centre + (b.centre - a.centre) * (np.abs(b.weight) / np.where(mass == 0, 1, mass))
        centre = np.where(a.weight == 0, b.centre, between)
        (a_first, a_second), (b_first, b_second) = a.moved(centre), b.moved(centre)
        return type(self)(
            centre, a_first + b_first, a_second + b_second, a.weight + b.weight, a.rows + b.rows
        )


@dataclass(frozen=True)
class Spread(Summary):
    def values(self, batch: Batch, centre: Array) -> RowValues:
        """The per-row terms of the moments about `centre`."""
        true, pred = map(as_floats, batch.targets)
        outputs = centre.shape[2]

        def compute(rows: slice) -> Array:
            out = np.empty((rows.stop - rows.start, 4, outputs))
            blocks = true[rows].reshape(-1, outputs), pred[rows].reshape(-1, outputs)
            moment_terms(*blocks, centre, batch.part_block(rows), out)
            return out.reshape(len(out), -1)

        return RowValues(compute, 4 * outputs, 2 * outputs)

    def _about(self, batch: Batch, centre: Array) -> Moments:
        if centre.size > 2:
            return Moments.about(centre, sum_rows(self.values(batch, centre), batch))
        true, pred = map(as_floats, batch.targets)

        def in_block(rows: slice) -> Array:
            table = np.zeros(6)
            moment_totals(true[rows], pred[rows], centre.reshape(2), batch.weight_block(rows), table)
            return table

        table = sum(over_blocks(in_block, batch.n_rows, along=batch.true), start=np.zeros(6))
        if not np.isfinite(table).all():
            batch.refuse_non_finite("true", "pred")
        return Moments.about(centre, Sums(table.reshape(1, 1, 6)))

    def summarise(self, batch: Batch) -> Moments:
        rows = np.zeros(1, np.int64) if batch.parts is None else example_rows(batch.parts, batch.n_parts)
        true, pred = (column[rows].reshape(len(rows), 1, -1) for column in batch.targets)
        with np.errstate(all="ignore"):
            centre = np.concatenate([true, true], axis=1, dtype=np.float64)
            centre[:, 1:] -= pred
            for _ in range(_MAX_PASSES):
                moments = self._about(batch, centre)
                offset = moments.offset
                far = np.abs(moments.first * offset) > _TOO_FAR * np.abs(moments.spread)
                if not np.count_nonzero(far & (centre + offset != centre)):
                    break
                centre = centre + offset
        return moments

    def resampler(self, batch: Batch, state: Moments, units: Units) -> Resampler:
        about_centres = self.values(batch, state.centre)
        sums = sum_rows(about_centres, units.atoms.split(batch)).resampler(units)

        def replicates(counts: Array) -> Moments:
            moments = Moments.about(state.centre.repeat(counts.shape[1], axis=0), sums.state(counts))
            # A replicate's target can be constant, and rounding must not pass for its spread.
            constant = np.abs(moments.spread[:, 0]) < 1e-13 * np.abs(moments.second[:, 0])
            moments.centre[:, 0][constant] += moments.offset[:, 0][constant]
            moments.first[:, 0][constant] = moments.second[:, 0][constant] = 0
            return moments

        return Resampler(replicates, sums.cells)


SPREAD = Spread()
