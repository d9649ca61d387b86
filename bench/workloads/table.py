"""What a workload is, and the generated rows that most of them use."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

LARGE = 10_000_000


def library(name):
    """Peers are imported only when they run, so that the asv suite needs none of them."""
    return import_module(name)


@dataclass(frozen=True)
class Peer:
    """Another way to do a job. `prepare` is not timed, and `target` is its time over ours.

    `tolerance` is how closely the answers must agree, or None where it computes something else.
    """

    name: str
    run: Callable[[Any], Any]
    target: float | None = None
    prepare: Callable[[Any], Any] = lambda data: data
    tolerance: float | None = 1e-9


@dataclass(frozen=True)
class Job:
    """`cell` is its row and column, for a section that is shown as a grid of ratios.

    `read` does no more than read the job's input.
    """

    name: str
    data: Callable[[], Any]
    run: Callable[[Any], Any]
    peers: tuple[Peer, ...] = ()
    bytes_per_row: float | None = None
    cell: tuple[str, str] | None = None
    read: Callable[[Any], Any] | None = None


def reading(columns_of):
    """One pass over some arrays, on all cores if they are long."""

    def scan(column):
        is_text = not isinstance(column, np.ndarray) and not column.dtype.is_numeric()
        return (column.str.len_bytes() if is_text else column).max()

    def read(data):
        columns = [getattr(column, "codes", column) for column in columns_of(data)]
        if len(columns[0]) < 10**6:
            return list(map(scan, columns))
        step = -(-len(columns[0]) // os.cpu_count())
        pieces = [column[i : i + step] for column in columns for i in range(0, len(column), step)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(scan, pieces))

    return read


class Timed(list):
    """The answer of a job that is timed by its own clock, because only a part of it counts."""

    def __init__(self, values, seconds):
        super().__init__(values)
        self.seconds = seconds


def assert_agrees(ours, theirs, peer):
    if peer.tolerance is None:
        return
    pairs = zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]
    for a, b in pairs:
        if isinstance(a, str):
            assert a == b
        elif a is not None:
            np.testing.assert_allclose(
                np.ravel(a), np.ravel(b), rtol=peer.tolerance, atol=peer.tolerance * 1e-2
            )


class Rows:
    """Seeded columns, each made on first use: int64 labels and float64 scores."""

    def __init__(self, n=LARGE, **columns):
        self.n = n
        for name, make in columns.items():
            setattr(self, name, make(self))

    @staticmethod
    def rng(stream):
        return np.random.default_rng(stream)

    @cached_property
    def y(self):
        return (self.rng(0).random(self.n) < 0.3).astype(np.int64)

    @cached_property
    def logit(self):
        return self.y + self.rng(1).normal(size=self.n) - 0.5

    @cached_property
    def score(self):
        return 1 / (1 + np.exp(-self.logit))

    @cached_property
    def predicted(self):
        return (self.score > 0.5).astype(np.int64)

    @cached_property
    def weight(self):
        return self.rng(2).random(self.n) + 0.1

    @cached_property
    def classes(self):
        return self.rng(3).integers(0, 100, self.n)

    @cached_property
    def predicted_classes(self):
        return np.where(self.rng(4).random(self.n) < 0.7, self.classes, self.rng(5).integers(0, 100, self.n))

    @cached_property
    def target(self):
        return self.rng(6).gamma(3, size=self.n)

    @cached_property
    def forecast(self):
        return self.target * self.rng(7).uniform(0.5, 1.5, self.n)

    @cached_property
    def relevance(self):
        return self.rng(8).integers(0, 5, self.n)

    @cached_property
    def query(self):
        return np.arange(self.n) // 100

    @cached_property
    def fold(self):
        return self.rng(9).integers(0, 10, self.n)

    @cached_property
    def rounded_score(self):
        return self.score.round(1)

    @cached_property
    def sorted_score(self):
        return np.sort(self.score)

    @cached_property
    def ten_classes(self):
        return self.rng(10).permutation(self.n) % 10

    @cached_property
    def probabilities(self):
        return self.rng(11).dirichlet(np.ones(10), self.n)

    @cached_property
    def y_matrix(self):
        """A matrix has `n` cells, in rows of up to 100."""
        return self.y.reshape(-1, min(self.n // 10, 100))

    @cached_property
    def score_matrix(self):
        return self.score.reshape(self.y_matrix.shape)

    def polars(self, *names):
        return library("polars").DataFrame({name: getattr(self, name) for name in names})


def collected(frame):
    return frame.collect() if hasattr(frame, "collect") else frame


def polars_peers(name, run, prepare, target=None, tolerance=1e-9):
    """A query on a frame and on a lazy frame. Their engines differ, and either can be the faster."""
    return (
        Peer(name, run, target, prepare, tolerance),
        Peer(f"{name}, lazy", run, target, lambda data: prepare(data).lazy(), tolerance),
    )
