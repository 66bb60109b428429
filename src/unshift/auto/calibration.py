"""Making probabilities mean what they say."""

import math
from collections.abc import Sequence

from ..core.backend import Array, double, namespace
from ..estimator.model import Model
from ..estimator.rules import Rule, Tempered, temper

_BISECTIONS = 12
_ELEMENTS = 100_000

# The log odds of being right are linear in `_terms`. benchmarks/calibration.py fits the weights, and
# measures their mean absolute error with each family of data left out.
WEIGHTS = (-0.97, 0.16, 0.76, 0.19)
MEAN_ERROR = 0.075
# A target is seldom much easier than the source.
_MOST_ABOVE_SOURCE = 0.06


def _terms(evidence: dict[str, float]) -> list[float]:
    """Labels that change over the rounds are a bad sign, but less so when there is a large gap to close."""
    gap = evidence["mean_gap"]
    shares = (evidence["source_accuracy"], evidence["labels_kept"], gap / (1 + gap))
    clipped = (min(max(share, 0.005), 0.995) for share in shares)
    return [1.0, *(math.log(share / (1 - share)) for share in clipped)]


def expected_accuracy(
    evidence: dict[str, float], n_classes: int, weights: Sequence[float] = WEIGHTS
) -> float:
    odds = math.exp(sum(weight * term for weight, term in zip(weights, _terms(evidence), strict=True)))
    return max(min(odds / (1 + odds), evidence["source_accuracy"] + _MOST_ABOVE_SOURCE), 1 / n_classes)


def mean_confidence(scores: Array) -> float:
    return float(namespace(scores).max(scores, axis=1).mean())


def with_confidence(rule: Rule, scores: Array, wanted: float) -> Tempered:
    """Soften or sharpen a rule so that its mean confidence on rows with these scores is as wanted."""
    scores = double(scores[:: max(scores.shape[0] * scores.shape[1] // _ELEMENTS, 1)])
    low, high = 0.02, 8.0
    for _ in range(_BISECTIONS):
        power = (low * high) ** 0.5
        low, high = (low, power) if mean_confidence(temper(scores, power)) > wanted else (power, high)
    return Tempered(rule, power)


def calibrated(model: Model, scores: Array, accuracy: float) -> Model:
    return Model(model.steps, with_confidence(model.rule, scores, accuracy))
