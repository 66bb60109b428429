"""True labels as people type them, matched to a model's classes."""

from typing import Any

import numpy as np
import pandas as pd

from unshift.core.backend import Array
from unshift.encoding.words import distinct_words, possible_classes
from unshift.estimator.labels import as_known_or_unknown, as_labels, as_objects, class_positions, placeholder


def true_labels(y_target: Any, n_rows: int, classes: Array, unknown_label: Any = None) -> Array:
    """Return one label per row, spelled as its class is, and None where there is none.

    A label that is no class stays as it is or, if that is given, becomes `unknown_label`.
    """
    if y_target is None:
        return np.full(n_rows, None)
    truth, names = as_objects(as_labels(y_target, "y_target", n_rows)).copy(), as_objects(classes)
    rows = np.flatnonzero(~pd.isna(truth) & (class_positions(truth, classes) < 0))
    words, index = distinct_words(pd.Series(truth[rows], dtype=object))
    for number, word in enumerate(words[:-1]):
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
