"""The numeric engine under the published methods. A method adds its parameters, and `_fit` or `_align`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from .contract import DomainClassifier, Fitted
from .model import Model, Regression, on_host
from .pooling import with_pooled_landmarks
from .problem import Problem
from .rounds import Rounds
from .sampling import Landmarks, Training
from .scaling import scaled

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
        model = with_pooled_landmarks(model, training, landmarks.spare(), source_features, problem.y)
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
