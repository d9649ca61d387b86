import inspect
import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

import fastmetrics as fm
from fastmetrics.metrics.base import METRIC_OF
from tests.cases import ALL_CASES, REQUIRED_OPTIONS, columns, forms, spec, take

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N = 600
NAMES = ["roc_auc", "average_precision", "log_loss", "f1", "ndcg@3"]


@pytest.fixture(autouse=True, params=["partition by partition", "in one task"])
def way(request, monkeypatch):
    if request.param == "partition by partition":
        monkeypatch.setattr("fastmetrics.evaluation.from_dask._FEW_VALUES", 0)


def lazily(given):
    """The first partition has one row, and the second none."""
    return {name: da.from_array(c, chunks=((1, 0, 99, 200, 300), *c.shape[1:])) for name, c in given.items()}


def assert_same(found, expected):
    assert_array_equal(found.groups, expected.groups)
    for name, value in expected.items():
        assert_allclose(found[name], value, rtol=1e-11, atol=1e-14, err_msg=name)


@pytest.mark.parametrize("elaborate", [False, True])
@pytest.mark.parametrize("form", sorted({form for _, form in ALL_CASES}))
def test_every_metric_equals_its_value_in_memory(form, elaborate):
    specs = [spec(name) for name, its_form in ALL_CASES if its_form == form]
    specs = [each for each in specs if each.definition.takes_weights or not elaborate]
    given = columns(form, N, weighted=elaborate)
    if elaborate:
        given["by"] = np.array(["z", "x", "y"])[np.arange(N) // 6 % 3]
    given = take(given, np.argsort(given["y_true"].reshape(N, -1)[:, 0], kind="stable"))
    areas = [each for each in specs if each.name.startswith(("roc_auc", "average_precision"))]
    for chosen in filter(None, (specs, areas)):
        assert_same(fm.evaluate(chosen, **lazily(given)), fm.evaluate(chosen, **given))


@pytest.mark.parametrize(
    "function", [f for f, m in METRIC_OF.items() if m.unit != "query"], ids=lambda f: f.__name__
)
def test_functions(function):
    definition, parameters = METRIC_OF[function], inspect.signature(function).parameters
    options = {name: value for name, value in REQUIRED_OPTIONS.items() if name in definition.option_names}
    options = {
        name: value for name, value in options.items() if parameters[name].default is inspect.Parameter.empty
    }
    given = columns(forms(definition.name)[0], N)
    given = take(given, np.argsort(given["y_true"].reshape(N, -1)[:, 0], kind="stable"))
    if forms(definition.name)[0] == "binary" and "pos_label" not in parameters:
        given["y_true"], given["y_pred"] = given["y_true"] + 1, given["y_pred"] + 1
    found, expected = (
        function(rows["y_true"], rows[definition.input], **options) for rows in (lazily(given), given)
    )
    assert type(found) is type(expected)
    assert_allclose(found, expected, rtol=1e-11)


def test_functions_that_are_no_single_metric():
    given = columns("queries", N)
    for call in (
        lambda g: fm.roc_curve(g["y_true"], g["y_score"]),
        lambda g: fm.precision_recall_fscore_support(g["y_true"], g["y_pred"], average=None),
        lambda g: fm.multilabel_confusion_matrix(g["y_true"], g["y_pred"]),
        lambda g: fm.grouped_ndcg_score(g["y_true"], g["y_score"], query=g["query"], k=2),
        lambda g: fm.grouped_roc_auc_score(g["y_true"], g["y_score"], query=g["query"]),
        lambda g: fm.compare("roc_auc", g["y_true"], g["y_score"], g["y_pred"]).ci,
        lambda g: fm.score_folds("f1", g["y_true"], y_pred=g["y_pred"], folds=KFold(3)).scores["f1"],
        lambda g: fm.log_loss(g["y_true"], g["y_score"], labels=[0, 1]),
        lambda g: fm.score_folds("roc_auc", g["y_true"], y_score=g["y_score"], folds=g["query"] % 3).scores[
            "roc_auc"
        ],
        lambda g: fm.evaluate("f1", g["y_true"], y_pred=given["y_pred"], ci=0.9).ci["f1"],
    ):
        assert_allclose(call(lazily(given)), call(given), rtol=1e-12)
    reports = [fm.classification_report(g["y_true"], g["y_pred"]) for g in (lazily(given), given)]
    assert reports[0] == reports[1]


def test_warnings_and_errors_reach_the_caller():
    ones = da.ones(10, chunks=3, dtype=int)
    with pytest.warns(fm.UndefinedMetricWarning, match="one class"):
        assert np.isnan(fm.roc_auc_score(ones, ones))
    with pytest.raises(ValueError, match="contains NaN"):
        fm.roc_auc_score(ones, ones * np.nan)


@pytest.fixture
def frame():
    given = take(columns("queries", 6000), np.random.default_rng(0).permutation(6000))
    return pd.DataFrame({**given, "by": np.array(["x", "y"])[given["query"] % 2]})


def by_name(frame):
    return {name: name for name in frame.columns}


def test_each_partition_is_computed_once(frame):
    calls = []

    def load(part):
        calls.append(part)
        return frame[part * 1000 : part * 1000 + 1000]

    lazy, expected = (
        dd.from_map(load, range(6), meta=frame[:0]),
        fm.evaluate(NAMES, data=frame, **by_name(frame)),
    )
    with dask.config.set(scheduler="threads"):
        assert_same(fm.evaluate(NAMES, data=lazy, **by_name(frame)), expected)
        assert_same(fm.evaluate(NAMES, **{name: lazy[name] for name in frame.columns}), expected)
    assert sorted(calls) == sorted([*range(6)] * 2)


def test_a_cluster_that_loses_a_worker(frame, tmp_path):
    client_process = os.getpid()

    def load(part):
        assert os.getpid() != client_process
        if part == 4 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return frame[part * 1000 : part * 1000 + 1000]

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        found = fm.evaluate(NAMES, data=dd.from_map(load, range(6), meta=frame[:0]), **by_name(frame))
    assert (tmp_path / "killed").exists()
    assert_same(found, fm.evaluate(NAMES, data=frame, **by_name(frame)))
