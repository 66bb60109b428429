"""Fit on partitioned data that is larger than a local cluster's memory, and compare with a fit in memory.

python benchmarks/dask_cluster.py [METHOD]...
"""

import sys
import tempfile
from pathlib import Path

import dask.dataframe as dd
import made_inputs
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from isolated import seconds

from unshift.catalog import make_method

WORKERS, LIMIT = 2, 800 * 10**6
ROWS_A_FILE = 10_000


def write_parquet(X, folder):
    folder.mkdir()
    for start in range(0, len(X), ROWS_A_FILE):
        frame = pd.DataFrame(X[start : start + ROWS_A_FILE]).add_prefix("x")
        frame.to_parquet(folder / f"{start:09}.parquet", compression=None, use_dictionary=False)
    return dd.read_parquet(folder)


def main():
    task = made_inputs.dense(900_000, 512)
    print(f"{2 * task.X_source.nbytes / 1e9:.2f} GB of data, {WORKERS * LIMIT / 1e9} GB of workers")
    cluster = LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, memory_limit=LIMIT, dashboard_address=None
    )
    with tempfile.TemporaryDirectory() as folder, cluster, Client(cluster):
        source = write_parquet(task.X_source, Path(folder, "source"))
        target = write_parquet(task.X_target, Path(folder, "target"))
        for method in sys.argv[1:] or ("auto", "cdda", "jda"):
            for where, Xs, Xt in (("Dask", source, target), ("memory", task.X_source, task.X_target)):
                model, elapsed = seconds(lambda: make_method(method).adapt(Xs, task.y_source, Xt), 0)  # noqa: B023
                accuracy = 100 * np.mean(model.target_labels_ == task.y_target)
                print(f"{method:5} {where:7} {elapsed:6.1f} s {accuracy:6.2f}%", flush=True)


if __name__ == "__main__":
    main()
