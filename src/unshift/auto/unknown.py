"""Telling target rows of classes that the source lacks from the rest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..core.backend import Array
from ..core.discriminant import discriminant
from ..estimator.model import Model
from ..estimator.rounds import Rounds
from ..estimator.rules import KnownOrNew, NeighborScores
from ..estimator.sampling import Training
from ..estimator.steps import TARGET, Linear, UnitRows
from ..shift.new_classes import Clusters, NewClassSearch
from ..shift.split_classes import stray_clusters
from .candidates import Candidates, Settings
from .sample import TaskSample
from .specialist import FEW_CLASSES

# Later axes are mostly noise, which makes every row look far from every class.
_AXES = 64


@dataclass(frozen=True)
class Unknown:
    """A `detector` of new classes, and the task without their rows. `rest_rows` are the others' positions."""

    detector: Model
    share: float
    sample: TaskSample
    rest: Training
    rest_rows: Array

    @classmethod
    def of(cls, training: Training, settings: Settings, rounds: Rounds) -> Self:
        candidates = Candidates(training, settings, rounds)
        sample, given = candidates.sample, candidates.sample.given
        detector = new_class_detector(candidates)[0]
        found = detector.class_indices(sample.target, TARGET) == 1
        is_new = np.where(given < 0, found, given == len(training.classes))
        if not (training.target and is_new.any()):
            return cls(detector, 0.0, sample, training, np.arange(len(sample.landmarks.known)))
        rows = np.sort(sample.landmarks.target.positions[~is_new])
        rest = training.with_target_rows(rows) if len(rows) else _without_target(training)
        return cls(
            detector,
            float(is_new.mean()),
            sample,
            rest,
            rows if len(rows) else np.zeros(len(training.y), int),
        )


def _without_target(training: Training) -> Training:
    return replace(training, target=None, known=None, target_ids=training.target_ids[:0])


def new_class_detector(candidates: Candidates) -> tuple[Model, Array]:
    """Return a model with the classes known and new, and how new the clusters make each landmark."""
    found, n_classes = candidates.represented, len(candidates.sample.training.classes)
    axes = np.eye(found.source.shape[1], min(found.source.shape[1], _AXES), dtype=np.float32)
    if not found.by_angle:
        axes = axes @ discriminant(found.source @ axes, found.y, n_classes)[0]
    search = NewClassSearch.of(found.source @ axes, found.y, n_classes, found.by_angle)
    offset = search.offset(found.target @ axes, found.offset @ axes)
    # Copies of a row would be each other's only neighbours.
    is_first = ~candidates.sample.landmarks.target.repeats()
    rows, given = found.target[is_first] @ axes - offset, candidates.sample.given[is_first]
    clusters = search.clusters(rows, given, candidates.settings.seed)
    # Two or three classes are often made of several clusters, such as "faulty" for many kinds of fault.
    if FEW_CLASSES < n_classes < len(rows) / 2 and search.are_separated and not clusters.is_new.any():
        labels = candidates.adapted.model.class_indices(candidates.sample.target, TARGET)[is_first]
        moved = (found.target[is_first] - found.offset) @ axes
        strays = stray_clusters(search.source, found.y, moved, labels, found.by_angle)
        clusters = clusters.with_new([rows for rows in strays if not np.isin(given[rows], found.y).any()])
    steps = (*found.steps, Linear(axes, -offset), *[UnitRows()] * found.by_angle)
    return Model(steps, _rule(clusters)), clusters.newness[is_first.cumsum() - 1]


def _rule(clusters: Clusters) -> NeighborScores:
    by_centres = KnownOrNew(clusters.centres, clusters.is_new, clusters.limit)
    is_far = replace(by_centres, is_new=np.zeros_like(clusters.is_new))(clusters.rows)[:, 1]
    newness = np.maximum(clusters.newness, is_far)
    return NeighborScores(clusters.rows, np.column_stack([1 - newness, newness]), by_centres)
