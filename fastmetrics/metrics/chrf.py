"""chrF and chrF++, as sacrebleu computes them."""

from dataclasses import dataclass, field

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.options import BOOLEAN, Check
from fastmetrics._inputs.tokens import Corpus, Tokens
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.sentences import TEXT, each_row, ngram_counts, ngram_matches, share, text_batch
from fastmetrics._states.sums import RowSummary, RowValues, Sums
from fastmetrics.metrics.base import define
from fastmetrics.metrics.bleu import ORDER


def _counts(tokens: Tokens, max_order: int) -> Array:
    """(references, orders, 3): the hypothesis's n-grams, the reference's, and their matches."""
    own, theirs = (ngram_counts(lengths, max_order) for lengths in tokens.lengths)
    return np.stack([own * (theirs > 0), theirs, ngram_matches(tokens, max_order)[0]], axis=2)


def _f_score(statistics: Array, beta: float) -> Array:
    own, theirs, matches = statistics.reshape(len(statistics), -1, 3).transpose(2, 1, 0)
    n_orders = ((own > 0) & (theirs > 0)).sum(axis=0)
    # Summed in order, so that references that tie in sacrebleu tie here.
    precision, recall = (share(sum(share(matches, whole)), n_orders) for whole in (own, theirs))  # type: ignore[arg-type]
    return 100 * share((1 + beta**2) * precision * recall, beta**2 * precision + recall)


@dataclass(frozen=True)
class _Statistics(RowSummary):
    """The counts of each row's best reference."""

    char_order: int
    word_order: int
    beta: float
    lowercase: bool
    whitespace: bool

    def values(self, batch: Batch) -> RowValues:
        characters = Corpus(batch, "every character" if self.whitespace else "char", lowercase=self.lowercase)
        words = Corpus(batch, "chrf words", lowercase=self.lowercase) if self.word_order else None

        def compute(rows: slice) -> Array:
            tokens = characters[rows]
            counts = _counts(tokens, self.char_order)
            if words is not None:
                counts = np.concatenate([counts, _counts(words[rows], self.word_order)], axis=1)
            return counts[tokens.best(_f_score(counts, self.beta))].reshape(tokens.n_rows, -1)

        return RowValues(compute, 3 * (self.char_order + self.word_order), characters.row_cost)


@define(
    "chrf",
    lambda options: (_Statistics(**options),),
    checks={
        "char_order": ORDER,
        "word_order": ORDER | Check(lambda order: order == 0, "0"),
        "lowercase": BOOLEAN,
        "whitespace": BOOLEAN,
    },
    **TEXT,
)
def _chrf(
    sums: Sums,
    *,
    char_order: int = 6,
    word_order: int = 0,
    beta: float = 2,
    lowercase: bool = False,
    whitespace: bool = False,
) -> Array:
    return _f_score(sums.totals, beta)


@dataclass(frozen=True, eq=False)
class TextScore:
    """The corpus's `score`, and each sentence's own."""

    score: float
    per_sentence: Array = field(repr=False)


def chrf(
    hypotheses: ArrayLike,
    references: ArrayLike,
    *,
    char_order: int = 6,
    word_order: int = 0,
    beta: float = 2,
    lowercase: bool = False,
    whitespace: bool = False,
) -> TextScore:
    """The F-score of character n-grams, from 0 to 100, equal to sacrebleu's.

    Args:
        hypotheses: A string for each sentence.
        references: For each hypothesis, a string or a list of strings, of which the best counts.
        char_order: The longest n-gram of characters.
        word_order: The longest n-gram of words; 2 gives chrF++.
        beta: How many times as much recall counts as precision.
        lowercase: Ignore case.
        whitespace: Count spaces as characters.
    """
    options = _chrf.configure({name: value for name, value in locals().items() if name in _chrf.option_names})
    batch = text_batch(hypotheses, references)
    statistics = each_row(_Statistics(**options).values(batch), batch.n_rows)
    return TextScore(
        float(_f_score(statistics.sum(axis=0, keepdims=True), beta)[0]), _f_score(statistics, beta)
    )
