"""What the text metrics share: n-gram matches, and getting each sentence's statistics."""

from typing import Any

import numpy as np

from fastmetrics._inputs.batch import Batch, Names
from fastmetrics._inputs.sentences import sentences
from fastmetrics._inputs.tokens import Tokens
from fastmetrics._kernels.matching import SLOT_FIELDS, match_ngrams
from fastmetrics._ordering.texts import HASH_SEED
from fastmetrics._runtime.threads import run_all
from fastmetrics._runtime.types import Array, ArrayLike, frozen
from fastmetrics._states.sums import RowValues

TEXT: dict[str, Any] = {"response": "text", "reads_classes": False}
_MAX_TOKENS = 10**7
_MULTIPLIER = (HASH_SEED * 0x9E3779B97F4A7C15) % (1 << 63) | 1


def ngram_matches(tokens: Tokens, max_order: int) -> tuple[Array, Array]:
    """Clipped matches by order: (references, orders), and (rows, orders) against all of a row's."""
    longest = int(np.diff(tokens.offsets[: tokens.n_rows + 1]).max())
    if longest > _MAX_TOKENS:
        raise ValueError(f"A hypothesis has {longest:,} words or characters; the limit is {_MAX_TOKENS:,}.")
    table = np.zeros(SLOT_FIELDS * 8 << longest.bit_length(), np.int64)
    each, joint = np.zeros((tokens.owners[-1], max_order)), np.zeros((tokens.n_rows, max_order))
    grams = np.ones(len(tokens.ids), np.int32)
    match_ngrams(frozen(tokens.ids), tokens.offsets, tokens.owners, _MULTIPLIER, table, grams, each, joint)
    return each, joint


def ngram_counts(lengths: Array, max_order: int) -> Array:
    return np.maximum(lengths[:, None] - np.arange(max_order), 0)


def share(part: Array, whole: Array) -> Array:
    """0 where the whole is."""
    return part / np.where(whole == 0, 1, whole)


def text_batch(hypotheses: ArrayLike, references: ArrayLike) -> Batch:
    batch = Batch(sentences(references, several=True), names=Names("references", "hypotheses"))
    try:
        batch.pred = batch.aligned(sentences(hypotheses, several=False), "hypotheses")
    except ValueError as error:
        if " rows, but " not in str(error):
            raise
        raise ValueError(f"{error} Each row of references holds one hypothesis's.") from None
    batch.require_rows()
    return batch


def each_row(values: RowValues, n_rows: int) -> Array:
    """(rows, width): what would otherwise be summed."""
    pieces = [slice(start, min(start + values.step, n_rows)) for start in range(0, n_rows, values.step)]
    return np.concatenate(run_all(values.compute, pieces))
