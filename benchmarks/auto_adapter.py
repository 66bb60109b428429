"""Measure AutoAdapter against not adapting, on the suites and on the stress tasks.

python benchmarks/auto_adapter.py [suites] [stress] [extras] [--seed N]

`--seed` is that of the stress tasks.
"""

import numpy as np
import pandas as pd
from field_tasks import NINE
from harness import few, inputs, run, scored, suite, suites, timed
from stress_tasks import FAMILIES
from tabulate import tabulate

from unshift import AutoAdapter

LABEL_SHIFT = ["office31-partial", "office31-long-tail"]


def calibration_error(confidence, correct, n_bins=15):
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    return np.abs(np.bincount(bins, confidence - correct)).sum() / len(correct)


def measure(group, task):
    model, seconds = timed(AutoAdapter().adapt, *inputs(task))
    others = scored({group: [task]}, ["plain", "cdda"]).set_index("method")
    correct = model.target_labels_ == task.y_target
    return {
        "": group,
        "accuracy": 100 * correct.mean(),
        "plain": others.accuracy["plain"],
        "over 2 below": 100 * correct.mean() < others.accuracy["plain"] - 2,
        "tasks": 1,
        "calibration error": calibration_error(model.target_proba_.max(axis=1), correct),
        "most time / CDDA": seconds / others.seconds["cdda"],
    }


def summarise(records):
    tasks = pd.DataFrame(records).set_index("")
    totals = {"over 2 below": "sum", "tasks": "sum", "most time / CDDA": "max"}
    table = tasks.groupby("", sort=False).agg({column: totals.get(column, "mean") for column in tasks})
    print(table.to_markdown(floatfmt=["", ".1f", ".1f", ".0f", ".0f", ".3f", ".1f"]))


def three_labels_a_class():
    rng, rows = np.random.default_rng(0), []
    for name in few(NINE):
        scores = []
        for task in (tasks := suite(name))[:: max(len(tasks) // 3, 1)]:
            given = np.full(len(task.y_target), None, dtype=object)
            for label in np.unique(task.y_target):
                given[rng.permutation(np.flatnonzero(task.y_target == label))[:3]] = label
            rest = np.array([label is None for label in given])
            fits = [AutoAdapter().adapt(*inputs(task), y) for y in (None, given)]
            scores.append([100 * np.mean((fit.target_labels_ == task.y_target)[rest]) for fit in fits])
        rows.append([name, *np.mean(scores, axis=0)])
    print(tabulate(rows, ["", "no target labels", "three a class"], "github", floatfmt=".1f"))


def all_other_domains():
    tasks, rows = suite("office-caltech-resnet50"), []
    for target in sorted({task.name.split(">")[1] for task in tasks}):
        parts = [task for task in tasks if task.name.endswith(">" + target)]
        X_target, y_target = parts[0].X_target, parts[0].y_target
        singles = [AutoAdapter().adapt(*inputs(task)).score(X_target, y_target) for task in parts]
        together = AutoAdapter().adapt(
            np.concatenate([task.X_source for task in parts]),
            np.concatenate([task.y_source for task in parts]),
            X_target,
            source_domain=np.concatenate([[task.name] * len(task.y_source) for task in parts]),
        )
        rows.append([target, 100 * np.mean(singles), 100 * together.score(X_target, y_target)])
    print(tabulate(rows, ["target", "average single source", "all three"], "github", floatfmt=".1f"))


def main(*parts, seed=0):
    parts, groups = parts or ("suites", "stress", "extras"), {}
    if "suites" in parts:
        groups |= suites(NINE + LABEL_SHIFT)
    if "stress" in parts:
        groups |= {name: few(family(np.random.default_rng(seed))) for name, family in FAMILIES.items()}
    if groups:
        summarise(measure(name, task) for name, tasks in groups.items() for task in tasks)
    if "extras" in parts:
        three_labels_a_class()
        all_other_domains()


if __name__ == "__main__":
    run(main)
