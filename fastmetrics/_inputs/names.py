"""Sorted arrays of labels or group keys, compared exactly whatever their dtypes."""

import contextlib
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from fastmetrics._kernels.spans import merge_places
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.threads import concatenate
from fastmetrics._runtime.types import Array, frozen

_EXACT_FLOAT = 2**53
_WIDEST_TEXT = 256
_FEW_NAMES, _MANY_NAMES = 64, 4096


def family(names: Array) -> str:
    """What kind of thing the names are. Names of different families cannot be mixed."""
    kind = names.dtype.kind
    if kind == "O" and len(names):
        first = names.flat[0]
        if isinstance(first, str | bytes):
            return "strings" if isinstance(first, str) else "bytes"
        if isinstance(first, datetime):
            return "times"
        return "numbers" if hasattr(first, "__float__") else type(first).__name__
    return {"U": "strings", "S": "bytes", "M": "dates", "m": "durations"}.get(kind, "numbers")


def from_objects(values: Sequence[Any], name: str) -> Array:
    """Python objects as an array of the narrowest dtype that holds them all exactly."""
    kinds = set(map(type, values))
    exact = np.fromiter(values, object, len(values))
    if any(issubclass(kind, str) for kind in kinds):
        if not all(issubclass(kind, str) for kind in kinds):
            raise ValueError(f"{name} mixes strings with other values.")
        # A fixed-width array pads every string to the longest, and drops trailing NULs.
        width = max(map(len, values))
        plain = width <= _WIDEST_TEXT and "\0" not in "".join(values)
        return exact.astype(f"U{max(width, 1)}") if plain and kinds <= {str, np.str_} else exact
    if all(issubclass(kind, int | float | np.number | np.bool_ | bytes) for kind in kinds):
        narrow = np.array(values)
        if narrow.tolist() == list(values):
            return narrow
    return exact


def from_texts(texts: Texts, name: str) -> Array:
    """Like `from_objects`, but without making a Python string of each if all are short and ASCII."""
    lengths = texts.stops - texts.starts
    width = int(lengths.max(initial=0))
    if len(texts) > _FEW_NAMES and 0 < width <= _WIDEST_TEXT:
        padded = texts.packed(width=width).data
        if padded.max() < 128 and np.count_nonzero(padded) == lengths.sum():
            return padded.astype(np.uint32).view(f"U{width}")
    return from_objects(texts.tolist(), name)


def _can_be_ordered(a: Any, b: Any) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return all(map(_can_be_ordered, a, b))
    try:
        # Times in different units can overflow, which `_exact_unit` deals with.
        with contextlib.suppress(OverflowError):
            sorted([a] if a is b else [a, b])
    except (TypeError, ValueError):
        return False
    return True


def require_one_family(a: Array, b: Array, what: str) -> None:
    """Refuse names that could not be sorted together."""
    if (a.dtype == b.dtype and a.dtype.kind != "O") or not (len(a) and len(b)):
        return
    alike = family(a) == family(b)
    if not alike or not _can_be_ordered(a.flat[0], b.flat[0]):
        kinds = "values that have no common order" if alike else f"{family(a)} and {family(b)}"
        raise ValueError(f"{what} mix {kinds}, such as {a.item(0)!r} and {b.item(0)!r}.")


def _exact_unit(times: list[Array], dtypes: list[Any], what: str) -> Any:
    """The finest unit has the shortest range, and NumPy may wrap around past it."""
    for dtype in dtypes:
        with contextlib.suppress(OverflowError):
            if all(x.astype(dtype).astype(x.dtype).tobytes() == x.tobytes() for x in times):
                return dtype
    raise ValueError(f"{what} are in units of time that cannot hold each other's values; use one unit.")


