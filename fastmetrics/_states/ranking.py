"""Ranking each query once for any number of metrics and cut-offs."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.numbers import first_row, numeric
from fastmetrics._inputs.queries import Queries, group_queries
from fastmetrics._kernels.bits import LANES
from fastmetrics._kernels.ranking import IDEAL_DCG, N_RUNNING, RELEVANT, as_grades, query_statistics
from fastmetrics._kernels.sort import sort_space
from fastmetrics._kernels.sums import all_finite
from fastmetrics._ordering.ranges import sort_each
from fastmetrics._ordering.texts import Texts
from fastmetrics._runtime.threads import few_blocks, run_all, segment_blocks
from fastmetrics._runtime.types import Array, Blockwise, frozen
from fastmetrics._states.base import Summary, proved
from fastmetrics._states.conventions import Rules
from fastmetrics._states.resampling import Resampler, Units
from fastmetrics._states.units import KeptUnits, UnitScores, UnitTotals

NO_CUTOFF = 1 << 62
_POWERS_OF_TEN = 10 ** np.arange(20, dtype=np.uint64)


class Ratio(NamedTuple):
    """Each query's value as a fraction, and its weight in the mean if queries do not count alike."""

    numerator: Array
    denominator: Array | float = 1.0
    share: Array | None = None


class Measure(NamedTuple):
    """A ranking metric: `ratio(measure, *statistics)` for the (statistic, cut-off) pairs it reads."""

    ratio: Callable[..., Ratio]
    reads: tuple[tuple[int, int], ...]
    k: int
    rules: Rules


def _text_order(ids: Array) -> Array:
    """Integers that sort as the ids' decimal text does, which is how trec_eval compares ids."""
    if ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= 10**17:
        return np.unique(ids.astype(str), return_inverse=True)[1]
    ids = ids.astype(np.uint64)
    digits = _POWERS_OF_TEN[1:].searchsorted(ids, "right") + 1
    return (ids * _POWERS_OF_TEN[17 - digits]).astype(np.int64) * 32 + digits


def _exact_floats(scores: Array, narrow: bool) -> Array:
    if narrow:
        # A finite score that overflows ties with its like, as it would at infinity.
        narrowed = scores.astype(np.float32).astype(np.float64)
        return frozen(np.where(np.isfinite(scores), np.nan_to_num(narrowed), np.nan))
    if scores.dtype.kind == "i" and max(-int(scores.min()), int(scores.max())) > 2**53:
        scores = np.unique(scores, return_inverse=True)[1]
    return frozen(scores.astype(np.float64, copy=False))


def _longest(edges: Array) -> int:
    return int((edges[1:] - edges[:-1]).max())


