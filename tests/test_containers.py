"""The same values give the same answer in every container, and nulls are refused or dropped."""

import functools
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn.metrics as sk
from numpy.testing import assert_allclose, assert_array_equal

import fastmetrics as fm
from fastmetrics._inputs.containers import read
from fastmetrics._runtime.chunks import Chunks
from tests.cases import ALL_CASES, columns, spec


def chunked(values):
    return pa.chunked_array([values[:7], values[7:]])


ANY = {
    "list": np.ndarray.tolist,
    "tuple": lambda x: tuple(x.tolist()),
    "objects": lambda x: x.astype(object),
    "strided": lambda x: np.stack([x, x], axis=1)[:, 0],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "pandas": lambda x: pd.Series(x, index=np.arange(len(x))[::-1]),
    "pandas frame": lambda x: pd.DataFrame({"a": x}),
    "pandas index": pd.Index,
    "pandas nullable": lambda x: pd.Series(x).convert_dtypes(),
    "pandas arrow": lambda x: pd.Series(x).convert_dtypes(dtype_backend="pyarrow"),
    "pandas categorical": lambda x: pd.Series(pd.Categorical(x, np.unique(x)[::-1])),
    "polars": pl.Series,
    "polars frame": lambda x: pl.DataFrame({"a": x}),
    "arrow": pa.array,
    "arrow slice": lambda x: pa.array(np.concatenate([x[:3], x]))[3:],
    "arrow chunks": chunked,
    "arrow dictionary": lambda x: chunked(x).dictionary_encode(),
}
TEXT = {
    "StringDType": lambda x: x.astype(np.dtypes.StringDType()),
    "polars categorical": lambda x: pl.Series(x).cast(pl.Categorical),
    "polars enum": lambda x: pl.Series(x).cast(pl.Enum(["unused", *np.unique(x)[::-1]])),
    "arrow string view": lambda x: pa.array(x.tolist(), pa.string_view()),
    "arrow large string": lambda x: pa.array(x.tolist(), pa.large_string()),
}
NAMES = {"int": [-3, 0, 2**40], "bool": [False, True], "float": [1.0, 2.0, 5.0], "text": ["b", "é", "a b"]}


@pytest.mark.parametrize("n", [40, 150_000])
@pytest.mark.parametrize(
    ("kind", "container"), [*((k, c) for k in NAMES for c in ANY), *(("text", c) for c in TEXT)]
)
def test_labels(kind, container, n):
    codes = np.random.default_rng(0).integers(0, len(NAMES[kind]), (2, n))
    true, pred = np.sort(NAMES[kind])[codes]
    wrap = {**ANY, **TEXT}[container]
    expected = np.bincount(codes[0] * len(NAMES[kind]) + codes[1])
    assert_array_equal(fm.confusion_matrix(wrap(true), wrap(pred)).ravel(), expected)
    assert_array_equal(fm.confusion_matrix(wrap(true), pred).ravel(), expected)
    assert_array_equal(fm.evaluate("accuracy", true, y_pred=pred, by=wrap(true)).groups, np.unique(true))


@pytest.mark.parametrize("container", ANY)
def test_numbers(container):
    rng = np.random.default_rng(0)
    y, score = rng.integers(0, 2, 5000), rng.random(5000).round(2)
    wrap = ANY[container]
    assert_allclose(fm.roc_auc_score(wrap(y), wrap(score)), sk.roc_auc_score(y, score), rtol=1e-12)
    assert_allclose(fm.r2_score(wrap(y), wrap(score)), sk.r2_score(y, score), rtol=1e-12)


def test_memory_that_fits_is_not_copied(tmp_path):
    values = np.memmap(tmp_path / "scores", float, "w+", shape=1000)
    for column in (
        values,
        pd.Series(values, copy=False),
        pl.Series(np.asarray(values)),
        pa.array(np.asarray(values)),
    ):
        assert np.shares_memory(read(column, "y_score"), values)


def test_tensors():
    torch = pytest.importorskip("torch")
    scores = torch.tensor([0.1, 0.4, 0.35, 0.8], requires_grad=True)
    for given in (scores, scores.bfloat16(), scores.half()):
        assert fm.roc_auc_score(torch.tensor([0, 0, 1, 1]), given) == 0.75


