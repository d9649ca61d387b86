"""Bringing the rows of each query together."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.containers import Column, null_error
from fastmetrics._inputs.labels import ContinuousError, as_integers
from fastmetrics._inputs.numbers import INT64, as_dtype, as_sortable, flat, numeric
from fastmetrics._inputs.strings import Encoded
from fastmetrics._kernels.ranking import first_change
from fastmetrics._ordering.grouping import group_rows
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.threads import materialise, run_all, segment_blocks
from fastmetrics._runtime.types import Array, Blockwise, frozen


class Queries(NamedTuple):
    """Query `q` has the rows `offsets[q] : offsets[q + 1]` of `truth`, `scores` and `items`.

    Attributes:
        ids: each query's id, or None where the queries are the rows of a matrix.
        scores: None if each list is already in order, best first.
        items: integer item ids, or codes into `item_names`, which as `Texts` are in order within a query.
        parts, weight: one per query; for labelled rows, a weight per row.
        judged: the offsets and grades of all of each query's judged items, where those are given
            apart from the retrieved ones.
    """

    ids: Array | None
    offsets: Array
    truth: Blockwise
    scores: Blockwise | None
    items: Blockwise | None = None
    item_names: Array | Texts | None = None
    parts: Array | None = None
    weight: Any = None
    judged: tuple[Array, Blockwise] | None = None

    def describe(self, query: int) -> str:
        return f"row {query}" if self.ids is None else f"query {self.ids.item(query)!r}"


def integer_ids(column: Column, name: str) -> tuple[Blockwise, Array | None]:
    """Ids as integers, and the names that those index if they are not the ids themselves."""
    column = flat(column, name)
    if isinstance(column, Encoded):
        if column.codes.min() < 0:
            raise null_error(name, int(column.codes.argmin()))
        return as_integers(column.codes, name), column.names
    try:
        return materialise(as_integers(column, name)), None
    except ContinuousError:
        raise ValueError(f"{name} must hold integer or string ids, but it holds fractions.") from None


def native(values: Array) -> Blockwise:
    """The values in a dtype that kernels can move about, without widening small ones."""
    dtype = values.dtype.newbyteorder("=")
    return as_dtype(
        values, np.dtype(np.float64) if dtype.kind == "f" and dtype.itemsize not in (4, 8) else dtype
    )


def _first_varying(column: Blockwise, offsets: Array) -> int | None:
    """The first query within which the column is not constant."""

    def in_block(some: slice) -> int | None:
        edges = offsets[some.start : some.stop + 1]
        row = first_change(column[edges[0] : edges[-1]], edges - edges[0])
        return None if row < 0 else some.start + int(edges.searchsorted(edges[0] + row, "right")) - 1

    return next((query for query in run_all(in_block, segment_blocks(offsets)) if query is not None), None)


def _from_matrices(batch: Batch, truth: Array) -> Queries:
    scores = numeric(batch.score, batch.names.score)
    if truth.ndim != 2:
        raise ValueError(
            f"Ranking metrics need query=, or a matrix with a row per query as {batch.names.true}."
        )
    batch.require_shape(scores.shape, batch.names.score)
    offsets = np.arange(len(truth) + 1) * truth.shape[1]
    return Queries(None, offsets, native(truth.reshape(-1)), as_sortable(scores.reshape(-1)))


def group_queries(batch: Batch, labelled: tuple[Blockwise, Array] | None = None) -> Queries:
    """The batch's queries. One that spans several parts is a query of its own in each.

    `labelled` gives 0/1 labels and scores to use, for a metric that weighs each row on its own.
    """
    batch.refuse_non_finite()
    if batch.query is None and labelled is not None:
        raise ValueError("This metric needs query=.")
    if batch.query is None or isinstance(batch.query, Queries):
        return (batch.query or _from_matrices(batch, numeric(batch.true, batch.names.true)))._replace(
            parts=None if batch.parts is None else materialise(batch.parts),
            weight=None if batch.weight is None else materialise(batch.weights),
        )
    names = batch.names
    keys, id_names = integer_ids(batch.query, names.query)
    items, item_names = (None, None) if batch.item is None else integer_ids(batch.item, names.item)
    truth, scores = labelled or (native(flat(numeric(batch.true, names.true), names.true)), batch.scores)
    given: dict[str, Any] = {
        "truth": truth,
        "scores": as_sortable(flat(scores, names.score)),
        "items": items,
        "parts": batch.parts,
        "weight": batch.weights,
    }
    given = {name: column for name, column in given.items() if column is not None}
    ids, offsets, grouped = group_rows(keys, list(given.values()), sort=False)
    columns = dict(zip(given, grouped, strict=True))
    if "parts" in columns and _first_varying(columns["parts"], offsets) is not None:
        pairs = (np.arange(len(ids)) * batch.n_parts).repeat(np.diff(offsets)) + materialise(columns["parts"])
        pairs, offsets, grouped = group_rows(as_dtype(frozen(pairs), INT64), grouped)
        ids, columns = ids[pairs // batch.n_parts], dict(zip(given, grouped, strict=True))
    ids = ids.astype(batch.query.dtype.newbyteorder("="), copy=False) if id_names is None else id_names[ids]
    per_query = columns.keys() & ({"parts"} if labelled else {"parts", "weight"})
    if "weight" in per_query and (query := _first_varying(columns["weight"], offsets)) is not None:
        raise ValueError(
            f"Ranking metrics weigh whole queries, but {names.weight} varies within query "
            f"{ids.item(query)!r}."
        )
    for name in per_query:
        columns[name] = frozen(materialise(columns[name])[offsets[:-1]])
    return Queries(ids, offsets, item_names=item_names, **columns)  # type: ignore[arg-type]
