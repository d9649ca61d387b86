"""Ranked lists whose truth is given apart from them, as `Queries`."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.batch import label_list
from fastmetrics._inputs.containers import Column, is_sparse, read
from fastmetrics._inputs.labels import Labels, shared_codes
from fastmetrics._inputs.numbers import INT64, as_dtype, numeric
from fastmetrics._inputs.queries import Queries, native
from fastmetrics._kernels.lists import look_up_grades
from fastmetrics._ordering.texts import HASH_SEED
from fastmetrics._runtime.problems import invalid_parameter
from fastmetrics._runtime.threads import materialise
from fastmetrics._runtime.types import Array, Blockwise, frozen


class JudgedTwiceError(ValueError):
    """One query has two grades for an item. The argument is the place of the second."""


class Lists(NamedTuple):
    """List `q` holds `items[offsets[q] : offsets[q + 1]]`, with `grades` if it is of judged items."""

    offsets: Array
    items: Column
    grades: Any = None


class Grades:
    """The grade of each listed item, looked up a block of whole lists at a time.

    `offsets` may cut the lists short.
    """

    def __init__(self, listed: Lists, judged: Lists, offsets: Array) -> None:
        self.listed, self.judged, self.offsets, self.dtype = listed, judged, offsets, judged.grades.dtype

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def __getitem__(self, rows: slice) -> Array:
        first = self.offsets.searchsorted(rows.start)
        some = slice(first, self.offsets.searchsorted(rows.stop, "right"))
        starts, judged_edges = self.listed.offsets[some], self.judged.offsets[some].astype(np.int64)
        judged_rows = slice(judged_edges[0], judged_edges[-1])
        most = int(np.diff(judged_edges).max(initial=0))
        grades = self.judged.grades[judged_rows]
        with np.errstate(invalid="ignore"):
            narrow = frozen(grades.astype(np.int8))
        grades = narrow if np.array_equal(narrow, grades) else grades
        out = np.zeros(rows.stop - rows.start, grades.dtype)
        twice = look_up_grades(
            self.listed.items[starts[0] : starts[-1]],
            starts - starts[0],
            self.offsets[some] - rows.start,
            self.judged.items[judged_rows],
            grades,
            judged_edges - judged_edges[0],
            HASH_SEED,
            # A sparse table makes the test for an unjudged item predictable.
            np.zeros(max(4 << most.bit_length(), 4096), np.int32),
            np.empty(judged_rows.stop - judged_rows.start, bool),
            out,
        )
        if twice >= 0:
            raise JudgedTwiceError(judged_rows.start + twice)
        return frozen(out)


def _flattened(lists: Sequence[Any], name: str, items_of: Callable[[Any], Iterable[Any]] = iter) -> Lists:
    try:
        offsets = np.append(0, np.fromiter(map(len, lists), np.int64, len(lists)).cumsum())
    except TypeError:
        raise ValueError(f"{name} must hold a collection of item ids for each user.") from None
    if set(map(type, lists)) == {np.ndarray} and offsets[-1]:
        return Lists(offsets, read(np.concatenate([some for some in lists if len(some)]), name))
    items = read(list(itertools.chain.from_iterable(map(items_of, lists))), name)
    if items.ndim != 1:
        raise ValueError(f"{name} must hold item ids alone, not pairs or lists.")
    return Lists(offsets, items)


def _per_user(value: Any, name: str, refused: Any, wanted: str) -> list[Any]:
    if not hasattr(value, "__len__") or isinstance(value, str | Set):
        raise invalid_parameter(
            f"{name} must have an entry for each user, but it is a {type(value).__name__}."
        )
    listing = next((way for way in ("to_pylist", "to_list") if hasattr(value, way)), None)
    entries = getattr(value, listing)() if listing else list(value)
    for kind in set(map(type, entries)):
        if issubclass(kind, refused) or not hasattr(kind, "__len__"):
            raise ValueError(f"{name} must hold {wanted} for each user, not a {kind.__name__}.")
    return entries


def _recommendations(recommended: Any) -> Lists:
    if is_sparse(recommended):
        raise invalid_parameter("recommended must hold item ids, best first, not a sparse matrix.")
    if len(getattr(recommended, "shape", ())) == 2:
        matrix = read(recommended, "recommended")
        width = matrix.shape[1] if matrix.ndim == 2 else 1
        items = read(matrix.reshape(-1), "recommended") if matrix.ndim == 2 else matrix
        return Lists(np.arange(matrix.shape[0] + 1) * width, items)
    ordered = "a list of item ids, best first,"
    return _flattened(
        _per_user(recommended, "recommended", str | bytes | Set | Mapping, ordered), "recommended"
    )


def _judged(truth: Any) -> Lists:
    if is_sparse(truth):
        truth = truth.tocsr()
        return Lists(truth.indptr, frozen(truth.indices.view()), native(frozen(truth.data.view())))
    if len(getattr(truth, "shape", ())) == 2 and truth.shape[1] > 1:
        raise ValueError(
            "A dense matrix as truth could hold ids or grades. Pass a set of ids per user, or a CSR matrix."
        )
    entries = _per_user(truth, "truth", str | bytes, "a set of item ids or a dict of grades")
    kinds = set(map(type, entries))
    if all(issubclass(kind, Set) for kind in kinds):
        lists = _flattened(entries, "truth")
        return lists._replace(grades=frozen(np.ones(lists.offsets[-1], np.int8)))
    if any(hasattr(kind, "iloc") for kind in kinds):
        raise ValueError("A Series as one user's truth could hold ids or grades. Pass a set or a dict.")
    entries = [entry if isinstance(entry, Mapping) else dict.fromkeys(entry, 1) for entry in entries]
    grades = numeric(_flattened(entries, "truth", lambda entry: entry.values()).items, "truth")
    return _flattened(entries, "truth")._replace(grades=native(grades))


def _comparable_ids(listed: Column, judged: Column) -> tuple[Blockwise, Blockwise]:
    """Both columns of ids as integers that are equal where the ids are."""
    if not (listed.shape[0] and judged.shape[0]):
        return frozen(np.zeros(listed.shape, np.int64)), frozen(np.arange(judged.shape[0]))
    if all(isinstance(ids, np.ndarray) and ids.dtype.kind in "iu" for ids in (listed, judged)):
        return tuple(as_dtype(ids, ids.dtype if ids.dtype == np.int32 else INT64) for ids in (listed, judged))  # type: ignore[return-value]
    _, *codes = shared_codes(Labels(listed, "recommended", exact=True), Labels(judged, "truth", exact=True))
    return materialise(codes[0]), materialise(codes[1])


def top_k_queries(truth: Any, recommended: Any, depth: int) -> Queries:
    """A query for each user, with the first `depth` recommendations."""
    users = None
    if isinstance(truth, Mapping) != isinstance(recommended, Mapping):
        raise ValueError("truth and recommended must both be dicts by user, or both be in user order.")
    named = [x.index for x in (truth, recommended) if hasattr(x, "iloc") and not hasattr(x.index, "step")]
    if len(named) == 2 and not named[0].equals(named[1]):
        raise ValueError("truth and recommended have different indexes. Align them, or pass dicts by user.")
    if isinstance(truth, Mapping):
        if truth and recommended and not any(user in recommended for user in truth):
            raise ValueError(
                f"No user of truth, such as {next(iter(truth))!r}, is among those of recommended, such as "
                f"{next(iter(recommended))!r}."
            )
        users = label_list(list(truth), "The users of truth")
        truth, recommended = list(truth.values()), [recommended.get(user, ()) for user in truth]
    listed, judged = _recommendations(recommended), _judged(truth)
    if len(listed.offsets) != len(judged.offsets):
        raise ValueError(
            f"recommended has {len(listed.offsets) - 1} users, but truth has {len(judged.offsets) - 1}."
        )
    listed_ids, judged_ids = _comparable_ids(listed.items, judged.items)
    offsets = np.append(0, np.minimum(np.diff(listed.offsets), depth).cumsum())
    grades = Grades(listed._replace(items=listed_ids), judged._replace(items=judged_ids), offsets)
    return Queries(users, offsets, grades, None, judged=(judged.offsets.astype(np.int64), judged.grades))
