"""Label a file with a saved model, a block of rows at a time."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import is_regressor
from tqdm.auto import tqdm

from unshift.auto.estimators import ids_of_targets
from unshift.diagnostics.drift import DriftMonitor
from unshift.diagnostics.measured import Measured
from unshift.diagnostics.quantity_audit import MeasuredErrors
from unshift.encoding import cells
from unshift.encoding.embedding import Embedding, Runtime, pinned
from unshift.encoding.encoder import Repairs
from unshift.estimator.labels import as_known_or_unknown
from unshift.estimator.predictions import Predictions
from unshift.io.atomic import StrPath, check_outputs
from unshift.io.columns import Columns, note_on_empty_rows
from unshift.io.readers import is_image_folder, locate, read_blocks
from unshift.io.table import ReadOptions, Request, Table, listing
from unshift.io.writers import check_format, feature_tables, prediction_table, result_columns, table_writer
from unshift.model.predictors import are_certain
from unshift.model.steps import ANY_TARGET
from unshift.persistence.models import SavedModel, load_saved
from unshift.workflow.feature_columns import identifiers, obvious_ids
from unshift.workflow.labels import known_labels
from unshift.workflow.tallies import Predicted, check_no_probabilities


@config_context(transform_output="default")
def predict_file(
    model: SavedModel | StrPath,
    data: StrPath,
    output: StrPath,
    *,
    features_out: StrPath | None = None,
    ids: Sequence[str] = (),
    probabilities: bool = False,
    options: ReadOptions | None = None,
) -> Predicted:
    """Write the predictions for `data` to `output`. `ids` names more columns to copy there."""
    path, part = locate(data)
    check_outputs([output, features_out], [path] if isinstance(model, SavedModel) else [path, model])
    check_format(output)
    check_format(features_out)
    saved = model if isinstance(model, SavedModel) else load_saved(model)
    estimator, columns = saved.estimator, saved.columns or _bare_columns(saved.estimator)
    options = options or ReadOptions()
    is_images = is_image_folder(path)
    if is_images and (columns.texts or not (columns.backbone or options.backbone)):
        raise ValueError(f"{path} is a folder, but this model was not adapted on images.")
    if options.backbone and columns.names and not is_images:
        columns = _with_backbone(columns, options.backbone, options.device)
    options = replace(options, backbone=pinned(options.backbone, columns.backbone))
    request = Request(
        path, part, options, False, columns.label, tuple(columns.names), columns.width, stream=True
    )

    result, repairs, empty_rows = Predicted(), Repairs(), []
    monitor = DriftMonitor(saved.reference) if saved.reference else None
    check_no_probabilities(probabilities and is_regressor(estimator))
    fitted, scored = estimator.predictions(), []
    with ExitStack() as stack:
        write = stack.enter_context(table_writer(output))
        write_features = stack.enter_context(table_writer(features_out)) if features_out else None
        bar = stack.enter_context(tqdm(desc="Predicting", unit=" rows", disable=not options.verbose, delay=1))
        for index, block in enumerate(read_blocks(request)):
            if index == 0:
                columns = _with_ids(columns, block, ids, result.notes)
                result.unreadable = dict(block.unreadable)
            X, has_values = columns.read(block, repairs, Runtime(options.device, verbose=options.verbose))
            empty_rows += block.rows[~has_values].tolist()
            table, X = block.take(has_values), X if has_values.all() else X[has_values]
            if not getattr(estimator, "encoder_", None):  # with one, a model fills missing values itself
                X = columns.filled(X, table)
            own = _own_targets(estimator, table, columns.domain, result.notes)
            found = _predictions(estimator, X, own) if len(table) else fitted.at(np.arange(0))
            result.add(found)
            scored += _scored(found, table, columns.label, getattr(estimator, "unknown_label", None))
            results = result_columns(found, probabilities, fitted.is_given.any())
            unreadable = result.unreadable if index == 0 else {}
            write(prediction_table(identifiers(block, columns.ids), has_values, results, unreadable))
            bar.update(len(block))
            if not len(table):
                continue
            if write_features:
                for features in feature_tables(estimator.transform(X, own), identifiers(table, columns.ids)):
                    write_features(features)
            if monitor:
                monitor.update(columns.filled(X, table))
        if not result.rows:
            raise ValueError(f"{path} has no values in the model's columns.")
    if scored:
        truths, parts = zip(*scored, strict=True)
        measure = MeasuredErrors.of if fitted.classes is None else Measured.of
        result.measured = measure(np.concatenate(truths), Predictions.joined(parts))
    result.notes = [*dict.fromkeys(result.notes), *note_on_empty_rows(block.name, empty_rows)]
    result.notes += repairs.notes(block.name)
    result.drift = monitor.result() if monitor else None
    return result


def _predictions(estimator: Any, X: Any, ids: np.ndarray | None) -> Predictions:
    found = estimator.predictions(X, ids)
    if found.classes is None:
        return found
    # In a table of a few categories, many rows are copies of a given one, and do not keep its label.
    return replace(found, is_given=found.is_given & are_certain(found.probabilities))


def _scored(
    found: Predictions, table: Table, label: str | None, unknown_label: Any
) -> list[tuple[np.ndarray, Predictions]]:
    """Return a block's true labels with its predictions, if it came with any."""
    truth = known_labels(table, label, None if found.classes is None else found.classes.tolist())
    if truth is None or found.classes is None:
        return [] if truth is None else [(truth, found)]
    # Only the AUC of two classes needs the probabilities.
    kept = found if len(found.classes) == 2 else replace(found, probabilities=None)
    return [(as_known_or_unknown(truth, found.classes, unknown_label), kept)]


def _bare_columns(estimator: Any) -> Columns:
    """Return the columns of a model that was saved from Python."""
    names, encoder = tuple(getattr(estimator, "feature_names_in_", ())), getattr(estimator, "encoder_", None)
    return Columns.of(encoder) if encoder and names else Columns(estimator.n_features_in_, names)


def _with_backbone(columns: Columns, backbone: str, device: str | None) -> Columns:
    """Return the columns of a table, with the backbone of their sentences taken from another place."""
    if not any(isinstance(text, Embedding) for text in columns.texts):
        raise ValueError("This model embeds no images or sentences, so leave --backbone out.")
    texts = (
        text.moved_to(backbone, device) if isinstance(text, Embedding) else text for text in columns.texts
    )
    return replace(columns, texts=tuple(texts))


def _own_targets(estimator: Any, table: Table, domain: str | None, notes: list[str]) -> np.ndarray | None:
    """Return the ids that send each row to its own target's model, if there are several."""
    targets = getattr(estimator, "target_domains_", None)
    if not targets:
        return None
    name = domain and table.find(domain)
    ids = ids_of_targets(cells.words(table.column(name)) if name else np.full(len(table), ""), targets)
    if (ids == ANY_TARGET).any():
        notes.append(
            f"Rows that are from none of the targets {listing(targets.values())} were labelled by the fit "
            "to all of them together."
        )
    return ids


def _with_ids(columns: Columns, table: Table, given: Sequence[str], notes: list[str]) -> Columns:
    notes += table.notes
    if (table.matrix is None) != bool(columns.names):
        notes.append("A bare matrix has no column names, so columns were matched by their order.")
    if absent := [name for name in columns.ids if table.find(name) is None]:
        notes.append(f"{table.name} lacks the identifying columns {listing(absent)}.")
    features = set(table.find_all(columns.names))
    wanted = {*table.find_all(columns.ids), *map(table.require, given), *(set(obvious_ids(table)) - features)}
    return replace(columns, ids=tuple(name for name in table.names if name in wanted))
