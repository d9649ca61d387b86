"""Results as a table, JSON or CSV."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics.evaluation.result import Result
from fastmetrics.evaluation.tables import format_table

_OPTIONS = {
    "y_true": "--true",
    "y_pred": "--pred",
    "y_score": "--score",
    "sample_weight": "--weight",
    "pos_label": "--pos-label",
    "memory_limit": "--memory-limit",
    "n_resamples": "--resamples",
    "tokenize=": "--tokenize ",
    "wordnet=": "--wordnet",
    "synonyms=False": "--metrics meteor:synonyms=False",
    "query=": "--query",
    "item=": "--item",
    "cluster=": "--cluster",
    "ci=0.95": "--ci 0.95",
    "metric_names()": "'fastmetrics list'",
}
_ARGUMENT = re.compile(rf"(?<![\w'/\\])({'|'.join(map(re.escape, _OPTIONS))})(?:(?<==)|=?(?![\w'/]|\.\w))")


def in_option_words(message: str) -> str:
    """A message about the library's arguments, with the options' names instead. Quoted names stay."""
    return _ARGUMENT.sub(lambda found: _OPTIONS[found[1]], message)


def _plain(value: Any) -> Any:
    """What JSON can hold. It has no NaN or infinity, so those are null."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return str(value)
    if isinstance(value, np.ndarray | np.generic):
        value = [*value.flat] if value.dtype.kind in "mM" else value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _csv_cell(value: Any) -> Any:
    value = _plain(value)
    if isinstance(value, list):
        return json.dumps(value)
    # A spreadsheet would run this as a formula.
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value


def as_json(value: Any) -> str:
    return json.dumps(_plain(value), indent=2, default=str)


def show_columns(columns: dict[str, Any], n_keys: int, form: str) -> str:
    rows = zip(*columns.values(), strict=True)
    if form == "json":
        return as_json([dict(zip(columns, row, strict=True)) for row in rows])
    if form == "table":
        return format_table(columns, n_keys, limit=None)
    text = io.StringIO()
    lines = []
    for row in (columns, *rows):
        # With the usual line ending the writer quotes both kinds of line break.
        csv.writer(text).writerow(map(_csv_cell, row))
        lines.append(text.getvalue().removesuffix("\r\n"))
        text.seek(0)
        text.truncate()
    return "\n".join(lines)


def show_result(result: Result, form: str) -> str:
    if result.groups is not None:
        return show_columns(result.columns(), result.n_keys, form)
    rows = result.metric_rows()
    if form != "json":
        return show_columns(rows, 1, form)
    if len(rows) == 2:
        return as_json(result)
    names = rows.pop("metric")
    return as_json(
        {name: {heading: column[i] for heading, column in rows.items()} for i, name in enumerate(names)}
    )
