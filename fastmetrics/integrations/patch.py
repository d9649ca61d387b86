"""Making scikit-learn's names point at our functions, for code that cannot be edited."""

import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from fastmetrics.integrations.scorers import counterpart, sklearn_metrics

Function = Callable[..., Any]

# Our function for each original that has been replaced, and the places where that was done.
_originals: dict[Function, Function] = {}
_patched: list[tuple[dict[str, Any], str]] = []


def replacements() -> dict[Function, Function]:
    """Each scikit-learn metric that we have our own version of, and that version."""
    metrics = sklearn_metrics()
    theirs = [getattr(metrics, name) for name in metrics.__all__]
    pairs = {function: counterpart(function) for function in theirs if callable(function)}
    return {
        function: ours
        for function, ours in pairs.items()
        if ours.__module__.startswith("fastmetrics.metrics.")
    }


def _namespaces() -> Iterator[tuple[str, dict[str, Any]]]:
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] != "fastmetrics":
            yield name, getattr(module, "__dict__", {})
    for scorer in import_module("sklearn.metrics._scorer")._SCORERS.values():
        yield "sklearn", vars(scorer)


def _bindings(functions: dict[Function, Function]) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Every module-level name, and every built-in scorer, that holds one of the functions."""
    wanted = set(map(id, functions))
    for module, namespace in _namespaces():
        yield from (
            (module, namespace, name) for name, value in list(namespace.items()) if id(value) in wanted
        )


def patch_sklearn() -> None:
    """Use our metrics wherever scikit-learn's are used in this process.

    That covers `sklearn.metrics`, names already imported from it, `scoring=` strings, estimators'
    `score` methods and the Display classes. Calling it twice does no harm.
    """
    swaps = {theirs: ours for theirs, ours in replacements().items() if theirs is not ours}
    for module, namespace, name in _bindings(swaps):
        original = namespace[name]
        # The module that defines a function keeps it, or scorers that hold it could not be pickled.
        if module != original.__module__:
            namespace[name], _originals[swaps[original]] = swaps[original], original
            _patched.append((namespace, name))


def unpatch_sklearn() -> None:
    """Undo `patch_sklearn`. Your own modules keep what they imported while it was in force."""
    imported_since = [
        (namespace, name)
        for module, namespace, name in _bindings(_originals)
        if module.partition(".")[0] == "sklearn"
    ]
    ours = {id(function): original for function, original in _originals.items()}
    for namespace, name in _patched + imported_since:
        if id(namespace.get(name)) in ours:
            namespace[name] = ours[id(namespace[name])]
    _patched.clear()
    _originals.clear()
