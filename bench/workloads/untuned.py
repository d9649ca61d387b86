"""Other dtypes, layouts and shapes, each against the fastest of several peers."""

import numpy as np

import fastmetrics as fm
from bench.workloads.headline import polars_ds, scors, sklearn
from bench.workloads.table import Job, Peer, Rows, collected, library, polars_peers, reading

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

    return run, (scors("roc_auc", None, weighted, 1e-5),), ["y", "score", *["weight"] * weighted]


def f1(weighted=False):
    def run(rows):
        weight = rows.weight if weighted else None
        return fm.f1_score(rows.classes, rows.predicted_classes, average="macro", sample_weight=weight)

    peer = Peer("np.bincount", lambda rows: bincount_f1(rows, rows.weight if weighted else None))
    return run, (peer,), ["classes", "predicted_classes", *["weight"] * weighted]


MSE = (
    lambda rows: fm.mean_squared_error(rows.target, rows.forecast),
    (
        sklearn("mean_squared_error", "target", "forecast", tolerance=1e-2),
        *polars_ds("query_l2", "target", "forecast", tolerance=1e-2),
    ),
    ["target", "forecast"],
)
LOG_LOSS = (
    lambda rows: fm.log_loss(rows.y, rows.score),
    polars_ds("query_log_loss", "y", "score", tolerance=1e-2),
    ["y", "score"],
)


def by_group(expression):
    def run(frame):
        values = frame.group_by("group").agg(value=expression(library("polars"))).sort("group")
        return collected(values)["value"].to_numpy()

    return run


def grouped(name, prediction, expression):
    def ours(rows):
        outputs = {"y_pred": getattr(rows, prediction), "y_score": rows.score}
        return fm.evaluate(name, rows.y, **outputs, by=rows.group)[name]

    columns = ["y", prediction, "group"]
    peers = polars_peers("Polars", by_group(expression), lambda rows: rows.polars(*columns), tolerance=1e-6)
    return ours, peers, columns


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


def named_groups(count, prefix="group "):
    def names(rows):
        codes = groups(count)["group"](rows)
        return prefix + library("polars").Series(codes).cast(str)

    return {"group": names}


def hours(rows):
    codes = groups(1000)["group"](rows)
    return np.datetime64("2024-01-01", "ns") + codes * np.timedelta64(1, "h")


def in_chunks(column):
    return library("polars").concat(map(library("polars").Series, np.array_split(column, 100)), rechunk=False)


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
    "squared error, Polars in 100 chunks": (MSE, each(in_chunks, "forecast", "target")),
    **{
        f"{title} by up to {count:,} groups": (job, groups(count))
        for title, job in GROUPED.items()
        for count in (10, 10_000, 1_000_000)
    },
    **{
        f"squared error by up to {count:,} strings": (GROUPED["squared error"], named_groups(count))
        for count in (100, 1_000_000)
    },
    "squared error by up to 1,000,000 long ids": (
        GROUPED["squared error"],
        named_groups(1_000_000, "5d41402a-bc4b-2a76-b971-9d9110"),
    ),
    "squared error by up to 1,000 timestamps": (GROUPED["squared error"], {"group": hours}),
}
UNTUNED = [
    Job(
        f"{title}, {size} rows",
        lambda n=n, c=columns: Rows(n, **c),
        run,
        peers,
        cell=(title, size),
        read=reading(lambda rows, names=names: [getattr(rows, name) for name in names]),
    )
    for title, ((run, peers, names), columns) in INPUTS.items()
    for size, n in SIZES.items()
]
