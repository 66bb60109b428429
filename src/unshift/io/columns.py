"""How a file's columns become a matrix of features. Saved with a model, to read later files alike."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from unshift.core.backend import dense
from unshift.encoding import Encoder
from unshift.encoding.embedding import Embedding, Runtime
from unshift.encoding.revisions import give_same_features
from unshift.encoding.text import Vocabulary
from unshift.encoding.words import word_key
from unshift.io import cells
from unshift.io.svmlight import SvmlightTable
from unshift.io.table import BLOCK_CELLS, Table, counted, is_id_name, listing
from unshift.model.steps import FillGaps

_PLACEHOLDERS = np.array([-99, -999, -9999, -99999, -99.9, -999.9, -999.25, 999, 9999, 99999, 999999])


@dataclass
class Repairs:
    """Counts, by column, of the cells that could not be used as they were."""

    filled: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    uncategorised: Counter[str] = field(default_factory=Counter)
    placeholders: Counter[str] = field(default_factory=Counter)
    without_values: list[int] = field(default_factory=list)  # row numbers

    def notes(self, where: str) -> list[str]:
        rows = self.without_values
        lacking = f"{where}: no prediction for {counted(len(rows), 'row')} without any value"
        return [f"{lacking}, starting at row {rows[0]}." for _ in rows[:1]] + [
            f"{where}: {action}: {_counts(counts)}."
            for action, counts in (
                ("values that stand for a missing one were taken as empty cells", +self.placeholders),
                ("empty cells were filled with the column's median", +self.filled),
                ("categories that the source lacks count as none of its categories", +self.unseen),
                ("empty cells count as none of the column's categories", +self.uncategorised),
            )
            if counts
        ]


@dataclass(frozen=True, eq=False)
class Columns:
    """The features are what an `Encoder` makes of the `numeric` and `categorical` columns and the `texts`.

    With none of them, the file holds a ready matrix of `width` columns.
    The fields are part of the saved format.
    """

    width: int
    numeric: tuple[str, ...] = ()
    medians: np.ndarray | None = None  # of the target; None leaves empty cells an error
    categorical: tuple[tuple[str, tuple[str, ...]], ...] = ()
    ids: tuple[str, ...] = ()
    label: str | None = None
    first_index: int = 1  # the number that svmlight files give the first column
    backbone: str | None = None
    texts: tuple[Vocabulary | Embedding, ...] = ()
    domain: str | None = None  # the column that tells several targets apart
    order: tuple[str, ...] = ()  # the features as the source has them, which a data frame then has too
    ranges: np.ndarray | None = None  # the lowest and the highest of each numeric column in the source
    mentions: np.ndarray | None = None  # svmlight files x features: how often each file had each

    @property
    def names(self) -> list[str]:
        """The columns that a table must have."""
        return [*self.numeric, *(name for name, _ in self.categorical), *(text.name for text in self.texts)]

    @property
    def feature_names(self) -> list[str]:
        return self.encoder.feature_names if self.names else []

    @cached_property
    def encoder(self) -> Encoder:
        """Columns without names are numbered."""
        names = tuple(self.names or map(str, range(self.width)))
        return Encoder(
            self.order or names, self.numeric if self.names else names, self.categorical, self.texts
        )

    def with_gaps(self, table: Table, repairs: Repairs, runtime: Runtime | None = None) -> Any:
        """Return a table's features, with NaN in empty cells."""
        if table.matrix is not None:
            return self._ready_matrix(table)
        names, encoder = self._own_names(table), self.encoder
        n_numeric = len(encoder.numeric)
        numbers = np.empty((len(table), n_numeric), np.float32 if table.single else np.float64, order="F")

        def read(position: int) -> None:
            values = numbers[:, position]
            values[:] = cells.numbers(table, names[position])
            for value in placeholders(values, None if self.ranges is None else self.ranges[:, position]):
                repairs.placeholders[f"{names[position]!r} ({value:g})"] += int(
                    (found := values == value).sum()
                )
                values[found] = np.nan

        with ThreadPoolExecutor(min(pa.cpu_count(), 8)) as pool:
            list((pool.map if len(table) > 20_000 else map)(read, range(n_numeric)))
        _refuse_totals(numbers, table)
        words = [word_column(table, name) for name in names[n_numeric:]]
        frame = pd.concat([pd.DataFrame(numbers, copy=False), *words], axis=1)
        X = encoder(
            frame.set_axis(self.names or encoder.names, axis=1)[list(encoder.names)], table.name, runtime
        )
        categories = zip(
            self.categorical, encoder.category_columns, words[: len(self.categorical)], strict=True
        )
        for (name, _), place, column in categories:
            has_none, is_empty = X[:, place].sum(axis=1) == 0, (column == "").to_numpy()
            repairs.unseen[repr(name)] += int((has_none & ~is_empty).sum())
            repairs.uncategorised[repr(name)] += int((has_none & is_empty).sum())
        return X

    def with_ranges(self, sources: list[Any]) -> "Columns":
        """Return these columns with the ranges of the sources, as `with_gaps` returned them."""
        if not self.numeric:
            return self
        ends = [_range(dense(X[:, : len(self.numeric)])) for X in sources]
        return replace(self, ranges=_range(np.concatenate(ends)))

    def has_values(self, X: Any, table: Table, repairs: Repairs) -> np.ndarray:
        """Return which rows of `with_gaps` have any value. Others, such as a row of units, get no label."""
        found = np.ones(len(table), dtype=bool)
        if table.matrix is None and self.encoder.numeric:
            n_numeric = len(self.encoder.numeric)
            suspects = np.flatnonzero(np.isnan(dense(X[:, :1])))
            is_word = np.ones(self.width - n_numeric)
            is_word[: self.encoder.n_categories] = [
                bool(word) for _, words in self.categorical for word in words
            ]
            rows = X[suspects]
            found[suspects] = ~np.isnan(dense(rows[:, :n_numeric])).all(axis=1) | (
                abs(rows[:, n_numeric:]) @ is_word > 0
            )
            repairs.without_values += table.rows[~found].tolist()
        return found

    def filled(self, X: Any, medians: np.ndarray | None, table: Table, repairs: Repairs) -> Any:
        """Return `X` with its empty cells filled."""
        if table.matrix is not None:
            return X
        with_gaps = np.flatnonzero(np.isnan(X.sum(axis=0)))
        for position in with_gaps:
            empty = np.isnan(dense(X[:, [position]]))
            name = (self.numeric or self._own_names(table))[position]
            if medians is None:
                raise ValueError(
                    f"{table.where(int(empty.argmax()), name)}: the cell is empty, and this model holds no "
                    "value to fill it with. Fill it in, or adapt again with unshift adapt."
                )
            repairs.filled[repr(name)] += int(empty.sum())
        return X if medians is None or not len(with_gaps) else FillGaps(medians)(X)

    def _own_names(self, table: Table) -> list[str]:
        if not self.names:  # the model was fitted on a bare matrix, so only the order can tell
            others = table.find_all([*self.ids, *filter(None, [self.label])])
            names = [name for name in table.names if name not in others and not is_id_name(name)]
            self._check_width(table, len(names))
            return names
        found = table.find_all(self.names)
        if missing := [name for name, own in zip(self.names, found, strict=True) if own is None]:
            advice = "Add them, or adapt with --ignore for each."
            raise ValueError(
                f"{table.name} lacks columns that are features of the source: {listing(missing)}. "
                + (advice if 2 * len(missing) <= len(found) else table.describe_columns())
            )
        return [own for own in found if own is not None]

    def _ready_matrix(self, table: Table) -> Any:
        X = table.matrix
        if self.categorical or self.texts:
            raise ValueError(
                f"{table.name} is a bare matrix, but the source is a table with categories or text."
            )
        if table.backbone and self.backbone and not give_same_features(table.backbone, self.backbone):
            raise ValueError(
                f"The features of {table.name} come from {table.backbone} and the source's from "
                f"{self.backbone}. Embed both with --backbone {self.backbone}."
            )
        if isinstance(table, SvmlightTable):
            X = table.features(self.width, self.first_index, self.mentions)
        self._check_width(table, X.shape[1])
        _refuse_non_finite(X, table)
        return X

    def _check_width(self, table: Table, width: int) -> None:
        if width != self.width:
            raise ValueError(
                f"{table.name} has {width:,} features per row, and the source has {self.width:,}."
            )


