import copy
import importlib.util
import io
import json
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sensor_tables import read_output, readings
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import unshift
from unshift.catalog import METHODS, make_method
from unshift.core.backend import dense
from unshift.io import load_saved, predict_file
from unshift.persistence.models import FORMAT_VERSION
from unshift.persistence.values import STORABLE

FIXTURES = Path(__file__).parent / "fixtures"
COLUMNS = ["resistance", "slope", "count"]
SOURCE, TARGET = readings(), readings(seed=1, shift=0.3)
XS, Y, XT = SOURCE[COLUMNS].to_numpy(), SOURCE.gas.to_numpy(), TARGET[COLUMNS].to_numpy()

IN_A_NEW_PROCESS = """
import pathlib, sys, numpy, unshift
for path in pathlib.Path(sys.argv[1]).glob("*.unshift"):
    model, X = unshift.load(path), numpy.load(path.parent / "X.npy")
    numpy.savez(path.with_suffix(".npz"), labels=model.predict(X).astype(str), proba=model.predict_proba(X),
                source=model.transform(X, sample_domain=2))
"""


def reloaded(model, tmp_path):
    unshift.save(model, tmp_path / "model.unshift")
    return unshift.load(tmp_path / "model.unshift")


@pytest.mark.slow
def test_every_estimator_repeats_itself_exactly_in_a_new_process(tmp_path):
    names = [name for name in METHODS if name not in ("dan", "jan") or importlib.util.find_spec("torch")]
    models = {name: make_method(name) for name in names} | {"kernel": unshift.CDDA(kernel="rbf")}
    for name, model in models.items():
        if "n_steps" in model.get_params():
            model.set_params(n_steps=5)
        model.adapt(XS, Y, XT[::2], source_domain=np.arange(60) % 2 + 1)
        unshift.save(model, tmp_path / f"{name}.unshift")
    np.save(tmp_path / "X.npy", XT)
    subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS, tmp_path], check=True)
    for name, model in models.items():
        with np.load(tmp_path / f"{name}.npz") as found:
            np.testing.assert_array_equal(found["labels"], model.predict(XT), err_msg=name)
            np.testing.assert_array_equal(found["proba"], model.predict_proba(XT), err_msg=name)
            np.testing.assert_array_equal(found["source"], model.transform(XT, sample_domain=2), err_msg=name)


@pytest.mark.parametrize("method", ["auto", "cdda"])
def test_parameters_and_fitted_attributes_come_back_whole(method, tmp_path):
    model = make_method(method, max_rows=500).adapt(SOURCE[COLUMNS], SOURCE.gas, TARGET[COLUMNS])
    loaded = reloaded(model, tmp_path)
    assert vars(loaded).keys() == vars(copy.copy(model)).keys()
    for name in vars(loaded).keys() - {"model_"}:
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name), err_msg=name)
    with pytest.raises(ValueError, match="order"):
        loaded.predict(TARGET[COLUMNS[::-1]])


@pytest.mark.parametrize(
    "classes", [[-1, 0, 7], [True, False, True], [1.0, 2.0, 3.0], np.array([1, 2, 3], "M8[D]")]
)
def test_labels_keep_their_type(classes, tmp_path):
    model = unshift.NearestNeighbor(random_state=np.random.RandomState(0)).adapt(
        XS, np.repeat(classes, 20), XT
    )
    np.testing.assert_array_equal(reloaded(model, tmp_path).predict(XT), model.predict(XT), strict=True)


