"""`unshift audit`: measure predictions against a labelled sample."""

from typing import Any

import click

from unshift.cli.options import echo_json, json_option, table_options
from unshift.cli.summary import note_lines


@click.command("audit")
@click.argument("predictions")
@click.argument("sheet")
@click.option("--unknown", metavar="LABEL", help="The prediction that is right for a class the source lacks.")
@click.option("--group", metavar="COLUMN", help="The column of PREDICTIONS that says which rows are related.")
@table_options
@json_option
def command(
    predictions: str, sheet: str, unknown: str | None, group: str | None, as_json: bool, **reading: Any
) -> None:
    """Measure accuracy and class shares, or errors, from a sample.

    SHEET is what unshift sample wrote for PREDICTIONS, with some or all of its labels filled in. The results
    have 95% intervals. The options for reading a table apply to SHEET.
    """
    from unshift.io import ReadOptions
    from unshift.workflow.audit_files import audit_file

    result, notes = audit_file(predictions, sheet, unknown, ReadOptions(**reading), group)
    if as_json:
        echo_json(result.to_dict() | {"notes": notes})
    else:
        click.echo("\n".join([str(result), *note_lines(notes)]))
