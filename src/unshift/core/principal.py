"""Principal axes, by whichever route suits the shape of the data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .backend import (
    Array,
    cast,
    dense,
    double,
    full,
    is_sparse,
    like,
    namespace,
    row_blocks,
    single,
    stack_rows,
)
from .memory import require_memory
from .parallel import product
from .rows import at_least, column_means, reciprocal

# Past this many rows and columns, "auto" keeps only the leading axes.
_ALL_AXES_UP_TO = 5000
_LEADING_AXES = 1024
# Subspace iteration replaces `eigh` when the matrix is this large and few of its axes are wanted.
_ITERATE_FROM = 2500
_POWER_STEPS = 6
_ROUGHLY_FROM = 1000
_ROUGH_STEPS = 4


@dataclass(frozen=True)
class Principal:
    """The eigendecomposition of the scatter (X - mean)'(X - mean), largest eigenvalue first.

    `lift` turns columns of coefficients on the axes into directions in the input space. It stands
    in for the matrix of axes, which for wide data is as large as a dense copy of X.
    """

    values: Array
    mean: Array
    lift: Callable[[Array], Array]
    coordinates: Callable[[], Array]
    mean_coordinates: Array

    def axes(self) -> Array:
        return self.lift(namespace(self.values).diag(full(len(self.values), 1.0, self.values)))


def descending_eigh(matrix: Array, count: int | None = None, tolerance: float = 1e-12) -> tuple[Array, Array]:
    """Return the leading eigenvalues and vectors that are not numerically zero; at least one."""
    xp = namespace(matrix)
    values, vectors = xp.linalg.eigh(matrix)
    rank = max(int(xp.sum(values > tolerance * values[-1].clip(min=0))), 1)
    keep = min(rank, count or rank)
    vectors = xp.flip(vectors[:, -keep:], axis=1)
    return at_least(xp.flip(values[-keep:], axis=0), 0.0), with_stable_signs(vectors)


def with_stable_signs(columns: Array) -> Array:
    """Flip each column so that its largest entry is positive."""
    xp = namespace(columns)
    upright = xp.max(columns, axis=0) >= -xp.min(columns, axis=0)
    return columns * (2 * cast(upright, columns.dtype) - 1)


def orthonormal_basis(columns: Array) -> Array:
    """Return orthonormal columns with the same span, less its numerically empty directions."""
    values, vectors = namespace(columns).linalg.eigh(columns.T @ columns)
    keep = max(int((values > 1e-11 * values[-1]).sum()), 1)
    return columns @ (vectors[:, -keep:] * reciprocal(at_least(values[-keep:], 0.0) ** 0.5))


def scatter(X: Array, mean: Array) -> Array:
    """Return (X - mean)'(X - mean), multiplied in the type of `mean`, without a copy of X."""
    if is_sparse(X):
        X = double(X)
        return dense(X.T @ X) - X.shape[0] * mean[:, None] * mean
    total = full((X.shape[1], X.shape[1]), 0.0, mean)
    for rows in row_blocks(len(X), X.shape[1], X, at_least=4096):
        centred = X[rows] - mean
        total += centred.T @ centred
    return total


def principal_axes(
    X: Array, n_axes: int | Literal["auto"] | None = None, centre: bool = True, rough: bool = False
) -> Principal:
    """Decompose the scatter of X. `coordinates()` gives the centred rows on the axes, in float32.

    With `rough`, a subspace that holds nearly the most variance will do.
    """
    n_rows, n_columns = X.shape
    size = min(n_rows, n_columns)
    count = (None if size <= _ALL_AXES_UP_TO else _LEADING_AXES) if n_axes == "auto" else n_axes
    mean = column_means(X) if centre else double(full(n_columns, 0.0, X))
    if count is not None and size > max(_ROUGHLY_FROM if rough else _ITERATE_FROM, 4 * count):
        return _from_axes(
            X, mean, *_subspace_iteration(X, mean, count, _ROUGH_STEPS if rough else _POWER_STEPS)
        )
    require_memory(
        40 * size**2,
        f"Decomposing {n_rows:,} rows of {n_columns:,} columns",
        "Keep fewer axes (n_axes, n_components) or rows (max_rows).",
        X,
    )
    if n_columns > n_rows:
        return _from_gram(X, mean, count)
    if rough and not is_sparse(X) and X.dtype == namespace(X).float32:
        return _from_axes(X, mean, *descending_eigh(double(scatter(X, single(mean))), count, tolerance=1e-6))
    return _from_axes(X, mean, *descending_eigh(scatter(X, mean), count))


