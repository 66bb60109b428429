"""Measure the points of accuracy that each label-free scorer loses against tuning on target labels.

    python benchmarks/label_free_tuning.py [CACHE_FOLDER]

Each setting is fitted once a task and judged by every scorer. The folder keeps each fit's predictions
between runs; empty it when a method changes.
"""

import harness
import joblib
import numpy as np
import pandas as pd
from harness import few, run, size

from unshift import diagnostics
from unshift.catalog import make_method
from unshift.diagnostics.tuning import Domains
from unshift.estimator.rows import paired_rows
from unshift.estimator.training import Training

GRIDS = {
    ("cdda", "alpha"): [0.5, 0.8, 0.9, 0.97, 0.99],
    ("cdda", "reg"): [0.01, 0.1, 1.0, 10.0],
    ("fglsf", "graph_weight"): [0.0, 0.01, 0.03, 0.1, 0.3, 1.0],
}
TASKS = {
    "digits": ["USPS>MNIST", "MNIST>USPS"],
    "coil20": ["COIL1>COIL2", "COIL2>COIL1"],
    "surf": ["caltech>amazon", "amazon>webcam", "dslr>caltech"],
    "pie-rebuilt": ["PIE2>PIE3", "PIE5>PIE2"],
    "decaf6": ["dslr>webcam"],
    "office31-resnet50": ["amazon>dslr", "dslr>webcam"],
    "office31-partial": ["webcam>amazon"],
    "office31-long-tail": ["dslr>amazon"],
    "office-caltech-resnet50": ["caltech>webcam", "dslr>amazon"],
    "amazon-reviews": ["books>dvd", "kitchen>elec"],
    "gas-drift": ["batch1>batch2", "batch1>batch5", "batch1>batch8"],
    "reuters": ["org-people1>org-people2", "people-place2>people-place1"],
}
SCORERS = {name: getattr(diagnostics, name) for name in diagnostics.__all__ if name.endswith("_scorer")}


def predictions(model, suite, name, task):
    return model.adapt(task.X_source, task.y_source, task.X_target).target_proba_


def measure(cache):
    predict = joblib.Memory(size(cache, None), verbose=0).cache(predictions, ignore=["task"])
    for suite, names in few(TASKS.items()):
        for task in (task for task in harness.suite(suite, download=True) if task.name in names):
            classes, y = np.unique(task.y_source, return_inverse=True)
            source, target = paired_rows(task.X_source, task.X_target)
            training = Training.of(
                source, target, np.ones(len(y), int), np.full(len(target), -1), classes=classes, y=y
            )
            domains = Domains(training.with_keys(np.random.default_rng(0)))
            for (method, parameter), values in few(GRIDS.items()):
                settings = [{}, *({parameter: value} for value in values)]
                fits = [
                    predict(make_method(method, **setting), suite, task.name, task) for setting in settings
                ]
                default, *accuracies = (
                    100 * (classes[P.argmax(axis=1)] == task.y_target).mean() for P in fits
                )
                reached = {"default setting": default, "random setting": np.mean(accuracies)}
                for name, scorer in SCORERS.items():
                    scores = [scorer.measure(domains, P[domains.target_rows]) for P in fits[1:]]
                    reached[name] = accuracies[np.argmax(scores)]
                for choice, accuracy in reached.items():
                    yield f"{method} {parameter}", suite, choice, max(accuracies) - accuracy


def main(cache=None):
    losses = pd.DataFrame(measure(cache), columns=["parameter", "suite", "choice", "loss"])
    by_suite = losses.groupby(["choice", "parameter", "suite"], sort=False).loss.mean()
    table = by_suite.groupby(["choice", "parameter"], sort=False).mean().unstack(sort=False)
    table["mean"], table["worst task"] = table.mean(axis=1), losses.groupby("choice").loss.max()
    print(table.sort_values("mean").to_markdown(floatfmt=".1f"), end="\n\n")
    print(losses.pivot_table("loss", "suite", "choice", sort=False).to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    run(main)
