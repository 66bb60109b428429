"""Limited-memory BFGS that stays in the array's own library, type and device."""

from collections import deque
from collections.abc import Callable

from .backend import Array

_MEMORY = 5
_HALVINGS = 6


def _dot(a: Array, b: Array) -> Array:
    return a.reshape(-1) @ b.reshape(-1)


def minimize(
    objective: Callable[[Array], tuple[Array, Array]], x: Array, n_steps: int, check_descent: bool = True
) -> tuple[Array, Array]:
    """Take up to `n_steps` steps from x, and return the point and its value.

    Without `check_descent` the steps are plain and shrink steadily, whatever the objective does.
    """
    value, gradient = objective(x)
    pairs: deque[tuple[Array, Array, Array]] = deque(maxlen=_MEMORY)
    for number in range(n_steps):
        if not _dot(gradient, gradient) > 0:
            break
        step = _newton_step(gradient, pairs) if pairs else _first_step(x, gradient)
        if not check_descent:
            x = x + step / (1 + number)
            value, gradient = objective(x)
            continue
        for _ in range(_HALVINGS):
            trial = x + step
            new_value, new_gradient = objective(trial)
            if new_value <= value + 1e-4 * _dot(gradient, step):
                break
            step *= 0.3
        else:
            break
        change = new_gradient - gradient
        curvature = _dot(step, change)
        if curvature > 0:
            pairs.append((step, change, curvature))
        else:
            pairs.clear()
        x, value, gradient = trial, new_value, new_gradient
    return x, value


def _first_step(x: Array, gradient: Array) -> Array:
    """Move downhill by a tenth of the length of x, or by 1 if that is more."""
    return gradient * -(((0.01 * _dot(x, x)).clip(min=1.0) / _dot(gradient, gradient)) ** 0.5)


def _newton_step(gradient: Array, pairs: deque[tuple[Array, Array, Array]]) -> Array:
    direction, weights = -gradient, []
    for step, change, curvature in reversed(pairs):
        weights.append(_dot(step, direction) / curvature)
        direction -= weights[-1] * change
    _, change, curvature = pairs[-1]
    direction *= curvature / _dot(change, change)
    for (step, change, curvature), weight in zip(pairs, reversed(weights), strict=True):
        direction += (weight - _dot(change, direction) / curvature) * step
    return direction
