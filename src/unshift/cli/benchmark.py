"""`unshift benchmark`: any methods on any suites."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unshift.catalog import METHODS
from unshift.cli.options import OUTPUT_PATH, device_option, json_option, set_option

if TYPE_CHECKING:
    from unshift.benchmark import Results

_RUN_OPTIONS = [
    click.option(
        "--seeds",
        type=click.IntRange(min=1),
        metavar="N",
        help="Run each cell with seeds 0 to N-1, and give means and deviations.",
    ),
    click.option(
        "--format",
        type=click.Choice(["text", "csv", "json", "markdown", "latex"]),
        default="text",
        help="How to print the results.",
    ),
    json_option,
    click.option(
        "--jobs",
        "n_jobs",
        type=click.IntRange(min=1),
        default=1,
        metavar="N",
        help="Fit N cells at once, each in its own process.",
    ),
    click.option(
        "--cache",
        type=click.Path(file_okay=False, path_type=Path),
        envvar="UNSHIFT_RESULTS",
        show_envvar=True,
        help="Where finished cells are kept, so that a run resumes. Default: the user's cache folder.",
    ),
    click.option("--fresh", is_flag=True, help="Compute every cell again."),
]


def run_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `benchmark` and `reproduce` share."""
    for option in reversed(_RUN_OPTIONS):
        function = option(function)
    return function


def stop_if_failed(*results: "Results") -> None:
    if errors := [line for result in results for line in result.errors()]:
        raise click.ClickException("\n".join(["Some fits failed; the others are reported.", *errors]))


@click.command("benchmark")
@click.argument("suites", nargs=-1, metavar="SUITE...")
@click.option(
    "--method",
    "methods",
    multiple=True,
    default=["plain", "auto"],
    show_default=True,
    metavar="NAME",
    help=f"One of: {', '.join(METHODS)}; plain, source-nn, source-logistic, source-forest, "
    "source-boosting, source-text, source-ridge or source-forest-regressor, which do not adapt; "
    "or MODULE:OBJECT, your own estimator. May be repeated.",
)
@set_option
@device_option
@click.option(
    "--output",
    "outputs",
    type=OUTPUT_PATH,
    multiple=True,
    help="Also write the results to a .csv, .json, .md, .tex or .txt file. May be repeated.",
)
@run_options
@click.option("--list", "list_suites", is_flag=True, help="List the suites, and stop.")
def command(
    suites: tuple[str, ...],
    methods: tuple[str, ...],
    settings: dict[str, Any],
    device: str | None,
    outputs: tuple[Path, ...],
    format: str,
    as_json: bool,
    cache: Path | None,
    list_suites: bool,
    **running: Any,
) -> None:
    """Compare methods on public benchmark suites.

    Prints each task's accuracy and time. Data is read from UNSHIFT_DATA (default: the user's cache folder)
    and downloaded when missing. An interrupted run resumes where it stopped.
    """
    from unshift.benchmark import default_cache, run_benchmark
    from unshift.benchmark.results import format_of
    from unshift.datasets import FAMILIES, SUITES
    from unshift.io.atomic import check_outputs

    if list_suites:
        for name, suite in SUITES.items():
            click.echo(f"{name:<24} {len(suite.pairs):>2} tasks  {suite.description}")
        for name, suites in FAMILIES.items():
            click.echo(f"{name:<24} the {len(suites)} suites from {suites[0]} to {suites[-1]}")
        return
    if not suites:
        raise click.UsageError(f"Name at least one suite: {', '.join(SUITES)}.")
    if running["seeds"] and "random_state" in settings:
        raise click.UsageError("--seeds sets random_state itself. Give one or the other.")
    for output in outputs:
        format_of(output)
    check_outputs(outputs)
    estimators = _build(methods, settings, device)
    results = run_benchmark(suites, estimators, cache=cache or default_cache(), **running)
    click.echo(results.render("json" if as_json else format), nl=False)
    for output in outputs:
        results.save(output)
    stop_if_failed(results)


def _build(names: tuple[str, ...], settings: dict[str, Any], device: str | None) -> dict[str, Any]:
    """Give each method the settings that it has, and show them in its label."""
    from unshift.benchmark.contenders import make_contender, parameters

    if any(":" in name for name in names):
        sys.path.insert(0, str(Path.cwd()))
    estimators = {}
    known: dict[str, Any] = {}
    for name in names:
        estimator = make_contender(name)
        own = parameters(estimator)
        known |= own
        if device and "device" in own:
            estimator.set_params(device=device)
        if applied := {key: value for key, value in settings.items() if key in own}:
            estimator.set_params(**applied)
            name += f" ({', '.join(f'{key}={value}' for key, value in applied.items())})"
        estimators[name] = estimator
    if unknown := [key for key in settings if key not in known]:
        raise ValueError(f"No chosen method has a parameter {unknown[0]!r}. They have: {', '.join(known)}.")
    return estimators
