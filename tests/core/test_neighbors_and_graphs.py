import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from unshift.core.graphs import local_affinities, neighbor_graph, propagate
from unshift.core.neighbors import (
    NeighborIndex,
    RecurringSearch,
    nearest,
    nearest_in_both_domains,
    nearest_others,
)
from unshift.core.rows import rank_within_class
from unshift.core.sampling import choose_landmarks, sampling_fractions
from unshift.core.search import top_k_products


@pytest.mark.parametrize("width", [7, 100, 640, 2003])
@pytest.mark.parametrize("k", [1, 3, 7])
def test_top_k(width, k):
    rng = np.random.default_rng(width)
    queries, rows = rng.normal(size=(20, 5)), rng.normal(size=(width, 5))
    scores = queries @ rows.T
    values, columns = top_k_products(queries, rows, k)
    assert_array_equal(columns, np.argsort(-scores, axis=1)[:, :k])
    assert_allclose(values, -np.sort(-scores, axis=1)[:, :k])


@pytest.mark.parametrize("n_source", [2, 150, 299])
def test_neighbours_over_both_domains(n_source):
    X = np.random.default_rng(0).normal(size=(300, 5))
    exact = cdist(X, X, "sqeuclidean") + np.diag(np.full(300, np.inf))
    distances, neighbors, nearest_source = nearest_in_both_domains(X, n_source, 3)
    assert_array_equal(neighbors, np.argsort(exact, axis=1)[:, :3])
    assert_allclose(distances, np.sort(exact, axis=1)[:, :3], atol=1e-4)
    assert_array_equal(nearest_source, exact[n_source:, :n_source].argmin(axis=1))


def clustered(rng, centres, sizes):
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return centres[labels] + rng.normal(size=(len(labels), centres.shape[1])), labels


def share_found(queries, rows, k):
    """The share of each query's true neighbours that the approximate search finds."""
    distances, found = nearest(queries, rows, k, exact=False)
    assert_allclose(distances, ((queries[:, None] - rows[found]) ** 2).sum(axis=2), atol=0.01)
    true = cdist(queries[::5], rows, "sqeuclidean").argpartition(k, axis=1)[:, :k]
    return (true[:, :, None] == found[::5, None, :]).any(axis=2).mean(axis=1)


@pytest.mark.parametrize("k", [1, 4])
def test_shortlists_find_nearly_all_neighbours_and_those_of_a_rare_class(k):
    rng, sizes = np.random.default_rng(k), [600] * 10 + [30]
    centres = 2 * rng.normal(size=(11, 30))
    (queries, labels), (rows, _) = clustered(rng, centres, sizes), clustered(rng, centres, sizes)
    found = share_found(queries, rows, k)
    assert 0.96 < found.mean() < 1
    assert found[labels[::5] == 10].mean() == 1


def test_shortlists_grow_where_the_rows_form_no_clusters():
    assert share_found(*np.random.default_rng(0).normal(size=(2, 5000, 40)), 3).mean() > 0.96


@pytest.mark.parametrize("n_distinct", [1, 3, 60])
def test_shortlists_of_repeated_rows(n_distinct):
    rows = np.random.default_rng(0).normal(size=(n_distinct, 4))[np.arange(5000) * n_distinct // 5000]
    assert np.mean(rows[nearest(rows, rows, 2, exact=False)[1][:, 1]] == rows) > 0.96


def test_a_row_is_never_its_own_neighbour_among_duplicates():
    assert (nearest_others(np.ones((30, 2)), 3)[1] != np.arange(30)[:, None]).all()


@pytest.mark.parametrize(
    ("layout", "offset"), [(np.asarray, 0), (np.asarray, 1e8), (scipy.sparse.csr_array, 0)]
)
def test_index_is_exact_in_float64(layout, offset):
    rows, queries = np.random.default_rng(0).normal(size=(2, 400, 6)) + offset
    distances, neighbors = NeighborIndex(layout(rows)).search(layout(queries), 4)
    exact = cdist(queries, rows, "sqeuclidean")
    assert_array_equal(neighbors, np.argsort(exact, axis=1)[:, :4])
    assert_allclose(distances, np.sort(exact, axis=1)[:, :4], rtol=1e-10)


@pytest.mark.parametrize("alpha", [0.0, 0.2, 0.97])
@pytest.mark.parametrize("tolerance", [0.02, 1e-6])
def test_propagation_solves_the_linear_system(alpha, tolerance):
    rng = np.random.default_rng(0)
    distances, neighbors = nearest_others(rng.normal(size=(80, 3)), 3)
    distances, seeds, W = distances.astype(float), np.eye(4)[rng.integers(4, size=80)], np.zeros((80, 80))
    W[np.arange(80)[:, None], neighbors] = np.exp(-distances / distances.mean(axis=1, keepdims=True))
    D = np.diag((W + W.T).sum(axis=1))
    found = propagate(neighbor_graph(neighbors, local_affinities(distances)), seeds, alpha, tolerance)
    assert_allclose(
        found, (1 - alpha) * np.linalg.solve(D - alpha * (W + W.T), D @ seeds), atol=1.5 * tolerance
    )


def test_rank_within_class():
    ranks, sizes = rank_within_class(np.array([0.9, 0.1, 0.5, 0.3, 0.2]), np.array([0, 2, 0, 2, 0]), 3)
    assert ranks.tolist() == [2, 0, 1, 1, 0] and sizes.tolist() == [3, 2, 3, 2, 3]


@pytest.mark.parametrize("seed", range(5))
def test_landmarks_keep_rare_strata_and_ignore_row_order(seed):
    rng = np.random.default_rng(seed)
    keys, strata, order = rng.normal(size=5000), np.repeat([0, 1, 2], [3, 997, 4000]), rng.permutation(5000)
    fractions = sampling_fractions(strata, 500, at_least=10)
    chosen = choose_landmarks(keys, strata, fractions)
    assert np.bincount(strata[chosen]).tolist() == [3, 100, 400]
    assert_array_equal(order[choose_landmarks(keys[order], strata[order], fractions)], chosen)


def test_a_recurring_search_ranks_its_candidates_until_it_searches_again():
    rng, search = np.random.default_rng(0), RecurringSearch()
    queries, rows = rng.normal(size=(2, 1200, 6)).astype(np.float32)

    def share_right(rows):
        distances, found = search(queries, rows, 3, False)
        assert_allclose(distances, ((queries[:, None] - rows[found]) ** 2).sum(axis=2), atol=1e-4)
        return np.mean(found == np.argsort(cdist(queries, rows), axis=1)[:, :3])

    assert share_right(rows) > 0.999 and share_right(rows) > 0.999
    assert share_right(rows + 0.05 * rng.normal(size=rows.shape).astype(np.float32)) > 0.99
    assert share_right(rows[::-1]) > 0.999  # the fourth call searches again
    assert share_right(rows) < 0.1  # and the fifth does not
    assert_array_equal(search(queries, rows, 3, True)[1], nearest(queries, rows, 3)[1])
