"""`unshift adapt`: label a target from a labelled source."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from unshift.cli.options import (
    OUTPUT_PATH,
    build_method,
    device_option,
    json_option,
    method_option,
    probabilities_option,
    reading_options,
    set_option,
)
from unshift.cli.summary import echo_summary, summarise

if TYPE_CHECKING:
    from unshift.workflow.file_task import FileTask

_OUTPUTS = ("output", "report", "save", "features_out")
_CHOICES = (
    "label",
    "ids",
    "ignore",
    "features",
    "categorical",
    "text",
    "domain",
    "group",
    "exact_labels",
    "task",
)


def _column_option(*names: str, help: str) -> Any:
    return click.option(*names, multiple=True, metavar="COLUMN", help=help)


@click.command("adapt")
@click.argument("files", nargs=-1, required=True, metavar="SOURCE... TARGET")
@click.option("--label", metavar="COLUMN", help="The source's labels. Or a file of labels.")
@click.option(
    "--output",
    "-o",
    required=True,
    type=OUTPUT_PATH,
    help="Predictions: .csv, .tsv, .xlsx, .parquet, .feather, .jsonl or -.",
)
@click.option("--report", type=OUTPUT_PATH, help="Also write an HTML report.")
@click.option("--save", type=OUTPUT_PATH, help="Also save the model, for unshift predict.")
@click.option(
    "--features-out", type=OUTPUT_PATH, help="Also write the adapted features: a table, .npz, .npy or .mat."
)
@probabilities_option
@click.option(
    "--shift",
    type=click.Choice(["auto", "measurement", "population"]),
    help="What changed, if you know: how the same things are measured, or which things are.",
)
@click.option("--unknown", metavar="LABEL", help="The label for rows of a class that the source lacks.")
@method_option
@set_option
@_column_option("--id", "ids", help="Copy a column to the output; never learn from it.")
@_column_option("--ignore", help="Leave a column out.")
@_column_option("--feature", "features", help="Learn from a column that looks like an identifier.")
@_column_option("--categorical", help="Treat a column's values as categories.")
@_column_option("--text", help="Learn from a column of sentences, by TF-IDF or --backbone.")
@click.option("--domain", metavar="COLUMN", help="The column that says which domain a row is from.")
@click.option(
    "--group", metavar="COLUMN", help="The column that says which rows are related, such as a patient's."
)
@click.option(
    "--task", type=click.Choice(["classify", "regress"]), help="Whether the labels are classes or a quantity."
)
@click.option("--exact-labels", is_flag=True, help="Keep labels such as a and A as separate classes.")
@click.option(
    "--train-on-target-labels", is_flag=True, help="Learn from the target's labels, not only score."
)
@click.option("--target-labels", metavar="SHEET", help="Learn from a filled sheet of unshift sample.")
@reading_options
@device_option
@json_option
def command(
    files: tuple[str, ...],
    output: Path,
    report: Path | None,
    save: Path | None,
    features_out: Path | None,
    probabilities: bool,
    shift: str | None,
    unknown: str | None,
    method: str,
    settings: dict[str, Any],
    train_on_target_labels: bool,
    target_labels: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Label a target from one or more labelled sources.

    Each is a table (CSV, TSV, Excel, Parquet, Feather, JSON Lines, a ZIP of one, or - for standard input),
    a file of arrays (NPY, NPZ, MATLAB, svmlight) or a folder of images.
    Name a sheet or variables after a colon: book.xlsx:March, data.mat:X,y. With --domain, one file
    may hold both sides, and TARGET is one or more values of that column. Column options may be repeated.
    """
    from unshift import io
    from unshift.io import writers
    from unshift.io.atomic import check_outputs
    from unshift.persistence.models import holds_training_rows
    from unshift.workflow.audit_files import with_sheet
    from unshift.workflow.reading import input_paths
    from unshift.workflow.tallies import check_no_probabilities

    outputs = {"predictions": output, "report": report, "model": save, "features": features_out}
    check_outputs(outputs.values(), input_paths([*files, options["label"], target_labels]))
    writers.check_format(output)
    writers.check_format(report, (".html", ".htm"))
    writers.check_format(features_out, writers.FEATURE_SUFFIXES)
    for option, is_given in (
        ("--train-on-target-labels", train_on_target_labels),
        ("--target-labels", target_labels),
        ("--shift", shift),
        ("--unknown", unknown is not None),
    ):
        if is_given and method != "auto":
            raise ValueError(f"{option} works with --method auto only, not {method}.")
    given = {
        name: value for name, value in (("shift", shift), ("unknown_label", unknown)) if value is not None
    }
    if settings.get("unknown_label") is not None:  # labels in files are text
        settings["unknown_label"] = str(settings["unknown_label"])
    # Built before the files are read too, so that a wrong setting is told at once.
    model = build_method(method, given | settings, options["device"], options["task"] == "regress")

    choices = io.ColumnChoices(**{name: options.pop(name) for name in _CHOICES})
    is_one_file = choices.domain and not input_paths(files[1:])
    n_sources = 1 if is_one_file else max(len(files) - 1, 1)
    sources = files[:n_sources]
    task = io.read_task(sources, files[n_sources:], choices, io.ReadOptions(**options, verbose=True))
    if task.is_quantity:
        check_no_probabilities(probabilities)
        if unknown is not None:
            raise ValueError("--unknown is for classes, and the labels are a quantity. See --task.")
        model = build_method(method, given | settings, options["device"], regresses=True)
    truth = None if train_on_target_labels else task.y_target
    if target_labels:
        task, truth = with_sheet(
            task, target_labels, train_on_target_labels, getattr(model, "unknown_label", None)
        )
    n_source, n_target, width = len(task.y_source), task.target.shape[0], task.columns.width
    writers.check_format(output, n_rows=n_target)
    writers.check_format(features_out, writers.FEATURE_SUFFIXES, n_source + n_target)

    click.echo(
        f"Adapting {n_source:,} source rows to {n_target:,} target rows, {width:,} features...", err=True
    )
    task.fit(model, train_on_target_labels or bool(target_labels))
    # A saved model is not to depend on the terminal.
    model.set_params(
        **{key: settings.get("verbose", False) for key in model.get_params() if key.endswith("verbose")}
    )
    diagnosis = task.diagnose(model, truth)
    _write_outputs(outputs, task, model, diagnosis, truth, sources, probabilities)

    result = task.tally(model, diagnosis.measured)
    if save and holds_training_rows(model.model_):
        result.notes.append(
            f"{save} holds rows of your data in mapped form. Share it only as you would the data."
        )
    summary = summarise(result, outputs)
    about = {"method": method, "source_rows": n_source, "features": width}
    details = {"choices": getattr(model, "choices_", []), "diagnosis": diagnosis.to_dict()}
    blind = ", without the true labels" if diagnosis.measured else ""
    estimate = f"RMSE: {diagnosis.rmse_text}" if task.is_quantity else f"accuracy: {diagnosis.accuracy_text}"
    findings = [
        *_decisions(details["choices"], getattr(model, "shift", None)),
        diagnosis.headline,
        *(f"Warning: {warning}" for warning in diagnosis.warnings),
        f"Estimated {estimate}{blind}.",
    ]
    if size := getattr(model, "effective_sample_size_", None):
        details["effective_sample_size"] = size
        findings.insert(
            0, f"The weights leave an effective sample of {size:,.0f} of {n_source:,} source rows."
        )
    echo_summary(about | summary | details, findings, as_json)


