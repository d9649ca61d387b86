"""Evaluating Dask collections: each partition is summarised where it is, and the states merge in a tree."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.binary import is_standard
from fastmetrics._inputs.containers import is_dask
from fastmetrics._inputs.table import Table
from fastmetrics._runtime.types import Array
from fastmetrics._states.kept import Chunk, join_chunks
from fastmetrics._states.score_ranges import AreaTotals, sort_rows, split_rows
from fastmetrics._states.scores import ScoreOrder, ScoreSample
from fastmetrics.evaluation.dask_graph import Call, Graph, partitions
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.prepare import Prepared, assemble, by_columns, column_references, gather
from fastmetrics.evaluation.progress import (
    Progress,
    final_states,
    merged,
    of_batch,
    of_table,
    require_complete,
    scores_are_for_classes,
)
from fastmetrics.evaluation.result import Result
from fastmetrics.evaluation.scan import Job
from fastmetrics.metrics.base import only_part

# A shuffle has a task for each pair of a partition and an output, so the outputs are few.
_MAX_OUTPUTS = 64
# Arrays of fewer values than this are scored by one task, since scheduling more would take longer.
_FEW_VALUES = 1 << 21


def _table_of_frame(plan: Plan, given: dict[str, Any], by: Any, nan_policy: str, frame: Any) -> Table:
    return gather(plan, given, by, frame, nan_policy).checked()


def _table_of_columns(plan: Plan, nan_policy: str, keys: list[Any], *columns: Any) -> Table:
    named = dict(zip(keys, columns, strict=True))
    by = {key[1]: named.pop(key) for key in keys if isinstance(key, tuple)}
    return gather(plan, {"y_true": None, **named}, by or None, None, nan_policy).checked()


def _table_of_chunks(read: Call, n_columns: int, *chunks: Any) -> Table:
    """One table from all the chunks of some arrays, partition by partition."""
    if all(type(chunk) is np.ndarray for chunk in chunks):
        return read(*(np.concatenate(chunks[column::n_columns]) for column in range(n_columns)))
    return _joined(*(read(*chunks[first : first + n_columns]) for first in range(0, len(chunks), n_columns)))


def _joined(*tables: Table) -> Table:
    return Table.joined(tables)


def _then(use: Call, read: Call, *pieces: Any) -> Any:
    return use(read(*pieces))


class Tables(NamedTuple):
    """`read(*arguments)` gives a partition's table, for each of `partitions`."""

    graph: Graph
    read: Call
    partitions: list[tuple[Any, ...]]

    @classmethod
    def of(cls, plan: Plan, given: dict[str, Any], by: Any, data: Any, nan_policy: str) -> Self:
        graph = Graph()
        if is_dask(data):
            names = list(dict.fromkeys(name for _, name in column_references(given, by)))
            gather(plan, given, by, data._meta, "raise")
            frames = graph.pieces_of(data[names], optimised=True)
            return cls(
                graph, Call(_table_of_frame, plan, given, by, nan_policy), [(each,) for each in frames]
            )
        columns: dict[Any, Any] = {key: column for key, column in given.items() if column is not None}
        columns.update({("by", name): column for name, column in by_columns(by, None).items()})
        read, pieces = Call(_table_of_columns, plan, nan_policy, list(columns)), partitions(graph, columns)
        sizes = [
            column.size if hasattr(column, "chunks") else math.nan
            for column in filter(is_dask, columns.values())
        ]
        if len(pieces) > 1 and sum(sizes) < _FEW_VALUES:
            return cls(graph, Call(_table_of_chunks, read, len(columns)), [tuple(itertools.chain(*pieces))])
        return cls(graph, read, pieces)

    def each(self, use: Call) -> list[Any]:
        """A task for each partition that reads its table and uses it."""
        return [self.graph.add(Call(_then, use, self.read), *pieces) for pieces in self.partitions]

    def by_query(self) -> Self:
        """With all of each query's rows in one partition."""
        n_piles = min(len(self.partitions), _MAX_OUTPUTS)
        split = self.each(Call(functools.partial(Table.by_query, n_piles=n_piles)))
        return self._replace(read=Call(_joined), partitions=self.graph.exchange(split, n_piles))

    def on_one_worker(self, consume: Callable[[Table], Any]) -> Any:
        """For work that needs all the rows together."""
        if len(self.partitions) == 1:
            return self.graph.compute(Call(_then, Call(consume), self.read), *self.partitions[0])
        tables = [self.graph.add(self.read, *pieces) for pieces in self.partitions]
        return self.graph.compute(Call(_then, Call(consume), Call(_joined)), *tables)


