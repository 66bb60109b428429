"""CSV and TSV files. Cells are read as text, exactly as typed, but for a long file's plain measurements."""

import codecs
import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from unshift.encoding import cells
from unshift.encoding.cells import may_identify
from unshift.io.guards import check_unpacked_size, reading
from unshift.io.table import (
    BLOCK_CELLS,
    HEAD_ROWS,
    Request,
    Table,
    column_names,
    counted,
    find_header,
    name_key,
    without_blank_rows,
    without_units,
)

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
# Where two fit, the later one is more likely to be part of the values.
_DELIMITERS = ["\t", ";", "|", ",", " "]
_BARE_WORDS = {"NA", "NaN", "Inf", "TRUE", "FALSE"}
_FRACTION = re.compile(r"-?(0|[1-9]\d*)\.(\d?|\d{3,})[1-9]")  # not 1.234, which may be thousands
# How much text the encoding and the delimiter are judged by. More is surer, and slower.
_SCAN_BYTES, _SNIFFED_CHARACTERS = 1 << 20, 100_000
_LONGEST_LINE = 1 << 24  # bounds the memory that a file without line breaks can take


@dataclass(frozen=True)
class _Layout:
    path: Path
    encoding: str
    delimiter: str
    names: list[str]
    skipped_rows: int
    skipped_lines: int  # differs from the rows when a title or a name holds a line break
    row_bytes: int
    quotes_text: bool  # as R does, which writes a missing value as a bare NA
    fractions: tuple[str, ...]  # the columns to parse as numbers at once


def read_delimited(request: Request) -> Iterator[Table]:
    """Yield a text table, whole or in blocks."""
    path, layout, decimal = request.path, _find_layout(request), request.options.decimal
    is_guess = layout.encoding == "cp1252" and not request.options.encoding
    notes = (f"{path} was read as Windows-1252 text; --encoding sets another.",) * is_guess
    blocks = _blocks(layout) if request.stream else [_whole(layout)]
    for index, (block, rows) in enumerate(blocks):
        _refuse_swallowed_rows(layout, block, rows)
        decimal = decimal if all(map(cells.is_text, block.columns)) else "."
        decimal = decimal or cells.decimal_mark(block.columns, point_is_plain=layout.delimiter != ";")
        columns = dict(zip(layout.names, block.columns, strict=True))
        table = without_blank_rows(Table.of(path, columns, rows, decimal=decimal, notes=notes))
        yield table if index else without_units(table)


def _whole(layout: _Layout) -> tuple[pa.Table, np.ndarray]:
    # Parsing numbers at once halves the time. Any cell that is none sends the file the usual way.
    with contextlib.suppress(*[ValueError] * bool(layout.fractions)):
        parts, numbers = zip(*_blocks(layout), strict=True)
        return pa.concat_tables(parts), np.concatenate(numbers)
    return _whole(replace(layout, fractions=()))


def _open(path: Path) -> pa.NativeFile:
    return pa.input_stream(pa.OSFile(str(path)), COMPRESSIONS.get(path.suffix.lower()))


def _chunks(path: Path) -> Iterator[bytes]:
    with reading(path, "a text table"), _open(path) as file:
        yield from iter(lambda: file.read(_SCAN_BYTES), b"")


def _find_encoding(path: Path) -> str:
    """Judge by the first stretch that is not plain ASCII, which may be far into the file."""
    telling = next((chunk for chunk in _chunks(path) if not chunk.isascii() or b"\0" in chunk), b"")
    found = chardet.detect(telling, max_bytes=_SCAN_BYTES, include_encodings=_ENCODINGS)["encoding"]
    encoding = found and codecs.lookup(found).name.removesuffix("-sig")
    # Any bytes pass for Windows-1252, but no Western word has four accents in a row.
    if not encoding or (encoding == "cp1252" and re.search(rb"[\x80-\xff]{4}", telling)):
        raise ValueError(
            f"{path} is not plain text in UTF-8, UTF-16 or Windows-1252. Check that the name ends as its "
            "format requires, or pass --encoding, such as cp1251, shift_jis, gbk or utf-16-le."
        )
    return encoding


