"""Several targets, each aligned on its own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import blobs

import unshift
from unshift import AutoAdapter, diagnose, stack_domains

XS, YS, XT, YT = blobs(n_rows=600, n_columns=8, n_classes=5, shift=0, noise=0.5)
SITE = np.arange(600) % 3
XT = XT + np.array([[1.5], [1.5], [0]])[SITE] * np.random.default_rng(3).normal(size=(3, 8))[SITE]
NAMES = np.array(["east", "north", "west"])[SITE]


@pytest.fixture(scope="module")
def model():
    return AutoAdapter().adapt(XS, YS, XT, target_domain=NAMES)


def test_each_target_gets_what_a_fit_of_its_own_gives(model):
    for site in range(3):
        own = AutoAdapter().adapt(XS, YS, XT[site == SITE])
        assert_allclose(model.target_proba_[site == SITE], own.target_proba_, atol=1e-9)
    actions = {item["target"]: item["choice"] for item in model.choices_ if item["decision"] == "adaptation"}
    assert actions == {"east": "adapt", "north": "adapt", "west": "none"}
    assert np.mean(model.target_labels_ == YT) > AutoAdapter().adapt(XS, YS, XT).score(XT, YT) + 0.05


def test_negative_ids_name_the_targets_in_fit(model):
    X, y, domain = stack_domains(XS, YS, XT, target_domain=NAMES)
    assert_array_equal(domain[600:], -1 - SITE)
    assert_array_equal(AutoAdapter().fit(X, y, domain).target_proba_, model.target_proba_)


def test_new_rows_go_to_their_targets_model_or_else_to_the_pooled_one(model, tmp_path):
    unshift.save(model, tmp_path / "model")
    loaded = unshift.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(XT, target_domain=NAMES), model.target_proba_)
    assert_array_equal(loaded.predict(XT, sample_domain=-1 - SITE), model.target_labels_)
    assert_array_equal(loaded.predict(XT[1::3], target_domain="north"), model.target_labels_[1::3])
    pooled = AutoAdapter().adapt(XS, YS, XT).target_proba_
    for unknown in (None, -9):
        assert_allclose(loaded.predict_proba(XT, unknown), pooled, atol=1e-9)
    with pytest.warns(UserWarning, match="none of the targets"):
        assert_allclose(loaded.predict_proba(XT, target_domain="south"), pooled, atol=1e-9)


@pytest.mark.parametrize(
    "names", [SITE.astype("M8[D]"), pd.to_datetime(SITE), np.float32(SITE / 7), SITE + 2020]
)
def test_targets_may_be_named_by_dates_or_numbers(names, model):
    named = AutoAdapter().adapt(XS, YS, XT, target_domain=names)
    assert named.score(XT, YT, target_domain=names) == np.mean(model.target_labels_ == YT)


def test_the_targets_features_share_one_space(model):
    source, aligned, pooled = model.transform(XS, 1), model.transform(XT, -1 - SITE), model.transform(XT)
    gaps = [np.linalg.norm(Z[SITE == 0].mean(axis=0) - source.mean(axis=0)) for Z in (aligned, pooled)]
    assert gaps[0] < gaps[1] / 3


def test_class_shares_are_those_of_all_targets_together():
    Xs, ys, Xt, yt = blobs(n_rows=300, n_columns=6, n_classes=2, shift=0)
    site = np.where(np.arange(300) % 10, yt, 1 - yt)
    model = AutoAdapter(class_shares={0: 0.5, 1: 0.5}).adapt(Xs, ys, Xt, target_domain=site)
    assert np.mean(model.target_labels_ == yt) > 0.97 and model.target_shares_[0] == pytest.approx(
        0.5, abs=1e-3
    )


def test_the_diagnosis_is_of_each_targets_own_labels(model):
    found = diagnose(model, XS, YS, XT)
    assert found.accuracy == pytest.approx(np.mean(model.target_labels_ == YT), abs=0.04)
    assert diagnose(model, XS, YS, XT[::-1], target_domain=NAMES[::-1]).accuracy == pytest.approx(
        found.accuracy
    )


def test_a_wrong_target_domain_is_named():
    with pytest.raises(ValueError, match="target_domain has 2 labels for 600 rows"):
        AutoAdapter().adapt(XS, YS, XT, target_domain=["a", "b"])
    with pytest.raises(ValueError, match="target_domain is missing at row 0"):
        AutoAdapter().adapt(XS, YS, XT, target_domain=[None, *NAMES[1:]])
