"""The manual's examples run, its links lead somewhere, and its reference is current."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def run(command, folder):
    environment = {**os.environ, "MPLBACKEND": "agg"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples(page, tmp_path):
    (tmp_path / "examples.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    run([sys.executable, "examples.py"], tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize("name", ["command-line.md", "text.md"])
def test_shell_examples(name, tmp_path):
    script = "\n".join(['fastmetrics() { "$0" -m fastmetrics "$@"; }', *blocks(ROOT / "docs" / name, "sh")])
    run(["sh", "-ec", script, sys.executable], tmp_path)


def test_the_demo_agrees_with_scikit_learn(capsys):
    from fastmetrics.cli.main import main

    assert main(["demo", "--rows", "20000"]) == 0
    values = re.findall(r" ms   (\S.*?)(?:   \(|$)", capsys.readouterr().out, re.MULTILINE)
    assert len(values) == 8 and values[::2] == values[1::2]


def test_links():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the page is made with scikit-learn 1.10")
def test_the_reference_is_current():
    maker = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert maker["page"]() == maker["PAGE"].read_text(encoding="utf-8"), "run python docs/make_reference.py"


def test_type_checkers_see_the_real_signatures(tmp_path):
    api = pytest.importorskip("mypy.api")
    code = "import fastmetrics as fm\nfm.f1_score([0], [0], avrage='macro')\nfm.text.bleu(['a'])"
    cache = str(ROOT / ".mypy_cache")
    printed = api.run(["--config-file", "", "--cache-dir", cache, "--follow-imports=silent", "-c", code])[0]
    assert '"avrage"' in printed and '"references"' in printed
