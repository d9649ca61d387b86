"""Bootstrap replicates against repeated rows, and closed forms against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import dummy, metrics as sk

import fastmetrics as fm
from fastmetrics.evaluation.bootstrap import Resampling
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.prepare import prepare
from fastmetrics.metrics.catalog import REGISTRY
from tests import calibration
from tests.cases import ALL_CASES, columns, spec, take
from tests.oracles import delong_covariance

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N = 240


@pytest.mark.kernels
@pytest.mark.parametrize("elaborate", [False, True])
@pytest.mark.parametrize(("name", "form"), ALL_CASES)
def test_a_replicate_is_the_metric_of_the_drawn_rows(name, form, elaborate):
    metric, given = spec(name), columns(form, N, weighted=elaborate and REGISTRY[name].takes_weights)
    if REGISTRY[name].unit is None:
        with pytest.raises(ValueError, match="no interval"):
            fm.evaluate(metric, ci=0.95, **given)
        return
    by, cluster = (np.arange(N) // 6 % 2, np.arange(N) // 12) if elaborate else (None, None)
    plan = Plan(metric)
    batch = prepare(plan, given, by).batch
    states, resampling = plan.summarise(batch), Resampling(plan, batch, cluster, 3, 0)
    (found,), _ = resampling.replicates(plan.entries, states)
    counts = resampling.units(states[0]).draw(resampling._seeds[:3])
    rows_of_unit = np.arange(N).reshape(len(counts), -1)
    for replicate, drawn in enumerate(counts.T):
        rows = rows_of_unit.repeat(drawn, axis=0).ravel()
        again = take(given, rows)
        if form == "queries":
            again["query"] = np.arange(len(rows)) // 6
        expected = fm.evaluate(metric, by=None if by is None else by[rows], **again)[name]
        assert_allclose(found[replicate].reshape(np.shape(expected)), expected, rtol=1e-9, atol=1e-12)

    result = fm.evaluate(metric, by=by, cluster=cluster, ci=0.9, n_resamples=70, **given)
    low, high = result.ci[name]
    assert np.shape(low) == np.shape(result.se[name]) == np.shape(result[name])
    assert np.all((low <= result[name]) & (result[name] <= high))
    assert name in repr(result)


@pytest.mark.kernels
@pytest.mark.parametrize("n_classes", [2, 40])
@pytest.mark.parametrize("weighted", [False, True])
def test_many_rows_have_the_textbook_standard_errors(n_classes, weighted):
    """The rows are sorted, which a careless pooling of them would turn into strata."""
    rng, n = np.random.default_rng(0), 30_000
    y = np.sort(rng.integers(0, n_classes, n))
    predicted = np.where(np.arange(n) < 0.8 * n, y, rng.integers(0, n_classes, n))
    options = {"ci": 0.95, "ci_method": "bootstrap", "n_resamples": 4000}
    options["sample_weight"] = np.ones(n) if weighted else None
    hits = fm.metric("accuracy", normalize=False, label="hits")
    result = fm.evaluate(
        ["accuracy", hits, "sum_squared_error", "confusion_matrix"], y, y_pred=predicted, **options
    )
    se = stats.sem(y == predicted)
    assert_allclose([result.se["accuracy"], result.se["hits"]], [se, n * se], rtol=0.05)
    assert_allclose(np.diff(result.ci["accuracy"]), 2 * 1.96 * se, rtol=0.06)
    assert_allclose(result.se["sum_squared_error"], n * stats.sem((y - predicted) ** 2), rtol=0.05)
    cells = result["confusion_matrix"]
    assert_allclose(result.se["confusion_matrix"], np.sqrt(cells * (1 - cells / n)), rtol=0.1)


def test_the_threads_do_not_matter_and_the_seed_does():
    given, names = columns("binary", 200_000), ["f1", "average_precision", "log_loss"]

    def bounds(threads, seed):
        with fm.num_threads(threads):
            return fm.evaluate(names, ci=0.95, n_resamples=200, random_state=seed, **given).ci

    assert bounds(1, 0) == bounds(5, 0)
    assert all(bounds(2, 1)[name] != bounds(2, 0)[name] for name in names)


@pytest.mark.kernels
@pytest.mark.parametrize("n", [60, 3000])
def test_delong_matches_its_definition(n):
    rng = np.random.default_rng(n)
    y, by = rng.integers(0, 2, n), np.arange(n) % 2
    a, b = (y + rng.normal(size=(2, n))).round(1)
    result = fm.evaluate("roc_auc", y, y_score=a, by=by, ci=0.95, ci_method="delong")
    assert_allclose(
        result.se["roc_auc"] ** 2, [delong_covariance(y[by == g], a[by == g], a[by == g]) for g in (0, 1)]
    )
    variance = delong_covariance(y, a, a) + delong_covariance(y, b, b) - 2 * delong_covariance(y, a, b)
    found = fm.compare("roc_auc", y, a, b)
    assert found.method == "delong"
    assert_allclose(found.statistic, (sk.roc_auc_score(y, a) - sk.roc_auc_score(y, b)) / np.sqrt(variance))


def test_delong_over_many_runs_matches_ranks():
    rng, n = np.random.default_rng(0), 300_000
    y = rng.random(n) < 0.3
    scores = y + rng.normal(size=(2, n))
    scores[1] = scores[1].round(2)
    above = stats.rankdata(scores, axis=1)
    variance = 0
    for side in (y, ~y):
        placements = (above[:, side] - stats.rankdata(scores[:, side], axis=1)) / (~side).sum()
        variance += stats.sem(placements[0] - placements[1]) ** 2
    assert_allclose(fm.compare("roc_auc", y, *scores).se ** 2, variance)


def test_wilson_matches_scipy():
    y, predicted = np.repeat([0, 0, 1, 1], [30, 4, 0, 9]), np.repeat([0, 1, 0, 1], [30, 4, 0, 9])
    trials = {"accuracy": (39, 43), "precision": (9, 13), "recall": (9, 9), "specificity": (30, 34)}
    result = fm.evaluate(list(trials), y, y_pred=predicted, ci=0.9)
    for name, (k, n) in trials.items():
        assert result.ci_method[name] == "wilson"
        assert_allclose(result.ci[name], stats.binomtest(k, n).proportion_ci(0.9, "wilson"))


def test_a_perfect_f1_on_few_rows_is_not_certain():
    jaccard = stats.binomtest(10, 10).proportion_ci(0.95, "wilson").low
    found = fm.evaluate("f1", [0, 1] * 10, y_pred=[0, 1] * 10, ci=0.95).ci["f1"]
    assert_allclose(found, [2 * jaccard / (1 + jaccard), 1])


def test_a_perfect_auc_on_few_rows_is_not_certain():
    low, high = fm.evaluate("roc_auc", [0] * 20 + [1] * 5, y_score=range(25), ci=0.95).ci["roc_auc"]
    assert 0.6 < low < 0.9 and high == 1


@pytest.mark.parametrize("extra", ["sample_weight", "cluster"])
def test_closed_forms_give_way_to_weights_and_clusters(extra):
    given = {**columns("binary", N), extra: np.arange(N) // 3 + 1}
    result = fm.evaluate(["roc_auc", "accuracy"], ci=0.95, **given)
    assert set(result.ci_method.values()) == {"bootstrap"}
    with pytest.raises(ValueError, match="weights or clusters"):
        fm.evaluate("roc_auc", ci=0.95, ci_method="delong", **given)


@pytest.mark.parametrize("n_users", [300, 20_000])
def test_copies_within_a_cluster_add_no_certainty(n_users):
    ratings, user = np.random.default_rng(0).normal(size=n_users), np.arange(n_users).repeat(5)
    result = fm.evaluate("mean", ratings[user], cluster=user.astype(str), ci=0.95, n_resamples=4000)
    assert_allclose(result.se["mean"], stats.sem(ratings), rtol=0.05)


def test_undefined_replicates_are_counted():
    with pytest.warns(fm.UndefinedMetricWarning, match="of 1,000 replicates"):
        result = fm.evaluate(
            "roc_auc", [1] + [0] * 49, y_score=np.arange(50) % 7, ci=0.95, ci_method="bootstrap"
        )
    assert 310 < result.n_undefined["roc_auc"] < 420


def test_a_group_of_one_cluster_has_no_interval():
    with pytest.warns(fm.UndefinedMetricWarning, match="too few"):
        result = fm.evaluate(
            "mean", np.arange(12.0), by=np.arange(12) > 2, cluster=np.arange(12) // 3, ci=0.95
        )
    assert_array_equal(np.isnan(result.ci["mean"][0]), [True, False])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ci": 95}, "ci must be"),
        ({"ci": 0.9, "n_resamples": 1}, "n_resamples"),
        ({"ci": 0.9, "ci_method": "wilson"}, "not for ndcg"),
        ({"cluster": np.arange(N)}, "ci=0.95"),
        ({"ci": 0.9, "cluster": np.arange(N)}, "constant within a query"),
        ({"ci": 0.9, "cluster": np.zeros(N)}, "single value"),
        ({"ci": 0.9, "n_resamples": 10**9}, "limit"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate("ndcg", **columns("queries", N), **options)


def test_top_k_intervals_resample_users():
    rng = np.random.default_rng(0)
    truth, recommended = [{int(i)} for i in rng.integers(0, 6, 400)], np.tile(np.arange(3), (400, 1))
    for cluster in (None, np.arange(400)):
        result = fm.evaluate_top_k("recall@3", truth, recommended, ci=0.95, n_resamples=4000, cluster=cluster)
        assert_allclose(result.se["recall@3"], stats.sem(result.per_query["recall@3"]), rtol=0.05)


@pytest.mark.parametrize("form", ["binary", "multiclass", "real"])
def test_baseline_is_a_dummy_estimator(form):
    given, by = columns(form, N, weighted=True), np.arange(N) % 2
    names = ["mean_absolute_error", "r2"] if form == "real" else ["accuracy", "f1_macro", "log_loss"]
    result = fm.evaluate(names, by=by, baseline=True, **given)
    for group in (0, 1):
        y, weight = given["y_true"][by == group], given["sample_weight"][by == group]
        model = (dummy.DummyRegressor() if form == "real" else dummy.DummyClassifier()).fit(y, y, weight)
        for name in names:
            scorer = sk.get_scorer(name if REGISTRY[name].greater_is_better else f"neg_{name}")
            expected = scorer._sign * scorer(model, y, y, sample_weight=weight)
            assert_allclose(result.baseline[name][group], expected, atol=1e-12)


@pytest.mark.parametrize(
    "case",
    [
        *calibration.INFLATED,
        *calibration.SPARSE_WEIGHTED,
        *calibration.FEW_ERRORS,
        *list(calibration.SLOW)[-1:],
    ],
)
def test_intervals_cover_where_percentiles_do_not(case):
    assert calibration.coverage(case, 100, n_resamples=64) >= 0.88


@pytest.mark.parametrize("weight", [7, 1e100, 1e-100, None])
def test_a_perfect_score_with_weights_or_clusters_is_as_unsure_as_its_effective_rows(weight):
    y = np.arange(40) // 2 % 2
    given = {"sample_weight": np.arange(40) % 2 * weight} if weight else {"cluster": np.arange(40) // 2}
    names = ["accuracy", "recall", "f1", "roc_auc"]
    found = fm.evaluate(names, y, y_pred=y, y_score=y, ci=0.95, **given)
    expected = fm.evaluate(names, y[::2], y_pred=y[::2], y_score=y[::2], ci=0.95)
    assert_allclose(list(found.ci.values()), list(expected.ci.values()))
    assert all(low < 0.9 for low, _ in found.ci.values())


def test_large_independent_clusters_are_not_taken_for_sparse():
    rng = np.random.default_rng(0)
    y, user = rng.integers(0, 2, 100_000), np.arange(100_000) // 5000
    score = 4 * y + rng.normal(size=len(y))
    result = fm.evaluate(["roc_auc", "accuracy"], y, y_score=score, y_pred=score > 2, cluster=user, ci=0.95)
    assert set(result.ci_method.values()) == {"bootstrap"}


@pytest.mark.parametrize("weight", [1e170, 1e-170])
def test_the_scale_of_the_weights_does_not_change_a_sparse_interval(weight):
    found = fm.evaluate("accuracy", [0, 1] * 20, y_pred=[0, 1] * 20, sample_weight=[weight] * 40, ci=0.95)
    assert_allclose(found.ci["accuracy"], stats.binomtest(40, 40).proportion_ci(0.95, "wilson"))


@pytest.mark.parametrize("weight", [None, 1e-150])
@pytest.mark.parametrize("multilabel", [False, True])
def test_classes_without_errors_have_wilsons_intervals(multilabel, weight):
    sizes = np.array([[40, 10, 25], [12, 30, 90]])
    y, group = np.tile(np.arange(3), 2).repeat(sizes.ravel()), np.arange(2).repeat(sizes.sum(axis=1))
    y = np.eye(3, dtype=int)[y] if multilabel else y
    names = {"each": fm.metric("recall", average=None), "macro": "recall_macro"}
    weights = weight and np.full(len(y), weight)
    result = fm.evaluate(names, y, y_pred=y, by=group, sample_weight=weights, ci=0.95)
    lows = np.vectorize(lambda n: stats.binomtest(n, n).proportion_ci(0.95, "wilson").low)(sizes)
    assert_allclose(result.ci["each"], [lows, np.ones((2, 3))])
    assert_allclose(result.ci["macro"], [(2 + lows.min(axis=1)) / 3, [1, 1]])


@pytest.mark.parametrize("right", [True, False])
@pytest.mark.parametrize(
    "name",
    [
        *("f1_macro", "f1_micro", "precision_weighted", "specificity_macro", "balanced_accuracy"),
        *("matthews_corrcoef", "hamming_loss", "average_precision", "mrr", "ndcg@1", "gauc"),
        fm.metric("cohen_kappa", weights="quadratic"),
        fm.metric("fbeta", beta=2),
    ],
    ids=str,
)
def test_always_being_right_or_wrong_is_not_certain(name, right):
    y = np.arange(60) % 2
    pred = y if right else 1 - y
    result = fm.evaluate(name, y, y_pred=pred, y_score=pred, query=np.arange(60) // 2, ci=0.95)
    (low, high), value = result.ci[name if isinstance(name, str) else name.label], result[name]
    assert low <= value <= high
    assert 0.03 < high - low < 0.4


@pytest.mark.parametrize("seed", range(12))
def test_widened_intervals_of_rates_stay_from_0_to_1(seed):
    rng = np.random.default_rng(seed)
    shape = (12, 2) if seed % 2 else 12
    y, pred = rng.random((2, *np.atleast_1d(shape))) < [0.5, 0.9, 0.1][seed % 3]
    rates = ("precision", "recall", "jaccard", "specificity", "negative_predictive_value")
    names = [fm.metric(rate, average=way) for rate in rates for way in (None, "micro", "macro", "weighted")]
    given = {"by": np.arange(12) % 3, "sample_weight": rng.choice([0, 0.3, 1], 12) if seed > 5 else None}
    result = fm.evaluate([*names, "hamming_loss"], y, y_pred=pred if seed % 4 > 1 else y, ci=0.95, **given)
    ends = np.concatenate([np.ravel(pair) for pair in result.ci.values()])
    assert -1e-12 <= np.nanmin(ends) < np.nanmax(ends) <= 1 + 1e-12
