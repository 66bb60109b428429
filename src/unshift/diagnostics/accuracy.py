"""The estimate of target accuracy. `benchmarks/accuracy_estimate.py` measures the constants here."""

import numpy as np
from scipy.special import expit, logit

from ..core.backend import Array
from .opinions import Opinions

WEIGHTS = (-0.13, 1.1)
# The mean absolute error on benchmark suites that were left out of the calibration.
MEAN_ERROR = 0.06


def evidence(opinions: Opinions, labels: Array) -> Array:
    """Return what the estimate is linear in, on the logistic scale."""
    return np.array([1.0, logit(0.01 + 0.98 * opinions.support(labels).mean())])


def estimate_accuracy(opinions: Opinions, labels: Array) -> float:
    return float(expit(evidence(opinions, labels) @ WEIGHTS))