def _decisions(choices: Any, stated_shift: str | None) -> list[str]:
    """Return a sentence for each target on whether it was adapted to, and why."""
    shifts, actions = (
        [item for item in choices if item["decision"] == name] for name in ("shift", "adaptation")
    )
    settled = [
        f"The given labels chose {item['choice']}: {item['reason']}."
        for item in choices
        if item["decision"] == "target labels"
    ]
    settled += [
        f"Controls: {item['choice']}, as {item['reason']}."
        for item in choices
        if item["decision"] == "controls"
    ]
    decided = [
        f"{'Adapted' if action['choice'] == 'adapt' else 'Did not adapt'}"
        + (f" to {shift['target']}" if "target" in shift else "")
        + f" ({_shift_found(shift['choice'], stated_shift)}): {shift['reason']}."
        for shift, action in zip(shifts, actions, strict=True)
    ]
    related = (
        f"Related rows: {item['choice']}; {item['reason']}."
        for item in choices
        if item["decision"] == "related rows"
    )
    return [*decided, *settled, *dict.fromkeys(related)]


def _shift_found(choice: str, stated_shift: str | None) -> str:
    # Unless the user states it, "population" is only what is assumed when evidence for adapting is lacking.
    if choice == "population" and stated_shift != "population":
        return "no clear sign of a measurement shift"
    return f"shift: {choice}"


