"""Threads, forks and the JIT cache."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest

import fastmetrics as fm

MSE = "import fastmetrics as fm; print(fm.mean_squared_error([1.0, 2.0], [1.0, 4.0]))"


def start(code, cwd=None, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.Popen(
        command, env={**os.environ, **environment}, cwd=cwd, stdout=subprocess.PIPE, text=True
    )


def output(process):
    printed, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    return printed.strip()


def test_thread_settings():
    default = fm.get_num_threads()
    fm.set_num_threads(5)
    try:
        with fm.num_threads(3), ThreadPoolExecutor(1) as other_thread:
            assert fm.get_num_threads() == 3
            assert other_thread.submit(fm.get_num_threads).result() == 5
        assert fm.get_num_threads() == 5
    finally:
        fm.set_num_threads(None)
    assert fm.get_num_threads() == default
    assert output(start("import fastmetrics as fm; print(fm.get_num_threads())", OMP_NUM_THREADS="1")) == "1"


def test_eight_threads_at_once():
    rng = np.random.default_rng(0)
    y, scores = rng.integers(0, 2, 400_000), rng.random((8, 400_000))
    expected = [fm.roc_auc_score(y, s) for s in scores]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda s: fm.roc_auc_score(y, s), [*scores] * 3)) == expected * 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_child_and_interpreter_exit():
    code = """
import atexit, os, warnings, numpy as np, fastmetrics as fm
warnings.simplefilter("ignore", DeprecationWarning)
fm.set_num_threads(4)
x = np.arange(10.0**6)
fm.mean_squared_error(x, x)
if (child := os.fork()) == 0:
    os._exit(int(fm.mean_squared_error(x, x + 3)))
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
atexit.register(lambda: print(fm.mean_squared_error(x, x + 2)))
"""
    assert output(start(code)).split() == ["9", "4.0"]


def test_processes_fill_an_empty_cache_together_and_survive_damage(tmp_path):
    code = "import numpy as np, fastmetrics as fm; x = np.ones(5000, 'f{}')"
    code += "; print(fm.mean_squared_error(x, x * 3))"
    processes = [start(code.format(4 + 4 * (i % 2)), NUMBA_CACHE_DIR=str(tmp_path)) for i in range(8)]
    assert [output(process) for process in processes] == ["4.0"] * 8
    entries = sorted(tmp_path.rglob("*.*"))
    files = [entry for entry in entries if entry.is_file()]
    assert len(files) == 2
    intact = files[0].read_bytes()
    files[0].write_bytes(intact[:-50] + bytes(50))
    files[1].write_bytes(b"")
    assert [output(start(code.format(size), NUMBA_CACHE_DIR=str(tmp_path))) for size in (4, 8)] == ["4.0"] * 2
    assert files[1].stat().st_size > 0


@pytest.fixture
def package_copy(tmp_path):
    shutil.copytree(
        Path(fm.__file__).parent, tmp_path / "fastmetrics", ignore=shutil.ignore_patterns("__pycache__")
    )
    return tmp_path


def test_no_writable_folder(package_copy):
    # Files in the folders' places stop even the superuser from writing there.
    for folder in [package_copy, *(path.parent for path in package_copy.rglob("__init__.py"))]:
        (folder / "__pycache__").touch()
    blocked = str(package_copy / "__pycache__")
    assert (
        output(start(MSE, package_copy, HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR=blocked))
        == "2.0"
    )
    assert not list(package_copy.rglob("*.nbc"))


def test_the_cache_notices_a_changed_callee(package_copy):
    code = "import fastmetrics as fm; print(round(fm.log_loss([0, 1], [0.5, 0.5]), 3))"
    assert output(start(code, package_copy)) == "0.693"
    callee = package_copy / "fastmetrics" / "_kernels" / "elementary.py"
    callee.write_text(callee.read_text().replace("_LN2 = math.log(2)", "_LN2 = 1.0"))
    assert output(start(code, package_copy)) == "1.0"


def test_one_call_imports_no_heavy_library():
    code = MSE + "; import sys; print([*{'sklearn', 'pandas', 'scipy.stats'} & set(sys.modules)])"
    assert output(start(code)).splitlines() == ["2.0", "[]"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_stops_a_long_call_and_leaves_the_pool_working():
    code = """
import os, signal, threading, numpy as np, fastmetrics as fm
y, s = np.arange(10**6) % 2, np.random.default_rng(0).random(10**6)
before = fm.evaluate("average_precision", y, y_score=s, ci=0.95, n_resamples=2)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    fm.evaluate("average_precision", y, y_score=s, ci=0.95, n_resamples=10**7)
except KeyboardInterrupt:
    print(fm.average_precision_score(y, s) == before["average_precision"])
"""
    assert output(start(code)) == "True"


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib_workers(backend):
    y, scores = np.arange(300_000) % 2, np.random.default_rng(0).random((4, 300_000))
    found = joblib.Parallel(2, backend=backend)(joblib.delayed(fm.roc_auc_score)(y, s) for s in scores)
    assert found == [fm.roc_auc_score(y, s) for s in scores]


def test_a_table_that_cannot_fit_is_refused():
    labels = np.arange(10**6)
    with pytest.raises(ValueError, match="1,000,000 labels would have"):
        fm.confusion_matrix(labels, labels)
