"""METEOR as NLTK computes it, which is not the tuned METEOR 1.5."""

import itertools
import os
from dataclasses import dataclass

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.lexicon import Asker, porter_stemmer, renumbered, synonyms_in
from fastmetrics._inputs.options import BOOLEAN, NONE, SHARE, Check
from fastmetrics._inputs.tokens import Corpus, Tokens
from fastmetrics._kernels.matching import align
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.sentences import TEXT, each_row, share, text_batch
from fastmetrics._states.sums import RowSummary, RowValues, Sums
from fastmetrics.metrics.base import define
from fastmetrics.metrics.chrf import TextScore


class _Alignment:
    """The tokens of each (hypothesis, reference) pair, and which are matched so far."""

    def __init__(self, tokens: Tokens) -> None:
        own, theirs = tokens.lengths
        self.offsets, self.n_own = np.append(0, np.append(own, theirs).cumsum()), int(own.sum())
        shifts = tokens.offsets[: tokens.n_rows].repeat(np.diff(tokens.owners)) - self.offsets[: len(own)]
        repeated = tokens.ids[np.arange(self.n_own) + shifts.repeat(own)]
        self.keys = np.append(repeated, tokens.ids[tokens.offsets[tokens.n_rows] :])
        self.partners = np.full(len(self.keys), -1)

    def match(self, n_keys: int, similar: dict[int, list[int]]) -> None:
        sizes = np.zeros(n_keys + 1, np.int64)
        sizes[1:][list(similar)] = list(map(len, similar.values()))
        others = np.fromiter(itertools.chain.from_iterable(similar.values()), np.int64)
        previous = np.empty(len(self.keys), np.int64)
        align(self.keys, self.offsets, sizes.cumsum(), others, np.full(n_keys, -1), previous, self.partners)

    def free_keys(self, stop: int | None = None) -> list[int]:
        return np.flatnonzero(np.bincount(self.keys[:stop][self.partners[:stop] < 0])).tolist()

    def matches_and_chunks(self) -> tuple[Array, Array]:
        partners, edges = self.partners[: self.n_own], self.offsets[: len(self.offsets) // 2 + 1]
        continues = np.append(False, (partners[1:] == partners[:-1] + 1) & (partners[:-1] >= 0))
        continues[edges[edges < len(continues)]] = False
        matches, joins = (
            np.diff(np.append(0, marks.cumsum())[edges]) for marks in (partners >= 0, continues)
        )
        return matches, matches - joins


@dataclass(frozen=True)
class _SentenceScores(RowSummary):
    synonyms: bool
    wordnet: str | os.PathLike[str] | None
    alpha: float
    beta: float
    gamma: float

    def values(self, batch: Batch) -> RowValues:
        corpus, stems = Corpus(batch, "none", lowercase=True), Asker(porter_stemmer())
        synonyms = Asker(synonyms_in(self.wordnet and os.fspath(self.wordnet))) if self.synonyms else None  # type: ignore[arg-type]

        def compute(rows: slice) -> Array:
            tokens = corpus[rows]
            words, alignment = tokens.spelled(), _Alignment(tokens)
            alignment.match(len(words), {})
            free, stem_of = alignment.free_keys(), np.zeros(len(words), np.int32)
            numbers, stem_of[free] = renumbered(stems([words[key] for key in free]))
            alignment.keys = stem_of[alignment.keys]
            alignment.match(len(words), {})
            if synonyms is not None:
                # NLTK looks up the stems' synonyms, not the words'.
                free, spelled = alignment.free_keys(alignment.n_own), list(numbers)
                found = zip(free, synonyms([spelled[key] for key in free]), strict=True)
                alignment.match(
                    len(words),
                    {key: [numbers[n] for n in names if n in numbers] for key, names in found if names},
                )
            (matches, chunks), (own, theirs) = alignment.matches_and_chunks(), tokens.lengths
            mean = share(matches, self.alpha * theirs + (1 - self.alpha) * own)
            scores = mean * (1 - self.gamma * share(chunks, matches) ** self.beta)
            return scores[tokens.best(scores), None]

        # Long blocks meet each word fewer times.
        return RowValues(compute, 1, corpus.row_cost // 4 + 1)


@define(
    "meteor",
    lambda options: (_SentenceScores(**options),),
    checks={
        "synonyms": BOOLEAN,
        "wordnet": Check(lambda path: isinstance(path, str | os.PathLike), "a folder") | NONE,
        "gamma": SHARE,
    },
    test=lambda _: "t",
    **TEXT,
)
def _meteor(
    sums: Sums,
    *,
    synonyms: bool = True,
    wordnet: str | None = None,
    alpha: float = 0.9,
    beta: float = 3.0,
    gamma: float = 0.5,
) -> Array:
    return sums.means[:, 0]


def meteor(
    hypotheses: ArrayLike,
    references: ArrayLike,
    *,
    synonyms: bool = True,
    wordnet: str | os.PathLike[str] | None = None,
    alpha: float = 0.9,
    beta: float = 3.0,
    gamma: float = 0.5,
) -> TextScore:
    """The mean of NLTK's `meteor_score`, from 0 to 1, on lower-cased words split at whitespace.

    Args:
        hypotheses: A string for each sentence.
        references: For each hypothesis, a string or a list of strings, of which the best counts.
        synonyms: Match WordNet synonyms too, after equal words and equal stems.
        wordnet: A folder of WordNet's files. By default, NLTK's own data.
        alpha: The weight of recall against precision.
        beta: The power of the penalty for matches that are out of order.
        gamma: That penalty's largest share.
    """
    options = _meteor.configure(
        {name: value for name, value in locals().items() if name in _meteor.option_names}
    )
    batch = text_batch(hypotheses, references)
    scores = each_row(_SentenceScores(**options).values(batch), batch.n_rows)[:, 0]
    return TextScore(float(scores.mean()), scores)
