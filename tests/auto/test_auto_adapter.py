import numpy as np
import pytest
from hospitals import choice
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits, load_wine, make_circles
from sklearn.linear_model import LogisticRegression
from synthetic import blobs

from unshift import AutoAdapter, NearestNeighbor


def halves(X, y, seed=0):
    source, target = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
    return X[source], y[source], X[target], y[target]


@pytest.mark.parametrize("seed", range(3))
def test_it_undoes_a_shift_that_breaks_the_source_model(seed):
    Xs, ys, Xt, yt = blobs(n_rows=300, n_classes=6, noise=1.5, shift=2.5, seed=seed)
    model = AutoAdapter().adapt(Xs, ys, Xt)
    assert choice(model, "adaptation") == "adapt" and all(item["reason"] for item in model.choices_)
    assert model.score(Xt, yt) > max(0.9, LogisticRegression().fit(Xs, ys).score(Xt, yt) + 0.1)


@pytest.mark.parametrize("load", [load_wine, load_digits])
@pytest.mark.parametrize("seed", range(3))
def test_it_stays_with_the_source_model_on_a_random_split(load, seed):
    Xs, ys, Xt, yt = halves(*load(return_X_y=True), seed)
    model = AutoAdapter().adapt(Xs, ys, Xt)
    assert choice(model, "adaptation") == "none" and choice(model, "labeler").startswith("source only")
    assert model.score(Xt, yt) > 0.93


def test_it_does_not_adapt_on_labels_that_are_noise_or_on_a_few_rows():
    Xs, ys, Xt, _ = blobs(n_rows=1500, n_columns=5, shift=3)
    assert (
        choice(AutoAdapter().adapt(Xs, np.random.default_rng(0).permutation(ys), Xt), "adaptation") == "none"
    )
    assert choice(AutoAdapter().adapt(Xs, ys, Xt[:5]), "adaptation") == "none"


def test_many_classes_of_a_few_rows_learn_from_each_other_which_directions_matter():
    Xs, ys, Xt, yt = blobs(n_rows=1200, n_columns=12, n_classes=200, noise=0.45)
    irrelevant = 0.45 * np.random.default_rng(0).normal(size=(2, 1200, 240))
    Xs, Xt = np.c_[Xs, irrelevant[0]], np.c_[Xt, irrelevant[1]]
    assert AutoAdapter().adapt(Xs, ys, Xt).score(Xt, yt) > 0.8


def test_it_propagates_labels_where_class_means_say_nothing():
    Xs, ys, Xt, yt = halves(*make_circles(600, noise=0.06, factor=0.5, random_state=0))
    model = AutoAdapter().adapt(Xs, ys, Xt + 0.7)
    assert "propagation" in choice(model, "labeler") and model.score(Xt + 0.7, yt) > 0.95


def test_missing_classes_get_no_share():
    Xs, ys, Xt, yt = blobs(n_rows=600, n_columns=100, n_classes=10, noise=1.5, shift=0.8)
    model = AutoAdapter().adapt(Xs, ys, Xt[yt < 3])
    assert model.target_shares_ == pytest.approx([1 / 3] * 3 + [0] * 7, abs=0.02)
    assert model.score(Xt[yt < 3], yt[yt < 3]) > 0.97


@pytest.mark.parametrize("shift", [0, 1.5])
@pytest.mark.parametrize("unknown", [None, np.nan])
def test_given_target_labels_are_kept_even_against_the_features(shift, unknown):
    Xs, ys, Xt, yt = blobs(shift=shift)
    names, given = np.array(["a", "b", "c"]), [unknown] * len(yt)
    given[4] = str(names[(yt[4] + 1) % 3])
    model = AutoAdapter().adapt(Xs, names[ys], Xt, y_target=given)
    assert model.target_labels_[4] == given[4] and model.score(Xt, names[yt]) > 0.95
    assert_array_equal(model.target_labels_, model.predict(Xt))


def test_a_few_target_labels_help_where_each_class_moved_on_its_own():
    Xs, ys, Xt, yt = blobs(n_rows=400, n_classes=8, noise=1.0)
    Xt = Xt + 5 * np.random.default_rng(1).normal(size=(8, 40))[yt]
    given = np.full(400, np.nan)
    for label in range(8):
        given[np.flatnonzero(yt == label)[:3]] = label
    rest = np.isnan(given)
    without, with_labels = (
        AutoAdapter().adapt(Xs, ys, Xt, y).score(Xt[rest], yt[rest]) for y in (None, given)
    )
    assert with_labels > without + 0.1


def test_several_sources_are_each_mapped_as_their_own():
    Xs, ys, Xt, yt = blobs(n_rows=300, n_columns=20, noise=1.0, shift=2)
    site = np.arange(300) % 2
    Xs = Xs + 2 * np.random.default_rng(1).normal(size=(2, 20))[site]
    model = AutoAdapter().adapt(Xs, ys, Xt, source_domain=np.array(["north", "south"])[site])
    Z = model.transform(Xs, sample_domain=site + 1)
    assert np.linalg.norm(Z[site == 0].mean(axis=0) - Z[site == 1].mean(axis=0)) < 0.15
    assert model.score(Xt, yt) > max(0.95, NearestNeighbor().adapt(Xs, ys, Xt).score(Xt, yt))


@pytest.mark.parametrize("noise", [1.0, 2.5, 4.0])
@pytest.mark.parametrize("shift", [0, 1])
@pytest.mark.slow(keep="^0-1\\.0$")
def test_confidence_follows_accuracy_on_fitted_and_on_new_rows(noise, shift):
    Xs, ys, Xt, yt = blobs(n_rows=1200, n_classes=5, noise=noise, shift=shift)
    model = AutoAdapter().adapt(Xs, ys, Xt[:600])
    for rows in (slice(600), slice(600, None)):
        assert model.predict_proba(Xt[rows]).max(axis=1).mean() == pytest.approx(
            model.score(Xt[rows], yt[rows]), abs=0.15
        )
    assert model.score(Xt[600:], yt[600:]) > model.score(Xt[:600], yt[:600]) - 0.07
