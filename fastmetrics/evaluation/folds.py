"""Scoring out-of-fold predictions, all folds at once."""

import functools
import itertools
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from fastmetrics._inputs.containers import Deferred, read_nullable, require_length
from fastmetrics._inputs.labels import key_codes
from fastmetrics._inputs.numbers import flat
from fastmetrics._inputs.paths import is_path
from fastmetrics._inputs.sentences import sentences
from fastmetrics._inputs.table import Table
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.problems import renumbering
from fastmetrics._runtime.threads import run_all
from fastmetrics._runtime.types import Array, ArrayLike, frozen
from fastmetrics.evaluation.evaluate import on_dask, run
from fastmetrics.evaluation.fold_statistics import FoldScores, Splits
from fastmetrics.evaluation.plan import Plan, plan_for, warn_once
from fastmetrics.evaluation.prepare import gather, named_column, prepare, stand_in_truth
from fastmetrics.evaluation.scan import Job
from fastmetrics.evaluation.spec import Metrics


def _split(splitter: Any, y_true: ArrayLike, groups: ArrayLike, n_rows: int) -> Iterable[Any]:
    shuffles = hasattr(splitter, "random_state") and getattr(splitter, "shuffle", True)
    if shuffles and not isinstance(splitter.random_state, Integral):
        raise ValueError(
            f"{type(splitter).__name__} shuffles without an integer random_state, so it cannot rebuild the "
            "folds that made the predictions. Seed it, or pass the test indices."
        )
    return splitter.split(np.broadcast_to(0.0, (n_rows, 1)), y_true, groups)


def _is_pair(fold: Any) -> bool:
    return isinstance(fold, tuple | list) and len(fold) == 2 and hasattr(fold[1], "__len__")


def _test_rows(fold: Any, number: int, n_rows: int) -> Array:
    rows: Any = np.asarray(fold[1] if _is_pair(fold) else fold)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.size == 0:
        raise ValueError(f"Fold {number} is empty.")
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or int(rows.min()) < 0 or int(rows.max()) >= n_rows:
        raise ValueError(f"Fold {number} must be an array of row numbers from 0 to {n_rows - 1}.")
    return rows.astype(np.intp, copy=False)


def _fold_codes(folds: list[Array], n_rows: int) -> Array | None:
    """Each row's fold, if every row is in exactly one."""
    if sum(map(len, folds)) != n_rows:
        return None
    codes = np.full(n_rows, -1, np.int8 if len(folds) < 128 else np.int32)
    if len(folds) < 128:
        run_all(lambda fold: codes.put(folds[fold], fold), range(len(folds)))
    else:
        codes[np.concatenate(folds)] = np.arange(len(folds)).repeat([len(rows) for rows in folds])
    return frozen(codes) if int(codes.min()) >= 0 else None


def repeats_of(folds: list[Array], n_rows: int) -> list[list[Array]] | None:
    """The folds cut into stretches that each test every row once, if they can be."""
    ends = np.cumsum([len(rows) for rows in folds])
    cuts = [0, *(np.flatnonzero(ends % n_rows == 0) + 1).tolist()]
    repeats = [folds[a:b] for a, b in itertools.pairwise(cuts)]
    if cuts[-1] < len(folds) or (
        len(repeats) > 1 and any(_fold_codes(repeat, n_rows) is None for repeat in repeats)
    ):
        return None
    return repeats


def _prediction_sets(value: Any, n_rows: int, n_sets: int) -> list[Any] | None:
    """The value as `n_sets` sets of predictions for all rows, if it is such."""
    if not isinstance(value, list | tuple | np.ndarray) or len(value) != n_sets:
        return None
    return list(value) if all(_rows_of(found) == n_rows for found in value) else None


def _rows_of(value: Any) -> int | None:
    if isinstance(value, str) or not hasattr(value, "__len__"):
        return None
    return value.shape[0] if hasattr(value, "shape") else len(value)


def _rounds(
    folds: list[Array], n_rows: int, predictions: dict[str, Any]
) -> list[tuple[list[Array], dict[str, Any]]]:
    """Pair the folds with the predictions that were made for them."""
    repeats = repeats_of(folds, n_rows)
    rounds = repeats or [[fold] for fold in folds]
    sets = {name: _prediction_sets(value, n_rows, len(rounds)) for name, value in predictions.items()}
    if all(found is not None for found in sets.values()) and n_rows > 1:
        return [
            (some, {name: found[i] for name, found in sets.items() if found}) for i, some in enumerate(rounds)
        ]
    if repeats is not None and len(repeats) > 1:
        name = next(name for name, found in sets.items() if found is None)
        raise ValueError(
            f"The folds test every row {len(repeats)} times, so {name} must hold {len(repeats)} sets of "
            f"predictions: "
            f"a list, or an array of the shape ({len(repeats)}, {n_rows})."
        )
    return [(folds, predictions)]


def _scored_folds(
    plan: Plan, given: dict[str, Any], folds: list[Array], n_rows: int, data: Any, nan_policy: str
) -> Any:
    """`Plan.values` with a part for each fold. Rows in no fold are not looked at."""

    def scored(given: dict[str, Any], codes: Array, data: Any) -> Any:
        batch, _, _, extras = prepare(plan, {**given, "folds": codes}, None, data, nan_policy)
        batch.parts, batch.n_parts = extras["folds"], len(folds)
        return plan.values(plan.summarise(batch))

    if (codes := _fold_codes(folds, n_rows)) is not None:
        return scored(given, codes, data)
    rows, table = np.concatenate(folds), gather(plan, given, None, data, "raise")
    taken = {key: _take(column, table.names[key], rows, n_rows) for key, column in table.columns.items()}
    with renumbering((lambda row: f"row {rows[row]}") if nan_policy == "raise" else None):
        return scored(taken, frozen(np.arange(len(folds)).repeat([len(some) for some in folds])), None)


