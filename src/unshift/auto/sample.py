"""The rows that a fit to one target works on, in the forms that its candidates need."""

from functools import cached_property

import numpy as np

from unshift.auto.plain.examples import Examples, copy_groups, replicate_groups
from unshift.auto.plain.trees import tree_width, trees_a_round
from unshift.auto.self_training import KNOWN_WEIGHT
from unshift.auto.tables import Gaps
from unshift.core.backend import Array, double, is_sparse, stack_rows, to_numpy
from unshift.core.outliers import gross_values
from unshift.estimator.training import Landmarks, Training, stack_on
from unshift.model.predictors import Model
from unshift.model.steps import TARGET, ByDomain, Step, apply_steps

# The plain learner's rows are limited by memory, in values, and by time, in values times trees a round.
_MOST_VALUES, _MOST_WORK = 60_000_000, 300_000_000


class TaskSample:
    def __init__(self, training: Training, budget: int | None, seed: int) -> None:
        self.gaps, self.training = Gaps.repairing(training)
        self.landmarks = Landmarks.of(self.training, budget, np.random.default_rng(seed))

    @cached_property
    def target(self) -> Array:
        """The target's landmarks on the host, with their gaps."""
        sample, rows = self.landmarks.target, self.training.target or self.training.source
        return double(to_numpy(sample.rows if rows.repair is None else rows.with_gaps(sample.positions)))

    def target_after(self, steps: tuple[Step, ...]) -> Array:
        return apply_steps(steps, self.target, TARGET)

    @cached_property
    def given(self) -> Array:
        """The class that the user gave to each of the target's landmarks, or -1."""
        return self.landmarks.known[self.landmarks.target.positions]

    @cached_property
    def most_examples(self) -> int | None:
        """How many source rows the final plain model learns from: trees gain from all that there are."""
        rows, budget, n_classes = (
            self.landmarks.source.rows,
            self.landmarks.budget,
            len(self.training.classes),
        )
        if budget is None or rows.shape[0] == len(self.training.y):
            return budget
        stored = rows.nnz / rows.shape[0] if is_sparse(rows) else rows.shape[1]
        values = max(stored, tree_width(self.landmark_examples), 1)
        return max(int(min(_MOST_VALUES, _MOST_WORK / trees_a_round(n_classes)) / values), budget)

    @cached_property
    def landmark_examples(self) -> Examples:
        return self.examples(self.landmarks.budget)

    def examples(self, count: int | None) -> Examples:
        """Return that many source rows, and the target rows whose label was given."""
        training, landmarks, encoder = self.training, self.landmarks, self.training.source.encoder
        source = landmarks.source if count == landmarks.budget else landmarks.source_sample(count)
        target = self.target_after(self.gaps.in_source)
        # A quantity's given labels are kept out, to correct the fit and measure its errors.
        is_given = (self.given >= 0) & (self.given < len(training.classes)) & (training.values is None)
        rows = to_numpy(source.rows)
        X = stack_on("cpu", stack_rows([rows, target[is_given]]) if is_given.any() else rows)
        y = np.concatenate([training.y[source.positions], self.given[is_given]])
        weights = np.where(np.arange(len(y)) < len(source.positions), 1.0, KNOWN_WEIGHT)
        n_numeric, categories = (
            (len(encoder.numeric), tuple(encoder.category_columns)) if encoder else (X.shape[1], ())
        )
        groups = copy_groups(X, target[~is_given if training.target else slice(0)])
        values = None if training.values is None else training.values[source.positions]
        groups = groups if values is None else replicate_groups(groups, values)
        examples = Examples(X, y, weights, groups, training.classes, n_numeric, categories, values)
        return (
            examples.at(np.flatnonzero(~np.isin(examples.labels, self.gross_labels)))
            if len(self.gross_labels)
            else examples
        )

    @cached_property
    def gross_labels(self) -> Array:
        """The source's values of a quantity that look mistyped, and so are not learnt from."""
        values = self.training.values
        return np.zeros(0) if values is None else values[gross_values(values)]

    def completed(self, model: Model, for_target: tuple[Step, ...]) -> Model:
        """Return the model with the gaps filled first, and with the steps that only target rows take."""
        if not for_target:
            return model
        layout, *steps = model.steps
        return Model((layout, ByDomain(self.gaps.in_source, for_target), *steps), model.rule)