class _Ranker:
    """Computes statistics for one stretch of queries at a time."""

    def __init__(self, batch: Batch, queries: Queries, rules: Rules, requests: list[tuple[int, int]]) -> None:
        self.batch, self.queries, self.rules = batch, queries, rules
        self.statistics, self.cutoffs = map(np.array, zip(*requests, strict=True))
        self.deepest, self.item_ranks = max([abs(cutoff) for _, cutoff in requests]), None
        if rules.ties == "item" and queries.scores is not None:
            if queries.items is None:
                raise ValueError("Breaking ties by item id, as convention='trec' does, needs item=.")
            if isinstance(queries.item_names, np.ndarray):
                self.item_ranks = Texts.spelling(queries.item_names).ranks()[1]

    def _item_order(self, items: Blockwise, rows: slice, edges: Array, first_query: int) -> Array:
        """The rows of each query by descending item id. Refuses an item listed twice."""
        ids, names = items[rows], self.queries.item_names
        if names is None:
            ids = ids.astype(self.batch.item.dtype, copy=False)
        keys = ids if self.item_ranks is None else self.item_ranks[ids]
        keys = ~(_text_order(ids) if names is None and self.rules.ties == "item" else keys).astype(np.int64)
        order = np.arange(len(keys), dtype=np.uint32)
        sort_each(keys, order, edges)
        repeated = np.append(False, keys[1:] == keys[:-1])
        repeated[edges[edges < len(keys)]] = False
        if repeated.any():
            row = int(repeated.argmax())
            item = ids.item(order[row]) if names is None else names.item(ids[order[row]])
            query = self.queries.describe(first_query + int(edges.searchsorted(row, "right")) - 1)
            raise ValueError(f"Item {item!r} is listed twice in {query}.")
        return order

    def _gains(self, grades: Any) -> Any:
        return np.exp2(grades) - 1 if self.rules.gain == "exponential" else grades

    def _refuse_relevance(self) -> None:
        self.batch.refuse_non_finite("true")
        name = self.batch.names.true
        if (row := first_row(numeric(self.batch.true, name), lambda block: block < 0)) is not None:
            raise ValueError(f"{name} has a negative relevance at row {row}.")
        raise ValueError(
            f"{name} has a relevance that is negative, not finite, or too large for the gain 2**r - 1."
        )

    def _grades(self, *columns: Array) -> tuple[list[Array], Array | None, float]:
        """Padded columns of relevance, each grade's gain if they are small integers, and the threshold."""
        if self.rules.negative_grades == "zero":
            columns = tuple(
                frozen(np.where(np.isfinite(column) & (column < 0), 0, column)) for column in columns
            )
        padded: list[Array] = [np.empty(len(column) + LANES, np.int8) for column in columns]
        tops = [
            as_grades(column, out) if len(column) else 0 for column, out in zip(columns, padded, strict=True)
        ]
        if min(tops) >= 0:
            return (
                padded,
                self._gains(np.arange(max(tops) + 1.0)),
                float(min(math.ceil(min(self.rules.threshold, 127)), 127)),
            )
        padded = [np.zeros(len(column) + LANES) for column in columns]
        for column, out in zip(columns, padded, strict=True):
            out[: len(column)] = self._gains(column.astype(np.float64, copy=False))
            if not all_finite(frozen(out)) or (self.rules.negative_grades == "refuse" and out.min() < 0):
                self._refuse_relevance()
        return padded, None, max(float(self._gains(self.rules.threshold)), math.ulp(0))

    def __call__(self, some: slice) -> Array:
        queries, rules = self.queries, self.rules
        edges = queries.offsets[some.start : some.stop + 1]
        rows, edges = slice(edges[0], edges[-1]), edges - edges[0]
        relevance = queries.truth[rows]
        scores = None
        if queries.scores is not None:
            scores = frozen(queries.scores[rows])
            scores = _exact_floats(scores, rules.float32_scores) if len(scores) else frozen(np.zeros(0))
        if queries.items is not None and scores is not None and len(scores):
            order = self._item_order(queries.items, rows, edges, some.start)
            if rules.ties == "item":
                relevance, scores = frozen(relevance[order]), frozen(scores[order])

        columns, truth_edges = [relevance], edges
        if queries.judged is not None:
            truth_edges = queries.judged[0][some.start : some.stop + 1]
            columns.append(queries.judged[1][truth_edges[0] : truth_edges[-1]])
            truth_edges = truth_edges - truth_edges[0]
        grades, gain_of, threshold = self._grades(*columns)

        longest = _longest(edges) if truth_edges is edges else max(_longest(edges), _longest(truth_edges))
        depth = min(longest, self.deepest)
        discounts = math.log(rules.log_base) / np.log(np.arange(2.0, depth + 2))
        keys, ranked = np.empty(longest, np.int64), np.empty(longest, np.uint32)
        space = (keys, np.zeros(2, np.int64), *sort_space(longest, keys, ranked))
        out = np.empty((len(self.statistics), len(edges) - 1))
        finite = query_statistics(
            scores,
            grades[0],
            edges,
            grades[-1],
            truth_edges,
            gain_of,
            grades[-1] if gain_of is None else None,
            threshold,
            rules.ties == "average",
            discounts,
            self.statistics,
            self.cutoffs,
            out,
            np.zeros((depth + 1, N_RUNNING)),
            np.zeros(depth + 1, np.int64),
            np.empty(longest + LANES),
            np.empty_like(ranked),
            ranked,
            space,
        )
        if not finite:
            self.batch.refuse_non_finite("score")
            raise ValueError(f"{self.batch.names.score} holds a score that is not finite.")
        return out


