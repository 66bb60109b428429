"""From what the user passed to `Rows`, in memory or on Dask."""

from typing import Any

from .inputs import Rows, as_matrix, check_paired_columns, column_names, is_dask


def as_rows(X: Any, name: str) -> Rows:
    if is_dask(X):
        from .dask_rows import DaskRows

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
