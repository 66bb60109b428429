import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, binomtest, hypergeom
from sensor_tables import readings
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import unshift
from unshift.diagnostics import Predictions
from unshift.diagnostics.auditing import audit_classes
from unshift.diagnostics.intervals import share_interval

COLUMNS = ["resistance", "slope", "count"]
SOURCE, TARGET = readings(), readings(300, seed=1, shift=0.45)
XS, YS, XT, YT = SOURCE[COLUMNS], SOURCE.gas, TARGET[COLUMNS], TARGET.gas.to_numpy(object)
ROWS = np.random.default_rng(0).permutation(300)


def only(rows, labels=YT):
    return np.where(np.isin(np.arange(len(labels)), rows), labels, None)


@pytest.fixture(scope="module")
def model():
    return unshift.AutoAdapter(shift="population").adapt(XS, YS, XT)


def test_the_interval_is_the_formula_written_out():
    rng, n, N = np.random.default_rng(0), 50, 1000
    f = rng.random(N)
    y = (rng.random(n) < 0.2 + 0.6 * f[:n]).astype(float)
    (ff, fy), (_, yy) = np.cov(f[:n], y) * (n - 1)
    slope = (fy + 0.25) / (ff + 0.25)
    estimate = slope * f.mean() + np.mean(y - slope * f[:n])
    r_squared = 1 - np.var(y - slope * f[:n]) / np.var(y)
    assert 0 < slope < 1 and r_squared > 0
    size = n / (1 - r_squared * yy / (yy + 2)) * N / (N - n)
    low = beta.ppf(0.1, size * estimate, size * (1 - estimate) + 1)
    high = beta.ppf(0.9, size * estimate + 1, size * (1 - estimate))
    expected = estimate, math.floor(N * low) / N, math.ceil(N * high) / N
    assert share_interval(y, f[:n], f.mean(), N, 0.8) == pytest.approx(expected)


@pytest.mark.parametrize("n_true", [0, 1, 30, 50])
def test_without_information_it_is_clopper_pearson(n_true):
    found = share_interval(np.arange(50) < n_true, np.full(50, 0.7), 0.7, 10**9)
    assert found == pytest.approx((n_true / 50, *binomtest(n_true, 50).proportion_ci()), abs=1e-6)


@pytest.mark.parametrize(("n_rows", "n"), [(20, 5), (55, 50), (100, 50), (300, 50)])
def test_exact_coverage_in_small_targets(n_rows, n):
    low, high = np.array(
        [share_interval(np.arange(n) < k, np.ones(n), 1, n_rows)[1:] for k in range(n + 1)]
    ).T
    for total in range(n_rows + 1):
        holds = (low <= total / n_rows) & (total / n_rows <= high)
        assert hypergeom.pmf(np.arange(n + 1), n_rows, total, n) @ holds >= 0.95


U, NOISE = np.random.default_rng(0).random((2, 2000))
CASES = {
    "calibrated": (NOISE < U, U),
    "useless": (U < 0.7, NOISE),
    "backwards": (NOISE > U, U),
    "overconfident": (U < 0.6, 1 - NOISE / 100),
    "nearly always right": (U < 0.97, 1 - NOISE / 10),
    "errors that a sample misses": (U < 0.54, U < 0.5),
    "rare and never predicted": (U < 0.02, 0 * U),
    "predicted but absent": (U < 0, U < 0.03),
}


@pytest.mark.parametrize("n", [5, 50, 300])
@pytest.mark.parametrize("case", CASES)
def test_intervals_hold_whatever_is_predicted(case, n):
    (y, f), rng = CASES[case], np.random.default_rng(0)
    samples = (rng.choice(len(y), n, replace=False) for _ in range(1000))
    estimate, low, high = np.array([share_interval(y[rows], f[rows], f.mean(), len(y)) for rows in samples]).T
    assert np.mean((low <= y.mean()) & (y.mean() <= high)) >= 0.94
    assert ((low >= 0) & (low <= estimate) & (estimate <= high) & (high <= 1)).all()


@pytest.mark.parametrize("has_probabilities", [True, False])
def test_predictions_narrow_the_intervals_and_improve_the_shares(has_probabilities):
    rng = np.random.default_rng(0)
    proba = rng.dirichlet([0.2, 0.1, 0.1, 0.05], 5000)
    truth = (proba.cumsum(axis=1) < rng.random((5000, 1))).sum(axis=1)
    shares, widths, errors = np.bincount(truth) / 5000, [], []
    found = Predictions.of_classes(np.arange(4), proba)
    found = found if has_probabilities else replace(found, probabilities=None)
    for _ in range(100):
        rows = rng.choice(5000, 50, replace=False)
        result = audit_classes(found, only(rows, truth))
        assert result.shares.sum() == pytest.approx(1)
        widths.append(
            [np.ptp(result.accuracy_interval), np.ptp(binomtest(result.n_right, 50).proportion_ci())]
        )
        own = np.bincount(truth[rows], minlength=4) / 50
        errors.append([abs(result.shares - shares).sum(), abs(own - shares).sum()])
    assert np.divide(*np.mean(widths, axis=0)) < 0.95
    assert np.divide(*np.mean(errors, axis=0)) < 0.7


