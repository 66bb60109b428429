"""The plain learner of a quantity: ridge regression and trees, or the user's own regressor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import nnls

from unshift.auto.plain.examples import Examples, as_single
from unshift.auto.plain.member import described
from unshift.auto.plain.trees import PROBES, TreeColumns, boost, boosted_trees, grow_forest
from unshift.core.backend import Array, double, is_sparse
from unshift.core.ridge import fit_ridge
from unshift.core.sampling import evenly_spaced
from unshift.estimator.external import ExternalRegressor
from unshift.estimator.scaling import column_scaling
from unshift.model.rules import Mixture
from unshift.model.steps import TARGET, Chain, Layout, Linear, Step, apply_steps

# A linear model gains little from more rows.
_MOST_RIDGE_ROWS = 200_000


@dataclass(frozen=True)
class PlainRegressor:
    """`steps` take rows without gaps to what each of the `members` takes, and each of those gives a column.

    `held_out` has their predictions of the held-out rows, whose labels are `values`.
    """

    steps: tuple[Step, ...]
    names: list[str]
    members: list[Step]
    held_out: Array
    values: Array
    trees: TreeColumns | None = None

    @classmethod
    def of(cls, examples: Examples, rng: np.random.Generator) -> "PlainRegressor":
        steps: Any = (Layout(is_sparse(examples.X), host=True), *examples.standardiser())
        # Trees keep their leaves in float32, so they learn the quantity in deviations from its mean.
        level, unit, checked = examples.labels.mean(), examples.labels.std() or 1.0, examples.checked
        standard = replace(
            examples,
            X=as_single(apply_steps(steps, examples.X, TARGET)),
            values=(examples.labels - level) / unit,
        )
        fitted: list[Any] = [("ridge regression", *_ridge(standard))]
        if columns := TreeColumns.of(standard):
            forest, held_out = grow_forest(columns, checked, rng)
            mean = Linear(np.full((1, 1), 1 / len(forest.roots)))
            fitted.append(("a forest", (*columns.steps, forest, mean), held_out[:, 0]))
            if (model := boost(columns, checked, rng)) is not None:
                trees = (*columns.steps, boosted_trees(model))
                fitted.append(("boosted trees", trees, model.predict(columns.examples.X[checked])))
        names, members, predictions = zip(*fitted, strict=True)
        restore = Linear(np.full((1, 1), unit), np.full(1, level))
        chains: list[Step] = [Chain((*member, restore)) for member in members]
        held_out = level + unit * np.column_stack(predictions)
        return cls(steps, list(names), chains, held_out, examples.labels[checked], columns)

    @classmethod
    def own(cls, regressor: Any, examples: Examples, scale: str | None, seed: int) -> "PlainRegressor":
        steps: Any = (
            Layout(is_sparse(examples.X), host=True),
            *filter(None, [column_scaling(examples.X, scale)]),
        )
        X, values = apply_steps(steps, examples.X, TARGET), examples.labels

        def fitted(rows: Array) -> Step:
            return ExternalRegressor.fitted(regressor, X[rows], values[rows], seed)

        held_out = np.concatenate([fitted(examples.without(held))(X[held]) for held in examples.held_out])
        name, whole = f"your {type(regressor).__name__}", fitted(np.arange(len(values)))
        return cls(steps, [name], [whole], held_out, values[examples.checked])

    def predictions(self, X: Array) -> Array:
        """Return a column for each member."""
        rows = apply_steps(self.steps, double(X), TARGET)
        return np.hstack([member(rows) for member in self.members])

    def mixed(self, weights: Array) -> Step:
        """Return the step that gives the members' weighted sum."""
        kept = np.flatnonzero(weights)
        return Chain(
            (*self.steps, Mixture(tuple(self.members[k] for k in kept), tuple(weights[kept].tolist())))
        )

    def description(self, weights: Array) -> str:
        return described([self.names[k] for k in np.flatnonzero(weights)], weights[weights > 0].tolist())

    def source_weights(self) -> Array:
        """Return the shares with which the members' mean errs least on held-out rows."""
        errors = self.held_out - self.values[:, None]
        errors /= np.linalg.norm(errors, axis=0).min() or 1.0
        # Any multiple of the best shares solves this, as the errors are linear in them.
        weights = nnls(np.vstack([errors, np.ones(errors.shape[1])]), np.append(0 * self.values, 1.0))[0]
        return weights / weights.sum()

    def weights_for(self, target: Array) -> Array:
        """As `source_weights`, but held-out rows count only for as much of the target as resembles them."""
        if self.trees is None:
            return np.ones(1)
        probes = double(target[evenly_spaced(target.shape[0], PROBES)])
        familiar = self.trees.familiarity(apply_steps(self.steps, probes, TARGET))
        errors = np.mean((self.held_out - self.values[:, None]) ** 2, axis=0)
        precision = (errors.min() + 1e-300) / (errors + 1e-300)
        return familiar * self.source_weights() + (1 - familiar) * precision / precision.sum()


def _ridge(examples: Examples) -> tuple[tuple[Step, ...], Array]:
    checked = examples.checked
    rows = np.union1d(examples.without(checked, _MOST_RIDGE_ROWS), checked)
    some, folds = examples.at(rows), [np.searchsorted(rows, held) for held in examples.held_out]
    slopes, intercept, held_out = fit_ridge(some.X, some.labels, some.weights, folds)
    return (Linear(slopes, intercept),), held_out
