"""How errors and warnings reach the user."""

import contextlib
import contextvars
import functools
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from importlib import import_module
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from fastmetrics._runtime.scratch import bytes_of
from fastmetrics._runtime.types import Array

# The most cells that one dense table may have: 16 GiB of counts.
MAX_TABLE_CELLS = 1 << 31
_ALWAYS_FITS = 1 << 20

_collected: contextvars.ContextVar[list[str] | None] = contextvars.ContextVar("notes", default=None)
_deferred: contextvars.ContextVar[list[Any] | None] = contextvars.ContextVar("warnings", default=None)


class InvalidParameterError(ValueError, TypeError):
    """An option has the wrong type or value."""


class UndefinedMetricWarning(UserWarning):
    """A metric has no defined value for this input."""


@functools.cache
def undefined_metric_warning() -> type[Warning]:
    """scikit-learn's category where it is installed, so that existing filters keep working."""
    try:
        return import_module("sklearn.exceptions").UndefinedMetricWarning
    except ImportError:
        return UndefinedMetricWarning


def invalid_parameter(message: str) -> Exception:
    """The error for a bad option, of scikit-learn's class if a caller could be catching that."""
    theirs = sys.modules.get("sklearn.utils._param_validation")
    return getattr(theirs, "InvalidParameterError", InvalidParameterError)(message)


def require(module: str, library: str, purpose: str) -> ModuleType:
    """Import an optional library, or say which one to install."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {library}: pip install {library}") from error


def check_table_size(cells: int, what: str) -> None:
    if cells > _ALWAYS_FITS and cells > (limit := min(MAX_TABLE_CELLS, bytes_of(None) // 8)):
        raise ValueError(f"{what} would have {cells:,} cells; the limit here is {limit:,}.")


def renumbered(error: Exception, name_row: Callable[[int], str] | None) -> str:
    """The message of an error about rows that have moved, with their old names if those are known."""
    return re.sub(r"\brow (\d+)", lambda row: name_row(int(row[1])) if name_row else "some row", str(error))


@contextlib.contextmanager
def renumbering(name_row: Callable[[int], str] | None) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if (message := renumbered(error, name_row)) == str(error):
            raise
        raise ValueError(message) from error


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the first caller outside this package."""
    if (deferred := _deferred.get()) is not None:
        deferred.append((message, category))
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("fastmetrics."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class _Gathering:
    """A class, because a generator is slower to enter and leave."""

    def __init__(self, variable: contextvars.ContextVar[Any]) -> None:
        self.variable = variable

    def __enter__(self) -> list[Any]:
        found: list[Any] = []
        self.token = self.variable.set(found)
        return found

    def __exit__(self, *_: object) -> None:
        self.variable.reset(self.token)


def collecting() -> contextlib.AbstractContextManager[list[str]]:
    """Gather what formulas report, for a driver that gives one warning for a whole call."""
    return _Gathering(_collected)


def deferring() -> contextlib.AbstractContextManager[list[tuple[str, type[Warning]]]]:
    """Gather warnings, to give them in the process where the user is."""
    return _Gathering(_deferred)


def report(reason: str, category: type[Warning] | None = None) -> None:
    """Tell the user that a value is undefined: now, or through the driver that is collecting."""
    reasons = _collected.get()
    if reasons is None:
        warn(reason, category or undefined_metric_warning())
    else:
        reasons.append(reason)


def undefined(
    values: Array,
    where: Array,
    reason: str,
    *,
    alone: float | type[Exception] = np.nan,
    category: type[Warning] | None = None,
) -> Array:
    """Make `values` NaN `where` they are undefined, and report why.

    `alone` is what a scikit-learn-named function returns or raises instead, to match its namesake.
    """
    if not np.count_nonzero(where):
        return values
    if _collected.get() is not None:
        alone = np.nan
    if isinstance(alone, type):
        raise alone(reason)
    report(reason, category)
    return np.where(where, alone, values)
