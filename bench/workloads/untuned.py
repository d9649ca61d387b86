"""Other dtypes, layouts and shapes, and every interface, each against the fastest of several peers."""

import functools
from pathlib import Path

import numpy as np

import fastmetrics as fm
from bench.workloads.headline import polars_ds, scors, sklearn
from bench.workloads.ranking import scratch
from bench.workloads.table import Job, Peer, Rows, library

SIZES = {"100": 100, "100k": 100_000, "10M": 10_000_000, "100M": 100_000_000}


def strided(column):
    return np.stack([column, column], axis=1)[:, 0]


def with_classes(n_classes, wrap=np.asarray, skew=1):
    def draw(rows, stream):
        return (rows.rng(stream).random(rows.n) ** skew * n_classes).astype(np.int64)

    return {
        "classes": lambda rows: wrap(draw(rows, 30)),
        "predicted_classes": lambda rows: wrap(np.where(rows.weight < 0.8, draw(rows, 30), draw(rows, 31))),
    }


def bincount_f1(rows, weight=None):
    true, pred = (getattr(column, "codes", column) for column in (rows.classes, rows.predicted_classes))
    size = int(max(true.max(), pred.max())) + 1
    hits = np.bincount(true, (true == pred) if weight is None else weight * (true == pred), size)
    both = np.bincount(true, weight, size) + np.bincount(pred, weight, size)
    return np.mean(2 * hits[both > 0] / both[both > 0])


def auc(weighted=False):
    def run(rows):
        return fm.roc_auc_score(rows.y, rows.score, sample_weight=rows.weight if weighted else None)

    return run, (scors("roc_auc", None, weighted, 1e-5),)


def f1(weighted=False):
    def run(rows):
        weight = rows.weight if weighted else None
        return fm.f1_score(rows.classes, rows.predicted_classes, average="macro", sample_weight=weight)

    return run, (Peer("np.bincount", lambda rows: bincount_f1(rows, rows.weight if weighted else None)),)


def loosely(peer):
    return Peer(peer.name, peer.run, prepare=peer.prepare, tolerance=1e-2)


MSE = (
    lambda rows: fm.mean_squared_error(rows.target, rows.forecast),
    tuple(
        map(
            loosely,
            (
                sklearn("mean_squared_error", "target", "forecast"),
                polars_ds("query_l2", "target", "forecast", target=None),
            ),
        )
    ),
)
LOG_LOSS = (
    lambda rows: fm.log_loss(rows.y, rows.score),
    (loosely(polars_ds("query_log_loss", "y", "score", target=None)),),
)


def grouped(name, prediction, expression):
    def theirs(frame):
        return (
            frame.group_by("group").agg(value=expression(library("polars"))).sort("group")["value"].to_numpy()
        )

    def ours(rows):
        return fm.evaluate(name, rows.y, y_pred=getattr(rows, prediction), y_score=rows.score, by=rows.group)[
            name
        ]

    def frame(rows):
        return rows.polars(*{"y", "score", prediction, "group"})

    return ours, (Peer("Polars", theirs, prepare=frame, tolerance=1e-6),)


def rank_auc(pl):
    y = pl.col("y")
    return ((pl.col("score").rank() * y).sum() - y.sum() * (y.sum() + 1) / 2) / (
        y.sum() * (pl.len() - y.sum())
    )


GROUPED = {
    "ROC AUC": grouped("roc_auc", "score", rank_auc),
    "accuracy": grouped("accuracy", "predicted", lambda pl: (pl.col("y") == pl.col("predicted")).mean()),
    "squared error": grouped(
        "mean_squared_error", "score", lambda pl: ((pl.col("y") - pl.col("score")) ** 2).mean()
    ),
}


