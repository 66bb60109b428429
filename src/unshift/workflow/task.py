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

from unshift.auto.interface import Automatic
from unshift.auto.tables import encoded_domains
from unshift.core.backend import stack_rows
from unshift.diagnostics import diagnose
from unshift.diagnostics.columns import shifted_columns_of
from unshift.encoding import Encoded
from unshift.encoding.embedding import Runtime
from unshift.encoding.gaps import medians, spaced_positions
from unshift.encoding.revisions import pinned
from unshift.encoding.words import word_key
from unshift.estimator.regressor import COVERAGE, DomainRegressor
from unshift.io import cells
from unshift.io.atomic import StrPath
from unshift.io.columns import Columns, Repairs
from unshift.io.readers import locate, read_table
from unshift.io.table import ReadOptions, Request, Table, counted, listing
from unshift.io.writers import class_results, prediction_table, quantity_results
from unshift.workflow.labels import check_labels, is_quantity, known_labels, quantities
from unshift.workflow.plan import ColumnChoices, identifiers, plan_columns
from unshift.workflow.tallies import Predicted, interval_note


@dataclass(frozen=True, eq=False)
class Task:
    """A source and a target, ready to adapt. `notes` says what was done to which rows and columns."""

    X_source: Any
    y_source: np.ndarray
    source_domain: np.ndarray | None
    X_target: Any
    y_target: np.ndarray | None  # None where unknown, or NaN for a quantity
    all_ids: dict[str, pa.ChunkedArray]  # the target's identifying columns
    has_values: np.ndarray  # which of the target's rows are in X_target
    columns: Columns
    notes: tuple[str, ...]
    images: list[Path] | None
    unreadable: dict[str, str]  # target images that have no row
    target_domain: np.ndarray | None = None  # each row's, when there are several targets
    with_gaps: tuple[Encoded, Encoded] | None = None  # a table's X_source and X_target, before filling

    @property
    def is_quantity(self) -> bool:
        """Whether the labels are numbers to regress. Classes are text."""
        return self.y_source.dtype.kind == "f"

    @property
    def ids(self) -> dict[str, pa.ChunkedArray]:
        """The identifying columns of the rows in `X_target`."""
        return {name: column.filter(self.has_values) for name, column in self.all_ids.items()}

    def predictions(self, model: Any, probabilities: bool = False) -> pa.Table:
        """Return the table of predictions, given the model that `fit` returned."""
        given = getattr(model, "given_rows_", ())
        is_given = np.isin(np.arange(self.X_target.shape[0]), given) if len(given) else None
        if self.is_quantity:
            values, ids = model.target_predictions_, getattr(model, "target_ids_", None)
            results = quantity_results(values, model._intervals(values, COVERAGE, ids), is_given)
        else:
            results = class_results(model.classes_, model.target_proba_, probabilities, is_given)
        return prediction_table(self.all_ids, self.has_values, results, self.unreadable)

    def tally(self, model: Any, measured: Any) -> Predicted:
        """Return what the fitted model's predictions add up to."""
        result = Predicted(measured=measured, notes=list(self.notes), unreadable=dict(self.unreadable))
        if self.is_quantity:
            result.add_values(model.target_predictions_)
            result.notes += filter(None, [interval_note(model, getattr(model, "target_ids_", None))])
        else:
            result.add_classes(model.target_labels_, model.target_proba_.max(axis=1))
        return result

    def domains_for(self, model: Any) -> tuple[Any, Any]:
        """Return the source and the target as `model` takes them. The defaults deal with gaps themselves."""
        return (
            self.with_gaps
            if self.with_gaps and isinstance(model, Automatic)
            else (self.X_source, self.X_target)
        )

    def fit(self, model: Any, train_on_target_labels: bool = False) -> Any:
        """Adapt `model` to the task. The target's labels are withheld unless asked for."""
        if self.is_quantity != isinstance(model, DomainRegressor):
            kind, other = ("a quantity", "classify") if self.is_quantity else ("classes", "regress")
            raise ValueError(
                f"The labels were read as {kind}, which {type(model).__name__} cannot predict. Use "
                f"AutoAdapter{'Regressor' * self.is_quantity}, or pass ColumnChoices(task={other!r})."
            )
        known: dict[str, Any] = {}
        if train_on_target_labels:
            if self.y_target is None:
                raise ValueError(
                    "The target has no labels to train on"
                    + ("." if self.is_quantity else ": none is a class of the source.")
                )
            foreign = set() if self.is_quantity else set(self.y_target) - {None, *self.y_source.tolist()}
            if foreign and model.unknown_label is None:
                raise ValueError(
                    f"The target has labels that the source lacks: {listing(sorted(foreign))}. "
                    "Correct them, or pass --unknown with one label for all such rows."
                )
            known = {"y_target": self.y_target}
        if isinstance(model, Automatic):
            known["target_domain"] = self.target_domain
        source, target = self.domains_for(model)
        model.adapt(source, self.y_source, target, source_domain=self.source_domain, **known)
        if self.columns.feature_names and not isinstance(source, Encoded):
            model.feature_names_in_ = np.array(self.columns.feature_names, dtype=object)
        return model

    def diagnose(self, model: Any, y_target: np.ndarray | None = None) -> Any:
        """Return the diagnosis of the model that `fit` returned."""
        (source, target), names = self.domains_for(model), self.columns.feature_names or None
        found = diagnose(
            model,
            source,
            self.y_source,
            target,
            y_target=y_target,
            source_domain=self.source_domain,
            feature_names=names,
        )
        if self.with_gaps is None or isinstance(source, Encoded):
            return found
        # The model got the gaps filled in, which would pass for a shift.
        source, target = encoded_domains(*self.with_gaps)
        return replace(found, shifted_columns=shifted_columns_of(source, target, names))


def read_task(
    source: StrPath | Sequence[StrPath],
    target: StrPath | Sequence[str] | None = None,
    choices: ColumnChoices | None = None,
    options: ReadOptions | None = None,
) -> Task:
    """Read one or several sources and a target.

    With `choices.domain`, `target` may be one or several values of that column; left out, the targets are
    then the domains that have no labels. It may also be left out for a MATLAB or NPZ file that holds
    both domains.
    """
    choices, options = choices or ColumnChoices(), options or ReadOptions()
    names = [source] if isinstance(source, str | os.PathLike) else list(source)
    sources, target_table = _read_domains(names, target, choices, options)
    notes = [note for table in (*sources, target_table) for note in table.notes]

    label_columns = [_label_column(table, choices.label) for table in sources]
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

    columns = plan_columns(sources, labels, target_table, replace(choices, label=label), options, notes)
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
    target_domain = _target_domain(labelled_rows, choices.domain, notes)
    is_full = target_table.numbered and X_source.size > 0.5 * np.prod(X_source.shape)
    if is_full:  # a dense table that happens to be stored as svmlight
        X_source, X_target = (X.toarray() if scipy.sparse.issparse(X) else X for X in (X_source, X_target))
    folder = target_table.folder
    return Task(
        X_source,
        y_source,
        _source_domain(sources, target_table, choices.domain, notes),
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


def _source_domain(
    sources: Sequence[Table], target: Table, domain: str | None, notes: list[str]
) -> np.ndarray | None:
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


def _target_domain(table: Table, domain: str | None, notes: list[str]) -> np.ndarray | None:
    name = domain and table.find(domain)
    if not name or len(set(cells.distinct_words(table.column(name))[0])) < 2:
        return None
    domains = _domains(table, name)
    if len(values := np.unique(domains)) < 2:
        return None
    notes.append(f"Target domains in {domain!r}: {listing(values)}.")
    return domains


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
