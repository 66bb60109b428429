"""Each penalty lowers what it penalises. The methods with a closed form are in test_against_literal.py."""

import literal
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from sklearn.linear_model import RidgeClassifier
from synthetic import blobs, needs_torch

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
