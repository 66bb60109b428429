"""Second opinions on the target's labels, from two plain classifiers that know nothing of the model."""

from dataclasses import dataclass

import numpy as np

from ..core.backend import Array, double, single
from ..core.neighbors import nearest, nearest_others
from ..core.rows import class_means, unit_rows
from .space import NARROW_UP_TO

_VOTERS = 3
_ROUNDS = 4
_SHRINKAGE = 0.5
_PROBED_ROWS = 500


@dataclass(frozen=True, eq=False)
class Opinions:
    """For each target row, its nearest source rows' labels and the label of a self-trained discriminant."""

    neighbor_labels: Array
    discriminant_labels: Array
    source_counts: Array
    source_consistency: float

    def neighbor_support(self, labels: Array) -> Array:
        votes = (self.neighbor_labels == labels[:, None]).sum(axis=1)
        return votes / self.source_counts[labels].clip(1, self.neighbor_labels.shape[1])

    def support(self, labels: Array) -> Array:
        """Return how far the opinions back each row's label, from 0 to 1."""
        return (self.neighbor_support(labels) + (self.discriminant_labels == labels)) / 2


def aligned(source: Array, target: Array) -> tuple[Array, Array]:
    """Centre the source, and move the target's mean onto it if that brings their rows closer.

    It does not when the means differ because the class shares do.
    """
    centre = source.mean(axis=0)
    source, probe = source - centre, target[:: -(-len(target) // _PROBED_ROWS)]
    offset = min(centre, target.mean(axis=0), key=lambda at: (nearest(probe - at, source)[0] ** 0.5).mean())
    return source, target - offset


def second_opinions(source: Array, y: Array, target: Array, n_classes: int) -> Opinions:
    source, target = map(_directions, aligned(source, target))
    whitening = _whitening(source, y, n_classes)
    white_source = _directions(source @ whitening)
    neighbors = nearest(_directions(target @ whitening), white_source, _VOTERS)[1]
    consistency = (y[nearest_others(white_source, 1)[1][:, 0]] == y).mean()

    labels, both = discriminant(source, y, target, n_classes), np.concatenate([source, target])
    for _ in range(_ROUNDS):
        labels = discriminant(both, np.concatenate([y, labels]), target, n_classes)
    return Opinions(y[neighbors], labels, np.bincount(y, minlength=n_classes), float(consistency))


def discriminant(rows: Array, y: Array, queries: Array, n_classes: int) -> Array:
    """Return the class whose mean is nearest each query, after whitening."""
    whitening = _whitening(rows, y, n_classes)
    means, counts = class_means(rows, y, n_classes)
    present = np.flatnonzero(counts)
    best = nearest(_directions(queries @ whitening), _directions(means[present] @ whitening))[1]
    return present[best[:, 0]]


def _directions(Z: Array) -> Array:
    return Z if Z.shape[1] <= NARROW_UP_TO else unit_rows(Z)


def _whitening(rows: Array, y: Array, n_classes: int) -> Array:
    """Return the map that evens out the spread within classes, part of the way."""
    gaps = rows - class_means(rows, y, n_classes)[0][y]
    values, vectors = np.linalg.eigh(double(gaps.T @ gaps))
    return single(vectors * (values / (values.mean() or 1.0) + _SHRINKAGE) ** -0.5)
