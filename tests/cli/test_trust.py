"""What the command line says about new classes, true labels and gaps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import fails, run
from sensor_tables import read_output
from synthetic import blobs

XS, YS, XT, YT = blobs(360, 12, n_classes=5, noise=0.2)
NAMES = np.array(["ash", "elm", "fir", "oak", "larch"])
SOURCE, TARGET = (
    pd.DataFrame(X.round(3), columns=[f"x{j}" for j in range(12)]).assign(tree=NAMES[y])
    for X, y in ((XS[YS < 4], YS[YS < 4]), (XT, YT))
)
ADAPT = "adapt source.csv target.csv --label tree -o p.csv"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SOURCE.to_csv("source.csv", index=False)
    TARGET.to_csv("target.csv", index=False)


def test_new_classes_are_warned_of_and_labelled_on_request():
    default = run(f"{ADAPT} --json")["diagnosis"]
    assert default["verdict"] != "good" and "--unknown" in default["warnings"][0]
    told = run(f"{ADAPT} --unknown other --probabilities --save model --report r.html --json")
    assert told["accuracy"] == told["recall"]["other"] == 1
    assert (read_output("p.csv").prediction == "other").tolist() == (YT == 4).tolist()
    assert run("predict model target.csv -o q.csv --probabilities --json")["accuracy"] == 1
    pd.testing.assert_frame_equal(read_output("q.csv"), read_output("p.csv"))
    assert "works with --method auto only" in fails(f"{ADAPT} --unknown other --method coral")
    assert "is a class of the source" in fails(f"{ADAPT} --unknown ash")


def test_a_sheet_may_name_a_new_class():
    run(ADAPT)
    run("sample p.csv --rows 30 -o s.csv")
    sheet = pd.read_csv("s.csv")
    sheet.assign(label=NAMES[YT[sheet.row - 1]]).to_csv("s.csv", index=False)
    assert "'larch' is none of the source's classes" in fails(f"{ADAPT} --target-labels s.csv")
    found = run(f"{ADAPT} --target-labels s.csv --unknown other --save model --json")
    assert (found["accuracy"], found["scored_rows"]) == (1, 330)
    assert run("predict model target.csv -o q.csv --json")["scored_rows"] == 330


def test_the_verdict_heeds_the_measured_accuracy():
    known = TARGET[YT < 4]
    known.assign(tree=np.roll(known.tree, 1)).to_csv("target.csv", index=False)
    text = run(f"{ADAPT} --report r.html")
    for shown in (text, Path("r.html").read_text("utf-8")):
        assert "Do not rely on these labels" in shown and "look reliable" not in shown


@pytest.mark.parametrize("method", ["auto", "coral"])
def test_a_column_that_is_mostly_filled_in_is_not_called_shifted(method):
    source, target = SOURCE.iloc[::2], SOURCE.iloc[1::2]
    source, target = (X.assign(soil=np.where(X.x0 > 0, "clay", "sand")) for X in (source, target))
    source.to_csv("source.csv", index=False)
    target.loc[np.arange(len(target)) % 8 > 0, ["x3", "soil"]] = None
    target.to_csv("target.csv", index=False)
    shifted = run(f"{ADAPT} --method {method} --json")["diagnosis"]["shifted_columns"]
    assert {column["name"] for column in shifted} == {"gaps in x3", "gaps or new values in soil"}
