"""Which columns differ most between the domains."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from unshift.core.backend import Array, dense, double, is_sparse, to_numpy
from unshift.core.rows import reciprocal
from unshift.core.sampling import evenly_spaced
from unshift.diagnostics.diagnosis import ColumnShift
from unshift.diagnostics.inspected_model import SAMPLE_ROWS
from unshift.encoding import Encoder
from unshift.encoding.encoder import as_pandas, is_frame
from unshift.estimator.rows import Rows, column_labels
from unshift.estimator.scaling import column_moments

_LISTED = 10
# About the chance of listing any column when none moved. Lower misses more real shifts in small samples.
_FALSE_ALARMS = 0.01
# In standard deviations. Large samples would otherwise list shifts that are too small to matter.
_SMALLEST = 0.1


def shifted_columns(
    source: Array, target: Array, names: Sequence[str] | Array | None, encoder: Encoder | None = None
) -> tuple[ColumnShift, ...]:
    """Return the columns whose mean or spread moved by more than sampling explains, largest move first.

    A column is judged on the values that it has, and its share of missing ones as a further column.
    """
    source, target = double(to_numpy(source)), double(to_numpy(target))
    names = [f"column {j}" for j in range(source.shape[1])] if names is None else list(map(str, names))
    if encoder is not None and encoder.categorical:
        source, target, names = _without_missing_categories(source, target, names, encoder)
    incomplete = np.flatnonzero(np.isnan(source.sum(axis=0) + target.sum(axis=0)))
    names += [f"gaps in {names[j]}" for j in incomplete]
    (source, source_values), (target, target_values) = (_observed(X, incomplete) for X in (source, target))
    before, after = column_moments(source), column_moments(target)
    moved = after.mean - before.mean
    moved *= abs(moved) > 1e-6 * abs(before.mean)  # not the rounding of a constant to float32
    widened = _mean_deviation(target, after.mean) - _mean_deviation(source, before.mean)
    n_source, n_target = source.shape[0], target.shape[0]
    pooled = (n_source * before.variance + n_target * after.variance) / (n_source + n_target)
    # The floor gives a size to a column that is one constant in the source and another in the target.
    deviation = np.maximum(pooled**0.5, abs(moved) / 100)
    sizes = np.maximum(abs(moved), abs(widened)) * reciprocal(deviation)

    by_chance = (2 * np.log(2 * len(sizes) / _FALSE_ALARMS) * (1 / source_values + 1 / target_values)) ** 0.5
    sizes *= (sizes > np.maximum(by_chance, _SMALLEST)) & (np.minimum(source_values, target_values) > 1)
    largest = np.argsort(-sizes, kind="stable")[:_LISTED]
    return tuple(
        ColumnShift(names[j], float(sizes[j]), _direction(moved[j], widened[j]))
        for j in largest[sizes[largest] > 0]
    )


def with_missing_shares(shifts: tuple[ColumnShift, ...], source: Any, target: Any) -> tuple[ColumnShift, ...]:
    """Add the changes in each column's share of missing values, from rows that a pipeline has yet to fill."""
    if is_sparse(source) or is_sparse(target):
        return shifts
    names = column_labels(source) or [f"column {j}" for j in range(source.shape[1])]
    flags = (np.asarray(pd.isna(as_pandas(X, "X") if is_frame(X) else X), float) for X in (source, target))
    moved = shifted_columns(next(flags), next(flags), [f"gaps in {name}" for name in names])
    return tuple(sorted((*shifts, *moved), key=lambda shift: -shift.size)[:_LISTED])


def shifted_columns_of(source: Rows, target: Rows, names: Sequence[str] | None) -> tuple[ColumnShift, ...]:
    """As `shifted_columns`, on a sample of whole domains."""
    X_source, X_target = (rows.unfilled(evenly_spaced(len(rows), SAMPLE_ROWS)) for rows in (source, target))
    return shifted_columns(X_source, X_target, names, source.encoder)


def _without_missing_categories(
    source: Array, target: Array, names: list[str], encoder: Encoder
) -> tuple[Array, Array, list[str]]:
    """Flag the rows that have none of a column's categories. Where most do, the categories say little."""
    is_kept, flags, flag_names = np.ones(len(names), bool), [], []
    for (name, words), columns in zip(encoder.categorical, encoder.category_columns, strict=True):
        is_word = np.array([word != "" for word in words], bool)
        flags.append([1 - X[:, columns] @ is_word.astype(float) for X in (source, target)])
        are_all_missing = not is_word.all() and target[:, columns].sum() == target.shape[0]
        flag_names.append(f"gaps in {name}" if are_all_missing else f"gaps or new values in {name}")
        is_kept[columns] = is_word & (max(lacks.mean() for lacks in flags[-1]) <= 0.5)
    source, target = (
        _beside(X[:, np.flatnonzero(is_kept)], np.column_stack(own))
        for X, own in zip((source, target), zip(*flags, strict=True), strict=True)
    )
    return source, target, [*compress(names, is_kept), *flag_names]


def _beside(X: Array, flags: Array) -> Array:
    if is_sparse(X):
        return scipy.sparse.hstack([X, scipy.sparse.csr_array(flags)], "csr", float)
    return np.hstack([X, flags])


def _observed(X: Array, incomplete: Array) -> tuple[Array, Array]:
    """Fill a column by repeating its own values, and append flags for the missing. Also count the values."""
    counts = np.full(X.shape[1] + len(incomplete), X.shape[0])
    if not len(incomplete):
        return X, counts
    columns = dense(X[:, incomplete])
    missing = np.isnan(columns)
    counts[incomplete] = (~missing).sum(axis=0).clip(min=1)
    X = scipy.sparse.lil_array(X) if is_sparse(X) else X.copy()
    for j, column, is_missing in zip(incomplete, columns.T, missing.T, strict=True):
        X[:, [j]] = np.resize(column[~is_missing], (len(column), 1))
    return _beside(X, missing), counts


def _direction(moved: float, widened: float) -> str:
    # A count that becomes more common also spreads, by up to twice as much.
    if 2.01 * abs(moved) >= abs(widened):
        return "higher" if moved > 0 else "lower"
    return "wider" if widened > 0 else "narrower"


def _mean_deviation(X: Array, mean: Array) -> Array:
    """The mean absolute deviation, which a few large values sway less than they do the variance."""
    if not is_sparse(X):
        return abs(X - mean).mean(axis=0)
    beyond_zeros = abs(X.data - mean[X.indices]) - abs(mean[X.indices])
    return abs(mean) + np.bincount(X.indices, beyond_zeros, len(mean)) / X.shape[0]
