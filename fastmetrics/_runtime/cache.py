"""The disk cache of compiled kernels.

Numba's own cache keeps one index per function, which processes that compile at the same time can
corrupt, and it misses edits to a callee in another file. Here each compiled signature is one
checksummed file, written atomically and named after everything that went into it.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _source_files(function: Any) -> Iterator[str]:
    """The files that define a function and every compiled function that it calls."""
    yield function.__code__.co_filename
    names = [function.__globals__.get(name) for name in function.__code__.co_names]
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    for callee in names + cells:
        if hasattr(callee, "py_func"):
            yield from _source_files(callee.py_func)
        elif hasattr(callee, "_defn"):
            yield callee._defn.__code__.co_filename


@functools.cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


class KernelCache(NullCache):
    """Loads and saves one kernel's machine code. Any trouble with the disk is a cache miss."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function = function
        self._options = repr(sorted((k, sorted(v) if isinstance(v, set) else v) for k, v in options.items()))

    def _entry(self, signature: Any, codegen: Any) -> tuple[Any, Path]:
        # Raises RuntimeError when none of Numba's cache folders is writable.
        store = CompileResultCacheImpl(self._function)
        sources = sorted(map(_file_digest, set(_source_files(self._function))))
        compiler = (numba.__version__, sys.version, codegen.magic_tuple(), numba.config.BOUNDSCHECK)
        key = hashlib.sha256(repr((signature, sources, self._options, compiler)).encode())
        name = f"{self._function.__qualname__}-{key.hexdigest()[:32]}.nbc"
        return store, Path(store.locator.get_cache_path(), name)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            store, path = self._entry(sig, target_context.codegen())
            content = path.read_bytes()
        except (OSError, RuntimeError):
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        return store.rebuild(target_context, pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        with contextlib.suppress(OSError, RuntimeError):
            store, path = self._entry(sig, cres.codegen)
            payload = dumps(store.reduce(cres))
            draft = path.with_suffix(f".{os.urandom(8).hex()}.tmp")
            try:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
