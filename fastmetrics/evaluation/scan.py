"""Evaluating rows that come a table at a time and may not fit in memory together."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.table import Table, id_shares
from fastmetrics._runtime.problems import collecting
from fastmetrics._runtime.scratch import Budget, Stored, in_lots, up_to
from fastmetrics._runtime.types import Array
from fastmetrics._states.units import SplitQueryError
from fastmetrics.evaluation.baseline import baseline_values
from fastmetrics.evaluation.interval_formulas import Interval
from fastmetrics.evaluation.intervals import IntervalRequest, intervals
from fastmetrics.evaluation.levels import accumulated
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.prepare import assemble
from fastmetrics.evaluation.progress import Progress, of_table, result_of
from fastmetrics.evaluation.result import Result

_N_PILES, _LOT_BYTES = 256, 1 << 26


class Job(NamedTuple):
    """What is asked of the rows. `show_rows` is given all of them, or past the budget a sample."""

    plan: Plan
    intervals: IntervalRequest | None = None
    baseline: bool = False
    show_rows: Callable[[Batch], object] | None = None

    @property
    def revisits_rows(self) -> bool:
        return self.intervals is not None or self.baseline or self.show_rows is not None

    def in_memory(self, table: Table) -> Result:
        batch, groups, n_omitted, extras = assemble(self.plan, table)
        states = self.plan.summarise(batch)
        result = Result(self.plan, states, groups, batch.n_rows, n_omitted)
        if self.intervals is not None:
            cluster = extras.get("cluster")
            result.add_intervals(intervals(self.plan, batch, states, result.by_part, cluster, self.intervals))
        if self.baseline:
            result.add_baseline(baseline_values(self.plan, batch))
        if self.show_rows is not None:
            self.show_rows(batch)
        return result


class _Sample:
    """Each cluster, query or row with the chance `rate`, which halves whenever they outgrow the room."""

    def __init__(self, room: int) -> None:
        self.room, self.rate, self.size, self.n_seen = room, 1.0, 0, 0
        self.kept: list[tuple[Table, Array]] = []

    def _keep(self, table: Table, shares: Array) -> None:
        rows = np.flatnonzero(shares < self.rate)
        self.kept.append((table.take(rows, compact=True), shares[rows].astype(np.float32)))
        self.size += self.kept[-1][0].n_bytes()

    def add(self, table: Table) -> None:
        if not table.n_rows:
            return
        unit = next((key for key in ("cluster", "query") if key in table.columns), None)
        ids = np.arange(self.n_seen, self.n_seen + table.n_rows) if unit is None else table.columns[unit]
        self.n_seen += table.n_rows
        self._keep(table, id_shares(ids, table.names.get(unit, ""), 2))
        while self.size > self.room:
            self.rate, self.size, old, self.kept = self.rate / 2, 0, self.kept, []
            while old:
                self._keep(*old.pop(0))

    def table(self) -> Table:
        table = Table.joined([table for table, _ in self.kept])
        if not table.n_rows:
            raise ValueError("One cluster or query is more than memory_limit can hold; raise it.")
        return table


def _add_scaled_intervals(job: Job, table: Table, rate: float, result: Result, slots: Array | None) -> None:
    """Intervals from a sample, moved to the exact values and narrowed by the root of its rate."""
    batch, groups, _, extras = assemble(job.plan, table)
    with collecting():
        states = job.plan.summarise(batch)
    if job.show_rows is not None:
        job.show_rows(batch)
    if job.intervals is None:
        return
    values, scaled = job.plan.values(states)[0], {}
    found = intervals(job.plan, batch, states, values, extras.get("cluster"), job.intervals)
    places: Any = [0]
    if groups is not None and slots is not None and result.groups is not None:
        places = slots[naming.find(result.groups, groups.keys, "The keys of by")]
    for key, metric, options, _ in job.plan.entries:
        exact, (low, high, se, method, n_undefined) = result.by_part[key], found[key]
        factor = 1 / math.sqrt(rate) if metric.is_total(options) else math.sqrt(rate)
        figures, undefined = np.full((3, *exact.shape), np.nan), np.zeros(len(exact), np.int64)
        if exact.shape[1:] == se.shape[1:]:
            figures[:, places] = factor * np.array([low - values[key], high - values[key], se])
        undefined[places] = n_undefined
        scaled[key] = Interval(
            exact + figures[0], exact + figures[1], figures[2], f"{method} of a sample", undefined
        )
    result.add_intervals(scaled)


class _ScatteredError(Exception):
    """The rows of some query are not together after all."""


def _consecutive_queries(tables: Iterator[Table], budget: Budget) -> Iterator[Table]:
    """The same rows, cut only where the query changes."""
    carried: list[Table] = []
    for some in in_lots(tables, min(budget.room // 2, _LOT_BYTES), Table.n_bytes):
        whole, last = Table.joined([*carried, *some]).without_last_query()
        if last.n_rows and not whole.n_rows and last.n_bytes() > budget.room:
            raise _ScatteredError
        carried = [last]
        yield whole
    yield from carried


def _whole_queries(tables: Iterator[Table], budget: Budget) -> Iterator[Table]:
    """The same rows, after a trip to disk that brings each query's together."""
    piles: list[list[Stored]] = [[] for _ in range(_N_PILES)]
    for some in in_lots(tables, budget.room, Table.n_bytes):
        for pile, piece in zip(piles, Table.joined(some).by_query(_N_PILES), strict=True):
            pile.append(budget.scratch.put(piece))
    joined = (Table.joined([piece.load() for piece in pile]) for pile in piles)
    return map(Table.joined, in_lots(joined, budget.room // 2, Table.n_bytes))


def _draining(tables: list[Table]) -> Iterator[Table]:
    while tables:
        yield tables.pop(0)


def scan(
    job: Job,
    read: Callable[[Callable[[Iterator[Table]], Result]], Result],
    budget: Budget,
    *,
    has_queries: bool,
    on_reorder: Callable[[], object] = lambda: None,
) -> Result:
    """`read` gives checked tables to its argument. `on_reorder` is called before rows leave their places."""
    attempt = functools.partial(_scan, job, budget, has_queries, on_reorder)
    with contextlib.suppress(_ScatteredError):
        return read(functools.partial(attempt, False))
    return read(functools.partial(attempt, True))


def _scan(
    job: Job,
    budget: Budget,
    has_queries: bool,
    on_reorder: Callable[[], object],
    scattered: bool,
    tables: Iterator[Table],
) -> Result:
    plan, sample = job.plan, _Sample(budget.room)
    if has_queries or job.revisits_rows:
        held = up_to(tables, budget.room, Table.n_bytes)
        if held and sum(map(Table.n_bytes, held)) <= budget.room:
            if len(held) > 1:
                on_reorder()
            return job.in_memory(Table.joined(list(_draining(held))))
        if job.baseline and held:
            raise ValueError("baseline=True needs all the rows in memory; raise memory_limit.")
        on_reorder()
        tables = itertools.chain(_draining(held), tables)
        if has_queries and held:
            scattered = scattered or not held[0].is_grouped_by_query()
            tables = (_whole_queries if scattered else _consecutive_queries)(tables, budget)

    def step(table: Table) -> Progress:
        progress = of_table(plan, table)
        if job.revisits_rows:
            sample.add(table)
        return progress

    try:
        progress = accumulated(plan, map(step, tables), budget)
    except SplitQueryError:
        if scattered:
            raise
        raise _ScatteredError from None
    result = result_of(plan, progress)
    if job.revisits_rows:
        _add_scaled_intervals(job, sample.table(), sample.rate, result, progress.slots)
    return result
