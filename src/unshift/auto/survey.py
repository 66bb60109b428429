"""Taking the decision's measurements from the candidates, each only when it is asked for."""

from dataclasses import asdict
from functools import cached_property

import numpy as np

from unshift.auto.candidates import Candidates
from unshift.auto.decision import Bars
from unshift.auto.findings import Boundaries, Displacement, Trial, Unadapted
from unshift.auto.plain.examples import Examples
from unshift.auto.plain.recalibration import reading_columns
from unshift.core.backend import Array, dense, double, single, to_numpy
from unshift.core.sampling import evenly_spaced
from unshift.model.steps import TARGET, apply_steps
from unshift.shift.neighbors import Mixing, overlap
from unshift.shift.offsets import gap_anomaly

# More rows detect a smaller difference, at a cost that grows with their square.
_COMPARED_ROWS = 2000


class Survey:
    def __init__(self, candidates: Candidates) -> None:
        self._candidates, self._sample = candidates, candidates.sample

    def numbers(self) -> dict[str, float]:
        """Return what has been measured so far."""
        asked = (vars(self).get(name) for name in ("unadapted", "boundaries", "trial", "displacement"))
        return {name: value for finding in asked if finding for name, value in asdict(finding).items()}

    @cached_property
    def unadapted(self) -> Unadapted:
        return self._without_adapting[0]

    @property
    def has_like_columns(self) -> bool:
        """Whether the columns are all numbers or all text. Categories or notes overfit any small table."""
        encoder = self._sample.training.source.encoder
        return encoder is None or len(encoder.used) in (len(encoder.numeric), len(encoder.texts))

    @cached_property
    def finds_shift(self) -> bool:
        return self._candidates.specialist.finds_shift()

    @cached_property
    def recalibration_undoes_shift(self) -> bool:
        """Whether the domains' rows lie apart, and mix as in a random split once the columns are moved."""
        if len(self._sample.training.classes) == 2:  # two halves of one cloud can be made to mix as well
            return False
        sample, found = self._sample, self._candidates.represented
        n_classes, labels = len(sample.training.classes), (found.y, self._candidates.adapted.labels)
        source, target = (np.bincount(own, minlength=n_classes) / len(own) for own in labels)
        if abs(source - target).sum() / 2 >= Bars().margin:  # moving the columns would undo that too
            return False
        moved = apply_steps(found.steps, sample.target_after(self._candidates.recalibration(None)), TARGET)
        distinct = np.flatnonzero(~sample.landmarks.target.repeats())
        some = distinct[evenly_spaced(len(distinct), _COMPARED_ROWS)]

        def mixing(target: Array) -> Mixing:
            return Mixing.of(np.concatenate([found.source, single(target[some])]), found.y, n_classes)

        return mixing(moved).is_even and mixing(found.target).is_shift

    @cached_property
    def boundaries(self) -> Boundaries:
        problem = self._candidates.specialist.discriminant.problem.distinct()
        return Boundaries.of(to_numpy(problem.source), to_numpy(problem.y), problem.n_classes)

    @cached_property
    def trial(self) -> Trial:
        adapted, labels = self._candidates.adapted, self._without_adapting[1]
        if len(labels) > len(adapted.labels):
            labels = labels[np.isin(self._sample.landmarks.target.positions, self._candidates.adapted_rows)]
        return Trial.of(labels, adapted.labels, adapted.neighborhoods)

    @cached_property
    def displacement(self) -> Displacement:
        sample = self._sample
        before, after = map(
            sample.target_after, (sample.gaps.in_target, self._candidates.recalibration(None))
        )
        return displacement(sample.landmark_examples, before, after)

    @cached_property
    def _without_adapting(self) -> tuple[Unadapted, Array]:
        """How a model fares without adapting, and its labels for the target's landmarks."""
        return self._of_discriminant() if self._candidates.is_wide else self._of_plain_learner()

    def _of_plain_learner(self) -> tuple[Unadapted, Array]:
        sample, plain = self._sample, self._candidates.plain_on_landmarks
        ensemble = self._candidates.ensemble(sample.landmarks.budget)
        members = ensemble.probabilities(sample.target_after(sample.gaps.in_source))
        # Harm shows in the members that do best on the source. Others may doubt everywhere alike.
        best = ensemble.for_source()
        doubted = best.held_out, np.tensordot(best.weights, members, 1)
        linear = ensemble.linear_held_out, ensemble.in_sample
        found = Unadapted.of(plain.y, plain.held_out.argmax(axis=1), doubted, linear)
        return found, np.tensordot(plain.weights, members, 1).argmax(axis=1)

    def _of_discriminant(self) -> tuple[Unadapted, Array]:
        """The specialist's own classifier, before it adapts, stands in for the plain learner on wide data."""
        discriminant = self._candidates.specialist.discriminant
        y, held_out = to_numpy(discriminant.problem.y), to_numpy(discriminant.held_out)
        in_sample, target = map(to_numpy, discriminant.unadapted())
        linear = to_numpy(discriminant.held_out_by_means()), in_sample
        return Unadapted.of(y, held_out.argmax(axis=1), (held_out, target), linear), target.argmax(axis=1)


def displacement(source: Examples, target: Array, recalibrated: Array) -> Displacement:
    columns, unclipped = reading_columns(source), source.standardiser()[:-1]
    if not len(columns):
        return Displacement(1.0, 1.0, 0.0)

    def readings(X: Array) -> Array:
        rows = double(X[evenly_spaced(X.shape[0], _COMPARED_ROWS)])
        return dense(apply_steps(unclipped, rows, TARGET)[:, columns])

    rows, before, after = map(readings, (source.X, target, recalibrated))
    return Displacement(overlap(rows, before), overlap(rows, after), gap_anomaly(rows, before))
