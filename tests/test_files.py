"""Files, through the library and the command line."""

import csv
import gzip
import io
import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastmetrics as fm
from fastmetrics._inputs.text_columns import TextColumns
from fastmetrics.cli.main import main
from tests.cases import columns, take

N = 12_000
NAMES = ["roc_auc", "log_loss", "f1"]
COLUMNS = {"y_true": "y", "y_pred": "guess", "y_score": "p", "sample_weight": "w", "by": "country"}
CLEAN = "y,p,id\n1,0.9,007\n0,0.25,007\n1,0.2,7\n0,0.1,7\n"
WRITERS = {
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=1000),
    "arrow": lambda frame, path: frame.to_feather(path, chunksize=700),
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, double_precision=15),
}


@pytest.fixture(scope="module")
def frame():
    rows = take(columns("queries", N, weighted=True), np.random.default_rng(0).permutation(N))
    frame = pd.DataFrame(rows).rename(columns=COLUMNS)
    return frame.assign(country=np.array(["NA", "de", "fr"])[rows["query"] % 3], other=rows["y_score"][::-1])


@pytest.fixture
def run(capsys):
    def command(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return command


def written(folder, text, name="rows.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


@pytest.mark.parametrize("limit", [None, "500kB"])
@pytest.mark.parametrize("suffix", WRITERS)
def test_files_equal_the_frame(frame, suffix, limit, tmp_path):
    for i, start in enumerate((0, 5000, 10_000)):
        WRITERS[suffix](frame[start : start + 5000].reset_index(drop=True), tmp_path / f"part[{i}]'.{suffix}")
    (tmp_path / "_SUCCESS").touch()
    for names, more, data in (
        (NAMES, {}, tmp_path),
        ([*NAMES, "ndcg@3"], {"query": "query"}, f"{tmp_path}/p*"),
    ):
        expected = fm.evaluate(names, data=frame, **COLUMNS, **more)
        found = fm.evaluate(names, data=data, memory_limit=limit, **COLUMNS, **more)
        assert_array_equal(found.groups, expected.groups)
        assert_allclose(list(found.values()), list(expected.values()), rtol=1e-12)


def test_partition_folders_and_score_columns(frame, tmp_path):
    frame = frame.assign(q=1 - frame["p"], both=list(np.stack([1 - frame["p"], frame["p"]], axis=1)))
    frame.to_parquet(tmp_path, partition_cols=["country"])
    expected = fm.evaluate("log_loss", "y", y_score="p", by="country", data=frame)["log_loss"]
    for score in (["q", "p"], "both"):
        assert_allclose(
            fm.evaluate("log_loss", "y", y_score=score, by="country", data=tmp_path)["log_loss"], expected
        )
    assert_allclose(
        fm.score_folds("log_loss", "y", y_score="p", folds="country", data=tmp_path).scores["log_loss"],
        expected,
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Predictions of May\n\n" + CLEAN,
        CLEAN.replace("\n1,0.2", "\n\n,,\n1,0.2") + "\n\n",
        CLEAN.replace("\n1,0.9", "\nTRUE,0.9").replace("\n1,", "\ntrue,").replace("\n0,", "\nFalse,"),
        CLEAN.replace("\n1,0.9", "\n1.0,9E-1").replace(",", ", "),
    ],
)
def test_files_as_people_save_them(text, tmp_path):
    result = fm.evaluate("brier_score", "y", y_score="p", by="id", data=written(tmp_path, text))
    assert result.groups.tolist() == ["007", "7"]
    assert_allclose(result["brier_score"], [0.03625, 0.325])


@pytest.mark.parametrize("late", ["9223372036854775806", "007", "other"])
def test_ids_stay_distinct_however_late_they_come(late, tmp_path):
    ids = ["7"] * 9000 + ["9223372036854775807", late]
    path = written(tmp_path, "y,id\n" + "".join(f"{i},{i}\n" for i in ids))
    result = fm.evaluate("accuracy", "y", y_pred="y", by="id", data=path, memory_limit=1)
    assert sorted(result.groups) == sorted(set(ids))


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        (CLEAN.replace("0.2,", "high,"), "a.csv", ["'p'", "'high'", "data row 3"]),
        (CLEAN.replace("0.2,", ","), "a.csv", ["'p'", "missing value", "data row 3"]),
        (CLEAN.replace("0.2,", "1.2,"), "a.csv", ["'p'", "from 0 to 1", "data row 3"]),
        (CLEAN.replace("y,p", "y,prob"), "a.csv", ["no column 'p'", "'prob'"]),
        ("y;p\n1;1,000\n0;2,500\n", "a.csv", ["'p'", "thousands"]),
        ("y;p\n1;0,5\n0;0.25\n", "a.csv", ["'p'", "decimal mark"]),
        ("y,p\nyes,0.5\nno,0.2\n", "a.csv", ["--pos-label"]),
        (CLEAN + "\ufeff" + CLEAN, "a.csv", ["repeats the header"]),
        ("y,p\n", "a.csv", ["no rows"]),
        ("y,p,p\n1,0.5,0.1\n", "a.csv", ["two columns"]),
        (CLEAN + "1,0.5,7,8,9\n" + CLEAN[7:], "a.csv", []),
        (gzip.compress((CLEAN + CLEAN[7:] * 99_999).encode())[:-900], "a.csv.gz", []),
        (CLEAN, "a.parquet", ["Parquet"]),
        (CLEAN, "a.xlsx", ["must end in"]),
        ('{"y": 1, "p": 0.5}\n{"y": 0, "p": ', "a.jsonl", ["JSON"]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_bad_input_is_one_line(text, name, words, tmp_path, run):
    code, out, err = run(
        "evaluate", written(tmp_path, text, name), "--true", "y", "--score", "p", "--metrics", "log_loss"
    )
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert all(word in err for word in [name, *words]), err


def test_formats_and_chosen_metrics(frame, tmp_path, run):
    frame.to_parquet(path := tmp_path / "rows.parquet")
    base = ("evaluate", path, "--true", "y", "--score", "p", "--pred", "guess")
    code, out, err = run(*base, "--format", "json")
    found = json.loads(out)
    assert code == 0 and "roc_auc,average_precision,log_loss,accuracy" in err
    assert found == pytest.approx(
        dict(fm.evaluate(list(found), "y", y_score="p", y_pred="guess", data=frame))
    )
    expected = fm.evaluate(fm.metric("fbeta", beta=2), "y", y_pred="guess", by="country", ci=0.9, data=frame)
    asked = (*base, "--metrics", "fbeta:beta=2", "--by", "country", "--ci", "0.9", "--format")
    for rows in (json.loads(run(*asked, "json")[1]), csv.DictReader(io.StringIO(run(*asked, "csv")[1]))):
        assert_allclose([float(row["fbeta_ci_low"]) for row in rows], expected.ci["fbeta"][0])
    assert "r2" in run("evaluate", path, "--true", "p", "--pred", "other")[1]
    assert "ndcg@10" in run("evaluate", path, "--true", "y", "--score", "p", "--query", "query")[1]
    compared = json.loads(run("compare", path, "--true", "y", "--score", "p", "other", "--format", "json")[1])
    assert compared["statistic"] == pytest.approx(
        fm.compare("roc_auc", "y", "p", "other", data=frame).statistic
    )


def test_names_stay_text_in_the_report_and_in_csv(tmp_path, run):
    names = ["<script>alert(1)</script>", "=1+1", '"$x^$', "@a"]
    rows = pd.DataFrame(
        {"y": names[:2] * 40, "guess": names[:2] * 20 + names[1::-1] * 20, "p": np.arange(80) / 80}
    )
    rows.assign(**{"<b>": np.repeat(names, 20)}).to_csv(path := tmp_path / "rows.csv", index=False)
    asked = (
        "evaluate",
        path,
        "--true",
        "y",
        "--pred",
        "guess",
        "--score",
        "p",
        "--pos-label",
        "=1+1",
        "--by",
        "<b>",
    )
    code, out, _ = run(*asked, "--format", "csv", "--report", tmp_path / "report.html")
    assert code == 0
    assert [row[0] for row in csv.reader(io.StringIO(out))] == ["<b>", '"$x^$', names[0], "'=1+1", "'@a"]
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not {"script", "b", "link"} & {tag for tag, _ in tags} and set(names) <= set(texts)
    assert {dict(attributes)["src"][:5] for tag, attributes in tags if tag == "img"} == {"data:"}
    assert run(*asked, "--report", path)[0] == 1 and pd.read_csv(path).shape == (80, 4)


def test_trec_and_list(tmp_path, run):
    qrels, ranking = (
        written(tmp_path, "1 0 a 1\n1 0 b 0\n", "qrels"),
        written(tmp_path, "1 Q0 a 1 1 x\n1 Q0 b 2 2 x\n", "run"),
    )
    assert json.loads(run("trec", qrels, ranking, "--metrics", "mrr", "--format", "json")[1]) == {"mrr": 0.5}
    assert [line.split()[0] for line in run("list")[1].splitlines()[1:]] == fm.metric_names()


def test_lists_in_json_lines(tmp_path):
    rows = [
        {"h": 'a "b" c d', "r": ['a "b" c e', "x"], "y": 0, "p": [0.9, 0.1]},
        {"h": '["q"]', "r": '["q"]', "y": 1, "p": [0.2, 0.8]},
    ]
    path = written(tmp_path, "\n".join(map(json.dumps, rows)), "rows.jsonl")
    expected = fm.text.chrf([row["h"] for row in rows], [row["r"] for row in rows]).score
    assert fm.evaluate("chrf", "r", y_pred="h", data=path)["chrf"] == pytest.approx(expected)
    assert fm.evaluate("brier_score", "y", y_score="p", data=path)["brier_score"] == pytest.approx(0.025)


def test_column_names_stay_text_in_queries(tmp_path):
    names = ["a'); SELECT 1; --", 'b" FROM x']
    pd.DataFrame({names[0]: [0, 1, 1], names[1]: [0, 1, 0]}).to_csv(tmp_path / "rows.csv", index=False)
    assert fm.evaluate("recall", names[0], y_pred=names[1], data=tmp_path)["recall"] == 0.5


@given(st.lists(st.text("0123456789.,e-+ x_−", max_size=6), min_size=1, max_size=3))
def test_text_becomes_the_number_that_python_reads_or_is_refused(cells):
    typing = TextColumns({"p": "number"})
    typing.assumes_tidy = False
    try:
        found = typing.typed("p", pa.array(cells), 0).to_pylist()
    except ValueError as error:
        assert "column 'p' has" in str(error)
    else:
        assert found == [float(c.replace(",", ".").replace("−", "-")) if c.strip() else None for c in cells]


def test_numbered_columns_may_hold_their_own_names(tmp_path):
    assert (
        fm.evaluate("accuracy", "0", y_pred="1", data=written(tmp_path, "0,1\n0,1\n1,1\n"))["accuracy"] == 0.5
    )


@pytest.mark.parametrize(
    ("late", "outcome"),
    [
        ("\n,,\n", 0.25),
        (" , , \n", 0.25),
        ("TRUE,0.5,a\n", 0.25),
        ("1.0, 5e-1 ,a\n", 0.25),
        ("1,NA,a\n", "missing value at data row 300001"),
        ("1,,a\n", "missing value at data row 300001"),
        ("y,p,id\n", "repeats the header"),
        ('1,"0,5",a\n', "decimal mark"),
    ],
)
def test_an_untidy_row_is_handled_however_late_it_comes(late, outcome, tmp_path):
    path = written(tmp_path, "y,p,id\n" + "1,0.5,a\n0,0.5,b\n" * 150_000 + late + "1,0.5,a\n")
    if isinstance(outcome, str):
        with pytest.raises(ValueError, match=outcome):
            fm.evaluate("brier_score", "y", y_score="p", data=path)
    else:
        assert fm.evaluate("brier_score", "y", y_score="p", data=path)["brier_score"] == outcome


@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_a_repeated_header_does_not_pass_for_a_class(bom, tmp_path):
    path = written(tmp_path, f"y,guess\ncat,cat\n{bom}y,guess\ndog,cat\n")
    with pytest.raises(ValueError, match="repeats the header"):
        fm.evaluate("accuracy", "y", y_pred="y", data=path)
    path = written(tmp_path, "y,guess\ny,y\nn,y\n")
    assert fm.evaluate("accuracy", "y", y_pred="guess", data=path)["accuracy"] == 0.5


@given(st.lists(st.text("0123456789-+ .", max_size=20) | st.integers().map(str), min_size=1, max_size=3))
def test_ids_are_integers_only_where_that_loses_nothing(cells):
    typing = TextColumns({"id": "id"})
    typing.assumes_tidy = False
    found = pa.array(typing.typed("id", pa.array(cells), 0)).to_pylist()
    assert ["" if value is None else str(value) for value in found] == [cell.strip() for cell in cells]
    plain = all(re.fullmatch(r"(0|-?[1-9]\d{0,17})?", cell.strip()) for cell in cells)
    assert all(isinstance(value, int if plain else str) for value in found if value is not None)


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("group_size", [7_000, 700_000])
def test_parquet_row_groups_keep_their_order(group_size, threads, tmp_path):
    y, p = np.arange(1_400_000) % 3 == 0, np.random.default_rng(0).random(1_400_000)
    pd.DataFrame({"y": y, "p": p}).to_parquet(path := tmp_path / "a.parquet", row_group_size=group_size)
    with fm.num_threads(threads):
        for limit in (None, "100MB"):
            found = fm.evaluate(["roc_auc", "log_loss"], "y", y_score="p", data=path, memory_limit=limit)
            assert_allclose(list(found.values()), [fm.roc_auc_score(y, p), fm.log_loss(y, p)], rtol=1e-12)
        p[[900_000, 1_300_000]] = np.inf
        pd.DataFrame({"y": y, "p": p}).to_parquet(path, row_group_size=group_size)
        with pytest.raises(ValueError, match=r"a\.parquet: .* infinity at data row 900001"):
            fm.evaluate("log_loss", "y", y_score="p", data=path)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_after_reading_text_can_read_and_exit(tmp_path):
    path = written(tmp_path, "y\n" + "1\n0\n" * 1_500_000)
    program = f"""
import os, sys, fastmetrics as fm
def read(): assert fm.evaluate("accuracy", "y", y_pred="y", data={str(path)!r}).n_rows == 3_000_000
read()
if os.fork(): sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
read()
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


def test_untidy_json_lines_and_coded_parquet_labels(tmp_path):
    lines = '{"y": 1, "p": 0.5}\n' * 30_000 + '{"y": true, "p": "0,5"}\n'
    with pytest.raises(ValueError, match="decimal mark"):
        fm.evaluate("brier_score", "y", y_score="p", data=written(tmp_path, lines, "a.jsonl"))
    rows = pd.DataFrame(
        {"y": ["cat", "dog", None, "dog"] * 3000, "guess": ["cat", "cat", "dog", "eel"] * 3000}
    )
    rows.to_parquet(tmp_path / "a.parquet", row_group_size=5000)
    for limit in (None, 1):
        options = {"y_pred": "guess", "nan_policy": "omit", "memory_limit": limit}
        result = fm.evaluate("confusion_matrix", "y", data=tmp_path / "a.parquet", **options)
        assert result["confusion_matrix"].tolist() == [[3000, 0, 0], [3000, 0, 3000], [0, 0, 0]]


@pytest.mark.parametrize("cell", ["2024_01", "1_0.5", "+-1"])
def test_only_plain_numbers_are_read(cell, tmp_path):
    for text, name in ((f"y,p\n1,2.5\n1,{cell}\n", "a.csv"), (f'{{"y": 1, "p": "{cell}"}}\n', "a.jsonl")):
        with pytest.raises(ValueError, match="not a plain number"):
            fm.evaluate("mean_squared_error", "y", y_pred="p", data=written(tmp_path, text, name))


@pytest.mark.parametrize("name", ["accuracy", "mean_squared_error"])
def test_a_repeated_header_is_found_in_columns_named_by_numbers(name, tmp_path):
    with pytest.raises(ValueError, match="repeats the header"):
        fm.evaluate(name, "0", y_pred="1", data=written(tmp_path, "id,0,1\na,0,0\nid,0,1\nc,1,1\n"))


def test_linked_folders_are_read_once_and_a_broken_link_is_refused(tmp_path):
    logs, elsewhere = tmp_path / "logs", tmp_path / "elsewhere"
    for folder, row in ((logs, "1,1"), (elsewhere, "1,0")):
        folder.mkdir()
        written(folder, f"y,p\n{row}\n")
    for name, target in (("monday", elsewhere), ("latest", elsewhere), ("loop", logs)):
        (logs / name).symlink_to(target)
    result = fm.evaluate("accuracy", "y", y_pred="p", data=logs)
    assert (result.n_rows, result["accuracy"]) == (2, 0.5)
    (logs / "gone.csv").symlink_to(tmp_path / "nothing")
    with pytest.raises(ValueError, match=r"gone\.csv.*No such file"):
        fm.evaluate("accuracy", "y", y_pred="p", data=logs)


def test_large_ids_stay_distinct_across_files_of_different_dtypes(tmp_path):
    for name, ids in (("a", np.array([2**60, 2**60], np.int64)), ("b", np.array([2**60 + 1] * 2, np.uint64))):
        pd.DataFrame({"y": [1, 0], "p": [0.9, 0.1], "q": ids}).to_parquet(tmp_path / f"{name}.parquet")
    result = fm.evaluate("ndcg", "y", y_score="p", query="q", data=tmp_path)
    assert result.queries.tolist() == [2**60, 2**60 + 1]


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_an_error_names_its_row_in_a_late_piece(suffix, tmp_path):
    score = np.full(300_000, 0.5)
    score[290_000] = np.inf
    WRITERS[suffix](pd.DataFrame({"y": 1.0, "p": score}), tmp_path / f"rows.{suffix}")
    with pytest.raises(ValueError, match=r"rows\..*infinity at data row 290001"):
        fm.evaluate("mean_squared_error", "y", y_pred="p", data=tmp_path)


@pytest.mark.parametrize("cell", ["2024_01", "+-1", "0x10"])
def test_late_text_among_json_numbers_is_refused(cell, tmp_path):
    path = written(tmp_path, '{"p": 0.5}\n' * 50_000 + f'{{"p": "{cell}"}}\n', "rows.jsonl")
    with pytest.raises(ValueError, match="data row 50001, which is not a plain number"):
        fm.evaluate("mean", "p", data=path)
