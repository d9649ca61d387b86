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


def ranker(rng, n):
    y = rng.integers(0, 3, n)
    a, b = y + 2 * rng.normal(size=(2, n))
    return {"y_true": y, "y_score": a, "query": np.arange(n) // 10}, {"y_score": b}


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
TESTS = {
    "DeLong, 400 rows": ("roc_auc", rows(), 400, {}),
    "McNemar, 400 rows": ("accuracy", rows(), 400, {}),
    "bootstrap of F1, 400 rows": ("f1", rows(), 400, {}),
    "bootstrap of ROC AUC, 100 clusters": ("roc_auc", rows(users=5), 500, {}),
    "bootstrap of R², 400 rows": ("r2", regressor, 400, {}),
    "paired t of nDCG@5, 100 queries": ("ndcg@5", ranker, 1000, {}),
    "randomisation of nDCG@5, 100 queries": ("ndcg@5", ranker, 1000, {"method": "randomization"}),
}


def coverage(case, n_trials, n_resamples=1000):
    """The share of 95% intervals that hold the value of two million rows."""
    name, source, n, options = {**CASES, **SLOW, **SPARSE}[case]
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
    name, source, n, options = TESTS[case]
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
