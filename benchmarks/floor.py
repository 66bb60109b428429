"""Compare a fit's time with the work that no exact method avoids.

python benchmarks/floor.py

JDA and CDDA: one float64 Gram matrix and its `eigh`, then for each round one float32 projection and the
float32 similarity product in row blocks. FGLSF: two float32 products with X for each step.
"""

import numpy as np
from harness import few, inputs, run, suite, timed
from tabulate import tabulate

from unshift import CDDA, FGLSF, JDA

EVERY = {"digits": 1, "coil20": 1, "pie-rebuilt": 5, "office31-resnet50": 2}


def projection_floor(X, n_source, model):
    single, directions = X.astype(np.float32), np.ones((X.shape[1], model.n_components), np.float32)

    def work():
        np.linalg.eigh(X.T @ X if X.shape[0] >= X.shape[1] else X @ X.T)
        for _ in range(model.n_iter):
            Z = single @ directions
            queries, rows = (Z, Z) if isinstance(model, CDDA) else (Z[n_source:], Z[:n_source])
            for start in range(0, len(queries), 512):
                queries[start : start + 512] @ rows.T

    return timed(work, repeat_within=1)[1]


def filtering_floor(X, n_source, model):
    single, W = X.astype(np.float32), np.ones((X.shape[1], model.n_components), np.float32)
    steps = range(model.n_iter * model.n_steps)
    return timed(lambda: [single.T @ (single @ W) for _ in steps], repeat_within=1)[1]


def main():
    methods = [(JDA(), projection_floor), (CDDA(), projection_floor), (FGLSF(), filtering_floor)]
    rows = []
    for name, step in few(EVERY.items()):
        fits, floors = np.zeros(3), np.zeros(3)
        for task in suite(name)[::step]:
            X = np.vstack([task.X_source, task.X_target]).astype(np.float64)
            for column, (model, floor) in enumerate(methods):
                fits[column] += timed(model.adapt, *inputs(task), repeat_within=1)[1]
                floors[column] += floor(X, len(task.X_source), model)
        rows.append(
            [name, *(f"{fit / floor:.1f} ({fit:.2f} s)" for fit, floor in zip(fits, floors, strict=True))]
        )
    print(tabulate(rows, ["time / floor", "JDA", "CDDA", "FGLSF"], "github"))


if __name__ == "__main__":
    run(main)
