"""Options and output that several commands share."""

import ast
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import unshift
from unshift.catalog import METHODS, make_method, short_name

OUTPUT_PATH = click.Path(dir_okay=False, allow_dash=True, path_type=Path)

_WORDS = {"none": None, "null": None, "true": True, "false": False}


def _parse_settings(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not (name and equals and text):
            raise click.BadParameter(f"{pair!r} is not of the form NAME=VALUE, such as n_components=50.")
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            value = _WORDS.get(text.lower(), text)
        settings[name.replace("-", "_")] = value
    return settings


method_option = click.option(
    "--method",
    type=short_name,
    default="auto",
    show_default=True,
    metavar="NAME",
    help=f"One of: {', '.join(METHODS)}.",
)
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_parse_settings,
    help="Set a parameter of the method, such as n_components=50. May be repeated.",
)
device_option = click.option(
    "--device", metavar="DEVICE", help="Where to compute, such as cpu, cuda or cuda:1."
)
probabilities_option = click.option(
    "--probabilities", is_flag=True, help="Also write a column with each class's probability."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def build_method(
    name: str, settings: dict[str, Any], device: str | None = None, regresses: bool = False
) -> Any:
    """Return the estimator that `--method`, `--set` and `--device` describe."""
    model = unshift.AutoAdapterRegressor() if regresses and name == "auto" else make_method(name)
    known = model.get_params()
    if unknown := [setting for setting in settings if setting not in known]:
        kind = " for a quantity" * regresses
        raise ValueError(f"{name} has no parameter {unknown[0]!r}{kind}. It has: {', '.join(known)}.")
    # The default regressor computes on the CPU; `--device` is then for the backbone alone.
    usual = {
        key: value
        for key, value in (("device", device), ("verbose", sys.stderr.isatty()))
        if value and key in known
    }
    model.set_params(**usual | settings)
    return unshift.AdaptedRegressor(model) if regresses and name != "auto" else model


def echo_json(result: Any, err: bool = False) -> None:
    """Print strict JSON: NumPy values become plain ones, paths text, and NaN null."""
    text = json.dumps(
        result, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
    )
    click.echo(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2), err=err)


def _parse_delimiter(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
        raise click.BadParameter("give one character, or the word tab or space.")
    return delimiter


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that settle how a file is read. They are named as the fields of `ReadOptions`."""
    backbone = click.option(
        "--backbone",
        metavar="NAME",
        help="For images or --text: a pretrained model on Hugging Face or in a folder.",
    )
    return table_options(backbone(command))


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add those of the reading options that are for tables."""
    for option in (
        click.option(
            "--header-row", type=click.IntRange(min=0), metavar="N", help="The header's row; 0 for none."
        ),
        click.option(
            "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where it is unclear."
        ),
        click.option(
            "--delimiter", metavar="CHAR", callback=_parse_delimiter, help="What separates columns."
        ),
        click.option("--encoding", metavar="NAME", help="The text encoding, such as cp1250."),
    ):
        command = option(command)
    return command
