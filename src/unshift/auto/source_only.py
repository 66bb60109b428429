"""The source-only model: fitted to labelled rows alone, and weighted and calibrated on held-out ones."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls

from unshift.auto.examples import Examples, as_single
from unshift.auto.linear import calibrating_power, fit_linear, likelihoods
from unshift.auto.shift import overlap
from unshift.auto.trees import fit_trees, tree_columns
from unshift.core.backend import Array, dense, double, is_sparse
from unshift.core.parallel import own_threads
from unshift.core.sampling import evenly_spaced
from unshift.estimator.external import ExternalClassifier, ExternalRegressor
from unshift.estimator.scaling import column_scaling
from unshift.model.rules import Mixture, Tempered, temper
from unshift.model.steps import TARGET, Chain, Layout, Linear, Step, Steps, apply_steps

# Each classifier starts with the weight of this many held-out rows, so that a small source dismisses none.
_PRIOR_ROWS = 10
# A classifier that weighs less is not worth its time on every row to come.
_LEAST_WEIGHT = 0.05
# Target rows, and source rows, that tell how far the target lies among the trees' rows.
_PROBES, _TREE_ROWS = 500, 4000


@dataclass(frozen=True, eq=False)
class SourceOnly:
    """An ensemble of a linear model and trees, or the user's own learner, for classes or a quantity.

    `steps` take filled rows to what the members' `rules` take. `held_out` has the members' outputs, as
    members x rows x columns, for rows with these `labels` that they had not seen. `training_errors` are the
    linear member's on the same rows, once it has. `tree_steps` and `tree_rows` show where the trees grew.
    """

    steps: tuple[Step, ...]
    names: tuple[str, ...]
    rules: tuple[Step, ...]
    held_out: Array
    labels: Array
    is_quantity: bool
    training_errors: int = 0
    tree_steps: Steps = ()
    tree_rows: Array | None = None

    @classmethod
    @own_threads()
    def fit(cls, examples: Examples, seed: int) -> "SourceOnly":
        steps = (Layout(is_sparse(examples.X), host=True), *examples.standardiser())
        counted = examples.counted(examples.checked)
        labels, is_quantity = examples.labels[examples.checked][counted], examples.values is not None
        examples = replace(examples, X=as_single(apply_steps(steps, examples.X, TARGET)))
        # Trees keep their leaves in float32, so they learn a quantity in deviations from its mean.
        level, unit = examples.labels.mean(), examples.labels.std() or 1.0
        if is_quantity:
            examples = replace(examples, values=(examples.labels - level) / unit)

        def finished(name: str, rule: Step, held_out: Array) -> tuple[str, Step, Array]:
            held_out = held_out[counted]
            if is_quantity:
                return (
                    name,
                    Chain((rule, Linear(np.full((1, 1), unit), np.full(1, level)))),
                    level + unit * held_out,
                )
            power = calibrating_power(held_out, labels)
            return name, Tempered(rule, power), temper(double(held_out), power)

        name, rule, held_out, errors = fit_linear(examples)
        members, where = [finished(name, rule, held_out)], dict[str, Any]()
        if columns := tree_columns(examples):
            members += [finished(*member) for member in fit_trees(*columns, seed)]
            rows = np.flatnonzero(examples.counted(np.arange(len(examples.y))))
            where = {
                "tree_steps": columns[0],
                "tree_rows": columns[1].X[rows[evenly_spaced(len(rows), _TREE_ROWS)]],
            }
        names, rules, outputs = zip(*members, strict=True)
        return cls(steps, names, rules, np.stack(outputs), labels, is_quantity, errors, **where)

    @classmethod
    def own(cls, learner: Any, examples: Examples, scale: str | None, seed: int, validate: bool) -> Self:
        """Fit the user's learner, whose outputs are left as they are. Only `validate` holds rows out."""
        steps: tuple[Step, ...] = (
            Layout(is_sparse(examples.X), host=True),
            *filter(None, [column_scaling(examples.X, scale)]),
        )
        examples = replace(examples, X=apply_steps(steps, examples.X, TARGET))

        def fitted(some: Examples) -> Step:
            if some.values is None:
                return ExternalClassifier.fitted(learner, some.X, some.y, some.classes, seed)
            return ExternalRegressor.fitted(learner, some.X, some.values, seed)

        parts = [fitted(examples.without(held))(examples.X[held]) for held in examples.held_out if validate]
        counted = examples.counted(examples.checked)
        held_out = np.concatenate(parts)[None, counted] if validate else np.zeros((1, 0, 0))
        name, labels = f"your {type(learner).__name__}", examples.labels[examples.checked][counted]
        return cls(steps, (name,), (fitted(examples),), held_out, labels, examples.values is not None)

    def outputs(self, X: Array) -> Array:
        """Return each member's outputs for filled rows, as members x rows x columns."""
        rows = apply_steps(self.steps, double(X), TARGET)
        return np.stack([rule(rows) for rule in self.rules])

    def mixture(self, weights: Array) -> Mixture:
        """Return the weighted sum of the members, for rows after `steps`."""
        kept = np.flatnonzero(weights)
        return Mixture(tuple(self.rules[k] for k in kept), tuple(weights[kept].tolist()))

    def description(self, weights: Array) -> str:
        kept = np.flatnonzero(weights)
        *first, last = (f"{self.names[k]} ({weights[k]:.0%})" for k in kept)
        return f"{', '.join(first)} and {last}" if first else self.names[kept[0]]

    def error_rate(self, weights: Array) -> float:
        return float(np.mean(np.tensordot(weights, self.held_out, 1).argmax(axis=1) != self.labels))

    def weights(self, target: Array | None = None) -> Array:
        """Return the members' shares for a target with these filled rows or, without any, for the source.

        Held-out source rows choose them, but only for as much of the target as resembles those rows.
        """
        if self.tree_rows is None:
            return np.ones(1)
        near, far = (_shares_of_regressors if self.is_quantity else _shares_of_classifiers)(
            self.held_out, self.labels
        )
        familiar = 1.0
        if target is not None:
            probes = double(target[evenly_spaced(target.shape[0], _PROBES)])
            probes = as_single(dense(apply_steps((*self.steps, *self.tree_steps), probes, TARGET)))
            # Squared, since held-out rows flatter trees: their near neighbours in time or space stay behind.
            familiar = overlap(self.tree_rows, probes) ** 2
        weights = familiar * near + (1 - familiar) * far
        weights *= self.is_quantity | (weights >= _LEAST_WEIGHT)
        return weights / weights.sum()

    def partner_weights(self) -> Array:
        """Pick the member with the most to add to another linear model: the forest, unless it errs more."""
        alone = np.eye(len(self.rules))[:2]
        linear, forest = self.error_rate(alone[0]), self.error_rate(alone[-1])
        return alone[0 if forest - linear > 2 * (forest / len(self.labels)) ** 0.5 else -1]


