"""Search and recommendation jobs."""

import functools
import tempfile
from pathlib import Path

import numpy as np

import fastmetrics as fm
from bench.workloads.headline import ndcg, xgboost
from bench.workloads.table import Job, Peer, Rows, collected, library, polars_peers

SIX = ["ndcg@10", "precision@10", "recall@10", "hit_rate@10", "mrr@10", "map@10"]


def evaluate(metrics):
    return lambda rows: list(
        fm.evaluate(metrics, rows.relevance, y_score=rows.score, query=rows.query).values()
    )


def shuffled():
    return Rows(
        query=lambda rows: rows.rng(20).integers(-(2**63), 2**63, rows.n // 100)[
            rows.rng(21).permutation(rows.query)
        ]
    )


def polars_user_auc(frame):
    pl = library("polars")
    y, positives, negatives = pl.col("y"), pl.col("positives"), pl.col("rows") - pl.col("positives")
    users = frame.group_by("query").agg(
        ranks=(pl.col("score").rank() * y).sum(), positives=y.sum(), rows=pl.len()
    )
    areas = (pl.col("ranks") - positives * (positives + 1) / 2) / (positives * negatives)
    mean = (areas * pl.col("rows")).sum() / pl.col("rows").sum()
    return collected(users.filter(positives * negatives > 0).select(mean)).item()


def shape_job(title, metric="ndcg@10", **columns):
    # XGBoost cuts at 32 unless told otherwise.
    peers = (xgboost(metric if "@" in metric else "ndcg@100", tolerance=None),)
    return Job(f"{metric}, {title}", lambda: Rows(**columns), evaluate(metric), peers)


@functools.cache
def scratch():
    return tempfile.TemporaryDirectory()


def trec_files():
    """1,000 queries with 1,000 results and 200 judgements each."""
    rng, paths = np.random.default_rng(0), [Path(scratch().name, name) for name in ("qrels", "run")]
    with paths[0].open("w") as qrels, paths[1].open("w") as run:
        for query in range(1000):
            documents = [
                f"corpus-en{d % 97:04}-{d:08}" for d in rng.choice(10**7, 1100, replace=False).tolist()
            ]
            scores = np.sort(rng.permutation(30_000)[:1000])[::-1] / 1000
            run.writelines(
                f"{query} Q0 {d} {i} {s:.6f} demo\n"
                for i, (d, s) in enumerate(zip(documents, scores, strict=False))
            )
            qrels.writelines(
                f"{query} 0 {documents[d]} {d % 4}\n" for d in rng.choice(1100, 200, replace=False)
            )
    return paths


def pytrec_eval(paths):
    tool, names = library("pytrec_eval"), ["map", "ndcg_cut_10", "P_10", "recip_rank"]
    with paths[0].open() as qrels, paths[1].open() as run:
        found = tool.RelevanceEvaluator(tool.parse_qrel(qrels), set(names)).evaluate(tool.parse_run(run))
    return [np.mean([values[name] for values in found.values()]) for name in names]


def recommendations(n_users=1_000_000, n_items=50_000):
    rng = np.random.default_rng(0)
    recommended = (rng.integers(0, n_items, (n_users, 1)) + np.arange(100) * 499) % n_items
    liked = np.hstack(
        [
            rng.integers(0, n_items, (n_users, 8)),
            np.take_along_axis(recommended, rng.integers(0, 100, (n_users, 2)), 1),
        ]
    )
    truth = library("scipy.sparse").csr_array(
        (np.ones(liked.size, np.float32), liked.ravel(), np.arange(n_users + 1) * 10)
    )
    truth.sum_duplicates()
    truth.data[:] = 1
    return truth, recommended


def python_top_k(data):
    truth, recommended = data
    discounts = (1 / np.log2(np.arange(100) + 2)).tolist()
    recall = gain = 0.0
    for user, items in enumerate(recommended):
        liked = set(truth.indices[truth.indptr[user] : truth.indptr[user + 1]].tolist())
        ranks = [rank for rank, item in enumerate(items.tolist()) if item in liked]
        recall += len(ranks) / len(liked)
        gain += sum(discounts[rank] for rank in ranks) / sum(discounts[: len(liked)])
    return [recall / len(recommended), gain / len(recommended)]


RANKING = [
    Job(
        "six ranking metrics at 10",
        Rows,
        evaluate(SIX),
        (Peer("nDCG@10 alone", ndcg, 1 / 2.5, tolerance=None),),
    ),
    Job("nDCG@10, shuffled rows, hashed ids", shuffled, ndcg, (xgboost(target=1),)),
    Job(
        "AUC per user, 100k users, shuffled",
        shuffled,
        lambda rows: fm.grouped_roc_auc_score(rows.y, rows.score, query=rows.query),
        polars_peers("Polars", polars_user_auc, lambda rows: rows.polars("y", "score", "query"), 5),
    ),
    shape_job("2 items a query", query=lambda rows: np.arange(rows.n) // 2),
    shape_job("1M items a query", query=lambda rows: np.arange(rows.n) // 10**6),
    shape_job(
        "skewed sizes", query=lambda rows: np.sort((rows.rng(22).random(rows.n) ** 6 * 1e5).astype(int))
    ),
    shape_job("10k items a query", "ndcg@1000", query=lambda rows: np.arange(rows.n) // 10**4),
    shape_job("no cut-off", "ndcg"),
    shape_job("real-valued relevance", relevance=lambda rows: rows.target),
    Job(
        "TREC run of 1M lines, from disk",
        trec_files,
        lambda paths: list(fm.evaluate_trec(["map", "ndcg@10", "precision@10", "mrr"], *paths).values()),
        (Peer("pytrec_eval", pytrec_eval, 5),),
    ),
    Job(
        "recall and nDCG of 1M users x 100",
        recommendations,
        lambda data: list(fm.evaluate_top_k(["recall@100", "ndcg@100"], *data).values()),
        (Peer("Python loop over sets", python_top_k, 50),),
    ),
]
