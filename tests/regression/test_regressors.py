"""AutoAdapterRegressor and AdaptedRegressor."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from quantities import houses, rmse, some, spectra
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from synthetic import needs_torch, quick

import unshift
from unshift import CDDA, CORAL, JDOT, KMM, AdaptedRegressor, AutoAdapter, AutoAdapterRegressor, LinearOT
from unshift.auto.regression import shrunk_fit
from unshift.catalog import METHODS
from unshift.core.ridge import ridge_path
from unshift.datasets import load_suite
from unshift.estimator.adapter import Aligner
from unshift.estimator.labels import label_kind
from unshift.model.errors import conformal_radius

pytestmark = pytest.mark.filterwarnings("ignore:The .* intervals rest")
ALIGNERS = [name for name in METHODS if isinstance(quick(name), Aligner)]
SOURCE = spectra()


def choice(model, decision="adaptation"):
    return [item["choice"] for item in model.choices_ if item["decision"] == decision]


@parametrize_with_checks(
    [AutoAdapterRegressor(), AutoAdapterRegressor(regressor=Ridge()), AdaptedRegressor(CORAL(), Ridge())]
    + [AdaptedRegressor(method) for method in (LinearOT(), KMM(), JDOT())]
)
@pytest.mark.filterwarnings("ignore:.*got no target rows")
@pytest.mark.slow(keep="check_fit_idempotent|check_regressors_train")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_new_instrument_is_undone():
    X, y = spectra(seed=1, offset=1.5)
    model, plain = (AutoAdapterRegressor(shift=shift).adapt(*SOURCE, X) for shift in ("auto", "population"))
    assert choice(model) == ["adapt"] and choice(plain) == ["none"]
    assert rmse(model.target_predictions_, y) < 1.2 and rmse(plain.target_predictions_, y) > 4
    assert rmse(model.predict(SOURCE[0], sample_domain=1), SOURCE[1]) < 0.5


@pytest.mark.parametrize("change", [{"level": 1.5}, {"level": 1.0, "spread": 0.4, "offset": 0.2}, {}])
def test_other_samples_keep_their_level(change):
    X, y = spectra(seed=1, **change)
    model = AutoAdapterRegressor().adapt(*SOURCE, X)
    assert choice(model) == ["none"] and rmse(model.target_predictions_, y) < 2
    forced = AutoAdapterRegressor(shift="measurement").adapt(*SOURCE, X)
    assert forced.target_predictions_.mean() == pytest.approx(SOURCE[1].mean(), abs=0.2)


def test_a_frame_is_learnt_better_than_by_a_line_and_in_any_order():
    (Xs, ys), (Xt, yt) = houses(), houses(seed=1)
    model = AutoAdapterRegressor().adapt(Xs, ys, Xt, some(yt, 20))
    line = AutoAdapterRegressor(regressor=Ridge()).adapt(Xs, ys, Xt)
    assert rmse(model.target_predictions_, yt) < 0.7 * rmse(line.target_predictions_, yt)
    assert_allclose(model.predict(Xt), model.target_predictions_)
    assert_allclose(np.hstack([model.predict(Xt[row : row + 1]) for row in range(5)]), model.predict(Xt[:5]))
    backwards = AutoAdapterRegressor().adapt(Xs[::-1], ys[::-1], Xt[::-1], some(yt, 20)[::-1])
    assert_allclose(backwards.target_predictions_[::-1], model.target_predictions_)


def test_fit_equals_adapt_and_never_reads_target_labels():
    Xt, yt = spectra(seed=1, offset=1.5)
    X, y, domain = unshift.stack_domains(*SOURCE, Xt)
    for model in (AutoAdapterRegressor(), AdaptedRegressor(CORAL())):
        expected = model.adapt(*SOURCE, Xt).target_predictions_
        for labels in (y, np.append(SOURCE[1], -yt)):
            assert_allclose(model.fit(X, labels, domain).target_predictions_, expected)
        with pytest.raises(ValueError, match="placeholders"):
            model.score(X, y)


@pytest.mark.slow
def test_labels_correct_a_changed_relation_and_give_intervals_that_hold():
    (Xs, ys), (Xt, yt) = houses(), houses(1000, seed=1, boom=1.3)
    blind = AutoAdapterRegressor().adapt(Xs, ys, Xt)
    with pytest.warns(UserWarning, match="shift voids their guarantee.* at least 9 "):
        blind.predict_interval(Xt)
    errors, held = [], []
    for seed in range(12):
        given = some(yt, 30, seed)
        model, rest = AutoAdapterRegressor().adapt(Xs, ys, Xt, given), np.isnan(given)
        low, high = model.predict_interval(Xt, coverage=0.8).T
        assert_array_equal(model.predict(Xt)[~rest], yt[~rest])
        errors.append(rmse(model.target_predictions_[rest], yt[rest]))
        held.append(np.mean(((low <= yt) & (yt <= high))[rest]))
    assert np.mean(errors) < 0.3 * rmse(blind.target_predictions_, yt)
    assert 0.74 < np.mean(held) < 0.88


@pytest.mark.filterwarnings("error")
def test_enough_labels_need_no_warning_and_many_teach_a_new_curve():
    (Xs, ys), (Xt, yt) = houses(), houses(800, seed=1)
    yt = yt + 60_000 * np.sin(Xt["area"].to_numpy() / 12)
    given = some(yt, 300)
    model = AutoAdapterRegressor().adapt(Xs, ys, Xt, given)
    assert model.predict_interval(Xt).shape == (800, 2)
    assert rmse(model.target_predictions_[np.isnan(given)], yt[np.isnan(given)]) < 36_000


def test_labels_overrule_the_choice():
    gains = np.random.default_rng(0).uniform(0.2, 3, 30) * np.linspace(0.1, 3, 30)
    Xs, Xt = (np.random.default_rng(seed).normal(size=(200, 30)) for seed in (0, 1))
    ys, yt = Xs.sum(axis=1), Xt.sum(axis=1)
    assert choice(AutoAdapterRegressor().adapt(Xs, ys, gains * Xt)) == ["none"]
    model = AutoAdapterRegressor().adapt(Xs, ys, gains * Xt, some(yt, 12))
    assert rmse(model.target_predictions_, yt) < 0.2 * yt.std()


def test_several_sources_and_targets():
    sources = [spectra(seed=seed, offset=offset) for seed, offset in ((0, 0), (1, -4))]
    targets = [spectra(seed=2, offset=1.5), spectra(seed=3, level=1.0)]
    (Xs, ys), (Xt, yt) = (map(np.concatenate, zip(*parts, strict=True)) for parts in (sources, targets))
    names, labs = np.repeat(["new", "rich"], 150), np.repeat(["a", "b"], 150)
    model = AutoAdapterRegressor().adapt(Xs, ys, Xt, source_domain=labs, target_domain=names)
    assert dict(zip(model.target_domains_.values(), choice(model), strict=True)) == {
        "new": "adapt",
        "rich": "none",
    }
    assert rmse(model.target_predictions_, yt) < 1.2 and model.score(Xt, yt, target_domain=names) > 0.9
    assert_allclose(model.predict_interval(Xt, target_domain=names).mean(axis=1), model.target_predictions_)


@pytest.mark.parametrize("form", ["landmarks", "sparse", "dask", pytest.param("tensor", marks=needs_torch)])
@pytest.mark.parametrize("make", [AutoAdapterRegressor, lambda **p: AdaptedRegressor(CORAL(**p))])
def test_other_forms_of_input(make, form):
    (Xs, ys), (Xt, yt) = spectra(600), spectra(600, seed=1, offset=1.5)
    convert = {
        "landmarks": np.asarray,
        "sparse": scipy.sparse.csr_array,
        "dask": lambda X: pytest.importorskip("dask.array").from_array(X, chunks=200),
        "tensor": lambda X: pytest.importorskip("torch").asarray(X),
    }[form]
    model = make(max_rows=200).adapt(convert(Xs), ys, convert(Xt))
    assert rmse(model.target_predictions_, yt) < 1
    assert_allclose(np.asarray(model.predict_interval(convert(Xt))).mean(axis=1), model.predict(Xt))


def test_sentences_are_learnt_from():
    rng = np.random.default_rng(0)
    words, worth = (
        np.array([f"w{letter}{other}" for letter in "abcdefgh" for other in "aeiou"]),
        rng.normal(size=40),
    )
    picks = rng.integers(40, size=(600, 6))
    frame, y = pd.DataFrame({"review": [" ".join(row) for row in words[picks]]}), worth[picks].sum(axis=1)
    assert AutoAdapterRegressor().adapt(frame[:400], y[:400], frame[400:]).score(frame[400:], y[400:]) > 0.7


@pytest.mark.parametrize(
    "n_source, n_target, n_given", [(2, 1, 1), (3, 2, 2), (40, 1, 0), (2, 30, 3), (30, 30, 30)]
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_tiny_and_constant_input(n_source, n_target, n_given):
    (Xs, ys), (Xt, yt) = spectra(n_source), spectra(n_target, seed=1)
    for x_scale, y_scale in ((1, 1), (0, 1), (1, 0), (1e12, 1e-12)):
        given = some(y_scale * yt, n_given)
        model = AutoAdapterRegressor().adapt(x_scale * Xs, y_scale * ys, x_scale * Xt, given)
        assert np.isfinite(model.predict_interval(x_scale * Xt)).all()
        assert_allclose(model.target_predictions_, 50 * y_scale, rtol=0.6, atol=1e-20)


@pytest.mark.parametrize("name", ALIGNERS)
def test_every_method_without_classes_regresses_and_saves(name, tmp_path):
    Xt, yt = spectra(seed=1)
    model = AdaptedRegressor(quick(name)).adapt(*SOURCE, Xt)
    assert model.score(Xt, yt) > 0.6 and not hasattr(model.method, "model_")
    unshift.save(model, tmp_path / "model")
    assert_allclose(unshift.load(tmp_path / "model").predict_interval(Xt), model.predict_interval(Xt))


@pytest.mark.parametrize("name", ["coral", "linear-ot", "ot", "jdot", "sa"])
def test_a_map_undoes_an_offset_for_any_regressor(name):
    Xt, yt = spectra(seed=1, offset=1.5)
    mapped, alone = (AdaptedRegressor(quick(n), Ridge()).adapt(*SOURCE, Xt) for n in (name, "nn"))
    assert rmse(mapped.target_predictions_, yt) < 0.4 * rmse(alone.target_predictions_, yt)
    assert not hasattr(mapped, "predict_interval")


@pytest.mark.parametrize(
    "regressor", [None, Ridge(), make_pipeline(StandardScaler(), Ridge()), PLSRegression(1)]
)
def test_weights_fit_a_line_to_the_targets_part_of_a_curve(regressor):
    rng = np.random.default_rng(0)
    Xs, Xt = rng.normal(size=(500, 1)), 1 + 0.3 * rng.normal(size=(300, 1))
    weighted, alone = (
        AdaptedRegressor(quick(n), regressor).adapt(Xs, Xs[:, 0] ** 2, Xt) for n in ("kliep", "nn")
    )
    errors = [rmse(model.target_predictions_, Xt[:, 0] ** 2) for model in (weighted, alone)]
    assert errors[0] < 0.5 * errors[1] and 50 < weighted.effective_sample_size_ < 250


@pytest.mark.parametrize("regressor", [None, Ridge(), PLSRegression(3)])
def test_a_saved_model_answers_alike(regressor, tmp_path):
    (Xs, ys), (Xt, yt) = houses(), houses(seed=1, boom=1.2)
    model = AutoAdapterRegressor(regressor=regressor).adapt(Xs, ys, Xt, some(yt, 120))
    unshift.save(model, tmp_path / "model")
    for copy in (unshift.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_allclose(copy.predict_interval(Xt), model.predict_interval(Xt))
        assert copy.choices_ == model.choices_


def test_bad_input_is_named(tmp_path):
    X, y = SOURCE
    for model, labels, message in [
        (AutoAdapterRegressor(), np.where(np.arange(150) == 7, np.nan, y), "NaN or None at row 7"),
        (AutoAdapterRegressor(), np.repeat(["a", "b"], 75), "'a' at row 0.*AutoAdapter"),
        (AutoAdapterRegressor(regressor=LogisticRegression()), y, "'regressor' parameter"),
        (AdaptedRegressor(CDDA()), y, "needs no class"),
        (AdaptedRegressor(unshift.OptimalTransport(class_reg=1.0)), y, "class_reg needs classes"),
        (AutoAdapter(), y, "AutoAdapterRegressor"),
        (CORAL(), (1000 * y).astype(int), "looks like a quantity.*AutoAdapterRegressor"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.adapt(X, labels, X)
    with pytest.raises(ValueError, match="coverage"):
        AutoAdapterRegressor().adapt(X, y, X).predict_interval(X, 90)
    for regressor in (RandomForestRegressor(5), KNeighborsRegressor()):
        with pytest.raises(ValueError, match="Leave `regressor` at its default"):
            unshift.save(AutoAdapterRegressor(regressor=regressor).adapt(X, y, X), tmp_path / "model")


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (RNG.integers(1, 11, 500), "classes"),
        (RNG.integers(1, 11, 500) / 2, "classes"),
        (RNG.integers(1000, size=20_000), "classes"),
        (np.repeat(np.arange(1, 69), RNG.integers(5, 90, 68)), "classes"),
        (RNG.choice(RNG.integers(10_000, 99_999, 40), 2000), "classes"),
        (RNG.integers(18, 80, 2000), "doubtful"),
        (RNG.poisson(RNG.gamma(2, 3, 5000)), "doubtful"),
        (RNG.choice(RNG.uniform(1, 999, 30).round(2), 2000), "doubtful"),
        (RNG.normal(20, 2, 2000).round(1), "quantity"),
        (RNG.normal(size=20), "quantity"),
        (RNG.lognormal(12, 0.4, 500).round(-2), "quantity"),
        (RNG.exponential(150, 4000).round(), "quantity"),
    ],
)
def test_class_codes_are_told_from_quantities(labels, kind):
    assert label_kind(*np.unique(labels, return_counts=True)) == kind


@pytest.mark.parametrize("shape", [(60, 8), (15, 40)])
def test_ridge_and_its_left_out_errors_match_their_definitions(shape):
    X, y, weights = RNG.normal(size=shape), RNG.normal(size=shape[0]), RNG.uniform(0.1, 2, shape[0])
    expected = Ridge(3.0).fit(X, y, weights)
    for rows in (X, scipy.sparse.csr_array(X)):
        slopes, intercepts = ridge_path(rows, y, weights, np.array([0.1, 3.0]))
        assert_allclose(
            np.append(slopes[:, 1], intercepts[1]), [*expected.coef_, expected.intercept_], atol=1e-3
        )
    ridge = Ridge(1.0, fit_intercept=False)
    left_out = [
        y[i] - ridge.fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] for i in range(len(y))
    ]
    assert_allclose(np.concatenate(shrunk_fit(X, y)), [*ridge.fit(X, y).coef_, *left_out])


def test_the_conformal_radius_is_the_right_order_statistic():
    assert [conformal_radius(np.arange(1.0, n + 1), 0.9) for n in (8, 9, 19, 30)] == [np.inf, 9, 18, 28]


def test_real_spectra_and_prices(data_folder):
    for name, plain, most in (
        ("nir-tablets", [9.032, 9.098], 0.6),
        ("ames-prices", [29028, 82458, 83727], 1.0),
    ):
        fits = [
            (AutoAdapterRegressor().adapt(t.X_source, t.y_source, t.X_target), t) for t in load_suite(name)
        ]
        assert np.mean(np.array([rmse(m.target_predictions_, t.y_target) for m, t in fits]) / plain) < most
