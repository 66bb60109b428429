"""From a table with sentences to a file with their embeddings, to adapt on many times."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from unshift.encoding import cells
from unshift.encoding.embedding import DEFAULT_SENTENCE_BACKBONE, Embedding, Runtime, split_revision
from unshift.io.atomic import StrPath, check_outputs
from unshift.io.readers import locate, read_table
from unshift.io.table import ReadOptions, Request, Table, listing
from unshift.io.writers import TABLE_SUFFIXES, check_format, table_writer, write_npz

# What these variables of an NPZ file mean to the reader.
_RESERVED = ("X", "backbone", "revision", "unreadable")


@dataclass(frozen=True)
class EmbeddedTable:
    """What `embed_table` wrote. `copied` are the table's other columns."""

    backbone: str
    revision: str | None
    rows: int
    features: int
    text: tuple[str, ...]
    copied: tuple[str, ...]
    notes: tuple[str, ...]


def embed_table(
    data: StrPath, text: Sequence[str], output: StrPath, options: ReadOptions, batch_size: int | None = None
) -> EmbeddedTable:
    """Write the embeddings of the columns `text` and the other columns, as a table or an NPZ file."""
    path, part = locate(data)
    check_outputs([output], [path])
    check_format(output, (".npz", *TABLE_SUFFIXES))
    table = read_table(Request(path, part, options, expected=tuple(text)))
    if table.matrix is not None:
        raise ValueError(f"{table.name} holds a matrix. Give a folder of images, or a table with sentences.")
    if not text:
        raise ValueError(f"Name the sentences of {table.name} with --text. {table.describe_columns()}")
    names = tuple(dict.fromkeys(map(table.require, text)))
    copied, is_npz = tuple(n for n in table.names if n not in names), Path(output).suffix.lower() == ".npz"
    check_format(output, (".npz", *TABLE_SUFFIXES), len(table))

    embeddings = [
        Embedding.of(n, options.backbone or DEFAULT_SENTENCE_BACKBONE, options.device) for n in names
    ]
    features = [name for embedding in embeddings for name in embedding.feature_names]
    if taken := [name for name in copied if name in (_RESERVED if is_npz else features)]:
        raise ValueError(f"{output} needs the names {listing(taken)} itself. Rename them in {table.name}.")
    runtime = Runtime(options.device, batch_size, options.verbose)
    X = np.hstack([own(cells.words(table.column(own.name), object).tolist(), runtime) for own in embeddings])
    backbone, revision = split_revision(embeddings[0].backbone)
    notes = table.notes
    others = {name: _portable(table, name) for name in copied}
    if is_npz:
        vectors = {name: cells.words(column) for name, column in others.items()}
        write_npz(output, {"X": X, "backbone": np.array(backbone), "revision": np.array(revision)} | vectors)
        if copied:
            notes += (f"Kept as labels, domains or identifiers, and never features: {listing(copied)}.",)
    else:
        with table_writer(output) as write:
            write(pa.table(others | dict(zip(features, X.T, strict=True))))
    return EmbeddedTable(backbone, revision, len(X), len(features), names, copied, notes)


def _portable(table: Table, name: str) -> pa.ChunkedArray:
    """Return a column as it is, unless it has decimal commas, which the output's points would contradict."""
    column = table.column(name)
    if table.decimal == "," and cells.matches(cells.as_text(column), r"\d,\d").any():
        try:
            return pa.chunked_array([pa.array(cells.numbers(table, name), from_pandas=True)])
        except ValueError:
            pass  # text that has a comma between digits
    return column
