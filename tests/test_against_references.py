"""Seeded random calls, against scikit-learn and against exact arithmetic."""

import warnings

import numpy as np
import pytest
import sklearn.metrics as sk
from hypothesis import assume, example, given, strategies as st
from numpy.testing import assert_allclose
from pytest import approx

import fastmetrics as fm
from tests import oracles

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore")]

WEIGHTS = st.sampled_from([0, 0.25, 1, 1, 3.5])
SCORES = st.sampled_from([-1.5, -0.0, 0.0, 5e-324, 0.25, 0.5, 1.0]) | st.floats(-1e300, 1e300)
PROBABILITIES = st.sampled_from([0.0, 0.5, 1.0]) | st.floats(0, 1)
REALS = st.integers(-8000, 8000).map(lambda x: x / 8)
ALPHABETS = st.sampled_from(
    [[0, 1], [-1, 1], [False, True], [0, 1, 2], [3, 10**6, -5, 8], ["a", "b"], ["b", "a", "cc"]]
)


@st.composite
def rows(draw, *elements, min_size=1):
    """A column for each kind of element, then weights or None."""
    *columns, weight = map(
        list, zip(*draw(st.lists(st.tuples(*elements, WEIGHTS), min_size=min_size, max_size=25)), strict=True)
    )
    return *columns, weight if draw(st.booleans()) else None


@st.composite
def labelled(draw):
    alphabet = draw(ALPHABETS)
    labels = draw(st.none() | st.lists(st.sampled_from(alphabet), min_size=1, unique=True))
    return (
        *draw(rows(st.sampled_from(alphabet), st.sampled_from(alphabet))),
        labels,
        draw(st.sampled_from(alphabet)),
    )


