"""Label-free measures of a model's target probabilities. Higher is better."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import entropy

from ..core.backend import Array
from ..core.neighbors import nearest_others
from .accuracy import estimate_accuracy
from .comparison import Comparison
from .opinions import Opinions, aligned, discriminant
from .space import coordinates

_NEIGHBORS = 5


@dataclass(frozen=True, eq=False)
class Domains:
    """Samples of both domains in a space that is the same for every candidate model."""

    source: Array
    y: Array
    target: Array
    target_rows: Array
    n_classes: int

    @classmethod
    def of(cls, X_source: Any, y: Array, X_target: Any, n_classes: int) -> "Domains":
        comparison = Comparison.of(X_source, y, X_target, np.random.default_rng(0))
        source, target = comparison.source, comparison.target
        return cls(
            coordinates(source.placed), y[source.rows], coordinates(target.placed), target.rows, n_classes
        )

    @cached_property
    def opinions(self) -> Opinions:
        return Opinions(self.source, self.y, self.target, self.n_classes)


def agreement(domains: Domains, probabilities: Array) -> float:
    """The accuracy that `diagnose` estimates, from agreement with plain classifiers."""
    return estimate_accuracy(domains.opinions.support(probabilities.argmax(axis=1)))


def reverse(domains: Domains, probabilities: Array) -> float:
    """The accuracy on the source of a discriminant that learns from the target's predicted labels."""
    source, target = aligned(domains.source, domains.target)
    return float(
        (discriminant(target, probabilities.argmax(axis=1), source, domains.n_classes) == domains.y).mean()
    )


def smoothness(domains: Domains, probabilities: Array) -> float:
    """How often neighbouring target rows get one label, beyond chance: Cohen's kappa."""
    labels = probabilities.argmax(axis=1)
    chance = ((np.bincount(labels) / len(labels)) ** 2).sum()
    if chance == 1:
        return 0.0
    same = (labels[nearest_others(domains.target, _NEIGHBORS)[1]] == labels[:, None]).mean()
    return float((same - chance) / (1 - chance))


def combined(domains: Domains, probabilities: Array) -> float:
    """Agreement times smoothness. The first alone favours adapting too little, and the second too much."""
    return agreement(domains, probabilities) * smoothness(domains, probabilities)


def confidence(domains: Domains, probabilities: Array) -> float:
    """Minus the mean entropy of the probabilities."""
    return -float(entropy(probabilities, axis=1).mean())


def information(domains: Domains, probabilities: Array) -> float:
    """The mutual information of rows and classes: high when labels are both confident and varied."""
    return float(entropy(probabilities.mean(axis=0))) + confidence(domains, probabilities)
