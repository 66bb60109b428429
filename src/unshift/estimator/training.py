"""From checked input to the rows that a fit runs on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from array_api_compat import is_torch_array

from unshift.core.backend import Array, dense, is_sparse, like, namespace, stack_rows, to_numpy
from unshift.core.outliers import gross_outliers
from unshift.core.sampling import choose_landmarks, sampling_fractions
from unshift.estimator.devices import placement
from unshift.estimator.problem import Problem
from unshift.estimator.rows import Rows
from unshift.estimator.scaling import DENSE_FROM
from unshift.model.steps import KeepColumns, Layout

# A rare class keeps this many landmarks, though that overstates its prior.
_ROWS_A_STRATUM = 10
_VERY_WIDE = 20_000
# Pooling more rows into each landmark helps 1-NN, at the cost of a search for each.
_POOLED_A_LANDMARK, _MOST_POOLED = 5, 50_000


@dataclass(frozen=True)
class Training:
    """Everything that `adapt` or `fit` was given. `y` and `known` index `classes`.

    `known` is -1 where no label was given, and one past the classes for a class that the source lacks.
    A quantity has a single class. Its labels are in `values`, and in `known_values` where they are given.
    """

    source: Rows
    classes: Array
    y: Array
    source_ids: Array
    target: Rows | None
    known: Array | None
    target_ids: Array
    target_names: dict[int, str] = field(default_factory=dict)
    values: Array | None = None
    known_values: Array | None = None

    @property
    def columns(self) -> Array | None:
        return self.target.columns if self.source.columns is None and self.target else self.source.columns

    def for_target(self, target_id: int) -> "Training":
        """Return the task with only one of its targets."""
        return self.with_target_rows(np.flatnonzero(self.target_ids == target_id))

    def with_target_rows(self, positions: Array) -> "Training":
        """Return the task with only those target rows, in the order that they had."""
        assert self.target is not None
        rows = np.bincount(positions, minlength=len(self.target)) > 0
        parts: dict[str, Any] = {
            name: _part(getattr(self, name), rows) for name in ("known", "known_values", "target_ids")
        }
        return replace(self, target=self.target.subset(rows), **parts)

    def with_source_rows(self, positions: Array) -> "Training":
        rows = np.bincount(positions, minlength=len(self.y)) > 0
        parts: dict[str, Any] = {
            name: _part(getattr(self, name), rows) for name in ("y", "values", "source_ids")
        }
        return replace(self, source=self.source.subset(rows), **parts)


def _part(array: Array | None, rows: Array) -> Array | None:
    return None if array is None else array[rows]


@dataclass(frozen=True)
class Sample:
    positions: Array
    rows: Array

    def at(self, indices: Array) -> "Sample":
        return Sample(self.positions[indices], self.rows[like(indices, self.rows)])

    def without_outliers(self, labels: Array) -> "Sample":
        """Drop gross outliers, unless they are all the rows that have their label."""
        far, labels = to_numpy(gross_outliers(self.rows)), labels[self.positions]
        far = far & np.isin(labels, labels[~far]) if far.any() else far
        return self.at(np.flatnonzero(~far)) if far.any() else self

    def repeats(self) -> Array:
        unequal = self.rows[1:] != self.rows[:-1]
        differs = unequal.sum(axis=1) > 0 if is_sparse(unequal) else to_numpy(unequal.any(axis=1))
        return np.concatenate([[False], ~differs])


@dataclass(frozen=True)
class Landmarks:
    """The rows that stand in for each domain. A small domain keeps all its rows.

    They are sorted by value either way, so that the order of the input cannot change the result.
    """

    training: Training
    budget: int | None
    rng: np.random.Generator
    direction: Array
    source_keys: Array

    @classmethod
    def of(cls, training: Training, budget: int | None, rng: np.random.Generator) -> "Landmarks":
        direction = rng.standard_normal(training.source.width)
        keys = training.source.keys(direction)
        if training.values is not None:  # copies of a row are ordered by their labels
            keys = np.argsort(np.lexsort((training.values, keys)))
        return cls(training, budget, rng, direction, keys)

    @cached_property
    def source(self) -> Sample:
        return self.source_sample(self.budget)

    @cached_property
    def target(self) -> Sample:
        chosen = self.target_positions()
        return Sample(chosen, (self.training.target or self.training.source).at(chosen))

    def target_positions(self) -> Array:
        """Labelled rows are all kept, beside the budget. Without a target, the source stands in."""
        known, rows = self.known, self.training.target or self.training.source
        fractions = np.ones(known.max() + 2)
        fractions[0] = min((self.budget or len(known)) / max(int(np.sum(known < 0)), 1), 1)
        return choose_landmarks(rows.keys(self.direction), known + 1, fractions)

    @cached_property
    def known(self) -> Array:
        """Each target row's given class, or -1."""
        training = self.training
        return (
            np.full(len(training.target or training.source), -1) if training.known is None else training.known
        )

    def source_sample(self, count: int | None) -> Sample:
        chosen = self.source_positions(count)
        return Sample(chosen, self.training.source.at(chosen))

    def spare(self) -> Array:
        """Mark a further sample of the source rows, which are not landmarks."""
        chosen, spare = self.source.positions, np.zeros(len(self.source_keys), bool)
        if len(chosen) < min(len(spare), _MOST_POOLED):
            spare[self.source_positions(min(_POOLED_A_LANDMARK * len(chosen), _MOST_POOLED))] = True
            spare[chosen] = False
        return spare

    def problem(self, drop_outliers: bool, device: Any) -> tuple[Problem, Array]:
        """Return both domains' landmarks on `device`, and the positions of the target's."""
        training, source, target, known = self.training, self.source, self.target, self.known
        if drop_outliers:
            # Each labelled target row counts as a class of its own here, so that it stays.
            own_class = np.where(known < 0, -1, np.arange(len(known)))
            source, target = source.without_outliers(training.y), target.without_outliers(own_class)

        X = stack_on(device, source.rows, target.rows)
        problem = Problem(
            X=X,
            y=like(training.y[source.positions], X),
            classes=training.classes,
            source_ids=training.source_ids[source.positions],
            known=like(np.where(known < len(training.classes), known, -1)[target.positions], X),
            repeats=like(np.concatenate([source.repeats(), target.repeats()]), X),
            rng=self.rng,
            exact=self.budget is None,
            steps=(Layout(is_sparse(X)),),
            values=_part(training.values, source.positions),
        )
        if is_sparse(X) and X.shape[1] > _VERY_WIDE:
            # Hashed text has a million columns, most of them empty, and a projection has a row for each.
            problem = problem.mapped(KeepColumns(np.union1d(X.indices, [0])))
        return problem, target.positions

    def source_positions(self, count: int | None) -> Array:
        training = self.training
        numbers = np.unique(training.source_ids, return_inverse=True)[1]
        strata = numbers * len(training.classes) + training.y
        chosen = choose_landmarks(
            self.source_keys, strata, sampling_fractions(strata, count, _ROWS_A_STRATUM)
        )
        return chosen[np.argsort(numbers[chosen], kind="stable")]


def stack_on(device: Any, *domains: Array) -> Array:
    """Return the rows one over the other on `device`, dense unless they are mostly empty."""
    place = placement(device, sparse=any(map(is_sparse, domains)))
    parts = [place(rows) for rows in domains]
    tensor = next((part for part in parts if is_torch_array(part)), None)
    X = stack_rows(parts if tensor is None else [like(part, tensor) for part in parts])
    if is_sparse(X):
        if X.count_nonzero() < DENSE_FROM * X.shape[0] * X.shape[1]:
            return X
        X = placement(device, sparse=False)(dense(X))
    # Squares of extreme values overflow or vanish in float32.
    if X.dtype == namespace(X).float32 and not 1e-12 < max(X.max(), -X.min()) < 1e12:
        return namespace(X).astype(X, namespace(X).float64)
    return X
