import literal
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose
from synthetic import unit

from unshift.core import mmd, principal
from unshift.core.a_distance import smooth_a_distance
from unshift.core.backend import dense
from unshift.core.discriminant import denoised_means
from unshift.core.mmd import matching_directions
from unshift.core.principal import inverse_root, principal_axes, with_mean_axis
from unshift.core.shares import split_mean_gap


def test_small_matrices_expand_to_the_n_by_n_ones():
    ys, yt = np.array([0, 0, 1, 2, 2, 2]), np.array([0, 2, 2, 0])
    _, s, t = literal.indicators(ys, yt, 3)
    E, counts = np.array(s + t), np.array([2.0, 1, 3, 2, 0, 2])
    Q = mmd.with_unit_norm(
        mmd.marginal(counts) + mmd.conditional(counts) - 0.3 * mmd.repulsive(counts), counts
    )
    assert_allclose(E.T @ Q @ E, literal.mmd_matrix(ys, yt, 3, repulsion=0.3), atol=1e-12)
    weighted = [s[c] - (counts[3 + c] / 4) / (counts[c] / 6) * t[c] for c in range(3)]
    assert_allclose(E.T @ mmd.conditional(counts, weighted=True) @ E, sum(np.outer(e, e) for e in weighted))


@pytest.mark.parametrize("shape", [(60, 12), (12, 60)])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_principal_axes_reproduce_the_rows(shape, layout):
    X = scipy.sparse.random_array(shape, density=0.3, rng=0).toarray()
    found = with_mean_axis(principal_axes(layout(X)))
    singular = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    assert_allclose(found.values[:11], singular[:11] ** 2)
    assert_allclose(found.axes().T @ found.axes(), np.eye(len(found.values)), atol=1e-8)
    assert_allclose((found.coordinates() + found.mean_coordinates) @ found.axes().T, X, atol=1e-5)


@pytest.mark.parametrize("shape", [(300, 120), (120, 300)])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_subspace_iteration_finds_the_leading_axes(shape, layout, monkeypatch):
    rng = np.random.default_rng(0)
    X = layout(rng.normal(size=shape) * 0.85 ** np.arange(shape[1]) + 1)
    monkeypatch.setattr(principal, "_ITERATE_FROM", 10)
    found, exact = principal_axes(X, 8), literal.principal(dense(X), 8)
    assert_allclose(abs(found.axes().T @ exact), np.eye(8), atol=1e-3)


@pytest.mark.parametrize("repulsion", [0.0, 0.05, 1.0])
@pytest.mark.parametrize("decay", [0.3, 1.0, 2.0])
def test_low_rank_solver_matches_the_dense_eigenproblem(repulsion, decay):
    rng = np.random.default_rng(0)
    values = 50 * np.arange(1.0, 301) ** -decay
    counts, means = np.full(10, 20.0), rng.normal(size=(10, 300)) * values**0.5 / 50
    Q = mmd.with_unit_norm(
        mmd.marginal(counts) + mmd.conditional(counts) - repulsion * mmd.repulsive(counts), counts
    )
    nu, A = scipy.linalg.eig(np.diag(values), means.T @ Q @ means + 0.1 * np.eye(300))
    exact = unit(A[:, np.argsort(-abs(nu))[:20]].real.T)
    assert_allclose(abs(np.diag(exact @ matching_directions(values, means, Q, 0.1, 20))), 1, atol=1e-4)


def test_mean_gap_tells_class_shares_from_an_offset():
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(2, 50)), np.arange(1000) % 2

    def rows(labels):
        return ((centres[labels] + rng.normal(size=(len(labels), 50))) / 10).astype(np.float32)

    skewed = split_mean_gap(rows(y), y, 2, rows((np.arange(1000) < 100).astype(int)))
    assert skewed.shares == pytest.approx([0.9, 0.1], abs=0.02) and not skewed.is_shift
    offset = rng.normal(size=50).astype(np.float32) / 10
    moved = split_mean_gap(rows(y), y, 2, rows(y) + offset)
    assert moved.shares == pytest.approx([0.5, 0.5], abs=0.05) and moved.is_shift
    assert_allclose(moved.offset, offset, atol=0.03)


@pytest.mark.parametrize("shape", [(5, 30), (30, 5)])
def test_denoised_means_fade_weak_singular_values(shape):
    means, counts = np.random.default_rng(0).normal(size=shape), np.full(shape[0], 3.0)
    means[1], counts[1] = 0, 0
    U, s, Vt = np.linalg.svd(means, full_matrices=False)
    edge = (1 - 1 / shape[0]) / 3 * np.sqrt(shape).sum() ** 2
    result = denoised_means(means, counts)
    assert_allclose(result, U * (s**5 / (s**4 + edge**2)) @ Vt, atol=1e-6)
    assert not result[1].any()


@pytest.mark.parametrize("width", [4, 40])
def test_the_domain_classifier_is_ridge_regression_on_wide_rows_too(width):
    F, signs = np.random.default_rng(0).normal(size=(12, width)), np.repeat([1.0, -1.0], [5, 7])
    design = np.c_[F, np.ones(12)]
    w = np.linalg.solve(design.T @ design / 12 + 0.3 * np.eye(width + 1), design.T @ signs / 12)
    loss = np.mean((design @ w - signs) ** 2) + 0.3 * w @ w
    assert smooth_a_distance(F, 5, 0.3, 1.0)[0] == pytest.approx(1 - loss)


def test_rough_axes_of_float32_rows_span_the_exact_ones():
    X = np.random.default_rng(0).normal(size=(300, 20)) * 0.8 ** np.arange(20) + 100
    rough = principal_axes(X.astype(np.float32), 6, rough=True).axes()
    assert_allclose(abs(rough.T @ np.linalg.svd(X - X.mean(axis=0))[2][:6].T), np.eye(6), atol=1e-3)


@pytest.mark.parametrize("size", [1, 48, 49, 201])
def test_inverse_root(size):
    matrix = np.cov(np.random.default_rng(0).normal(size=(size, 2 * size + 2))).reshape(size, size)
    assert_allclose(inverse_root(matrix), np.linalg.inv(np.linalg.cholesky(matrix)).T, atol=1e-10)


@pytest.mark.parametrize("shape", [(1300, 1100), (1100, 1300)])
@pytest.mark.parametrize(("count", "rank"), [(20, 1000), (260, 1000), (260, 30)])
def test_rough_axes_of_a_large_matrix_hold_nearly_all_that_the_exact_ones_do(shape, count, rank):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], rank)) / np.arange(1, rank + 1) ** 0.5 @ rng.normal(size=(rank, shape[1]))
    axes, centred = principal_axes(X + 50, count, rough=True).axes(), X - X.mean(axis=0)
    assert_allclose(axes.T @ axes, np.eye(min(count, rank)), atol=0.01)
    assert ((centred @ axes) ** 2).sum() > 0.99 * np.linalg.eigvalsh(centred.T @ centred)[-count:].sum()
