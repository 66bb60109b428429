"""Classes that consist of separate clusters, such as "faulty" for several kinds of fault.

The mean of such a class lies in none of its clusters, so self-training treats each cluster as a class.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from ..core.backend import Array, like, one_hot, to_numpy
from ..core.neighbors import nearest, nearest_others
from ..estimator.problem import Problem

_NEIGHBORS = 5
# A smaller cluster has too noisy a mean, and joins the nearest one.
_FEWEST_ROWS = 20
# A class that has this much of its rows in one cluster has its mean there.
_MAIN_SHARE = 0.8


@dataclass(frozen=True)
class Subclasses:
    """`y` has each source row's subclass, and `parents` each subclass's class."""

    y: Array
    parents: Array

    @classmethod
    def of(cls, problem: Problem) -> "Subclasses | None":
        """Split each class where no row has a near neighbour on the other side. None if none splits."""
        rows, y = to_numpy(problem.source), to_numpy(problem.y)
        is_first = ~to_numpy(problem.repeats[: len(y)])
        subclasses, parents = np.zeros_like(y), list[int]()
        for label in range(problem.n_classes):
            clusters = _clusters(rows[y == label], is_first[y == label])
            subclasses[y == label] = len(parents) + clusters
            parents += [label] * (clusters.max(initial=0) + 1)
        if len(parents) == problem.n_classes:
            return None
        return cls(like(subclasses, problem.y), like(parents, problem.y))

    def relabelled(self, problem: Problem) -> Problem:
        return replace(problem, y=self.y, classes=np.arange(len(self.parents)))

    def merging(self, dtype: object) -> Array:
        """Return the matrix that adds up the subclasses' scores."""
        return one_hot(self.parents, int(self.parents.max()) + 1, dtype)


def _clusters(rows: Array, is_first: Array) -> Array:
    distinct = rows[is_first]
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
