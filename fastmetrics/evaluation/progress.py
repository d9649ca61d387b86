"""What a stream has seen so far. Adding to it makes a new one, so a failure loses nothing."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.batch import Batch, require_weight
from fastmetrics._inputs.binary import STANDARD
from fastmetrics._inputs.table import Table
from fastmetrics._runtime.scratch import Budget
from fastmetrics._runtime.types import Array
from fastmetrics._states.base import Partial, proved, require_same_width
from fastmetrics._states.kept import KeptRows, owned
from fastmetrics._states.score_bins import Bins
from fastmetrics._states.scores import ScoreOrder
from fastmetrics._states.tables import Tallies
from fastmetrics.evaluation.plan import Plan
from fastmetrics.evaluation.prepare import Groups, Prepared, assemble
from fastmetrics.evaluation.result import Result

_KEYS, _LABELS = "The keys of by", "The labels of these rows and of the earlier ones"
# The first three fields of a `Progress`.
_States = tuple[tuple[Partial, ...], Groups | None, Array | None]


class Held(NamedTuple):
    """A copy of a batch whose score columns cannot be matched to classes yet."""

    columns: dict[str, Any]
    groups: Groups | None
    parts: Array | None

    def batch(self, plan: Plan, classes: Array | None) -> Batch:
        batch = Batch(**self.columns, positive=plan.positive, labels=classes)
        if self.groups is not None and self.parts is not None:
            batch.parts, batch.n_parts = owned(self.parts), len(self.groups.keys)
        return batch


class Progress(NamedTuple):
    """Attributes:
    partials: one for each of the plan's summaries; empty before the first rows.
    groups: the sorted keys seen, and `slots` each one's part. Parts are numbered on arrival.
    true_labels: the labels of `y_true`, where scores are for one class or for a column each.
    width: the number of columns of scores, if they are for classes.
    held: batches that wait until `true_labels` has a class for each column.
    """

    partials: tuple[Partial, ...] = ()
    groups: Groups | None = None
    slots: Array | None = None
    n_rows: int = 0
    n_omitted: int = 0
    has_weight: bool = False
    true_labels: Array | None = None
    width: int | None = None
    held: tuple[Held, ...] = ()


def _states_of(plan: Plan, batch: Batch, groups: Groups | None) -> _States:
    partials = tuple([proved(summary.partial, batch) for summary in plan.summaries])
    return partials, groups, None if groups is None else np.arange(batch.n_parts)


def scores_are_for_classes(plan: Plan, batch: Batch) -> bool:
    return plan.scores_classes and batch.score is not None and not batch.multilabel


def _hold(plan: Plan, batch: Batch, groups: Groups | None) -> Held:
    """Check the batch with stand-ins for its classes, and copy it."""
    width = batch.scores.shape[1]
    stand_in = batch.replace(true=owned(batch.true_classes[1]), labels=np.arange(width), positive=STANDARD)
    for entry in plan.entries:
        for place in entry.states:
            proved(plan.summaries[place].partial, stand_in if entry.metric.input == "y_score" else batch)
    copy = batch.take(np.arange(batch.n_rows))
    columns = {"y_true": copy.true, "y_pred": copy.pred, "y_score": copy.score, "weight": copy.weight}
    return Held(columns, groups, None if batch.parts is None else owned(batch.parts))


def of_batch(plan: Plan, prepared: Prepared, known: Progress | None = None) -> Progress:
    """The progress that one batch makes. What is `known` already may spare it from being held."""
    batch, groups, n_omitted, _ = prepared
    if batch.n_rows == 0:
        return Progress(n_omitted=n_omitted)
    plan.check(batch)
    facts = batch.n_rows, n_omitted, batch.has_weight
    if not scores_are_for_classes(plan, batch):
        return Progress(*_states_of(plan, batch, groups), *facts)
    if batch.scores.ndim == 1:
        # Summarising comes first, because it proves the labels.
        return Progress(*_states_of(plan, batch, groups), *facts, batch.true_labels.ends(), 1)
    classes, width = batch.true_classes[0], batch.scores.shape[1]
    if plan.labels is None:
        if known is not None and known.true_labels is not None:
            classes = naming.union(known.true_labels, classes, "The classes")[0]
        if len(classes) < width:
            return Progress((), None, None, *facts, classes, width, (_hold(plan, batch, groups),))
        batch.labels = classes
    return Progress(*_states_of(plan, batch, groups), *facts, classes, width)


def of_table(plan: Plan, table: Table, known: Progress | None = None) -> Progress:
    return of_batch(plan, assemble(plan, table), known)


@np.errstate(all="ignore")
def _merged_states(ours: _States, theirs: _States) -> _States:
    (partials, groups, slots), (their_partials, their_groups, their_slots) = ours, theirs
    if not partials or not their_partials:
        return ours if partials else theirs
    places, n_parts = None, 1
    if groups is not None and their_groups is not None and slots is not None and their_slots is not None:
        found = np.arange(len(slots))
        if not naming.same(groups.keys, their_groups.keys):
            keys, old, found = naming.union(groups.keys, their_groups.keys, _KEYS)
            groups, old_slots, slots = groups._replace(keys=keys), slots, np.full(len(keys), -1)
            slots[old] = old_slots
            slots[slots < 0] = np.arange(len(old), len(keys))
        n_parts = len(slots)
        places = np.empty_like(their_slots)
        places[their_slots] = slots[found]
    merges = [kept.merge(their_partials[i], places, n_parts) for i, kept in enumerate(partials)]
    return tuple(merges), groups, slots


def _key_names(progress: Progress) -> tuple[str, ...]:
    groups = progress.held[0].groups if progress.held else progress.groups
    return () if groups is None else groups.names


def _require_same_keys(ours: tuple[str, ...], theirs: tuple[str, ...]) -> None:
    if len(ours) != len(theirs):
        raise ValueError("by= must be given alike for all batches or for none.")
    if any(own != other and other in ours for own, other in zip(ours, theirs, strict=True)):
        raise ValueError(f"by= must list its columns in one order, but it had {ours} and now has {theirs}.")


def _require_like(ours: _States, theirs: _States) -> None:
    if ours[0] and theirs[0]:
        if ours[1] is not None and theirs[1] is not None:
            naming.require_one_family(ours[1].keys, theirs[1].keys, _KEYS)
        for kept, other in zip(ours[0], theirs[0], strict=True):
            require_same_width(type(kept), type(other))
            kept.require_like(other)


def _all_labels(found: list[Array]) -> Array:
    labels = found[0]
    for more in found[1:]:
        labels = labels if naming.same(labels, more) else naming.union(labels, more, _LABELS)[0]
    return labels


def checked_classes(plan: Plan, stretches: Sequence[Progress]) -> Array | None:
    """Refuse the last stretch of rows if it does not go with the others. Gives the `true_labels` of all."""
    filled = [stretch for stretch in stretches if stretch.n_rows]
    if not filled:
        return None
    first, last = filled[0], filled[-1]
    if first is not last:
        if (ours := _key_names(first)) != (theirs := _key_names(last)):
            _require_same_keys(ours, theirs)
        require_same_width(first.width, last.width)
        _require_like(first[:3], last[:3])
    for place in plan.binary_states:
        if counted := [cast(Tallies, stretch.partials[place]) for stretch in filled if stretch.partials]:
            plan.check_binary(counted[-1], _all_labels([state.labels for state in counted]))
    if not (known := [stretch.true_labels for stretch in filled if stretch.true_labels is not None]):
        return None
    classes = _all_labels(known)
    if last.width == 1:
        plan.positive(classes.tolist())
    elif last.width is not None and len(classes) > last.width:
        raise ValueError(
            f"y_score is for {last.width} classes, but y_true has more: {naming.preview(classes)}."
        )
    return classes


def merged(plan: Plan, ours: Progress, theirs: Progress) -> Progress:
    classes, width = checked_classes(plan, (ours, theirs)), theirs.width if theirs.n_rows else ours.width
    states, held = _merged_states(ours[:3], theirs[:3]), ours.held + theirs.held
    counts = ours.n_rows + theirs.n_rows, ours.n_omitted + theirs.n_omitted
    whole = Progress(*states, *counts, ours.has_weight or theirs.has_weight, classes, width, held)
    if not held or classes is None or len(classes) != width:
        return whole
    for waiting in held:
        released = _states_of(plan, waiting.batch(plan, classes), waiting.groups)
        _require_like(states, released)
        states = _merged_states(states, released)
    whole = whole._replace(partials=states[0], groups=states[1], slots=states[2], held=())
    checked_classes(plan, (whole,))
    return whole


def kept_bytes(progress: Progress) -> int:
    return sum([kept.size for kept in progress.partials if isinstance(kept, KeptRows)])


def within_budget(plan: Plan, progress: Progress, budget: Budget) -> Progress:
    """The same progress, with rows moved to disk or into bins if they have outgrown their room."""
    if not plan.grows:
        return progress
    partials = [kept.trimmed() if isinstance(kept, Bins) else kept for kept in progress.partials]
    if kept_bytes(progress) > budget.room:
        for place, (summary, kept) in enumerate(zip(plan.summaries, partials, strict=True)):
            if not isinstance(kept, KeptRows) or not kept.size:
                continue
            if isinstance(summary, ScoreOrder) and summary.spills:
                partials[place] = summary.spill(kept, budget)
            elif budget.chosen and kept.size > 2 * budget.room:
                names = [entry.key for entry in plan.entries if place in entry.states]
                raise ValueError(f"{' with '.join(names)} needs all the rows in memory; raise memory_limit.")
    return Progress(tuple(partials), *progress[1:])


def require_complete(progress: Progress) -> None:
    if progress.n_rows == 0:
        raise ValueError("There are no rows to score.")
    require_weight(progress.has_weight, "sample_weight")
    if progress.held and progress.true_labels is not None:
        raise ValueError(
            f"y_score is for {progress.width} classes, but y_true has had only "
            f"{naming.preview(progress.true_labels)}. "
            "Name them all with labels=."
        )


def final_states(plan: Plan, progress: Progress, ready: dict[int, Any] | None = None) -> list[Any]:
    """`ready` has any states that were finished elsewhere, by their places."""
    require_complete(progress)
    return [
        ready[place] if ready and place in ready else summary.finish(progress.partials[place])
        for place, summary in enumerate(plan.summaries)
    ]


def result_of(plan: Plan, progress: Progress) -> Result:
    return Result(
        plan,
        final_states(plan, progress),
        progress.groups,
        progress.n_rows,
        progress.n_omitted,
        progress.slots,
    )
