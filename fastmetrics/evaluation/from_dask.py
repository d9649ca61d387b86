"""Evaluating Dask collections: each partition is summarised where it is, and the states merge in a tree."""

import functools
import itertools
import operator
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import dask
import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.binary import is_standard
from fastmetrics._inputs.containers import is_dask
from fastmetrics._inputs.table import Table
from fastmetrics._runtime.problems import deferring, warn
from fastmetrics._runtime.threads import num_threads
from fastmetrics._runtime.types import Array
from fastmetrics._states.kept import Chunk, join_chunks
from fastmetrics._states.score_ranges import AreaTotals, sort_rows, split_rows
from fastmetrics._states.scores import ScoreOrder, ScoreSample
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.prepare import assemble, by_columns, column_references, gather
from fastmetrics.evaluation.progress import (
    Progress,
    final_states,
    merged,
    of_batch,
    require_complete,
    scores_are_for_classes,
)
from fastmetrics.evaluation.result import Result
from fastmetrics.evaluation.scan import Job

_FAN_IN = 8
# A shuffle has a task for each pair of a partition and an output, so the outputs are few.
_MAX_OUTPUTS = 64


class _Task:
    """A function with some arguments that Dask need not look into. Dask supplies the parallelism."""

    def __init__(self, function: Callable[..., Any], *fixed: Any) -> None:
        self.function, self.fixed = function, fixed

    def __call__(self, *arguments: Any) -> Any:
        with num_threads(1):
            return self.function(*self.fixed, *arguments)

    def on(self, *arguments: Any) -> Any:
        name = getattr(self.function, "__name__", "task").strip("_")
        return dask.delayed(self, name=f"{name}-{uuid.uuid4().hex}", pure=False)(*arguments)


def _with_warnings(function: Callable[..., Any], *arguments: Any) -> tuple[Any, list[Any]]:
    with deferring() as warnings:
        return function(*arguments), warnings


def _compute(function: Callable[..., Any], fixed: tuple[Any, ...], *arguments: Any) -> Any:
    """Run the last task on a worker, and give its warnings here."""
    outcome, warnings = _Task(_with_warnings, function, *fixed).on(*arguments).compute(optimize_graph=False)
    for message, category in warnings:
        warn(message, category)
    return outcome


def _partitions(columns: dict[Any, Any]) -> list[dict[Any, Any]]:
    """The columns cut alike. They are not optimised apart, or what they share would be computed for each."""
    lazy = [column for column in columns.values() if is_dask(column)]
    sized = [c.chunks[0] for c in lazy if hasattr(c, "chunks") and not np.isnan(c.shape[0])]
    cut = {}
    for key, column in columns.items():
        name = key if isinstance(key, str) else key[0]
        if hasattr(column, "chunks") and is_dask(column):
            known = not np.isnan(column.shape[0])
            if known and column.shape[0] != sum(sized[0]):
                raise ValueError(
                    f"{name} has {column.shape[0]} rows, but another column has {sum(sized[0])}."
                )
            wanted = {**({0: sized[0]} if known else {}), **dict.fromkeys(range(1, column.ndim), -1)}
            cut[key] = list(
                (column.rechunk(wanted) if wanted else column).to_delayed(optimize_graph=False).ravel()
            )
        elif is_dask(column):
            cut[key] = column.to_delayed(optimize_graph=False)
        elif sized and len(column) == sum(sized[0]):
            edges = itertools.pairwise(np.cumsum([0, *sized[0]]).tolist())
            cut[key] = [dask.delayed(column[start:stop], traverse=False) for start, stop in edges]
        else:
            raise ValueError(
                f"{name} cannot be matched to the Dask partitions; pass it as a Dask collection too."
            )
    if len({len(pieces) for pieces in cut.values()}) > 1:
        raise ValueError("The Dask columns have different numbers of partitions; repartition them alike.")
    return [dict(zip(cut, pieces, strict=True)) for pieces in zip(*cut.values(), strict=True)]


def _table_of_frame(plan: Plan, given: dict[str, Any], by: Any, nan_policy: str, frame: Any) -> Table:
    return gather(plan, given, by, frame, nan_policy).checked()


def _table_of_columns(plan: Plan, nan_policy: str, keys: list[Any], *columns: Any) -> Table:
    named = dict(zip(keys, columns, strict=True))
    by = {key[1]: named.pop(key) for key in keys if isinstance(key, tuple)}
    return gather(plan, {"y_true": None, **named}, by or None, None, nan_policy).checked()


def tables_of(plan: Plan, given: dict[str, Any], by: Any, data: Any, nan_policy: str) -> list[Any]:
    if is_dask(data):
        names = list(dict.fromkeys(name for _, name in column_references(given, by)))
        gather(plan, given, by, data._meta, "raise")
        return [
            _Task(_table_of_frame, plan, given, by, nan_policy).on(frame)
            for frame in data[names].to_delayed()
        ]
    columns = {key: column for key, column in given.items() if column is not None}
    columns.update({("by", name): column for name, column in by_columns(by, None).items()})  # type: ignore[misc]
    read = _Task(_table_of_columns, plan, nan_policy, list(columns))
    return [read.on(*partition.values()) for partition in _partitions(columns)]


def _in_tree(combine: _Task, items: list[Any]) -> Any:
    while len(items) > 1:
        items = [combine.on(*items[start : start + _FAN_IN]) for start in range(0, len(items), _FAN_IN)]
    return items[0]


