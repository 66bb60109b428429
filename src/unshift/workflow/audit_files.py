"""What `sample`, `audit` and `adapt --target-labels` do with a file of predictions and its sheet."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from unshift.diagnostics.auditing import Audit, audit_classes
from unshift.diagnostics.quantity_audit import RegressionAudit, audit_values
from unshift.encoding import cells
from unshift.encoding.words import cell_key, possible_classes
from unshift.estimator.predictions import Predictions
from unshift.io.atomic import StrPath, check_outputs
from unshift.io.readers import locate, read_table
from unshift.io.table import ReadOptions, Request, Table, counted, name_key
from unshift.io.writers import GIVEN, PROBABILITY, check_format, prediction_table
from unshift.workflow.feature_columns import group_names
from unshift.workflow.file_task import FileTask
from unshift.workflow.sheets import Listing, read_sheet, write_sheet

_RESULTS = ("prediction", "confidence", "low", "high")
# Steps in one direction that show a file was sorted. Fewer would suspect short files that are so by chance.
_TOO_MANY_TO_SORT_BY_CHANCE = 12


def sample_file(
    predictions: StrPath, output: StrPath, n_rows: int = 100, seed: int = 0
) -> tuple[int, list[str]]:
    """Write a random sample of the predicted rows as a sheet to label. Return its length, and notes."""
    check_format(output, n_rows=n_rows)
    check_outputs([output], [locate(predictions)[0]])
    if os.path.lexists(output):
        raise ValueError(
            f"{output} exists, and may hold someone's labels. Choose another name, or delete it."
        )
    found, listing, notes = _read_predictions(predictions)
    # The start of one permutation, so that a longer sheet begins with the rows of a shorter one.
    drawn = np.random.default_rng(seed).permutation(np.flatnonzero(~found.is_given))[:n_rows]
    if not len(drawn):
        raise ValueError(f"The fit was given the label of every row of {listing.name}, so none is left.")
    if found.is_given.any():
        notes.append(f"Left out {counted(int(found.is_given.sum()), 'row')} whose label the fit was given.")
    if not listing.ids:
        notes.append(
            f"{listing.name} has no identifying column, so it must not be sorted, and rows are found by "
            "number: 1 is the target's first row of data. Pass --id to adapt or predict to copy a column."
        )
    write_sheet(output, listing, drawn)
    return len(drawn), notes


def audit_file(
    predictions: StrPath,
    sheet: StrPath,
    unknown_label: str | None = None,
    options: ReadOptions | None = None,
    group: str | None = None,
) -> tuple[Audit | RegressionAudit, list[str]]:
    """Return the audit of a file of predictions by a filled sheet, and notes.

    `options` are the sheet's, and `group` is one of the predictions' identifying columns.
    """
    found, listing, notes = _read_predictions(predictions, unknown_label)
    if found.classes is None and unknown_label is not None:
        raise ValueError(f"--unknown is for classes, and {listing.name} predicts a quantity.")
    groups = None if group is None else _groups(listing, group)
    classes = None if found.classes is None else found.classes.tolist()
    truth, more_notes = read_sheet(sheet, listing, classes, options)
    if classes is None:
        return audit_values(found, truth.astype(float), groups), [*notes, *more_notes]
    unknown_label = None if unknown_label is None else possible_classes(unknown_label, classes)[0]
    return audit_classes(found, truth, unknown_label, groups), [*notes, *more_notes]


def with_sheet(
    task: FileTask, sheet: StrPath, train_on_own_labels: bool = False, unknown_label: str | None = None
) -> tuple[FileTask, np.ndarray | None]:
    """Return the task with the labels to train on as `y_target`, and the target's own that are left to score.

    A label on the sheet that the source lacks is an error or, if that is given, becomes `unknown_label`.
    """
    labels, notes = _target_labels(task, sheet, unknown_label)
    on_sheet = ~pd.isna(labels)
    notes.append(
        f"Learnt from {counted(int(on_sheet.sum()), 'label')} in {sheet}; those rows are not scored."
    )
    own = np.full(len(labels), None) if task.y_target is None else task.y_target
    if overruled := int((on_sheet & ~pd.isna(own) & (own != labels)).sum()):
        notes.append(f"{sheet} overrules the target's own label on {counted(overruled, 'row')}.")
    left = None if train_on_own_labels or task.y_target is None else np.where(on_sheet, np.array(None), own)
    labels = np.where(on_sheet, labels, own) if train_on_own_labels else labels
    return replace(task, y_target=labels, notes=(*task.notes, *notes)), left


def _groups(listing: Listing, name: str) -> np.ndarray:
    table = Table.of(listing.name, listing.ids) if listing.ids else None
    if table is None or not table.find(name):
        raise ValueError(
            f"{listing.name} has no identifying column {name!r}. Pass --group to adapt, or --id to predict, "
            "to copy it there."
        )
    return pd.factorize(group_names(replace(table, rows=listing.numbers + 1), name))[0]


def _target_labels(task: FileTask, sheet: StrPath, unknown_label: str | None) -> tuple[np.ndarray, list[str]]:
    """Return a sheet's label for each row of `task.X_target`, None where it has none, and notes."""
    # The sheet was drawn from a table of predictions, so the target's rows are laid out as one.
    names = ("prediction", "low", "high") if task.is_quantity else ("prediction",)
    results = dict.fromkeys(names, np.zeros(task.target.shape[0]))
    blank = prediction_table(task.all_ids, task.has_values, results, task.unreadable)
    table = Table.of("the target", dict(zip(blank.column_names, blank.columns, strict=True)))
    listing = _listing(table, cells.words(table.column("prediction")) != "", None)
    if task.is_quantity:
        return read_sheet(sheet, listing, None)
    classes = np.unique(task.y_source).tolist()
    if unknown_label is None:
        return read_sheet(sheet, listing, classes, only_classes=True)
    labels, notes = read_sheet(sheet, listing, [*classes, unknown_label])
    known = {None, *classes}
    return np.array([label if label in known else unknown_label for label in labels], dtype=object), notes


