"""Parquet files, and folders of them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet

from unshift.io.guards import check_unpacked_size, reading
from unshift.io.table import BLOCK_CELLS, Request, Table, column_names

_KIND = "Parquet"
_WHOLE_CELLS = 8 * BLOCK_CELLS  # a larger table is read a column at a time, so it is never held twice


def read_parquet(request: Request) -> Iterator[Table]:
    """Yield a Parquet table. A single column of equally long lists of numbers is taken as the features."""
    path = request.path
    with reading(path, _KIND):
        dataset = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
        files = {Path(fragment.path): fragment.metadata for fragment in dataset.get_fragments()}
    for file, metadata in files.items():
        check_unpacked_size(file, 4 * metadata.num_rows * metadata.num_columns)
    n_rows = sum(metadata.num_rows for metadata in files.values())
    if not n_rows:
        raise ValueError(f"{path} has no rows.")

    lists = [field.name for field in dataset.schema if _holds_numbers(field.type)]
    vector = lists[0] if len(lists) == 1 else None
    fields = dict(zip(column_names(dataset.schema.names, str(path)), dataset.schema.names, strict=True))
    names = tuple(name for name, stored in fields.items() if stored != vector)
    notes = (f"{path}: the features are the lists in {vector!r}.",) if vector else ()

    def batches(columns: list[str] | None) -> Iterator[pa.RecordBatch]:
        size = max(BLOCK_CELLS // (request.width or (1024 if vector else len(fields))), 1)
        with reading(path, _KIND):
            for fragment in dataset.get_fragments():
                yield from _file_batches(fragment, dataset.schema, columns or dataset.schema.names, size)

    def read(columns: list[str] | None) -> pa.Table:
        with reading(path, _KIND):
            return dataset.to_table(columns)

    def table(column: Callable[[str], pa.ChunkedArray], rows: np.ndarray, matrix: np.ndarray | None) -> Table:
        single = pa.float32() in dataset.schema.types and pa.float64() not in dataset.schema.types
        return Table(
            str(path),
            names,
            lambda name: _plain(column(fields[name])),
            rows,
            matrix,
            single=single,
            notes=notes,
        )

    if request.stream:
        start = 1
        for batch in filter(len, batches(None)):
            matrix = _stack(iter([batch[vector]]), len(batch), path, start) if vector else None
            yield table(pa.Table.from_batches([batch]).column, np.arange(len(batch)) + start, matrix)
            start += len(batch)
        return
    rows = np.arange(n_rows) + 1
    matrix = (
        _stack((batch[0] for batch in batches([vector]) if len(batch)), n_rows, path, 1) if vector else None
    )
    if vector or n_rows * len(fields) > _WHOLE_CELLS:
        yield table(lambda name: read([name])[0], rows, matrix)
    else:
        yield table(read(None).column, rows, matrix)


def _file_batches(fragment: Any, schema: pa.Schema, names: list[str], size: int) -> Iterator[pa.RecordBatch]:
    """Read one file of a data set. Its own scanner would hold a whole row group in memory."""
    keys = pyarrow.dataset.get_partition_keys(fragment.partition_expression)
    wanted = pa.schema([schema.field(name).with_nullable(True) for name in names])
    with pyarrow.parquet.ParquetFile(fragment.path, pre_buffer=False, buffer_size=1 << 16) as file:
        stored = set(names) & set(file.schema_arrow.names)
        for batch in file.iter_batches(size, columns=list(stored)):
            columns = [
                batch[name] if name in stored else pa.repeat(keys.get(name), len(batch)) for name in names
            ]
            yield pa.record_batch(columns, names).cast(wanted)


def _holds_numbers(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return is_list and pa.types.is_floating(kind.value_type)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_duration(column.type):
        return pa.chunked_array([column.to_numpy() / np.timedelta64(1, "s")])
    is_other_text = pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type)
    return column.cast(pa.string()) if is_other_text else column


def _stack(blocks: Iterator[pa.Array], n_rows: int, path: Path, first_row: int) -> np.ndarray:
    matrix, start = np.empty((0, 0)), 0
    for block in blocks:
        values = block.flatten().to_numpy(zero_copy_only=False)
        lengths = pc.list_value_length(block).fill_null(0).to_numpy()
        if not start:
            matrix = np.empty((n_rows, lengths[0]), values.dtype)
        if (odd := lengths != matrix.shape[1]).any():
            raise ValueError(
                f"{path}, row {first_row + start + odd.argmax()}: a list of {lengths[odd.argmax()]} "
                f"features where the rows above have {matrix.shape[1]}."
            )
        matrix[start : start + len(block)] = values.reshape(len(block), matrix.shape[1])
        start += len(block)
    return matrix
