"""The papers' protocols give the published figures on the real data."""

import functools

import numpy as np
import pytest

from unshift.benchmark.reproduction import PAPERS
from unshift.benchmark.trial import Trial, run_trial
from unshift.datasets import MissingDataError, load_suite

pytestmark = [
    pytest.mark.usefixtures("data_folder"),
    pytest.mark.filterwarnings("ignore:Suite decaf6:unshift.datasets.DataWarning"),
]

EXACT = [
    *(
        ("cdda", suite, column)
        for suite in ("digits", "coil20", "surf")
        for column in ("NN", "PCA", "TCA", "JDA")
    ),
    ("cdda", "digits", "GFK"),
    ("cdda", "surf", "GFK"),
    ("fglsf", "decaf6", "NN"),
]


@functools.cache
def measure(paper, suite, column):
    try:
        tasks = load_suite(suite, download=False)
    except MissingDataError:
        pytest.skip(f"{suite} is not in the data folder")
    accuracy = {}
    for task in tasks:
        outcome = run_trial(Trial(suite, task, column, PAPERS[paper].columns(suite, task.name)[column]))
        assert not outcome.error
        accuracy[task.name] = outcome.accuracy
    return accuracy


@pytest.mark.parametrize(("paper", "suite", "column"), EXACT)
def test_the_published_figure_is_matched(paper, suite, column):
    published = PAPERS[paper].published()
    gaps = [value - published[suite, task, column] for task, value in measure(paper, suite, column).items()]
    assert np.mean(np.abs(gaps)) <= 0.1


@pytest.mark.parametrize("suite", ["digits", "coil20", "surf"])
def test_the_repaired_repulsion_beats_jda(suite):
    cdda, jda = (list(measure("cdda", suite, column).values()) for column in ("CDDA(a) repaired", "JDA"))
    assert np.mean(cdda) > np.mean(jda)
