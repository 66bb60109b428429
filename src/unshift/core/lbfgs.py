"""Limited-memory BFGS that stays in the array's own library, type and device."""

from collections import deque
from collections.abc import Callable

from unshift.core.backend import Array

# More pairs give better steps. Each costs four passes over the parameters in every step.
_MEMORY = 5
_SHORTENINGS = 6

# Returns the value at a point, and the gradient there.
Objective = Callable[[Array], tuple[Array, Array]]


def _dot(a: Array, b: Array) -> Array:
    return a.reshape(-1) @ b.reshape(-1)


class LBFGS:
    """Remembers the curvature between calls, for an objective that changes a little from one to the next."""

    def __init__(self) -> None:
        self._pairs: deque[tuple[Array, Array, Array]] = deque(maxlen=_MEMORY)

    def minimize(self, objective: Objective, x: Array, n_steps: int) -> tuple[Array, Array]:
        """Take up to `n_steps` steps from x, and return the point and its value."""
        value, gradient = objective(x)
        for _ in range(n_steps):
            if not _dot(gradient, gradient) > 0:
                break
            step = self._newton_step(gradient) if self._pairs else _plain_step(x, gradient)
            for _ in range(_SHORTENINGS):
                trial = x + step
                new_value, new_gradient = objective(trial)
                if new_value <= value + 1e-4 * _dot(gradient, step):
                    break
                step *= 0.3
            else:
                self._pairs.clear()
                break
            change = new_gradient - gradient
            curvature = _dot(step, change)
            if curvature > 0:
                self._pairs.append((step, change, curvature))
            else:
                self._pairs.clear()
            x, value, gradient = trial, new_value, new_gradient
        return x, value

    def _newton_step(self, gradient: Array) -> Array:
        direction, weights = -gradient, []
        for step, change, curvature in reversed(self._pairs):
            weights.append(_dot(step, direction) / curvature)
            direction -= weights[-1] * change
        _, change, curvature = self._pairs[-1]
        direction *= curvature / _dot(change, change)
        for (step, change, curvature), weight in zip(self._pairs, reversed(weights), strict=True):
            direction += (weight - _dot(change, direction) / curvature) * step
        return direction


def follow_gradient(objective: Objective, x: Array, n_steps: int) -> tuple[Array, Array]:
    """Take plain steps that shrink steadily, whether or not the value falls."""
    value, gradient = objective(x)
    for number in range(1, n_steps + 1):
        x = x + _plain_step(x, gradient) / number
        value, gradient = objective(x)
    return x, value


def _plain_step(x: Array, gradient: Array) -> Array:
    """Move downhill by a tenth of the length of x, or by 1 if that is more."""
    return gradient * -(((0.01 * _dot(x, x)).clip(min=1.0) / _dot(gradient, gradient).clip(min=1e-30)) ** 0.5)
