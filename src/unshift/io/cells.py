"""Read a column's cells as text or as numbers."""

import contextlib
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unshift.encoding.words import GAP_WORDS
from unshift.io.table import Table

_NUMBER = r"^[+-]?(([1-9]\d{{0,2}}({group}\d{{3}})+|\d+)({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?$"
_FORMS = {
    ".": _NUMBER.format(mark=r"\.", group="[, ']"),
    ",": _NUMBER.format(mark=",", group="[. ']"),
}
_SAMPLE_CELLS = 100_000


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def is_number(column: pa.ChunkedArray) -> bool:
    kind = column.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def sample(column: pa.ChunkedArray, size: int) -> pa.ChunkedArray:
    """Return up to `size` filled cells from the start of a column."""
    head = column.slice(0, size)
    return column.drop_null().slice(0, size) if head.null_count else head


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return cells as text, exactly as typed. Whole numbers stored as floats lose their ".0"."""
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64()) if column.type == pa.float16() else column
        column = pc.if_else(pc.is_nan(column), None, column)
        with contextlib.suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.chunked_array(
            [[None if cell is None else str(cell) for cell in column.to_pylist()]], "string"
        )


def distinct_words(column: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """Return a column's distinct cells, without stray spaces and "" if empty, and each row's index."""
    encoded = as_text(column).fill_null("").combine_chunks().dictionary_encode()
    words = [unicodedata.normalize("NFC", word.strip()) for word in encoded.dictionary.to_pylist()]
    return words, encoded.indices.to_numpy()


def words(column: pa.ChunkedArray) -> np.ndarray:
    """Return each row's text, without stray spaces and "" if empty."""
    distinct, index = distinct_words(column)
    return np.array(distinct, dtype=str)[index]


def matches(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy()


def tidy(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Prepare text for reading as numbers: plain digits, spaces and minus signs, and nulls for gaps."""
    cells = pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC"))
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    return pc.if_else(pc.match_substring_regex(cells, GAP_WORDS), None, cells)


def decimal_mark(columns: Iterable[pa.ChunkedArray], point_is_plain: bool = True) -> str | None:
    """Return the decimal mark that a file's text cells use, or None if, like 1,234, they fit both."""
    texts = [column for column in columns if is_text(column)]
    size = max(_SAMPLE_CELLS // max(len(texts), 1), 20)
    chunks = [chunk for column in texts for chunk in sample(column, size).chunks]
    cells = pa.chunked_array(chunks, pa.string())
    suspect = pc.match_substring(cells, ",")
    if point_is_plain and not pc.any(suspect).as_py():
        return "."
    cells = tidy(cells.filter(pc.or_(suspect, pc.match_substring(cells, "."))))
    point, comma = matches(cells, _FORMS["."]), matches(cells, _FORMS[","])
    if point.sum() != comma.sum():
        return "." if point.sum() > comma.sum() else ","
    return None if comma.any() and (not point_is_plain or matches(cells.filter(comma), ",").any()) else "."


def numbers(table: Table, name: str) -> np.ndarray:
    """Return a column as floats, NaN where empty. A cell that is no number is an error that names it."""
    column = table.column(name)
    if not is_number(column):
        column = _parse(table, name, as_text(column))
    elif not pa.types.is_floating(column.type):
        column = column.cast(pa.float64(), safe=False)
    values = column.to_numpy()
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"{table.where(int(infinite.argmax()), name)}: the value is infinite. Correct or empty the "
            "cell, or leave the column out with --ignore."
        )
    return values


def _parse(table: Table, name: str, typed: pa.ChunkedArray) -> pa.ChunkedArray:
    mark = table.decimal
    with contextlib.suppress(pa.ArrowInvalid):
        if mark == ".":
            return typed.cast(pa.float64())
        if mark == "," and not pc.any(pc.match_substring(typed, ".")).as_py():
            return pc.replace_substring(typed, ",", ".").cast(pa.float64())

    cells, divisor = _without_unit(tidy(typed))
    if pc.all(pc.match_substring_regex(cells, "(?i)^(true|false)$")).as_py():
        return pc.match_substring(cells, "true", ignore_case=True).cast(pa.float64())
    forms = [_FORMS[mark]] if mark else list(_FORMS.values())
    readable = np.logical_or.reduce([matches(cells, form) for form in forms])
    if (unreadable := cells.is_valid().to_numpy() & ~readable).any():
        row = int(unreadable.argmax())
        other = "." if mark == "," else ","
        fits_other = matches(cells.slice(row, 1), _FORMS[other])[0]
        raise ValueError(
            f"{table.where(row, name)}: {typed[row].as_py()[:60]!r} is not a number. "
            + (f"If the file's decimal mark is {other!r}, pass --decimal {other!r}. " if fits_other else "")
            + "Correct or empty the cell, or name the column with --ignore, --id or --categorical."
        )
    if mark is None and (ambiguous := matches(cells, "[.,]")).any():
        row = int(ambiguous.argmax())
        raise ValueError(
            f"{table.where(row, name)}: the mark in {typed[row].as_py()!r} may be for decimals or for "
            "thousands. Give the decimal mark with --decimal ',' or --decimal '.'."
        )
    cells = pc.replace_substring_regex(cells, "[. ']" if mark == "," else "[, ']", "")
    return pc.divide(pc.replace_substring(cells, ",", ".").cast(pa.float64()), divisor)


def _without_unit(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, float]:
    """Undo a spreadsheet's percent or currency format, if every cell has it. Return what to divide by."""
    for unit in "%$\N{EURO SIGN}\N{POUND SIGN}":
        if pc.all(pc.match_substring(cells, unit)).as_py():
            return pc.utf8_trim_whitespace(
                pc.replace_substring(cells, unit, "")
            ), 100.0 if unit == "%" else 1.0
    return cells, 1.0


def filled_rows(columns: Iterable[pa.ChunkedArray], n_rows: int) -> np.ndarray:
    """Return which rows have anything in them."""
    filled = np.zeros(n_rows, dtype=bool)
    for column in columns:
        filled |= matches(column, r"[^\s\p{Z}]") if is_text(column) else column.is_valid().to_numpy()
        if filled.all():
            break
    return filled
