"""`unshift demo`: adaptation on bundled images, with nothing to download."""

from typing import Any

import click

from unshift.cli.options import build_method, echo_json, json_option, method_option, set_option


@click.command("demo")
@method_option
@set_option
@json_option
def command(method: str, settings: dict[str, Any], as_json: bool) -> None:
    """See adaptation at work, with nothing to download.

    Labels handwritten digits from a simulated new scanner, using labelled digits from the old one.
    """
    from unshift import AutoAdapter
    from unshift.benchmark.contenders import BASELINES
    from unshift.datasets import DEMO_SHIFT, load_demo

    model = build_method(method, settings)
    task = load_demo()
    plain = AutoAdapter(shift="population").adapt(task.X_source, task.y_source, task.X_target)
    without = 100 * (plain.target_labels_ == task.y_target).mean()
    # On images this can beat the source-only model, so the gain would be flattered without it.
    nearest = 100 * BASELINES["source-nn"]().fit(task.X_source, task.y_source).score(
        task.X_target, task.y_target
    )
    labels = model.adapt(task.X_source, task.y_source, task.X_target).target_labels_
    adapted = 100 * (labels == task.y_target).mean()
    if as_json:
        echo_json({"method": method, "shift": DEMO_SHIFT, "source_only": without, "adapted": adapted})
        return
    click.echo(
        f"Source: {len(task.y_source)} handwritten digits with labels (scikit-learn's 8 x 8 images).\n"
        f"Target: {len(task.y_target)} other digits, whose labels are used only to score.\n"
        f"They went through a simulated change of scanner:\n  {DEMO_SHIFT}.\n\n"
        f"Accuracy without adaptation: {without:5.1f}%  (logistic regression and a forest; "
        f"the nearest source row gets {nearest:.1f}%)\n"
        f"Accuracy with adaptation:    {adapted:5.1f}%  ({type(model).__name__})\n\n"
        "On your own files: unshift adapt SOURCE TARGET --label COLUMN --output predictions.csv"
    )
