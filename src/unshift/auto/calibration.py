"""Making probabilities mean what they say."""

from unshift.core.backend import Array, double, namespace
from unshift.model.predictors import Model
from unshift.model.rules import Rule, Tempered, temper

# These find the power to about 1%, from a sample of this many scores. More would only take longer.
_BISECTIONS = 12
_ELEMENTS = 100_000


def wanted_confidence(source_accuracy: float, labels_kept: float, n_classes: int) -> float:
    """A label that lasts from the first round is as good as one on the source. The others are guesses."""
    chance = 1 / n_classes
    return chance + labels_kept * max(source_accuracy - chance, 0.0)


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
