"""Lloyd's k-means from given centres."""

from .backend import Array, namespace
from .neighbors import nearest
from .rows import class_means

_MAX_PASSES = 100


def k_means(X: Array, centres: Array) -> Array:
    """Return the centres after convergence. An empty cluster keeps its centre."""
    xp = namespace(X)
    previous = None
    for _ in range(_MAX_PASSES):
        labels = nearest(X, centres)[1][:, 0]
        if previous is not None and xp.all(labels == previous):
            break
        means, counts = class_means(X, labels, centres.shape[0])
        centres, previous = xp.where(counts[:, None] > 0, means, centres), labels
    return centres
