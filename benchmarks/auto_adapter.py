"""Measure AutoAdapter against not adapting, on the suites and on the stress tasks.

python benchmarks/auto_adapter.py [suites] [stress] [extras]
"""

import argparse
import time
import warnings
from itertools import groupby

import numpy as np
from field_tasks import NINE
from stress_tasks import FAMILIES, suite
from tabulate import tabulate

from unshift import CDDA, AutoAdapter

LABEL_SHIFT = ["office31-partial", "office31-long-tail"]


def calibration_error(confidence, correct, n_bins=15):
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    return np.abs(np.bincount(bins, confidence - correct)).sum() / len(correct)


def timed_fit(model, task):
    start = time.perf_counter()
    model.adapt(task.X_source, task.y_source, task.X_target)
    return model, time.perf_counter() - start


def measure(group, task):
    model, seconds = timed_fit(AutoAdapter(), task)
    correct = model.target_labels_ == task.y_target
    plain = timed_fit(AutoAdapter(shift="population"), task)[0]
    return {
        "group": group,
        "task": task.name,
        "accuracy": 100 * correct.mean(),
        "plain": 100 * np.mean(plain.target_labels_ == task.y_target),
        "calibration_error": calibration_error(model.target_proba_.max(axis=1), correct),
        "time_over_cdda": seconds / timed_fit(CDDA(), task)[1],
    }


def summarise(records):
    rows = []
    for group, members in groupby(records, key=lambda record: record["group"]):
        members = list(members)
        accuracy, source_only, errors, times = (
            np.array([member[key] for member in members])
            for key in ("accuracy", "plain", "calibration_error", "time_over_cdda")
        )
        worse = f"{(accuracy < source_only - 2).sum()} of {len(members)}"
        rows.append([group, accuracy.mean(), source_only.mean(), worse, errors.mean(), times.max()])
    headers = ["", "accuracy", "plain", "over 2 below", "calibration error", "most time / CDDA"]
    print(tabulate(rows, headers, "github", floatfmt=["", ".1f", ".1f", "", ".3f", ".1f"]))


def three_labels_a_class():
    rng, rows = np.random.default_rng(0), []
    for name in NINE:
        scores = []
        for task in (tasks := suite(name))[:: max(len(tasks) // 3, 1)]:
            given = np.full(len(task.y_target), None, dtype=object)
            for label in np.unique(task.y_target):
                given[rng.permutation(np.flatnonzero(task.y_target == label))[:3]] = label
            rest = np.array([label is None for label in given])
            fits = [
                AutoAdapter().adapt(task.X_source, task.y_source, task.X_target, y) for y in (None, given)
            ]
            scores.append([100 * np.mean((fit.target_labels_ == task.y_target)[rest]) for fit in fits])
        rows.append([name, *np.mean(scores, axis=0)])
    print(tabulate(rows, ["", "no target labels", "three a class"], "github", floatfmt=".1f"))


def all_other_domains():
    tasks, rows = suite("office-caltech-resnet50"), []
    for target in sorted({task.name.split(">")[1] for task in tasks}):
        parts = [task for task in tasks if task.name.endswith(">" + target)]
        X_target, y_target = parts[0].X_target, parts[0].y_target
        singles = [timed_fit(AutoAdapter(), task)[0].score(X_target, y_target) for task in parts]
        together = AutoAdapter().adapt(
            np.concatenate([task.X_source for task in parts]),
            np.concatenate([task.y_source for task in parts]),
            X_target,
            source_domain=np.concatenate([[task.name] * len(task.y_source) for task in parts]),
        )
        rows.append([target, 100 * np.mean(singles), 100 * together.score(X_target, y_target)])
    print(tabulate(rows, ["target", "average single source", "all three"], "github", floatfmt=".1f"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["suites", "stress", "extras"])
    parser.add_argument("--seed", type=int, default=0, help="of the stress tasks")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    records = []
    if "suites" in arguments.parts:
        records += [measure(name, task) for name in NINE + LABEL_SHIFT for task in suite(name)]
    if "stress" in arguments.parts:
        for name, family in FAMILIES.items():
            records += [measure(name, task) for task in family(np.random.default_rng(arguments.seed))]
    summarise(records)
    if "extras" in arguments.parts:
        three_labels_a_class()
        all_other_domains()


if __name__ == "__main__":
    main()