def _write_outputs(
    outputs: dict[str, Any],
    task: "FileTask",
    model: Any,
    diagnosis: Any,
    truth: Any,
    sources: tuple[str, ...],
    probabilities: bool,
) -> None:
    from unshift import io
    from unshift.diagnostics import DriftReference
    from unshift.io.atomic import atomic_writes
    from unshift.io.writers import table_writer, write_features

    wanted = {kind: path for kind, path in outputs.items() if path}
    with atomic_writes(wanted.values()) as paths:
        draft = dict(zip(wanted, paths, strict=True))
        with table_writer(draft["predictions"]) as write:
            write(task.predictions(model, probabilities))
        if outputs["features"]:
            source, target = task.domains_for(model)
            Z_source = model.transform(source, 1 if task.source_domain is None else task.source_domain)
            Z_target = model.transform(target, getattr(model, "target_ids_", None))
            write_features(draft["features"], Z_source, task.y_source, Z_target, task.ids)
        if outputs["model"]:
            again = (
                *sources,
                None,
                *_given_options(without=(*_OUTPUTS, "as_json", "train_on_target_labels", "target_labels")),
            )
            io.save(
                io.SavedModel(model, task.columns, DriftReference.from_rows(task.X_target), again),
                draft["model"],
            )
        if outputs["report"]:
            draft["report"].write_text(_report(task, model, diagnosis, truth), encoding="utf-8")


def _report(task: "FileTask", model: Any, diagnosis: Any, truth: Any) -> str:
    from unshift.io.table import listing
    from unshift.report import render_report

    files = click.get_current_context().params["files"]
    settings = {"Command": shlex.join(["unshift", "adapt", *files, *_given_options()])}
    lost = (
        [f"Target images that could not be read: {listing(task.unreadable, 50)}."] if task.unreadable else []
    )
    source, target = task.domains_for(model)
    return render_report(
        model,
        source,
        task.y_source,
        target,
        source_domain=task.source_domain,
        diagnosis=diagnosis,
        y_target=truth,
        ids={name: column.to_pylist() for name, column in task.ids.items()} or None,
        images=task.images,
        notes=[*task.notes, *lost],
        settings=settings | ({"Backbone": task.columns.backbone} if task.columns.backbone else {}),
    )


def _given_options(without: tuple[str, ...] = ()) -> list[str]:
    """Return the options that this command was given, as they would be typed again."""
    context = click.get_current_context()
    words = []
    for option in context.command.params:
        name = option.name or ""
        if name in (*without, "files") or context.get_parameter_source(name) != ParameterSource.COMMANDLINE:
            continue
        value = context.params[name]
        if isinstance(value, dict):
            value = tuple(f"{key}={item}" for key, item in value.items())
        for item in value if isinstance(value, tuple) else [value]:
            words += [option.opts[0]] if item is True else [option.opts[0], str(item)]
    return words
