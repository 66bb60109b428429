"""The Gaussian kernel and its Nystrom approximation."""

import numpy as np

from .backend import Array, double, namespace
from .principal import descending_eigh
from .rows import reciprocal, squared_distances


def rbf_kernel(A: Array, B: Array, gamma: float) -> Array:
    return namespace(A).exp(-gamma * squared_distances(A, B))


def evenly_spaced(n_rows: int, count: int) -> Array:
    """Return the middles of `count` equal parts of range(n_rows), or all of it if it is shorter."""
    count = min(count, n_rows)
    return (2 * np.arange(count) + 1) * n_rows // max(2 * count, 1)


def nystrom_map(anchors: Array, gamma: float) -> Array:
    """Return T such that the rows of rbf_kernel(X, anchors) @ T have the kernel as inner product."""
    values, vectors = descending_eigh(rbf_kernel(double(anchors), double(anchors), gamma))
    # Weaker directions would only amplify the rounding of float32 kernel values.
    keep = int((values > 1e-9 * values[0]).sum())
    return vectors[:, :keep] * reciprocal(values[:keep] ** 0.5)
