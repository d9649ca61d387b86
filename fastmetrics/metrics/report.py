"""Functions that give several per-label figures from one count."""

from collections.abc import Collection
from typing import Any

import numpy as np

from fastmetrics._inputs.batch import Batch, label_list
from fastmetrics._inputs.options import BOOLEAN, USUAL, Check, integer
from fastmetrics._runtime.problems import warn
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.counting import match_rows
from fastmetrics._states.tables import Tallies
from fastmetrics.metrics.base import REGISTRY, Options, only_part, takes_dask
from fastmetrics.metrics.rates import (
    F_SCORE,
    PRECISION,
    RECALL,
    Label,
    chosen_columns,
    label_codes,
    rate_of,
    summary_for,
    true_negatives,
)

_RATES = {"precision": PRECISION, "recall": RECALL, "f-score": F_SCORE}
_HEADINGS = ("precision", "recall", "f1-score", "support")
_FBETA = REGISTRY["fbeta"]


def _count(batch: Batch, labels: ArrayLike) -> Tallies:
    return _FBETA.states(batch, _FBETA.configure({"average": None, "labels": labels}))[0].tallies


def _three_rates(batch: Batch, state: Any, options: Options, warn_for: Collection[str] = _RATES) -> list[Any]:
    rates = []
    for name, rate in _RATES.items():
        own = summary_for(rate, options).summarise(batch) if options["average"] == "samples" else state
        quiet = {"zero_division": 0} if options["zero_division"] == "warn" and name not in warn_for else {}
        with np.errstate(all="ignore"):
            rates.append(only_part(rate_of(rate, own, **{**options, **quiet})))
    return rates


def _as_sklearn_counts(counts: Array, batch: Batch) -> Array:
    return (
        counts.astype(float)
        if batch.weight is not None and not batch.multilabel and not batch.repeats
        else counts
    )


def _support(batch: Batch, tallies: Tallies, labels: ArrayLike) -> Array:
    outcomes = tallies.select(label_codes(tallies, labels))
    return _as_sklearn_counts(outcomes.hits + outcomes.misses, batch)


@takes_dask
def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike = None,
    pos_label: Label | None = 1,
    average: str | None = "warn",
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Array | None]:
    """Precision, recall and F-beta from one count, and with `average=None` each label's support.

    The options are those of `fbeta_score`. `warn_for` names the rates whose 0/0 is warned of.
    Leaving out `average` means None, with a warning that scikit-learn is changing that default.
    """
    if isinstance(average, str) and average == "warn":
        warn(
            "Pass average=: its default is None now, and becomes 'binary' in scikit-learn 1.12.",
            FutureWarning,
        )
        average = None
    Check(lambda names: isinstance(names, list | tuple | set), "a list, tuple or set")("warn_for", warn_for)
    options = _FBETA.configure(
        {
            "beta": beta,
            "labels": labels,
            "pos_label": pos_label,
            "average": average,
            "zero_division": zero_division,
        }
    )
    batch = Batch(y_true, y_pred, weight=sample_weight)
    (state,) = _FBETA.states(batch, options)
    precision, recall, f_score = _three_rates(batch, state, options, warn_for)
    return precision, recall, f_score, _support(batch, state.tallies, labels) if average is None else None


@takes_dask
def multilabel_confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    labels: ArrayLike = None,
    samplewise: bool = False,
) -> Array:
    """A table `[[tn, fp], [fn, tp]]` for each label against the rest.

    With `samplewise`, which needs multilabel input, there is a table for each row instead.
    """
    BOOLEAN("samplewise", samplewise)
    batch = Batch(y_true, y_pred, weight=sample_weight)
    if not samplewise:
        tallies = _count(batch, labels)
        outcomes = tallies.select(label_codes(tallies, labels))
        cells = [true_negatives(tallies, outcomes), outcomes.alarms, outcomes.misses, outcomes.hits]
        return _as_sklearn_counts(np.array(cells).T.reshape(-1, 2, 2), batch)
    USUAL["labels"]("labels", labels)
    batch.require_rows()
    batch.require_input("y_pred")
    batch.refuse_non_finite()
    chosen, n_labels = chosen_columns(batch, labels)
    tables = np.empty((batch.n_rows, 4), np.int64)

    def in_block(rows: slice) -> None:
        per_row = match_rows(batch, rows, chosen=chosen)
        tables[rows, 1:] = per_row[:, ::-1]
        tables[rows, 0] = n_labels - per_row.sum(axis=1)

    over_blocks(in_block, batch.n_rows, row_cost=batch.pred_indicators.row_cost)
    return (tables if batch.weight is None else tables * batch.weight[:, None]).reshape(-1, 2, 2)


def _report_text(per_label: list[tuple[Any, ...]], averages: list[tuple[Any, ...]], digits: int) -> str:
    width = max(len("weighted avg"), digits, *(len(row[0]) for row in per_label))

    def line(name: str, *cells: Any) -> str:
        return name.rjust(width) + " " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def lines(rows: list[tuple[Any, ...]]) -> str:
        return "".join(
            line(name, *("" if rate is None else f"{rate:.{digits}f}" for rate in rates), support)
            for name, *rates, support in rows
        )

    return "\n".join([line("", *_HEADINGS), lines(per_label), lines(averages)])


@takes_dask
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike = None,
    target_names: ArrayLike = None,
    sample_weight: ArrayLike = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: str | float = "warn",
) -> Any:
    """Each label's precision, recall, F1 and support, and their averages, as a table of text.

    Args:
        y_true: One label per row, or a multilabel matrix.
        y_pred: The predictions, in the same form.
        labels: The labels to show, in order. By default, all that occur.
        target_names: What to call them.
        sample_weight: A weight per row.
        digits: The decimals in the text.
        output_dict: Return nested dicts of unrounded numbers instead.
        zero_division: As for `precision_score`.
    """
    integer(0)("digits", digits)
    BOOLEAN("output_dict", output_dict)
    USUAL["labels"]("target_names", target_names)
    options = _FBETA.configure({"labels": labels, "zero_division": zero_division})
    batch = Batch(y_true, y_pred, weight=sample_weight)
    tallies = _count(batch, labels)
    shown = tallies.labels if labels is None else label_list(labels)
    names = [str(name) for name in (shown if target_names is None else target_names)]
    if len(names) != len(shown):
        mismatch = f"There are {len(shown)} labels, but {len(names)} target_names."
        if labels is None:
            raise ValueError(f"{mismatch} Say which labels they name with labels=.")
        warn(mismatch)

    support = _support(batch, tallies, labels)
    per_label = list(
        zip(
            names, *_three_rates(batch, tallies, {**options, "average": None}), support.tolist(), strict=False
        )
    )
    averages: list[tuple[Any, ...]] = []
    for average in ("micro", "macro", "weighted", "samples")[: 3 + tallies.multilabel]:
        rates = _three_rates(batch, tallies, {**options, "average": average})
        averages.append((f"{average} avg", *rates, support.sum().item()))
    if not tallies.multilabel and set(shown.tolist()) >= set(tallies.labels.tolist()):
        averages[0] = ("accuracy", None, None, *averages[0][3:])
    if not output_dict:
        return _report_text(per_label, averages, digits)
    return {
        name: figures[2] if figures[0] is None else dict(zip(_HEADINGS, map(float, figures), strict=True))
        for name, *figures in per_label + averages
    }