def groups(count):
    return {"group": lambda rows: rows.rng(32).integers(0, min(count, rows.n // 10), rows.n)}


def each(change, *names):
    return {name: lambda rows, name=name: change(getattr(rows, name)) for name in names}


def as_type(dtype, *names):
    return each(lambda column: column.astype(dtype), *names)


def categorical(codes):
    return library("pandas").Categorical.from_codes(codes, [f"class {i}" for i in range(1000)])


INPUTS = {
    "ROC AUC, bool and float32": (auc(), as_type(bool, "y") | as_type("f4", "score")),
    "ROC AUC, int8, weighted": (auc(weighted=True), as_type("i1", "y")),
    "ROC AUC, strided": (auc(), each(strided, "y", "score")),
    "ROC AUC, 20 distinct scores": (auc(), each(lambda score: (score * 20).round(), "score")),
    "ROC AUC, heavy tail": (auc(), each(lambda score: score**-12, "score")),
    "macro F1, 2 classes, int8": (f1(), with_classes(2, lambda column: column.astype("i1"))),
    "macro F1, 10 classes, strided": (f1(), with_classes(10, strided)),
    "macro F1, 10 classes, weighted": (f1(weighted=True), with_classes(10)),
    "macro F1, 1,000 skewed categories": (f1(), with_classes(1000, categorical, 5)),
    "macro F1, 100k classes": (f1(), with_classes(100_000)),
    "log loss, int8 and float32": (LOG_LOSS, as_type("i1", "y") | as_type("f4", "score")),
    "squared error, float32": (MSE, as_type("f4", "forecast", "target")),
    "squared error, strided": (MSE, each(strided, "forecast", "target")),
    **{
        f"{title} by up to {count:,} groups": (job, groups(count))
        for title, job in GROUPED.items()
        for count in (10, 10_000, 1_000_000)
    },
}
UNTUNED = [
    Job(f"{title}, {size} rows", lambda n=n, c=columns: Rows(n, **c), run, peers, cell=(title, size))
    for title, ((run, peers), columns) in INPUTS.items()
    for size, n in SIZES.items()
]


class Replay:
    """A fitted classifier whose scores are its input."""

    classes_ = np.array([0, 1])

    def __sklearn_tags__(self):
        return library("sklearn.dummy").DummyClassifier().__sklearn_tags__()

    def decision_function(self, score):
        return score


def streamed(rows):
    stream = fm.Evaluator("roc_auc")
    for y, score in zip(np.array_split(rows.y, 10), np.array_split(rows.score, 10), strict=True):
        stream.update(y, y_score=score)
    return stream.result()["roc_auc"]


def patched(_):
    fm.patch_sklearn()
    try:
        return library("sklearn.metrics").roc_auc_score
    finally:
        fm.unpatch_sklearn()


@functools.cache
def parquet(n):
    path = Path(scratch().name, f"interface{n}.parquet")
    Rows(n).polars("y", "score").write_parquet(path)
    return path


def command_line(rows):
    commands = library("fastmetrics.cli.commands")
    arguments = ["evaluate", str(parquet(rows.n)), "--true", "y", "--score", "score", "--metrics", "roc_auc"]
    return float(
        commands.run_evaluate(library("fastmetrics.cli.main").parser().parse_args(arguments)).split()[-1]
    )


def on_dask(rows):
    return [
        library("dask.array").from_array(column, max(rows.n // 8, 100), name=False)
        for column in (rows.y, rows.score)
    ]


def polars_file(rows):
    return (
        library("polars")
        .scan_parquet(parquet(rows.n))
        .select(library("polars_ds").query_roc_auc("y", "score"))
        .collect()
        .item()
    )


SCORS, FILE = auc()[1], (Peer("Polars + polars-ds", polars_file, tolerance=1e-5),)
SCORER = Peer(
    "scikit-learn",
    lambda rows: library("sklearn.metrics").get_scorer("roc_auc")(Replay(), rows.score, rows.y),
)
GATHERED = Peer(
    "compute, then scors",
    lambda rows: SCORS[0].run([*prepared(library("dask").compute(*on_dask(rows))), None]),
)


def prepared(columns):
    return columns[0].astype(np.uint8), columns[1]


DOORS = {
    "function": auc(),
    "evaluate": (lambda rows: fm.evaluate("roc_auc", rows.y, y_score=rows.score)["roc_auc"], SCORS),
    "Evaluator, 10 batches": (streamed, SCORS),
    "score_folds": (
        lambda rows: fm.score_folds("roc_auc", rows.y, y_score=rows.score, folds=rows.group).scores[
            "roc_auc"
        ],
        GROUPED["ROC AUC"][1],
    ),
    "scorer": (lambda rows: fm.get_scorer("roc_auc")(Replay(), rows.score, rows.y), (SCORER,)),
    "patched scikit-learn": (
        lambda rows: rows.patched(rows.y, rows.score),
        (sklearn("roc_auc_score", "y", "score"),),
    ),
    "Parquet file": (
        lambda rows: fm.evaluate("roc_auc", "y", y_score="score", data=parquet(rows.n))["roc_auc"],
        FILE,
    ),
    "command line, less start-up": (command_line, FILE),
    "Dask arrays": (lambda rows: fm.roc_auc_score(*on_dask(rows)), (GATHERED,)),
}
INTERFACES = [
    Job(
        f"{door}, {size} rows",
        lambda n=n: Rows(n, patched=patched, **groups(5)),
        run,
        peers,
        cell=(door, size),
    )
    for door, (run, peers) in DOORS.items()
    for size, n in SIZES.items()
]
