"""Each penalty lowers what it penalises. The methods with a closed form are in test_against_literal.py."""

import literal
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from sklearn.linear_model import RidgeClassifier
from synthetic import blobs, needs_torch, unit

import unshift


def features(method, **params):
    Xs, ys, Xt, yt = blobs(n_rows=150, n_columns=20, noise=1.0, shift=1.0)
    Xt[:, :10] *= 2
    model = method(**params).adapt(Xs, ys, Xt)
    return model.transform(Xs, sample_domain=1), ys, model.transform(Xt), yt


def kernel_discrepancy(source, _, target, __):
    width = pdist(np.vstack([source, target]), "sqeuclidean").mean()
    within, across, other = (
        np.exp(-cdist(A, B, "sqeuclidean") / width).mean()
        for A, B in ((source, source), (source, target), (target, target))
    )
    return within - 2 * across + other


def domain_margin(source, _, target, __):
    Z, signs = np.vstack([source, target]), np.repeat([1, -1], len(source))
    return np.mean(signs * RidgeClassifier(alpha=0.3).fit(Z, signs).decision_function(Z))


def share_within_classes(source, ys, target, yt):
    Z, y = np.vstack([source, target]), np.concatenate([ys, yt])
    return sum(Z[y == label].var(axis=0).sum() for label in range(3)) / 3 / Z.var(axis=0).sum()


HEAD = {"n_iter": 2, "n_steps": 60}


@pytest.mark.parametrize(
    ("method", "params", "weight", "value", "measure"),
    [
        pytest.param("DAN", HEAD, "discrepancy_weight", 1.0, kernel_discrepancy, marks=needs_torch),
        pytest.param("JAN", HEAD, "discrepancy_weight", 1.0, kernel_discrepancy, marks=needs_torch),
        ("TSL", {"n_components": 4}, "discrepancy_weight", 10.0, kernel_discrepancy),
        ("MASF", {"n_components": 10}, "discrepancy_weight", 1.0, domain_margin),
        ("FGLSF", {"n_components": 10}, "graph_weight", 1.0, share_within_classes),
    ],
)
def test_a_penalty_lowers_what_it_penalises(method, params, weight, value, measure):
    without, with_it = (
        measure(*features(getattr(unshift, method), **params, **{weight: size})) for size in (0.0, value)
    )
    assert with_it < 0.7 * without


def test_meda_weighs_the_classes_by_their_own_distance():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    Xs, Xt = rng.normal(size=(2, 400, 10)) + 4 * np.eye(10)[y]
    # The two classes move in opposite directions, so the domains' means stay together.
    Xt[:, 2] += np.where(y, 1.5, -1.5)
    model = unshift.MEDA(n_components=4, n_iter=1, scale=None).adapt(Xs, y, Xt)
    balance = model.history_[0]["balance"]
    assert balance > 0.6
    Z = np.vstack([model.transform(Xs, sample_domain=1), model.transform(Xt)])
    assert_allclose(model.target_proba_, softmax(10 * literal.meda(Z, y, 1, balance), axis=1), atol=1e-3)


def test_weighted_bda_scales_each_target_mean_by_its_class_prior():
    Xs, ys, Xt, yt = blobs(n_rows=120, n_columns=14, noise=1.0, shift=0.8)
    Xt = Xt[(yt > 0) | (np.arange(120) < 30)] + 1
    settings = {"n_components": 5, "balance": 1.0, "weighted": True, "scale": None}
    first, second = (unshift.BDA(n_iter=n, **settings).adapt(Xs + 1, ys, Xt) for n in (1, 2))
    M = 0
    for label in range(3):
        in_source, in_target = ys == label, first.target_labels_ == label
        e = np.r_[
            in_source / in_source.sum(), -(in_target / in_target.sum()) * in_target.mean() / in_source.mean()
        ]
        M = M + np.outer(e, e)
    Z = unit(literal.matched(unit(np.vstack([Xs + 1, Xt])), M / np.linalg.norm(M), 0.1, 5))[120:]
    assert_allclose(second.transform(Xt) @ second.transform(Xt).T, Z @ Z.T, atol=2e-3)


def test_cdda_spreads_labels_over_its_neighbour_graph():
    Xs, ys, Xt, _ = blobs(n_rows=80, n_columns=14, noise=2.0)
    model = unshift.CDDA(n_components=5, n_iter=1, class_shares=None, scale=None).adapt(Xs, ys, Xt)
    Z = np.vstack([model.transform(Xs), model.transform(Xt)])
    distances, W = cdist(Z, Z, "sqeuclidean"), np.zeros((160, 160))
    for i, nearest in enumerate(np.argsort(distances, axis=1)[:, 1:4]):
        W[i, nearest] = np.exp(-distances[i, nearest] / distances[i, nearest].mean())
    W, seeds = W + W.T, np.eye(3)[np.r_[ys, literal.nearest_labels(Z[:80], ys, Z[80:])]]
    D = np.diag(W.sum(axis=1))
    assert_allclose(model.target_proba_, 0.03 * np.linalg.solve(D - 0.97 * W, D @ seeds)[80:], atol=0.03)


def test_cdda_keeps_the_predicted_class_priors_near_the_sources():
    Xs, ys, Xt, _ = blobs(n_rows=300, n_columns=14, noise=3.0, shift=1.0)
    free, held = (
        unshift.CDDA(class_shares=shares, n_iter=2).adapt(Xs, ys, Xt).target_proba_.mean(axis=0)
        for shares in (None, "source")
    )
    assert abs(held - 1 / 3).max() < abs(free - 1 / 3).max() / 2
