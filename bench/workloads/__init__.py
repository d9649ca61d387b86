"""The one table of workloads, which asv, pytest-benchmark and the report all run."""

from bench.workloads.files import FILES
from bench.workloads.functions import COLUMNS, FUNCTIONS
from bench.workloads.headline import AWKWARD, HEADLINE
from bench.workloads.interfaces import INTERFACES
from bench.workloads.ranking import RANKING
from bench.workloads.statistics import STATISTICS
from bench.workloads.text import TEXT
from bench.workloads.untuned import UNTUNED

SECTIONS = {
    "Headline jobs": HEADLINE,
    "Awkward scores": AWKWARD,
    "Ranking": RANKING,
    "Statistics": STATISTICS,
    "Files and streams": FILES,
    "Text": TEXT,
    "Untuned inputs": UNTUNED,
    "Interfaces": INTERFACES,
    "Kinds of column": COLUMNS,
    "Every function": FUNCTIONS,
}
JOBS = {job.name: job for jobs in SECTIONS.values() for job in jobs}
