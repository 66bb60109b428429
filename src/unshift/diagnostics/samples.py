"""Bounded samples of users' matrices and frames."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
from array_api_compat import is_torch_array
from sklearn.utils import _safe_indexing

from ..core.backend import Array, dense, double, is_sparse, row_blocks, to_numpy
from ..core.landmarks import choose_landmarks, sampling_fractions
from ..estimator.inputs import Rows, as_matrix, column_names, is_dask

SAMPLE_ROWS = 2000
_ROWS_A_CLASS = 10


def indexable(X: Any, name: str) -> Any:
    """Return X in a form whose rows can be picked. Frames stay frames, since a model may want their names."""
    if is_dask(X) and hasattr(X, "columns"):
        return X.to_dask_array(lengths=True)
    if is_sparse(X):
        X = X.tocsr()
    elif not hasattr(X, "shape"):
        X = np.asarray(X)
    if len(X.shape) != 2 or not X.shape[0]:
        raise ValueError(f"{name} should have rows and columns, but has shape {tuple(X.shape)}.")
    return X


def take(X: Any, rows: Array) -> Any:
    if isinstance(X, Rows):
        return X.at(rows)
    if is_dask(X):
        return X[rows].compute()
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


def rows_of_every_class(y: Array, count: int, rng: np.random.Generator) -> Array:
    fractions = sampling_fractions(y, count, _ROWS_A_CLASS)
    return np.sort(choose_landmarks(rng.random(len(y)), y, fractions))
