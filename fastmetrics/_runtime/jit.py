"""The decorators that compile every loop in the package."""

import os
from collections.abc import Callable
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock

from fastmetrics._runtime.cache import KernelCache

Compiled = Callable[..., Any]

# Without Numba's allocator (`_nrt`) array views cost no reference counts, and cached code loads
# without importing the compiler. `fastmath` is always stated, or a callee inherits its caller's.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for that thread for ever.
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock.release,
    )


def _cached(function: Compiled, fastmath: set[str] | bool) -> Compiled:
    options = {**_OPTIONS, "fastmath": fastmath}
    dispatcher: Any = numba.jit(nopython=True, **options)(function)
    dispatcher._cache = KernelCache(function, options)
    return dispatcher


def kernel(function: Compiled) -> Compiled:
    """Compile a serial loop that releases the GIL, and cache it on disk."""
    return _cached(function, fastmath=False)


def summing_kernel(function: Compiled) -> Compiled:
    """A kernel whose float sums may be reordered, so that they vectorise. NaN checks still work."""
    return _cached(function, fastmath={"reassoc", "contract"})


def inlined(function: Compiled) -> Compiled:
    """Compile a helper that only kernels call, into their loops."""
    options = {**_OPTIONS, "fastmath": {"contract"}, "forceinline": True, "no_cpython_wrapper": True}
    return numba.jit(nopython=True, **options)(function)
