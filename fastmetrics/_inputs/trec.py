"""TREC judgements and runs, from files, nested dicts or data frames, as `Queries`."""

import gzip
import itertools
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.containers import column_names, read
from fastmetrics._inputs.judgements import Grades, JudgedTwiceError, Lists
from fastmetrics._inputs.names import from_objects
from fastmetrics._inputs.numbers import FLOAT64, first_row, flat, numeric
from fastmetrics._inputs.queries import Queries, integer_ids
from fastmetrics._kernels.spans import split_fields
from fastmetrics._ordering.grouping import group_by_part
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.problems import invalid_parameter, warn
from fastmetrics._runtime.threads import materialise, over_blocks
from fastmetrics._runtime.types import Array, frozen

_LONGEST_NUMBER = 64
_QUERY_COLUMNS = ("query_id", "qid", "q_id", "topic", "query")
_DOCUMENT_COLUMNS = ("doc_id", "docid", "docno", "doc", "item")


class _Layout(NamedTuple):
    name: str
    fields: tuple[str, ...]
    value_columns: tuple[str, ...]


_QRELS = _Layout(
    "qrels", ("query", "iteration", "document", "relevance"), ("relevance", "rel", "label", "score")
)
_RUN = _Layout("run", ("query", "Q0", "document", "rank", "score", "tag"), ("score",))


class _Table(NamedTuple):
    queries: Texts
    documents: Texts
    values: Array


def _lines(path: str) -> Texts:
    try:
        with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8-sig") as file:
            data = file.read().encode()
    except (UnicodeError, gzip.BadGzipFile, EOFError) as error:
        raise ValueError(f"{path} cannot be read as UTF-8 text: {error}") from None
    return Texts.split(data, ord("\n"), data.count(b"\n") + 1)  # type: ignore[return-value]


def _is_number(text: str) -> bool:
    try:
        return len(text) <= _LONGEST_NUMBER and bool(np.isfinite(float(text.encode())))
    except ValueError:
        return False


def _numbers(texts: Texts) -> Array | None:
    """The texts as floats, if all are finite numbers."""
    width = int((texts.stops - texts.starts).max(initial=1))
    if width > _LONGEST_NUMBER:
        return None
    try:
        values = texts.packed(width=width).data.view(f"S{width}").astype(FLOAT64)
    except ValueError:
        return None
    return frozen(values) if np.isfinite(values).all() else None


def _from_file(path: str, layout: _Layout) -> _Table:
    lines, wanted = _lines(path), ("query", "document", layout.value_columns[0])
    column_of = np.array([wanted.index(field) if field in wanted else -1 for field in layout.fields])

    def split(rows: slice) -> Array:
        spans = np.empty((3, 2, rows.stop - rows.start), np.int64)
        if (short := split_fields(lines.data, lines.starts[rows], lines.stops[rows], column_of, spans)) >= 0:
            raise ValueError(
                f"{path}, line {rows.start + short + 1}: expected the fields {' '.join(layout.fields)}, "
                f"but found {lines.item(rows.start + short)[:80]!r}."
            )
        return spans

    spans = np.concatenate(over_blocks(split, len(lines), row_cost=4), axis=2)
    used = np.flatnonzero(spans[0, 0] >= 0)
    spans = spans[:, :, : len(used)] if not len(used) or used[-1] < len(used) else spans[:, :, used]
    queries, documents, texts = (Texts(lines.data, *ends) for ends in spans)
    values = _numbers(texts)
    if values is None:
        row, text = next(found for found in enumerate(texts.tolist()) if not _is_number(found[1]))
        raise ValueError(
            f"{path}, line {used[row] + 1}: the {wanted[2]} {text[:80]!r} is not a finite number."
        )
    return _Table(queries, documents, values)


def _id_texts(ids: Any, name: str) -> Texts:
    """Ids are text, as in the files, so 7 and "7" are one id."""
    column = read(ids, name)
    if not column.shape[0]:
        return Texts.of([])
    codes, names = integer_ids(column, name)
    if names is None:
        names, codes = np.unique(column if column.dtype.kind == "u" else codes[:], return_inverse=True)
    return Texts.of(list(map(str, names.tolist())))[materialise(codes)]