@pytest.mark.parametrize("sparse", [scipy.sparse.csr_array, scipy.sparse.coo_matrix, scipy.sparse.csc_array])
def test_sparse_indicators(sparse):
    true, pred = np.random.default_rng(0).integers(0, 2, (2, 50, 6))
    for average in ("macro", "samples"):
        options = {"average": average, "zero_division": 0}
        assert_allclose(
            fm.f1_score(sparse(true), sparse(pred), **options), sk.f1_score(true, pred, **options)
        )


WITH_NULLS = [
    list,
    pa.array,
    pl.Series,
    pd.array,
    pd.Categorical,
    lambda x: np.array(x, object),
    lambda x: pa.array(x).dictionary_encode(),
]


@pytest.mark.parametrize("values", [[1, 0, None, 1], ["a", "b", None, "a"], [True, False, None, True]])
@pytest.mark.parametrize("wrap", WITH_NULLS)
def test_nulls(wrap, values):
    pred = [values[0]] * 4
    with pytest.raises(ValueError, match="y_true has a missing value at row 2"):
        fm.accuracy_score(wrap(values), pred)
    result = fm.evaluate("accuracy", wrap(values), y_pred=pred, nan_policy="omit")
    assert (result["accuracy"], result.n_omitted, result.n_rows) == (2 / 3, 1, 3)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_column_names_and_several_keys(frame):
    data = frame(
        {
            "y": [0, 1, 1, 0, 1, 1],
            "p": [0.25, 0.5, None, 0.5, 0.75, 1.0],
            "land": ["se", "se", "se", "de", "de", "de"],
            "year": [2, 2, 2, 1, 1, 3],
        }
    )
    result = fm.evaluate(
        "mean_absolute_error", "y", y_pred="p", by=["land", "year"], data=data, nan_policy="omit"
    )
    assert result.groups.tolist() == [("de", 1), ("de", 3), ("se", 2)]
    assert result["mean_absolute_error"].tolist() == [0.375, 0, 0.375]
    assert result.to_pandas().loc[("de", 3)].item() == 0
    assert result.to_polars().columns == ["land", "year", "mean_absolute_error"]
    with pytest.raises(ValueError, match="'q' is not a column"):
        fm.evaluate("r2", "y", y_pred="q", data=data)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", ["binary", "queries", "real"])
