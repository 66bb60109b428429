"""Scorers and a splitter for `GridSearchCV`, when the target has no labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import cleandoc
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import entropy
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.metadata_routing import MetadataRequest

from unshift.core.backend import Array
from unshift.core.discriminant import discriminant
from unshift.core.neighbors import nearest, nearest_others
from unshift.core.rows import unit_rows
from unshift.diagnostics.accuracy import References, reference_candidates, references
from unshift.diagnostics.comparison import Comparison, aligned
from unshift.diagnostics.inspected_model import SAMPLE_ROWS, InspectedModel, indexable, take
from unshift.estimator.domains import as_sample_domain
from unshift.estimator.labels import as_labels
from unshift.estimator.training import Training

_USAGE = """Higher is better, and no target label is needed. Pass it as `scoring` to a search such as
`GridSearchCV`, with `cv=TransductiveSplit()`, and fit the search on what `stack_domains` returns."""
# More neighbours steady the smoothness score, but reach across the borders of small classes.
_NEIGHBORS = 5
# With more columns rows are compared by angle. With few, a row's length tells too much to be dropped.
_BY_ANGLE_ABOVE = 8


class Domains:
    """Samples of both domains, and what the scorers compare a model with. It is the same for every model."""

    def __init__(self, training: Training) -> None:
        self._training = replace(training, target_ids=0 * training.target_ids).sample_target(SAMPLE_ROWS)
        self.target_rows = self._training.target.origin

    @cached_property
    def reference(self) -> References:
        found = references(reference_candidates(None, self._training, seed=0))
        return found.at(np.argsort(found.rows))

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self._training)


def agreement(domains: Domains, probabilities: Array) -> float:
    """Score a model by the accuracy that `diagnose` estimates.

    That is the mean probability that the reference models give to its target labels.
    """
    return domains.reference.accuracy(probabilities.argmax(axis=1))


def reverse(domains: Domains, probabilities: Array) -> float:
    """Score a model by how well its target labels predict the source's.

    A linear discriminant learns from the predicted target labels. The score is its accuracy on the source.
    """
    y, labels = domains.comparison.y, probabilities.argmax(axis=1)
    source, target = aligned(*domains.comparison.coordinates)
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
    same = (
        labels[nearest_others(domains.comparison.coordinates[1], _NEIGHBORS)[1]] == labels[:, None]
    ).mean()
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


@dataclass(frozen=True, repr=False)
class LabelFreeScorer:
    """Scores a model on rows of both domains, as `stack_domains` returns them. Higher is better.

    With metadata routing on, `sample_domain` marks the target rows and their `y` is never read.
    With it off, scikit-learn passes a scorer no metadata, and the target rows are those whose `y` is
    not one of the model's classes.
    """

    measure: Callable[[Domains, Array], float]

    def __post_init__(self) -> None:
        # So that `help` and the API reference describe each scorer, and not their common class.
        object.__setattr__(self, "__doc__", f"{cleandoc(self.measure.__doc__ or '')}\n\n{_USAGE}")

    def __call__(self, estimator: Any, X: Any, y: Any, sample_domain: Any = None) -> float:
        X = indexable(X, "X")
        labels = pd.Index(as_labels(y, "y", X.shape[0]), dtype=object)
        ids = as_sample_domain(sample_domain, len(labels), default=1)
        marked = ids < 0
        # The steps of skada's pipelines do not show their classes.
        classes = estimator.classes_ if hasattr(estimator, "classes_") else np.unique(labels[~marked])
        indices = pd.Index(classes, dtype=object).get_indexer(labels)
        is_target = indices < 0 if sample_domain is None else marked
        source_rows, target_rows = np.flatnonzero(~is_target & (indices >= 0)), np.flatnonzero(is_target)
        if not len(source_rows) or not len(target_rows):
            raise ValueError(
                f"{self!r} needs rows of both domains, but found {len(source_rows):,} source and "
                f"{len(target_rows):,} target rows. Take X, y and sample_domain from stack_domains, "
                "pass all three to fit, and split with TransductiveSplit."
            )
        inspected, y = (
            InspectedModel(estimator, take(X, source_rows), take(X, target_rows)),
            indices[source_rows],
        )
        if sample_domain is not None:
            inspected.target_ids = ids[target_rows]
        domains = Domains(inspected.training(classes=np.arange(y.max() + 1), y=y))
        order = np.argsort(domains.target_rows)
        found = inspected.predictions(domains.target_rows[order]).at(np.argsort(order))
        if found.probabilities is None:
            raise ValueError(f"{self!r} needs a model with predict_proba.")
        return self.measure(domains, found.probabilities)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_domain", alias=True)
        return request

    def __repr__(self) -> str:
        return f"{self.measure.__name__}_scorer"


combined_scorer = LabelFreeScorer(combined)
agreement_scorer = LabelFreeScorer(agreement)
reverse_scorer = LabelFreeScorer(reverse)
smoothness_scorer = LabelFreeScorer(smoothness)
information_scorer = LabelFreeScorer(information)
confidence_scorer = LabelFreeScorer(confidence)


class TransductiveSplit(BaseCrossValidator):
    """One split that fits and scores on every row.

    The label-free scorers judge the labels of the target rows, which no fit has seen, so nothing has to
    be held out. Each candidate costs one fit, on the data that the final model gets.
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        rows = np.arange(X.shape[0] if hasattr(X, "shape") else len(X))
        yield rows, rows

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return 1
