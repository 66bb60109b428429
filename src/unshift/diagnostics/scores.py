"""Label-free measures of a model's target probabilities. Higher is better."""

from functools import cached_property

import numpy as np
from scipy.stats import entropy

from unshift.core.backend import Array
from unshift.core.discriminant import discriminant
from unshift.core.neighbors import nearest, nearest_others
from unshift.core.rows import unit_rows
from unshift.diagnostics.comparison import Comparison
from unshift.diagnostics.comparison_space import aligned, coordinates
from unshift.diagnostics.reference_models import ReferenceModels, ReferencePredictions
from unshift.diagnostics.samples import SAMPLE_ROWS, Sampler

# More neighbours steady the smoothness score, but reach across the borders of small classes.
_NEIGHBORS = 5
# With more columns rows are compared by angle. With few, a row's length tells too much to be dropped.
_BY_ANGLE_ABOVE = 8


class Domains:
    """Samples of both domains in a space that is the same for every candidate model."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler
        self.target_rows = sampler.target_rows(SAMPLE_ROWS)

    @cached_property
    def reference(self) -> ReferencePredictions:
        return ReferenceModels(self._sampler.training(self.target_rows), self._sampler.seed).predictions

    @cached_property
    def placed(self) -> tuple[Array, Array, Array]:
        """The source's rows, their classes, and the target's rows."""
        source, target = (found := Comparison.of(self._sampler)).source, found.target
        return coordinates(source.placed), self._sampler.y[source.rows], coordinates(target.placed)


def agreement(domains: Domains, probabilities: Array) -> float:
    """Score a model by the accuracy that `diagnose` estimates.

    That is the mean probability that reference models, fitted afresh, give to its target labels.
    """
    return domains.reference.accuracy(probabilities.argmax(axis=1))


def reverse(domains: Domains, probabilities: Array) -> float:
    """Score a model by how well its target labels predict the source's.

    A linear discriminant learns from the predicted target labels. The score is its accuracy on the source.
    """
    (source, y, target), labels = domains.placed, probabilities.argmax(axis=1)
    source, target = aligned(source, target)
    whiten, means, _ = discriminant(target, labels, probabilities.shape[1])
    present = np.unique(labels)
    source, means = source @ whiten, means[present] @ whiten
    if source.shape[1] > _BY_ANGLE_ABOVE:
        source, means = unit_rows(source), unit_rows(means)
    return float(np.mean(present[nearest(source, means)[1][:, 0]] == y))


def smoothness(domains: Domains, probabilities: Array) -> float:
    """Score a model by how often neighbouring target rows get the same label.

    The score is Cohen's kappa, so agreement by chance scores 0. On its own it favours adapting too much.
    """
    labels = probabilities.argmax(axis=1)
    chance = ((np.bincount(labels) / len(labels)) ** 2).sum()
    if chance == 1:
        return 0.0
    same = (labels[nearest_others(domains.placed[2], _NEIGHBORS)[1]] == labels[:, None]).mean()
    return float((same - chance) / (1 - chance))


def combined(domains: Domains, probabilities: Array) -> float:
    """Score a model by the product of `agreement_scorer` and `smoothness_scorer`.

    Agreement makes up for the tendency of smoothness to favour adapting too much.
    """
    return agreement(domains, probabilities) * smoothness(domains, probabilities)


def confidence(domains: Domains, probabilities: Array) -> float:
    """Score a model by minus the mean entropy of its target probabilities.

    It rewards confident predictions, even if they all fall in one class.
    """
    return -float(entropy(probabilities, axis=1).mean())


def information(domains: Domains, probabilities: Array) -> float:
    """Score a model by the mutual information between target rows and their predicted classes.

    It is high when the predictions are both confident and spread over the classes.
    """
    return float(entropy(probabilities.mean(axis=0))) + confidence(domains, probabilities)
