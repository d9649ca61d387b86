"""Evaluating columns of files."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from fastmetrics._inputs.files import Piece, read_pieces
from fastmetrics._inputs.paths import list_files
from fastmetrics._inputs.table import Table
from fastmetrics._inputs.text_columns import Role, TextColumns
from fastmetrics._runtime.problems import renumbered
from fastmetrics._runtime.progress_bar import progress_bar
from fastmetrics._runtime.scratch import Budget, up_to
from fastmetrics.evaluation.levels import accumulated
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.prepare import MODEL, column_references, gather
from fastmetrics.evaluation.progress import of_table, result_of
from fastmetrics.evaluation.result import Result
from fastmetrics.evaluation.scan import Job, scan

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_PIECE_ROWS = 1 << 20


def _roles(plan: Plan, given: dict[str, Any], by: Any) -> dict[str, Role]:
    of_classes = any(e.metric.reads_classes and e.metric.response != "value" for e in plan.entries)
    truth: Role = "text" if plan.reads_text else "label" if of_classes else "number"
    by_argument: dict[str, Role] = dict.fromkeys(("by", "query", "item", "cluster", "folds"), "id")
    by_argument.update(y_true=truth, y_pred=truth)
    predicted: Role = truth if plan.entries[0].metric.input == "y_pred" else "number"
    by_argument.update({argument: predicted for argument in given if argument.startswith(MODEL)})
    roles: dict[str, Role] = {}
    for argument, name in column_references(given, by):
        if roles.get(name, "id") == "id":
            roles[name] = by_argument.get(argument, "number")
    return roles


class _Place(NamedTuple):
    """Where some rows are from. `first_row` is None if they no longer have their numbers."""

    name: object
    first_row: int | None = None

    def error(self, cause: Exception) -> ValueError:
        first = self.first_row
        name_row = None if first is None else lambda row: f"data row {first + row + 1}"
        return ValueError(f"{self.name}: {renumbered(cause, name_row)}")


class Source:
    """The tables of some files, and errors that say which file and row they are about."""

    def __init__(
        self, plan: Plan, given: dict[str, Any], by: Any, data: Any, nan_policy: str, budget: Budget
    ) -> None:
        self.files, self._typing = list_files(data), TextColumns(_roles(plan, given, by))
        self._gather = lambda columns: gather(plan, given, by, columns, nan_policy)
        self._budget, self._piece_rows = budget, min(max(budget.room >> 8, 1 << 12), _PIECE_ROWS)
        more = f" and {len(self.files) - 1} more" if len(self.files) > 1 else ""
        self._anywhere = _Place(f"{self.files[0]}{more}")
        # What the consumer is working on; None while an error would be the reader's, which names its place.
        self._place: _Place | None = None
        self._reordered = False

    def _prepared(self, prepare: Callable[[Table], Item], piece: Piece) -> tuple[Path, int, bool, Any]:
        """The piece's file and length, whether its rows keep their numbers, and its item or error."""
        numbered = True
        try:
            table = self._gather(piece.columns)
            numbered = not table.n_omitted
            return piece.path, piece.n_rows, numbered, prepare(table)
        except ValueError as error:
            return piece.path, piece.n_rows, numbered, error

    def _items(
        self, prepare: Callable[[Table], Item], advance: Callable[[int], object]
    ) -> Generator[Item, None, None]:
        self._reordered, self._place = False, None
        places: list[_Place] = []
        n_read: Counter[Path] = Counter()
        pieces = read_pieces(
            self.files, self._typing, self._piece_rows, functools.partial(self._prepared, prepare)
        )
        with contextlib.closing(pieces):
            for path, n_rows, numbered, item in pieces:
                place = _Place(path, n_read[path] if numbered else None)
                if isinstance(item, ValueError):
                    raise place.error(item) from item
                n_read[path] += n_rows
                advance(n_rows)
                self._place, places = place, [*places[:1], place]
                yield item
                self._place = None
        self._place = places[0] if len(places) == 1 else self._anywhere

    def reorder(self) -> None:
        self._reordered = True

    def use(self, prepare: Callable[[Table], Item], consume: Callable[[Iterator[Item]], Outcome]) -> Outcome:
        """Give `consume` what `prepare` makes of each table; all over again if a type was misjudged."""
        while True:
            try:
                with (
                    progress_bar(None, "rows") as advance,
                    contextlib.closing(self._items(prepare, advance)) as items,
                ):
                    return consume(items)
            except TextColumns.RetypedError:
                continue
            except ValueError as error:
                if self._place is None:
                    raise
                raise (self._anywhere if self._reordered else self._place).error(error) from error

    def whole(self, consume: Callable[[Table], Outcome], purpose: str) -> Outcome:
        """Give all the rows to `consume` at once."""

        def joined(tables: Iterator[Table]) -> Outcome:
            held = up_to(tables, self._budget.room, Table.n_bytes)
            if not held:
                raise ValueError("There are no rows to score.")
            if sum(map(Table.n_bytes, held)) > self._budget.room:
                raise ValueError(f"{purpose} needs all the rows in memory; raise memory_limit.")
            return consume(Table.joined(held))

        return self.use(Table.checked, joined)


def evaluate_files(
    job: Job, given: dict[str, Any], by: Any, data: Any, nan_policy: str, budget: Budget
) -> Result:
    plan, has_queries = job.plan, given["query"] is not None
    source = Source(plan, given, by, data, nan_policy, budget)
    if has_queries or job.revisits_rows:
        read = functools.partial(source.use, Table.checked)
        return scan(job, read, budget, has_queries=has_queries, on_reorder=source.reorder)
    return source.use(
        lambda table: of_table(plan, table), lambda steps: result_of(plan, accumulated(plan, steps, budget))
    )
