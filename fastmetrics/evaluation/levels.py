"""Adding batch after batch to a stream, in time that does not grow with its groups or classes.

A merge copies both states. So a batch much smaller than the state is held apart, and merged with its
like first, as the digits of a counter carry.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from fastmetrics._runtime.scratch import Budget
from fastmetrics._states.tables import Pairs, Tallies
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.progress import Progress, checked_classes, kept_bytes, merged, within_budget

_ALWAYS_MERGED = 1 << 13


def _size(progress: Progress) -> int:
    size = 0 if progress.groups is None else len(progress.groups.keys)
    for kept in progress.partials:
        size += len(kept.keys) if isinstance(kept, (Pairs, Tallies)) else 0
    return size


class Levels(NamedTuple):
    """The progress of successive stretches of a stream, each much smaller than the one before."""

    levels: tuple[Progress, ...] = (Progress(),)

    def whole(self, plan: Plan) -> Progress:
        return functools.reduce(lambda later, earlier: merged(plan, earlier, later), self.levels[::-1])

    def added(self, plan: Plan, step: Progress, budget: Budget) -> "Levels":
        levels = [*self.levels, step]
        # A stretch whose batches wait for their classes must meet all the others to find them.
        defers = plan.may_defer and not step.held and not levels[0].held
        if len(levels) > 2 or (defers and _size(levels[0]) > _ALWAYS_MERGED):
            checked_classes(plan, levels)
        while len(levels) > 1 and (
            not defers
            or (size := _size(levels[-2])) <= _ALWAYS_MERGED
            or size <= 2 * _size(levels[-1])
            or sum(map(kept_bytes, levels)) > budget.room
        ):
            levels[-2:] = [merged(plan, *levels[-2:])]
        return Levels((within_budget(plan, levels[0], budget), *levels[1:]))


def accumulated(plan: Plan, steps: Iterable[Progress], budget: Budget) -> Progress:
    levels = Levels()
    for step in steps:
        levels = levels.added(plan, step, budget)
    return levels.whole(plan)
