"""The default regressor on replicates, slips and placeholders."""

import numpy as np
import pytest
from quantities import rmse
from sklearn.datasets import load_diabetes, load_iris

from unshift import AutoAdapterRegressor, diagnose
from unshift.core.outliers import gross_values
from unshift.estimator.labels import label_kind

RNG = np.random.default_rng(0)
X = RNG.normal(size=(700, 4))
Y = 50 + X @ [10, 5, 0, 0] + RNG.normal(size=700)
XS, YS, XT, YT = X[:400], Y[:400], X[400:], Y[400:]
GIVEN = np.where(np.arange(300) < 30, YT, np.nan)
PATIENTS, PROGRESS = load_diabetes(return_X_y=True, scaled=False)


def test_replicates_do_not_vouch_for_each_other():
    source = np.repeat(PATIENTS[:250], 3, axis=0) * np.random.default_rng(0).normal(1, 0.002, (750, 10))
    labels = np.repeat(PROGRESS[:250], 3)
    model = AutoAdapterRegressor().adapt(source, labels, PATIENTS[250:])
    low, high = diagnose(model, source, labels, PATIENTS[250:]).rmse_interval
    assert low < rmse(model.target_predictions_, PROGRESS[250:]) < high


@pytest.mark.parametrize("in_source", [True, False])
def test_a_slipped_digit_is_named_and_not_learnt(in_source):
    labels, given = YS.copy(), GIVEN.copy()
    (slipped := labels if in_source else given)[0] *= 10
    model = AutoAdapterRegressor().adapt(XS, labels, XT, given)
    assert rmse(model.target_predictions_[30:], YT[30:]) < 1.4
    assert f"{slipped[0]:g}" in model.choices_[-1]["reason"]


def test_a_long_tail_is_no_slip():
    draws = np.random.default_rng(0).lognormal(size=(50, 1000))
    assert not any(gross_values(values).any() for values in draws)


def test_minus_one_marks_an_unknown_label_unless_it_could_be_a_value():
    masked = np.nan_to_num(GIVEN, nan=-1)
    found, expected = (AutoAdapterRegressor().adapt(XS, YS, XT, labels) for labels in (masked, GIVEN))
    np.testing.assert_array_equal(found.target_predictions_, expected.target_predictions_)
    with pytest.raises(ValueError, match="Mark unknown labels with NaN"):
        AutoAdapterRegressor().adapt(XS, YS - 50, XT, masked)


def test_one_column_in_another_unit_is_recalibrated():
    target = PATIENTS[250:] * np.where(np.arange(10) == 2, 10, 1)
    model = AutoAdapterRegressor().adapt(PATIENTS[:250], PROGRESS[:250], target)
    assert rmse(model.target_predictions_, PROGRESS[250:]) < 60


def test_a_doubtful_decision_to_adapt_widens_the_estimate():
    flowers, species = load_iris(return_X_y=True)
    source, target = flowers[species == 1], flowers[species == 0]
    model = AutoAdapterRegressor().adapt(source[:, [0, 1, 3]], source[:, 2], target[:, [0, 1, 3]])
    found = diagnose(model, source[:, [0, 1, 3]], source[:, 2], target[:, [0, 1, 3]])
    assert found.rmse > 2 * found.source_rmse and found.verdict == "poor" and found.n_disputed == 50


def test_codes_with_rare_classes_are_no_quantity():
    counts = np.maximum(2, 60 // np.arange(1, 101) ** 0.8).astype(int)
    assert label_kind(np.arange(100) * 3 + 7, counts) == "classes"
    assert label_kind(np.arange(100) * 3 + 7, np.random.default_rng(0).permutation(counts)) == "doubtful"
    assert label_kind(np.arange(10, 30), np.full(20, 30)) == "classes"
