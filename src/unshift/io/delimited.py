"""CSV and TSV files. Cells are read as text, but for columns that can only be measurements."""

import codecs
import contextlib
import csv
import io
import itertools
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from unshift.io import cells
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
)
from unshift.workflow.roles import may_identify

_KIND = "a text table"
_SCAN_BYTES = 1 << 20
_SNIFFED_CHARACTERS = 100_000
_LONGEST_LINE = 1 << 24


@dataclass(frozen=True)
class _Layout:
    path: Path
    encoding: str
    delimiter: str
    names: list[str]
    skipped_rows: int
    skipped_lines: int  # differs from the rows when a title or a name holds a line break
    row_bytes: int
    head: list[list[str]]  # the first rows below the header


def read_delimited(request: Request) -> Iterator[Table]:
    """Yield a text table, whole or in blocks."""
    layout = _find_layout(request)
    decimal = request.options.decimal
    notes: tuple[str, ...] = ()
    if layout.encoding == "cp1252" and not request.options.encoding:
        notes = (f"{request.path} was read as Windows-1252 text; --encoding sets another.",)
    if request.stream:
        blocks = _blocks(layout)
    else:
        whole, numbers, mark = _whole(layout, request)
        blocks, decimal = iter([(whole, numbers)]), decimal or mark
    for index, (block, rows) in enumerate(blocks):
        _check_last_quote(layout, block, rows)
        if index == 0 and not decimal:
            decimal = cells.decimal_mark(block.columns, point_is_plain=layout.delimiter != ";")
        columns = dict(zip(layout.names, block.columns, strict=True))
        table = Table.of(request.path, columns, rows, decimal=decimal, notes=notes)
        yield table.take(cells.filled_rows(block.columns, len(rows)))


def _find_layout(request: Request) -> _Layout:
    path, options = request.path, request.options
    encoding = options.encoding or _find_encoding(path)
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise ValueError(f"There is no encoding {encoding!r}. Examples: utf-8, cp1252, shift_jis.") from None
    with reading(path, f"{encoding} text"), io.TextIOWrapper(pa.input_stream(str(path)), encoding) as file:
        lines = list(
            itertools.islice(
                iter(lambda: file.readline(_LONGEST_LINE), ""), HEAD_ROWS + (options.header_row or 0)
            )
        )
    if not any(line.strip() for line in lines):
        raise ValueError(f"{path} is empty.")
    lines[0] = lines[0].removeprefix("\ufeff")
    delimiter = options.delimiter or _sniff_delimiter(path, lines)

    with reading(path, _KIND):
        reader = csv.reader(lines, delimiter=delimiter)
        head, line_numbers = zip(*((row, reader.line_num) for row in reader), strict=True)
    at = find_header(head, request)
    header = list(head[at]) if at >= 0 else [str(number + 1) for number in range(max(map(len, head)))]
    body = [row for row in head[at + 1 :] if row]
    if body and all(len(row) == len(header) + 1 for row in body):
        if not any(row[-1] for row in body):  # a separator ends each row
            header = [*header, ""]
        elif delimiter != ",":  # R gives its row names no heading; with commas it may be a split number
            header = ["", *header]
    names = column_names(header, f"{path}, row {at + 1}")
    skipped_lines = line_numbers[at] if at >= 0 else 0
    body = [row for row in body if len(row) == len(names)]
    return _Layout(path, encoding, delimiter, names, at + 1, skipped_lines, max(map(len, lines)), body)


def _find_encoding(path: Path) -> str:
    """Judge by the first stretch that is not plain ASCII, which may be far into the file."""
    telling, size = b"", 0
    with reading(path, _KIND):
        file = pa.input_stream(str(path))
    with file:
        while True:
            with reading(path, _KIND):
                chunk = file.read(_SCAN_BYTES)
            if not chunk:
                break
            check_unpacked_size(path, size := size + len(chunk))
            if not telling and (not chunk.isascii() or b"\0" in chunk):
                telling = chunk
            if telling and path.suffix.lower() not in (".gz", ".bz2", ".zst"):
                break

    if telling.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in telling:
        raise ValueError(
            f"{path} is not plain text: it holds zero bytes. Check that the name ends as its format "
            "requires or, for UTF-16 text, pass --encoding utf-16-le."
        )
    with contextlib.suppress(UnicodeDecodeError):
        codecs.utf_8_decode(telling)
        return "utf-8"

    import charset_normalizer

    # Among code pages its guess is unreliable on a table, so it only says whether the words look Western.
    odd = dict.fromkeys(cell for cell in re.split(rb"[,;\t\r\n]", telling) if not cell.isascii())
    if charset_normalizer.from_bytes(b" ".join(cell + b" value" for cell in odd), cp_isolation=["cp1252"]):
        return "cp1252"
    raise ValueError(
        f"{path} is not UTF-8 text, and its encoding is unclear. Save it as UTF-8 or pass --encoding, such "
        "as cp1252 (Western), cp1250 (Central European), cp1251 (Cyrillic), shift_jis or gbk."
    )


