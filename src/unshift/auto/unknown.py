"""Telling target rows of classes that the source lacks from the rest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unshift.auto.candidates import Candidates
from unshift.auto.specialist import FEW_CLASSES
from unshift.core.backend import Array
from unshift.core.discriminant import discriminant
from unshift.estimator.training import Training
from unshift.model.predictors import Model
from unshift.model.rules import KnownOrNew, NeighborScores
from unshift.model.steps import TARGET, Linear, UnitRows
from unshift.shift.new_classes import Clusters, NewClassSearch
from unshift.shift.split_classes import stray_clusters

# Later axes are mostly noise, which makes every row look far from every class.
_AXES = 64


@dataclass(frozen=True)
class Unknown:
    """A `detector` of new classes, and which of the candidates' landmarks are of them."""

    detector: Model
    is_new: Array
    candidates: Candidates

    @classmethod
    def of(cls, candidates: Candidates) -> Self:
        sample, detector = candidates.sample, new_class_detector(candidates)[0]
        found = detector.class_indices(sample.target, TARGET) == 1
        is_new = np.where(sample.given < 0, found, sample.given == len(sample.training.classes))
        return cls(detector, is_new & (sample.training.target is not None), candidates)

    def rest(self, training: Training) -> tuple[Training, Array]:
        """Return the task without the new rows, and where its target rows lie in the whole target."""
        landmarks = self.candidates.sample.landmarks
        if not self.is_new.any():
            return training, np.arange(len(landmarks.known))
        if len(rows := np.sort(landmarks.target.positions[~self.is_new])):
            return training.with_target_rows(rows), rows
        # Without a target, the source stands in for it.
        source_only = replace(training, target=None, known=None, target_ids=training.target_ids[:0])
        return source_only, np.zeros(len(training.y), int)

    def cross_validation(self, evidence: dict[str, float]) -> dict[str, float]:
        """Extend the known classes' score to all given labels, by a detector that has not seen them."""
        if "labels_checked" not in evidence:
            return {}
        sample = self.candidates.sample
        given, detector = sample.given[sample.given >= 0], new_class_detector(self.candidates, False)[0]
        found = detector.class_indices(sample.target[sample.given >= 0], TARGET) == 1
        is_new, accuracy = (
            given == len(sample.training.classes),
            evidence["labels_right"] / evidence["labels_checked"],
        )
        n_checked = evidence["labels_checked"] / np.mean(~is_new)
        return {
            "labels_checked": n_checked,
            "labels_right": n_checked * np.where(is_new, found, ~found * accuracy).mean(),
        }


def new_class_detector(candidates: Candidates, with_labels: bool = True) -> tuple[Model, Array, Array]:
    """Return a model with the classes known and new, then the landmarks' newness and strangeness."""
    found, n_classes = candidates.represented, len(candidates.sample.training.classes)
    axes = np.eye(found.source.shape[1], min(found.source.shape[1], _AXES), dtype=np.float32)
    if not found.by_angle:
        axes = axes @ discriminant(found.source @ axes, found.y, n_classes)[0]
    search = NewClassSearch.of(found.source @ axes, found.y, n_classes, found.by_angle)
    offset = search.offset(found.target @ axes, found.offset @ axes)
    # Copies of a row would be each other's only neighbours.
    is_first = ~candidates.sample.landmarks.target.repeats()
    rows, given = found.target[is_first] @ axes - offset, candidates.sample.given[is_first]
    given = given if with_labels else np.full(len(given), -1)
    clusters = search.clusters(rows, given, candidates.settings.seed)
    # Two or three classes are often made of several clusters, such as "faulty" for many kinds of fault.
    if FEW_CLASSES < n_classes < len(rows) / 2 and search.are_separated and not clusters.is_new.any():
        labels = candidates.adapted.model.class_indices(candidates.sample.target, TARGET)[is_first]
        moved = (found.target[is_first] - found.offset) @ axes
        strays = stray_clusters(search.source, found.y, moved, labels, found.by_angle)
        clusters = clusters.with_new([rows for rows in strays if not np.isin(given[rows], found.y).any()])
    steps = (*found.steps, Linear(axes, -offset), *[UnitRows()] * found.by_angle)
    firsts = is_first.cumsum() - 1
    return Model(steps, _rule(clusters)), clusters.newness[firsts], clusters.is_strange[firsts]


def _rule(clusters: Clusters) -> NeighborScores:
    by_centres = KnownOrNew(clusters.centres, clusters.is_new, clusters.limit)
    is_far = replace(by_centres, is_new=np.zeros_like(clusters.is_new))(clusters.rows)[:, 1]
    newness = np.maximum(clusters.newness, is_far)
    return NeighborScores(clusters.rows, np.column_stack([1 - newness, newness]), by_centres)