class _Begun(NamedTuple):
    """A partition's classes and its progress; or its rows, until it is known what its scores are for."""

    classes: Array | None
    outcome: Progress | Table


def _with_greater_positive(plan: Plan, classes: Array | None) -> Plan:
    if classes is None or is_standard(classes.tolist()):
        return plan
    return Plan(plan.specs, plan.labels, classes.tolist()[-1], **plan.rules)


def _summarised(plan: Plan, greater_is_positive: bool, prepared: Prepared, classes: Array | None) -> Progress:
    if greater_is_positive:
        plan = _with_greater_positive(plan, classes)
        prepared = prepared._replace(batch=prepared.batch.replace(positive=plan.positive))
    return of_batch(plan, prepared, Progress(true_labels=classes))


def _begin(plan: Plan, greater_is_positive: bool, table: Table) -> _Begun:
    prepared, classes = assemble(plan, table), None
    batch = prepared.batch
    if batch.n_rows and scores_are_for_classes(plan, batch):
        matrix = batch.scores.ndim == 2
        if (matrix and plan.labels is None) or greater_is_positive:
            classes = batch.true_classes[0]
            if len(classes) < (batch.scores.shape[1] if matrix else 2):
                return _Begun(classes, table)
    return _Begun(classes, _summarised(plan, greater_is_positive, prepared, classes))


def _all_classes(*found: Array | None) -> Array | None:
    known = [classes for classes in found if classes is not None]
    return functools.reduce(lambda a, b: naming.union(a, b, "The labels")[0], known) if known else None


def _complete(plan: Plan, greater_is_positive: bool, begun: _Begun, classes: Array | None) -> Progress:
    if isinstance(begun.outcome, Progress):
        return begun.outcome
    return _summarised(plan, greater_is_positive, assemble(plan, begun.outcome), classes)


def _ranged(plan: Plan) -> list[int]:
    """The places of the summaries whose rows are shuffled by score, not merged."""
    return [
        i for i, summary in enumerate(plan.summaries) if isinstance(summary, ScoreOrder) and summary.spills
    ]


def _without_rows(plan: Plan, progress: Progress) -> Progress:
    ranged, partials = _ranged(plan), list[Any](progress.partials)
    return progress._replace(
        partials=tuple(ScoreSample.of(kept) if i in ranged else kept for i, kept in enumerate(partials))
    )


def _merge(plan: Plan, greater_is_positive: bool, *several: Progress) -> Progress:
    if greater_is_positive:
        plan = _with_greater_positive(plan, _all_classes(*(progress.true_labels for progress in several)))
    return functools.reduce(functools.partial(merged, plan), several)


def _layout(plan: Plan, place: int, whole: Progress) -> Progress:
    """What a partition must know of all the rows in order to split its own."""
    require_complete(whole)
    return Progress(whole.partials[place : place + 1], whole.groups, whole.slots)


def _split(plan: Plan, place: int, n_ranges: int, own: Progress, layout: Any) -> list[Chunk | None]:
    if not own.partials:
        return [None] * n_ranges
    summary: Any = plan.summaries[place]
    (sample,), rows = layout.partials, dict(join_chunks(own.partials[place].chunks))  # type: ignore[attr-defined]
    if own.groups is not None:
        rows["parts"] = layout.slots[naming.find(layout.groups.keys, own.groups.keys, "by")][rows["parts"]]
    long = summary.long_rows(rows, sample.n_parts, sample.scores.dtype)
    return [*split_rows(long, sample.sortable, n_ranges)]


