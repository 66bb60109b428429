"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from unshift.encoding import cells
from unshift.io.guards import check_archive, reading
from unshift.io.table import (
    HEAD_ROWS,
    Request,
    Table,
    column_names,
    find_header,
    listing,
    name_key,
    without_blank_rows,
    without_units,
)

_KIND = "a workbook"


def read_workbook(request: Request) -> Iterator[Table]:
    """Yield the sheet that was named, or the only one that has the expected columns."""
    sheets = _read_sheets(request)
    headers = {sheet: _header(rows, request) for sheet, rows in sheets.items()}
    expected = {name_key(name) for name in request.expected}
    hits = {sheet: len(expected & set(map(name_key, header))) for sheet, (_, header) in headers.items()}
    best = [sheet for sheet in sheets if hits[sheet] == max(hits.values())]
    if not best:
        raise ValueError(f"{request.path} is empty.")
    if len(best) > 1:
        raise ValueError(
            f"{request.path} has the sheets {listing(best)}. Name one after a colon, as in "
            f"'{request.path}:{best[0]}'."
        )

    sheet = best[0]
    at, header = headers[sheet]
    name = f"{request.path}:{sheet}" if len(sheets) > 1 or request.part else str(request.path)
    names = column_names(header, f"{name}, row {at + 1}")
    body = sheets[sheet][at + 1 :]
    if not body:
        raise ValueError(f"{name} has no rows below its header.")
    values = list(zip(*body, strict=True))
    decimal = request.options.decimal or cells.decimal_mark(map(_column, values))
    columns = {name: _column(own, decimal) for name, own in zip(names, values, strict=True)}
    table = Table.of(name, columns, np.arange(len(body)) + at + 2, decimal=decimal)
    yield without_units(without_blank_rows(table))


def _read_sheets(request: Request) -> dict[str, list[list[Any]]]:
    path = request.path
    if zipfile.is_zipfile(path):
        check_archive(path, _KIND)
    with reading(path, _KIND), CalamineWorkbook.from_path(path) as workbook:
        sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if request.part is None:
            wanted = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        else:
            wanted = [sheet.name for sheet in sheets if name_key(sheet.name) == name_key(request.part)]
        found = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in wanted
        }
    if request.part is not None and not wanted:
        names = listing(sheet.name for sheet in sheets)
        raise ValueError(f"{path} has no sheet {request.part!r}. It has {names}.")
    return {
        name: rows for name, rows in found.items() if any(_text(cell).strip() for row in rows for cell in row)
    }


def _header(rows: list[list[Any]], request: Request) -> tuple[int, list[str]]:
    head = [[_text(cell) for cell in row] for row in rows[: HEAD_ROWS + (request.options.header_row or 0)]]
    at = find_header(head, request)
    return at, head[at] if at >= 0 else [str(number + 1) for number in range(len(head[0]))]


def _column(values: Sequence[Any], decimal: str | None = ".") -> pa.ChunkedArray:
    """Keep a column of numbers as numbers. Any other becomes text, its numbers spelled as its text is."""
    filled = [None if value == "" else value for value in values]
    if set(map(type, filled)) <= {int, float, type(None)}:
        return cells.whole_if_possible(pa.chunked_array([np.array(filled, dtype=float)]))
    return pa.chunked_array(
        [[None if value is None else _text(value, decimal) for value in filled]], "string"
    )


def _text(cell: Any, decimal: str | None = ".") -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else str(cell).replace(".", decimal or ".")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
