"""The one encoder of tables."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from unshift.core.backend import Array, dense
from unshift.encoding.embedding import Embedding, Runtime
from unshift.encoding.frames import as_numbers, as_pandas, kind_of, names_of, spaced_rows
from unshift.encoding.text import Vocabulary
from unshift.encoding.words import distinct_words, positions_among, texts_of
from unshift.estimator.rows import is_dask

# Past this many categories in all, the matrix is sparse.
_DENSE_CATEGORIES = 64
# Above the first count, categories that occur once are dropped, and at most the second are kept. Higher keeps
# rarer categories, for a wider matrix.
_EVERY_CATEGORY_UP_TO = 100
_MOST_CATEGORIES = 10_000
# Texts per domain that the terms are chosen from. More find rarer terms, and take longer.
_TEXTS_FOR_VOCABULARY = 20_000


@dataclass(frozen=True)
class Encoder:
    """Makes a matrix of the `numeric` columns, a column of 0 and 1 for each category, and the `texts`.

    A text is TF-IDF terms or an embedding. A gap among numbers remains NaN. Among categories it is the
    category "", if the source has that. `names` has the columns in the frame's order.
    The fields are part of the saved format.
    """

    names: tuple[str, ...]
    numeric: tuple[str, ...]
    categorical: tuple[tuple[str, tuple[str, ...]], ...] = ()
    texts: tuple[Vocabulary | Embedding, ...] = ()

    @classmethod
    def of(cls, source: Any, *others: Any, name: str = "X_source", backbone: str | None = None) -> "Encoder":
        """Learn the columns' kinds and categories from `source`, and the terms of text from all.

        With `backbone`, that pretrained model embeds the texts instead.
        """
        names = names_of(source, name)
        frames = [as_pandas(source, name), *(as_pandas(other, "X_target") for other in others)]
        frames = [frame.set_axis(names, axis=1) for frame in frames]
        holds_words = {
            name for frame in frames for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"
        }
        kinds = {n: kind_of(*(frame[n] for frame in frames)) if n in holds_words else "number" for n in names}
        if unfit := [column for column, kind in kinds.items() if kind is None]:
            raise ValueError(
                f"{name} has columns that are not numbers, categories or text: {unfit}. Encode or drop them."
            )
        numeric, categorical, texts = (
            tuple(column for column in names if kinds[column] == kind)
            for kind in ("number", "category", "text")
        )
        if backbone and not texts:
            raise ValueError(
                f"A backbone embeds sentences, and no column of {name} holds any: {list(names)}."
            )
        encoder = cls(
            names,
            numeric,
            tuple((column, categories_of([frames[0][column]])) for column in categorical),
            tuple(
                Embedding.of(column, backbone)
                if backbone
                else vocabulary_of(column, [frame[column] for frame in frames])
                for column in texts
            ),
        )
        if not encoder.width:
            raise ValueError(f"{name} has nothing to learn from: no value occurs twice in {list(names)}.")
        if unused := [column for column, categories in encoder.categorical if not categories]:
            warnings.warn(
                f"No value occurs twice in the columns {unused}, so they are not used.", stacklevel=2
            )
        return encoder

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
        frame = as_pandas(X, name).set_axis(self.names, axis=1)
        numbers = as_numbers(frame[list(self.numeric)], name)
        if len(self.numeric) == len(self.names):
            return numbers
        parts = [_one_hot(frame[column], categories) for column, categories in self.categorical]
        for text in self.texts:
            cells = texts_of(frame[text.name])
            parts.append(text(cells, runtime) if isinstance(text, Embedding) else text(cells))
        if any(isinstance(text, Vocabulary) for text in self.texts) or self.n_categories > _DENSE_CATEGORIES:
            return scipy.sparse.hstack(
                [*map(scipy.sparse.csr_array, (numbers, *parts))], "csr", numbers.dtype
            )
        return np.hstack([numbers, *map(dense, parts)], dtype=numbers.dtype)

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


def categories_of(columns: Sequence[pd.Series]) -> tuple[str, ...]:
    """Return the sorted categories. Among many, one that occurs once teaches nothing and is left out."""
    counts: Counter[str] = Counter()
    for column in columns:
        words, index = distinct_words(column)
        for word, count in zip(words, np.bincount(index, minlength=len(words)).tolist(), strict=True):
            counts[word] += count
    fewest = 1 if len(+counts) <= _EVERY_CATEGORY_UP_TO else 2
    ranked = sorted((-count, word) for word, count in counts.items() if count >= fewest)
    return tuple(sorted(word for _, word in ranked[:_MOST_CATEGORIES]))


def vocabulary_of(name: str, columns: Sequence[pd.Series]) -> Vocabulary:
    samples = (texts_of(spaced_rows(column, _TEXTS_FOR_VOCABULARY)) for column in columns)
    return Vocabulary.of(name, [text for sample in samples for text in sample])


def _one_hot(column: pd.Series, categories: tuple[str, ...]) -> Array:
    """A value that is none of the categories gives a row of zeros."""
    words, index = distinct_words(column)
    positions = positions_among(words, categories)[index]
    found = positions >= 0
    ends = np.cumulative_sum(found, dtype=np.int32, include_initial=True)
    entries = (np.ones(ends[-1], np.float32), positions[found].astype(np.int32), ends)
    return scipy.sparse.csr_array(entries, (len(column), len(categories)))
