"""The estimate of accuracy, with an interval that holds the truth four times in five.

The default's candidates serve as reference models. Their mean is a probability for each row and class. Any
model's accuracy is estimated as the mean probability of its labels, so its own confidence plays no part.
`benchmarks/accuracy_estimate.py` measures the estimate, and its width with each family of data left out.
"""

from dataclasses import dataclass
from math import ceil, floor
from typing import Any, Self

import numpy as np
from scipy.special import xlog1py, xlogy
from scipy.stats import norm, t

from unshift.auto.candidates import Candidates, Settings
from unshift.auto.decision import FEWEST_ROWS, decide, distinct_rows
from unshift.auto.estimators import reference_settings
from unshift.auto.evidence import domains_differ, try_self_training
from unshift.auto.fit import answer
from unshift.auto.self_training import FEW_CLASSES
from unshift.auto.unknown import find_new_classes
from unshift.core.backend import Array, one_hot, single
from unshift.core.discriminant import discriminant
from unshift.core.neighbors import nearest
from unshift.core.rows import to_shares, unit_rows
from unshift.core.sampling import evenly_spaced, held_out_rows, other_rows
from unshift.diagnostics.inspected_model import SAMPLE_ROWS
from unshift.estimator.parameters import draw_seed
from unshift.estimator.training import Training
from unshift.model.steps import TARGET, apply_steps

COVERAGE = 0.8
# The interval's half-width, in standard deviations of one row's outcome: always, and for each unit of
# disagreement between adapting and not adapting.
WIDTHS = (0.2, 0.3)
# From this share of rows on, it matters whether the gap is an offset.
SHARES_IN_DOUBT = 0.1
# A decision that is not sure is a close call if the labels of this share of rows depend on it.
CLOSE_CALL = 0.15
# The target's number of classes over the source's: where the interval is widest, and where usual.
_FEW_CLASSES_FOUND = (0.35, 0.75)
# The estimate is now and then far off. With such heavy tails, a few labels can overrule it.
_DEGREES_OF_FREEDOM = 3
_GRID = np.linspace(0.0005, 0.9995, 1000)
# More voters are less noisy, but reach further into other classes.
_VOTERS = 3
# A source-only model that has to be fitted for a diagnosis learns from about this many values.
_SOURCE_VALUES, _SOURCE_ROWS = 4_000_000, (2000, 10_000)


@dataclass(frozen=True)
class References:
    """Class probabilities of the target's `rows`: the models' mean, and with and without adapting.

    `rival` is the source-only model's on recalibrated columns. It differs from `source_only` only where
    nothing tells which of the two is right. `newness` is the chance that a row is of a new class, and
    `strangeness` marks other rows that may be. `is_disputed` marks those whose label depends on a close call.
    `narrowness` is how far a row's target seems to lack most classes, which hides its offset from all models.
    """

    rows: Array
    consensus: Array
    source_only: Array
    adapted: Array
    rival: Array
    is_disputed: Array
    narrowness: Array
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
        return float(np.mean(self.source_only.argmax(axis=1) != self.adapted.argmax(axis=1)))

    @property
    def shares_in_doubt(self) -> float:
        """The share of rows that changes class if the gap between the domains is an offset."""
        return float(abs((self.source_only - self.rival).mean(axis=0)).sum() / 2)


