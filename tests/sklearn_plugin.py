"""Runs scikit-learn's installed metric tests on our functions: `python -m tests.sklearn_plugin`.

Only tests that reach our code count. Messages are our own, so `match=` is ignored.
"""

import functools
import sys
from collections import Counter

import pytest
import sklearn

from fastmetrics.integrations.patch import replacements

MODULES = [
    "tests.test_classification",
    "tests.test_common",
    "tests.test_ranking",
    "tests.test_regression",
    "cluster.tests.test_supervised",
]
# These compare the words of warnings, or expect an overflowed count; tests/test_drop_in.py replaces them.
REPLACED = {
    "test_prf_warnings",
    "test_recall_warnings",
    "test_precision_warnings",
    "test_fscore_warnings",
    "test_classification_report_zero_division_warning",
    "test_confusion_matrix_dtype",
}
# Fewer than this means that the swap has stopped working.
EXPECTED_AT_LEAST = 2000

calls = Counter()
outcomes = Counter()


def counted(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        calls["ours"] += 1
        return function(*args, **kwargs)

    return wrapper


def without_match(check):
    return lambda *args, match=None, **kwargs: check(*args, **kwargs)


def pytest_configure():
    swaps = {id(theirs): counted(ours) for theirs, ours in replacements().items()}
    for name, module in list(sys.modules.items()):
        if name.startswith("sklearn."):
            vars(module).update(
                {key: swaps[id(value)] for key, value in vars(module).items() if id(value) in swaps}
            )
    pytest.raises, pytest.warns = without_match(pytest.raises), without_match(pytest.warns)


def pytest_collection_modifyitems(items):
    def wanted(item):
        arguments = set(item.fixturenames)
        return (
            item.originalname not in REPLACED
            and "array_api" not in item.name
            and not any("namespace" in name for name in arguments)
        )

    items[:] = filter(wanted, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    calls.clear()
    try:
        return (yield)
    finally:
        item.user_properties.append(("reached", bool(calls)))


def pytest_runtest_logreport(report):
    if report.when == "call" and dict(report.user_properties).get("reached"):
        outcomes[report.outcome] += 1


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(
        f"scikit-learn {sklearn.__version__} tests that reach fastmetrics: {dict(outcomes)}"
    )


def main(arguments):
    modules = [f"sklearn.metrics.{name}" for name in MODULES]
    status = pytest.main(
        [
            "-p",
            "tests.sklearn_plugin",
            "-p",
            "no:cacheprovider",
            "-q",
            "--disable-warnings",
            *arguments,
            "--pyargs",
            *modules,
        ]
    )
    passed = sys.modules["tests.sklearn_plugin"].outcomes["passed"]
    return status or (f"Only {passed} tests reached fastmetrics." if passed < EXPECTED_AT_LEAST else 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
