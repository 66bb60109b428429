"""`unshift adapt` and `AutoAdapter` read one table alike, and so give the same predictions."""

import warnings

import numpy as np
import pandas as pd
import pytest
from commands import run
from sensor_tables import read_output

import unshift
from unshift import AutoAdapter, datasets

SUITES = [suite for family in ("populations", "measurements", "texts") for suite in datasets.FAMILIES[family]]
ASKED = dict.fromkeys(datasets.FAMILIES["texts"], "--text text")
ASKED["diabetes-readmission"] = " ".join(
    f"--categorical {name}" for name in ("discharge_disposition_id", "diag_1", "diag_2", "diag_3")
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def in_python(source, y, target):
    with warnings.catch_warnings(action="ignore"):
        return AutoAdapter().adapt(source, y, target)


def assert_the_command_agrees(model, source, y, target, suffix, options=""):
    for name, frame in (("source", source.assign(y=y)), ("target", target)):
        getattr(frame, f"to_{suffix}")(f"{name}.{suffix}", index=False)
    run(f"adapt source.{suffix} target.{suffix} --label y -o out.csv {options}")
    output = read_output("out.csv")
    assert output.prediction.tolist() == model.target_labels_.tolist()
    np.testing.assert_allclose(output.confidence.astype(float), model.target_proba_.max(axis=1), atol=1e-3)


def table(n_rows, seed):
    """The label follows `v`, whose cells each case then types in its own way."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"v": rng.integers(100, 2400, n_rows), "noise": rng.normal(size=n_rows).round(3)})
    return frame, np.where(frame.v > 1250, "high", "low")


def either(low, high):
    return lambda v: np.where(v > 1250, high, low)


def every_tenth(cell):
    return lambda v: v.where(v.index % 10 > 0, cell)


def same(write):
    return write, write, ""


TYPED = {
    "prices": same(lambda v: (v / 100).map("${:.2f}".format)),
    "percentages": same(lambda v: (v / 100).map("{:.1f}%".format)),
    "thousands": same(lambda v: v.map("{:,.2f}".format)),
    "a question mark": (lambda v: every_tenth("?")((v // 100).astype(str)), lambda v: v // 100 + 0.25, ""),
    "placeholders": (every_tenth(-9999), every_tenth(-32768), ""),
    "flags": (either(0, 1), either("no", "Yes"), ""),
    "booleans": same(either(False, True)),
    "long categories": same(either("income is < 50 k", "income is > 50 k")),
    "a few sentences": (either("it was really bad", "it was really good"), either("so bad", "so good"), ""),
    "times of day": same(either("08:00", "18:00")),
    "a word among flags": (
        either("false", "true"),
        lambda v: np.where(v.index == 7, "unknown", either("false", "true")(v)),
        "",
    ),
    "a word among a few numbers": (
        either("1.5", "2.5"),
        lambda v: np.where(v.index == 7, "other", either("1.5", "2.5")(v)),
        "--categorical v",
    ),
    "letter case": same(either("Aa", "aa")),
    "codes": (either("01", "02"), either(1, 2), "--categorical v"),
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("case", TYPED)
def test_typed_cells(case, suffix):
    (source, y), (target, truth) = table(200, 0), table(100, 1)
    in_source, in_target, options = TYPED[case]
    source, target = source.assign(v=in_source(source.v)), target.assign(v=in_target(target.v))
    model = in_python(source, y, target)
    assert np.mean(model.target_labels_ == truth) > 0.9
    # A column with one value for each class is asked about.
    assert_the_command_agrees(model, source, y, target, suffix, options or "--feature v")


def test_columns_that_are_left_out():
    (source, y), (target, _) = table(200, 0), table(100, 1)
    source, target = (
        frame.assign(
            n=frame.index, day="2024-03-01", lab=[f"{side}1", f"{side}2"] * (len(frame) // 2), unit="g"
        )
        for side, frame in (("s", source), ("t", target))
    )
    with pytest.warns(UserWarning, match="not used: 'n' .*'day' .*'unit' "):
        model = AutoAdapter().adapt(source, y, target)
    assert_the_command_agrees(model, source, y, target, "csv")
    unshift.save(model, "model")
    target[["v", "noise", "lab"]].to_csv("later.csv", index=False)
    run("predict model later.csv -o again.csv")
    assert read_output("again.csv").prediction.tolist() == model.target_labels_.tolist()


@pytest.mark.parametrize("suite", SUITES)
def test_field_suites(suite, data_folder):
    task = next(iter(datasets.load_suite(suite)))
    rng = np.random.default_rng(0)
    rows, target_rows = (rng.permutation(len(X))[:200] for X in (task.X_source, task.X_target))
    source, target = (
        X.iloc[own].reset_index(drop=True) for X, own in ((task.X_source, rows), (task.X_target, target_rows))
    )
    y, options = task.y_source[rows], ASKED.get(suite, "")
    assert_the_command_agrees(in_python(source, y, target), source, y, target, "parquet", options)
    # CSV has no float32, so the same table is the one with the digits that CSV keeps.
    source, target = (
        X.assign(**{name: X[name].astype(str).astype(float) for name in X.select_dtypes("float32")})
        for X in (source, target)
    )
    assert_the_command_agrees(in_python(source, y, target), source, y, target, "csv", options)
