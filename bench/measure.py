"""Timing a job beside its peers."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from typing import NamedTuple

from bench.startup import FIRST_CALL
from bench.workloads.table import Job, Peer, assert_agrees

ROUNDS = 7
SECONDS_PER_PEER = 1.5
TOO_LONG_TO_REPEAT = 10
SHORTEST_SAMPLE = 0.01


class Timing(NamedTuple):
    job: Job
    seconds: float
    peers: list[tuple[Peer, float]]
    bytes_per_row: float | None = None
    answer: object = None
    reading: float | None = None


def once(run, data):
    start = time.perf_counter()
    answer = run(data)
    return answer, getattr(answer, "seconds", time.perf_counter() - start)


def sample(run, data, rough):
    """The mean time of enough calls to be measured well."""
    calls = int(SHORTEST_SAMPLE / rough)
    if calls < 2:
        return once(run, data)[1]
    return once(lambda _: [run(data) is None for _ in range(calls)], None)[1] / calls


def race(job):
    """Median times. The contestants take turns, so that a noisy spell hits them all alike."""
    data = job.data()
    answer, rough = once(job.run, data)
    if rough < TOO_LONG_TO_REPEAT:
        answer, rough = once(job.run, data)
    contestants = [(job.run, data, [rough])]
    for peer in job.peers:
        prepared = peer.prepare(data)
        modules = len(sys.modules)
        theirs, seconds = once(peer.run, prepared)
        assert_agrees(answer, theirs, peer)
        # A first call is kept only if it was slow, and paid for no import.
        if seconds < SECONDS_PER_PEER or len(sys.modules) > modules:
            seconds = once(peer.run, prepared)[1]
        contestants.append((peer.run, prepared, [seconds]))
    if job.read is not None:
        job.read(data)
        contestants.append((job.read, data, [once(job.read, data)[1]]))
    for _ in range(ROUNDS - 1):
        for run, given, times in contestants:
            if sum(times) < SECONDS_PER_PEER:
                times.append(sample(run, given, min(times)))
    ours, *theirs = (statistics.median(times) for _, _, times in contestants)
    reading = None if job.read is None else theirs.pop()
    return Timing(
        job, ours, list(zip(job.peers, theirs, strict=True)), extra_memory(job, data), answer, reading
    )


def extra_memory(job, data):
    if job.bytes_per_row is None:
        return None
    tracemalloc.start()
    job.run(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / data.n


def new_process(code, empty_cache=False):
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, **({"NUMBA_CACHE_DIR": folder} if empty_cache else {})}
        subprocess.run([sys.executable, "-c", code], check=True, env=environment)


def first_call(name, empty_cache, target):
    theirs = Peer(
        "scikit-learn",
        lambda _: new_process(FIRST_CALL.format(library="sklearn.metrics")),
        target,
        tolerance=None,
    )
    return Job(
        name,
        lambda: None,
        lambda _: new_process(FIRST_CALL.format(library="fastmetrics"), empty_cache),
        (theirs,),
    )


STARTUP = [
    first_call("new process, one AUC, warm JIT cache", False, 1 / 0.75),
    first_call("new process, one AUC, empty JIT cache", True, 1 / 3),
]
