"""Users' matrices, checked and read in blocks without a copy of the whole."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeGuard

import numpy as np
import scipy.sparse
from array_api_compat import is_torch_array
from sklearn.utils import check_array

from unshift.core.backend import (
    Array,
    cast,
    dense,
    double,
    is_sparse,
    like,
    namespace,
    row_blocks,
    stack_rows,
    to_numpy,
)
from unshift.core.parallel import map_blocks
from unshift.model.predictors import Predictor
from unshift.model.steps import Step

ModelOutput = Callable[[Predictor, Array], Array]


def column_labels(X: Any) -> list[Any]:
    # An Arrow table's `columns` are the data.
    labels = X.column_names if hasattr(X, "column_names") else getattr(X, "columns", None)
    return [] if labels is None else list(labels)


def column_names(X: Any) -> Array | None:
    labels = column_labels(X)
    return np.array(labels, dtype=object) if labels and all(isinstance(c, str) for c in labels) else None


def is_dask(X: object) -> TypeGuard[Any]:
    return hasattr(X, "__dask_graph__")


def computed(*arrays: Array) -> tuple[Array, ...]:
    """Return arrays in memory. Dask's are computed together, in one pass."""
    if not any(map(is_dask, arrays)):
        return arrays
    import dask

    return dask.compute(*arrays)


def _not_numbers(name: str, columns: list[Any]) -> ValueError:
    return ValueError(f"{name} has columns that are not numbers: {columns}. Encode or drop them.")


def not_a_matrix(name: str, shape: tuple[int, ...]) -> ValueError:
    remedy = f" Flatten each sample with {name}.reshape(len({name}), -1)." if len(shape) > 2 else ""
    return ValueError(f"{name} should have rows and columns, but has shape {tuple(shape)}.{remedy}")


def as_matrix(X: Any, name: str) -> Array:
    """Return an array, CSR array or tensor, of whatever numeric type X has."""
    if is_torch_array(X):
        if X.ndim != 2 or X.shape[1] == 0:
            raise not_a_matrix(name, X.shape)
        # Apple's GPUs have no float64, which the sums and decompositions need.
        return X.detach().cpu() if X.device.type == "mps" else X.detach()
    if hasattr(X, "collect_schema"):
        if not hasattr(X, "shape"):
            raise ValueError(f"{name} is a lazy frame. Collect it first.")
        # Polars would turn dates into counts of days or microseconds.
        if dates := [column for column, dtype in X.schema.items() if dtype.is_temporal()]:
            raise _not_numbers(name, dates)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        return np.asarray(X)
    if (len(getattr(X, "shape", ())) == 2 and X.shape[0] == 0) or (isinstance(X, list) and not X):
        raise ValueError(f"{name} is empty: it has 0 rows.")
    try:
        matrix = check_array(X, accept_sparse="csr", ensure_all_finite=False, allow_nd=True, input_name=name)
        if matrix.ndim > 2:
            raise not_a_matrix(name, matrix.shape)
        if not is_sparse(matrix):
            return matrix if matrix.dtype.kind in "fiub" else matrix.astype(np.float64, casting="same_kind")
    except (ValueError, TypeError) as error:
        text = [column for column in column_labels(X) if np.asarray(X[column]).dtype.kind not in "fiub"]
        if text:
            raise _not_numbers(name, text) from error
        raise
    matrix = scipy.sparse.csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def as_float(X: Array) -> Array:
    """Return float32 where that holds every value of the type, else float64."""
    xp = namespace(X)
    return cast(X, xp.float32 if X.dtype.itemsize <= 2 or X.dtype == xp.float32 else xp.float64)


