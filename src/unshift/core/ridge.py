"""Ridge regression, with its penalty chosen on held-out rows."""

from collections.abc import Sequence

import numpy as np

from unshift.core.backend import Array, double, is_sparse, with_short_indices
from unshift.core.principal import principal_axes
from unshift.core.rows import squared_norms
from unshift.core.sampling import other_rows

# As shares of the mean scatter of a column. Spectra need the smallest, and noise the largest.
_PENALTIES = 10.0 ** np.arange(2, -6.1, -0.5)
# Each takes an iterative solve of its own.
_SPARSE_PENALTIES = 10.0 ** np.arange(2, -3, -1)


def ridge_path(X: Array, values: Array, weights: Array, penalties: Array) -> tuple[Array, Array]:
    """Minimise sum(weights (X b + c - values)^2) + penalty |b|^2. Return b in columns, and c, for each."""
    if is_sparse(X):
        from sklearn.linear_model import Ridge

        copies = np.tile(values[:, None], len(penalties))
        model = Ridge(penalties, solver="lsqr", max_iter=200).fit(
            with_short_indices(double(X)), copies, weights
        )
        return model.coef_.reshape(len(penalties), -1).T, model.intercept_
    shares, roots = weights / weights.sum(), weights**0.5
    mean, level = shares @ X, shares @ values
    rows = (X - mean) * roots[:, None]
    principal = principal_axes(rows, "auto", centre=False)
    products = (rows.T @ (roots * (values - level))) @ (axes := principal.axes())
    slopes = axes @ (products[:, None] / (principal.values[:, None] + penalties))
    return slopes, level - mean @ slopes


def fit_ridge(X: Array, values: Array, weights: Array, folds: Sequence[Array]) -> tuple[Array, Array, Array]:
    """Return the slopes as a column, the intercept, and the predictions for `folds`, each from other rows."""
    mean = X.T @ (weights / weights.sum())
    scatter = weights @ (squared_norms(X) - mean @ mean if is_sparse(X) else squared_norms(X - mean))
    penalties = (max(scatter, 0.0) / X.shape[1] or 1.0) * (_SPARSE_PENALTIES if is_sparse(X) else _PENALTIES)
    parts = []
    for held in folds:
        kept = other_rows(len(values), held)
        slopes, intercepts = ridge_path(X[kept], values[kept], weights[kept], penalties)
        parts.append(X[held] @ slopes + intercepts)
    checked, predictions = np.concatenate(folds), np.concatenate(parts)
    best = int(np.argmin(weights[checked] @ (predictions - values[checked, None]) ** 2))
    return *ridge_path(X, values, weights, penalties[[best]]), predictions[:, best]