def _exchange(split: list[Any], n_outputs: int, combine: _Task) -> list[Any]:
    """Output `i` combines item `i` of each list in `split`."""
    return [
        combine.on(*(_Task(operator.itemgetter(i)).on(pieces) for pieces in split)) for i in range(n_outputs)
    ]


def _joined(*tables: Table) -> Table:
    return Table.joined(tables)


class _Begun(NamedTuple):
    """A partition's classes and its progress; or its rows, until it is known what its scores are for."""

    classes: Array | None
    outcome: Progress | Table


def _with_greater_positive(plan: Plan, classes: Array | None) -> Plan:
    if classes is None or is_standard(classes.tolist()):
        return plan
    return Plan(plan.specs, plan.labels, classes.tolist()[-1], **plan.rules)


def _summarised(plan: Plan, greater_is_positive: bool, table: Table, classes: Array | None) -> Progress:
    if greater_is_positive:
        plan = _with_greater_positive(plan, classes)
    return of_batch(plan, assemble(plan, table), Progress(true_labels=classes))


def _begin(plan: Plan, greater_is_positive: bool, table: Table) -> _Begun:
    batch, classes = assemble(plan, table).batch, None
    if batch.n_rows and scores_are_for_classes(plan, batch):
        matrix = batch.scores.ndim == 2
        if (matrix and plan.labels is None) or greater_is_positive:
            classes = batch.true_classes[0]
            if len(classes) < (batch.scores.shape[1] if matrix else 2):
                return _Begun(classes, table)
    return _Begun(classes, _summarised(plan, greater_is_positive, table, classes))


def _all_classes(*found: Array | None) -> Array | None:
    known = [classes for classes in found if classes is not None]
    return functools.reduce(lambda a, b: naming.union(a, b, "The labels")[0], known) if known else None


def _complete(plan: Plan, greater_is_positive: bool, begun: _Begun, classes: Array | None) -> Progress:
    if isinstance(begun.outcome, Progress):
        return begun.outcome
    return _summarised(plan, greater_is_positive, begun.outcome, classes)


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


def _pieces(*chunks: Chunk | None) -> list[Chunk]:
    return [chunk for chunk in chunks if chunk is not None and len(chunk["score"])]


def _n_segments(plan: Plan, place: int, layout: Any) -> int:
    (sample,) = layout.partials
    return sample.n_parts * plan.summaries[place].shape_of(sample.example, 1)[1]  # type: ignore[attr-defined]


def _sort(chunks: list[Chunk], n_segments: int) -> Any:
    return sort_rows(chunks, n_segments) if chunks else None


def _add_classes(order: Any, above: Any) -> Any:
    return above if order is None else above + np.array([order.negatives, order.positives])


def _range_totals(order: Any, above: Any, n_segments: int) -> AreaTotals:
    if order is None:
        return AreaTotals.none(n_segments)
    return AreaTotals.of(order, above + np.zeros((2, n_segments)))


def _summed(*ranges: AreaTotals) -> AreaTotals:
    return AreaTotals.summed(ranges)


def _areas(plan: Plan, place: int, progresses: list[Any], whole: Any) -> Any:
    """The totals of one score order, from a shuffle by range."""
    n_ranges, layout = min(len(progresses), _MAX_OUTPUTS), _Task(_layout, plan, place).on(whole)
    n_segments = _Task(_n_segments, plan, place).on(layout)
    split = [_Task(_split, plan, place, n_ranges).on(progress, layout) for progress in progresses]
    above, totals = 0.0, []
    for chunks in _exchange(split, n_ranges, _Task(_pieces)):
        order = _Task(_sort).on(chunks, n_segments)
        totals.append(_Task(_range_totals).on(order, above, n_segments))
        above = _Task(_add_classes).on(order, above)
    return _in_tree(_Task(_summed), totals)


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
    value = plan.entries[0].compute(_states(plan, whole, totals))[0]
    return value if value.ndim else float(value)


def reduce_tables(
    finish: Callable[..., Any],
    plan: Plan,
    tables: list[Any],
    *,
    has_queries: bool,
    greater_is_positive: bool = False,
) -> Any:
    if has_queries and len(tables) > 1:
        n_piles = min(len(tables), _MAX_OUTPUTS)
        tables = _exchange(
            [_Task(Table.by_query).on(table, n_piles) for table in tables], n_piles, _Task(_joined)
        )
    rule = plan, greater_is_positive
    begun = [_Task(_begin, *rule).on(table) for table in tables]
    classes = _in_tree(_Task(_all_classes), [_Task(operator.itemgetter(0)).on(each) for each in begun])
    progresses = [_Task(_complete, *rule).on(each, classes) for each in begun]
    whole = _in_tree(_Task(_merge, *rule), [_Task(_without_rows, plan).on(each) for each in progresses])
    return _compute(
        finish, (plan,), whole, *(_areas(plan, place, progresses, whole) for place in _ranged(plan))
    )


def on_one_worker(
    consume: Callable[[Table], Any], plan: Plan, given: dict[str, Any], by: Any, data: Any, nan_policy: str
) -> Any:
    """For work that needs all the rows together."""
    return _compute(consume, (), _Task(_joined).on(*tables_of(plan, given, by, data, nan_policy)))


def evaluate_dask(job: Job, given: dict[str, Any], by: Any, data: Any, nan_policy: str) -> Result:
    if job.revisits_rows:
        return on_one_worker(job.in_memory, job.plan, given, by, data, nan_policy)
    tables = tables_of(job.plan, given, by, data, nan_policy)
    return reduce_tables(_result, job.plan, tables, has_queries=given["query"] is not None)
