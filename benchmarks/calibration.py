"""Fit the weights of AutoAdapter's expected accuracy, and measure them with each suite left out.

python benchmarks/auto_adapter.py suites stress --records records.json
python benchmarks/calibration.py records.json
"""

import json
import sys
from collections import Counter

import numpy as np
from field_tasks import NINE
from scipy.optimize import least_squares

from unshift.auto.calibration import WEIGHTS, expected_accuracy


def origin(record):
    """The data that a task comes from, so that tasks made from a suite are left out with it."""
    name = record["group"] if ">" in record["task"] else record["task"]
    return "office" if name.startswith("office") else name


def main():
    with open(sys.argv[1]) as file:
        records = [record for record in json.load(file) if "labels_kept" in record["evidence"]]
    accuracy = np.array([record["accuracy"] / 100 for record in records])
    origins = np.array([origin(record) for record in records])
    sizes = Counter(origins)
    importance = np.array([max(sizes[name], 6) ** -0.5 for name in origins])

    def errors(weights):
        return [expected_accuracy(r["evidence"], r["n_classes"], weights) for r in records] - accuracy

    def fit(rows):
        return least_squares(lambda weights: (importance * errors(weights))[rows], np.zeros(len(WEIGHTS))).x

    left_out = np.zeros(len(records))
    for name in sizes:
        left_out[origins == name] = 100 * np.abs(errors(fit(origins != name)))[origins == name]
    groups = np.array([record["group"] for record in records])
    by_group = {group: left_out[groups == group].mean() for group in dict.fromkeys(groups)}
    for group, error in by_group.items():
        print(f"{group:24} {error:5.1f} points")
    print(f"Mean of the nine suites: {np.mean([by_group[name] for name in NINE]):.1f}")
    print(f"Worst task: {left_out.max():.0f}")
    print(f"Weights: {fit(origins != '').round(2)}; in the package: {WEIGHTS}")


if __name__ == "__main__":
    main()
