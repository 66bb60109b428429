"""The regressor that needs no tuning."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from unshift.auto.candidates import Settings
from unshift.auto.interface import Automatic, several_targets
from unshift.auto.regression.fitting import Fitter
from unshift.core.backend import Array, double, to_numpy
from unshift.core.sampling import fingerprints
from unshift.estimator.parameters import Count, Regressor, Seed, draw_seed
from unshift.estimator.regressor import DomainRegressor, FittedRegression
from unshift.estimator.training import Training
from unshift.model.predictors import Regression
from unshift.model.steps import ANY_TARGET, ByDomain, Layout

_LANDMARKS = 10_000


@dataclass(repr=False, eq=False, kw_only=True)
class AutoAdapterRegressor(Automatic, DomainRegressor):
    """Predict a quantity on the target, adapting only where a changed measurement shows.

    The source-only model is an average of ridge regression and trees. If an instrument has clearly moved the
    columns, each is first moved back to the source's mean and spread. Target labels, even a few, correct
    the predictions and give `predict_interval` its guarantee. Data frames may hold numbers, booleans,
    categories, missing values and sentences.

    Parameters
    ----------
    shift : "auto", "measurement" or "population", default="auto"
        "measurement" is the same things, measured differently: it always adapts. "population" is other
        things, measured alike: it never does.
    regressor : scikit-learn regressor or None, default=None
        Replaces the source-only model.
    scale : "auto", "standard" or None, default="auto"
        How the columns are scaled for your own `regressor`, as in the other estimators.
    max_rows : int, "auto" or None, default="auto"
        A domain with more rows is compared through about this many landmarks; "auto" is 10,000. The
        source-only model takes as many source rows as it can afford. None uses all rows.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    target_predictions_ : ndarray of shape (n_target,)
        The prediction for each target row, in input order. A given label stays as it is.
    choices_, evidence_, given_rows_, target_domains_
        As in `AutoAdapter`.

    Examples
    --------
    >>> import numpy as np
    >>> from unshift import AutoAdapterRegressor
    >>> rng = np.random.default_rng(0)
    >>> source, target = rng.normal(size=(2, 200, 3))
    >>> model = AutoAdapterRegressor(shift="measurement")
    >>> model = model.adapt(source, source.sum(axis=1), 2 * target + 5)  # a new gain and offset
    >>> bool(model.score(2 * target + 5, target.sum(axis=1)) > 0.9)
    True
    """

    shift: Literal["auto", "measurement", "population"] = "auto"
    regressor: Regressor = None
    scale: Literal["auto", "standard"] | None = "auto"
    max_rows: Count | Literal["auto"] | None = "auto"
    random_state: Seed | None = 0

    def predict(
        self, X: Any, sample_domain: Any = None, allow_source: bool = True, *, target_domain: Any = None
    ) -> Array:
        """Return a number for each row. With several targets, `target_domain` says which each row is from."""
        return super().predict(X, self._ids(sample_domain, target_domain))

    def predict_interval(
        self, X: Any, coverage: float = 0.9, sample_domain: Any = None, *, target_domain: Any = None
    ) -> Array:
        """Return (low, high) for each row: a conformal interval, meant to hold that share of true values.

        It rests on the errors of the target rows whose label the fit was given, which should be a random
        sample. With too few of them it rests on source rows, and warns that a shift voids the guarantee.
        """
        return super().predict_interval(X, coverage, self._ids(sample_domain, target_domain))

    def _learn(self, training: Training) -> FittedRegression:
        budget = _LANDMARKS if self.max_rows == "auto" else self.max_rows
        settings = Settings(
            self.shift, self.regressor, None, self.scale, "cpu", budget, draw_seed(self.random_state)
        )
        fitter, names = Fitter(settings), several_targets(training)
        pooled = fitter.fit(training)
        fits = {i: fitter.fit(training.for_target(i)) for i in names}
        layout = Layout(pooled.is_sparse, host=True)
        features = ByDomain(
            pooled.in_source, pooled.features, tuple((i, f.features) for i, f in fits.items())
        )
        head = ByDomain(
            (pooled.on_source,), (pooled.on_target,), tuple((i, (f.on_target,)) for i, f in fits.items())
        )
        choices = [item | {"target": names[i]} for i, fit in fits.items() for item in fit.choices.items]
        return FittedRegression(
            _with_given(Regression((layout, features), (layout, head), tuple(names)), training),
            {i: fit.errors for i, fit in {ANY_TARGET: pooled, **fits}.items()},
            {"choices_": choices or pooled.choices.items, "evidence_": pooled.choices.evidence},
        )


def _with_given(model: Regression, training: Training) -> Regression:
    """Let rows keep the label that they were given, unless other rows have the same values."""
    target, values = training.target, training.known_values
    if target is None or values is None or np.isnan(values).all():
        return model
    given, places = (
        np.flatnonzero(~np.isnan(values)),
        target.keys(np.random.default_rng(0).random(target.width)),
    )
    _, index, counts = np.unique(places, return_inverse=True, return_counts=True)
    if not len(alone := given[counts[index[given]] == 1]):
        return model
    keys = fingerprints(double(to_numpy(target.with_gaps(alone))))
    return replace(model, given_keys=np.sort(keys), given_values=values[alone][np.argsort(keys)])
