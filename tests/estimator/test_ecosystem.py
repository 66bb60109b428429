"""scikit-learn's checks and pipelines, and skada's."""

import importlib.util

import numpy as np
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from synthetic import blobs, quick

from unshift import stack_domains
from unshift.catalog import METHODS

NAMES = [name for name in METHODS if name not in ("dan", "jan") or importlib.util.find_spec("torch")]


@parametrize_with_checks([quick(name) for name in NAMES])
@pytest.mark.filterwarnings("ignore:.*got no target rows")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture
def skada():
    # Importing skada switches metadata routing on for the whole process.
    with sklearn.config_context(enable_metadata_routing=True):
        import skada.metrics
        import skada.model_selection

        yield skada


@pytest.mark.parametrize("name", NAMES)
def test_in_a_pipeline_with_routing_off_and_on(name):
    Xs, ys, Xt, yt = blobs()
    X, y, domain = stack_domains(Xs, ys, Xt)
    pipeline = make_pipeline(StandardScaler(), quick(name))
    with sklearn.config_context(enable_metadata_routing=False):
        assert pipeline.fit(X, y, **{f"{pipeline.steps[-1][0]}__sample_domain": domain}).score(Xt, yt) > 0.9
    with sklearn.config_context(enable_metadata_routing=True):
        assert len(pipeline.fit(X, y, sample_domain=domain)[-1].target_labels_) == len(Xt)


@pytest.mark.parametrize("name", ["cdda", "jda", "tca", "fglsf", "auto"])
@pytest.mark.parametrize(
    "scorer",
    [
        "PredictionEntropyScorer",
        "SoftNeighborhoodDensity",
        "CircularValidation",
        "ImportanceWeightedScorer",
        "MixValScorer",
    ],
)
def test_in_skada_pipelines_and_searches(skada, name, scorer):
    Xs, ys, Xt, yt = blobs(n_columns=10, shift=0.2, noise=0.4)
    X, y, domain = stack_domains(Xs, ys, Xt)
    pipeline = skada.make_da_pipeline(StandardScaler(), quick(name))
    search = GridSearchCV(
        pipeline,
        {f"{pipeline.steps[-1][0]}__scale": ["auto", None]},
        scoring=getattr(skada.metrics, scorer)(),
        cv=skada.model_selection.SourceTargetShuffleSplit(n_splits=2, test_size=0.3, random_state=0),
        error_score="raise",
    ).fit(X, y, sample_domain=domain)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert np.mean(search.predict(Xt) == yt) > 0.9
