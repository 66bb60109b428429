"""The sheet on which a person labels a sample: writing it, and tracing its rows when it comes back.

A spreadsheet may rewrite identifiers beyond recognition, and the predictions may be sorted or replaced in the
meantime. So each row carries a check, which tells whether its number still means the same row.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from unshift.encoding import cells
from unshift.encoding.words import cell_key
from unshift.io.atomic import StrPath
from unshift.io.readers import locate, read_table
from unshift.io.table import ReadOptions, Request, Table, counted, listing, name_key
from unshift.io.writers import table_writer
from unshift.workflow.labels import quantities, typed_labels

_ROW, _CHECK, _LABEL = _OWN = ("row", "check", "label")
_CHECK_FORM = re.compile(r"n(?P<n_rows>\d+)-(?P<ids>[0-9a-f]{6})-(?P<results>[0-9a-f]{6})")
_ROUNDED_BY_SPREADSHEETS = re.compile(r"\d{16}")


@dataclass(frozen=True, eq=False)
class Listing:
    """The rows that a sheet is drawn from. `numbers` count from 1, and skip rows without a prediction."""

    name: str
    numbers: np.ndarray
    ids: dict[str, pa.ChunkedArray]
    results: (
        Sequence[str] | None
    )  # each row's prediction and confidence; None for a target yet to be labelled

    @property
    def sheet_ids(self) -> dict[str, pa.ChunkedArray]:
        """The identifying columns, by their names on a sheet."""
        return {f"{name} (input)" if name_key(name) in _OWN else name: ids for name, ids in self.ids.items()}


def write_sheet(path: StrPath, rows: Listing, drawn: np.ndarray) -> None:
    """Write the rows at the positions `drawn`, without their predictions, which would sway the person."""
    ids = rows.sheet_ids
    columns = {
        _ROW: rows.numbers[drawn],
        _CHECK: pa.repeat(_Tracer(rows, list(ids)).check, len(drawn)),
        **{name: column.take(drawn) for name, column in ids.items()},
        _LABEL: pa.nulls(len(drawn), pa.string()),
    }
    with table_writer(path) as write:
        write(pa.table(columns))


def read_sheet(
    name: StrPath,
    rows: Listing,
    classes: Sequence[str] | None,
    options: ReadOptions | None = None,
    only_classes: bool = False,
) -> tuple[np.ndarray, list[str]]:
    """Return a label for each of `rows`, spelled as `classes` are and None where there is none, and notes.

    Without `classes` the labels are a quantity.
    """
    names = (*_OWN, *rows.sheet_ids)
    sheet = read_table(Request(*locate(name), options or ReadOptions(), expected=names))
    column = sheet.require(_LABEL)
    if classes is None:
        values = quantities(sheet, column)
        labels = np.where(np.isnan(values), np.array(None), values)
    else:
        labels, known = typed_labels(sheet, column, classes), {None, *classes}
        if only_classes and (foreign := [at for at, label in enumerate(labels) if label not in known]):
            cell, word = sheet.where(foreign[0], column), labels[foreign[0]]
            raise ValueError(f"{cell}: {word!r} is none of the source's classes, {listing(classes)}.")
    is_filled = np.array([label is not None for label in labels])
    if not is_filled.any():
        raise ValueError(f"{sheet.name} has no labels yet. Fill in its column {column!r}.")
    notes = [*sheet.notes, *_zeros_notes(sheet, column, classes or ())]
    if skipped := int((~is_filled).sum()):
        notes.append(
            f"{sheet.name}: {counted(skipped, 'row')} without a label. The rest is a random sample only if "
            "no row was skipped for being hard."
        )

    sheet, labels = sheet.take(is_filled), labels[is_filled]
    tracer = _Tracer(rows, [name for name in rows.sheet_ids if sheet.find(name)])
    positions = tracer.positions(sheet, notes)
    firsts: dict[int, int] = {}
    for at, position in enumerate(positions):
        if labels[first := firsts.setdefault(position, at)] != labels[at]:
            raise ValueError(
                f"{sheet.where(at, column)}: {labels[at]!r} contradicts {labels[first]!r} in row "
                f"{sheet.rows[first]}, which is for the same row of {rows.name}. Keep one of them."
            )
    found = np.full(len(rows.numbers), None, dtype=object)
    found[positions] = labels
    return found, list(dict.fromkeys(notes))


def _zeros_notes(sheet: Table, column: str, classes: Sequence[str]) -> list[str]:
    """With classes such as 7 and 007, a spreadsheet can turn one into the other without a trace."""
    words = set(cells.distinct_words(sheet.column(column))[0])
    return [
        f"{sheet.name}: {cell_key(name)!r} was taken as typed, but may be {name!r} without its zeros."
        for name in classes
        if re.fullmatch(r"0\d+", name) and name not in words and cell_key(name) in words & set(classes)
    ]


class _Tracer:
    """Finds a sheet's rows in a listing, by their numbers and the identifying columns `names`."""

    def __init__(self, rows: Listing, names: list[str]) -> None:
        self._rows, self._names = rows, sorted(names, key=name_key)
        self._keys = _keys([rows.sheet_ids[name] for name in self._names], len(rows.numbers))
        self._by_number = {str(number): position for position, number in enumerate(rows.numbers.tolist())}
        self._by_key = defaultdict(list)
        for position, key in enumerate(self._keys):
            self._by_key[key].append(position)
        self._ids_digest = _digest([*self._by_number, *self._keys])
        self._results_digest = None if rows.results is None else _digest([*self._by_number, *rows.results])

    @property
    def check(self) -> str:
        return f"n{len(self._keys)}-{self._ids_digest}-{self._results_digest}"

    def positions(self, sheet: Table, notes: list[str]) -> list[int]:
        """Return the position of each of the sheet's rows, adding to `notes` what could not be verified."""
        if not self._names:
            sheet.require(_ROW)
        numbers, checks = (
            _keys([sheet.column(own)] if own else [], len(sheet)) for own in sheet.find_all([_ROW, _CHECK])
        )
        keys = _keys([sheet.column(sheet.require(name)) for name in self._names], len(sheet))
        positions = []
        for row, number, check, key in zip(sheet.rows, numbers, checks, keys, strict=True):
            try:
                positions.append(self._position(number, _CHECK_FORM.fullmatch(check), key, notes))
            except LookupError as error:
                raise ValueError(f"{sheet.name}, row {row}: {error}") from None
        return positions

    def _position(self, number: str, check: re.Match[str] | None, key: str, notes: list[str]) -> int:
        name, n_rows = self._rows.name, len(self._keys)
        if check and int(check["n_rows"]) != n_rows:
            raise LookupError(
                f"it was drawn from {int(check['n_rows']):,} predictions, but {name} has {n_rows:,} rows. "
                f"Use the file that was sampled, whole. To match it anyway, delete the column {_CHECK!r}."
            )
        numbered, namesakes = self._by_number.get(number), self._by_key.get(key, [])
        is_refit = check is not None and self._results_digest not in (None, check["results"])
        are_distinct = len(self._by_key) == n_rows
        if check and check["ids"] == self._ids_digest and (are_distinct or not is_refit):
            if is_refit:
                notes.append(
                    f"The sheet was drawn from other predictions, for the same identifiers as {name}."
                )
            elif not self._names and self._results_digest is None:
                notes.append(
                    f"The sheet has no identifiers, so {name} must be in the order that was sampled."
                )
            return self._in_same_order(number, key)
        if check and not self._names and check["results"] == self._results_digest:  # the ids were deleted
            return self._in_same_order(number, key)
        if not check and numbered in namesakes:
            return numbered
        if self._names and len(namesakes) == 1:
            return namesakes[0]
        if self._names and not namesakes:
            raise LookupError(
                f"no row of {name} that has a prediction has its {listing(self._names)}. Is the sheet from "
                "another target? If a spreadsheet rewrote one of these columns, delete it from the sheet."
            )
        if not check:
            raise LookupError(
                f"its {listing([_ROW, *self._names])} fit no row of {name} that has a prediction."
            )
        raise LookupError(
            f"{name} was sorted or replaced after the sheet was drawn, and no column tells its rows apart. "
            f"Use the file that was sampled or, if the order is the same, delete the column {_CHECK!r}."
        )

    def _in_same_order(self, number: str, key: str) -> int:
        """Trust the number. Identifiers that are no row's were rewritten by a spreadsheet."""
        numbered, namesakes = self._by_number.get(number), self._by_key.get(key, [])
        if numbered is None:
            if self._names and len(namesakes) == 1:
                return namesakes[0]
            raise LookupError(f"{self._rows.name} has no row {number!r} with a prediction.")
        if namesakes and numbered not in namesakes and not _ROUNDED_BY_SPREADSHEETS.search(key):
            raise LookupError(
                f"it has the number {number} but the {listing(self._names)} of row "
                f"{self._rows.numbers[namesakes[0]]} of {self._rows.name}. Were only some columns sorted?"
            )
        return numbered


def _keys(columns: Sequence[pa.ChunkedArray], n_rows: int) -> list[str]:
    """Return each row's cells as one text, in the form that survives a spreadsheet."""
    parts = [
        np.array([*map(cell_key, words)], dtype=object)[index]
        for words, index in map(cells.distinct_words, columns)
    ]
    return ["\t".join(row) for row in zip(*parts, strict=True)] if parts else [""] * n_rows


def _digest(texts: Sequence[str]) -> str:
    return hashlib.blake2s("\n".join(texts).encode(), digest_size=3).hexdigest()
