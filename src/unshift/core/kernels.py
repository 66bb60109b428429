"""The Gaussian kernel and its Nystrom approximation."""

import numpy as np

from unshift.core.backend import Array, double, is_sparse, namespace, row_blocks
from unshift.core.parallel import map_blocks
from unshift.core.principal import descending_eigh
from unshift.core.rows import reciprocal, squared_distances


def rbf_kernel(A: Array, B: Array, gamma: float) -> Array:
    return namespace(A).exp(-gamma * squared_distances(A, B))


def nystrom_map(anchors: Array, gamma: float) -> Array:
    """Return T such that the rows of rbf_kernel(X, anchors) @ T have the kernel as inner product."""
    values, vectors = descending_eigh(rbf_kernel(double(anchors), double(anchors), gamma))
    # Weaker directions would only amplify the rounding of float32 kernel values.
    keep = int((values > 1e-9 * values[0]).sum())
    return vectors[:, :keep] * reciprocal(values[:keep] ** 0.5)


def distances_to(rows: Array, anchors: Array) -> Array:
    """Return float64 squared distances of many NumPy or SciPy rows to a few, without a copy of the rows."""
    blocks = row_blocks(
        rows.shape[0], 4 * (anchors.shape[0] if is_sparse(rows) else max(anchors.shape)), rows
    )
    return np.concatenate(
        map_blocks(lambda block: squared_distances(double(rows[block]), anchors), blocks, rows)
    )


def gaussian(distances: Array, gamma: float) -> Array:
    # The floor keeps products of kernel values out of the subnormal range, where a CPU is many times slower.
    exponents = np.maximum(-gamma * distances, -300.0)
    return np.exp(exponents, out=exponents)


def median_gamma(distances: Array) -> float:
    """The median heuristic: a typical pair of distinct rows gets the kernel value 1 / e."""
    apart = distances[distances > 1e-12 * distances.max()]
    return 1 / float(np.median(apart)) if apart.size else 1.0
