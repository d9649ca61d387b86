"""Scores that compare two clusterings of the same rows, whatever the clusters are called."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.batch import Batch, Names
from fastmetrics._inputs.containers import Column, is_sparse, read
from fastmetrics._inputs.labels import ContinuousError, Labels, with_fractions
from fastmetrics._inputs.names import in_order
from fastmetrics._inputs.numbers import numeric
from fastmetrics._inputs.options import BOOLEAN, NONE, number, one_of
from fastmetrics._kernels.information import expected_information
from fastmetrics._runtime.problems import check_table_size, warn
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, ArrayLike, lazy
from fastmetrics._states.base import Summary, proved
from fastmetrics._states.counting import count_pairs
from fastmetrics._states.resampled_counts import by_cell, by_unit
from fastmetrics._states.resampling import Resampler, Units
from fastmetrics._states.tables import Pairs
from fastmetrics.metrics.base import BY_NOISE, Inflation, Metric, define, takes_dask

_EPSILON = 2.0**-52
_MEANS: dict[str, Callable[[Array, Array], Array]] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: np.sqrt(a * b),
    "min": np.minimum,
    "max": np.maximum,
}
_FACTS: dict[str, Any] = {
    "takes_weights": False,
    "checks": {"average_method": one_of(*_MEANS), "beta": number(0, below=True)},
}


def _require_flat(column: Column, name: str) -> None:
    if is_sparse(column):
        numeric(column, name)
    if column.ndim != 1:
        raise ValueError(f"{name} must have one dimension, but its shape is {column.shape}.")


def _clusters(column: Column, name: str, exact: bool) -> Labels:
    _require_flat(column, name)
    try:
        return Labels(column, name, exact=exact or getattr(column, "dtype", np.dtype(int)).kind == "f")
    except ContinuousError:
        labels = Labels(with_fractions(column, name), name, exact=True)
    warn(f"{name} holds fractions; each distinct value counts as a cluster.")
    return labels


@dataclass(frozen=True)
class _Contingency(Summary):
    def summarise(self, batch: Batch) -> Pairs:
        axes = []
        for column, name in ((batch.true, batch.names.true), (batch.pred, batch.names.pred)):
            labels = _clusters(column, name, batch.exact)
            names, places = (
                (labels.candidates(), None) if labels.names is None else in_order(labels.candidates())
            )
            axes.append((names, labels.codes(places, len(names))))
        return count_pairs(batch, axes[0][0], axes[1][0], axes[0][1], axes[1][1])

    def resampler(self, batch: Batch, state: Pairs, units: Units) -> Resampler:
        return by_unit(proved(self.summarise, units.atoms.split(batch)), units)

    def cell_resampler(self, batch: Batch, state: Pairs) -> Resampler:
        return by_cell(state, margins=False, keep_total=False)


_CONTINGENCY = (_Contingency(),)


class _Margin(NamedTuple):
    """The clusters of one side: their sizes and parts, and each cell's cluster."""

    sizes: Array
    parts: Array
    of_cell: Array


