"""Letting the source rows that a fit left out inform its nearest-row rule."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.backend import Array, cast, double, group_counts, group_sums, is_sparse, like, to_numpy
from ..core.neighbors import NeighborIndex
from .inputs import Rows
from .model import Model
from .rules import NearestLabel
from .sampling import Training


def with_pooled_landmarks(
    model: Model, training: Training, spare: Array, features: Callable[[Rows], Array], reference: Array
) -> Model:
    """Move each row of a 1-NN rule to the mean of itself and the `spare` rows that it labels rightly.

    That wins back most of what fewer rows cost 1-NN, and the rule is no larger or slower.
    `model` is on the host, and the search runs where `reference` is.
    """
    rule = model.rule
    if not spare.any() or not isinstance(rule, NearestLabel) or is_sparse(rule.rows):
        return model
    rows, landmarks = np.asarray(features(training.source.subset(spare))), double(rule.rows)
    cells = to_numpy(NeighborIndex(like(landmarks, reference)).closest(like(rows, reference)))
    right = rule.labels[cells] == training.y[spare]
    sums = landmarks + group_sums(rows[right], cells[right], len(landmarks))
    means = sums / (1 + group_counts(cells[right], len(landmarks)))[:, None]
    return replace(model, rule=replace(rule, rows=cast(means, rule.rows.dtype)))