def test_every_metric_reads_chunks_in_place(form, monkeypatch):
    monkeypatch.setattr("fastmetrics._runtime.chunks._MIN_ROWS", 0)
    monkeypatch.setattr("fastmetrics._runtime.chunks._MIN_CHUNK", 0)
    given = columns(form, 6000)
    cut = {name: pa.chunked_array(np.split(column, [0, 7, 7, 4100])) for name, column in given.items()}
    assert isinstance(read(cut["y_true"], "y_true", chunks=True), Chunks)
    for metric in (spec(name) for name, its_form in ALL_CASES if its_form == form):
        for more in ({"baseline": True}, {"by": np.arange(6000) // 600 % 3}):
            found, expected = (fm.evaluate(metric, **rows, **more) for rows in (cut, given))
            assert_allclose(found[metric], expected[metric], rtol=1e-12, err_msg=metric.name)
            assert found.baseline.keys() == expected.baseline.keys()
        stream = fm.Evaluator(metric).update(**cut)
        assert_allclose(stream.result()[metric], fm.evaluate(metric, **given)[metric], rtol=1e-12)


@pytest.mark.parametrize(
    "wrap", [pa.chunked_array, lambda some: pl.concat(map(pl.Series, some), rechunk=False)]
)
def test_functions_on_long_chunks(wrap):
    rng = np.random.default_rng(0)
    y, score = rng.integers(0, 2, 400_000), rng.random(400_000).round(3)

    def cut(column, edges=(50_000, 333_333)):
        return wrap(np.split(column, edges))

    for function in (
        fm.log_loss,
        fm.r2_score,
        fm.mean_absolute_error,
        fm.median_absolute_error,
        fm.roc_auc_score,
    ):
        assert_allclose(function(cut(y), cut(score, [200_001])), function(y, score), rtol=1e-12)
        broken = np.where(np.arange(400_000) == 333_334, np.nan, score)
        with pytest.raises(ValueError, match="NaN at row 333334"):
            function(cut(y), cut(broken))
    for function in (
        fm.roc_curve,
        fm.calibration_table,
        functools.partial(fm.calibration_table, strategy="quantile"),
    ):
        assert_allclose(function(cut(y), cut(score)), function(y, score))
    assert_allclose(
        *(fm.metric_at_thresholds(*pair, fm.f1_score) for pair in ((cut(y), cut(score)), (y, score)))
    )
    for dtype in (np.int8, np.uint16, np.int64, np.float32):
        true, pred = rng.integers(0, 5, (2, 400_000)).astype(dtype)
        assert_array_equal(fm.confusion_matrix(cut(true), cut(pred)), sk.confusion_matrix(true, pred))
        assert fm.rand_score(cut(true), cut(pred)) == fm.rand_score(true, pred)


@pytest.mark.parametrize("odd", ["", "é", "a\0", "x" * 300])
def test_many_category_names(odd):
    names = [*(f"class {i}" for i in range(300)), odd, "a"]
    true, pred = np.random.default_rng(0).integers(0, len(names), (2, 9000))
    ranks = np.argsort(sorted(range(len(names)), key=names.__getitem__))
    for wrap in (
        lambda c: pd.Categorical.from_codes(c, names),
        lambda c: pl.Series(names).gather(c).cast(pl.Enum(names)),
        lambda c: pa.DictionaryArray.from_arrays(c, names),
    ):
        result = fm.evaluate("confusion_matrix", wrap(true), y_pred=wrap(pred))
        assert result.labels.tolist() == sorted(names)
        assert_array_equal(result["confusion_matrix"], sk.confusion_matrix(ranks[true], ranks[pred]))


def test_both_zeros_are_one_key_of_a_dictionary():
    keys = pa.array([0.0, -0.0, 1.0]).dictionary_encode()
    assert fm.evaluate("accuracy", [1, 1, 1], y_pred=[1, 0, 1], by=keys)["accuracy"].tolist() == [0.5, 1]


def test_a_lazy_frame_is_refused_in_our_words():
    with pytest.raises(TypeError, match=r"collect\(\)"):
        fm.evaluate("accuracy", "y", y_pred="y", data=pl.LazyFrame({"y": [1]}))


@pytest.mark.parametrize("many", [50, 3000, 30_000])
@pytest.mark.parametrize("widest", [1, 19])
@pytest.mark.parametrize(
    "container", ["list", "numpy", "pandas", "polars", "arrow chunks", "arrow dictionary"]
)
def test_many_distinct_strings(container, widest, many):
    rng = np.random.default_rng(0)
    names = np.array([f"{'é' * (i % 3)}u {'x' * (i % widest)}{i}" for i in range(many)])
    codes, value = np.append(rng.integers(0, many, 230_000), np.zeros(70_000, int)), rng.random(300_000)
    result = fm.evaluate("mean", value, by={"numpy": np.asarray, **ANY}[container](names[codes]))
    expected = pd.Series(value).groupby(names[codes]).mean()
    assert result.groups.tolist() == sorted(set(names[codes].tolist()))
    assert_allclose(result["mean"], expected[result.groups])


def test_polars_strings_need_no_arrow(monkeypatch):
    monkeypatch.delitem(sys.modules, "pyarrow")
    words = pl.Series(["é", "", None, "a"] * 5000)
    result = fm.evaluate("accuracy", words, y_pred=words, by=words, nan_policy="omit")
    assert (result.groups.tolist(), result.n_omitted) == (["", "a", "é"], 5000)


@pytest.mark.parametrize(
    "names", [["b", None, "a", "b"], [2, None, 1, 2], [2, 3, 1, 2], [2.5, 3.5, 1.5, 2.5]]
)
def test_a_dictionary_may_repeat_names_or_hold_nulls(names):
    keys = pa.DictionaryArray.from_arrays(pa.array([0, 3, 2, None], pa.uint8()), names)
    result = fm.evaluate("mean", [1, 3, 5, 7], by=keys, nan_policy="omit")
    assert (result.groups.tolist(), result["mean"].tolist()) == ([names[2], names[0]], [5, 2])


@pytest.mark.parametrize("shared", [False, True])
def test_polars_strings_of_all_lengths_in_several_chunks(shared):
    names = np.array(["x" * length + end for length in range(40) for end in ("", "a", "b")])
    codes = np.random.default_rng(0).integers(0, len(names), 200_000)
    halves = [
        pl.Series(names).gather(half) if shared else pl.Series(names[half]) for half in np.split(codes, 2)
    ]
    result = fm.evaluate("mean", codes[3:], by=pl.concat(halves, rechunk=False)[3:])
    assert_array_equal(result.groups, np.sort(names))
    assert_array_equal(result["mean"], np.argsort(names))


@pytest.mark.kernels
def test_more_distinct_strings_than_the_cache_holds():
    codes = np.random.default_rng(0).integers(0, 200_000, 600_000)
    result = fm.evaluate("mean", codes, by=pl.Series(codes).cast(str).str.zfill(20))
    assert_array_equal(result["mean"], np.unique(codes))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("container", ["strided", "reversed"])
def test_long_strided_targets(container, dtype):
    true, pred = np.random.default_rng(0).integers(1, 99, (2, 9000))
    given = [ANY[container](column.astype(dtype)) for column in (true, pred)]
    for name in ("mean_squared_error", "mean_poisson_deviance", "max_error", "d2_absolute_error_score"):
        expected = getattr(sk, name)(true, pred)
        assert_allclose(getattr(fm, name)(*given), expected, rtol=1e-12)
        assert_allclose(
            fm.evaluate(name, given[0], y_pred=given[1], by=true * 0)[name], [expected], rtol=1e-12
        )


def test_a_stream_merges_many_string_keys():
    rng = np.random.default_rng(0)
    keys = np.char.add("é", rng.integers(0, 10 ** rng.integers(3, 6, 40_000)).astype(str))
    value, stream = rng.random(len(keys)), fm.Evaluator("mean")
    for rows in (np.arange(20_000), np.flatnonzero(np.char.str_len(keys) < 6), np.arange(40_000)):
        stream.update(value[rows], by=keys[rows].tolist())
    rows = np.r_[:20_000, np.flatnonzero(np.char.str_len(keys) < 6), :40_000]
    expected, result = pd.Series(value[rows]).groupby(keys[rows]).mean(), stream.result()
    assert result.groups.tolist() == expected.index.tolist()
    assert_allclose(result["mean"], expected)


@pytest.mark.parametrize("convert", [pa.array, pl.Series, pd.Series])
def test_long_decimal_ids_stay_distinct(convert):
    ids = [Decimal(1234567890123456789 + i) for i in (0, 0, 1, 1)]
    result = fm.evaluate("mrr", [1, 0, 0, 1], y_score=[0.9, 0.1, 0.8, 0.2], query=convert(ids))
    assert (result["mrr"], result.queries.tolist()) == (0.75, ids[::2])


def test_times_keep_their_zone_and_the_hour_that_repeats():
    hours = pd.Series(
        pd.date_range("2024-10-27", periods=5, freq="h", tz="Europe/Berlin")[[4, 3, 2, 1, 0, 0]]
    )
    stream = fm.Evaluator("mean", nan_policy="omit")
    for convert in (pa.array, pl.from_pandas, pd.Series):
        keys = convert(hours.where(np.arange(6) < 5))
        result = fm.evaluate("mean", np.arange(6), by=keys, nan_policy="omit")
        assert [key.isoformat() for key in result.groups] == [key.isoformat() for key in hours[4::-1]]
        assert result["mean"].tolist() == [4, 3, 2, 1, 0]
        stream.update(np.arange(6), by=keys)
    assert stream.result()["mean"].tolist() == [4, 3, 2, 1, 0]


@pytest.mark.parametrize("convert", [list, pa.array, pl.Series, pd.Series])
def test_a_column_of_score_lists_may_have_gaps(convert):
    given = {"y_true": [1, 0, 1], "y_score": convert([None, [0.75, 0.25], [0.25, 0.75]])}
    assert fm.log_loss([1, 0], pd.Series([[0, 1], [0.5, 0.5]])) == pytest.approx(np.log(2) / 2)
    assert fm.evaluate("log_loss", **given, nan_policy="omit")["log_loss"] == pytest.approx(-np.log(0.75))
    with pytest.raises(ValueError, match="y_score has a missing value at row 0"):
        fm.evaluate("log_loss", **given)


def test_zoned_times_keep_their_nanoseconds():
    times = pl.Series([1, 2, 1, 3]).cast(pl.Datetime("ns", "UTC"))
    for keys in (times, times.to_arrow()):
        assert fm.evaluate("mean", [1, 2, 3, 4], by=keys)["mean"].tolist() == [2, 2, 4]
