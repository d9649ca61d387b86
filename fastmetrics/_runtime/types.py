"""The array types that all layers share."""

from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
# Lists, NumPy arrays, pandas, Polars and Arrow columns, SciPy sparse matrices, CPU tensors.
ArrayLike = Any
Value = TypeVar("Value")


class Blockwise(Protocol):
    """A column that yields contiguous, read-only blocks of rows in a dtype that kernels take."""

    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> Array: ...


def frozen(array: Array) -> Array:
    """Mark our own array read-only, so that kernels compile once for it and for users' arrays."""
    array.setflags(write=False)
    return array


class Mapped:
    """A column made block by block from another, so that no full-length copy exists."""

    def __init__(self, source: Any, dtype: Any, convert: Callable[[Any], Array] | None = None):
        self.source, self.dtype, self.convert = source, np.dtype(dtype), convert

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, rows: slice) -> Array:
        block = self.source[rows]
        if self.convert is not None:
            block = self.convert(block)
        return frozen(np.ascontiguousarray(block, self.dtype))


class lazy(Generic[Value]):
    """`functools.cached_property` without the lock that Python 3.11 shares between instances."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value
