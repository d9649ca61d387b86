"""Ranking metrics against brute force, and against the tools whose conventions they reproduce."""

import datetime
import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastmetrics as fm
from tests import oracles

pytestmark = pytest.mark.kernels
NAMES = ["ndcg", "dcg", "precision", "recall", "hit_rate", "mrr", "map", "r_precision", "ctr"]


def metrics_at(*cutoffs):
    pairs = [(name, k) for name in NAMES for k in cutoffs if k or name not in ("precision", "recall")]
    return {f"{name}@{k}" if k else name: (name, k) for name, k in pairs}


def ragged(seed, top_grade=3, longest=60):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, longest, 40)
    n = sizes.sum()
    grades = rng.integers(0, top_grade + 1, n) * (rng.random(n) < 0.2)
    return grades, rng.integers(0, 12, n) / 8, np.arange(40).repeat(sizes), sizes


item = st.tuples(st.sampled_from([0, 0, 1, 2, 0.5]), st.integers(0, 2))


@given(st.lists(st.lists(item, min_size=1, max_size=5), min_size=1, max_size=3), st.integers(1, 6))
def test_ties_give_the_mean_over_their_orders(lists, k):
    grades, scores = zip(*(row for rows in lists for row in rows), strict=True)
    query = [number for number, rows in enumerate(lists) for _ in rows]
    wanted = metrics_at(k, None)
    result = fm.evaluate(list(wanted), grades, y_score=scores, query=query)
    for key, (name, cutoff) in wanted.items():
        expected = [oracles.mean_over_tie_orders(name, *zip(*rows, strict=True), cutoff) for rows in lists]
        assert_allclose(result.per_query[key], expected, atol=1e-14, err_msg=key)
        shown = [min(len(rows), cutoff or 99) for rows in lists] if name == "ctr" else None
        assert_allclose(result[key], np.average(expected, weights=shown), atol=1e-14)


def test_row_order_cannot_break_a_tie():
    result = fm.evaluate(["ndcg", "precision@1", "mrr"], [1, 0, 0, 0], y_score=[1] * 4, query=[0] * 4)
    assert_allclose(list(result.values()), [0.64040, 0.25, 25 / 48], atol=1e-5)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_xgboost(seed, weighted):
    xgb = pytest.importorskip("xgboost")
    for names, top_grade in ((["ndcg", "ndcg@5"], 3), (["map", "map@5", "pre@5", "pre@40"], 1)):
        grades, scores, query, sizes = ragged(seed, top_grade)
        weight = np.arange(40) % 4 + 1.0 if weighted else None
        matrix = xgb.DMatrix(
            np.zeros((len(query), 1)), grades, base_margin=scores, group=sizes, weight=weight
        )
        for name in names:
            model = xgb.train({"objective": "rank:ndcg", "eval_metric": name}, matrix, 0)
            ours = fm.evaluate(
                {"it": name.replace("pre", "precision")},
                grades,
                y_score=scores * (1 + 1e-14 * np.arange(len(query))),
                query=query,
                sample_weight=weight[query] if weighted else None,
                convention="xgboost",
            )
            assert_allclose(ours["it"], float(model.eval(matrix).rpartition(":")[2]), 1e-6, err_msg=name)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_lightgbm(seed, weighted):
    lgb = pytest.importorskip("lightgbm")
    grades, scores, query, sizes = ragged(seed)
    weight = query % 4 + 1.0 if weighted else None
    data = lgb.Dataset(np.zeros((len(query), 1)), grades, init_score=scores, group=sizes, weight=weight)
    model = lgb.Booster(
        {"objective": "lambdarank", "metric": ["ndcg", "map"], "eval_at": [1, 10], "verbose": -1}, data
    )
    expected = {found[1]: found[2] for found in model.eval_train()}
    ours = fm.evaluate(
        list(expected), grades, y_score=scores, query=query, sample_weight=weight, convention="lightgbm"
    )
    assert len(ours) == 4
    assert ours.to_dict() == pytest.approx(expected, rel=1e-7)
    assert ours.conventions["map@10"]["ties"] == "input"


