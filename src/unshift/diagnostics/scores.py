"""Label-free measures of a model's target probabilities. Higher is better."""

from functools import cached_property

import numpy as np
from scipy.stats import entropy

from ..core.backend import Array
from ..core.discriminant import discriminant
from ..core.neighbors import nearest, nearest_others
from ..core.rows import unit_rows
from .comparison import Comparison
from .comparison_space import aligned, coordinates
from .reference_models import ReferenceModels, ReferencePredictions
from .samples import SAMPLE_ROWS, Sampler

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
    """The accuracy that `diagnose` estimates, from agreement with reference models."""
    return domains.reference.accuracy(probabilities.argmax(axis=1))


def reverse(domains: Domains, probabilities: Array) -> float:
    """The accuracy on the source of a discriminant that learns from the target's predicted labels."""
    (source, y, target), labels = domains.placed, probabilities.argmax(axis=1)
    source, target = aligned(source, target)
    whiten, means, _ = discriminant(target, labels, probabilities.shape[1])
    present = np.unique(labels)
    source, means = source @ whiten, means[present] @ whiten
    if source.shape[1] > _BY_ANGLE_ABOVE:
        source, means = unit_rows(source), unit_rows(means)
    return float(np.mean(present[nearest(source, means)[1][:, 0]] == y))


def smoothness(domains: Domains, probabilities: Array) -> float:
    """How often neighbouring target rows get one label, beyond chance: Cohen's kappa."""
    labels = probabilities.argmax(axis=1)
    chance = ((np.bincount(labels) / len(labels)) ** 2).sum()
    if chance == 1:
        return 0.0
    same = (labels[nearest_others(domains.placed[2], _NEIGHBORS)[1]] == labels[:, None]).mean()
    return float((same - chance) / (1 - chance))


def combined(domains: Domains, probabilities: Array) -> float:
    """Agreement times smoothness. The second alone favours adapting too much."""
    return agreement(domains, probabilities) * smoothness(domains, probabilities)


def confidence(domains: Domains, probabilities: Array) -> float:
    """Minus the mean entropy of the probabilities."""
    return -float(entropy(probabilities, axis=1).mean())


def information(domains: Domains, probabilities: Array) -> float:
    """The mutual information of rows and classes: high when labels are both confident and varied."""
    return float(entropy(probabilities.mean(axis=0))) + confidence(domains, probabilities)
