"""What every reader returns, and the settings that the readers share."""

import codecs
import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from unshift.encoding import cells
from unshift.encoding.cells import Cells

HEAD_ROWS = 50  # the header is looked for in this many rows
BLOCK_CELLS = 4_000_000  # about this many values are in memory at a time when streaming

_READINGS = r"(?i:[+-]?inf.*|[<>].*|n\.?d\.?|true|false)"  # words that a column of numbers may hold
_ROWS_BELOW_UNITS = 10


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. What is left as None is found from the file.

    `header_row` counts from 1, and 0 means that there is no header. `backbone` and `device` are for
    folders of images and columns of text.
    """

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    backbone: str | None = None
    device: str | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"There is no encoding {self.encoding!r}. Examples: utf-8, cp1252.") from None


@dataclass(frozen=True)
class Request:
    """A file to read, and what the caller knows that helps to find the data in it."""

    path: Path
    part: str | None = None  # the sheet or the variables named after a colon
    options: ReadOptions = field(default_factory=ReadOptions)
    is_source: bool = False
    label: str | None = None
    expected: tuple[str, ...] = ()  # names that the header should have
    width: int | None = None  # the number of features that a matrix should have
    stream: bool = False  # in blocks rather than whole
    verbatim: tuple[str, ...] | None = (
        None  # the columns whose spelling matters, beside identifiers; None is all
    )


@dataclass(frozen=True)
class Table(Cells):
    """Rows of one file: named columns and, for formats that hold one, a ready matrix of features."""

    matrix: Any = None
    variable: str | None = None  # the matrix's name in the file
    label: str | None = None  # the column that the format itself marks as the labels
    numbered: bool = False  # svmlight: columns are numbered, and those never mentioned are zero
    backbone: str | None = None
    folder: Path | None = None  # of the images in the column "image"
    unreadable: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, name: object, columns: Mapping[str, Any], rows: np.ndarray | None = None, **fields: Any
    ) -> "Table":
        """Build a table from columns in memory."""
        arrays = {key: _chunked(values) for key, values in columns.items()}
        if rows is None:
            matrix = fields.get("matrix")
            rows = np.arange(len(next(iter(arrays.values()))) if matrix is None else matrix.shape[0]) + 1
        return cls(str(name), tuple(arrays), arrays.__getitem__, rows, **fields)

    @property
    def has_images(self) -> bool:
        """Whether the rows are images, in a folder or embedded earlier."""
        return self.backbone is not None and "image" in self.names

    def take(self, keep: np.ndarray) -> Self:
        table = super().take(keep)
        return table if self.matrix is None or table is self else replace(table, matrix=self.matrix[keep])

    def select(self, names: Sequence[str]) -> Self:
        """Return those of the named columns that this table has, spelled as they are named."""
        own = {name: own for name, own in zip(names, self.find_all(names), strict=True) if own is not None}
        return replace(
            self,
            names=tuple(own),
            column=lambda name: self.column(own[name]),
            single={name for name in own if own[name] in self.single},
            index=tuple(name for name in own if own[name] in self.index),
        )

    def find(self, name: str) -> str | None:
        """Return this table's spelling of a column name, or None if it has no such column."""
        return self.find_all([name])[0]

    def find_all(self, names: Iterable[str]) -> list[str | None]:
        """Match names exactly or else apart from letter case, never using one column for two names."""
        names = list(names)
        exact = set(names) & set(self.names)
        loose = {name_key(own): own for own in self.names if own not in exact}
        return [name if name in exact else loose.pop(name_key(name), None) for name in names]

    def require(self, name: str) -> str:
        """Return this table's spelling of a column name that the user gave."""
        if (found := self.find(name)) is not None:
            return found
        close = difflib.get_close_matches(name, self.names, n=1)
        raise ValueError(
            f"{self.name} has no column {name!r}. "
            + (f"Did you mean {close[0]!r}?" if close else self.describe_columns())
        )

    def describe_columns(self) -> str:
        """Say what was taken as the header, for a message about a missing column."""
        if self.matrix is not None:
            return f"Beside its features it has {listing(self.names) or 'nothing'}."
        return (
            f"Its columns are {listing(self.names, 30)}. If that is not its header, pass --header-row "
            "(0 for none) or --delimiter."
        )


def name_key(name: str) -> str:
    """Return the form in which column names are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    if len(quoted) <= most + 1:
        return ", ".join(quoted)
    return f"{', '.join(quoted[: most - 1])}, {len(quoted) - most:,} more and {quoted[-1]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def find_header(head: Sequence[Sequence[str]], request: Request) -> int:
    """Return the index of the header among a sheet's first rows, or -1 if it has none.

    Titles fill few cells. Of the other rows, the header is the first with the most expected names.
    """
    if (given := request.options.header_row) is not None:
        if given > len(head):
            raise ValueError(f"{request.path} has no row {given} to take as the header.")
        return given - 1
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    expected = {name_key(name) for name in request.expected}
    candidates = [index for index, count in enumerate(filled) if 2 * count > max(filled)]
    if not candidates:
        raise ValueError(f"{request.path} is empty.")
    best, most = candidates[0], 0
    for index in candidates:
        if (hits := len(expected & set(map(name_key, head[index])))) > most:
            best, most = index, hits
        if 2 * most >= len(expected):
            break
    return best


def column_names(header: Sequence[str], where: str) -> list[str]:
    """Tidy a header. Empty names become "Unnamed: 0" and so on, as pandas calls them."""
    names = [cell.strip() or f"Unnamed: {index}" for index, cell in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"{where}: more than one column is named {listing(repeated)}. Rename them or, if this is not "
            "the header, give its row with --header-row (0 for none)."
        )
    return names


def without_blank_rows(table: Table) -> Table:
    filled = np.zeros(len(table), dtype=bool)
    for column in map(table.column, table.names):
        filled |= (
            cells.matches(column, r"[^\s\p{Z}]") if cells.is_text(column) else column.is_valid().to_numpy()
        )
        if filled.all():
            break
    return table.take(filled)


def without_units(table: Table) -> Table:
    """Drop a first row that goes on with the header, as one of units does: only words, above numbers."""
    has_words = False
    for name in table.names:
        head = cells.tidy(cells.as_text(table.column(name)[:_ROWS_BELOW_UNITS])).fill_null("").to_pylist()
        first, below = "".join(head[:1]), list(filter(None, head[1:]))
        are_numbers = below and all(re.fullmatch(cells.NUMBER_LIKE, word) for word in below)
        if first and (not are_numbers or re.fullmatch(f"{cells.NUMBER_LIKE}|{_READINGS}", first)):
            return table
        has_words |= bool(first)
    if not has_words:
        return table
    note = f"{table.name}: row {table.rows[0]} was taken as part of the header, such as its units."
    return replace(table, notes=(*table.notes, note)).take(np.arange(len(table)) > 0)


def _chunked(values: Any) -> pa.ChunkedArray:
    if isinstance(values, pa.ChunkedArray):
        return values
    return pa.chunked_array([values if isinstance(values, pa.Array) else pa.array(values)])
