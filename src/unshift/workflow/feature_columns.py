"""Settle which columns are features and which identify rows, from their kinds and the user's choices."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from unshift.encoding import cells
from unshift.encoding.cells import Kind, Use, is_id_name
from unshift.encoding.embedding import Embedding, pinned
from unshift.encoding.encoder import Encoder
from unshift.io.columns import Columns
from unshift.io.svmlight import SvmlightTable
from unshift.io.table import ReadOptions, Table, listing

_ROW_NAMES = re.compile(r"(image|name|file|filename|path)s?|ids")


@dataclass(frozen=True)
class ColumnChoices:
    """What the user says about the columns. Each field is the command-line option of the same name."""

    label: str | None = None
    ids: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    domain: str | None = None
    exact_labels: bool = False
    text: tuple[str, ...] = ()
    task: str | None = None
    group: str | None = None


def choose_columns(
    sources: Sequence[Table],
    labels: Sequence[np.ndarray] | None,
    target: Table,
    choices: ColumnChoices,
    options: ReadOptions,
    notes: list[str],
) -> Columns:
    """Return how to read the features, adding to `notes` what happens to each column."""
    first, tables = sources[0], [*sources, target]
    group = (choices.group,) if choices.group else ()
    for name in (*choices.ids, *choices.ignore, *group):
        next((table for table in tables if table.find(name)), first).require(name)
    learnt = (choices.label or "", *choices.features, *choices.categorical, *choices.text)
    if group and (own := first.find(group[0])) and own in map(first.find, learnt):
        raise ValueError(f"{own!r} is the --group, so it cannot also be the label or a feature.")
    if choices.text and first.matrix is not None:
        raise ValueError(f"--text names a column of a table, but {first.name} holds a matrix.")
    if options.backbone and not choices.text and all(table.matrix is None for table in tables):
        raise ValueError(
            f"--backbone embeds images or sentences. Name a column of sentences in {first.name} with --text, "
            "or leave --backbone out."
        )
    for name in choices.ids:
        target.require(name)
    if len({table.matrix is None for table in tables}) > 1:
        notes.append("A bare matrix has no column names, so columns were matched by their order.")

    def ids(recognised: Sequence[str], features: Sequence[str] = ()) -> tuple[str, ...]:
        found = {*target.find_all(name for name in recognised if not _is_unnamed(name)), *obvious_ids(target)}
        found -= set(target.find_all([*features, *choices.ignore, choices.label or ""]))
        found |= {*target.find_all(choices.ids), *target.find_all(group)}
        return tuple(name for name in target.names if name in found)

    if first.matrix is not None:
        backbone = reduce(pinned, (table.backbone for table in tables))
        return replace(_matrix_shape(tables), ids=ids([]), label=choices.label, backbone=backbone)

    given = filter(None, (choices.label, choices.domain, *choices.ids, *choices.ignore, *group))
    set_aside = {first.find(name) for name in given}
    names = [name for name in first.names if name not in set_aside]
    selected = [table.select(names) for table in tables]
    kinds = _settled_kinds(first, selected, labels, choices)
    encoder = Encoder.of_kinds(kinds, selected, options.backbone, options.device)
    if not encoder.width:
        raise ValueError(
            f"{first.name} has no columns to learn from. To learn from sentences, name their column with "
            f"--text. {first.describe_columns()}"
        )

    carried = ids([name for name, kind in kinds.items() if kind.use == "identifier"], encoder.used)
    notes += _describe(kinds, options.backbone or "TF-IDF")
    for table in tables[1:]:
        used = {
            *table.find_all([*first.names, *choices.ignore]),
            *map(table.find, (choices.domain or "", *group)),
            *carried,
        }
        if extra := [name for name in table.names if name not in used and not _is_unnamed(name)]:
            notes.append(f"{table.name}: not used, as {first.name} lacks them: {listing(extra)}.")
    backbone = next((text.backbone for text in encoder.texts if isinstance(text, Embedding)), None)
    return Columns.of(encoder, ids=carried, label=choices.label, backbone=backbone)


def obvious_ids(table: Table) -> list[str]:
    """Return the file's index, and the columns whose names alone mark them as identifiers."""
    named = (
        name
        for name in table.names
        if is_id_name(name) or (table.matrix is not None and _ROW_NAMES.fullmatch(name))
    )
    return [*table.index, *(name for name in named if not (_is_unnamed(name) and _is_counter(table, name)))]


