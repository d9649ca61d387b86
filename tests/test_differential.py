"""Random calls of every shared function, in random containers and dtypes, against scikit-learn.

The values are small and exact in every dtype, and scikit-learn gets them as float64 and int64, where it
is right. `FASTMETRICS_CALLS` sets how many calls are made.
"""

import inspect
import os

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
import sklearn.metrics as sk
from numpy.testing import assert_allclose

import fastmetrics as fm
from tests.test_against_references import outcome

pytestmark = [
    pytest.mark.kernels,
    pytest.mark.skipif(sklearn.__version__.startswith("1.9"), reason="the reference is scikit-learn 1.10"),
]
FAMILIES = {
    "labels": "accuracy_score balanced_accuracy_score cohen_kappa_score confusion_matrix f1_score "
    "fbeta_score "
    "hamming_loss jaccard_score matthews_corrcoef multilabel_confusion_matrix precision_score recall_score "
    "zero_one_loss adjusted_rand_score rand_score fowlkes_mallows_score mutual_info_score v_measure_score "
    "homogeneity_score completeness_score normalized_mutual_info_score",
    "binary": "roc_auc_score average_precision_score roc_curve precision_recall_curve det_curve log_loss "
    "brier_score_loss hinge_loss d2_log_loss_score d2_brier_score confusion_matrix_at_thresholds",
    "classes": "roc_auc_score average_precision_score log_loss brier_score_loss hinge_loss "
    "top_k_accuracy_score",
    "multilabel": "f1_score jaccard_score hamming_loss accuracy_score multilabel_confusion_matrix",
    "label scores": "roc_auc_score average_precision_score coverage_error label_ranking_loss ndcg_score "
    "dcg_score "
    "label_ranking_average_precision_score",
    "values": "mean_squared_error mean_absolute_error median_absolute_error r2_score "
    "explained_variance_score "
    "max_error mean_pinball_loss mean_absolute_percentage_error mean_squared_log_error mean_tweedie_deviance "
    "root_mean_squared_error d2_pinball_score d2_absolute_error_score d2_tweedie_score",
}
CALLS = [(family, name) for family, names in FAMILIES.items() for name in names.split()]
N_CALLS = int(os.environ.get("FASTMETRICS_CALLS", "1500"))
OPTIONS = {
    "beta": [0.5, 2],
    "alpha": [0.25, 0.5],
    "power": [0, 1, 1.5, 2],
    "k": [1, 2],
    "drop_intermediate": [True, False],
}


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def draw(rng, family, n):
    if family == "labels":
        names = pick(rng, [np.arange(2), np.arange(5), np.array([-100, 3, 100]), np.array(["b", "a", "ab"])])
        return names[rng.integers(0, len(names), (2, n))]
    if family == "values":
        true, pred = rng.integers(1, 40, (2, n)) / 4
        true[:2] = 11, 12
        return true, pred
    shape = (n,) if family == "binary" else (n, 3)
    true, scores = rng.integers(0, 2, shape), rng.integers(1, 16, shape) / 16
    true[0], true[1] = 0, 1
    if family == "classes":
        return np.append([0, 1, 2], rng.integers(0, 3, n - 3)), (1 + rng.multinomial(13, [1 / 3] * 3, n)) / 16
    return true, (scores > 0.5) * 1 if family == "multilabel" else scores


def disguised(rng, column):
    """The same values in another dtype, layout or container."""
    dtypes = {"i": ["i1", "i2", ">i4", "i8", "f8"], "f": ["f4", ">f8", "f8"], "U": ["U", "O", "T"]}[
        column.dtype.kind
    ]
    other = column.astype(pick(rng, dtypes))
    ways = [
        lambda: other,
        column.tolist,
        lambda: np.repeat(other, 2, axis=0)[::2],
        lambda: np.asfortranarray(other),
    ]
    if column.ndim == 1:
        ways += [
            lambda: pd.Series(column),
            lambda: pl.Series(column),
            lambda: pa.chunked_array([column[:2], column[2:]]),
        ]
        ways += [lambda: pd.Categorical(column), lambda: pd.Series(column).convert_dtypes()]
    return pick(rng, ways)()


@pytest.mark.parametrize(("family", "name"), CALLS)
def test_random_calls(family, name):
    parameters = inspect.signature(getattr(fm, name)).parameters
    for seed in range(-(-N_CALLS // len(CALLS))):
        rng = np.random.default_rng([seed, CALLS.index((family, name))])
        n = int(
            pick(
                rng,
                [4, 5, 9, 17, 40, 130] * (3 if family == "label scores" else 1)
                + [2500, 5000][: 2 * (family != "label scores")],
            )
        )
        columns = draw(rng, family, n)
        options = {option: pick(rng, values) for option, values in OPTIONS.items() if option in parameters}
        if "average" in parameters:
            options["average"] = pick(rng, ["macro", "micro", "weighted", None])
        if "multi_class" in parameters:
            options["multi_class"] = "ovr"
        if "sample_weight" in parameters and rng.random() < 0.5:
            options["sample_weight"] = np.append([1, 1, 1], rng.integers(0, 5, n - 3) / 2)
        theirs = outcome(getattr(sk, name), *columns, **options)[0]
        ours = outcome(getattr(fm, name), *(disguised(rng, column) for column in columns), **options)[0]
        if isinstance(theirs, type) or isinstance(ours, type):
            assert ours is theirs, (seed, options)
            continue
        for a, b in zip(*((x if isinstance(x, tuple) else (x,)) for x in (ours, theirs)), strict=True):
            assert_allclose(a, b, rtol=1e-10, atol=1e-12, err_msg=f"seed {seed}")
