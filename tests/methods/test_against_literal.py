import literal
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from synthetic import blobs, unit

import unshift

TALL, WIDE = {"n_rows": 60, "n_columns": 14}, {"n_rows": 30, "n_columns": 90}


def hard_task(**shape):
    Xs, ys, Xt, _ = blobs(noise=2.0, shift=0.8, **shape)
    # Unequal variances keep eigenvalues apart, and the offset keeps the mean from vanishing.
    sizes = np.linspace(2, 0.5, Xs.shape[1])
    return Xs * sizes + 1, ys, Xt * sizes + 1


def embedding(model, Xs, Xt):
    return np.vstack([model.transform(Xs, sample_domain=1), model.transform(Xt)])


def assert_same_geometry(A, B, atol=2e-4):
    assert_allclose(A @ A.T, B @ B.T, atol=atol * abs(B @ B.T).max())


@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize("kernel", [None, "linear", "rbf"])
@pytest.mark.parametrize(
    ("method", "params", "weights"),
    [
        (unshift.JDA, {}, {}),
        (unshift.BDA, {"balance": 0.8}, {"marginal": 0.2, "conditional": 0.8}),
        (unshift.CDDA, {"labeler": "nearest", "repulsion": 0.1}, {"repulsion": 0.1}),
        (unshift.CDDA, {"labeler": "nearest", "repulsion": 1}, {"repulsion": 1}),
    ],
)
def test_mean_matching(method, params, weights, kernel, shape):
    Xs, ys, Xt = hard_task(**shape)
    model = method(n_components=5, reg=0.1, n_iter=3, kernel=kernel, scale=None, **params).adapt(Xs, ys, Xt)
    Z, labels = literal.jda(Xs, ys, Xt, 5, 0.1, 3, kernel, **weights)
    assert_array_equal(model.target_labels_, labels)
    assert_same_geometry(embedding(model, Xs, Xt), Z, atol=2e-3)


def test_cdda_as_printed():
    Xs, ys, Xt = hard_task(**TALL)
    printed = {
        "repulsion": 1,
        "n_neighbors": None,
        "bandwidth": 1,
        "seed_by_degree": False,
        "class_shares": None,
    }
    model = unshift.CDDA(n_components=5, reg=0.1, n_iter=3, alpha=0.9, scale=None, **printed).adapt(
        Xs, ys, Xt
    )
    assert_array_equal(model.target_labels_, literal.jda(Xs, ys, Xt, 5, 0.1, 3, alpha=0.9, repulsion=1)[1])


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_tca_without_normalising(shape):
    Xs, ys, Xt = hard_task(**shape)
    model = unshift.TCA(n_components=5, normalize=False, normalize_output=False, scale=None).adapt(Xs, ys, Xt)
    M = literal.mmd_matrix(ys, 0 * ys, 3, conditional=0)
    assert_same_geometry(embedding(model, Xs, Xt), literal.matched(np.vstack([Xs, Xt]), M, 0.1, 5))


def test_nystrom_form_is_close_to_the_exact_kernel():
    Xs, ys, Xt, _ = blobs(n_rows=200, n_columns=10, noise=1.0)
    models = [unshift.JDA(n_components=2, n_iter=1, kernel="rbf", n_anchors=n) for n in (None, 399, 300)]
    exact, close, coarse = (model.adapt(Xs, ys, Xt).transform(Xt) for model in models)
    assert_same_geometry(close, exact, atol=0.01)
    assert 0 < abs(coarse @ coarse.T - exact @ exact.T).mean() < 0.01


def test_pca_and_subspace_alignment():
    Xs, ys, Xt = hard_task(**TALL)
    X = np.vstack([Xs, Xt])
    pca = unshift.PCANearestNeighbor(n_components=4, scale=None).adapt(Xs, ys, Xt)
    assert_same_geometry(embedding(pca, Xs, Xt), (X - X.mean(axis=0)) @ literal.principal(X, 4))
    Ps, Pt = literal.principal(Xs, 4), literal.principal(Xt, 4)
    expected = np.vstack([(Xs - Xs.mean(axis=0)) @ Ps @ Ps.T @ Pt, (Xt - Xt.mean(axis=0)) @ Pt])
    aligned = unshift.SubspaceAlignment(n_components=4, scale=None).adapt(Xs, ys, Xt)
    assert_same_geometry(embedding(aligned, Xs, Xt), expected)