def _alike(arrays: Sequence[Array], what: str) -> Sequence[Array]:
    """The arrays in dtypes that can be compared and joined without changing a value."""
    filled = [array for array in arrays if len(array)]
    for other in filled[1:]:
        require_one_family(filled[0], other, what)
    dtypes = {array.dtype for array in filled}
    if len(dtypes) < 2:
        return arrays
    common, kinds = np.result_type(*dtypes), {dtype.kind for dtype in dtypes}
    if common.kind in "mM":
        common = _exact_unit(filled, [common, *dtypes], what)
    elif common.kind == "f" and len(kinds) > 1:
        whole = (array for array in filled if array.dtype.kind != "f")
        large = any(max(-float(x.min()), float(x.max())) >= _EXACT_FLOAT for x in whole)
        common = np.dtype(object if large else float if "f" in kinds else int)
    return [array.astype(common, copy=False) for array in arrays]


def comparable(a: Array, b: Array, what: str) -> Sequence[Array]:
    """Both arrays in one dtype that changes no value."""
    return (a, b) if a.dtype == b.dtype and a.dtype.kind != "O" else _alike((a, b), what)


def concatenated(arrays: Sequence[Array], what: str) -> Array:
    """The arrays end to end, in a dtype that changes no value."""
    return concatenate(_alike([array for array in arrays if len(array)] or arrays[:1], what))


def same(a: Array, b: Array) -> bool:
    if a.dtype != b.dtype or a.shape != b.shape:
        return False
    if a.dtype.kind in "iub" and a.size <= _FEW_NAMES:
        return a.tobytes() == b.tobytes()
    return a is b or not np.count_nonzero(a != b)


def in_order(names: Array) -> tuple[Array, Array]:
    """The names sorted, and where each went."""
    order, places = (
        names.argsort(kind="stable"),
        np.empty(len(names), np.int32 if len(names) < 1 << 31 else np.int64),
    )
    places[order] = np.arange(len(names))
    return names.take(order), places


def _merged_strings(a: Array, b: Array) -> tuple[Array, Array, Array] | None:
    """`union` of NumPy strings, unless they are out of order."""
    dtype = np.result_type(a, b)
    letters = [
        frozen(np.ascontiguousarray(x, dtype).view(np.uint32).reshape(len(x), dtype.itemsize // 4))
        for x in (a, b)
    ]
    a_places, b_places = np.empty(len(a), np.int64), np.empty(len(b), np.int64)
    if (count := merge_places(*letters, a_places, b_places)) < 0:
        return None
    if count == len(a):
        return a, a_places, b_places
    names = np.empty(count, dtype)
    names[a_places], names[b_places] = a, b
    return names, a_places, b_places


def union(a: Array, b: Array, what: str) -> tuple[Array, Array, Array]:
    """The sorted names of two arrays of distinct names, and where each name of `a` and of `b` went."""
    if len(a) > _FEW_NAMES and same(a, b):
        names, places = in_order(a)
        return names, places, places
    if (
        a.dtype.kind == b.dtype.kind == "U"
        and len(a) + len(b) > _MANY_NAMES
        and (found := _merged_strings(a, b))
    ):
        return found
    both = concatenated((a, b), what)
    # The stable sort merges two sorted arrays in one pass.
    ordered, places = in_order(both)
    is_first = np.ones(len(both), bool)
    is_first[1:] = ordered[1:] > ordered[:-1]
    names, places = ordered[is_first], (is_first.cumsum() - 1).take(places)
    return names, places[: len(a)], places[len(a) :]


def find(names: Array, wanted: Array, what: str) -> Array:
    """The place of each wanted name among the sorted `names`, or -1."""
    if not len(names):
        return np.full(len(wanted), -1)
    names, wanted = comparable(names, wanted, what)
    places = np.minimum(names.searchsorted(wanted), len(names) - 1)
    return np.where(names[places] == wanted, places, -1)


def preview(names: Array | list[Any]) -> str:
    """The first few names, for a message."""
    shown = names[:6].tolist() if isinstance(names, np.ndarray) else names[:6]
    return ", ".join(map(repr, shown)) + (", ..." if len(names) > 6 else "")
