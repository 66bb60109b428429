"""Reweighting, optimal transport and TJM, against their definitions and against POT."""

import numpy as np
import ot
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from synthetic import assert_gradient, blobs, quick, unit

from unshift import JDOT, KLIEP, KMM, TJM, ULSIF, DiscriminatorWeighting, LinearOT, OptimalTransport
from unshift.core.logistic import logistic_loss
from unshift.methods.kliep import most_likely
from unshift.methods.kmm import dual_loss

WEIGHTINGS = ["discriminator", "kmm", "kliep", "ulsif"]
XS, YS, XT, YT = blobs(n_rows=45, n_columns=4, shift=0.3, noise=1.0)


def gaussians(mean, deviation, n_rows=2000):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(n_rows, 2)), mean + deviation * rng.normal(size=(n_rows, 2))
    ratio = np.exp((source**2 - ((source - mean) / deviation) ** 2).sum(axis=1) / 2) / deviation**2
    return source, source[:, 0] > 0, target, ratio


@pytest.mark.parametrize("name", WEIGHTINGS)
@pytest.mark.parametrize("max_rows", ["auto", 1000])
def test_weights_recover_a_known_density_ratio(name, max_rows):
    *task, ratio = gaussians(0.5, 1.0 if name == "discriminator" else 0.7)
    model = quick(name, max_rows=max_rows).adapt(*task)
    weights = model.source_weights_
    assert np.mean(abs(weights - ratio)) < 0.25 * np.mean(abs(1 - ratio))
    assert weights.mean() == pytest.approx(1, abs=0.03)
    assert model.effective_sample_size_ == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


@pytest.mark.parametrize("name", WEIGHTINGS)
def test_weights_are_bounded_and_even_where_the_domains_do_not_overlap(name):
    weights = quick(name, max_weight=3).adapt(*gaussians(1.0, 0.5, 400)[:3]).source_weights_
    assert weights.min() > 0 and weights.max() == 3 and weights.mean() == pytest.approx(1, abs=0.01)
    assert quick(name).adapt(*gaussians(10.0, 1.0, 400)[:3]).effective_sample_size_ > 380


@pytest.mark.parametrize("name", WEIGHTINGS)
@pytest.mark.parametrize("classifier", [None, LogisticRegression(), KNeighborsClassifier(200)])
def test_the_classifier_follows_the_weights(name, classifier):
    source, _, target, _ = gaussians(np.array([1.0, 0.0]), 0.5, 600)
    ys, yt = (X[:, 1] > X[:, 0] ** 2 - 1 for X in (source, target))
    weighted, even = (quick(name, classifier=classifier, max_weight=most) for most in (10, 1.0001))
    assert (
        weighted.adapt(source, ys, target).score(target, yt)
        > even.adapt(source, ys, target).score(target, yt) + 0.02
    )


def assert_proportional(weights, ratios, tolerance):
    """The weights are an even part plus a multiple of the ratios."""
    assert_allclose(np.polyval(np.polyfit(ratios, weights, 1), ratios), weights, atol=tolerance)
    assert weights.std() > 0.2


def test_the_discriminator_gives_the_odds_of_logistic_regression():
    X = np.vstack([XS, XT])
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    # Two sets of weights that mirror each other have half the penalty of their difference.
    odds = np.exp(
        LogisticRegression(C=2 / 3, tol=1e-9).fit(X, np.repeat([0, 1], 45)).decision_function(X[:45])
    )
    assert_proportional(DiscriminatorWeighting(reg=3.0).adapt(XS, YS, XT).source_weights_, odds, 2e-3)


def test_ulsif_solves_its_least_squares():
    source, target = rbf_kernel(XS, XT, 0.2), rbf_kernel(XT, XT, 0.2)
    coefficients = np.linalg.solve(source.T @ source / 45 + 0.1 * np.eye(45), target.mean(axis=0))
    weights = ULSIF(gamma=0.2, reg=0.1, scale=None).adapt(XS, YS, XT).source_weights_
    assert_proportional(weights, (source @ coefficients).clip(min=0), 1e-8)


def test_kliep_maximises_the_likelihood():
    source, target = rbf_kernel(XS, XT, 0.2), rbf_kernel(XT, XT, 0.2)
    best = minimize(
        lambda a: -np.log(target @ a + 1e-12).mean(),
        np.full(45, 1 / source.mean(axis=0).sum()),
        bounds=[(0, None)] * 45,
        constraints={"type": "eq", "fun": lambda a: source.mean(axis=0) @ a - 1},
        tol=1e-12,
    )
    assert_allclose(source @ most_likely(source, target, 100_000, 1e-9), source @ best.x, atol=1e-3)
    assert_proportional(
        KLIEP(gamma=0.2, n_steps=5000, scale=None).adapt(XS, YS, XT).source_weights_, source @ best.x, 0.05
    )


