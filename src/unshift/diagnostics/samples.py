"""Bounded samples of users' matrices and frames."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import scipy.sparse
from array_api_compat import is_torch_array
from sklearn.utils import _safe_indexing

from unshift.core.backend import Array, dense, double, is_sparse, row_blocks, to_numpy
from unshift.core.sampling import choose_landmarks, evenly_spaced, sampling_fractions
from unshift.estimator.rows import Rows, as_matrix, column_names, is_dask, not_a_matrix
from unshift.estimator.training import Training
from unshift.model.steps import TARGET

# Rows of a domain that the checks use. More reduce their sampling error, and take longer.
SAMPLE_ROWS = 2000
# A rare class keeps about this many rows in a sample, at the cost of overstating its share.
_ROWS_PER_CLASS = 10
# The source-only model that the labels are compared with learns from about this many values.
_SOURCE_VALUES, _SOURCE_ROWS = 4_000_000, (2000, 10_000)


def indexable(X: Any, name: str) -> Any:
    """Return X in a form whose rows can be picked. Frames stay frames, since a model may want their names."""
    if is_dask(X) and hasattr(X, "columns"):
        return X.to_dask_array(lengths=True)
    if is_sparse(X):
        X = X.tocsr()
    elif not hasattr(X, "shape"):
        X = np.asarray(X)
    if len(X.shape) != 2 or not X.shape[0]:
        raise not_a_matrix(name, X.shape)
    return X


def take(X: Any, rows: Array) -> Any:
    if isinstance(X, Rows):
        return X.at(rows)
    if is_dask(X):
        return X[np.sort(rows)].compute()[np.argsort(np.argsort(rows))]
    return to_numpy(X[rows]) if is_torch_array(X) else _safe_indexing(X, rows)


def take_numbers(X: Any, rows: Array, name: str) -> Array:
    """Return those rows in float64, sparse if X is."""
    numbers = double(as_matrix(take(X, rows), name))
    finite = np.isfinite(numbers.sum(axis=1))
    if not finite.all():
        row = int(finite.argmin())
        column = int(np.isfinite(dense(numbers[[row]])[0]).argmin())
        names = column_names(X)
        raise ValueError(
            f"{name} contains NaN or infinity at row {rows[row]}, "
            f"column {column if names is None else repr(names[column])} (counting from 0)."
        )
    return numbers


def in_layout(X: Array, sparse: bool) -> Array:
    return scipy.sparse.csr_array(X) if sparse else dense(X)


def in_blocks(X: Any, rows: Array) -> Iterator[Array]:
    width = 256 if is_sparse(X) or is_dask(X) else X.shape[1]
    return (rows[block] for block in row_blocks(len(rows), width // 4, rows))


def random_rows(n_rows: int, count: int | None, rng: np.random.Generator) -> Array:
    """Return `count` ascending positions, or all if there are no more."""
    if count is None or n_rows <= count:
        return np.arange(n_rows)
    return np.sort(rng.choice(n_rows, count, replace=False))


def some_of(rows: Array) -> Array:
    return rows[evenly_spaced(len(rows), SAMPLE_ROWS)] if len(rows) else rows


def at_hand(rows: Rows, positions: Array) -> Rows:
    """Return those rows in memory and on the host, with their gaps."""
    return Rows(
        to_numpy(rows.with_gaps(positions)), rows.name, rows.columns, repair=rows.repair, encoder=rows.encoder
    )


class Sampler:
    """Picks rows of both domains by their values, so that the order of the input cannot matter."""

    def __init__(
        self, source: Rows, y: Array, n_classes: int, target: Rows, random_state: int | None = 0
    ) -> None:
        self.source, self.y, self.n_classes, self.target = source, y, n_classes, target
        rng = np.random.default_rng(random_state)
        self.seed, direction = int(rng.integers(2**31)), rng.standard_normal(source.width)
        self._source_keys, self._target_keys = source.keys(direction), target.keys(direction)

    @classmethod
    def without_labels(cls, source: Rows, target: Rows) -> Self:
        return cls(source, np.zeros(len(source), int), 1, target)

    def source_rows(self, count: int) -> Array:
        """Return the positions of about that many rows, with some of every class."""
        return choose_landmarks(self._source_keys, self.y, sampling_fractions(self.y, count, _ROWS_PER_CLASS))

    def target_rows(self, count: int | None, among: Array | None = None) -> Array:
        among = np.arange(len(self.target)) if among is None else among
        strata = np.zeros(len(among), int)
        return among[choose_landmarks(self._target_keys[among], strata, sampling_fractions(strata, count, 0))]

    def training(
        self,
        rows: Array,
        known: Array | None = None,
        ids: Array | None = None,
        source_ids: Array | None = None,
        values: Array | None = None,
    ) -> Training:
        """Return a task of those target rows, with their given labels and targets, and some source rows."""
        chosen = self.source_rows(int(np.clip(_SOURCE_VALUES // self.source.width, *_SOURCE_ROWS)))
        return Training(
            at_hand(self.source, chosen),
            np.arange(self.n_classes),
            self.y[chosen],
            np.ones(len(chosen), int) if source_ids is None else source_ids[chosen],
            at_hand(self.target, rows),
            known,
            np.full(len(rows), TARGET) if ids is None else ids,
            values=None if values is None else values[chosen],
        )