def _take(value: Any, name: str, rows: Array, n_rows: int) -> Any:
    column, nulls = read_nullable(value, name)
    require_length(column, name, n_rows, "y_true")
    if nulls is None or not nulls[rows].any():
        return column[rows]
    if isinstance(column, Texts):
        return Deferred(lambda _: (column[rows], nulls[rows]))
    return np.ma.masked_array(column[rows], np.broadcast_to(nulls[rows], column[rows].T.shape).T)


def _lists_rows(folds: Any) -> bool:
    if isinstance(folds, list | tuple):
        return len(folds) > 0 and _rows_of(folds[0]) is not None
    return hasattr(folds, "__next__") or (
        isinstance(folds, np.ndarray) and folds.ndim == 2 and folds.shape[1] > 1
    )


def _of_table(plan: Plan, folds: Any, table: Table) -> FoldScores:
    return score_folds(
        plan.specs, folds=folds, labels=plan.labels, pos_label=plan.pos_label, **table.columns, **plan.rules
    )


def _from_elsewhere(
    plan: Plan, given: dict[str, Any], folds: Any, groups: Any, data: Any, nan_policy: str
) -> FoldScores:
    """For files and Dask collections."""
    if not (_is_splitter(folds) or _lists_rows(folds)):
        result: Any = run(Job(plan), given, folds, data, nan_policy, None)
        return FoldScores(dict(result), result.groups, Splits(len(result.groups) - 1, 1))
    if is_path(data) or nan_policy != "raise":
        raise ValueError("Here folds must be a column with each row's fold, not a splitter or row numbers.")
    from fastmetrics.evaluation.from_dask import Tables

    consume = functools.partial(_of_table, plan, folds if _is_splitter(folds) else list(folds))
    return Tables.of(plan, {**given, "groups": groups}, None, data, nan_policy).on_one_worker(consume)


def _is_splitter(folds: Any) -> bool:
    return hasattr(folds, "split") and not isinstance(folds, str) and not hasattr(folds, "shape")


def score_folds(
    metrics: Metrics,
    y_true: ArrayLike = None,
    *,
    folds: Any,
    y_pred: ArrayLike = None,
    y_score: ArrayLike = None,
    sample_weight: ArrayLike = None,
    query: ArrayLike = None,
    groups: ArrayLike = None,
    labels: ArrayLike = None,
    pos_label: Any = None,
    item: ArrayLike = None,
    data: Any = None,
    nan_policy: str = "raise",
    **rules: Any,
) -> FoldScores:
    """Score out-of-fold predictions in each fold. The other arguments are those of `evaluate`.

    Args:
        folds: A fold id per row; a list of test-index arrays or of (train, test) pairs; or a
            scikit-learn splitter, which if it shuffles must have an integer seed.
        y_pred: For repeated splits, one set of predictions per repeat, as a list or along the
            first axis. Overlapping splits that do not repeat a partition take one set, or one each.
        y_score: Likewise.
        groups: Passed on to the splitter.
    """
    plan = plan_for(metrics, labels, pos_label, rules)
    if y_true is None and not plan.needs_truth:
        y_true = stand_in_truth({"y_pred": y_pred, "y_score": y_score})
    shared = {"y_true": y_true, "sample_weight": sample_weight, "query": query, "item": item}
    predictions = {
        name: value for name, value in (("y_pred", y_pred), ("y_score", y_score)) if value is not None
    }
    if folds is None or isinstance(folds, Integral):
        raise ValueError(
            "folds must say which rows were held out together: fold ids, test indices or a splitter."
        )
    elsewhere = (data is not None and is_path(data)) or on_dask(
        {**shared, **predictions, "folds": folds}, None, data
    )
    if elsewhere:
        return _from_elsewhere(plan, {**shared, **predictions}, folds, groups, data, nan_policy)
    is_splitter = _is_splitter(folds)
    if is_splitter or _lists_rows(folds):
        y_true, groups = (
            named_column(data, v, n) if isinstance(v, str) else v
            for v, n in ((y_true, "y_true"), (groups, "groups"))
        )
        if plan.reads_text:
            shared["y_true"] = sentences(y_true, several=True)
        n_rows = _rows_of(y_true) or 0
        listed = _split(folds, y_true, groups, n_rows) if is_splitter else folds
        tests, n_trained = [], 0
        for number, fold in enumerate(listed):
            tests.append(_test_rows(fold, number, n_rows))
            n_trained += len(fold[0]) if _is_pair(fold) else n_rows - len(tests[-1])
        if not tests:
            raise ValueError("folds is empty. A generator of splits can be used only once.")
        ids, splits = np.arange(len(tests)), Splits(n_trained, sum(map(len, tests)))
        scored = [
            _scored_folds(plan, {**shared, **made}, some, n_rows, data, nan_policy)
            for some, made in _rounds(tests, n_rows, predictions)
        ]
    else:
        batch, _, _, extras = prepare(plan, {**shared, **predictions, "folds": folds}, None, data, nan_policy)
        batch.require_rows()
        ids, batch.parts = key_codes(flat(extras["folds"], "folds"), "folds")
        batch.n_parts, splits = len(ids), Splits(len(ids) - 1, 1)
        scored = [plan.values(plan.summarise(batch))]
    values = {key: np.concatenate([found[key] for found, _ in scored]) for key in plan.specs}
    warn_once(
        values, {key: [note for _, notes in scored for note in notes[key]] for key in plan.specs}, "folds"
    )
    return FoldScores(values, ids, splits)
