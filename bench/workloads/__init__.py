"""The one table of workloads, which asv, pytest-benchmark and the report all run."""

from bench.workloads.functions import COLUMNS, FUNCTIONS
from bench.workloads.headline import AWKWARD, HEADLINE

SECTIONS = {
    "Headline jobs": HEADLINE,
    "Awkward scores": AWKWARD,
    "Kinds of column": COLUMNS,
    "Every function": FUNCTIONS,
}
JOBS = {job.name: job for jobs in SECTIONS.values() for job in jobs}
