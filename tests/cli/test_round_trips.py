"""A table keeps its row order, identifiers and labels, whichever library wrote it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import run
from sensor_tables import read_output

LABELS = ["007", "7", "1.10", "TRUE", "é ü", "a,b", 'say "x"', "2024-01-02", "1e5", "null"]
IDS = [
    lambda n: f"{n:06d}",
    lambda n: str(4006381334767 + n),
    lambda n: f'S;{n}, "é"',
    lambda n: str(np.datetime64("2020-01-01") + n),
    lambda n: f"{n}e3",
]


def with_dask(frame, path):
    pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=13).to_parquet(path)


WRITERS = {
    "pandas.csv": lambda frame, path: frame.to_csv(path),
    "pandas.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "pandas.csv.zip": lambda frame, path: frame.to_csv(path, index=False),
    "pandas.parquet": pd.DataFrame.to_parquet,
    "pandas.feather": pd.DataFrame.to_feather,
    "pandas.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "openpyxl.xlsx": lambda frame, path: frame.to_excel(path, engine="openpyxl"),
    "xlsxwriter.xlsx": lambda frame, path: frame.to_excel(path, engine="xlsxwriter", index=False),
    "polars.csv": lambda frame, path: pl.from_pandas(frame).write_csv(path),
    "polars.parquet": lambda frame, path: pl.from_pandas(frame).write_parquet(path, row_group_size=7),
    "polars.arrow": lambda frame, path: pl.from_pandas(frame).write_ipc(path),
    "polars.ndjson": lambda frame, path: pl.from_pandas(frame).write_ndjson(path),
    "dask": with_dask,
}
READERS = {
    "csv": read_output,
    "parquet": pd.read_parquet,
    "feather": pd.read_feather,
    "jsonl": lambda path: pd.read_json(path, lines=True, dtype=False, convert_dates=False),
    "xlsx": lambda path: pd.read_excel(path, dtype=str, keep_default_na=False, engine="calamine"),
}


def table(rng, classes, make_id):
    y = rng.permutation(np.arange(rng.integers(40, 70)) % len(classes))
    numbers = (10 * y[:, None] + rng.normal(size=(len(y), 3))) * [1, 1e3, 1e-3]
    frame = pd.DataFrame(numbers.round(6), columns=["a", "b", "c"])
    frame = frame.assign(id=list(map(make_id, rng.permutation(1000)[: len(y)].tolist())), kind=classes[y])
    return frame[rng.permutation(frame.columns)]


@pytest.mark.parametrize("seed", range(len(IDS)))
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.slow(keep="-0$|csv-")
def test_order_identifiers_and_labels_survive(name, seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, suffix = np.random.default_rng([seed, len(name)]), list(READERS)[seed]
    classes = rng.choice(LABELS, 4, replace=False)
    source, target = table(rng, classes, IDS[seed]), table(rng, classes, IDS[seed])
    WRITERS[name](source, f"s-{name}")
    WRITERS[name](target.drop(columns="kind"), f"t-{name}")
    run(f"adapt s-{name} t-{name} --label kind --method nn --save model -o p.{suffix}")
    run(f"predict model t-{name} -o q.{suffix}")
    for output in (READERS[suffix](f"{stem}.{suffix}") for stem in "pq"):
        assert output.id.tolist() == target.id.tolist()
        assert output.prediction.tolist() == target.kind.tolist()
