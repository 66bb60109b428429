"""Clusters that no near neighbours link: the components of a neighbour graph."""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from .backend import Array
from .neighbors import nearest, nearest_others

# Fewer neighbours split a class at narrower gaps, and more often by chance.
_NEIGHBORS = 5
# A smaller cluster has too noisy a mean, and joins the nearest one.
_FEWEST_ROWS = 20
# Rows of which one cluster has this much have their mean there, and count as one.
_MAIN_SHARE = 0.8


def separate_clusters(rows: Array, is_first: Array | None = None) -> Array:
    """Number the rows' clusters. Only the rows marked `is_first` count, where others are copies."""
    distinct = rows if is_first is None else rows[is_first]
    if len(distinct) < 2 * _FEWEST_ROWS:
        return np.zeros(len(rows), int)
    neighbors = nearest_others(distinct, _NEIGHBORS)[1]
    links = (np.ones(neighbors.size), neighbors.ravel(), np.arange(0, neighbors.size + 1, _NEIGHBORS))
    components = connected_components(scipy.sparse.csr_array(links, (len(distinct),) * 2), directed=False)[1]
    is_large = np.bincount(components)[components] >= _FEWEST_ROWS
    clusters = np.unique(components[is_large], return_inverse=True)[1]
    # Where most rows are in small islands, the graph says nothing about the class's shape.
    if is_large.mean() < 0.5 or np.bincount(clusters).max() > _MAIN_SHARE * len(clusters):
        return np.zeros(len(rows), int)
    return clusters[nearest(rows, distinct[is_large])[1][:, 0]]