@dataclass(frozen=True)
class Estimate:
    accuracy: float
    low: float
    high: float

    @classmethod
    def of(cls, reference: References, labels: Array, n_source: int) -> Self:
        """Estimate the accuracy of `labels`, which are class indices for the rows of `reference`."""
        accuracy = reference.accuracy(labels)
        # Even a perfect score on few rows leaves doubt.
        n_rows = min(len(labels), n_source)
        shrunk = (accuracy * n_rows + 1) / (n_rows + 2)
        by_chance = norm.ppf((1 + COVERAGE) / 2) / n_rows**0.5
        half = (shrunk * (1 - shrunk)) ** 0.5 * np.hypot(
            WIDTHS[0] + WIDTHS[1] * reference.disagreement, by_chance
        )
        doubted = reference.strangeness * (labels < reference.consensus.shape[1])
        ends = [accuracy - half, accuracy + half, accuracy * (1 - doubted.mean())]
        narrowness = reference.narrowness.mean()
        ends += [accuracy * (1 - narrowness), accuracy + (1 - accuracy) * narrowness]
        sides = [reference.source_only, reference.rival, reference.adapted]
        if not reference.is_disputed.any():
            sides = sides[:2] if reference.shares_in_doubt >= SHARES_IN_DOUBT else []
        for own in (reference.accuracy(labels, side) for side in sides):
            # Each reading has the error of any estimate, but for half its usual size: it may not apply.
            ends += [
                own + sign * np.hypot(WIDTHS[0] / 2, by_chance) * (own * (1 - own)) ** 0.5 for sign in (-1, 1)
            ]
        return cls(accuracy, max(float(min(ends)), 0.0), min(float(max(ends)), 1.0))

    def given(self, n_right: float, n_scored: float, n_rows: float = np.inf) -> Self:
        """Update by Bayes' rule with the score on some of the `n_rows` rows."""
        if not n_scored:
            return self
        tails = np.array([1 - COVERAGE, 1 + COVERAGE]) / 2
        scale = max(self.high - self.low, 0.02) / 2 / t.ppf(tails[1], _DEGREES_OF_FREEDOM)
        logs = t.logpdf(_GRID, _DEGREES_OF_FREEDOM, self.accuracy, scale)
        logs += xlogy(n_right, _GRID) + xlog1py(n_scored - n_right, -_GRID)
        weights = np.exp(logs - logs.max())
        weights /= weights.sum()
        rest = np.array([weights @ _GRID, *np.interp(tails, weights.cumsum(), _GRID)])
        scored = n_scored / n_rows
        accuracy, low, high = (scored * n_right / n_scored + (1 - scored) * rest).tolist()
        # Outwards to whole points, so that a perfect score can lie inside.
        return type(self)(
            accuracy, floor(100 * min(low, accuracy)) / 100, ceil(100 * max(high, accuracy)) / 100
        )


