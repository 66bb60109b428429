"""From checked input to the rows that a fit runs on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import is_torch_array

from ..core.backend import Array, dense, is_sparse, like, namespace, stack_rows
from ..core.landmarks import sampling_fractions
from .devices import placement
from .inputs import Rows
from .problem import Problem
from .scaling import DENSE_FROM
from .steps import KeepColumns, Layout

_ROWS_A_STRATUM = 10
_VERY_WIDE = 20_000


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


def sample_problem(
    training: Training, budget: int | None, device: Any, rng: np.random.Generator
) -> tuple[Problem, Array]:
    """Return each domain's landmarks, and the positions of the target's.

    A small domain keeps all its rows. They are sorted by value either way, so that the order of
    the input cannot change the result.
    """
    n_classes = len(training.classes)
    direction = rng.standard_normal(training.source.width)

    def landmarks(rows: Rows, strata: Array) -> tuple[Array, Array]:
        return rows.landmarks(strata, sampling_fractions(strata, budget, _ROWS_A_STRATUM), direction)

    source_numbers = np.unique(training.source_ids, return_inverse=True)[1]
    source_rows, source = landmarks(training.source, source_numbers * n_classes + training.y)
    if source_numbers.any():
        by_source = np.argsort(source_numbers[source_rows], kind="stable")
        source_rows, source = source_rows[by_source], source[like(by_source, source)]
    # Without a target, the source stands in for it.
    target_domain = training.target or training.source
    known = np.full(len(target_domain), -1) if training.known is None else training.known
    target_rows, target = landmarks(target_domain, known + 1)

    X = _stack(source, target, device)
    problem = Problem(
        X=X,
        y=like(training.y[source_rows], X),
        n_classes=n_classes,
        source_ids=training.source_ids[source_rows],
        known=like(known[target_rows], X),
        rng=rng,
        steps=(Layout(is_sparse(X)),),
    )
    if is_sparse(X) and X.shape[1] > _VERY_WIDE:
        # Hashed text has a million columns, most of them empty, and a projection has a row for each.
        problem = problem.mapped(KeepColumns(np.union1d(X.indices, [0])))
    return problem, target_rows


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
