"""`unshift predict`: label new data with a saved model."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from unshift.cli.options import OUTPUT_PATH, device_option, json_option, probabilities_option, reading_options
from unshift.cli.summary import echo_summary, summarise


@click.command("predict")
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("data")
@click.option(
    "--output",
    "-o",
    required=True,
    type=OUTPUT_PATH,
    help="Predictions: .csv, .tsv, .xlsx, .parquet, .feather, .jsonl or -.",
)
@click.option("--id", "ids", multiple=True, metavar="COLUMN", help="One more column to copy to the output.")
@click.option("--features-out", type=OUTPUT_PATH, help="Also write the adapted features, as a table.")
@probabilities_option
@reading_options
@device_option
@json_option
def command(
    model: Path,
    data: str,
    output: Path,
    ids: tuple[str, ...],
    features_out: Path | None,
    probabilities: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Label new data with a saved model.

    DATA is a table, a file of arrays or a folder of images, like the target that MODEL was adapted to.
    """
    from unshift.estimator.devices import check_device
    from unshift.estimator.parameters import check_parameters
    from unshift.io import ReadOptions, load_saved, predict_file
    from unshift.io.atomic import check_outputs

    check_outputs([output, features_out], [model])
    saved = load_saved(model)
    if device := reading["device"]:
        check_parameters(saved.estimator.set_params(device=device))
        check_device(device)
    options = ReadOptions(**reading, verbose=True)
    result = predict_file(
        saved, data, output, features_out=features_out, ids=ids, probabilities=probabilities, options=options
    )
    outputs = {"predictions": output, "features": features_out}
    summary = summarise(result, outputs)
    if result.drift is None:
        findings = [
            "Drift was not checked: only a model saved by unshift adapt holds a summary of its target."
        ]
        echo_summary(summary | {"drift": None}, findings, as_json)
        return
    names = saved.columns.feature_names if saved.columns else None
    sample = shlex.join(["unshift", "sample", str(output), "--output", f"{output.with_suffix('')}-sheet.csv"])
    what = "the error" if result.span else "accuracy"
    findings, again = [result.drift.describe(names or None)], None
    findings += [
        f"To measure {what}, label a random sample and pass it to unshift audit:",
        f"  {sample}",
    ]
    if result.drift.drifted:
        arguments = [data if word is None else word for word in saved.command]
        renewed = model.with_stem(f"{model.stem}-new")
        again = shlex.join(["unshift", "adapt", *arguments, "--output", str(output), "--save", str(renewed)])
        findings += ["To adapt to the new data:", f"  {again}"]
    drift = asdict(result.drift) | {"message": findings[0], "adapt_again": again}
    echo_summary(summary | {"drift": drift}, findings, as_json)
