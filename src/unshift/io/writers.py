"""Write predictions and features, in the format that the file's name asks for."""

import csv
import io
import json
import tempfile
import traceback
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet
import scipy.sparse

from unshift.encoding import cells
from unshift.estimator.predictions import Predictions
from unshift.io.atomic import STANDARD_STREAM, StrPath, atomic_write
from unshift.io.table import BLOCK_CELLS

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".feather", ".jsonl")
FEATURE_SUFFIXES = (*TABLE_SUFFIXES, ".npz", ".npy", ".mat")
GIVEN, PROBABILITY = "label_given", "probability_"

Write = Callable[[pa.Table], None]

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^\s*([+-]+|[+-]?[\d.,]+([eE][+-]?\d+)?)\s*$"


def check_format(path: StrPath | None, suffixes: tuple[str, ...] = TABLE_SUFFIXES, n_rows: int = 0) -> None:
    """Refuse an output whose name gives no format that can hold it."""
    suffix = ".csv" if path and Path(path) == STANDARD_STREAM else Path(path or "").suffix.lower()
    if path is not None and suffix not in suffixes:
        raise ValueError(f"Cannot write {path}: end the name in one of {', '.join(suffixes)}.")
    if suffix == ".xlsx" and n_rows > _SHEET_ROWS:
        raise ValueError(f"An Excel sheet holds {_SHEET_ROWS:,} rows at most. Write CSV or Parquet.")


def result_columns(
    found: Predictions, probabilities: bool = False, marks_given: bool = False
) -> dict[str, Any]:
    """Return `prediction` with its `confidence`, or with a quantity's `low` and `high` to ten digits.

    `probabilities` adds a column for each class. `marks_given` adds one for the rows whose label the fit was
    given, so that an audit does not score them.
    """
    given = {GIVEN: found.is_given.astype(np.int8)} if marks_given else {}
    if found.classes is None or found.probabilities is None:
        columns = np.column_stack(
            [found.values] if found.intervals is None else [found.values, found.intervals]
        )
        decimals = (9 - np.floor(np.log10(abs(columns) + (columns == 0)))).clip(0, 300)
        rounded = (columns * 10**decimals).round() / 10**decimals
        return dict(zip(("prediction", "low", "high"), rounded.T, strict=False)) | given
    names = found.classes.tolist()
    if len(set(map(type, names))) > 1:  # an unknown label may be text among numbers
        names = list(map(str, names))
    predicted = pa.array(names).take(found.probabilities.argmax(axis=1))
    results = {"prediction": predicted, "confidence": np.asarray(found.confidence, float).round(4), **given}
    if probabilities:
        # Rare classes are ranked by small probabilities, so these keep more digits.
        columns = np.asarray(found.probabilities, float).round(6).T
        results |= {f"{PROBABILITY}{name}": p for name, p in zip(found.classes, columns, strict=True)}
    return results


def prediction_table(
    ids: Mapping[str, Any], has_values: np.ndarray, results: Mapping[str, Any], unreadable: Mapping[str, str]
) -> pa.Table:
    """Return the identifying columns, the `results` and, for unreadable images, `problem`.

    The results have a row for each true entry of `has_values`. Those of the other rows are empty.
    """
    rows = pa.array(has_values.cumsum() - 1, mask=~has_values)
    table = _beside(ids, {name: pa.array(column).take(rows) for name, column in results.items()})
    if not unreadable:
        return table
    lost = pa.table({"image": list(unreadable), "problem": list(unreadable.values())})
    table = pa.concat_tables([table, lost], promote_options="default")
    in_order = "image" in ids and (images := ids["image"].to_pylist()) == sorted(images)
    return table.sort_by("image") if in_order else table


