"""ROUGE: each sentence's overlap with its best reference, averaged."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.lexicon import Asker, porter_stemmer, renumbered
from fastmetrics._inputs.options import BOOLEAN, one_of
from fastmetrics._inputs.tokens import Corpus, Tokens
from fastmetrics._kernels.matching import common_lengths, union_lengths
from fastmetrics._kernels.tokens import CODE
from fastmetrics._runtime.types import Array, ArrayLike, frozen
from fastmetrics._states.sentences import TEXT, each_row, ngram_matches, share, text_batch
from fastmetrics._states.sums import RowSummary, RowValues, Sums
from fastmetrics.metrics.base import REGISTRY, define

KINDS = ("rouge1", "rouge2", "rouge3", "rouge4", "rougeL", "rougeLsum")
# ROUGE-Lsum retraces its steps, which takes a bit for each pair of words of two lines.
_MAX_WORD_PAIRS = 1 << 32


def _scratch(tokens: Tokens) -> tuple[Array, Array]:
    return np.zeros(tokens.ids.max(initial=0) + 1, np.uint64), np.empty(
        np.diff(tokens.offsets).max(), np.uint8
    )


def _longest_common(tokens: Tokens) -> Array:
    lengths = np.empty(tokens.owners[-1])
    common_lengths(tokens.ids, tokens.offsets, tokens.owners, *_scratch(tokens), lengths)
    return lengths


def _union_common(tokens: Tokens) -> Array:
    breaks = np.flatnonzero(tokens.characters[: tokens.bounds[-1, 1]] & CODE == ord("\n"))
    lines = np.union1d(tokens.offsets, tokens.places.searchsorted(breaks))
    first_line, sizes = lines.searchsorted(tokens.offsets), np.diff(lines)
    own, theirs = (int(some.max(initial=0)) for some in np.split(sizes, [first_line[tokens.n_rows]]))
    if own * theirs > _MAX_WORD_PAIRS:
        raise ValueError(
            f"rougeLsum takes lines of up to about 65,000 words, but one has {max(own, theirs):,}."
        )
    masks, carries = _scratch(tokens)
    trail, marked = np.empty(own * (theirs // 64 + 1) + 1, np.uint64), np.zeros(len(tokens.ids), bool)
    hits, unused = np.zeros(tokens.owners[-1]), np.zeros(len(masks), np.int64)
    union_lengths(tokens.ids, lines, first_line, tokens.owners, masks, carries, trail, marked, unused, hits)
    return hits


@dataclass(frozen=True)
class _Overlaps(RowSummary):
    """Three columns for each of `KINDS`: precision, recall and F. Those not asked for are 0."""

    kinds: frozenset[str]
    tokenize: str
    use_stemmer: bool

    @property
    def family(self) -> Hashable:
        return replace(self, kinds=frozenset())

    def join(self, other: Self) -> Self:
        return replace(self, kinds=self.kinds | other.kinds)

    def values(self, batch: Batch) -> RowValues:
        corpus, stem = (
            Corpus(batch, self.tokenize, lowercase=True),
            porter_stemmer() if self.use_stemmer else str,
        )
        stems = Asker(lambda word: stem(word) if len(word) > 3 and word.isascii() else word)
        max_order = max((int(kind[5:]) for kind in self.kinds if kind[5:].isdigit()), default=0)

        def compute(rows: slice) -> Array:
            tokens = corpus[rows]
            if self.use_stemmer:
                tokens = tokens._replace(ids=frozen(renumbered(stems(tokens.spelled()))[1][tokens.ids]))
            matches = ngram_matches(tokens, max_order)[0]
            out = np.zeros((tokens.n_rows, len(KINDS), 3))
            for kind in self.kinds:
                shorter = int(kind[5:]) - 1 if kind[5:].isdigit() else 0
                common = {"rougeL": _longest_common, "rougeLsum": _union_common}.get(kind)
                hits = matches[:, shorter] if common is None else common(tokens)
                precision, recall = (hits / np.maximum(lengths - shorter, 1) for lengths in tokens.lengths)
                f = share(2 * precision * recall, precision + recall)
                out[:, KINDS.index(kind)] = np.stack([precision, recall, f], axis=1)[tokens.best(f)]
            return out.reshape(tokens.n_rows, -1)

        return RowValues(compute, 3 * len(KINDS), corpus.row_cost)


def _define(kind: str) -> None:
    @define(
        kind,
        lambda options: (_Overlaps(frozenset([kind]), options["tokenize"], bool(options["use_stemmer"])),),
        checks={"tokenize": one_of("unicode", "ascii"), "use_stemmer": BOOLEAN},
        test=lambda _: "t",
        **TEXT,
    )
    def mean_f(sums: Sums, *, tokenize: str = "unicode", use_stemmer: bool = False) -> Array:
        return sums.means[:, 3 * KINDS.index(kind) + 2]


for _kind in KINDS:
    _define(_kind)


@dataclass(frozen=True, eq=False)
class RougeScore:
    """Plain means over the sentences, from 0 to 1, and each sentence's F-measure."""

    precision: float
    recall: float
    fmeasure: float
    per_sentence: Array = field(repr=False)


def rouge(
    hypotheses: ArrayLike,
    references: ArrayLike,
    *,
    rouge_types: Iterable[str] = ("rouge1", "rouge2", "rougeL"),
    tokenize: str = "unicode",
    use_stemmer: bool = False,
) -> dict[str, RougeScore]:
    """ROUGE of each type, equal to rouge-score's on ASCII text.

    Args:
        hypotheses: A string for each text.
        references: For each hypothesis, a string or a list of strings, of which the best counts.
        rouge_types: Any of `"rouge1"` to `"rouge4"`, `"rougeL"` and `"rougeLsum"`, which takes each
            line for a sentence.
        tokenize: `"unicode"` keeps the letters of every script, and splits Chinese and Japanese by
            character. `"ascii"` drops all but a-z and 0-9, as rouge-score does.
        use_stemmer: Reduce English words to their Porter stems. This needs NLTK.
    """
    kinds = [rouge_types] if isinstance(rouge_types, str) else list(rouge_types)
    for kind in kinds or [None]:  # type: ignore[list-item]
        one_of(*KINDS)("Each of rouge_types", kind)
    REGISTRY[kinds[0]].configure({"tokenize": tokenize, "use_stemmer": use_stemmer})
    batch = text_batch(hypotheses, references)
    values = _Overlaps(frozenset(kinds), tokenize, use_stemmer).values(batch)
    columns = [3 * KINDS.index(kind) + i for kind in kinds for i in range(3)]
    rows = each_row(values._replace(compute=lambda some: values.compute(some)[:, columns]), batch.n_rows)
    return {
        kind: RougeScore(float(precision.mean()), float(recall.mean()), float(f.mean()), f.copy())
        for kind, (precision, recall, f) in zip(kinds, rows.T.reshape(len(kinds), 3, -1), strict=True)
    }
