"""The plain learner: fitted to labelled rows alone, weighted and calibrated on held-out ones."""

from dataclasses import dataclass, replace

import numpy as np

from unshift.auto.plain.examples import Examples, as_single
from unshift.auto.plain.linear import fit_linear
from unshift.auto.plain.member import Member, described, likelihoods
from unshift.auto.plain.trees import PROBES, TreeColumns, fit_boosting, fit_forest
from unshift.core.backend import Array, double, is_sparse
from unshift.core.parallel import own_threads
from unshift.core.sampling import evenly_spaced
from unshift.model.predictors import Model
from unshift.model.rules import Mixture
from unshift.model.steps import TARGET, Layout, Steps, apply_steps

# Each member starts with the weight of this many held-out rows, so that a small source cannot dismiss one.
_PRIOR_ROWS = 10
# A member that weighs less is not worth its time on every row to come.
_LEAST_WEIGHT = 0.05


@dataclass(frozen=True)
class PlainModel:
    """A model, with the probabilities that it gives to held-out rows of the classes `y`."""

    model: Model
    description: str
    weights: Array  # of all the ensemble's members
    held_out: Array
    y: Array

    @property
    def error(self) -> float:
        return float(np.mean(self.held_out.argmax(axis=1) != self.y))


class Ensemble:
    """Logistic regression, a forest and, with enough rows, boosted trees.

    `in_sample` and `linear_held_out` are the linear member's probabilities of the same rows, with
    and without having trained on them.
    """

    @own_threads()
    def __init__(self, examples: Examples, rng: np.random.Generator) -> None:
        self._steps: Steps = (Layout(is_sparse(examples.X), host=True), *examples.standardiser())
        examples = replace(examples, X=as_single(apply_steps(self._steps, examples.X, TARGET)))
        checked = examples.checked
        linear, self.in_sample = fit_linear(examples)
        self.linear_held_out, self._y = linear.held_out, examples.y[checked]
        self._members: list[Member] = [linear]
        self._columns = columns = TreeColumns.of(examples)
        if columns:
            self._members += filter(None, (fit(columns, checked, rng) for fit in (fit_forest, fit_boosting)))

    def for_target(self, target: Array) -> PlainModel:
        """Return the model for a target that has these rows."""
        return self._mixed(self._weights(target))

    def for_source(self) -> PlainModel:
        return self._mixed(_stacked(self._members, self._y))

    def probabilities(self, X: Array) -> Array:
        """Return each member's probabilities, as members x rows x classes."""
        rows = apply_steps(self._steps, double(X), TARGET)
        return np.stack([member.rule(rows) for member in self._members])

    def partner(self) -> PlainModel:
        """Return the member with the most to add to another linear model: the forest, unless it errs more."""
        alone = [self._mixed(weights) for weights in np.eye(len(self._members))[:2]]
        linear, forest = alone[0], alone[-1]
        return linear if forest.error - linear.error > 2 * (forest.error / len(self._y)) ** 0.5 else forest

    def _mixed(self, weights: Array) -> PlainModel:
        weights = weights * (weights >= _LEAST_WEIGHT)
        weights, kept = weights / weights.sum(), np.flatnonzero(weights)
        members, shares = [self._members[k] for k in kept], weights[kept].tolist()
        held_out = np.tensordot(shares, [member.held_out for member in members], 1)
        rule = Mixture(tuple(member.rule for member in members), tuple(shares))
        description = described([member.name for member in members], shares)
        return PlainModel(Model(self._steps, rule), description, weights, held_out, self._y)

    def _weights(self, target: Array) -> Array:
        """Held-out source rows choose the weights, but only for as much of the target as resembles them.

        Outside the source's range they say nothing, and the linear model and the forest count equally.
        """
        if self._columns is None:
            return np.ones(1)
        probes = double(target[evenly_spaced(target.shape[0], PROBES)])
        familiar = self._columns.familiarity(apply_steps(self._steps, probes, TARGET))
        even = np.array([0.5, 0.5, 0.0][: len(self._members)])
        return familiar * _stacked(self._members, self._y) + (1 - familiar) * even


def _stacked(members: list[Member], y: Array) -> Array:
    """Return the weights under which the mixture makes the held-out labels most likely, by EM."""
    each = np.stack([likelihoods(member.held_out, y) for member in members], axis=1)
    weights = np.full(len(members), 1 / len(members))
    for _ in range(100):
        weights = weights * (each.T @ (1 / (each @ weights))) + _PRIOR_ROWS
        weights /= weights.sum()
    return weights
