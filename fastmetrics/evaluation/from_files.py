"""Evaluating columns of files."""

import contextlib
import re
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from fastmetrics._inputs.files import Piece, list_files, read_pieces
from fastmetrics._inputs.table import Table
from fastmetrics._inputs.text_columns import Role, TextColumns
from fastmetrics._runtime.progress_bar import progress_bar
from fastmetrics._runtime.scratch import Budget, up_to
from fastmetrics._runtime.threads import get_num_threads
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.prepare import column_references, gather
from fastmetrics.evaluation.result import Result
from fastmetrics.evaluation.scan import Job, scan

Outcome = TypeVar("Outcome")
_PIECE_ROWS = 1 << 20


def _roles(plan: Plan, given: dict[str, Any], by: Any) -> dict[str, Role]:
    of_classes = any(e.metric.reads_classes and e.metric.response != "value" for e in plan.entries)
    truth: Role = "text" if plan.reads_text else "label" if of_classes else "number"
    by_argument: dict[str, Role] = dict.fromkeys(("by", "query", "item", "cluster", "folds"), "id")
    by_argument.update(y_true=truth, y_pred=truth)
    predicted: Role = truth if plan.entries[0].metric.input == "y_pred" else "number"
    by_argument.update({argument: predicted for argument in given if argument.startswith("model ")})
    roles: dict[str, Role] = {}
    for argument, name in column_references(given, by):
        if roles.get(name, "id") == "id":
            roles[name] = by_argument.get(argument, "number")
    return roles


def _read_ahead(pieces: Generator[Piece, None, None]) -> Iterator[Piece]:
    """Reads the next piece while the caller scores this one."""
    if get_num_threads() == 1:
        yield from pieces
        return
    with contextlib.closing(pieces), ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, pieces, None)
        while (piece := coming.result()) is not None:
            coming = reader.submit(next, pieces, None)
            yield piece


def without_row_numbers(error: Exception) -> str:
    """The message of an error about rows that are no longer in their places."""
    return re.sub(r"\brow \d+", "some row", str(error))


class Source:
    """The tables of some files, and errors that say which file and row they are about."""

    def __init__(
        self, plan: Plan, given: dict[str, Any], by: Any, data: Any, nan_policy: str, budget: Budget
    ) -> None:
        self.files, self._typing = list_files(data), TextColumns(_roles(plan, given, by))
        self._gather = lambda columns: gather(plan, given, by, columns, nan_policy)
        self._budget, self._piece_rows = budget, min(max(budget.room >> 8, 1 << 12), _PIECE_ROWS)
        self._piece: Piece | None = None
        self._reading = self._reordered = False
        self._n_pieces = 0

    def _tables(self, advance: Callable[[int], object]) -> Generator[Table, None, None]:
        self._reordered, self._n_pieces, self._reading = False, 0, True
        for piece in _read_ahead(read_pieces(self.files, self._typing, self._piece_rows)):
            self._piece, self._n_pieces, self._reading = piece, self._n_pieces + 1, False
            table = self._gather(piece.columns)
            self._piece = None if table.n_omitted else piece
            table = table.checked() if self._reordered else table.read()
            advance(table.n_rows + table.n_omitted)
            self._piece = None if self._reordered else self._piece
            yield table
            self._reading = True
        self._reading = False
        if self._n_pieces > 1:
            self._piece = None

    def reorder(self) -> None:
        self._reordered, self._piece = True, None

    def _located(self, error: Exception) -> str:
        piece, files = self._piece, self.files
        place = (
            piece.path if piece else files[0] if len(files) == 1 else f"{files[0]} and {len(files) - 1} more"
        )
        if piece is None:
            return f"{place}: " + without_row_numbers(error)
        return f"{place}: " + re.sub(
            r"\brow (\d+)", lambda row: f"data row {piece.first_row + int(row[1]) + 1}", str(error)
        )

    def use(self, consume: Callable[[Iterator[Table]], Outcome]) -> Outcome:
        """Give the tables to `consume`, from the start again if a column turns out to be text."""
        while True:
            try:
                with (
                    progress_bar(None, "rows") as advance,
                    contextlib.closing(self._tables(advance)) as tables,
                ):
                    return consume(tables)
            except TextColumns.RetypedError:
                continue
            except ValueError as error:
                if self._reading:
                    raise
                raise ValueError(self._located(error)) from error

    def whole(self, consume: Callable[[Table], Outcome], purpose: str) -> Outcome:
        """Give all the rows to `consume` at once."""

        def joined(tables: Iterator[Table]) -> Outcome:
            held = up_to(map(Table.checked, tables), self._budget.room, Table.n_bytes)
            if not held:
                raise ValueError("There are no rows to score.")
            if sum(map(Table.n_bytes, held)) > self._budget.room:
                raise ValueError(f"{purpose} needs all the rows in memory; raise memory_limit.")
            return consume(Table.joined(held))

        return self.use(joined)


def evaluate_files(
    job: Job, given: dict[str, Any], by: Any, data: Any, nan_policy: str, budget: Budget
) -> Result:
    source = Source(job.plan, given, by, data, nan_policy, budget)
    has_queries = given["query"] is not None
    return source.use(
        lambda tables: scan(job, tables, budget, has_queries=has_queries, on_reorder=source.reorder)
    )
