"""Sets of files as Spark, pandas and others write them."""

import gzip
import json
from decimal import Decimal
from glob import glob

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from fastmetrics.cli.main import main

RIGHT, WRONG = {"y": [1, 0], "p": [1, 0]}, {"y": [1, 0], "p": [0, 1]}


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, dict):
                pq.write_table(pa.table(content), path)
            else:
                path.write_bytes((gzip.compress if name.endswith(".gz") else bytes)(content.encode()))
        return tmp_path

    return write


def accuracy(data, **options):
    result = fm.evaluate("accuracy", "y", y_pred="p", data=data, **options)
    return result.n_rows, np.asarray(result["accuracy"]).tolist()


@pytest.mark.parametrize("pattern", ["", "*", "**/*.parquet", "day=1"])
def test_a_delta_table_is_read_only_from_a_list_of_its_files(pattern, folder):
    table = folder({"day=1/old.parquet": WRONG, "day=1/new.parquet": RIGHT, "_delta_log/0.json": "{}"})
    with pytest.raises(ValueError, match="is a Delta table"):
        accuracy(table / pattern)
    assert accuracy([table / "day=1/new.parquet"]) == (2, 1)


@pytest.mark.parametrize("pattern", ["", "*", "**/*.parquet", "../../*/_out/**/*.parquet"])
def test_what_spark_leaves_behind_is_no_data(pattern, folder):
    left = {"_temporary/0/day=1/a.parquet": WRONG, "_SUCCESS": "", "_committed_17": "{}"}
    files = {"day=1/a.parquet": RIGHT, "day=2/_source=x/a.parquet": RIGHT, **left}
    logs = folder({f"run/_out/{name}": content for name, content in files.items()}) / "run/_out"
    assert accuracy(logs / pattern) == (4, 1)
    assert accuracy(logs / "_temporary") == accuracy(logs / "_temp*") == (2, 0)
    listed = glob(str(logs / "*"))
    with pytest.raises(ValueError, match="did not commit"):
        accuracy(listed)
    assert accuracy([name for name in listed if not name.endswith("_temporary")]) == (4, 1)


def test_parts_without_columns_are_passed_over(folder):
    logs = folder({"a.csv.gz": "", "b.json.gz": "", "c.csv": "\n", "d.csv": '""\n', "e.parquet": {}})
    with pytest.raises(ValueError, match="no rows"):
        accuracy(logs)
    assert accuracy(folder({"f.parquet": RIGHT})) == (2, 1)


def test_a_link_has_the_format_of_its_own_name(folder):
    logs = folder({"rows.gz": "y,p\n1,1\n"})
    (logs / "rows.csv.gz").symlink_to((logs / "rows.gz").rename(logs / "blob"))
    assert accuracy(logs / "rows.csv.gz") == (1, 1)


@pytest.mark.parametrize("text", [pd.DataFrame(RIGHT).to_json(), json.dumps(RIGHT)])
def test_json_of_whole_columns_is_not_taken_for_one_row(text, folder):
    with pytest.raises(ValueError, match="orient='records'"):
        accuracy(folder({"rows.json": text}))


@pytest.mark.parametrize("note", [r'"say \"hi\", ok"', '"say ""hi"", ok"', r'"C:\logs\"'])
def test_quotes_escaped_either_way(note, folder):
    assert accuracy(folder({"rows.csv": f'y,note,p\n1,{note},1\n0,"a, b",1\n'})) == (2, 0.5)


@pytest.mark.parametrize("rows", ["1.0,1\n0.0,0\n1.0,ERR", "True,true\nFalse,false\nTrue,unsure"])
def test_two_spellings_among_words_are_refused(rows, folder):
    with pytest.raises(ValueError, match="would be different classes"):
        accuracy(folder({"rows.csv": f"y,p\n{rows}\n"}))


def test_ids_that_pandas_wrote_as_floats(folder):
    logs = folder({"a.csv": "y,p,g\n1,1,1\n0,0,2\n", "b.csv": "y,p,g\n1,0,1.0\n0,0,2.0\n0,1,\n"})
    assert accuracy(logs, by="g", nan_policy="omit") == (4, [0.5, 1])


