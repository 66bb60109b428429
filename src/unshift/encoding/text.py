"""Sentences as TF-IDF, of words and word pairs and of runs of letters within words.

The runs of letters carry over to other spellings, inflections and related languages.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from unshift.core.backend import Array
from unshift.core.rows import unit_rows

# All but spaces and punctuation. \w would drop emoji, and the vowel marks of Indic scripts.
_WORD = re.compile(r"[^\s!-/:-@\[-^`{-~\xa1\xab\xbb\xbf\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f]+")
# Runs of letters match other spellings of a word. Longer runs are more specific, but rarer.
_RUN_LENGTHS = (2, 3, 4)
# Of each kind of term. Rarer ones would add little but memory.
_MOST_TERMS = 30_000


@dataclass(frozen=True)
class Vocabulary:
    """The terms of one column of text. The fields are part of the saved format.

    `counts` has the number of the `n_texts` texts that hold each of the `phrases` and then of the `runs`.
    """

    name: str
    phrases: tuple[str, ...]
    runs: tuple[str, ...]
    counts: tuple[int, ...]
    n_texts: int

    @classmethod
    def of(cls, name: str, texts: Sequence[str]) -> "Vocabulary":
        words = [_words(text) for text in texts]
        found = _counts(map(_phrases, words), None), _run_counts(words, None)
        terms, counts = zip(*(_commonest(*kind) for kind in found), strict=True)
        return cls(name, terms[0], terms[1], counts[0] + counts[1], len(texts))

    @property
    def width(self) -> int:
        return len(self.counts)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}: {term}" for term in (*self.phrases, *(f"[{run}]" for run in self.runs))]

    @cached_property
    def _positions(self) -> tuple[dict[str, int], ...]:
        return tuple({term: i for i, term in enumerate(terms)} for terms in (self.phrases, self.runs))

    @cached_property
    def _rarities(self) -> list[Array]:
        rarity = 1 + np.log((1 + self.n_texts) / (1 + np.array(self.counts)))
        return np.split(rarity, [len(self.phrases)])

    def __call__(self, texts: Sequence[str]) -> Array:
        """Return sparse rows of length at most 1, to which the two kinds of term contribute equally."""
        words = [_words(text) for text in texts]
        kinds = _counts(map(_phrases, words), self._positions[0]), _run_counts(words, self._positions[1])
        parts = []
        for (counts, _), rarity in zip(kinds, self._rarities, strict=True):
            counts.data = (1 + np.log(counts.data)) * rarity[counts.indices]
            parts.append(unit_rows(counts) * 0.5**0.5)
        return scipy.sparse.hstack(parts, format="csr", dtype=np.float32)


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def _phrases(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(words))]


def _runs(word: str) -> list[str]:
    word = f" {word} "
    return [word[start : start + size] for size in _RUN_LENGTHS for start in range(len(word) - size + 1)]


def _run_counts(words: list[list[str]], positions: dict[str, int] | None) -> tuple[csr_array, dict[str, int]]:
    """Each distinct word is cut into runs once, however often it occurs."""
    word_counts, distinct = _counts(words, None)
    runs, positions = _counts(map(_runs, distinct), positions)
    counts = word_counts @ runs
    counts.sort_indices()
    return counts, positions


def _counts(rows: Iterable[list[str]], positions: dict[str, int] | None) -> tuple[csr_array, dict[str, int]]:
    """Count each row's terms. Without `positions`, every term gets a column."""
    known: dict[str, Any] = {} if positions is None else positions
    columns: list[int] = []
    ends = [0]
    for terms in rows:
        if positions is None:
            columns += [known.setdefault(term, len(known)) for term in terms]
        else:
            columns += [known[term] for term in terms if term in known]
        ends.append(len(columns))
    entries = (np.ones(len(columns)), np.array(columns, np.int64), ends)
    counts = csr_array(entries, (len(ends) - 1, len(known)))
    counts.sum_duplicates()
    return counts, known


def _commonest(counts: csr_array, positions: dict[str, int]) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """Return the terms that occur in at least two texts, and in how many."""
    n_texts = np.bincount(counts.indices, minlength=len(positions)).tolist()
    ranked = sorted((-count, term) for term, count in zip(positions, n_texts, strict=True) if count > 1)
    kept = ranked[:_MOST_TERMS]
    return tuple(term for _, term in kept), tuple(-count for count, _ in kept)
