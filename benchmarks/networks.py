"""`DeepAdapter` on the suites of pixels, as images: mean accuracy and seconds a task.

python benchmarks/networks.py [digits] [coil20] [pie-rebuilt] [--seeds N]

`digits` gets every loss, and the others the default and the source alone. Of `pie-rebuilt`'s twenty
tasks, every sixth is run, so that each has another source.
"""

import math
from dataclasses import replace

from harness import few, run, scored, size, suite

from unshift import DeepAdapter

SETTINGS = {"source only": {"loss": None}, "cdda": {}}
ON_DIGITS = {
    "relabelling alone": {"discrepancy_weight": 0},
    "batch norm alone": {"loss": "dan", "discrepancy_weight": 0},
} | {loss: {"loss": loss} for loss in ("dan", "jan", "coral", "dann")}


def as_images(X):
    side = math.isqrt(X.shape[1])
    return X.reshape(-1, 1, side, side)


def main(*names, seeds=3):
    for name in names or few(["digits", "coil20", "pie-rebuilt"]):
        tasks = [
            replace(task, X_source=as_images(task.X_source), X_target=as_images(task.X_target))
            for task in suite(name)[:: 6 if name == "pie-rebuilt" else 1]
        ]
        for title, settings in (SETTINGS | (ON_DIGITS if name == "digits" else {})).items():
            model = DeepAdapter(**settings, **size({}, {"n_iter": 2, "n_steps": 1}))
            runs = scored({name: tasks}, model, seeds=size(seeds, 1))
            by_task = runs.groupby("task", sort=False).accuracy.mean().round(1).to_dict()
            means = f"{runs.accuracy.mean():.1f} in {runs.seconds.mean():.0f} s"
            print(f"{name}, {title}: {means}", by_task, flush=True)


if __name__ == "__main__":
    run(main)
