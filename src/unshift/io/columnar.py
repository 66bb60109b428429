"""Files whose columns have types: Parquet and folders of it, Feather, and JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from unshift.io.guards import check_unpacked_size, reading
from unshift.io.table import BLOCK_CELLS, Request, Table, column_names

_WHOLE_CELLS = 8 * BLOCK_CELLS  # a larger table is read a column at a time, so it is never held twice
_SINGLE = {*map(pa.type_for_alias, ("bool", "int8", "uint8", "int16", "uint16", "float16", "float32"))}

# Given the names of columns and a number of rows, it yields those columns in blocks of about that many.
Batches = Callable[[list[str], int], Iterator[pa.RecordBatch]]


def parts_of(folder: Path) -> Iterator[Path]:
    """Yield a folder's files, without the hidden ones and the markers that Spark and Dask leave."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return (
        file
        for file in files
        if not any(part[0] in "._" and "=" not in part for part in file.relative_to(folder).parts)
    )


def read_parquet(request: Request) -> Iterator[Table]:
    """Yield a file, or a folder's files in the order of their numbers, with `name=value` folders as text."""
    path = request.path
    files = sorted(parts_of(path), key=_natural_order) if path.is_dir() else [path]
    keys = {file: _partition_keys(file.relative_to(path).parts[:-1]) for file in files}
    with reading(path, "Parquet"):
        stored = {file: pyarrow.parquet.read_metadata(pa.OSFile(str(file))) for file in files}
    for file, metadata in stored.items():
        check_unpacked_size(file, 4 * metadata.num_rows * metadata.num_columns)
    files = [file for file in files if stored[file].num_rows] or files  # an empty one may have any types
    schemas = [stored[file].schema.to_arrow_schema() for file in files]
    try:
        schema = pa.unify_schemas(
            [pa.schema(map(_plain, own)) for own in schemas], promote_options="permissive"
        )
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise ValueError(f"The files of {path} do not make one table: {error}") from error
    named = dict.fromkeys(name for own in keys.values() for name in own if name not in schema.names)
    schema = pa.schema([*schema, *(pa.field(name, pa.string()) for name in named)], schemas[0].metadata)

    def batches(names: list[str], size: int) -> Iterator[pa.RecordBatch]:
        for file in files:
            # The default buffering would hold a whole row group in memory.
            with reading(file, "Parquet"), pa.OSFile(str(file)) as source:
                parquet = pyarrow.parquet.ParquetFile(source, metadata=stored[file], buffer_size=1 << 16)
                own = [name for name in names if name in parquet.schema_arrow.names]
                for batch in parquet.iter_batches(size, columns=own):
                    columns = [
                        batch[n] if n in own else pa.repeat(keys[file].get(n), len(batch)) for n in names
                    ]
                    yield pa.record_batch(columns, names)

    # A range in the first file's metadata says nothing about the rows of the others.
    return _tables(request, schema, sum(own.num_rows for own in stored.values()), batches, len(files) == 1)


def read_feather(request: Request) -> Iterator[Table]:
    with reading(request.path, "Feather"):
        return _in_memory(request, pa.ipc.open_file(pa.memory_map(str(request.path))).read_all())


def read_json_lines(request: Request) -> Iterator[Table]:
    """pyarrow's reader would make times of text, round long identifiers, and refuse NaN."""
    with reading(request.path, "JSON Lines"), request.path.open(encoding="utf-8-sig") as file:
        records = [json.loads(line) for line in file if line.strip()]
        names = dict.fromkeys(name for record in records for name in record)
        table = pa.table({name: _as_column([record.get(name) for record in records]) for name in names})
    return _in_memory(request, table)


def _as_column(values: list[object]) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers among text, or too long for 64 bits
        return pa.array([None if value is None else str(value) for value in values])


def _in_memory(request: Request, table: pa.Table) -> Iterator[Table]:
    schema = pa.schema(map(_plain, table.schema), table.schema.metadata)
    return _tables(
        request, schema, len(table), lambda names, size: iter(table.select(names).to_batches(size))
    )