def _from_columns(queries: Texts, documents: Any, values: Any, layout: _Layout) -> _Table:
    name = f"The {layout.value_columns[0]} of {layout.name}"
    numbers = frozen(flat(numeric(read(values, name), name), name).astype(FLOAT64))
    table = _Table(queries, _id_texts(documents, f"The documents of {layout.name}"), numbers)
    if (row := first_row(numbers, lambda block: ~np.isfinite(block))) is not None:
        raise ValueError(
            f"{name} is {numbers[row]} for document {table.documents.item(row)!r} of query "
            f"{queries.item(row)!r}."
        )
    return table


def _frame_column(frame: Any, choices: tuple[str, ...], layout: _Layout) -> Any:
    known = column_names(frame)
    name = next((name for name in choices if name in known), None)
    if name is None:
        raise ValueError(f"{layout.name} needs a column named one of {', '.join(choices)}; it has {known}.")
    return frame[name]


def _table(source: Any, layout: _Layout) -> _Table:
    if isinstance(source, str | os.PathLike):
        return _from_file(os.fspath(source), layout)
    name = f"The queries of {layout.name}"
    if isinstance(source, Mapping) and all(isinstance(entry, Mapping) for entry in source.values()):
        sizes = np.fromiter(map(len, source.values()), np.int64)
        queries = _id_texts(list(source), name)[np.arange(len(sizes)).repeat(sizes)]
        documents = list(itertools.chain.from_iterable(source.values()))
        values = list(itertools.chain.from_iterable(entry.values() for entry in source.values()))
        return _from_columns(queries, documents, values, layout)
    if not isinstance(source, Mapping) and not hasattr(source, "columns"):
        raise invalid_parameter(
            f"{layout.name} must be a path, a dict of dicts or a data frame, not a {type(source).__name__}."
        )
    queries, documents, values = (
        _frame_column(source, choices, layout)
        for choices in (_QUERY_COLUMNS, _DOCUMENT_COLUMNS, layout.value_columns)
    )
    return _from_columns(_id_texts(queries, name), documents, values, layout)


def trec_queries(qrels: Any, run: Any) -> Queries:
    """A query for each one that is judged, in the order of the ids. The run's others are left out."""
    judged, listed = _table(qrels, _QRELS), _table(run, _RUN)
    n_judged = len(judged.values)
    if not n_judged:
        raise ValueError("qrels holds no judgements.")
    judged_names, judged_queries = judged.queries.factorize()
    listed_names, listed_queries = listed.queries.factorize()
    ids = sorted(judged_names.tolist())
    place_of = {name: place for place, name in enumerate(ids)}
    judged_places, listed_places = (
        np.array([place_of.get(name, len(ids)) for name in names.tolist()], np.int64)
        for names in (judged_names, listed_names)
    )
    if listed_places.min(initial=len(ids)) == len(ids):
        warn("No query of the run is in qrels, so every query counts as 0.")
    names, documents = Texts.joined([judged.documents.packed(), listed.documents.packed()]).ranks()

    def by_query(places: Array, items: Array, values: Array) -> Lists:
        if not len(places):
            return Lists(np.zeros(len(ids) + 1, np.int64), items, values)
        _, offsets, columns = group_by_part(frozen(places), len(ids) + 1, [items, values])
        return Lists(offsets[:-1], *columns)

    truth = by_query(judged_places[judged_queries], documents[:n_judged], judged.values)
    found = by_query(listed_places[listed_queries], documents[n_judged:], listed.values)
    try:
        grades = Grades(found, truth, found.offsets)[0 : int(found.offsets[-1])]
    except JudgedTwiceError as error:
        query = ids[int(truth.offsets.searchsorted(error.args[0], "right")) - 1]
        document = names.item(truth.items[error.args[0]])
        raise ValueError(f"qrels judges document {document!r} twice for query {query!r}.") from None
    return Queries(
        from_objects(ids, "qrels"),
        found.offsets,
        grades,
        found.grades,
        found.items,
        names,
        judged=(truth.offsets, truth.grades),
    )
