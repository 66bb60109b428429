"""Time reading a 100,000 x 200 CSV into features and writing its predictions, against pyarrow alone.

python benchmarks/table_io.py [--rows N] [--columns N] [--repeats N]
"""

import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.csv
from harness import run, size, timed

from unshift.estimator.predictions import Predictions
from unshift.io import ColumnChoices, read_task
from unshift.io.writers import table_writer

CLASSES = np.array(["acetone", "ammonia", "ethanol", "toluene"])


def write_table(path: Path, n_rows: int, n_columns: int) -> None:
    rng = np.random.default_rng(n_rows)
    columns = {"sample": [f"s{row:07d}" for row in range(n_rows)], "gas": rng.choice(CLASSES, n_rows)}
    columns |= {f"sensor_{number}": rng.normal(size=n_rows).round(5) for number in range(n_columns)}
    pyarrow.csv.write_csv(pa.table(columns), path)


def with_pyarrow(source: Path, target: Path, output: Path, proba: np.ndarray) -> None:
    pyarrow.csv.read_csv(source)
    table = pyarrow.csv.read_csv(target)
    results = {"prediction": CLASSES[proba.argmax(axis=1)], "confidence": proba.max(axis=1).round(4)}
    pyarrow.csv.write_csv(pa.table({"sample": table["sample"], **results}), output)


def with_unshift(source: Path, target: Path, output: Path, proba: np.ndarray) -> None:
    """Includes finding the layout, the columns' roles and their medians, and building the matrices."""
    # A stand-in for a fitted model, so that no fit is timed.
    found = Predictions(
        CLASSES[proba.argmax(axis=1)], np.zeros(len(proba), bool), CLASSES, proba.max(axis=1), proba
    )
    model = SimpleNamespace(predictions=lambda: found)
    task = read_task(source, target, ColumnChoices(label="gas"))
    with table_writer(output) as write:
        write(task.predictions(model))


def main(*, rows=100_000, columns=200, repeats=3):
    rows, columns = size((rows, columns), (100, 5))
    proba = np.random.default_rng(0).dirichlet(np.ones(len(CLASSES)), rows)
    with tempfile.TemporaryDirectory() as folder:
        source, target, output = (Path(folder, name) for name in ("source.csv", "target.csv", "out.csv"))
        write_table(source, rows, columns)
        write_table(target, rows, columns)
        times = {with_pyarrow: [], with_unshift: []}
        for _ in range(repeats):
            for way, taken in times.items():
                (_, wall), cpu = timed(timed, way, source, target, output, proba, clock=time.process_time)
                taken.append([wall, cpu])
    floor, ours = (np.min(taken, axis=0) for taken in times.values())
    print(f"Source and target of {rows:,} x {columns:,}; threads: {pa.cpu_count()}")
    for clock, theirs, own in zip(("wall", "CPU"), floor, ours, strict=True):
        print(f"{clock:>4} time: pyarrow {theirs:.2f} s, unshift {own:.2f} s, ratio {own / theirs:.2f}")


if __name__ == "__main__":
    run(main)