def reference_candidates(model: Any, training: Training, seed: int) -> list[tuple[Array, Candidates]]:
    """Return each target's rows and candidates. What the default has fitted to these rows is reused."""
    most_rows = int(np.clip(_SOURCE_VALUES // training.source.width, *_SOURCE_ROWS))
    settings = reference_settings(model, Settings(SAMPLE_ROWS, draw_seed(seed), most_rows=most_rows))
    masks = [training.target_ids == i for i in np.unique(training.target_ids)]
    return [(np.flatnonzero(own), Candidates(training.with_target_rows(own), settings)) for own in masks]


def references(targets: list[tuple[Array, Candidates]]) -> References:
    """Return the references for a sample of the rows whose label was not given, from all targets alike."""
    parts, total = [], sum(len(rows) for rows, _ in targets)
    for rows, candidates in targets:
        is_given, count = candidates.given >= 0, ceil(SAMPLE_ROWS * len(rows) / total)
        if len(judged := _some(np.flatnonzero(~is_given), count)):
            among = np.union1d(judged, _some(np.flatnonzero(is_given), count))
            found = References(rows[candidates.landmarks.target.origin[among]], *_opinions(candidates, among))
            parts.append(vars(found.at(~is_given[among])).values())
    return References(*map(np.concatenate, zip(*parts, strict=True)))


def _some(rows: Array, count: int) -> Array:
    return rows[evenly_spaced(len(rows), count)]


def _opinions(candidates: Candidates, among: Array) -> tuple[Array, ...]:
    """Return the other fields of `References`, for those of one target's landmarks."""
    target, decision, nowhere = candidates.target[among], decide(candidates)[0], np.zeros(len(among), bool)
    source_only = candidates.source_only_after(candidates.source_fill)[0].outputs(target, TARGET)
    if distinct_rows(candidates) < FEWEST_ROWS:
        return *[source_only] * 4, nowhere, *np.zeros((3, len(among)))
    new, action = find_new_classes(candidates, candidates.given[among], among)[1:], decision.action
    rival, n_classes = source_only, source_only.shape[1]
    # With more classes, many class means move together, which other shares cannot imitate.
    is_pinned = decision.shift == "none" or decision.action == "controls"
    if not is_pinned and (not decision.is_sure or n_classes <= FEW_CLASSES):
        rival = candidates.source_only_after(candidates.recalibration())[0].outputs(target, TARGET)

    def disputed_by(other: Array) -> Array:
        differs = other.argmax(axis=1) != source_only.argmax(axis=1)
        return differs & (not decision.is_sure and differs.mean() >= CLOSE_CALL)

    if not (decision.adapts or domains_differ(candidates)):
        # Where classes overlap, an offset between their means passes for other class shares.
        return *[source_only] * 3, rival, disputed_by(rival), np.zeros(len(among)), *new

    self_trained, fitted = candidates.self_train(), candidates.fit_source_only()
    adapted, error = self_trained.model.outputs(target, TARGET), fitted.error_rate(fitted.weights())
    (steps, source, y, offset), by_angle = (
        candidates.on_metric_axes(),
        not candidates.fit_metric()[0].keeps_length,
    )
    moved = single(apply_steps(steps, target, TARGET)) - (action != "source-only") * offset
    chosen = adapted if action == "self-train" else answer(candidates, decision).model.outputs(target, TARGET)
    is_linear = action == "self-train" or 2 * error >= self_trained.source_error
    # A linear view of the rows is no judge of classes that only trees can separate.
    adapted = adapted if is_linear else chosen
    stated = decide(candidates, shift="measurement")[0]
    other = rival if stated.action == "recalibrate" or not is_linear else adapted
    narrowness = np.interp(try_self_training(candidates)["class_ratio"], _FEW_CLASSES_FOUND, (1, 0))
    rest = disputed_by(other), np.full(len(among), narrowness), *new
    if not is_linear:
        return chosen, source_only, adapted, rival, *rest
    votes, on_source = nearest_votes(source, y, moved, chosen, by_angle)
    each = [chosen, adapted, votes]
    if action == "self-train":
        # Single rows are noisy judges. The source shows by how much they understate a model's accuracy.
        chance, best = 1 / n_classes, 1 - min(error, self_trained.source_error)
        votes = chance + (votes - chance) * (best - chance) / max(
            on_source - chance, (best - chance) / 2, 1e-9
        )
        each = [max(adapted, source_only, key=lambda scores: scores.max(axis=1).mean()), votes]
    return np.mean(each, axis=0), source_only, adapted, rival, *rest


def nearest_votes(
    source: Array, y: Array, target: Array, probabilities: Array, by_angle: bool
) -> tuple[Array, float]:
    """Return the votes of each target row's nearest source rows, and how far such votes back source labels.

    The metric learns from the target's likely labels too, and so plays down what differs between the
    domains. Each half of the target is judged by what the other half taught.
    """
    labels, n_classes = probabilities.argmax(axis=1), probabilities.shape[1]
    votes, on_source, probes = np.empty(probabilities.shape), [], evenly_spaced(len(y), SAMPLE_ROWS)
    # A class of one or two rows could never have all the votes.
    most = np.bincount(y, minlength=n_classes).clip(1, _VOTERS)
    for held in held_out_rows(np.arange(len(labels)), 0 * labels, 2):
        kept = other_rows(len(labels), held)
        whiten = discriminant(np.concatenate([source, target[kept]]), np.append(y, labels[kept]), n_classes)[
            0
        ]
        queries, rows = (unit_rows(Z @ whiten) if by_angle else Z @ whiten for Z in (target[held], source))
        voters = y[nearest(queries, rows, _VOTERS)[1]]
        votes[held] = to_shares(sum(one_hot(column, n_classes, float) for column in voters.T) / most)
        on_source.append(np.mean(y[nearest(rows[probes], rows, _VOTERS + 1)[1][:, 1:]] == y[probes, None]))
    return votes, float(np.mean(on_source))
