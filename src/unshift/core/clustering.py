"""Lloyd's k-means from given centres."""

from .backend import Array, namespace, single
from .rows import class_means
from .top_k import best_scores, search_table


def k_means(X: Array, centres: Array, most_passes: int = 100) -> tuple[Array, Array]:
    """Return the centres, and the cluster of each row. An empty cluster keeps its centre."""
    xp, rows, previous = namespace(X), single(X), None
    for _ in range(most_passes):
        labels = best_scores(rows, search_table(single(centres)), 1)[1][:, 0]
        if previous is not None and xp.all(labels == previous):
            break
        means, counts = class_means(X, labels, centres.shape[0])
        centres, previous = xp.where(counts[:, None] > 0, means, centres), labels
    return centres, labels
