import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix

from unshift import JDA, diagnose
from unshift.report import (
    ClassSharesDisplay,
    ConfidenceDisplay,
    ConfusionDisplay,
    ConvergenceDisplay,
    DomainsDisplay,
    ShiftedColumnsDisplay,
)
from unshift.report.style import shorten

NAMES = np.array(["$x^$", "_hidden", "a $1 or $2", "z"])


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def data():
    X, y = make_blobs(400, n_features=4, centers=4, random_state=0)
    kept = np.flatnonzero(y[200:] != 3) + 200
    X_source, X_target = (pd.DataFrame(part, columns=NAMES) for part in (X[:200], X[kept] + [9, 0, 0, 0]))
    return X_source, NAMES[y[:200]], X_target


@pytest.fixture(scope="module")
def model(data):
    return JDA(n_iter=4).adapt(*data)


@pytest.fixture(scope="module")
def diagnosis(model, data):
    return diagnose(model, *data)


def row_names(ax):
    ax.figure.draw_without_rendering()  # raises if "$x^$" is taken for mathematics
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("adapted", [False, True])
def test_domains_draws_the_diagnosis_picture(diagnosis, ax, adapted):
    display = DomainsDisplay.from_diagnosis(diagnosis, adapted=adapted, ax=ax)
    picture = diagnosis.after if adapted else diagnosis.before
    assert display.ax_ is ax and display.figure_ is ax.figure
    for points, expected in zip(ax.collections, (picture.source, picture.target), strict=True):
        np.testing.assert_allclose(points.get_offsets(), expected)


def test_domains_from_an_estimator(model, data, ax):
    X_source, y_source, X_target = data
    display = DomainsDisplay.from_estimator(model, X_source, X_target, ax=ax)
    assert (display.source.shape, display.target.shape) == ((200, 2), (len(X_target), 2))
    with pytest.raises(ValueError, match="no adapted features"):
        DomainsDisplay.from_estimator(LogisticRegression().fit(X_source, y_source), X_source, X_target, ax=ax)


def test_class_shares_are_the_bars(diagnosis, ax):
    ClassSharesDisplay.from_diagnosis(diagnosis, ax=ax)
    assert row_names(ax) == NAMES.tolist()
    widths = [bar.get_width() for bar in ax.patches]
    np.testing.assert_allclose(widths, [*diagnosis.source_shares, *diagnosis.target_shares])


def test_too_many_classes_leave_those_that_moved_most(diagnosis, ax):
    display = ClassSharesDisplay.from_diagnosis(diagnosis, max_classes=1, ax=ax)
    moved = abs(diagnosis.target_shares - diagnosis.source_shares)
    assert display.classes.tolist() == [NAMES[moved.argmax()]]


def test_the_shifted_column_comes_first(diagnosis, ax):
    ShiftedColumnsDisplay.from_diagnosis(diagnosis, ax=ax)
    assert row_names(ax)[0] == "$x^$"
    assert ax.texts[0].get_text() == "higher"


def test_confidence_counts_every_row(model, ax):
    ConfidenceDisplay.from_estimator(model, ax=ax)
    assert sum(bar.get_height() for bar in ax.patches) == len(model.target_labels_)
    assert ConfidenceDisplay(np.array([1 + 1e-9])).plot(ax).ax_.patches[-1].get_height() == 1


def test_convergence_starts_at_the_second_round(model, ax):
    ConvergenceDisplay.from_estimator(model, ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[r["round"], r["changed"]] for r in model.history_[1:]]
    with pytest.raises(NotFittedError):
        ConvergenceDisplay.from_estimator(JDA(), ax=ax)


def test_confusion_matches_scikit_learn(model, ax):
    truth = np.random.default_rng(0).choice([*NAMES, "new"], len(model.target_labels_))
    display = ConfusionDisplay.from_estimator(model, truth, ax=ax)
    assert np.array_equal(display.counts, confusion_matrix(truth, model.target_labels_))
    assert row_names(ax) == sorted([*NAMES, "new"])
    assert sum(int(text.get_text()) for text in ax.texts) == len(truth)


def test_confusion_leaves_out_unknown_labels(ax):
    display = ConfusionDisplay.from_predictions([1, np.nan, 2, None], [1, 1, 1, 2], ax=ax)
    assert display.counts.tolist() == [[1, 0], [1, 0]]
    with pytest.raises(ValueError, match="no true labels"):
        ConfusionDisplay.from_predictions([None], [1], ax=ax)
    with pytest.raises(ValueError, match="both be text or both be numbers"):
        ConfusionDisplay.from_predictions(["1"], [1], ax=ax)


def test_confusion_pools_the_classes_with_the_fewest_mistakes(ax):
    truth = np.arange(3000) % 1000
    display = ConfusionDisplay.from_predictions(
        truth, np.where(truth == 700, 41, truth), max_classes=3, ax=ax
    )
    assert display.labels == [41, 700, "(others)"]
    assert display.counts.tolist() == [[3, 0, 0], [3, 0, 0], [0, 0, 2994]]


def test_without_axes_a_display_opens_a_figure(model):
    matplotlib.use("agg")
    from matplotlib import pyplot

    display = ConfidenceDisplay.from_estimator(model)
    assert display.figure_ is pyplot.gcf()
    pyplot.close(display.figure_)


def test_long_names_keep_both_ends():
    assert shorten("a" * 50 + "_17", 10) == "aaaaa…a_17"
    assert shorten("猫" * 50, 10) == "猫猫…猫猫"
    assert shorten("a\nb\0", 10) == "a b "
