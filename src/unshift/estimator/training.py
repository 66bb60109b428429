"""The task of a fit, and the one way to sample it."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from array_api_compat import is_torch_array

from unshift.core.backend import Array, dense, is_sparse, like, namespace, stack_rows, to_numpy
from unshift.core.outliers import gross_outliers
from unshift.core.sampling import choose_landmarks, sampling_fractions
from unshift.estimator.devices import placement
from unshift.estimator.problem import Problem
from unshift.estimator.rows import Rows, repeated
from unshift.estimator.scaling import DENSE_FROM
from unshift.model.steps import TARGET, KeepColumns, Layout

# A rare class keeps this many landmarks, though that overstates its prior.
_ROWS_A_STRATUM = 10
_VERY_WIDE = 20_000
_OF_SOURCE = ("source_ids", "source_keys", "source_groups", "y", "values")
_OF_TARGET = ("target_ids", "target_keys", "target_groups", "known", "known_values")


@dataclass(frozen=True, eq=False)
class Training:
    """Everything that `adapt` or `fit` was given, or a sample of it. `y` and `known` index `classes`.

    `known` is -1 where no label was given, and one past the classes for a class that the source lacks.
    A quantity has a single class. Its labels are in `values`, and in `known_values` where they are given.
    Without `has_target`, the source stands in for the target. The groups number the rows that the user says
    belong together.

    Samples are chosen and sorted by the rows' keys, so that the order of the input cannot change a result.
    """

    source: Rows
    target: Rows
    source_ids: Array
    target_ids: Array
    known: Array
    classes: Array
    y: Array
    values: Array | None = None
    known_values: Array | None = None
    has_target: bool = True
    target_names: dict[int, str] = field(default_factory=dict)  # by id, where there are several
    source_groups: Array | None = None
    target_groups: Array | None = None
    source_keys: Array = field(default_factory=lambda: np.zeros(0))
    target_keys: Array = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(
        cls, source: Rows, target: Rows | None, source_ids: Array, target_ids: Array, **labels: Any
    ) -> Self:
        """Return the task without any target label."""
        has_target, ids = target is not None, np.unique(target_ids)[::-1].tolist()
        if target is None:
            target, target_ids = source, np.full(len(source), TARGET)
        names = {i: str(i) for i in ids} if len(ids) > 1 else {}
        known = np.full(len(target), -1)
        return cls(
            source, target, source_ids, target_ids, known, **labels, has_target=has_target, target_names=names
        )

    @property
    def is_quantity(self) -> bool:
        return self.values is not None

    def with_target_rows(self, is_kept: Array) -> "Training":
        """Return the task with only those target rows, as one target."""
        if not is_kept.any():
            labels = {"classes": self.classes, "y": self.y, "values": self.values}
            alone = self.of(self.source, None, self.source_ids, self.target_ids[:0], **labels)
            return replace(alone, source_groups=self.source_groups)
        kept = self._at(is_kept, "target_ids", "target_groups", "known", "known_values")
        return replace(self, target=self.target.subset(is_kept), target_names={}, **kept)

    def with_keys(self, rng: np.random.Generator) -> Self:
        """Return the task ready to be sampled. This reads every row once."""
        direction = rng.standard_normal(self.source.width)
        return replace(self, source_keys=self.source.keys(direction), target_keys=self.target.keys(direction))

    def source_positions(self, count: int | None) -> Array:
        """Return about that many rows, with some of every class of every source, source after source."""
        keys, numbers = self.source_keys, np.unique(self.source_ids, return_inverse=True)[1]
        keys = _without_ties(keys, self.source_groups)
        if self.values is not None:  # copies of a row are ordered by their labels
            keys = np.argsort(np.lexsort((self.values, keys)))
        strata = numbers * len(self.classes) + self.y
        chosen = choose_landmarks(keys, strata, sampling_fractions(strata, count, _ROWS_A_STRATUM))
        return chosen[np.argsort(numbers[chosen], kind="stable")]

    def target_positions(self, count: int | None) -> Array:
        """Return that many unlabelled rows, and all whose label was given."""
        fractions = np.ones(self.known.max() + 2)
        fractions[0] = min((count or len(self.known)) / max(int(np.sum(self.known < 0)), 1), 1)
        return choose_landmarks(
            _without_ties(self.target_keys, self.target_groups), self.known + 1, fractions
        )

    def sample_source(self, count: int | None) -> Self:
        """Return the task with `source_positions` in memory as its source."""
        rows = self.source_positions(count)
        kept = self._at(rows, *_OF_SOURCE)
        return replace(self, source=self.source.sample(rows), **kept)

    def sample_target(self, count: int | None) -> Self:
        """Return the task with `target_positions` in memory as its target."""
        rows = self.target_positions(count)
        kept = self._at(rows, *_OF_TARGET)
        return replace(self, target=self.target.sample(rows), **kept)

    def thinned(self, in_source: Array | None, in_target: Array | None) -> Self:
        """Return a sample with only the marked rows, which keep their `origin`. None marks all."""
        kept: dict[str, Any] = {}
        for name, is_kept, fields in (("source", in_source, _OF_SOURCE), ("target", in_target, _OF_TARGET)):
            if is_kept is not None and not is_kept.all():
                rows, positions = getattr(self, name), np.flatnonzero(is_kept)
                kept[name] = replace(rows.sample(positions), origin=rows.origin[positions])
                kept |= self._at(positions, *fields)
        return replace(self, **kept)

    def problem(
        self, rng: np.random.Generator, exact: bool, drop_outliers: bool, device: Any
    ) -> tuple[Problem, Array]:
        """Return a sample of both domains on `device`, and which of its target rows are there."""
        # Each labelled target row counts as a class of its own here, so that it stays.
        own_class = np.where(self.known < 0, -1, np.arange(len(self.known)))
        source, in_source = _usual_rows(self.source.filled, self.y, drop_outliers)
        target, in_target = _usual_rows(self.target.filled, own_class, drop_outliers)
        X = stack_on(device, source, target)
        problem = Problem(
            X=X,
            y=like(self.y[in_source], X),
            classes=self.classes,
            known=like(np.where(self.known < len(self.classes), self.known, -1)[in_target], X),
            repeats=like(np.concatenate([repeated(source), repeated(target)]), X),
            rng=rng,
            exact=exact,
            steps=(Layout(is_sparse(X)),),
            **self._at(in_source, "source_ids", "source_groups", "values"),
        )
        if is_sparse(X) and X.shape[1] > _VERY_WIDE:
            # Hashed text has a million columns, most of them empty, and a projection has a row for each.
            problem = problem.mapped(KeepColumns(np.union1d(X.indices, [0])))
        return problem, in_target

    def _at(self, rows: Array, *names: str) -> dict[str, Any]:
        return {name: array[rows] for name in names if (array := getattr(self, name)) is not None}


def _without_ties(keys: Array, groups: Array | None) -> Array:
    """Order the copies of a row by their groups, and not as they came."""
    if groups is None:
        return keys
    return np.unique(keys, return_inverse=True)[1] * (int(groups.max()) + 1) + groups


def _usual_rows(X: Array, labels: Array, drop_outliers: bool) -> tuple[Array, Array]:
    """Return and mark the rows that are no gross outliers, or are all the rows that have their label."""
    is_far = to_numpy(gross_outliers(X)) if drop_outliers else np.zeros(len(labels), bool)
    if not is_far.any():
        return X, ~is_far
    is_kept = ~(is_far & np.isin(labels, labels[~is_far]))
    return X[like(np.flatnonzero(is_kept), X)], is_kept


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
