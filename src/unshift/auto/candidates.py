"""The answers that AutoAdapter chooses between for one target. Each is fitted only if it is asked for."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.backend import Array, dense, double, is_sparse, stack_rows, to_numpy
from ..core.kernels import evenly_spaced
from ..estimator.model import Model
from ..estimator.rounds import Rounds
from ..estimator.sampling import Landmarks, Training, stack_on
from ..estimator.steps import TARGET, ByDomain, Step, apply_steps
from ..shift.neighbors import overlap
from ..shift.offsets import gap_anomaly
from .findings import Boundaries, Displacement, Trial, Unadapted
from .plain.ensemble import Ensemble, PlainModel
from .plain.examples import Examples, copy_groups
from .plain.own import fit_own, held_out_error
from .plain.recalibration import reading_columns, recalibration
from .plain.trees import trees_a_round
from .self_training import KNOWN_WEIGHT
from .specialist import Adapted, Specialist
from .tables import Gaps, with_gaps

# Past this many columns times classes, the plain learner takes longer than adapting does. The
# specialist's own classifier, before it adapts, then stands in for it in the decision.
_WIDE = 4096
# The plain learner's rows are limited by memory, in values, and by time, in values times trees a round.
_MOST_VALUES, _MOST_WORK = 60_000_000, 300_000_000
_COMPARED_ROWS = 2000


@dataclass(frozen=True)
class Settings:
    """What the user chose. `shares` are the target's class shares, in the order of the classes."""

    shift: str
    classifier: Any
    shares: Array | None
    scale: str | None
    device: Any
    budget: int | None
    seed: int
    # Several targets share the plain learners that owe nothing to any one of them, by their number of rows.
    ensembles: dict[int | None, Ensemble] = field(default_factory=dict)


@dataclass(frozen=True)
class Partner:
    """A model to average self-training with, and its error on `n_checked` held-out source rows."""

    model: Model
    description: str
    error: float
    n_checked: int


