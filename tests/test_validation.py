"""Cross-validation and curves against scikit-learn's."""

import collections
import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as sk, model_selection as ms
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fastmetrics as fm

pytestmark = pytest.mark.filterwarnings("ignore")
RNG = np.random.default_rng(0)
X, GROUPS = RNG.normal(size=(90, 3)), np.arange(90) // 6
REAL = np.exp(X[:, 0] / 3 + RNG.normal(size=90) / 3)
Y = (REAL > 1).astype(int)
THREE = np.digitize(REAL, [0.8, 1.2])


def assert_same(ours, theirs):
    assert list(ours) == list(theirs)
    for key in theirs:
        if key.startswith(("test_", "train_")):
            assert_allclose(ours[key], theirs[key], rtol=1e-10, atol=1e-12, err_msg=key)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (LogisticRegression(), Y),
        (LogisticRegression(), Y + 1),
        (GaussianNB(), np.array(["no", "yes"])[Y]),
        (LogisticRegression(), THREE),
        (
            DecisionTreeClassifier(max_depth=2, random_state=0),
            np.stack([Y, THREE > 0, X[:, 1] > 0], 1).astype(int),
        ),
        (Ridge(), REAL),
    ],
)
def test_every_scorer_name_gives_what_scikit_learn_does(estimator, y):
    # The last fold has a single class.
    splits = [*ms.KFold(2).split(X), (np.arange(90), np.flatnonzero(THREE == 2)[:3])]
    options = {"cv": splits, "return_train_score": True}
    ours = fm.cross_validate(estimator, X, y, scoring=sk.get_scorer_names(), **options)
    for name in sk.get_scorer_names():
        theirs = ms.cross_validate(estimator, X, y, scoring=[name], **options)
        for key in (f"test_{name}", f"train_{name}"):
            assert_allclose(ours[key], theirs[key], rtol=1e-9, atol=1e-12, err_msg=key)


@pytest.mark.parametrize(
    "cv",
    [
        3,
        ms.ShuffleSplit(3, random_state=0),
        ms.GroupKFold(3),
        ms.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        ms.TimeSeriesSplit(3),
        ms.LeaveOneOut(),
        fm.LeaveLastOut(2),
    ],
)
def test_splitters_and_out_of_fold_predictions(cv):
    options = {"cv": cv, "groups": GROUPS, "scoring": ["accuracy", "roc_auc"], "return_indices": True}
    ours = fm.cross_validate(LogisticRegression(), X, Y, return_predictions=True, **options)
    predictions = ours.pop("predictions")
    assert_same(ours, ms.cross_validate(LogisticRegression(), X, Y, **options))
    again = fm.score_folds(
        ["accuracy", "roc_auc"],
        Y,
        folds=list(ours["indices"]["test"]),
        y_pred=predictions["predict"],
        y_score=predictions["decision_function"],
    )
    for name, scores in again.scores.items():
        assert_allclose(scores, ours[f"test_{name}"])


def test_a_class_that_a_fold_never_saw_gets_probability_zero():
    y = np.append(Y[:-1], 2)
    result = fm.cross_validate(
        GaussianNB(var_smoothing=0.1), X, y, cv=ms.KFold(3), scoring="neg_log_loss", return_predictions=True
    )
    expected = ms.cross_val_predict(
        GaussianNB(var_smoothing=0.1), X, y, cv=ms.KFold(3), method="predict_proba"
    )
    assert_allclose(result["predictions"]["predict_proba"], expected)


def test_each_method_is_called_once_a_fold():
    calls = collections.Counter()

    class Counted(GaussianNB):
        def predict(self, rows):
            calls["predict"] += 1
            return super().predict(rows)

        def predict_proba(self, rows):
            calls["predict_proba"] += 1
            return super().predict_proba(rows)

    scoring = {name: name for name in ["f1", "accuracy", "roc_auc", "neg_log_loss", "ks_statistic"]}
    scoring["own"] = sk.make_scorer(lambda y, p: np.mean(y == p))
    fm.cross_validate(Counted(), X, Y, cv=3, scoring=scoring, return_predictions=True)
    assert calls == {"predict": 3, "predict_proba": 3}


@pytest.mark.parametrize(
    ("estimator", "arguments", "options"),
    [
        (KMeans(2, random_state=0), (X,), {}),
        (SVC(kernel="precomputed"), (X @ X.T, Y), {"scoring": "roc_auc", "n_jobs": 2}),
        (Ridge(), (X, REAL), {"params": {"sample_weight": REAL}, "return_estimator": True}),
        (Ridge(), (X, REAL), {"scoring": lambda model, rows, y: {"one": model.score(rows, y), "two": 2}}),
    ],
)
def test_other_arguments(estimator, arguments, options):
    assert_same(
        fm.cross_validate(estimator, *arguments, **options),
        ms.cross_validate(estimator, *arguments, **options),
    )


def test_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        options = {
            "scoring": sk.get_scorer("r2").set_score_request(sample_weight=True),
            "params": {"sample_weight": REAL, "groups": GROUPS},
            "cv": ms.GroupKFold(3),
        }
        model = Ridge().set_fit_request(sample_weight=False)
        assert_allclose(
            fm.cross_val_score(model, X, REAL, **options), ms.cross_val_score(model, X, REAL, **options)
        )


def test_failed_fits():
    splits = [(np.flatnonzero(Y == 0), np.arange(90)), (np.arange(90), np.arange(90))]
    with pytest.warns(FitFailedWarning, match="1 of 2"):
        assert fm.cross_val_score(LogisticRegression(), X, Y, cv=splits, error_score=-1)[0] == -1
    with pytest.raises(ValueError, match="All 1 fits failed"):
        fm.cross_val_score(LogisticRegression(), X, Y, cv=splits[:1])


