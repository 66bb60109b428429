import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from unshift import CDDA, CORAL, NearestNeighbor, diagnose, stack_domains
from unshift.catalog import METHODS, make_method
from unshift.datasets import load_demo, load_suite
from unshift.diagnostics import domain_pictures


def blobs(n=300, width=12, n_classes=4, spread=1.5, shift=0.0):
    X, y = make_blobs(2 * n, width, centers=n_classes, cluster_std=spread, random_state=0)
    return X[:n], y[:n], X[n:] + shift, y[n:]


def diagnosis_of(model, Xs, ys, Xt, **options):
    model = model.adapt(Xs, ys, Xt) if hasattr(model, "adapt") else model.fit(Xs, ys)
    return diagnose(model, Xs, ys, Xt, **options)


def test_without_a_shift_nothing_is_reported():
    d = diagnosis_of(NearestNeighbor(), *blobs()[:3])
    assert (d.verdict, d.warnings, d.shifted_columns, d.changed) == ("good", (), (), 0)
    assert d.distance_before < 0.1
    assert len(d.unfamiliar_rows) <= 3
    assert d.accuracy > 0.95


def test_adaptation_closes_the_distance_and_changes_labels():
    Xs, ys, Xt, _ = blobs(shift=np.tile([14, -3], 6))
    model = CORAL().adapt(Xs, ys, Xt)
    d = diagnose(model, Xs, ys, Xt)
    assert d.distance_before > 0.95
    assert d.distance_after < 0.2
    assert (
        d.changed == (NearestNeighbor().adapt(Xs, ys, Xt).target_labels_ != model.target_labels_).mean() > 0
    )

    def gap(picture):
        return (
            np.linalg.norm(picture.source.mean(axis=0) - picture.target.mean(axis=0)) / picture.source.std()
        )

    assert gap(d.after) < 0.2 < 1 < gap(d.before)
    assert d.before.target.shape == (len(d.before.target_rows), 2)
    np.testing.assert_allclose(domain_pictures(model, Xs, Xt)[1].target, d.after.target, atol=1e-5)


@pytest.mark.parametrize("frame", [pd.DataFrame, "polars"])
def test_shifted_columns_are_named_with_size_and_direction(frame):
    frame = pytest.importorskip("polars").DataFrame if frame == "polars" else frame
    rng = np.random.default_rng(0)
    Xs, Xt = rng.normal(size=(2, 1000, 6)) * [1e-6, 1, 1, 1, 1e6, 0]
    Xt = Xt * [1, 1, 1, 4, 1, 1] + [3e-6, -1.5, 0, 0, 0, 7]
    source, target = (frame(dict(zip("abcdef", X.T, strict=True))) for X in (Xs, Xt))
    found = diagnosis_of(NearestNeighbor(), source, Xs[:, 2] > 0, target).shifted_columns
    assert [(c.name, c.direction) for c in found] == [
        ("f", "higher"),
        ("a", "higher"),
        ("b", "lower"),
        ("d", "wider"),
    ]
    assert found[1].size == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize("n_classes", [2, 10])
def test_collapse_is_named(n_classes):
    d = diagnosis_of(DummyClassifier(), *blobs(n_classes=n_classes)[:3])
    assert d.verdict == "poor"
    assert "collapsed" in d.warnings[0]
    assert d.warnings[0] in str(d)
    assert d.accuracy == pytest.approx(1 / n_classes, abs=0.1)


def test_a_rare_class_is_no_collapse():
    Xs, ys, Xt, _ = blobs(1000, n_classes=20)
    assert diagnosis_of(NearestNeighbor(), Xs, ys == 0, Xt).warnings == ()


def test_class_shares_and_the_estimate_under_label_shift():
    Xs, ys, Xt, yt = blobs(600)
    keep = (yt == 0) | ((yt == 1) & (np.arange(600) < 100))
    d = diagnosis_of(NearestNeighbor(), Xs, ys, Xt[keep])
    np.testing.assert_allclose(d.target_shares, np.bincount(yt[keep], minlength=4) / keep.sum(), atol=0.01)
    np.testing.assert_allclose(d.source_shares, np.bincount(ys) / 600)
    assert d.accuracy > 0.9


