"""The one table of workloads, which asv, pytest-benchmark and the report all run."""

from bench.workloads.headline import AWKWARD, HEADLINE

SECTIONS = {"Headline jobs": HEADLINE, "Awkward scores": AWKWARD}
JOBS = {job.name: job for jobs in SECTIONS.values() for job in jobs}
