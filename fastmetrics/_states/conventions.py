"""The choices on which ranking tools disagree."""

import math
from dataclasses import dataclass, replace
from typing import Any

from fastmetrics._inputs.options import NONE, number, one_of


@dataclass(frozen=True)
class Rules:
    """The first six can each be set alone; the rest come only with a named convention."""

    gain: str = "linear"
    ties: str = "average"
    empty: str = "zero"
    precision_denominator: str = "k"
    map_denominator: str = "min"
    min_relevance: float | None = None
    default_k: int | None = None
    float32_scores: bool = False
    empty_ndcg_ignores_weight: bool = False
    negative_grades: str = "refuse"
    log_base: float = 2

    @property
    def threshold(self) -> float:
        """The lowest relevant grade."""
        return math.ulp(0) if self.min_relevance is None else self.min_relevance

    def for_kernel(self) -> "Rules":
        """Only what decides the order and the grades. Metrics that agree on it share a ranking."""
        kept = ("gain", "ties", "min_relevance", "float32_scores", "negative_grades", "log_base")
        return Rules(**{name: getattr(self, name) for name in kept})


_BOOSTER = Rules(gain="exponential", ties="input", empty="one", empty_ndcg_ignores_weight=True)
CONVENTIONS = {
    None: Rules(),
    "trec": Rules(ties="item", map_denominator="relevant", min_relevance=1, negative_grades="zero"),
    "xgboost": replace(_BOOSTER, precision_denominator="length", default_k=32, float32_scores=True),
    "lightgbm": _BOOSTER,
}

RULE_CHECKS = {
    "convention": one_of(*CONVENTIONS),
    "gain": one_of("linear", "exponential", None),
    "ties": one_of("average", "input", "item", None),
    "empty": one_of("zero", "one", "skip", None),
    "precision_denominator": one_of("k", "length", None),
    "map_denominator": one_of("min", "relevant", None),
    "min_relevance": number(0, above=True) | NONE,
}


def rules_for(convention: str | None = None, **overrides: Any) -> Rules:
    chosen = {name: value for name, value in overrides.items() if value is not None}
    return replace(CONVENTIONS[convention], **chosen) if chosen else CONVENTIONS[convention]
