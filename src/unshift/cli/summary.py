"""What `adapt` and `predict` print: one record, as JSON or as a few lines of text."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unshift.cli.options import echo_json

if TYPE_CHECKING:
    from unshift.diagnostics.measured import Measured

_CLASSES_SHOWN = 10


def summarise(
    counts: Counter[Any],
    confidence: float,
    measured: "Measured | None",
    notes: list[str],
    unreadable: Mapping[str, str],
    outputs: Mapping[str, Path | None],
) -> dict[str, Any]:
    """Return the fields that both commands report."""
    return {
        "rows": counts.total(),
        "predicted": {str(label): count for label, count in counts.most_common()},
        "mean_confidence": round(confidence, 4),
        "accuracy": measured and measured.accuracy,
        "balanced_accuracy": measured and measured.balanced_accuracy,
        "recall": measured and {str(label): recall for label, recall in measured.recalls.items()},
        "auc": measured and measured.auc,
        "scored_rows": measured.rows if measured else 0,
        "notes": notes,
        "unreadable": dict(unreadable),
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
    counts = [f"{count:,} as {label}" for label, count in summary["predicted"].items()]
    more = f" and {len(counts) - _CLASSES_SHOWN:,} more classes" if len(counts) > _CLASSES_SHOWN else ""
    lines = [f"Labelled {summary['rows']:,} rows: {', '.join(counts[:_CLASSES_SHOWN])}{more}.", *findings]
    if summary["scored_rows"]:
        lines += _measured_lines(summary)
    lines += note_lines(summary["notes"])
    lines += ["", *(f"Wrote the {kind} to {path}" for kind, path in summary["outputs"].items())]
    click.echo("\n".join(lines), err=is_output_taken)


def note_lines(notes: list[str]) -> list[str]:
    return ["", *(f"- {note}" for note in notes)] if notes else []


def _measured_lines(summary: dict[str, Any]) -> list[str]:
    lowest = sorted(summary["recall"].items(), key=lambda item: item[1])[:_CLASSES_SHOWN]
    recalls = ", ".join(f"{recall:.1%} of {label}" for label, recall in lowest)
    which = "Recall" if len(lowest) == len(summary["recall"]) else "Lowest recall"
    auc = "" if summary["auc"] is None else f" AUC: {summary['auc']:.3f}."
    return [
        f"Measured accuracy: {summary['accuracy']:.1%} on the {summary['scored_rows']:,} rows that came "
        "with a label (used only to score).",
        f"Balanced accuracy: {summary['balanced_accuracy']:.1%}.{auc} {which}: {recalls}.",
    ]
