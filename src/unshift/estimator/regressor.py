"""The regressors' contract: one number a row, and an interval around it."""

import warnings
from abc import abstractmethod
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from unshift.core.backend import Array
from unshift.estimator.base import DomainEstimator, Fit
from unshift.estimator.domains import as_sample_domain
from unshift.estimator.labels import are_masked, as_labels, as_quantities
from unshift.estimator.parameters import check_parameters
from unshift.estimator.predictions import INTERVAL_COVERAGE, Predictions
from unshift.estimator.rows import Rows
from unshift.estimator.training import Training
from unshift.model.errors import Errors
from unshift.model.steps import ANY_TARGET


class DomainRegressor(RegressorMixin, DomainEstimator):
    """A regressor that learns from labelled source rows and unlabelled target rows."""

    @abstractmethod
    def _learn(self, training: Training) -> Fit: ...

    def _source_labels(self, labels: Array, name: str, positions: Array | None = None) -> dict[str, Any]:
        values = as_quantities(labels, name, positions)
        if len(values) < 2:
            raise ValueError("The source has 1 sample. At least two rows are needed.")
        return {"classes": np.zeros(1, int), "y": np.zeros(len(values), int), "values": values}

    def _target_labels(self, labels: Array, training: Training) -> dict[str, Any]:
        values = as_quantities(labels, "y_target", with_missing=True)
        assert training.values is not None
        values = np.where(are_masked(values, training.values), np.nan, values)
        return {"known": np.where(np.isnan(values), -1, 0), "known_values": values}

    def _train(self, training: Training) -> Self:
        check_parameters(self)
        fit, predictions = self._learn(training), np.zeros(0)
        if training.has_target:
            predictions = np.asarray(
                self._by_domain(fit.model, "values", training.target, training.target_ids)
            )
        if (given := training.known_values) is not None:
            predictions = np.where(np.isnan(given), predictions, given)
        self._keep(fit, training)
        self.target_predictions_, self.errors_ = predictions, fit.errors
        return self

    def _predictions(self, rows: Rows | None, ids: Array, is_given: Array) -> Predictions:
        values = (
            self.target_predictions_
            if rows is None
            else np.asarray(self._by_domain(self.model_, "values", rows, ids))
        )
        intervals, is_guaranteed = (
            self._intervals(values, INTERVAL_COVERAGE, ids) if self.errors_ else (None, True)
        )
        return Predictions(values, is_given, intervals=intervals, is_guaranteed=is_guaranteed)

    def predict(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> Array:
        """Return a number for each row. Rows are target rows unless `sample_domain` says otherwise."""
        return self._for_new_rows("values", X, sample_domain)

    def predict_interval(self, X: Any, coverage: float = 0.9, sample_domain: Any = None) -> Array:
        """Return (low, high) for each row: a conformal interval, meant to hold that share of true values.

        It rests on the errors of the target rows whose label the fit was given, which should be a random
        sample. With too few of them it rests on source rows, and warns that a shift voids the guarantee.
        """
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise ValueError(f"coverage should be between 0 and 1, such as 0.9, but is {coverage!r}.")
        predictions = self._for_new_rows("values", X, sample_domain)
        ids = as_sample_domain(sample_domain, len(predictions), ANY_TARGET)
        intervals, is_guaranteed = self._intervals(predictions, coverage, ids)
        if not is_guaranteed:
            enough = int(np.ceil(coverage / (1 - coverage) - 1e-9))
            warnings.warn(
                f"The {100 * coverage:g}% intervals rest on the errors of source rows, so a shift voids "
                "their guarantee, and they may hold far less often. To restore it, give AutoAdapterRegressor "
                f"the labels of at least {enough} random rows of each target.",
                stacklevel=2,
            )
        return intervals

    def _intervals(self, predictions: Array, coverage: float, ids: Array) -> tuple[Array, bool]:
        """Return the intervals of rows from the domains `ids`, and whether all have their guarantee."""
        (ids, index), radii, is_guaranteed = np.unique(ids, return_inverse=True), [], True
        for domain in ids.tolist():
            errors = self.errors_.get(domain, self.errors_[ANY_TARGET])
            radii.append((errors if domain < 0 else Errors(errors.source, errors.source)).radius(coverage))
            is_guaranteed &= domain >= 0 or errors.is_guaranteed(coverage)
        return predictions[:, None] + np.outer(np.array(radii)[index], [-1.0, 1.0]), is_guaranteed

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sample_domain: Any = None, allow_source: bool = True
    ) -> float:
        """Return R squared against real labels."""
        predictions = np.asarray(self._for_new_rows("values", X, sample_domain))
        values = as_quantities(as_labels(y, "y", len(predictions)), "y", with_missing=True)
        of_targets = values[as_sample_domain(sample_domain, len(values), default=1) < 0]
        if np.isnan(values).any() or (len(of_targets) > 1 and (of_targets == min(values.min(), -1)).all()):
            raise ValueError(
                "y has missing values, or the placeholders of unlabelled target rows. Pass real labels."
            )
        return float(r2_score(values, predictions, sample_weight=sample_weight))
