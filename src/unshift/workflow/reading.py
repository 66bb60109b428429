"""From a user's files to the arrays that an estimator takes."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from unshift.core.backend import stack_rows
from unshift.encoding import Encoded
from unshift.encoding.embedding import Runtime
from unshift.encoding.missing import medians, spaced_positions
from unshift.io import cells
from unshift.io.atomic import StrPath
from unshift.io.columns import Columns, Repairs
from unshift.io.table import ReadOptions, Table, counted, listing
from unshift.workflow.domain_tables import label_column, read_domains, source_ids, target_names
from unshift.workflow.feature_columns import ColumnChoices, choose_columns, identifiers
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
    sources, target_table = read_domains(names, target, choices, options)
    notes = [note for table in (*sources, target_table) for note in table.notes]

    label_columns = [label_column(table, choices.label) for table in sources]
    # The labels of images are the names of their folders.
    regresses = is_quantity(label_columns, choices.task or ("classify" if sources[0].folder else None))
    labels = []
    for position, (table, own) in enumerate(zip(sources, label_columns, strict=True)):
        words = quantities(own, own.names[0]) if regresses else cells.words(own.column(own.names[0]))
        if not (labelled := ~np.isnan(words) if regresses else words != "").any():
            raise ValueError(f"{table.name} has no labelled rows.")
        if not labelled.all():
            notes.append(f"{table.name}: left out {counted(int((~labelled).sum()), 'row')} without a label.")
        if table.unreadable:
            notes.append(f"{table.name}: left out unreadable images: {listing(table.unreadable)}.")
        sources[position] = table.take(labelled)
        labels.append(words[labelled])
    label = sources[0].label or sources[0].find(choices.label or "")
    y_source = np.concatenate(labels)
    if regresses:
        labels = [np.zeros(len(own)) for own in labels]  # one class, for the checks of the columns
    else:
        notes += check_labels(sources, labels, label or "labels", choices)

    columns = choose_columns(sources, labels, target_table, replace(choices, label=label), options, notes)
    runtime = Runtime(options.device, verbose=options.verbose)
    source_repairs = [Repairs() for _ in sources]
    parts = [
        columns.with_gaps(table, own, runtime) for table, own in zip(sources, source_repairs, strict=True)
    ]
    columns = columns.with_ranges(parts)
    notes += [
        note for table, own in zip(sources, source_repairs, strict=True) for note in own.notes(table.name)
    ]
    X_source, source_medians = _filled_sources(parts, sources, columns, notes)
    target_gaps = columns.with_gaps(target_table, repairs := Repairs(), runtime)
    has_values = columns.has_values(target_gaps, target_table, repairs)
    if not has_values.any():
        raise ValueError(f"{target_table.name} has no values in the source's columns.")
    labelled_rows = target_table.take(has_values)
    target_gaps = target_gaps if has_values.all() else target_gaps[has_values]
    target_medians = _medians(target_gaps, target_table, columns, source_medians)
    X_target = columns.filled(target_gaps, target_medians, labelled_rows, repairs)
    notes += repairs.notes(target_table.name)
    is_table = all(table.matrix is None for table in (*sources, target_table))
    with_gaps = [Encoded(X, columns.encoder) for X in (stack_rows(parts), target_gaps) if is_table]
    target_domain = target_names(labelled_rows, choices.domain, notes)
    is_full = target_table.numbered and X_source.size > 0.5 * np.prod(X_source.shape)
    if is_full:  # a dense table that happens to be stored as svmlight
        X_source, X_target = (X.toarray() if scipy.sparse.issparse(X) else X for X in (X_source, X_target))
    folder = target_table.folder
    return FileTask(
        X_source,
        y_source,
        source_ids(sources, target_table, choices.domain, notes),
        X_target,
        known_labels(labelled_rows, label, None if regresses else np.unique(y_source).tolist()),
        identifiers(target_table, columns.ids),
        has_values,
        replace(columns, medians=target_medians, domain=None if target_domain is None else choices.domain),
        tuple(dict.fromkeys(notes)),
        [folder / name for name in target_table.column("image").to_pylist()] if folder else None,
        dict(target_table.unreadable),
        target_domain,
        (with_gaps[0], with_gaps[1]) if is_table else None,
    )


def _filled_sources(
    parts: list[Any], tables: Sequence[Table], columns: Columns, notes: list[str]
) -> tuple[Any, np.ndarray | None]:
    """Return the sources as one matrix, and its medians. A file's gaps take its own, which shift with it."""
    pooled = _medians(stack_rows(parts), tables[0], columns, None)
    filled = []
    for X, table in zip(parts, tables, strict=True):
        own = _medians(X, table, columns, pooled) if len(parts) > 1 else pooled
        filled.append(columns.filled(X, own, table, repairs := Repairs()))
        notes += repairs.notes(table.name)
    return stack_rows(filled), pooled


def _medians(X: Any, table: Table, columns: Columns, otherwise: np.ndarray | None) -> np.ndarray | None:
    if table.matrix is not None:
        return None
    return medians(X[spaced_positions(X.shape[0], columns.encoder)], len(columns.encoder.numeric), otherwise)