def test_kmm_solves_its_quadratic_programme():
    K, across = rbf_kernel(XS, XS, 0.2), rbf_kernel(XS, XT, 0.2).mean(axis=1)
    best = minimize(
        lambda w: w @ K @ w / 45**2 - 2 * w @ across / 45 + 0.01 * np.mean(w**2),
        np.ones(45),
        bounds=[(0, 2.5)] * 45,
        constraints={"type": "eq", "fun": lambda w: w.mean() - 1},
        tol=1e-15,
        options={"maxiter": 1000},
    )
    model = KMM(gamma=0.2, reg=0.01, n_anchors=None, max_weight=2.5, scale=None).adapt(XS, YS, XT)
    below = (best.x < 2.49) & (model.source_weights_ < 2.5)
    assert best.x.min() < 1e-6 and best.x.max() > 2.499
    assert_proportional(model.source_weights_[below], best.x[below], 1e-3)


def test_gradients():
    rng = np.random.default_rng(0)
    for loss, x in (
        (lambda x: dual_loss(x, XS, XT[0], abs(XT[1]), 2.0), rng.normal(size=4)),
        (lambda W: logistic_loss(W, XS, YS, 0.1, abs(XT[:, 0])), rng.normal(size=(5, 3))),
    ):
        assert_gradient(lambda x: loss(x)[0], x, loss(x)[1])  # noqa: B023


@pytest.mark.parametrize("n_columns", [4, 120])
def test_the_linear_map_is_pots(n_columns):
    Xs, ys, Xt, _ = blobs(n_rows=45, n_columns=n_columns)
    Xt = Xt * np.linspace(0.5, 2, n_columns)
    expected = ot.da.LinearTransport(reg=0.1).fit(Xs=Xs, Xt=Xt).transform(Xs=Xs + 0.3)
    assert_allclose(
        LinearOT(reg=0.1, scale=None).adapt(Xs, ys, Xt).transform(Xs + 0.3, 1), expected, atol=1e-4
    )


@pytest.mark.parametrize(("reg", "class_reg"), [(None, 0), (0.05, 0), (0.002, 0), (0.05, 0.05)])
def test_transport_is_pots_for_fitted_rows_and_new_ones(reg, class_reg):
    unit_cost = ot.dist(XS, XT).mean()
    if reg is None:
        theirs = ot.da.EMDTransport()
    elif class_reg:
        theirs = ot.da.SinkhornLpl1Transport(reg * unit_cost, class_reg * unit_cost, max_inner_iter=5000)
    else:
        theirs = ot.da.SinkhornTransport(reg * unit_cost, method="sinkhorn_log", max_iter=5000, tol=1e-6)
    theirs.out_of_sample_map = "ferradans"
    theirs.fit(Xs=XS, ys=YS, Xt=XT)
    model = OptimalTransport(reg=reg, class_reg=class_reg, scale=None).adapt(XS, YS, XT)
    for rows in (XS, XS[:10] + 0.1):
        assert_allclose(
            model.transform(rows, 1), theirs.transform(Xs=rows), atol=0.1 if reg == 0.002 else 0.03
        )


def test_jdot_alternates_between_a_plan_and_a_classifier():
    distances = ot.dist(XS, XT) / ot.dist(XS, XT).mean()
    costs, classifier, found = distances, LogisticRegression(tol=1e-10), []
    for _ in range(2):
        shares = 45 * ot.emd([], [], costs).T @ np.eye(3)[YS]
        classifier.fit(np.repeat(XT, 3, axis=0), np.tile(range(3), 45), shares.ravel())
        found.append(classifier.predict_proba(XT))
        costs = distances - 0.5 * np.log(found[-1]).T[YS]
    model = JDOT(label_weight=0.5, n_iter=2, classifier=classifier, scale=None).adapt(XS, YS, XT)
    assert_allclose(model.target_proba_, found[1], atol=1e-4)
    assert abs(found[1] - found[0]).max() > 0.03


def test_tjm_is_the_papers_algorithm():
    K = rbf_kernel(unit(np.vstack([XS, XT])), gamma=1.0)
    e = np.repeat([1 / 45, -1 / 45], 45)
    M, H, G = np.outer(e, e) / (e @ e), np.eye(90) - 1 / 90, np.ones(90)
    for _ in range(3):
        A = unit(scipy.linalg.eigh(K @ H @ K, K @ M @ K + 0.5 * np.diag(G))[1][:, -5:].T).T
        G[:45] = 1 / (2 * np.linalg.norm(A[:45], axis=1))
    model = TJM(n_components=5, reg=0.5, n_iter=3, normalize_output=False, scale=None).adapt(XS, YS, XT)
    assert_allclose(abs(model.transform(XT)), abs(K[45:] @ A[:, ::-1]), atol=1e-4)