def _read_predictions(
    name: StrPath, unknown_label: str | None = None
) -> tuple[Predictions, Listing, list[str]]:
    """Return the rows of a file that have a prediction, how a sheet finds them, and notes."""
    path, part = locate(name)
    whole = _read_results(path, part)
    prediction, _, low, high = whole.find_all(_RESULTS)
    assert prediction
    labels = cells.words(whole.column(prediction))
    if not (has_prediction := labels != "").any():
        raise ValueError(f"{whole.name} holds no predictions.")
    table, labels = whole.take(has_prediction), labels[has_prediction]
    given, notes = table.find(GIVEN), list(table.notes)
    is_given = cells.numbers(table, given) > 0 if given else np.zeros(len(table), dtype=bool)
    if lacking := int((~has_prediction).sum()):
        notes.append(f"{table.name}: left out {counted(lacking, 'row')} without a prediction.")

    def traced(results: list[str], name: str, numbers: np.ndarray) -> Listing:
        listing = _listing(whole, has_prediction, results)
        if not listing.ids and _is_sorted(numbers):
            raise ValueError(
                f"{table.name} is sorted by {name} and has no identifying column, so its rows cannot be "
                "traced to the target's. Use the file as it was written."
            )
        return listing

    if low and high and not _is_before(table, low, prediction):
        values, *ends = (cells.numbers(table, name) for name in (prediction, low, high))
        listing = traced([f"{value:.6g}" for value in values.tolist()], "prediction", values)
        return Predictions(values, is_given, intervals=np.column_stack(ends)), listing, notes
    confidence = _chances(table, table.require("confidence"))
    predicted, words = pd.factorize(labels, sort=True)
    keys = [*map(cell_key, words)]
    results = [
        f"{keys[i]} {value:.4f}" for i, value in zip(predicted.tolist(), confidence.tolist(), strict=True)
    ]
    listing = traced(results, "confidence", confidence)
    classes, probabilities = words.tolist(), None
    columns = {name[len(PROBABILITY) :]: name for name in table.names if _is_probability(name)}
    named = [possible_classes(word, columns) for word in classes]
    if all(len(own) == 1 for own in named):
        classes, probabilities = (
            list(columns),
            np.column_stack([_chances(table, name) for name in columns.values()]),
        )
        predicted, confidence = (
            np.array([classes.index(own[0]) for own in named])[predicted],
            probabilities.max(axis=1),
        )
    elif columns:
        notes.append(
            f"{table.name}: a predicted class has no probability column, so only confidence was used."
        )
    if unknown_label is not None and not possible_classes(unknown_label, classes):
        classes.append(unknown_label)
        probabilities = None if probabilities is None else np.pad(probabilities, ((0, 0), (0, 1)))
    names = np.array(classes, dtype=object)
    return Predictions(names[predicted], is_given, names, confidence, probabilities), listing, notes


def _read_results(path: Path, part: str | None) -> Table:
    table = None if path.is_dir() else read_table(Request(path, part, expected=_RESULTS))
    prediction, confidence, low, high = table.find_all(_RESULTS) if table else [None] * 4
    if not (table and prediction and (confidence or (low and high))):
        raise ValueError(
            f"{path} lacks the columns 'prediction' and 'confidence', or 'low' and 'high'. Give the file "
            "that unshift adapt or unshift predict wrote as --output."
        )
    return table


def _listing(table: Table, has_prediction: np.ndarray, results: list[str] | None) -> Listing:
    kept, prediction = table.take(has_prediction), table.require("prediction")
    before = table.names[: table.names.index(prediction)]
    ids = [
        name for name in before if name_key(name) not in ("confidence", GIVEN) and not _is_probability(name)
    ]
    # Without identifiers, a row that has no prediction is blank. Readers drop it, but it still counts.
    numbers = np.flatnonzero(has_prediction) + 1 if ids else kept.rows - (table.rows[0] > 1)
    return Listing(table.name, numbers, {name: kept.column(name) for name in ids}, results)


def _is_before(table: Table, name: str, other: str) -> bool:
    """Identifying columns come before the prediction, whatever they are called."""
    return table.names.index(name) < table.names.index(other)


def _is_probability(name: str) -> bool:
    return name.lower().startswith(PROBABILITY) and not name.endswith(" (input)")


def _chances(table: Table, name: str) -> np.ndarray:
    values = cells.numbers(table, name)
    if (bad := ~((values >= 0) & (values <= 1))).any():
        raise ValueError(f"{table.where(int(bad.argmax()), name)}: there should be a number from 0 to 1.")
    return values


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.sign(np.diff(values))
    return bool(abs(steps.sum()) == np.count_nonzero(steps) >= _TOO_MANY_TO_SORT_BY_CHANCE)
