"""Building a Dask graph task by task, and cutting the caller's collections into partitions for it."""

import itertools
import operator
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
from dask.core import flatten
from dask.delayed import Delayed
from dask.task_spec import DataNode, Task, TaskRef
from dask.utils import ensure_dict

from fastmetrics._inputs.containers import is_dask, require_length
from fastmetrics._runtime.problems import deferring, warn
from fastmetrics._runtime.threads import num_threads

_FAN_IN = 8


class Call:
    """A function with some arguments that Dask need not look into. Dask supplies the parallelism."""

    def __init__(self, function: Callable[..., Any], *fixed: Any) -> None:
        self.function, self.fixed = function, fixed

    def __call__(self, *arguments: Any) -> Any:
        with num_threads(1):
            return self.function(*self.fixed, *arguments)


def _with_warnings(call: Call, *arguments: Any) -> tuple[Any, list[Any]]:
    with deferring() as warnings:
        return call(*arguments), warnings


class Graph:
    """Plain tasks, which are cheaper to make than `dask.delayed` ones."""

    def __init__(self) -> None:
        self._token, self._tasks, self._sources = uuid.uuid4().hex, dict[Any, Any](), list[Any]()

    def _key(self, name: str) -> tuple[str, int]:
        return f"{name.strip('_')}-{self._token}", len(self._tasks)

    def add(self, call: Call, *arguments: Any) -> TaskRef:
        key = self._key(getattr(call.function, "__name__", "task"))
        self._tasks[key] = Task(key, call, *arguments)
        return TaskRef(key)

    def constant(self, value: Any) -> TaskRef:
        key = self._key("rows")
        self._tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def pieces_of(self, collection: Any, *, optimised: bool = False) -> list[TaskRef]:
        """A frame's partitions, or the chunks of an array that is cut along its rows only."""
        if hasattr(collection, "chunks"):
            self._sources.append(collection.__dask_graph__())
            return [TaskRef(key) for key in flatten(collection.__dask_keys__())]
        partitions = collection.to_delayed(optimize_graph=optimised)
        self._sources.append(partitions[0].__dask_graph__())
        return [TaskRef(partition.key) for partition in partitions]

    def in_tree(self, combine: Call, items: list[TaskRef]) -> TaskRef:
        while len(items) > 1:
            items = [self.add(combine, *items[i : i + _FAN_IN]) for i in range(0, len(items), _FAN_IN)]
        return items[0]

    def exchange(self, split: list[TaskRef], n_outputs: int) -> list[tuple[TaskRef, ...]]:
        """Output `i` has item `i` of each list in `split`."""
        return [
            tuple(self.add(Call(operator.itemgetter(i)), items) for items in split) for i in range(n_outputs)
        ]

    def compute(self, call: Call, *arguments: Any) -> Any:
        """Run the last task on a worker, and give its warnings here."""
        last = self.add(Call(_with_warnings, call), *arguments)
        tasks: dict[Any, Any] = {}
        for source in self._sources:
            tasks.update(ensure_dict(source))
        outcome, warnings = Delayed(last.key, {**tasks, **self._tasks}).compute(optimize_graph=False)
        for message, category in warnings:
            warn(message, category)
        return outcome


def known_rows(columns: dict[Any, Any]) -> tuple[int, ...] | None:
    """The rows in each chunk of the first array that knows them."""
    arrays = (column for column in columns.values() if is_dask(column) and hasattr(column, "chunks"))
    return next((array.chunks[0] for array in arrays if not np.isnan(array.shape[0])), None)


def partitions(graph: Graph, columns: dict[Any, Any]) -> list[tuple[TaskRef, ...]]:
    """The columns cut alike. They are not optimised apart, or what they share would be computed for each."""
    sizes, cut = known_rows(columns), []
    for key, column in columns.items():
        name = key if isinstance(key, str) else key[0]
        if is_dask(column) and hasattr(column, "chunks"):
            wanted: dict[int, Any] = {
                axis: -1 for axis in range(1, column.ndim) if column.numblocks[axis] > 1
            }
            if sizes is not None and not np.isnan(column.shape[0]):
                require_length(column, name, sum(sizes), "another column")
                wanted.update({} if column.chunks[0] == sizes else {0: sizes})
            cut.append(graph.pieces_of(column.rechunk(wanted) if wanted else column))
        elif is_dask(column):
            cut.append(graph.pieces_of(column))
        elif sizes is not None and len(column) == sum(sizes):
            edges = itertools.pairwise([0, *itertools.accumulate(sizes)])
            cut.append([graph.constant(column[start:stop]) for start, stop in edges])
        else:
            raise ValueError(
                f"{name} cannot be matched to the Dask partitions; pass it as a Dask collection too."
            )
    if len(set(map(len, cut))) > 1:
        raise ValueError("The Dask columns have different numbers of partitions; repartition them alike.")
    return list(zip(*cut, strict=True))
