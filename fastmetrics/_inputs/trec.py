"""TREC judgements and runs, from files, nested dicts or data frames, as `Queries`."""

import gzip
import itertools
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.containers import column_names, read
from fastmetrics._inputs.judgements import Grades, JudgedTwiceError, Lists
from fastmetrics._inputs.names import from_objects
from fastmetrics._inputs.numbers import FLOAT64, first_row, flat, numeric
from fastmetrics._inputs.queries import Queries, integer_ids
from fastmetrics._kernels.fields import line_end, plain_decimals, split_fields
from fastmetrics._ordering.dictionary import factorize_texts
from fastmetrics._ordering.grouping import order_by_part
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.problems import invalid_parameter, warn
from fastmetrics._runtime.threads import concatenate, materialise, over_blocks, run_all, segment_blocks
from fastmetrics._runtime.types import Array, frozen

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


def _content(path: str) -> Array:
    try:
        data = (
            np.frombuffer(gzip.decompress(Path(path).read_bytes()), np.uint8)
            if path.endswith(".gz")
            else np.fromfile(path, np.uint8)
        )
        if data.max(initial=0) > 127:
            data = np.frombuffer(str(data.data, "utf-8-sig").encode(), np.uint8)
    except (UnicodeError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} cannot be read as UTF-8 text: {error}") from None
    return frozen(data)


def _number(text: str) -> float:
    try:
        return float(text.encode())
    except ValueError:
        return np.nan


def _from_file(path: str, layout: _Layout) -> _Table:
    data, wanted = _content(path), ("query", "document", layout.value_columns[0])
    column_of = np.array([wanted.index(field) if field in wanted else -1 for field in layout.fields])

    def malformed(place: int, cause: str) -> ValueError:
        return ValueError(f"{path}, line {len(data[: place + 1].tobytes().splitlines())}: {cause}.")

    def parse(some: slice) -> tuple[Array, ...]:
        start, stop = (line_end(data, place) if place else 0 for place in (some.start, some.stop))
        spans = np.empty((3, 2, (stop - start) // (2 * len(column_of)) + 2), np.int64)
        n_rows, short = split_fields(data, start, stop, column_of, spans)
        if short >= 0:
            line = data[short : line_end(data, short)].tobytes().decode()[:80]
            raise malformed(short, f"expected the fields {' '.join(layout.fields)}, but found {line!r}")
        texts, values = Texts(data, *spans[2, :, :n_rows]), np.empty(n_rows)
        plain_decimals(data, texts.starts, texts.stops, values)
        if len(others := np.flatnonzero(np.isnan(values))):
            values[others] = list(map(_number, texts[others].tolist()))
            for row in others[~np.isfinite(values[others])][:1]:
                raise malformed(
                    texts.starts[row], f"the {wanted[2]} {texts.item(row)[:80]!r} is not a finite number"
                )
        return (*spans[:2, :, :n_rows].reshape(4, n_rows), values)

    *ends, values = map(concatenate, zip(*over_blocks(parse, len(data), table_size=1 << 15), strict=True))
    return _Table(Texts(data, *ends[:2]), Texts(data, *ends[2:]), frozen(values))


def _id_texts(ids: Any, name: str) -> Texts:
    """Ids are text, as in the files, so 7 and "7" are one id."""
    column = read(ids, name)
    if not column.shape[0]:
        return Texts.of([])
    codes, names = integer_ids(column, name)
    if names is None:
        names, codes = np.unique(column if column.dtype.kind == "u" else codes[:], return_inverse=True)
    return Texts.spelling(names)[materialise(codes)]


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


def _by_query(table: _Table, places: Array, n_queries: int) -> Lists:
    """The documents and values of each query. Those whose place is `n_queries` are left out."""
    if not len(places):
        return Lists(np.zeros(n_queries + 1, np.int64), table.documents, table.values)
    offsets, rows = order_by_part(frozen(places), n_queries + 1, len(places))
    order = slice(None) if rows is None else rows
    return Lists(offsets[:-1], table.documents[order], frozen(table.values[order]))


def _numbered(*sides: Lists) -> tuple[list[Lists], Texts]:
    """The lists with their documents as places in a list of names that is sorted within each query."""

    def in_block(some: slice) -> tuple[Texts, list[Array]]:
        pieces = [side.items[side.offsets[some.start] : side.offsets[some.stop]].packed() for side in sides]
        names, ranks = Texts.joined(pieces).ranks()
        return names, np.split(ranks, [len(pieces[0])])

    names, ranks = zip(*run_all(in_block, segment_blocks(sides[0].offsets + sides[1].offsets)), strict=True)
    shifts = np.cumsum([0, *map(len, names[:-1])])
    return [
        side._replace(
            items=frozen(concatenate([some[i] + shift for some, shift in zip(ranks, shifts, strict=True)]))
        )
        for i, side in enumerate(sides)
    ], Texts.joined(names)


def trec_queries(qrels: Any, run: Any) -> Queries:
    """A query for each one that is judged, in the order of the ids. The run's others are left out."""
    judged, listed = _table(qrels, _QRELS), _table(run, _RUN)
    if not len(judged.values):
        raise ValueError("qrels holds no judgements.")
    judged_names, judged_queries = factorize_texts(judged.queries)
    listed_names, listed_queries = factorize_texts(listed.queries)
    ids = sorted(judged_names.tolist())
    place_of = {name: place for place, name in enumerate(ids)}
    judged_places, listed_places = (
        np.array([place_of.get(name, len(ids)) for name in names.tolist()], np.int64)
        for names in (judged_names, listed_names)
    )
    if listed_places.min(initial=len(ids)) == len(ids):
        warn("No query of the run is in qrels, so every query counts as 0.")
    (truth, found), names = _numbered(
        _by_query(judged, judged_places[judged_queries], len(ids)),
        _by_query(listed, listed_places[listed_queries], len(ids)),
    )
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
