import io

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.naive_bayes import GaussianNB

import fastmetrics as fm

matplotlib.use("agg")
RNG = np.random.default_rng(0)
Y = (RNG.random(300_000) < 0.2).astype(int)
P, Q = 1 / (1 + np.exp(2 - 1.5 * Y - RNG.normal(size=(2, len(Y))) * [[1], [1.02]]))
X, NAMES = np.stack([P, Q], axis=1)[:600], np.array(["$5 to $\\bad", "_hidden", "plain"])
GROUP = NAMES[np.arange(len(Y)) % 3]
PICTURES = {
    "roc": lambda: fm.plot.roc(Y, Q, label=NAMES[0], ax=fm.plot.roc(Y, P, label=NAMES[1])),
    "precision_recall": lambda: fm.plot.precision_recall(Y, P),
    "calibration": lambda: fm.plot.calibration(Y, P),
    "confusion": lambda: fm.plot.confusion_matrix(GROUP, np.where(P > 0.3, np.roll(GROUP, 1), GROUP)),
    "metrics": lambda: fm.evaluate(["roc_auc", "log_loss"], Y, y_score=P, ci=0.95).plot(),
    "groups": lambda: fm.evaluate(["roc_auc", "log_loss"], Y, y_score=P, by=GROUP, ci=0.95).plot()[0],
    "many_groups": lambda: fm.evaluate("roc_auc", Y, y_score=P, by=np.arange(len(Y)) % 300, ci=0.95).plot(),
    "folds": lambda: fm.score_folds("roc_auc", Y, y_score=P, folds=GROUP).plot(),
    "validation": lambda: fm.cross_validate(GaussianNB(), X, Y[:600], scoring=["f1", "roc_auc"]).plot()[0],
    "comparison": lambda: fm.compare("roc_auc", Y, P, Q).plot(),
    "models": lambda: fm.compare_models(
        "roc_auc", Y, dict(zip(NAMES, (P, Q, P**0.5 + Q / 50), strict=True))
    ).plot(),
    "learning": lambda: fm.learning_curve(GaussianNB(), X, Y[:600], scoring="roc_auc").plot(),
    "parameter": lambda: fm.validation_curve(
        GaussianNB(), X, Y[:600], param_name="var_smoothing", param_range=[1e-3, 0.1, 1, 10]
    ).plot(),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("name", PICTURES)
def test_pictures_render_whatever_the_names(name):
    ax = PICTURES[name]()
    ax.figure.savefig(io.BytesIO(), format="png")
    assert ax.has_data() and ax.get_xlabel()


@pytest.mark.parametrize("scores", [P, P.round(1), P.round(4)])
def test_a_thinned_curve_stays_close_to_the_whole_one(scores):
    x, y = fm.plot.roc(Y, scores).lines[-1].get_data()
    fpr, tpr, _ = fm.roc_curve(Y, scores, drop_intermediate=False)
    assert len(x) < 4500
    assert_allclose(np.interp(fpr + tpr, x + y, y), tpr, atol=5e-4)
