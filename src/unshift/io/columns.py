"""How a file's columns become a matrix of features. Saved with a model, to read later files alike."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from unshift.io import cells
from unshift.io.roles import is_id_name
from unshift.io.table import BLOCK_CELLS, Table, counted, listing

_MEDIAN_CELLS = 200_000


@dataclass
class Repairs:
    """Counts, by column, of the cells that could not be used as they were."""

    filled: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    without_values: list[int] = field(default_factory=list)  # row numbers

    def notes(self, where: str) -> list[str]:
        rows = self.without_values
        lacking = f"{where}: no prediction for {counted(len(rows), 'row')} without any value"
        return [f"{lacking}, starting at row {rows[0]}." for _ in rows[:1]] + [
            f"{where}: {action}: {_counts(counts)}."
            for action, counts in (
                ("empty cells were filled with the column's median", +self.filled),
                ("categories that the source lacks count as none of its categories", +self.unseen),
            )
            if counts
        ]


@dataclass(frozen=True, eq=False)
class Columns:
    """The features are the `numeric` columns, then one column of 0 and 1 for each category.

    With neither, the file holds a ready matrix of `width` columns. The fields are part of the saved format.
    """

    width: int
    numeric: tuple[str, ...] = ()
    medians: np.ndarray | None = None  # of the target; None leaves empty cells an error
    categorical: tuple[tuple[str, tuple[str, ...]], ...] = ()
    ids: tuple[str, ...] = ()
    label: str | None = None
    first_index: int = 1  # the number that svmlight files give the first column
    backbone: str | None = None

    @property
    def names(self) -> list[str]:
        """The columns that a table must have."""
        return [*self.numeric, *(name for name, _ in self.categorical)]

    @property
    def feature_names(self) -> list[str]:
        return [*self.numeric, *(f"{name}={word}" for name, words in self.categorical for word in words)]

    def with_gaps(self, table: Table, repairs: Repairs) -> Any:
        """Return a table's features, with NaN in empty cells."""
        if table.matrix is not None:
            return self._ready_matrix(table)
        names = self._own_names(table)
        n_numeric = len(names) - len(self.categorical)
        X = np.empty((len(table), self.width), np.float32 if table.single else np.float64, order="F")

        def read(position: int) -> None:
            X[:, position] = cells.numbers(table, names[position])

        with ThreadPoolExecutor(min(pa.cpu_count(), 8)) as pool:
            list((pool.map if len(table) > 20_000 else map)(read, range(n_numeric)))
        start = n_numeric
        for (name, categories), own in zip(self.categorical, names[n_numeric:], strict=True):
            words, index = cells.distinct_words(table.column(own))
            encoder = OneHotEncoder(
                categories=[list(categories)], handle_unknown="ignore", sparse_output=False
            )
            codes = encoder.fit_transform(np.array([[cells.word_key(word)] for word in words], dtype=object))
            X[:, start : start + len(categories)] = codes[index]
            repairs.unseen[name] += int((~codes.any(axis=1))[index].sum())
            start += len(categories)
        _refuse_totals(X[:, :n_numeric], table)
        return X

    def has_values(self, X: Any, table: Table, repairs: Repairs) -> np.ndarray:
        """Return which rows of `with_gaps` have any value. Others, such as a row of units, get no label."""
        found = np.ones(len(table), dtype=bool)
        if table.matrix is None:
            suspects = np.flatnonzero(np.isnan(X[:, 0]))
            is_word = [bool(word) for _, words in self.categorical for word in words]
            numbers, codes = np.split(X[suspects], [self.width - len(is_word)], axis=1)
            found[suspects] = ~np.isnan(numbers).all(axis=1) | (codes * is_word).any(axis=1)
            repairs.without_values += table.rows[~found].tolist()
        return found

    def fill(self, X: np.ndarray, medians: np.ndarray | None, table: Table, repairs: Repairs) -> np.ndarray:
        """Fill the empty cells of `X` in place."""
        if table.matrix is not None:
            return X
        for position in np.flatnonzero(np.isnan(X.sum(axis=0))):
            empty, name = np.isnan(X[:, position]), (self.numeric or self._own_names(table))[position]
            if medians is None:
                raise ValueError(
                    f"{table.where(int(empty.argmax()), name)}: the cell is empty, and this model holds no "
                    "value to fill it with. Fill it in, or adapt again with unshift adapt."
                )
            X[empty, position] = medians[position]
            repairs.filled[name] += int(empty.sum())
        return X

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
        if self.categorical:
            raise ValueError(f"{table.name} is a bare matrix, but the source is a table with categories.")
        if table.backbone and self.backbone and table.backbone != self.backbone:
            raise ValueError(
                f"The features of {table.name} come from {table.backbone} and the source's from "
                f"{self.backbone}. Embed both with one --backbone."
            )
        if table.numbered:
            is_full = X.nnz > 0.9 * X.shape[0] * (X.shape[1] - 1)
            if (self.first_index and X[:, :1].nnz) or (
                is_full and X.shape[1] > self.width + self.first_index
            ):
                raise ValueError(
                    f"{table.name} has columns that the model lacks, or counts them differently."
                )
            X = X[:, self.first_index :]
            X.resize((X.shape[0], self.width))
        self._check_width(table, X.shape[1])
        _refuse_non_finite(X, table)
        return X

    def _check_width(self, table: Table, width: int) -> None:
        if width != self.width:
            raise ValueError(f"{table.name} has {width:,} features a row, and the source has {self.width:,}.")


def column_medians(X: np.ndarray) -> np.ndarray:
    """Return each column's median, NaN if it has no value. Large tables are sampled."""
    part = X[:: max(min(X.size // _MEDIAN_CELLS, len(X) // 500), 1)]
    medians = SimpleImputer(strategy="median", keep_empty_features=True).fit(part).statistics_
    for position in np.flatnonzero(np.isnan(part).all(axis=0)):
        present = X[~np.isnan(X[:, position]), position]
        medians[position] = np.median(present) if len(present) else np.nan
    return medians


def categories_of(tables: Sequence[Table], name: str) -> set[str]:
    """Return the categories in a column. An empty cell is the category ""."""
    columns = (table.column(table.require(name)) for table in tables)
    return {cells.word_key(word) for column in columns for word in cells.distinct_words(column)[0]}


def _counts(counts: Counter[str], most: int = 8) -> str:
    more = f" and {len(counts) - most:,} more columns" if len(counts) > most else ""
    return ", ".join(f"{count:,} in {name!r}" for name, count in counts.most_common(most)) + more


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
