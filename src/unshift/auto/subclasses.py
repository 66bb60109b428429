"""Classes that consist of separate clusters, such as "faulty" for several kinds of fault.

The mean of such a class lies in none of its clusters, so self-training treats each cluster as a class.
"""

from dataclasses import dataclass, replace

import numpy as np

from unshift.core.backend import Array, like, one_hot, to_numpy
from unshift.core.graphs import separate_clusters
from unshift.estimator.problem import Problem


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
            clusters = separate_clusters(rows[y == label], is_first[y == label])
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
