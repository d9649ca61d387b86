"""The main jobs, beside scikit-learn and the fastest other library for each."""

import numpy as np

import fastmetrics as fm
from bench.workloads.table import Job, Peer, Rows, collected, library, polars_peers


def sklearn(name, *columns, target=None, tolerance=1e-9, **options):
    def run(rows):
        given = {
            key: getattr(rows, value) if key == "sample_weight" else value for key, value in options.items()
        }
        return getattr(library("sklearn.metrics"), name)(*(getattr(rows, c) for c in columns), **given)

    return Peer("scikit-learn", run, target, tolerance=tolerance)


def scors(name, target, weighted=False, tolerance=1e-9):
    return Peer(
        "scors",
        lambda given: getattr(library("scors"), name)(given[0], given[1], weights=given[2]),
        target,
        lambda rows: (
            rows.y.astype(np.uint8),
            np.ascontiguousarray(rows.score),
            rows.weight if weighted else None,
        ),
        tolerance,
    )


def polars_ds(name, *columns, target=None, tolerance=1e-9):
    return polars_peers(
        "polars-ds",
        lambda frame: collected(frame.select(getattr(library("polars_ds"), name)(*columns))).item(),
        lambda rows: rows.polars(*columns),
        target,
        tolerance,
    )


def xgboost(metric="ndcg@10", target=None, tolerance=1e-6):
    """XGBoost's evaluator alone: a model with no trees, and the scores as its margin."""

    def prepare(rows):
        xgb = library("xgboost")
        order = np.argsort(rows.query, kind="stable")
        sizes = np.unique(rows.query, return_counts=True)[1]
        matrix = xgb.DMatrix(
            np.zeros((rows.n, 1), np.float32),
            rows.relevance[order],
            base_margin=rows.score[order],
            group=sizes,
        )
        return xgb.train(
            {"objective": "rank:ndcg", "eval_metric": metric, "ndcg_exp_gain": False}, matrix, 0
        ), matrix

    return Peer(
        "XGBoost", lambda made: float(made[0].eval(made[1]).rpartition(":")[2]), target, prepare, tolerance
    )


def auc(rows):
    return fm.roc_auc_score(rows.y, rows.score)


def ndcg(rows):
    return fm.grouped_ndcg_score(rows.relevance, rows.score, query=rows.query, k=10)


def matrix(rows):
    return fm.confusion_matrix(rows.y, rows.predicted)


def streamed(rows):
    stream = fm.Evaluator("confusion_matrix")
    for start in range(0, rows.n, 100_000):
        stream.update(rows.y[start : start + 100_000], y_pred=rows.predicted[start : start + 100_000])
    return stream.result()["confusion_matrix"]


def bincount_f1(rows):
    table = np.bincount(rows.classes * 100 + rows.predicted_classes).reshape(100, 100)
    return np.mean(2 * table.diagonal() / (table.sum(0) + table.sum(1)))


def polars_fold_aucs(frame):
    areas = frame.group_by("fold").agg(library("polars_ds").query_roc_auc("y", "score")).sort("fold")
    return collected(areas)[:, 1].to_numpy()


def one_thread(run):
    def alone(rows):
        with fm.num_threads(1):
            return run(rows)

    return Peer("one thread", alone, 1.7, tolerance=0)


def small():
    return Rows(100)