def outcome(function, *args, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = function(*args, **options)
        except (ValueError, ZeroDivisionError) as error:
            return ValueError if isinstance(error, ValueError) else ZeroDivisionError, None
    return value, any(issubclass(w.category, fm.UndefinedMetricWarning) for w in caught)


def assert_like_sklearn(name, *args, **options):
    (ours, we_warned), (theirs, they_warned) = (outcome(getattr(m, name), *args, **options) for m in (fm, sk))
    if isinstance(theirs, type) or isinstance(ours, type):
        assert ours is theirs
        return
    assert we_warned == they_warned
    assert type(ours) is type(theirs) or (isinstance(ours, float) and isinstance(theirs, float | int))
    for a, b in zip(*((x if isinstance(x, tuple) else (x,)) for x in (ours, theirs)), strict=True):
        assert np.shape(a) == np.shape(b)
        if b is not None:
            assert_allclose(a, b, rtol=1e-12, atol=1e-12)


@given(labelled(), st.sampled_from([None, "true", "pred", "all"]))
def test_confusion_matrix(case, normalize):
    y, p, weight, labels, _ = case
    assert_like_sklearn("confusion_matrix", y, p, labels=labels, sample_weight=weight, normalize=normalize)
    assert_like_sklearn("accuracy_score", y, p, sample_weight=weight, normalize=normalize is None)


@given(
    labelled(),
    st.sampled_from(["binary", "micro", "macro", "weighted", None]),
    st.sampled_from(["warn", 0, 1, np.nan]),
)
def test_rates(case, average, zero_division):
    y, p, weight, labels, pos_label = case
    options = {
        "labels": labels,
        "average": average,
        "sample_weight": weight,
        "zero_division": zero_division,
        "pos_label": pos_label,
    }
    for name in ("precision_score", "recall_score", "f1_score", "jaccard_score"):
        assert_like_sklearn(name, y, p, **options)
    assert_like_sklearn("fbeta_score", y, p, beta=0.5, **options)


@given(labelled(), st.sampled_from([None, "linear", "quadratic"]))
def test_agreement(case, weights):
    y, p, weight, labels, _ = case
    assert_like_sklearn("cohen_kappa_score", y, p, labels=labels, weights=weights, sample_weight=weight)
    for name in ("matthews_corrcoef", "balanced_accuracy_score", "hamming_loss", "zero_one_loss"):
        assert_like_sklearn(name, y, p, sample_weight=weight)


@given(rows(st.integers(0, 1), SCORES), st.booleans(), st.sampled_from([None, 0.3, 0.5]))
@example(([0, 1], [-1.5, -1.5], [0, 0.25]), False, None)
@example(([0, 1, 1, 0], [1.0, 2.0, 3.0, 4.0], [1, 0, 0, 1]), True, None)
def test_curves(case, drop, max_fpr):
    y, s, weight = case
    for name in ("roc_curve", "precision_recall_curve", "det_curve"):
        assert_like_sklearn(name, y, s, sample_weight=weight, drop_intermediate=drop)
    assert_like_sklearn("confusion_matrix_at_thresholds", y, s, sample_weight=weight)
    assert_like_sklearn("average_precision_score", y, s, sample_weight=weight)
    assume(weight is None or len({label for label, w in zip(y, weight, strict=True) if w}) == 2)
    assert_like_sklearn("roc_auc_score", y, s, sample_weight=weight, max_fpr=max_fpr)


@given(rows(st.integers(0, 1), SCORES, min_size=2))
def test_areas_exactly(case):
    y, s, weight = case
    mass = weight or [1] * len(y)
    assume(any(label and w for label, w in zip(y, mass, strict=True)))
    assert fm.roc_auc_score(y, s, sample_weight=weight) == approx(
        oracles.exact_auc(y, s, mass), rel=1e-14, nan_ok=True
    )
    assert fm.average_precision_score(y, s, sample_weight=weight) == approx(
        oracles.exact_average_precision(y, s, mass), rel=1e-14
    )


@given(
    rows(st.sampled_from(["no", "yes"]), PROBABILITIES), st.sampled_from([None, ["no", "yes"]]), st.booleans()
)
def test_probabilities(case, labels, two_columns):
    y, p, weight = case
    p = [[1 - x, x] for x in p] if two_columns else p
    assert_like_sklearn("log_loss", y, p, sample_weight=weight, labels=labels)
    assert_like_sklearn("brier_score_loss", y, p, sample_weight=weight, labels=labels, pos_label="yes")


@given(rows(REALS, REALS))
def test_regression(case):
    true, pred, weight = case
    for name in (
        "mean_squared_error",
        "mean_absolute_error",
        "mean_absolute_percentage_error",
        "mean_squared_log_error",
        "mean_pinball_loss",
    ):
        assert_like_sklearn(name, true, pred, sample_weight=weight)


@given(rows(REALS, REALS, min_size=2), st.sampled_from([0, 0.1, 1e12]))
def test_r2_exactly(case, offset):
    true, pred, weight = case
    assume(weight is None or any(weight))
    true, pred = [x + offset for x in true], [x + offset for x in pred]
    assert fm.r2_score(true, pred, sample_weight=weight) == approx(
        oracles.exact_r2(true, pred, weight or [1] * len(true)), rel=1e-12, abs=1e-12
    )


@given(st.integers(2, 40), st.integers(0, 99), st.sampled_from([None, 1, 3, 50]))
def test_ndcg_of_a_matrix(width, seed, k):
    rng = np.random.default_rng(seed)
    relevance, scores = rng.integers(0, 4, (5, width)) / (1 + seed % 2), rng.integers(-3, 9, (5, width))
    assert_like_sklearn("ndcg_score", relevance, scores, k=k, sample_weight=rng.random(5))
    assert_like_sklearn("dcg_score", relevance - 1, scores, k=k, log_base=10)


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=9),
    st.sampled_from([None, 1, 2]),
)
def test_grouped_ndcg_is_the_mean_over_tie_orders(table, k):
    query, grades, scores = zip(*table, strict=True)
    each = [zip(*[row[1:] for row in table if row[0] == q], strict=True) for q in set(query)]
    expected = np.mean([oracles.mean_over_tie_orders("ndcg", *columns, k) for columns in each])
    assert fm.grouped_ndcg_score(grades, scores, query=query, k=k) == approx(expected, rel=1e-12)
