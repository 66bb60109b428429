import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from unshift import CORAL, diagnose, diagnostics, stack_domains
from unshift.diagnostics import TransductiveSplit, agreement_scorer, tuning

SCORERS = {name: getattr(diagnostics, name) for name in diagnostics.__all__ if name.endswith("_scorer")}


@pytest.fixture(scope="module")
def task():
    """A shift so large that only moving the means repairs it."""
    X, y = make_blobs(300, 10, centers=4, cluster_std=2, random_state=0)
    return X[:150], y[:150], X[150:] + 3 * (X[y == 0].mean(axis=0) - X.mean(axis=0)), y[150:]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    "cv", [TransductiveSplit(), StratifiedKFold(2, shuffle=True, random_state=0)], ids=repr
)
@pytest.mark.slow(keep="^TransductiveSplit\\(\\)-False-False$")
def test_a_search_finds_the_setting_that_works(task, routing, piped, cv):
    X, y, domain = stack_domains(*task[:3])
    model = Pipeline([("scale", StandardScaler()), ("model", CORAL())]) if piped else CORAL()
    prefix = "model__" * piped
    search = GridSearchCV(
        model, {prefix + "align_means": [False, True]}, scoring=SCORERS, cv=cv, refit="agreement_scorer"
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(X, y, **{("" if routing else prefix) + "sample_domain": domain})
        assert (search.predict(task[2]) == task[3]).mean() > 0.95
        assert diagnose(search, *task[:3]).verdict == "good"
    for name in set(SCORERS) - {"confidence_scorer"}:
        assert list(search.cv_results_[f"rank_test_{name}"]) == [2, 1], name


@pytest.mark.parametrize("scorer", SCORERS.values(), ids=repr)
def test_routed_target_labels_are_never_read(task, scorer):
    X, y, domain = stack_domains(*task[:3])
    search = GridSearchCV(CORAL(), {"reg": [1.0]}, scoring=scorer, cv=TransductiveSplit(), refit=False)
    with sklearn.config_context(enable_metadata_routing=True):
        found = {
            search.fit(X, np.where(domain < 0, filler, y), sample_domain=domain).best_score_
            for filler in (-1, 0, np.tile(task[3], 2))
        }
    assert len(found) == 1


@pytest.mark.parametrize("labels", [[-1, 0, 1, 2], ["ash", "elm", "fir", "oak"], [0.0, 1.0, 2.0, 3.0]])
@pytest.mark.parametrize("layout", [scipy.sparse.csr_array, lambda X: pd.DataFrame(X).add_prefix("x")])
@pytest.mark.slow(keep="^csr_array-labels0$")
def test_any_labels_and_layout_score_as_diagnose_estimates(task, labels, layout):
    Xs, ys, Xt = layout(task[0]), np.array(labels)[task[1]], layout(task[2])
    X, y, domain = stack_domains(Xs, ys, Xt)
    model = CORAL().fit(X, y, domain)
    assert agreement_scorer(model, X, y) == pytest.approx(diagnose(model, Xs, ys, Xt).accuracy)


def test_a_scorer_without_target_rows_says_what_to_do(task):
    with pytest.raises(ValueError, match=r"0 target rows.*stack_domains"):
        agreement_scorer(CORAL().adapt(*task[:3]), task[0], task[1])


def test_scorers_survive_the_trip_to_a_worker_process():
    assert pickle.loads(pickle.dumps(SCORERS)) == SCORERS


def test_entropy_measures_match_their_definitions():
    probabilities = np.array([[1, 0], [0.5, 0.5], [0, 1], [0.5, 0.5]])
    assert tuning.confidence(None, probabilities) == pytest.approx(-np.log(2) / 2)
    assert tuning.information(None, probabilities) == pytest.approx(np.log(2) / 2)
    assert tuning.information(None, np.eye(2)[[0, 0]]) == 0


def test_a_search_over_a_skada_pipeline(task):
    X, y, domain = stack_domains(*task[:3])
    # Importing skada turns routing on; the context puts it back.
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = pytest.importorskip("skada").make_da_pipeline(StandardScaler(), CORAL())
        grid = {"coral__align_means": [False, True]}
        search = GridSearchCV(pipeline, grid, scoring=agreement_scorer, cv=TransductiveSplit())
        assert search.fit(X, y, sample_domain=domain).best_params_ == {"coral__align_means": True}
        assert diagnose(search, *task[:3]).verdict == "good"
