"""Labels in files. They are text, and come back as they were typed."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from unshift.encoding.words import is_gap, word_key
from unshift.io import cells
from unshift.io.table import Table
from unshift.workflow.plan import ColumnChoices

# Half-star ratings have five classes with a fraction.
_MOST_FRACTIONS = 10


def check_labels(
    tables: Sequence[Table], labels: Sequence[np.ndarray], column: str, choices: ColumnChoices
) -> list[str]:
    """Refuse measurements given as labels, and one class spelled in two ways. Return notes."""
    classes, counts = np.unique(np.concatenate(labels), return_counts=True)
    exact = choices.exact_labels or tables[0].backbone is not None
    fractions = [label for label in classes.tolist() if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", label)]
    if len(fractions) > _MOST_FRACTIONS and choices.task is None:
        raise ValueError(
            f"{tables[0].name}: the labels in {column!r} are continuous values, such as {fractions[0]}. "
            "Name a column of classes with --label or, if these are classes, pass --task classify."
        )
    spellings = defaultdict(list)
    for position in np.argsort(-counts, kind="stable"):
        spellings[word_key(classes[position])].append(str(classes[position]))
    for usual, *others in spellings.values():
        for table, own in zip(tables, labels, strict=True):
            if others and not exact and (found := own == others[0]).any():
                raise ValueError(
                    f"{table.where(int(found.argmax()), column)}: the label {others[0]!r} is spelled "
                    f"{usual!r} elsewhere. Correct it, or pass --exact-labels if these are two classes."
                )
    return [
        f"{label!r} in {column!r} was taken as a class. If it marks a missing label, empty those cells."
        for label in classes.tolist()
        if is_gap(label)
    ]


def known_labels(table: Table, label: str | None, classes: Sequence[object]) -> np.ndarray | None:
    """Return the true labels that new rows carry, spelled as `classes` are, with None where unknown."""
    name = table.label or (table.find(label) if label and not table.variable else None)
    if name is None:
        return None
    spelling = {word_key(str(known)): known for known in classes} | {str(known): known for known in classes}
    words, index = cells.distinct_words(table.column(name))
    matched = [spelling.get(word, spelling.get(word_key(word))) for word in words]
    if all(known is None for known in matched):  # placeholders, or folders named for dates
        return None
    # Another word is a class that the source lacks, unless it only says that the label is unknown.
    is_images = table.backbone is not None
    foreign = [None if is_images or is_gap(word) or word.lower() == "unknown" else word for word in words]
    labels = [other if known is None else known for known, other in zip(matched, foreign, strict=True)]
    return np.array(labels, dtype=object)[index]
