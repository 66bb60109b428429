"""`unshift sample`: draw rows for a person to label."""

import shlex
from pathlib import Path

import click

from unshift.cli.options import OUTPUT_PATH, echo_json, json_option
from unshift.cli.summary import note_lines


@click.command("sample")
@click.argument("predictions")
@click.option("--rows", type=click.IntRange(min=1), default=100, show_default=True, help="How many to draw.")
@click.option(
    "--output", "-o", required=True, type=OUTPUT_PATH, help="The sheet: .csv, .tsv, .xlsx or .parquet."
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Of the random draw.")
@json_option
def command(predictions: str, rows: int, output: Path, seed: int, as_json: bool) -> None:
    """Draw a random sample for a person to label.

    PREDICTIONS is the output of adapt or predict. The sheet is in random order, so it may be left unfinished.
    """
    from unshift.io.table import counted
    from unshift.workflow.audit_files import sample_file

    n_drawn, notes = sample_file(predictions, output, rows, seed)
    is_output_taken = output == Path("-")
    if as_json:
        echo_json({"rows": n_drawn, "notes": notes, "outputs": {"sheet": output}}, err=is_output_taken)
        return
    lines = [
        f"Wrote {counted(n_drawn, 'row')} to {output}. Fill in its column 'label' from the top, then run:",
        f"  {shlex.join(['unshift', 'audit', predictions, str(output)])}",
    ]
    click.echo("\n".join([*lines, *note_lines(notes)]), err=is_output_taken)
