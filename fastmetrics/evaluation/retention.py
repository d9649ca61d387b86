"""How many users come back."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.batch import Batch, Names
from fastmetrics._inputs.containers import in_local_time
from fastmetrics._inputs.labels import key_codes
from fastmetrics._inputs.numbers import flat
from fastmetrics._inputs.options import integer
from fastmetrics._inputs.queries import integer_ids
from fastmetrics._kernels.lists import first_and_return
from fastmetrics._ordering.grouping import group_rows
from fastmetrics._runtime.problems import report
from fastmetrics._runtime.threads import run_all, segment_blocks
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics.evaluation.tables import Tabular

_NUMBER_THEM = "Pass period as whole numbers, dates or pandas periods."


@dataclass(repr=False, eq=False)
class Retention(Tabular):
    """The share of users who came back.

    Attributes:
        overall: the share of the users in `cohorts`; also `float(result)`.
        cohorts: the first periods that are old enough to tell, in order.
        by_cohort: the share in each of them, and `n_users` its size.
        n_too_young: how many users were left out.
    """

    overall: float
    cohorts: Array
    by_cohort: Array
    n_users: Array
    n_too_young: int

    def __float__(self) -> float:
        return self.overall

    def columns(self) -> dict[str, Any]:
        return {"cohort": self.cohorts, "users": self.n_users, "retention": self.by_cohort}

    def __repr__(self) -> str:
        note = f"Overall {self.overall:.6g}; {self.n_too_young:,} users are too new to tell."
        return f"{super().__repr__()}\n{note}"


def _date_numbers(dates: Array, horizon: Any) -> tuple[Array, Any]:
    is_span = isinstance(horizon, datetime.timedelta | np.timedelta64)
    unit = np.datetime_data(dates.dtype)[0]
    if unit not in "YMWD":
        if (dates != dates.astype("M8[D]")).any():
            raise ValueError(f"period holds times of day. {_NUMBER_THEM}")
        if not is_span:
            raise ValueError("period holds timestamps, so horizon must be a timedelta, such as 7 days.")
        dates, unit = dates.astype("M8[D]"), "D"
    if is_span:
        if (unit in "YM") != (np.datetime_data(np.timedelta64(horizon).dtype)[0] in "YM"):
            raise ValueError(
                "Months and years have no fixed length in days; give horizon as a number of periods."
            )
        steps = np.timedelta64(horizon) / np.timedelta64(1, unit)  # type: ignore[call-overload]
        horizon = int(steps) if steps % 1 == 0 else float(steps)
    return dates.astype(np.int64), horizon


def _numbered(periods: Array, horizon: Any) -> tuple[Array, Any]:
    """The distinct periods and the horizon on one scale of integers."""
    if periods.dtype.kind == "O" and hasattr(periods[0], "ordinal"):
        integer(0)("horizon", horizon)
        return np.array([period.ordinal for period in periods]), int(horizon) * periods[0].freq.n
    if periods.dtype.kind == "O" and isinstance(periods[0], datetime.date):
        timed = isinstance(periods[0], datetime.datetime)
        local = [period.replace(tzinfo=None) for period in periods] if timed else periods
        periods = np.array(local, "M8[us]" if timed else "M8[D]")
    if periods.dtype.kind == "M":
        return _date_numbers(periods, horizon)
    if periods.dtype.kind not in "iuf" or (periods % 1).any() or np.abs(periods.astype(float)).max() >= 2**62:
        raise ValueError(f"period holds values such as {periods.item(-1)!r}. {_NUMBER_THEM}")
    return periods.astype(np.int64), horizon


def retention_rate(user: ArrayLike, period: ArrayLike, *, horizon: Any) -> Retention:
    """The share of users who are active exactly `horizon` periods after their first.

    A cohort is the users with the same first period. One whose horizon lies past the last period
    in the data is left out.

    Args:
        user: Each event's user: any integers or strings, in any order.
        period: Each event's period: whole numbers, dates or pandas periods.
        horizon: A number of periods, or for dates a timedelta.
    """
    batch = Batch(user, in_local_time(period), names=Names("user", "period"))
    batch.require_rows()
    periods, codes = key_codes(flat(batch.pred, "period"), "period")
    numbers, horizon = _numbered(periods, horizon)
    integer(0)("horizon", horizon)
    horizon = min(int(horizon), int(numbers[-1] - numbers[0]) + 1)
    _, offsets, (grouped,) = group_rows(integer_ids(batch.true, "user")[0], [codes], sort=False)
    later = naming.find(numbers, numbers + horizon, "period")
    firsts, returned = np.empty(len(offsets) - 1, np.int64), np.empty(len(offsets) - 1, bool)

    def in_block(some: slice) -> None:
        edges = offsets[some.start : some.stop + 1]
        first_and_return(grouped[edges[0] : edges[-1]], edges - edges[0], later, firsts[some], returned[some])

    run_all(in_block, segment_blocks(offsets))
    sizes, back = (np.bincount(some, minlength=len(numbers)) for some in (firsts, firsts[returned]))
    known = (sizes > 0) & (numbers + horizon <= numbers[-1])
    if not known.any():
        report("Retention is undefined, because no cohort is as old as the horizon.")
    overall = float(back[known].sum() / sizes[known].sum()) if known.any() else np.nan
    return Retention(
        overall, periods[known], back[known] / sizes[known], sizes[known], int(sizes[~known].sum())
    )
