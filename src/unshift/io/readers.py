"""Choose the reader for a file or a folder."""

import itertools
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from unshift.io import columnar
from unshift.io.atomic import STANDARD_STREAM, StrPath
from unshift.io.delimited import COMPRESSIONS, read_delimited
from unshift.io.guards import check_archive, reading
from unshift.io.svmlight import looks_like_svmlight, read_svmlight
from unshift.io.table import Request, Table, listing

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ARRAYS = (".npy", ".npz", ".mat")
_PARQUET = (".parquet", ".pq")
_JSON_LINES = (".jsonl", ".ndjson")
_SVMLIGHT = (".svm", ".svmlight", ".libsvm")
_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", "")
_COLUMNAR = {
    **dict.fromkeys(_PARQUET, columnar.read_parquet),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), columnar.read_feather),
    **dict.fromkeys(_JSON_LINES, columnar.read_json_lines),
}


def locate(name: StrPath) -> tuple[Path, str | None]:
    """Split `book.xlsx:Sheet2` or `data.mat:X,y` into the path and what follows the colon."""
    file, _, part = os.fspath(name).rpartition(":")
    if Path(name).exists() or Path(name) == STANDARD_STREAM:
        return Path(name), None
    if Path(file).suffix.lower() in (*_WORKBOOKS, *_ARRAYS, ".zip") and Path(file).is_file():
        return Path(file), part
    raise ValueError(f"There is no file or folder {name}.")


def read_table(request: Request) -> Table:
    """Read a whole file."""
    (table,) = read_blocks(replace(request, stream=False))
    return table


def read_blocks(request: Request) -> Iterator[Table]:
    """Yield a file's rows, in blocks if the request is to stream and the format allows it."""
    blocks = filter(len, _reader(request))
    first = next(blocks, None)
    if first is None:
        raise ValueError(f"{request.path} has no rows.")
    yield first
    yield from blocks


def is_parquet_folder(path: Path) -> bool:
    suffixes = (file.suffix.lower() for file in columnar.parts_of(path)) if path.is_dir() else iter([])
    return all(suffix in _PARQUET for suffix in itertools.chain([next(suffixes, "")], suffixes))


def is_image_folder(path: Path) -> bool:
    return path.is_dir() and not is_parquet_folder(path)


def _reader(request: Request) -> Iterator[Table]:
    path = request.path
    suffix = path.suffix.lower()
    if path == STANDARD_STREAM:
        return _read_copy(request, sys.stdin.buffer, "standard input", ".csv")
    if path.is_dir():
        return (columnar.read_parquet if is_parquet_folder(path) else _read_images)(request)
    if not path.is_file():
        raise ValueError(
            f"{path} is a pipe or a device. Give - to read standard input, or save it to a file."
        )
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty.")
    # The slower libraries are imported only for a file of their format.
    if suffix in _WORKBOOKS:
        from unshift.io.excel import read_workbook

        return read_workbook(request)
    if suffix in _ARRAYS:
        from unshift.io.arrays import read_arrays

        return read_arrays(request)
    if suffix in _SVMLIGHT or (suffix in _TEXT and looks_like_svmlight(path)):
        return read_svmlight(request)
    if (Path(path.stem).suffix.lower() if suffix in COMPRESSIONS else suffix) in _TEXT:
        return read_delimited(request)
    if reader := (_COLUMNAR | {".zip": _read_zipped}).get(suffix):
        return reader(request)
    raise ValueError(
        f"Cannot read {path}: {suffix} is not a known format. Use CSV, TSV, Excel, Parquet, Feather, "
        "JSON Lines, NPY, NPZ, MATLAB, svmlight or a folder of images."
    )


def _read_zipped(request: Request) -> Iterator[Table]:
    path = request.path
    check_archive(path, "a ZIP file")
    with zipfile.ZipFile(path) as archive:
        members = {name: Path(name) for name in archive.namelist() if not name.endswith("/")}
        known = {*_TEXT, *_JSON_LINES, *_WORKBOOKS} - {""}
        tables = [name for name, own in members.items() if own.suffix.lower() in known and own.name[0] != "."]
        if len(found := [name for name in tables if request.part in (None, name)]) != 1:
            raise ValueError(
                f"{path} holds {listing(tables) or 'no text table or workbook'}. It should hold one, or name "
                f"one after a colon, as in '{path}:data.csv'."
            )
        with reading(path, "a ZIP file"):
            member = archive.open(found[0])
        yield from _read_copy(request, member, f"{path}:{found[0]}", Path(found[0]).suffix)


def _read_copy(request: Request, stream: IO[bytes], name: str, suffix: str) -> Iterator[Table]:
    """Read what can be read only once from a copy on disk, under its own name."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"copy{suffix}")
        with reading(request.path, "a file"), copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        try:
            for table in read_blocks(replace(request, path=copy, part=None)):
                notes = tuple(note.replace(str(copy), name) for note in table.notes)
                yield replace(table, name=name, notes=notes)
        except ValueError as error:
            raise ValueError(str(error).replace(str(copy), name)) from error


def _read_images(request: Request) -> Iterator[Table]:
    from unshift.encoding.embedding import with_revision
    from unshift.io.images import DEFAULT_BACKBONE, embed_images

    path, options = request.path, request.options
    found = embed_images(
        path,
        options.backbone or DEFAULT_BACKBONE,
        labelled=request.is_source,
        device=options.device,
        verbose=options.verbose,
    )
    notes = (
        (f"{path}: left out files that are not images: {listing(found.ignored, 3)}.",)
        if found.ignored
        else ()
    )
    yield Table.of(
        path,
        {"image": found.image, "y": found.y},
        matrix=found.X,
        label="y",
        backbone=with_revision(found.backbone, found.revision),
        folder=path,
        unreadable=found.unreadable,
        notes=notes,
    )
