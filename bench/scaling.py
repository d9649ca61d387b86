"""How much of each headline job more cores could not speed up, and what 64 threads cost in memory."""

import contextlib
import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from pathlib import Path
from unittest import mock

import fastmetrics as fm
from bench.workloads import JOBS
from bench.workloads.table import Rows
from fastmetrics._runtime import threads

N_ROWS = 100_000_000
NAMES = ["ROC AUC", "binary confusion matrix", "nDCG@10, 100k queries of 100", "AUC of 10 folds"]
HEADINGS = [
    "Job",
    "One thread",
    "Outside the pool",
    "Holding the GIL",
    "Bytes a row, 2 threads",
    "64 threads",
]


def pool_share(job, rows):
    """The job's seconds on one thread, and the share of them that was in tasks of the pool."""
    spent, run_all = Counter(), threads.run_all

    def clocked(task, items):
        counts = len(items) > 1 and not spent["depth"]
        spent["depth"] += counts
        start = time.perf_counter()
        outcome = run_all(task, items)
        spent.update(depth=-counts, seconds=counts * (time.perf_counter() - start))
        return outcome

    with contextlib.ExitStack() as stack, fm.num_threads(1):
        for name, module in list(sys.modules.items()):
            if name.startswith("fastmetrics.") and vars(module).get("run_all") is run_all:
                stack.enter_context(mock.patch.object(module, "run_all", clocked))
        start = time.perf_counter()
        job.run(rows)
        total = time.perf_counter() - start
    return total, spent["seconds"] / total


def peak_bytes(job, rows, n_threads):
    with fm.num_threads(n_threads):
        tracemalloc.start()
        answer, peak = job.run(rows), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return answer, peak


def repeat_jobs():
    """Runs each job for some seconds, under a function with the job's number in its name."""
    rows = Rows(N_ROWS)
    for number, name in enumerate(NAMES):

        def repeated(run):
            end = time.perf_counter() + 6
            while time.perf_counter() < end:
                run(rows)

        repeated.__code__ = repeated.__code__.replace(co_name=f"job{number}", co_qualname=f"job{number}")
        JOBS[name].run(rows)
        with fm.num_threads(1):
            repeated(JOBS[name].run)


def samples(*options):
    """How often py-spy found each job running."""
    spy, counts = Path(sys.executable).with_name("py-spy"), Counter()
    with tempfile.NamedTemporaryFile("r") as stacks:
        command = [spy, "record", *options, "-r", "400", "-f", "raw", "-o", stacks.name]
        subprocess.run([*command, "--", sys.executable, "-m", "bench.scaling"], capture_output=True)
        for number, count in re.findall(r";job(\d) .* (\d+)$", Path(stacks.name).read_text(), re.MULTILINE):
            counts[NAMES[int(number)]] += int(count)
    return counts


def scaling_rows():
    with_gil, in_all, rows = samples("--gil"), samples(), Rows(N_ROWS)
    for name in NAMES:
        job = JOBS[name]
        job.run(rows)
        (few, few_bytes), (many, many_bytes) = (peak_bytes(job, rows, n) for n in (2, 64))
        assert repr(few) == repr(many)
        seconds, pooled = pool_share(job, rows)
        yield [
            name.partition(",")[0],
            f"{seconds * 1e3:,.0f} ms",
            *(f"{share:.1%}" for share in (1 - pooled, with_gil[name] / in_all[name])),
            *(f"{size / N_ROWS:.2f}" for size in (few_bytes, many_bytes)),
        ]


if __name__ == "__main__":
    repeat_jobs()
