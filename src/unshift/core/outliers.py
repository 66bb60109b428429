"""Rows so far from the rest that they would set every mean, scale and axis by themselves."""

import numpy as np

from unshift.core.backend import Array, double, full, is_sparse, namespace, row_blocks, stack_rows
from unshift.core.rows import reciprocal, squared_norms

# With fewer rows, the usual spread is too uncertain to call any row far.
_FEWEST_ROWS = 20
_PROBED_ROWS = 64
# A gross outlier is this many times as far from the median row as nine rows in ten are.
_DISTANCE_RATIO = 10
# A larger share removes more slips, and sooner a rare class that lies far out.
_MOST_OUTLIERS = 0.02
# A gross value is this many times as far from the median as the next one. A slipped digit gives about ten.
_JUMP, _FEWEST_VALUES = 5, 8


def gross_outliers(X: Array) -> Array:
    """Mark rows such as a -9999 placeholder or a slip of the unit, as the columns are or evened out."""
    xp, n_rows = namespace(X), X.shape[0]
    if is_sparse(X):
        distances = squared_norms(double(X))[:, None]
    else:
        probe = double(xp.sort(X[:: max(n_rows // _PROBED_ROWS, 1)], axis=0, stable=False))
        quarter = len(probe) // 4
        median, spread = probe[len(probe) // 2], probe[-1 - quarter] - probe[quarter]
        # A column that is often 0, like a pixel at the edge, has no usual spread.
        spread *= xp.count_nonzero(probe, axis=0) > 0.9 * len(probe)
        weights = xp.stack([full(len(spread), 1.0, spread), reciprocal(spread**2)], axis=1)
        blocks = row_blocks(n_rows, 16 * X.shape[1], X, at_least=16)
        distances = stack_rows([xp.square(X[rows] - median) @ weights for rows in blocks])
    usual = xp.sort(distances, axis=0, stable=False)[9 * n_rows // 10]
    far = (distances > _DISTANCE_RATIO**2 * usual) & (usual > 0) & (n_rows >= _FEWEST_ROWS)
    # More than a few such rows are a feature of the data.
    return xp.any(far & (far.sum(axis=0) <= 1 + _MOST_OUTLIERS * n_rows), axis=1)


def gross_values(values: Array) -> Array:
    """Mark numbers such as one with a slipped decimal point. A long tail has no such jump, so it stays."""
    distances = abs(values - np.median(values))
    top = np.sort(distances)[-2 - int(_MOST_OUTLIERS * len(values)) :]
    jumps = np.flatnonzero((top[1:] > _JUMP * top[:-1]) & (top[:-1] > 0))
    if len(values) < _FEWEST_VALUES or not len(jumps):
        return np.zeros(len(values), bool)
    return distances > top[jumps[0]]
