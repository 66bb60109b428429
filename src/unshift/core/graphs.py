"""Neighbour graphs and label propagation."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from unshift.core.backend import (
    Array,
    arange,
    full,
    identity,
    namespace,
    require_memory,
    row_blocks,
    sparse_matrix,
)
from unshift.core.neighbors import nearest, nearest_others
from unshift.core.parallel import map_blocks
from unshift.core.rows import reciprocal, squared_distances

# Fewer neighbours split a class at narrower gaps, and more often by chance.
_LINKS = 5
# A smaller cluster has too noisy a mean, and joins the nearest one.
_FEWEST_ROWS = 20
# Rows of which one cluster has this much have their mean there, and count as one.
_MAIN_SHARE = 0.8


@dataclass(frozen=True)
class Graph:
    """An undirected graph as lists of directed edges, each link once in either direction."""

    weights: Array
    starts: Array
    ends: Array
    size: int

    def matrix(self, row_factors: Array | None = None, column_factors: Array | None = None) -> Array:
        weights = self.weights if row_factors is None else self.weights * row_factors[self.starts]
        weights = weights if column_factors is None else weights * column_factors[self.ends]
        return sparse_matrix(weights, self.starts, self.ends, self.size)

    def degrees(self) -> Array:
        totals = namespace(self.starts).bincount(self.starts, self.weights, minlength=self.size)
        return namespace(totals).astype(totals, self.weights.dtype)


def neighbor_graph(neighbors: Array, weights: Array, union: bool = False) -> Graph:
    """Link row i to `neighbors[i]`. The graph is W + W', or with `union` max(W, W') for symmetric weights."""
    xp = namespace(neighbors)
    own = xp.broadcast_to(arange(neighbors.shape[0], neighbors)[:, None], neighbors.shape)
    if union:
        mutual = xp.any(neighbors[neighbors] == own[:, :, None], axis=2)
        weights = xp.where(mutual, weights / 2, weights)
    weights, own, others = (xp.reshape(array, (-1,)) for array in (weights, own, neighbors))
    return Graph(
        xp.concat([weights, weights]), xp.concat([own, others]), xp.concat([others, own]), len(neighbors)
    )


def local_affinities(distances: Array) -> Array:
    """Return exp(-d^2 / the row's mean d^2), which needs no bandwidth."""
    spread = distances.sum(axis=1, keepdims=True) / max(distances.shape[1], 1)
    return namespace(distances).exp(-distances * reciprocal(spread))


def propagate(graph: Graph, seeds: Array, alpha: float, tolerance: float = 0.02) -> Array:
    """Return (1 - alpha) (D - alpha W)^-1 D seeds, the limit of F <- alpha D^-1 W F + (1 - alpha) seeds.

    Chebyshev's recurrence gets there in about the square root of the number of plain steps.
    """
    if alpha == 0:
        return seeds
    walk = graph.matrix(alpha * reciprocal(graph.degrees()))
    rate = alpha / (1 + math.sqrt(1 - alpha**2))
    n_steps = math.ceil(math.log(tolerance / 2) / math.log(rate))

    def solve(classes: slice) -> Array:
        previous = seeds[:, classes]
        restart = (1 - alpha) * previous
        current, weight = walk @ previous + restart, 2.0
        for _ in range(n_steps - 1):
            weight = 1 / (1 - alpha**2 * weight / 4)
            following = walk @ current
            following += restart
            following -= previous
            following *= weight
            following += previous
            previous, current = current, following
        return current

    # Classes are independent, and a few at a time stay in the cache.
    blocks = row_blocks(seeds.shape[1], 2 * seeds.shape[0], seeds, at_least=32)
    return namespace(seeds).concat(map_blocks(solve, blocks, seeds), axis=1)


def require_dense_graph(rows: Array) -> None:
    alternative = "Set n_neighbors for a sparse graph, or lower max_rows."
    require_memory(40 * rows.shape[0] ** 2, f"A dense graph over {rows.shape[0]:,} rows", alternative, rows)


def propagate_densely(
    rows: Array, seeds: Array, alpha: float, bandwidth: float | None, by_degree: bool
) -> Array:
    """Solve (D - alpha W) F = seeds, or D seeds with `by_degree`, on the complete Gaussian graph."""
    xp = namespace(rows)
    size = rows.shape[0]
    distances = squared_distances(rows, rows)
    if bandwidth is None:
        weights = local_affinities(distances)
        weights = weights + weights.T
    else:
        weights = xp.exp(distances / (-2 * bandwidth**2))
    weights *= 1 - identity(size, rows)
    degrees = weights @ full(size, 1.0, rows)
    system = identity(size, rows) - alpha * reciprocal(degrees)[:, None] * weights
    return (1 - alpha) * xp.linalg.solve(system, seeds if by_degree else reciprocal(degrees)[:, None] * seeds)


def separate_clusters(rows: Array, is_first: Array | None = None) -> Array:
    """Number the clusters that no near neighbours link. Of copies, only those marked `is_first` count."""
    distinct = rows if is_first is None else rows[is_first]
    if len(distinct) < 2 * _FEWEST_ROWS:
        return np.zeros(len(rows), int)
    neighbors = nearest_others(distinct, _LINKS)[1]
    links = (np.ones(neighbors.size), neighbors.ravel(), np.arange(0, neighbors.size + 1, _LINKS))
    components = connected_components(scipy.sparse.csr_array(links, (len(distinct),) * 2), directed=False)[1]
    is_large = np.bincount(components)[components] >= _FEWEST_ROWS
    clusters = np.unique(components[is_large], return_inverse=True)[1]
    # Where most rows are in small islands, the graph says nothing about the class's shape.
    if is_large.mean() < 0.5 or np.bincount(clusters).max() > _MAIN_SHARE * len(clusters):
        return np.zeros(len(rows), int)
    return clusters[nearest(rows, distinct[is_large])[1][:, 0]]
