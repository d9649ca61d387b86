"""Tweedie deviances, the median error, and the D² scores that compare a loss with a constant's."""

import math
from typing import Any

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.options import number
from fastmetrics._kernels.elementary import log, power as raised
from fastmetrics._runtime.problems import undefined
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.quantiles import BestConstantLoss, MedianError
from fastmetrics._states.sums import Sums, Term, TermSum, require_one_output
from fastmetrics.metrics.base import Options, define
from fastmetrics.metrics.regression import (
    LOSS,
    explained_share,
    nan_if_one_row,
    needs_two_rows,
    over_outputs,
    pinball,
    squared_error,
)

_POWER = {"power": number(high=0, above=True) | number(1, below=True)}


@Term
def _poisson(true: float, pred: float, _: float) -> float:
    """The Poisson deviance needs y_true of at least 0 and y_pred above 0."""
    ratio = true / pred
    ratio = ratio if ratio > 0 else 5e-324
    deviance = 2 * (true * log(ratio) - true + pred) if ratio < math.inf else math.inf
    return deviance if (true >= 0) & (pred > 0) else math.nan


@Term
def _gamma(true: float, pred: float, _: float) -> float:
    """The Gamma deviance needs y_true and y_pred above 0."""
    ratio = true / pred
    deviance = 2 * (ratio - 1 - log(ratio)) if (ratio > 0) & (ratio < math.inf) else math.inf
    return deviance if (true > 0) & (pred > 0) else math.nan


@Term
def _tweedie(true: float, pred: float, p: float) -> float:
    """The Tweedie deviance needs y_pred above 0, and y_true at least 0 for powers from 1, above 0 from 2."""
    own = raised(true, 2 - p) / ((1 - p) * (2 - p)) if true > 0 else 0.0
    deviance = 2 * (own + raised(pred, 1 - p) * (pred / (2 - p) - true / (1 - p)))
    allowed = (pred > 0) & ((p < 0) | (true > 0) | ((true == 0) & (p < 2)))
    return deviance if allowed else math.nan


def _deviance(options: Options) -> TermSum:
    power = float(options["power"])
    special = {0.0: squared_error, 1.0: _poisson, 2.0: _gamma}
    return TermSum(special[power]) if power in special else TermSum(_tweedie, power)


def _one_output(batch: Batch, _: Options) -> None:
    require_one_output(batch.targets[0].size // batch.n_rows)


@define(
    "mean_tweedie_deviance", lambda options: (_deviance(options),), checks=_POWER, check=_one_output, **LOSS
)
def _mean_deviance(deviances: Sums, *, power: float = 0) -> Array:
    return deviances.means[:, 0]


@_mean_deviance.public
def mean_tweedie_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None, power: float = 0
) -> float:
    """The mean deviance of the distribution whose variance is the mean to this `power`.

    0 is the squared error, 1 Poisson, 2 Gamma; no power between 0 and 1 is allowed. Except at 0,
    `y_pred` must be positive; `y_true` must be at least 0 from power 1, and positive from power 2.
    """
    return _mean_deviance.score(Batch(y_true, y_pred, weight=sample_weight), power=power)


@_mean_deviance.variant("mean_poisson_deviance", power=1).public
def mean_poisson_deviance(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None) -> float:
    """The mean Tweedie deviance of power 1, for counts."""
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1)


@_mean_deviance.variant("mean_gamma_deviance", power=2).public
def mean_gamma_deviance(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None) -> float:
    """The mean Tweedie deviance of power 2, which depends on relative errors only."""
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2)


@define(
    "d2_tweedie_score",
    lambda options: (_deviance(options), BestConstantLoss(_deviance(options))),
    checks=_POWER,
    check=_one_output,
    response="value",
)
def _d2_tweedie(deviances: Sums, baseline: Sums, *, power: float = 0) -> Array:
    share = 1 - deviances.totals[:, 0] / baseline.totals[:, 0]
    constant = ~(baseline.totals[:, 0] > 0) & (deviances.rows > 1)
    share = undefined(
        share, constant, "D² is undefined where the target is constant, or its mean has no deviance."
    )
    return needs_two_rows(share, deviances.rows, deviances.weight)


@_d2_tweedie.public
def d2_tweedie_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None, power: float = 0
) -> float:
    """The share of the mean's Tweedie deviance that the predictions remove. At power 0 it is R²."""
    return _d2_tweedie.score(Batch(y_true, y_pred, weight=sample_weight), power=power)


@define("median_absolute_error", (MedianError(),), **LOSS)
def _median_error(medians: Array, *, multioutput: Any = "uniform_average") -> Array:
    return over_outputs(medians, multioutput)


@_median_error.public
def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Any = "uniform_average",
    sample_weight: ArrayLike = None,
) -> Any:
    """The median of `|y_true - y_pred|`. Where half the weight is met exactly, two errors are averaged."""
    return _median_error.score(Batch(y_true, y_pred, weight=sample_weight), multioutput=multioutput)


def _pinball_summaries(options: Options) -> tuple[TermSum, BestConstantLoss]:
    loss = TermSum(pinball, float(options["alpha"]))
    return loss, BestConstantLoss(loss, loss.parameter)


@define("d2_pinball_score", _pinball_summaries, response="value")
def _d2_pinball(
    losses: Sums, baseline: Sums, *, alpha: float = 0.5, multioutput: Any = "uniform_average"
) -> Array:
    return needs_two_rows(
        explained_share(losses.totals, baseline.totals, multioutput), losses.rows, losses.weight
    )


@_d2_pinball.public
def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    alpha: float = 0.5,
    multioutput: Any = "uniform_average",
) -> Any:
    """The share of the pinball loss of the target's `alpha` quantile that the predictions remove."""
    batch = Batch(y_true, y_pred, weight=sample_weight)
    return nan_if_one_row(batch, _d2_pinball.score(batch, alpha=alpha, multioutput=multioutput))


@_d2_pinball.variant("d2_absolute_error_score").public
def d2_absolute_error_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The share of the median's absolute error that the predictions remove."""
    return d2_pinball_score(y_true, y_pred, sample_weight=sample_weight, multioutput=multioutput)
