import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat
from sklearn.preprocessing import normalize
from suite_files import COLUMNS, ROWS, blobs, use_folder, write_field, write_suite

from unshift.datasets import FAMILIES, SUITES, DataWarning, MissingDataError, load_demo, load_suite, readers

FIELDS = [name for names in FAMILIES.values() for name in names]
pytestmark = pytest.mark.filterwarnings("ignore::unshift.datasets.DataWarning")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    return use_folder(tmp_path, monkeypatch)


def nearest_neighbor_accuracy(task):
    source, target = (normalize(X.astype(np.float32)) for X in (task.X_source, task.X_target))
    nearest = np.asarray((target @ source.T).argmax(axis=1)).ravel()
    return 100 * np.mean(task.y_source[nearest] == task.y_target)


@pytest.mark.parametrize("name", [name for name in SUITES if name not in FIELDS])
def test_every_layout_gives_samples_as_rows(folder, name):
    write_suite(folder, name)
    tasks = load_suite(name)
    assert len({task.name for task in tasks}) == len(SUITES[name].pairs)
    for task in tasks:
        assert task.X_source.shape == (ROWS, 128 if name == "gas-drift" else COLUMNS)
        assert task.y_target.shape == (task.X_target.shape[0],)
        assert sparse.issparse(task.X_source) == (name == "reuters")
    assert nearest_neighbor_accuracy(tasks[0]) == 100


def test_a_field_suite_gives_frames_or_says_that_it_is_missing(folder):
    with pytest.raises(MissingDataError, match=r"heart-disease\.parquet: it has no download"):
        load_suite("heart-disease")
    write_field(folder, "heart-disease")
    task = load_suite("heart-disease")[0]
    assert task.name == "cleveland>hungary" and list(task.X_target) == ["age", "pain", "pressure", "smoker"]
    assert isinstance(task.X_source, pd.DataFrame) and set(task.y_source) == {"ill", "well"}


def test_the_field_suites_are_those_of_the_data_folder(data_folder):
    index = json.loads((data_folder / "fields" / "index.json").read_text())
    for family, names in FAMILIES.items():
        listed = {name: about["pairs"] for name, about in index.items() if about["family"] == family}
        assert {name: list(map(list, SUITES[name].pairs)) for name in names} == listed


def test_surf_is_standardised_within_each_domain(folder):
    write_suite(folder, "surf")
    counts, y = blobs(0)
    counts[:, 0] = 0
    savemat(folder / "surf/Caltech10_SURF_L10.mat", {"fts": counts, "labels": y})
    X = load_suite("surf")[0].X_source
    shares = (counts / counts.sum(axis=1, keepdims=True))[:, 1:]
    np.testing.assert_allclose(X[:, 1:], (shares - shares.mean(axis=0)) / shares.std(axis=0))
    assert not X[:, 0].any()


def test_label_shift_thins_classes_in_alphabetical_order():
    y = np.tile([f"class {number:02}" for number in reversed(range(31))], 2000)
    X = np.arange(len(y))[:, None]
    assert set(readers.first_ten_classes(X, y)[1]) == {f"class {number:02}" for number in range(10)}
    rows, labels = readers.long_tail(X, y)
    shares = np.unique(labels, return_counts=True)[1] / 2000
    np.testing.assert_allclose(shares, 10 ** (-np.arange(31) / 30), atol=0.04)
    np.testing.assert_array_equal(labels, y[rows.ravel()])
    np.testing.assert_array_equal(rows, readers.long_tail(X, y)[0])


def test_a_partial_suite_runs_what_is_there_and_says_so(folder):
    write_suite(folder, "decaf6", ["dslr", "webcam"])
    with pytest.warns(DataWarning, match=r"(?s)only 2 of 12 tasks.*decaf6.amazon_decaf\.mat"):
        assert [task.name for task in load_suite("decaf6")] == ["webcam>dslr", "dslr>webcam"]


def test_one_domain_is_no_task(folder):
    write_suite(folder, "pie-rebuilt", ["PIE1"])
    with pytest.raises(MissingDataError, match=r"PIE07\.mat: it has no download"):
        load_suite("pie-rebuilt")


def test_a_file_that_is_not_the_published_one_is_flagged(folder):
    write_suite(folder, "digits")
    with pytest.warns(DataWarning, match=r"USPS_vs_MNIST\.mat is not the published file"):
        load_suite("digits")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:300]), "damaged"),
        (lambda path: path.write_text("<html>Not found</html>"), "damaged"),
        (lambda path: savemat(path, {"fts": np.eye(3)}), "lacks a variable.*'fea'"),
        (lambda path: savemat(path, {"fea": np.eye(3), "gnd": [1, 2]}), "3 samples but 2 labels"),
    ],
)
def test_a_bad_file_is_named(folder, spoil, message):
    write_suite(folder, "pie")
    spoil(folder / "pie/PIE09.mat")
    with pytest.raises(ValueError, match=f"PIE09.mat.*{message}"):
        load_suite("pie")


def test_an_unknown_suite_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"Unknown suite 'mnist'.*digits, coil20"):
        load_suite("mnist")


def test_the_demo_is_repeatable_and_hurts_a_source_only_model():
    task = load_demo()
    np.testing.assert_array_equal(task.X_target, load_demo().X_target)
    assert task.X_target.min() >= 0 and task.X_target.max() <= 16
    assert 50 < nearest_neighbor_accuracy(task) < 75


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "digits": 55.32,
        "coil20": 83.20,
        "surf": 40.93,
        "pie-rebuilt": 34.7,
        "office31-resnet50": 79.7,
        "office31-partial": 84.5,
        "office31-long-tail": 83.5,
        "office-caltech-resnet50": 93.5,
        "amazon-reviews": 60.1,
        "gas-drift": 32.8,
        "reuters": 63.3,
    }.items(),
)
def test_real_suites_give_the_known_nearest_neighbor_accuracy(data_folder, name, expected):
    try:
        tasks = load_suite(name, download=False)
    except MissingDataError:
        pytest.skip(f"{name} is not in the data folder")
    assert np.mean([nearest_neighbor_accuracy(task) for task in tasks]) == pytest.approx(expected, abs=0.1)
