"""scikit-learn's own `sklearn.metrics.pairwise`, handed on so that imports need only one change."""

from typing import Any

from fastmetrics._runtime.problems import require


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(require("sklearn.metrics.pairwise", "scikit-learn", name), name)
