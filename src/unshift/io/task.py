"""From a user's files to the arrays that an estimator takes."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from unshift.io import cells
from unshift.io.atomic import StrPath
from unshift.io.columns import Columns, Repairs, column_medians
from unshift.io.labels import check_labels, known_labels
from unshift.io.plan import ColumnChoices, identifiers, plan_columns
from unshift.io.readers import locate, read_table
from unshift.io.table import ReadOptions, Request, Table, counted, listing
from unshift.io.writers import prediction_table


@dataclass(frozen=True, eq=False)
class Task:
    """A source and a target, ready to adapt. `notes` says what was done to which rows and columns."""

    X_source: Any
    y_source: np.ndarray
    source_domain: np.ndarray | None
    X_target: Any
    y_target: np.ndarray | None  # None where unknown
    all_ids: dict[str, pa.ChunkedArray]  # the target's identifying columns
    has_values: np.ndarray  # which of the target's rows are in X_target
    columns: Columns
    notes: tuple[str, ...]
    images: list[Path] | None
    unreadable: dict[str, str]  # target images that have no row

    @property
    def ids(self) -> dict[str, pa.ChunkedArray]:
        """The identifying columns of the rows in `X_target`."""
        return {name: column.filter(self.has_values) for name, column in self.all_ids.items()}

    def predictions(self, model: Any) -> pa.Table:
        """Return the table of predictions, given the model that `fit` returned."""
        return prediction_table(
            self.all_ids, self.has_values, model.classes_, model.target_proba_, self.unreadable
        )

    def fit(self, model: Any, train_on_target_labels: bool = False) -> Any:
        """Adapt `model` to the task. The target's labels are withheld unless asked for."""
        known = {}
        if train_on_target_labels:
            if self.y_target is None:
                raise ValueError("The target has no labels to train on: none is a class of the source.")
            if foreign := set(self.y_target) - {None, *self.y_source.tolist()}:
                raise ValueError(f"The target has labels that the source lacks: {listing(sorted(foreign))}.")
            known = {"y_target": self.y_target}
        model.adapt(self.X_source, self.y_source, self.X_target, source_domain=self.source_domain, **known)
        if self.columns.feature_names:
            model.feature_names_in_ = np.array(self.columns.feature_names, dtype=object)
        return model


def read_task(
    source: StrPath | Sequence[StrPath],
    target: StrPath | None = None,
    choices: ColumnChoices | None = None,
    options: ReadOptions | None = None,
) -> Task:
    """Read one or several sources and a target.

    With `choices.domain`, `target` may be a value of that column; left out, the target is then the domains
    that have no labels. It may also be left out for a MATLAB or NPZ file that holds both domains.
    """
    choices, options = choices or ColumnChoices(), options or ReadOptions()
    names = [source] if isinstance(source, str | os.PathLike) else list(source)
    sources, target_table = _read_domains(names, target, choices, options)
    notes = [note for table in (*sources, target_table) for note in table.notes]

    labels = []
    for position, table in enumerate(sources):
        words = _source_labels(table, choices.label)
        if not (labelled := words != "").any():
            raise ValueError(f"{table.name} has no labelled rows.")
        if not labelled.all():
            notes.append(f"{table.name}: left out {counted(int((~labelled).sum()), 'row')} without a label.")
        if table.unreadable:
            notes.append(f"{table.name}: left out unreadable images: {listing(table.unreadable)}.")
        sources[position] = table.take(labelled)
        labels.append(words[labelled])
    label = sources[0].label or sources[0].find(choices.label or "")
    check_labels(sources, labels, label or "labels", choices.exact_labels or sources[0].backbone is not None)
    y_source = np.concatenate(labels)

    columns = plan_columns(sources, labels, target_table, replace(choices, label=label), notes)
    X_source = _stack([_features(table, columns, notes, is_target=False)[0] for table in sources])
    X_target, medians, has_values = _features(target_table, columns, notes, is_target=True)
    is_full = target_table.numbered and X_source.size > 0.5 * np.prod(X_source.shape)
    if is_full:  # a dense table that happens to be stored as svmlight
        X_source, X_target = (X.toarray() if scipy.sparse.issparse(X) else X for X in (X_source, X_target))
    folder = target_table.folder
    return Task(
        X_source,
        y_source,
        _source_domain(sources, choices.domain, notes),
        X_target,
        known_labels(target_table.take(has_values), label, np.unique(y_source).tolist()),
        identifiers(target_table, columns.ids),
        has_values,
        replace(columns, medians=medians),
        tuple(dict.fromkeys(notes)),
        [folder / name for name in target_table.column("image").to_pylist()] if folder else None,
        dict(target_table.unreadable),
    )


