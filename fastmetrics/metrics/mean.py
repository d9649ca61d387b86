"""The mean of scores that the caller supplies, such as ratings."""

from dataclasses import dataclass

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.numbers import as_floats, flat, numeric
from fastmetrics._runtime.types import Array, Blockwise
from fastmetrics._states.sums import Sums, Term, TermSum
from fastmetrics.metrics.base import define


@Term
def _itself(_: float, value: float, __: float) -> float:
    return value


@dataclass(frozen=True)
class _Given(TermSum):
    """Reads `y_score`, or without that `y_pred`, or without both `y_true`."""

    def operands(self, batch: Batch) -> tuple[Blockwise, Blockwise, float, int]:
        field = next(field for field in ("score", "pred", "true") if getattr(batch, field) is not None)
        name = getattr(batch.names, field)
        values = as_floats(flat(numeric(getattr(batch, field), name), name))
        return values, values, 0.0, 1


@define("mean", (_Given(_itself),), response="given", reads_classes=False, test=lambda _: "t")
def _mean(sums: Sums) -> Array:
    return sums.means[:, 0]
