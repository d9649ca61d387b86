"""Metrics over rows that arrive in batches."""

import pickle
import threading
from typing import Any, Self

from fastmetrics._inputs.options import BOOLEAN
from fastmetrics._runtime.scratch import Budget
from fastmetrics._runtime.types import ArrayLike
from fastmetrics._runtime.version import VERSION
from fastmetrics.evaluation.levels import Levels
from fastmetrics.evaluation.plan import plan_for
from fastmetrics.evaluation.prepare import NAN_POLICY, columns_of, prepare
from fastmetrics.evaluation.progress import Progress, of_batch, result_of
from fastmetrics.evaluation.result import Result
from fastmetrics.evaluation.spec import Metrics


class Evaluator:
    """Accumulates metrics batch by batch, and gives what `evaluate` would for all the rows.

    Counts and sums take a fixed amount of memory; metrics that sort keep a compact copy of the
    rows. An update or merge that is refused or interrupted changes nothing. Threads may share one
    evaluator. Its pickle is for passing between processes that run the same version.

    With `exact=False` it holds at most 32 MB: ROC AUC and average precision are then estimates within
    the result's `bounds`, and other metrics that keep rows are refused. The other options are those
    of `evaluate`.
    """

    def __init__(
        self,
        metrics: Metrics,
        *,
        labels: ArrayLike = None,
        pos_label: Any = None,
        nan_policy: str = "raise",
        exact: bool = True,
        memory_limit: int | str | None = None,
        **rules: Any,
    ) -> None:
        NAN_POLICY("nan_policy", nan_policy)
        self._plan, self._nan_policy = plan_for(metrics, labels, pos_label, rules), nan_policy
        BOOLEAN("exact", exact)
        if not exact:
            self._plan = self._plan.in_bounded_memory()
        self._budget, self._seen, self._lock = Budget(memory_limit), Levels(), threading.Lock()

    def update(
        self,
        y_true: ArrayLike = None,
        y_pred: ArrayLike = None,
        *,
        y_score: ArrayLike = None,
        sample_weight: ArrayLike = None,
        query: ArrayLike = None,
        by: ArrayLike = None,
        item: ArrayLike = None,
        data: Any = None,
    ) -> Self:
        """Add a batch of rows, given as to `evaluate`. All of a query's rows must be in one batch."""
        given = columns_of(y_true, y_pred, y_score, sample_weight, query, item)
        prepared = prepare(self._plan, given, by, data, self._nan_policy)
        return self._add(of_batch(self._plan, prepared, self._seen.levels[0]))

    def merge(self, other: "Evaluator") -> Self:
        """Add all the rows that another evaluator of the same metrics has seen. That one is unchanged."""
        if not isinstance(other, Evaluator):
            raise TypeError(f"Only an Evaluator can be merged, not a {type(other).__name__}.")
        if self._plan.describe() != other._plan.describe():
            raise ValueError(
                f"Evaluators must have the same metrics and options to merge: {self!r} and {other!r}."
            )
        return self._add(other._seen.whole(other._plan))

    def _add(self, more: Progress) -> Self:
        with self._lock:
            self._seen = self._seen.added(self._plan, more, self._budget)
        return self

    def result(self) -> Result:
        """The metrics of all the rows so far. More can be added afterwards."""
        return result_of(self._plan, self._seen.whole(self._plan))

    def reset(self) -> None:
        """Forget all rows."""
        with self._lock:
            self._seen = Levels()

    @property
    def n_rows(self) -> int:
        return sum(level.n_rows for level in self._seen.levels)

    def __repr__(self) -> str:
        return f"Evaluator({list(self._plan.specs.values())}, {self.n_rows:,} rows)"

    def __getstate__(self) -> tuple[str, bytes]:
        # Nested, so that the version is checked before any class of another version is looked up.
        return VERSION, pickle.dumps(
            (self._plan, self._nan_policy, self._budget, self._seen), pickle.HIGHEST_PROTOCOL
        )

    def __setstate__(self, state: tuple[str, bytes]) -> None:
        version, content = state
        if version != VERSION:
            raise ValueError(
                f"This Evaluator was pickled by fastmetrics {version}, and this is {VERSION}. "
                "A pickle is for passing between processes of one version."
            )
        self._plan, self._nan_policy, self._budget, self._seen = pickle.loads(content)
        self._lock = threading.Lock()
