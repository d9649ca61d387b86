"""The states of label metrics: sparse tables of counts, keyed by part and label."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._kernels.labels import add_sorted, list_occupied, tally_margins
from fastmetrics._ordering.ranges import sort_each
from fastmetrics._runtime.problems import check_table_size
from fastmetrics._runtime.types import Array, frozen, lazy
from fastmetrics._states.base import Partial, placed, require_same_width

# Integer weights that add up to this much are counted as floats.
INTEGER_LIMIT = 2.0**63 * (1 - 1e-12)
# From this many entries on, NumPy's plain sum is quicker than counting into one bin.
_LONG = 512
_MIXED = "The labels of these rows and of the earlier ones"


def check_key_space(*sizes: int) -> None:
    if np.prod(sizes, dtype=float) >= 2.0**63:
        raise ValueError(
            f"Groups times labels must stay under 2**63, but there are {' x '.join(map(str, sizes))}."
        )


def occupied(table: Array, seen: Array | None, most: int) -> tuple[Array, Array]:
    """The keys and counts of a dense table's rows that `list_occupied` keeps, which are at most `most`."""
    keys = np.empty(min(len(table), most + 1), np.int64)
    counts = np.empty((len(keys), *table.shape[1:]), np.int64 if table.dtype.kind == "i" else float)
    count = list_occupied(table, seen, keys, counts)
    return (keys, counts) if count == len(keys) else (keys[:count], counts[:count])


def _add_entries(keys: tuple[Array, Array], counts: tuple[Array, Array], mass: float) -> tuple[Array, Array]:
    """Add two sparse tables, whose keys are distinct. The first's are in order."""
    dtype = np.result_type(*counts) if mass < INTEGER_LIMIT else np.float64
    if naming.same(*keys):
        return keys[0], np.add(*counts, dtype=dtype)
    order, theirs = np.arange(len(keys[1]), dtype=np.uint32), keys[1].copy()
    sort_each(theirs, order, np.array([0, len(order)]))
    size, width = len(keys[0]) + len(theirs), counts[0].shape[1:]
    merged, total = np.empty(size, np.int64), np.empty((size, *width), dtype)
    ours, others = (frozen(np.ascontiguousarray(c.reshape(-1, *width or [1]), dtype)) for c in counts)
    size = add_sorted(
        frozen(keys[0].view()), ours, theirs, order, others, merged, total.reshape(size, *width or [1])
    )
    return merged[:size], total[:size]


def _align(a: Array, b: Array) -> tuple[Array, Array | None, Array | None]:
    return (a, None, None) if naming.same(a, b) else naming.union(a, b, _MIXED)


def _moved(codes: Array, places: Array | None) -> Array:
    return codes if places is None else places[codes]


class Outcomes(NamedTuple):
    """The counts of some (part, label) entries, which formulas turn into a value for each part."""

    parts: Array
    n_parts: int
    hits: Array
    misses: Array
    alarms: Array

    def total(self, values: Array | None) -> Array:
        """The sum of one value per entry over each part; given None, the number of entries."""
        if self.n_parts > 1 or len(self.parts) < _LONG:
            return np.bincount(self.parts, values, self.n_parts)
        return np.array([len(self.parts) if values is None else values.sum(dtype=float)])

    def pooled(self) -> "Outcomes":
        """One entry for each part, with the counts of all its labels."""
        return Outcomes(np.arange(self.n_parts), self.n_parts, *map(self.total, self[2:]))


