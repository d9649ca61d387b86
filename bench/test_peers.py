"""Times each workload beside its peers, and checks that they agree: `pytest bench -k "AUC"`."""

import pytest

from bench.workloads import JOBS
from bench.workloads.table import assert_agrees

RUNS = [
    pytest.param(job, peer, id=f"{job.name}-{peer.name if peer else 'fastmetrics'}")
    for job in JOBS.values()
    for peer in (None, *job.peers)
]


@pytest.mark.parametrize(("job", "peer"), RUNS)
def test_speed(benchmark, job, peer):
    benchmark.group = job.name
    data = job.data()
    ours = job.run(data)
    if peer is None:
        benchmark(job.run, data)
    else:
        prepared = peer.prepare(data)
        assert_agrees(ours, benchmark.pedantic(peer.run, (prepared,), rounds=3, warmup_rounds=1), peer)
