"""The numeric engine under the published methods. A method adds its parameters and `_fit`."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from .contract import DomainClassifier, Fitted
from .model import Model
from .pooling import with_pooled_landmarks
from .problem import Problem
from .rounds import Rounds
from .sampling import Landmarks, Training
from .scaling import scaled


@dataclass(repr=False, eq=False, kw_only=True)
class Adapter(DomainClassifier):
    """A method that works on one matrix of numbers: the source's landmarks over the target's."""

    @abstractmethod
    def _fit(self, problem: Problem, rounds: Rounds) -> Model:
        """Run the method on scaled rows, and record each round."""

    def _learn(self, training: Training, budget: int | None, seed: int) -> Fitted:
        landmarks = Landmarks.of(training, budget, np.random.default_rng(seed))
        problem, target_rows = landmarks.problem(self.scale is not None, self.device)
        rounds = Rounds(type(self).__name__, bool(self.verbose))
        model = self._fit(scaled(problem, self.scale), rounds).on_host()
        source_features = partial(self._apply, model, "features", domain=1)
        model = with_pooled_landmarks(model, training, landmarks.spare(), source_features, problem.y)
        return Fitted(model, rounds, target_rows)
