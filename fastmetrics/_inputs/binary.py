"""Rules that pick the positive class.

A rule gets the sorted labels of `y_true`, or None if there are more than two, and returns the
positive label or raises.
"""

from collections.abc import Callable
from typing import Any

from fastmetrics._inputs.names import preview

Rule = Callable[[list[Any] | None], Any]


def two_at_most(labels: list[Any] | None) -> list[Any]:
    if labels is None or len(labels) > 2:
        raise ValueError(
            "A binary metric was asked for, but there are more than two classes. For several "
            "classes, give one column of scores per class or choose an average such as 'macro'."
        )
    return labels


def is_standard(labels: list[Any]) -> bool:
    """Whether the labels are 0/1, -1/1 or bools, so that 1 is plainly the positive class."""
    return set(labels) <= {0, 1} or set(labels) <= {-1, 1}


def greater_label(labels: list[Any] | None) -> Any:
    return two_at_most(labels)[-1]


def named_label(pos_label: Any, *, must_occur: bool = True, one_vs_rest: bool = False) -> Rule:
    """`pos_label`, which may be None only where the labels are standard."""

    def rule(labels: list[Any] | None) -> Any:
        if one_vs_rest and pos_label is not None:
            return pos_label
        labels = two_at_most(labels)
        if pos_label is None:
            if is_standard(labels):
                return 1
            raise ValueError(
                f"The labels are {preview(labels)}, so pos_label must say which is positive. "
                "It can be left out only for 0/1, -1/1 and bools."
            )
        if must_occur and len(labels) == 2 and pos_label not in labels:
            raise ValueError(f"pos_label={pos_label!r} is not one of the labels: {preview(labels)}.")
        return pos_label

    return rule


STANDARD = named_label(None)
