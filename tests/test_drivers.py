"""What `evaluate`, `Evaluator` and `score_folds` promise beyond their values."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from sklearn import model_selection as ms

import fastmetrics as fm
from fastmetrics._states.sums import Sums
from fastmetrics.evaluation import streaming
from tests.cases import columns, take

DATA = columns("binary", 200)
Y, P, S = DATA.values()


def test_result_as_table_dict_and_frames():
    result = fm.evaluate(["f1", "confusion_matrix", fm.metric("fbeta", beta=0.5)], **DATA)
    assert type(result["f1"]) is float
    assert result["fbeta"] == approx(sk.fbeta_score(Y, P, beta=0.5))
    assert (
        list(result.to_dict())
        == list(result.to_pandas().columns)
        == result.to_polars().columns
        == list(result)
    )
    assert f"{result['f1']:.6g}" in str(result).splitlines()[1]


def test_groups_are_sorted_and_named_in_frames():
    result = fm.evaluate(["f1", "confusion_matrix"], by=np.tile(["b", "a"], 100), **DATA)
    assert (
        result.groups.tolist()
        == result.to_pandas().index.tolist()
        == result.to_polars()["group"].to_list()
        == ["a", "b"]
    )
    assert_array_equal(result["confusion_matrix"][0], sk.confusion_matrix(Y[1::2], P[1::2]))


def test_one_metric_with_two_settings():
    result = fm.evaluate([fm.metric("fbeta", beta=0.5), fm.metric("fbeta", beta=2)], **DATA)
    assert list(result) == ["fbeta(beta=0.5)", "fbeta(beta=2)"]
    assert result[fm.metric("fbeta", beta=2)] == approx(sk.fbeta_score(Y, P, beta=2))


def test_undefined_groups_are_nan_with_one_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = fm.evaluate(
            ["roc_auc", "average_precision", "r2"],
            [0, 1, 0, 0, 1],
            y_pred=[0] * 5,
            y_score=[1, 2, 3, 4, 5],
            by=[0, 0, 1, 1, 2],
        )
    assert_array_equal(list(result.values()), [[1, np.nan, np.nan], [1, np.nan, 1], [-1, 1, np.nan]])
    assert [(w.category, w.filename) for w in caught] == [
        (sk._classification.UndefinedMetricWarning, __file__)
    ]


@pytest.mark.parametrize("name", ["f1", "roc_auc", "average_precision", "log_loss"])
def test_pos_label(name):
    words = np.array(["spam", "ham"])
    expected = fm.evaluate(name, **DATA)[name]
    assert fm.evaluate(name, words[Y], y_pred=words[P], y_score=S, pos_label="ham")[name] == expected
    assert fm.evaluate(name, 2 * Y - 1, y_pred=2 * P - 1, y_score=S)[name] == expected
    for y, p in ((words[Y], words[P]), (Y + 1, P + 1)):
        with pytest.raises(ValueError, match="pos_label must say"):
            fm.evaluate(name, y, y_pred=p, y_score=S)
    with pytest.raises(ValueError, match="not one of the labels"):
        fm.evaluate(name, pos_label=7, **DATA)


def test_two_columns_of_scores_follow_pos_label():
    both = np.c_[1 - S, S]
    assert fm.evaluate("average_precision", Y, y_score=both, pos_label=0)["average_precision"] == approx(
        sk.average_precision_score(Y, 1 - S, pos_label=0)
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.evaluate("neg_log_loss", **DATA), "Did you mean 'log_loss'"),
        (lambda: fm.evaluate("fbeta", **DATA), "needs beta"),
        (lambda: fm.metric("f1", beta=2), "no option 'beta'"),
        (lambda: fm.metric("ndcg@0"), "at least 1"),
        (lambda: fm.evaluate("roc_auc", Y, y_pred=P), "roc_auc needs y_score"),
        (lambda: fm.evaluate("ndcg@10", Y, y_score=S), "need query="),
        (lambda: fm.evaluate("f1", Y, y_pred=P[1:]), "y_pred has 199 rows, but y_true has 200"),
        (lambda: fm.evaluate("f1", [], y_pred=[]), "y_true is empty"),
        (lambda: fm.evaluate("f1", Y, y_pred=S), "y_pred .* continuous: row 0"),
        (lambda: fm.evaluate("accuracy", ["a", "b"], y_pred=[0, 1]), "mix strings and numbers"),
        (
            lambda: fm.evaluate("accuracy", [0, 1], y_pred=[0, 1], by=["a", None]),
            "by has a missing value at row 1",
        ),
        (lambda: fm.evaluate("log_loss", [0, 1], y_score=[0.5, 1.5]), "At row 1, y_score is 1.5"),
        (lambda: fm.evaluate("ndcg", [1, -1], y_score=[1, 2], query=[0, 0]), "negative relevance at row 1"),
        (
            lambda: fm.evaluate("ndcg", [1, 0], y_score=[1, 2], query=[5, 5], sample_weight=[1, 2]),
            "varies within query 5",
        ),
        (lambda: fm.Evaluator("f1").result(), "no rows"),
        (lambda: fm.Evaluator("f1").merge(fm.Evaluator("recall")), "same metrics"),
        (lambda: fm.set_num_threads(0), "number of threads"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_streamed_labels_may_arrive_late():
    stream = (
        fm.Evaluator("confusion_matrix")
        .update(["m"], y_pred=["m"])
        .update(["z", "a"], y_pred=["m", "longer"])
    )
    assert stream.result().labels.tolist() == ["a", "longer", "m", "z"]
    assert stream.result()["confusion_matrix"].tolist() == [[0, 1, 0, 0], [0] * 4, [0, 0, 1, 0], [0, 0, 1, 0]]


@pytest.mark.parametrize(
    "bad",
    [
        {"y_true": [0, 1], "y_pred": [0, 1], "y_score": [0.5, np.nan]},
        {"y_true": [0, 1], "y_pred": [0, 2], "y_score": [0.5, 0.5]},
        {"y_true": [-1, 1], "y_pred": [0, 1], "y_score": [0.5, 0.5]},
        {"y_true": [0, 1], "y_pred": [0, 1], "y_score": [0.5, 0.5], "by": [0, 0]},
        {"y_true": [0, 1], "y_pred": [0, 1], "y_score": [[0.5, 0.5]] * 2},
        {"y_true": [0, 1], "y_pred": [0, 1]},
    ],
)
def test_a_refused_update_changes_nothing(bad):
    stream = fm.Evaluator(["f1", "roc_auc", "log_loss"]).update(**DATA)
    before = stream.result()
    with pytest.raises(ValueError):
        stream.update(**bad)
    assert stream.result() == before and stream.n_rows == 200


def test_an_interrupted_update_changes_nothing(monkeypatch):
    stream = fm.Evaluator(["f1", "roc_auc", "log_loss"]).update(**DATA)
    before = stream.result()

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Sums, "merge", interrupt)
    with pytest.raises(KeyboardInterrupt):
        stream.update(**take(DATA, slice(50)))
    assert stream.result() == before


@pytest.mark.parametrize("n", [100, 200_000])
def test_a_stream_does_not_keep_the_callers_buffers(n):
    given = columns("queries", n, weighted=True)
    names = ["roc_auc", "ndcg@3", "f1"]
    expected = fm.evaluate(names, **given)
    stream = fm.Evaluator(names).update(**given)
    for column in given.values():
        column[:] = 1
    assert stream.result().to_dict() == approx(expected.to_dict(), rel=1e-12)
    stream.reset()
    assert stream.n_rows == 0


def test_a_split_query_is_refused():
    stream = fm.Evaluator("ndcg")
    for query in range(20):
        stream.update([1, 0], y_score=[2, 1], query=[f"q{query}"] * 2)
    with pytest.raises(ValueError, match="'q3' is split"):
        stream.update([1], y_score=[0], query=["q3"])


def test_threads_can_share_an_evaluator():
    stream = fm.Evaluator("confusion_matrix")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: stream.update(Y, y_pred=P), range(200)))
    assert_array_equal(stream.result()["confusion_matrix"], 200 * sk.confusion_matrix(Y, P))


def test_a_pickle_of_another_version_is_refused(monkeypatch):
    pickled = pickle.dumps(fm.Evaluator("f1"))
    monkeypatch.setattr(streaming, "VERSION", "99")
    with pytest.raises(ValueError, match="pickled by fastmetrics"):
        pickle.loads(pickled)


@pytest.mark.parametrize(
    "splitter",
    [
        ms.KFold(4),
        ms.StratifiedKFold(3, shuffle=True, random_state=1),
        ms.GroupKFold(3),
        ms.TimeSeriesSplit(3),
        ms.ShuffleSplit(3, random_state=0),
    ],
)
def test_folds_from_splitters(splitter):
    groups = np.arange(200) % 9 if isinstance(splitter, ms.GroupKFold) else None
    expected = [sk.roc_auc_score(Y[test], S[test]) for _, test in splitter.split(Y, Y, groups)]
    for folds in (splitter, splitter.split(Y, Y, groups)):
        found = fm.score_folds("roc_auc", Y, y_score=S, folds=folds, groups=groups)
        assert_allclose(found.scores["roc_auc"], expected)
    assert found.mean["roc_auc"] == approx(np.mean(expected))
    assert found.std["roc_auc"] == approx(np.std(expected, ddof=1))
    assert found.sem["roc_auc"] == approx(np.std(expected, ddof=1) / np.sqrt(len(expected)))


def test_rows_in_no_fold_need_no_prediction():
    scores = np.where(np.arange(200) < 50, np.nan, S)
    assert (
        len(fm.score_folds("roc_auc", Y, y_score=scores, folds=ms.TimeSeriesSplit(3)).scores["roc_auc"]) == 3
    )


def test_repeated_folds_take_predictions_per_repeat():
    splitter, sets = ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), np.array([S, S[::-1]])
    expected = [
        sk.roc_auc_score(Y[test], sets[i // 3, test]) for i, (_, test) in enumerate(splitter.split(Y))
    ]
    assert_allclose(fm.score_folds("roc_auc", Y, y_score=sets, folds=splitter).scores["roc_auc"], expected)
    with pytest.raises(ValueError, match="2 sets of predictions"):
        fm.score_folds("roc_auc", Y, y_score=S, folds=splitter)


@pytest.mark.parametrize(
    "folds",
    [
        ms.KFold(3, shuffle=True),
        ms.ShuffleSplit(random_state=np.random.RandomState(0)),
        ms.RepeatedKFold(),
        [[0, 200]],
        [[-1]],
        5,
    ],
)
def test_folds_that_cannot_be_rebuilt_are_refused(folds):
    with pytest.raises(ValueError, match=r"random_state|row numbers|held out"):
        fm.score_folds("f1", Y, y_pred=P, folds=folds)


@pytest.fixture
def deferring(monkeypatch):
    """Makes small states behave as large ones do, with later batches held apart."""
    monkeypatch.setattr("fastmetrics.evaluation.levels._ALWAYS_MERGED", 0)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("limit", [None, 1])
@pytest.mark.parametrize("form", ["binary", "multiclass", "real"])
def test_batches_held_apart_give_the_same(form, limit, deferring):
    names = {
        "binary": ["f1", "roc_auc", "log_loss", "confusion_matrix", "adjusted_rand_score"],
        "multiclass": ["f1_macro", "roc_auc_ovr", "log_loss"],
        "real": ["r2", "max_error", "mean_squared_error"],
    }[form]
    given = {**columns(form, 20_000), "by": np.random.default_rng(1).integers(0, 700, 20_000)}
    stream, most = fm.Evaluator(names, memory_limit=limit), 0
    for rows in np.split(np.arange(20_000), [3000, 3001, 3001, *range(3050, 20_000, 150)]):
        stream = stream.update(**take(given, rows))
        most = max(most, len(stream._seen.levels))
    assert most > 2 and stream.n_rows == 20_000
    expected = fm.evaluate(names, **given)
    for found in (stream.result(), fm.Evaluator(names).merge(pickle.loads(pickle.dumps(stream))).result()):
        assert_array_equal(found.groups, expected.groups)
        for name in names:
            assert_allclose(found[name], expected[name], rtol=1e-10, atol=1e-13, err_msg=name)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "good", "bad", "message"),
    [
        ("f1", {"y_pred": ["b"]}, {"y_true": ["c"], "y_pred": ["c"]}, "more than two"),
        ("roc_auc", {"y_score": [0.5]}, {"y_true": ["c"], "y_score": [0.5]}, "more than two"),
        ("accuracy", {"y_pred": ["b"]}, {"y_true": [1], "y_pred": [1]}, "mix strings and numbers"),
        ("accuracy", {"y_pred": ["b"]}, {"y_pred": ["b"], "by": [["x"], ["y"]]}, "keys of by mix"),
        ("accuracy", {"y_pred": ["b"]}, {"y_pred": ["b"], "by": None}, "alike"),
        ("accuracy", {"y_pred": ["b"]}, {"y_true": [[0, 1]], "y_pred": [[0, 1]]}, "number of columns"),
    ],
)
def test_a_batch_held_apart_is_refused_at_once(name, good, bad, message, deferring):
    stream = fm.Evaluator(name, pos_label="a")
    for label, n in (("a", 64), ("b", 8), ("a", 1)):
        outputs = {key: [label if key == "y_pred" else 0.5] * n for key in good}
        stream.update([label] * n, by=[["x"] * n, list(range(n))], **outputs)
    assert len(stream._seen.levels) == 3
    with pytest.raises(ValueError, match=message):
        stream.update(**{"y_true": ["b"], "by": [["x"], [0]], **bad})
    assert stream.result().n_rows == 73


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize(
    ("keys", "other"),
    [
        (np.arange(9).astype("M8[D]"), [20250101]),
        (np.arange(9).astype("m8[D]"), np.array([1], "m8[M]")),
        (pd.period_range("2020", periods=9, freq="h"), pd.period_range("2020", periods=1, freq="D")),
        ([datetime(2020, 1, day) for day in range(1, 10)], [datetime(2020, 1, 1, tzinfo=UTC)]),
    ],
)
def test_keys_with_no_common_order_are_refused_at_once(keys, other, several, deferring):
    def by(column, first):
        return {"a": [first] * len(column), "b": column} if several else column

    stream = fm.Evaluator("mean").update(np.ones(9), by=by(keys, 0))
    with pytest.raises(ValueError, match="keys of by mix"):
        stream.update([1], by=by(other, 1))
    assert stream.result().n_rows == 9


def test_a_stream_refuses_by_columns_in_another_order():
    stream = fm.Evaluator("accuracy").update([1], [1], by={"a": ["x"], "b": ["u"]})
    with pytest.raises(ValueError, match="in one order"):
        stream.update([1], [0], by={"b": ["u"], "a": ["x"]})
    assert stream.result().groups.tolist() == [("x", "u")]


def test_score_columns_by_name_with_folds_that_leave_rows_out():
    p = np.linspace(0.1, 0.9, 12)
    data, folds = {"y": np.arange(12) % 2, "no": 1 - p, "yes": p}, [[[0, 1], [4, 5]], [[0, 1], [8, 9]]]
    found = fm.score_folds("log_loss", "y", y_score=["no", "yes"], folds=folds, data=data)
    assert_allclose(found.scores["log_loss"], [fm.log_loss([0, 1], p[test]) for _, test in folds])
    difference = fm.compare("log_loss", "y", ["no", "yes"], ["yes", "no"], data=data).difference
    assert_allclose(difference, fm.log_loss(data["y"], p) - fm.log_loss(data["y"], 1 - p))
    p[9] = np.nan
    with pytest.raises(ValueError, match="NaN at row 9"):
        fm.score_folds("log_loss", "y", y_score="yes", folds=folds, data=data)