TREC_NAMES = {
    "map": "map",
    "ndcg": "ndcg",
    "ndcg_cut_10": "ndcg@10",
    "map_cut_10": "map@10",
    "P_5": "precision@5",
    "P_100": "precision@100",
    "recall_10": "recall@10",
    "recip_rank": "mrr",
    "Rprec": "r_precision",
    "success_5": "hit_rate@5",
}


def trec_dicts(seed):
    rng = np.random.default_rng(seed)
    prefixes = ["d", "D", "a-long-shared-prefix-é-", "a-long-"]

    def documents():
        return [prefixes[d % 4] + str(d) for d in rng.choice(120, rng.integers(1, 70), replace=False)]

    qrels = {f"q{q}": {d: int(rng.integers(0, 4)) * (q % 7 > 0) for d in documents()} for q in range(25)}
    return qrels, {f"q{q}": {d: rng.integers(-4, 9) / 4 for d in documents()} for q in range(2, 28)}


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_pytrec_eval(seed, level):
    pytrec_eval = pytest.importorskip("pytrec_eval")
    qrels, run = trec_dicts(seed)
    expected = pytrec_eval.RelevanceEvaluator(qrels, set(TREC_NAMES), relevance_level=level).evaluate(run)
    result = fm.evaluate_trec(TREC_NAMES, qrels, run, min_relevance=level)
    assert result.queries.tolist() == sorted(qrels)
    for name in TREC_NAMES:
        assert_allclose(
            result.per_query[name], [expected.get(q, {name: 0})[name] for q in sorted(qrels)], atol=1e-12
        )


@pytest.mark.parametrize("as_id", [int, str])
def test_long_table_with_trec_convention(as_id):
    grades, scores, query, _ = ragged(0)
    items = [as_id(item) for item in np.random.default_rng(0).permutation(len(query))]
    table = pd.DataFrame({"query_id": query, "doc_id": items, "relevance": grades, "score": scores})
    long = fm.evaluate(
        TREC_NAMES,
        "relevance",
        y_score="score",
        query="query_id",
        item="doc_id",
        data=table,
        convention="trec",
    )
    assert long.to_dict() == pytest.approx(fm.evaluate_trec(TREC_NAMES, table, table).to_dict())
    with pytest.raises(ValueError, match=r"Item '?4'? is listed twice in query 9"):
        fm.evaluate("map", [1, 0, 1], y_score=[1, 2, 3], query=[8, 9, 9], item=[as_id(4)] * 3)


@pytest.mark.parametrize(
    ("start", "end", "suffix"), [("", "\n", ""), ("\ufeff# note\n\n", " x\r\n", ".gz"), ("", "\r", "")]
)
def test_trec_files_frames_and_dicts_agree(tmp_path, start, end, suffix):
    qrels, run = trec_dicts(0)
    rows = [
        [(q, d, value) for q, entry in table.items() for d, value in entry.items()] for table in (qrels, run)
    ]
    paths = [tmp_path / f"{name}{suffix}" for name in ("qrels", "run")]
    for path, lines, layout in zip(paths, rows, ("{} 0 {} {}", " {}\tQ0  {} 0 {:e} tag"), strict=True):
        data = (
            start + end.join(layout.format(*line) for line in sorted(lines, key=lambda line: line[1]))
        ).encode()
        path.write_bytes(gzip.compress(data) if suffix else data)
    frames = [
        pl.DataFrame(lines, ["qid", "docno", last], orient="row")
        for lines, last in zip(rows, ("label", "score"), strict=True)
    ]
    expected = fm.evaluate_trec(TREC_NAMES, qrels, run).to_dict()
    assert fm.evaluate_trec(TREC_NAMES, *paths).to_dict() == expected
    assert fm.evaluate_trec(TREC_NAMES, *frames).to_dict() == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 Q0 b 2 0.5", r"run\.txt, line 3: expected the fields"),
        ("1 Q0 b 2 0,5 x", r"run\.txt, line 3: the score '0,5' is not"),
        ("1 Q0 b 2 nan x", r"run\.txt, line 3: the score 'nan' is not"),
        ("1 Q0 a 2 0.5 x", "Item 'a' is listed twice in query '1'"),
    ],
)
def test_malformed_runs(tmp_path, line, cause):
    (tmp_path / "run.txt").write_text(f"1 Q0 a 1 0.9 x\n\n{line}\n")
    with pytest.raises(ValueError, match=cause):
        fm.evaluate_trec("map", {1: {"a": 1}}, tmp_path / "run.txt")


