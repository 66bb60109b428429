"""Sparse filtering, normalised within each domain, with its exact gradient."""

from collections.abc import Callable
from typing import Any

from unshift.core.backend import Array, full, namespace
from unshift.core.parallel import product
from unshift.core.rows import unit_rows

_SMOOTHING = 1e-8

# Given the features, returns its value and its gradient with respect to them.
Penalty = Callable[[Array], tuple[Array, Array]]


def column_norms(linear: Array) -> Array:
    return (linear * linear + _SMOOTHING).sum(axis=0) ** 0.5


def filter_rows(linear: Array, norms: Array) -> Array:
    """Take soft absolute values, divide the columns by `norms`, and scale the rows to length 1."""
    return unit_rows((linear * linear + _SMOOTHING) ** 0.5 / norms)


def _outer(a: Array, b: Array) -> Array:
    """NumPy sends a product to BLAS only if its inner size is at least 2, and is ten times slower without."""
    xp = namespace(a)
    return xp.stack([a, a], axis=1) @ xp.stack([b, xp.zeros_like(b)])


class SparseFiltering:
    """The objective: each domain's mean L1 norm of the features, plus a penalty on them."""

    def __init__(self, X: Array, n_source: int, exact_gradient: bool = True) -> None:
        self.X = X
        self.exact_gradient = exact_gradient
        self.domains = (slice(0, n_source), slice(n_source, X.shape[0]))
        self.row_weights = full(X.shape[0], 1 / n_source, X)
        self.row_weights[n_source:] = 1 / (X.shape[0] - n_source)
        self._last: tuple[Any, ...] = (None,)

    def linear(self, W: Array) -> Array:
        return self._forward(W)[1]

    def features(self, W: Array) -> Array:
        return self._forward(W)[3]

    def _forward(self, W: Array) -> tuple[Any, ...]:
        # A round starts where the last one ended, so the last pass is kept.
        if self._last[0] is not W:
            xp = namespace(W)
            linear = product(self.X, W)
            squares = linear * linear
            squares += _SMOOTHING
            column_factors, row_sizes = [], []
            for rows in self.domains:
                block = squares[rows]
                column_factors.append(self.row_weights[rows][0] / (self.row_weights[rows] @ block))
                row_sizes.append(block @ column_factors[-1])
                block *= _outer(1 / row_sizes[-1], column_factors[-1])
            self._last = (W, linear, squares, xp.sqrt(squares), column_factors, row_sizes)
        return self._last

    def __call__(self, W: Array, penalty: Penalty) -> tuple[Array, Array]:
        """Return the objective at W and its gradient.

        Let A = XW, c and r be the column and row norms, F the features and g the gradient at F.
        Through both normalisations the gradient at A is A (g / F - p - r^2 q) / (r c)^2, where p
        holds the row sums of F g, and q the column sums of F g - F^2 p.
        """
        xp = namespace(W)
        _, linear, squares, F, column_factors, row_sizes = self._forward(W)
        value, gradient = penalty(F)
        value = value + (self.row_weights @ F).sum()
        gradient += self.row_weights[:, None]
        for rows, columns, sizes in zip(self.domains, column_factors, row_sizes, strict=True):
            block = gradient[rows]
            p = xp.vecdot(block, F[rows])
            q = xp.einsum("ij,ij->j", block, F[rows]) - p @ squares[rows]
            block /= F[rows]
            block *= _outer(1 / sizes, columns)
            if self.exact_gradient:
                block -= xp.stack([p / sizes, xp.ones_like(p)], axis=1) @ xp.stack([columns, q * columns])
        gradient *= linear
        return value, product(self.X.T, gradient)
