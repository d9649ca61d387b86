"""Regression errors that are sums over rows, and the scores built on the target's spread."""

import math
from typing import Any

import numpy as np

from fastmetrics._inputs.batch import Batch, label_list
from fastmetrics._inputs.options import BOOLEAN, NONE, SEQUENCE, integer, one_of
from fastmetrics._kernels.elementary import log1p
from fastmetrics._runtime.problems import undefined
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.moments import SPREAD, Moments
from fastmetrics._states.sums import Largest, Maxima, Sums, Term, TermSum, per_weight
from fastmetrics.metrics.base import Metric, define

LOSS: dict[str, Any] = {"greater_is_better": False, "response": "value"}
_UNIFORM = "uniform_average"
_EPSILON = 2.0**-52
_WITH_VARIANCE = one_of(_UNIFORM, "raw_values", "variance_weighted") | SEQUENCE


@Term
def squared_error(true: float, pred: float, _: float) -> float:
    return (true - pred) * (true - pred)


@Term
def absolute_error(true: float, pred: float, _: float) -> float:
    return abs(true - pred)


@Term
def pinball(true: float, pred: float, alpha: float) -> float:
    return (alpha if true >= pred else alpha - 1) * (true - pred)


@Term
def _squared_log_error(true: float, pred: float, _: float) -> float:
    """The logarithmic error needs values above -1."""
    lower = true if true < pred else pred
    # One logarithm of the ratio is quicker and more exact than the difference of two.
    gap = log1p(abs(true - pred) / (1 + lower))
    return gap * gap if lower > -1 else math.nan


@Term
def _percentage_error(true: float, pred: float, _: float) -> float:
    return abs(true - pred) / (abs(true) if abs(true) > _EPSILON else _EPSILON)


@Term
def _symmetric_percentage_error(true: float, pred: float, _: float) -> float:
    size = abs(true) + abs(pred)
    return 2 * abs(true - pred) / size if size > 0 else 0.0


@Term
def _squared_percentage_error(true: float, pred: float, skip_zeros: float) -> float:
    """A percentage error needs a target other than zero; pass skip_zeros=True to leave such rows out."""
    share = (true - pred) / true
    return share * share if true != 0 else 0.0 if skip_zeros else math.nan


@Term
def _nonzero_target(true: float, pred: float, _: float) -> float:
    return 1.0 if true != 0 else 0.0


@Term
def _absolute_target(true: float, pred: float, _: float) -> float:
    return abs(true)


_SQUARED, ABSOLUTE = TermSum(squared_error), TermSum(absolute_error)


def over_outputs(values: Array, multioutput: Any) -> Array:
    """Combine (parts, outputs) as `multioutput` asks."""
    if multioutput is None or isinstance(multioutput, str):
        if multioutput == "raw_values":
            return values
        return values[:, 0] if values.shape[1] == 1 else values.mean(axis=1)
    weights = label_list(multioutput, "multioutput").astype(float)
    if values.shape[1] == 1:
        raise ValueError("multioutput gives weights, but there is only one output.")
    if len(weights) != values.shape[1] or not np.isfinite(weights).all():
        raise ValueError(f"multioutput must be {values.shape[1]} finite weights, one for each output.")
    return np.average(values, axis=1, weights=weights)


def _mean_of(name: str, summary: TermSum, *, root: bool = False) -> Metric:
    @define(name, (summary,), **LOSS)
    def formula(errors: Sums, *, multioutput: Any = _UNIFORM) -> Array:
        return over_outputs(np.sqrt(errors.means) if root else errors.means, multioutput)

    return formula


_mse = _mean_of("mean_squared_error", _SQUARED)
_rmse = _mean_of("root_mean_squared_error", _SQUARED, root=True)
_mae = _mean_of("mean_absolute_error", ABSOLUTE)
_msle = _mean_of("mean_squared_log_error", TermSum(_squared_log_error))
_rmsle = _mean_of("root_mean_squared_log_error", TermSum(_squared_log_error), root=True)
_mape = _mean_of("mean_absolute_percentage_error", TermSum(_percentage_error))
_smape = _mean_of("symmetric_mean_absolute_percentage_error", TermSum(_symmetric_percentage_error))
_smape.variant("smape")


@define("sum_squared_error", (_SQUARED,), is_total=lambda _: True, **LOSS)
def _sse(errors: Sums, *, multioutput: Any = _UNIFORM) -> Array:
    return over_outputs(errors.totals, multioutput)