def _n_segments(plan: Plan, place: int, layout: Any) -> int:
    (sample,) = layout.partials
    return sample.n_parts * plan.summaries[place].shape_of(sample.example, 1)[1]  # type: ignore[attr-defined]


def _sort(n_segments: int, *chunks: Chunk | None) -> Any:
    filled = [chunk for chunk in chunks if chunk is not None and len(chunk["score"])]
    return sort_rows(filled, n_segments) if filled else None


def _add_classes(order: Any, above: Any) -> Any:
    return above if order is None else above + np.array([order.negatives, order.positives])


def _range_totals(order: Any, above: Any, n_segments: int) -> AreaTotals:
    if order is None:
        return AreaTotals.none(n_segments)
    return AreaTotals.of(order, above + np.zeros((2, n_segments)))


def _summed(*ranges: AreaTotals) -> AreaTotals:
    return AreaTotals.summed(ranges)


def _areas(graph: Graph, plan: Plan, place: int, progresses: list[Any], whole: Any) -> Any:
    """The totals of one score order, from a shuffle by range."""
    n_ranges, layout = min(len(progresses), _MAX_OUTPUTS), graph.add(Call(_layout, plan, place), whole)
    n_segments = graph.add(Call(_n_segments, plan, place), layout)
    split = [graph.add(Call(_split, plan, place, n_ranges), progress, layout) for progress in progresses]
    above: Any = 0.0
    totals = []
    for chunks in graph.exchange(split, n_ranges):
        order = graph.add(Call(_sort), n_segments, *chunks)
        totals.append(graph.add(Call(_range_totals), order, above, n_segments))
        above = graph.add(Call(_add_classes), order, above)
    return graph.in_tree(Call(_summed), totals)


def _states(plan: Plan, whole: Progress, totals: Sequence[AreaTotals]) -> list[Any]:
    ready = {}
    for place, areas in zip(_ranged(plan), totals, strict=True):
        sample: Any = whole.partials[place]
        ready[place] = replace(plan.summaries[place].shape_of(sample.example, sample.n_parts)[0], order=areas)  # type: ignore[attr-defined]
    return final_states(plan, whole, ready)


def _result(plan: Plan, whole: Progress, *totals: AreaTotals) -> Result:
    return Result(
        plan, _states(plan, whole, totals), whole.groups, whole.n_rows, whole.n_omitted, whole.slots
    )


def final_value(plan: Plan, whole: Progress, *totals: AreaTotals) -> Any:
    return only_part(plan.entries[0].compute(_states(plan, whole, totals)))


def reduce_tables(
    finish: Callable[..., Any],
    plan: Plan,
    tables: Tables,
    *,
    has_queries: bool,
    greater_is_positive: bool = False,
) -> Any:
    """`finish(plan, progress, *totals)` gets the merged progress, and each shuffled order's totals."""
    tables, graph = tables.by_query() if has_queries else tables, tables.graph
    rule = plan, greater_is_positive
    if plan.scores_classes:
        begun = tables.each(Call(_begin, *rule))
        classes = graph.in_tree(
            Call(_all_classes), [graph.add(Call(operator.itemgetter(0)), each) for each in begun]
        )
        progresses = [graph.add(Call(_complete, *rule), each, classes) for each in begun]
    else:
        progresses = tables.each(Call(of_table, plan))
    ranged = _ranged(plan)
    merging = [graph.add(Call(_without_rows, plan), each) for each in progresses] if ranged else progresses
    whole = graph.in_tree(Call(_merge, *rule), merging)
    return graph.compute(
        Call(finish, plan), whole, *(_areas(graph, plan, place, progresses, whole) for place in ranged)
    )


def evaluate_dask(job: Job, given: dict[str, Any], by: Any, data: Any, nan_policy: str) -> Result:
    tables = Tables.of(job.plan, given, by, data, nan_policy)
    if job.revisits_rows or len(tables.partitions) == 1:
        return tables.on_one_worker(job.in_memory)
    return reduce_tables(_result, job.plan, tables, has_queries=given["query"] is not None)
