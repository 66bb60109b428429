"""Decide what each source column is for.

In a file sorted by class, a row number or a time predicts the label perfectly and the target not at all.
Plain cases become identifiers. A doubtful column is put to the user.
"""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unshift.encoding.words import LETTERED_CODE, WORDS_PER_SENTENCE, is_gap, word_key
from unshift.io import cells
from unshift.io.table import Table, is_id_name, words_of

# Rows that a column's role is judged by. More notice rarer kinds of cell, and slow wide tables.
_SAMPLE_ROWS = 1000
# A column with more distinct words may not be categories. Higher lets more identifiers pass as features.
_FEW_CATEGORIES = 100
# Distinct cells such as V57 that make a column codes. Fewer would take typing slips for codes.
_FEWEST_LETTERED_CODES = 5

_TIME_NAME = re.compile(r"date|date time|(.* )?(timestamp|time stamp|datetime)( .*)?")
_TIME = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{4}-[01]\d|\d\d?:\d\d(:[\d.]+)?"
    r"|\d\d?\.?[ -][^\W\d]{3,9}\.?[ -]\d{2,4}|[^\W\d]{3,9}\.? \d\d?,? \d{4})([\sT].*)?"
)
_NUMBER_LIKE = r"(?!.*\d[-/_]\d)\W*\d[\W\d_]*([eE][+-]?\d+)?|[+-]?(?i:inf|infinity)"
_CODE = r"0\d+"
_FRACTION = r".*\d[.,]\d*[1-9].*"
_QUANTITY = r"\D{0,4}\d+[.,]\d+\D{0,8}|-?\d+ ?\D{1,6}"
# Recent dates as spreadsheet days, as digits such as 20240131, and as Unix seconds and milliseconds.
_DATE_RANGES = ((40_000, 50_000), (19_900_101, 20_501_231), (1.2e9, 2.2e9), (1.2e12, 2.2e12))


@dataclass(frozen=True)
class Role:
    use: Literal["number", "category", "text", "identifier", "empty", "doubtful"]
    reason: str = ""


def find_roles(table: Table, names: list[str], labels: np.ndarray, trusted: set[str]) -> dict[str, Role]:
    """Return the role of each named column. Those in `trusted` are features whatever they look like."""
    keep = np.zeros(len(table), dtype=bool)
    keep[np.linspace(0, len(table) - 1, min(len(table), _SAMPLE_ROWS)).astype(int)] = True
    classes = np.unique(labels, return_inverse=True)[1]
    part, part_classes = table.take(keep), classes[keep]
    roles = {}
    for name in names:
        role = _role(table, part, name, part_classes, name in trusted)
        roles[name] = _role(table, table, name, classes, name in trusted) if role.use == "empty" else role
    return roles


def _role(table: Table, part: Table, name: str, classes: np.ndarray, trusted: bool) -> Role:
    column = part.column(name)
    if name in table.index and not trusted:
        return Role("identifier", "the file's index")
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return Role("doubtful", "holds lists or other objects")
    if not cells.is_number(column):
        filled = _examples(cells.as_text(column))
        if not filled:
            return Role("empty")
        if _mostly(filled, _TIME) or pa.types.is_timestamp(column.type):
            return Role("category") if trusted else Role("identifier", "a date or time")
        if not _mostly(filled, _NUMBER_LIKE):
            return Role("category") if trusted else _text_role(table, name, filled, column, classes)
        if _has_lettered_codes(column):
            return Role("category")
        if not trusted and (is_id_name(name) or _mostly(filled, _CODE, 0.2)):
            codes = not _mostly(filled, _FRACTION, 0.1)
            if codes and _all_different(table, name):
                return Role("identifier", "an identifier")
            if codes:
                return Role("doubtful", "looks like an identifier, but its values repeat")
    try:
        values = cells.numbers(part, name)
    except ValueError:
        return Role("number")  # reading the whole column then names the first bad cell
    present = ~np.isnan(values)
    if not present.any():
        return Role("empty")
    return Role("number") if trusted else _number_role(table, name, values[present], classes[present])