def word_column(table: Table, name: str, as_keys: bool = False) -> pd.Series:
    """Return a column's cells as words, "" where empty. With `as_keys`, spellings of one word become one."""
    words, index = cells.distinct_words(table.column(table.require(name)))
    codes, distinct = pd.factorize(np.array([*map(word_key, words)] if as_keys else words, dtype=object))
    return pd.Series(pd.Categorical.from_codes(codes[index], pd.Index(distinct, dtype=object)))


def placeholders(values: np.ndarray, source_range: np.ndarray | None) -> list[float]:
    """Return the values, such as -999, that are customary for a gap and lie far from all real ones.

    A positive one that the source has too, such as 999 for "never", is a value that the model has learnt.
    """
    customary = _PLACEHOLDERS[(_PLACEHOLDERS < 0) | (source_range is not None)].astype(values.dtype)
    if not set(customary) & set(_range(values)):
        return []
    found = np.intersect1d(values, customary)
    low, high = _range(values[~np.isin(values, found)]) if source_range is None else source_range
    return sorted(
        {value for value in found.tolist() if not 2 * low - high <= value <= 2 * high - low and low <= high}
    )


def _range(values: np.ndarray) -> np.ndarray:
    """The lowest and the highest value along the first axis, or NaN if there is none."""
    return np.array([end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax)])


