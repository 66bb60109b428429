"""`diagnose`: run every check on a fitted model."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ..auto import AutoAdapter
from ..core.backend import Array
from ..core.kernels import evenly_spaced
from ..encoding import Encoded
from ..estimator.domains import as_source_ids
from ..estimator.inputs import Rows
from ..estimator.labels import as_labels, encode_labels
from .accuracy import accuracy_and_error
from .columns import shifted_columns
from .comparison import Comparison
from .diagnosis import Diagnosis, Picture
from .opinions import Opinions
from .rows import rows_to_label, unfamiliar_rows
from .samples import SAMPLE_ROWS, random_rows, rows_of_every_class, take, take_numbers
from .space import coordinates, domain_distance, on_own_axes
from .subject import Subject
from .tables import with_gaps
from .verdict import verdict, warnings_about

_PICTURED_ROWS = 500
# The plain model that the labels are compared with learns from about this many values.
_BASELINE_VALUES, _BASELINE_ROWS = 4_000_000, (2000, 10_000)


def diagnose(
    model: Any,
    X_source: Any,
    y_source: Any,
    X_target: Any,
    *,
    source_domain: Any = None,
    feature_names: Sequence[str] | None = None,
    max_rows: int | None = 50_000,
    random_state: int | None = 0,
) -> Diagnosis:
    """Say how far to trust a fitted model's labels for the target, without any target label.

    Parameters
    ----------
    model : a fitted classifier from any library, a pipeline that ends in one, or a search over either
    X_source, y_source, X_target : as the model takes them. Frames may hold categories, gaps and text.
    source_domain : one id a source row, if the model was fitted on several sources
    feature_names : names for the columns, when the input is not a data frame
    max_rows : a larger target is checked on a random sample of this size. None checks every row.
    random_state : the seed of the samples
    """
    if max_rows is not None and not (isinstance(max_rows, Integral) and max_rows > 0):
        raise ValueError(f"max_rows must be a positive integer or None, not {max_rows!r}.")
    subject, rng = Subject(model), np.random.default_rng(random_state)
    X_source, X_target = subject.indexable(X_source, "X_source"), subject.indexable(X_target, "X_target")
    classes, y = encode_labels(as_labels(y_source, "y_source", X_source.shape[0]), "y_source")
    source, target = subject.measurable(X_source, X_target)
    names = subject.column_names(X_source, source) if feature_names is None else list(feature_names)
    if names is not None and len(names) != source.shape[1]:
        raise ValueError(f"feature_names has {len(names):,} names for {source.shape[1]:,} columns.")

    comparison = Comparison.of(source, y, target, rng)
    before, after = _views(comparison, subject, X_source, X_target, source_domain)
    checked = random_rows(target.shape[0], max_rows, rng)
    labels, confidence = subject.labels(X_target, checked, classes)
    known, placed = comparison.source, comparison.place_target(target, checked)
    opinions = Opinions(coordinates(known.placed), y[known.rows], coordinates(placed), len(classes))
    support = opinions.support(labels)
    is_fitted_target = subject.was_adapted_to(X_target)
    shares = getattr(subject.last, "target_shares_", None) if is_fitted_target else None
    accuracy, error = accuracy_and_error(subject.last, is_fitted_target, support, confidence)
    unfamiliar = checked[unfamiliar_rows(known.placed, placed)]
    warnings = warnings_about(labels, y, classes, len(unfamiliar))
    return Diagnosis(
        verdict=verdict(accuracy, len(classes), warnings),
        warnings=warnings,
        accuracy=accuracy,
        accuracy_error=error,
        distance_before=domain_distance(*before),
        distance_after=after and domain_distance(*after),
        shifted_columns=shifted_columns(
            with_gaps(source, known), with_gaps(target, comparison.target), names
        ),
        classes=classes,
        source_shares=np.bincount(y) / len(y),
        target_shares=np.bincount(labels, minlength=len(classes)) / len(labels)
        if shares is None
        else shares.copy(),
        changed=0.0 if subject.is_plain else _share_changed(source, y, target, checked, labels, rng),
        unfamiliar_rows=unfamiliar,
        rows_to_label=checked[rows_to_label(labels, confidence, support, len(classes))],
        n_source=len(y),
        n_target=int(target.shape[0]),
        n_checked=len(checked),
        before=_picture(comparison, *before),
        after=after and _picture(comparison, *after),
    )


def domain_pictures(
    model: Any, X_source: Any, X_target: Any, source_domain: Any = None
) -> tuple[Picture, Picture | None]:
    """Return pictures like a diagnosis's `before` and `after`, without the other checks."""
    subject = Subject(model)
    X_source, X_target = subject.indexable(X_source, "X_source"), subject.indexable(X_target, "X_target")
    source, target = subject.measurable(X_source, X_target)
    comparison = Comparison.of(source, np.zeros(source.shape[0], int), target, np.random.default_rng(0))
    before, after = _views(comparison, subject, X_source, X_target, source_domain)
    return _picture(comparison, *before), after and _picture(comparison, *after)


def _views(
    comparison: Comparison, subject: Subject, X_source: Any, X_target: Any, source_domain: Any
) -> tuple[tuple[Array, Array], tuple[Array, Array] | None]:
    """Return the sampled rows of both domains on their leading axes, before and after adaptation."""
    source, target = comparison.source, comparison.target
    ids = as_source_ids(source_domain, X_source.shape[0])[source.rows]
    adapted = subject.features(take(X_source, source.rows), ids)
    before = coordinates(source.placed), coordinates(target.placed)
    if adapted is None:
        return before, None
    moved = subject.features(take(X_target, target.rows), subject.target_ids(X_target, target.rows))
    return before, on_own_axes(adapted, moved)


def _picture(comparison: Comparison, source: Array, target: Array) -> Picture:
    shown = [evenly_spaced(len(Z), _PICTURED_ROWS) for Z in (source, target)]
    # Data with one column lies on a line.
    source, target = (np.pad(Z[:, :2], [(0, 0), (0, max(2 - Z.shape[1], 0))]) for Z in (source, target))
    return Picture(
        source[shown[0]], target[shown[1]], comparison.source.rows[shown[0]], comparison.target.rows[shown[1]]
    )


def _share_changed(
    X_source: Any, y: Array, X_target: Any, checked: Array, labels: Array, rng: np.random.Generator
) -> float:
    compared = random_rows(len(checked), SAMPLE_ROWS, rng)
    rows = rows_of_every_class(y, int(np.clip(_BASELINE_VALUES // X_source.shape[1], *_BASELINE_ROWS)), rng)

    def some(X: Any, positions: Array, name: str) -> Any:
        if isinstance(X, Rows):
            return Encoded(X.with_gaps(positions), X.encoder)
        return take_numbers(X, positions, name)

    baseline = AutoAdapter(shift="population").adapt(
        some(X_source, rows, "X_source"), y[rows], some(X_target, checked[compared], "X_target")
    )
    return float((baseline.target_labels_ != labels[compared]).mean())