def test_sparse_training_rows(tmp_path):
    X = scipy.sparse.random_array((60, 300), density=0.05, rng=0, format="csr")
    model = unshift.NearestNeighbor().adapt(X, Y, X[:20])
    np.testing.assert_array_equal(reloaded(model, tmp_path).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("rows", [40, 60])
@pytest.mark.parametrize(
    "classifier", [LogisticRegression(C=3), LinearSVC(), RidgeClassifier(), LinearDiscriminantAnalysis()]
)
def test_linear_classifiers_are_stored_as_arrays(classifier, rows, tmp_path):
    model = unshift.CORAL(classifier=classifier).adapt(XS[:rows], Y[:rows], XT)
    loaded = reloaded(model, tmp_path)
    np.testing.assert_array_equal(loaded.predict(XT), model.predict(XT))
    np.testing.assert_allclose(loaded.predict_proba(XT), model.predict_proba(XT), atol=1e-6)
    assert loaded.classifier.get_params() == classifier.get_params()


def test_what_cannot_be_saved_says_so_and_writes_nothing(tmp_path):
    for model, message in (
        (
            unshift.CORAL(classifier=RandomForestClassifier(3)).adapt(XS, Y, XT),
            "RandomForestClassifier cannot be saved",
        ),
        (make_pipeline(unshift.CORAL()), "not a Pipeline"),
        (unshift.CORAL(), "not fitted"),
    ):
        with pytest.raises(ValueError, match=message):
            unshift.save(model, tmp_path / "model.unshift")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def members(tmp_path):
    unshift.save(unshift.NearestNeighbor().adapt(XS, Y, XT), tmp_path / "good.unshift")
    with zipfile.ZipFile(tmp_path / "good.unshift") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_only_known_types_and_plain_arrays_load(members, tmp_path):
    objects = io.BytesIO()
    np.save(objects, np.array([{}], dtype=object))
    for changed in (
        {"model.json": members["model.json"].replace(b'"NearestLabel"', b'"pathlib.Path"')},
        {"model.json": members["model.json"].replace(b'"NearestLabel"', b'"ExternalClassifier"')},
        {"model.json": members["model.json"].replace(b'"history_"', b'"predict"')},
        {"0.npy": objects.getvalue()},
    ):
        with pytest.raises(ValueError, match="cannot be read as an unshift model"):
            unshift.load(packed(tmp_path / "changed.unshift", members | changed))


def test_damaged_foreign_and_newer_files_are_refused(members, tmp_path):
    good, path = (tmp_path / "good.unshift").read_bytes(), tmp_path / "bad.unshift"
    flipped = good.replace(members["0.npy"], members["0.npy"][:-1] + b"\x55")
    for content in (good[:-50], flipped, pickle.dumps([1]), b""):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="cannot be read as an unshift model"):
            unshift.load(path)
    newer = json.dumps(json.loads(members["model.json"]) | {"version": FORMAT_VERSION + 1})
    with pytest.raises(ValueError, match="Upgrade unshift"):
        unshift.load(packed(path, members | {"model.json": newer}))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_models_of_every_format_version_open_whole(version, tmp_path):
    folder = FIXTURES / f"format-{version}"
    models = sorted(folder.glob("*.unshift"))
    assert models
    for path in models:
        predict_file(path, folder / "target.csv", tmp_path / "out.csv")
        saved = load_saved(path)
        numbers = ["prediction", "low", "high"] if "quantity" in path.name else ["confidence"]
        found, expected = (
            read_output(file).astype(dict.fromkeys(numbers, float))
            for file in (tmp_path / "out.csv", path.with_suffix(".csv"))
        )
        pd.testing.assert_frame_equal(found, expected, atol=2e-4)
        kept = getattr(saved.estimator, "target_predictions_" if "low" in numbers else "target_labels_")
        assert kept.tolist() == pytest.approx(expected.prediction.tolist())
        assert saved.command[:2] == ("source.csv", None)
        assert saved.reference is not None


def test_a_format_1_model_learns_which_labels_it_was_given(tmp_path, monkeypatch):
    assert unshift.load(FIXTURES / "format-1" / "auto.unshift").given_rows_.tolist() == []
    model = unshift.AutoAdapter().adapt(XS, Y, XT, np.where(np.arange(60) % 25 == 0, Y, None))
    assert reloaded(model, tmp_path).given_rows_.tolist() == [0, 25, 50]
    del model.given_rows_
    monkeypatch.setattr("unshift.persistence.models.FORMAT_VERSION", 1)
    assert reloaded(model, tmp_path).given_rows_.tolist() == [0, 25, 50]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/python/*.unshift")), ids=lambda path: path.stem)
def test_models_saved_from_python_give_the_same_answers(path):
    model, kept = unshift.load(path), np.load(path.with_suffix(".npz"))
    answer, rows = getattr(model, "predict_proba", model.predict), (kept["X"], kept["ids"])
    np.testing.assert_allclose(answer(*rows), kept["outputs"], atol=1e-5)
    np.testing.assert_allclose(dense(model.transform(*rows)), kept["features"], atol=1e-5)


def test_every_stored_type_has_a_fixture():
    held = set()
    for path in [*FIXTURES.rglob("*.unshift"), *FIXTURES.rglob("*.zip")]:
        with zipfile.ZipFile(path) as archive:
            held.update(re.findall(r'"type": "(\w+)"', archive.read("model.json").decode()))
    assert held == set(STORABLE)


def test_older_models_learn_whether_they_adapted():
    names = ("format-1/auto", "format-2/plain", "format-2/targets", "format-2/quantity")
    assert [unshift.load(FIXTURES / f"{name}.unshift").adapted_ for name in names] == [
        True,
        False,
        True,
        False,
    ]
