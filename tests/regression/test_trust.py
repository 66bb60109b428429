"""The diagnosis, the audit and the report of a quantity."""

import json

import numpy as np
import pytest
from quantities import houses, rmse, some, spectra
from sklearn.linear_model import Ridge

from unshift import CORAL, AdaptedRegressor, AutoAdapterRegressor, audit, diagnose
from unshift.benchmark import run_benchmark
from unshift.datasets import Task
from unshift.diagnostics import Predictions
from unshift.diagnostics.quantity_audit import audit_values
from unshift.report import render_report

(XS, YS), (XT, YT) = houses(), houses(600, seed=1, boom=1.3)


def test_without_a_shift_the_source_vouches_for_the_target():
    Xt, yt = spectra(300, seed=1)
    found = diagnose(model := AutoAdapterRegressor().adapt(*spectra(300), Xt), *spectra(300), Xt)
    assert found.verdict == "good" and "RMSE" in str(found) and json.dumps(found.to_dict())
    assert found.rmse_interval[0] < rmse(model.target_predictions_, yt) < found.rmse_interval[1]


def test_a_shift_is_never_good_without_labels_and_another_model_is_judged_by_the_default():
    Xt, yt = spectra(seed=1, offset=1.5)
    models = AutoAdapterRegressor().adapt(*spectra(), Xt), AdaptedRegressor(CORAL()).adapt(*spectra(), Xt)
    for model in models:
        found = diagnose(model, *spectra(), Xt, y_target=None)
        assert found.verdict == "check" and found.distance_after < 0.3 < found.distance_before
    found = diagnose(ridge := Ridge().fit(*spectra()), *spectra(), Xt)
    assert found.verdict == "poor" and found.rmse == pytest.approx(rmse(ridge.predict(Xt), yt), rel=0.2)
    found = diagnose(models[0], *spectra(), Xt, y_target=yt)
    assert found.measured.rmse < 0.3 * found.plain_measured_rmse


def test_true_values_overrule_a_calm_look_and_given_ones_are_not_scored():
    model = AutoAdapterRegressor().adapt(XS, YS, XT)
    found = diagnose(model, XS, YS, XT, y_target=YT)
    assert found.verdict != "good" and "too low" in found.warnings[0] and found.measured.covered < 0.3
    given = some(YT, 60)
    found = diagnose(AutoAdapterRegressor().adapt(XS, YS, XT, given), XS, YS, XT, y_target=YT)
    assert (found.n_labels, found.measured.rows, found.verdict) == (60, 540, "good")
    assert found.rmse_interval[0] < found.measured.rmse < found.rmse_interval[1]


def test_the_audits_intervals_hold_and_the_predictions_narrow_the_mean():
    rng = np.random.default_rng(0)
    predictions = rng.lognormal(3, 0.5, 3000)
    errors = 1 + 0.1 * predictions * rng.normal(size=3000)
    truth, held, widths = predictions - errors, [], []
    expected = {
        "rmse": rmse(predictions, truth),
        "mae": abs(errors).mean(),
        "bias": errors.mean(),
        "mean": truth.mean(),
    }
    for seed in range(150):
        found = audit_values(Predictions(predictions, np.zeros(3000, bool)), some(truth, 60, seed)).to_dict()
        held.append(
            [found[f"{k}_interval"][0] <= v <= found[f"{k}_interval"][1] for k, v in expected.items()]
        )
        widths.append(np.ptp(found["mean_interval"]))
    assert np.mean(held, axis=0).min() > 0.88
    assert np.mean(widths) < 0.4 * 4 * truth.std() / 60**0.5


def test_an_audit_leaves_out_given_labels_and_doubts_a_chosen_sample():
    model = AutoAdapterRegressor().adapt(XS, YS, XT, some(YT, 30))
    found = audit(model, some(YT, 130))
    assert (found.n_scored, found.n_given, found.warnings) == (100, 30, ())
    assert found.mean_interval[0] < YT.mean() < found.mean_interval[1] and "Within low and high" in str(found)
    assert audit(model, np.where(np.quantile(YT, 0.8) < YT, YT, None)).warnings
    with pytest.raises(ValueError, match="not given"):
        audit(model, some(YT, 30))


def test_the_report_has_the_plots_of_a_quantity():
    model = AutoAdapterRegressor().adapt(XS, YS, XT)
    blind, scored = (render_report(model, XS, YS, XT, y_target=y, notes=["<b>"]) for y in (None, YT))
    assert 'id="values"' in blind and 'id="errors"' not in blind and "<li>&lt;b&gt;" in blind
    assert 'id="errors"' in scored and "Measured RMSE" in scored and "ccuracy" not in scored


def test_the_benchmark_scores_regressors_by_their_error():
    task = Task("a>b", *spectra(), *spectra(seed=1, offset=1.5))
    results = run_benchmark(
        {"own": [task]}, {"auto": AutoAdapterRegressor(), "ridge": Ridge()}, progress=False
    )
    ours, ridge = results.cells["rmse"]
    assert ours < 1.2 < 4 < ridge and "RMSE" in str(results)


def test_the_benchmark_turns_a_method_into_its_regressor(data_folder):
    cells = run_benchmark(
        "nir-tablets", ["auto", "plain", "coral", "source-ridge", "jda"], progress=False
    ).by_suite()
    errors = cells.set_index("method")["rmse"]
    assert max(errors["auto"], errors["coral"]) < 6 < min(errors["plain"], errors["source-ridge"])
    assert np.isnan(errors["jda"])
