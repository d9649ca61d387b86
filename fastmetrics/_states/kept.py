"""Summaries that need every row, such as sorted ones. A stream keeps compact copies of the rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._runtime.chunks import joined
from fastmetrics._runtime.scratch import Stored
from fastmetrics._runtime.threads import concatenate, materialise
from fastmetrics._runtime.types import Array, Blockwise, Mapped, frozen
from fastmetrics._states.base import Partial, Summary, proved, require_same_width
from fastmetrics._states.resampling import Resampler, Units, one_at_a_time

Chunk = dict[str, Array]
_JOIN_BELOW, _JOIN_EVERY = 1 << 12, 16


def _length(chunk: Chunk) -> int:
    return len(next(iter(chunk.values())))


def chunk_bytes(chunk: Chunk) -> int:
    return sum([column.nbytes for column in chunk.values()])


def join_chunks(chunks: tuple[Chunk, ...], unjoined: tuple[str, ...] = ()) -> Chunk:
    """One chunk with all the rows. Rows without weights weigh 1. `unjoined` columns may be `Chunks`."""
    if len(chunks) == 1:
        return chunks[0]
    whole = {}
    for name in dict.fromkeys([name for chunk in chunks for name in chunk]):
        pieces = [c[name] if name in c else np.broadcast_to(1.0, _length(c)) for c in chunks]
        whole[name] = joined(pieces) if name in unjoined else frozen(concatenate(pieces))
    return whole


def _with_short_tail_joined(chunks: list[Chunk]) -> list[Chunk]:
    """Keeps a stream of tiny batches from growing a long list."""
    first = len(chunks)
    while first and _length(chunks[first - 1]) < _JOIN_BELOW:
        first -= 1
    return chunks if len(chunks) - first < 2 else [*chunks[:first], join_chunks(tuple(chunks[first:]))]


class Spilled(NamedTuple):
    """A chunk on disk, where its parts have moved to since, and what its summary noted of it."""

    stored: Stored
    places: Array | None
    size: int
    note: Any

    def load(self) -> Chunk:
        chunk = self.stored.load()
        return chunk if self.places is None else {**chunk, "parts": self.places[chunk["parts"]]}

    def placed(self, places: Array) -> Self:
        return self._replace(places=(places if self.places is None else places[self.places]).astype(np.int32))


@dataclass(slots=True)
class KeptRows(Partial):
    """`size` is the bytes of `chunks`. Once some are `spilled`, `room` is how many bytes to load at once."""

    chunks: tuple[Chunk, ...]
    n_parts: int
    size: int
    spilled: tuple[Spilled, ...] = ()
    room: int = 0

    def require_like(self, other: Self) -> None:
        for name in self.chunks[0].keys() & other.chunks[0].keys():
            require_same_width(self.chunks[0][name].shape[1:], other.chunks[0][name].shape[1:])

    def merge(self, other: Self, places: Array | None, n_parts: int) -> Self:
        chunks = list(self.chunks)
        for chunk in other.chunks:
            moved = {} if places is None else {"parts": places.astype(np.int32)[chunk["parts"]]}
            chunks.append({**chunk, **moved})
            if len(chunks) % _JOIN_EVERY == 0:
                chunks = _with_short_tail_joined(chunks)
        spilled = self.spilled + tuple(
            [each if places is None else each.placed(places) for each in other.spilled]
        )
        return type(self)(tuple(chunks), n_parts, self.size + other.size, spilled, self.room or other.room)


def owned(column: Blockwise) -> Array:
    """A copy that the caller cannot change by reusing a buffer."""
    whole = column[:] if len(column) < _JOIN_BELOW else materialise(Mapped(column, column.dtype))
    return whole if whole.flags.owndata else frozen(whole.copy())


class KeepsRows(Summary):
    grows = True

    def keep(self, batch: Batch) -> dict[str, Any]:
        """Check the batch, and pick the arguments from which `rebuild` makes an equivalent one."""
        raise NotImplementedError

    def rebuild(self, columns: Chunk) -> Batch:
        return Batch(**columns)  # type: ignore[arg-type]

    def partial(self, batch: Batch) -> KeptRows:
        columns = {**self.keep(batch), "weight": batch.weight, "parts": batch.parts}
        chunk = {name: owned(column) for name, column in columns.items() if column is not None}
        return KeptRows((chunk,), batch.n_parts, chunk_bytes(chunk))

    def finish(self, partial: KeptRows) -> Any:
        return self.summarise(
            self.batch_of(join_chunks(partial.chunks, ("y_true", "y_score")), partial.n_parts)
        )

    def resampler(self, batch: Batch, state: Any, units: Units) -> Resampler:
        weight = 1.0 if batch.weight is None else materialise(batch.weights)
        return one_at_a_time(
            lambda counts: proved(self.summarise, batch.replace(weight=frozen(counts[units.codes] * weight)))
        )

    def batch_of(self, chunk: Chunk, n_parts: int) -> Batch:
        batch = self.rebuild({name: column for name, column in chunk.items() if name != "parts"})
        batch.parts, batch.n_parts = frozen(chunk["parts"]) if "parts" in chunk else None, n_parts
        batch.exact = True
        return batch
