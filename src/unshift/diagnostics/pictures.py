"""Both domains in a plane, before and after adaptation."""

from typing import Any

import numpy as np

from unshift.core.backend import Array
from unshift.core.sampling import evenly_spaced
from unshift.diagnostics.comparison import Comparison
from unshift.diagnostics.comparison_space import coordinates, on_own_axes
from unshift.diagnostics.diagnosis import Picture
from unshift.diagnostics.inspected_model import InspectedModel
from unshift.diagnostics.samples import Sampler, take
from unshift.estimator.domains import as_source_ids

_PICTURED_ROWS = 500


def domain_pictures(
    model: Any, X_source: Any, X_target: Any, source_domain: Any = None
) -> tuple[Picture, Picture | None]:
    """Return pictures like a diagnosis's `before` and `after`, without the other checks."""
    inspected = InspectedModel(model)
    X_source, X_target = inspected.indexable(X_source, "X_source"), inspected.indexable(X_target, "X_target")
    source, target = inspected.measurable(X_source, X_target)
    comparison = Comparison.of(Sampler.without_labels(source, target))
    ids = as_source_ids(source_domain, len(source)), inspected.target_ids(X_target)
    before, after = views(comparison, inspected, X_source, X_target, *ids)
    return picture(comparison, *before), after and picture(comparison, *after)


def views(
    comparison: Comparison,
    inspected: InspectedModel,
    X_source: Any,
    X_target: Any,
    source_ids: Array,
    target_ids: Array | None,
) -> tuple[tuple[Array, Array], tuple[Array, Array] | None]:
    """Return the sampled rows of both domains on their leading axes, before and after adaptation."""
    source, target = comparison.source, comparison.target
    adapted = inspected.features(take(X_source, source.rows), source_ids[source.rows])
    before = coordinates(source.placed), coordinates(target.placed)
    if adapted is None:
        return before, None
    moved = inspected.features(
        take(X_target, target.rows), None if target_ids is None else target_ids[target.rows]
    )
    return before, None if moved is None else on_own_axes(adapted, moved)


def picture(comparison: Comparison, source: Array, target: Array) -> Picture:
    shown = [evenly_spaced(len(Z), _PICTURED_ROWS) for Z in (source, target)]
    # Data with one column lies on a line.
    source, target = (np.pad(Z[:, :2], [(0, 0), (0, max(2 - Z.shape[1], 0))]) for Z in (source, target))
    return Picture(
        source[shown[0]], target[shown[1]], comparison.source.rows[shown[0]], comparison.target.rows[shown[1]]
    )
