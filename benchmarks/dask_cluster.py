"""Fit on partitioned data that is larger than a local cluster's memory, and compare with a fit in memory.

python benchmarks/dask_cluster.py [METHOD]...
"""

import tempfile
from pathlib import Path

import dask.dataframe as dd
import made_inputs
import pandas as pd
from distributed import Client, LocalCluster
from harness import accuracy, few, run, size, timed

from unshift.catalog import make_method

WORKERS, LIMIT = 2, 800 * 10**6
ROWS_A_FILE = 10_000


def write_parquet(X, folder):
    folder.mkdir()
    for start in range(0, len(X), ROWS_A_FILE):
        frame = pd.DataFrame(X[start : start + ROWS_A_FILE]).add_prefix("x")
        frame.to_parquet(folder / f"{start:09}.parquet", compression=None, use_dictionary=False)
    return dd.read_parquet(folder)


def main(*methods):
    task = made_inputs.dense(900_000, 512)
    print(f"{2 * task.X_source.nbytes / 1e9:.2f} GB of data, {WORKERS * LIMIT / 1e9} GB of workers")
    workers = size({"memory_limit": LIMIT}, {"memory_limit": None, "processes": False, "protocol": "tcp://"})
    cluster = LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, **workers
    )
    with tempfile.TemporaryDirectory() as folder, cluster, Client(cluster):
        source = write_parquet(task.X_source, Path(folder, "source"))
        target = write_parquet(task.X_target, Path(folder, "target"))
        for method in methods or few(["auto", "cdda", "jda"]):
            for where, Xs, Xt in (("Dask", source, target), ("memory", task.X_source, task.X_target)):
                model, elapsed = timed(make_method(method).adapt, Xs, task.y_source, Xt)
                print(f"{method:5} {where:7} {elapsed:6.1f} s {accuracy(model, task):6.2f}%", flush=True)


if __name__ == "__main__":
    run(main)