@given(st.text("ab 01.-#\t\n\r\0é", max_size=60))
def test_any_text_is_parsed_like_split_does_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("trec") / "qrels"
    path.write_bytes(f"q 0 d 1\n{text}".encode())
    lines = [f for line in f"q 0 d 1\n{text}".splitlines() if (f := line.split()) and f[0][0] != "#"]
    try:
        judged = {(f[0], f[2]): float(f[3]) for f in lines}
    except (IndexError, ValueError):
        judged = {}
    if len(judged) < len(lines):
        with pytest.raises(ValueError, match=r"line \d|twice"):
            fm.evaluate_trec("map", path, {"q": {"d": 1}})
    else:
        assert fm.evaluate_trec("map", path, {"q": {"d": 1}}).queries.tolist() == sorted(
            {q for q, _ in judged}
        )


def test_trec_hard_cases():
    assert fm.evaluate_trec("precision@1", {1: {"a": 1}, 2: {"b": 1}}, {1: {"a": 1}})["precision@1"] == 0.5
    assert (
        fm.evaluate_trec("precision@1", {1: {"a": 1}}, {1: {"a": 0.5 + 1e-9, "b": 0.5}})["precision@1"] == 1
    )
    assert fm.evaluate_trec("ndcg", {1: {"a": -2, "b": 1}}, {1: {"a": 2, "b": 1}})["ndcg"] == pytest.approx(
        1 / np.log2(3)
    )
    with pytest.warns(UserWarning, match="No query of the run"):
        assert fm.evaluate_trec("map", {1: {"a": 1}}, {})["map"] == 0


@pytest.mark.parametrize(
    ("published", "qrels", "run", "level"),
    [
        ("out.test.aq", "qrels.test", "results.test", 1),
        ("out.test.aqc", "qrels.test", "results.trunc", 1),
        ("out.test.aql", "qrels.rel_level", "results.test", 2),
    ],
)
def test_published_trec_eval_output(public_data, published, qrels, run, level):
    folder = public_data / "trec_eval"
    result = fm.evaluate_trec(TREC_NAMES, folder / qrels, folder / run, min_relevance=level)
    lines = [line.split() for line in (folder / published).read_text().splitlines()]
    checked = [line for line in lines if line[0] in TREC_NAMES]
    assert len(checked) >= 3 * len(TREC_NAMES)
    for name, query, value in checked:
        found = result[name] if query == "all" else result.per_query[name][result.queries == query].item()
        assert found == pytest.approx(float(value), abs=5.1e-5), (name, query)


def test_each_tools_value_on_the_public_ranking_data(public_data):
    table = pd.read_csv(public_data / "lightgbm_rank" / "train_scored.csv")
    columns = {"y_score": "score", "query": "qid", "item": "doc", "data": table}
    for convention, name, expected in [
        ("lightgbm", "ndcg@10", 0.8375629256771306),
        ("xgboost", "ndcg@10", 0.8375629256771306),
        ("lightgbm", "map@10", 0.8669458037038291),
        ("trec", "ndcg@10", 0.8505529666657717),
    ]:
        assert fm.evaluate(name, "label", convention=convention, **columns)[name] == pytest.approx(
            expected, 1e-9
        )


