"""The names of `sklearn.metrics.cluster`. The unsupervised scores are scikit-learn's own."""

from typing import Any

from fastmetrics._runtime.problems import require
from fastmetrics.metrics.clustering import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    completeness_score,
    contingency_matrix,
    fowlkes_mallows_score,
    homogeneity_completeness_v_measure,
    homogeneity_score,
    mutual_info_score,
    normalized_mutual_info_score,
    pair_confusion_matrix,
    rand_score,
    v_measure_score,
)

__all__ = [
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "completeness_score",
    "contingency_matrix",
    "fowlkes_mallows_score",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "pair_confusion_matrix",
    "rand_score",
    "v_measure_score",
]
_HANDED_ON = (
    "calinski_harabasz_score",
    "consensus_score",
    "davies_bouldin_score",
    "expected_mutual_information",
    "silhouette_samples",
    "silhouette_score",
)


def __getattr__(name: str) -> Any:
    if name not in _HANDED_ON:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(require("sklearn.metrics.cluster", "scikit-learn", name), name)
