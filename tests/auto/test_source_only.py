"""The learner that does not adapt, the user's own in its place, and what the user knows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hospitals import choice, patients
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC
from synthetic import blobs

import unshift
from unshift import AutoAdapter
from unshift.auto import trees
from unshift.auto.trees import boosted_trees
from unshift.catalog import METHODS, make_method
from unshift.model.trees import Tree, Trees

WITH_CLASSIFIER = [name for name in METHODS if "classifier" in make_method(name).get_params()]


def plain(**params):
    return AutoAdapter(shift="population", **params)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_trees_as_arrays_answer_as_scikit_learns_do(n_classes):
    X, y = make_classification(1500, 8, n_informative=6, n_classes=n_classes, random_state=0)
    X = X.round(1).astype(np.float32)
    forest = RandomForestClassifier(20, random_state=0).fit(X[:500], y[:500])
    trees = [
        Tree(t.children_left, t.children_right, t.feature, t.threshold, scipy.sparse.csr_array(t.value[:, 0]))
        for t in (tree.tree_ for tree in forest)
    ]
    assert_allclose(Trees.of(trees, 40)(X) / 20, forest.predict_proba(X), atol=1e-6)
    boosting = HistGradientBoostingClassifier(max_iter=20).fit(X[:500], y[:500])
    margins = boosting.decision_function(X).reshape(len(X), -1)
    assert_allclose(boosted_trees(boosting)(X)[:, -margins.shape[1] :], margins, atol=1e-5)


def test_trees_find_an_interaction_even_when_every_row_recurs():
    X = np.random.default_rng(0).integers(2, size=(600, 2))
    y = X[:, 0] ^ X[:, 1]
    assert AutoAdapter().adapt(X[:300], y[:300], X[300:]).target_proba_[np.arange(300), y[300:]].min() > 0.9


def test_the_linear_model_counts_for_more_outside_the_sources_range():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    y = X[:, 0] * X[:, 1] + 0.3 * X[:, 2] > 0
    near, far = (plain().adapt(X[:1000], y[:1000], X[1000:] + offset).model_.rule for offset in (0, 5))
    assert near.weights[-1] > 0.9 and far.weights == pytest.approx((0.5, 0.5), abs=0.01)


def test_probabilities_of_a_rare_class_are_calibrated_and_rank_well():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 6))
    risk = 1 / (1 + np.exp(4 - X[:, 0] - X[:, 1] ** 2 / 2))
    y = rng.random(8000) < risk
    model = AutoAdapter().adapt(X[:4000], y[:4000], X[4000:])
    found = model.target_proba_[:, 1]
    assert roc_auc_score(y[4000:], found) > roc_auc_score(y[4000:], risk[4000:]) - 0.04
    assert_allclose(model.target_shares_, model.target_proba_.mean(axis=0))
    assert model.target_shares_[1] == pytest.approx(risk.mean(), abs=0.015)
    assert model.target_labels_.mean() < risk.mean() / 2


@pytest.mark.slow
def test_a_long_table_is_learnt_from_more_than_its_landmarks():
    X, y = make_classification(14_000, 10, n_informative=8, n_clusters_per_class=12, random_state=0)
    model = AutoAdapter(max_rows=300).adapt(X[:12_000], y[:12_000], X[12_000:])
    boosting = HistGradientBoostingClassifier(random_state=0).fit(X[:12_000], y[:12_000])
    assert "boosted trees" in choice(model, "labeler")
    assert model.score(X[12_000:], y[12_000:]) > boosting.score(X[12_000:], y[12_000:]) - 0.005


@pytest.mark.parametrize(
    ("n_classes", "n_columns", "name"), [(150, 20, "discriminant"), (3, 2000, "logistic")]
)
def test_many_classes_and_many_columns(n_classes, n_columns, name):
    Xs, ys, Xt, yt = blobs(n_rows=600, n_columns=n_columns, n_classes=n_classes, shift=0, noise=0.5)
    model = plain().adapt(Xs, ys, Xt)
    assert name in choice(model, "labeler") and model.score(Xt, yt) > 0.95


def test_the_users_classifier_takes_the_plain_learners_place(tmp_path):
    Xs, ys, Xt, _ = blobs(noise=3.0)
    own = LogisticRegression(C=0.01, tol=1e-10)
    model = plain(classifier=own).adapt(Xs, ys, Xt)
    assert choice(model, "labeler") == "source only: your LogisticRegression" and not hasattr(own, "coef_")
    assert_allclose(model.target_proba_, own.fit(Xs, ys).predict_proba(Xt), atol=1e-5)
    unshift.save(model, tmp_path / "model")
    assert_allclose(unshift.load(tmp_path / "model").predict_proba(Xt), model.target_proba_, atol=1e-6)


def test_a_classifier_that_scores_pairs_of_classes():
    Xs, ys, Xt, yt = blobs(shift=0)
    assert plain(classifier=SVC(decision_function_shape="ovo")).adapt(Xs, ys, Xt).score(Xt, yt) == 1


def test_a_classifier_that_needs_dense_rows_gets_them():
    frame, y = patients()
    frame["ward"] = [f"w{row % 90}" for row in range(len(y))]
    model = AutoAdapter(classifier=HistGradientBoostingClassifier(max_iter=20)).adapt(frame, y, frame[:100])
    assert model.score(frame, y) > 0.75


@pytest.mark.parametrize("name", WITH_CLASSIFIER)
@pytest.mark.parametrize("classes", [[1, 2, 3], ["a", "b", "c"]])
def test_a_classifier_sees_the_users_own_labels(name, classes):
    Xs, ys, Xt, _ = blobs(n_columns=5, noise=3.0, shift=0)
    own = LogisticRegression(class_weight={classes[0]: 50})
    labels = make_method(name, classifier=own).adapt(Xs, np.array(classes)[ys], Xt).target_labels_
    # JDOT gives the target the source's class shares, a third each, before the classifier sees them.
    assert np.mean(labels == classes[0]) > (0.45 if name == "jdot" else 0.7)


@pytest.mark.parametrize("as_given", [dict, pd.Series])
def test_known_class_shares_are_met_and_help(as_given):
    rng = np.random.default_rng(0)
    ys, yt = (np.where(rng.random(1500) < share, "ill", "well") for share in (0.5, 0.9))
    Xs, Xt = (rng.normal(size=(1500, 3)) + 0.6 * (y == "ill")[:, None] for y in (ys, yt))
    model = AutoAdapter(class_shares=as_given({"well": 0.1, "ill": 0.9})).adapt(Xs, ys, Xt)
    assert_allclose(model.target_shares_, [0.9, 0.1], atol=1e-3)
    assert model.score(Xt, yt) > AutoAdapter().adapt(Xs, ys, Xt).score(Xt, yt) + 0.1
    assert_array_equal(model.predict(Xt), model.target_labels_)


def test_known_class_shares_tell_an_offset_from_other_shares():
    rng = np.random.default_rng(0)
    ys, yt = (rng.random(1000) < share for share in (0.5, 0.9))
    Xs, Xt = rng.normal(size=(1000, 1)) + 4 * ys[:, None], rng.normal(size=(1000, 1)) + 4 * yt[:, None] - 3
    shares = {True: 0.9, False: 0.1}
    told, untold = (
        AutoAdapter(shift="measurement", class_shares=s).adapt(Xs, ys, Xt) for s in (shares, None)
    )
    assert told.score(Xt, yt) > 0.96 > 0.85 > untold.score(Xt, yt)


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ({"ill": 0.4}, "adds up to 0.4"),
        ({"ill": 40, "well": 60}, "from 0 to 1"),
        ({"sick": 0.4, "well": 0.6}, "'sick', which is not among"),
        ([0.4, 0.6], "must be a mapping"),
    ],
)
def test_wrong_class_shares_are_named(shares, message):
    frame, y = patients(60)
    with pytest.raises(ValueError, match=message):
        AutoAdapter(class_shares=shares).adapt(frame, y, frame)


def test_boosted_trees_that_were_misread_are_refused(monkeypatch):
    X = np.random.default_rng(0).normal(size=(3000, 2))
    monkeypatch.setattr(trees, "boosted_trees", lambda model: replace(boosted_trees(model), depth=0))
    with pytest.raises(RuntimeError, match="cannot read the boosted trees"):
        AutoAdapter(shift="population").adapt(X, X[:, 0] > 0, X[:10])
