"""When the default adapts, and when it leaves real change alone."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hospitals import choice, patients
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from synthetic import blobs

from unshift import AutoAdapter, load, save
from unshift.auto.shift import gap_anomaly, overlap
from unshift.benchmark import run_benchmark
from unshift.datasets import load_suite

CASES = Path(__file__).parents[1] / "cases"


def plain_score(Xs, ys, Xt, yt):
    return AutoAdapter(shift="population").adapt(Xs, ys, Xt).score(Xt, yt)


@pytest.mark.parametrize("seed", range(3))
def test_a_sicker_hospital_stays_sicker(seed):
    (source, ys), (target, yt) = patients(seed=seed), patients(seed=seed + 10, older=1.5)
    model = AutoAdapter().adapt(source, ys, target)
    assert (choice(model, "shift"), choice(model, "adaptation")) == ("population", "none")
    assert (
        model.target_shares_[0] == pytest.approx(np.mean(yt == "ill"), abs=0.07)
        and np.mean(yt == "ill") > 0.75
    )
    told = AutoAdapter(shift="measurement").adapt(source, ys, target)
    assert told.target_shares_[0] < 0.6 and model.score(target, yt) > told.score(target, yt) + 0.1


def test_the_user_can_forbid_adapting():
    task = blobs(n_rows=300, n_classes=6, noise=1.5, shift=2.5)
    model = AutoAdapter(shift="population").adapt(*task[:3])
    assert choice(model, "adaptation") == "none" and model.choices_[0]["reason"] == "you said so"
    assert AutoAdapter().adapt(*task[:3]).score(*task[2:]) > model.score(*task[2:]) + 0.05
    with pytest.raises(ValueError, match="'shift' parameter"):
        AutoAdapter(shift="sensor").adapt(*task[:3])


def test_rows_selected_by_a_column_are_not_moved_back():
    X, y = load_breast_cancer(return_X_y=True)
    gains = []
    for column in range(0, 30, 4):
        high = X[:, column] > np.median(X[:, column])
        logistic = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(X[high], y[high])
        model = AutoAdapter().adapt(X[high], y[high], X[~high])
        gains.append(model.score(X[~high], y[~high]) - logistic.score(X[~high], y[~high]))
    assert np.mean(gains) > -0.01


@pytest.mark.parametrize(
    ("width", "n_classes", "shift"), [(2, 2, 4.0), (5, 2, 2.0), (2, 4, 1.5), (20, 2, 2.0)]
)
def test_ranges_of_a_quantity_are_not_taken_for_clusters(width, n_classes, shift):
    rng = np.random.default_rng(0)
    Xs, Xt = rng.normal(size=(2, 1000, width))
    Xt[:, 0] += shift
    edges = [0.3] if n_classes == 2 else [-0.7, 0.3, 1.1]
    ys, yt = (np.digitize(X[:, 0] + 0.5 * X[:, 1], edges) for X in (Xs, Xt))
    model = AutoAdapter().adapt(Xs, ys, Xt)
    assert choice(model, "adaptation") == "none" and model.score(Xt, yt) > 0.9


@pytest.mark.parametrize(("name", "label", "least"), [("skew", "dx", 0.9), ("checker", "grade", 0.72)])
def test_other_shares_with_an_offset_and_classes_without_a_mean(name, label, least):
    source, target = (pd.read_csv(CASES / f"{name}_{end}.csv") for end in ("source", "target"))
    ys, yt = source.pop(label), target.pop(label)
    assert AutoAdapter().adapt(source, ys, target).score(target, yt) >= least


def test_a_confident_plain_model_is_not_believed_far_outside_the_source():
    task = blobs(n_rows=300, n_columns=10, n_classes=6, shift=2.5, noise=1.0, seed=16)
    model = AutoAdapter().adapt(*task[:3])
    assert model.evidence_["target_uncertainty"] < 2 * model.evidence_["source_uncertainty"]
    assert model.score(*task[2:]) > 0.8 > 0.5 > plain_score(*task)


def correlated(rng, n_rows=600):
    cause = rng.normal(size=(n_rows, 1))
    return cause + 0.3 * rng.normal(size=(n_rows, 8)), (cause[:, 0] + 0.7 * rng.normal(size=n_rows) > 0)


def test_offsets_that_break_the_correlations_are_removed_even_where_classes_overlap():
    rng = np.random.default_rng(0)
    (Xs, ys), (Xt, yt) = correlated(rng), correlated(rng)
    Xt = 1.2 * Xt + np.array([3, -1, 3, 2, -1, 3, 0, 3])
    model = AutoAdapter().adapt(Xs, ys, Xt)
    assert choice(model, "shift") == "measurement" and "recalibrated" in choice(model, "labeler")
    assert model.score(Xt, yt) > plain_score(Xs, ys, Xt, yt) + 0.1


def test_overlap_and_gap_anomaly_tell_an_offset_from_a_selection():
    rng = np.random.default_rng(0)
    source, target = correlated(rng)[0], correlated(rng)[0]
    offset = target + np.tile([1.0, -1.0], 4)
    assert overlap(source, target) > 0.95 and overlap(source, offset) < 0.05
    assert gap_anomaly(source, target[target[:, 0] > 0]) < 1 and gap_anomaly(source, offset) > 5


def test_gap_anomaly_is_a_ratio_of_mahalanobis_lengths():
    source, target = np.random.default_rng(0).normal(size=(2, 20, 30))
    rows, gap = source - source.mean(axis=0), (target.mean(axis=0) - source.mean(axis=0))[None]
    precision = np.linalg.inv(rows[::2].T @ rows[::2] / 10 + 0.01 * np.eye(30))
    ratios = [np.trace(X @ precision @ X.T) / np.sum(X**2) for X in (gap, rows[1::2])]
    assert gap_anomaly(source, target) == pytest.approx(ratios[0] / ratios[1])


def test_few_labels_for_many_columns_learn_from_the_target(tmp_path):
    Xs, ys, Xt, yt = blobs(n_rows=1000, n_columns=300, n_classes=2, noise=8.0, shift=0.6, seed=1)
    model = AutoAdapter().adapt(Xs[:150], ys[:150], Xt)
    assert (choice(model, "shift"), choice(model, "adaptation")) == ("unclear", "adapt")
    assert choice(model, "average with") and model.score(Xt, yt) > plain_score(Xs[:150], ys[:150], Xt, yt)
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(Xt), model.target_proba_)


def test_a_class_of_separate_clusters_is_adapted_cluster_by_cluster():
    Xs, ys, Xt, yt = blobs(n_rows=600, n_columns=10, n_classes=12, noise=0.25, shift=1.2)
    model = AutoAdapter().adapt(Xs, ys % 2, Xt[:400])
    assert choice(model, "subclasses") == "12 clusters" and model.round_labels_.max() == 1
    assert model.score(Xt, yt % 2) > 0.97


@pytest.mark.usefixtures("data_folder")
def test_faults_that_were_merged_into_two_classes_are_still_found():
    task = load_suite("bearing-cwru")[4]
    ys, yt = (np.unique(y, return_inverse=True)[1] % 2 for y in (task.y_source, task.y_target))
    assert AutoAdapter().adapt(task.X_source, ys, task.X_target).score(task.X_target, yt) > 0.85


@pytest.mark.parametrize(
    ("suite", "least"),
    [
        ("heart-disease", 73),
        ("adult", 86.5),
        ("flight-delay", 76),
        ("wifi-phones", 76),
        ("scrna-pbmc-chemistry", 90),
        ("speech-digits-speakers", 77),
        ("text-sentences", 74),
        ("text-intent-languages", 85),
    ],
)
@pytest.mark.usefixtures("data_folder")
def test_accuracy_on_the_field_suites(suite, least):
    assert run_benchmark(suite, "auto", progress=False).by_suite()["accuracy"].item() >= least