@define("weighted_absolute_percentage_error", (ABSOLUTE, TermSum(_absolute_target)), **LOSS)
def _wape(errors: Sums, targets: Sums, *, multioutput: Any = _UNIFORM) -> Array:
    share = undefined(
        errors.totals / targets.totals, targets.totals == 0, "WAPE is undefined where every target is zero."
    )
    return over_outputs(share, multioutput)


_wape.variant("wape")


@_mse.public
def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean of `(y_true - y_pred) ** 2`.

    Args:
        y_true: A number per row, or a column per output.
        y_pred: The predictions, in the same shape.
        sample_weight: A weight per row.
        multioutput: How outputs combine: `"uniform_average"`, an array of weights, or
            `"raw_values"` for an array with a value per output.
    """
    return _mse.score(Batch(y_true, y_pred, weight=sample_weight), multioutput=multioutput)


@_rmse.public
def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The root of each output's mean squared error."""
    return _rmse.score(Batch(y_true, y_pred, weight=sample_weight), multioutput=multioutput)


@_sse.public
def sum_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The sum of `(y_true - y_pred) ** 2`."""
    return _sse.score(Batch(y_true, y_pred, weight=sample_weight), multioutput=multioutput)


@_mae.public
def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean of `|y_true - y_pred|`."""
    return _mae.score(Batch(y_true, y_pred, weight=sample_weight), multioutput=multioutput)


@_msle.public
def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean squared error of `log(1 + y)`. Values must be above -1."""
    return _msle.score(Batch(y_true, y_pred, weight=sample_weight), multioutput=multioutput)


@_rmsle.public
def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The root of each output's mean squared logarithmic error."""
    return _rmsle.score(Batch(y_true, y_pred, weight=sample_weight), multioutput=multioutput)


@_mape.public
def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """The mean of `|y_true - y_pred| / |y_true|`, as a fraction. A zero target divides by 2**-52."""
    return _mape.score(Batch(y_true, y_pred, weight=sample_weight), multioutput=multioutput)


@_smape.public
def symmetric_mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """sMAPE: the mean of `2 |y_true - y_pred| / (|y_true| + |y_pred|)`, from 0 to 2; 0/0 is 0."""
    return _smape.score(Batch(y_true, y_pred, weight=sample_weight), multioutput=multioutput)


@_wape.public
def weighted_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """WAPE: the sum of `|y_true - y_pred|` over the sum of `|y_true|`, as a fraction."""
    return _wape.score(Batch(y_true, y_pred, weight=sample_weight), multioutput=multioutput)


@define("mean_pinball_loss", lambda options: (TermSum(pinball, float(options["alpha"])),), **LOSS)
def _pinball_loss(losses: Sums, *, alpha: float = 0.5, multioutput: Any = _UNIFORM) -> Array:
    return over_outputs(losses.means, multioutput)


@_pinball_loss.public
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    alpha: float = 0.5,
    multioutput: Any = "uniform_average",
) -> Any:
    """The loss of a forecast of the `alpha` quantile: a unit too low costs `alpha`, too high `1 - alpha`."""
    return _pinball_loss.score(
        Batch(y_true, y_pred, weight=sample_weight), alpha=alpha, multioutput=multioutput
    )


@define(
    "root_mean_squared_percentage_error",
    lambda options: (
        (TermSum(_squared_percentage_error, 1.0), TermSum(_nonzero_target))
        if options["skip_zeros"]
        else (TermSum(_squared_percentage_error),)
    ),
    checks={"skip_zeros": BOOLEAN},
    **LOSS,
)
def _rmspe(
    errors: Sums, counted: Sums | None = None, *, skip_zeros: bool = False, multioutput: Any = _UNIFORM
) -> Array:
    if counted is None:
        return over_outputs(np.sqrt(errors.means), multioutput)
    means = undefined(
        errors.totals / counted.totals, counted.totals == 0, "RMSPE is undefined where every target is zero."
    )
    return over_outputs(np.sqrt(means), multioutput)


_rmspe.variant("rmspe")


