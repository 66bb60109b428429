"""FGLSF's graph over both domains, held as class memberships and a sparse target graph."""

from unshift.core.backend import Array, cast, full, group_counts, group_sums, namespace
from unshift.core.graphs import neighbor_graph
from unshift.core.rows import class_means, softmax, squared_distances


def fuzzy_labels(source: Array, y: Array, n_classes: int, target: Array, temperature: float) -> Array:
    """Softmax of minus each target row's distance to the source centroids."""
    centroids = class_means(source, y, n_classes)[0]
    return softmax(squared_distances(target, centroids) ** 0.5 / -temperature)


class FuzzyGraph:
    """The penalty weight * tr(F'LF) / 2n, where L is the Laplacian of

        W = [[YY', YP'], [PY', T]].

    Y holds the source labels, P the target memberships, and T links target neighbours. `class_weight`
    multiplies the three blocks that come from classes. No block but the sparse T is ever built.
    """

    def __init__(
        self, y: Array, memberships: Array, neighbors: Array, weight: float, class_weight: float
    ) -> None:
        xp = namespace(y)
        n_source, (n_target, n_classes) = len(y), memberships.shape
        weight /= n_source + n_target
        self.y, self.memberships, self.class_weight = y, memberships, weight * class_weight
        links = neighbor_graph(neighbors, full(neighbors.shape, weight / 2, memberships))
        self.links = links.matrix()
        sizes = cast(group_counts(y, n_classes), memberships.dtype)
        source_degrees = self.class_weight * (sizes + memberships.sum(axis=0))[y]
        self.degrees = xp.concat(
            [source_degrees, self.class_weight * (memberships @ sizes) + links.degrees()]
        )

    def __call__(self, F: Array) -> tuple[Array, Array]:
        n_source = len(self.y)
        source_sums = self.class_weight * group_sums(F[:n_source], self.y, self.memberships.shape[1])
        target_sums = self.class_weight * (self.memberships.T @ F[n_source:])
        gradient = self.degrees[:, None] * F
        gradient[:n_source] -= (source_sums + target_sums)[self.y]
        gradient[n_source:] -= self.memberships @ source_sums
        gradient[n_source:] -= self.links @ F[n_source:]
        return F.reshape(-1) @ gradient.reshape(-1) / 2, gradient