@pytest.mark.parametrize("width", [4, 30, 300])
def test_rows_of_an_unseen_class_and_outliers_are_unfamiliar(width):
    Xs, ys, Xt, yt = blobs(width=width, n_classes=5, spread=0.5, shift=0.5)
    Xt[7] *= 30
    d = diagnosis_of(NearestNeighbor(), Xs[ys < 4], ys[ys < 4], Xt)
    strange = {7, *np.flatnonzero(yt == 4)}
    assert set(d.unfamiliar_rows[: len(strange)]) == strange
    assert len(d.unfamiliar_rows) - len(strange) < 0.1 * (len(Xt) - len(strange))
    assert "resemble no source class" in d.warnings[0]


def test_rows_to_label_are_mostly_mistakes():
    task = load_demo()
    model = NearestNeighbor().adapt(task.X_source, task.y_source, task.X_target)
    rows = diagnose(model, task.X_source, task.y_source, task.X_target).rows_to_label
    wrong = model.target_labels_ != task.y_target
    assert len(set(rows)) == 20
    assert wrong[rows].mean() > max(0.7, 2 * wrong.mean())
    assert len(set(model.target_labels_[rows])) > 2


@pytest.mark.parametrize(
    "model", [LogisticRegression(), RidgeClassifier(), NearestNeighbor(), CDDA()], ids=repr
)
@pytest.mark.parametrize("spread", [2, 8, 14])
@pytest.mark.slow(keep="^2-LogisticRegression\\(\\)$")
def test_the_estimate_follows_the_difficulty(model, spread):
    Xs, ys, Xt, yt = blobs(600, spread=spread)
    assert diagnosis_of(model, Xs, ys, Xt).accuracy == pytest.approx(model.score(Xt, yt), abs=0.15)


@pytest.mark.parametrize("model", [LogisticRegression(), NearestNeighbor(), CDDA()], ids=repr)
@pytest.mark.parametrize("width", [5, 200])
def test_labels_without_signal_are_never_trusted(model, width):
    rng = np.random.default_rng(0)
    d = diagnosis_of(
        model, rng.normal(size=(300, width)), rng.integers(3, size=300), rng.normal(size=(300, width))
    )
    assert d.verdict == "poor"


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("dan", "jan")])
@pytest.mark.slow(keep="^auto$")
def test_every_method_gives_plain_json(name):
    Xs, ys, Xt, _ = blobs(60, shift=1)
    d = diagnosis_of(make_method(name), Xs, np.array(["ash", "elm", "fir", "oak"])[ys], Xt)
    plain = json.loads(json.dumps(d.to_dict(), allow_nan=False))
    assert plain == d.to_dict()
    assert plain["classes"] == ["ash", "elm", "fir", "oak"]
    assert "four times in five" in plain["accuracy_text"]
    assert d.accuracy_text in str(d)
    assert 0 <= d.distance_after <= 1


def test_a_diagnosis_is_frozen_repeatable_and_leaves_its_input_alone():
    Xs, ys, Xt, _ = blobs(shift=1)
    for array in (Xs, ys, Xt):
        array.flags.writeable = False
    d = diagnosis_of(CORAL(), Xs, ys, Xt)
    assert d.to_dict() == diagnosis_of(CORAL(), Xs, ys, Xt).to_dict()
    with pytest.raises(dataclasses.FrozenInstanceError):
        d.accuracy = 1
    with pytest.raises(ValueError, match="read-only"):
        d.target_shares[0] = 1


def test_other_rows_than_the_fitted_target_are_predicted_afresh():
    Xs, ys, Xt, _ = blobs()
    assert diagnose(CORAL().adapt(Xs, ys, Xt), Xs, ys, Xt[::-1]).accuracy > 0.95


def test_sparse_and_dense_input_agree():
    rng = np.random.default_rng(0)
    y, rates = rng.integers(3, size=600), rng.gamma(0.3, 0.4, (3, 100))
    X = rng.poisson(rates[y])
    X[300:, 5] += rng.poisson(1, 300)
    dense = diagnosis_of(NearestNeighbor(normalize=True), X[:300], y[:300], X[300:])
    sparse = diagnosis_of(
        NearestNeighbor(normalize=True),
        scipy.sparse.coo_matrix(X[:300]),
        y[:300],
        scipy.sparse.csc_array(X[300:]),
    )
    assert sparse.accuracy == pytest.approx(dense.accuracy, abs=0.02)
    assert sparse.shifted_columns[0].name == dense.shifted_columns[0].name == "column 5"
    assert sparse.shifted_columns[0].size == pytest.approx(dense.shifted_columns[0].size)


