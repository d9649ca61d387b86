"""Past the memory budget, and with bounded memory, against the result in memory."""

import gc
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import fastmetrics as fm
from fastmetrics._runtime import scratch
from fastmetrics._states import score_bins
from tests.cases import columns, take

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N = 60_000
RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, N)
LOGIT = Y + RNG.normal(size=N)
SCORES = {
    "logits": LOGIT,
    "float32": expit(LOGIT).astype(np.float32),
    "sorted": np.sort(LOGIT),
    "constant": np.zeros(N),
    "mostly one value": np.where(RNG.random(N) < 0.8, 1.0, expit(LOGIT)),
    "hundreds of values": LOGIT.round(2),
    "integers": (LOGIT * 1e9).astype(np.int64),
}
AREAS = ["roc_auc", "average_precision"]
MATRIX_AREAS = [
    "roc_auc_ovr_weighted",
    "roc_auc_ovo",
    "average_precision",
    fm.metric("average_precision", average="micro"),
]


def streamed(metrics, given, n_batches=7, **options):
    """Two evaluators take the batches in turn, and merge through a pickle."""
    pair = [fm.Evaluator(metrics, **options) for _ in range(2)]
    for i, rows in enumerate(np.array_split(np.arange(len(given["y_true"])), n_batches)):
        pair[i % 2].update(**take(given, rows))
    return pair[0].merge(pickle.loads(pickle.dumps(pair[1]))).result()


@pytest.fixture
def spills(monkeypatch):
    calls, put = [], scratch.Scratch.put
    monkeypatch.setattr(scratch.Scratch, "put", lambda *arguments: calls.append(1) or put(*arguments))
    return calls