def test_rules_can_be_set_alone():
    given = {"y_true": [0, 2, 1, 0], "y_score": [3, 2, 1, 1], "query": [1, 1, 1, 2]}
    for name, rules, expected in [
        ("mrr", {"empty": "one"}, 0.75),
        ("mrr", {"empty": "skip"}, 0.5),
        ("dcg@2", {"gain": "exponential"}, 1.5 / np.log2(3)),
        ("precision@4", {"precision_denominator": "length"}, 1 / 3),
        ("recall@2", {"min_relevance": 2}, 0.5),
    ]:
        result = fm.evaluate(name, **given, **rules)
        assert result[name] == pytest.approx(expected)
        assert rules.items() <= result.conventions[name].items()


users = st.tuples(
    st.dictionaries(st.integers(0, 30), st.sampled_from([0, 1, 2, 0.5]), max_size=8),
    st.lists(st.integers(0, 30), max_size=40),
)


@given(st.lists(users, min_size=1, max_size=4), st.integers(1, 20), st.booleans())
def test_top_k_against_a_loop(users, k, uncut):
    truth, recommended = map(list, zip(*users, strict=True))
    matrix = scipy.sparse.csr_array([[grades.get(item, 0) for item in range(31)] for grades in truth])
    as_text = (
        {u: {f"i{i}": g for i, g in t.items()} for u, t in enumerate(truth)},
        {u: [f"i{i}" for i in r] for u, r in enumerate(recommended) if r},
    )
    wanted = {key: pair for key, pair in metrics_at(k, *[None] * uncut).items() if pair[0] != "ctr"}
    for result in (
        fm.evaluate_top_k(list(wanted), *both)
        for both in ((truth, recommended), (matrix, recommended), as_text)
    ):
        for key, (name, cutoff) in wanted.items():
            for value, (grades, items) in zip(result.per_query[key], users, strict=True):
                left = dict(grades)
                ranked = [left.pop(item, 0) for item in items]
                assert value == pytest.approx(oracles.list_metric(name, ranked, cutoff, list(left.values())))


def test_top_k_of_many_users():
    rng = np.random.default_rng(0)
    items, recommended = rng.integers(0, 200, (9000, 7)), rng.integers(0, 200, (9000, 50))
    repeats = scipy.sparse.csr_array((np.ones(items.size), items.ravel(), np.arange(9001) * 7))
    recalls = [
        len(set(a) & set(b[:30])) / len(set(a))
        for a, b in zip(items.tolist(), recommended.tolist(), strict=True)
    ]
    for truth in (repeats, items.tolist(), [set(row) for row in items]):
        result = fm.evaluate_top_k("recall@30", truth, recommended, by=np.arange(9000) % 2)
        assert_allclose(result["recall@30"], [np.mean(recalls[::2]), np.mean(recalls[1::2])])
    assert repeats.nnz == items.size


@pytest.mark.parametrize(
    ("name", "truth", "recommended", "cause"),
    [
        ("recall", [{1}], [[1]], "recall@10"),
        ("map", [{1}], [{1}], "best first"),
        ("map", [{1}, {2}], [[1]], "has 1 users, but truth has 2"),
        ("map", [{"1"}], [[1]], "mix numbers and strings"),
        ("map", ["ab"], [["a"]], "not a str"),
        ("map", [{1: -1}], [[1]], "negative"),
    ],
)
def test_top_k_refusals(name, truth, recommended, cause):
    with pytest.raises(ValueError, match=cause):
        fm.evaluate_top_k(name, truth, recommended)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("weighting", ["rows", "positives", "uniform"])
