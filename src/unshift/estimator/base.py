"""What every estimator shares: which rows are source and which are target, and mapping new rows."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, is_regressor
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from unshift.core.backend import Array, is_sparse, stack_rows
from unshift.estimator.devices import placement, usable_device
from unshift.estimator.domains import as_sample_domain, as_source_ids, as_target_ids
from unshift.estimator.labels import as_labels
from unshift.estimator.predictions import Predictions
from unshift.estimator.rounds import Rounds
from unshift.estimator.rows import Rows, as_rows, check_same_columns, paired_rows
from unshift.estimator.training import Training
from unshift.model.errors import Errors
from unshift.model.predictors import Predictor
from unshift.model.steps import ANY_TARGET

LANDMARKS = 10_000
ROUTED = {"sample_domain": True, "allow_source": True}


@dataclass(frozen=True, eq=False)
class Fit:
    """A model on the host, and what its fit found on the way. `rounds` ran on the `target_rows`."""

    model: Predictor
    rounds: Rounds = field(default_factory=Rounds)
    target_rows: Array = field(default_factory=lambda: np.zeros(0, int))
    errors: dict[int, Errors] = field(default_factory=dict)  # of a quantity, by target id
    is_adapted: bool = True
    choices: tuple[dict[str, str], ...] = ()
    evidence: dict[str, float] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)  # more fitted ones for the estimator


def choice(decision: str, chosen: str, reason: str) -> dict[str, str]:
    """Return an item of a fit's `choices`."""
    return {"decision": decision, "choice": chosen, "reason": reason}


class DomainEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """Learns from labelled source rows and unlabelled target rows. A subclass says what a label is."""

    model_: Any

    __metadata_request__fit: ClassVar = {"sample_domain": True}
    __metadata_request__predict: ClassVar = ROUTED
    __metadata_request__transform: ClassVar = ROUTED
    __metadata_request__score: ClassVar = {**ROUTED, "sample_weight": True}

    @abstractmethod
    def _source_labels(self, labels: Array, name: str, positions: Array | None = None) -> dict[str, Any]:
        """Return the fields of `Training` for the source's labels. `positions` numbers rows in errors."""

    @abstractmethod
    def _target_labels(self, labels: Array, training: Training) -> dict[str, Any]:
        """Return the fields of `Training` for the target's labels, which are None or NaN where unknown."""

    @abstractmethod
    def _train(self, training: Training) -> Self:
        """Fit, and set the fitted attributes."""

    @abstractmethod
    def _predictions(self, rows: Rows | None, ids: Array, is_given: Array) -> Predictions:
        """Return the predictions for rows of the domains `ids` or, for None, those of the fitted target."""

    def _training_rows(self, *domains: Any) -> tuple[Rows, ...]:
        """Return the source and the target as checked rows, or the one matrix that holds both."""
        return paired_rows(*domains) if len(domains) == 2 else (as_rows(domains[0], "X"),)

    def _as_rows_of_numbers(self, X: Any) -> Any:
        """Return X with one row a sample. Only a network takes samples of more axes."""
        return X

    def _new_rows(self, X: Any) -> Rows:
        rows = as_rows(self._as_rows_of_numbers(X), "X")
        self._check_columns(rows.columns, rows.width)
        return rows

    def _check_columns(self, names: Array | None, width: int) -> None:
        check_same_columns(getattr(self, "feature_names_in_", None), names, ("the fit", "X"))
        if width != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def adapt(self, X_source: Any, y_source: Any, X_target: Any, *, source_domain: Any = None) -> Self:
        """Fit on a labelled source and an unlabelled target.

        `source_domain` has one id a source row, when there are several sources.
        """
        return self._train(self._training(X_source, y_source, X_target, source_domain))

    def _training(
        self,
        X_source: Any,
        y_source: Any,
        X_target: Any,
        source_domain: Any,
        y_target: Any = None,
        target_domain: Any = None,
    ) -> Training:
        source, target = self._training_rows(X_source, X_target)
        labels = self._source_labels(as_labels(y_source, "y_source", len(source)), "y_source")
        ids = as_source_ids(source_domain, len(source)), as_target_ids(target_domain, len(target))
        training = Training.of(source, target, *ids, **labels)
        if y_target is None:
            return training
        return replace(
            training, **self._target_labels(as_labels(y_target, "y_target", len(target)), training)
        )

    def fit(self, X: Any, y: Any, sample_domain: Any = None) -> Self:
        """Fit on the rows of both domains, in any order. See `stack_domains`.

        A negative `sample_domain` makes a row a target row, and its `y` is never read.
        """
        (rows,) = self._training_rows(X)
        labels = as_labels(y, "y", len(rows))
        ids = as_sample_domain(sample_domain, len(rows), default=1)
        is_source = ids >= 0
        if not is_source.any():
            raise ValueError("The source domain is empty: sample_domain is negative on every row.")
        encoded = self._source_labels(labels[is_source], "y", np.flatnonzero(is_source))
        if is_source.all():
            warnings.warn(
                f"{type(self).__name__} got no target rows, so it is fitted on the source alone. "
                "Pass them with adapt(X_source, y_source, X_target), or with fit(X, y, sample_domain=d), "
                "where d < 0 marks them.",
                stacklevel=2,
            )
        target = None if is_source.all() else rows.subset(~is_source)
        return self._train(
            Training.of(rows.subset(is_source), target, ids[is_source], ids[~is_source], **encoded)
        )

    def _keep(self, fit: Fit, training: Training) -> None:
        """Replace the fitted attributes of any earlier fit."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.model_, self.n_features_in_ = fit.model, training.source.width
        self.n_features_out_ = fit.model.features(np.zeros((1, training.source.width)), ANY_TARGET).shape[1]
        names = training.target.columns if training.source.columns is None else training.source.columns
        if names is not None:
            self.feature_names_in_ = names
        self.__dict__.update(fit.attributes)

    def _apply(self, model: Predictor, output: str, rows: Rows, domain: int) -> Array:
        """Return the result of the model's method `output` for rows of one domain."""
        place = placement(usable_device(getattr(self, "device", None)), model.needs_host)
        return rows.apply(model, lambda placed, block: getattr(placed, output)(block, domain), place)

    def _by_domain(self, model: Predictor, output: str, rows: Rows, ids: Array) -> Array:
        ids = np.where((ids < 0) & ~np.isin(ids, model.target_ids), ANY_TARGET, ids)
        parts = [self._apply(model, output, rows.subset(ids == i), int(i)) for i in np.unique(ids)]
        if len(parts) == 1:
            return parts[0]
        joined = stack_rows(parts) if is_sparse(parts[0]) else np.concatenate(parts)
        return joined[np.argsort(np.argsort(ids, kind="stable"))]

    def _for_new_rows(self, output: str, X: Any, sample_domain: Any) -> Array:
        check_is_fitted(self, "model_")
        rows = self._new_rows(X)
        if sample_domain is None:
            return self._apply(self.model_, output, rows, ANY_TARGET)
        return self._by_domain(
            self.model_, output, rows, as_sample_domain(sample_domain, len(rows), ANY_TARGET)
        )

    def predictions(self, X: Any = None, sample_domain: Any = None) -> Predictions:
        """Return the answers for the rows `X` as one record. Without `X`, they are the fitted target's."""
        check_is_fitted(self, "model_")
        if X is not None:
            rows = self._new_rows(X)
            ids = as_sample_domain(sample_domain, len(rows), ANY_TARGET)
            return self._predictions(rows, ids, self._is_given(rows))
        n_rows = len(self.target_predictions_ if is_regressor(self) else self.target_labels_)
        ids = as_sample_domain(getattr(self, "target_ids_", None), n_rows, ANY_TARGET)
        return self._predictions(None, ids, np.isin(np.arange(n_rows), getattr(self, "given_rows_", ())))

    def _is_given(self, rows: Rows) -> Array:
        """Mark the rows whose label the fit was given, and their copies."""
        return np.zeros(len(rows), bool)

    def transform(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> Array:
        """Return the adapted features. Pass `sample_domain=1` for source rows."""
        return self._for_new_rows("features", X, sample_domain)

    def fit_transform(self, X: Any, y: Any = None, sample_domain: Any = None) -> Array:
        """Fit, and return the adapted features of every row, each mapped as its own domain."""
        return self.fit(X, y, sample_domain).transform(X, sample_domain)

    @property
    def _n_features_out(self) -> int:
        return int(self.n_features_out_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
