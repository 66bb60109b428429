"""The estimator that needs no tuning."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd

from unshift.auto.candidates import Settings
from unshift.auto.fitting import fit_target
from unshift.auto.interface import Automatic, several_targets
from unshift.auto.targets import fit_targets
from unshift.core.backend import Array
from unshift.core.rows import to_shares
from unshift.encoding.words import true_labels
from unshift.estimator.classifier import DomainClassifier, Fitted
from unshift.estimator.labels import encode_known, ordered_shares, with_unknown
from unshift.estimator.parameters import Allowed, Classifier
from unshift.estimator.rounds import Rounds
from unshift.estimator.rows import is_dask
from unshift.estimator.training import Training

_SHARES = Allowed(
    "a mapping from each class to its share, or None",
    lambda v: v is None or isinstance(v, Mapping | pd.Series),
)
_LABEL = Allowed(
    "a text, a number or None",
    lambda v: v is None or (np.isscalar(v) and not pd.isna(v) and bool(str(v).strip())),
)


@dataclass(repr=False, eq=False, kw_only=True)
class AutoAdapter(Automatic, DomainClassifier):
    """Label the target, adapting only on evidence that it will help.

    A change of measurement, such as a new sensor, is undone by self-training or label propagation. For a
    changed population, or an unclear case, it returns the source-only model: an average of logistic
    regression and trees that does not adapt. Data frames may hold numbers, booleans, categories, missing
    values and sentences. `predict_proba` is calibrated.

    After a fit, `choices_` lists each "decision" with its "choice" and "reason", `evidence_` has the
    numbers behind them, `target_shares_` the mean of the target's class probabilities, and `given_rows_`
    the positions of the target rows whose label it was given.

    Parameters
    ----------
    shift : "auto", "measurement" or "population", default="auto"
        "measurement" is the same things, measured differently: it always adapts. "population" is other
        things, measured alike: it never does.
    classifier : scikit-learn classifier or None, default=None
        Replaces the source-only model.
    class_shares : dict or None, default=None
        Each class's share of the target, where you know it, such as {"ill": 0.4, "well": 0.6}.
    unknown_label : text, a number or None, default=None
        The label for rows of a class that the source lacks. It comes last in `classes_`. With None,
        every row gets a source class.

    Examples
    --------
    >>> from unshift import AutoAdapter, datasets
    >>> task = datasets.load_demo()
    >>> model = AutoAdapter().adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.9
    True
    >>> model.choices_[0]["choice"]
    'measurement'
    """

    shift: Literal["auto", "measurement", "population"] = "auto"
    classifier: Classifier = None
    class_shares: Annotated[Mapping[Any, float] | None, _SHARES] = None
    unknown_label: Annotated[Any, _LABEL] = None

    @property
    def _unknown(self) -> Any:
        return self.unknown_label

    def predict_proba(
        self, X: Any, sample_domain: Any = None, allow_source: bool = True, *, target_domain: Any = None
    ) -> Array:
        """Return class probabilities. With several targets, `target_domain` says which each row is from."""
        return super().predict_proba(X, self._ids(sample_domain, target_domain))

    def predict(
        self, X: Any, sample_domain: Any = None, allow_source: bool = True, *, target_domain: Any = None
    ) -> Array:
        """Return the most probable class of each row. `target_domain` is as in `predict_proba`."""
        return super().predict(X, self._ids(sample_domain, target_domain))

    def _target_labels(self, labels: Array, training: Training) -> dict[str, Any]:
        classes = with_unknown(training.classes, self.unknown_label)
        return {"known": encode_known(true_labels(labels, len(labels), classes, self.unknown_label), classes)}

    def _learn(self, training: Training, budget: int | None, seed: int) -> Fitted:
        shares = ordered_shares(self.class_shares, training.classes)
        settings = Settings(
            self.shift,
            self.classifier,
            shares,
            self.scale,
            self.device,
            budget,
            seed,
            self._unknown is not None,
        )
        rounds = Rounds(type(self).__name__, bool(self.verbose))
        names = several_targets(training)
        fit = (
            fit_targets(training, names, settings, rounds)
            if names
            else fit_target(training, settings, rounds)
        )
        self.choices_, self.evidence_ = fit.choices.items, fit.choices.evidence
        return fit.fitted

    def _target_indices(self, probabilities: Array) -> Array:
        results = probabilities.argmax(axis=1), probabilities.sum(axis=0)
        if is_dask(probabilities):
            import dask

            results = dask.compute(*results)
        self.target_shares_ = to_shares(results[1][None])[0]
        return results[0]
