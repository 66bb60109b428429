"""Training whole networks."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import check_estimator
from synthetic import blobs

import unshift
from unshift import DAN, DeepAdapter, diagnose, stack_domains
from unshift.report import render_report

torch = pytest.importorskip("torch")
from unshift.deep import losses  # noqa: E402

DIGITS = load_digits()
IMAGES, Y = DIGITS.images[:600, None], DIGITS.target[:600]
SOURCE, TARGET = IMAGES[:300], 0.5 * IMAGES[300:] + 6
QUICK = {"n_iter": 2, "n_steps": 20, "batch_size": 32}


@pytest.fixture(scope="module")
def model():
    return DeepAdapter(n_iter=3, n_steps=60, batch_size=32).adapt(SOURCE, Y[:300], TARGET)


def test_it_beats_the_same_network_on_the_source_alone(model):
    alone = DeepAdapter(**model.get_params() | {"loss": None}).adapt(SOURCE, Y[:300], TARGET)
    assert model.score(TARGET, Y[300:]) > max(alone.score(TARGET, Y[300:]) + 0.05, 0.85)
    assert_array_equal(model.predict(TARGET), model.target_labels_)
    assert_allclose(model.predict_proba(TARGET[:1]), model.target_proba_[:1], atol=1e-5)
    assert model.transform(TARGET).shape == (300, len(model.get_feature_names_out()))


@pytest.mark.parametrize("loss", ["dan", "jan", "coral", "dann", "cdda"])
def test_each_loss_brings_the_domains_closer(loss):
    Xs, ys, Xt, _ = blobs(n_rows=150, shift=1.0)

    def gap(weight):
        model = DeepAdapter(loss=loss, discrepancy_weight=weight, n_iter=2, n_steps=60, batch_size=32)
        source, target = (
            torch.tensor(model.adapt(Xs, ys, Xt).transform(Xs)),
            torch.tensor(model.transform(Xt)),
        )
        return losses.coral(source, target) if loss == "coral" else losses.marginal(source, target)

    assert gap(1.0) < 0.8 * gap(0.0)


def test_relabelling_teaches_the_network_the_target():
    Xs, ys, Xt, yt = blobs(n_rows=150, shift=2.0, noise=1.4, n_classes=5)
    found = [
        DeepAdapter(loss=loss, discrepancy_weight=0, n_steps=30).adapt(Xs, ys, Xt) for loss in ("cdda", "dan")
    ]
    assert found[0].score(Xt, yt) > found[1].score(Xt, yt) + 0.03


def test_a_seed_repeats_the_fit_and_spares_the_callers_random_numbers():
    state = torch.get_rng_state()
    first, other = (DeepAdapter(random_state=seed, **QUICK).adapt(SOURCE, Y[:300], TARGET) for seed in (0, 1))
    assert torch.equal(state, torch.get_rng_state())
    X, domain = np.concatenate([SOURCE, TARGET]), np.repeat([1, -1], 300)
    with torch.inference_mode():
        again = DeepAdapter(**QUICK).fit(torch.tensor(X), np.where(domain > 0, Y, -1), sample_domain=domain)
    assert_allclose(again.target_proba_, first.target_proba_, atol=1e-5)
    undistorted = DeepAdapter(distort=False, **QUICK).adapt(SOURCE, Y[:300], TARGET)
    assert not any(np.allclose(own.target_proba_, first.target_proba_) for own in (other, undistorted))


@pytest.mark.parametrize("shape", [(64,), (8, 8), (2, 32), (4, 4, 4)])
def test_default_networks_save_without_pickle(shape, tmp_path):
    source, target = (X.reshape(-1, *shape).astype(np.uint8) for X in (SOURCE, TARGET))
    model = DeepAdapter(**QUICK).adapt(source, Y[:300].astype(str), target)
    unshift.save(model, tmp_path / "model")
    for copy in (unshift.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(target), model.target_proba_)


def test_a_network_of_format_2_opens():
    model = unshift.load(Path(__file__).parents[1] / "io/fixtures/format-2/network.zip")
    assert_allclose(
        model.predict_proba(np.sin(np.arange(48.0)).reshape(8, 1, 6)), model.target_proba_, atol=1e-4
    )


def test_an_own_network_is_copied_and_its_frozen_layers_stay(tmp_path):
    network = torch.nn.Sequential(torch.nn.Conv2d(1, 4, 3), torch.nn.ReLU(), torch.nn.Conv2d(4, 8, 3))
    network[0].requires_grad_(False)
    before = network[2].weight.clone()
    model = DeepAdapter(network=network, **QUICK).adapt(SOURCE, Y[:300], TARGET)
    trained = model.model_.module.body
    assert torch.equal(trained[0].weight, network[0].weight) and torch.equal(network[2].weight, before)
    assert not torch.equal(trained[2].weight, before)
    with pytest.raises(ValueError, match="cannot be saved without pickle"):
        unshift.save(model, tmp_path / "model")


def test_no_batch_holds_all_rows():
    sizes, network = [], torch.nn.Linear(5, 4)
    network.register_forward_hook(lambda _, inputs, __: sizes.append(len(inputs[0])))
    DeepAdapter(network=network, **QUICK).adapt(*blobs(n_rows=2000, n_columns=5)[:3])
    assert max(sizes) <= 256


def test_it_is_diagnosed_and_reported_on_images(model):
    low, high = diagnose(model, SOURCE, Y[:300], TARGET).accuracy_interval
    assert low - 0.1 < model.score(TARGET, Y[300:]) < high + 0.1
    assert "DeepAdapter" in render_report(model, SOURCE, Y[:300], TARGET)


def test_progress_is_shown_when_asked(capsys):
    DeepAdapter(verbose=True, **QUICK).fit(*stack_domains(*blobs()[:3]))
    assert "40/40" in capsys.readouterr().err


def test_bad_input_is_named(model):
    with pytest.raises(ValueError, match="moveaxis"):
        DeepAdapter().adapt(X := np.ones((6, 8, 8, 3)), Y[:6], X)
    with pytest.raises(ValueError, match=r"\(1, 8, 8\), and the target's \(1, 4, 16\)"):
        DeepAdapter().adapt(SOURCE, Y[:300], TARGET.reshape(-1, 1, 4, 16))
    with pytest.raises(ValueError, match="the fit's had"):
        model.predict(TARGET.reshape(-1, 1, 4, 16))
    with pytest.raises(ValueError, match="NaN"):
        DeepAdapter().adapt(SOURCE, Y[:300], TARGET * np.nan)
    with pytest.raises(ValueError, match="'loss' parameter"):
        DeepAdapter(loss="mmd").adapt(SOURCE, Y[:300], TARGET)


def test_it_passes_the_checks_of_scikit_learn():
    found = check_estimator(DeepAdapter(n_iter=1, n_steps=30, batch_size=16), on_fail=None, on_skip=None)
    failed = {own["check_name"] for own in found if own["status"] == "failed"}
    assert failed <= {"check_methods_subset_invariance"}  # it asks for more digits than float32 has


def test_a_head_learns_very_many_classes():
    Xs, ys, Xt, yt = blobs(n_rows=2400, n_classes=600, shift=0.1)
    assert DAN(n_iter=2).adapt(Xs, ys, Xt).score(Xt, yt) > 0.9
