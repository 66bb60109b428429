"""What the default skips to save time."""

import numpy as np
from numpy.testing import assert_array_equal
from synthetic import blobs

from unshift import CDDA, AutoAdapter
from unshift.auto.self_training import Propagation
from unshift.estimator.rounds import Rounds


def test_propagation_stops_once_it_cannot_win():
    Xs, ys, Xt, _ = blobs(n_rows=400, n_classes=5, noise=4.0, shift=1.0)
    n_rounds = {}

    class Trials(CDDA):
        def _fit(self, problem, rounds):
            for excess in (-0.1, 0.5):
                trial, own = Propagation(), Rounds()
                trial.label(trial.subspace(problem), own, lambda _, size=excess: size)
                n_rounds[excess] = len(own.history())
            return problem.classified()

    Trials().adapt(Xs, ys, Xt)
    assert n_rounds == {-0.1: 16, 0.5: 2}


def test_a_large_fit_labels_rows_on_fewer_axes():
    Xs, ys, Xt, yt = blobs(n_rows=6000, n_columns=100, noise=2.0, shift=1.0)
    model = AutoAdapter(shift="measurement").adapt(Xs[:500], ys[:500], Xt[:5000])
    assert model.n_features_out_ < 40
    assert model.score(Xt[5000:], yt[5000:]) > 0.98
    assert_array_equal(model.predict(Xt[:50]), model.target_labels_[:50])
    assert np.mean(model.target_labels_ == yt[:5000]) > 0.98