@_rmspe.public
def root_mean_squared_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
    skip_zeros: bool = False,
) -> Any:
    """The root of the mean of `((y_true - y_pred) / y_true) ** 2`, as a fraction.

    A target of zero is an error, unless `skip_zeros` leaves such rows out.
    """
    return _rmspe.score(
        Batch(y_true, y_pred, weight=sample_weight), skip_zeros=skip_zeros, multioutput=multioutput
    )


@define("max_error", (Largest(ABSOLUTE),), unit=None, **LOSS)
def _max_error(errors: Maxima) -> Array:
    return np.where(errors.largest < 0, np.nan, errors.largest)


@_max_error.public
def max_error(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The largest absolute error."""
    return _max_error.score(Batch(y_true, y_pred))


def explained_share(loss: Array, baseline: Array, multioutput: Any, force_finite: bool = True) -> Array:
    """`1 - loss / baseline`, combined over the outputs."""
    share = 1 - loss / baseline
    if force_finite and np.count_nonzero(baseline) < baseline.size:
        share = np.where(baseline == 0, loss == 0, share)
    if not (isinstance(multioutput, str) and multioutput == "variance_weighted"):
        return over_outputs(share, multioutput)
    weights = np.where(baseline.any(axis=1, keepdims=True), baseline, 1)
    return (share * weights).sum(axis=1) / weights.sum(axis=1)


def needs_two_rows(values: Array, rows: Array, weight: Array) -> Array:
    too_few = ((rows < 2) | (weight.reshape(-1) == 0)).reshape(-1, *[1] * (values.ndim - 1))
    return undefined(values, too_few, "The score is undefined for fewer than two rows, or no weight.")


def nan_if_one_row(batch: Batch, value: Any) -> Any:
    """scikit-learn gives a single NaN for one row, whatever `multioutput` asks."""
    return math.nan if batch.n_rows < 2 else value


@define("r2", (SPREAD,), checks={"multioutput": _WITH_VARIANCE | NONE}, response="value")
def _r2(moments: Moments, *, multioutput: Any = _UNIFORM, force_finite: bool = True) -> Array:
    share = explained_share(moments.moved(0.0)[1][:, 1], moments.spread[:, 0], multioutput, force_finite)
    return needs_two_rows(share, moments.rows, moments.weight)


@_r2.public
def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """The share of the target's variance that the predictions remove: 1 is perfect, 0 is the mean.

    Args:
        y_true: A number per row, or a column per output.
        y_pred: The predictions, in the same shape.
        sample_weight: A weight per row.
        multioutput: As for `mean_squared_error`, or `"variance_weighted"`.
        force_finite: For a constant target give 1 if it is met and 0 if not, rather than NaN or
            minus infinity.
    """
    batch = Batch(y_true, y_pred, weight=sample_weight)
    return nan_if_one_row(batch, _r2.score(batch, multioutput=multioutput, force_finite=force_finite))


@define(
    "adjusted_r2",
    (SPREAD,),
    checks={"multioutput": _WITH_VARIANCE, "n_features": integer(0)},
    response="value",
)
def _adjusted_r2(
    moments: Moments, *, n_features: int, multioutput: Any = _UNIFORM, force_finite: bool = True
) -> Array:
    r2 = _r2.formula(moments, multioutput=multioutput, force_finite=force_finite)
    rows = moments.rows.reshape(-1, *[1] * (r2.ndim - 1))
    adjusted = 1 - (1 - r2) * (rows - 1) / (rows - n_features - 1)
    return undefined(adjusted, rows <= n_features + 1, "Adjusted R² needs more than n_features + 1 rows.")


@_adjusted_r2.public
def adjusted_r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    n_features: int,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """R² less what `n_features` predictors and an intercept would fit by chance."""
    batch = Batch(y_true, y_pred, weight=sample_weight)
    return _adjusted_r2.score(
        batch, n_features=n_features, multioutput=multioutput, force_finite=force_finite
    )


@define("explained_variance", (SPREAD,), checks={"multioutput": _WITH_VARIANCE}, response="value")
def _explained_variance(moments: Moments, *, multioutput: Any = _UNIFORM, force_finite: bool = True) -> Array:
    spread = per_weight(moments.spread, moments.weight)
    return explained_share(spread[:, 1], spread[:, 0], multioutput, force_finite)


@_explained_variance.public
def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """Like `r2_score`, but blind to a constant offset in the predictions."""
    return _explained_variance.score(
        Batch(y_true, y_pred, weight=sample_weight), multioutput=multioutput, force_finite=force_finite
    )
