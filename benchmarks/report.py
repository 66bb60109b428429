"""Time the HTML report beside the diagnosis that it presents: python benchmarks/report.py"""

import time
from functools import partial

import numpy as np
import scipy.sparse
from harness import few, run, timed
from sklearn.datasets import make_blobs
from tabulate import tabulate

from unshift import JDA, diagnose
from unshift.report import render_report

# Target rows, columns, classes, sparse
SHAPES = [(100, 20, 2, False), (20_000, 64, 1000, False), (1_000_000, 20, 10, False), (2000, 30_000, 2, True)]


def make_task(n_rows, width, n_classes, sparse):
    n_source = min(n_rows, 5 * max(n_classes, 400))
    if sparse:
        X = scipy.sparse.random_array((n_source + n_rows, width), density=0.003, format="csr", rng=0)
        y = np.arange(X.shape[0]) % n_classes
    else:
        X, y = make_blobs(n_source + n_rows, width, centers=n_classes, cluster_std=6, random_state=0)
        X[n_source:] += 2
    y = np.char.add("class ", y.astype(str))
    return X[:n_source], y[:n_source], X[n_source:], y[n_source:]


def main():
    rows, on_cpu = [], partial(timed, clock=time.process_time)
    for shape in few(SHAPES):
        *data, y_target = make_task(*shape)
        model = JDA(n_iter=3, max_rows=5000).adapt(*data)
        diagnosis, diagnosing = on_cpu(diagnose, model, *data, y_target=y_target)
        page, rendering = on_cpu(render_report, model, *data, diagnosis=diagnosis, y_target=y_target)
        rows.append([*shape, diagnosing, rendering, len(page.encode()) // 1000])
    headers = ["Target rows", "Columns", "Classes", "Sparse", "diagnose, s", "Page, s", "Page, kB"]
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".1f", intfmt=","))


if __name__ == "__main__":
    run(main)
