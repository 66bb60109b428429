"""Some target labels choose between the candidates, and correct the class shares."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier
from synthetic import assert_gradient

import unshift
from unshift import AutoAdapter
from unshift.auto import fit
from unshift.auto.target_labels import pooling_loss


def overlapping(n_rows, share, offset=0.0, gap=2.0, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < share).astype(int)
    return rng.normal(size=(n_rows, 3)) + np.outer(gap * y + offset, [1, 0, 0]), y


XS, YS = overlapping(6000, 0.5)


def fitted(Xt, yt, rows=slice(60), **options):
    given = pd.Series(np.nan, range(len(yt)))
    given.iloc[rows] = yt[rows]
    model = AutoAdapter(**options).adapt(XS, YS, Xt, given)
    return model, np.mean((model.target_labels_ == yt)[given.isna()])


def choice(model, decision):
    return next(item for item in model.choices_ if item["decision"] == decision)


def test_the_loss_has_its_gradient():
    rng = np.random.default_rng(0)
    logs, y, at = rng.normal(size=(3, 20, 4)), rng.integers(4, size=20), rng.normal(size=7)
    assert_gradient(lambda x: pooling_loss(x, logs, y)[0], at, pooling_loss(at, logs, y)[1])


@pytest.mark.slow
def test_labels_tell_an_offset_from_other_shares(monkeypatch, tmp_path):
    Xt, yt = overlapping(1500, 0.5, offset=2, seed=1)
    model, accuracy = fitted(Xt, yt)
    assert accuracy > 0.8
    assert model.target_shares_[1] == pytest.approx(0.5, abs=0.1)
    assert "recalibrated columns" in choice(model, "target labels")["choice"]
    unshift.save(model, tmp_path / "model")
    np.testing.assert_allclose(unshift.load(tmp_path / "model").predict_proba(Xt), model.target_proba_)
    monkeypatch.setattr(fit, "FEWEST_LABELS", np.inf)
    assert fitted(Xt, yt)[1] < accuracy - 0.03


@pytest.mark.slow
def test_labels_correct_the_shares_and_respect_a_stated_shift(monkeypatch):
    Xt, yt = overlapping(1500, 0.9, seed=1)
    model, accuracy = fitted(Xt, yt, shift="population")
    assert model.target_shares_[1] == pytest.approx(0.9, abs=0.06)
    assert choice(model, "target labels")["choice"] == "the source-only model (100%)"
    monkeypatch.setattr(fit, "FEWEST_LABELS", np.inf)
    assert fitted(Xt, yt, shift="population")[1] < accuracy - 0.02


@pytest.mark.parametrize("counts", [(30, 30), (28, 32), (12, 40)])
@pytest.mark.slow(keep="^counts0$")
def test_labels_that_were_picked_by_class_do_not_set_the_shares(counts):
    Xt, yt = overlapping(1500, 0.1, seed=1)
    rows = np.concatenate([np.flatnonzero(yt == label)[:count] for label, count in enumerate(counts)])
    model = fitted(Xt, yt, rows)[0]
    assert "do not look like a random sample" in choice(model, "target labels")["reason"]
    assert not model.model_.model.offsets.any()


@pytest.mark.slow
def test_the_cross_validated_score_is_that_of_unseen_rows():
    Xt, yt = overlapping(1500, 0.5, seed=1)
    model, accuracy = fitted(Xt, yt, slice(400))
    assert model.evidence_["labels_checked"] == 400
    assert model.evidence_["labels_right"] / 400 == pytest.approx(accuracy, abs=0.05)


def test_copies_of_a_labelled_row_do_not_vouch_for_it():
    Xt, coin = overlapping(700, 0.5, seed=1)[0], np.random.default_rng(2).integers(2, size=700)
    rows = np.append(np.tile(np.arange(100), 4), np.arange(100, 700))
    found = fitted(Xt[rows], coin[rows], slice(400), classifier=KNeighborsClassifier(1), max_rows=300)[
        0
    ].evidence_
    assert found["labels_checked"] == 100
    assert found["labels_right"] < 65
