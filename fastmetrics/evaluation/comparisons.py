"""What a test of a difference returns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastmetrics.evaluation import charts
from fastmetrics.evaluation.interval_formulas import critical_value
from fastmetrics.evaluation.tables import Tabular


@dataclass(repr=False)
class Comparison(Tabular):
    """Whether two models differ by more than chance.

    Attributes:
        a, b: each model's score.
        difference: `a - b`, with its interval `ci` and standard error `se`.
        statistic: the test's z or t value; for randomisation, the difference itself.
        pvalue: the two-sided chance of a difference this large, if there is none.
        n_undefined: how many replicates were left out because the metric was undefined.
    """

    metric: str
    a: float
    b: float
    difference: float
    ci: tuple[float, float]
    se: float
    statistic: float
    pvalue: float
    method: str
    n_undefined: int = 0

    @classmethod
    def from_error(
        cls, metric: str, a: float, b: float, se: float, freedom: float, level: float, method: str
    ) -> Self:
        """A t-test, or with infinite `freedom` a z-test. Equal scores never differ."""
        from scipy.special import stdtr

        difference, reach = float(a - b), float(critical_value(level, freedom) * se)
        with np.errstate(all="ignore"):
            statistic = 0.0 if difference == 0 and se == 0 else float(np.float64(difference) / se)
        pvalue = float(2 * stdtr(freedom, -abs(statistic)))
        ends = (difference - reach, difference + reach)
        return cls(metric, float(a), float(b), difference, ends, float(se), statistic, pvalue, method)

    def figures(self) -> dict[str, Any]:
        return {
            "difference": self.difference,
            "ci_low": self.ci[0],
            "ci_high": self.ci[1],
            "statistic": self.statistic,
            "pvalue": self.pvalue,
            "method": self.method,
        }

    def to_dict(self) -> dict[str, Any]:
        return {"metric": self.metric, "a": self.a, "b": self.b, **self.figures()}

    def columns(self) -> dict[str, Any]:
        return {name: [value] for name, value in self.to_dict().items()}

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the difference with its interval."""
        return _draw({("a", "b"): self}, [self.pvalue], ax)


class ModelComparison(Tabular):
    """Tests between several models, with a row for each pair.

    Attributes:
        scores: each model's score, by name.
        comparisons: a `Comparison` for each pair of names. Its interval and p-value are for that pair alone.
        adjusted_pvalues: each pair's p-value after Holm's correction.
    """

    n_keys = 2

    def __init__(self, scores: dict[Any, float], comparisons: dict[tuple[Any, Any], Comparison]) -> None:
        self.scores, self.comparisons = scores, comparisons
        pvalues = np.array([found.pvalue for found in comparisons.values()])
        order, adjusted = np.argsort(pvalues), np.empty(len(pvalues))
        adjusted[order] = np.minimum(np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1)), 1)
        self.adjusted_pvalues = dict(zip(comparisons, adjusted.tolist(), strict=True))

    def __getitem__(self, pair: tuple[Any, Any]) -> Comparison:
        return self.comparisons[pair]

    def columns(self) -> dict[str, Any]:
        rows = [
            {
                "a": a,
                "b": b,
                "score_a": found.a,
                "score_b": found.b,
                **found.figures(),
                "pvalue_holm": self.adjusted_pvalues[a, b],
            }
            for (a, b), found in self.comparisons.items()
        ]
        return {name: [row[name] for row in rows] for name in rows[0]}

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each difference with its interval and adjusted p-value."""
        return _draw(self.comparisons, list(self.adjusted_pvalues.values()), ax)


def _draw(comparisons: dict[tuple[Any, Any], Comparison], pvalues: list[float], ax: Any) -> Any:
    found = list(comparisons.values())
    ends = list(zip(*(each.ci for each in found), strict=True))
    names = [f"{a} − {b}" for a, b in comparisons]
    ax = charts.points(
        names, [each.difference for each in found], ends, f"difference in {found[0].metric}", ax
    )
    ax.axvline(0, color="0.4", linewidth=1)
    for place, pvalue in enumerate(pvalues):
        shown = "p < 0.0001" if pvalue < 1e-4 else f"p = {pvalue:.2g}"
        ax.text(1.02, place, shown, transform=ax.get_yaxis_transform(), va="center")
    return ax
