"""The defaults on real data. Long suites are sampled; `unshift benchmark` runs them whole."""

import warnings
from functools import cache

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from unshift.catalog import make_method
from unshift.datasets import load_suite


@cache
def tasks(suite):
    with warnings.catch_warnings(action="ignore"):
        return load_suite(suite, download=False)


def mean_accuracy(method, suite, every=1, **params):
    scores = [
        make_method(method, **params).adapt(t.X_source, t.y_source, t.X_target).target_labels_ == t.y_target
        for t in tasks(suite)[::every]
    ]
    return 100 * np.mean([correct.mean() for correct in scores])


@pytest.mark.parametrize(
    ("method", "suite", "every", "least"),
    [
        ("cdda", "digits", 1, 76.04),
        ("cdda", "coil20", 1, 99.15),
        ("cdda", "surf", 1, 48.52),
        ("cdda", "pie-rebuilt", 5, 66),
        ("cdda", "amazon-reviews", 4, 62),
        ("fglsf", "decaf6", 1, 96.52),
        ("fglsf", "office-caltech-resnet50", 1, 96.0),
        ("spl", "office31-resnet50", 1, 88.5),
        ("capls", "office31-resnet50", 1, 86),
        ("meda", "surf", 1, 52.2),
        ("coral", "surf", 1, 47),
        ("gfk", "surf", 1, 42.9),
        ("masf", "office-caltech-resnet50", 2, 93.5),
        ("auto", "digits", 1, 78),
        ("auto", "coil20", 1, 99),
        ("auto", "surf", 1, 52),
        ("auto", "pie-rebuilt", 5, 80),
        ("auto", "amazon-reviews", 3, 78),
        ("auto", "gas-drift", 1, 70),
        ("auto", "reuters", 2, 73),
        ("auto", "office31-partial", 1, 90),
    ],
)
@pytest.mark.usefixtures("data_folder")
def test_default_accuracy(method, suite, every, least):
    assert mean_accuracy(method, suite, every) >= least


@pytest.mark.parametrize("method", ["cdda", "fglsf"])
@pytest.mark.parametrize("suite", ["office31-partial", "office31-long-tail"])
@pytest.mark.usefixtures("data_folder")
def test_defaults_are_safe_under_label_shift(method, suite):
    assert mean_accuracy(method, suite, 2) >= mean_accuracy("nn", suite, 2, normalize=True) - 2


@pytest.mark.usefixtures("data_folder")
def test_the_heads_gain_from_their_penalties():
    pytest.importorskip("torch")
    plain = mean_accuracy("dan", "office31-resnet50", 6, discrepancy_weight=0)
    assert min(mean_accuracy(head, "office31-resnet50", 6) for head in ("dan", "jan")) > plain


@pytest.mark.parametrize("method", ["cdda", "jda", "tca", "fglsf"])
def test_columns_in_mixed_units(method):
    scores = []
    for seed in range(5):
        Xs, Xt, ys, yt = train_test_split(*load_wine(return_X_y=True), test_size=0.5, random_state=seed)
        scores.append(make_method(method).adapt(Xs, ys, Xt).score(Xt, yt))
    assert np.mean(scores) >= 0.92, scores
