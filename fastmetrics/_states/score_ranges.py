"""ROC AUC and average precision of more rows than fit in memory, one range of scores at a time.

Rows are in *long* form here: a `score`, a `label`, and perhaps a `weight` and a `segment`.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from fastmetrics._ordering.ranges import N_BUCKETS, RangePartition, sample_rows
from fastmetrics._ordering.scores import SortedScores
from fastmetrics._runtime.scratch import Scratch, Stored, in_lots
from fastmetrics._runtime.types import Array, frozen
from fastmetrics._states.kept import Chunk, chunk_bytes, join_chunks

_SAMPLE = 32 * N_BUCKETS


class AreaTotals(NamedTuple):
    """What the areas need of `SortedScores`, for each segment."""

    negatives: Array
    positives: Array
    wins: Array
    precisions: Array

    def precision_sums(self) -> Array:
        return self.precisions

    @classmethod
    def none(cls, n_segments: int) -> Self:
        return cls(*np.zeros((4, n_segments)))

    @classmethod
    def of(cls, order: SortedScores, above: Array) -> Self:
        """The totals of a range, given (2, segments): the negatives and positives of higher ranges."""
        wins = order.wins + order.negatives * above[1]
        return cls(order.negatives, order.positives, wins, order.below(above.T).precision_sums())

    @classmethod
    def summed(cls, ranges: Iterable[Self]) -> Self:
        return cls(*np.sum(list(ranges), axis=0))


def sort_rows(chunks: Sequence[Chunk], n_segments: int) -> SortedScores:
    rows = {name: frozen(column) for name, column in join_chunks(tuple(chunks)).items()}
    return SortedScores.of_parts(
        rows["score"], rows["label"], rows.get("weight"), rows.get("segment"), n_segments
    )


def _tie_totals(rows: Chunk) -> Chunk:
    """Rows that all have one score, as a weighted row for each segment and label."""
    cells: Array = rows["label"] + (2 * rows["segment"].astype(np.int64) if "segment" in rows else 0)
    weight = np.bincount(cells, rows.get("weight")).astype(float)
    cells = np.flatnonzero(weight)
    totals = {"score": rows["score"][:1].repeat(len(cells)), "label": (cells % 2).astype(np.int8)}
    segments = {"segment": (cells // 2).astype(rows["segment"].dtype)} if "segment" in rows else {}
    return {**totals, "weight": weight[cells], **segments}


def score_sample(scores: Array) -> tuple[Array, int]:
    """Some of the scores, and how many they stand for."""
    return scores[sample_rows(len(scores), min(len(scores), _SAMPLE))] if len(scores) else scores, len(scores)


def joint_sample(samples: Sequence[tuple[Array, int]]) -> tuple[Array, int]:
    """One sample of all the scores, in which each one given counts by what it stands for."""
    scores = np.concatenate([some for some, _ in samples])
    shares = np.concatenate(
        [np.full(len(some), count / max(len(some), 1)) for some, count in samples]
    ).cumsum()
    total = sum(count for _, count in samples)
    return scores[shares.searchsorted((np.arange(_SAMPLE) + 0.5) * (shares[-1] / _SAMPLE))], total


def split_rows(rows: Chunk, sample: Array, n_ranges: int) -> list[Chunk]:
    """The rows of each range, from high scores to low. The same sample gives the same ranges."""
    ranges = RangePartition(frozen(rows["score"]), sample)
    arranged = {name: ranges.arrange(frozen(column)) for name, column in rows.items()}
    edges, pieces = ranges.edges.tolist(), []

    def between(first: int, last: int) -> Chunk:
        return {name: column[edges[first] : edges[last]] for name, column in arranged.items()}

    for first, last in itertools.pairwise(np.linspace(0, len(edges) - 1, n_ranges + 1).astype(int).tolist()):
        chunks, done = [], first
        # A score that fills a bucket on its own may be commoner than memory could hold.
        for bucket in (first + np.flatnonzero(ranges.uniform[first:last])).tolist():
            if edges[bucket] < edges[bucket + 1]:
                chunks += [between(done, bucket), _tie_totals(between(bucket, bucket + 1))]
                done = bucket + 1
        pieces.append(join_chunks((*chunks, between(done, last))))
    return pieces[::-1]


class _Pile(NamedTuple):
    """Chunks on disk, with what is needed to split them further."""

    stored: list[Stored]
    samples: list[tuple[Array, int]]
    sizes: list[int]


def _ranges(
    read: Callable[[], Iterator[Chunk]], sample: Array, size: int, room: int
) -> Iterator[list[Chunk]]:
    """The chunks of one range after another, each range within `room` bytes, from high scores to low."""
    n_ranges = min(2 * size // room + 1, N_BUCKETS)
    scratch, piles = Scratch(), [_Pile([], [], []) for _ in range(n_ranges)]
    for some in in_lots(read(), room // 2, chunk_bytes):
        chunk = join_chunks(tuple(some))
        for pile, piece in zip(piles, split_rows(chunk, sample, n_ranges), strict=True):
            if len(piece["score"]):
                pile.stored.append(scratch.put(piece))
                pile.samples[:] = [joint_sample([*pile.samples, score_sample(piece["score"])])]
                pile.sizes.append(chunk_bytes(piece))
    for stored, samples, sizes in piles:

        def load(stored: list[Stored] = stored) -> Iterator[Chunk]:
            return (piece.load() for piece in stored)

        if room < sum(sizes) < size:
            yield from _ranges(load, samples[0][0], sum(sizes), room)
        elif stored:
            yield list(load())


def totals_by_range(
    read: Callable[[], Iterator[Chunk]], sample: Array, size: int, room: int, n_segments: int
) -> AreaTotals:
    """The totals of the `size` bytes of rows that `read` gives, with `room` bytes of them in memory."""
    totals = AreaTotals.none(n_segments)
    for chunks in _ranges(read, sample, size, room):
        totals = AreaTotals.summed(
            [totals, AreaTotals.of(sort_rows(chunks, n_segments), np.array(totals[:2]))]
        )
    return totals
