"""Choose the reader for a file or a folder."""

import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from unshift.io.atomic import StrPath
from unshift.io.table import Request, Table, listing

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ARRAYS = (".npy", ".npz", ".mat")
_PARQUET = (".parquet", ".pq")
_SVMLIGHT = (".svm", ".svmlight", ".libsvm")
_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", "")
_COMPRESSED = (".gz", ".bz2", ".zst")


def locate(name: StrPath) -> tuple[Path, str | None]:
    """Split `book.xlsx:Sheet2` or `data.mat:X,y` into the path and what follows the colon."""
    file, _, part = os.fspath(name).rpartition(":")
    if Path(name).exists():
        return Path(name), None
    if Path(file).suffix.lower() in _WORKBOOKS + _ARRAYS and Path(file).is_file():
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
    files = (file for file in path.rglob("[!._]*") if file.is_file())
    first = next(files, None) if path.is_dir() else None
    return first is not None and all(
        file.suffix.lower() in _PARQUET for file in itertools.chain([first], files)
    )


def _reader(request: Request) -> Iterator[Table]:
    # Each format's library is imported only for a file of that format.
    path = request.path
    suffix = path.suffix.lower()
    if is_parquet_folder(path) or (suffix in _PARQUET and path.is_file()):
        from unshift.io.parquet import read_parquet

        return read_parquet(request)
    if path.is_dir():
        return _read_images(request)
    if not path.is_file():
        raise ValueError(f"{path} is a pipe or a device. Save the data to a file first.")
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty.")
    if suffix in _WORKBOOKS:
        from unshift.io.excel import read_workbook

        return read_workbook(request)
    if suffix in _ARRAYS + _SVMLIGHT or (suffix in _TEXT and _looks_like_svmlight(path)):
        from unshift.io.arrays import read_arrays, read_svmlight

        return read_arrays(request) if suffix in _ARRAYS else read_svmlight(request)
    if (Path(path.stem).suffix.lower() if suffix in _COMPRESSED else suffix) in _TEXT:
        from unshift.io.delimited import read_delimited

        return read_delimited(request)
    raise ValueError(
        f"Cannot read {path}: {suffix} is not a known format. Use CSV, TSV, Excel, Parquet, NPY, NPZ, "
        "MATLAB, svmlight or a folder of images."
    )


def _looks_like_svmlight(path: Path) -> bool:
    with path.open("rb") as file:
        head = re.sub(rb"\A\xef\xbb\xbf|#.*", b"", file.read(1 << 20))
    # A row of zeros has only its label.
    return bool(re.match(rb"\s*([-+.\d]+[ \t\r]*\n\s*)*[-+.\d]+[ \t]+(qid:\d+ )?\d+:[-+.\deE]+\s", head))


def _read_images(request: Request) -> Iterator[Table]:
    from unshift.encoding.revisions import with_revision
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
