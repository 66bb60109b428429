"""The estimate of target accuracy. `benchmarks/accuracy_estimate.py` measures the constants here."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from ..auto import AutoAdapter, calibration
from ..core.backend import Array

WEIGHTS = (-0.15, 1.15)
# Mean absolute errors on data left out of the calibration. AutoAdapter is often right where the
# second opinions are wrong, which makes its estimate less exact.
_MEAN_ERROR = 0.062
_MEAN_ERROR_OF_AUTO = 0.116


def evidence(support: Array) -> Array:
    """Return what the estimate is linear in, on the logistic scale."""
    return np.array([1.0, logit(0.01 + 0.98 * support.mean())])


def estimate_accuracy(support: Array) -> float:
    return float(expit(evidence(support) @ WEIGHTS))


def accuracy_and_error(
    classifier: Any, on_fitted_target: bool, support: Array, confidence: Array
) -> tuple[float, float]:
    """Return the estimate and its mean error. On its own target, AutoAdapter's confidence does better."""
    if not isinstance(classifier, AutoAdapter):
        return estimate_accuracy(support), _MEAN_ERROR
    if on_fitted_target:
        return float(confidence.mean()), calibration.MEAN_ERROR
    return estimate_accuracy(support), _MEAN_ERROR_OF_AUTO
