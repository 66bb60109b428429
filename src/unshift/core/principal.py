"""Principal axes, by whichever route suits the shape of the data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from unshift.core.backend import (
    Array,
    cast,
    dense,
    double,
    full,
    identity,
    is_sparse,
    like,
    namespace,
    require_memory,
    row_blocks,
    single,
    stack_rows,
)
from unshift.core.parallel import moments, own_threads, product
from unshift.core.rows import at_least, column_means, reciprocal

# Past this many rows and columns, "auto" keeps only the leading axes.
_ALL_AXES_UP_TO = 5000
_LEADING_AXES = 1024
# Subspace iteration replaces `eigh` when the matrix is this large and few of its axes are wanted.
_ITERATE_FROM, _ROUGHLY_FROM = 2500, 1000
# Each step costs as much as the last. Few axes are cheap to refine, and all of them matter. Of many, a method
# goes on to use the leading ones, which converge first.
_POWER_STEPS, _ONE_MORE_STEP_BELOW = 5, (1024, 256)
# Up to this many columns for each axis, forming their products once is cheaper than two passes a step.
_PRODUCTS_UP_TO = 12
_INVERTED_WHOLE = 48  # halving a smaller matrix spends more in Python than it saves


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
    known_axes: Array | None = None

    def axes(self) -> Array:
        if self.known_axes is None:
            return self.lift(identity(len(self.values), self.values))
        return double(self.known_axes)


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


def inverse_root(matrix: Array) -> Array:
    """Return the upper triangular A with A' matrix A = I, for a positive definite matrix."""
    return _inverse_of_lower(namespace(matrix).linalg.cholesky(matrix)).T


def _inverse_of_lower(lower: Array) -> Array:
    """Invert by halves, which leaves the work to products. NumPy's own inverse ignores the zeros."""
    xp, half = namespace(lower), len(lower) // 2
    if len(lower) <= _INVERTED_WHOLE:
        return xp.linalg.inv(lower)
    first, second = _inverse_of_lower(lower[:half, :half]), _inverse_of_lower(lower[half:, half:])
    inverse = xp.zeros_like(lower)
    inverse[:half, :half], inverse[half:, half:] = first, second
    inverse[half:, :half] = -(second @ lower[half:, :half] @ first)
    return inverse


def scatter(X: Array, mean: Array) -> Array:
    """Return (X - mean)'(X - mean), multiplied in the type of `mean`, without a copy of X."""
    if is_sparse(X):
        X = double(X)
        return dense(X.T @ X) - X.shape[0] * mean[:, None] * mean
    total = full((X.shape[1], X.shape[1]), 0.0, mean)
    for rows in row_blocks(len(X), X.shape[1], X, at_least=4096):
        centred = X[rows] - mean
        total += moments(centred)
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
    rough = rough or n_axes == "auto"
    if count and size > (max(_ROUGHLY_FROM, 2 * count) if rough else max(_ITERATE_FROM, 4 * count)):
        n_steps = 1 + sum(count < limit for limit in _ONE_MORE_STEP_BELOW) if rough else _POWER_STEPS
        return _from_axes(X, mean, *_subspace_iteration(X, mean, count, n_steps))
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
            return product(single(X), single(axes)) - single(mean @ axes)
        centre, rotation = cast(mean, X.dtype), single(axes)
        return stack_rows(
            [product(single(X[rows] - centre), rotation) for rows in row_blocks(len(X), X.shape[1], X, 4096)]
        )

    def lift(coefficients: Array) -> Array:
        return double(axes @ cast(coefficients, axes.dtype))

    return Principal(values, mean, lift, coordinates, double(cast(mean, axes.dtype) @ axes), axes)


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


@own_threads()
def _subspace_iteration(X: Array, mean: Array, count: int, n_steps: int) -> tuple[Array, Array]:
    """Iterate on the shorter side of X, where orthonormalising is cheap. Products with X are float32."""
    # Sparse rows are centred implicitly, by `offset`.
    rows = single(X) if is_sparse(X) else single(X - cast(mean, X.dtype))
    offset = single(mean)

    def to_scores(directions: Array) -> Array:
        scores = product(rows, directions)
        return scores - offset @ directions if is_sparse(X) else scores

    def to_directions(scores: Array) -> Array:
        return product(rows.T, scores - scores.mean(axis=0) if is_sparse(X) and mean.any() else scores)

    is_wide, size = X.shape[1] > X.shape[0], min(X.shape)
    there, back = (to_directions, to_scores) if is_wide else (to_scores, to_directions)
    products = None
    if not is_sparse(X) and size <= _PRODUCTS_UP_TO * count:
        products = moments(rows.T if is_wide else rows)

    def step(basis: Array) -> Array:
        return back(there(basis)) if products is None else product(products, basis)

    width = count + count // (8 if n_steps <= 2 else 4) + 16
    image = step(single(like(np.random.default_rng(0).standard_normal((size, width)), mean)))
    for _ in range(n_steps):
        image = step(basis := _orthonormalised(image))
    values, vectors = descending_eigh(double(basis.T @ image), count, tolerance=1e-6)
    axes = product(basis, single(vectors))
    return values, there(axes * single(reciprocal(values**0.5))) if is_wide else axes


def _orthonormalised(columns: Array) -> Array:
    """Cholesky QR. The ridge shrinks dependent columns where the factorisation would fail."""
    xp, columns = namespace(columns), double(columns)
    products = moments(columns)
    products += xp.diag(1e-12 * xp.linalg.diagonal(products) + 1e-100)
    return single(product(columns, inverse_root(products)))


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
