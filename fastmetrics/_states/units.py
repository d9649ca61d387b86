"""A few numbers for each query or user: the state of every metric that is a mean over them."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.queries import Queries
from fastmetrics._kernels.sums import accumulate
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, frozen, lazy
from fastmetrics._states.base import Partial
from fastmetrics._states.kept import Chunk, join_chunks
from fastmetrics._states.resampling import Resampler, Units
from fastmetrics._states.sums import Sums


@dataclass
class UnitTotals(Partial):
    """Two sums for each measure: the numerator and denominator of its mean."""

    measures: tuple[Hashable, ...]
    sums: Sums

    def totals(self, measure: Hashable) -> tuple[Array, Array]:
        column = 2 * self.measures.index(measure)
        return self.sums.totals[:, column], self.sums.totals[:, column + 1]

    def merge(self, other: Self, places: Array | None, n_parts: int) -> Self:
        return type(self)(self.measures, self.sums.merge(other.sums, places, n_parts))

    def resampler(self, units: Units) -> Resampler:
        sums = self.sums.resampler(units)
        return Resampler(lambda counts: UnitTotals(self.measures, sums.state(counts)), sums.cells)


class UnitScores:
    """Each query's value for some measures, and its share in their weighted means.

    Attributes:
        values: (queries, measures); NaN for a query that is left out.
        terms: (queries, 2 * measures): what the query adds to each mean's numerator and denominator.
    """

    def __init__(self, measures: tuple[Hashable, ...], table: Chunk, n_parts: int) -> None:
        self.measures, self.table, self.n_parts = measures, table, n_parts
        self.values, self.terms = table["values"], table["terms"]
        self.ids, self.parts = table.get("ids"), table.get("parts")

    @classmethod
    def of(
        cls, measures: tuple[Hashable, ...], queries: Queries, values: Array, terms: Array, n_parts: int
    ) -> Self:
        table = {"values": values, "terms": terms, "ids": queries.ids, "parts": queries.parts}
        return cls(measures, {name: column for name, column in table.items() if column is not None}, n_parts)

    def summed(self, parts: Array | None, n_parts: int) -> UnitTotals:
        """The totals with each query in the given part."""

        def in_block(rows: slice) -> Array:
            if parts is None:
                # Column by column, NumPy sums pairwise.
                return np.array(
                    [[*(column.sum() for column in self.terms[rows].T), *[rows.stop - rows.start] * 2]]
                )
            table = np.zeros((n_parts, self.terms.shape[1] + 2))
            accumulate(self.terms[rows], frozen(parts[rows]), None, table)
            table[:, -1] = table[:, -2]
            return table

        tables = over_blocks(in_block, len(self.terms), table_size=n_parts)
        return UnitTotals(self.measures, Sums(sum(tables[1:], start=tables[0])[:, None]))

    @lazy
    def _by_part(self) -> UnitTotals:
        return self.summed(self.parts, self.n_parts)

    def totals(self, measure: Hashable) -> tuple[Array, Array]:
        """The numerator and denominator of the measure's mean in each part."""
        return self._by_part.totals(measure)

    def column(self, measure: Hashable) -> Array:
        return self.values[:, self.measures.index(measure)]


def _by_id(chunk: Chunk) -> Chunk:
    if "ids" not in chunk:
        return chunk
    order = np.argsort(chunk["ids"], kind="stable")
    return {name: column[order] for name, column in chunk.items()}


class SplitQueryError(ValueError):
    """A stream met a query again."""


def _refuse_overlap(old: Chunk, new: Chunk) -> None:
    if ("ids" in old) != ("ids" in new):
        raise ValueError("query= must be given for all batches or for none.")
    if "ids" not in new:
        return
    seen, ids = naming.comparable(
        old["ids"], new["ids"], "The query ids of these rows and of the earlier ones"
    )
    starts, stops = seen.searchsorted(ids), seen.searchsorted(ids, "right")
    for query in np.flatnonzero(starts < stops).tolist():
        if "parts" not in new or new["parts"][query] in old["parts"][starts[query] : stops[query]]:
            raise SplitQueryError(
                f"Query {new['ids'].item(query)!r} is split over two batches; keep each query's rows in "
                f"one batch."
            )


@dataclass(slots=True)
class KeptUnits(Partial):
    """The queries seen so far, in chunks of halving size that are each sorted by id."""

    chunks: tuple[Chunk, ...]
    n_parts: int

    @classmethod
    def of(cls, scores: UnitScores) -> Self:
        return cls((_by_id({name: column.copy() for name, column in scores.table.items()}),), scores.n_parts)

    def merge(self, other: Self, places: Array | None, n_parts: int) -> Self:
        chunks = list(self.chunks)
        for theirs in other.chunks:
            chunk = theirs if places is None else {**theirs, "parts": places[theirs["parts"]]}
            for old in self.chunks:
                _refuse_overlap(old, chunk)
            chunks.append(chunk)
            while len(chunks) > 1 and len(chunks[-2]["values"]) < 2 * len(chunks[-1]["values"]):
                chunks[-2:] = [_by_id(_joined(chunks[-2], chunks[-1]))]
        return type(self)(tuple(chunks), n_parts)

    def scores(self, measures: tuple[Hashable, ...]) -> UnitScores:
        table = self.chunks[-1]
        for chunk in reversed(self.chunks[:-1]):
            table = _joined(chunk, table)
        return UnitScores(measures, {name: np.array(column) for name, column in table.items()}, self.n_parts)


def _joined(a: Chunk, b: Chunk) -> Chunk:
    if "ids" in a:
        ours, theirs = naming.comparable(a["ids"], b["ids"], "The query ids")
        a, b = {**a, "ids": ours}, {**b, "ids": theirs}
    return join_chunks((a, b))
