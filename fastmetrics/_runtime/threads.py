"""The thread pool, and how rows are cut into blocks for it."""

import collections
import contextlib
import contextvars
import functools
import itertools
import math
import operator
import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fastmetrics._runtime.types import Array, Blockwise, frozen

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MAX_THREADS = 1024
_MIN_BLOCK, _MAX_BLOCK = 1 << 17, 1 << 20
_PAGE, _HUGE_PAGE = 1 << 12, 1 << 21

_chosen: int | None = None
_in_block: contextvars.ContextVar[int | None] = contextvars.ContextVar("threads", default=None)
_pool: ThreadPoolExecutor


def _start_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="fastmetrics")


# Until glibc has seen so large an array freed, it hands each block's temporaries back to the system,
# and mapping them again can take longer than the work. The pages of this one are never touched.
np.empty(2 * _HUGE_PAGE, np.uint8)

_start_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_pool)


def _cpu_quota() -> Iterator[int]:
    """The container's CPU limit under cgroup v2 or v1, if it has one."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):
            text = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in names)
            quota, period = map(int, text.split())
            yield math.ceil(quota / period)


@functools.cache
def _default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, *_cpu_quota()]
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        with contextlib.suppress(KeyError, ValueError):
            limits.append(int(os.environ[name].split(",")[0]))
    return min(limit for limit in limits if limit > 0)


def _checked(n: int) -> int:
    if not 1 <= operator.index(n) <= MAX_THREADS:
        raise ValueError(f"The number of threads must be from 1 to {MAX_THREADS}, not {n}.")
    return int(n)


def get_num_threads() -> int:
    """The number of threads that a call from here would use."""
    return _in_block.get() or _chosen or _default_threads()


def set_num_threads(n: int | None) -> None:
    """Set the number of threads for the whole process. `None` restores the default."""
    global _chosen
    _chosen = None if n is None else _checked(n)


@contextlib.contextmanager
def num_threads(n: int) -> Iterator[None]:
    """Use `n` threads for the calls that this thread makes inside the `with` block."""
    token = _in_block.set(_checked(n))
    try:
        yield
    finally:
        _in_block.reset(token)


def run_all(task: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """Apply `task` to each item on the pool. If tasks fail, the earliest item's error is raised."""
    threads = min(len(items), get_num_threads()) if len(items) > 1 else 1
    if threads == 1:
        return [task(item) for item in items]
    outcomes: list[Any] = [None] * len(items)
    errors: dict[int, Exception] = {}
    waiting = iter(range(len(items)))
    stop = threading.Event()

    def work() -> None:
        with num_threads(1):
            while not stop.is_set() and (index := next(waiting, None)) is not None:
                try:
                    outcomes[index] = task(items[index])
                except Exception as error:
                    errors[index] = error
                    stop.set()

    helpers = []
    try:
        # The pool refuses work once the interpreter is exiting; the caller then does it all.
        with contextlib.suppress(RuntimeError):
            for _ in range(threads - 1):
                helpers.append(_pool.submit(contextvars.copy_context().run, work))
        work()
    finally:
        stop.set()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if errors:
        raise errors[min(errors)]
    return outcomes


def run_ahead(tasks: Iterator[Callable[[], Outcome]], threads: int) -> Generator[Outcome, None, None]:
    """Each task's outcome in turn, while so many threads work on the next ones, two each at most."""
    first = list(itertools.islice(tasks, 2 if threads else 0))
    if len(first) < 2:
        yield from (task() for task in itertools.chain(first, tasks))
        return
    coming: collections.deque[Future[Outcome]] = collections.deque()
    # Threads of its own, because those of the pool take turns, and Arrow keeps memory for each thread.
    workers = ThreadPoolExecutor(threads, thread_name_prefix="fastmetrics")
    try:
        for task in itertools.chain(first, tasks):
            coming.append(workers.submit(contextvars.copy_context().run, num_threads(1)(task)))
            if len(coming) >= 2 * threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        workers.shutdown(cancel_futures=True)


