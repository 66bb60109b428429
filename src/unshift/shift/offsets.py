"""Whether a gap between two means runs with the way the rows vary, or against it."""

import numpy as np

from unshift.core.backend import Array

# Added to each variance of the correlation matrix, so that an exact dependency is not infinitely telling.
_RIDGE = 0.01
# A move in deviations, and the share by which two factors may differ. Samples of 100 rows differ by a tenth.
_FAR, _SAME_FACTOR = 5.0, 0.25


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
