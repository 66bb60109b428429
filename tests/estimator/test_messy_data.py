"""Outliers, repeated rows, ties and skewed classes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from synthetic import EVERY_METHOD, blobs, quick

from unshift import CDDA, AutoAdapter, NearestNeighbor
from unshift.datasets import load_demo


def wine():
    X, y = load_wine(return_X_y=True)
    return X[::2].copy(), y[::2], X[1::2].copy(), y[1::2]


def demo():
    task = load_demo()
    return task.X_source.astype(float), task.y_source, task.X_target, task.y_target


@pytest.mark.parametrize("name", ["auto", "cdda", "fglsf"])
@pytest.mark.parametrize("task", [wine, demo])
@pytest.mark.parametrize("domain", [0, 2])
@pytest.mark.parametrize("cells", [np.s_[3], np.s_[3, 10]])
@pytest.mark.slow(keep="wine-cdda|cells1-2-wine")
def test_one_wild_row_or_cell_changes_little(name, task, domain, cells):
    data = task()
    clean = quick(name).adapt(*data[:3]).score(*data[2:])
    data[domain][cells] = -9999
    assert quick(name).adapt(*data[:3]).score(*data[2:]) > clean - 0.05


def test_a_rare_class_that_lies_far_away_is_no_outlier():
    Xs, ys, Xt, _ = blobs()
    Xs[:2], ys[:2], Xt[0] = 500 + Xs[:2], 3, 500
    assert NearestNeighbor().adapt(Xs, ys, Xt).target_labels_[0] == 3


@pytest.mark.parametrize("name", EVERY_METHOD)
@pytest.mark.parametrize("n_columns", [6, 14])
@pytest.mark.slow(keep="^6-")
def test_ties_in_binary_tables_do_not_depend_on_the_batch(name, n_columns):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=1000)
    X = rng.random((1000, n_columns)) < rng.uniform(0.3, 0.7, (3, n_columns))[y]
    X[900:, 0] = rng.random(100) < 0.9
    model = quick(name).adapt(X[:900], y[:900], X[900:])
    alone = np.vstack([model.predict_proba(row[None]) for row in X[900:]])
    assert_array_equal(alone.argmax(axis=1), model.target_labels_)
    assert_allclose(alone, model.target_proba_, atol=1e-6)


def test_copies_of_a_row_vote():
    X, y = np.repeat([[0.0], [1.0]], 10, axis=0), np.repeat([0, 1, 0, 1], [1, 9, 9, 1])
    assert NearestNeighbor().adapt(X, y, [[0.1], [0.9]]).target_labels_.tolist() == [1, 0]


def test_copies_of_rows_are_no_evidence_of_a_shift_or_of_accuracy():
    Xs, ys, Xt, yt = blobs(n_rows=200, n_columns=10, n_classes=2, shift=0, noise=2.5)
    model = AutoAdapter().adapt(np.repeat(Xs, 3, axis=0), np.repeat(ys, 3), np.repeat(Xt, 2, axis=0))
    assert model.choices_[-1]["choice"].startswith("source only")
    assert model.target_proba_.max(axis=1).mean() == pytest.approx(model.score(Xt, yt), abs=0.08)


def test_given_labels_survive_the_choice_of_landmarks():
    Xs, ys, Xt, yt = blobs(n_rows=2000, n_columns=10, noise=3)
    given = np.ma.array(yt, mask=np.arange(2000) >= 200)
    model = AutoAdapter(max_rows=300).adapt(Xs, ys, Xt, given)
    assert_array_equal(model.target_labels_[:200], yt[:200])
    assert len(model.target_rows_) == 500


@pytest.mark.parametrize("name", ["auto", "cdda"])
@pytest.mark.parametrize("n_columns", [20, 50])
def test_one_of_two_classes_becomes_rare(name, n_columns):
    rng = np.random.default_rng(0)
    y = (rng.random(800) < np.repeat([0.5, 0.05], 400)).astype(int)
    X = rng.normal(size=(800, n_columns)) + y[:, None] * 4 / n_columns**0.5
    adapted, plain = (quick(m).adapt(X[:400], y[:400], X[400:]).score(X[400:], y[400:]) for m in (name, "nn"))
    assert adapted > plain - 0.03


def test_other_tables_and_masks_are_checked():
    Xs, ys, Xt, _ = blobs(n_columns=3)
    with pytest.raises(ValueError, match="another order"):
        CDDA().adapt(pd.DataFrame(Xs), ys, pd.DataFrame(Xt).iloc[:, ::-1])
    source, target = (pa.table(dict(zip("abc", X.T, strict=True))) for X in (Xs, Xt))
    with pytest.raises(ValueError, match="another order"):
        CDDA().adapt(source, ys, target.select(["c", "b", "a"]))
    with pytest.raises(ValueError, match="NaN at row 0, column 0"):
        CDDA().adapt(Xs, ys, np.ma.array(Xt, mask=np.eye(90, 3)))
