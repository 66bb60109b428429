"""The classifiers' contract: classes and their probabilities. A subclass says how to learn a model."""

import re
from abc import abstractmethod
from dataclasses import dataclass
from inspect import cleandoc
from textwrap import dedent
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin

from unshift.core.backend import Array
from unshift.core.rows import to_shares
from unshift.estimator.base import LANDMARKS, ROUTED, DomainEstimator, Fit
from unshift.estimator.devices import check_device
from unshift.estimator.domains import as_sample_domain
from unshift.estimator.labels import (
    as_known_or_unknown,
    as_labels,
    as_objects,
    class_positions,
    encode_known,
    encode_labels,
    placeholder,
    refuse_quantity,
    with_unknown,
)
from unshift.estimator.parameters import Count, Device, Seed, Verbosity, check_parameters, draw_seed
from unshift.estimator.pipelines import refuse_later_learner
from unshift.estimator.predictions import Predictions
from unshift.estimator.rows import Rows, computed, is_dask
from unshift.estimator.training import Training

# With very many classes the budget grows, at a cost in time, so that each class keeps a usable mean.
_LANDMARKS_A_CLASS = 20

_SHARED_DOCS = """
    scale : "auto", "standard" or None, default="auto"
        "auto" standardises the columns if they are in mixed units or number at most eight, and leaves
        pixels, counts and embeddings alone. "standard" always standardises. Both leave gross
        outliers out of the fit. None does neither.
    max_rows : int, "auto" or None, default="auto"
        A domain with more rows is represented in the fit by a sample of about this size, its landmarks.
        Every target row is still labelled. "auto" is {landmarks:,}, or 20 per class if that is more. None
        uses all rows, and keeps large neighbour searches exact.
    device : "cpu", "cuda" or None, default=None
        Where to compute. None means wherever the input is. Results are NumPy arrays.
    random_state : int, RandomState or None, default=0
        The seed of the samples and of any random start.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    source_counts_ : ndarray of shape (n_classes,)
        The number of source rows in each class.
    target_labels_ : ndarray of shape (n_target,)
        The predicted class of each target row, in input order.
    target_proba_ : ndarray of shape (n_target, n_classes)
        The class probabilities of each target row.
    target_shares_ : ndarray of shape (n_classes,)
        The mean of those probabilities.
    history_ : list of dict
        One record per round, with the share of target labels that "changed".
    target_rows_ : ndarray
        The positions, among the target rows, of those that the rounds ran on.
    round_labels_ : ndarray of shape (n_rounds, n_fitted_rows)
        Those rows' labels after each round that labels them, as indices into `classes_`.
    model_ : object
        The fitted maps and classifier, held as plain arrays.
    """


@dataclass(repr=False, eq=False, kw_only=True)
class DomainClassifier(ClassifierMixin, DomainEstimator):
    """A classifier that learns from labelled source rows and unlabelled target rows."""

    scale: Literal["auto", "standard"] | None = "auto"
    max_rows: Count | Literal["auto"] | None = "auto"
    device: Device | None = None
    random_state: Seed | None = 0
    verbose: Verbosity = False

    _landmarks: ClassVar[int] = LANDMARKS

    __metadata_request__predict_proba: ClassVar = ROUTED

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__doc__ and "Parameters" in cls.__doc__:
            own, *rest = re.split(r"(?=\n\n(?:References|Examples)\n)", cleandoc(cls.__doc__), maxsplit=1)
            shared = dedent(_SHARED_DOCS).format(landmarks=cls._landmarks).rstrip()
            cls.__doc__ = "".join([own, shared, *rest])

    @abstractmethod
    def _learn(self, training: Training, budget: int | None, seed: int) -> Fit:
        """Fit a model. `budget` is the number of landmarks that stand in for a larger domain."""

    @property
    def _unknown(self) -> Any:
        """The label for rows of a class that the source lacks, or None if every row gets a source class."""
        return None

    def _source_labels(self, labels: Array, name: str, positions: Array | None = None) -> dict[str, Any]:
        classes, y = encode_labels(labels, name, positions)
        refuse_quantity(classes, np.bincount(y), name)
        return {"classes": classes, "y": y}

    def _target_labels(self, labels: Array, training: Training) -> dict[str, Any]:
        return {"known": encode_known(labels, training.classes)}

    def _train(self, training: Training) -> Self:
        check_parameters(self)
        check_device(self.device)
        classes = with_unknown(training.classes, self._unknown)
        fit = self._learn(training, *self._budget_and_seed(len(classes)))
        probabilities = np.empty((0, len(classes)))
        if training.has_target:
            probabilities = self._by_domain(fit.model, "outputs", training.target, training.target_ids)
        if (training.known >= 0).any():
            given = training.known[:, None]
            probabilities = np.where(given >= 0, given == np.arange(len(classes)), probabilities)
        # For Dask input, this is the fit's one pass that labels the target.
        indices, totals = computed(probabilities.argmax(axis=1), probabilities.sum(axis=0))
        self._keep(fit, training)
        self.classes_, self.source_counts_ = classes, np.bincount(training.y, minlength=len(classes))
        self.target_proba_, self.target_labels_ = probabilities, classes[indices]
        self.target_shares_ = to_shares(totals[None])[0]
        order = np.argsort(fit.target_rows[: len(indices)])
        self.target_rows_, self.history_ = fit.target_rows[order], fit.rounds.history()
        labels = [labels[order] for labels in fit.rounds.labels()]
        self.round_labels_ = np.array(labels, np.int32).reshape(len(labels), len(order))
        return self

    def _budget_and_seed(self, n_classes: int) -> tuple[int | None, int]:
        usual = max(self._landmarks, _LANDMARKS_A_CLASS * n_classes)
        return usual if self.max_rows == "auto" else self.max_rows, draw_seed(self.random_state)

    def _predictions(self, rows: Rows | None, ids: Array, is_given: Array) -> Predictions:
        if rows is None:
            confidence = self.target_proba_.max(axis=1)
            return Predictions(self.target_labels_, is_given, self.classes_, confidence, self.target_proba_)
        probabilities = np.asarray(self._by_domain(self.model_, "outputs", rows, ids))
        return Predictions.of_classes(self.classes_, probabilities, is_given)

    def predict_proba(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> Array:
        """Return class probabilities. Rows are target rows unless `sample_domain` says otherwise."""
        return self._for_new_rows("outputs", X, sample_domain)

    def predict(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> Array:
        """Return the most probable class of each row."""
        indices = self._for_new_rows("class_indices", X, sample_domain)
        if is_dask(indices):
            return indices.map_blocks(self.classes_.take, dtype=self.classes_.dtype)
        return self.classes_[indices]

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
