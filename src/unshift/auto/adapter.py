"""The estimator that needs no tuning."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..core.backend import Array, single, to_numpy
from ..core.fingerprints import fingerprints
from ..core.rows import to_shares
from ..encoding.frames import is_frame
from ..encoding.labels import true_labels
from ..estimator.contract import DomainClassifier, Fitted
from ..estimator.inputs import Rows, as_rows, column_labels, column_names, is_dask
from ..estimator.labels import encode_known, ordered_shares, with_unknown
from ..estimator.parameters import Allowed
from ..estimator.rounds import Rounds
from ..estimator.sampling import Training
from ..estimator.steps import ANY_TARGET
from .candidates import Settings
from .fitting import fit_target
from .tables import encoded_domains, encoded_rows
from .targets import fit_targets, ids_of_targets, names_of_targets

_SHARES = Allowed(
    "a mapping from each class to its share, or None",
    lambda v: v is None or isinstance(v, Mapping | pd.Series),
)
_LABEL = Allowed(
    "a text, a number or None",
    lambda v: v is None or (np.isscalar(v) and not pd.isna(v) and bool(str(v).strip())),
)


@dataclass(repr=False, eq=False, kw_only=True)
class AutoAdapter(DomainClassifier):
    """Label the target, adapting only on evidence that it will help.

    A changed measurement is undone by self-training or label propagation. A changed population, or an
    unclear case, gets a plain learner: logistic regression and trees. Data frames may hold numbers,
    booleans, categories, gaps and sentences. `predict_proba` is calibrated.

    After a fit, `choices_` lists each "decision" with its "choice" and "reason", `evidence_` has the
    numbers behind them, `target_shares_` the mean of the target's class probabilities, and `given_rows_`
    the positions of the target rows whose label it was given.

    Parameters
    ----------
    shift : "auto", "measurement" or "population", default="auto"
        "measurement" is the same things, measured differently: it always adapts. "population" is other
        things, measured alike: it never does.
    classifier : scikit-learn classifier or None, default=None
        Takes the plain learner's place.
    class_shares : dict or None, default=None
        Each class's share of the target, where you know it, such as {"ill": 0.4, "well": 0.6}.
    unknown_label : text, a number or None, default=None
        The label for rows of a class that the source lacks. It comes last in `classes_`. With None,
        every row gets a source class.
    """

    shift: Literal["auto", "measurement", "population"] = "auto"
    classifier: Any = None
    class_shares: Mapping[Any, float] | None = None
    unknown_label: Any = None

    _allowed: ClassVar = {"class_shares": _SHARES, "unknown_label": _LABEL}

    @property
    def _unknown(self) -> Any:
        return self.unknown_label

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
        """Return the accuracy against real labels. `target_domain` is as in `predict_proba`."""
        return super().score(X, y, sample_weight, self._ids(sample_domain, target_domain))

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

    def _known(self, y_target: Any, n_rows: int, classes: Array) -> Array:
        classes = with_unknown(classes, self.unknown_label)
        return encode_known(true_labels(y_target, n_rows, classes, self.unknown_label), classes)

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

    def _train(self, training: Training) -> Self:
        super()._train(training)
        self.given_rows_ = np.flatnonzero([] if training.known is None else training.known >= 0)
        self.given_keys_ = _keys(training.target, self.given_rows_)
        self.encoder_ = encoder = training.source.encoder
        if encoder is not None:
            self.n_features_in_ = len(encoder.names)
            self.feature_names_in_ = np.array(encoder.names, dtype=object)
            if encoder.names == tuple(map(str, range(len(encoder.names)))):  # pandas' stand-in for no names
                del self.feature_names_in_
        return self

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
        ids = np.unique(training.target_ids)[::-1].tolist()
        names = {i: training.target_names.get(i, str(i)) for i in ids} if len(ids) > 1 else {}
        fit = (
            fit_targets(training, names, settings, rounds)
            if names
            else fit_target(training, settings, rounds)
        )
        self.choices_, self.evidence_ = fit.choices.items, fit.choices.evidence
        self.target_domains_, self.target_ids_ = names, training.target_ids if names else None
        return fit.fitted

    def _target_indices(self, probabilities: Array) -> Array:
        results = probabilities.argmax(axis=1), probabilities.sum(axis=0)
        if is_dask(probabilities):
            import dask

            results = dask.compute(*results)
        self.target_shares_ = to_shares(results[1][None])[0]
        return results[0]


def _keys(rows: Rows | None, positions: Array) -> Array:
    """Return fingerprints of those rows that survive a conversion to float32."""
    if rows is None or not len(positions):
        return np.zeros(0, np.uint64)
    return fingerprints(single(to_numpy(rows.with_gaps(positions))))
