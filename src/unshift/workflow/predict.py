"""Label a file with a saved model, a block of rows at a time."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import is_regressor
from tqdm.auto import tqdm

from unshift.auto.targets import ids_of_targets
from unshift.diagnostics.drift import DriftMonitor
from unshift.encoding import cells
from unshift.encoding.embedding import Embedding, Runtime, pinned
from unshift.encoding.encoder import Repairs
from unshift.io.atomic import StrPath, check_outputs
from unshift.io.columns import Columns, note_on_empty_rows
from unshift.io.readers import is_image_folder, locate, read_blocks
from unshift.io.table import ReadOptions, Request, Table, listing
from unshift.io.writers import check_format, feature_tables, prediction_table, table_writer
from unshift.model.steps import ANY_TARGET
from unshift.persistence.models import SavedModel, load_saved
from unshift.workflow.feature_columns import identifiers, obvious_ids
from unshift.workflow.tallies import ClassTally, Predicted, QuantityTally, check_no_probabilities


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
    tally: ClassTally | QuantityTally = ClassTally(estimator, result, columns.label, probabilities)
    if is_regressor(estimator):
        check_no_probabilities(probabilities)
        tally = QuantityTally(estimator, result, columns.label)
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
            results, unreadable = tally.results(X, table, own), result.unreadable if index == 0 else {}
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
    result.notes = [*dict.fromkeys(result.notes), *note_on_empty_rows(block.name, empty_rows)]
    result.notes += repairs.notes(block.name)
    result.measured = tally.measured() if tally.scored else None
    result.drift = monitor.result() if monitor else None
    return result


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
