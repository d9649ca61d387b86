"""What every summary and state provides."""

from collections.abc import Callable, Hashable
from typing import Any, Self, TypeVar

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.labels import WrongGuessError
from fastmetrics._runtime.types import Array
from fastmetrics._states.resampling import Resampler, Units

Outcome = TypeVar("Outcome")


class Partial:
    """What a stream keeps of its rows. It is never changed, so a failed update loses nothing."""

    def merge(self, other: Self, places: Array | None, n_parts: int) -> Self:
        """Both together, with `n_parts` parts.

        Ours keep their numbers. The other's part `i` becomes `places[i]`, or stays if that is None.
        """
        raise NotImplementedError

    def require_like(self, other: Self) -> None:
        """Refuse, at little cost, a state that cannot be merged with this one. Call it before `merge`."""

    def resampler(self, units: Units) -> Resampler:
        """Replicates of this state, which has a part for each atom of the units."""
        raise NotImplementedError


class Summary:
    """What to compute from the rows. Summaries are hashable, and metrics share equal ones."""

    # Whether what a stream keeps grows with the rows.
    grows = False

    def summarise(self, batch: Batch) -> Any:
        """The state that formulas read."""
        raise NotImplementedError

    def partial(self, batch: Batch) -> Partial:
        """What a stream keeps of a batch: for most summaries, the state itself."""
        return self.summarise(batch)

    def finish(self, partial: Any) -> Any:
        """The state for all the batches merged into `partial`."""
        return partial

    def resampler(self, batch: Batch, state: Any, units: Units) -> Resampler:
        """Bootstrap replicates of `state`, which is what the batch gave."""
        return proved(self.summarise, units.atoms.split(batch)).resampler(units)

    def cell_resampler(self, batch: Batch, state: Any) -> Resampler | None:
        """Replicates of unweighted rows straight from seeds, if the state alone can give them."""
        return None

    @property
    def family(self) -> Hashable:
        """Summaries of one family can be served by a single pass, through `join`."""
        return self

    def join(self, other: Self) -> Self:
        return self


def proved(compute: Callable[[Batch], Outcome], batch: Batch) -> Outcome:
    """Compute with the batch's guess of its labels, and again without if the guess was wrong."""
    try:
        return compute(batch)
    except WrongGuessError:
        batch.stop_guessing()
    return compute(batch)


def placed(values: Array, places: Array | None, n_parts: int, fill: float = 0) -> Array:
    """An array with a leading axis of parts, renumbered as `Partial.merge` describes."""
    if places is None and len(values) == n_parts:
        return values
    out = np.full((n_parts, *values.shape[1:]), fill, values.dtype)
    out[slice(len(values)) if places is None else places] = values
    return out


def require_same_width(ours: object, theirs: object) -> None:
    if ours != theirs:
        raise ValueError("These rows have a different number of columns from the earlier ones.")
