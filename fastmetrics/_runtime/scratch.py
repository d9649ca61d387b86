"""The memory budget, and the temporary file that takes what does not fit it."""

import contextlib
import functools
import mmap
import os
import pickle
import re
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from numbers import Real
from pathlib import Path
from typing import IO, Any, TypeVar

Item = TypeVar("Item")
_UNKNOWN_MEMORY = 8 << 30


@functools.cache
def _machine_memory() -> int:
    found = []
    with contextlib.suppress(AttributeError, ValueError, OSError):
        found.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            found.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(found, default=_UNKNOWN_MEMORY)


def bytes_of(limit: Any) -> int:
    """A number of bytes, or a size such as `"512MB"`. None is half of the machine's or container's memory."""
    if limit is None:
        return _machine_memory() // 2
    size = limit
    if isinstance(limit, str) and (
        found := re.fullmatch(r"(\d+\.?\d*) *(?:([kmgt])(i?))?b?", limit.strip().lower())
    ):
        size = float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")
    if not isinstance(size, Real) or isinstance(size, bool) or not 1 <= float(size) < 2.0**63:
        raise ValueError(f"memory_limit must be a number of bytes or a size such as '512MB', not {limit!r}.")
    return int(float(size))


def up_to(items: Iterator[Item], size: int, size_of: Callable[[Item], int]) -> list[Item]:
    """The next items, until they pass `size` bytes."""
    taken = []
    for item in items:
        taken.append(item)
        if (size := size - size_of(item)) < 0:
            break
    return taken


def in_lots(items: Iterator[Item], size: int, size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """All the items, about `size` bytes at a time."""
    while some := up_to(items, size, size_of):
        yield some


class Stored:
    """An object in a scratch file. Its pickle holds the object itself."""

    def __init__(self, owner: Any, place: slice) -> None:
        self._owner, self._place = owner, place

    def _content(self) -> bytes:
        if isinstance(self._owner, bytes):
            return self._owner
        # A mapping has no file position for threads or forked processes to disturb.
        skip = self._place.start % mmap.ALLOCATIONGRANULARITY
        start, descriptor = self._place.start - skip, self._owner.file.fileno()
        with mmap.mmap(descriptor, self._place.stop - start, offset=start, access=mmap.ACCESS_READ) as mapped:
            return mapped[skip:]

    def load(self) -> Any:
        return pickle.loads(self._content())

    def __reduce__(self) -> tuple[Any, ...]:
        return Stored, (self._content(), self._place)


class _File:
    """Has no name, so the system removes it however the process ends."""

    def __init__(self) -> None:
        self.file: IO[bytes] = tempfile.TemporaryFile(buffering=0, prefix="fastmetrics-")  # noqa: SIM115
        self.process, self.size = os.getpid(), 0
        weakref.finalize(self, self.file.close)


class Scratch:
    """Appends objects to a temporary file, which lasts as long as any of them is referred to."""

    def __init__(self) -> None:
        self._current: Any = lambda: None
        self._lock = threading.Lock()

    def put(self, value: Any) -> Stored:
        content = memoryview(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
        try:
            with self._lock:
                target = self._current()
                if target is None or target.process != os.getpid():
                    target = _File()
                    self._current = weakref.ref(target)
                place = slice(target.size, target.size + len(content))
                target.file.seek(target.size)
                while content:
                    content = content[target.file.write(content) :]
                target.size = place.stop
        except OSError as error:
            raise OSError(
                error.errno,
                f"Rows past the memory limit could not be written to {tempfile.gettempdir()}: "
                f"{error.strerror}. "
                "Free some space, point TMPDIR elsewhere, or raise memory_limit.",
            ) from None
        return Stored(target, place)


class Budget:
    """`limit` is in bytes; `chosen` says whether the caller set it."""

    def __init__(self, limit: Any) -> None:
        self.limit, self.chosen, self.scratch = bytes_of(limit), limit is not None, Scratch()

    @property
    def room(self) -> int:
        """The bytes of rows that may be held, since joining, grouping and sorting each copy them."""
        return max(self.limit // 6, 1 << 16)

    def __reduce__(self) -> tuple[Any, ...]:
        return Budget, (self.limit if self.chosen else None,)
