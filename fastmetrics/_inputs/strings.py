"""Replacing strings and other objects by integer codes."""

import contextlib
import ctypes
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics._inputs.names import from_objects, from_texts
from fastmetrics._ordering.dictionary import factorize_texts
from fastmetrics._ordering.grouping import example_rows, factorize
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.threads import materialise, over_blocks
from fastmetrics._runtime.types import Array, Mapped, frozen

_FEW_ROWS = 2048


class Encoded:
    """A column held as codes: row `i` is `names[codes[i]]`, and a code of -1 is a null.

    The names are distinct, in any order, and need not all be used. In an `exact` column they are sorted
    and all used, and no row is null.
    """

    ndim = 1

    def __init__(self, codes: Array, names: Array, *, exact: bool = False) -> None:
        self.codes, self.names, self.shape, self.exact = codes, names, codes.shape, exact

    def __getitem__(self, rows: Any) -> "Encoded":
        return Encoded(frozen(self.codes[rows]), self.names)

    def decoded(self) -> Array:
        """Each row's name. Those of nulls are arbitrary."""
        return self.names[self.codes] if len(self.names) else np.zeros(self.shape)

    def at(self, rows: Array) -> "Encoded":
        """The column of these rows, where -1 is a null. They serve as its codes if they can."""
        if len(self.names) == len(self.codes) and self.codes.min(initial=0) >= 0:
            return Encoded(rows, self.decoded())
        return Encoded(materialise(Mapped(rows, np.int32, np.append(self.codes, -1).take)), self.names)


def is_null(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or value != value


def encode_objects(values: Sequence[Any], name: str) -> Encoded:
    if len(values) > _FEW_ROWS and type(values[0]) is str:
        with contextlib.suppress(TypeError):
            return encode_texts(Texts.of(values), name)
    # Few strings are sorted here sooner than their codes would be later.
    exact, counter = len(values) <= _FEW_ROWS and set(map(type, values)) == {str}, itertools.count()
    code_of = defaultdict(counter.__next__, zip(sorted(set(values)) if exact else (), counter, strict=False))
    try:
        codes = np.fromiter(map(code_of.__getitem__, values), np.int32, len(values))
    except TypeError:
        raise ValueError(f"{name} holds nested sequences; pass a rectangular array.") from None
    known = np.array([type(value) is str or not is_null(value) for value in code_of], bool)
    if not known.all():
        codes = np.where(known, known.cumsum() - 1, -1).astype(np.int32)[codes]
    return Encoded(frozen(codes), from_objects(list(itertools.compress(code_of, known)), name), exact=exact)


def encode_object_array(values: Array, name: str) -> Encoded:
    if len(values) > _FEW_ROWS and len(set(map(id, values[:_FEW_ROWS]))) < _FEW_ROWS // 2:
        # The rows share few objects, so their addresses can be grouped without the GIL.
        values = np.ascontiguousarray(values)
        addresses = np.frombuffer((ctypes.c_ssize_t * len(values)).from_address(values.ctypes.data), np.intp)
        distinct, codes = factorize(frozen(addresses))
        return encode_objects(values[example_rows(codes, len(distinct))].tolist(), name).at(codes)
    return encode_objects(values.tolist(), name)


def encode_texts(texts: Texts, name: str) -> Encoded:
    return of_factors(*factorize_texts(texts), name)


def of_factors(distinct: Texts, codes: Array, name: str, nulls: Array | None = None) -> Encoded:
    codes = codes if nulls is None else frozen(np.where(nulls, np.int32(-1), codes))
    return Encoded(codes, from_texts(distinct, name), exact=nulls is None)


def encode_fixed_width(values: Array, name: str) -> Encoded:
    """Encode NumPy's `U` or `S` strings by their bytes."""
    if len(values) <= _FEW_ROWS or values.itemsize == 0:
        return encode_objects(values.tolist(), name)
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    data = values.view(np.uint32 if values.dtype.kind == "U" else np.uint8)
    narrow = np.empty(len(data), np.uint8)

    def narrowed(some: slice) -> int:
        np.copyto(narrow[some], data[some], "unsafe")
        return int(data[some].max())

    # A quarter of the bytes tells Latin text apart just as well.
    data = (
        narrow if data.itemsize > 1 and max(over_blocks(narrowed, len(data))) < 256 else data.view(np.uint8)
    )
    edges = np.arange(0, len(data) + 1, len(data) // len(values))
    distinct, codes = factorize_texts(Texts(data, edges[:-1], edges[1:]))
    found = distinct.packed().data
    return Encoded(codes, (found.astype(np.uint32) if data is narrow else found.copy()).view(values.dtype))
