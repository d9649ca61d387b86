"""Importing this module registers every metric."""

from fastmetrics.metrics import (  # noqa: F401
    areas,
    calibration,
    clustering,
    confusion,
    deviance,
    label_ranking,
    margins,
    mean,
    probability,
    ranking,
    rates,
    regression,
    thresholds,
    user_auc,
)
from fastmetrics.metrics.base import REGISTRY

__all__ = ["REGISTRY"]
