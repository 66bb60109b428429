"""`unshift reproduce`: a paper's table and figures."""

from pathlib import Path
from typing import Any

import click

from unshift.cli.benchmark import run_options, stop_if_failed


@click.command("reproduce")
@click.argument("paper", type=click.Choice(["cdda", "fglsf"], case_sensitive=False))
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the table and the plots. Default: reproduce-cdda or reproduce-fglsf.",
)
@click.option(
    "--suite", "suites", multiple=True, metavar="NAME", help="Run only this suite. May be repeated."
)
@click.option(
    "--skip",
    multiple=True,
    metavar="COLUMN",
    help="Leave out the columns with this word in their label, such as TSL or printed. May be repeated.",
)
@click.option("--plots/--no-plots", default=True, help="Whether to run the experiments and plot them.")
@run_options
def command(
    paper: str, output: Path | None, format: str, as_json: bool, cache: Path | None, **options: Any
) -> None:
    """Rerun a paper's table and figures.

    Uses the paper's settings, and prints each cell beside its published figure. The paper's own method is
    run as printed and as repaired. An interrupted run resumes where it stopped.
    """
    from unshift.benchmark import default_cache, reproduce
    from unshift.io.atomic import check_outputs

    folder = output or Path(f"reproduce-{paper}")
    check_outputs([folder / "table.csv" if folder.exists() else folder])
    result = reproduce(paper, cache=cache or default_cache(), **options)
    click.echo(result.table.render("json" if as_json else format), nl=False)
    result.save(folder)
    click.echo(f"Wrote the table and {len(result.figures)} plots to {folder}", err=True)
    stop_if_failed(*filter(None, (result.table, result.experiments)))