def test_a_pipeline_that_encodes_text_and_fills_gaps():
    Xs, ys, Xt, _ = blobs(width=3)
    source, target = (pd.DataFrame(X, columns=["a", "b", "c"]).assign(site="north") for X in (Xs, Xt))
    target["b"] += 30
    source.loc[3, "a"] = np.nan
    columns = make_column_transformer(
        (OneHotEncoder(), ["site"]), remainder=SimpleImputer(), verbose_feature_names_out=False
    )
    X, y, domain = stack_domains(source, ys, target)
    pipeline = make_pipeline(columns, CORAL()).fit(X, y, coral__sample_domain=domain)
    d = diagnose(pipeline, source, ys, target)
    assert d.shifted_columns[0].name == "b"
    assert d.distance_after < 0.3 < d.distance_before


def blobs_with_gaps():
    """The target has gaps in column 2, and its column 1 is higher. Column 0 holds codes."""
    Xs, ys, Xt, yt = blobs(width=5, shift=np.eye(5)[1] * 4)
    Xs[:, 0], Xt[:, 0] = np.arange(300) % 3, np.arange(300) % 3
    Xs[::50, 2], Xt[::2, 2] = np.nan, np.nan
    return Xs, ys, Xt, yt


def with_words(X):
    return np.column_stack([np.array(["x", "y", "z"], object)[X[:, 0].astype(int)], X[:, 1:]])


class AcceptsSparseGaps(HistGradientBoostingClassifier):
    def fit(self, X, y):
        return super().fit(X.toarray(), y)

    def predict(self, X):
        return super().predict(X.toarray())

    def predict_proba(self, X):
        return super().predict_proba(X.toarray())


BOOSTING = HistGradientBoostingClassifier(max_iter=10, categorical_features=[0])


@pytest.mark.parametrize(
    ("model", "layout", "names"),
    [
        (BOOSTING, np.asarray, {"column 1", "gaps in column 2"}),
        (BOOSTING, with_words, {"column 1", "gaps in column 2"}),
        (BOOSTING, lambda X: pd.DataFrame(X).astype({0: "category"}), {"1", "gaps in 2"}),
        (RandomForestClassifier(10, random_state=0), np.float32, {"column 1", "gaps in column 2"}),
        (
            make_pipeline(StandardScaler(), HistGradientBoostingClassifier(max_iter=10)),
            np.asarray,
            {"x1", "gaps in x2"},
        ),
        (make_pipeline(SimpleImputer(), LogisticRegression()), np.asarray, {"x1", "gaps in column 2"}),
        (
            make_pipeline(SimpleImputer(), LogisticRegression()),
            lambda X: pd.DataFrame(X, columns=list("abcde")),
            {"b", "gaps in c"},
        ),
        (AcceptsSparseGaps(max_iter=10), scipy.sparse.csr_array, {"column 1", "gaps in column 2"}),
    ],
)
@pytest.mark.slow(keep="^model0-asarray-names0$")
def test_gaps_and_categories_that_the_model_accepts_are_described(model, layout, names):
    Xs, ys, Xt, yt = blobs_with_gaps()
    d = diagnosis_of(model, layout(Xs), ys, layout(Xt))
    assert names <= {shift.name for shift in d.shifted_columns}
    assert d.accuracy == pytest.approx(np.mean(model.predict(layout(Xt)) == yt), abs=0.05)


def test_a_pipeline_on_numbers_is_described_in_the_columns_given():
    Xs, ys, Xt, _ = blobs(shift=np.eye(12)[4] * 20)
    d = diagnosis_of(
        make_pipeline(StandardScaler(), LogisticRegression()), Xs, ys, Xt, feature_names="abcdefghijkl"
    )
    assert d.shifted_columns[0].name == "e"
    assert d.distance_after is d.after is None


def test_several_sources_are_each_mapped_as_their_own():
    Xs, ys, Xt, _ = blobs()
    sites = np.array(["east", "west"])[np.arange(300) % 2]
    model = CORAL().adapt(Xs, ys, Xt, source_domain=sites)
    assert diagnose(model, Xs, ys, Xt, source_domain=sites).distance_after < 0.2


