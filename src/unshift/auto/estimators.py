"""The two estimators that need no tuning. They also take frames, target labels and several targets."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from unshift.auto.candidates import Settings
from unshift.auto.fit import fit_default
from unshift.core.backend import Array, dense, is_sparse, row_blocks, single, to_numpy
from unshift.core.sampling import fingerprints
from unshift.encoding.cells import distinct_words
from unshift.encoding.encoder import Encoded, Encoder, is_frame
from unshift.encoding.words import positions_among, true_labels
from unshift.estimator.base import LANDMARKS, DomainEstimator, Fit
from unshift.estimator.classifier import DomainClassifier
from unshift.estimator.domains import as_groups
from unshift.estimator.labels import encode_known, ordered_shares, with_unknown
from unshift.estimator.parameters import Allowed, Classifier, Count, Regressor, Seed, draw_seed
from unshift.estimator.regressor import DomainRegressor
from unshift.estimator.rows import (
    Rows,
    as_rows,
    check_paired_columns,
    column_labels,
    column_names,
    paired_rows,
)
from unshift.estimator.training import Training
from unshift.model.steps import ANY_TARGET, FillGaps

_SHARES = Allowed(
    "a mapping from each class to its share, or None",
    lambda v: v is None or isinstance(v, Mapping | pd.Series),
)
_LABEL = Allowed(
    "a text, a number or None",
    lambda v: v is None or (np.isscalar(v) and not pd.isna(v) and bool(str(v).strip())),
)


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
        groups: Any = None,
        target_groups: Any = None,
    ) -> Self:
        """Fit on a labelled source and a target whose labels are mostly or wholly unknown.

        `y_target` has one entry a target row, None or NaN where the label is unknown.
        `source_domain` and `target_domain` have one name or id a row, when there are several of either.
        `groups` and `target_groups` have one a source row and a target row, and tell related rows, such as
        one patient's visits. Without them, only near-copies are taken as related.
        """
        training = self._training(X_source, y_source, X_target, source_domain, y_target, target_domain)
        training = replace(
            training,
            source_groups=as_groups(groups, "groups", len(training.source)),
            target_groups=as_groups(target_groups, "target_groups", len(training.target)),
        )
        if training.target_names:
            words, index = _as_words(target_domain)
            names = {i: words[index[np.argmax(training.target_ids == i)]] for i in training.target_names}
            training = replace(training, target_names=names)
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

    def _is_given(self, rows: Rows) -> Array:
        if not len(self.given_keys_):
            return super()._is_given(rows)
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

    def _fit_with(self, training: Training, settings: Settings) -> Fit:
        fit = fit_default(training, settings)
        self._last_settings = settings
        return fit

    def __getstate__(self) -> dict[str, Any]:
        # The kept candidates only save time, and hold rows of the data.
        return {name: value for name, value in super().__getstate__().items() if name != "_last_settings"}

    def _keep(self, fit: Fit, training: Training) -> None:
        super()._keep(fit, training)
        self.adapted_, self.choices_, self.evidence_ = fit.is_adapted, list(fit.choices), fit.evidence
        self.target_domains_ = training.target_names
        self.target_ids_ = training.target_ids if training.target_names else None
        self.given_rows_ = np.flatnonzero(training.known >= 0)
        self.given_keys_ = _keys(training.target, self.given_rows_)
        self.groups_, self.target_groups_ = training.source_groups, training.target_groups
        self.group_keys_ = tuple(
            None if groups is None else _keys(rows, np.arange(len(rows)))
            for rows, groups in ((training.source, self.groups_), (training.target, self.target_groups_))
        )
        self.encoder_ = encoder = training.source.encoder
        if encoder is not None:
            self.n_features_in_ = len(encoder.names)
            self.feature_names_in_ = np.array(encoder.names, dtype=object)
            if encoder.names == tuple(map(str, range(len(encoder.names)))):  # pandas' stand-in for no names
                del self.feature_names_in_


@dataclass(repr=False, eq=False, kw_only=True)
class AutoAdapter(Automatic, DomainClassifier):
    """Label the target, adapting only on evidence that it will help.

    A change of measurement, such as a new sensor, is undone by self-training or label propagation. For a
    changed population, or an unclear case, it returns the source-only model: an average of logistic
    regression and trees that does not adapt. Data frames may hold numbers, booleans, categories, missing
    values and sentences. `predict_proba` is calibrated.

    After a fit, `adapted_` says whether it adapted to any target, `choices_` lists each "decision" with its
    "choice" and "reason", `evidence_` has the numbers behind them, and `given_rows_` the positions of the
    target rows whose label it was given.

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

    def _learn(self, training: Training, budget: int | None, seed: int) -> Fit:
        settings = Settings(
            budget,
            seed,
            shift=self.shift,
            learner=self.classifier,
            shares=ordered_shares(self.class_shares, training.classes),
            scale=self.scale,
            device=self.device,
            finds_unknown=self._unknown is not None,
            verbose=bool(self.verbose),
        )
        return self._fit_with(training, settings)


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
    adapted_, choices_, evidence_, given_rows_, target_domains_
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

    def _learn(self, training: Training) -> Fit:
        budget, seed = LANDMARKS if self.max_rows == "auto" else self.max_rows, draw_seed(self.random_state)
        settings = Settings(budget, seed, shift=self.shift, learner=self.regressor, scale=self.scale)
        return self._fit_with(training, settings)


