"""The models that the default chooses between for one target. Each is fitted once, when it is called for."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, TypeVar

import joblib
import numpy as np

from unshift.auto.examples import Examples
from unshift.auto.metric import Metric
from unshift.auto.recalibration import (
    are_controls,
    backing,
    offset_of_controls,
    reading_columns,
    recalibration,
)
from unshift.auto.related import Related
from unshift.auto.self_training import SelfTrained, represent, self_train
from unshift.auto.source_only import SourceOnly
from unshift.auto.trees import tree_width, trees_a_round
from unshift.core.backend import Array, dense, double, is_sparse, to_numpy
from unshift.core.outliers import gross_values
from unshift.encoding.missing import HideValues, with_fills
from unshift.estimator.problem import Problem
from unshift.estimator.training import Training
from unshift.model.predictors import Model, beside, on_host
from unshift.model.rules import Rule
from unshift.model.steps import TARGET, ByDomain, FillGaps, Recentre, Step, Steps, apply_steps

Result = TypeVar("Result")

# Past this many columns times classes, the source-only model takes longer than adapting does, so it is
# fitted only where it is part of the answer.
_WIDE = 4096
# The source-only model's rows are limited by memory, in values, and by time, in values times trees a round.
_MOST_VALUES, _MOST_WORK = 60_000_000, 300_000_000
# With fewer, a source's means are too noisy to call it the nearest.
_FEWEST_SOURCE_ROWS = 30


@dataclass(frozen=True)
class Settings:
    """What the user chose. `shares` are the target's class shares, in the order of the classes.

    `budget` is the number of landmarks a domain, and `most_rows` a further limit on the source-only model.
    `kept` holds what has been fitted and measured, by the rows that it came from, so that other targets and
    the diagnosis find it again.
    """

    budget: int | None
    seed: int
    _: KW_ONLY
    shift: str = "auto"
    learner: Any = None
    shares: Array | None = None
    scale: str | None = "auto"
    device: Any = None
    finds_unknown: bool = False
    verbose: bool = False
    most_rows: int | None = None
    kept: dict[Any, Any] = field(default_factory=dict)


def once(step: Callable[["Candidates"], Result]) -> Callable[["Candidates"], Result]:
    """Keep the result of a step, which must depend on nothing but the candidates' rows and class shares."""

    @wraps(step)
    def remembered(candidates: "Candidates") -> Result:
        return candidates.keep((step.__name__, candidates.digest), lambda: step(candidates))

    return remembered