@pytest.mark.parametrize("classes", [("none", "severe"), ("1", "2")])
def test_labels_that_name_the_partitions(classes, folder):
    assert accuracy(folder({f"y={name}/a.parquet": {"p": classes} for name in classes})) == (4, 0.5)


def test_a_first_file_of_missing_words_waits_for_the_rest(folder):
    logs = folder({"a.csv": "y,p\nnone,none\n", "b.csv": "y,p\nmild,none\n"})
    assert accuracy(logs) == (2, 0.5)
    logs = folder({"b.csv": "y,p\n1,1\n"})
    assert accuracy(logs, nan_policy="omit") == (1, 1)
    with pytest.raises(ValueError, match=r"a\.csv.*missing value"):
        accuracy(logs)


@pytest.mark.parametrize(
    "keys",
    [
        [pa.array([Decimal("0.3")] * 2, pa.decimal128(38, scale)) for scale in (1, 2)],
        [pa.array([Decimal(7)] * 2, pa.decimal128(38, 5)), [7, 7]],
    ],
)
def test_equal_decimals_are_one_group(keys, folder):
    logs = folder({"a.parquet": {**RIGHT, "g": keys[0]}, "b.parquet": {**WRONG, "g": keys[1]}})
    assert accuracy(logs, by="g") == (4, [0.5])


def test_dates_in_different_units(folder):
    far, near = np.array(["9999-12-31"] * 2, "M8[us]"), np.array(["2024-01-01"] * 2, "M8[ns]")
    logs = folder({"a.parquet": {**RIGHT, "g": far}, "b.parquet": {**WRONG, "g": near}})
    assert accuracy(logs, by="g") == (4, [0, 1])
    with pytest.raises(ValueError, match="use one unit"):
        accuracy(folder({"b.parquet": {**WRONG, "g": near + np.timedelta64(1, "ns")}}), by="g")


def test_rows_without_scores_can_be_omitted(folder):
    full = {"y": [1, 0], "a": [0.5, 0.5], "b": [0.5, 0.5], "both": [[0.5, 0.5], None]}
    logs = folder(
        {"a.parquet": {"y": [1], **dict.fromkeys(["a", "b", "both"], pa.nulls(1))}, "b.parquet": full}
    )
    for columns, n_omitted in ((["a", "b"], 1), ("both", 2)):
        result = fm.evaluate("log_loss", "y", y_score=columns, labels=[0, 1], data=logs, nan_policy="omit")
        assert (result.n_omitted, result["log_loss"]) == (n_omitted, pytest.approx(np.log(2)))


@pytest.mark.parametrize(
    ("files", "code", "words"),
    [
        ({"a.csv": "y,p\n0,1\n1,1\n", "b.csv": "y,p\n2,1\n"}, 0, "f1_macro"),
        ({"a.csv": "y,p\n,1\n,2\n", "b.csv": "y,p\n2.5,1\n1.5,2\n"}, 0, "mean_absolute_error"),
        ({"a.csv": "y,p\n0.5,0.25\n1.5,1.75\n2.5,ERR\n"}, 1, "'ERR' at data row 3"),
    ],
)
def test_the_command_line_chooses_metrics_that_suit_all_files(files, code, words, folder, capsys):
    assert main(["evaluate", str(folder(files)), "--true=y", "--pred=p", "--nan-policy=omit"]) == code
    assert words in "".join(capsys.readouterr())


def test_durations_are_printed_whole(folder, capsys):
    logs = folder({"a.parquet": {**RIGHT, "g": np.array([1, 1], "m8[D]").astype("m8[us]")}})
    main(["evaluate", str(logs), "--true=y", "--pred=p", "--by=g", "--format=json"])
    assert json.loads(capsys.readouterr().out)[0]["g"] == "86400000000 microseconds"


def test_labels_keep_their_own_characters(folder):
    logs = folder(
        {"a.csv": "y,p\nKo\u0308ln,Ko\u0308ln\n", "b.parquet": {"y": ["Ko\u0308ln"], "p": ["Bonn"]}}
    )
    assert fm.evaluate("recall", "y", y_pred="p", pos_label="Ko\u0308ln", data=logs)["recall"] == 0.5
