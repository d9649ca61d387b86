"""Published answers."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fastmetrics as fm


@pytest.fixture
def asah(public_data):
    return pd.read_csv(public_data / "asah" / "aSAH.csv")


@pytest.fixture
def lambdarank(public_data):
    return pd.read_csv(public_data / "lightgbm_rank" / "train_scored.csv")


def test_asah_auc(asah):
    assert fm.roc_auc_score(asah["outcome"], asah["wfns"]) == approx(0.823678861788618, rel=1e-14)


def test_lambdarank_ndcg(lambdarank):
    found = fm.grouped_ndcg_score(lambdarank["label"], lambdarank["score"], query=lambdarank["qid"], k=10)
    assert found == approx(0.8501640113630108, rel=1e-14)


def test_nist_norris_r2(public_data):
    y, x = np.loadtxt(public_data / "nist_strd" / "Norris.dat", skiprows=60).T
    assert fm.r2_score(y, np.polyval(np.polyfit(x, y, 1), x)) == approx(0.999993745883712, rel=1e-14)


@pytest.mark.parametrize("name", ["NumAcc3", "NumAcc4"])
def test_nist_spread(public_data, name):
    y = np.array((public_data / "nist_strd" / f"{name}.dat").read_text().split()[-1001:], float)
    # An error of 1 in every row makes R² equal to 1 - n / (the sum of squares about the mean).
    deviation = np.sqrt(len(y) / (1 - fm.r2_score(y, y + 1)) / (len(y) - 1))
    assert deviation == approx(0.1, rel=1e-8)


def test_asah_delong(asah):
    rows = {"data": asah, "pos_label": "Poor"}
    result = fm.evaluate("roc_auc", "outcome", y_score="wfns", ci=0.95, ci_method="delong", **rows)
    assert result.se["roc_auc"] ** 2 == approx(0.00146991470882363, rel=1e-12)
    found = fm.compare("roc_auc", "outcome", "wfns", "s100b", **rows)
    assert (found.statistic, found.pvalue) == approx((2.20898359144091, 0.0271757822291882), rel=1e-12)
