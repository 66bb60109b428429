"""Whether a gap between two means runs with the way the rows vary, or against it."""

import numpy as np

from ..core.backend import Array

# Added to each variance of the correlation matrix, so that an exact dependency is not infinitely telling.
_RIDGE = 0.01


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
