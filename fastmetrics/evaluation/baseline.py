"""What a predictor scores that knows only each group's commonest class, mean or class shares."""

from typing import Any

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.queries import Queries
from fastmetrics._inputs.strings import Encoded
from fastmetrics._runtime.problems import collecting
from fastmetrics._runtime.threads import materialise
from fastmetrics._runtime.types import Array, Blockwise, frozen
from fastmetrics._states.base import proved
from fastmetrics._states.counting import TALLIES
from fastmetrics._states.scores import one_hot
from fastmetrics._states.sums import RowValues, sum_rows
from fastmetrics.evaluation.plan import Entry, Plan


def _means(batch: Batch, column: Blockwise) -> Array:
    """The weighted mean of a column or matrix in each part."""
    shape = column[:1].shape[1:]
    width = shape[0] if shape else 1
    values = RowValues(lambda rows: column[rows].reshape(-1, width).astype(float), width, width)
    sums = sum_rows(values, batch)
    return np.nan_to_num(sums.totals / sums.weight[:, None]).reshape(-1, *shape)


def _per_row(batch: Batch, constants: Array) -> Array:
    if batch.parts is None:
        return np.broadcast_to(constants[0], (batch.n_rows, *constants.shape[1:]))
    return frozen(constants[materialise(batch.parts)])


def _commonest(batch: Batch) -> Any:
    if batch.multilabel:
        return _per_row(batch, (_means(batch, batch.true_indicators) > 0.5).astype(np.int8))
    tallies = proved(TALLIES.summarise, batch.replace(pred=batch.true)).tallies
    parts, labels = np.divmod(tallies.keys, len(tallies.labels))
    order = np.lexsort((-tallies.counts[:, 0], parts))
    commonest = labels[order[parts.searchsorted(np.arange(batch.n_parts))]]
    return Encoded(_per_row(batch, commonest), tallies.labels)


def _constant_batch(entry: Entry, batch: Batch) -> Batch | None:
    response = entry.metric.response
    if response == "class":
        return batch.replace(pred=_commonest(batch))
    if response == "value":
        return batch.replace(pred=_per_row(batch, _means(batch, batch.targets[0])))
    if response in ("text", "given") or isinstance(batch.query, Queries):
        return None
    if entry.metric.unit == "query":
        return batch.replace(score=frozen(np.zeros(batch.scores.shape)))
    truth = batch.positives if batch.scores.ndim == 1 else one_hot(batch)
    return batch.replace(score=_per_row(batch, _means(batch, truth)))


def baseline_values(plan: Plan, batch: Batch) -> dict[str, Array]:
    """The values by part, for the metrics that have such a predictor."""
    values, batches = {}, {}
    with collecting(), np.errstate(all="ignore"):
        for entry in plan.entries:
            kind = entry.metric.response, entry.metric.unit == "query"
            if kind not in batches:
                batches[kind] = proved(lambda batch, entry=entry: _constant_batch(entry, batch), batch)  # type: ignore[misc]
            if (constant := batches[kind]) is not None:
                try:
                    states = {
                        place: proved(plan.summaries[place].summarise, constant) for place in entry.states
                    }
                except ValueError:
                    # A mean of zero is outside the domain of some deviances.
                    values[entry.key] = np.full(batch.n_parts, np.nan)
                else:
                    values[entry.key] = entry.compute(states)
    return values
