"""The estimator contract: domains, labels and prediction. A subclass says how to learn a model."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from inspect import cleandoc
from textwrap import dedent
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..core.backend import Array, is_sparse, stack_rows
from .devices import check_device, placement, usable_device
from .domains import as_sample_domain, as_source_ids, as_target_ids
from .inputs import Rows, as_rows, check_same_columns, is_dask, paired_rows
from .labels import (
    as_known_or_unknown,
    as_labels,
    as_objects,
    class_positions,
    encode_known,
    encode_labels,
    placeholder,
    with_unknown,
)
from .model import Predictor
from .parameters import check_parameters
from .pipelines import refuse_later_learner
from .rounds import Rounds
from .sampling import Training
from .steps import ANY_TARGET

_ROUTED = {"sample_domain": True, "allow_source": True}
_LANDMARKS_A_CLASS = 20

_SHARED_DOCS = """
    scale : "auto", "standard" or None, default="auto"
        "auto" standardises columns that are in mixed units, or that number eight at most, and leaves
        pixels, counts and embeddings alone. "standard" always standardises. Both leave gross
        outliers out of the fit. None does neither.
    max_rows : int, "auto" or None, default="auto"
        A domain with more rows is represented in the fit by about this many landmarks. Every target
        row is still labelled. "auto" is {landmarks:,}, or 20 a class if that is more. None uses all rows,
        and keeps large neighbour searches exact.
    device : "cpu", "cuda" or None, default=None
        Where to compute. None means wherever the input is. Results are NumPy arrays.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    classes_, source_counts_ : the classes, and the number of source rows of each
    target_labels_, target_proba_ : `predict` and `predict_proba` of the target rows, in input order
    history_ : one dict a round, with the share of target labels that "changed"
    target_rows_ : the positions, among the target rows, of those that the rounds ran on
    round_labels_ : those rows' labels after each round that labels them, as indices into `classes_`
    model_ : the fitted maps and classifier, as plain arrays
    """


@dataclass(frozen=True)
class Fitted:
    """A model on the host, its rounds, and the positions of the target rows that they ran on."""

    model: Predictor
    rounds: Rounds
    target_rows: Array


@dataclass(repr=False, eq=False, kw_only=True)
class DomainClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator, ABC
):
    """A classifier that learns from labelled source rows and unlabelled target rows."""

    scale: Literal["auto", "standard"] | None = "auto"
    max_rows: int | Literal["auto"] | None = "auto"
    device: str | None = None
    random_state: int | np.random.RandomState | None = 0
    verbose: bool = False

    _landmarks: ClassVar[int] = 10_000

    __metadata_request__fit: ClassVar = {"sample_domain": True}
    __metadata_request__predict: ClassVar = _ROUTED
    __metadata_request__predict_proba: ClassVar = _ROUTED
    __metadata_request__transform: ClassVar = _ROUTED
    __metadata_request__score: ClassVar = {**_ROUTED, "sample_weight": True}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__doc__ and "Parameters" in cls.__doc__:
            cls.__doc__ = cleandoc(cls.__doc__) + dedent(_SHARED_DOCS).format(landmarks=cls._landmarks)

    @abstractmethod
    def _learn(self, training: Training, budget: int | None, seed: int) -> Fitted:
        """Fit a model. `budget` is the number of landmarks that stand in for a larger domain."""

    @property
    def _unknown(self) -> Any:
        """The label for rows of a class that the source lacks, or None if every row gets a source class."""
        return None

    def _training_rows(self, *domains: Any) -> tuple[Rows, ...]:
        """Return the source and the target as checked rows, or the one matrix that holds both."""
        return paired_rows(*domains) if len(domains) == 2 else (as_rows(domains[0], "X"),)

    def _new_rows(self, X: Any) -> Rows:
        rows = as_rows(X, "X")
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
        classes, y = encode_labels(as_labels(y_source, "y_source", len(source)), "y_source")
        known = None if y_target is None else self._known(y_target, len(target), classes)
        source_ids = as_source_ids(source_domain, len(source))
        return Training(
            source, classes, y, source_ids, target, known, as_target_ids(target_domain, len(target))
        )

    def _known(self, y_target: Any, n_rows: int, classes: Array) -> Array:
        return encode_known(as_labels(y_target, "y_target", n_rows), classes)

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
        classes, y = encode_labels(labels[is_source], "y", np.flatnonzero(is_source))
        if is_source.all():
            warnings.warn(
                f"{type(self).__name__} got no target rows, so it is fitted on the source alone. "
                "Pass them with adapt(X_source, y_source, X_target), or with fit(X, y, sample_domain=d), "
                "where d < 0 marks them.",
                stacklevel=2,
            )
        target = None if is_source.all() else rows.subset(~is_source)
        source = rows.subset(is_source)
        return self._train(Training(source, classes, y, ids[is_source], target, None, ids[~is_source]))

    def _train(self, training: Training) -> Self:
        check_parameters(self)
        check_device(self.device)
        classes = with_unknown(training.classes, self._unknown)
        n_classes = len(classes)
        budget = (
            max(self._landmarks, _LANDMARKS_A_CLASS * n_classes) if self.max_rows == "auto" else self.max_rows
        )
        fitted = self._learn(training, budget, int(check_random_state(self.random_state).randint(2**31)))
        model = fitted.model

        probabilities = np.empty((0, n_classes))
        if training.target is not None:
            probabilities = self._by_domain(model, "probabilities", training.target, training.target_ids)
        if training.known is not None and (training.known >= 0).any():
            given = training.known[:, None]
            probabilities = np.where(given >= 0, given == np.arange(n_classes), probabilities)
        labels = classes[self._target_indices(probabilities)]
        self.model_, self.classes_ = model, classes
        self.target_proba_, self.target_labels_ = probabilities, labels
        self.source_counts_ = np.bincount(training.y, minlength=n_classes)
        self.n_features_in_ = training.source.width
        self.n_features_out_ = model.features(np.zeros((1, training.source.width)), ANY_TARGET).shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if training.columns is not None:
            self.feature_names_in_ = training.columns
        self._keep_rounds(fitted.rounds, fitted.target_rows[: len(labels)])
        return self

    def _target_indices(self, probabilities: Array) -> Array:
        """Return each target row's class. For Dask input, this is the fit's one pass that labels them."""
        return np.asarray(probabilities.argmax(axis=1))

    def _keep_rounds(self, rounds: Rounds, target_rows: Array) -> None:
        order = np.argsort(target_rows)
        self.target_rows_, self.history_ = target_rows[order], rounds.history()
        labels = [labels[order] for labels in rounds.labels()]
        self.round_labels_ = np.array(labels, np.int32).reshape(len(labels), len(order))

    def _apply(self, model: Predictor, output: str, rows: Rows, domain: int) -> Array:
        """Return the result of the model's method `output` for rows of one domain."""
        place = placement(usable_device(self.device), model.needs_host)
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

    def predict_proba(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> Array:
        """Return class probabilities. Rows are target rows unless `sample_domain` says otherwise."""
        return self._for_new_rows("probabilities", X, sample_domain)

    def predict(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> Array:
        """Return the most probable class of each row."""
        indices = self._for_new_rows("class_indices", X, sample_domain)
        if is_dask(indices):
            return indices.map_blocks(self.classes_.take, dtype=self.classes_.dtype)
        return self.classes_[indices]

    def transform(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> Array:
        """Return the adapted features. Pass `sample_domain=1` for source rows."""
        return self._for_new_rows("features", X, sample_domain)

    def fit_transform(self, X: Any, y: Any = None, sample_domain: Any = None) -> Array:
        """Fit, and return the adapted features of every row, each mapped as its own domain."""
        self.fit(X, y, sample_domain)
        if len(self.target_labels_):
            labels = as_labels(y, "y", len(self.target_labels_) + int(self.source_counts_.sum()))
            of_targets = labels[as_sample_domain(sample_domain, len(labels), default=1) < 0]
            if (class_positions(of_targets, self.classes_) < 0).all():
                refuse_later_learner(self)
        return self.transform(X, sample_domain)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sample_domain: Any = None, allow_source: bool = True
    ) -> float:
        """Return the accuracy against real labels."""
        predictions = np.asarray(self.predict(X, sample_domain))
        labels = as_labels(y, "y", len(predictions))
        if (as_objects(labels) == placeholder(self.classes_)).any():
            raise ValueError(
                "y holds the placeholders that stand for unlabelled target rows, so accuracy is unknown. "
                "Use one of the label-free scorers in unshift.diagnostics, or pass real labels."
            )
        if labels[0] != self._unknown and isinstance(labels[0], str) != isinstance(self.classes_[0], str):
            raise ValueError(
                f"y has labels like {labels[0]!r}, but the classes are like {self.classes_[0]!r}."
            )
        labels = as_known_or_unknown(labels, self.classes_, self._unknown)
        return float(np.average(as_objects(labels) == as_objects(predictions), weights=sample_weight))

    @property
    def _n_features_out(self) -> int:
        return int(self.n_features_out_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
