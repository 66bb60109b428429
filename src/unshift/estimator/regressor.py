"""The regressors' contract: one number a row, and an interval around it."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from unshift.core.backend import Array
from unshift.estimator.base import DomainEstimator
from unshift.estimator.domains import as_sample_domain
from unshift.estimator.labels import are_masked, as_labels, as_quantities
from unshift.estimator.parameters import check_parameters
from unshift.estimator.training import Training
from unshift.model.errors import Errors
from unshift.model.predictors import Regression
from unshift.model.steps import ANY_TARGET

COVERAGE = 0.9  # of the intervals in files and reports


@dataclass(frozen=True)
class FittedRegression:
    """A model on the host, and its errors by target id. `ANY_TARGET` stands for rows that name none."""

    model: Regression
    errors: dict[int, Errors]
    attributes: dict[str, Any] = field(default_factory=dict)  # more fitted ones for the estimator


class DomainRegressor(RegressorMixin, DomainEstimator):
    """A regressor that learns from labelled source rows and unlabelled target rows."""

    @abstractmethod
    def _learn(self, training: Training) -> FittedRegression: ...

    def _source_labels(self, labels: Array, name: str, positions: Array | None = None) -> dict[str, Any]:
        values = as_quantities(labels, name, positions)
        if len(values) < 2:
            raise ValueError("The source has 1 sample. At least two rows are needed.")
        return {"classes": np.zeros(1, int), "y": np.zeros(len(values), int), "values": values}

    def _target_labels(self, labels: Array, training: Training) -> dict[str, Any]:
        values = as_quantities(labels, "y_target", gaps=True)
        assert training.values is not None
        values = np.where(are_masked(values, training.values), np.nan, values)
        return {"known": np.where(np.isnan(values), -1, 0), "known_values": values}

    def _train(self, training: Training) -> Self:
        check_parameters(self)
        fitted, predictions = self._learn(training), np.zeros(0)
        if training.target is not None:
            predictions = np.asarray(
                self._by_domain(fitted.model, "values", training.target, training.target_ids)
            )
        if (given := training.known_values) is not None:
            predictions = np.where(np.isnan(given), predictions, given)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._keep_model(fitted.model, training)
        self.target_predictions_, self.errors_ = predictions, fitted.errors
        self.__dict__.update(fitted.attributes)
        return self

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
        if not self._are_intervals_guaranteed(coverage, sample_domain):
            enough = int(np.ceil(coverage / (1 - coverage) - 1e-9))
            warnings.warn(
                f"The {100 * coverage:g}% intervals rest on the errors of source rows, so a shift voids "
                "their guarantee, and they may hold far less often. To restore it, give AutoAdapterRegressor "
                f"the labels of at least {enough} random rows of each target.",
                stacklevel=2,
            )
        intervals = self._intervals(predictions, coverage, sample_domain)
        assert intervals is not None
        return intervals

    def _intervals(self, predictions: Array, coverage: float, sample_domain: Any) -> Array | None:
        """Return None for a model that has no intervals."""
        if not self.errors_:
            return None
        ids, index = np.unique(
            as_sample_domain(sample_domain, len(predictions), ANY_TARGET), return_inverse=True
        )
        radii = np.array([self._errors_of(i).radius(coverage) for i in ids.tolist()])[index]
        return predictions[:, None] + radii[:, None] * np.array([-1.0, 1.0])

    def _are_intervals_guaranteed(self, coverage: float, sample_domain: Any) -> bool:
        ids = np.unique(ANY_TARGET if sample_domain is None else sample_domain).tolist()
        return not self.errors_ or all(i >= 0 or self._errors_of(i).is_guaranteed(coverage) for i in ids)

    def _errors_of(self, domain: int) -> Errors:
        check_is_fitted(self)
        errors = self.errors_.get(domain, self.errors_[ANY_TARGET])
        return errors if domain < 0 else Errors(errors.source, errors.source)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sample_domain: Any = None, allow_source: bool = True
    ) -> float:
        """Return R squared against real labels."""
        predictions = np.asarray(self._for_new_rows("values", X, sample_domain))
        values = as_quantities(as_labels(y, "y", len(predictions)), "y", gaps=True)
        of_targets = values[as_sample_domain(sample_domain, len(values), default=1) < 0]
        if np.isnan(values).any() or (len(of_targets) > 1 and (of_targets == min(values.min(), -1)).all()):
            raise ValueError("y has gaps, or the placeholders of unlabelled target rows. Pass real labels.")
        return float(r2_score(values, predictions, sample_weight=sample_weight))