def _counts(counts: Counter[str], most: int = 8) -> str:
    more = f" and {len(counts) - most:,} more columns" if len(counts) > most else ""
    return ", ".join(f"{count:,} in {name}" for name, count in counts.most_common(most)) + more


def _refuse_totals(X: np.ndarray, table: Table) -> None:
    if len(X) < 5 or X.size > BLOCK_CELLS:
        return
    telling = (np.nan_to_num(X[-1]) != 0) & (np.count_nonzero(np.nan_to_num(X[:-1]), axis=0) >= 4)
    sums = np.nansum(X[:-1], axis=0)
    means = sums / np.maximum((~np.isnan(X[:-1])).sum(axis=0), 1)
    # A mean is only telling where the rows above never equal it, as they do in a constant column.
    is_mean = np.isclose(X[-1], means, rtol=1e-9, atol=0) & ~(X[:-1] == X[-1]).any(axis=0)
    is_sum = np.isclose(X[-1], sums, rtol=1e-4, atol=0)
    if telling.any() and (is_sum[telling].mean() > 0.5 or is_mean[telling].sum() > max(telling.sum() / 2, 1)):
        raise ValueError(
            f"{table.name}, row {table.rows[-1]}: it holds the totals or means of the rows above. Delete it."
        )


def _refuse_non_finite(X: Any, table: Table) -> None:
    if X.dtype.kind != "f":
        return
    with np.errstate(invalid="ignore", over="ignore"):
        sums = (
            X.sum(axis=1) if scipy.sparse.issparse(X) else X.sum(axis=1, dtype=np.result_type(X, np.float32))
        )
    if not (finite := np.isfinite(sums)).all():
        row = int(finite.argmin())
        values = X[[row]].toarray()[0] if scipy.sparse.issparse(X) else X[row]
        column = int(np.isfinite(values).argmin())
        raise ValueError(
            f"{table.name}, row {table.rows[row]}, column {column + 1}: {values[column]} cannot be used. "
            "Correct it, or save the data as CSV or Parquet columns, whose empty cells are filled in."
        )