def _find_layout(request: Request) -> _Layout:
    path, options = request.path, request.options
    if path.suffix.lower() in COMPRESSIONS:
        for size in itertools.accumulate(map(len, _chunks(path))):
            check_unpacked_size(path, size)
    encoding = options.encoding or _find_encoding(path)
    with reading(path, f"{encoding} text"), io.TextIOWrapper(_open(path), encoding) as file:
        lines = [file.readline(_LONGEST_LINE) for _ in range(HEAD_ROWS + (options.header_row or 0))]
    lines[0] = lines[0].removeprefix("\ufeff")
    delimiter = options.delimiter or _find_delimiter(lines, request.expected)

    with reading(path, "a text table"):
        reader = csv.reader(lines, delimiter=delimiter)
        head, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    at = find_header(head, request)
    header = list(head[at]) if at >= 0 else [str(number + 1) for number in range(max(map(len, head)))]
    n_lines = ends[at] if at >= 0 else 0
    quotes_text = at >= 0 and lines[n_lines - 1].count('"') >= 2 * len(header)
    quotes_text &= set(re.findall(r"[^\W\d]{2,}", _unquoted(lines[n_lines:]))) <= _BARE_WORDS
    body = [row for row in head[at + 1 :] if row]
    if body and all(len(row) == len(header) + 1 for row in body):
        if not any(row[-1] for row in body):  # a separator ends each row
            header = [*header, ""]
        elif delimiter != ",":  # R gives its row names no heading; with commas it may be a split number
            header = ["", *header]
    names = column_names(header, f"{path}, row {at + 1}")
    row_bytes, fractions = max(map(len, lines)), _plain_fractions(request, names, body)
    return _Layout(path, encoding, delimiter, names, at + 1, n_lines, row_bytes, quotes_text, fractions)


def _plain_fractions(request: Request, names: list[str], body: list[list[str]]) -> tuple[str, ...]:
    """Return a long file's columns that start with decimal fractions, and whose spelling cannot matter."""
    if (
        request.verbatim is None
        or request.options.decimal == ","
        or request.path.stat().st_size < _SCAN_BYTES
    ):
        return ()
    verbatim = set(map(name_key, request.verbatim))
    return tuple(
        name
        for name, column in zip(names, zip(*body, strict=False), strict=False)
        if name_key(name) not in verbatim and not may_identify(name) and any(map(_FRACTION.fullmatch, column))
    )


def _unquoted(lines: list[str]) -> str:
    return re.sub(r'(?<![^\t;|, \n])"(?:[^"]|"")*"(?![^\t;|, \n])', "0", "".join(lines))


