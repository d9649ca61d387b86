"""Model-evaluation metrics on Numba kernels: a drop-in for `sklearn.metrics`, and more.

Names load on first use. `__init__.pyi` lists them, for type checkers and for the loader alike.
"""

import ast
import functools
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_NEED_SKLEARN = (
    "sklearn",
    *(f"fastmetrics.integrations.{m}" for m in ("validation", "model_curves", "splitters")),
)


@functools.cache
def _homes() -> dict[str, tuple[str, str]]:
    """The module that each public name comes from, and its name there."""
    stub = ast.parse(Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    return {
        name.asname: (str(node.module), name.name) for node in imports for name in node.names if name.asname
    }


def __getattr__(name: str) -> Any:
    if name == "__all__":
        with_sklearn = find_spec("sklearn") is not None
        return sorted(
            name for name, (home, _) in _homes().items() if with_sklearn or not home.startswith(_NEED_SKLEARN)
        )
    if name == "__version__":
        return import_module("fastmetrics._runtime.version").VERSION
    if name == "UndefinedMetricWarning":
        return import_module("fastmetrics._runtime.problems").undefined_metric_warning()
    if name not in _homes():
        raise AttributeError(f"module 'fastmetrics' has no attribute {name!r}")
    module, attribute = _homes()[name]
    if module == __name__:
        return import_module(f"{module}.{attribute}")
    if module.startswith(_NEED_SKLEARN):
        import_module("fastmetrics._runtime.problems").require("sklearn", "scikit-learn", name)
    globals()[name] = getattr(import_module(module), attribute)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]
