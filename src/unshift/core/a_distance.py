"""The A-distance: how well a linear model tells the domains apart."""

from unshift.core.backend import Array, cast, double, full, identity, namespace
from unshift.core.rows import reciprocal


def _predict_domains(F: Array, n_source: int, reg: float) -> tuple[Array, Array, Array]:
    """Fit ridge regression to +1 on source rows and -1 on the rest. Return signs, fit and coefficients."""
    xp = namespace(F)
    signs = full(F.shape[0], -1.0, F)
    signs[:n_source] = 1.0
    design = xp.concat([F, full((F.shape[0], 1), 1.0, F)], axis=1)

    def solve(moments: Array, right: Array) -> Array:
        system = double(moments) + reg * len(F) * identity(len(moments), double(right))
        return cast(xp.linalg.solve(system, double(right)), F.dtype)

    if design.shape[0] < design.shape[1]:
        coefficients = solve(design @ design.T, signs) @ design
    else:
        coefficients = solve(design.T @ design, signs @ design)
    return signs, design @ coefficients, coefficients


def a_distance(F: Array, n_source: int) -> Array:
    """Return 2 (1 - 2 e), where e is the training error of a least-squares classifier of domains."""
    F = double(F)
    signs, fitted, _ = _predict_domains(F * reciprocal((F * F).mean() ** 0.5), n_source, 1e-3)
    return 2 * (1 - 2 * double(signs * fitted <= 0).mean())


def smooth_a_distance(F: Array, n_source: int, reg: float, weight: float) -> tuple[Array, Array]:
    """Return weight * (1 - the ridge loss of that classifier), and its gradient with respect to F."""
    signs, fitted, coefficients = _predict_domains(F, n_source, reg)
    errors = fitted - signs
    loss = errors @ errors / len(errors) + reg * (coefficients @ coefficients)
    return weight * (1 - loss), (-2 * weight / len(errors) * errors)[:, None] * coefficients[:-1]
