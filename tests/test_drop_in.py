"""Standing in for `sklearn.metrics`: names, signatures, warnings, scorers and the patch."""

import inspect
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
import sklearn
import sklearn.metrics as sk
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import fastmetrics as fm
from fastmetrics.integrations.patch import replacements

X, Y = make_classification(240, 6, random_state=0)


def test_every_name_imports():
    assert all(getattr(fm, name) is not None for name in sk.__all__)
    assert len(replacements()) >= 63
    assert fm.cluster.rand_score is fm.rand_score
    assert fm.silhouette_score is sk.silhouette_score


@pytest.mark.skipif(not sklearn.__version__.startswith("1.10"), reason="the signatures are those of 1.10")
@pytest.mark.parametrize("theirs", replacements(), ids=lambda function: function.__name__)
def test_signatures_are_equal(theirs):
    def shape(function):
        return [(p.name, p.kind, repr(p.default)) for p in inspect.signature(function).parameters.values()]

    assert shape(getattr(fm, theirs.__name__)) == shape(theirs)


def test_works_without_scikit_learn():
    code = """
import sys
sys.modules["sklearn"] = None
import warnings, fastmetrics as fm
with warnings.catch_warnings(record=True, action="always") as caught:
    print(fm.precision_score([0, 1], [0, 0]), caught[0].category is fm.UndefinedMetricWarning)
try:
    fm.make_scorer
except ImportError as error:
    print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "0.0 True\nmake_scorer needs scikit-learn: pip install scikit-learn\n"


def categories(function, *args, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        function(*args, **options)
    return {warning.category for warning in caught}


ONES, ZEROS = np.ones((2, 2), int), np.zeros((2, 2), int)


@pytest.mark.parametrize("zero_division", ["warn", 0, 1, np.nan])
@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "samples", None])
@pytest.mark.parametrize(
    "name", ["precision_score", "recall_score", "f1_score", "precision_recall_fscore_support"]
)
def test_undefined_rates_warn_when_scikit_learn_does(name, average, zero_division):
    inputs = [
        (ONES, ZEROS),
        (ZEROS, ONES),
        (ZEROS, ZEROS),
        (ONES, ONES),
        ([[1, 0], [1, 0]], [[1, 0], [0, 0]]),
    ]
    if average != "samples":
        inputs += [([0, 1, 2], [1, 1, 2]), ([1, 1, 2], [0, 1, 2])]
    for pair in inputs:
        options = {"average": average, "zero_division": zero_division}
        assert categories(getattr(fm, name), *pair, **options) == categories(
            getattr(sk, name), *pair, **options
        )


@pytest.mark.parametrize("zero_division", ["warn", 0, 1, np.nan])
def test_report_warns_only_when_asked(zero_division):
    found = categories(
        fm.classification_report, ["a", "b", "c"], ["a", "b", "d"], zero_division=zero_division
    )
    assert found == ({UndefinedMetricWarning} if zero_division == "warn" else set())


def test_confusion_matrix_dtype_follows_the_weights_and_never_wraps():
    y = [0, 1, 1]
    for dtype in (bool, np.int8, np.uint8, np.uint32, np.uint64):
        assert fm.confusion_matrix(y, y, sample_weight=np.ones(3, dtype)).dtype == np.int64
    for dtype in (np.float32, np.float64):
        assert fm.confusion_matrix(y, y, sample_weight=np.ones(3, dtype)).dtype == np.float64
    assert fm.confusion_matrix(y, y, sample_weight=np.full(3, 2**32 - 1, np.uint32))[1, 1] == 2**33 - 2
    with pytest.raises(OverflowError):
        fm.confusion_matrix(y, y, sample_weight=np.full(3, 2**63 - 1))


def fitted_for(name):
    if name.endswith("_samples"):
        labels = np.stack([Y, X[:, 0] > 0, np.ones_like(Y)], axis=1)
        return KNeighborsClassifier().fit(X, labels), labels
    if any(part in name for part in ("error", "r2", "variance", "deviance")):
        target = 10 + X[:, 0] + X[:, 1] * X[:, 2] / 3
        return LinearRegression().fit(X, target), target
    many = any(part in name for part in ("_ov", "top_k", "macro", "micro", "weighted"))
    labels = Y + 2 * (X[:, 0] > 0) if many else Y
    return LogisticRegression().fit(X, labels), labels


@pytest.mark.parametrize("name", sk.get_scorer_names())
def test_scorers_equal_scikit_learns(name):
    model, y = fitted_for(name)
    scorer = pickle.loads(pickle.dumps(fm.get_scorer(name)))
    assert scorer._score_func.__module__.startswith("fastmetrics")
    assert_allclose(scorer(model, X, y), sk.get_scorer(name)(model, X, y), rtol=1e-11)


def test_scorers_of_our_own_metrics():
    names = np.array(["no", "yes"])[Y]
    model = LogisticRegression().fit(X, names)
    chance = model.predict_proba(X)[:, 1]
    assert set(sk.get_scorer_names()) < set(fm.get_scorer_names())
    assert_allclose(fm.get_scorer("ks_statistic")(model, X, names), fm.ks_statistic(Y, chance))
    assert_allclose(
        fm.get_scorer("neg_expected_calibration_error")(model, X, names),
        -fm.expected_calibration_error(Y, chance),
    )
    assert_allclose(
        fm.get_scorer(fm.metric("fbeta", beta=2, pos_label="no"))(model, X, names),
        sk.fbeta_score(names, model.predict(X), beta=2, pos_label="no"),
    )
    with pytest.raises(ValueError, match="Did you mean 'roc_auc'"):
        fm.get_scorer("rocauc")


@pytest.mark.parametrize(
    "search", [GridSearchCV, lambda *a, **k: RandomizedSearchCV(*a, n_iter=2, random_state=0, **k)]
)
def test_searches_in_worker_processes(search):
    def results(scoring):
        found = search(
            LogisticRegression(), {"fit_intercept": [True, False]}, scoring=scoring, refit="f1", n_jobs=2
        ).fit(X, Y)
        return [found.cv_results_[f"mean_test_{name}"] for name in ("f1", "roc_auc")]

    assert_allclose(results(fm.check_scoring(scoring=["f1", "roc_auc"])), results(["f1", "roc_auc"]))


def test_weights_and_queries_are_routed():
    weight, query = np.arange(240) // 8 + 1.0, np.arange(240) // 8
    splits = list(GroupKFold(3).split(X, Y, query))
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=False)
        ours, theirs = (
            cross_val_score(
                model,
                X,
                Y,
                scoring=library.get_scorer("roc_auc").set_score_request(sample_weight=True),
                params={"sample_weight": weight},
            )
            for library in (fm, sk)
        )
        ranked = cross_val_score(
            model, X, Y, cv=splits, scoring=fm.get_scorer("ndcg@3"), params={"query": query}
        )
    assert_allclose(ours, theirs)
    for (train, test), score in zip(splits, ranked, strict=True):
        margin = LogisticRegression().fit(X[train], Y[train]).decision_function(X[test])
        assert_allclose(score, sk.ndcg_score(Y[test].reshape(-1, 8), margin.reshape(-1, 8), k=3))


def test_patch_reaches_strings_estimators_and_displays(monkeypatch):
    import matplotlib

    from fastmetrics._inputs.batch import Batch

    matplotlib.use("agg")
    calls, build = [], Batch.__init__
    monkeypatch.setattr(Batch, "__init__", lambda *a, **k: calls.append(1) or build(*a, **k))
    model, original = LogisticRegression().fit(X, Y), sk.roc_auc_score
    jobs = [
        lambda: cross_val_score(model, X, Y, scoring="roc_auc"),
        lambda: model.score(X, Y),
        lambda: sk.RocCurveDisplay.from_estimator(model, X, Y).roc_auc,
        lambda: sk.ConfusionMatrixDisplay.from_estimator(model, X, Y).confusion_matrix,
    ]
    expected = [job() for job in jobs]
    fm.patch_sklearn()
    try:
        fm.patch_sklearn()
        for job, value in zip(jobs, expected, strict=True):
            calls.clear()
            assert_allclose(job(), value)
            assert calls
    finally:
        fm.unpatch_sklearn()
    calls.clear()
    for job in jobs:
        job()
    assert not calls
    assert sk.roc_auc_score is original
