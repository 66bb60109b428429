"""The `scale` parameter: deciding whether columns are in mixed units, and evening them out."""

from dataclasses import dataclass, replace

from unshift.core.backend import Array, double, is_sparse, namespace, row_blocks
from unshift.core.rows import at_least, column_means, reciprocal
from unshift.estimator.problem import Problem
from unshift.model.steps import Rescale

# Columns are in mixed units when the largest is this many times the size of the smaller quarter.
_MIXED_RATIO = 10
_MIXED_RATIO_OF_COUNTS = 50
# Readings whose zero is arbitrary, such as dates or pressures, would all point the same way.
_FAR_FROM_ORIGIN = 20
# So few columns are seldom pixels or counts, and too few to tell whether their units differ.
_ALWAYS_UP_TO = 8
# Up to this many columns, a row's length carries much of what tells the classes apart.
NARROW_UP_TO = 32
# Sparse rows that are at least this full take no more memory dense.
DENSE_FROM = 1 / 3


@dataclass(frozen=True)
class ColumnMoments:
    mean: Array
    variance: Array
    filled: Array  # the share of values that are not 0

    @property
    def spread(self) -> Array:
        """The deviation, but for a mostly empty column the size of the values that it does have."""
        return (self.variance * reciprocal(self.filled)) ** 0.5


def column_moments(X: Array) -> ColumnMoments:
    n_rows = X.shape[0]
    mean = column_means(X)
    if is_sparse(X):
        variance = at_least(X.astype(float, copy=False).power(2).sum(axis=0) / n_rows - mean**2, 0.0)
        filled = (X != 0).sum(axis=0)
    else:
        xp = namespace(X)
        gaps = (X[rows] - mean for rows in row_blocks(n_rows, 16 * X.shape[1], X, at_least=16))
        variance = sum(xp.einsum("ij,ij->j", gap, gap) for gap in gaps) / n_rows
        filled = xp.count_nonzero(X, axis=0)
    # What rounding leaves of a constant column is not variation.
    return ColumnMoments(mean, variance * (variance > 1e-24 * mean**2), double(filled) / n_rows)


def in_mixed_units(X: Array) -> bool:
    """Tell a table of unlike measurements from pixels, counts and embeddings."""
    # Some hundreds of rows settle this; a column that they miss is too rare to matter.
    X = X[:: max(X.shape[0] // 500, 1)]
    moments = column_moments(X)
    xp = namespace(moments.mean)
    varying = moments.variance > 0
    if not xp.any(varying):
        return False
    if moments.mean @ moments.mean > _FAR_FROM_ORIGIN**2 * moments.variance.sum():
        return True
    values = X.data if is_sparse(X) else X
    counts = moments.filled.mean() < DENSE_FROM and bool(xp.all((values >= 0) & (values == xp.round(values))))
    magnitude = ((moments.variance + moments.mean**2) * reciprocal(moments.filled)) ** 0.5
    for sizes in (moments.spread, magnitude):
        small = xp.sort(sizes[varying])[(int(varying.sum()) - 1) // 4]
        if sizes.max() > small * (_MIXED_RATIO_OF_COUNTS if counts else _MIXED_RATIO):
            return True
    return False


def column_scaling(X: Array, scale: str | None) -> Rescale | None:
    """Return the step that scales these columns as `scale` asks, if they need one."""
    if scale is None or (scale == "auto" and X.shape[1] > _ALWAYS_UP_TO and not in_mixed_units(X)):
        return None
    moments = column_moments(X)
    if scale == "standard":
        return Rescale(None if is_sparse(X) else moments.mean, reciprocal(moments.variance**0.5))
    # Mostly empty data is not centred, so that its dense and sparse layouts give one result.
    return Rescale(moments.mean if moments.filled.mean() >= DENSE_FROM else None, reciprocal(moments.spread))


def scaled(problem: Problem, scale: str | None) -> Problem:
    """Return the problem with its columns scaled as `scale` asks, by both domains together."""
    step = column_scaling(problem.X, scale)
    if step is None:
        return problem
    return replace(problem, narrow=problem.X.shape[1] <= NARROW_UP_TO).mapped(step)
