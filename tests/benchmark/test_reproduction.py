import importlib.util

import pandas as pd
import pytest
from suite_files import use_folder, write_suite

from unshift.benchmark import reproduce
from unshift.benchmark.reproduction import PAPERS
from unshift.datasets import SUITES, DataWarning, MissingDataError
from unshift.datasets.suites import task_name

pytestmark = pytest.mark.filterwarnings("ignore::unshift.datasets.DataWarning")

ALL_BUT_NN = {
    "cdda": ["PCA", "GFK", "TCA", "TSL", "JDA", "printed", "repaired"],
    "fglsf": ["JDA", "CORAL", "CAPLS", "MASF", "SPL", "JAN", "DAN", "FGLSF"],
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    return use_folder(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("name", "averages"),
    [
        ("cdda", [37.46, 39.84, 41.19, 47.22, 49.80, 57.37, 60.12, 62.02]),
        ("fglsf", [73.28, 86.13, 82.14, 88.42, 87.38, 88.40, 87.38, 88.66, 88.79]),
    ],
)
def test_published_figures_cover_every_cell_and_give_the_papers_averages(name, averages):
    paper = PAPERS[name]
    published = pd.Series(paper.published())
    assert set(published.index) == {
        (suite, task_name(*pair), label.split()[0])
        for suite in paper.suites
        for pair in SUITES[suite].pairs
        for label in paper.columns(suite, task_name(*pair))
    }
    assert list(published.groupby(level=2, sort=False).mean()) == pytest.approx(averages, abs=0.011)


def test_cdda_runs_every_column_and_draws_its_figures(folder):
    write_suite(folder, "coil20")
    write_suite(folder, "pie", ["PIE1", "PIE2"])
    write_suite(folder, "surf", ["caltech", "webcam"])
    with pytest.warns(DataWarning, match="Suite digits cannot be loaded"):
        result = reproduce("cdda")
    assert result.table.errors() == result.experiments.errors() == []
    cells = result.table.cells.set_index(["task", "method"])
    assert len(cells) == 6 * 10
    assert cells.loc[("PIE1>PIE2", "JDA"), "published"] == 58.81
    assert cells.loc[("caltech>webcam", "CDDA(b) printed"), "published"] == 47.12
    assert "stand-in" not in str(result) and "Not run, of the paper's suites: digits." in str(result)

    assert list(result.figures) == ["by-task", "by-round", "by-alpha"]
    jda = result.figures["by-round"].axes[0].lines[0]
    assert list(jda.get_ydata()) == cells.loc[("COIL2>COIL1", "JDA"), "rounds"]
    varied = result.experiments.cells.query("suite == 'surf' and series == 'CDDA(b) repaired'")
    assert list(result.figures["by-alpha"].axes[1].lines[1].get_ydata()) == list(varied["accuracy"])
    assert varied["accuracy"].iloc[-1] == cells.loc[("caltech>webcam", "CDDA(b) repaired"), "accuracy"]


def test_fglsf_runs_on_the_papers_layouts_and_draws_its_figures(folder):
    write_suite(folder, "decaf6", ["caltech", "webcam"])
    write_suite(folder, "imageclef", ["caltech", "pascal"])
    result = reproduce("fglsf", skip=["DAN", "JAN"])
    assert result.table.errors() == result.experiments.errors() == []
    cells = result.table.cells.set_index(["task", "method"])
    assert cells.loc[("pascal>caltech", "FGLSF repaired"), ["accuracy", "published"]].tolist() == [100, 95.5]
    assert [len(line.get_xdata()) for line in result.figures["training"].axes[0].lines] == [10, 10]
    assert [len(axes.lines[0].get_xdata()) for axes in result.figures["by-lambda"].axes] == [5, 5, 5]
    assert [line.get_label() for line in result.figures["labelling"].axes[0].lines] == ["fuzzy", "selective"]


def test_a_stand_in_is_labelled_wherever_it_appears(folder):
    write_suite(folder, "pie-rebuilt")
    result = reproduce("cdda", skip=ALL_BUT_NN["cdda"])
    for format in ("text", "markdown", "latex"):
        assert "pie-rebuilt (stand-in for pie)" in result.table.render(format)
    assert "not the paper's data" in result.table.render("json")
    assert set(result.table.cells["suite"]) == {"pie-rebuilt"}
    assert set(result.table.cells["published_on"]) == {"pie"}
    assert "stand-in" in result.figures["by-task"].axes[0].get_title()


def test_a_stand_in_runs_only_beside_an_incomplete_suite(folder):
    write_suite(folder, "decaf6", ["dslr", "webcam"])
    for suite in ("imageclef", "office-caltech-resnet50"):
        write_suite(folder, suite)
    table = reproduce("fglsf", skip=ALL_BUT_NN["fglsf"]).table
    assert list(table.by_suite()["suite"]) == ["decaf6", "office-caltech-resnet50", "imageclef"]
    assert "All 20 tasks" not in table.render()
    chosen = reproduce("fglsf", suites="decaf6", skip=ALL_BUT_NN["fglsf"]).table
    assert set(chosen.cells["suite"]) == {"decaf6"}


def test_without_pytorch_its_columns_are_left_out_with_the_remedy(folder, monkeypatch):
    write_suite(folder, "decaf6", ["dslr", "webcam"])
    real = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *rest: None if name == "torch" else real(name, *rest)
    )
    table = reproduce("fglsf", skip=["JDA", "CORAL", "CAPLS", "MASF", "SPL", "FGLSF"]).table
    assert set(table.cells["method"]) == {"NN"} and '".[torch]"' in table.render()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"paper": "jda"}, ValueError, "Unknown paper"),
        ({"suites": ["reuters"]}, ValueError, "has no suite 'reuters'"),
        ({"skip": ["MEDA"]}, ValueError, "No column is called 'MEDA'"),
        ({"skip": ["NN", *ALL_BUT_NN["cdda"]]}, ValueError, "No column is left"),
        ({}, MissingDataError, "(?s)USPS_vs_MNIST.*COIL_1"),
    ],
)
def test_mistakes_are_named(folder, arguments, error, message):
    with pytest.raises(error, match=message):
        reproduce(**{"paper": "cdda"} | arguments)