def _examples(text: pa.ChunkedArray) -> list[str]:
    """Return a few dozen filled cells from all over a column."""
    text = text.drop_null()
    spread = text.take(np.arange(0, len(text), max(len(text) // 30, 1))).to_pylist()
    examples = [cell.strip() for cell in spread if not is_gap(cell.strip())]
    return examples or cells.tidy(text).drop_null()[:30].to_pylist()


def _mostly(examples: list[str], pattern: str, share: float = 0.5) -> bool:
    return sum(map(bool, map(re.compile(pattern).fullmatch, examples))) >= share * len(examples)


def _has_lettered_codes(column: pa.ChunkedArray) -> bool:
    """Tell codes such as the diagnoses 428 and V57 from numbers with a slip among them."""
    text = cells.as_text(column)
    codes = text.filter(cells.matches(text, LETTERED_CODE))
    return bool(pc.count_distinct(codes).as_py() >= _FEWEST_LETTERED_CODES)


def _all_different(table: Table, name: str) -> bool:
    column = table.column(name).drop_null()
    return pc.count_distinct(column).as_py() >= 0.9 * len(column)


def _text_role(
    table: Table, name: str, filled: list[str], part: pa.ChunkedArray, classes: np.ndarray
) -> Role:
    words, index = cells.distinct_words(table.column(name))
    # Among so many, a few spellings of one word change nothing.
    distinct = len(set(words if len(words) > _SAMPLE_ROWS else map(word_key, words)) - {""})
    n_filled = int(np.array([bool(word) for word in words])[index].sum())
    varied = distinct > max(n_filled / 2, 10)
    many = varied or distinct > _FEW_CATEGORIES
    are_sentences = np.mean([len(cell.split()) for cell in filled]) >= WORDS_PER_SENTENCE
    if many and _mostly(filled, _QUANTITY) and not is_id_name(name):
        return Role("doubtful", f"holds numbers with text attached, such as {filled[0]!r}")
    if distinct >= 0.9 * n_filled and (varied or is_id_name(name)):
        hint = "; --text learns from sentences" if are_sentences else ""
        return Role("identifier", f"different on nearly every row{hint}")
    if is_id_name(name) and distinct > 1:
        return Role("doubtful", "looks like an identifier, but its values repeat")
    if varied or (many and are_sentences):
        return Role("doubtful", f"has {distinct:,} different texts, which is many for categories")
    if _mirrors(cells.distinct_words(part)[1], classes):
        return Role("doubtful", "has one value for each class, like a copy of the label")
    return Role("category")


def _number_role(table: Table, name: str, values: np.ndarray, classes: np.ndarray) -> Role:
    if _TIME_NAME.fullmatch(words_of(name)):
        return Role("identifier", "a date or time")
    whole = bool((values == values.round()).all())
    if whole and is_id_name(name) and np.ptp(values):
        if _all_different(table, name):
            return Role("identifier", "an identifier")
        return Role("doubtful", "looks like an identifier, but its values repeat")

    in_order = _one_way(np.diff(values), 10)
    if whole and len(values) >= 10 and len(np.unique(values)) == len(values):
        everything = cells.numbers(table, name)
        gaps = np.diff(np.sort(everything[~np.isnan(everything)]))
        if gaps.min() > 0 and ((in_order and np.median(gaps) == 1) or (len(gaps) >= 30 and gaps.max() == 1)):
            return Role("identifier", "a row number")
        if gaps.min() > 0 and len(gaps) > 30 * np.median(gaps):  # measurements this dense would repeat
            return Role("doubtful", "never repeats, like a serial number")
    if in_order and "time" in words_of(name).split():
        return Role("identifier", "a date or time")
    if in_order:
        return Role("doubtful", "only rises or only falls down the file, like a row number or a time")
    order = np.argsort(classes, kind="stable")
    if _one_way(np.diff(values[order])[np.diff(classes[order]) == 0], 30):
        return Role("doubtful", "only rises or only falls within each class, like a row number or a time")
    if (
        whole
        and len(values) >= 10
        and any(low <= values.min() < values.max() <= high for low, high in _DATE_RANGES)
    ):
        return Role("doubtful", f"may hold dates stored as numbers, such as {values[0]:.0f}")
    if whole and _mirrors(values, classes):
        return Role("doubtful", "has one value for each class, like a copy of the label")
    return Role("number")


def _one_way(steps: np.ndarray, at_least: int) -> bool:
    up, down = int((steps > 0).sum()), int((steps < 0).sum())
    return up + down >= at_least and max(up, down) >= 0.97 * (up + down)


def _mirrors(values: np.ndarray, classes: np.ndarray) -> bool:
    one_a_class = np.zeros(classes.max() + 1)
    one_a_class[classes] = values
    if len(values) < 20 or (one_a_class[classes] != values).any():
        return False
    return 1 < len(np.unique(values)) == len(np.unique(classes)) <= len(values) / 2
