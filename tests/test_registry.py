"""Every way of calling a metric gives the same answer, for every metric."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmetrics as fm
from fastmetrics.metrics.catalog import REGISTRY
from tests.cases import ALL_CASES, columns, spec, take

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N = 360


def assert_same(found, expected):
    if np.asarray(expected).dtype.kind == "i":
        assert_array_equal(found, expected, strict=True)
    else:
        assert_allclose(found, expected, rtol=1e-12, atol=1e-14, equal_nan=False)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "form"), ALL_CASES)
def test_all_drivers_agree(name, form, weighted):
    metric = spec(name)
    given = columns(form, N, weighted=weighted)
    if weighted and not REGISTRY[name].takes_weights:
        with pytest.raises(ValueError, match="takes no sample_weight"):
            fm.evaluate(metric, **given)
        return
    untouched = copy.deepcopy(given)
    whole = fm.evaluate(metric, **given)[name]
    by = np.array(["x", "z", "y"])[np.arange(N) // 6 % 3]
    looped = [fm.evaluate(metric, **take(given, by == key))[name] for key in "xyz"]

    assert_same(fm.evaluate(metric, by=by, **given)[name], looped)
    assert_same(fm.score_folds(metric, folds=by, **given).scores[name], looped)
    assert_same(
        fm.score_folds(metric, folds=[np.flatnonzero(by == key) for key in "xy"], **given).scores[name],
        looped[:2],
    )

    # Sorting by label makes classes and groups first appear in late batches.
    order = np.argsort(given["y_true"], kind="stable") if form in ("binary", "multiclass") else np.arange(N)
    edges = [0, 6, 12, 12, 90, 96, 300, N] if form == "queries" else [0, 1, 2, 2, 47, 200, 359, N]
    batches = [order[a:b] for a, b in itertools.pairwise(edges)]
    for keys, expected in ((None, whole), (by, looped)):
        stream, merged = fm.Evaluator(metric), fm.Evaluator(metric)
        for rows in batches:
            stream.update(by=None if keys is None else keys[rows], **take(given, rows))
        for rows in reversed(batches):
            one = fm.Evaluator(metric).update(by=None if keys is None else keys[rows], **take(given, rows))
            merged = pickle.loads(pickle.dumps(merged)).merge(pickle.loads(pickle.dumps(one)))
        assert_same(stream.result()[name], expected)
        assert_same(merged.result()[name], expected)

    for key, column in given.items():
        assert_array_equal(column, untouched[key])
        assert column.flags.writeable


@pytest.mark.parametrize("form", sorted({form for _, form in ALL_CASES}))
def test_metrics_give_the_same_together_as_alone(form):
    specs = [spec(name) for name, its_form in ALL_CASES if its_form == form]
    given = columns(form, N)
    together = fm.evaluate(specs, **given)
    for metric in specs:
        assert_same(together[metric], fm.evaluate(metric, **given)[metric])
