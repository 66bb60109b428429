import literal
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from synthetic import assert_gradient, blobs

from unshift.core.a_distance import smooth_a_distance
from unshift.core.bregman import parzen_divergence
from unshift.core.fuzzy_graph import FuzzyGraph
from unshift.core.lbfgs import LBFGS
from unshift.core.logistic import fit_logistic, logistic_loss
from unshift.core.sparse_filtering import SparseFiltering


@pytest.mark.parametrize("seed", range(3))
def test_fglsf_objective_and_gradient(seed):
    rng = np.random.default_rng(seed)
    X, W, ys = rng.normal(size=(25, 7)), rng.normal(size=(7, 5)), np.arange(14) % 3
    P, neighbors = rng.dirichlet(np.ones(3), 11), (np.arange(11)[:, None] + [1, 2, 10]) % 11

    def objective(W):
        return literal.fglsf_objective(X, W, ys, P, neighbors, 0.3, 0.7)

    value, gradient = SparseFiltering(X, 14)(W, FuzzyGraph(ys, P, neighbors, 0.3, 0.7))
    assert value == pytest.approx(objective(W))
    assert_gradient(objective, W, gradient)


def test_printed_gradient_holds_the_normalisers_constant():
    rng = np.random.default_rng(0)
    X, W = rng.normal(size=(20, 6)), rng.normal(size=(6, 4))
    normalisers = literal.filtered(X, W, 10) / abs(X @ W)
    gradient = SparseFiltering(X, 10, exact_gradient=False)(W, lambda F: (0.0, 0 * F))[1]
    assert_allclose(gradient, X.T @ (normalisers * np.sign(X @ W)) / 10, atol=1e-4)


def test_smooth_a_distance():
    F = np.random.default_rng(0).normal(size=(20, 4))
    G, signs = np.c_[F, np.ones(20)], np.where(np.arange(20) < 8, 1.0, -1.0)
    v = np.linalg.solve(G.T @ G / 20 + 0.01 * np.eye(5), G.T @ signs / 20)
    value, gradient = smooth_a_distance(F, 8, 0.01, 2.0)
    assert value == pytest.approx(2 * (1 - np.mean((G @ v - signs) ** 2) - 0.01 * v @ v))
    assert_gradient(lambda F: smooth_a_distance(F, 8, 0.01, 2.0)[0], F, gradient)


def test_parzen_divergence():
    Z, e = np.random.default_rng(0).normal(size=(20, 3)), np.where(np.arange(20) < 8, 1 / 8, -1 / 12)

    def divergence(Z):
        return e @ np.exp(-cdist(Z, Z, "sqeuclidean") / (4 * 0.7)) @ e

    value, gradient = parzen_divergence(Z, 8, 0.7)
    assert value == pytest.approx(divergence(Z))
    assert_gradient(divergence, Z, gradient)


def test_logistic_regression():
    X, y, _, _ = blobs(n_columns=6, noise=2.0)
    W = np.random.default_rng(0).normal(size=(7, 3))
    assert_gradient(lambda W: logistic_loss(W, X, y, 0.1)[0], W, logistic_loss(W, X, y, 0.1)[1])
    X = X / X.std(axis=0)
    assert_allclose(
        fit_logistic(X, y, 3, 10.0)[0].T, LogisticRegression(C=0.1, tol=1e-8).fit(X, y).coef_, atol=5e-3
    )


def test_lbfgs_finds_the_minimum_of_rosenbrock():
    assert_allclose(LBFGS().minimize(lambda x: (rosen(x), rosen_der(x)), np.zeros(5), 200)[0], 1, atol=1e-4)
