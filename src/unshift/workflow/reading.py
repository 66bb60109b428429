"""From a user's files to a task: which rows are sources and which are targets, and their matrices."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshift.core.backend import dense, stack_rows
from unshift.encoding import cells
from unshift.encoding.embedding import Runtime, pinned
from unshift.encoding.encoder import Repairs
from unshift.encoding.missing import medians, spaced_positions
from unshift.encoding.words import word_key
from unshift.io.atomic import StrPath
from unshift.io.columns import Columns, note_on_empty_rows
from unshift.io.readers import locate, read_table
from unshift.io.table import ReadOptions, Request, Table, counted, listing
from unshift.workflow.feature_columns import ColumnChoices, choose_columns, group_names, identifiers
from unshift.workflow.file_task import FileTask
from unshift.workflow.labels import check_labels, is_quantity, known_labels, quantities


def read_task(
    source: StrPath | Sequence[StrPath],
    target: StrPath | Sequence[str] | None = None,
    choices: ColumnChoices | None = None,
    options: ReadOptions | None = None,
) -> FileTask:
    """Read one or several sources and a target.

    With `choices.domain`, `target` may be one or several values of that column; left out, the targets are
    then the domains that have no labels. It may also be left out for a MATLAB or NPZ file that holds
    both domains.
    """
    choices, options = choices or ColumnChoices(), options or ReadOptions()
    names = [source] if isinstance(source, str | os.PathLike) else list(source)
    sources, target_table = _read_domains(names, target, choices, options)
    notes = [note for table in (*sources, target_table) for note in table.notes]

    sources, labels, regresses = _labelled(sources, choices, notes)
    label = sources[0].label or sources[0].find(choices.label or "")
    y_source = np.concatenate(labels)
    if not regresses:
        notes += check_labels(sources, labels, label or "labels", choices)

    classes, choices = None if regresses else labels, replace(choices, label=label)
    columns = choose_columns(sources, classes, target_table, choices, options, notes)
    runtime, parts = Runtime(options.device, verbose=options.verbose), []
    for table in sources:
        parts.append(columns.read(table, repairs := Repairs(), runtime)[0])
        notes += repairs.notes(table.name)
    X_source, n_numeric = stack_rows(parts), len(columns.numeric)
    if n_numeric:
        columns = replace(columns, ranges=cells.ranges_of(dense(X_source[:, :n_numeric])))
    X_target, has_values = columns.read(target_table, repairs := Repairs(), runtime)
    if not has_values.any():
        raise ValueError(f"{target_table.name} has no values in the source's columns.")
    notes += note_on_empty_rows(target_table.name, target_table.rows[~has_values].tolist())
    notes += repairs.notes(target_table.name)
    labelled_rows = target_table.take(has_values)
    X_target = X_target if has_values.all() else X_target[has_values]
    target_domain = _target_names(labelled_rows, choices.domain, notes)
    if target_table.numbered and X_source.size > 0.5 * np.prod(X_source.shape):
        X_source, X_target = dense(X_source), dense(X_target)  # a dense table that is stored as svmlight

    # Each file's missing values take its own medians, which shift with it.
    pooled = _medians(X_source, sources[0], columns, None)
    source_medians = tuple(
        (len(table), _medians(X, table, columns, pooled) if len(parts) > 1 else pooled)
        for X, table in zip(parts, sources, strict=True)
    )
    target_medians = _medians(X_target, target_table, columns, pooled)
    folder = target_table.folder
    return FileTask(
        X_source,
        y_source,
        _source_ids(sources, target_table, choices.domain, notes),
        X_target,
        known_labels(labelled_rows, label, None if regresses else np.unique(y_source).tolist()),
        identifiers(target_table, columns.ids),
        has_values,
        replace(columns, medians=target_medians, domain=None if target_domain is None else choices.domain),
        tuple(dict.fromkeys(notes)),
        [folder / name for name in target_table.column("image").to_pylist()] if folder else None,
        dict(target_table.unreadable),
        target_domain,
        source_medians,
        _groups(sources, choices.group),
        _groups([labelled_rows], choices.group),
    )


def input_paths(names: Sequence[StrPath | None]) -> list[Path]:
    """Return the files and folders among arguments, some of which may be column names or values."""
    paths = []
    for name in filter(None, names):
        with contextlib.suppress(ValueError):
            paths.append(locate(name)[0])
    return paths


def _read_domains(
    names: Sequence[StrPath], target: Any, choices: ColumnChoices, options: ReadOptions
) -> tuple[list[Table], Table]:
    """Return a table for each source, and one for the target."""
    located = [locate(name) for name in names]
    values = [] if target is None else [target] if isinstance(target, str | os.PathLike) else list(target)
    target = values[0] if values else None
    target_is_value = bool(choices.domain) and not input_paths(values)
    if len(values) > 1 and not target_is_value:
        raise ValueError("Give the targets in one file, with --domain and the column that tells them apart.")
    target_place = located[0] if target is None or target_is_value else locate(target)
    named = tuple(
        filter(
            None,
            (choices.label, choices.domain, choices.group, *choices.ids, *choices.categorical, *choices.text),
        )
    )
    sources = []
    for path, part in located:
        sources.append(read_table(Request(path, part, options, True, choices.label, named, verbatim=named)))
        options = replace(options, backbone=pinned(options.backbone, sources[-1].backbone))
    first = sources[0]

    if choices.domain and len(sources) == 1 and target_place == located[0]:
        is_target = _target_rows(first, [*map(str, values)] if target_is_value else [], choices)
        source = replace(first.take(~is_target), name=f"{first.name} (source rows)")
        return [source], replace(first.take(is_target), name=f"{first.name} (target rows)")
    if target_is_value:
        raise ValueError(f"There is no file or folder {target}.")
    width = None if first.matrix is None else first.matrix.shape[1]
    one_file = "Give a source and a target, or one file and --domain with the column that tells them apart."
    if target is None and first.matrix is None:
        raise ValueError(one_file)
    # In a file that holds both domains, the variable named as the labels is the source's alone.
    label = None if first.variable and target_place[0] == located[0][0] else first.label or choices.label
    target_table = read_table(
        Request(*target_place, options, False, label, first.names, width, verbatim=named)
    )
    if target is None and first.variable == target_table.variable:
        raise ValueError(one_file)
    return sources, target_table


def _labelled(
    sources: Sequence[Table], choices: ColumnChoices, notes: list[str]
) -> tuple[list[Table], list[np.ndarray], bool]:
    """Return each source's labelled rows, their labels, and whether those are a quantity."""
    columns = [_label_column(table, choices.label) for table in sources]
    # The labels of images are the names of their folders.
    regresses = is_quantity(columns, choices.task or ("classify" if sources[0].folder else None))
    tables, labels = [], []
    for table, own in zip(sources, columns, strict=True):
        found = quantities(own, own.names[0]) if regresses else cells.words(own.column(own.names[0]))
        if not (labelled := ~np.isnan(found) if regresses else found != "").any():
            raise ValueError(f"{table.name} has no labelled rows.")
        if not labelled.all():
            notes.append(f"{table.name}: left out {counted(int((~labelled).sum()), 'row')} without a label.")
        if table.unreadable:
            notes.append(f"{table.name}: left out unreadable images: {listing(table.unreadable)}.")
        tables.append(table.take(labelled))
        labels.append(found[labelled])
    return tables, labels, regresses


