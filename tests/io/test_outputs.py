import errno
import os

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from sensor_tables import read_output

from unshift.diagnostics import Predictions
from unshift.io.atomic import atomic_write, check_outputs
from unshift.io.writers import prediction_table, result_columns, table_writer

TEXTS = [
    "=1+1",
    "@SUM(A1)",
    "-2+3",
    " =A1",
    "a;=1",
    'say "hi",\nbye',
    "007",
    "-1",
    "+1",
    "-",
    "NA",
    "https://example.org",
]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(failure, tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(type(failure)), atomic_write(path) as draft:
        draft.write_text("half")
        raise failure
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_links_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.touch(0o600)
    link.symlink_to(real)
    with atomic_write(link) as draft:
        draft.write_text("new")
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o600)
    with pytest.raises(ValueError, match="also an input"):
        check_outputs([link], [real])


def test_impossible_outputs_are_refused(tmp_path):
    for outputs, message in (
        ([tmp_path / "a", None, tmp_path / "." / "a"], "also another output"),
        ([tmp_path / "missing" / "a"], "there is no folder"),
        ([tmp_path], "a folder or a device"),
    ):
        with pytest.raises(ValueError, match=message):
            check_outputs(outputs)
    with pytest.raises(ValueError, match="part of the input"):
        check_outputs([tmp_path / "part-0.parquet"], [tmp_path])


def written(path, table):
    with table_writer(path) as write:
        write(table[:5])
        write(table[5:])
    return path


@pytest.mark.parametrize(("name", "sep"), [("out.csv", ","), ("out.tsv", "\t")])
def test_no_formula_reaches_a_text_file(name, sep, tmp_path):
    frame = read_output(written(tmp_path / name, pa.table({"=name": TEXTS, "n": [-0.5] * 12})), sep=sep)
    assert frame.to_dict("list") == {
        "'=name": [f"'{text}" for text in TEXTS[:4]] + TEXTS[4:],
        "n": ["-0.5"] * 12,
    }


def test_excel_and_parquet_keep_text_exactly(tmp_path):
    table = pa.table({"=name": TEXTS, "serial": [2**60 + 1] * 12})
    sheet = openpyxl.load_workbook(written(tmp_path / "out.xlsx", table)).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ["=name", *TEXTS]
    ]
    assert sheet["B13"].value == str(2**60 + 1)
    assert pd.read_parquet(written(tmp_path / "out.parquet", table)).to_dict("list") == table.to_pydict()


def test_unreadable_images_keep_their_place():
    ids = {"image": pa.chunked_array([["a.jpg", "c.jpg"]])}
    table = prediction_table(
        ids,
        np.ones(2, bool),
        result_columns(Predictions.of_classes(np.array(["x", "y"]), np.eye(2))),
        {"b.jpg": "cut short"},
    )
    assert table.to_pydict() == {
        "image": ["a.jpg", "b.jpg", "c.jpg"],
        "prediction": ["x", None, "y"],
        "confidence": [1, None, 1],
        "problem": [None, "cut short", None],
    }


def test_an_identifier_named_like_a_result_is_kept():
    table = prediction_table(
        {"confidence": pa.array([7, 8])},
        np.ones(2, bool),
        result_columns(Predictions.of_classes(np.arange(2), np.eye(2))),
        {},
    )
    assert table.to_pydict() == {"confidence (input)": [7, 8], "prediction": [0, 1], "confidence": [1, 1]}
