"""Moving each numeric column of the target to the source's mean and spread, or by what controls show."""

import numpy as np
from scipy.special import comb

from unshift.auto.examples import Examples, usual_range
from unshift.core.backend import Array, dense
from unshift.core.rows import class_means, reciprocal
from unshift.estimator.scaling import DENSE_FROM, column_moments
from unshift.model.steps import Recentre, Rescale, Step

# Added to both variances, as a share of their mean, so that a nearly constant column is not blown up.
_VARIANCE_FLOOR = 0.02
# Trimming more resists more wild values, and hides more of a real change in the tails.
_EXTREME_SHARE = 0.005
# The share of the controls' offset that all rows show: from where it counts, to where it does in full.
_BACKED = (0.2, 0.5)
# Fewer labels show no offset. Random labels are taken for controls once in that many draws.
_FEWEST_CONTROLS, _DRAWS = 4, 100
# Ten random labels of a skewed target are often of one class. A class with this part of its share is a stray.
_SURELY_CONTROLS, _STRAY = 15, 0.2


def reading_columns(source: Examples) -> Array:
    """Return the columns with a zero point and a gain: not categories, flags or mostly empty counts."""
    numbers = source.X[:, : source.n_numeric]
    filled = np.asarray((numbers != 0).sum(axis=0))
    is_flag = filled == np.asarray((numbers == 1).sum(axis=0))
    return np.flatnonzero((filled >= DENSE_FROM * len(source.y)) & ~is_flag)


def recalibration(source: Examples, target: Array, shares: Array | None) -> tuple[Step, ...]:
    """Return steps that give the target the moments of a source with these class shares."""
    columns = reading_columns(source)
    counts = np.bincount(source.y, minlength=source.n_classes).astype(float)
    weights = None if shares is None else (shares * reciprocal(counts))[source.y]
    (mean, variance), (own_mean, own_variance) = (
        _moments(source.X[:, columns], weights),
        _moments(target[:, columns]),
    )

    floor = _VARIANCE_FLOOR * (variance + own_variance) / 2 + 1e-300
    gains, offsets = np.ones(target.shape[1]), np.zeros(target.shape[1])
    gains[columns] = ((variance + floor) / (own_variance + floor)) ** 0.5
    offsets[columns] = gains[columns] * own_mean - mean
    return Rescale(None, gains), Recentre(offsets)


def are_controls(given: Array, target: Array, y: Array) -> bool:
    """Whether the labels were picked from few classes. `given` has one for each target row, or -1.

    Random labels also lack the classes that the target lacks, but then their rows are like the rest.
    """
    is_given, shares = given >= 0, np.bincount(y) / len(y)
    counts, count = np.bincount(given[is_given], minlength=len(shares)), int(is_given.sum())
    if count < _FEWEST_CONTROLS or len(counts) > len(shares):
        return False
    if counts.max() == count >= _SURELY_CONTROLS:
        return True
    is_main = counts > _STRAY * count * shares
    chance = comb(len(shares), is_main.sum()) * shares[is_main].sum() ** counts[is_main].sum()
    if is_main.sum() > 1 and chance >= 1 / _DRAWS:
        return False
    draws = np.random.default_rng(0).permuted(np.tile(is_given, (_DRAWS, 1)), axis=1)
    means = (np.vstack([is_given, draws]) / count - 1 / len(given)) @ target
    gaps = means**2 @ reciprocal(column_moments(target).variance)
    return bool(gaps[0] > gaps[1:].max() + 1e-9)


def offset_of_controls(source: Examples, controls: Array, labels: Array) -> Array:
    """Return each column's gap between the controls and the source's rows of their classes, beyond chance."""
    columns, offsets = reading_columns(source), np.zeros(controls.shape[1])
    rows = dense(source.X[:, columns]).astype(np.float64)
    means, counts = class_means(rows, source.y, source.n_classes)
    gaps = _moments(dense(controls[:, columns]) - means[labels])[0]
    within = _moments((rows - means[source.y])[np.isin(source.y, labels)])[1]
    noise = (within + _VARIANCE_FLOOR * _moments(rows)[1]) * (
        1 / len(labels) + 1 / counts[np.unique(labels)].sum()
    )
    # Each gap shrinks by the share that noise explains: of all the gaps, or of its own if that stands out.
    scores = gaps**2 * reciprocal(noise)
    beyond = np.maximum(scores.sum() / max(len(scores), 1), scores / (2 * np.log(len(scores) + 1) + 1))
    offsets[columns] = gaps * (1 - 1 / beyond.clip(min=1))
    return offsets


def backing(offsets: Array, source: Examples, target: Array) -> float:
    """Return how far the whole target moved by the offsets too. Unusual controls fake some that it lacks."""
    columns = reading_columns(source)
    (mean, variance), own_mean = _moments(source.X[:, columns]), _moments(target[:, columns])[0]
    scaled = offsets[columns] * reciprocal(variance)
    return float(np.interp(scaled @ (own_mean - mean) / (scaled @ offsets[columns] or 1.0), _BACKED, (0, 1)))


def _moments(X: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """Return each column's mean and variance, with the most extreme values drawn in."""
    X = dense(X).astype(np.float64)
    X = X.clip(*usual_range(np.sort(X, axis=0), _EXTREME_SHARE))
    weights = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    mean = weights @ X
    return mean, weights @ (X - mean) ** 2