@pytest.mark.kernels
@pytest.mark.parametrize("elaborate", [False, True])
@pytest.mark.parametrize("kind", SCORES)
def test_areas_past_the_budget_are_exact(kind, elaborate, spills):
    given = {"y_true": Y, "y_score": SCORES[kind]}
    if elaborate:
        given |= {"sample_weight": np.arange(N) % 4 / 3, "by": (N - np.arange(N)) // 9000}
    expected = fm.evaluate(AREAS, **given)
    for found in (streamed(AREAS, given, memory_limit=1), fm.evaluate(AREAS, memory_limit="100kB", **given)):
        assert_allclose(list(found.values()), list(expected.values()), rtol=1e-12)
    assert spills


def test_score_matrices_and_queries_past_the_budget(spills):
    given = {**columns("multiclass", 20_000, weighted=True), "by": np.arange(20_000) % 3}
    expected = fm.evaluate(MATRIX_AREAS, **given)
    assert_allclose(
        list(streamed(MATRIX_AREAS, given, memory_limit=1).values()), list(expected.values()), rtol=1e-12
    )
    given = take(columns("queries", N), RNG.permutation(N))
    given["query"] = given["query"].astype(str)
    expected, found = (
        fm.evaluate(["ndcg@3", "gauc", "roc_auc"], memory_limit=limit, **given) for limit in (None, "2MB")
    )
    assert_allclose(list(found.values()), list(expected.values()), rtol=1e-12)
    assert spills


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("layout", ["grouped", "one long query", "a stray last row", "twice over"])
def test_only_scattered_queries_go_to_disk(layout, as_text, spills):
    given, n_queries = columns("queries", N), N // 10
    query = RNG.permutation(n_queries)[np.sort(RNG.integers(0, n_queries, N))]
    if layout == "one long query":
        query[1000:-1000] = -1
    elif layout == "a stray last row":
        query[-1] = query[0]
    elif layout == "twice over":
        query[N // 2 :] = query[: N // 2]
    given["query"], given["y_score"] = query.astype(str) if as_text else query, given["y_score"].copy()
    given["y_score"][::97] = np.nan
    expected, found = (
        fm.evaluate(["ndcg@3", "gauc"], by=query % 2, nan_policy="omit", memory_limit=limit, **given)
        for limit in (None, "2MB")
    )
    assert_allclose(list(found.values()), list(expected.values()), rtol=1e-12)
    assert (found.n_rows, found.n_omitted) == (expected.n_rows, expected.n_omitted)
    assert found.queries.tolist() == expected.queries.tolist()
    assert bool(spills) == (layout != "grouped")


@pytest.mark.parametrize("cluster", [None, np.arange(N) // 5])
def test_intervals_past_the_budget_come_from_a_sample(cluster):
    names = ["roc_auc", "accuracy", "sum_squared_error"]
    given = {
        "y_score": LOGIT,
        "y_pred": (LOGIT > 0) * 1,
        "by": (N - np.arange(N)) // 40_000,
        "cluster": cluster,
    }
    expected, found = (fm.evaluate(names, Y, ci=0.95, memory_limit=limit, **given) for limit in (None, "4MB"))
    for name in names:
        assert found.ci_method[name].endswith("of a sample")
        assert_allclose(found[name], expected[name], rtol=1e-12)
        assert_allclose(
            found.se[name], expected.se[name], rtol=0.2 if cluster is None or "sum" not in name else 0.5
        )


def test_a_metric_that_needs_all_rows_respects_a_chosen_limit():
    with pytest.raises(ValueError, match="median_absolute_error needs all the rows"):
        fm.evaluate("median_absolute_error", Y, y_pred=LOGIT, memory_limit=1000)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
def test_the_temporary_file_has_no_name_and_closes_with_the_evaluator(tmp_path, monkeypatch):
    def open_files():
        gc.collect()
        return sum(
            str(tmp_path) in os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")
        )

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    stream = fm.Evaluator("roc_auc", memory_limit=1).update(Y, y_score=LOGIT)
    stream.result()
    assert (open_files(), list(tmp_path.iterdir())) == (1, [])
    stream.reset()
    assert open_files() == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_a_full_disk_is_a_clear_error_that_loses_nothing():
    code = """
import resource, numpy as np, fastmetrics as fm
y = np.arange(50_000) % 2
stream = fm.Evaluator("roc_auc", memory_limit=1).update(y[:99], y_score=y[:99])
stream.result()
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    stream.update(y, y_score=-1.0 * y)
except OSError as error:
    print(error, stream.n_rows, stream.result()["roc_auc"])
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "point TMPDIR elsewhere" in printed and printed.endswith(" 99 1.0\n")


@pytest.fixture
def few_bins(monkeypatch):
    monkeypatch.setattr(score_bins, "MAX_BINS", 500)
    monkeypatch.setattr(score_bins, "_MAX_WAITING", 5000)


def assert_bounded(found, expected):
    for name, value in expected.items():
        low, high = found.bounds[name]
        assert np.all((low <= value) & (value <= high) & (low <= found[name]) & (found[name] <= high)), name


@pytest.mark.kernels
@pytest.mark.parametrize("kind", SCORES)
def test_bounds_hold_whatever_the_order(kind, few_bins):
    given = {
        "y_true": Y,
        "y_score": SCORES[kind],
        "sample_weight": np.arange(N) % 4 / 3,
        "by": np.arange(N) % 2,
    }
    found = streamed(AREAS, given, exact=False)
    assert_bounded(found, fm.evaluate(AREAS, **given))
    again = streamed(AREAS, take(given, np.argsort(-SCORES[kind])), 23, exact=False)
    assert_allclose(list(again.bounds.values()), list(found.bounds.values()), rtol=1e-10)


def test_bounds_of_score_matrices(few_bins):
    given = columns("multiclass", 9000)
    given["y_score"] = 0.9 * given["y_score"] + 0.1 * RNG.dirichlet(np.ones(4), 9000)
    given["by"] = np.arange(9000)[::-1] // 4000
    names = [*MATRIX_AREAS, "log_loss", "accuracy"]
    assert_bounded(streamed(names, given, exact=False), fm.evaluate(names, **given))


@pytest.mark.parametrize(
    "shape",
    [
        lambda z: z,
        lambda z: expit(z - 7),
        lambda z: expit(z + 4.6),
        lambda z: 0.5 + 0.005 * z,
        lambda z: expit(2 * z + 9),
    ],
)
def test_default_bounds_are_tight_and_small(shape):
    y = RNG.integers(0, 2, 2_500_000)
    given = {"y_true": y, "y_score": np.append(shape(y + RNG.normal(size=len(y)) - 0.5)[2:], [0, 1])}
    stream = fm.Evaluator("roc_auc", exact=False)
    for rows in np.array_split(np.arange(len(y)), 3):
        assert len(pickle.dumps(stream.update(**take(given, rows)))) < 32e6
    assert_bounded(stream.result(), fm.evaluate("roc_auc", **given))
    assert 0 < np.diff(stream.result().bounds["roc_auc"])[0] < 1e-5


@pytest.mark.parametrize("name", ["median_absolute_error", "ndcg@10", "ks_statistic"])
def test_metrics_without_a_bounded_state_are_refused(name):
    with pytest.raises(ValueError, match=f"{name} keeps something of every row"):
        fm.Evaluator(["roc_auc", name], exact=False)
