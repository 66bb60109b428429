"""Real batches: few classes, controls, a stated shift, close calls and the rows worth labelling."""

import numpy as np
import pandas as pd
import pytest
from hospitals import choice
from synthetic import blobs

from unshift import AutoAdapter, AutoAdapterRegressor, diagnose, load, save
from unshift.auto.candidates import Candidates, Settings
from unshift.auto.decision import RAMPS, decide
from unshift.auto.recalibration import are_controls


def scanner(seed, n_rows, ill, offset=0.0):
    """Two classes that overlap, in twenty columns."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < ill).astype(int)
    return 0.7 * y[:, None] + rng.normal(size=(n_rows, 20)) + offset * rng.uniform(0, 2, 20), y


def sicker_or_offset():
    """Every column rose, as it would with more disease and as it would with a new scanner."""
    rng = np.random.default_rng(0)
    ys, yt = rng.integers(0, 2, (2, 400))
    return ys[:, None] + rng.normal(size=(400, 2)), ys, yt[:, None] + rng.normal(size=(400, 2)) + 0.6, yt


def only(labels, rows):
    return np.where(np.isin(np.arange(len(labels)), rows), labels, None)


@pytest.mark.parametrize("shift", ["auto", "measurement"])
@pytest.mark.parametrize("seed", range(2))
def test_a_batch_of_one_class_is_not_forced_apart(shift, seed):
    Xs, ys, Xt, yt = blobs(n_rows=600, n_columns=12, n_classes=6, shift=0.3, noise=0.5, seed=seed)
    model = AutoAdapter(shift=shift).adapt(Xs, ys, Xt[yt == 0])
    assert np.mean(model.target_labels_ == 0) > 0.9 and not model.adapted_


def test_a_model_that_collapses_onto_one_class_is_mended():
    Xs, ys, Xt, yt = blobs(n_rows=300, n_columns=8, n_classes=5, shift=3, noise=0.5)
    model = AutoAdapter().adapt(Xs, ys, Xt)
    assert model.evidence_["source_only_raw_cuts"] == 0 and model.score(Xt, yt) > 0.9


def test_a_lower_gain_is_not_taken_for_a_single_class():
    Xs, ys, Xt, yt = blobs(n_rows=300, n_classes=6, shift=3)
    model = AutoAdapter().adapt(Xs, ys, 0.3 * Xt + 2)
    assert model.adapted_ and np.mean(model.target_labels_ == yt) > 0.95


class TestControls:
    @pytest.mark.parametrize("ill", [0.5, 0.8])
    def test_pin_down_the_offset(self, ill, tmp_path):
        (Xs, ys), (Xt, yt) = scanner(0, 400, 0.5), scanner(1, 300, ill, offset=-1)
        model = AutoAdapter().adapt(Xs, ys, Xt, only(yt, np.flatnonzero(yt == 0)[:30]))
        assert model.adapted_ and choice(model, "controls") == "30 labels are not learnt from"
        assert model.score(Xt, yt) > 0.88
        save(model, tmp_path / "model")
        assert np.array_equal(load(tmp_path / "model").predict(Xt), model.target_labels_)

    def test_leave_a_sicker_population_alone(self):
        (Xs, ys), (Xt, yt) = scanner(0, 400, 0.5), scanner(1, 300, 0.8)
        model = AutoAdapter().adapt(Xs, ys, Xt, only(yt, np.flatnonzero(yt == 0)[:30]))
        assert model.evidence_["controls_moved"] < 0.1 and model.score(Xt, yt) > 0.9

    def test_may_include_a_stray_of_another_class(self):
        (Xs, ys), (Xt, yt) = scanner(0, 400, 0.5), scanner(1, 300, 0.5, offset=-1)
        model = AutoAdapter().adapt(Xs, ys, Xt, only(yt, [*np.flatnonzero(yt == 0)[:25], yt.argmax()]))
        assert choice(model, "controls") and model.score(Xt, yt) > 0.88

    def test_that_are_unusual_fake_no_offset(self):
        (Xs, ys), (Xt, yt) = scanner(0, 400, 0.5), scanner(1, 300, 0.5)
        model = AutoAdapter().adapt(Xs, ys, Xt, only(yt, Xt.sum(axis=1).argsort()[:20]))
        assert choice(model, "controls") and model.evidence_["controls_moved"] < 0.1

    def test_move_nothing_against_the_users_word(self):
        (Xs, ys), (Xt, yt) = scanner(0, 400, 0.5), scanner(1, 300, 0.5, offset=-1)
        given = only(yt, np.flatnonzero(yt == 0)[:30])
        models = (AutoAdapter(shift="population").adapt(Xs, ys, Xt, labels) for labels in (given, None))
        assert np.array_equal(*(model.target_labels_[pd.isna(given)] for model in models))

    def test_are_told_from_random_labels_of_a_target_that_lacks_classes(self):
        _, ys, Xt, yt = blobs(n_rows=600, n_classes=6)
        picked = np.where((yt < 2) & (np.arange(600) < 100), yt, -1)
        assert are_controls(picked, Xt, ys)
        assert not are_controls(picked[yt < 2], Xt[yt < 2], ys)
        assert not are_controls(np.where(np.arange(600) < 5, yt, -1), Xt, ys)


def test_a_stated_shift_follows_the_clusters_of_a_cleaner_target():
    Xs, ys, *_ = blobs(n_rows=200, n_columns=100, n_classes=5, noise=7)
    *_, Xt, yt = blobs(n_rows=200, n_columns=100, n_classes=5, noise=1)
    model = AutoAdapter(shift="measurement").adapt(Xs, ys, Xt)
    assert model.evidence_["kappa"] < 0.4 and model.score(Xt, yt) > 0.95
    assert "its own rows help to learn" in model.choices_[1]["reason"]


def test_the_weights_move_smoothly_with_the_evidence():
    Xs, ys, Xt, _ = blobs(n_rows=400, n_columns=6, n_classes=4, shift=1.5, noise=0.6)
    candidates = Candidates(AutoAdapter()._training(Xs, ys, Xt, None), Settings(1000, 0))
    kappa = decide(candidates)[1]["kappa"]
    ramps = (RAMPS._replace(kappa=(kappa - lead, kappa - lead + 0.2)) for lead in np.linspace(0, 0.2, 21))
    weights = np.array([decide(candidates, own)[0].weights.get("self-train", 0.0) for own in ramps])
    assert weights[-1] - weights[0] > 0.5 and 0 <= np.diff(weights).min() <= np.diff(weights).max() < 0.11


def test_the_printed_reason_has_the_figures_that_were_tested():
    Xs, ys, Xt, _ = blobs(n_rows=300, n_columns=8, n_classes=5, shift=3, noise=0.5)
    model = AutoAdapter().adapt(Xs, ys, Xt)
    found, reason = model.evidence_, model.choices_[0]["reason"]
    pairs = [(found[f"adapted_{name}"], found[f"source_only_{name}"]) for name in ("raw_cuts", "cuts")]
    assert model.adapted_ and f"{found['accuracy']:.0%} of held-out" in reason
    assert "{:.1%} of cases, against {:.1%}".format(*pairs[0]) in reason or (
        "{:.0%} as often as random rows, against {:.0%}".format(*pairs[1]) in reason
    )


class TestACloseCall:
    def test_is_in_the_headline_and_the_interval_covers_both_readings(self):
        Xs, ys, Xt, yt = sicker_or_offset()
        model, told = (AutoAdapter(shift=shift).adapt(Xs, ys, Xt) for shift in ("auto", "measurement"))
        found = diagnose(model, Xs, ys, Xt)
        assert found.n_disputed == pytest.approx(np.sum(model.target_labels_ != told.target_labels_), rel=0.3)
        assert f"about {found.n_disputed} of the 400" in found.headline and "--shift" in found.headline
        if_real = model.target_proba_.max(axis=1).mean()
        assert found.accuracy_interval[0] < model.score(Xt, yt) < if_real <= found.accuracy_interval[1]

    def test_is_settled_by_the_users_word_or_ten_labels(self):
        Xs, ys, Xt, yt = sicker_or_offset()
        told = AutoAdapter(shift="measurement").adapt(Xs, ys, Xt)
        for model in told, AutoAdapter().adapt(Xs, ys, Xt, only(yt, np.arange(10))):
            found = diagnose(model, Xs, ys, Xt)
            assert not found.n_disputed and "close call" not in found.headline

    @pytest.mark.parametrize("shift", [0, 3])
    def test_is_not_called_where_the_evidence_is_clear(self, shift):
        task = blobs(n_rows=300, n_columns=8, n_classes=5, shift=shift, noise=0.5)[:3]
        assert not diagnose(AutoAdapter().adapt(*task), *task).n_disputed

    @pytest.mark.filterwarnings("ignore:The 90% intervals")
    def test_widens_the_intervals_of_a_quantity(self):
        rng = np.random.default_rng(0)
        rooms = rng.integers(2, 8, (2, 400))
        area = 25 * rooms + 5 * rng.normal(size=(2, 400)) + [[0], [60]]  # larger houses, or a new survey
        (source, target), (y, truth) = (
            np.stack([rooms, area, rng.uniform(size=(2, 400))], axis=2),
            2 * area + 10 * rng.normal(size=(2, 400)),
        )
        model, told = (
            AutoAdapterRegressor(shift=own).adapt(source, y, target) for own in ("auto", "measurement")
        )
        (low, high), found = model.predict_interval(target).T, diagnose(model, source, y, target)
        assert all(np.mean((low <= own) & (own <= high)) > 0.8 for own in (truth, truth - 120))
        assert "close call" in found.headline and found.rmse_interval[0] < 11 and found.rmse_interval[1] > 120
        assert np.ptp(told.predict_interval(target[:1])) < 0.3 * (high - low)[0]


def test_a_reversed_scale_gets_no_narrow_range_of_errors():
    rng = np.random.default_rng(0)
    amounts, peaks = rng.uniform(size=(2, 150, 3)), rng.uniform(size=(3, 30))
    (source, target), (y, truth) = amounts @ peaks + 0.003 * rng.normal(size=(2, 150, 30)), amounts[:, :, 0]
    model = AutoAdapterRegressor(shift="measurement").adapt(source, y, 10 - target)
    error = np.mean((model.target_predictions_ - truth) ** 2) ** 0.5
    assert y.std() < error < diagnose(model, source, y, 10 - target).rmse_interval[1]


def test_the_rows_to_label_are_typical_of_their_clusters():
    Xs, ys, Xt, yt = blobs(n_rows=400, n_columns=5, n_classes=8, shift=0.5, noise=0.3)
    rows = diagnose(AutoAdapter().adapt(Xs, ys, Xt), Xs, ys, Xt).rows_to_label[:8]
    oddness = np.linalg.norm(Xt - np.array([Xt[yt == c].mean(axis=0) for c in range(8)])[yt], axis=1)
    assert len(set(yt[rows])) >= 7 and oddness[rows].mean() < 0.8 * oddness.mean()
