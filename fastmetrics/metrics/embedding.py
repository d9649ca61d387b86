"""Similarity of sentences by the vectors of their words."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastmetrics._inputs.lexicon import Asker
from fastmetrics._inputs.tokens import Corpus
from fastmetrics._kernels.matching import embedding_cosines
from fastmetrics._runtime.problems import invalid_parameter, warn
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.sentences import each_row, share, text_batch
from fastmetrics._states.sums import RowValues


@dataclass(frozen=True, eq=False)
class EmbeddingSimilarity:
    """Mean cosines over the sentences.

    Attributes:
        average: between the means of the two sentences' vectors.
        extrema: between their values furthest from zero, dimension by dimension.
        greedy: of each word with its nearest in the other sentence, averaged over both directions.
        per_sentence: those three for each sentence, as (sentences, 3).
    """

    average: float
    extrema: float
    greedy: float
    per_sentence: Array = field(repr=False)


def embedding_similarity(
    hypotheses: ArrayLike, references: ArrayLike, vectors: Any, *, lowercase: bool = False
) -> EmbeddingSimilarity:
    """Cosines from word vectors. Words are split at whitespace, and those without a vector are skipped.

    Args:
        hypotheses: A string for each sentence. One with no known word scores 0.
        references: For each hypothesis, a string or a list of strings, of which the best counts.
        vectors: Anything that answers `word in vectors` and `vectors[word]`, such as a dict.
        lowercase: Lower the words before looking them up.
    """
    if isinstance(vectors, str | list | tuple | np.ndarray) or not hasattr(vectors, "__getitem__"):
        raise invalid_parameter(f"vectors must map words to vectors, but it is a {type(vectors).__name__}.")
    batch = text_batch(hypotheses, references)
    corpus, shapes = Corpus(batch, "none", lowercase=lowercase), set()

    def vector_of(word: str) -> Array | None:
        if word not in vectors:
            return None
        vector = np.asarray(vectors[word], float)
        shapes.add(vector.shape)
        if len(shapes) > 1 or vector.ndim != 1 or not np.isfinite(vector @ vector):
            raise ValueError(f"The vector of {word!r} must be finite numbers, as many as the others have.")
        return vector

    look_up = Asker(vector_of)

    def compute(rows: slice) -> Array:
        tokens = corpus[rows]
        found = look_up(tokens.spelled())
        known, out = (
            np.array([vector is not None for vector in found], bool),
            np.zeros((tokens.owners[-1], 3)),
        )
        if known.any():
            tokens, matrix = tokens.kept(known[tokens.ids]), np.array([v for v in found if v is not None])
            ids, scales = (known.cumsum() - 1)[tokens.ids], share(np.ones(1), np.linalg.norm(matrix, axis=1))
            scratch = np.empty((2, 2, matrix.shape[1])), np.empty(len(ids))
            embedding_cosines(ids, tokens.offsets, tokens.owners, matrix, scales, *scratch, out)
        return np.maximum.reduceat(out, tokens.owners[:-1])

    scores = each_row(RowValues(compute, 3, corpus.row_cost // 2 + 1), batch.n_rows)
    if not shapes:
        warn("No word of the text has a vector, so every similarity is 0.")
    average, extrema, greedy = scores.mean(axis=0).tolist()
    return EmbeddingSimilarity(average, extrema, greedy, scores)