@dataclass
class Tallies(Partial):
    """The hits, misses and false alarms of each label that occurs in each part.

    Attributes:
        keys: `part * len(labels) + label`, ascending. A row of weight zero still makes an entry.
        counts: (entries, 3).
        mass: the sum of the weights' magnitudes, which bounds every count.
        rows: for multilabel input, (parts, 2): the weight of the rows wholly right, and of the rest.
    """

    labels: Array
    n_parts: int
    keys: Array
    counts: Array
    mass: float
    rows: Array | None = None

    @classmethod
    def from_dense(cls, labels: Array, n_parts: int, table: Array, seen: Array | None, mass: float) -> Self:
        """From a table with a row for every part and candidate label."""
        keys, counts = occupied(table, seen, len(table))
        if len(keys) == len(table):
            return cls(labels, n_parts, keys, counts, mass)
        if n_parts == 1:
            return cls(labels.take(keys), 1, np.arange(len(keys)), counts, mass)
        parts, codes = np.divmod(keys, len(labels))
        used = np.zeros(len(labels), bool)
        used[codes] = True
        if np.count_nonzero(used) < len(labels):
            labels = labels[used]
            keys = parts * len(labels) + (used.cumsum() - 1)[codes]
        return cls(labels, n_parts, keys, counts, mass)

    @property
    def tallies(self) -> Self:
        return self

    @property
    def multilabel(self) -> bool:
        return self.rows is not None

    def present(self) -> Outcomes:
        """An entry for each label that occurs in each part."""
        counts = self.counts
        return Outcomes(self.keys // len(self.labels), self.n_parts, counts[:, 0], counts[:, 1], counts[:, 2])

    def select(self, codes: Array) -> Outcomes:
        """An entry for each of these labels in every part. A code of -1 is a label that never occurs."""
        check_table_size(3 * self.n_parts * len(codes), "The table of groups by labels")
        parts = np.arange(self.n_parts).repeat(len(codes))
        if len(self.keys) == self.n_parts * len(self.labels) and not np.count_nonzero(codes < 0):
            counts = self.counts.reshape(self.n_parts, -1, 3).take(codes, axis=1).reshape(-1, 3)
        else:
            codes = np.tile(codes, self.n_parts)
            places = naming.find(self.keys, parts * len(self.labels) + codes, "keys")
            counts = np.where(((places >= 0) & (codes >= 0))[:, None], self.counts[places], 0)
        return Outcomes(parts, self.n_parts, counts[:, 0], counts[:, 1], counts[:, 2])

    def right_and_wrong(self) -> tuple[Array, Array]:
        """The weight of the rows of each part that are wholly right, and of the rest."""
        if self.rows is not None:
            return self.rows[:, 0], self.rows[:, 1]
        outcomes = self.present()
        return outcomes.total(outcomes.hits), outcomes.total(outcomes.misses)

    def require_like(self, other: Self) -> None:
        if self.multilabel or other.multilabel:
            require_same_width((self.multilabel, len(self.labels)), (other.multilabel, len(other.labels)))
        naming.require_one_family(self.labels, other.labels, _MIXED)

    def merge(self, other: Self, places: Array | None, n_parts: int) -> Self:
        rows = None
        if self.rows is not None and other.rows is not None:
            rows = placed(self.rows, None, n_parts) + placed(other.rows, places, n_parts)
        labels, ours, theirs = _align(self.labels, other.labels)

        def keys(table: Self, part_places: Array | None, label_places: Array | None) -> Array:
            if part_places is None and label_places is None:
                return table.keys
            parts, codes = np.divmod(table.keys, len(table.labels))
            return _moved(parts, part_places) * len(labels) + _moved(codes, label_places)

        mass = self.mass + other.mass
        added = _add_entries(
            (keys(self, None, ours), keys(other, places, theirs)), (self.counts, other.counts), mass
        )
        return type(self)(labels, n_parts, *added, mass, rows)


@dataclass
class Pairs(Partial):
    """The weight of each (part, true label, predicted label) that occurs.

    Attributes:
        labels, pred_labels: the two axes, which for classification are the same.
        keys: `(part * len(labels) + true) * len(pred_labels) + predicted`, ascending.
        whole: whether the weights are integers, even if `counts` had to become floats.
    """

    labels: Array
    pred_labels: Array
    n_parts: int
    keys: Array
    counts: Array
    mass: float
    whole: bool

    @lazy
    def cells(self) -> tuple[Array, Array, Array]:
        """Each entry's part, true label and predicted label."""
        rest, pred = np.divmod(self.keys, len(self.pred_labels))
        return *np.divmod(rest, len(self.labels)), pred

    def relabelled(self, labels: Array, pred_labels: Array, *places: Array | None) -> Self:
        """The same counts on other axes, given where the parts and each axis's labels go."""
        parts, true, pred = map(_moved, self.cells, places)
        keys = (parts * len(labels) + true) * len(pred_labels) + pred
        return replace(self, labels=labels, pred_labels=pred_labels, keys=keys)

    def without_unused_labels(self) -> Self:
        _, true, pred = self.cells
        shared = self.pred_labels is self.labels
        true_used = np.zeros(len(self.labels), bool)
        pred_used = true_used if shared else np.zeros(len(self.pred_labels), bool)
        true_used[true] = True
        pred_used[pred] = True
        if np.count_nonzero(true_used) + np.count_nonzero(pred_used) == len(true_used) + len(pred_used):
            return self
        labels = self.labels[true_used]
        pred_labels = labels if shared else self.pred_labels[pred_used]
        return self.relabelled(labels, pred_labels, None, true_used.cumsum() - 1, pred_used.cumsum() - 1)

    def margins(self, counts: Array) -> Tallies:
        """The tallies that these cells would have with the given counts."""
        parts, true, pred = self.cells
        size = self.n_parts * len(self.labels)
        keys: Any = None
        if self.n_parts > 1:
            true, pred = parts * len(self.labels) + true, parts * len(self.labels) + pred
        if size > 8 * len(counts) + 1024:
            keys, codes = np.unique(np.concatenate([true, pred]), return_inverse=True)
            size, true, pred = len(keys), codes[: len(true)], codes[len(true) :]
        table, seen = np.zeros((size, 3), counts.dtype), np.zeros(size, bool)
        tally_margins(true, pred, frozen(counts), table, seen)
        if keys is None:
            keys, table = occupied(table, seen, size)
        return Tallies(self.labels, self.n_parts, keys, table, self.mass)

    @lazy
    def tallies(self) -> Tallies:
        return self.margins(self.counts)

    def require_like(self, other: Self) -> None:
        naming.require_one_family(self.labels, other.labels, _MIXED)
        naming.require_one_family(self.pred_labels, other.pred_labels, _MIXED)

    def merge(self, other: Self, places: Array | None, n_parts: int) -> Self:
        labels, our_true, their_true = _align(self.labels, other.labels)
        pred_labels, our_pred, their_pred = labels, our_true, their_true
        if self.pred_labels is not self.labels:
            pred_labels, our_pred, their_pred = _align(self.pred_labels, other.pred_labels)
        ours, theirs = self, other
        if our_true is not None or our_pred is not None or places is not None:
            check_key_space(n_parts, len(labels), len(pred_labels))
            ours = self.relabelled(labels, pred_labels, None, our_true, our_pred)
            theirs = other.relabelled(labels, pred_labels, places, their_true, their_pred)
        mass = self.mass + other.mass
        added = _add_entries((ours.keys, theirs.keys), (self.counts, other.counts), mass)
        return type(self)(labels, pred_labels, n_parts, *added, mass, self.whole and other.whole)