def blocks(n_rows: int, *, row_cost: int = 1, table_size: int = 0) -> list[slice]:
    """Cut rows into blocks by data size alone, so results do not depend on the thread count.

    `row_cost` is a row's work relative to one number. Blocks that each fill a table of
    `table_size` cells are made long enough to pay for it.
    """
    work = n_rows * row_cost
    if work <= _MIN_BLOCK:
        return [slice(0, n_rows)]
    size = max(min(max(work >> 6, _MIN_BLOCK), _MAX_BLOCK), min(32 * table_size, work // 2 + table_size))
    count = min(-(-work // size), n_rows)
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


def over_blocks(
    task: Callable[[slice], Outcome],
    n_rows: int,
    *,
    row_cost: int = 1,
    table_size: int = 0,
    along: Any = None,
) -> list[Outcome]:
    """Apply `task` to each block of rows, and list the outcomes in row order.

    If the column `along` lies in long chunks, no block spans two, so that none needs copying.
    """
    if n_rows * row_cost <= _MIN_BLOCK:
        return [task(slice(0, n_rows))]
    edges = getattr(along, "edges", ())
    if not edges or len(edges) * max(_MIN_BLOCK // 4, 4 * table_size) > n_rows:
        return run_all(task, blocks(n_rows, row_cost=row_cost, table_size=table_size))
    within = [
        slice(start + rows.start, start + rows.stop)
        for start, stop in itertools.pairwise(edges)
        for rows in blocks(stop - start, row_cost=row_cost, table_size=table_size)
        if start < stop
    ]
    return run_all(task, within)


def few_blocks(n_rows: int) -> list[slice]:
    """About 32 blocks, for light work on which the Python around each block would weigh."""
    return blocks(n_rows, table_size=n_rows >> 10)


def segment_blocks(offsets: Array, cut: Callable[[int], list[slice]] = blocks) -> list[slice]:
    """Cut the segments `offsets[i] : offsets[i + 1]` into stretches of about a block of rows."""
    n_segments = len(offsets) - 1
    row_blocks = cut(int(offsets[-1] - offsets[0]))
    if len(row_blocks) == 1:
        return [slice(0, n_segments)]
    starts = np.searchsorted(offsets[:-1], [offsets[0] + rows.start for rows in row_blocks])
    return [slice(a, b) for a, b in itertools.pairwise([*starts.tolist(), n_segments]) if a < b]


def touched(n_rows: int, dtype: Any) -> Array:
    """An empty array for all threads to write all over.

    Its pages are mapped here, each by one thread; threads that fault on the same one both clear it.
    """
    array = np.empty(n_rows, dtype)
    if array.nbytes > 2 * _HUGE_PAGE:
        pages = array.view(np.uint8)[::_PAGE]
        step = max(_HUGE_PAGE * 4 // _PAGE, len(pages) >> 6)
        run_all(lambda start: np.copyto(pages[start : start + step], 0), range(0, len(pages), step))
    return array


def materialise(column: Blockwise) -> Array:
    """All the rows of a column as one array, converted on all threads if they need converting."""
    if isinstance(column, np.ndarray):
        return column
    if len(column) <= _MIN_BLOCK:
        return column[:]
    whole = np.empty((len(column), *column[:1].shape[1:]), column.dtype)
    over_blocks(lambda rows: np.copyto(whole[rows], column[rows]), len(whole), row_cost=whole[0].size)
    return frozen(whole)


def concatenate(pieces: Sequence[Array]) -> Array:
    """`np.concatenate`, on all threads."""
    if sum(map(len, pieces)) <= _MIN_BLOCK:
        return np.concatenate(pieces)
    offsets = np.cumsum([0, *map(len, pieces)])
    whole = np.empty((offsets[-1], *pieces[0].shape[1:]), np.result_type(*{piece.dtype for piece in pieces}))
    run_all(
        lambda some: np.concatenate(pieces[some], out=whole[offsets[some.start] : offsets[some.stop]]),
        segment_blocks(offsets),
    )
    return whole