@dataclass(frozen=True, eq=False)
class Rows:
    """One domain: the rows of a matrix at `positions`, or all.

    With `fill`, the matrix may have missing values. A fit sees the rows after that step; a model has its own.
    """

    matrix: Array
    name: str
    columns: Array | None = None
    positions: Array | None = None
    first_row: int = 0
    fill: Step | None = None
    encoder: Any = None  # what made the matrix from a frame
    sample_shape: tuple[int, ...] = ()  # of each row before it was flattened, for a network
    origin: Array = field(default_factory=lambda: np.zeros(0, int))  # of a sample: its rows' positions

    def __len__(self) -> int:
        return int(self.matrix.shape[0] if self.positions is None else len(self.positions))

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def subset(self, mask: Array) -> Self:
        if mask.all():
            return self
        positions = np.flatnonzero(mask) if self.positions is None else self.positions[mask]
        return replace(self, positions=positions)

    def keys(self, direction: Array) -> Array:
        """Return one number a row, which depends on its values alone."""
        take = self._take if self.fill is None else self.at
        keys = map_blocks(lambda rows: self._keys(rows, take(rows), direction), self._blocks(), self.matrix)
        return to_numpy(stack_rows(keys))

    def at(self, indices: slice | Array) -> Array:
        rows = as_float(self._take(indices))
        return rows if self.fill is None else self.fill(rows)

    def unfilled(self, indices: Array) -> Array:
        return replace(self, fill=None).at(indices)

    def sample(self, indices: Array) -> "Rows":
        """Return those rows in memory."""
        matrix = self.unfilled(indices)
        return Rows(matrix, self.name, self.columns, fill=self.fill, encoder=self.encoder, origin=indices)

    @cached_property
    def filled(self) -> Array:
        """All the rows of a sample."""
        return self.at(slice(None))

    @cached_property
    def repeats(self) -> Array:
        """Which rows of a sample are copies of the row before."""
        return repeated(self.filled)

    def apply(self, model: Predictor, output: ModelOutput, place: Callable[[Array], Array]) -> Array:
        """Return `output(model, block)` for all rows, computed wherever `place` puts a block."""
        example = place(self.at(slice(0, 1)))
        placed, blocks = model.beside(example), self._blocks(example)

        def compute(rows: slice) -> Array:
            block = double(place(as_float(self._take(rows))))
            self._keys(rows, block if self.fill is None else self.at(rows), np.ones(self.width))
            return to_numpy(output(placed, block))

        if len(blocks) == 1 or is_sparse(first := compute(slice(0, 1))):
            return stack_rows(map_blocks(compute, blocks, example))
        result = np.empty((len(self), *first.shape[1:]), first.dtype)
        map_blocks(lambda rows: result.__setitem__(rows, compute(rows)), blocks, example)
        return result

    def _take(self, rows: slice | Array) -> Array:
        rows = rows if self.positions is None else self.positions[rows]
        return self.matrix[rows if isinstance(rows, slice) else like(rows, self.matrix)]

    def _blocks(self, placed: Array | None = None) -> list[slice]:
        # Narrow rows still give wide results: a thousand class scores, or kernel values.
        width = 1024 if is_sparse(self.matrix) else max(self.width, 1024)
        return row_blocks(len(self), width, self.matrix if placed is None else placed, at_least=64)

    def _keys(self, rows: slice, block: Array, direction: Array) -> Array:
        """Project the rows on `direction`. NaN and infinity show in the result, so this checks them too."""
        xp = namespace(block)
        with np.errstate(invalid="ignore", over="ignore"):
            # A dot product for each row, whose rounding does not depend on the row's position.
            keys = block @ direction if is_sparse(block) else xp.vecdot(double(block), like(direction, block))
        if not xp.all(xp.isfinite(keys)):
            self._refuse(rows.start + int(np.argmin(np.isfinite(to_numpy(keys)))))
        return keys

    def _refuse(self, row: int) -> None:
        values = dense(to_numpy(double(self.at(slice(row, row + 1)))))[0]
        column = int(np.argmax(np.where(np.isnan(values), np.inf, abs(values))))
        what = "NaN" if np.isnan(values[column]) else "infinity or a value too large"
        row = self.first_row + (row if self.positions is None else self.positions[row])
        label = column if self.columns is None else repr(self.columns[column])
        raise ValueError(
            f"{self.name} contains {what} at row {row}, column {label} (counting from 0). "
            "Fill in or drop such values, for example with sklearn.impute.SimpleImputer."
        )


def repeated(X: Array) -> Array:
    unequal = X[1:] != X[:-1]
    differs = unequal.sum(axis=1) > 0 if is_sparse(unequal) else to_numpy(unequal.any(axis=1))
    return np.concatenate([[False], ~differs])


def check_same_columns(expected: Any, given: Any, names: tuple[str, str]) -> None:
    if expected is None or given is None or list(expected) == list(given):
        return
    missing, extra = sorted(set(expected) - set(given)), sorted(set(given) - set(expected))
    if not missing and not extra:
        raise ValueError(f"{names[1]} has the columns of {names[0]} in another order. The order must match.")
    raise ValueError(
        f"The column names of {names[0]} and {names[1]} differ. "
        f"Only in {names[0]}: {missing[:10]}. Only in {names[1]}: {extra[:10]}."
    )


def check_paired_columns(X_source: Any, X_target: Any, widths: tuple[int, int]) -> None:
    check_same_columns(column_names(X_source), column_names(X_target), ("X_source", "X_target"))
    labels = column_labels(X_source), column_labels(X_target)
    if set(labels[0]) == set(labels[1]):
        check_same_columns(*labels, ("X_source", "X_target"))
    if widths[0] != widths[1]:
        raise ValueError(
            f"X_source has {widths[0]:,} columns (features) and X_target has {widths[1]:,}. "
            "Both domains need the same columns."
        )


def as_rows(X: Any, name: str) -> Rows:
    if isinstance(X, Rows):
        return replace(X, name=name)
    if is_dask(X):
        from unshift.estimator.dask_rows import DaskRows

        rows: Rows = DaskRows.of(X, name)
    else:
        rows = Rows(as_matrix(X, name), name, column_names(X))
    if not len(rows):
        raise ValueError(f"{name} is empty: it has 0 rows.")
    return rows


def paired_rows(X_source: Any, X_target: Any) -> tuple[Rows, Rows]:
    source, target = as_rows(X_source, "X_source"), as_rows(X_target, "X_target")
    check_paired_columns(X_source, X_target, (source.width, target.width))
    return source, target
