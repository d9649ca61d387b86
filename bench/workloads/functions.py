"""Every function that stands in for one of scikit-learn's, and every kind of column."""

import functools
import inspect

import numpy as np

import fastmetrics as fm
from bench.workloads.table import LARGE, Job, Peer, Rows, library

SIZES = {"100": 100, "100k": 100_000, "10M": LARGE}
# For each set of columns: the functions that take them, and the options that they are called with.
CALLS = {
    ("y", "predicted"): "class_likelihood_ratios jaccard_score precision_score recall_score f1_score",
    ("classes", "predicted_classes"): """
        accuracy_score balanced_accuracy_score classification_report cohen_kappa_score confusion_matrix
        fbeta_score hamming_loss matthews_corrcoef multilabel_confusion_matrix
        precision_recall_fscore_support zero_one_loss adjusted_mutual_info_score adjusted_rand_score
        completeness_score fowlkes_mallows_score homogeneity_completeness_v_measure homogeneity_score
        mutual_info_score normalized_mutual_info_score pair_confusion_matrix rand_score v_measure_score""",
    ("y", "score"): """
        average_precision_score brier_score_loss confusion_matrix_at_thresholds d2_brier_score
        d2_log_loss_score det_curve hinge_loss log_loss precision_recall_curve roc_auc_score roc_curve""",
    ("y", "rounded_score"): "metric_at_thresholds",
    ("sorted_score", "target"): "auc",
    ("ten_classes", "probabilities"): "top_k_accuracy_score",
    ("y_matrix", "score_matrix"): """
        coverage_error dcg_score label_ranking_average_precision_score label_ranking_loss ndcg_score""",
    ("target", "forecast"): """
        d2_absolute_error_score d2_pinball_score d2_tweedie_score explained_variance_score max_error
        mean_absolute_error mean_absolute_percentage_error mean_gamma_deviance mean_pinball_loss
        mean_poisson_deviance mean_squared_error mean_squared_log_error mean_tweedie_deviance
        median_absolute_error r2_score root_mean_squared_error root_mean_squared_log_error""",
}
OPTIONS = {
    "fbeta_score": {"beta": 0.5, "average": "macro"},
    "d2_pinball_score": {"alpha": 0.9},
    "d2_tweedie_score": {"power": 1.5},
    "mean_tweedie_deviance": {"power": 1.5},
    "classification_report": {"zero_division": 0},
}
# Where weights are summed in another order, scikit-learn keeps other points of a straight stretch.
WEIGHTED_OPTIONS = {"roc_curve": {"drop_intermediate": False}}

shared_rows = functools.lru_cache(maxsize=1)(Rows)


def call(module, name, columns, weighted):
    def run(rows):
        metrics = library(module)
        given = [getattr(rows, column) for column in columns]
        options = OPTIONS.get(name, {})
        if weighted:
            options = {
                **options,
                **WEIGHTED_OPTIONS.get(name, {}),
                "sample_weight": rows.weight[: len(given[0])],
            }
        if name == "metric_at_thresholds":
            given.append(metrics.accuracy_score)
        return getattr(metrics, name)(*given, **options)

    return run


def function_job(name, columns, size, weighted):
    heading = f"{size}, weighted" if weighted else size
    tolerance = None if weighted and name == "classification_report" else 1e-6
    peer = Peer("scikit-learn", call("sklearn.metrics", name, columns, weighted), 3, tolerance=tolerance)
    ours = call("fastmetrics", name, columns, weighted)
    return Job(f"{name}, {heading}", lambda: shared_rows(SIZES[size]), ours, (peer,), cell=(name, heading))


FUNCTIONS = [
    function_job(name, columns, size, weighted)
    for size in SIZES
    for weighted in (False, True)
    for columns, names in CALLS.items()
    for name in names.split()
    if not weighted or "sample_weight" in inspect.signature(getattr(fm, name)).parameters
]

NAMES = np.array([f"class {number}" for number in range(100)])


def macro_f1(pair):
    return fm.f1_score(*pair, average="macro")


def label_pair(wrap, n=LARGE):
    rows = Rows(n)
    return wrap(rows.classes), wrap(rows.predicted_classes)


def strings_job(title, wrap):
    theirs = Peer(
        "scikit-learn", lambda pair: library("sklearn.metrics").f1_score(*pair, average="macro"), 40
    )
    return Job(
        f"macro F1, 1M {title}", lambda: label_pair(lambda x: wrap(NAMES[x]), 10**6), macro_f1, (theirs,)
    )


def container_job(title, wrap):
    plain = Peer("NumPy integers", macro_f1, 1 / 1.5, lambda _: label_pair(np.asarray))
    return Job(f"macro F1, {title}", lambda: label_pair(wrap), macro_f1, (plain,))


def polars_enum(codes):
    pl = library("polars")
    return pl.Series(NAMES, dtype=pl.Enum(NAMES)).gather(codes)


COLUMNS = [
    strings_job("NumPy strings", np.asarray),
    strings_job("Python strings in a list", np.ndarray.tolist),
    strings_job("pandas strings", lambda names: library("pandas").Series(names)),
    strings_job("Polars strings", lambda names: library("polars").Series(names)),
    container_job("pandas categorical", lambda codes: library("pandas").Categorical.from_codes(codes, NAMES)),
    container_job("pandas nullable integers", lambda codes: library("pandas").Series(codes, dtype="Int64")),
    container_job("Polars integers", lambda codes: library("polars").Series(codes)),
    container_job("Polars enum", polars_enum),
    container_job("Arrow integers", lambda codes: library("pyarrow").array(codes)),
    container_job(
        "Arrow integers in 100 chunks", lambda codes: library("pyarrow").chunked_array(np.split(codes, 100))
    ),
    container_job(
        "Arrow dictionary",
        lambda codes: library("pyarrow").DictionaryArray.from_arrays(codes.astype("i4"), NAMES),
    ),
]
