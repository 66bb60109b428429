"""What `adapt` and `predict` print: one record, as JSON or as a few lines of text."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from unshift.cli.options import echo_json

_CLASSES_SHOWN = 10


def summarise(
    counts: Counter[Any],
    confidence: float,
    score: tuple[int, int],
    notes: list[str],
    unreadable: Mapping[str, str],
    outputs: Mapping[str, Path | None],
) -> dict[str, Any]:
    """Return the fields that both commands report. `score` is the right predictions and the labelled rows."""
    correct, scored = score
    return {
        "rows": counts.total(),
        "predicted": {str(label): count for label, count in counts.most_common()},
        "mean_confidence": round(confidence, 4),
        "accuracy": correct / scored if scored else None,
        "scored_rows": scored,
        "notes": notes,
        "unreadable": dict(unreadable),
        "outputs": {kind: path for kind, path in outputs.items() if path},
    }


def echo_summary(summary: dict[str, Any], findings: list[str], as_json: bool) -> None:
    """Print a summary. `findings` are the sentences that say, in text, what its other fields say in JSON."""
    for name, reason in summary["unreadable"].items():
        click.echo(f"Warning: could not read {name}: {reason}", err=True)
    if as_json:
        echo_json(summary)
        return
    counts = [f"{count:,} as {label}" for label, count in summary["predicted"].items()]
    more = f" and {len(counts) - _CLASSES_SHOWN:,} more classes" if len(counts) > _CLASSES_SHOWN else ""
    lines = [f"Labelled {summary['rows']:,} rows: {', '.join(counts[:_CLASSES_SHOWN])}{more}.", *findings]
    if summary["scored_rows"]:
        lines.append(
            f"Measured accuracy: {summary['accuracy']:.1%} on the {summary['scored_rows']:,} rows that came "
            "with a label (used only to score)."
        )
    if summary["notes"]:
        lines += ["", *(f"- {note}" for note in summary["notes"])]
    lines += ["", *(f"Wrote the {kind} to {path}" for kind, path in summary["outputs"].items())]
    click.echo("\n".join(lines))