class Candidates:
    """A task's `landmarks`, and the models that can be fitted to it.

    `target` has the target's landmarks on the host, with their missing values. A source-only model fills
    those by `source_fill`, as in training. One that moves the target onto the source uses `target_fill`.
    The landmarks are one row of each specimen in `sample`, and `related` says which those are.
    """

    def __init__(self, training: Training, settings: Settings, may_have_controls: bool = True) -> None:
        source, target = with_fills(training.source, training.target)
        self.settings, self._rng = settings, np.random.default_rng(settings.seed)
        self.n_target = len(target)
        training = replace(training, source=source, target=target).with_keys(self._rng)
        training = training.sample_target(settings.budget)
        self.sample = sample = training.sample_source(settings.budget)
        rows = (sample.source_keys, sample.y, sample.values, sample.target_keys)
        rows_key = _digest(*rows, sample.source_groups, sample.target_groups)
        self.related = related = self.keep(("related", rows_key), lambda: Related.of(sample))
        in_source, in_target = related.standing(sample)
        together = related.held_together(sample)
        self.training = training.thinned(None, in_target)
        self.landmarks = landmarks = replace(sample, source_groups=related.for_landmarks(sample)).thinned(
            in_source, in_target
        )
        self.target, self.given = double(to_numpy(landmarks.target.matrix)), landmarks.known
        self.controls: Array | None = None
        if (
            may_have_controls
            and not training.is_quantity
            and are_controls(self.given, to_numpy(landmarks.target.filled), training.y)
        ):
            # Learnt from, they would teach that the target's offset means their class.
            self.controls = np.flatnonzero(self.given >= 0)
            self.training, self.landmarks = (
                replace(own, known=np.full_like(own.known, -1)) for own in (self.training, landmarks)
            )
        hiding = source.fill if isinstance(source.fill, HideValues) else None
        self.hidden = hiding.names if hiding else ()
        self.source_fill: tuple[Step, ...] = (FillGaps(hiding.missing_row),) if hiding else ()
        self.target_fill: tuple[Step, ...] = (target.fill,) if hiding and target.fill else ()
        values = np.zeros(0) if training.values is None else training.values
        self.mistyped = values[gross_values(values)] if len(values) else values  # and so not learnt from

        is_learnt = (self.landmarks.known >= 0) & (not training.is_quantity)
        labelled = (landmarks.source_keys, landmarks.y, landmarks.values, len(training.y), together)
        self._source_digest = _digest(*labelled, landmarks.target_keys[is_learnt], self.given[is_learnt])
        self.digest = _digest(
            self._source_digest, landmarks.source_ids, landmarks.target_keys, self.given, settings.shares
        )

    def keep(self, key: Any, compute: Callable[[], Result]) -> Result:
        if key not in self.settings.kept:
            self.settings.kept[key] = compute()
        return self.settings.kept[key]

    def target_after(self, steps: Steps) -> Array:
        return apply_steps(steps, self.target, TARGET)

    @cached_property
    def examples(self) -> Examples:
        """The labelled landmarks."""
        return self._examples(self.landmarks)

    @property
    def n_unrelated(self) -> int:
        """The source's number of rows, where those of one class in one specimen or group count as one."""
        groups, y = self.landmarks.source_groups, self.landmarks.y
        return len(self.training.y if groups is None else np.unique(groups * len(self.training.classes) + y))

    @property
    def is_wide(self) -> bool:
        rows = self.landmarks.source.matrix
        return not is_sparse(rows) and rows.shape[1] * len(self.training.classes) > _WIDE

    def fit_on_landmarks(self, learner: Any = None) -> SourceOnly:
        """Return the source-only model of the landmarks, with its outputs for held-out rows."""
        return self._fit_source_only(self.settings.budget, learner, validate=True, thinned=True)

    def fit_source_only(self) -> SourceOnly:
        """Return the source-only model of as many rows as it can afford: trees gain from them all."""
        learner, is_quantity = self.settings.learner, self.training.is_quantity
        key = ("source-only", self._source_digest, learner is None)
        # Without related rows, the landmarks' fit may serve.
        thinned = self.related.source is None and self.sample.source_groups is None
        return self.keep(
            key, lambda: self._fit_source_only(self._affordable_rows(), learner, is_quantity, thinned)
        )

    def source_only_after(self, for_target: tuple[Step, ...]) -> tuple[Model, str]:
        """Return the source-only model for target rows that first take these steps, and its description."""
        fitted = self.fit_source_only()
        weights = fitted.weights(self.target_after(for_target))
        return self.model(fitted.steps, fitted.mixture(weights), for_target), fitted.description(weights)

    def recalibration(self, shares: Array | None = None) -> tuple[Step, ...]:
        """Return the steps that give the target's columns the source's means and spreads, at these shares."""
        moves = recalibration(self.nearest_source(), self.target_after(self.target_fill), shares)
        return self.with_controls((*self.target_fill, *moves))

    def with_controls(self, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        """Return those steps, and after them the removal of any offset that controls still show."""
        if (rows := self.controls) is None:
            return steps
        as_given, moved = self.target_after(self.target_fill), self.target_after(steps)
        found, left = (
            offset_of_controls(self.examples, X[rows], self.given[rows]) for X in (as_given, moved)
        )
        return *steps, Recentre(backing(found, self.examples, as_given) * left)

    @once
    def fit_metric(self) -> tuple[Metric, list[dict[str, str]]]:
        problem, _, scale, is_mixed = self._for_self_training
        return represent(problem, scale, is_mixed)

    @once
    def self_train(self) -> SelfTrained:
        """Its `target_rows` mark the landmarks that it was fitted on: all but gross outliers."""
        (problem, rows, scale, is_mixed), (metric, choices) = self._for_self_training, self.fit_metric()
        fit = self_train(problem, metric, scale, is_mixed, self.settings.shares, self.settings.verbose)
        assert isinstance(fit.model, Model)
        model = self.model(fit.model.steps, fit.model.rule, self.target_fill)
        return replace(fit, model=model, target_rows=rows, choices=(*choices, *fit.choices))

    def on_metric_axes(self) -> tuple[Steps, Array, Array, Array]:
        """Return the steps there for target rows, the distinct source rows, their classes, and the offset."""
        metric = self.fit_metric()[0]
        problem, offset = metric.problem.distinct(), metric.mean_gap(self.settings.shares).offset
        layout, *steps = on_host(problem.steps)
        source, y, offset = on_host((problem.source, problem.y, offset))
        return (layout, *self.target_fill, *steps), source, y, offset

    def model(self, steps: Steps, rule: Rule, for_target: tuple[Step, ...]) -> Model:
        """Return the model in which source rows are first filled, and target rows take `for_target`."""
        layout, *rest = steps
        return Model((layout, ByDomain(self.source_fill, for_target), *rest) if for_target else steps, rule)

    def nearest_source(self) -> Examples:
        """Return the rows to compare the target with. For a quantity, those of the nearest source."""
        examples, values = self.examples, self.landmarks.values
        if values is None:
            return examples
        ids = self.landmarks.source_ids[~np.isin(values, self.mistyped)]
        sources, counts = np.unique(ids, return_counts=True)
        if len(sources := sources[counts >= _FEWEST_SOURCE_ROWS]) < 2:
            return examples
        columns = reading_columns(examples)
        rows, target = (dense(X[:, columns]) for X in (examples.X, self.target_after(self.target_fill)))
        gaps = [
            (rows[ids == i].mean(axis=0) - target.mean(axis=0)) / (rows.std(axis=0) + 1e-300) for i in sources
        ]
        return examples.at(np.flatnonzero(ids == sources[np.linalg.norm(gaps, axis=1).argmin()]))

    def _examples(self, sample: Training, specimens: Array | None = None) -> Examples:
        examples = Examples.of(sample, self.target_after(self.source_fill), specimens)
        return examples.at(np.flatnonzero(~np.isin(examples.labels, self.mistyped)))

    def _with_related_rows(self, count: int | None) -> Examples:
        sample = self.training.sample_source(count)
        related = self.related.in_larger(sample)
        sample = replace(sample, source_groups=related.held_together(sample))
        return self._examples(sample, related.source.numbers if related.source else None)

    def _fit_source_only(self, count: int | None, learner: Any, validate: bool, thinned: bool) -> SourceOnly:
        settings = self.settings

        def fit() -> SourceOnly:
            examples = (
                self.examples if thinned and count == settings.budget else self._with_related_rows(count)
            )
            if learner is None:
                return SourceOnly.fit(examples, settings.seed)
            return SourceOnly.own(learner, examples, settings.scale, settings.seed, validate)

        return self.keep(("ensemble", self._source_digest, count, thinned), fit) if learner is None else fit()

    def _affordable_rows(self) -> int | None:
        rows, budget, most = self.sample.source.filled, self.settings.budget, self.settings.most_rows
        if budget is None or rows.shape[0] == len(self.training.y):
            return budget
        values = max(
            rows.nnz / rows.shape[0] if is_sparse(rows) else rows.shape[1], tree_width(self.examples), 1
        )
        count = int(min(_MOST_VALUES, _MOST_WORK / trees_a_round(len(self.training.classes))) / values)
        return max(min(count, most or count), budget)

    @cached_property
    def _for_self_training(self) -> tuple[Problem, Array, str | None, bool]:
        """The landmarks on the device, which target rows they have, their `scale`, and if they are mixed."""
        settings, encoder = self.settings, self.training.source.encoder
        problem, rows = self.landmarks.problem(
            self._rng, settings.budget is None, settings.scale is not None, settings.device
        )
        if not (encoder and 0 < len(encoder.texts) < len(encoder.used)):
            return problem, rows, settings.scale, False
        # Scaled term by term, a text would outweigh all the other columns. This way it counts as one.
        steps = beside(self.examples.standardiser(text_length=1.0)[:-1], problem.X)
        return problem.mapped(*steps), rows, None, True


def groups_of_targets(training: Training, targets: list[tuple[Array, Candidates]]) -> Array:
    """Return the group of each target row: as given, or else its specimen. `targets` have their rows."""
    if training.target_groups is not None:
        return training.target_groups
    numbers = np.zeros(len(training.target), int)
    for rows, own in targets:
        numbers[rows] = numbers.max() + 1 + own.related.of_whole_target(own.sample, len(rows))
    return numbers


def _digest(*parts: Any) -> str:
    return str(joblib.hash(parts))
