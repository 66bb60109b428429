"""Reference models, which are fitted afresh to samples of both domains to check the target's labels.

Their mean is a probability for each row and class. Any model's accuracy is estimated as the mean
probability of its labels, so its own confidence plays no part.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unshift.auto.candidates import Candidates, Represented, Settings
from unshift.auto.decision import Bars
from unshift.auto.fitting import verdict_on
from unshift.auto.specialist import FEW_CLASSES
from unshift.auto.survey import Survey
from unshift.auto.unknown import new_class_detector
from unshift.core.backend import Array, double, one_hot
from unshift.core.discriminant import discriminant
from unshift.core.neighbors import nearest, nearest_others
from unshift.core.rows import to_shares, unit_rows
from unshift.diagnostics.samples import SAMPLE_ROWS
from unshift.estimator.rounds import Rounds
from unshift.estimator.rows import Rows
from unshift.estimator.training import Training
from unshift.model.predictors import Predictor
from unshift.model.steps import TARGET

# More voters are less noisy, but reach further into other classes.
_VOTERS = 3


@dataclass(frozen=True)
class ReferencePredictions:
    """Class probabilities of the same target rows: the models' mean, and with and without adapting.

    `plain` is the source-only model's, and `rival` is the same model's on recalibrated columns. They differ
    only where nothing tells which of the two is right. `newness` is the chance that a row is of a new class,
    and `strangeness` marks other rows that may be.
    """

    consensus: Array
    plain: Array
    adapted: Array
    rival: Array
    newness: Array
    strangeness: Array

    def at(self, rows: Array) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def support(self, labels: Array, probabilities: Array | None = None) -> Array:
        """Return the chance that each label is right. A label past the source's classes means "new"."""
        probabilities = self.consensus if probabilities is None else probabilities
        chances = np.column_stack([probabilities * (1 - self.newness[:, None]), self.newness])
        return chances[np.arange(len(labels)), labels]

    def accuracy(self, labels: Array, probabilities: Array | None = None) -> float:
        return float(self.support(labels, probabilities).mean().clip(0, 1))

    @property
    def disagreement(self) -> float:
        """The share of rows whose label depends on whether one adapts."""
        return float(np.mean(self.plain.argmax(axis=1) != self.adapted.argmax(axis=1)))

    @property
    def shares_in_doubt(self) -> float:
        """The share of rows that changes class if the gap between the domains is an offset."""
        return float(abs((self.plain - self.rival).mean(axis=0)).sum() / 2)


class ReferenceModels:
    """The reference models of a task whose target fits in the budget. Each of several targets has its own."""

    def __init__(self, training: Training, seed: int) -> None:
        ids, settings = training.target_ids, Settings("auto", None, None, "auto", None, SAMPLE_ROWS, seed)
        self._each = [Candidates(training.for_target(i), settings, Rounds("", False)) for i in np.unique(ids)]
        order = np.argsort(np.argsort(ids, kind="stable"))
        parts = zip(*map(_reference_predictions, self._each), strict=True)
        self.predictions = ReferencePredictions(*(np.concatenate(values)[order] for values in parts))

    def plain_labels(self, rows: Rows) -> Array:
        return self._each[0].plain()[0].class_indices(double(rows.matrix), TARGET)


def _reference_predictions(candidates: Candidates) -> tuple[Array, ...]:
    """Return the fields of `ReferencePredictions` for one target."""
    sample, survey = candidates.sample, Survey(candidates)
    order = np.argsort(sample.landmarks.target.positions)

    def probabilities(model: Predictor) -> Array:
        return model.probabilities(sample.target, TARGET)

    plain, verdict = probabilities(candidates.plain()[0]), verdict_on(sample, survey, "auto")
    has_too_few_rows = verdict.action == "plain" and verdict.shift == "unclear"
    new = (np.zeros(len(plain)),) * 2 if has_too_few_rows else new_class_detector(candidates)[1:]
    if has_too_few_rows or (verdict.action == "plain" and not survey.finds_shift):
        return tuple(values[order] for values in (plain, plain, plain, plain, *new))

    rival = plain
    # With more classes, many class means move together, which other shares cannot imitate.
    if verdict.shift != "measurement" or plain.shape[1] <= FEW_CLASSES or verdict.action == "recalibrate":
        rival = probabilities(candidates.recalibrated(None)[0])
    adapted, found = probabilities(candidates.adapted.model), candidates.represented
    plain_error = candidates.ensemble(sample.most_examples).for_source().error
    moved = replace(found, target=found.target - (verdict.action != "plain") * found.offset)
    if verdict.action == "self-train":
        votes, on_source = _votes(moved, adapted)
        # Single rows are noisy judges. The source shows by how much they understate a model's accuracy.
        chance, best = 1 / plain.shape[1], 1 - min(plain_error, candidates.adapted.source_error)
        votes = chance + (votes - chance) * (best - chance) / max(
            on_source - chance, (best - chance) / 2, 1e-9
        )
        each = [max(adapted, plain, key=lambda scores: scores.max(axis=1).mean()), votes]
    else:
        chosen = plain if verdict.action == "plain" else rival
        each = [chosen, adapted, _votes(moved, chosen)[0]]
        # A linear view of the rows is no judge of classes that only trees can separate.
        if Bars().is_far_less(plain_error, candidates.adapted.source_error):
            each, adapted = [chosen], chosen
    return tuple(values[order] for values in (np.mean(each, axis=0), plain, adapted, rival, *new))


def _votes(found: Represented, probabilities: Array) -> tuple[Array, float]:
    """Return the votes of each target row's nearest source rows, and how far such votes back source labels.

    The metric learns from the target's likely labels too, and so plays down what differs between the
    domains. Each half of the target is judged by what the other half taught.
    """
    labels, n_classes = probabilities.argmax(axis=1), probabilities.shape[1]
    votes, on_source = np.empty(probabilities.shape), 0.0
    for half in (0, 1):
        held = np.arange(len(labels)) % 2 == half
        rows, y = (
            np.concatenate([found.source, found.target[~held]]),
            np.concatenate([found.y, labels[~held]]),
        )
        whiten = discriminant(rows, y, n_classes)[0]
        queries, source = (
            unit_rows(Z @ whiten) if found.by_angle else Z @ whiten
            for Z in (found.target[held], found.source)
        )
        voters = found.y[nearest(queries, source, _VOTERS)[1]]
        # A class of one or two rows could never have all the votes.
        most = np.bincount(found.y, minlength=n_classes).clip(1, _VOTERS)
        votes[held] = to_shares(sum(one_hot(column, n_classes, float) for column in voters.T) / most)
        on_source += float(np.mean(found.y[nearest_others(source, _VOTERS)[1]] == found.y[:, None])) / 2
    return votes, on_source
