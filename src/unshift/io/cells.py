"""Read a column's cells as text or as numbers."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unshift.encoding.words import FLAGS, GAP_WORDS
from unshift.io.table import Table

_NUMBER = r"^[+-]?(([1-9]\d{{0,2}}({group}\d{{3}})+|\d+)({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?$"
_FORMS = {
    ".": _NUMBER.format(mark=r"\.", group="[, ']"),
    ",": _NUMBER.format(mark=",", group="[. ']"),
}
# Cells that the decimal mark is judged by. More find a rare telling cell, and take longer.
_SAMPLE_CELLS = 100_000
_READINGS = r"(?i:[+-]?inf.*|[<>].*|n\.?d\.?|true|false)"  # words that a column of numbers may hold
_DIGITS, _ROWS_BELOW_UNITS = r"\W*\d[\W\d]*([eE][+-]?\d+)?", 10


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def is_number(column: pa.ChunkedArray) -> bool:
    kind = column.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def whole_if_possible(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return floats that are all whole as integers, which are written without ".0" or an exponent."""
    if not pa.types.is_floating(column.type):
        return column
    column = column.cast(pa.float64()) if column.type == pa.float16() else column
    column = pc.if_else(pc.is_nan(column), None, column)
    with contextlib.suppress(pa.ArrowInvalid):
        return column.cast(pa.int64())
    return column


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return cells as text, exactly as typed."""
    column = whole_if_possible(column)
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


def holds_byte(column: pa.ChunkedArray, character: str) -> bool:
    """Rule out, far faster than a search of each cell could, that a column of text holds a character."""
    return any(
        character.encode() in (chunk.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        for chunk in column.chunks
    )


def decimal_mark(columns: Iterable[pa.ChunkedArray], point_is_plain: bool = True) -> str | None:
    """Return the decimal mark of a file's text cells: None if they show none or, like 1,234, fit both."""
    texts = [column for column in columns if is_text(column)]
    size = max(_SAMPLE_CELLS // max(len(texts), 1), 20)

    def having(mark: str) -> list[pa.ChunkedArray]:
        """Return cells with the mark from each column in which they are numbers."""
        marked = (c.filter(matches(c, rf"\d\{mark}|\{mark}\d"))[:size] for c in texts if holds_byte(c, mark))
        bare = (_without_unit(tidy(column))[0] for column in marked if len(column))
        return [column for column in bare if matches(column, "|".join(_FORMS.values())).mean() >= 0.9]

    with_commas = having(",")
    if point_is_plain and not with_commas:
        return "." if any(holds_byte(column, ".") for column in texts) else None
    cells = pa.chunked_array([chunk for c in with_commas + having(".") for chunk in c.chunks], pa.string())
    point, comma = matches(cells, _FORMS["."]), matches(cells, _FORMS[","])
    if point.sum() > comma.sum():
        return "."
    # A stray comma must not turn a whole column such as 1.234 into thousands.
    as_thousands = np.sum(point & comma & matches(cells, r"\."))
    return "," if comma.sum() - point.sum() > as_thousands / 10 else None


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
        if mark == "." or not holds_byte(typed, "."):
            return (pc.replace_substring(typed, ",", ".") if mark == "," else typed).cast(pa.float64())

    cells, divisor = _without_unit(tidy(typed))
    flags = pc.index_in(pc.utf8_lower(cells), pa.array(list(FLAGS)))
    if flags.null_count == cells.null_count:
        return pc.take(pa.array(FLAGS.values()).cast(pa.float64()), flags)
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


def without_blank_rows(table: Table) -> Table:
    filled = np.zeros(len(table), dtype=bool)
    for column in map(table.column, table.names):
        filled |= matches(column, r"[^\s\p{Z}]") if is_text(column) else column.is_valid().to_numpy()
        if filled.all():
            break
    return table.take(filled)


def without_units(table: Table) -> Table:
    """Drop a first row that goes on with the header, as one of units does: only words, above numbers."""
    has_words = False
    for name in table.names:
        head = tidy(as_text(table.column(name)[:_ROWS_BELOW_UNITS])).fill_null("").to_pylist()
        first, below = "".join(head[:1]), list(filter(None, head[1:]))
        are_numbers = below and all(re.fullmatch(_DIGITS, word) for word in below)
        if first and (not are_numbers or re.fullmatch(f"{_DIGITS}|{_READINGS}", first)):
            return table
        has_words |= bool(first)
    if not has_words:
        return table
    note = f"{table.name}: row {table.rows[0]} was taken as part of the header, such as its units."
    return replace(table, notes=(*table.notes, note)).take(np.arange(len(table)) > 0)