class _Table:
    """What the scores need of a contingency table, with a value for each part."""

    def __init__(self, pairs: Pairs) -> None:
        self.parts, true, pred = pairs.cells
        self.n_parts, self.counts = pairs.n_parts, pairs.counts
        self.true, self.pred = (
            self._margin(true, len(pairs.labels)),
            self._margin(pred, len(pairs.pred_labels)),
        )
        self.n = np.bincount(self.parts, self.counts, self.n_parts)

    def _margin(self, codes: Array, size: int) -> _Margin:
        keys, of_cell = (
            (np.arange(size), codes)
            if self.n_parts == 1
            else np.unique(self.parts * size + codes, return_inverse=True)
        )
        return _Margin(np.bincount(of_cell, self.counts, len(keys)), keys // max(size, 1), of_cell)

    def _together(self, sizes: Array, parts: Array) -> Array:
        """The ordered pairs of rows within these sets; as exact integers while those cannot overflow."""
        sizes = sizes.astype(np.int64 if self.n.max() < 3e9 else float)
        total = np.zeros(self.n_parts, sizes.dtype)
        np.add.at(total, parts, sizes * (sizes - 1))
        return total

    def pair_counts(self) -> tuple[Array, Array, Array, Array]:
        """The pairs that are together in neither clustering, the predicted only, the true only, both."""
        both = self._together(self.counts, self.parts)
        true, pred = (self._together(side.sizes, side.parts) - both for side in (self.true, self.pred))
        return self._together(self.n, np.arange(self.n_parts)) - both - true - pred, pred, true, both

    def _mean_log(self, sizes: Array, parts: Array, ratios: Array) -> Array:
        total = np.bincount(parts, sizes * np.log(np.where(sizes > 0, ratios, 1)), self.n_parts)
        return np.maximum(total / np.maximum(self.n, 1), 0)

    @lazy
    def entropies(self) -> list[Array]:
        return [
            self._mean_log(side.sizes, side.parts, self.n[side.parts] / side.sizes)
            for side in (self.true, self.pred)
        ]

    @lazy
    def information(self) -> Array:
        by_chance = self.true.sizes[self.true.of_cell] * self.pred.sizes[self.pred.of_cell]
        return self._mean_log(self.counts, self.parts, self.counts * self.n[self.parts] / by_chance)

    def information_by_chance(self) -> Array:
        edges = [side.parts.searchsorted(np.arange(self.n_parts + 1)) for side in (self.true, self.pred)]

        def of_part(part: int) -> float:
            sides = (
                side.sizes[ends[part] : ends[part + 1]]
                for side, ends in zip((self.true, self.pred), edges, strict=True)
            )
            (a, a_repeats), (b, b_repeats) = (
                np.unique(sizes[sizes > 0], return_counts=True) for sizes in sides
            )
            return sum(
                over_blocks(
                    lambda some: expected_information(a[some], a_repeats[some], b, b_repeats, self.n[part]),
                    len(a),
                    row_cost=500 * len(b) + 1,
                )
            )

        return np.array([of_part(part) for part in range(self.n_parts)])


def _share_alone(pairs: Pairs) -> Array:
    """The share of rows that have a cell to themselves, which looks like information even in noise."""
    alone, rows = (
        np.bincount(pairs.cells[0], rows, pairs.n_parts) for rows in (pairs.counts == 1, pairs.counts)
    )
    return alone / rows


_OF_SHARE = BY_NOISE._replace(unseen=_share_alone)
_OF_INFORMATION = BY_NOISE._replace(
    unseen=lambda pairs: _share_alone(pairs) * np.minimum(*_Table(pairs).entropies)
)


def _pairs_of(labels_true: ArrayLike, labels_pred: ArrayLike) -> Pairs:
    batch = Batch(labels_true, labels_pred, names=Names("labels_true", "labels_pred"))
    batch.require_input("y_pred")
    if batch.n_rows:
        return proved(_CONTINGENCY[0].summarise, batch)
    _require_flat(batch.true, "labels_true")
    nothing = np.zeros(0, np.int64)
    return Pairs(nothing, nothing, 1, nothing, nothing, 0, whole=True)


def _score(metric: Metric, pairs: Pairs, **options: Any) -> float:
    with np.errstate(all="ignore"):
        return float(metric.formula(pairs, **metric.configure(options))[0])


@takes_dask
def contingency_matrix(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: Any = np.int64,
) -> Any:
    """How many rows of each true cluster are in each predicted one, plus `eps` if the table is dense."""
    (number(0, below=True) | NONE)("eps", eps)
    BOOLEAN("sparse", sparse)
    pairs = _pairs_of(labels_true, labels_pred)
    shape = len(pairs.labels), len(pairs.pred_labels)
    if sparse:
        if eps is not None:
            raise ValueError("eps would fill a sparse table; leave out one of the two.")
        from scipy.sparse import csr_matrix

        return csr_matrix((pairs.counts, pairs.cells[1:]), shape, dtype)
    check_table_size(shape[0] * shape[1], "The dense contingency table")
    table = np.zeros(shape, dtype)
    table.reshape(-1)[pairs.keys] = pairs.counts
    return table if eps is None else table + eps


@takes_dask
def pair_confusion_matrix(labels_true: ArrayLike, labels_pred: ArrayLike) -> Array:
    """Counts ordered pairs of rows by whether they share a true (row) and a predicted (column) cluster."""
    return np.array(_Table(_pairs_of(labels_true, labels_pred)).pair_counts()).reshape(2, 2)


# A row that is drawn twice pairs with itself, which raises these scores in replicates but not in the rows.
@define("rand_score", _CONTINGENCY, inflation=Inflation(0), **_FACTS)
def _rand(pairs: Pairs) -> Array:
    neither, pred, true, both = _Table(pairs).pair_counts()
    return np.where(pred + true == 0, 1, (neither + both) / (neither + pred + true + both))


@define("adjusted_rand_score", _CONTINGENCY, inflation=Inflation(0, -0.5), **_FACTS)
def _adjusted_rand(pairs: Pairs) -> Array:
    neither, pred, true, both = (count.astype(float) for count in _Table(pairs).pair_counts())
    scale = (both + true) * (true + neither) + (both + pred) * (pred + neither)
    return np.where(pred + true == 0, 1, 2 * (both * neither - true * pred) / scale)


@define("fowlkes_mallows_score", _CONTINGENCY, inflation=Inflation(0), **_FACTS)
def _fowlkes_mallows(pairs: Pairs) -> Array:
    _, pred, true, both = _Table(pairs).pair_counts()
    return np.where(both == 0, 0, np.sqrt(both / (both + pred) * (both / (both + true))))


def _explained(table: _Table) -> list[Array]:
    """The share of the true clustering's entropy, and of the predicted one's, that the other explains."""
    return [
        np.where(entropy == 0, 1, np.minimum(table.information / entropy, 1)) for entropy in table.entropies
    ]


@define("homogeneity_score", _CONTINGENCY, inflation=_OF_SHARE, **_FACTS)
def _homogeneity(pairs: Pairs) -> Array:
    return _explained(_Table(pairs))[0]


@define("completeness_score", _CONTINGENCY, inflation=_OF_SHARE, **_FACTS)
def _completeness(pairs: Pairs) -> Array:
    return _explained(_Table(pairs))[1]


@define("v_measure_score", _CONTINGENCY, inflation=_OF_SHARE, **_FACTS)
def _v_measure(pairs: Pairs, *, beta: float = 1.0) -> Array:
    homogeneity, completeness = _explained(_Table(pairs))
    scale = beta * homogeneity + completeness
    return np.where(scale == 0, 0, (1 + beta) * homogeneity * completeness / scale)


@define("mutual_info_score", _CONTINGENCY, inflation=_OF_INFORMATION, **_FACTS)
def _mutual_information(pairs: Pairs) -> Array:
    return _Table(pairs).information


def _beyond(table: _Table, chance: Array | float, average_method: str) -> Array:
    """The information beyond `chance`, as a share of the most that there could be."""
    true, pred = table.entropies
    room = _MEANS[average_method](true, pred) - chance
    # Without room, as when every row is its own cluster, any two clusterings agree as well as they can.
    share = np.where(
        room <= 8 * _EPSILON * np.maximum(true, pred), 1, np.minimum((table.information - chance) / room, 1)
    )
    return np.where((true == 0) | (pred == 0), true == pred, share)


@define("normalized_mutual_info_score", _CONTINGENCY, inflation=_OF_SHARE, **_FACTS)
def _normalized_information(pairs: Pairs, *, average_method: str = "arithmetic") -> Array:
    return _beyond(_Table(pairs), 0, average_method)


@define("adjusted_mutual_info_score", _CONTINGENCY, inflation=Inflation(1, -1), **_FACTS)
def _adjusted_information(pairs: Pairs, *, average_method: str = "arithmetic") -> Array:
    table = _Table(pairs)
    return _beyond(table, table.information_by_chance(), average_method)


def _given_table(contingency: ArrayLike) -> Pairs:
    table = read(contingency, "contingency")
    if table.ndim != 2:
        raise ValueError(f"contingency must be a matrix, but its shape is {table.shape}.")
    true, pred = table.nonzero()
    counts = numeric(np.asarray(table[true, pred]).reshape(-1), "contingency")
    if not (np.isfinite(counts) & (counts > 0)).all():
        raise ValueError("contingency must hold counts of zero or more.")
    keys = true.astype(np.int64) * table.shape[1] + pred
    return Pairs(
        np.arange(table.shape[0]), np.arange(table.shape[1]), 1, keys, counts.astype(np.int64), 0, whole=True
    )


@_mutual_information.public
def mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, contingency: ArrayLike = None
) -> float:
    """The information that the clusterings share, in nats. A `contingency` table replaces the labels."""
    return _score(
        _mutual_information,
        _pairs_of(labels_true, labels_pred) if contingency is None else _given_table(contingency),
    )


