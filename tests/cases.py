"""Random input for every registered metric, in each form that it takes."""

import numpy as np

import fastmetrics as fm
from fastmetrics.metrics.catalog import REGISTRY

REQUIRED_OPTIONS = {"beta": 0.5, "n_features": 2, "min_recall": 0.6, "min_precision": 0.6}
MULTICLASS_ONLY = ("_ovo", "_ovr")
MULTILABEL_ONLY = ("_samples", "coverage_error", "label_ranking")
ALSO_MULTILABEL = ("_macro", "_micro", "_weighted", "hamming_loss", "zero_one_loss")
ALSO_MATRIX = ("log_loss", "brier", "hinge", "top_k", "average_precision", "calibration", "entropy")
ONE_OUTPUT = ("max_error", "deviance", "tweedie")


def forms(name):
    definition = REGISTRY[name]
    options = {**definition.defaults}
    if definition.unit == "query":
        return ["queries"]
    if any(part in name for part in MULTILABEL_ONLY):
        return ["multilabel"]
    if definition.response == "text":
        return ["text"]
    if definition.response == "given":
        return ["real"]
    if definition.response == "value":
        return ["real"] if "multioutput" not in definition.option_names else ["real", "outputs"]
    if definition.response == "class":
        if definition.binary is not None and definition.binary(options):
            return ["binary"]
        return ["binary", "multiclass", *(["multilabel"] if name.endswith(ALSO_MULTILABEL) else [])]
    if any(part in name for part in MULTICLASS_ONLY):
        return ["multiclass"]
    if name in ("roc_auc", "average_precision"):
        return ["binary", "multilabel", *(["multiclass"] if name == "average_precision" else [])]
    return ["binary", "multiclass"] if any(part in name for part in ALSO_MATRIX) else ["binary"]


def spec(name):
    definition = REGISTRY[name]
    options = {o: REQUIRED_OPTIONS[o] for o in definition.option_names if o not in definition.defaults}
    if name == "meteor":
        options["synonyms"] = False
    if name.endswith("@k"):
        return fm.metric(name.replace("@k", "@3"), label=name)
    return fm.metric(name, label=name, **options)


ALL_CASES = [(name, form) for name in sorted(REGISTRY) for form in forms(name)]


def columns(form, n, seed=0, weighted=False):
    """Arguments for `evaluate`. Queries are runs of six rows, and weights are constant within them."""
    rng = np.random.default_rng(seed)
    given = {}
    if form in ("real", "outputs"):
        shape = (n,) if form == "real" else (n, 3)
        true = rng.gamma(3, size=shape).round(1) + 0.5
        given = {"y_true": true, "y_pred": true * rng.uniform(0.6, 1.5, shape)}
    elif form == "text":
        words = np.array(["the", "cat", "cats", "sat", "down", "."])[rng.integers(0, 6, (2, n, 9))]
        true, pred = (np.array([" ".join(row[: rng.integers(4, 10)]) for row in side]) for side in words)
        given = {"y_true": true, "y_pred": pred}
    elif form == "multiclass":
        true = rng.integers(0, 4, n)
        scores = rng.integers(1, 6, (n, 4)) + 2 * (true[:, None] == np.arange(4))
        names = np.array(["a", "b", "c", "d"])
        given = {
            "y_true": names[true],
            "y_pred": names[scores.argmax(1)],
            "y_score": scores / scores.sum(1, keepdims=True),
        }
    else:
        shape = (n, 4) if form == "multilabel" else (n,)
        true = rng.integers(0, 2, shape)
        scores = ((rng.random(shape) + 0.3 * true) / 1.4).round(2) + 0.01
        given = {"y_true": true, "y_pred": (scores > 0.5).astype(int), "y_score": scores}
        if form == "queries":
            given["query"] = np.arange(n) // 6 * 1001
    if weighted:
        given["sample_weight"] = (rng.integers(0, 9, n // 6 + 1) / 4)[np.arange(n) // 6]
    return given


def take(given, rows):
    return {name: column[rows] for name, column in given.items()}