def test_gfk():
    Xs, ys, Xt = hard_task(**TALL)
    Z = unshift.GFK(n_components=4, scale=None).adapt(Xs, ys, Xt).transform(Xt)
    assert_allclose(Z @ Z.T, Xt @ literal.geodesic_flow_kernel(Xs, Xt, 4) @ Xt.T, atol=1e-3)


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_coral(shape):
    Xs, ys, Xt = hard_task(**shape)
    Cs, Ct = (np.cov(X.T) + 2 * np.eye(X.shape[1]) for X in (Xs, Xt))
    A = np.linalg.inv(scipy.linalg.sqrtm(Cs)) @ scipy.linalg.sqrtm(Ct)
    model = unshift.CORAL(reg=2, align_means=False, scale=None).adapt(Xs, ys, Xt)
    assert_allclose(embedding(model, Xs, Xt), np.vstack([Xs @ A, Xt]), atol=1e-8)
    moved = model.set_params(align_means=True).adapt(Xs, ys, Xt).transform(Xs, sample_domain=1)
    assert_allclose(moved.mean(axis=0), Xt.mean(axis=0), atol=1e-8)


def test_capls_and_spl():
    Xs, ys, Xt = hard_task(**TALL)
    X = unit(np.vstack([Xs, Xt]))
    capls = unshift.CAPLS(n_components=5, n_iter=4, n_axes=None, scale=None).adapt(Xs, ys, Xt)
    assert_allclose(capls.target_proba_, literal.selective(X, ys, 5, [0.75, 0.5, 0.25, 0], False), atol=1e-4)
    spl = unshift.SPL(n_components=5, n_iter=5, n_axes=10, scale=None).adapt(Xs, ys, Xt)
    expected = literal.selective(unit(X @ literal.principal(X, 10)), ys, 5, [0.75, 0.5, 0.25, 0, 0], True)
    assert_allclose(spl.target_proba_, expected, atol=1e-4)


def test_meda():
    Xs, ys, Xt = hard_task(**TALL)
    model = unshift.MEDA(n_components=4, balance=0.3, n_iter=3, scale=None).adapt(Xs, ys, Xt)
    scores = literal.meda(embedding(model, Xs, Xt), ys, 3, 0.3)
    assert_allclose(model.target_proba_, softmax(10 * scores, axis=1), atol=1e-3)


def test_fglsf_maps_new_rows_with_the_fitted_column_norms():
    Xs, ys, Xt = hard_task(**TALL)
    model = unshift.FGLSF(n_components=6, n_iter=2, scale=None).adapt(abs(Xs), ys, abs(Xt))
    W = model.model_.steps[-2].matrix
    assert_allclose(
        embedding(model, abs(Xs), abs(Xt)), literal.filtered(unit(abs(np.vstack([Xs, Xt]))), W, 60), atol=1e-5
    )


def test_tsl_descends():
    Xs, ys, Xt = hard_task(**TALL)
    history = unshift.TSL(n_components=3, discrepancy_weight=10).adapt(Xs, ys, Xt).history_
    values = np.array([record["objective"] for record in history])
    assert (np.diff(values) <= 0).all() and values[-1] < values[0]


@pytest.mark.parametrize("method", ["PCANearestNeighbor", "GFK", "SubspaceAlignment", "CORAL", "TCA", "TSL"])
@pytest.mark.parametrize("classifier", [LogisticRegression(), RidgeClassifier(), KNeighborsClassifier(1)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_feature_maps_take_any_classifier(method, classifier, n_classes):
    Xs, ys, Xt, _ = blobs(n_classes=n_classes, noise=3, n_columns=12)
    model = getattr(unshift, method)(classifier=classifier).adapt(Xs, ys, Xt)
    assert not hasattr(classifier, "classes_")
    alone = clone(classifier).fit(model.transform(Xs, sample_domain=1), ys)
    assert_array_equal(model.target_labels_, alone.predict(model.transform(Xt)))
