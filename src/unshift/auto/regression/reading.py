"""One way to read a target: as it is, or with its columns recalibrated."""

from dataclasses import dataclass

import numpy as np

from unshift.auto.plain.regression import PlainRegressor
from unshift.core.backend import Array
from unshift.model.steps import TARGET, Chain, Step, apply_steps


@dataclass(frozen=True, eq=False)
class Reading:
    """The predictions of the plain learner's `members` for the target after `steps`, and their shares."""

    steps: tuple[Step, ...]
    members: Array
    weights: Array

    @classmethod
    def of(cls, plain: PlainRegressor, steps: tuple[Step, ...], target: Array) -> "Reading":
        rows = apply_steps(steps, target, TARGET)
        return cls(steps, plain.predictions(rows), plain.weights_for(rows))

    @property
    def values(self) -> Array:
        return self.members @ self.weights

    @property
    def first(self) -> Array:
        """The first member's predictions. A linear one follows the target out of the source's range."""
        return self.members[:, 0]

    def step(self, plain: PlainRegressor, weights: Array) -> Step:
        return Chain((*self.steps, plain.mixed(weights)))

    def added_disagreement(self, plain: PlainRegressor) -> float:
        """Return how much more the members differ on the target than on source rows, as a deviation."""
        on_target, on_source = (
            np.mean((each - (each @ self.weights)[:, None]) ** 2 @ self.weights)
            for each in (self.members, plain.held_out)
        )
        return max(float(on_target - on_source), 0.0) ** 0.5
