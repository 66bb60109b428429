"""The verdict: what it weighs, and that it is not falsely sure."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_iris
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from synthetic import blobs

from unshift import CDDA, CORAL, AutoAdapter, diagnose
from unshift.datasets import load_demo, load_suite


def overlapping(n_rows, share, gap=2.0, offset=0.0, seed=0):
    """Two classes that differ along the first of four columns."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < share).astype(int)
    return rng.normal(size=(n_rows, 4)) + np.outer(gap * y + offset, [1, 0, 0, 0]), y


def said(diagnosis, words):
    return any(words in warning for warning in diagnosis.warnings)


@pytest.mark.parametrize("model", [AutoAdapter(), CDDA(), LogisticRegression(max_iter=500)], ids=repr)
@pytest.mark.slow(keep="^AutoAdapter\\(\\)$")
def test_row_order_changes_nothing(model):
    task = load_demo()
    Xs, ys, Xt = task.X_source, task.y_source, task.X_target
    model = model.adapt(Xs, ys, Xt) if hasattr(model, "adapt") else model.fit(Xs, ys)
    source, target = (np.random.default_rng(0).permutation(len(X)) for X in (Xs, Xt))
    first = diagnose(model, Xs, ys, Xt, max_rows=500).to_dict()
    second = diagnose(model, Xs[source], ys[source], Xt[target], max_rows=500).to_dict()
    for name in ("unfamiliar_rows", "rows_to_label"):
        assert target[second.pop(name)].tolist() == first.pop(name)
    for name in ("target_shares", "distance_after"):
        assert second.pop(name) == pytest.approx(first.pop(name))
    assert second == first


def test_the_estimate_ignores_the_models_own_confidence():
    class Boastful(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.model_ = LogisticRegression().fit(X, y)
            return self

        def predict(self, X):
            return self.model_.predict(X)

        def predict_proba(self, X):
            return np.eye(2)[self.predict(X)]

    (Xs, ys), (Xt, yt) = overlapping(600, 0.5, gap=1), overlapping(600, 0.5, gap=1, seed=1)
    model = Boastful().fit(Xs, ys)
    found = diagnose(model, Xs, ys, Xt)
    assert found.accuracy == diagnose(model.model_, Xs, ys, Xt).accuracy
    assert found.accuracy_interval[0] < model.score(Xt, yt) < found.accuracy_interval[1] < 0.85


def test_classes_that_only_trees_can_part_are_judged_by_trees():
    X = np.random.default_rng(0).uniform(-1, 1, (1600, 6))
    X[800:, 5] += 0.25
    y = X[:, 0] * X[:, 1] > 0
    model = ExtraTreesClassifier(random_state=0).fit(X[:800], y[:800])
    found = diagnose(model, X[:800], y[:800], X[800:])
    assert found.accuracy == pytest.approx(model.score(X[800:], y[800:]), abs=0.08)


def test_an_offset_along_the_classes_is_said_to_be_ambiguous():
    (Xs, ys), (moved, yt) = overlapping(800, 0.5, gap=3), overlapping(800, 0.5, 3, offset=2, seed=1)
    model = AutoAdapter(shift="population").adapt(Xs, ys, moved)
    found = diagnose(model, Xs, ys, moved)
    assert said(found, "offset or other class shares")
    assert found.accuracy_interval[0] < model.score(moved, yt) + 0.03 < 0.8 < found.accuracy_interval[1]
    assert found.verdict != "good"


def test_no_better_than_the_commonest_class_is_not_good():
    (Xs, ys), (Xt, _) = overlapping(1500, 0.04, gap=0.5), overlapping(1500, 0.04, gap=0.5, seed=1)
    found = diagnose(AutoAdapter().adapt(Xs, ys, Xt), Xs, ys, Xt)
    assert found.accuracy_interval[0] > 0.85
    assert found.majority_share == pytest.approx(0.96, abs=0.02)
    assert found.verdict == "check"
    assert said(found, "Always answering '0'")


@pytest.mark.parametrize("with_labels", [False, True])
def test_a_model_that_is_worse_than_not_adapting_is_told_so(with_labels):
    (Xs, ys), (Xt, yt) = overlapping(800, 0.5, gap=3), overlapping(800, 0.95, gap=3, seed=1)
    model = CORAL().adapt(Xs, ys, Xt)
    found = diagnose(model, Xs, ys, Xt, y_target=yt if with_labels else None)
    assert model.score(Xt, yt) < 0.8
    assert said(found, "A source-only model")
    assert (found.plain_measured_accuracy or found.plain_accuracy) > model.score(Xt, yt) + 0.1


@pytest.mark.parametrize("n_labels", [20, 300])
def test_true_labels_overrule_the_estimate_but_do_not_change_it(n_labels):
    Xs, ys, Xt, yt = blobs(300, shift=0)
    model = AutoAdapter().adapt(Xs, ys, Xt)
    swapped = pd.Series((yt + 1) % 3).where(np.arange(300) < n_labels)
    blind, told = diagnose(model, Xs, ys, Xt), diagnose(model, Xs, ys, Xt, y_target=swapped)
    assert (blind.verdict, told.verdict) == ("good", "poor")
    assert (told.accuracy, told.measured.accuracy, told.measured.rows) == (blind.accuracy, 0, n_labels)


@pytest.mark.slow
def test_true_labels_can_raise_the_verdict_and_one_cannot():
    task = load_demo()
    data = task.X_source, task.y_source, task.X_target
    model = AutoAdapter().adapt(*data)
    one = np.where(np.arange(len(task.y_target)) == 0, model.target_labels_, None)
    verdicts = [diagnose(model, *data, y_target=y).verdict for y in (None, one, task.y_target)]
    assert verdicts == ["check", "check", "good"]


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)], ids=["as fitted", "reversed"])
def test_labels_that_the_fit_used_count_only_by_cross_validation(order):
    (Xs, ys), (Xt, _) = overlapping(600, 0.5, gap=5), overlapping(400, 0.5, gap=5, seed=1)
    coin = np.random.default_rng(2).integers(2, size=400)  # the columns say nothing in the target
    given = pd.Series(coin).where(np.arange(400) < 300).to_numpy()
    model = AutoAdapter().adapt(Xs, ys, Xt, given)
    found = diagnose(model, Xs, ys, Xt[order], y_target=given[order])
    assert found.measured is None
    assert found.accuracy == pytest.approx(0.5, abs=0.08)
    assert diagnose(model, Xs, ys, Xt[order], y_target=coin[order]).measured.rows == 100


