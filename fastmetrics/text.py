"""Metrics of generated text. Each takes `(hypotheses, references)`."""

from fastmetrics.metrics.bleu import BleuScore, bleu
from fastmetrics.metrics.chrf import TextScore, chrf
from fastmetrics.metrics.embedding import EmbeddingSimilarity, embedding_similarity
from fastmetrics.metrics.meteor import meteor
from fastmetrics.metrics.rouge import RougeScore, rouge

__all__ = [
    "BleuScore",
    "EmbeddingSimilarity",
    "RougeScore",
    "TextScore",
    "bleu",
    "chrf",
    "embedding_similarity",
    "meteor",
    "rouge",
]