def _shares_of_classifiers(held_out: Array, y: Array) -> tuple[Array, Array]:
    """Return the shares that make the held-out labels most likely, by EM, and those for unfamiliar rows.

    Outside the source's range, the linear model and the forest count equally.
    """
    each = np.stack([likelihoods(probabilities, y) for probabilities in held_out], axis=1)
    weights = np.full(len(held_out), 1 / len(held_out))
    for _ in range(100):
        weights = weights * (each.T @ (1 / (each @ weights))) + _PRIOR_ROWS
        weights /= weights.sum()
    return weights, np.array([0.5, 0.5, 0.0][: len(held_out)])


def _shares_of_regressors(held_out: Array, values: Array) -> tuple[Array, Array]:
    """Return the shares with which the mean errs least on held-out rows, and those for unfamiliar rows.

    Outside the source's range, each regressor counts by its precision.
    """
    errors = held_out[:, :, 0].T - values[:, None]
    squares = np.mean(errors**2, axis=0) + 1e-300
    errors /= np.linalg.norm(errors, axis=0).min() or 1.0
    # Any multiple of the best shares solves this, as the errors are linear in them.
    weights = nnls(np.vstack([errors, np.ones(errors.shape[1])]), np.append(0 * values, 1.0))[0]
    precision = squares.min() / squares
    return weights / weights.sum(), precision / precision.sum()