class Candidates:
    def __init__(self, training: Training, settings: Settings, rounds: Rounds) -> None:
        self.settings, self._rounds = settings, rounds
        self.gaps, self.training = Gaps.repairing(training)
        is_own = self.gaps.hidden or (training.known is not None and (training.known >= 0).any())
        self._ensembles = {} if is_own else settings.ensembles
        self.landmarks = Landmarks.of(self.training, settings.budget, np.random.default_rng(settings.seed))

    @cached_property
    def target_rows(self) -> Array:
        """The target's landmarks on the host, with their gaps."""
        sample, target = self.landmarks.target, self.training.target or self.training.source
        return double(to_numpy(sample.rows if target.repair is None else with_gaps(target, sample.positions)))

    @cached_property
    def specialist(self) -> Specialist:
        settings = self.settings
        return Specialist(self._problem[0], settings.scale, settings.shares)

    @cached_property
    def adapted(self) -> Adapted:
        adapted = self.specialist.adapt(self._rounds)
        return replace(adapted, model=self._filling(adapted.model, self.gaps.in_target))

    @property
    def adapted_rows(self) -> Array:
        """The positions of the target rows that `adapted` was fitted on: the landmarks, less outliers."""
        return self._problem[1]

    @cached_property
    def is_wide(self) -> bool:
        rows = self.landmarks.source.rows
        return not is_sparse(rows) and rows.shape[1] * len(self.training.classes) > _WIDE

    @cached_property
    def finds_shift(self) -> bool:
        return self.specialist.finds_shift()

    @cached_property
    def unadapted(self) -> Unadapted:
        return self._unadapted[0]

    @cached_property
    def _unadapted(self) -> tuple[Unadapted, Array]:
        """How a model fares without adapting, and its labels for `adapted_rows` or all the landmarks."""
        if self.is_wide:
            discriminant = self.specialist.discriminant
            y, held_out = to_numpy(discriminant.problem.y), to_numpy(discriminant.held_out)
            fitted, target = (to_numpy(scores) for scores in discriminant.unadapted())
            linear = to_numpy(discriminant.held_out_by_means())
            evidence = Unadapted.of(y, held_out.argmax(axis=1), (held_out, target), (linear, fitted))
            return evidence, target.argmax(axis=1)
        ensemble, plain = self._ensemble(self.settings.budget), self._plain_on_landmarks
        # Harm shows in the members that do best on the source. Others may doubt everywhere alike.
        best, members = ensemble.for_source(), ensemble.probabilities(self._target_as_source)
        linear = ensemble.linear_held_out, ensemble.in_sample
        doubted = best.held_out, np.tensordot(best.weights, members, 1)
        evidence = Unadapted.of(plain.y, plain.held_out.argmax(axis=1), doubted, linear)
        return evidence, np.tensordot(plain.weights, members, 1).argmax(axis=1)

    @cached_property
    def boundaries(self) -> Boundaries:
        problem = self.specialist.discriminant.problem.distinct()
        return Boundaries.of(to_numpy(problem.source), to_numpy(problem.y), problem.n_classes)

    @cached_property
    def trial(self) -> Trial:
        adapted, labels = self.adapted, self._unadapted[1]
        if len(labels) > len(adapted.labels):
            labels = labels[np.isin(self.landmarks.target.positions, self.adapted_rows)]
        return Trial.of(labels, adapted.labels, adapted.neighborhoods)

    def measured(self) -> dict[str, float]:
        """Return the numbers that the decision asked for."""
        asked = (vars(self).get(name) for name in ("unadapted", "boundaries", "trial", "displacement"))
        return {name: value for evidence in asked if evidence for name, value in asdict(evidence).items()}

    @cached_property
    def displacement(self) -> Displacement:
        source = self._examples(self.settings.budget)
        columns, steps = reading_columns(source), source.standardiser()[:2]
        if not len(columns):
            return Displacement(1.0, 1.0, 0.0)
        moves = recalibration(source, self._target_as_own, None)
        rows, before, after = (
            dense(
                apply_steps((*front, *steps), X[evenly_spaced(X.shape[0], _COMPARED_ROWS)], TARGET)[
                    :, columns
                ]
            )
            for front, X in (((), double(source.X)), ((), self._target_as_own), (moves, self._target_as_own))
        )
        return Displacement(overlap(rows, before), overlap(rows, after), gap_anomaly(rows, before))

    def plain(self) -> tuple[Model, str]:
        """Return the plain model, and what it is in words."""
        return self._plain(self.gaps.in_source)

    def recalibrated(self, shares: Array | None) -> tuple[Model, str]:
        """Return the plain model on target columns that were moved to the source's means and spreads."""
        return self._plain(self._recalibration(shares))

    def partner(self) -> Partner:
        """Return a plain model on recalibrated columns, whose errors should differ from self-training's."""
        settings, front = self.settings, self._recalibration(to_numpy(self.specialist.gap.shares))
        if settings.classifier is None:
            member = self._ensemble(settings.budget).partner()
            return Partner(
                self._filling(member.model, front), member.description, member.error, len(member.y)
            )
        examples = self._examples(settings.budget)
        error = held_out_error(settings.classifier, examples, settings.scale, settings.seed)
        return Partner(*self._plain(front), error, len(examples.checked))

    def _recalibration(self, shares: Array | None) -> tuple[Step, ...]:
        moves = recalibration(self._examples(self.settings.budget), self._target_as_own, shares)
        return (*self.gaps.in_target, *moves)

    def _plain(self, front: tuple[Step, ...]) -> tuple[Model, str]:
        settings, count = self.settings, self._plain_rows
        if settings.classifier is not None:
            model = fit_own(settings.classifier, self._examples(count), settings.scale, settings.seed)
            return self._filling(model, front), f"your {type(settings.classifier).__name__}"
        if front is self.gaps.in_source and count == settings.budget:
            plain = self._plain_on_landmarks
        else:
            plain = self._ensemble(count).for_target(apply_steps(front, self.target_rows, TARGET))
        return self._filling(plain.model, front), plain.description

    @cached_property
    def _target_as_own(self) -> Array:
        return apply_steps(self.gaps.in_target, self.target_rows, TARGET)

    @cached_property
    def _problem(self) -> Any:
        return self.landmarks.problem(self.settings.scale is not None, self.settings.device)

    @cached_property
    def _target_as_source(self) -> Array:
        return apply_steps(self.gaps.in_source, self.target_rows, TARGET)

    def _ensemble(self, count: int | None) -> Ensemble:
        if count not in self._ensembles:
            self._ensembles[count] = Ensemble(
                self._examples(count), np.random.default_rng(self.settings.seed)
            )
        return self._ensembles[count]

    @cached_property
    def _plain_on_landmarks(self) -> PlainModel:
        return self._ensemble(self.settings.budget).for_target(self._target_as_source)

    @cached_property
    def _plain_rows(self) -> int | None:
        """How many source rows the final plain model learns from: trees gain from all that there are."""
        rows, budget = self.landmarks.source.rows, self.settings.budget
        if budget is None or rows.shape[0] == len(self.training.y):
            return budget
        values = max(rows.nnz / rows.shape[0], 1) if is_sparse(rows) else rows.shape[1]
        limit = min(_MOST_VALUES, _MOST_WORK / trees_a_round(len(self.training.classes)))
        return max(int(limit / values), budget)

    def _examples(self, count: int | None) -> Examples:
        """Return that many source rows, and the target rows whose label was given."""
        landmarks, encoder = self.landmarks, self.training.source.encoder
        source = landmarks.source if count == self.settings.budget else landmarks.source_sample(count)
        given = landmarks.known[landmarks.target.positions]
        rows = to_numpy(source.rows)
        if (given >= 0).any():
            rows = stack_rows([rows, self._target_as_source[given >= 0]])
        X = stack_on("cpu", rows)
        y = np.concatenate([self.training.y[source.positions], given[given >= 0]])
        weights = np.where(np.arange(len(y)) < len(source.positions), 1.0, KNOWN_WEIGHT)
        kinds = (len(encoder.numeric), tuple(encoder.category_columns)) if encoder else (X.shape[1], ())
        others = self._target_as_source[given < 0 if self.training.target else slice(0)]
        return Examples(X, y, weights, copy_groups(X, others), self.training.classes, *kinds)

    def _filling(self, model: Model, for_target: tuple[Step, ...]) -> Model:
        """Return the model with the gaps filled first, and with the steps that only target rows take."""
        if not for_target:
            return model
        layout, *steps = model.steps
        return Model((layout, ByDomain(self.gaps.in_source, for_target), *steps), model.rule)
