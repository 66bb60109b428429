"""Maps between the two domains' principal subspaces."""

from unshift.core.backend import Array, namespace
from unshift.core.principal import inverse_root
from unshift.core.rows import at_least, unit_rows


def geodesic_flow_map(source_axes: Array, target_axes: Array) -> Array:
    """Return R with RR' = G, the integral of the projectors on the geodesic between two subspaces."""
    xp = namespace(source_axes)
    left, cosines, right = xp.linalg.svd(source_axes.T @ target_axes, full_matrices=False)
    start = source_axes @ left
    away = target_axes @ right.T - start * cosines
    sines = (away * away).sum(axis=0) ** 0.5
    # Where the subspaces share a direction, `away` is rounding noise, and gets no weight below.
    angles = at_least(xp.atan2(sines, cosines), 1e-12)
    away = unit_rows(away.T).T
    p = 0.5 + xp.sin(2 * angles) / (4 * angles)
    q = xp.sin(angles) ** 2 / (2 * angles)
    # In each plane (start, away) G is [[p, q], [q, 1 - p]]. This is its Cholesky factor.
    return xp.concat([(start * p + away * q) / p**0.5, away * at_least(1 - p - q**2 / p, 0.0) ** 0.5], axis=1)


def locality_preserving_directions(
    X: Array, class_sums: Array, degrees: Array, reg: float, count: int
) -> Array:
    """Solve X'DX p = nu (X'LX + reg I) p for the largest nu, with p'(X'LX + reg I)p = 1.

    Rows of one class are all linked, so X'WX comes from the `class_sums`. `degrees` is each row's
    class size.
    """
    xp = namespace(X)
    weighted = X * degrees[:, None] ** 0.5
    total = xp.astype(weighted.T @ weighted, xp.float64)
    sums = xp.astype(class_sums, xp.float64)
    # The floor covers the rounding of `total`, which would otherwise make the matrix indefinite.
    ridge = max(reg, xp.finfo(X.dtype).eps * float(xp.linalg.trace(total)))
    within = total - sums.T @ sums + ridge * xp.eye(X.shape[1], dtype=xp.float64, device=total.device)
    whiten = inverse_root(within).T
    vectors = xp.linalg.eigh(whiten @ total @ whiten.T)[1]
    return whiten.T @ xp.flip(vectors[:, -count:], axis=1)
