"""Which columns differ most between the domains."""

from collections.abc import Sequence

import numpy as np

from ..core.backend import Array, is_sparse
from ..core.rows import reciprocal
from ..estimator.scaling import column_moments
from .diagnosis import ColumnShift

_LISTED = 10
_FALSE_ALARMS = 0.01
_SMALLEST = 0.1


def shifted_columns(source: Array, target: Array, names: Sequence[str] | None) -> tuple[ColumnShift, ...]:
    """Return the columns whose mean or spread moved by more than sampling explains, largest move first."""
    before, after = column_moments(source), column_moments(target)
    moved = after.mean - before.mean
    moved *= abs(moved) > 1e-6 * abs(before.mean)  # not the rounding of a constant to float32
    widened = _mean_deviation(target, after.mean) - _mean_deviation(source, before.mean)
    n_source, n_target = source.shape[0], target.shape[0]
    pooled = (n_source * before.variance + n_target * after.variance) / (n_source + n_target)
    # The floor gives a size to a column that is one constant in the source and another in the target.
    deviation = np.maximum(pooled**0.5, abs(moved) / 100)
    sizes = np.maximum(abs(moved), abs(widened)) * reciprocal(deviation)

    by_chance = (2 * np.log(2 * len(sizes) / _FALSE_ALARMS) * (1 / n_source + 1 / n_target)) ** 0.5
    largest = np.argsort(-sizes, kind="stable")[:_LISTED]
    return tuple(
        ColumnShift(
            f"column {j}" if names is None else str(names[j]),
            float(sizes[j]),
            _direction(moved[j], widened[j]),
        )
        for j in largest[sizes[largest] > max(by_chance, _SMALLEST)]
    )


def _direction(moved: float, widened: float) -> str:
    # A count that becomes more common also spreads, by up to twice as much.
    if 2.01 * abs(moved) >= abs(widened):
        return "higher" if moved > 0 else "lower"
    return "wider" if widened > 0 else "narrower"


def _mean_deviation(X: Array, mean: Array) -> Array:
    """The mean absolute deviation, which a few large values sway less than they do the variance."""
    if not is_sparse(X):
        return abs(X - mean).mean(axis=0)
    beyond_zeros = abs(X.data - mean[X.indices]) - abs(mean[X.indices])
    return abs(mean) + np.bincount(X.indices, beyond_zeros, len(mean)) / X.shape[0]
