"""How a file's columns become a matrix of features. Saved with a model, to read later files alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from unshift.core.backend import dense
from unshift.encoding.cells import is_id_name
from unshift.encoding.embedding import Embedding, Runtime, give_same_features
from unshift.encoding.encoder import Encoder, Repairs
from unshift.encoding.text import Vocabulary
from unshift.io.svmlight import SvmlightTable
from unshift.io.table import BLOCK_CELLS, Table, counted, listing
from unshift.model.steps import FillGaps

_ENCODERS_FIELDS = ("numeric", "categorical", "texts", "ranges", "version", "flags")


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
    version: int = 1  # the encoder's
    flags: tuple[str, ...] = ()

    @classmethod
    def of(cls, encoder: Encoder, **fields: Any) -> "Columns":
        shared = {name: getattr(encoder, name) for name in _ENCODERS_FIELDS}
        return cls(
            encoder.width,
            order=tuple(filter(set(encoder.used).__contains__, encoder.names)),
            **shared,
            **fields,
        )

    @cached_property
    def encoder(self) -> Encoder:
        """A bare matrix's has no columns."""
        encoder = Encoder(self.order, **{name: getattr(self, name) for name in _ENCODERS_FIELDS})
        return encoder if self.order else replace(encoder, names=tuple(encoder.used))

    @property
    def names(self) -> list[str]:
        """The columns that a table must have."""
        return self.encoder.used

    @property
    def feature_names(self) -> list[str]:
        return self.encoder.feature_names

    def read(self, table: Table, repairs: Repairs, runtime: Runtime | None = None) -> tuple[Any, np.ndarray]:
        """Return a table's features, with NaN where a number is missing, and which rows have any value."""
        if table.matrix is not None:
            return self._ready_matrix(table), np.ones(len(table), dtype=bool)
        encoder = self.encoder_for(table)
        X, n_numeric = encoder.read(table.select(encoder.names), repairs, runtime), len(encoder.numeric)
        _refuse_totals(numbers := dense(X[:, :n_numeric]), table)
        is_missing = np.isnan(numbers)
        counts = dict(zip(map(repr, encoder.numeric), is_missing.sum(axis=0).tolist(), strict=True))
        repairs["empty cells were filled with the column's median"].update(counts)
        has_values = np.asarray(~is_missing.all(axis=1) | (not n_numeric))
        is_word = np.ones(self.width - n_numeric)
        is_word[: encoder.n_categories] = [bool(word) for _, words in self.categorical for word in words]
        has_values[~has_values] = abs(X[~has_values][:, n_numeric:]) @ is_word > 0
        return X, has_values

    def filled(self, X: Any, table: Table) -> Any:
        """Return features with the `medians` in place of missing values."""
        if table.matrix is None and self.medians is None and (is_missing := np.isnan(dense(X))).any():
            row, column = np.argwhere(is_missing)[0]
            raise ValueError(
                f"{table.where(row, self.encoder_for(table).numeric[column])}: the cell is empty, and this "
                "model holds no value to fill it with. Fill it in, or adapt again with unshift adapt."
            )
        return X if self.medians is None or table.matrix is not None else FillGaps(self.medians)(X)

    def encoder_for(self, table: Table) -> Encoder:
        if not self.names:  # the model was fitted on a bare matrix, so only the order can tell
            others = table.find_all([*self.ids, *filter(None, [self.label])])
            names = tuple(name for name in table.names if name not in others and not is_id_name(name))
            self._check_width(table, len(names))
            return Encoder(names, names, version=self.version)
        found = table.find_all(self.names)
        if missing := [name for name, own in zip(self.names, found, strict=True) if own is None]:
            advice = "Add them, or adapt with --ignore for each."
            raise ValueError(
                f"{table.name} lacks columns that are features of the source: {listing(missing)}. "
                + (advice if 2 * len(missing) <= len(found) else table.describe_columns())
            )
        return self.encoder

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


def note_on_empty_rows(where: str, rows: Sequence[int]) -> list[str]:
    """Rows without any value, such as a row of units, get no label."""
    count = counted(len(rows), "row")
    return [
        f"{where}: no prediction for {count} without any value, starting at row {row}." for row in rows[:1]
    ]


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
