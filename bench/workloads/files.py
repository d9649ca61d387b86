"""Whole processes on more rows than the other jobs have."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from bench.workloads.ranking import scratch
from bench.workloads.table import Job, Peer, Rows, library

OURS = """
import fastmetrics as fm
names = ["roc_auc", "average_precision", "log_loss", "f1"]
found = fm.evaluate(names, "y", y_score="score", y_pred="predicted", data=path, memory_limit={limit!r})
answer = list(found.values())
"""
PANDAS = """
import pandas as pd
from sklearn import metrics
rows = pd.read_{kind}(path)
scored = [metrics.roc_auc_score, metrics.average_precision_score, metrics.log_loss]
answer = [*(function(rows.y, rows.score) for function in scored), metrics.f1_score(rows.y, rows.predicted)]
"""
# polars-ds gets AUC and average precision from one sort. It takes F1 at a threshold.
POLARS = """
import polars as pl, polars_ds as pds
found = pl.scan_{kind}(path).select(
    pds.query_binary_metrics("y", "score", 0.5).alias("m"), pds.query_log_loss("y", "score").alias("loss")
).unnest("m").collect().row(0, named=True)
answer = [found[name] for name in ("roc_auc", "avg_precision", "loss", "f")]
"""
BOUNDED = """
import numpy as np, fastmetrics as fm
rng, stream = np.random.default_rng(0), fm.Evaluator("roc_auc", exact=False)
y = np.arange(10**6) % 3 == 0
for _ in range({millions}):
    stream.update(y, y_score=y + rng.standard_normal(len(y)))
low, high = answer = stream.result().bounds["roc_auc"]
assert high - low < 1e-4
"""
COUNTED = """
import numpy as np, fastmetrics as fm
y, stream = (np.arange(10**7) % 10 == 0).astype(int), fm.Evaluator("confusion_matrix")
for _ in range(300):
    stream.update(y, y_pred=y)
answer = stream.result()["confusion_matrix"].tolist()
assert answer == [[2_700_000_000, 0], [0, 300_000_000]]
"""
# The peak is read from /proc, because getrusage would count the parent's memory before the exec.
REPORT = """
import json, pathlib, re
status = pathlib.Path("/proc/self/status")
peak = re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1] if status.exists() else 0
print(json.dumps([answer, 1024 * int(peak)]))
"""


class Answer(list):
    peak_bytes = 0


def process(code, **settings):
    def run(path):
        program = f"path = {str(path)!r}\n{code.format(**settings)}{REPORT}"
        printed = subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, check=True).stdout
        values, peak = json.loads(printed)
        answer = Answer(values)
        answer.peak_bytes = peak
        return answer

    return run


@functools.cache
def log_file(millions, kind="parquet"):
    path = Path(scratch().name, f"{millions}.{kind}")
    rows = Rows(millions * 10**6)
    frame = library("polars").DataFrame(
        {"y": rows.y.astype(np.int8), "score": rows.score, "predicted": rows.predicted.astype(np.int8)}
    )
    getattr(frame, f"write_{kind}")(path)
    return path


def file_job(title, millions, limit=None, kind="parquet", targets=None):
    peers = (
        Peer("pandas + scikit-learn", process(PANDAS, kind=kind), targets and targets[0]),
        Peer("Polars + polars-ds", process(POLARS, kind=kind), targets and targets[1], tolerance=1e-6),
    )
    return Job(title, lambda: log_file(millions, kind), process(OURS, limit=limit), () if limit else peers)


FILES = [
    file_job("AUC, AP, log loss and F1 of 100M Parquet rows", 100, targets=(8, 3)),
    file_job("the same, 10M Parquet rows", 10),
    file_job("the same, 10M CSV rows", 10, kind="csv"),
    file_job("100M Parquet rows under a 512 MB budget", 100, "512MB"),
    file_job("10M Parquet rows under a 51 MB budget", 10, "51MB"),
    Job("bounded AUC of 100M generated rows", lambda: None, process(BOUNDED, millions=100)),
    Job("bounded AUC of 1 billion generated rows", lambda: None, process(BOUNDED, millions=1000)),
    Job("streamed confusion matrix of 3 billion rows", lambda: None, process(COUNTED)),
]
