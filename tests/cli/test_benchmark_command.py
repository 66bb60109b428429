import json
import sys

import pandas as pd
import pytest
from click.testing import CliRunner
from suite_files import use_folder, write_field, write_suite

from unshift.cli import main
from unshift.datasets import FAMILIES, data_folder


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("UNSHIFT_RESULTS", str(tmp_path / "cells"))
    write_suite(use_folder(tmp_path / "data", monkeypatch), "decaf6", ["dslr", "webcam"])
    return tmp_path


def unshift(line):
    return CliRunner().invoke(main, line.split())


def test_a_partial_suite_is_printed_and_written(folder):
    result = unshift("benchmark decaf6 --method source-nn --seeds 2 --output out.csv --output out.tex")
    assert result.exit_code == 0
    assert "dslr>webcam  100.00 ± 0.00" in result.stdout and "Only 2 of the 12 tasks" in result.stdout
    assert "amazon_decaf.mat" in result.stderr
    assert len(pd.read_csv("out.csv")) == len(list((folder / "cells").iterdir())) == 4
    assert r"\begin{tabular}" in (folder / "out.tex").read_text()


def test_settings_go_to_the_methods_that_have_them():
    result = unshift("benchmark decaf6 --method jda --method source-nn --set n_components=2 --json")
    methods = [suite["method"] for suite in json.loads(result.stdout)["suites"]]
    assert methods == ["jda (n_components=2)", "source-nn"]


def test_a_users_own_estimator_may_fail_without_ending_the_run(folder):
    (folder / "my_methods.py").write_text(
        "from sklearn.svm import SVC\ngood = SVC()\ndef bad(): return SVC(C=-1)\n"
    )
    result = unshift("benchmark decaf6 --method my_methods:bad --method my_methods.py:good --output out.csv")
    assert result.exit_code == 1
    assert "my_methods:bad failed on decaf6 webcam>dslr and in 1 more" in result.stderr
    assert list(pd.read_csv("out.csv")["accuracy"].fillna(0)) == [0, 100, 0, 100]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name at least one suite"),
        ("decaf", "Unknown suite"),
        ("decaf6 digits", "USPS_vs_MNIST.mat: save https://"),
        ("decaf6 --method nope", "Unknown method"),
        ("decaf6 --set nope=1", "No chosen method has a parameter 'nope'"),
        ("decaf6 --seeds 2 --set random_state=5", "one or the other"),
        ("decaf6 --output out.pdf", "Cannot tell the format"),
        ("decaf6 --output nowhere/out.csv", "no folder"),
    ],
)
def test_mistakes_are_named_before_any_fit(folder, arguments, message):
    result = unshift(f"benchmark --method source-nn {arguments}")
    assert result.exit_code != 0 and message in result.stderr
    assert not (folder / "cells").exists()


@pytest.mark.slow
def test_a_family_of_field_suites_runs_with_the_plain_baselines(folder):
    for name in FAMILIES["texts"]:
        write_field(data_folder(), name)
    methods = ["plain", "source-logistic", "source-forest", "source-boosting", "coral"]
    result = unshift(f"benchmark texts --json {' '.join(f'--method {name}' for name in methods)}")
    means = json.loads(result.stdout)["suites"]
    assert [mean["method"] for mean in means] == methods * 2
    assert all(mean["accuracy"] > 60 and mean["auc"] > 65 for mean in means)


def test_suites_are_listed():
    assert "gas-drift                 7 tasks" in unshift("benchmark --list").stdout


def test_the_demo_gains_from_adapting():
    figures = json.loads(unshift("demo --json").stdout)
    assert figures["method"] == "auto" and figures["adapted"] > figures["source_only"] + 15


def test_the_demo_says_that_its_shift_is_simulated():
    text = unshift("demo --method cdda").stdout
    assert "simulated change of scanner" in text and "without adaptation" in text and "(CDDA)" in text
