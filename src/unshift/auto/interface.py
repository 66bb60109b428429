"""What the default classifier and regressor take beyond a published method: frames, labels, targets."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from unshift.auto.tables import encoded_domains, encoded_rows
from unshift.auto.targets import ids_of_targets, names_of_targets
from unshift.core.backend import Array, single, to_numpy
from unshift.core.sampling import fingerprints
from unshift.encoding.encoder import is_frame
from unshift.estimator.base import DomainEstimator
from unshift.estimator.rows import Rows, as_rows, column_labels, column_names
from unshift.estimator.training import Training
from unshift.model.steps import ANY_TARGET


class Automatic(DomainEstimator):
    """Comes before `DomainClassifier` or `DomainRegressor` among the bases."""

    def adapt(
        self,
        X_source: Any,
        y_source: Any,
        X_target: Any,
        y_target: Any = None,
        *,
        source_domain: Any = None,
        target_domain: Any = None,
    ) -> Self:
        """Fit on a labelled source and a target whose labels are mostly or wholly unknown.

        `y_target` has one entry a target row, None or NaN where the label is unknown.
        `source_domain` and `target_domain` have one name or id a row, when there are several of either.
        """
        training = self._training(X_source, y_source, X_target, source_domain, y_target, target_domain)
        if target_domain is not None:
            training = replace(training, target_names=names_of_targets(target_domain, training.target_ids))
        return self._train(training)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        sample_domain: Any = None,
        allow_source: bool = True,
        *,
        target_domain: Any = None,
    ) -> float:
        """Return the accuracy, or R squared, against real labels. `target_domain` is as in `predict`."""
        return super().score(X, y, sample_weight, self._ids(sample_domain, target_domain))  # type: ignore[misc]

    def _ids(self, sample_domain: Any, target_domain: Any) -> Any:
        if target_domain is None:
            return sample_domain
        if sample_domain is not None:
            raise ValueError("Give sample_domain or target_domain, not both.")
        check_is_fitted(self)
        ids = ids_of_targets(target_domain, self.target_domains_)
        if self.target_domains_ and np.any(ids == ANY_TARGET):
            warnings.warn(
                f"Some rows are from none of the targets {list(self.target_domains_.values())}, so they are "
                "labelled by the fit to all of them together.",
                stacklevel=3,
            )
        return ids

    def _is_given(self, X: Any) -> Array:
        """Mark the rows whose label the fit was given, and their copies."""
        rows = self._new_rows(X)
        return np.isin(_keys(rows, np.arange(len(rows))), self.given_keys_)

    def _training_rows(self, *domains: Any) -> tuple[Rows, ...]:
        return encoded_domains(*domains)

    def _new_rows(self, X: Any) -> Rows:
        if self.encoder_ is None:
            return super()._new_rows(X)
        if is_frame(X) and column_labels(X) == self.encoder_.feature_names != list(self.encoder_.names):
            X = as_rows(X, "X").matrix  # already encoded
        elif is_frame(X):
            self._check_columns(column_names(X), len(column_labels(X)))
        rows = encoded_rows(self.encoder_, X, "X")
        if rows.width != self.encoder_.width:
            self._check_columns(None, rows.width)
            raise ValueError(
                "The model was fitted on a data frame with categories or text. Pass X as one too."
            )
        return rows

    def _keep_model(self, model: Any, training: Training) -> None:
        super()._keep_model(model, training)
        self.target_domains_ = names = several_targets(training)
        self.target_ids_ = training.target_ids if names else None
        self.given_rows_ = np.flatnonzero([] if training.known is None else training.known >= 0)
        self.given_keys_ = _keys(training.target, self.given_rows_)
        self.encoder_ = encoder = training.source.encoder
        if encoder is not None:
            self.n_features_in_ = len(encoder.names)
            self.feature_names_in_ = np.array(encoder.names, dtype=object)
            if encoder.names == tuple(map(str, range(len(encoder.names)))):  # pandas' stand-in for no names
                del self.feature_names_in_


def several_targets(training: Training) -> dict[int, str]:
    """Return the targets' names by their ids, or nothing if there is only one."""
    ids = np.unique(training.target_ids)[::-1].tolist()
    return {i: training.target_names.get(i, str(i)) for i in ids} if len(ids) > 1 else {}


def _keys(rows: Rows | None, positions: Array) -> Array:
    """Return fingerprints of those rows that survive a conversion to float32."""
    if rows is None or not len(positions):
        return np.zeros(0, np.uint64)
    return fingerprints(single(to_numpy(rows.with_gaps(positions))))