def _label_column(table: Table, label: str | None) -> Table:
    """Return a table of a source's labels alone."""
    if table.label:
        return replace(table, names=(table.label,))
    if label and not table.find(label) and Path(label).is_file():
        from unshift.io.arrays import read_labels

        labels = read_labels(Path(label))
        if labels.shape != (len(table),):
            raise ValueError(
                f"{label} has {labels.size:,} labels for the {len(table):,} rows of {table.name}."
            )
        return Table.of(label, {"labels": labels.tolist()})
    if table.matrix is not None and not table.names:
        raise ValueError(f"{table.name} holds no labels. Give a file of them, as in --label labels.npy.")
    if not label:
        raise ValueError(f"Name the labels of {table.name} with --label. {table.describe_columns()}")
    return replace(table, names=(table.require(label),))


def _source_ids(
    sources: Sequence[Table], target: Table, domain: str | None, notes: list[str]
) -> np.ndarray | None:
    """Return the id of each source row's domain, from 1, or None if there is only one."""
    if domain and target.find(domain) and not any(table.find(domain) for table in sources):
        domain = None
    if domain:
        keys = np.concatenate([cells.words(table.column(table.require(domain))) for table in sources])
    else:
        keys = np.repeat(np.arange(len(sources)), [len(table) for table in sources])
    values, ids = np.unique(keys, return_inverse=True)
    if domain:
        notes.append(f"Source domains in {domain!r}: {listing(values)}.")
    return ids + 1 if len(values) > 1 else None


def _groups(tables: Sequence[Table], name: str | None) -> np.ndarray | None:
    """Number the rows' groups, or return None if no table has them. A name is one group in all the tables."""
    if not name or not any(table.find(name) for table in tables):
        return None
    names = np.concatenate(
        [group_names(table, name) if table.find(name) else np.full(len(table), None) for table in tables]
    )
    numbers = pd.factorize(names, sort=True)[0]
    return np.where(numbers < 0, len(numbers) + np.arange(len(numbers)), numbers)


def _target_names(table: Table, domain: str | None, notes: list[str]) -> np.ndarray | None:
    """Return the name of each target row's domain, or None if there is only one."""
    name = domain and table.find(domain)
    if not name or len(set(cells.distinct_words(table.column(name))[0])) < 2:
        return None
    domains = _domains(table, name)
    if len(values := np.unique(domains)) < 2:
        return None
    notes.append(f"Target domains in {domain!r}: {listing(values)}.")
    return domains


def _target_rows(table: Table, wanted: list[str], choices: ColumnChoices) -> np.ndarray:
    name = table.require(choices.domain or "")
    domains = _domains(table, name)
    values, keys = np.unique(domains).tolist(), set(map(word_key, wanted))
    if wanted:
        is_target = np.isin(domains, [own for own in values if word_key(own) in keys])
    else:
        labels = _label_column(table, choices.label)
        is_target = ~np.isin(domains, domains[cells.words(labels.column(labels.names[0])) != ""])
    absent = [value for value in wanted if word_key(value) not in map(word_key, values)]
    if absent or is_target.all() or not is_target.any():
        problem = "no source is left" if wanted else "no target was given"
        raise ValueError(
            f"The column {name!r} of {table.name} has the domains {listing(values)}, and "
            f"{f'{absent[0]!r} is not a file' if absent else problem}. Put "
            f"the target domain after the file, as in: unshift adapt {table.name} {values[-1]} --domain ..."
        )
    return is_target


def _domains(table: Table, name: str) -> np.ndarray:
    domains = cells.words(table.column(name))
    if (empty := domains == "").any():
        raise ValueError(f"{table.where(int(empty.argmax()), name)}: the domain is empty. Fill it in.")
    return domains


def _medians(X: Any, table: Table, columns: Columns, otherwise: np.ndarray | None) -> np.ndarray | None:
    if table.matrix is not None:
        return None
    encoder = columns.encoder_for(table)
    return medians(X[spaced_positions(X.shape[0], encoder)], len(encoder.numeric), otherwise)