def test_queries_reach_ranking_metrics():
    options = {"cv": ms.GroupKFold(3), "groups": GROUPS, "return_estimator": True, "return_indices": True}
    result = fm.cross_validate(
        Ridge(), X, THREE, scoring=["ndcg@3", "r2"], query=GROUPS, return_train_score=True, **options
    )
    for side, folds in result["indices"].items():
        for model, rows, score in zip(result["estimator"], folds, result[f"{side}_ndcg@3"], strict=True):
            assert_allclose(
                score, fm.grouped_ndcg_score(THREE[rows], model.predict(X[rows]), query=GROUPS[rows], k=3)
            )
    with pytest.raises(ValueError, match="needs query="):
        fm.cross_validate(Ridge(), X, THREE, scoring="ndcg@3")


def test_summaries_know_the_splits():
    a, b, other = (
        fm.cross_validate(Ridge(alpha), X, REAL, cv=ms.ShuffleSplit(6, test_size=30, random_state=seed))
        for alpha, seed in ((1, 0), (99, 0), (99, 1))
    )
    summary, scores = fm.summarize(pickle.loads(pickle.dumps(a))), a["test_score"]
    assert_allclose(summary.corrected_sem["score"], scores.std(ddof=1) * np.sqrt(1 / 6 + 30 / 60))
    assert_allclose(np.diff(summary.ci["score"]), 2 * 2.5705818 * summary.corrected_sem["score"])
    assert fm.compare_folds(a, b) == fm.compare_folds(scores, b["test_score"], n_train=60, n_test=30)
    with pytest.raises(ValueError, match="different splits"):
        fm.compare_folds(a, other)


def test_repeats_do_not_shrink_the_correction():
    cv = ms.RepeatedKFold(n_splits=3, n_repeats=4, random_state=0)
    folds = fm.score_folds("roc_auc", Y, y_score=[X[:, 0]] * 4, folds=cv)
    assert_allclose(
        fm.summarize(folds).corrected_sem["roc_auc"], folds.std["roc_auc"] * np.sqrt(1 / 12 + 1 / 2)
    )
    with pytest.warns(UserWarning, match="do not record their splits"):
        assert np.isnan(fm.summarize(ms.cross_validate(Ridge(), X, Y, cv=cv)).corrected_sem["score"])


def test_curves():
    model, names = DecisionTreeClassifier(random_state=0), ["accuracy", "neg_brier_score"]
    for function, options in (
        ("learning_curve", {"shuffle": True, "random_state": 1}),
        ("validation_curve", {"param_name": "max_depth", "param_range": [1, 3, None]}),
    ):
        curve = getattr(fm, function)(model, X, Y, scoring=names, **options)
        for name in names:
            expected = getattr(ms, function)(model, X, Y, scoring=name, **options)
            assert_allclose([curve.train_scores[name], curve.test_scores[name]], expected[-2:], atol=1e-12)
            for ours, theirs in zip(
                getattr(fm, function)(model, X, Y, scoring=name, **options), expected, strict=True
            ):
                assert_allclose(ours, theirs, atol=1e-12)
    learning = fm.learning_curve(model, X, Y, scoring=names)
    for name, perfect in zip(names, (1, 0), strict=True):
        found = learning.diagnose(name)
        assert (found.larger, found.avoidable_bias) == ("variance", 0)
        assert_allclose(found.variance, perfect - learning.test_scores[name][-1].mean())


def test_diagnose():
    assert fm.diagnose(0.08, 0.10, best_error=0.01).larger == "bias"
    assert fm.diagnose(0.08, 0.10, best_error=0.075).larger == "variance"


def test_leave_last_out():
    users, time = list("abacbab"), [5, 1, 2, 9, 7, 3, 7]
    assert_array_equal(next(fm.LeaveLastOut().split(time, groups=users))[1], [5, 6])
    train, test = next(fm.LeaveLastOut(time=time).split(time, groups=users))
    assert (train.tolist(), test.tolist()) == ([1, 2, 3, 4, 5], [0, 6])


@pytest.mark.parametrize("options", [{}, {"stratify": Y}, {"groups": GROUPS}, {"shuffle": False}])
def test_three_way_split(options):
    *rows, _, _, y_test = fm.train_valid_test_split(np.arange(90), Y, random_state=0, **options)
    assert [len(some) for some in rows] == [54, 18, 18]
    assert sorted(np.concatenate(rows)) == list(range(90))
    assert_array_equal(y_test, Y[rows[2]])
    if "groups" in options:
        assert sum(len(set(GROUPS[some])) for some in rows) == 15


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_repeat_experiment(n_jobs):
    summary = fm.repeat_experiment(lambda seed: {"seed": seed}, n_repeats=5, random_state=3, n_jobs=n_jobs)
    assert len(set(summary.scores["seed"])) == 5
    assert_array_equal(summary.scores["seed"], fm.repeat_experiment(float, 5, 3).scores["score"])
    assert_allclose(summary.corrected_sem["seed"], summary.sem["seed"])


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_only_on_a_terminal(terminal, monkeypatch, capsys):
    monkeypatch.setattr("fastmetrics._runtime.progress_bar._DELAY_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    fm.repeat_experiment(float, 3)
    assert ("runs" in capsys.readouterr().err) == terminal


def test_out_of_fold_probabilities_of_a_multilabel_target():
    features = np.random.default_rng(0).random((90, 3))
    model, target = RandomForestClassifier(5, random_state=0), (features > 0.5) * 1
    found = fm.cross_validate(model, features, target, cv=3, scoring="roc_auc", return_predictions=True)
    expected = cross_val_predict(model, features, target, cv=3, method="predict_proba")
    assert_allclose(found["predictions"]["predict_proba"], np.array(expected)[:, :, 1].T)
