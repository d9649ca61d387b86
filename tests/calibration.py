"""Seeded simulations of how often intervals cover and tests reject. `python -m bench` tabulates them."""

import functools

import numpy as np
from scipy.special import expit, ndtri

import fastmetrics as fm


def classifier(rng, n, positives=0.5, auc=0.8, users=None, weighted=False):
    """Rows with two equally good models, `a` and `b`. A user's rows share their luck."""
    y = np.arange(n) < positives if positives > 1 else rng.random(n) < positives
    noise, given = rng.normal(size=(2, n)), {}
    if users:
        given["cluster"] = np.arange(n) // users
        noise = (noise + rng.normal(size=(2, n // users))[:, given["cluster"]] * (2 * y - 1)) / np.sqrt(2)
    if weighted:
        given["sample_weight"] = rng.uniform(0.2, 2, n)
    a, b = expit(np.sqrt(2) * ndtri(auc) * (y - 0.5) + noise)
    return {"y_true": y, "y_score": a, "y_pred": a > 0.5, **given}, {"y_score": b, "y_pred": b > 0.5}


def regressor(rng, n):
    y = rng.normal(size=n)
    a, b = y + 0.6 * rng.normal(size=(2, n))
    return {"y_true": y, "y_pred": a}, {"y_pred": b}


def ranker(rng, n, noise=2):
    y = rng.integers(0, 3, n)
    a, b = y + noise * rng.normal(size=(2, n))
    return {"y_true": y, "y_score": a, "query": np.arange(n) // 10}, {"y_score": b}


def forecaster(rng, n, tilt=1.0):
    p = rng.beta(2, 2, n)
    return {"y_true": rng.random(n) < p**tilt, "y_score": p}, None


def labeller(rng, n, k=10, copied=0.5, weighted=False, shares=None):
    """`k` classes, and predictions that copy the truth or else guess."""
    y, guess = rng.integers(0, k, (2, n))
    y = y if shares is None else rng.choice(k, n, p=shares)
    given = {"sample_weight": rng.uniform(0.2, 2, n)} if weighted else {}
    return {"y_true": y, "y_pred": np.where(rng.random(n) < copied, y, guess), **given}, None


def labels(**options):
    return functools.partial(labeller, **options)


def rows(**options):
    return functools.partial(classifier, **options)


# The metric, the source of rows, how many, and more arguments.
CASES = {
    "ROC AUC, 400 rows": ("roc_auc", rows(), 400, {}),
    "ROC AUC 0.95, 400 rows": ("roc_auc", rows(auc=0.95), 400, {}),
    "ROC AUC, weighted": ("roc_auc", rows(weighted=True), 400, {}),
    "ROC AUC, 100 clusters": ("roc_auc", rows(users=5), 500, {}),
    "accuracy, 100 clusters": ("accuracy", rows(users=5), 500, {}),
    "accuracy, 400 rows": ("accuracy", rows(), 400, {}),
    "average precision, 400 rows": ("average_precision", rows(), 400, {}),
    "F1, 400 rows": ("f1", rows(), 400, {}),
    "F1, 20,000 rows": ("f1", rows(), 20_000, {}),
    "log loss, 20,000 rows": ("log_loss", rows(), 20_000, {}),
    "log loss, 400 rows": ("log_loss", rows(), 400, {}),
    "Matthews correlation, 400 rows": ("matthews_corrcoef", rows(), 400, {}),
    "R², 400 rows": ("r2", regressor, 400, {}),
    "mean squared error, 400 rows": ("mean_squared_error", regressor, 400, {}),
    "nDCG@5, 100 queries": ("ndcg@5", ranker, 1000, {}),
}
SLOW = {
    "median absolute error, 400 rows": ("median_absolute_error", regressor, 400, {}),
    "KS statistic, 400 rows": ("ks_statistic", rows(), 400, {}),
    "KS statistic of a useless model, 400 rows": ("ks_statistic", rows(auc=0.5), 400, {}),
}
# Cases that plain percentiles of the replicates cover seldom or never.
INFLATED = {
    "calibration error of a calibrated model, 400 rows": ("expected_calibration_error", forecaster, 400, {}),
    "calibration error 0.03, 400 rows": (
        "expected_calibration_error",
        functools.partial(forecaster, tilt=1.1),
        400,
        {},
    ),
    "mutual information, 10 clusters, 400 rows": ("mutual_info_score", labels(), 400, {}),
    "mutual information, 50 clusters, 400 rows": ("mutual_info_score", labels(k=50), 400, {}),
    "V-measure, 200 clusters, 2,000 rows": ("v_measure_score", labels(k=200, copied=0.9), 2000, {}),
    "adjusted Rand index, 50 clusters, 400 rows": ("adjusted_rand_score", labels(k=50), 400, {}),
    "adjusted Rand index, 50 clusters, 20,000 rows": ("adjusted_rand_score", labels(k=50), 20_000, {}),
}
SPARSE_WEIGHTED = {
    "ROC AUC 0.95, 20 positives in 1,000, weighted": (
        "roc_auc",
        rows(positives=20, auc=0.95, weighted=True),
        1000,
        {},
    ),
    "ROC AUC 0.95, 20 positives in 1,000, clusters": (
        "roc_auc",
        rows(positives=20, auc=0.95, users=2),
        1000,
        {},
    ),
    "accuracy 0.999, 400 rows, weighted": ("accuracy", labels(k=2, copied=0.998, weighted=True), 400, {}),
    "recall, about 20 positives in 1,000, weighted": (
        "recall",
        rows(positives=0.02, auc=0.99, weighted=True),
        1000,
        {},
    ),
}
SPARSE = {
    f"ROC AUC {auc}, {k} positives in 1,000, {method}": (
        "roc_auc",
        rows(positives=k, auc=auc),
        1000,
        {"ci_method": method},
    )
    for auc, k in ((0.95, 20), (0.8, 20), (0.99, 20), (0.95, 5))
    for method in ("auto", "delong", "bootstrap")
} | {
    f"{name}, about 20 positives in 1,000": (name, rows(positives=0.02, auc=0.95), 1000, {})
    for name in ("recall", "f1", "average_precision")
}
RARE_CLASS = {"k": 3, "shares": [0.6, 0.38, 0.02]}
FEW_ERRORS = {
    "macro F1 0.99, 5 classes, 100 rows": ("f1_macro", labels(k=5, copied=0.99), 100, {}),
    "macro F1 0.9, 100 classes, 2,000 rows": ("f1_macro", labels(k=100, copied=0.9), 2000, {}),
    "Matthews correlation 0.99, 100 rows, weighted": (
        "matthews_corrcoef",
        labels(k=2, copied=0.99, weighted=True),
        100,
        {},
    ),
    "balanced accuracy, a class of 8 in 400": (
        "balanced_accuracy",
        labels(copied=0.9, **RARE_CLASS),
        400,
        {},
    ),
    "macro precision, a class of 8 in 400": ("precision_macro", labels(copied=0.99, **RARE_CLASS), 400, {}),
    "average precision 0.99, 20 positives in 1,000": (
        "average_precision",
        rows(positives=0.02, auc=0.9997),
        1000,
        {},
    ),
    "hit rate 0.99, 100 queries": ("hit_rate@2", functools.partial(ranker, noise=0.9), 1000, {}),
}
INTERVALS = {**CASES, **FEW_ERRORS, **SLOW, **INFLATED, **SPARSE, **SPARSE_WEIGHTED}
FEW_POSITIVES = {
    f"{name}, {k} positives in 200": (name, rows(positives=k), 200, {})
    for name in ("roc_auc", "average_precision", "recall", "f1")
    for k in (3, 10)
}
TESTS = {
    "DeLong, 400 rows": ("roc_auc", rows(), 400, {}),
    "McNemar, 400 rows": ("accuracy", rows(), 400, {}),
    "bootstrap of F1, 400 rows": ("f1", rows(), 400, {}),
    "bootstrap of ROC AUC, 100 clusters": ("roc_auc", rows(users=5), 500, {}),
    "bootstrap of R², 400 rows": ("r2", regressor, 400, {}),
    "paired t of nDCG@5, 100 queries": ("ndcg@5", ranker, 1000, {}),
    "randomisation of nDCG@5, 100 queries": ("ndcg@5", ranker, 1000, {"method": "randomization"}),
}
# Exact tests of so few rows reject less often than their level.
ALL_TESTS = {**TESTS, **FEW_POSITIVES}


def coverage(case, n_trials, n_resamples=1000):
    """The share of 95% intervals that hold the value of two million rows."""
    name, source, n, options = INTERVALS[case]
    rng, covered = np.random.default_rng(0), 0
    fixed = getattr(source, "keywords", {}).get("positives", 0) > 1
    population = source(rng, 2_000_000, **({"positives": 0.5} if fixed else {}))[0]
    population.pop("cluster", None)
    truth = fm.evaluate(name, **population)[name]
    for seed in range(n_trials):
        given = source(rng, n)[0]
        low, high = fm.evaluate(
            name, ci=0.95, n_resamples=n_resamples, random_state=seed, **given, **options
        ).ci[name]
        covered += low <= truth <= high
    return covered / n_trials


def rejections(case, n_trials, n_resamples=1000):
    """The share of tests of equally good models with a p-value up to 0.05."""
    name, source, n, options = ALL_TESTS[case]
    rng, rejected, field = np.random.default_rng(0), 0, fm.metric(name).definition.input
    for seed in range(n_trials):
        given, other = source(rng, n)
        outputs = {key: given.pop(key, None) for key in ("y_score", "y_pred")}
        found = fm.compare(
            name,
            a=outputs[field],
            b=other[field],
            n_resamples=n_resamples,
            random_state=seed,
            **given,
            **options,
        )
        rejected += found.pvalue <= 0.05
    return rejected / n_trials