def _from_axes(X: Array, mean: Array, values: Array, axes: Array) -> Principal:
    def coordinates() -> Array:
        if is_sparse(X):
            return single(product(X, axes) - mean @ axes)
        centre, rotation = cast(mean, X.dtype), single(axes)
        return stack_rows([single(X[rows] - centre) @ rotation for rows in row_blocks(len(X), X.shape[1], X)])

    return Principal(values, mean, lambda coefficients: axes @ coefficients, coordinates, mean @ axes)


def _from_gram(X: Array, mean: Array, count: int | None) -> Principal:
    if is_sparse(X):
        rows = double(X)
        shift = rows @ mean
        gram = dense(rows @ rows.T) - shift[:, None] - shift + mean @ mean
        on_mean = shift - mean @ mean
    else:
        rows = X - mean
        gram, on_mean = rows @ rows.T, rows @ mean
    values, vectors = descending_eigh(gram, count)
    lengths = values**0.5

    def lift(coefficients: Array) -> Array:
        weights = vectors @ (reciprocal(lengths)[:, None] * coefficients)
        directions = rows.T @ weights
        return directions - mean[:, None] * weights.sum(axis=0) if is_sparse(X) else directions

    mean_coordinates = (on_mean @ vectors) * reciprocal(lengths)
    return Principal(values, mean, lift, lambda: single(vectors * lengths), mean_coordinates)


def _subspace_iteration(X: Array, mean: Array, count: int, n_steps: int) -> tuple[Array, Array]:
    """Iterate on the shorter side of X, where orthonormalising is cheap. Products with X are float32."""
    # Sparse rows are centred implicitly, by `offset`.
    rows = single(X) if is_sparse(X) else single(X - cast(mean, X.dtype))
    offset = single(mean) * is_sparse(X)

    def to_scores(directions: Array) -> Array:
        return product(rows, directions) - offset @ directions

    def to_directions(scores: Array) -> Array:
        return product(rows.T, scores - scores.mean(axis=0) if is_sparse(X) and mean.any() else scores)

    is_wide = X.shape[1] > X.shape[0]
    there, back = (to_directions, to_scores) if is_wide else (to_scores, to_directions)
    image = like(np.random.default_rng(0).standard_normal((min(X.shape), count + count // 4 + 16)), mean)
    for _ in range(n_steps):
        basis = orthonormal_basis(image)
        image = double(back(middle := there(single(basis))))
    values, vectors = descending_eigh(basis.T @ image, count, tolerance=1e-6)
    if is_wide:
        return values, double(middle @ single(vectors * reciprocal(values**0.5)))
    return values, basis @ vectors


def with_mean_axis(principal: Principal) -> Principal:
    """Add the part of the mean that the axes miss, so that they span the uncentred rows too."""
    xp = namespace(principal.values)
    rest = principal.mean - principal.lift(principal.mean_coordinates[:, None])[:, 0]
    length = (rest @ rest) ** 0.5
    if length <= 1e-6 * (principal.mean @ principal.mean) ** 0.5:
        return principal

    def lift(coefficients: Array) -> Array:
        return principal.lift(coefficients[:-1]) + (rest / length)[:, None] * coefficients[-1]

    def coordinates() -> Array:
        centred = principal.coordinates()
        return xp.concat([centred, full((centred.shape[0], 1), 0.0, centred)], axis=1)

    values = xp.concat([principal.values, full(1, 0.0, principal.values)])
    on_axes = xp.concat([principal.mean_coordinates, length[None]])
    return Principal(values, principal.mean, lift, coordinates, on_axes)