def group_names(table: Table, name: str) -> np.ndarray:
    """Return the group of each row, from the column that the user named."""
    groups = cells.words(table.column(name := table.require(name)))
    if (empty := groups == "").any():
        raise ValueError(
            f"{table.where(int(empty.argmax()), name)}: the group is empty. Give a row that is related to no "
            "other a group of its own."
        )
    return groups


def identifiers(table: Table, names: Sequence[str]) -> dict[str, pa.ChunkedArray]:
    """Return those of the identifying columns that a table has, in its own spelling."""
    return {own: table.column(own) for own in table.find_all(names) if own is not None}


def _matrix_shape(tables: Sequence[Table]) -> Columns:
    """Return the width that the matrices share, and how the svmlight files among them number it."""
    numbered = [table for table in tables if isinstance(table, SvmlightTable)]
    if not numbered:
        return Columns(tables[0].matrix.shape[1])
    from_zero = [table for table in numbered if table.first_index == 0]
    first_index, reference = (0, from_zero[0].mentions) if from_zero else (1, numbered[0].mentions)
    for table in (table for table in numbered if table.first_index != 0):
        seems_from_one = table.first_index == 1 or len(table.mentions) == len(reference) + 1
        is_shifted = table.best_first_index(reference[first_index:]) not in (None, first_index)
        if is_shifted or (from_zero and seems_from_one):
            raise ValueError(
                "Some of the svmlight files count columns from 0 and some from 1. Save them alike."
            )
    end = max(len(table.mentions) for table in numbered)
    mentions = np.array([np.pad(table.mentions, (0, end - len(table.mentions))) for table in numbered])
    width = end - first_index if tables[0].numbered else tables[0].matrix.shape[1]
    return Columns(width, first_index=first_index, mentions=mentions[:, first_index:])


def _settled_kinds(
    first: Table, tables: Sequence[Table], labels: Sequence[np.ndarray] | None, choices: ColumnChoices
) -> dict[str, Kind]:
    """Return the kinds of the columns of `tables`, the last being the target. A doubtful one is an error."""
    told: dict[str, Use] = {first.require(name): "category" for name in choices.categorical}
    told |= {first.require(name): "text" for name in choices.text}
    features = {first.require(name) for name in choices.features}
    kinds = cells.kinds_of(tables[:-1], tables[-1:], told, features, labels)
    if doubtful := {name: kind.reason for name, kind in kinds.items() if kind.is_doubtful}:
        example = shlex.quote(next(iter(doubtful)))
        raise ValueError(
            f"{first.name}: it is unclear whether to learn from these columns.\n"
            + "".join(f"  {name!r} {reason}.\n" for name, reason in list(doubtful.items())[:20])
            + f"For each, pass --id {example} to copy it to the output, --ignore {example} to leave it out, "
            f"or --feature {example}, --categorical {example} or --text {example} to learn from it."
        )
    return kinds


def _is_unnamed(name: str) -> bool:
    return name.startswith(("Unnamed: ", "__index_level_", "__null_dask_index"))


def _is_counter(table: Table, name: str) -> bool:
    """Tell a saved index that only counts rows, or an empty column, neither of which is worth copying."""
    head = cells.as_text(table.column(name)[:100]).to_pylist()
    return not any(head) or any(head == [str(row + start) for row in range(len(head))] for start in (0, 1))


def _describe(kinds: dict[str, Kind], text_encoder: str) -> list[str]:
    groups = defaultdict(list)
    for name, kind in kinds.items():
        if kind.use == "category":
            groups["Encoded as categories"].append(name)
        elif kind.use == "text":
            groups[f"Encoded as text, by {text_encoder}"].append(name)
        elif kind.use == "identifier":
            groups[f"Not used as a feature ({kind.reason})"].append(name)
        elif kind.use == "nothing" and not _is_unnamed(name):
            groups[f"Left out ({kind.reason})"].append(name)
    return [f"{action}: {listing(names, 20)}." for action, names in groups.items()]
