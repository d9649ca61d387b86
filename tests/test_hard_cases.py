"""Inputs on which metric libraries are known to go wrong."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy import float16 as f16, float32 as f32, uint8 as u8
from pytest import approx

import fastmetrics as fm


def d(rank):
    return 1 / math.log2(rank + 1)


def test_counts_are_not_kept_in_the_scores_dtype():
    y, s = np.tile([0, 1, 1], 33000), f16(np.tile([0.25, 0.75, 0.25], 33000))
    assert fm.roc_auc_score(y, s) == 0.75
    assert fm.average_precision_score(y, s) == approx(5 / 6, rel=1e-14)
    assert fm.confusion_matrix_at_thresholds(y, s)[3].tolist() == [33000, 66000]


def test_float32_is_summed_in_float64():
    t = np.tile(f32([[1000, 1000], [1002, 1002]]), (500000, 1))
    assert fm.r2_score(t, t + 0.5) == approx(0.75, rel=1e-13)


@pytest.mark.parametrize("weight", [None, [0.1, 0.7, 0.3]])
def test_constant_target(weight):
    assert fm.r2_score([0.1] * 3, [0.2] * 3, sample_weight=weight) == 0
    assert fm.r2_score([0.1] * 3, [0.1] * 3, sample_weight=weight) == 1


def test_constant_target_behind_a_row_of_no_weight():
    assert fm.r2_score([1e6, 0.1, 0.1, 0.1], [0.2] * 4, sample_weight=[0, 0.3, 0.7, 0.11]) == 0


def test_large_offset():
    true, pred = 1e9 + np.array([0, 1, 2, 3]), 1e9 + np.array([0, 1, 2, 4])
    stream = fm.Evaluator("r2")
    for t, p in zip(true, pred, strict=True):
        stream.update([t], y_pred=[p])
    assert fm.r2_score(true, pred) == approx(0.8, rel=1e-14)
    assert stream.result()["r2"] == approx(0.8, rel=1e-14)


def test_unsigned_values():
    assert fm.max_error(u8([10, 200]), u8([30, 100])) == 100
    assert fm.ndcg_score([[3, 0, 1]], u8([[0, 1, 2]])) == approx((1 + 3 * d(3)) / (3 + d(2)))


def test_integers_do_not_pass_through_floats():
    a, b = [2**53, 2**53 + 1, 5], [2**53 + 1, 2**53, 5]
    assert fm.accuracy_score(pd.Series(a, dtype="Int64"), pd.Series(b, dtype="Int64")) == 1 / 3
    assert fm.accuracy_score(np.array(a, np.uint64), np.array(b)) == 1 / 3
    assert fm.accuracy_score([2**70, 2**70 + 1, -1], [2**70, 2**70, -1]) == 2 / 3
    assert fm.accuracy_score(np.array([2**64 - 1, 1], np.uint64), [-1, 1]) == 0.5
    for dtype, base in ((np.int64, 2**62), (np.uint64, 2**63 - 1)):
        scores = np.array([base, base + 1], dtype)
        assert fm.roc_auc_score([0, 1], scores) == 1
        assert fm.ndcg_score([[0, 1]], scores[None]) == 1
        assert fm.precision_recall_curve([0, 1], scores)[2].tolist() == scores.tolist()


def test_many_classes_need_no_square_table():
    y = np.arange(100000)
    assert fm.matthews_corrcoef(y, y) == approx(1)
    assert fm.balanced_accuracy_score(y, y) == 1
    for weights in (None, "linear", "quadratic"):
        assert fm.cohen_kappa_score(y, y, weights=weights) == 1
    with pytest.raises(ValueError, match="100,000 labels"):
        fm.confusion_matrix(y, y)


def test_integer_weights_do_not_overflow():
    y, p = [0, 0, 1, 1], [0, 1, 0, 1]
    assert fm.matthews_corrcoef(y, p, sample_weight=np.array([9, 1, 1, 9]) * 10**9) == approx(0.8)
    assert fm.confusion_matrix(y, p, sample_weight=[2**60 + 1, 1, 1, 1])[0, 0] == 2**60 + 1
    huge = np.full(4, 2**63 - 1)
    assert fm.accuracy_score(y, p, sample_weight=huge) == 0.5
    with pytest.raises(OverflowError):
        fm.confusion_matrix(y, y, sample_weight=huge)


def test_ties_in_auc():
    assert fm.roc_auc_score([0, 1, 0, 1], [0.0, -0.0, 0.0, -0.0]) == 0.5
    assert fm.roc_auc_score([0, 1, 0, 1, 1], [1, 1, 0, 0, 1]) == approx(7 / 12)


def test_nan_score():
    with pytest.raises(ValueError, match="y_score contains NaN at row 1"):
        fm.roc_auc_score([0, 1, 0, 1], [0.1, np.nan, 0.5, 0.7])


def test_labels_other_than_0_and_1():
    assert fm.roc_auc_score([1, 1, 2, 2], [0.1, 0.4, 0.35, 0.8]) == 0.75


def test_clipping_follows_the_dtype():
    assert fm.log_loss([0, 1], f32([1, 1])) == approx(7.9712, abs=5e-5)
    assert fm.log_loss([0, 1], [1.0, 1.0]) == approx(18.0218, abs=5e-5)


def test_zero_weight_leaves_no_threshold():
    curve = fm.precision_recall_curve([0, 1, 0, 1], [0.9, 0.7, 0.4, 0.2], sample_weight=[0, 1, 1, 1])
    assert curve[2].tolist() == [0.2, 0.4, 0.7]


def test_label_containers():
    a, b = ["x", "y", "y"], ["x", "x", "y"]
    text = np.dtypes.StringDType()
    assert fm.accuracy_score(np.array(a, text), np.array(b, text)) == 2 / 3
    assert fm.accuracy_score(np.array([0, 1, 1], object), np.array([0, 0, 1], object)) == 2 / 3


def test_the_whole_input_fixes_kappas_distances():
    kappa = fm.metric("cohen_kappa", weights="quadratic")
    scores = fm.score_folds(
        kappa, [1, 2, 5, 5, 3, 4], y_pred=[2, 1, 5, 2, 3, 4], folds=[0, 0, 0, 0, 1, 1]
    ).scores
    assert scores["cohen_kappa"] == approx([13 / 24, 1])


def test_a_perfect_fold_scores_one():
    y = [0, 1, 1, 2]
    assert fm.score_folds("f1_macro", y, y_pred=y, folds=[0, 0, 1, 1]).scores["f1_macro"].tolist() == [1, 1]


def test_row_order_does_not_break_ties():
    assert fm.grouped_ndcg_score([1, 0, 0, 0], [5] * 4, query=[0] * 4) == approx(0.64040, abs=5e-6)


def test_ragged_and_one_item_queries():
    assert fm.grouped_ndcg_score([2, 0, 1, 0], [0.3, 0.3, 0.2, 0.1], query=[7, 9, 9, 9]) == approx(
        (1 + d(2)) / 2
    )


def test_scores_are_not_narrowed():
    assert fm.grouped_ndcg_score([0, 1], [0.5, 0.5 + 1e-9], query=[0, 0], k=1) == 1


def test_hinge_loss_of_one_class():
    assert fm.hinge_loss([1, 1], [2.0, 3.0]) == 0
    assert fm.hinge_loss([0, 0], [-2.0, -3.0]) == 0