def input_paths(names: Sequence[StrPath | None]) -> list[Path]:
    """Return the files and folders among arguments, some of which may be column names or values."""
    paths = []
    for name in filter(None, names):
        with contextlib.suppress(ValueError):
            paths.append(locate(name)[0])
    return paths


def _read_domains(
    names: Sequence[StrPath], target: StrPath | None, choices: ColumnChoices, options: ReadOptions
) -> tuple[list[Table], Table]:
    located = [locate(name) for name in names]
    target_is_value = bool(choices.domain) and (target is None or not input_paths([target]))
    target_place = located[0] if target is None or target_is_value else locate(target)
    named = tuple(filter(None, (choices.label, choices.domain, *choices.ids, *choices.categorical)))
    sources = []
    for path, part in located:
        sources.append(read_table(Request(path, part, options, True, choices.label, named, named)))
        options = replace(options, backbone=options.backbone or sources[0].backbone)
    first = sources[0]

    if choices.domain and len(sources) == 1 and target_place == located[0]:
        is_target = _target_rows(first, str(target) if target_is_value and target else None, choices)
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
    target_table = read_table(Request(*target_place, options, False, label, first.names, named, width))
    if target is None and first.variable == target_table.variable:
        raise ValueError(one_file)
    return sources, target_table


def _target_rows(table: Table, value: str | None, choices: ColumnChoices) -> np.ndarray:
    name = table.require(choices.domain or "")
    domains = cells.words(table.column(name))
    if (empty := domains == "").any():
        raise ValueError(f"{table.where(int(empty.argmax()), name)}: the domain is empty. Fill it in.")
    values = np.unique(domains).tolist()
    if value is None:
        is_target = ~np.isin(domains, domains[_source_labels(table, choices.label) != ""])
    else:
        is_target = np.isin(domains, [own for own in values if cells.word_key(own) == cells.word_key(value)])
    if is_target.all() or not is_target.any():
        problem = f"{value!r} is not a file" if value else "no target was given"
        raise ValueError(
            f"The column {name!r} of {table.name} has the domains {listing(values)}, and {problem}. Put "
            f"the target domain after the file, as in: unshift adapt {table.name} {values[-1]} --domain ..."
        )
    return is_target


def _source_labels(table: Table, label: str | None) -> np.ndarray:
    if table.label:
        return cells.words(table.column(table.label))
    if label and table.matrix is not None and Path(label).is_file():
        from unshift.io.arrays import read_labels

        labels = read_labels(Path(label))
        if labels.shape != (len(table),):
            raise ValueError(
                f"{label} has {labels.size:,} labels for the {len(table):,} rows of {table.name}."
            )
        return cells.words(pa.chunked_array([labels.tolist()]))
    if table.matrix is not None and not table.names:
        raise ValueError(f"{table.name} holds no labels. Give a file of them, as in --label labels.npy.")
    if not label:
        raise ValueError(f"Name the labels of {table.name} with --label. {table.describe_columns()}")
    return cells.words(table.column(table.require(label)))


def _source_domain(sources: Sequence[Table], domain: str | None, notes: list[str]) -> np.ndarray | None:
    if domain:
        keys = np.concatenate([cells.words(table.column(table.require(domain))) for table in sources])
    else:
        keys = np.repeat(np.arange(len(sources)), [len(table) for table in sources])
    values, ids = np.unique(keys, return_inverse=True)
    if domain:
        notes.append(f"Source domains in {domain!r}: {listing(values)}.")
    return ids + 1 if len(values) > 1 else None


def _features(
    table: Table, columns: Columns, notes: list[str], is_target: bool
) -> tuple[Any, np.ndarray | None, np.ndarray]:
    """Return features, medians and the rows kept. A file's gaps take its own medians, which shift with it."""
    repairs = Repairs()
    X = columns.with_gaps(table, repairs)
    kept = columns.has_values(X, table, repairs) if is_target else np.ones(len(table), dtype=bool)
    if table.matrix is not None:
        return X, None, kept
    medians = column_medians(X)
    if (empty := np.flatnonzero(np.isnan(medians))).size:
        names = listing(columns.numeric[position] if columns.numeric else position + 1 for position in empty)
        raise ValueError(f"{table.name} has no values in {names}. Leave such a column out with --ignore.")
    X = columns.fill(X if kept.all() else X[kept], medians, table.take(kept), repairs)
    notes += repairs.notes(table.name)
    return X, medians, kept


def _stack(matrices: list[Any]) -> Any:
    if len(matrices) == 1:
        return matrices[0]
    if any(map(scipy.sparse.issparse, matrices)):
        return scipy.sparse.vstack([scipy.sparse.csr_array(X) for X in matrices], format="csr")
    return np.concatenate(matrices)
