"""scikit-learn's checks and pipelines, and skada's."""

import importlib.util
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from synthetic import blobs, quick

from unshift import CORAL, JDA, NearestNeighbor, diagnose, stack_domains
from unshift.benchmark.contenders import BASELINES
from unshift.catalog import METHODS
from unshift.io import ColumnChoices, read_task
from unshift.report import render_report

NAMES = [name for name in METHODS if name not in ("dan", "jan") or importlib.util.find_spec("torch")]


@parametrize_with_checks([quick(name) for name in ("auto", "cdda", "coral", "kmm")])
@pytest.mark.filterwarnings("ignore:.*got no target rows")
@pytest.mark.slow(keep="CORAL|check_fit_idempotent")
def test_scikit_learn_checks_without_target_rows(estimator, check):
    check(estimator)


class WithTargetRows:
    """scikit-learn's checks know of no target. This gives each fit one: most of its own rows again."""

    def _train(self, training):
        rows, n_rows = training.source, len(training.source)
        target = replace(rows, positions=np.arange(n_rows)[: max(3 * n_rows // 4, 1)])
        ids = np.full(len(target), -1)
        return super()._train(replace(training, target=target, target_ids=ids, known=ids, has_target=True))

    def fit_transform(self, X, y=None):
        return self.fit(X, y).transform(X)  # y has no entries for the added rows


def with_target_rows(estimator):
    name = f"{type(estimator).__name__}WithTarget"
    # Kept in this module, so that the checks can pickle it.
    globals()[name] = type(name, (WithTargetRows, type(estimator)), {"__module__": __name__})
    return globals()[name](**estimator.get_params())


@parametrize_with_checks([with_target_rows(quick(name)) for name in NAMES])
@pytest.mark.filterwarnings("ignore:.*got no target rows")
@pytest.mark.slow(keep="CDDA|check_fit_idempotent")
def test_scikit_learn_checks_with_target_rows(estimator, check):
    check(estimator)


@pytest.fixture
def skada():
    # Importing skada switches metadata routing on for the whole process.
    with sklearn.config_context(enable_metadata_routing=True):
        pytest.importorskip("skada")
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
@pytest.mark.slow(keep="PredictionEntropyScorer-cdda|jda")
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


@pytest.mark.parametrize("classes", [[0, 1, 2], [-1, 0, 1], ["a", "b", "c"]])
@pytest.mark.parametrize(
    ("steps", "remedy"),
    [
        ((CORAL(), LogisticRegression()), r"CORAL\(classifier=LogisticRegression"),
        ((JDA(), StandardScaler(), LogisticRegression()), "Make JDA the last step"),
        ((make_union(CORAL(), PCA(2)), GridSearchCV(LogisticRegression(), {})), "classifier=GridSearchCV"),
    ],
)
def test_a_later_step_may_not_learn_the_placeholder(steps, remedy, classes, tmp_path):
    Xs, ys, Xt, _ = blobs()
    X, y, domain = stack_domains(Xs, np.array(classes)[ys], Xt)
    for cache in (None, str(tmp_path)):
        with sklearn.config_context(enable_metadata_routing=True), pytest.raises(ValueError, match=remedy):
            make_pipeline(*steps, memory=cache).fit(X, y, sample_domain=domain)


@pytest.mark.parametrize("last", [JDA(), SelfTrainingClassifier(LogisticRegression())], ids=repr)
def test_a_later_step_that_knows_unlabelled_rows_is_welcome(last):
    Xs, ys, Xt, yt = blobs()
    X, y, domain = stack_domains(Xs, ys, Xt)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(CORAL(), last).fit(X, y, sample_domain=domain)
        assert pipeline.classes_.tolist() == [0, 1, 2] and np.mean(pipeline.predict(Xt) == yt) > 0.9
        assert make_pipeline(CORAL(), PCA(2)).fit_transform(X, y, sample_domain=domain).shape == (180, 2)
    assert CORAL().fit_transform(X, y, domain).shape == X.shape


def test_skadas_pipeline_takes_a_classifier_after_an_adapter(skada):
    Xs, ys, Xt, yt = blobs()
    X, y, domain = stack_domains(Xs, ys, Xt)
    pipeline = skada.make_da_pipeline(CORAL(), LogisticRegression()).fit(X, y, sample_domain=domain)
    assert pipeline.predict_proba(Xt).shape[1] == 3 and np.mean(pipeline.predict(Xt) == yt) > 0.9


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow(keep="^(auto|cdda)$")
def test_pandas_output_changes_only_the_container(name):
    Xs, ys, Xt, _ = blobs()
    usual = quick(name).adapt(Xs, ys, Xt)
    with sklearn.config_context(transform_output="pandas"):
        model = quick(name).adapt(Xs, ys, Xt)
        features, diagnosis = model.transform(Xt), diagnose(model, Xs, ys, Xt)
    assert isinstance(features, pd.DataFrame) and np.array_equal(features, usual.transform(Xt))
    assert diagnosis.to_dict() == diagnose(usual, Xs, ys, Xt).to_dict()


def test_pandas_output_with_sparse_rows_files_and_the_report(tmp_path):
    Xs, ys, Xt, yt = blobs()
    source, target = (scipy.sparse.csr_array(X * (X > 1)) for X in (Xs, Xt))
    for name, X, labels in [("source", Xs, {"grade": ys}), ("target", Xt, {})]:
        table = pd.DataFrame(X[:, :3], columns=list("abc")).assign(site=["x", "y"] * 45, **labels)
        table.mask(table == X[0, 0]).to_csv(tmp_path / f"{name}.csv", index=False)
    with sklearn.config_context(transform_output="pandas"):
        model = NearestNeighbor().adapt(source, ys, target)
        assert "<html" in render_report(model, source, ys, target)
        assert BASELINES["source-nn"]().fit(source, ys).score(target, yt) > 0.9
        task = read_task(tmp_path / "source.csv", tmp_path / "target.csv", ColumnChoices(label="grade"))
    assert task.X_source.shape == task.X_target.shape == (90, 5)
