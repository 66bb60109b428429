"""Finding a new class that a labelling has merged with a known one.

On sensors, a new class often lies no farther from the source than the shift has put the known ones. It then
shows as a second cluster among the rows of one label.
"""

import numpy as np

from unshift.core.backend import Array
from unshift.core.discriminant import discriminant
from unshift.core.graphs import separate_clusters
from unshift.core.rows import class_means, squared_distances, unit_rows

# In squared distances: a stray cluster is half as far from its class's main cluster as classes are from
# each other, twice as far as any in the source, and clearly farther than the main one from the source's.
_OF_CLASS_GAP, _OF_SOURCE_GAP, _OF_MAIN_CLUSTER = 0.5, 2.0, 1.5


def stray_clusters(source: Array, y: Array, target: Array, labels: Array, by_angle: bool) -> list[Array]:
    """Return the positions of each cluster that has a class's label, but lies apart from that class."""
    n_classes = int(y.max()) + 1
    whiten = discriminant(source, y, n_classes)[0]
    source, target = (unit_rows(Z @ whiten) if by_angle else Z @ whiten for Z in (source, target))
    used = np.unique(labels)
    if len(used) < 2:
        return []
    means = class_means(target, labels, n_classes)[0][used]
    class_gap, found = np.median(np.sort(squared_distances(means, means), axis=1)[:, 1]), []
    for label in used:
        rows = np.flatnonzero(labels == label)
        clusters, centres = _clustered(target[rows])
        if len(centres) > 1:
            in_source = _clustered(source[y == label])[1]
            to_source = squared_distances(centres, in_source).min(axis=1)
            gaps = squared_distances(centres, centres)[to_source.argmin()]
            bar = max(
                _OF_CLASS_GAP * class_gap, _OF_SOURCE_GAP * squared_distances(in_source, in_source).max()
            )
            is_stray = (gaps > bar) & (to_source > _OF_MAIN_CLUSTER * to_source.min())
            found += [rows[clusters == cluster] for cluster in np.flatnonzero(is_stray)]
    return found


def _clustered(rows: Array) -> tuple[Array, Array]:
    clusters = separate_clusters(rows)
    return clusters, class_means(rows, clusters, clusters.max() + 1)[0]
