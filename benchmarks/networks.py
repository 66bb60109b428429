"""`DeepAdapter` on the suites of pixels, as images: mean accuracy and seconds a task.

python benchmarks/networks.py [digits] [coil20] [pie-rebuilt] [--seeds N]

`digits` gets every loss, and the others the default and the source alone. Of `pie-rebuilt`'s twenty
tasks, every sixth is run, so that each has another source.
"""

import argparse
import math

import numpy as np
import pandas as pd
from isolated import seconds
from stress_tasks import suite

from unshift import DeepAdapter

SETTINGS = {"source only": {"loss": None}, "cdda": {}}
ON_DIGITS = {
    "relabelling alone": {"discrepancy_weight": 0},
    "batch norm alone": {"loss": "dan", "discrepancy_weight": 0},
} | {loss: {"loss": loss} for loss in ("dan", "jan", "coral", "dann")}


def as_images(X):
    side = math.isqrt(X.shape[1])
    return X.reshape(-1, 1, side, side)


def measure(task, settings, seed):
    model = DeepAdapter(random_state=seed, **settings)
    elapsed = seconds(lambda: model.adapt(as_images(task.X_source), task.y_source, as_images(task.X_target)))[
        1
    ]
    return {
        "task": task.name,
        "accuracy": 100 * np.mean(model.target_labels_ == task.y_target),
        "seconds": elapsed,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*", default=["digits", "coil20", "pie-rebuilt"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.suites:
        tasks = suite(name)[:: 6 if name == "pie-rebuilt" else 1]
        for title, settings in (SETTINGS | (ON_DIGITS if name == "digits" else {})).items():
            runs = pd.DataFrame(measure(t, settings, seed) for seed in range(arguments.seeds) for t in tasks)
            by_task = runs.groupby("task", sort=False).accuracy.mean().round(1).to_dict()
            print(
                f"{name}, {title}: {runs.accuracy.mean():.1f} in {runs.seconds.mean():.0f} s",
                by_task,
                flush=True,
            )


if __name__ == "__main__":
    main()
