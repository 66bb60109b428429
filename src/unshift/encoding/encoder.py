"""The one encoder of tables, which makes a matrix of a frame or a file."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from unshift.core.backend import Array, dense
from unshift.encoding import cells
from unshift.encoding.cells import Cells, Kind
from unshift.encoding.embedding import Embedding, Runtime
from unshift.encoding.text import Vocabulary
from unshift.encoding.words import cell_key, positions_among, word_key
from unshift.estimator.rows import column_labels, is_dask

# Past this many categories in all, the matrix is sparse.
_DENSE_CATEGORIES = 64
# Texts per domain that the terms are chosen from. More find rarer terms, and take longer.
_TEXTS_FOR_VOCABULARY = 20_000
# Rows of a Dask frame that are brought into memory to fit the encoder. More find rarer categories.
_SAMPLED_ROWS = 200_000
_PLACEHOLDERS = "values that stand for a missing one were taken as empty cells"


class Repairs(defaultdict[str, Counter[str]]):
    """What was done to cells that could not be used as they were, and to how many in each column."""

    def __init__(self) -> None:
        super().__init__(Counter)

    def notes(self, where: str, most: int = 8) -> list[str]:
        return [
            f"{where}: {action}: "
            + ", ".join(f"{count:,} in {name}" for name, count in counts.most_common(most))
            + (f" and {len(counts) - most:,} more columns." if len(counts) > most else ".")
            for action, found in self.items()
            if (counts := +found)
        ]


@dataclass(frozen=True)
class Encoder:
    """Makes a matrix of the `numeric` columns, a column of 0 and 1 for each category, and the `texts`.

    A text is TF-IDF terms or an embedding. A missing number remains NaN. Among categories a missing value is
    the category "", if the source has that. `names` has all the frame's columns in order, used or not.
    The fields are part of the saved format.
    """

    names: tuple[str, ...]
    numeric: tuple[str, ...]
    categorical: tuple[tuple[str, tuple[str, ...]], ...] = ()
    texts: tuple[Vocabulary | Embedding, ...] = ()
    ranges: Array | None = field(default=None, compare=False)  # of the numeric columns in the source
    decimal: str = "."  # of a frame's numbers that are text. Each file shows its own.
    version: int = 1  # 1 knows fewer placeholders, and takes 01 and 1 for two categories
    flags: tuple[str, ...] = ()  # the numeric columns of true and false, in which another word is missing

    @classmethod
    def of(
        cls,
        source: Any,
        *others: Any,
        name: str = "X_source",
        backbone: str | None = None,
        features: Sequence[str] = (),
    ) -> "Encoder":
        """Learn the columns' kinds and categories from the frame `source`, and the terms of text from all.

        With `backbone`, that pretrained model embeds the texts instead. The columns in `features` are learnt
        from even if they look like identifiers.
        """
        first = cells_of(source, name)
        if absent := [column for column in features if column not in first.names]:
            raise ValueError(f"{name} has no column {absent[0]!r}. Its columns are {list(first.names)}.")
        targets = [cells_of(other, "X_target", first.names) for other in others]
        assert first.frame is not None
        worded = (first.column(n) for n, dtype in first.frame.dtypes.items() if dtype.kind == "O")
        first = replace(first, decimal=cells.decimal_mark(worded) or ".")
        kinds = cells.kinds_of([first], targets, {}, set(features))
        if unfit := [column for column, kind in kinds.items() if kind == cells.OBJECTS]:
            raise ValueError(
                f"{name} has columns that are not numbers, categories or text: {unfit}. Encode or drop them."
            )
        if backbone and all(kind.use != "text" for kind in kinds.values()):
            raise ValueError(f"A backbone embeds sentences, and no column of {name} holds any: {[*kinds]}.")
        encoder = cls.of_kinds(kinds, [first, *targets], backbone)
        if not encoder.width:
            raise ValueError(f"{name} has nothing to learn from: {_reasons(kinds)}.")
        _warn_of(kinds, name)
        ranges = cells.ranges_of(cells.matrix_of(first, encoder.numeric))
        return replace(encoder, ranges=ranges, decimal=first.decimal or ".")

    @classmethod
    def of_kinds(
        cls,
        kinds: Mapping[str, Kind],
        tables: Sequence[Cells],
        backbone: str | None,
        device: str | None = None,
    ) -> "Encoder":
        """Return the encoder of columns of these kinds, with the terms of text from all `tables`."""
        return cls(
            tuple(kinds),
            tuple(name for name, kind in kinds.items() if kind.use == "number"),
            tuple((name, kind.categories) for name, kind in kinds.items() if kind.use == "category"),
            tuple(
                Embedding.of(name, backbone, device) if backbone else _vocabulary(name, tables)
                for name, kind in kinds.items()
                if kind.use == "text"
            ),
            version=cells.VERSION,
            flags=tuple(name for name, kind in kinds.items() if kind.is_flag),
        )

    @property
    def used(self) -> list[str]:
        """The columns that are learnt from, in the matrix's order."""
        return [*self.numeric, *(name for name, _ in self.categorical), *(text.name for text in self.texts)]

    @property
    def n_categories(self) -> int:
        return sum(len(categories) for _, categories in self.categorical)

    @property
    def width(self) -> int:
        return len(self.numeric) + self.n_categories + sum(text.width for text in self.texts)

    @property
    def category_columns(self) -> list[slice]:
        """Where each categorical column lies in the matrix."""
        ends = np.cumsum([len(self.numeric), *(len(words) for _, words in self.categorical)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @property
    def feature_names(self) -> list[str]:
        categories = (f"{name}={word}" for name, words in self.categorical for word in words)
        return [*self.numeric, *categories, *(term for text in self.texts for term in text.feature_names)]

    def __call__(self, X: Any, name: str = "X", runtime: Runtime | None = None) -> Array:
        """Return the matrix of a frame that has these columns, in order. A Dask frame gives a lazy one."""
        if is_dask(X):
            return self._lazily(X, name, runtime)
        table, repairs = replace(cells_of(X, name, self.names), decimal=self.decimal), Repairs()
        matrix = self.read(table, repairs, runtime)
        for note in repairs.notes(name):
            if _PLACEHOLDERS in note:
                warnings.warn(note, stacklevel=2)
        return matrix

    def read(self, table: Cells, repairs: Repairs, runtime: Runtime | None = None) -> Array:
        """Return the matrix of a frame's or a file's cells."""
        numbers = self._numbers(table, repairs)
        if not (self.categorical or self.texts):
            return numbers
        parts = [self._one_hot(table, name, categories, repairs) for name, categories in self.categorical]
        for text in self.texts:
            texts = cells.words(table.column(text.name), object).tolist()
            parts.append(text(texts, runtime) if isinstance(text, Embedding) else text(texts))
        if any(isinstance(text, Vocabulary) for text in self.texts) or self.n_categories > _DENSE_CATEGORIES:
            return scipy.sparse.hstack(
                [*map(scipy.sparse.csr_array, (numbers, *parts))], "csr", numbers.dtype
            )
        return np.hstack([numbers, *map(dense, parts)], dtype=numbers.dtype)

    def _numbers(self, table: Cells, repairs: Repairs) -> Array:
        X, ranges = cells.matrix_of(table, self.numeric, self.flags), self.ranges
        if ranges is None and table.frame is None:  # a source file, whose own values set the ranges
            ranges = cells.ranges_of(X, self.version)
        if ranges is None or not len((found := cells.placeholders(X, ranges, self.version))[0]):
            return X
        for (column, value), count in Counter(zip(found[1].tolist(), X[found].tolist(), strict=True)).items():
            repairs[_PLACEHOLDERS][f"{self.numeric[column]!r} ({value:g})"] += count
        X = X if table.frame is None else X.copy("K")
        X[found] = np.nan
        return X

    def _one_hot(self, table: Cells, name: str, categories: tuple[str, ...], repairs: Repairs) -> Array:
        """A value that is none of the categories gives a row of zeros."""
        words, index = cells.distinct_words(table.column(name))
        positions = positions_among(words, categories, cell_key if self.version > 1 else word_key)[index]
        found, is_word = positions >= 0, np.array([*map(bool, words)])[index]
        for action, rows in (
            ("categories that the source lacks count as none of its categories", ~found & is_word),
            ("empty cells count as none of the column's categories", ~found & ~is_word),
        ):
            repairs[action][repr(name)] += int(rows.sum())
        ends = np.cumulative_sum(found, dtype=np.int32, include_initial=True)
        entries = (np.ones(ends[-1], np.float32), positions[found].astype(np.int32), ends)
        return scipy.sparse.csr_array(entries, (len(table), len(categories)))

    def _lazily(self, X: Any, name: str, runtime: Runtime | None) -> Array:
        import dask
        import dask.array as da

        # A function, because Dask would take a dataclass apart.
        encode = dask.delayed(lambda part: self(part, name, runtime))
        sizes = X.map_partitions(len).compute()
        chunks = [
            da.from_delayed(encode(part), (size, self.width), np.float64)
            for part, size in zip(X.to_delayed(), sizes, strict=True)
            if size
        ]
        if not chunks:
            raise ValueError(f"{name} is empty: it has 0 rows.")
        return da.concatenate(chunks)


@dataclass(frozen=True, eq=False)
class Encoded:
    """A table that was encoded beforehand, by an encoder that was told the kind of each column."""

    matrix: Array
    encoder: Encoder


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def as_pandas(X: Any, name: str) -> pd.DataFrame:
    """Return a pandas, Polars or Arrow table in pandas, or rows from all over a Dask frame."""
    if hasattr(X, "collect_schema") and not hasattr(X, "shape"):
        raise ValueError(f"{name} is a lazy frame. Collect it first.")
    if is_dask(X):
        count = -(-_SAMPLED_ROWS // X.npartitions)
        X = X if len(X) <= _SAMPLED_ROWS else X.map_partitions(_spaced, count, meta=X._meta)
        X = X.compute()
    frame = X if isinstance(X, pd.DataFrame) else X.to_pandas()
    if not len(frame) or not frame.shape[1]:
        raise ValueError(f"{name} is empty: it has {len(frame):,} rows and {frame.shape[1]:,} columns.")
    return frame


def named_frame(X: Any, name: str, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Return a frame in pandas, with these `names` or its own as text."""
    labels = pd.Index(names or [str(label) for label in column_labels(X)], dtype=object)
    if labels.has_duplicates:
        raise ValueError(f"{name} has more than one column named {labels[labels.duplicated()][0]!r}.")
    return as_pandas(X, name).set_axis(labels, axis=1)


def cells_of(X: Any, name: str, names: Sequence[str] | None = None) -> Cells:
    frame = named_frame(X, name, names)
    column = cache(lambda label: cells.from_pandas(frame[label]))
    return Cells(name, tuple(frame.columns), column, np.arange(len(frame)), frame=frame)


def _warn_of(kinds: Mapping[str, Kind], name: str) -> None:
    unused = {column: kind for column, kind in kinds.items() if kind.use in cells.LEFT_OUT}
    doubtful = {column: kind for column, kind in kinds.items() if kind.is_doubtful and column not in unused}
    for found, what, advice in (
        (unused, "are not used", "To learn from an identifier, name it in Encoder.of(features=...)."),
        (doubtful, "are learnt from, but may mislead", "Drop any that only tells rows or classes apart."),
    ):
        if found:
            warnings.warn(f"These columns of {name} {what}: {_reasons(found)}. {advice}", stacklevel=3)


def _reasons(kinds: Mapping[str, Kind], most: int = 20) -> str:
    listed = ", ".join(f"{name!r} ({kind.reason})" for name, kind in list(kinds.items())[:most])
    return listed + (f" and {len(kinds) - most:,} more" if len(kinds) > most else "")


def _vocabulary(name: str, tables: Sequence[Cells]) -> Vocabulary:
    samples = (_spaced(table.column(name), _TEXTS_FOR_VOCABULARY) for table in tables if name in table.names)
    return Vocabulary.of(name, [text for sample in samples for text in cells.words(sample, object)])


def _spaced(rows: Any, count: int) -> Any:
    return getattr(rows, "iloc", rows)[:: max(-(-len(rows) // count), 1)]
