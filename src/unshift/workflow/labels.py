"""Labels in files. Classes are text, and come back as they were typed. A quantity is read as numbers."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from unshift.encoding import cells
from unshift.encoding.words import cell_key, possible_classes, word_key
from unshift.estimator.labels import FEW_VALUES, label_kind
from unshift.io.table import Table, listing
from unshift.workflow.feature_columns import ColumnChoices

_NUMBER_LIKE = rf"^{cells.NUMBER_LIKE}\W*$"
_WITH_UNIT = r"^(\pL{1,3} -?\d[\d.,]*|-?\d[\d.,]* ?[\pL°][\pL/²³]{0,5})$"
_PADDED_CODE = r"^\s*0\d"


def is_quantity(tables: Sequence[Table], task: str | None) -> bool:
    """Tell whether labels are to be regressed. Each of the `tables` has only its column of labels."""
    if task is not None:
        if task not in ("classify", "regress"):
            raise ValueError(f"The task should be 'classify' or 'regress', not {task!r}.")
        return task == "regress"
    columns = [cells.as_text(table.column(table.names[0])) for table in tables]
    words, index = cells.distinct_words(
        pa.chunked_array([c for own in columns for c in own.chunks], "string")
    )
    distinct, counts = cells.tidy(pa.chunked_array([words])), np.bincount(index)
    is_number = cells.matches(distinct, _NUMBER_LIKE)
    advice = "Pass --task regress if they are a quantity, or --task classify if they name classes."
    rows = counts[distinct.is_valid().to_numpy()].sum()
    with_unit = cells.matches(distinct, _WITH_UNIT)
    if np.sum(with_unit & (counts == 1)) > max(rows / 4, FEW_VALUES):
        raise ValueError(
            f"{tables[0].name}: the labels in {tables[0].names[0]!r}, such as {words[with_unit.argmax()]!s}, "
            "look like numbers with a unit. Remove the unit, or pass --task classify if they name classes."
        )
    if counts[is_number].sum() < rows / 2 or is_number.sum() <= FEW_VALUES:
        return False
    # Words or padding among the numbers make them codes, unless the numbers are plainly a quantity.
    is_padded = cells.matches(distinct, _PADDED_CODE).any()
    are_like_codes = is_padded or counts[is_number].sum() < 0.9 * rows
    try:
        parts = [
            quantities(table.take(cells.matches(cells.tidy(column), _NUMBER_LIKE)), table.names[0])
            for table, column in zip(tables, columns, strict=True)
        ]
    except ValueError as error:
        if (
            are_like_codes or cells.matches(distinct, r"\d[-/:_]\d|\.\d+\.\d{1,2}$").mean() > 0.5
        ):  # codes such as 12-3 or 1.2.3
            return False
        raise ValueError(f"{error} If the labels name classes, pass --task classify.") from None
    values = np.concatenate(parts)
    values, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    kind = label_kind(values, counts)
    if are_like_codes and (kind != "quantity" or (is_padded and not (values % 1).any())):
        return False
    if kind == "doubtful" or is_padded:
        raise ValueError(
            f"{tables[0].name}: the labels in {tables[0].names[0]!r} are {len(values):,} different numbers, "
            f"from {values[0]:g} to {values[-1]:g}. {advice}"
        )
    return kind == "quantity"


def quantities(table: Table, name: str) -> np.ndarray:
    """Return a column of labels as numbers, with NaN in empty cells and for placeholders such as -999."""
    try:
        values = cells.numbers(table, name)[:, None].copy()
    except ValueError as error:
        raise ValueError(re.sub(r", or (name|leave) the column.*", ".", str(error))) from None
    values[cells.placeholders(values, cells.ranges_of(values))] = np.nan
    return values[:, 0]


def check_labels(
    tables: Sequence[Table], labels: Sequence[np.ndarray], column: str, choices: ColumnChoices
) -> list[str]:
    """Refuse one class spelled in two ways. Return notes."""
    classes, counts = np.unique(np.concatenate(labels), return_counts=True)
    exact = choices.exact_labels or tables[0].has_images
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
        if cells.is_missing(label)
    ]


def known_labels(table: Table, label: str | None, classes: Sequence[object] | None) -> np.ndarray | None:
    """Return the true labels that new rows carry, spelled as `classes` are, with None where unknown.

    Without `classes` they are a quantity, with NaN where unknown.
    """
    name = table.label or (table.find(label) if label and not table.variable else None)
    if name is None:
        return None
    if classes is None:
        if not cells.matches(cells.as_text(table.column(name)), r"\d").any():  # such as "unknown" throughout
            return None
        values = quantities(table, name)
        # One number on every row, such as 0, only fills the column.
        return None if np.isnan(values).all() or (len(values) > FEW_VALUES and not np.ptp(values)) else values
    labels, known = typed_labels(table, name, classes), set(classes)
    if known.isdisjoint(labels):  # placeholders, or folders named for dates
        return None
    # Another word is a class that the source lacks, unless it only says that the label is unknown.
    unknown = {word for word in set(labels) - known if table.has_images or str(word).lower() == "unknown"}
    labels[[label in unknown for label in labels]] = None
    return labels


def typed_labels(table: Table, name: str, classes: Sequence[object]) -> np.ndarray:
    """Return each row's label, spelled as its class is: None if missing, and as typed if it is no class."""
    words, index = cells.distinct_words(table.column(name))
    labels, others = [], dict[str, str]()
    for number, word in enumerate(words):
        if len(found := possible_classes(word, classes)) > 1:
            cell = table.where(int((index == number).argmax()), name)
            raise ValueError(
                f"{cell}: {word!r} may be any of the classes {listing(found)}. Type one exactly."
            )
        other = None if cells.is_missing(word) else others.setdefault(cell_key(word), word)
        labels.append(found[0] if found else other)
    return np.array(labels, dtype=object)[index]
