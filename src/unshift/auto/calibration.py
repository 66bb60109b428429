"""Making probabilities mean what they say."""

import math

from ..core.backend import Array, double, namespace
from ..estimator.model import Model
from ..estimator.rules import Tempered, temper

_BISECTIONS = 12
_ELEMENTS = 100_000

# The log odds of being right, as a sum over the log odds of each piece of evidence.
# benchmarks/calibration.py fits these weights, and measures them with each suite left out.
_INTERCEPT = 0.0
_WEIGHTS = {"source_accuracy": 0.2, "labels_kept": 0.6}


def log_odds(share: float) -> float:
    share = min(max(share, 0.005), 0.995)
    return math.log(share / (1 - share))


def expected_accuracy(evidence: dict[str, float], n_classes: int) -> float:
    odds = math.exp(_INTERCEPT + sum(weight * log_odds(evidence[name]) for name, weight in _WEIGHTS.items()))
    return 1 / n_classes + (1 - 1 / n_classes) * odds / (1 + odds)


def calibrated(model: Model, scores: Array, accuracy: float) -> Model:
    """Soften or sharpen the model so that its mean confidence on rows with these scores is `accuracy`."""
    scores = double(scores[:: max(scores.shape[0] * scores.shape[1] // _ELEMENTS, 1)])
    low, high = 0.02, 8.0
    for _ in range(_BISECTIONS):
        power = (low * high) ** 0.5
        too_sure = namespace(scores).max(temper(scores, power), axis=1).mean() > accuracy
        low, high = (low, power) if too_sure else (power, high)
    return Model(model.steps, Tempered(model.rule, power))