@pytest.mark.slow
def test_cross_validation_speaks_only_for_the_fitted_target():
    Xs, ys, Xt, yt = blobs(400, shift=0, noise=3)
    model = AutoAdapter().adapt(Xs, ys, Xt[:200], pd.Series(yt[:200]).where(np.arange(200) < 60))
    before = [diagnose(model, Xs, ys, X).accuracy for X in (Xt[:200], Xt[200:])]
    model.evidence_["labels_right"] = 0
    after = [diagnose(model, Xs, ys, X).accuracy for X in (Xt[:200], Xt[200:])]
    assert after[0] < before[0] - 0.3
    assert after[1] == before[1]


@pytest.mark.parametrize(
    "change", [np.float32, lambda X: X.round(4), lambda X: X[::-1]], ids=["float32", "rounded", "reversed"]
)
def test_given_rows_are_known_again_even_if_they_have_copies_or_every_answer_is_certain(change):
    (Xs, ys), (Xt, yt) = overlapping(300, 0.5), overlapping(200, 0.5, seed=1)
    Xt, yt = np.vstack([Xt, Xt[:20]]), np.append(yt, yt[:20])
    given = pd.Series(yt).where(np.arange(220) < 50).to_numpy()
    model = AutoAdapter(shift="population", classifier=DecisionTreeClassifier()).adapt(Xs, ys, Xt, given)
    order = change(np.arange(220)).astype(int)
    assert diagnose(model, Xs, ys, change(Xt), y_target=given[order]).measured is None
    assert diagnose(model, Xs, ys, change(Xt), y_target=yt[order]).measured.rows in (150, 170)


def test_labels_of_the_easiest_rows_cannot_raise_the_verdict():
    (Xs, ys), (Xt, yt) = overlapping(600, 0.5), overlapping(2000, 0.5, seed=1)
    model = AutoAdapter().adapt(Xs, ys, Xt)
    confidence = model.target_proba_.max(axis=1)
    found = diagnose(
        model, Xs, ys, Xt, y_target=pd.Series(yt).where(confidence > np.quantile(confidence, 0.9))
    )
    assert found.measured.accuracy > 0.95
    assert found.verdict == "check"
    assert said(found, "do not look like a random sample")


def test_a_few_labels_that_contradict_the_model_keep_it_from_being_good():
    Xs, ys, Xt, yt = blobs(600, shift=0)
    wrong = pd.Series((yt + 1) % 3)
    assert (
        diagnose(AutoAdapter().adapt(Xs, ys, Xt), Xs, ys, Xt, y_target=wrong.where(wrong.index < 1)).verdict
        == "check"
    )
    assert (
        diagnose(AutoAdapter().adapt(Xs, ys, Xt, wrong.where(wrong.index < 8)), Xs, ys, Xt).verdict != "good"
    )


@pytest.mark.parametrize("missing", [1, 2])
def test_a_new_class_that_touches_a_known_one_still_lowers_the_interval(missing):
    X, y = load_iris(return_X_y=True)
    Xs, ys = X[::2][y[::2] != missing], y[::2][y[::2] != missing]
    found = diagnose(AutoAdapter().adapt(Xs, ys, X[1::2]), Xs, ys, X[1::2])
    assert found.accuracy_interval[0] < 0.75
    assert said(found, "source class")


def test_true_labels_are_read_as_people_type_them():
    Xs, ys, Xt, yt = blobs()
    names = np.array(["ash", "elm", "fir"])
    model = CDDA().adapt(Xs, names[ys], Xt)
    typed = np.where(np.arange(90) < 60, np.char.title(names[yt]), "")
    found = diagnose(model, Xs, names[ys], Xt, y_target=typed).measured
    assert (found.rows, found.accuracy) == (60, 1)
    with pytest.raises(ValueError, match="both be text or both be numbers"):
        diagnose(model, Xs, names[ys], Xt, y_target=yt)


def test_row_order_changes_nothing_on_a_large_table_with_gaps(data_folder):
    task = load_suite("adult", download=False)[0]
    Xs, ys, Xt = task.X_source, task.y_source, task.X_target
    model = AutoAdapter().adapt(Xs, ys, Xt)
    first, second = diagnose(model, Xs, ys, Xt), diagnose(model, Xs[::-1], ys[::-1], Xt[::-1])
    assert (first.accuracy_interval, first.warnings) == (second.accuracy_interval, second.warnings)
    assert first.shifted_columns == second.shifted_columns
