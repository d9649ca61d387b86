"""Replacing strings and other objects by integer codes."""

import ctypes
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics._inputs.names import from_objects
from fastmetrics._kernels.labels import hash_rows, rows_match
from fastmetrics._ordering.grouping import factorize
from fastmetrics._ordering.ranges import sample_rows
from fastmetrics._runtime.threads import materialise, over_blocks
from fastmetrics._runtime.types import Array, Mapped, frozen

_FEW_ROWS = 2048


class Encoded:
    """A column held as codes: row `i` is `names[codes[i]]`, and a code of -1 is a null.

    The names are distinct, in any order, and need not all be used.
    """

    ndim = 1

    def __init__(self, codes: Array, names: Array) -> None:
        self.codes, self.names, self.shape = codes, names, codes.shape

    def __getitem__(self, rows: Any) -> "Encoded":
        return Encoded(frozen(self.codes[rows]), self.names)


def is_null(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or value != value


def encode_objects(values: Sequence[Any], name: str) -> Encoded:
    code_of: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(code_of.__getitem__, values), np.int32, len(values))
    except TypeError:
        raise ValueError(f"{name} holds nested sequences; pass a rectangular array.") from None
    known = np.array([type(value) is str or not is_null(value) for value in code_of], bool)
    if not known.all():
        codes = np.where(known, known.cumsum() - 1, -1).astype(np.int32)[codes]
    return Encoded(frozen(codes), from_objects(list(itertools.compress(code_of, known)), name))


def _example_rows(codes: Array, n_codes: int) -> Array:
    """One row for each code."""
    rows = np.full(n_codes, -1)
    sample = sample_rows(len(codes), _FEW_ROWS)
    rows[codes[sample]] = sample
    if rows.min() < 0:
        rows[codes] = np.arange(len(codes))
    return rows


def encode_object_array(values: Array, name: str) -> Encoded:
    if len(values) > _FEW_ROWS and len(set(map(id, values[:_FEW_ROWS]))) < _FEW_ROWS // 2:
        # The rows share few objects, so their addresses can be grouped without the GIL.
        values = np.ascontiguousarray(values)
        addresses = np.frombuffer((ctypes.c_ssize_t * len(values)).from_address(values.ctypes.data), np.intp)
        distinct, codes = factorize(frozen(addresses))
        inner = encode_objects(values[_example_rows(codes, len(distinct))].tolist(), name)
        return Encoded(materialise(Mapped(codes, np.int32, inner.codes.take)), inner.names)
    return encode_objects(values.tolist(), name)


def encode_fixed_width(values: Array, name: str) -> Encoded:
    """Encode NumPy's `U` or `S` strings by hashing them, and prove that no two hashes collided."""
    if len(values) <= _FEW_ROWS or values.itemsize == 0:
        return encode_objects(values.tolist(), name)
    word = np.dtype(np.uint32 if values.itemsize % 4 == 0 else np.uint8)
    width = values.itemsize // word.itemsize
    words = Mapped(values, word, lambda block: np.ascontiguousarray(block).view(word).reshape(-1, width))
    multipliers = np.random.default_rng(0).bit_generator.random_raw(width) | np.uint64(1)
    hashes = np.empty(len(values), np.int64)
    over_blocks(lambda rows: hash_rows(words[rows], multipliers, hashes[rows]), len(values), row_cost=width)
    distinct, codes = factorize(frozen(hashes))
    rows = _example_rows(codes, len(distinct))
    examples = words[rows]  # type: ignore[index]
    if all(
        over_blocks(lambda rows: rows_match(words[rows], codes[rows], examples), len(values), row_cost=width)
    ):
        return Encoded(codes, values[rows].astype(values.dtype.newbyteorder("=")))
    return encode_objects(values.tolist(), name)
