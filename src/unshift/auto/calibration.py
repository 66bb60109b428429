"""Making probabilities mean what they say."""

import math
from collections.abc import Sequence

from ..core.backend import Array, double, namespace
from ..estimator.model import Model
from ..estimator.rules import Tempered, temper

_BISECTIONS = 12
_ELEMENTS = 100_000

# The log odds of being right are linear in `_terms`. benchmarks/calibration.py fits the weights, and
# measures their mean absolute error with each family of data left out.
WEIGHTS = (-1.0, 0.23, 0.73, 0.14)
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


def calibrated(model: Model, scores: Array, accuracy: float) -> Model:
    """Soften or sharpen the model so that its mean confidence on rows with these scores is `accuracy`."""
    scores = double(scores[:: max(scores.shape[0] * scores.shape[1] // _ELEMENTS, 1)])
    low, high = 0.02, 8.0
    for _ in range(_BISECTIONS):
        power = (low * high) ** 0.5
        too_sure = namespace(scores).max(temper(scores, power), axis=1).mean() > accuracy
        low, high = (low, power) if too_sure else (power, high)
    return Model(model.steps, Tempered(model.rule, power))