def test_with_every_label_the_result_is_exact(model):
    result, accuracy = unshift.audit(model, YT), np.mean(model.target_labels_ == YT)
    assert accuracy < 1
    assert (result.accuracy, *result.accuracy_interval) == pytest.approx([accuracy] * 3)
    np.testing.assert_allclose(np.column_stack([result.shares, result.share_intervals]), 1 / 3)


def test_the_result_prints_and_is_plain_data(model):
    result = unshift.audit(model, pd.Series(only(ROWS[:50]), index=ROWS))
    assert result.n_right == np.sum((model.target_labels_ == YT)[ROWS[:50]])
    assert f"Accuracy: {result.accuracy:.1%}" in str(result) and "007" in str(result)
    plain = json.loads(json.dumps(result.to_dict()))
    assert (plain["classes"], plain["shares"]) == (model.classes_.tolist(), result.shares.tolist())
    assert not plain["warnings"]


def test_labels_that_the_fit_used_are_not_scored_but_count_in_the_shares(model):
    assert model.given_rows_.tolist() == []
    taught = unshift.AutoAdapter(shift="population").adapt(XS, YS, XT, only(range(90)))
    assert taught.given_rows_.tolist() == list(range(90))
    with pytest.raises(ValueError, match="given every one of these labels"):
        unshift.audit(taught, only(range(90)))
    result = unshift.audit(taught, YT)
    assert (result.n_scored, result.accuracy) == (210, np.mean((taught.target_labels_ == YT)[90:]))
    np.testing.assert_allclose(result.shares, 1 / 3)


def test_a_label_that_the_model_lacks_is_wrong_unless_it_has_an_unknown_label(model, monkeypatch):
    truth = np.where(model.target_labels_ == "NA", "argon", model.target_labels_)
    result, share = unshift.audit(model, truth), np.mean(truth == "argon")
    assert (result.accuracy, result.other_share) == pytest.approx((1 - share, share))
    assert result.other_labels == {"argon": round(300 * share)} and "'argon'" in str(result)
    sampled = unshift.audit(model, only(ROWS[:50], truth))
    assert sampled.shares.sum() + sampled.other_share == pytest.approx(1)
    monkeypatch.setattr(model, "unknown_label", "NA", raising=False)
    result = unshift.audit(model, truth)
    assert (result.accuracy, result.other_share, result.other_labels) == (1, 0, {})


def test_other_spellings_of_a_class_are_that_class(model):
    respelled = [{"007": 7.0, "éthanol": " ÉTHANOL", "NA": "na", None: ""}[name] for name in only(ROWS[:50])]
    assert unshift.audit(model, respelled).to_dict() == unshift.audit(model, only(ROWS[:50])).to_dict()
    twins = unshift.NearestNeighbor().adapt(XS, YS.replace("NA", "07"), XT)
    with pytest.raises(ValueError, match="'7' at row 2, which may be any of"):
        unshift.audit(twins, [None, None, 7] + [None] * 297)


def test_labelling_the_doubtful_rows_gives_a_warning(model):
    doubtful = np.argsort(model.target_proba_.max(axis=1))[:30]
    assert "do not look like a random sample" in str(unshift.audit(model, only(doubtful)))


def test_a_search_over_a_pipeline():
    X, y, domain = unshift.stack_domains(XS, YS, XT)
    pipeline = make_pipeline(StandardScaler(), unshift.CORAL())
    search = GridSearchCV(
        pipeline, {"coral__scale": [None]}, cv=[(np.arange(360),) * 2], scoring=lambda *_: 0
    )
    search.fit(X, y, coral__sample_domain=domain)
    assert unshift.audit(search, YT).accuracy == np.mean(search.predict(XT) == YT)


def test_dask_probabilities(model, monkeypatch):
    array = pytest.importorskip("dask.array")
    expected = unshift.audit(model, only(ROWS[:50]))
    monkeypatch.setattr(model, "target_proba_", array.from_array(model.target_proba_, chunks=(70, 3)))
    result = unshift.audit(model, only(ROWS[:50]))
    assert result.accuracy == pytest.approx(expected.accuracy)
    np.testing.assert_allclose(result.shares, expected.shares)


def test_mistakes_are_named(model):
    for arguments, message in (
        ((model, YT[:50]), "50 labels for 300 rows"),
        ((model, only([])), "No row has a true label"),
        ((unshift.AutoAdapter(), YT), "not fitted"),
        ((LogisticRegression().fit(XS[["slope"]], YS), YT), "needs an unshift estimator"),
    ):
        with pytest.raises(ValueError, match=message):
            unshift.audit(*arguments)