def test_a_large_target_is_sampled_and_positions_refer_to_the_input():
    Xs, ys, Xt, _ = blobs(6000)
    Xt[5000:5100] += 100
    d = diagnosis_of(LogisticRegression(), Xs, ys, Xt.astype(np.float32), max_rows=3000)
    assert (d.n_checked, d.n_target) == (3000, 6000)
    assert set(d.unfamiliar_rows[:30]) <= set(range(5000, 5100))
    assert "3,000 of the target's 6,000" in str(d)


@pytest.mark.slow
def test_a_thousand_classes():
    Xs, ys, Xt, _ = blobs(4000, 32, n_classes=1000, spread=1)
    d = diagnosis_of(NearestNeighbor(), Xs, ys, Xt)
    assert d.accuracy > 0.9
    assert len(str(d)) < 1200


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("n_source", "n_target", "width"), [(2, 1, 1), (2, 2, 50), (3, 1, 9), (40, 1, 3), (4, 40, 2)]
)
@pytest.mark.parametrize("size", [0, 1e-8, 1e8])
def test_tiny_and_constant_domains(n_source, n_target, width, size):
    X = size * np.random.default_rng(0).normal(size=(n_source + n_target, width))
    d = diagnosis_of(NearestNeighbor(), X[:n_source], np.arange(n_source) % 2, X[n_source:])
    assert d.verdict != "good"
    assert "so few rows" in " ".join(d.warnings)
    assert json.dumps(d.to_dict(), allow_nan=False)
    assert np.isfinite(d.before.target).all()
    assert d.after.target.shape == (n_target, 2)


def test_bad_input_is_named():
    Xs, ys, Xt, _ = blobs(40)
    model = NearestNeighbor().adapt(Xs, ys, Xt)
    gap = Xt.copy()
    gap[5, 2] = np.nan
    for arguments, options, message in [
        ((model, Xs, ys, gap), {}, "X_target contains NaN at row 5, column 2"),
        ((model, Xs, ys, Xt[:, :5]), {}, "same columns"),
        ((model, Xs, ys, Xt[:0]), {}, "X_target should have rows"),
        ((model, Xs, ys, Xt.reshape(40, 3, 4)), {}, "Flatten each sample"),
        ((LogisticRegression().fit(Xs, ys), Xs, ys, gap), {}, "contains NaN"),
        ((model, Xs, ys[:5], Xt), {}, "5 labels for 40 rows"),
        ((model, Xs, ys + 10, Xt), {}, "not a source label"),
        ((model, Xs, ys, Xt), {"feature_names": ["a"]}, "1 names for 12 columns"),
        ((model, Xs, ys, Xt), {"max_rows": 0}, "max_rows"),
        ((CDDA, Xs, ys, Xt), {}, "fitted classifier"),
    ]:
        with pytest.raises(ValueError, match=message):
            diagnose(*arguments, **options)
    with pytest.raises(NotFittedError):
        diagnose(CDDA(), Xs, ys, Xt)


def test_the_estimate_on_real_tasks(data_folder):
    errors = []
    for suite in ("digits", "surf", "amazon-reviews", "gas-drift"):
        task = load_suite(suite, download=False)[0]
        for model in (NearestNeighbor(), CDDA()):
            d = diagnosis_of(model, task.X_source, task.y_source, task.X_target)
            errors.append(abs(d.accuracy - (model.target_labels_ == task.y_target).mean()))
    assert np.mean(errors) < 0.1


def test_rows_to_label_cover_the_classes_when_none_is_in_doubt():
    Xs, ys, Xt, yt = blobs(n_classes=5, spread=0.1)
    rows = diagnosis_of(RidgeClassifier(), Xs, ys, Xt[np.argsort(yt)]).rows_to_label
    assert len(set(np.sort(yt)[rows[:5]])) == 5


@pytest.mark.filterwarnings("error")
def test_a_column_that_unshift_would_leave_out_is_no_obstacle():
    Xs, ys, Xt, _ = blobs(width=3, shift=np.eye(3)[1] * 20)
    source, target = (pd.DataFrame(X).add_prefix("x").assign(id=range(300)) for X in (Xs, Xt))
    source.iloc[0, 0] = np.nan
    found = diagnosis_of(HistGradientBoostingClassifier(max_iter=5), source, ys, target, feature_names="abcd")
    assert found.shifted_columns[0].name == "b"
