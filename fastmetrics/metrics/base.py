"""What a metric is, and the registry of all of them."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Literal, NamedTuple, TypeVar, cast

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.containers import DaskInputError
from fastmetrics._inputs.options import USUAL, Check
from fastmetrics._runtime.types import Array, lazy
from fastmetrics._states.base import Summary, proved

Options = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Any])
Needs = tuple[Summary, ...] | Callable[[Options], tuple[Summary, ...]]

# Filled as the family modules are imported; `fastmetrics.metrics.catalog` imports them all.
REGISTRY: dict[str, "Metric"] = {}
# The metric behind each public function that is no more than a call of it.
METRIC_OF: dict[Callable[..., Any], "Metric"] = {}


class Trials(NamedTuple):
    """`value_of` turns the share of successes into the metric. Without it, Wilson's interval will do."""

    successes: Array
    total: Array
    value_of: Callable[[Array], Array] | None = None


def partial_successes(total: Array, trials: Array) -> Trials:
    """For a mean of values from 0 to 1, which Wilson's interval only bounds."""
    return Trials(total, trials, lambda share: share)


class Inflation(NamedTuple):
    """For a metric that resampling raises by more than percentiles can correct.

    Its interval is the normal one, with the low end moved down by `factor` times that rise, as far as
    `floor`. `unseen` gives, from the states, how much more it may be inflated than replicates can show.
    """

    factor: float
    floor: float = 0.0
    unseen: Callable[..., Array] | None = None


# Noise adds to a distance or an information. Replicates have twice its variance, so they may show only
# 41% (the root of 2, less 1) of what it added; the rest of the factor allows for their own noise.
BY_NOISE = Inflation(3)


@dataclass(frozen=True, eq=False)
class Metric:
    """A formula over the states of some summaries, with what drivers need to know about it.

    Attributes:
        formula: takes a state per summary and the options, and gives a value for each part.
        needs: the summaries, or a function from the options to them.
        defaults: every option that has a default.
        response: the estimator's output that is scored, which decides between `y_pred` and `y_score`.
            A metric of `"given"` numbers has no truth, and takes either.
        binary: whether, with these options, the formula reads `pos_label`.
        check: refuses a batch that the summaries would accept but this metric must not.
        unit: what is independent of its like, and so what a bootstrap resamples; None if the
            bootstrap cannot serve this metric.
        reads_classes: whether a metric of scores takes `y_true` for class labels.
        defaults_to_greater: whether its function, given `pos_label=None`, takes the greater label.
        trials: given the formula's arguments, the successes and trials behind the value, if with these
            options it comes from such a share.
        test: given the options, the paired test that needs no resampling, if there is one.
        is_total: given the options, whether the value is a sum over rows rather than a rate or mean.
    """

    name: str
    formula: Callable[..., Array]
    needs: Needs
    defaults: Options
    option_names: tuple[str, ...]
    checks: Mapping[str, Check] = field(default_factory=dict)
    greater_is_better: bool = True
    response: Literal["class", "value", "score", "probability", "text", "given"] = "class"
    binary: Callable[[Options], bool] | None = None
    check: Callable[[Batch, Options], None] | None = None
    unit: Literal["row", "query"] | None = "row"
    takes_weights: bool = True
    reads_classes: bool = True
    defaults_to_greater: bool = False
    inflation: Inflation | None = None
    trials: Callable[..., Trials | None] | None = None
    test: Callable[[Options], Literal["delong", "mcnemar", "t"] | None] = lambda options: None
    is_total: Callable[[Options], bool] = lambda options: not options.get("normalize", True)

    @lazy
    def input(self) -> str:
        return "y_pred" if self.response in ("class", "value", "text") else "y_score"

    def configure(self, options: Options) -> Options:
        """Check the options, and add the defaults."""
        defaults = self.defaults
        for name, value in options.items():
            if name not in defaults or value is not defaults[name]:
                (self.checks.get(name) or USUAL[name])(name, value)
        return {**defaults, **options}

    def summaries(self, options: Options) -> tuple[Summary, ...]:
        return self.needs(options) if callable(self.needs) else self.needs

    def states(self, batch: Batch, options: Options) -> list[Any]:
        batch.require_rows()
        batch.require_input(self.input)
        if self.check is not None:
            self.check(batch, options)
        return [proved(summary.summarise, batch) for summary in self.summaries(options)]

    @np.errstate(all="ignore")
    def score(self, batch: Batch, **options: Any) -> Any:
        """The metric of a whole batch: a float, or an array if the options ask for one."""
        options = self.configure(options)
        return only_part(self.formula(*self.states(batch, options), **options))

    def variant(self, name: str, *, response: Any = None, **options: Any) -> "Metric":
        """Register this metric under another name with other defaults."""
        REGISTRY[name] = replace(
            self, name=name, response=response or self.response, defaults={**self.defaults, **options}
        )
        return REGISTRY[name]

    def public(self, function: Function) -> Function:
        """Mark the function that users call for this metric."""
        function = takes_dask(function)
        METRIC_OF[function] = self
        return function


def only_part(values: Array) -> Any:
    """The value of a state's one part, as users get it: a float, or an array if it has several numbers."""
    return values[0] if values.ndim > 1 else float(values[0])


def takes_dask(function: Function) -> Function:
    """Let a public function of rows be called with Dask collections."""

    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except DaskInputError:
            pass
        # The one call upwards through the layers: only a driver can spread work over partitions.
        return import_module("fastmetrics.evaluation.dask_functions").call_on_dask(public, args, kwargs)

    return cast(Function, public)


def define(name: str, needs: Needs, **facts: Any) -> Callable[[Callable[..., Array]], Metric]:
    """Register a formula as a metric. Its keyword-only parameters are the metric's options."""

    def register(formula: Callable[..., Array]) -> Metric:
        code = formula.__code__
        names = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
        names, defaults = (
            facts.pop("option_names", names),
            facts.pop("defaults", formula.__kwdefaults__ or {}),
        )
        REGISTRY[name] = Metric(name, formula, needs, defaults, names, **facts)
        return REGISTRY[name]

    return register
