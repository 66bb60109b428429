"""Data frames of any library as pandas frames, and what kind of values each column holds."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..core.backend import Array
from ..estimator.inputs import column_labels, is_dask

Kind = Literal["number", "category", "text"]

_NUMBERS = ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty")
_WORDS = ("string", "categorical", "mixed", "mixed-integer")
_INSPECTED_ROWS = 5000
_SAMPLED_ROWS = 200_000
_WORDS_A_SENTENCE = 4


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def as_pandas(X: Any, name: str) -> pd.DataFrame:
    """Return a pandas, Polars or Arrow table in pandas, or rows from all over a Dask frame."""
    if hasattr(X, "collect_schema") and not hasattr(X, "shape"):
        raise ValueError(f"{name} is a lazy frame. Collect it first.")
    if is_dask(X):
        count = -(-_SAMPLED_ROWS // X.npartitions)
        X = X if len(X) <= _SAMPLED_ROWS else X.map_partitions(spaced_rows, count, meta=X._meta)
        X = X.compute()
    frame = X if isinstance(X, pd.DataFrame) else X.to_pandas()
    if not len(frame) or not frame.shape[1]:
        raise ValueError(f"{name} is empty: it has {len(frame):,} rows and {frame.shape[1]:,} columns.")
    return frame


def spaced_rows(frame: Any, count: int) -> Any:
    return frame.iloc[:: max(-(-len(frame) // count), 1)]


def names_of(X: Any, name: str) -> tuple[str, ...]:
    names = pd.Index([str(label) for label in column_labels(X)])
    if names.has_duplicates:
        raise ValueError(f"{name} has more than one column named {names[names.duplicated()][0]!r}.")
    return tuple(names)


def kind_of(column: pd.Series, *others: pd.Series) -> Kind | None:
    """Return None for values that cannot be features, such as dates. `others` is the column elsewhere."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    if column.dtype.kind in "biuf":
        return "number"
    values = column.dropna()
    found = infer_dtype(values.iloc[:_INSPECTED_ROWS].to_numpy(object))
    if found in _NUMBERS:
        return "number"
    if found not in _WORDS or not values.iloc[:_INSPECTED_ROWS].map(pd.api.types.is_scalar).all():
        return None
    kind = _kind_of_words(spaced_rows(values, _INSPECTED_ROWS).astype(str))
    if kind == "number" and any(_not_numbers(cells).any() for cells in (column, *others)):
        return "category"
    return kind


def _kind_of_words(values: pd.Series) -> Kind:
    words = pd.Series(values.unique(), dtype=object)
    mostly_distinct = len(words) > max(len(values) / 2, 10)
    numbers = pd.to_numeric(words, errors="coerce")
    if numbers.notna().all():
        # Whole numbers that were kept as text and repeat are codes.
        return "number" if mostly_distinct or (numbers % 1).any() else "category"
    length = words.str.split().str.len().mean()
    # Some scripts put no spaces between words.
    is_phrase = length >= 2 or words.map(str.isascii).mean() < 0.5
    return "text" if length >= _WORDS_A_SENTENCE or (mostly_distinct and is_phrase) else "category"


def as_numbers(frame: pd.DataFrame, name: str) -> Array:
    """Return floats with NaN in the gaps: float32 where that holds every value of the columns' types."""
    dtypes = set(frame.dtypes)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return frame.to_numpy(np.result_type(np.float32, *dtypes))
    return np.column_stack([_column_of_numbers(column, name) for _, column in frame.items()])


def _column_of_numbers(column: pd.Series, name: str) -> Array:
    if column.dtype.kind not in "biuf":
        if (wrong := _not_numbers(column)).any():
            row = int(wrong.argmax())
            raise ValueError(
                f"{name} has {column.iloc[row]!r} at row {row}, column {column.name!r} (counting from 0), "
                "where the source has numbers. Correct it, or make it a gap."
            )
        column = pd.to_numeric(column.astype(object))
    return column.to_numpy(np.float64, na_value=np.nan)


def _not_numbers(column: pd.Series) -> Array:
    cells = column.astype(object).where(column.notna(), "")
    return (pd.to_numeric(cells, errors="coerce").isna() & (cells != "")).to_numpy()
