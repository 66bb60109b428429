"""The answers that AutoAdapter chooses between for one target. Each is fitted only if it is asked for."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from unshift.auto.plain.ensemble import Ensemble, PlainModel
from unshift.auto.plain.own import fit_own, held_out_error
from unshift.auto.plain.recalibration import recalibration
from unshift.auto.sample import TaskSample
from unshift.auto.specialist import Adapted, Specialist
from unshift.core.backend import Array, is_sparse, single, to_numpy
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.estimator.training import Training
from unshift.model.predictors import Model, beside, on_host
from unshift.model.steps import TARGET, Step, Steps, apply_steps

# Past this many columns times classes, the plain learner takes longer than adapting does, so it is
# fitted only where it is part of the answer.
_WIDE = 4096


@dataclass(frozen=True)
class Settings:
    """What the user chose. `shares` are the target's class shares, in the order of the classes."""

    shift: str
    learner: Any
    shares: Array | None
    scale: str | None
    device: Any
    budget: int | None
    seed: int
    finds_unknown: bool = False
    # Several targets share the plain learners that owe nothing to any one of them, by their number of rows.
    ensembles: dict[int | None, Ensemble] = field(default_factory=dict)


@dataclass(frozen=True)
class Partner:
    """A model to average self-training with, and its error on `n_checked` held-out source rows."""

    model: Model
    description: str
    error: float
    n_checked: int


@dataclass(frozen=True)
class Represented:
    """Both domains on the specialist's axes, on the host. `steps` take target rows there.

    `target` has every landmark, and its `offset` is not removed. With `by_angle`, only directions count.
    """

    steps: Steps
    source: Array
    y: Array
    target: Array
    offset: Array
    by_angle: bool


class Candidates:
    def __init__(self, training: Training, settings: Settings, rounds: Rounds) -> None:
        self.settings, self._rounds = settings, rounds
        self.sample = TaskSample(training, settings.budget, settings.seed)
        is_own = self.sample.gaps.hidden or (self.sample.given >= 0).any()
        self._ensembles = {} if is_own else settings.ensembles

    @cached_property
    def is_wide(self) -> bool:
        rows = self.sample.landmarks.source.rows
        return not is_sparse(rows) and rows.shape[1] * len(self.sample.training.classes) > _WIDE

    @cached_property
    def specialist(self) -> Specialist:
        problem, settings, encoder = self._problem[0], self.settings, self.sample.training.source.encoder
        if not (encoder and 0 < len(encoder.texts) < len(encoder.used)):
            return Specialist(problem, settings.scale, settings.shares)
        # Scaled term by term, a text would outweigh all the other columns. This way it counts as one.
        steps = beside(self.sample.landmark_examples.standardiser(text_length=1.0)[:-1], problem.X)
        return Specialist(problem.mapped(*steps), None, settings.shares, is_mixed=True)

    @cached_property
    def adapted(self) -> Adapted:
        adapted = self.specialist.adapt(self._rounds)
        return replace(adapted, model=self.sample.completed(adapted.model, self.sample.gaps.in_target))

    @property
    def adapted_rows(self) -> Array:
        """The positions of the target rows that `adapted` was fitted on: the landmarks, less outliers."""
        return self._problem[1]

    @cached_property
    def represented(self) -> Represented:
        discriminant, problem = self.specialist.discriminant, self.specialist.discriminant.problem.distinct()
        layout, *steps = on_host(problem.steps)
        steps = [layout, *self.sample.gaps.in_target, *steps]
        source, y, offset = on_host((problem.source, problem.y, self.specialist.gap.offset))
        target = single(apply_steps(tuple(steps), self.sample.target, TARGET))
        return Represented(tuple(steps), source, y, target, offset, not discriminant.keeps_length)

    def ensemble(self, count: int | None) -> Ensemble:
        if count not in self._ensembles:
            rng = np.random.default_rng(self.settings.seed)
            sample = self.sample
            examples = sample.landmark_examples if count == self.settings.budget else sample.examples(count)
            self._ensembles[count] = Ensemble(examples, rng)
        return self._ensembles[count]

    @cached_property
    def plain_on_landmarks(self) -> PlainModel:
        target = self.sample.target_after(self.sample.gaps.in_source)
        return self.ensemble(self.settings.budget).for_target(target)

    def plain(self) -> tuple[Model, str]:
        """Return the plain model, and what it is in words."""
        sample = self.sample
        if self.settings.learner is None and sample.most_examples == self.settings.budget:
            plain = self.plain_on_landmarks
            return sample.completed(plain.model, sample.gaps.in_source), plain.description
        return self._plain(sample.gaps.in_source)

    def recalibrated(self, shares: Array | None) -> tuple[Model, str]:
        """Return the plain model on target columns that were moved to the source's means and spreads."""
        return self._plain(self.recalibration(shares))

    def recalibration(self, shares: Array | None) -> tuple[Step, ...]:
        source, fill = self.sample.landmark_examples, self.sample.gaps.in_target
        return (*fill, *recalibration(source, self.sample.target_after(fill), shares))

    def partner(self) -> Partner:
        """Return a plain model on recalibrated columns, whose errors should differ from self-training's."""
        settings, moves = self.settings, self.recalibration(to_numpy(self.specialist.gap.shares))
        if settings.learner is None:
            member = self.ensemble(settings.budget).partner()
            model = self.sample.completed(member.model, moves)
            return Partner(model, member.description, member.error, len(member.y))
        examples = self.sample.landmark_examples
        error = held_out_error(settings.learner, examples, settings.scale, settings.seed)
        return Partner(*self._plain(moves), error, len(examples.checked))

    def _plain(self, for_target: tuple[Step, ...]) -> tuple[Model, str]:
        settings, sample = self.settings, self.sample
        if settings.learner is None:
            plain = self.ensemble(sample.most_examples).for_target(sample.target_after(for_target))
            return sample.completed(plain.model, for_target), plain.description
        model = fit_own(
            settings.learner, sample.examples(sample.most_examples), settings.scale, settings.seed
        )
        return sample.completed(model, for_target), f"your {type(settings.learner).__name__}"

    @cached_property
    def _problem(self) -> tuple[Problem, Array]:
        return self.sample.landmarks.problem(self.settings.scale is not None, self.settings.device)
