"""TSL's objective on orthonormal projections, and its descent."""

from collections.abc import Iterator

from unshift.core.backend import Array, full, namespace, row_blocks
from unshift.core.rows import squared_norms

_HALVINGS = 20


def parzen_divergence(Z: Array, n_source: int, window: float) -> tuple[Array, Array]:
    """Return e'Ke, with K = exp(-d^2 / 4 window) and e the difference of means, and its gradient at Z."""
    xp = namespace(Z)
    e = full(Z.shape[0], -1 / (Z.shape[0] - n_source), Z)
    e[:n_source] = 1 / n_source
    ones, lengths = full((Z.shape[0], 1), 1.0, Z), squared_norms(Z)[:, None]
    # With these columns one product gives the exponents, and one more gives K's two sums.
    left = xp.concat([2 * Z, -lengths, -ones], axis=1) / (4 * window)
    right = xp.concat([Z, ones, lengths], axis=1)
    weighted = xp.concat([Z, ones], axis=1) * e[:, None]
    blocks = row_blocks(Z.shape[0], Z.shape[0], Z)
    sums = xp.concat([xp.exp(left[rows] @ right.T) @ weighted for rows in blocks]) * e[:, None]
    return sums[:, -1].sum(), (sums[:, :-1] - sums[:, -1:] * Z) / window


def descend_on_subspaces(
    X: Array, n_source: int, variances: Array, count: int, weight: float
) -> Iterator[tuple[Array, Array]]:
    """Yield W and weight * divergence(XW) - tr(W' diag(variances) W) after each step from the top axes."""
    xp = namespace(X)
    window = float(variances[:count].sum()) / 2 or 1.0

    def objective(W: Array) -> tuple[Array, Array]:
        divergence, at_rows = parzen_divergence(X @ W, n_source, window)
        spread = variances[:, None] * W
        return weight * divergence - (W * spread).sum(), weight * (X.T @ at_rows) - 2 * spread

    W = xp.eye(X.shape[1], min(count, X.shape[1]), dtype=X.dtype, device=X.device)
    value, gradient = objective(W)
    step, moving = 1.0, count < X.shape[1]
    while True:
        tangent = gradient - W @ (W.T @ gradient)
        for _ in range(_HALVINGS * moving):
            trial = xp.linalg.qr(W - step * tangent)[0]
            new_value, new_gradient = objective(trial)
            if new_value < value:
                W, value, gradient, step = trial, new_value, new_gradient, 2 * step
                break
            step /= 2
        else:
            moving = False
        yield W, value
