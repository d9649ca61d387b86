"""Intervals, tests and cross-validation."""

import numpy as np

import fastmetrics as fm
from bench.workloads.table import Job, Peer, Rows, Timed, library

FIVE = ["accuracy", "f1", "roc_auc", "average_precision", "neg_log_loss"]


def interval(name, true, ci=0.95, **columns):
    def run(rows):
        given = {argument: getattr(rows, column) for argument, column in columns.items()}
        return fm.evaluate(name, getattr(rows, true), ci=ci, **given)

    return run


def beside_itself(title, name, true, target=None, **columns):
    alone = Peer("the metric alone", interval(name, true, None, **columns), target, tolerance=None)
    return Job(f"interval of {title}", Rows, interval(name, true, **columns), (alone,))


def features():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 20))
    return X, (X[:, :5].sum(axis=1) + 2 * rng.normal(size=len(X)) > 0).astype(int)


def validation(module, n_jobs=None, scoring_only=False):
    def run(data):
        model = library("sklearn.linear_model").LogisticRegression()
        found = library(module).cross_validate(model, *data, scoring=FIVE, n_jobs=n_jobs)
        scores = [found[f"test_{name}"] for name in FIVE]
        return Timed(scores, found["score_time"].sum()) if scoring_only else scores

    return run


def validation_job(title, target, **options):
    theirs = Peer("scikit-learn", validation("sklearn.model_selection", **options), target)
    return Job(
        f"cross_validate, 1M x 20, five metrics: {title}",
        features,
        validation("fastmetrics", **options),
        (theirs,),
    )


def rapidstats_interval(rows):
    found = library("rapidstats").Bootstrap(1000, method="percentile", seed=0).roc_auc(rows.y, rows.score)
    return [found[0], found[2]]


STATISTICS = [
    Job(
        "1,000 bootstrap AUCs of 100k rows",
        lambda: Rows(100_000),
        lambda rows: list(
            fm.evaluate("roc_auc", rows.y, y_score=rows.score, ci=0.95, ci_method="bootstrap").ci["roc_auc"]
        ),
        (Peer("rapidstats", rapidstats_interval, 50, tolerance=2e-3),),
    ),
    beside_itself("binary F1", "f1", "y", 1 / 3, y_pred="predicted"),
    beside_itself("macro F1, 100 classes", "f1_macro", "classes", 1 / 3, y_pred="predicted_classes"),
    beside_itself("ROC AUC (DeLong)", "roc_auc", "y", y_score="score"),
    beside_itself("average precision", "average_precision", "y", y_score="score"),
    beside_itself("log loss", "log_loss", "y", y_score="score"),
    beside_itself("nDCG@10", "ndcg@10", "relevance", y_score="score", query="query"),
    Job(
        "paired DeLong",
        Rows,
        lambda rows: fm.compare("roc_auc", rows.y, rows.score, rows.weight),
        (Peer("one AUC", lambda rows: fm.roc_auc_score(rows.y, rows.score), 1 / 10, tolerance=None),),
    ),
    validation_job("scoring", 5, scoring_only=True),
    validation_job("whole call", 1),
    validation_job("whole call, n_jobs=2", 1, n_jobs=2),
]
