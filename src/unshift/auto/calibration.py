"""Making probabilities mean what they say."""

import math
from collections.abc import Sequence

from ..core.backend import Array, double, namespace
from ..estimator.model import Model
from ..estimator.rules import Tempered, temper

_BISECTIONS = 12
_ELEMENTS = 100_000

# The log odds of being right, as a constant plus a weighted sum of the log odds of the evidence.
# benchmarks/calibration.py fits these weights, and measures them with each suite left out.
EVIDENCE = ("source_accuracy", "labels_kept", "neighbors_parted")
WEIGHTS = (-1.14, 0.21, 0.56, -0.35)
# A target is seldom much easier than the source.
_MOST_ABOVE_SOURCE = 0.06


def _log_odds(share: float) -> float:
    share = min(max(share, 0.005), 0.995)
    return math.log(share / (1 - share))


def expected_accuracy(
    evidence: dict[str, float], n_classes: int, weights: Sequence[float] = WEIGHTS
) -> float:
    terms = [1.0, *(_log_odds(evidence[name]) for name in EVIDENCE)]
    odds = math.exp(sum(weight * term for weight, term in zip(weights, terms, strict=True)))
    expected = 1 / n_classes + (1 - 1 / n_classes) * odds / (1 + odds)
    return min(expected, evidence["source_accuracy"] + _MOST_ABOVE_SOURCE)


def calibrated(model: Model, scores: Array, accuracy: float) -> Model:
    """Soften or sharpen the model so that its mean confidence on rows with these scores is `accuracy`."""
    scores = double(scores[:: max(scores.shape[0] * scores.shape[1] // _ELEMENTS, 1)])
    low, high = 0.02, 8.0
    for _ in range(_BISECTIONS):
        power = (low * high) ** 0.5
        too_sure = namespace(scores).max(temper(scores, power), axis=1).mean() > accuracy
        low, high = (low, power) if too_sure else (power, high)
    return Model(model.steps, Tempered(model.rule, power))
