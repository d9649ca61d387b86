"""From the options' text to metrics and labels, with a look at the first rows where that is needed."""

import ast
import contextlib
import itertools
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics._inputs.binary import is_standard
from fastmetrics._inputs.containers import Column, null_rows, read_nullable
from fastmetrics._inputs.files import read_pieces
from fastmetrics._inputs.names import concatenated
from fastmetrics._inputs.paths import list_files
from fastmetrics._inputs.strings import Encoded
from fastmetrics._inputs.text_columns import TextColumns
from fastmetrics.evaluation.spec import MetricSpec, metric

_FIRST_ROWS, _MOST_FILES = 1 << 16, 16
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*([eE][+-]?\d+)?")
_MOST_CLASSES = 100


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def named_metrics(text: str) -> list[MetricSpec]:
    specs = []
    for item in filter(None, map(str.strip, text.split(","))):
        name, *settings = item.split(":")
        options = {key: _literal(value) for key, _, value in (setting.partition("=") for setting in settings)}
        specs.append(metric(name, **options))
    return specs


def _distinct(column: Column, nulls: Any) -> Any:
    missing = null_rows(column, nulls)
    column = column if missing is None else column[~missing]
    return column.names[np.unique(column.codes)] if isinstance(column, Encoded) else np.unique(column)


def _first_piece(file: Path, typing: TextColumns) -> dict[str, Any]:
    with contextlib.closing(read_pieces([file], typing, _FIRST_ROWS, lambda piece: piece.columns)) as pieces:
        return {name: _distinct(*read_nullable(column, name)) for name, column in next(pieces, {}).items()}


def first_values(files: list[str], names: list[str], role: Any = "label") -> dict[str, Any]:
    """The distinct values of each column in the first rows of some files from all over the list."""
    typing, every = TextColumns(dict.fromkeys(names, role)), list_files(files)
    step = -(-len(every) // _MOST_FILES)
    spread = [file for start in range(step) for file in every[start::step]]
    while True:
        with contextlib.suppress(TextColumns.RetypedError):
            found = (_first_piece(file, typing) for file in spread)
            if not (pieces := list(itertools.islice(filter(None, found), _MOST_FILES))):
                raise ValueError(f"{files[0]}: there are no rows to score.")
            return {
                name: np.unique(concatenated([piece[name] for piece in pieces], f"The values of {name!r}"))
                for name in names
            }


def _has_fractions(values: Any) -> bool:
    """Also if they were read as text for a few stray words, which a metric of numbers will then point to."""
    if values.dtype.kind in "OU":
        return 2 * sum(bool(_FRACTION.fullmatch(str(value))) for value in values.tolist()) > len(values)
    return values.dtype.kind == "f" and bool((values % 1).any())


def positive_label(options: Namespace) -> Any:
    """`--pos-label` in the type of the labels."""
    text = options.pos_label
    if text is None or first_values(options.files, [options.true])[options.true].dtype.kind in "OU":
        return text
    return {"true": True, "false": False}.get(text.lower(), _literal(text))


def fitting_metrics(options: Namespace, pred: str | None, scores: list[str]) -> list[str]:
    """Metrics that suit the columns, to judge by their first rows."""
    if pred is None and not scores:
        raise ValueError("Give the predictions' column: --pred for labels or values, --score for scores.")
    if options.query is not None and scores:
        return ["ndcg@10", "map", "mrr"]
    found = first_values(options.files, [name for name in (options.true, pred) if name is not None])
    truth, chosen = found[options.true], []
    fractions = any(map(_has_fractions, found.values()))
    if fractions or (truth.dtype.kind in "iuf" and len(truth) > _MOST_CLASSES and not scores):
        if pred is None:
            raise ValueError(
                f"Column {options.true!r} holds no classes; for a regression use --pred, not --score."
            )
        return ["root_mean_squared_error", "mean_absolute_error", "r2"]
    labels = list({label for values in found.values() for label in values.tolist()})
    if scores:
        values = np.concatenate([*first_values(options.files, scores, "number").values()])
        probabilities = values.dtype.kind in "fiub" and bool(((values >= 0) & (values <= 1)).all())
        chosen += ["roc_auc" if len(labels) <= 2 and len(scores) <= 2 else "roc_auc_ovr", "average_precision"]
        chosen += ["log_loss"] if probabilities else []
    if pred is not None:
        binary = len(labels) <= 2 and (options.pos_label is not None or is_standard(labels))
        chosen += [
            "accuracy",
            *(["precision", "recall", "f1"] if binary else ["balanced_accuracy", "f1_macro"]),
        ]
    return chosen