def test_per_user_auc(weighting, weighted):
    y, scores, query, _ = ragged(0, 1, 20)
    weight = np.arange(len(y)) % 3 + 1 if weighted else np.ones(len(y), int)
    rows = [query == user for user in range(40) if 0 < y[query == user].mean() < 1]
    areas = [oracles.exact_auc(y[r], scores[r], weight[r].tolist()) for r in rows]
    shares = [
        {"rows": weight[r].sum(), "positives": weight[r] @ y[r], "uniform": weight[r].mean()}[weighting]
        for r in rows
    ]
    order = np.random.default_rng(0).permutation(len(y))
    found = fm.grouped_roc_auc_score(
        y[order],
        scores[order],
        query=query[order].astype(str),
        weighting=weighting,
        sample_weight=weight[order] if weighted else None,
    )
    assert_allclose(found, np.average(areas, weights=shares))
    assert fm.evaluate("gauc", y, y_score=scores, query=query).n_skipped == {"gauc": 40 - len(rows)}


@pytest.mark.filterwarnings("ignore:Retention is undefined")
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-2, 6)), min_size=1), st.integers(0, 4))
def test_retention_against_a_loop(events, horizon):
    user, period = zip(*events, strict=True)
    first = {u: min(p for v, p in events if v == u) for u in user}
    back = {u: (u, p + horizon) in events for u, p in first.items() if p + horizon <= max(period)}
    found = fm.retention_rate(user, period, horizon=horizon)
    assert_allclose(float(found), np.mean(list(back.values())) if back else np.nan)
    assert_array_equal(found.cohorts, sorted({first[u] for u in back}))
    assert_allclose(
        found.by_cohort, [np.mean([b for u, b in back.items() if first[u] == c]) for c in found.cohorts]
    )


def test_retention_with_dates():
    user, days = (
        ["a", "b", "a", "c"],
        pd.Series(pd.to_datetime(["2024-01-31", "2024-01-31", "2024-02-01", "2024-02-01"])),
    )
    day = datetime.timedelta(1)
    for period, horizon in [
        (days, day),
        (days.dt.date, 1),
        (days.dt.to_period("M"), 1),
        (days.dt.tz_localize("CET"), day),
    ]:
        found = fm.retention_rate(user, period, horizon=horizon)
        assert (found.overall, found.n_too_young) == (0.5, 1)
    with pytest.raises(ValueError, match="must be a timedelta"):
        fm.retention_rate(user, days, horizon=1)


@given(
    st.lists(st.floats(-1e9, 1e9) | st.floats(0, 1), min_size=1),
    st.sampled_from(["{}", "{:.3f}", "{:.17f}", "{:.0f}."]),
)
def test_decimals_are_read_as_python_reads_them(tmp_path_factory, numbers, form):
    path = tmp_path_factory.mktemp("trec") / "qrels"
    texts = [form.format(abs(number)) for number in numbers]
    path.write_text("".join(f"{q:05} 0 d {text}\n" for q, text in enumerate(texts)))
    result = fm.evaluate_trec("dcg", path, {f"{q:05}": {"d": 1} for q in range(len(texts))})
    assert result.per_query["dcg"].tolist() == list(map(float, texts))


@pytest.mark.parametrize(
    ("truth", "recommended", "words"),
    [
        ([pd.Series({10: 2, 11: 1})], [[10, 11]], "ids or grades"),
        ({1: {1}, 2: {2}}, {"1": [1], "2": [2]}, "such as 1, .* such as '1'"),
        (pd.Series({"a": {1}, "b": {2}}), pd.Series({"b": [2], "a": [1]}), "different indexes"),
    ],
)
def test_lists_that_would_score_0_by_mistake_are_refused(truth, recommended, words):
    with pytest.raises(ValueError, match=words):
        fm.evaluate_top_k("hit_rate@1", truth, recommended)


@pytest.mark.parametrize("freq", ["7D", "2M"])
def test_retention_counts_a_long_period_as_one(freq):
    periods = pd.period_range("2020-01", periods=2, freq=freq)[[0, 1, 0]]
    assert fm.retention_rate([1, 1, 2], periods, horizon=1).overall == 0.5


def test_retention_by_month_takes_no_horizon_in_days():
    with pytest.raises(ValueError, match="number of periods"):
        fm.retention_rate([1, 1], np.arange(2).astype("M8[M]"), horizon=np.timedelta64(31, "D"))
