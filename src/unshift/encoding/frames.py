"""Data frames of any library as pandas frames, and what kind of values each column holds."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from unshift.core.backend import Array
from unshift.encoding.words import LETTERED_CODE, WORDS_PER_SENTENCE, distinct_words, is_gap
from unshift.estimator.rows import column_labels, is_dask

Kind = Literal["number", "category", "text"]

_NUMBERS = ("boolean", "integer", "floating", "mixed-integer-float", "decimal")
_WORDS = ("string", "categorical", "mixed", "mixed-integer")
# Values that a column's kind is judged by. More notice rarer kinds of value, and take longer.
_INSPECTED_ROWS = 5000
# Rows of a Dask frame that are brought into memory to fit the encoder. More find rarer categories.
_SAMPLED_ROWS = 200_000
# Distinct words that may be typing slips in a column of numbers. More would take codes for numbers.
_MOST_SLIPS = 4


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
    values = spaced_rows(column.dropna(), _INSPECTED_ROWS)
    if values.empty:
        return "number" if all(other.dtype.kind in "biuf" for other in others) else "category"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return (
            "number" if column.cat.categories.dtype.kind == "f" and _mostly_distinct(values) else "category"
        )
    found = infer_dtype(values.to_numpy(object))
    if found in _NUMBERS:
        return "number"
    if found not in _WORDS or not values.map(pd.api.types.is_scalar).all():
        return None
    if _are_numbers(values, (column, *others)):
        return "number"
    words = pd.Series(values.astype(str).unique(), dtype=object)
    length = words.str.split().str.len().mean()
    # Some scripts put no spaces between words.
    is_phrase = length >= 2 or words.map(str.isascii).mean() < 0.5
    return "text" if length >= WORDS_PER_SENTENCE or (is_phrase and _mostly_distinct(values)) else "category"


def _mostly_distinct(values: pd.Series) -> bool:
    return bool(values.nunique() > max(len(values) / 2, 10))


def _are_numbers(sample: pd.Series, everywhere: tuple[pd.Series, ...]) -> bool:
    """Tell numbers that were kept as text, perhaps with a slip among them, from codes such as 428 and V57."""
    numbers = pd.to_numeric(sample.astype(object), errors="coerce").dropna()
    # Whole numbers that were kept as text and repeat are codes.
    if 2 * len(numbers) <= len(sample) or not (_mostly_distinct(numbers) or (numbers % 1).any()):
        return False
    slips = {cell for column in everywhere for cell in column[_not_numbers(column)]}
    has_codes = any(re.match(LETTERED_CODE, str(cell)) for cell in slips)
    return not has_codes and len(slips) <= min(_MOST_SLIPS, numbers.nunique() / 10)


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
                "among numbers. Correct it or, if these are codes, give the column a categorical type."
            )
        column = pd.to_numeric(column.astype(object), errors="coerce")
    return column.to_numpy(np.float64, na_value=np.nan)


def _not_numbers(column: pd.Series) -> Array:
    """Mark the cells that are neither numbers nor gaps, such as None or "n/a"."""
    words, index = distinct_words(column.where(pd.to_numeric(column.astype(object), errors="coerce").isna()))
    return np.array([not is_gap(word) for word in words])[index]
