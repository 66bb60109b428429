"""When two spellings are one category."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from unshift.core.backend import Array

# In a column of numbers only. A label or an identifier "NA" stays as it is.
GAP_WORDS = "(?i)^(|n/?a|n[.]a[.]|nan|null|none|missing|<na>|[-\u2013\u2014]+|[?.]|#n/a|#[a-z/0]+[!?])$"
LETTERED_CODE = r"^[A-Z]{1,2}\d[\d.]*$"
# Cells of this many words are text. Fewer would take the names of categories for sentences.
WORDS_PER_SENTENCE = 4
FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), "1") | dict.fromkeys(
    ("0", "false", "f", "no", "n"), "0"
)
_PLAIN_NUMBER = re.compile(r"\+?(-?)0*(\d+)(?:[.,](\d*?)0*)?")


def word_key(word: str) -> str:
    """Return the form that spellings of one word share, such as "Male", "male" and "male.", or 1 and 1.0."""
    return re.sub(r"(?<=\d)[.,]0+$|(?<=\w)\.$", "", unicodedata.normalize("NFKC", word).casefold())


def is_gap(word: str) -> bool:
    return bool(re.match(GAP_WORDS, word))


def distinct_words(column: pd.Series) -> tuple[list[str], Array]:
    """Return a column's distinct values as text, the last being "" for a gap, and each row's index."""
    codes, values = pd.factorize(column)
    return [*map(_as_word, values), ""], np.where(codes < 0, len(values), codes)


def texts_of(column: pd.Series) -> list[str]:
    """Return each row's text, and "" for a gap."""
    words, index = distinct_words(column)
    return [words[position] for position in index]


def positions_among(words: list[str], categories: tuple[str, ...]) -> Array:
    """Return each word's position, or -1. A word that is no category may be another spelling of one."""
    exact = {category: position for position, category in enumerate(categories)}
    if all(word in exact or not word for word in words):
        return np.array([exact.get(word, -1) for word in words])
    # F is a spelling of "no" only in a column of nothing but such flags.
    key = _loose if all(word_key(category) in FLAGS for category in exact if category) else word_key
    loose = {key(category): position for category, position in exact.items()}
    return np.array([exact.get(word, loose.get(key(word), -1)) for word in words])


def cell_key(word: str) -> str:
    """Return what a word keeps in a spreadsheet, which makes 7 of 007, and perhaps 1,5 of 1.50."""
    key = word_key(" ".join(word.removeprefix("'").split()))
    key = FLAGS[key] if key in ("true", "false") else key
    number = _PLAIN_NUMBER.fullmatch(key)
    return f"{number[1]}{number[2]}.{number[3] or ''}".removesuffix(".") if number else key


def possible_classes(word: str, classes: Iterable[Any]) -> list[Any]:
    """Return the classes that a typed word may stand for. The closest kind of match decides."""
    for key in (str, word_key, cell_key):
        if found := [name for name in classes if key(str(name)) == key(word)]:
            break
    return found


def _as_word(value: Any) -> str:
    # A gap turns a column of whole numbers into floats.
    is_whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value) if is_whole else value).strip()


def _loose(word: str) -> str:
    key = word_key(word)
    return FLAGS.get(key, key)
