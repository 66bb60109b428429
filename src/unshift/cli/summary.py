"""What `adapt` and `predict` print: one record, as JSON or as a few lines of text."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unshift.cli.options import echo_json

if TYPE_CHECKING:
    from unshift.workflow.tallies import Predicted

_CLASSES_SHOWN = 10


def summarise(result: "Predicted", outputs: Mapping[str, Path | None]) -> dict[str, Any]:
    """Return the fields that both commands report."""
    measured: Any = result.measured
    if result.span:
        names: tuple[str, ...] = ("rmse", "mae", "bias", "covered")
        own: dict[str, Any] = {"mean": result.mean, "lowest": result.span[0], "highest": result.span[1]}
    else:
        names = ("accuracy", "balanced_accuracy", "auc")
        own = {
            "predicted": {str(label): count for label, count in result.counts.most_common()},
            "mean_confidence": round(result.confidence, 4),
            "recall": measured and {str(label): recall for label, recall in measured.recalls.items()},
        }
    return {
        "task": "regress" if result.span else "classify",
        "rows": result.rows,
        **own,
        **{name: measured and getattr(measured, name) for name in names},
        "scored_rows": measured.rows if measured else 0,
        "notes": result.notes,
        "unreadable": result.unreadable,
        "outputs": {kind: path for kind, path in outputs.items() if path},
    }


def echo_summary(summary: dict[str, Any], findings: list[str], as_json: bool) -> None:
    """Print a summary. `findings` are the sentences that say, in text, what its other fields say in JSON."""
    for name, reason in summary["unreadable"].items():
        click.echo(f"Warning: could not read {name}: {reason}", err=True)
    is_output_taken = Path("-") in summary["outputs"].values()
    if as_json:
        echo_json(summary, err=is_output_taken)
        return
    first, *measured = (_quantity_lines if summary["task"] == "regress" else _class_lines)(summary)
    lines = [first, *findings, *measured]
    lines += note_lines(summary["notes"])
    lines += ["", *(f"Wrote the {kind} to {path}" for kind, path in summary["outputs"].items())]
    click.echo("\n".join(lines), err=is_output_taken)


def note_lines(notes: list[str]) -> list[str]:
    return ["", *(f"- {note}" for note in notes)] if notes else []


def _quantity_lines(summary: dict[str, Any]) -> list[str]:
    from unshift.diagnostics.quantity_audit import figure

    mean, lowest, highest = (figure(summary[name]) for name in ("mean", "lowest", "highest"))
    first = f"Predicted a quantity, by regression, for {summary['rows']:,} rows: "
    first += f"{lowest} to {highest}, mean {mean}."
    if not summary["scored_rows"]:
        return [first]
    rmse, mae, bias = (figure(summary[name]) for name in ("rmse", "mae", "bias"))
    covered = "" if summary["covered"] is None else f" Within low and high: {summary['covered']:.0%}."
    return [
        first,
        f"Measured RMSE: {rmse} on the {summary['scored_rows']:,} rows that came with a label "
        "(used only to score).",
        f"Mean absolute error: {mae}. Bias: {bias}.{covered}",
    ]


def _class_lines(summary: dict[str, Any]) -> list[str]:
    counts = [f"{count:,} as {label}" for label, count in summary["predicted"].items()]
    more = f" and {len(counts) - _CLASSES_SHOWN:,} more classes" if len(counts) > _CLASSES_SHOWN else ""
    first = f"Labelled {summary['rows']:,} rows: {', '.join(counts[:_CLASSES_SHOWN])}{more}."
    if not summary["scored_rows"]:
        return [first]
    lowest = sorted(summary["recall"].items(), key=lambda item: item[1])[:_CLASSES_SHOWN]
    recalls = ", ".join(f"{recall:.1%} of {label}" for label, recall in lowest)
    which = "Recall" if len(lowest) == len(summary["recall"]) else "Lowest recall"
    auc = "" if summary["auc"] is None else f" AUC: {summary['auc']:.3f}."
    return [
        first,
        f"Measured accuracy: {summary['accuracy']:.1%} on the {summary['scored_rows']:,} rows that came "
        "with a label (used only to score).",
        f"Balanced accuracy: {summary['balanced_accuracy']:.1%}.{auc} {which}: {recalls}.",
    ]
