"""Importing this module registers every metric."""

from fastmetrics.metrics import areas, confusion, probability, ranking, rates, regression
from fastmetrics.metrics.base import REGISTRY

__all__ = ["REGISTRY", "areas", "confusion", "probability", "ranking", "rates", "regression"]