@takes_dask
def homogeneity_completeness_v_measure(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0
) -> tuple[float, float, float]:
    """Those three scores, from one count."""
    pairs = _pairs_of(labels_true, labels_pred)
    return _score(_homogeneity, pairs), _score(_completeness, pairs), _score(_v_measure, pairs, beta=beta)


@_rand.public
def rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The share of pairs of rows on which the clusterings agree: together in both, or in neither."""
    return _score(_rand, _pairs_of(labels_true, labels_pred))


@_adjusted_rand.public
def adjusted_rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The Rand index rescaled so that chance gives 0 and identical clusterings 1."""
    return _score(_adjusted_rand, _pairs_of(labels_true, labels_pred))


@_fowlkes_mallows.public
def fowlkes_mallows_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The geometric mean of the precision and recall of the pairs that are put together."""
    return _score(_fowlkes_mallows, _pairs_of(labels_true, labels_pred))


@_homogeneity.public
def homogeneity_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """How far each predicted cluster holds a single true class, from 0 to 1."""
    return _score(_homogeneity, _pairs_of(labels_true, labels_pred))


@_completeness.public
def completeness_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """How far each true class lies in a single predicted cluster, from 0 to 1."""
    return _score(_completeness, _pairs_of(labels_true, labels_pred))


@_v_measure.public
def v_measure_score(labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0) -> float:
    """The harmonic mean of homogeneity and completeness, the latter counting `beta` times."""
    return _score(_v_measure, _pairs_of(labels_true, labels_pred), beta=beta)


@_normalized_information.public
def normalized_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: str = "arithmetic"
) -> float:
    """Mutual information over the arithmetic or geometric mean, min or max of the two entropies."""
    return _score(_normalized_information, _pairs_of(labels_true, labels_pred), average_method=average_method)


@_adjusted_information.public
def adjusted_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: str = "arithmetic"
) -> float:
    """Like `normalized_mutual_info_score`, but rescaled so that chance gives 0."""
    return _score(_adjusted_information, _pairs_of(labels_true, labels_pred), average_method=average_method)
