"""Which of a user's files and rows are sources, and which are targets."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unshift.encoding.revisions import pinned
from unshift.encoding.words import word_key
from unshift.io import cells
from unshift.io.atomic import StrPath
from unshift.io.readers import locate, read_table
from unshift.io.table import ReadOptions, Request, Table, listing
from unshift.workflow.feature_columns import ColumnChoices


def input_paths(names: Sequence[StrPath | None]) -> list[Path]:
    """Return the files and folders among arguments, some of which may be column names or values."""
    paths = []
    for name in filter(None, names):
        with contextlib.suppress(ValueError):
            paths.append(locate(name)[0])
    return paths


def read_domains(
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
        filter(None, (choices.label, choices.domain, *choices.ids, *choices.categorical, *choices.text))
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


def label_column(table: Table, label: str | None) -> Table:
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


def source_ids(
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


def target_names(table: Table, domain: str | None, notes: list[str]) -> np.ndarray | None:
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
        labels = label_column(table, choices.label)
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
