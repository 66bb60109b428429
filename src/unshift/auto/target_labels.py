"""Letting some target labels choose between the candidates, and correct the class shares.

The candidates learn from those labels too, so each label is scored by fits that left it out.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import norm

from unshift.auto.candidates import Candidates
from unshift.auto.decision import LEAST_WEIGHT
from unshift.auto.evidence import Evidence
from unshift.core.backend import Array, one_hot
from unshift.core.rows import softmax
from unshift.core.sampling import evenly_spaced, held_out_rows, other_rows
from unshift.model.predictors import Pooled, Predictor, floored_log
from unshift.model.steps import TARGET

# Fewer labels could neither move the weights nor test the estimate.
FEWEST_LABELS = 4
# Larger samples make the trial fits more like the final one, and each of them slower.
_TRIAL_LANDMARKS, _COMPARED_ROWS, _MOST_SCORED = 3000, 1000, 3000
# Standard deviations of the priors. Wider ones follow the labels sooner, and their noise too.
_WEIGHT_SPREAD, _OFFSET_SPREAD = 0.3, 0.5
# The chance that a random sample of labelled rows is taken for a picked one.
_FALSE_ALARMS = 0.01
_POOLING_FOLDS = 5

Answer = Callable[[Candidates], Predictor]


def distinct_labels(candidates: Candidates) -> int:
    """Count the labelled target rows that are learnt from, without their copies."""
    return len(set((~candidates.landmarks.target.repeats).cumsum()[candidates.landmarks.known >= 0]))


def pool_by_labels(candidates: Candidates, answers: list[Answer]) -> tuple[Pooled, Array, str, Evidence]:
    """Return the answers pooled, each one's weight, the reason, and the labels' cross-validated accuracy.

    The first answer stands until the labels speak against it.
    """
    y, held_out, others = _trials(candidates, answers)
    is_random = _looks_random(y, softmax(held_out[0]), softmax(others[0]))
    weights, offsets = pooling(held_out, y, is_random)
    weights *= (weights >= LEAST_WEIGHT) | (weights == weights.max())
    models = {k: answers[k](candidates) for k in {0, *np.flatnonzero(weights).tolist()}}
    members = tuple(models[k] for k in np.flatnonzero(weights).tolist())

    pooled = np.empty(held_out.shape[1:])
    for held in held_out_rows(np.arange(len(y)), y, _POOLING_FOLDS):
        kept = other_rows(len(y), held)
        own_weights, own_offsets = pooling(held_out[:, kept], y[kept], is_random)
        pooled[held] = np.tensordot(own_weights, held_out[:, held], 1) + own_offsets
    accuracy = float(np.mean(pooled.argmax(axis=1) == y))
    reason = f"cross-validated on {len(y):,} given labels of source classes, this scores {accuracy:.0%}"
    if not is_random:
        reason += "; they do not look like a random sample, so they do not set the class shares"
        # The labelled rows may be easier or harder than the rest, by about what the confidence shows.
        sure = [softmax(np.tensordot(weights, logs, 1)).max(axis=1).mean() for logs in (others, held_out)]
        accuracy = float(np.clip(accuracy + sure[0] - sure[1], 0, 1))
    n_distinct = min(len(y), distinct_labels(candidates))
    evidence = {"labels_checked": n_distinct, "labels_right": accuracy * n_distinct}
    return Pooled(models[0], members, weights[weights > 0], offsets), weights, reason, evidence


def _trials(candidates: Candidates, answers: list[Answer]) -> tuple[Array, ...]:
    """Fit the answers to each half of the labels.

    Return the labels, and the log probabilities (answers x rows x classes) of their rows and of others.
    """
    landmarks, given, settings = candidates.landmarks, candidates.given, candidates.settings
    labelled, budget = np.flatnonzero(given >= 0), min(settings.budget or _TRIAL_LANDMARKS, _TRIAL_LANDMARKS)
    y, held_out, others = [], [], []
    for half in held_out_rows((~landmarks.target.repeats).cumsum()[labelled], given[labelled], 2):
        known = given.copy()
        known[labelled[half]] = -1
        trial = Candidates(
            replace(landmarks, known=known),
            replace(settings, budget=budget, kept={}),
            may_have_controls=False,
        )
        held, unseen = labelled[half][evenly_spaced(len(half), _MOST_SCORED)], np.flatnonzero(known < 0)
        rows = candidates.target[np.concatenate([held, unseen[evenly_spaced(len(unseen), _COMPARED_ROWS)]])]
        logs = floored_log(np.stack([answer(trial).outputs(rows, TARGET) for answer in answers]))
        y.append(given[held])
        held_out.append(logs[:, : len(held)])
        others.append(logs[:, len(held) :])
    return np.concatenate(y), np.concatenate(held_out, axis=1), np.concatenate(others, axis=1)


def _looks_random(y: Array, labelled: Array, others: Array) -> bool:
    """Labels that were picked by class, so many of each, say nothing about the classes' shares."""
    counts = np.bincount(y)
    if len(set(counts[counts > 0])) == 1 and np.count_nonzero(counts) > 1:
        return False
    labelled, others = (np.column_stack([p, p.max(axis=1)]) for p in (labelled, others))
    # One row of a rare class is no evidence, however many deviations it makes.
    gaps = abs(labelled.mean(axis=0) - others.mean(axis=0)) - 1 / len(y)
    chance = (
        norm.isf(_FALSE_ALARMS / 2 / len(gaps)) * others.std(axis=0) * (1 / len(y) + 1 / len(others)) ** 0.5
    )
    return bool((gaps <= chance).all())


def pooling(logs: Array, y: Array, with_offsets: bool) -> tuple[Array, Array]:
    """Return the most probable weights of the answers' log probabilities, and offsets of the classes."""
    n_answers, _, n_classes = logs.shape
    start = np.eye(n_answers + n_classes)[0]
    bounds = [(1e-3, None)] * n_answers + [(None, None) if with_offsets else (0.0, 0.0)] * n_classes
    found = minimize(pooling_loss, start, (logs, y), jac=True, method="L-BFGS-B", bounds=bounds).x
    return found[:n_answers], found[n_answers:]


def pooling_loss(parameters: Array, logs: Array, y: Array) -> tuple[float, Array]:
    """Return the negative log posterior and its gradient. The prior is centred on the first answer alone."""
    n_answers, _, n_classes = logs.shape
    wanted = one_hot(y, n_classes, float)
    pooled = log_softmax(np.tensordot(parameters[:n_answers], logs, 1) + parameters[n_answers:], axis=1)
    errors, moved = np.exp(pooled) - wanted, parameters - np.eye(1, len(parameters))[0]
    pull = moved / np.repeat([_WEIGHT_SPREAD, _OFFSET_SPREAD], [n_answers, n_classes]) ** 2
    gradient = np.concatenate([np.tensordot(logs, errors, 2), errors.sum(axis=0)]) + pull
    return float(moved @ pull / 2 - (pooled * wanted).sum()), gradient
