"""The paths that only large inputs take, against NumPy and exact arithmetic."""

import math

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

import fastmetrics as fm
from fastmetrics._kernels import elementary
from fastmetrics._ordering.dictionary import factorize_texts, numbered
from fastmetrics._ordering.grouping import factorize, group_rows
from fastmetrics._ordering.ranges import sort_each
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.jit import kernel
from fastmetrics._runtime.types import frozen
from tests import oracles

pytestmark = pytest.mark.kernels
N = 300_001
INT64 = np.iinfo(np.int64)

KEYS = {
    "spread": lambda rng, n: rng.integers(INT64.min, INT64.max, n),
    "few": lambda rng, n: rng.choice([INT64.min, -1, 0, 1, 10**12, INT64.max], n),
    "repeated": lambda rng, n: rng.integers(INT64.min, INT64.max, n // 7 + 1)[rng.integers(0, n // 7 + 1, n)],
    "dense": lambda rng, n: rng.integers(-500, 500, n),
    "geometric": lambda rng, n: 1 << rng.integers(0, 62, n) | rng.integers(0, 4, n),
    "heavy": lambda rng, n: np.where(rng.random(n) < 0.7, 12345, rng.integers(0, 10**6, n)),
    "sorted": lambda rng, n: np.arange(n) // 3,
    "constant": lambda rng, n: np.full(n, -7),
}

SCORES = {
    "probabilities": lambda z: 1 / (1 + np.exp(-z)),
    "logits": lambda z: z,
    "negative": lambda z: -np.exp(-z),
    "float32": lambda z: z.astype(np.float32),
    "float16": lambda z: z.astype(np.float16),
    "tied": lambda z: z.round(1),
    "partly tied": lambda z: z.round(4),
    "constant": lambda z: np.zeros_like(z),
    "sorted": np.sort,
    "crowded": lambda z: 0.5 + z * 1e-13,
    "saturated": lambda z: 1 / (1 + np.exp(-30 * z)),
    "mostly zero": lambda z: np.maximum(z - 1, 0),
    "extreme": lambda z: np.sign(z) * np.exp(np.clip(z * 300, -740, 700)),
    "integers": lambda z: (z * 1e17).astype(np.int64),
    "big-endian": lambda z: z.astype(">f8"),
    "strided": lambda z: np.repeat(z, 2)[::2],
}


@given(st.sampled_from(list(KEYS)), st.lists(st.integers(0, 3000), min_size=1, max_size=4), st.integers(0, 1))
def test_sort_is_stable(kind, sizes, tag):
    edges = np.cumsum([0, *sizes])
    keys = KEYS[kind](np.random.default_rng(edges[-1]), edges[-1])
    expected = np.lexsort((keys >> tag, np.repeat(np.arange(len(sizes)), sizes)))
    ordered, places = keys.copy(), np.arange(len(keys), dtype=np.uint32)
    sort_each(ordered, places, edges, tag=tag)
    assert_array_equal(places, expected)
    assert_array_equal(ordered, keys[expected])


@pytest.mark.parametrize("n", [5000, N])
@pytest.mark.parametrize("kind", KEYS)
def test_grouping(kind, n):
    keys = frozen(KEYS[kind](np.random.default_rng(0), n))
    distinct, codes, counts = np.unique(keys, return_inverse=True, return_counts=True)
    found, offsets, (rows,) = group_rows(keys, [frozen(np.arange(n))])
    assert_array_equal(found, distinct)
    assert_array_equal(np.diff(offsets), counts)
    assert_array_equal(rows, np.argsort(keys, kind="stable"))
    for ours, theirs in zip(factorize(keys), (distinct, codes), strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", SCORES)
def test_score_order(kind, weighted):
    rng = np.random.default_rng(1)
    y = rng.random(N) < 0.3
    scores = SCORES[kind](rng.normal(size=N) + y)
    weight = rng.integers(0, 4, N) / 4 if weighted else None
    distinct, rank = np.unique(scores, return_inverse=True)
    mass = np.ones(N) if weight is None else weight
    positives, negatives = np.bincount(rank, mass * y), np.bincount(rank, mass * ~y)
    kept = positives + negatives > 0
    positives, negatives = positives[kept][::-1], negatives[kept][::-1]
    tp, fp = positives.cumsum(), negatives.cumsum()
    assert fm.roc_auc_score(y, scores, sample_weight=weight) == approx(
        negatives @ (tp - positives / 2) / tp[-1] / fp[-1], rel=1e-12
    )
    assert fm.average_precision_score(y, scores, sample_weight=weight) == approx(
        positives @ (tp / (tp + fp)) / tp[-1], rel=1e-12
    )
    _, our_fp, _, our_tp, thresholds = fm.confusion_matrix_at_thresholds(y, scores, sample_weight=weight)
    assert_array_equal(thresholds, distinct[kept][::-1])
    assert_array_equal(our_tp, tp)
    assert_array_equal(our_fp, fp)


def test_auc_of_groups_of_very_different_sizes():
    rng = np.random.default_rng(2)
    by = np.where(rng.random(2 * N) < 0.6, 150, rng.integers(0, 300, 2 * N))
    y = rng.random(2 * N) < 0.5
    scores = (rng.normal(size=2 * N) + y).round(3)
    found = fm.evaluate("roc_auc", y, y_score=scores, by=by)["roc_auc"]
    for group in (0, 149, 150, 151, 299):
        assert found[group] == approx(sk.roc_auc_score(y[by == group], scores[by == group]), rel=1e-12)


LABELS = {
    "binary": lambda rng: rng.integers(0, 2, N),
    "bool": lambda rng: rng.random(N) < 0.5,
    "plus and minus": lambda rng: rng.choice(np.array([-1, 1], np.int8), N),
    "rare positive": lambda rng: (np.arange(N) == rng.integers(N)).astype(np.uint8),
    "late third class": lambda rng: np.append(rng.integers(0, 2, N - 1), 7),
    "late negative class": lambda rng: np.append(rng.integers(0, 50, N - 1), -3),
    "floats": lambda rng: rng.integers(0, 5, N).astype(np.float32),
    "hundreds": lambda rng: rng.integers(0, 700, N).astype(np.int16),
    "hashed": lambda rng: rng.choice(np.array([0, 10**15, 2**63 + 5], np.uint64), N),
    "strings": lambda rng: rng.choice(["cat", "dog", "émeu"], N),
    "objects": lambda rng: rng.choice(np.array(["cat", "dog", "emu"], object), N),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", LABELS)
def test_counts(kind, weighted):
    rng = np.random.default_rng(3)
    y, p = LABELS[kind](rng), LABELS[kind](rng)
    weight = rng.integers(0, 3, N) if weighted else None
    labels, codes = np.unique(np.concatenate([y, p]), return_inverse=True)
    expected = np.bincount(codes[:N] * len(labels) + codes[N:], weight, len(labels) ** 2).reshape(
        len(labels), -1
    )
    result = fm.evaluate("confusion_matrix", y, y_pred=p, sample_weight=weight)
    assert_array_equal(result["confusion_matrix"], expected)
    assert result.labels.tolist() == labels.tolist()
    f1 = 2 * expected.diagonal() / np.maximum(expected.sum(0) + expected.sum(1), 1)
    assert fm.f1_score(y, p, average="macro", sample_weight=weight, zero_division=0) == approx(
        f1.mean(), rel=1e-13
    )


def test_many_groups_times_many_classes():
    rng = np.random.default_rng(4)
    by, y = rng.integers(0, 50_000, N), rng.integers(0, 20_000, N)
    p = np.where(rng.random(N) < 0.5, y, 0)
    result = fm.evaluate(["accuracy", "f1_macro"], y, y_pred=p, by=by)
    assert_allclose(
        result["accuracy"], (np.bincount(by, y == p)[result.groups] / np.bincount(by)[result.groups])
    )
    rows = by == result.groups[7]
    assert result["f1_macro"][7] == approx(sk.f1_score(y[rows], p[rows], average="macro"))


@pytest.mark.parametrize("k", [1, 10, 11, 40, 1000, None])
@pytest.mark.parametrize("grades", ["small", "real", "large"])
def test_ndcg_of_ragged_shuffled_queries(k, grades):
    rng = np.random.default_rng(5)
    sizes = np.r_[np.arange(1, 140), 1000, 5000, 140_000]
    query = rng.permutation(np.repeat(rng.integers(INT64.min, INT64.max, len(sizes)), sizes))
    n = len(query)
    relevance = {
        "small": rng.integers(0, 5, n),
        "real": rng.random(n).round(2),
        "large": rng.integers(0, 10**4, n),
    }[grades]
    scores = np.where(query % 2, rng.normal(size=n), rng.normal(size=n).round(1))
    result = fm.evaluate(fm.metric("ndcg", k=k, label="ndcg"), relevance, y_score=scores, query=query)
    expected = [
        oracles.tie_averaged_ndcg(relevance[query == q], scores[query == q], k) for q in result.queries
    ]
    assert_allclose(result.per_query["ndcg"], expected, rtol=1e-11)
    assert result["ndcg"] == approx(np.mean(expected), rel=1e-12)


@kernel
def elementary_functions(x, y, out):
    for i in range(len(x)):
        out[0, i] = elementary.log(x[i])
        out[1, i] = elementary.log1p(x[i])
        out[2, i] = elementary.power(x[i], y[i])


def test_elementary_functions():
    rng = np.random.default_rng(6)
    x = np.r_[np.exp(rng.uniform(-744, 709, 10**5)), 1 + rng.normal(size=10**5) * 1e-3, 1.0, 5e-324]
    y = rng.uniform(-0.9, 0.9, len(x))
    out = np.empty((3, len(x)))
    elementary_functions(x, y, out)
    assert_allclose(out[0], np.log(x), rtol=1e-15)
    assert_allclose(out[1], np.log1p(x), rtol=1e-15)
    assert_allclose(out[2], x**y, rtol=3e-13)
    assert_allclose(out[2, 10**5 : -1], (x**y)[10**5 : -1], rtol=1e-15)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("column", ["y_true", "y_pred", "y_score", "sample_weight"])
@pytest.mark.parametrize("n", [50, N])
def test_the_first_bad_row_is_named(bad, column, n):
    rng = np.random.default_rng(7)
    given = {
        "y_true": rng.integers(0, 2, n) * 1.0,
        "y_pred": rng.integers(0, 2, n) * 1.0,
        "y_score": rng.random(n),
        "sample_weight": np.ones(n),
    }
    given[column][[n - 9, n - 2]] = bad
    of_scores = ["roc_auc", "average_precision", "log_loss", "hinge_loss", "ndcg@3"]
    of_predictions = ["f1", "confusion_matrix", "mean_squared_error", "max_error", "r2"]
    for name in {"y_score": of_scores, "y_pred": of_predictions}.get(column, of_scores + of_predictions):
        for by in (None, np.arange(n) % 3):
            with pytest.raises(ValueError, match=f"{column} contains .* at row {n - 9}"):
                fm.evaluate(name, query=np.arange(n) // 10, by=by, **given)


def test_results_do_not_depend_on_the_thread_count():
    rng = np.random.default_rng(8)
    n = 1_000_003
    y, s, query = rng.integers(0, 2, n), rng.random(n), rng.integers(0, 5000, n)
    given = {"y_pred": s > 0.5, "y_score": s, "query": query, "sample_weight": rng.random(5000)[query]}
    names = ["roc_auc", "average_precision", "log_loss", "f1", "r2", "mean_squared_error", "ndcg@10"]
    for by in (None, query % 7):
        results = []
        for threads in (1, 2, 64):
            with fm.num_threads(threads):
                results.append(np.array(list(fm.evaluate(names, y, by=by, **given).values())).tobytes())
        assert len(set(results)) == 1


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_parts", [2, 16, 17, 256, 257])
@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_interleaved_parts_are_sorted_apart(decimals, n_parts, weighted):
    rng = np.random.default_rng(0)
    y, part = rng.integers(0, 2, 300_000), rng.integers(0, n_parts, 300_000)
    score, weight = (y + rng.normal(size=len(y)) * (1 + part % 3)).round(decimals), rng.random(len(y))
    names = ["roc_auc", "average_precision"]
    found = fm.evaluate(names, y, y_score=score, by=part, sample_weight=weight if weighted else None)
    for name, theirs in zip(names, (sk.roc_auc_score, sk.average_precision_score), strict=True):
        for chosen in (0, n_parts - 1):
            rows = part == chosen
            expected = theirs(y[rows], score[rows], sample_weight=weight[rows] if weighted else None)
            assert found[name][chosen] == approx(expected, rel=1e-11)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("error", [1, 1e-2, 1e-10])
def test_log_loss_by_products_is_as_exact_as_by_logarithms(error, dtype):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 20_011)
    p = np.abs(y - error * rng.random(len(y))).astype(dtype)
    p[:40] = 1 - y[:40] if error == 1 else y[:40]
    epsilon = float(np.finfo(dtype).eps)
    own = np.clip(np.where(y, p.astype(float), 1 - p.astype(float)), epsilon, 1 - epsilon)
    assert fm.log_loss(y, p) == approx(-math.fsum(np.log(own)) / len(y), rel=1e-13, abs=0)
    for row in (5, len(y) - 1):
        with pytest.raises(ValueError, match=f"At row {row}"):
            fm.log_loss(y, np.where(np.arange(len(y)) == row, 1.5, p))


@pytest.mark.parametrize("length", [1, 2, 3, 15, 16, 17, 31, 32, 33, 200])
@pytest.mark.parametrize("n_grades", [2, 5, 32])
def test_ndcg_of_every_list_length(length, n_grades):
    rng = np.random.default_rng(0)
    grades, scores = rng.integers(0, n_grades, (50, length)), rng.random((50, length)).round(2)
    query, padding = np.arange(50).repeat(length), ((0, 0), (0, 1))
    for k in (1, 10, 20, None):
        expected = sk.ndcg_score(np.pad(grades, padding), np.pad(scores, padding, constant_values=-1), k=k)
        assert fm.grouped_ndcg_score(grades.ravel(), scores.ravel(), query=query, k=k) == approx(
            expected, rel=1e-12
        )
    for row in (0, 25 * length, 50 * length - 1):
        with pytest.raises(ValueError, match=f"NaN at row {row}"):
            fm.grouped_ndcg_score(
                grades.ravel(), np.where(np.arange(50 * length) == row, np.nan, 0.5), query=query
            )


@pytest.mark.parametrize("prefix", ["", "sixteen letters.", "x" * 33])
def test_strings_whose_hashes_collide_stay_apart(prefix):
    # Among so many, some twenty pairs share the 32 bits of hash that the table keeps.
    strings = [f"{prefix}{i:06}" for i in np.random.default_rng(0).integers(0, 10**6, 600_000).tolist()]
    distinct, codes = factorize_texts(Texts.of(strings))
    names = distinct.tolist()
    assert names == sorted(set(strings))
    assert [names[code] for code in codes.tolist()] == strings


@pytest.mark.parametrize("seed", range(20))
def test_strings_of_every_length_are_numbered(seed):
    rng = np.random.default_rng(seed)
    lengths = [*rng.integers(0, 42, 3000), 70_000, 70_000, seed]
    strings = ["".join(rng.choice(["\0", "a", "é"], length, p=[0.02, 0.96, 0.02])) for length in lengths]
    distinct, codes = numbered(Texts.of(strings))
    names = distinct.tolist()
    assert names == list(dict.fromkeys(strings))
    assert [names[code] for code in codes.tolist()] == strings


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [3, 40, 900])
def test_categories_that_are_out_of_order(n_classes, weighted):
    rng = np.random.default_rng(5)
    names = rng.permutation([f"class {i}" for i in range(n_classes + 1)])
    codes, group = rng.integers(0, n_classes, (2, N)), rng.integers(0, 2, N)
    weight = rng.integers(0, 3, N) if weighted else None
    y, p = (pd.Categorical.from_codes(column, names) for column in codes)
    rank = names.argsort().argsort()
    for name in ("confusion_matrix", fm.metric("recall", average=None)):
        found = fm.evaluate(name, y, y_pred=p, sample_weight=weight, by=group)
        expected = fm.evaluate(name, rank[codes[0]], y_pred=rank[codes[1]], sample_weight=weight, by=group)
        assert_array_equal(found[name], expected[name])
        assert found.labels.tolist() == sorted(names[:-1])


@pytest.mark.parametrize("n_strays", [0, 1, 5000])
@pytest.mark.parametrize("n_keys", [1, 30, 2000])
def test_wide_keys_that_a_sample_does_not_show(n_keys, n_strays):
    rng = np.random.default_rng(0)
    keys = rng.choice([0, *rng.integers(-(2**63), 2**63, n_keys - 1)], N)
    keys[rng.integers(0, N, n_strays)] = rng.integers(-(2**63), 2**63, n_strays)
    for ours, theirs in zip(factorize(frozen(keys)), np.unique(keys, return_inverse=True), strict=True):
        assert_array_equal(ours, theirs)


def test_more_combinations_of_keys_than_an_integer_holds():
    by = np.random.default_rng(0).integers(0, 10**6, (5, 20_000))
    result = fm.evaluate("mean", np.arange(40_000), by=list(np.tile(by, 2)))
    order = np.lexsort(by[::-1])
    assert result.groups.tolist() == list(map(tuple, by.T[order].tolist()))
    assert_array_equal(result["mean"], order + 10_000)
