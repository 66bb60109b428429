"""A diagnosis reuses what the default's fit has kept, and gives the same answer without it."""

import pickle
from collections import Counter

import numpy as np
import pytest
from hospitals import patients
from synthetic import blobs

import unshift
from unshift import AutoAdapter, AutoAdapterRegressor, diagnose
from unshift.auto import candidates
from unshift.auto.source_only import SourceOnly

XS, YS, XT, YT = blobs(n_rows=200, n_columns=8, n_classes=5, shift=3, noise=0.5)
FEW = np.where(np.arange(200) < 10, YT, None)
CASES = {
    "self-training": (AutoAdapter(), (XS, YS, XT), {}, YT),
    "given labels": (AutoAdapter(), (XS, YS, XT), {"y_target": FEW}, YT),
    "two targets": (AutoAdapter(), (XS, YS, XT), {"target_domain": np.arange(200) % 2}, YT),
    "quantity": (AutoAdapterRegressor(shift="measurement"), (XS, XS[:, 0], XT), {}, XT[:, 0]),
}


@pytest.fixture
def fits(monkeypatch):
    counts = Counter()
    for owner, name in ((SourceOnly, "fit"), (candidates, "represent"), (candidates, "self_train")):
        real = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *given, real=real, name=name: (counts.update([name]), real(*given))[1]
        )
    return counts


@pytest.mark.parametrize("case", CASES)
def test_the_defaults_own_data_needs_no_further_fit(case, fits, tmp_path):
    model, data, options, truth = CASES[case]
    model.adapt(*data, **options)
    fits.clear()
    found = diagnose(model, *data, y_target=truth)
    assert not fits
    unshift.save(model, tmp_path / "model")
    assert diagnose(unshift.load(tmp_path / "model"), *data, y_target=truth).to_dict() == found.to_dict()
    assert fits["fit"] == 1


def test_a_candidate_that_the_decision_never_needed_is_the_only_one_fitted(fits):
    (source, y), (target, _) = patients(300, 0), patients(300, 1, 1.0)
    diagnose(AutoAdapter().adapt(source, y, target), source, y, target)
    assert fits == {"fit": 1, "represent": 1, "self_train": 1}


def test_other_data_gets_references_of_its_own(fits):
    model = AutoAdapter().adapt(XS, YS, XT)
    assert diagnose(model, XS, (YS + 1) % 5, XT).accuracy < 0.1
    assert (
        diagnose(model, XS, YS, XT + 5).to_dict()
        == diagnose(pickle.loads(pickle.dumps(model)), XS, YS, XT + 5).to_dict()
    )


def test_a_pickle_holds_no_kept_rows():
    model = AutoAdapter(shift="population").adapt(XS, YS, XT)
    assert b"SourceOnly" not in pickle.dumps(model)
