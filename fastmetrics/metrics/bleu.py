"""BLEU, as sacrebleu computes it."""

from dataclasses import dataclass, field

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.options import BOOLEAN, NONE, Check, integer, number, one_of
from fastmetrics._inputs.sentences import each_reference
from fastmetrics._inputs.tokens import Corpus
from fastmetrics._kernels.tokens import count_ideographs
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._runtime.version import VERSION
from fastmetrics._states.sentences import TEXT, each_row, ngram_counts, ngram_matches, share, text_batch
from fastmetrics._states.sums import RowSummary, RowValues, Sums
from fastmetrics.metrics.base import Options, define

ORDER = Check(lambda n: integer(1).passes(n) and n <= 32, "an integer from 1 to 32")
_SMOOTH_VALUES = {"floor": 0.1, "add-k": 1.0}
_N_LEADING = 4


@dataclass(frozen=True)
class _Statistics(RowSummary):
    """Ideographs and all characters of a reference, both lengths, then matches and n-grams by order."""

    tokenize: str
    lowercase: bool
    max_order: int

    def values(self, batch: Batch) -> RowValues:
        corpus = Corpus(batch, self.tokenize, lowercase=self.lowercase)

        def compute(rows: slice) -> Array:
            tokens = corpus[rows]
            own, theirs = tokens.lengths
            closest = tokens.best(-2 * np.abs(own - theirs) - (theirs > own))
            characters = np.empty((tokens.n_rows, 2))
            count_ideographs(tokens.characters, tokens.bounds[tokens.n_rows + closest], characters)
            matches, counts = (
                ngram_matches(tokens, self.max_order)[1],
                ngram_counts(own[closest], self.max_order),
            )
            return np.column_stack([characters, own[closest], theirs[closest], matches, counts])

        return RowValues(compute, _N_LEADING + 2 * self.max_order, corpus.row_cost)


def _summary(options: Options) -> tuple[_Statistics]:
    return (
        _Statistics(options["tokenize"] or "13a", bool(options["lowercase"]), options["max_ngram_order"]),
    )


def _figures(
    statistics: Array, method: str, value: float | None, effective_order: bool
) -> tuple[Array, Array, Array]:
    """The score, the precisions and the brevity penalty of each row of statistics."""
    length, reference_length = statistics[:, 2], statistics[:, 3]
    matches, counts = np.split(statistics[:, _N_LEADING:].copy(), 2, axis=1)
    value, any_match = _SMOOTH_VALUES.get(method, 0) if value is None else value, matches.any(axis=1)
    if method == "add-k":
        matches[:, 1:] += value
        counts[:, 1:] += value
    elif method != "none":
        matches = np.where(
            matches == 0, 0.5 ** (matches == 0).cumsum(axis=1) if method == "exp" else value, matches
        )
    present = counts != 0
    precisions = 100 * share(matches, counts) * (present & any_match[:, None])
    counted = present if effective_order else np.ones_like(present)
    penalty = np.where(length < reference_length, np.exp(1 - reference_length / length), 1)
    mean_log = np.where(counted, np.log(precisions), 0).sum(axis=1) / counted.sum(axis=1)
    return np.where(any_match, penalty * np.exp(mean_log), 0), precisions, penalty


@define(
    "bleu",
    _summary,
    checks={
        "tokenize": one_of("13a", "intl", "zh", "char", "none", None),
        "lowercase": BOOLEAN,
        "smooth_method": one_of("exp", "floor", "add-k", "none"),
        "smooth_value": number(0, below=True) | NONE,
        "max_ngram_order": ORDER,
        "effective_order": BOOLEAN,
    },
    **TEXT,
)
def _bleu(
    sums: Sums,
    *,
    tokenize: str | None = None,
    lowercase: bool = False,
    smooth_method: str = "exp",
    smooth_value: float | None = None,
    max_ngram_order: int = 4,
    effective_order: bool = False,
) -> Array:
    # An ideograph is about a word, so a third of the characters is most of the text.
    if tokenize is None and (3 * sums.totals[:, 0] > sums.totals[:, 1]).any():
        raise ValueError(
            "The references are mostly Chinese or Japanese, which BLEU's default tokeniser cannot split into "
            "words. Choose tokenize='zh' or tokenize='char', or tokenize='13a' if they are split already."
        )
    return _figures(sums.totals, smooth_method, smooth_value, effective_order)[0]


@dataclass(frozen=True, eq=False)
class BleuScore:
    """Corpus BLEU and what it is made of.

    Attributes:
        score, precisions: from 0 to 100; a precision for each order of n-gram.
        signature: the options, in sacrebleu's notation.
        per_sentence: each sentence's own BLEU, over the orders that it is long enough to have.
    """

    score: float
    precisions: list[float]
    brevity_penalty: float
    hypothesis_length: int
    reference_length: int
    signature: str
    per_sentence: Array = field(repr=False)


def bleu(
    hypotheses: ArrayLike,
    references: ArrayLike,
    *,
    tokenize: str | None = None,
    lowercase: bool = False,
    smooth_method: str = "exp",
    smooth_value: float | None = None,
    max_ngram_order: int = 4,
    effective_order: bool = False,
) -> BleuScore:
    """Corpus BLEU, equal to sacrebleu's.

    Args:
        hypotheses: A string for each sentence.
        references: For each hypothesis, a string or a list of strings.
        tokenize: `"13a"`, `"intl"`, `"zh"`, `"char"` or `"none"`. The default is `"13a"`, but refuses
            text that is mostly Chinese or Japanese.
        lowercase: Ignore case.
        smooth_method: For an order without matches: `"exp"`, `"floor"`, `"add-k"` or `"none"`.
        smooth_value: The floor (by default 0.1) or k (1).
        max_ngram_order: The longest n-gram.
        effective_order: Leave out the orders of which the hypotheses have no n-gram.
    """
    options = _bleu.configure({name: value for name, value in locals().items() if name in _bleu.option_names})
    batch = text_batch(hypotheses, references)
    statistics = each_row(_summary(options)[0].values(batch), batch.n_rows)
    total = statistics.sum(axis=0, keepdims=True)
    with np.errstate(all="ignore"):
        score = _bleu.formula(Sums.of_totals(total, batch.n_rows), **options)[0]
        _, precisions, penalty = _figures(total, smooth_method, smooth_value, effective_order)
        per_sentence = _figures(statistics, smooth_method, smooth_value, True)[0]
    n_references = np.unique(np.diff(each_reference(batch.true)[1]))
    value = _SMOOTH_VALUES.get(smooth_method) if smooth_value is None else smooth_value
    signature = (
        f"nrefs:{n_references[0] if len(n_references) == 1 else 'var'}|case:{'lc' if lowercase else 'mixed'}|"
        f"eff:{'yes' if effective_order else 'no'}|tok:{tokenize or '13a'}|smooth:{smooth_method}"
        + (f"[{value:.2f}]" if smooth_method in _SMOOTH_VALUES else "")
        + (f"|order:{max_ngram_order}" if max_ngram_order != 4 else "")
        + f"|version:fastmetrics-{VERSION}"
    )
    lengths = int(total[0, 2]), int(total[0, 3])
    return BleuScore(
        float(score), precisions[0].tolist(), float(penalty[0]), *lengths, signature, per_sentence
    )
