"""Measures of how two domains differ that need no fitted model."""

from typing import Literal

import numpy as np

from unshift.core.backend import Array, double, group_counts
from unshift.core.neighbors import nearest, nearest_in_both_domains
from unshift.core.rows import reciprocal
from unshift.core.sampling import evenly_spaced

# More neighbours steady the measures, but blur a shift that is small beside the distance between rows.
_NEIGHBORS = 3
# The share of the expected neighbours from which the domains count as mixed.
_EVEN = 0.92
# Rows that `overlap` tests, and source rows that it searches. Its time grows with their product.
_PROBES, _REFERENCES = 500, 4000
# A row is near if it is within this quantile of the source's own distances. Higher lets outliers set it.
_USUAL = 0.9
# Added to each variance of the correlation matrix, so that an exact dependency is not infinitely telling.
_RIDGE = 0.01
# A move in deviations, and the share by which two factors may differ. Samples of 100 rows differ by a tenth.
_FAR, _SAME_FACTOR = 5.0, 0.25


def mixing(rows: Array, y: Array, n_classes: int, exact: bool = True) -> Literal["even", "apart", "unclear"]:
    """Tell whether target rows have as many source neighbours as after a random split of each class.

    `rows` are the source's, of the classes `y`, and then the target's. None is a copy of another.
    """
    n_source = len(y)
    _, neighbors, nearest_source = nearest_in_both_domains(rows, n_source, _NEIGHBORS, exact)
    labels = y[nearest_source]
    source, target = group_counts(y, n_classes), group_counts(labels, n_classes)
    expected = (source * reciprocal(source + target - 1))[labels]
    observed = double(neighbors[n_source:] < n_source).mean(axis=1)
    if observed.sum() / expected.sum() >= _EVEN:
        return "even"
    deviation = float((expected * (1 - expected)).sum() / 2) ** 0.5 + 1e-9
    return "apart" if float((expected - observed).sum()) > 3 * deviation else "unclear"


def overlap(source: Array, target: Array) -> float:
    """Return the share of target rows that lie as near to the source's rows as those do to each other.

    It is 1 for a random split, and 0 for a target that lies wholly outside the source.
    """
    source = source[evenly_spaced(len(source), _REFERENCES)]
    count = min(_NEIGHBORS + 2, len(source) - 1)
    within = nearest(source[evenly_spaced(len(source), _PROBES)], source, count + 1)[0][:, -1]
    across = nearest(target[evenly_spaced(len(target), _PROBES)], source, count)[0][:, -1]
    return min(float(np.mean(across <= np.quantile(within, _USUAL) + 1e-6)) / _USUAL, 1.0)


def gap_anomaly(source: Array, target: Array) -> float:
    """Return how far the gap between the means breaks the correlations of standardised source columns.

    It is the gap's Mahalanobis length over its plain length, squared, relative to that of source rows.
    Choosing other rows moves columns together, as they vary, and gives about 1 or less. An offset that an
    instrument adds to each column takes no notice of correlations, and gives more.
    """
    centre = source.mean(axis=0)
    # Rows look more ordinary under a covariance that they helped to estimate, so other rows are measured.
    fitted, others = source[::2] - centre, source[1::2] - centre
    _, singular, axes = np.linalg.svd(fitted, full_matrices=False)
    variances = singular**2 / len(fitted) + _RIDGE

    def stretch(rows: Array) -> float:
        along, total = ((rows @ axes.T) ** 2).sum(axis=0), float((rows**2).sum())
        return (float(along @ (1 / variances)) + max(total - float(along.sum()), 0.0) / _RIDGE) / (
            total or 1.0
        )

    return stretch(target.mean(axis=0, keepdims=True) - centre) / (stretch(others) or 1.0)


def has_new_unit(source: Array, target: Array) -> bool:
    """Tell whether a few columns moved far, each by one factor on its mean and its spread alike."""
    means, spreads = (np.array([f(X, axis=0) for X in (source, target)]) for f in (np.mean, np.std))
    moved = abs(means[1] - means[0]) > _FAR * spreads.min(axis=0)
    if not 0 < moved.sum() <= len(moved) / 3 or not (means[:, moved].all() and spreads[:, moved].all()):
        return False
    factors, stretches = (values[1, moved] / values[0, moved] for values in (means, spreads))
    return bool(np.all((abs(stretches / factors - 1) < _SAME_FACTOR) & (abs(np.log2(abs(factors))) > 1)))