def _tables(
    request: Request, schema: pa.Schema, n_rows: int, batches: Batches, has_range: bool = True
) -> Iterator[Table]:
    """Yield the table, whole or in blocks. A single column of equally long lists is taken as the features."""
    path = request.path
    lists = [field.name for field in schema if _holds_numbers(field.type)]
    vector = lists[0] if len(lists) == 1 else None
    fields = dict(zip(column_names(schema.names, str(path)), schema.names, strict=True))
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {own["name"] or "index": own for own in index if has_range and _is_telling_range(own, n_rows)}
    ranges = {name: own for name, own in ranges.items() if name not in fields}
    whole = Table(
        str(path),
        (*ranges, *(name for name, stored in fields.items() if stored != vector)),
        pa.table({}).column,
        np.arange(n_rows) + 1,
        single={name for name, own in zip(fields, schema.types, strict=True) if own in _SINGLE},
        index=(*ranges, *(name for name, stored in fields.items() if stored in index)),
        notes=(f"{path}: the features are the lists in {vector!r}.",) if vector else (),
    )

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        size = max(BLOCK_CELLS // (request.width or 1024 if vector in names else len(names)), 1)
        return (
            batch.cast(pa.schema(map(schema.field, names))) for batch in batches(names, size) if len(batch)
        )

    def table(
        stored: Callable[[str], pa.ChunkedArray], rows: np.ndarray, vectors: Iterator[pa.RecordBatch]
    ) -> Table:
        def column(name: str) -> pa.ChunkedArray:
            if name in ranges:
                return pa.chunked_array([ranges[name]["start"] + ranges[name]["step"] * (rows - 1)])
            found = stored(fields[name])
            is_duration = pa.types.is_duration(found.type)
            return pa.chunked_array([found.to_numpy() / np.timedelta64(1, "s")]) if is_duration else found

        matrix = _stack((batch[vector] for batch in vectors), rows, path) if vector else None
        return replace(whole, column=column, rows=rows, matrix=matrix)

    if request.stream:
        start = 0
        for batch in read(schema.names):
            yield table(
                pa.Table.from_batches([batch]).column,
                whole.rows[start : (start := start + len(batch))],
                iter([batch]),
            )
    elif vector or n_rows * len(fields) > _WHOLE_CELLS:
        yield table(
            lambda name: pa.Table.from_batches(read([name]))[0],
            whole.rows,
            read([vector or ""]) if vector else iter([]),
        )
    elif n_rows:
        yield table(pa.Table.from_batches(read(schema.names)).column, whole.rows, iter([]))


def _natural_order(file: Path) -> list[object]:
    """Put part.2 before part.10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", str(file)))]


def _partition_keys(folders: tuple[str, ...]) -> dict[str, str | None]:
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}


def _is_telling_range(index: object, n_rows: int) -> bool:
    """pandas keeps a range in the metadata only. One without a name that counts from 0 says nothing."""
    if not isinstance(index, dict) or len(range(index["start"], index["stop"], index["step"])) != n_rows:
        return False
    return (index["name"], index["start"], index["step"]) != (None, 0, 1)


def _holds_numbers(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return is_list and pa.types.is_floating(kind.value_type)


def _plain(field: pa.Field) -> pa.Field:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    is_text = pa.types.is_large_string(kind) or pa.types.is_string_view(kind)
    return pa.field(field.name, pa.string() if is_text else kind)


def _stack(blocks: Iterator[pa.Array], rows: np.ndarray, path: Path) -> np.ndarray:
    matrix, start = np.empty((0, 0)), 0
    for block in blocks:
        values = block.flatten().to_numpy(zero_copy_only=False)
        lengths = pc.list_value_length(block).fill_null(0).to_numpy()
        if not start:
            matrix = np.empty((len(rows), lengths[0]), values.dtype)
        if (odd := lengths != matrix.shape[1]).any():
            raise ValueError(
                f"{path}, row {rows[start + odd.argmax()]}: a list of {lengths[odd.argmax()]} "
                f"features where the rows above have {matrix.shape[1]}."
            )
        matrix[start : start + len(block)] = values.reshape(len(block), matrix.shape[1])
        start += len(block)
    return matrix
