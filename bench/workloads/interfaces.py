"""Each kind of metric through each interface, against the fastest other way to do the same."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fastmetrics as fm
from bench.workloads.headline import xgboost
from bench.workloads.ranking import scratch
from bench.workloads.table import Job, Peer, Rows, collected, library, polars_peers, reading
from bench.workloads.untuned import SIZES, by_group, rank_auc

N_GROUPS, N_BATCHES, N_CLASSES, N_PARTITIONS = 5, 10, 10, 8


class Feature(NamedTuple):
    """`columns` maps the arguments of `evaluate` to attributes of the rows, in the function's order.

    The rest are the other ways, given those columns: `bare` in a dict of arrays, `of_frame` in a Polars
    frame, and `by_group` in a dict that also has groups. `of_batches` is given `bare`'s form of each batch.
    """

    metric: str
    function: Callable
    columns: dict
    bare: tuple[Peer, ...]
    of_frame: Callable
    by_group: tuple[Peer, ...]
    of_batches: Callable
    scorer: str | None = None


def frame_of(columns):
    return library("polars").DataFrame(columns)


def in_polars(run):
    return polars_peers("Polars", run, frame_of, tolerance=1e-5)


def polars_ds(query, *names):
    return lambda frame: collected(frame.select(getattr(library("polars_ds"), query)(*names))).item()


def mean_of_batches(of_frame):
    return lambda batches: np.mean([of_frame(batch) for batch in batches])


def loss(metric, columns, query, expression):
    of_frame = polars_ds(query, *columns.values())
    return Feature(
        metric,
        getattr(fm, metric),
        columns,
        in_polars(of_frame),
        of_frame,
        in_polars(by_group(expression)),
        mean_of_batches(of_frame),
        f"neg_{metric}",
    )


def f1_of_tables(tables):
    tables = tables.reshape(-1, N_CLASSES, N_CLASSES)
    both = tables.sum(1) + tables.sum(2)
    return (2 * tables.diagonal(0, 1, 2) / np.maximum(both, 1)).sum(1) / (both > 0).sum(1)


def label_table(given):
    cells = np.asarray(given["classes"]) * N_CLASSES + np.asarray(given["predicted_classes"])
    return np.bincount(cells, minlength=N_CLASSES**2)


def f1_by_group(given):
    cells = (given["group"] * N_CLASSES + given["classes"]) * N_CLASSES + given["predicted_classes"]
    return f1_of_tables(np.bincount(cells, minlength=N_GROUPS * N_CLASSES**2))


def polars_ndcg(frame, *keys):
    pl = library("polars")

    def dcg(by):
        gains = pl.col("relevance").sort_by(by, descending=True).head(10)
        return (gains / (pl.int_range(gains.len()) + 2).log(2)).sum()

    queries = frame.group_by(*keys, "query").agg(value=(dcg("score") / dcg("relevance")).fill_nan(0))
    means = (
        queries.group_by(keys).agg(pl.mean("value")).sort(keys) if keys else queries.select(pl.mean("value"))
    )
    return collected(means)["value"].to_numpy()


def scors(columns):
    return library("scors").roc_auc(*columns)


FEATURES = {
    "ROC AUC": Feature(
        "roc_auc",
        fm.roc_auc_score,
        {"y_true": "y", "y_score": "score"},
        (Peer("scors", scors, prepare=lambda given: (given["y"].astype(np.uint8), given["score"])),),
        polars_ds("query_roc_auc", "y", "score"),
        in_polars(by_group(rank_auc)),
        lambda batches: scors(map(np.concatenate, zip(*batches, strict=True))),
        "roc_auc",
    ),
    "macro F1": Feature(
        "f1_macro",
        functools.partial(fm.f1_score, average="macro"),
        {"y_true": "classes", "y_pred": "predicted_classes"},
        (Peer("np.bincount", lambda given: f1_of_tables(label_table(given))),),
        lambda frame: f1_of_tables(label_table(collected(frame))),
        (Peer("np.bincount", f1_by_group),),
        lambda batches: f1_of_tables(sum(map(label_table, batches))),
        "f1_macro",
    ),
    "log loss": loss(
        "log_loss",
        {"y_true": "y", "y_score": "score"},
        "query_log_loss",
        lambda pl: -pl.when(pl.col("y") == 1).then("score").otherwise(1 - pl.col("score")).log().mean(),
    ),
    "squared error": loss(
        "mean_squared_error",
        {"y_true": "target", "y_pred": "forecast"},
        "query_l2",
        lambda pl: ((pl.col("target") - pl.col("forecast")) ** 2).mean(),
    ),
    "nDCG@10": Feature(
        "ndcg@10",
        lambda true, score, query: fm.grouped_ndcg_score(true, score, query=query, k=10),
        {"y_true": "relevance", "y_score": "score", "query": "query"},
        in_polars(polars_ndcg),
        polars_ndcg,
        in_polars(lambda frame: polars_ndcg(frame, "group")),
        mean_of_batches(polars_ndcg),
    ),
}


@functools.lru_cache(1)
def rows_of(title, n):
    """Ten classes, queries of up to 50 items, and groups that keep each query whole."""
    rows = Rows(n)
    given = {name: getattr(rows, name) for name in FEATURES[title].columns.values()}
    given.update({name: column % N_CLASSES for name, column in given.items() if "classes" in name})
    units = np.arange(n)
    if "query" in given:
        given["query"] = units = units // min(n // N_BATCHES, 50)
    return given | {"group": (rows.rng(33).permutation(units[-1] + 1) % N_GROUPS)[units]}


def own(feature, given):
    return {name: given[name] for name in feature.columns.values()}


def arguments(feature, given):
    return {argument: given[name] for argument, name in feature.columns.items()}


def bare_peers(feature):
    peers = [
        replace(peer, prepare=lambda given, peer=peer: peer.prepare(own(feature, given)))
        for peer in feature.bare
    ]
    if "query" in feature.columns:
        booster = xgboost()

        def prepare(given):
            return booster.prepare(
                Rows(len(given["query"]), **{k: lambda _, v=v: v for k, v in given.items()})
            )

        peers.append(Peer(booster.name, booster.run, prepare=prepare, tolerance=None))
    return tuple(peers)


def in_memory(feature, *more):
    return reading(lambda given: [given[name] for name in (*feature.columns.values(), *more)])


def function(feature, _):
    return (
        lambda given: feature.function(*own(feature, given).values()),
        bare_peers(feature),
        in_memory(feature),
    )


def evaluate(feature, _):
    def run(given):
        return fm.evaluate(feature.metric, **arguments(feature, given))[feature.metric]

    return run, bare_peers(feature), in_memory(feature)


def evaluator(feature, n):
    def batches(given):
        step = n // N_BATCHES
        return [{name: c[i : i + step] for name, c in own(feature, given).items()} for i in range(0, n, step)]

    def run(given):
        stream = fm.Evaluator(feature.metric)
        for batch in batches(given):
            stream.update(**arguments(feature, batch))
        return stream.result()[feature.metric]

    peers = tuple(
        replace(peer, run=feature.of_batches, prepare=lambda given, p=peer: [*map(p.prepare, batches(given))])
        for peer in feature.bare
    )
    return run, peers, in_memory(feature)


def in_parts(score):
    def door(feature, _):
        return (
            lambda given: score(feature.metric, given["group"], arguments(feature, given))[feature.metric],
            feature.by_group,
            in_memory(feature, "group"),
        )

    return door


class Replay:
    """A fitted estimator whose every response is its input."""

    def __init__(self, kind):
        self.tags, self.classes_ = getattr(library("sklearn.dummy"), kind)().__sklearn_tags__(), np.arange(2)

    def __sklearn_tags__(self):
        return self.tags

    def predict(self, output):
        return output

    def predict_proba(self, output):
        return output

    def decision_function(self, output):
        return output


def scorer(feature, _):
    def with_library(name):
        def run(given):
            true, output = own(feature, given).values()
            if "log_loss" in feature.scorer:
                if "matrix" not in given:
                    given["matrix"] = np.stack([1 - output, output], axis=1)
                output = given["matrix"]
            return library(name).get_scorer(feature.scorer)(model(), output, true)

        return run

    model = functools.cache(
        lambda: Replay("DummyRegressor" if "error" in feature.metric else "DummyClassifier")
    )
    return with_library("fastmetrics"), (Peer("scikit-learn", with_library("sklearn.metrics")),), None


def patch(feature, _):
    name, options = (
        getattr(feature.function, "func", feature.function).__name__,
        getattr(feature.function, "keywords", {}),
    )

    @functools.cache
    def patched():
        fm.patch_sklearn()
        try:
            return getattr(library("sklearn.metrics"), name)
        finally:
            fm.unpatch_sklearn()

    def theirs(given):
        return getattr(library("sklearn.metrics"), name)(*own(feature, given).values(), **options)

    return (
        lambda given: patched()(*own(feature, given).values(), **options),
        (Peer("scikit-learn", theirs),),
        None,
    )


@functools.lru_cache(2)
def stored(title, n, kind):
    path = Path(scratch().name, f"interface.{kind}")
    getattr(frame_of(own(FEATURES[title], rows_of(title, n))), f"write_{kind}")(path)
    return path


def from_file(kind, score):
    def door(feature, n):
        title = next(title for title, each in FEATURES.items() if each is feature)

        def opened(how):
            return getattr(library("polars"), f"{how}_{kind}")(stored(title, n, kind))

        return (
            lambda _: score(feature, stored(title, n, kind)),
            (
                Peer("Polars", lambda _: feature.of_frame(opened("read")), tolerance=1e-5),
                Peer("Polars, lazy", lambda _: feature.of_frame(opened("scan")), tolerance=1e-5),
            ),
            lambda _: opened("read"),
        )

    return door


def evaluate_file(feature, path):
    return fm.evaluate(feature.metric, data=path, **feature.columns)[feature.metric]


@functools.cache
def parser():
    return library("fastmetrics.cli.main").parser()


def command_line(feature, path):
    options = [f"--{argument.removeprefix('y_')}={name}" for argument, name in feature.columns.items()]
    parsed = parser().parse_args(["evaluate", str(path), *options, "--metrics", feature.metric])
    return float(library("fastmetrics.cli.commands").run_evaluate(parsed).split()[-1])


def on_dask(feature, n):
    def lazy(given):
        if "lazy" not in given:
            cut = functools.partial(
                library("dask.array").from_array, chunks=max(n // N_PARTITIONS, 100), name=False
            )
            given["lazy"] = {name: cut(column) for name, column in own(feature, given).items()}
        return given["lazy"]

    def gathered(given):
        return library("dask").compute(lazy(given))[0]

    peers = tuple(
        Peer(f"compute, then {p.name}", lambda given, p=p: p.run(p.prepare(gathered(given))), tolerance=1e-5)
        for p in feature.bare
    )
    return lambda given: feature.function(*lazy(given).values()), peers, gathered


DOORS = {
    "function": function,
    "evaluate": evaluate,
    "Evaluator": evaluator,
    "by": in_parts(lambda metric, fold, given: fm.evaluate(metric, by=fold, **given)),
    "score_folds": in_parts(lambda metric, fold, given: fm.score_folds(metric, folds=fold, **given).scores),
    "scorer": scorer,
    "patch": patch,
    "Parquet": from_file("parquet", evaluate_file),
    "CSV": from_file("csv", evaluate_file),
    "command line": from_file("parquet", command_line),
    "Dask": on_dask,
}


def jobs():
    for (title, feature), (size, n), (door, build) in itertools.product(
        FEATURES.items(), SIZES.items(), DOORS.items()
    ):
        if door not in ("scorer", "patch") or feature.scorer:
            run, peers, read = build(feature, n)
            name, data = f"{title}: {door}", functools.partial(rows_of, title, n)
            yield Job(f"{name}, {size} rows", data, run, peers, cell=(name, size), read=read)


INTERFACES = list(jobs())
