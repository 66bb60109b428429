"""A small dense space in which to compare the domains. It does not depend on the model."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from unshift.core.backend import Array, dense, is_sparse, single, stack_rows
from unshift.core.neighbors import nearest
from unshift.core.rows import at_least, column_means, reciprocal, scale_rows, squared_norms
from unshift.diagnostics.samples import in_layout
from unshift.estimator.scaling import DENSE_FROM, column_scaling
from unshift.model.steps import Rescale

# More axes keep more of wide data's detail, and slow every neighbour search.
_AXES = 128
# Target rows that decide whether to align the means. More steady that choice, and take longer.
_PROBED_ROWS = 500


@dataclass(frozen=True, eq=False)
class ComparisonSpace:
    """Leading principal axes: of standardised columns for a table, and otherwise of unit rows."""

    sparse: bool
    rescale: Rescale | None
    mean: Array
    axes: Array
    typical_length: float

    @classmethod
    def of(cls, source: Array, target: Array) -> Self:
        X = stack_rows([source, target])
        sparse = is_sparse(X) and X.count_nonzero() < DENSE_FROM * X.shape[0] * X.shape[1]
        X = in_layout(X, sparse)
        lengths, rescale = squared_norms(X) ** 0.5, column_scaling(X, "auto")
        if rescale:  # here the layout alone decides on centring
            rescale = replace(rescale, centre=None if sparse else column_means(X))
        X = rescale(X) if rescale else scale_rows(X, reciprocal(lengths))
        return cls(sparse, rescale, *leading_axes(X), float(lengths.mean()) or 1.0)

    def place(self, X: Array) -> Array:
        """Return each row's coordinates, then two columns for what those lose: its remainder and length."""
        X = in_layout(X, self.sparse)
        if self.rescale:
            X, size = self.rescale(X), np.zeros(X.shape[0])
        else:
            lengths = squared_norms(X) ** 0.5
            X, size = scale_rows(X, reciprocal(lengths)), np.log(0.1 + lengths / self.typical_length) / 2
        Z = _on_axes(X, self.mean, self.axes)
        remainder = squared_norms(X) - 2 * (X @ self.mean) + self.mean @ self.mean - squared_norms(Z)
        return single(np.column_stack([Z, at_least(remainder, 0.0) ** 0.5, size]))


def coordinates(placed: Array) -> Array:
    return placed[:, :-2]


def leading_axes(X: Array) -> tuple[Array, Array]:
    """Return the mean row, and axes that roughly span the most variation about it, largest first."""
    mean = column_means(X)
    rows = X if is_sparse(X) else X - mean
    rows = single(rows / (abs(rows).max() or 1.0))
    span = randomized_svd(rows, min(_AXES, *X.shape), n_iter=1, random_state=0)[2].T
    # Sparse rows could not be centred before, so the axes are ordered now.
    Z = rows @ span
    return mean, span @ np.linalg.eigh(np.atleast_2d(np.cov(Z.T)))[1][:, ::-1].astype(np.float32)


def _on_axes(X: Array, mean: Array, axes: Array) -> Array:
    return single(X @ axes - mean @ axes) if is_sparse(X) else single(X - mean) @ axes


def on_own_axes(source: Array, target: Array) -> tuple[Array, Array]:
    """Return rows that need no scaling, such as adapted features, on their leading axes."""
    X = stack_rows([source, target])
    X = X / (abs(X).max() or 1.0)
    Z = dense(_on_axes(X, *leading_axes(X)))
    return Z[: source.shape[0]], Z[source.shape[0] :]


def aligned(source: Array, target: Array) -> tuple[Array, Array]:
    """Centre the source, and move the target's mean onto it if that brings their rows closer.

    It does not when the means differ because the class shares do.
    """
    centre = source.mean(axis=0)
    source, probe = source - centre, target[:: -(-len(target) // _PROBED_ROWS)]
    offset = min(centre, target.mean(axis=0), key=lambda at: (nearest(probe - at, source)[0] ** 0.5).mean())
    return source, target - offset