HEADLINE = [
    Job(
        "ROC AUC",
        Rows,
        auc,
        (sklearn("roc_auc_score", "y", "score"), scors("roc_auc", 12), one_thread(auc)),
        10,
    ),
    Job(
        "ROC AUC, float32",
        lambda: Rows(score=lambda rows: rows.score.astype(np.float32)),
        auc,
        (scors("roc_auc", 15, tolerance=1e-6),),
    ),
    Job(
        "ROC AUC, weighted",
        Rows,
        lambda rows: fm.roc_auc_score(rows.y, rows.score, sample_weight=rows.weight),
        (sklearn("roc_auc_score", "y", "score", sample_weight="weight"), scors("roc_auc", 4, weighted=True)),
        20,
    ),
    Job(
        "average precision",
        Rows,
        lambda rows: fm.average_precision_score(rows.y, rows.score),
        (sklearn("average_precision_score", "y", "score"), scors("average_precision", 10)),
    ),
    Job(
        "binary confusion matrix",
        Rows,
        matrix,
        (
            sklearn("confusion_matrix", "y", "predicted"),
            Peer("np.bincount", lambda rows: np.bincount(rows.y * 2 + rows.predicted), 6),
        ),
        1,
    ),
    Job(
        "macro F1, 100 classes",
        Rows,
        lambda rows: fm.f1_score(rows.classes, rows.predicted_classes, average="macro"),
        (
            sklearn("f1_score", "classes", "predicted_classes", average="macro"),
            Peer("np.bincount", bincount_f1, 4),
        ),
        1,
    ),
    Job("streamed confusion matrix, 100k-row batches", Rows, streamed, (Peer("one shot", matrix, 1 / 3),)),
    Job(
        "log loss",
        Rows,
        lambda rows: fm.log_loss(rows.y, rows.score),
        (sklearn("log_loss", "y", "score"), *polars_ds("query_log_loss", "y", "score", target=10)),
        1,
    ),
    Job(
        "mean squared error",
        Rows,
        lambda rows: fm.mean_squared_error(rows.target, rows.forecast),
        (
            sklearn("mean_squared_error", "target", "forecast"),
            *polars_ds("query_l2", "target", "forecast", target=3),
        ),
        1,
    ),
    Job(
        "R²",
        Rows,
        lambda rows: fm.r2_score(rows.target, rows.forecast),
        (
            sklearn("r2_score", "target", "forecast"),
            Peer(
                "rapidstats",
                lambda frame: library("rapidstats").metrics.r2(*frame),
                6,
                lambda rows: rows.polars("target", "forecast"),
            ),
        ),
        1,
    ),
    Job(
        "nDCG@10, 100k queries of 100",
        Rows,
        ndcg,
        (
            Peer(
                "scikit-learn",
                lambda rows: library("sklearn.metrics").ndcg_score(
                    rows.relevance.reshape(-1, 100), rows.score.reshape(-1, 100), k=10
                ),
            ),
            xgboost(target=6),
            one_thread(ndcg),
        ),
    ),
    Job(
        "AUC of 10 folds",
        Rows,
        lambda rows: fm.score_folds("roc_auc", rows.y, y_score=rows.score, folds=rows.fold).scores["roc_auc"],
        polars_peers("polars-ds", polars_fold_aucs, lambda rows: rows.polars("y", "score", "fold"), 10, 1e-6),
    ),
    Job("ROC AUC, 100 rows", small, auc, (sklearn("roc_auc_score", "y", "score", target=25),)),
    Job(
        "F1, 100 rows",
        small,
        lambda rows: fm.f1_score(rows.y, rows.predicted),
        (sklearn("f1_score", "y", "predicted", target=25),),
    ),
    Job(
        "mean squared error, 100 rows",
        small,
        lambda rows: fm.mean_squared_error(rows.target, rows.forecast),
        (sklearn("mean_squared_error", "target", "forecast", target=10),),
    ),
]

AWKWARD_COLUMNS = {
    "tied (2 decimals)": {"score": lambda rows: rows.score.round(2)},
    "tied (6 decimals)": {"score": lambda rows: rows.score.round(6)},
    "constant": {"score": lambda rows: np.full(rows.n, 0.5)},
    "sorted": {"score": lambda rows: np.sort(rows.score)},
    "negative": {"score": lambda rows: rows.logit - 1},
    "crowded (0.5 ± 1e-6)": {"score": lambda rows: 0.5 + (rows.score - 0.5) * 2e-6},
    "0.1% positive": {"y": lambda rows: (rows.rng(0).random(rows.n) < 0.001).astype(np.int64)},
}
USUAL_AUC = Peer("usual scores", auc, 1 / 1.5, lambda _: Rows(), None)
AWKWARD = [
    Job(f"ROC AUC, {name}", lambda c=columns: Rows(**c), auc, (USUAL_AUC,))
    for name, columns in AWKWARD_COLUMNS.items()
]
