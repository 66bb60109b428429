"""`unshift adapt --text` with default settings on the text suites, by TF-IDF and by sentence embeddings.

python benchmarks/sentences.py

A tiny run downloads nothing, so it leaves the embeddings out.
"""

import tempfile
import time
from pathlib import Path

import pandas as pd
from click.testing import CliRunner
from harness import few, run, suite, timed

from unshift.cli import main as unshift

BACKBONES = {
    "text-sentences": "sentence-transformers/all-MiniLM-L6-v2",
    "text-intent-languages": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


def accuracy(task, options, folder):
    """The target's labels are kept out of its file, and only score the predictions."""
    source, target, output = (str(folder / name) for name in ("source.csv", "target.csv", "out.csv"))
    task.X_source.assign(label=task.y_source).to_csv(source, index=False)
    task.X_target.to_csv(target, index=False)
    command = ["adapt", source, target, "--label", "label", "--text", "text", "-o", output, *options]
    result = CliRunner().invoke(unshift, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return 100 * (pd.read_csv(output).prediction.to_numpy() == task.y_target).mean()


def accuracies(tasks, options):
    with tempfile.TemporaryDirectory() as folder:
        return pd.Series({task.name: accuracy(task, options, Path(folder)) for task in tasks})


def main():
    for name, backbone in few(BACKBONES.items()):
        tasks, columns = suite(name), {}
        for encoder, options in few([("TF-IDF", []), (backbone, ["--backbone", backbone])]):
            found, seconds = timed(accuracies, tasks, options, clock=time.process_time)
            columns[encoder] = {**found, "mean": found.mean(), "CPU seconds a task": seconds / len(tasks)}
        print(f"\n{name}\n{pd.DataFrame(columns).to_markdown(floatfmt='.1f')}", flush=True)


if __name__ == "__main__":
    run(main)
