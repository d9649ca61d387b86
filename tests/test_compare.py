import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastmetrics as fm
from fastmetrics.metrics.catalog import REGISTRY
from tests.calibration import CASES, FEW_POSITIVES, TESTS, coverage, rejections
from tests.cases import ALL_CASES, columns, spec

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
Y, QUERY = RNG.integers(0, 2, 600), np.arange(600) // 10
A, B = Y + RNG.normal(size=(2, 600)) * [[1], [1.3]]


@pytest.mark.parametrize(
    ("name", "form"), [c for c in ALL_CASES if REGISTRY[c[0]].unit and c[0] != "confusion_matrix"]
)
def test_every_metric_can_be_compared(name, form):
    given, metric, field = columns(form, 120), spec(name), REGISTRY[name].input
    a = given.get(field, given["y_pred"])
    b, shared = np.roll(a, 1, axis=0), {"query": given.get("query")}
    scores = [fm.evaluate(metric, given["y_true"], **{field: x}, **shared)[name] for x in (a, b)]
    found, reverse = (
        fm.compare(metric, given["y_true"], *x, n_resamples=50, **shared) for x in ((a, b), (b, a))
    )
    assert_allclose(found.difference, scores[0] - scores[1], atol=1e-12)
    assert_allclose([-reverse.ci[1], reverse.pvalue], [found.ci[0], found.pvalue], atol=1e-9)
    same = fm.compare(metric, given["y_true"], a, a, n_resamples=50, **shared)
    assert (same.difference, same.pvalue) == (0, 1)


@pytest.mark.parametrize("name", ["accuracy", "error_rate"])
def test_mcnemar_is_the_exact_binomial_test(name):
    a, b = A > 0.5, B > 0.5
    only_a, only_b = np.sum((a == Y) & (b != Y)), np.sum((a != Y) & (b == Y))
    found = fm.compare(name, Y, a, b)
    assert found.method == "mcnemar"
    assert_allclose(found.pvalue, stats.binomtest(only_a, only_a + only_b).pvalue)
    assert found.ci[0] < found.difference < found.ci[1]


def test_means_get_the_paired_t_test():
    per_query = [fm.evaluate("ndcg@5", Y, y_score=s, query=QUERY).per_query["ndcg@5"] for s in (A, B)]
    for found, pair in (
        (fm.compare("ndcg@5", Y, A, B, query=QUERY), per_query),
        (fm.compare("mean", None, A, B), (A, B)),
        (
            fm.compare("mean", None, A, B, cluster=QUERY),
            (A.reshape(-1, 10).mean(1), B.reshape(-1, 10).mean(1)),
        ),
        (
            fm.compare("ndcg@5", Y, A, B, query=QUERY, cluster=QUERY // 2),
            np.reshape(per_query, (2, -1, 2)).mean(2),
        ),
    ):
        expected = stats.ttest_rel(*pair)
        assert found.method == "t"
        assert_allclose(
            [found.statistic, found.pvalue, *found.ci], [*expected, *expected.confidence_interval()]
        )


@pytest.mark.parametrize("name", ["mean", "f1", "r2", "ndcg"])
def test_randomisation_approaches_the_full_enumeration(name):
    y, query = Y[:8], None
    a, b = (A[:8] > 0.5, B[8:16] > 0.5) if name == "f1" else (A[:8], B[8:16])
    if name == "ndcg":
        y, a, b, query = Y[:80], A[:80], B[80:160], QUERY[:80]

    def gap(swap):
        swap = np.repeat(swap, len(y) // 8)
        one, other = (
            fm.evaluate(name, y, y_pred=x, y_score=x, query=query)[name]
            for x in (np.where(swap, b, a), np.where(swap, a, b))
        )
        return abs(one - other)

    gaps = np.array([gap(np.unpackbits(np.uint8(bits))) for bits in range(256)])
    found = fm.compare(name, y, a, b, query=query, method="randomization", n_resamples=20_000)
    assert_allclose(found.pvalue, np.mean(gaps >= gaps[0] - 1e-12), atol=0.012)


def test_methods_that_do_not_fit_are_refused():
    for name, method, extra in (
        ("f1", "delong", {}),
        ("accuracy", "mcnemar", {"cluster": QUERY}),
        ("roc_auc", "t", {}),
    ):
        with pytest.raises(ValueError, match="'bootstrap' serves"):
            fm.compare(name, Y, A > 0, B > 0, method=method, **extra)
    with pytest.raises(ValueError, match="model 'b' contains NaN at row 0"):
        fm.compare("roc_auc", Y, A, np.append(np.nan, B[1:]))


def test_a_row_that_one_model_lacks_is_dropped_for_both():
    data = {"y": Y, "a": A, "b": np.append(np.nan, B[1:])}
    found = fm.compare("roc_auc", "y", "a", "b", data=data, nan_policy="omit")
    assert found == fm.compare("roc_auc", Y[1:], A[1:], B[1:])


def test_holm_correction():
    models = {"a": A, "b": B, "c": A + B, "d": A + 0.01 * B}
    table = fm.compare_models("roc_auc", Y, models)
    raw = {pair: fm.compare("roc_auc", Y, *map(models.get, pair)).pvalue for pair in table.comparisons}
    for pair, p in raw.items():
        smaller = sorted(q for q in raw.values() if q <= p)
        assert_allclose(table.adjusted_pvalues[pair], min(1, max((6 - i) * q for i, q in enumerate(smaller))))
    assert table.to_pandas().shape[0] == 6
    assert list(fm.compare_models("roc_auc", Y, models, reference="b").comparisons) == [
        (m, "b") for m in "acd"
    ]


def test_corrected_resampled_t():
    a, b = A[:10], B[:10]
    t = np.mean(a - b) / np.sqrt((1 / 10 + 20 / 80) * np.var(a - b, ddof=1))
    found = fm.compare_folds(a, b, n_train=80, n_test=20)
    assert_allclose([found.statistic, found.pvalue], [t, 2 * stats.t.sf(abs(t), 9)])
    with pytest.raises(ValueError, match="n_train and n_test"):
        fm.compare_folds(a, b)


# 400 trials leave a standard error of 1.1 points, and these limits allow three of those.
@pytest.mark.parametrize("case", list(CASES)[::2])
def test_intervals_cover(case):
    assert 0.915 <= coverage(case, 400, 300) <= 0.985


@pytest.mark.parametrize("case", TESTS)
def test_true_nulls_are_seldom_rejected(case):
    assert 0.015 <= rejections(case, 400, 200) <= 0.085


@pytest.mark.parametrize("case", list(FEW_POSITIVES)[::2])
def test_few_positives_do_not_inflate_rejections(case):
    assert rejections(case, 200, n_resamples=128) <= 0.09


def test_three_positives_prove_nothing():
    y = np.arange(203) < 3
    found = fm.compare("recall", y, y, y & False, n_resamples=4000)
    assert (found.method, found.pvalue) == ("randomization", pytest.approx(0.25, abs=0.03))
    with pytest.warns(UserWarning, match="too few rows"):
        assert np.isnan(fm.compare("roc_auc", [1, 1, 0, 0], [4, 3, 2, 1], [1, 2, 3, 4]).pvalue)
    assert fm.compare("roc_auc", y, np.arange(203), np.arange(203)).pvalue == 1


def test_models_may_be_the_columns_of_a_frame():
    models = {"a": A, "b": B}
    assert fm.compare_models("roc_auc", Y, pd.DataFrame(models))["a", "b"] == fm.compare("roc_auc", Y, A, B)
