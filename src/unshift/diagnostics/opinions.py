"""Second opinions on the target's labels, from plain classifiers."""

import numpy as np

from ..core.backend import Array, double, single
from ..core.neighbors import nearest
from ..core.rows import class_means, unit_rows
from .space import NARROW_UP_TO

_VOTERS = 3
_ROUNDS = 4
_SHRINKAGE = 0.5
_PROBED_ROWS = 500


class Opinions:
    """Three judges of a labelling: nearest source rows in two metrics, and a self-trained discriminant.

    The labels of a row's nearest source rows are close to draws from its true class probabilities, so
    the share of them that back a prediction is close to the chance that it is right.
    """

    def __init__(self, source: Array, y: Array, target: Array, n_classes: int) -> None:
        source, self._target = map(_directions, aligned(source, target))
        self._source, self._y, self._n_classes = source, y, n_classes
        self._both = np.concatenate([source, self._target])
        self._source_votes = self._votes(_whitening(source, y, n_classes))
        labels = discriminant(source, y, self._target, n_classes)
        for _ in range(_ROUNDS):
            labels = discriminant(self._both, np.concatenate([y, labels]), self._target, n_classes)
        self._discriminant_labels = labels

    def support(self, labels: Array) -> Array:
        """Return how far the judges back each target row's label, from 0 to 1."""
        # If the labels are right, their metric also plays down what differs between the domains.
        votes = self._votes(_whitening(self._both, np.concatenate([self._y, labels]), self._n_classes))
        backing = (np.hstack([self._source_votes, votes]) == labels[:, None]).sum(axis=1)
        voters = np.bincount(self._y, minlength=self._n_classes)[labels].clip(1, _VOTERS)
        return (backing / voters + (self._discriminant_labels == labels)) / 3

    def _votes(self, metric: Array) -> Array:
        target, source = (_directions(Z @ metric) for Z in (self._target, self._source))
        return self._y[nearest(target, source, _VOTERS)[1]]


def aligned(source: Array, target: Array) -> tuple[Array, Array]:
    """Centre the source, and move the target's mean onto it if that brings their rows closer.

    It does not when the means differ because the class shares do.
    """
    centre = source.mean(axis=0)
    source, probe = source - centre, target[:: -(-len(target) // _PROBED_ROWS)]
    offset = min(centre, target.mean(axis=0), key=lambda at: (nearest(probe - at, source)[0] ** 0.5).mean())
    return source, target - offset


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
