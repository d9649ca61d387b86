"""Importing this module registers every metric."""

from fastmetrics.metrics import (  # noqa: F401
    areas,
    bleu,
    calibration,
    chrf,
    clustering,
    confusion,
    deviance,
    label_ranking,
    margins,
    mean,
    meteor,
    probability,
    ranking,
    rates,
    regression,
    rouge,
    thresholds,
    user_auc,
)
from fastmetrics.metrics.base import REGISTRY

__all__ = ["REGISTRY"]
