"""Checks of scalar options. Each check is a test and the words that describe what passes it."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._runtime.problems import invalid_parameter


class Check(NamedTuple):
    passes: Callable[[Any], bool]
    wanted: str

    def __or__(self, other: "Check") -> "Check":
        return Check(
            lambda value: self.passes(value) or other.passes(value), f"{self.wanted} or {other.wanted}"
        )

    def __call__(self, name: str, value: Any) -> None:
        if not self.passes(value):
            raise invalid_parameter(f"{name} must be {self.wanted}, not {value!r}.")


def one_of(*choices: str | None) -> Check:
    return Check(
        lambda value: (value is None or isinstance(value, str)) and value in choices,
        "one of " + ", ".join(map(repr, choices)),
    )


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Real)


def number(
    low: float = -math.inf, high: float = math.inf, *, above: bool = False, below: bool = False
) -> Check:
    """A number from `low` to `high`; `above` and `below` leave out the ends."""
    return Check(
        lambda value: (
            is_number(value)
            and (low < value if above else low <= value)
            and (value < high if below else value <= high)
        ),
        f"a number in {'(' if above else '['}{low}, {high}{')' if below else ']'}",
    )


def integer(low: int) -> Check:
    return Check(
        lambda value: isinstance(value, int | Integral) and int(value) >= low, f"an integer of at least {low}"
    )


ANYTHING = Check(lambda value: True, "anything")
NONE = Check(lambda value: value is None, "None")
NAN = Check(lambda value: isinstance(value, Real) and math.isnan(value), "NaN")
BOOLEAN = Check(lambda value: isinstance(value, bool | np.bool_), "True or False")
SEQUENCE = Check(
    lambda value: (
        not isinstance(value, str | Mapping) and (hasattr(value, "__len__") or hasattr(value, "__array__"))
    ),
    "an array",
)
LABEL = Check(lambda value: isinstance(value, int | str | Real | np.bool_), "a number, a string, a bool")
SHARE = number(0, 1)

# What an option of this name means unless its metric says otherwise.
USUAL = {
    "labels": Check(lambda value: value is None or SEQUENCE.passes(value), "an array or None"),
    "pos_label": LABEL | NONE,
    "normalize": BOOLEAN,
    "force_finite": BOOLEAN,
    "adjusted": BOOLEAN,
    "alpha": SHARE,
    "beta": number(0),
    "zero_division": one_of("warn")
    | Check(lambda value: isinstance(value, Real) and value in (0, 1), "0, 1")
    | NAN,
    "multioutput": one_of("uniform_average", "raw_values") | SEQUENCE,
}
