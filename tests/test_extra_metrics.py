"""The metrics that scikit-learn lacks, and the large-input paths of those that it has."""

import numpy as np
import pytest
import scipy.stats
import sklearn.metrics as sk
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import calibration_curve

import fastmetrics as fm

rng = np.random.default_rng(0)
Y = rng.integers(0, 2, 300)
SCORE = ((rng.random(300) + 0.4 * Y) / 1.45).round(2) + 0.003
PRED, WEIGHT = (SCORE > 0.5).astype(int), rng.integers(1, 5, 300)
TARGET = rng.gamma(2, size=300) + 0.1
FORECAST = TARGET * rng.uniform(0.5, 1.5, 300)


def from_definitions(y, pred, score, target, forecast):
    precision, recall, _ = sk.precision_recall_curve(y, score)
    error, bins = target - forecast, np.ceil(score * 10)
    return {
        "error_rate": np.mean(y != pred),
        "specificity_score": np.mean(pred[y == 0] == 0),
        "negative_predictive_value": np.mean(y[pred == 0] == 0),
        "ks_statistic": scipy.stats.ks_2samp(score[y == 0], score[y == 1]).statistic,
        "precision_at_recall": precision[:-1][recall[:-1] >= 0.7].max(),
        "recall_at_precision": recall[precision >= 0.7].max(),
        "best_threshold": max(np.unique(score), key=lambda t: (sk.f1_score(y, score >= t), t)),
        "expected_calibration_error": sum(abs((y - score)[bins == b].sum()) for b in set(bins)) / len(y),
        "normalized_entropy": sk.log_loss(y, score) / scipy.stats.entropy(np.bincount(y)),
        "sum_squared_error": error @ error,
        "root_mean_squared_percentage_error": np.sqrt(np.mean((error / target) ** 2)),
        "symmetric_mean_absolute_percentage_error": np.mean(2 * abs(error) / (target + forecast)),
        "weighted_absolute_percentage_error": abs(error).sum() / target.sum(),
    }


@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_against_definitions(weight):
    repeated = (
        column.repeat(1 if weight is None else weight) for column in (Y, PRED, SCORE, TARGET, FORECAST)
    )
    for place, (name, expected) in enumerate(from_definitions(*repeated).items()):
        given = (Y, PRED) if place < 3 else (Y, SCORE) if place < 9 else (TARGET, FORECAST)
        level = [0.7] if "_at_" in name else []
        assert_allclose(
            getattr(fm, name)(*given, *level, sample_weight=weight), expected, 1e-12, err_msg=name
        )


def test_adjusted_r2():
    expected = 1 - (1 - sk.r2_score(TARGET, FORECAST)) * 299 / 294
    assert_allclose(fm.adjusted_r2_score(TARGET, FORECAST, n_features=5), expected, 1e-12)


def test_a_zero_target_is_an_error_unless_skipped():
    with pytest.raises(ValueError, match="row 1"):
        fm.root_mean_squared_percentage_error([2, 0], [1, 1])
    assert fm.root_mean_squared_percentage_error([2, 0], [1, 1], skip_zeros=True) == 0.5


def test_calibration_table():
    table = fm.calibration_table(Y, SCORE, n_bins=7, sample_weight=WEIGHT)
    expected = calibration_curve(Y.repeat(WEIGHT), SCORE.repeat(WEIGHT), n_bins=7, strategy="uniform")
    assert_allclose((table.fraction_positive, table.mean_predicted), expected)
    even = fm.calibration_table(Y, np.linspace(0, 1, 300), n_bins=4, strategy="quantile")
    assert even.n_rows.tolist() == [75] * 4


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("weight", [None, WEIGHT[:60] / 3])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("accuracy_score", {}),
        ("f1_score", {"average": "macro"}),
        ("fbeta_score", {"beta": 2}),
        ("precision_score", {"pos_label": 0}),
        ("recall_score", {"average": None}),
        ("matthews_corrcoef", {}),
        ("cohen_kappa_score", {"weights": "linear"}),
        ("balanced_accuracy_score", {}),
        ("confusion_matrix", {}),
    ],
)
def test_one_sweep_equals_a_call_per_threshold(name, options, weight):
    y, score = Y[:60], SCORE[:60]
    values, thresholds = fm.metric_at_thresholds(
        y, score, getattr(fm, name), sample_weight=weight, metric_params=options
    )
    assert_array_equal(thresholds, np.unique(score)[::-1])
    looped = [getattr(sk, name)(y, (score >= t) * 1, sample_weight=weight, **options) for t in thresholds]
    assert_allclose(values, looped, atol=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", ["smooth", "tied", "sorted", "two values"])
def test_quantiles_of_many_rows(shape, weighted):
    rng = np.random.default_rng(1)
    true = rng.normal(size=300_000)
    true = {
        "smooth": true,
        "tied": true.round(1),
        "sorted": np.sort(true),
        "two values": np.arange(300_000) % 2,
    }[shape]
    weight = rng.integers(0, 4, len(true)) if weighted else None
    for name, options in (("median_absolute_error", {}), ("d2_pinball_score", {"alpha": 0.9})):
        ours, theirs = (getattr(m, name)(true, true / 3, sample_weight=weight, **options) for m in (fm, sk))
        assert_allclose(ours, theirs, 1e-11)


def test_unsigned_errors_do_not_wrap():
    assert fm.median_absolute_error(np.uint8([10, 200]), np.uint8([30, 100])) == 60
