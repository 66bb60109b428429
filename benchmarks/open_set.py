"""How well rows of classes that the source lacks are found, and what `diagnose` says without being told.

python benchmarks/open_set.py [--seed N]
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from harness import few, inputs, run, suite

from unshift import AutoAdapter, diagnose
from unshift.datasets import FAMILIES

UNKNOWN = "(unknown)"


def with_classes(task, in_source, in_target):
    source, target = np.isin(task.y_source, in_source), np.isin(task.y_target, in_target)
    return replace(
        task,
        X_source=task.X_source[source],
        y_source=task.y_source[source],
        X_target=task.X_target[target],
        y_target=task.y_target[target],
    )


def tasks():
    for task in suite("office31-open"):
        yield "office31-open", task
        yield "the same, without the new classes", with_classes(task, task.y_source, task.y_source)
    for task in suite("office31-resnet50"):
        yield "Office-31, 20 classes to 31", with_classes(task, np.unique(task.y_source)[:20], task.y_target)
    rng = np.random.default_rng(0)
    for group, names in {
        "office-caltech": ["office-caltech-resnet50"],
        "sensors": FAMILIES["measurements"],
    }.items():
        for task in (task for name in few(names) for task in suite(name)[::2]):
            if len(classes := rng.permutation(np.unique(task.y_source))) > 3:
                known = classes[: round(0.7 * len(classes))]
                yield f"{group}, 30% of the classes new", with_classes(task, known, classes)


def measure(task, seed):
    data, is_new = inputs(task), ~np.isin(task.y_target, task.y_source)
    truth = np.where(is_new, UNKNOWN, task.y_target.astype(object))
    default, told = (
        AutoAdapter(unknown_label=label, random_state=seed).adapt(*data) for label in (None, UNKNOWN)
    )
    recalls = pd.Series(told.target_labels_ == truth).groupby(truth, sort=False).mean()
    known, new = recalls.drop(UNKNOWN, errors="ignore").mean(), recalls.get(UNKNOWN, np.nan)
    found = diagnose(default, *data, random_state=seed)
    return {
        "known recall": known,
        "unknown recall": new,
        "HOS": 2 * known * new / (known + new),
        "rejected": np.mean(told.target_labels_ == UNKNOWN),
        "accuracy": np.mean(told.target_labels_ == truth),
        "its estimate": diagnose(told, *data, random_state=seed).accuracy,
        "default's accuracy": np.mean(default.target_labels_ == truth),
        "default's estimate": found.accuracy,
        "warns": "new classes" in " ".join(found.warnings),
        "good": found.verdict == "good",
    }


def main(*, seed=0):
    groups = pd.DataFrame({"": name} | measure(task, seed) for name, task in tasks()).groupby("", sort=False)
    print((100 * groups.mean()).assign(tasks=groups.size()).to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    run(main)
