"""Measure the audit over repeated random samples: how often its intervals hold, and how wide they are.

python benchmarks/audit.py [nine] [populations] [measurements] [texts] [--labels 50] [--samples 200]

`--samples` are drawn from each task.
"""

import numpy as np
import pandas as pd
from field_tasks import FIELD_FAMILIES, NINE
from harness import run, size, suites
from scipy.stats import binomtest
from tabulate import tabulate

from unshift import AutoAdapter
from unshift.diagnostics import Predictions
from unshift.diagnostics.auditing import audit_classes

FAMILIES = {"nine": lambda: suites(NINE)} | {
    name: FIELD_FAMILIES[name] for name in ("populations", "measurements", "texts")
}


def holds(intervals, truth):
    intervals = np.asarray(intervals)
    return np.mean((intervals[..., 0] <= truth + 1e-12) & (truth - 1e-12 <= intervals[..., 1]))


def measure(probabilities, truth, n_labels=50, n_samples=200, seed=0):
    """Return one task's means over the samples, in per cent. `truth` has class indices, and -1 for others."""
    rng, classes = np.random.default_rng(seed), np.arange(probabilities.shape[1])
    predicted, is_class = probabilities.argmax(axis=1), truth[:, None] == classes
    accuracy, shares = np.mean(predicted == truth), is_class.mean(axis=0)
    exact_widths = np.ptp([binomtest(k, n_labels).proportion_ci() for k in range(n_labels + 1)], axis=1)
    records = []
    for _ in range(n_samples):
        rows = rng.choice(len(truth), n_labels, replace=False)
        labels = np.full(len(truth), np.nan)
        labels[rows] = truth[rows]
        result = audit_classes(Predictions.of_classes(classes, probabilities), labels)
        counts = is_class[rows].sum(axis=0)
        records.append(
            {
                "accuracy: holds": holds(result.accuracy_interval, accuracy),
                "accuracy: width": np.ptp(result.accuracy_interval),
                "accuracy: CP width": exact_widths[result.n_right],
                "shares: hold": holds(result.share_intervals, shares),
                "shares: width": np.ptp(result.share_intervals, axis=1).mean(),
                "shares: CP width": exact_widths[counts].mean(),
                "shares: error": abs(result.shares - shares).sum() / 2,
                "shares: sample's error": abs(counts / n_labels - shares).sum() / 2,
            }
        )
    return (100 * pd.DataFrame(records).mean()).to_dict()


def summarise(records):
    """Print each family's means, with its suites weighted alike. CP is Clopper-Pearson."""
    tasks = pd.DataFrame(records).set_index(["family", "suite"])
    families = tasks.groupby(["family", "suite"], sort=False).mean().groupby("family", sort=False).mean()
    families["tasks"] = tasks.groupby("family").size()
    print(tabulate(families.T, "keys", "github", floatfmt=".1f"))


def main(*families, labels=50, samples=200):
    records = []
    for family in families or FAMILIES:
        for name, tasks in FAMILIES[family]().items():
            for task in (task for task in tasks if len(task.y_target) > labels):
                model = AutoAdapter().adapt(task.X_source, task.y_source, task.X_target)
                truth = pd.Index(model.classes_).get_indexer(task.y_target)
                figures = measure(model.target_proba_, truth, labels, size(samples, 3))
                records.append({"family": family, "suite": name} | figures)
    summarise(records)


if __name__ == "__main__":
    run(main)