def feature_tables(Z: Any, ids: Mapping[str, Any]) -> Iterator[pa.Table]:
    """Yield adapted features in blocks, as columns `feature_1` and so on after the identifying ones."""
    size = max(BLOCK_CELLS // Z.shape[1], 1)
    for start in range(0, Z.shape[0], size):
        rows = slice(start, start + size)
        block = Z[rows].toarray() if scipy.sparse.issparse(Z) else Z[rows]
        features = {f"feature_{number + 1}": column for number, column in enumerate(block.T)}
        yield _beside({name: column[rows] for name, column in ids.items()}, features)


def write_npz(path: StrPath, arrays: Mapping[str, np.ndarray]) -> None:
    """As `np.savez`, which cannot name an array "file"."""
    with atomic_write(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def write_features(
    path: StrPath, Z_source: Any, y_source: np.ndarray, Z_target: Any, ids: Mapping[str, Any]
) -> None:
    """Write both domains' adapted features. An NPY file, which holds one array, takes the target's."""
    check_format(path, FEATURE_SUFFIXES)
    suffix = Path(path).suffix.lower()
    if suffix in TABLE_SUFFIXES:
        n_source, n_target = Z_source.shape[0], Z_target.shape[0]
        kind = pa.float64() if y_source.dtype.kind == "f" else pa.string()
        source = {name: pa.nulls(n_source, column.type) for name, column in ids.items()}
        with table_writer(path) as write:
            for Z, own_ids, marks in (
                (
                    Z_source,
                    source,
                    {"domain": pa.repeat("source", n_source), "label": pa.array(y_source.tolist(), kind)},
                ),
                (
                    Z_target,
                    ids,
                    {"domain": pa.repeat("target", n_target), "label": pa.nulls(n_target, kind)},
                ),
            ):
                marked = _beside(own_ids, marks)
                for block in feature_tables(Z, dict(zip(marked.column_names, marked.columns, strict=True))):
                    write(block)
        return
    with atomic_write(path) as draft, draft.open("wb") as file:
        if suffix == ".mat":
            from scipy.io import savemat

            savemat(
                file,
                {
                    "X_source": Z_source,
                    "y_source": y_source if y_source.dtype.kind == "f" else y_source.astype(object),
                    "X_target": Z_target,
                },
                oned_as="column",
            )
        elif scipy.sparse.issparse(Z_target):
            raise ValueError(
                f"These features are sparse, which {suffix} cannot hold. Write .mat or .parquet."
            )
        elif suffix == ".npy":
            np.save(file, Z_target)
        else:
            np.savez(file, X_source=Z_source, y_source=y_source, X_target=Z_target)


@contextmanager
def table_writer(path: StrPath) -> Iterator[Write]:
    """Yield a function that appends rows. The file appears only when the block ends without an error."""
    check_format(path)
    suffix = Path(path).suffix.lower()
    writers = {
        ".xlsx": _workbook_writer,
        ".parquet": _typed_writer,
        ".feather": _typed_writer,
        ".jsonl": _json_writer,
    }
    writer = writers.get(suffix, _text_writer)
    with atomic_write(path) as draft, writer(draft) as write:
        yield write


def _beside(ids: Mapping[str, Any], results: Mapping[str, Any]) -> pa.Table:
    taken = {*results, "problem", GIVEN}
    unnamed = ("Unnamed: 0", "__index_level_0__", "__null_dask_index__")
    names = {} if "index" in ids else dict.fromkeys([name for name in ids if name in unnamed][:1], "index")
    own = {
        f"{name} (input)" if name in taken else names.get(name, name): column for name, column in ids.items()
    }
    return pa.table(own | dict(results))


@contextmanager
def _text_writer(path: Path) -> Iterator[Write]:
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    with path.open("wb") as file:

        def write(table: pa.Table) -> None:
            if not file.tell():
                header = io.StringIO()
                names = _defuse(pa.chunked_array([table.column_names])).to_pylist()
                csv.writer(header, delimiter=delimiter).writerow(names)
                file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
            columns = [
                cells.whole_if_possible(column) if cells.is_number(column) else _defuse(cells.as_text(column))
                for column in table.columns
            ]
            # Semicolons and tabs are quoted too: some spreadsheets split on them.
            plain = not any(
                cells.matches(column, '[,;\t"\r\n]').any() for column in columns if cells.is_text(column)
            )
            options = arrow_csv.WriteOptions(
                include_header=False, delimiter=delimiter, quoting_style="none" if plain else "needed"
            )
            arrow_csv.write_csv(pa.table(columns, table.column_names), file, options)

        yield write


def _defuse(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before what a spreadsheet would run as a formula. Signed numbers stay as they are."""
    risky = cells.matches(text, _FORMULA)
    if not risky.any():
        return text
    return pc.if_else(
        risky & ~cells.matches(text, _HARMLESS), pc.binary_join_element_wise("'", text, ""), text
    )


@contextmanager
def _typed_writer(path: Path) -> Iterator[Write]:
    start = pyarrow.parquet.ParquetWriter if path.suffix.lower() == ".parquet" else pa.ipc.new_file
    writers: list[Any] = []
    with path.open("wb") as file, ExitStack() as stack:

        def write(table: pa.Table) -> None:
            if not writers:
                writers.append(stack.enter_context(start(file, table.schema)))
            writers[0].write_table(table)

        yield write


@contextmanager
def _json_writer(path: Path) -> Iterator[Write]:
    with path.open("w", encoding="utf-8") as file:
        yield lambda table: file.writelines(f"{json.dumps(row, default=str)}\n" for row in table.to_pylist())


@contextmanager
def _workbook_writer(path: Path) -> Iterator[Write]:
    import xlsxwriter

    content, n_rows = io.BytesIO(), 0
    with tempfile.TemporaryDirectory() as scratch:
        workbook = xlsxwriter.Workbook(
            content, {"constant_memory": True, "tmpdir": scratch, "nan_inf_to_errors": True}
        )
        sheet = workbook.add_worksheet()

        def write(table: pa.Table) -> None:
            nonlocal n_rows
            check_format(path, n_rows=n_rows + len(table))
            if table.num_columns > _SHEET_COLUMNS:
                raise ValueError(
                    f"An Excel sheet holds {_SHEET_COLUMNS:,} columns at most. Write CSV or Parquet."
                )
            if not n_rows:
                for position, name in enumerate(table.column_names):
                    sheet.write_string(0, position, name)
            for row in zip(*(_sheet_values(column) for column in table.columns), strict=True):
                n_rows += 1
                for position, value in enumerate(row):
                    if isinstance(value, str) and len(value) > _CELL_CHARACTERS:
                        raise ValueError(
                            f"{value[:20]!r}... is too long for an Excel cell. Write CSV or Parquet."
                        )
                    if value is not None:
                        (sheet.write_string if isinstance(value, str) else sheet.write_number)(
                            n_rows, position, value
                        )

        try:
            yield write
        finally:
            try:
                workbook.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                cause = error.args[0]
                # Its frames hold an open archive, which would print a traceback if it outlived `content`.
                traceback.clear_frames(cause.__traceback__)
                raise cause from None
    path.write_bytes(content.getvalue())


def _sheet_values(column: pa.ChunkedArray) -> list[Any]:
    """Excel keeps 15 digits of a number, so longer identifiers are written as text."""
    is_short = (
        pa.types.is_integer(column.type) and abs(column.fill_null(0).to_numpy()).max(initial=0) < 10**15
    )
    return (column if is_short or pa.types.is_floating(column.type) else cells.as_text(column)).to_pylist()