def reference_settings(model: Any, otherwise: Settings) -> Settings:
    """Return the settings with which a diagnosis finds what the default's fit has kept, and fits the rest.

    What the user said of the shift plays no part, as that is under examination too. A fit on a smaller
    sample than the diagnosis asks for would be a poor judge.
    """
    own = getattr(model, "_last_settings", None)
    if own is None or (own.budget or np.inf) < (otherwise.budget or np.inf):
        return otherwise
    same: dict[str, Any] = {name: getattr(own, name) for name in ("budget", "seed", "scale", "device")}
    return replace(otherwise, **same, kept=dict(own.kept))


def with_groups(training: Training, model: Any, groups: Any, target_groups: Any) -> Training:
    """Return the task with these groups. A domain without any takes the fit's, if its rows are the fit's."""

    def of(rows: Rows, given: Any, name: str, fitted_keys: Array | None) -> Array | None:
        if given is not None or fitted_keys is None:
            return as_groups(given, name, len(rows))
        keys, fitted = _keys(rows, np.arange(len(rows))), getattr(model, f"{name}_")
        if np.array_equal(keys, fitted_keys):
            return fitted
        order = np.argsort(fitted_keys, kind="stable")
        places = order[np.searchsorted(fitted_keys[order], keys).clip(max=len(order) - 1)]
        return fitted[places] if (fitted_keys[places] == keys).all() else None

    source_keys, target_keys = getattr(model, "group_keys_", (None, None))
    return replace(
        training,
        source_groups=of(training.source, groups, "groups", source_keys),
        target_groups=of(training.target, target_groups, "target_groups", target_keys),
    )


def ids_of_targets(target_domain: Any, names: dict[int, str]) -> Array:
    """Return the id of one name, or of each of many. A name that is no target's gives `ANY_TARGET`."""
    words, index = _as_words(target_domain)
    ids = np.array([*names, ANY_TARGET])[positions_among(words, tuple(names.values()))][index]
    return ids if np.ndim(target_domain) else ids[0]


def _as_words(target_domain: Any) -> tuple[list[str], Array]:
    return distinct_words(pd.Series(np.ravel(to_numpy(target_domain))).infer_objects())


def _keys(rows: Rows, positions: Array) -> Array:
    """Return fingerprints of those rows that survive a conversion to float32."""
    blocks = row_blocks(len(positions), 256 if is_sparse(rows.matrix) else rows.width // 4, positions)
    keys = (fingerprints(single(to_numpy(rows.unfilled(positions[block])))) for block in blocks)
    return np.concatenate([np.zeros(0, np.uint64), *keys])


def encoded_domains(*domains: Any, as_given: bool = False) -> tuple[Rows, ...]:
    """Return the source and the target as rows, or the one matrix that holds both. Frames are encoded.

    `as_given` keeps identifiers and placeholders, as a model that reads the frames for itself does.
    """
    first, names = domains[0], ("X_source", "X_target") if len(domains) == 2 else ("X",)
    if not (is_frame(first) or isinstance(first, Encoded)):
        return paired_rows(*domains) if len(domains) == 2 else (as_rows(first, "X"),)
    frames = [X for X in domains if is_frame(X)]
    if len(frames) == 2:
        check_paired_columns(
            frames[0], frames[1], (len(column_labels(frames[0])), len(column_labels(frames[1])))
        )
    kept = [*map(str, column_labels(first))] if as_given and is_frame(first) else []
    encoder = Encoder.of(*frames, name=names[0], features=kept) if is_frame(first) else first.encoder
    encoder = replace(encoder, ranges=None) if kept else encoder
    rows = tuple(encoded_rows(encoder, X, name) for X, name in zip(domains, names, strict=True))
    check_paired_columns(None, None, (rows[0].width, rows[-1].width))
    return rows


def encoded_rows(encoder: Encoder, X: Any, name: str) -> Rows:
    """Return a frame's rows, or those of a matrix that was encoded before. Values may be missing."""
    if not is_frame(X) and getattr(X, "shape", ())[1:] == (len(encoder.names),) > (encoder.width,):
        X = pd.DataFrame(dense(to_numpy(X)))  # an array that still has the columns that are not used
    rows = as_rows(
        encoder(X, name) if is_frame(X) else X.matrix if isinstance(X, Encoded) else to_numpy(X), name
    )
    columns = np.array(encoder.feature_names, object) if rows.width == encoder.width else None
    return replace(rows, columns=columns, fill=FillGaps(np.zeros(rows.width)), encoder=encoder)
