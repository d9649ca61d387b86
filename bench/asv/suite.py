"""Time, peak memory, import and first call, for `asv run`."""

import sys
from pathlib import Path

# Last, so that the package that asv built comes before the checkout's.
sys.path.append(str(Path(__file__).resolve().parents[2]))

from bench.startup import FIRST_CALL
from bench.workloads import SECTIONS

TRACKED = {job.name: job for job in SECTIONS["Headline jobs"]}


class Workloads:
    params = (list(TRACKED),)
    param_names = ("job",)
    timeout = 300

    def setup(self, name):
        self.data = TRACKED[name].data()
        TRACKED[name].run(self.data)

    def time_job(self, name):
        TRACKED[name].run(self.data)

    def peakmem_job(self, name):
        TRACKED[name].run(self.data)


def timeraw_import():
    return "import fastmetrics"


def timeraw_first_call():
    return FIRST_CALL.format(library="fastmetrics")


def timeraw_first_call_with_empty_cache():
    empty_cache = "import os, tempfile; folder = tempfile.TemporaryDirectory()"
    empty_cache += "; os.environ['NUMBA_CACHE_DIR'] = folder.name"
    return FIRST_CALL.format(library="fastmetrics"), empty_cache