def _score(
    measure: Measure, found: dict[tuple[int, int], Array], weight: Array | None, values: Array, terms: Array
) -> None:
    """Fill in each query's value, and what it adds to the mean's numerator and denominator."""
    rules = measure.rules
    numerator, denominator, share = measure.ratio(measure, *(found[read] for read in measure.reads))
    np.divide(numerator, denominator, out=values)
    empty = np.equal(denominator, 0).reshape(-1).nonzero()[0]
    counts_one = rules.empty == "one" and share is None
    values[empty] = counts_one
    terms[:, 1] = (1.0 if share is None else share) * (1.0 if weight is None else weight)
    np.multiply(values, terms[:, 1], out=terms[:, 0])
    if counts_one and rules.empty_ndcg_ignores_weight and (IDEAL_DCG, measure.k) in measure.reads:
        terms[empty, 0] = 1
    if rules.empty == "skip":
        skipped = found[RELEVANT, 0] == 0
        values[skipped], terms[skipped] = np.nan, 0


@dataclass(frozen=True)
class UnitSummary(Summary):
    """Gives `UnitScores`. A stream keeps each query's values, and refuses to see a query twice."""

    measures: tuple[Hashable, ...]
    grows = True

    def join(self, other: Self) -> Self:
        return type(self)(tuple(dict.fromkeys(self.measures + other.measures)))

    def partial(self, batch: Batch) -> KeptUnits:
        return KeptUnits.of(self.summarise(batch))

    def finish(self, partial: KeptUnits) -> UnitScores:
        return partial.scores(self.measures)

    def by_cluster(self, split: Batch, state: UnitScores) -> UnitTotals:
        """The totals for a batch whose parts are clusters. `state` is what it gave without them."""
        scores = proved(self.summarise, split)
        if len(scores.values) != len(state.values):
            raise ValueError("cluster must be constant within a query, because queries are drawn whole.")
        return scores.summed(scores.parts, scores.n_parts)

    def resampler(self, batch: Batch, state: UnitScores, units: Units) -> Resampler:
        """Without clusters, the units are of the state's queries rather than the batch's rows."""
        if units.clustered:
            return self.by_cluster(units.atoms.split(batch), state).resampler(units)
        return state.summed(units.atoms.codes, len(units.atoms.parts)).resampler(units)


@dataclass(frozen=True)
class Ranking(UnitSummary):
    measures: tuple[Measure, ...]

    @property
    def family(self) -> Hashable:
        return self.measures[0].rules.for_kernel()

    def summarise(self, batch: Batch) -> UnitScores:
        queries = group_queries(batch)
        reads = [read for measure in self.measures for read in measure.reads]
        reads += [(RELEVANT, 0) for measure in self.measures if measure.rules.empty == "skip"]
        requests = list(dict.fromkeys(reads))
        rank = _Ranker(batch, queries, self.measures[0].rules, requests)
        values = np.empty((len(queries.offsets) - 1, len(self.measures)))
        terms = np.empty((len(values), 2 * len(self.measures)))

        def in_block(some: slice) -> None:
            weight = None if queries.weight is None else queries.weight[some]
            with np.errstate(all="ignore"):
                found = dict(zip(requests, rank(some), strict=True))
                for j, measure in enumerate(self.measures):
                    _score(measure, found, weight, values[some, j], terms[some, 2 * j : 2 * j + 2])

        run_all(in_block, segment_blocks(queries.offsets, few_blocks))
        return UnitScores.of(self.measures, queries, values, terms, batch.n_parts)