def _find_delimiter(lines: list[str], expected: tuple[str, ...]) -> str:
    """Judge by the lowest lines, which are no titles, among the separators that give the expected header."""
    wanted = set(map(name_key, expected))

    def hits(mark: str) -> int:
        """Count the expected names in the best line that the mark splits."""
        rows = (line.split(mark) for line in lines if mark in line)
        return max((len(wanted & {name_key(cell.strip('" \n')) for cell in row}) for row in rows), default=0)

    filled = [
        line.strip(" ") for line in re.sub("[\"']", "", _unquoted(lines)).split("\n") if line.strip()
    ] or [""]
    found = {mark: hits(mark) for mark in _DELIMITERS}
    # A sentence may have a column's name among its words, but sentences differ in length.
    are_sentences = len({len(line.split()) for line in filled[-10:]}) > 1
    is_split = any(count for mark, count in found.items() if not (mark == " " and are_sentences))
    if not is_split and name_key(lines[0].strip('"\n')) in wanted:
        return "\t"  # a single column
    marks = [mark for mark in found if found[mark] == max(found.values())]
    lowest = filled[::-1][: max(8, _SNIFFED_CHARACTERS // (1 + len(filled[-1])))]
    sniffer = csv.Sniffer()
    sniffer.preferred = marks
    try:
        return sniffer.sniff("\n".join(lowest), "".join(marks)).delimiter
    except csv.Error:  # uneven rows, which the parser will name
        return max(marks, key=lambda mark: (mark != " ", "".join(filled).count(mark)))


def _blocks(layout: _Layout) -> Iterator[tuple[pa.Table, np.ndarray]]:
    """Yield the cells below the header, and their rows' numbers as a spreadsheet shows them."""
    path, last = layout.path, layout.skipped_rows
    blank: list[int] = []
    faults: list[str] = []

    def on_uneven_row(row: arrow_csv.InvalidRow) -> str:
        number = row.number - layout.skipped_lines + layout.skipped_rows
        if not row.text.strip(layout.delimiter + " \t\x1a"):
            blank.append(number)
            return "skip"
        faults.append(
            f"{path}, row {number}: {counted(row.actual_columns, 'cell')} where the header has "
            f"{row.expected_columns}, in {row.text[:60]!r}. If the file was cut short, save it again; "
            "otherwise correct or delete the row, or pass --delimiter or --header-row."
        )
        return "error"

    options = (
        arrow_csv.ReadOptions(
            column_names=layout.names,
            skip_rows=layout.skipped_lines,
            encoding=layout.encoding,
            block_size=max(BLOCK_CELLS, 4 * layout.row_bytes * (layout.skipped_lines + 2)),
            use_threads=False,  # only a single thread knows row numbers
        ),
        arrow_csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_uneven_row,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(layout.names, pa.string())
            | dict.fromkeys(layout.fractions, pa.float64()),
            null_values=["", "NA"] if layout.quotes_text else [""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=not layout.quotes_text,
        ),
    )
    try:
        with _open(path) as file, arrow_csv.open_csv(file, *options) as reader:
            for batch in filter(len, reader):
                rows = np.setdiff1d(np.arange(len(batch) + len(blank)) + last + 1, blank, True)[: len(batch)]
                last = rows[-1]
                yield pa.Table.from_batches([batch]), rows
    except (pa.ArrowInvalid, UnicodeError) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            faults.append(f"{path} is not all {layout.encoding} text. Pass --encoding.")
        elif "straddl" in str(error):
            faults.append(f"{path} has a quotation mark that is never closed.")
        elif "Empty CSV" not in str(error) and "Could not skip" not in str(error):
            faults.append(f"{path} cannot be read as a text table: {error}")
    if faults or last == layout.skipped_rows:
        raise ValueError(faults[0] if faults else f"{path} has no rows below its header.")


def _refuse_swallowed_rows(layout: _Layout, block: pa.Table, rows: np.ndarray) -> None:
    """A stray quotation mark makes one cell of the rows up to the next, or to the end, without an error."""
    n_separators = len(layout.names) - 1

    def fits(piece: str, column: pa.ChunkedArray, row: int) -> bool:
        shapes = {re.sub(r"[-\d.]+", "0", text or "") for text in (piece, column[row].as_py())}
        return bool(piece) and (len(shapes) == 1 or column.index(piece).as_py() >= 0)

    def is_rows(row: int, position: int) -> bool:
        lines = [line.split(layout.delimiter) for line in block[position][row].as_py().splitlines() if line]
        separators = [len(line) - 1 for line in lines]
        if (
            len(separators) < 2
            or separators[0] != n_separators - position
            or {*separators[1:-1]} - {n_separators}
            or separators[-1] not in (position, n_separators)
        ):
            return False
        others = [*lines[1][:position], "", *lines[0][1:]]
        return any(
            fits(piece, column, row)
            for piece, column in zip(others, map(cells.as_text, block.columns), strict=True)
        )

    for position, column in enumerate(block.columns):
        has_breaks = cells.is_text(column) and cells.holds_byte(column, "\n")
        found = np.flatnonzero(has_breaks and cells.matches(column, "\n")).tolist()
        # Real text of several lines would not look like rows every time.
        if found and all(is_rows(row, position) for row in found):
            raise ValueError(
                f"{layout.path}, row {rows[found[0]]}, column {layout.names[position]!r}: a quotation mark "
                "is never closed, or only rows later. Remove it, or double it and quote the whole cell."
            )
