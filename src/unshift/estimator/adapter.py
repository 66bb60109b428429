"""The numeric engine under the published methods. A method adds its parameters, and `_fit` or `_align`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from unshift.core.backend import Array, cast, double, group_counts, group_sums, is_sparse, like, to_numpy
from unshift.core.neighbors import NeighborIndex
from unshift.estimator.base import Fit
from unshift.estimator.classifier import DomainClassifier
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.estimator.rows import Rows
from unshift.estimator.scaling import scaled
from unshift.estimator.training import Training
from unshift.model.predictors import Model, Regression, on_host
from unshift.model.rules import NearestLabel

# A stronger penalty fits the source less closely, and leans less on columns that may shift.
_LOGISTIC_REG_A_COLUMN = 0.5
# Pooling more rows into each landmark helps 1-NN, at the cost of a search for each.
_POOLED_A_LANDMARK, _MOST_POOLED = 5, 50_000


@dataclass(repr=False, eq=False, kw_only=True)
class Adapter(DomainClassifier):
    """A method that works on one matrix of numbers: the source's landmarks over the target's."""

    @abstractmethod
    def _fit(self, problem: Problem, rounds: Rounds) -> Model:
        """Run the method on scaled rows, and record each round."""

    def _learn(self, training: Training, budget: int | None, seed: int) -> Fit:
        return self._run(self._fit, training, budget, seed)

    def _run(
        self, fit: Callable[[Problem, Rounds], Model], training: Training, budget: int | None, seed: int
    ) -> Fit:
        rng, rounds = np.random.default_rng(seed), Rounds(type(self).__name__, bool(self.verbose))
        training = training.with_keys(rng)
        landmarks = training.sample_source(budget).sample_target(budget)
        problem, is_fitted = landmarks.problem(rng, budget is None, self.scale is not None, self.device)
        model = on_host(fit(scaled(problem, self.scale), rounds))
        source_features = partial(self._apply, model, "features", domain=1)
        model = _with_pooled_landmarks(model, training, landmarks.source.origin, source_features, problem.y)
        return Fit(model, rounds, landmarks.target.origin[is_fitted])


@dataclass(repr=False, eq=False, kw_only=True)
class Aligner(Adapter):
    """A method that needs no class: it maps or weighs rows, and any learner follows, a regressor too."""

    _ends_linearly: ClassVar[bool] = False  # whether the default classifier is logistic regression, or 1-NN

    @abstractmethod
    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        """Return the problem with its rows mapped, or its source rows weighted."""

    def _classify(self, problem: Problem) -> Model:
        classifier = getattr(self, "classifier", None)
        if classifier is None and self._ends_linearly:
            return problem.classified_linearly(_LOGISTIC_REG_A_COLUMN)
        return problem.classified(classifier)

    def _fit(self, problem: Problem, rounds: Rounds) -> Model:
        return self._classify(self._align(replace(problem, learner=self._classify), rounds))

    def _learn(self, training: Training, budget: int | None, seed: int) -> Fit:
        return self._learn_with(self._classify, training, budget, seed)

    def _learn_with(
        self, learner: Callable[[Problem], Model], training: Training, budget: int | None, seed: int
    ) -> Fit:
        attributes: dict[str, Any] = {}

        def fit(problem: Problem, rounds: Rounds) -> Model:
            aligned = self._align(replace(problem, learner=learner), rounds)
            if aligned.weigher is not None:
                weigher = Regression((), (*on_host(aligned.steps), aligned.weigher))
                weights = np.asarray(self._apply(weigher, "values", training.source, 1))
                attributes["source_weights_"] = weights
                attributes["effective_sample_size_"] = float(weights.sum() ** 2 / (weights @ weights))
            return learner(aligned)

        return replace(self._run(fit, training, budget, seed), attributes=attributes)


def _with_pooled_landmarks(
    model: Model, training: Training, chosen: Array, features: Callable[[Rows], Array], reference: Array
) -> Model:
    """Move each row of a 1-NN rule to the mean of itself and further rows that it labels rightly.

    That wins back most of what fewer rows cost 1-NN, and the rule is no larger or slower.
    `chosen` are the source's landmarks. `model` is on the host, and the search runs where `reference` is.
    """
    rule, spare = model.rule, np.zeros(len(training.y), bool)
    if (
        len(chosen) >= min(len(spare), _MOST_POOLED)
        or not isinstance(rule, NearestLabel)
        or is_sparse(rule.rows)
    ):
        return model
    spare[training.source_positions(min(_POOLED_A_LANDMARK * len(chosen), _MOST_POOLED))] = True
    spare[chosen] = False
    if not spare.any():
        return model
    rows, landmarks = np.asarray(features(training.source.subset(spare))), double(rule.rows)
    cells = to_numpy(NeighborIndex(like(landmarks, reference)).closest(like(rows, reference)))
    right = rule.labels[cells] == training.y[spare]
    sums = landmarks + group_sums(rows[right], cells[right], len(landmarks))
    means = sums / (1 + group_counts(cells[right], len(landmarks)))[:, None]
    return replace(model, rule=replace(rule, rows=cast(means, rule.rows.dtype)))
