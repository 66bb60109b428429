"""Settle which columns are features and which identify rows, from their roles and the user's choices."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from unshift.encoding.embedding import Embedding
from unshift.encoding.encoder import categories_of, vocabulary_of
from unshift.encoding.revisions import pinned
from unshift.encoding.words import positions_among
from unshift.io import cells
from unshift.io.columns import Columns, word_column
from unshift.io.svmlight import SvmlightTable
from unshift.io.table import ReadOptions, Table, is_id_name, listing
from unshift.workflow.roles import Role, find_roles

_ROW_NAMES = re.compile(r"(image|name|file|filename|path)s?|ids")
_PRECEDENCE = ("identifier", "doubtful", "number", "category", "empty")  # when sources disagree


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


def choose_columns(
    sources: Sequence[Table],
    labels: Sequence[np.ndarray],
    target: Table,
    choices: ColumnChoices,
    options: ReadOptions,
    notes: list[str],
) -> Columns:
    """Return how to read the features, adding to `notes` what happens to each column."""
    first, tables = sources[0], [*sources, target]
    for name in (*choices.ids, *choices.ignore):
        next((table for table in tables if table.find(name)), first).require(name)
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
        found |= set(target.find_all(choices.ids))
        return tuple(name for name in target.names if name in found)

    if first.matrix is not None:
        backbone = reduce(pinned, (table.backbone for table in tables))
        return replace(_matrix_shape(tables), ids=ids([]), label=choices.label, backbone=backbone)

    roles = _source_roles(sources, labels, choices)
    numeric = [name for name, role in roles.items() if role.use == "number"]
    categorical = []
    for name in (name for name, role in roles.items() if role.use == "category"):
        categories = categories_of([word_column(table, name, as_keys=True) for table in sources])
        if len(categories) < 2:
            roles[name] = Role("empty", "the same on every source row")
        elif (
            target.find(name)
            and (
                positions_among(cells.distinct_words(target.column(target.require(name)))[0], categories) < 0
            ).all()
        ):
            roles[name] = Role("empty", "no value in common between source and target")
        else:
            categorical.append((name, categories))
    texts = tuple(
        Embedding.of(name, options.backbone, options.device)
        if options.backbone
        else vocabulary_of(name, [word_column(table, name) for table in tables])
        for name, role in roles.items()
        if role.use == "text"
    )
    width = len(numeric) + sum(len(words) for _, words in categorical) + sum(text.width for text in texts)
    if not width:
        raise ValueError(
            f"{first.name} has no columns to learn from. To learn from sentences, name their column with "
            f"--text. {first.describe_columns()}"
        )

    features = [*numeric, *(name for name, _ in categorical), *(text.name for text in texts)]
    carried = ids([name for name, role in roles.items() if role.use == "identifier"], features)
    embedded_by = next((text.backbone for text in texts if isinstance(text, Embedding)), None)
    notes += _describe(roles, options.backbone or "TF-IDF")
    for table in tables[1:]:
        used = {*table.find_all([*first.names, *choices.ignore]), table.find(choices.domain or ""), *carried}
        if extra := [name for name in table.names if name not in used and not _is_unnamed(name)]:
            notes.append(f"{table.name}: not used, as {first.name} lacks them: {listing(extra)}.")
    order = tuple(filter(set(features).__contains__, first.names))
    return Columns(
        width,
        tuple(numeric),
        None,
        tuple(categorical),
        carried,
        choices.label,
        backbone=embedded_by,
        texts=texts,
        order=order,
    )


def obvious_ids(table: Table) -> list[str]:
    """Return the file's index, and the columns whose names alone mark them as identifiers."""
    named = (
        name
        for name in table.names
        if is_id_name(name) or (table.matrix is not None and _ROW_NAMES.fullmatch(name))
    )
    return [*table.index, *(name for name in named if not (_is_unnamed(name) and _is_counter(table, name)))]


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


def _source_roles(
    sources: Sequence[Table], labels: Sequence[np.ndarray], choices: ColumnChoices
) -> dict[str, Role]:
    first = sources[0]
    given = filter(None, (choices.label, choices.domain, *choices.ids, *choices.ignore))
    set_aside = {first.find(name) for name in given}
    categorical = {first.require(name) for name in choices.categorical} - set_aside
    text = {first.require(name) for name in choices.text} - set_aside
    trusted = {first.require(name) for name in choices.features}
    names = [name for name in first.names if name not in set_aside]

    roles_by_source: dict[str, list[Role]] = {name: [] for name in names}
    for table, own_labels in zip(sources, labels, strict=True):
        own = {
            own: name
            for name, own in zip(names, table.find_all(names), strict=True)
            if own and name not in categorical | text
        }
        own_trusted = {spelling for spelling, name in own.items() if name in trusted}
        for spelling, role in find_roles(table, list(own), own_labels, own_trusted).items():
            roles_by_source[own[spelling]].append(role)
    roles = {
        name: min(
            found,
            key=lambda role: _PRECEDENCE.index(role.use),
            default=Role("text" if name in text else "category"),
        )
        for name, found in roles_by_source.items()
    }
    if doubtful := {name: role.reason for name, role in roles.items() if role.use == "doubtful"}:
        example = shlex.quote(next(iter(doubtful)))
        raise ValueError(
            f"{first.name}: it is unclear whether to learn from these columns.\n"
            + "".join(f"  {name!r} {reason}.\n" for name, reason in list(doubtful.items())[:20])
            + f"For each, pass --id {example} to copy it to the output, --ignore {example} to leave it out, "
            f"or --feature {example}, --categorical {example} or --text {example} to learn from it."
        )
    return roles


def _is_unnamed(name: str) -> bool:
    return name.startswith(("Unnamed: ", "__index_level_", "__null_dask_index"))


def _is_counter(table: Table, name: str) -> bool:
    """Tell a saved index that only counts rows, or an empty column, neither of which is worth copying."""
    head = cells.as_text(table.column(name)[:100]).to_pylist()
    return not any(head) or any(head == [str(row + start) for row in range(len(head))] for start in (0, 1))


def _describe(roles: dict[str, Role], text_encoder: str) -> list[str]:
    groups = defaultdict(list)
    for name, role in roles.items():
        if role.use == "category":
            groups["Encoded as categories"].append(name)
        elif role.use == "text":
            groups[f"Encoded as text, by {text_encoder}"].append(name)
        elif role.use == "identifier":
            groups[f"Not used as a feature ({role.reason})"].append(name)
        elif role.use == "empty" and not _is_unnamed(name):
            groups[f"Left out ({role.reason or 'empty in the source'})"].append(name)
    return [f"{action}: {listing(names, 20)}." for action, names in groups.items()]
