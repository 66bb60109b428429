"""The numeric engine under the published methods. A method adds its parameters, and `_fit` or `_align`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from unshift.core.backend import Array, cast, double, group_counts, group_sums, is_sparse, like, to_numpy
from unshift.core.neighbors import NeighborIndex
from unshift.estimator.classifier import DomainClassifier, Fitted
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.estimator.rows import Rows
from unshift.estimator.scaling import scaled
from unshift.estimator.training import Landmarks, Training
from unshift.model.predictors import Model, Regression, on_host
from unshift.model.rules import NearestLabel

# A stronger penalty fits the source less closely, and leans less on columns that may shift.
_LOGISTIC_REG_A_COLUMN = 0.5


@dataclass(repr=False, eq=False, kw_only=True)
class Adapter(DomainClassifier):
    """A method that works on one matrix of numbers: the source's landmarks over the target's."""

    @abstractmethod
    def _fit(self, problem: Problem, rounds: Rounds) -> Model:
        """Run the method on scaled rows, and record each round."""

    def _learn(self, training: Training, budget: int | None, seed: int) -> Fitted:
        return self._run(self._fit, training, budget, seed)

    def _run(
        self, fit: Callable[[Problem, Rounds], Model], training: Training, budget: int | None, seed: int
    ) -> Fitted:
        landmarks = Landmarks.of(training, budget, np.random.default_rng(seed))
        problem, target_rows = landmarks.problem(self.scale is not None, self.device)
        rounds = Rounds(type(self).__name__, bool(self.verbose))
        model = fit(scaled(problem, self.scale), rounds).on_host()
        source_features = partial(self._apply, model, "features", domain=1)
        model = _with_pooled_landmarks(model, training, landmarks.spare(), source_features, problem.y)
        return Fitted(model, rounds, target_rows)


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

    def _learn(self, training: Training, budget: int | None, seed: int) -> Fitted:
        return self._learn_with(self._classify, training, budget, seed)

    def _learn_with(
        self, learner: Callable[[Problem], Model], training: Training, budget: int | None, seed: int
    ) -> Fitted:
        attributes: dict[str, Any] = {}

        def fit(problem: Problem, rounds: Rounds) -> Model:
            aligned = self._align(replace(problem, learner=learner), rounds)
            if aligned.weigher is not None:
                weigher = Regression.ending(Model(on_host(aligned.steps), aligned.weigher))
                weights = np.asarray(self._apply(weigher, "values", training.source, 1))
                attributes["source_weights_"] = weights
                attributes["effective_sample_size_"] = float(weights.sum() ** 2 / (weights @ weights))
            return learner(aligned)

        return replace(self._run(fit, training, budget, seed), attributes=attributes)


def _with_pooled_landmarks(
    model: Model, training: Training, spare: Array, features: Callable[[Rows], Array], reference: Array
) -> Model:
    """Move each row of a 1-NN rule to the mean of itself and the `spare` rows that it labels rightly.

    That wins back most of what fewer rows cost 1-NN, and the rule is no larger or slower.
    `model` is on the host, and the search runs where `reference` is.
    """
    rule = model.rule
    if not spare.any() or not isinstance(rule, NearestLabel) or is_sparse(rule.rows):
        return model
    rows, landmarks = np.asarray(features(training.source.subset(spare))), double(rule.rows)
    cells = to_numpy(NeighborIndex(like(landmarks, reference)).closest(like(rows, reference)))
    right = rule.labels[cells] == training.y[spare]
    sums = landmarks + group_sums(rows[right], cells[right], len(landmarks))
    means = sums / (1 + group_counts(cells[right], len(landmarks)))[:, None]
    return replace(model, rule=replace(rule, rows=cast(means, rule.rows.dtype)))
