"""When two spellings are one category, or one class."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from unshift.core.backend import Array
from unshift.estimator.labels import as_known_or_unknown, as_labels, as_objects, class_positions, placeholder

FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), "1") | dict.fromkeys(
    ("0", "false", "f", "no", "n"), "0"
)
_PLAIN_NUMBER = re.compile(r"\+?(-?)0*(\d+)(?:[.,](\d*?)0*)?")


def as_word(value: Any) -> str:
    # A missing value turns a column of whole numbers into floats.
    is_whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value) if is_whole else value).strip()


@lru_cache(4096)
def word_key(word: str) -> str:
    """Return the form that spellings of one word share, such as "Male", "male" and "male.", or 1 and 1.0."""
    return re.sub(r"(?<=\d)[.,]0+$|(?<=\w)\.$", "", unicodedata.normalize("NFKC", word).casefold())


@lru_cache(4096)
def cell_key(word: str) -> str:
    """Return what a word keeps in a spreadsheet, which makes 7 of 007, and perhaps 1,5 of 1.50."""
    key = word_key(" ".join(word.removeprefix("'").split()))
    key = FLAGS[key] if key in ("true", "false") else key
    number = _PLAIN_NUMBER.fullmatch(key)
    return f"{number[1]}{number[2]}.{number[3] or ''}".removesuffix(".") if number else key


def positions_among(
    words: list[str], categories: tuple[str, ...], key: Callable[[str], str] = word_key
) -> Array:
    """Return each word's position, or -1. A word that is no category may be another spelling of one."""
    exact = {category: position for position, category in enumerate(categories)}
    if all(word in exact or not word for word in words):
        return np.array([exact.get(word, -1) for word in words])
    # F is a spelling of "no" only in a column of nothing but such flags.
    flags = FLAGS if all(word_key(category) in FLAGS for category in exact if category) else {}
    loose = {flags.get(key(category), key(category)): position for category, position in exact.items()}
    return np.array([exact.get(word, loose.get(flags.get(key(word), key(word)), -1)) for word in words])


def possible_classes(word: str, classes: Iterable[Any]) -> list[Any]:
    """Return the classes that a typed word may stand for. The closest kind of match decides."""
    for key in (str, word_key, cell_key):
        if found := [name for name in classes if key(str(name)) == key(word)]:
            break
    return found


def true_labels(y_target: Any, n_rows: int, classes: Array, unknown_label: Any = None) -> Array:
    """Return one label per row, spelled as its class is, and None where there is none.

    A label that is no class stays as it is or, if that is given, becomes `unknown_label`.
    """
    if y_target is None:
        return np.full(n_rows, None)
    truth, names = as_objects(as_labels(y_target, "y_target", n_rows)).copy(), as_objects(classes)
    rows = np.flatnonzero(~pd.isna(truth) & (class_positions(truth, classes) < 0))
    index, values = pd.factorize(truth[rows])
    for number, word in enumerate(map(as_word, values)):
        own, found = rows[index == number], possible_classes(word, names)
        if len(found) > 1:
            raise ValueError(
                f"y_target has {word!r} at row {own[0]}, which may be any of the classes {found}."
            )
        if found or not word:
            truth[own] = found[0] if found else None
        elif truth[own[0]] == placeholder(classes):
            raise ValueError(f"y_target has {word} at row {own[0]}. Mark missing labels with None or NaN.")
    given = truth[~pd.isna(truth)]
    if (
        len(given)
        and isinstance(given[0], str) != isinstance(names[0], str)
        and (class_positions(given, classes) < 0).all()
    ):
        raise ValueError(
            f"The true labels, such as {given[0]!r} at row {pd.notna(truth).argmax()}, and the classes, "
            f"such as {names[0]!r}, should both be text or both be numbers."
        )
    return as_known_or_unknown(truth, classes, unknown_label)