def _sniff_delimiter(path: Path, lines: list[str]) -> str:
    import duckdb

    filled = [line for line in lines if line.strip()]
    count = max(8, _SNIFFED_CHARACTERS // max(map(len, filled)))
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        head = Path(folder, "head.csv")
        head.write_text("".join(filled[-count:]), encoding="utf-8")
        try:
            query = "SELECT Delimiter FROM sniff_csv(?, ignore_errors = true, max_line_size = ?)"
            return database.execute(query, [str(head), _LONGEST_LINE]).fetchall()[0][0]
        except duckdb.Error as error:
            raise ValueError(f"What separates the columns of {path} is unclear. Pass --delimiter.") from error


def _arrow_options(layout: _Layout, on_bad_row: object = None) -> dict[str, object]:
    return {
        "read_options": arrow_csv.ReadOptions(
            column_names=layout.names,
            skip_rows=layout.skipped_lines,
            encoding=layout.encoding,
            block_size=max(BLOCK_CELLS, 4 * layout.row_bytes * (layout.skipped_lines + 2)),
            use_threads=on_bad_row is None,  # only a single thread knows row numbers
        ),
        "parse_options": arrow_csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_bad_row,
        ),
        "convert_options": arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(layout.names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    }


def _plain_fractions(layout: _Layout, request: Request) -> tuple[list[str], str | None]:
    """Return the columns that start with fractions and cannot be labels or identifiers, and their mark."""
    head = list(zip(*layout.head, strict=True))
    mark = request.options.decimal or cells.decimal_mark(
        [pa.chunked_array([column], "string") for column in head], point_is_plain=layout.delimiter != ";"
    )
    if mark is None:
        return [], None
    fraction = re.compile(rf"-?\d+{re.escape(mark)}\d*[1-9]")
    verbatim = set(map(name_key, request.verbatim))
    names = [
        name
        for name, column in zip(layout.names, head, strict=False)
        if name_key(name) not in verbatim
        and not may_identify(name)
        and 2 * sum(map(bool, map(fraction.match, column))) > len(column)
    ]
    return names, mark if names else None


def _whole(layout: _Layout, request: Request) -> tuple[pa.Table, np.ndarray, str | None]:
    """Return the cells, their row numbers and, if some columns were read as numbers, the decimal mark."""
    fractions, mark = _plain_fractions(layout, request)
    options = _arrow_options(layout)
    options["convert_options"] = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(layout.names, pa.string()) | dict.fromkeys(fractions, pa.float64()),
        null_values=["", "NA", "N/A", "n/a", "null", "NULL", "#N/A"],  # for the fractions alone
        decimal_point=mark or ".",
    )
    try:
        table = arrow_csv.read_csv(str(layout.path), **options)
    except (pa.ArrowInvalid, UnicodeError):  # the slower way passes over blank lines and names a bad row
        blocks, rows = zip(*_blocks(layout), strict=True)
        return pa.concat_tables(blocks), np.concatenate(rows), None
    columns = [pc.if_else(pc.equal(c, ""), None, c) if cells.is_text(c) else c for c in table.columns]
    return pa.table(columns, layout.names), np.arange(len(table)) + layout.skipped_rows + 1, mark


def _blocks(layout: _Layout) -> Iterator[tuple[pa.Table, np.ndarray]]:
    blank: list[int] = []
    ragged: list[str] = []
    extra_lines = layout.skipped_lines - layout.skipped_rows

    def on_bad_row(row: arrow_csv.InvalidRow) -> str:
        if not row.text.strip(layout.delimiter + " \t\x1a"):
            blank.append(row.number - extra_lines)
            return "skip"
        ragged.append(
            f"{layout.path}, row {row.number - extra_lines}: {counted(row.actual_columns, 'cell')} "
            f"where the header has {row.expected_columns}, in {row.text[:60]!r}. If the file was cut short, "
            "save it again; otherwise correct or delete the row, or pass --delimiter or --header-row."
        )
        return "error"

    last = layout.skipped_rows
    try:
        with arrow_csv.open_csv(str(layout.path), **_arrow_options(layout, on_bad_row)) as reader:
            for batch in reader:
                if len(batch):
                    rows = np.setdiff1d(np.arange(len(batch) + len(blank)) + last + 1, blank)[: len(batch)]
                    last = rows[-1]
                    yield pa.Table.from_batches([batch]), rows
    except (pa.ArrowInvalid, UnicodeError) as error:
        if ragged:
            raise ValueError(ragged[0]) from error
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise ValueError(f"{layout.path} is not all {layout.encoding} text. Pass --encoding.") from error
        if "straddl" in str(error):
            raise ValueError(f"{layout.path} has a quotation mark that is never closed.") from error
        if "Empty CSV" not in str(error) and "Could not skip" not in str(error):
            raise ValueError(f"{layout.path} cannot be read as {_KIND}: {error}") from error
    if last == layout.skipped_rows:
        raise ValueError(f"{layout.path} has no rows below its header.")


def _check_last_quote(layout: _Layout, block: pa.Table, rows: np.ndarray) -> None:
    """A quotation mark left open in the last column swallows the rows below it without an error."""
    cell = str(block.columns[-1][-1].as_py()) if len(block) else ""
    if "\n" in cell and (cell.endswith("\n") or cell.count(layout.delimiter) >= len(layout.names) - 1):
        raise ValueError(
            f"{layout.path}, row {rows[-1]}, column {layout.names[-1]!r}: a quotation mark is never closed."
        )
