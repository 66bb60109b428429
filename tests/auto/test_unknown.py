"""Rows of classes that the source lacks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import blobs

import unshift
from unshift import AutoAdapter, diagnose, stack_domains
from unshift.auto.unknown import stray_clusters
from unshift.benchmark import run_benchmark
from unshift.datasets import Task, load_suite

NAMES = np.array(["ash", "elm", "fir", "oak", "yew", "zed"])


def open_set(width=60, n_rows=480, n_known=4, **options):
    Xs, ys, Xt, yt = blobs(n_rows, width, n_classes=6, **{"noise": 0.6 if width > 32 else 0.2} | options)
    return Xs[ys < n_known], NAMES[ys[ys < n_known]], Xt, np.where(yt < n_known, NAMES[yt], "other")


@pytest.mark.parametrize("width", [8, 60])
def test_new_classes_get_the_label_and_the_rest_keep_theirs(width):
    Xs, ys, Xt, yt = open_set(width)
    model = AutoAdapter(unknown_label="other").adapt(Xs, ys, Xt[:360])
    assert model.classes_.tolist() == [*NAMES[:4], "other"]
    assert np.mean(model.target_labels_ == yt[:360]) > 0.95
    assert model.score(Xt[360:], np.where(yt == "other", "larch", yt)[360:]) > 0.95
    assert_allclose(model.target_proba_.sum(axis=1), 1)
    assert_array_equal(model.predict(Xt[:360]), model.target_labels_)
    assert "other" not in model.predict(Xs, sample_domain=1)
    assert model.target_shares_[-1] == pytest.approx(np.mean(yt[:360] == "other"), abs=0.05)


def test_new_rows_stay_out_of_the_self_training():
    Xs, ys, Xt, yt = open_set(shift=1.5)
    model = AutoAdapter(shift="measurement", unknown_label="other").adapt(Xs, ys, Xt)
    assert_array_equal(model.target_rows_, np.flatnonzero(yt != "other"))
    alone = AutoAdapter(shift="measurement").adapt(Xs, ys, Xt[yt != "other"])
    assert_allclose(model.transform(Xt), alone.transform(Xt), atol=1e-4)


def test_without_new_classes_few_rows_are_rejected_but_later_ones_are():
    Xs, ys, Xt, yt = open_set()
    model = AutoAdapter(unknown_label="other").adapt(Xs, ys, Xt[yt != "other"])
    assert np.mean(model.target_labels_ == "other") < 0.02
    assert np.mean(model.predict(Xt[yt == "other"]) == "other") > 0.8


def test_the_default_warns_and_lowers_its_estimate():
    Xs, ys, Xt, yt = open_set()
    found = diagnose(AutoAdapter().adapt(Xs, ys, Xt), Xs, ys, Xt)
    assert found.verdict != "good"
    assert "new classes" in found.warnings[0]
    assert (found.new_class_share, found.accuracy) == pytest.approx((1 / 3, 2 / 3), abs=0.06)
    assert set(np.flatnonzero(yt == "other")) <= set(found.unfamiliar_rows)
    closed = diagnose(AutoAdapter().adapt(Xs, ys, Xt[yt != "other"]), Xs, ys, Xt[yt != "other"])
    assert (closed.verdict, closed.new_class_share) == ("good", 0)


def test_a_model_that_labels_them_is_not_blamed_for_them():
    Xs, ys, Xt, yt = open_set()
    model = AutoAdapter(unknown_label="other").adapt(Xs, ys, Xt)
    found = diagnose(model, Xs, ys, Xt, y_target=np.where(yt == "other", "larch", yt))
    assert (found.verdict, found.warnings) == ("good", ())
    assert min(found.accuracy, found.measured.accuracy) > 0.9


def test_a_second_cluster_under_one_label_is_stray_unless_the_source_has_it_too():
    Xs, ys, Xt, yt = (a.astype(np.float32) if a.ndim == 2 else a for a in blobs(600, 10, 6, 0, 0.15))
    (rows,) = stray_clusters(Xs[ys < 5], ys[ys < 5], Xt, np.where(yt < 5, yt, 1), by_angle=False)
    assert_array_equal(rows, np.flatnonzero(yt == 5))
    assert stray_clusters(Xs, np.where(ys < 5, ys, 1), Xt, np.where(yt < 5, yt, 1), by_angle=False) == []


def test_given_labels_of_other_classes_teach_what_is_unknown():
    Xs, ys, Xt, yt = open_set()
    given = pd.Series(np.where(yt == "other", "larch", yt)).where(np.arange(len(yt)) < 40)
    model = AutoAdapter(unknown_label="other").adapt(Xs, ys, Xt, given)
    assert_array_equal(model.target_labels_[:40], yt[:40])
    assert np.mean(model.target_labels_ == yt) > 0.95
    with pytest.raises(ValueError, match="unknown_label"):
        AutoAdapter().adapt(Xs, ys, Xt, given)


def test_marks_for_no_label_and_other_spellings_are_not_new_classes():
    Xs, ys, Xt, yt = open_set()
    model, is_given = AutoAdapter(unknown_label="other"), np.arange(len(yt)) < 40
    assert (
        np.mean(model.adapt(Xs, ys, Xt, np.where(is_given, np.char.title(yt), "")).target_labels_ == yt)
        > 0.95
    )
    with pytest.raises(ValueError, match="Mark missing labels with None or NaN"):
        model.adapt(Xs, np.searchsorted(NAMES, ys), Xt, np.where(is_given, 0, -1))


def test_cross_validation_counts_new_rows_that_are_missed():
    Xs, ys, Xt, yt = open_set()
    hidden = np.where(yt == "ash", "other", yt)[yt != "other"]  # a new class in a known one's place
    given = pd.Series(hidden).where(np.arange(len(hidden)) < 100)
    found = AutoAdapter(unknown_label="other").adapt(Xs, ys, Xt[yt != "other"], given).evidence_
    assert found["labels_checked"] == pytest.approx(100)
    assert found["labels_right"] == pytest.approx((given[:100] != "other").sum(), abs=2)


@pytest.mark.parametrize("label", [-1, "new"])
def test_a_saved_model_keeps_the_label_among_numbers(label, tmp_path):
    Xs, ys, Xt, yt = open_set()
    X, y, domain = stack_domains(Xs, np.searchsorted(NAMES, ys), Xt)
    unshift.save(AutoAdapter(unknown_label=label).fit(X, y, sample_domain=domain), tmp_path / "model")
    labels = unshift.load(tmp_path / "model").predict(Xt)
    assert_array_equal(labels == label, yt == "other")
    assert set(labels) == {0, 1, 2, 3, label}


def test_with_several_targets_known_shares_and_landmarks():
    Xs, ys, Xt, yt = open_set(n_rows=900)
    model = AutoAdapter(unknown_label="other", class_shares=dict.fromkeys(NAMES[:4], 0.25), max_rows=300)
    model.adapt(Xs, ys, Xt, target_domain=np.arange(900) % 2)
    assert np.mean(model.target_labels_ == yt) > 0.95


@pytest.mark.parametrize("n_rows", [1, 3, 12])
def test_a_tiny_target_or_one_that_is_wholly_new(n_rows):
    Xs, ys, Xt, _ = open_set(8)
    assert len(AutoAdapter(unknown_label="other").adapt(Xs, ys, Xt[:n_rows]).target_labels_) == n_rows
    told = AutoAdapter(unknown_label="other").adapt(Xs, ys, Xt[:n_rows], ["other"] * n_rows)
    assert set(told.target_labels_) == {"other"}


@pytest.mark.parametrize(
    ("label", "message"),
    [("ash", "is a class of the source"), (np.nan, "a text, a number"), (["a"], "a text, a number")],
)
def test_a_label_that_cannot_serve_is_refused(label, message):
    with pytest.raises(ValueError, match=message):
        AutoAdapter(unknown_label=label).adapt(*open_set()[:3])


def test_the_benchmark_gives_hos():
    Xs, ys, Xt, yt = open_set()
    methods = {"told": AutoAdapter(unknown_label="?"), "default": AutoAdapter()}
    told, default = run_benchmark({"open": [Task("a", Xs, ys, Xt, yt)]}, methods).cells.itertuples()
    assert min(told.hos, told.accuracy) > 95 > 70 > default.accuracy
    assert np.isnan(default.hos)


def test_the_open_set_suite(data_folder):
    tasks = load_suite("office31-open", download=False)
    assert (len(set(tasks[0].y_source)), len(set(tasks[0].y_target))) == (10, 21)
    assert run_benchmark({"open": tasks}, AutoAdapter(unknown_label="unknown")).cells.hos.mean() >= 90
