"""Whether a model's error is mostly bias or mostly variance."""

from dataclasses import dataclass

from fastmetrics._inputs.options import number

_FINITE = number(above=True, below=True)
_ADVICE = {
    "bias": "Bias is larger: try a richer model, better features or less regularisation.",
    "variance": "Variance is larger: try more data, more regularisation or a simpler model.",
    "neither": "Neither is larger.",
}


@dataclass(frozen=True)
class Diagnosis:
    """`larger` is `"bias"`, `"variance"` or `"neither"`."""

    avoidable_bias: float
    variance: float
    larger: str

    def __str__(self) -> str:
        return (
            f"Avoidable bias {self.avoidable_bias:.4g}, variance {self.variance:.4g}. {_ADVICE[self.larger]}"
        )


def diagnose(train_error: float, valid_error: float, best_error: float = 0.0) -> Diagnosis:
    """Split the validation error above `best_error`, the least that any model could reach.

    Avoidable bias is the training error less the best; variance is the validation error less the
    training error.
    """
    for name, error in (
        ("train_error", train_error),
        ("valid_error", valid_error),
        ("best_error", best_error),
    ):
        _FINITE(name, error)
    bias, variance = float(train_error - best_error), float(valid_error - train_error)
    level = abs(bias - variance) <= 1e-12 * abs(valid_error) or max(bias, variance) <= 0
    return Diagnosis(bias, variance, "neither" if level else "bias" if bias > variance else "variance")
