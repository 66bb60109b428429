"""From checked input to the rows that a fit runs on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import is_torch_array

from ..core.backend import Array, dense, is_sparse, like, namespace, stack_rows, to_numpy
from ..core.landmarks import choose_landmarks, sampling_fractions
from ..core.outliers import gross_outliers
from .devices import placement
from .inputs import Rows
from .problem import Problem
from .scaling import DENSE_FROM
from .steps import KeepColumns, Layout

_ROWS_A_STRATUM = 10
_VERY_WIDE = 20_000
_POOLED_A_LANDMARK, _MOST_POOLED = 5, 50_000


@dataclass(frozen=True)
class Training:
    """Everything that `adapt` or `fit` was given. `y` and `known` index `classes`."""

    source: Rows
    classes: Array
    y: Array
    source_ids: Array
    target: Rows | None
    known: Array | None

    @property
    def columns(self) -> Array | None:
        return self.target.columns if self.source.columns is None and self.target else self.source.columns


@dataclass(frozen=True)
class _Sample:
    positions: Array
    rows: Array

    def at(self, indices: Array) -> "_Sample":
        return _Sample(self.positions[indices], self.rows[like(indices, self.rows)])

    def without_outliers(self, labels: Array) -> "_Sample":
        """Drop gross outliers, unless they are all the rows that have their label."""
        far, labels = to_numpy(gross_outliers(self.rows)), labels[self.positions]
        far = far & np.isin(labels, labels[~far]) if far.any() else far
        return self.at(np.flatnonzero(~far)) if far.any() else self

    def repeats(self) -> Array:
        unequal = self.rows[1:] != self.rows[:-1]
        differs = unequal.sum(axis=1) > 0 if is_sparse(unequal) else to_numpy(unequal.any(axis=1))
        return np.concatenate([[False], ~differs])


def sample_problem(
    training: Training, budget: int | None, drop_outliers: bool, device: Any, rng: np.random.Generator
) -> tuple[Problem, Array, Array]:
    """Return each domain's landmarks, the positions of the target's, and a mask of spare source rows.

    A small domain keeps all its rows. They are sorted by value either way, so that the order of
    the input cannot change the result.
    """
    direction = rng.standard_normal(training.source.width)
    source, spare = _source_landmarks(training, budget, direction)
    # Without a target, the source stands in for it.
    target_domain = training.target or training.source
    known = np.full(len(target_domain), -1) if training.known is None else training.known
    target = _target_landmarks(target_domain, known, budget, direction)
    if drop_outliers:
        # Each labelled target row counts as a class of its own here, so that it stays.
        own_class = np.where(known < 0, -1, np.arange(len(known)))
        source, target = source.without_outliers(training.y), target.without_outliers(own_class)

    X = _stack(source.rows, target.rows, device)
    problem = Problem(
        X=X,
        y=like(training.y[source.positions], X),
        n_classes=len(training.classes),
        source_ids=training.source_ids[source.positions],
        known=like(known[target.positions], X),
        repeats=like(np.concatenate([source.repeats(), target.repeats()]), X),
        rng=rng,
        exact=budget is None,
        steps=(Layout(is_sparse(X)),),
    )
    if is_sparse(X) and X.shape[1] > _VERY_WIDE:
        # Hashed text has a million columns, most of them empty, and a projection has a row for each.
        problem = problem.mapped(KeepColumns(np.union1d(X.indices, [0])))
    return problem, target.positions, spare


def _source_landmarks(training: Training, budget: int | None, direction: Array) -> tuple[_Sample, Array]:
    numbers = np.unique(training.source_ids, return_inverse=True)[1]
    strata = numbers * len(training.classes) + training.y
    keys = training.source.keys(direction)
    chosen = choose_landmarks(keys, strata, sampling_fractions(strata, budget, _ROWS_A_STRATUM))
    chosen, spare = chosen[np.argsort(numbers[chosen], kind="stable")], np.zeros(len(keys), bool)
    if len(chosen) < min(len(keys), _MOST_POOLED):
        pooled = min(_POOLED_A_LANDMARK * len(chosen), _MOST_POOLED)
        spare[choose_landmarks(keys, strata, sampling_fractions(strata, pooled, _ROWS_A_STRATUM))] = True
        spare[chosen] = False
    return _Sample(chosen, training.source.at(chosen)), spare


def _target_landmarks(target: Rows, known: Array, budget: int | None, direction: Array) -> _Sample:
    """Rows whose label was given are all kept, beside the budget."""
    fractions = np.ones(known.max() + 2)
    fractions[0] = min((budget or len(known)) / max(int(np.sum(known < 0)), 1), 1)
    chosen = choose_landmarks(target.keys(direction), known + 1, fractions)
    return _Sample(chosen, target.at(chosen))


def _stack(source: Array, target: Array, device: Any) -> Array:
    place = placement(device, sparse=is_sparse(source) or is_sparse(target))
    parts = [place(source), place(target)]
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
