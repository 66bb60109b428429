"""The default's fit, from top to bottom: each target, its decision, its answer, and what the user knows."""

from dataclasses import replace
from functools import partial

import numpy as np

from unshift.auto.candidates import Candidates, Settings
from unshift.auto.decision import Action, Decision, decide
from unshift.auto.regression import answer_quantity
from unshift.auto.target_labels import FEWEST_LABELS, distinct_labels, pool_by_labels
from unshift.auto.unknown import find_new_classes
from unshift.core.backend import double, one_hot, to_numpy
from unshift.estimator.base import Fit, choice
from unshift.estimator.training import Training
from unshift.model.predictors import (
    Averaged,
    ByTarget,
    Model,
    Predictor,
    WithGivenLabels,
    WithPriors,
    WithUnknown,
    prior_factors,
)
from unshift.model.steps import TARGET

_NAMES: dict[Action, str] = {
    "source-only": "the source-only model",
    "recalibrate": "recalibrated columns",
    "self-train": "self-training",
    "controls": "the controls' offset removed",
}
_ALLOWED: dict[str, list[Action]] = {
    "auto": ["source-only", "recalibrate", "self-train"],
    "measurement": ["recalibrate", "self-train"],
    "population": ["source-only"],
}
_ADAPTATIONS: dict[Action, tuple[str, str]] = {
    "source-only": ("none", "the source-only model keeps real change, and can lose least"),
    "recalibrate": ("adapt", "each numeric column is moved to the source's mean and spread"),
    "controls": ("adapt", "each numeric column is moved until the controls match their class in the source"),
    "self-train": ("adapt", "the target is moved onto the source, and its own rows help to learn"),
}


def fit_default(training: Training, settings: Settings) -> Fit:
    """Fit to each of several targets, and to all of them together for the rows that name none."""
    together = fit_target(Candidates(training, settings))
    if not (names := training.target_names):
        return together
    fits, alignments, outputs, weights = {}, {}, [], []
    for i in names:
        # The user's shares are those of all the targets together, and each may have others.
        is_own = training.target_ids == i
        own = Candidates(training.with_target_rows(is_own), replace(settings, shares=None))
        fits[i] = fit_target(own)
        alignments[i] = own.recalibration() if fits[i].is_adapted else ()
        if settings.shares is not None:
            outputs.append(fits[i].model.outputs(own.target, TARGET))
            weights.append(np.full(len(own.given), is_own.sum() / len(own.given)))
    models = {i: fit.model for i, fit in fits.items()}
    if settings.shares is not None:
        factors = prior_factors(np.concatenate(outputs), settings.shares, np.concatenate(weights))
        models = {i: WithPriors(model, factors) for i, model in models.items()}
    checked = [fit.evidence for fit in fits.values() if "labels_checked" in fit.evidence]
    return replace(
        together,
        model=ByTarget(together.model, tuple(models.items()), tuple(alignments.items())),
        errors=together.errors | {i: errors for i, fit in fits.items() for errors in fit.errors.values()},
        is_adapted=any(fit.is_adapted for fit in fits.values()),
        choices=tuple(item | {"target": names[i]} for i, fit in fits.items() for item in fit.choices),
        evidence=together.evidence
        | {name: sum(own[name] for own in checked) for name in ("labels_checked", "labels_right") if checked},
    )


def fit_target(candidates: Candidates) -> Fit:
    settings, sample, is_given = candidates.settings, candidates.sample, candidates.sample.known >= 0
    fit = _fit_without_new_classes(candidates) if settings.finds_unknown else _fit(candidates)
    fit = candidates.related.noted(fit, sample, candidates.n_target)
    if not is_given.any():
        return fit
    if sample.known_values is None:
        outputs = one_hot(sample.known[is_given], len(sample.classes) + settings.finds_unknown, float)
    else:
        outputs = sample.known_values[is_given, None]
    target = double(to_numpy(sample.target.matrix))
    return replace(fit, model=WithGivenLabels.of(fit.model, target, is_given, outputs))


def _fit(candidates: Candidates) -> Fit:
    decision, evidence = decide(candidates)
    if candidates.training.is_quantity:
        fit, decision = answer_quantity(candidates, decision)
    else:
        fit = answer(candidates, decision)
        if decision.action != "self-train":  # that has recorded its own rounds
            fit.rounds.record(fit.model.class_indices(candidates.target, TARGET))
        if distinct_labels(candidates) >= FEWEST_LABELS:
            fit, decision = _settled_by_labels(candidates, fit, decision)
        if (shares := candidates.settings.shares) is not None:
            factors = prior_factors(fit.model.outputs(candidates.target, TARGET), shares)
            fit = replace(fit, model=WithPriors(fit.model, factors))

    choices = [
        choice("shift", decision.shift, decision.reason),
        choice("adaptation", *_ADAPTATIONS[decision.action]),
    ]
    if candidates.controls is not None:
        reason = "they are of few classes, so a model would take the target's offset for a sign of those"
        choices.append(choice("controls", f"{len(candidates.controls):,} labels are not learnt from", reason))
    if hidden := ", ".join(map(repr, candidates.hidden)):
        reason = "the target lacks them far more often, so the model should not lean on them"
        choices.insert(0, choice("gaps", f"hide some source values in {hidden}", reason))
    return replace(
        fit, is_adapted=decision.adapts, choices=(*choices, *fit.choices), evidence=evidence | fit.evidence
    )


def answer(candidates: Candidates, decision: Decision) -> Fit:
    """Return the average of the candidates. The leading one gives the features."""
    (action, total), *others = decision.weights.items()
    fit = fit_candidate(candidates, action)
    for action, weight in others:
        total += weight
        model = Averaged(fit.model, fit_candidate(candidates, action).model, weight / total)
        note = choice(
            "average with", f"{_NAMES[action]} ({weight:.0%})", "the evidence leaves it that weight"
        )
        fit = replace(fit, model=model, choices=(*fit.choices, note))
    return fit


def fit_candidate(candidates: Candidates, action: Action) -> Fit:
    rows = candidates.landmarks.target.origin
    if action != "self-train":
        model, description = candidates.source_only_after(
            candidates.source_fill
            if action == "source-only"
            else candidates.with_controls(candidates.target_fill)
            if action == "controls"
            else candidates.recalibration(candidates.settings.shares)
        )
        labeler = (
            (f"source only: {description}", "it learns from the labelled rows alone")
            if action == "source-only"
            else (f"{description}, on recalibrated columns", "it needs no clusters in the target")
        )
        return Fit(model, target_rows=rows, choices=(choice("labeler", *labeler),))

    adapted = candidates.self_train()
    fit = Fit(
        adapted.model,
        adapted.rounds,
        rows[adapted.target_rows],
        choices=adapted.choices,
        evidence=adapted.evidence,
    )
    if not (stronger := _stronger_classifier(candidates)):
        return fit
    choices = *fit.choices, choice("average with", *stronger[1:])
    return replace(fit, model=Averaged(fit.model, stronger[0], 0.5), choices=choices)


def _stronger_classifier(candidates: Candidates) -> tuple[Model, str, str] | None:
    """Return a source-only model that errs less than self-training's classifier, its name and the reason."""
    settings, own_error = candidates.settings, candidates.self_train().source_error
    if candidates.is_wide and settings.learner is None:
        return None
    fitted = candidates.fit_on_landmarks(settings.learner)
    error, n_checked = fitted.error_rate(weights := fitted.partner_weights()), len(fitted.labels)
    if own_error - error <= 2 * (own_error / n_checked) ** 0.5:  # within two standard errors
        return None
    fitted = fitted if settings.learner is None else candidates.fit_source_only()
    moves = candidates.recalibration(to_numpy(candidates.fit_metric()[0].mean_gap(settings.shares).shares))
    return (
        candidates.model(fitted.steps, fitted.mixture(weights), moves),
        f"{fitted.description(weights)}, on recalibrated columns",
        f"it errs on {error:.1%} of held-out source rows, and the labeler on {own_error:.1%}",
    )


def _settled_by_labels(candidates: Candidates, fit: Fit, decision: Decision) -> tuple[Fit, Decision]:
    """Let the given labels weigh the decision against the others that the user's `shift` allows."""
    allowed = _ALLOWED[candidates.settings.shift]
    others = [replace(decision, weights={own: 1.0}) for own in allowed if own != decision.action]
    decisions = [decision, *others]

    def model_of(own: Decision, among: Candidates) -> Predictor:
        return fit.model if own is decision and among is candidates else answer(among, own).model

    model, weights, reason, evidence = pool_by_labels(
        candidates, [partial(model_of, own) for own in decisions]
    )
    shares = {
        action: sum(
            weight * own.weights.get(action, 0.0) for own, weight in zip(decisions, weights, strict=True)
        )
        / weights.sum()
        for action in _NAMES
    }
    mix = ", ".join(f"{_NAMES[action]} ({share:.0%})" for action, share in shares.items() if share)
    choices = *fit.choices, choice("target labels", mix, reason)
    fit = replace(fit, model=model, choices=choices, evidence=fit.evidence | evidence)
    return fit, decision.overruled_by_labels(shares)


def _fit_without_new_classes(candidates: Candidates) -> Fit:
    """Set the rows of new classes aside, so that they can neither move the target nor teach a class."""
    given, landmarks = candidates.given, candidates.landmarks
    everywhere, is_given_new = np.arange(len(given)), given == len(landmarks.classes)
    detector = find_new_classes(candidates, given, everywhere)[0]
    is_found = detector.class_indices(candidates.target, TARGET) == 1
    is_new = np.where(given < 0, is_found, is_given_new) & landmarks.has_target
    if is_new.any():
        rest = replace(candidates.training, known=given).with_target_rows(~is_new)
        fit = _fit(Candidates(rest, candidates.settings, candidates.controls is not None))
        rows = landmarks.target.origin[~is_new]
        fit = replace(fit, target_rows=rows[fit.target_rows] if len(rows) else 0 * fit.target_rows)
    else:
        fit = _fit(candidates)

    evidence = dict(fit.evidence)
    if (
        "labels_checked" in evidence
    ):  # extend that score to all given labels, by a detector that has not seen them
        blind = find_new_classes(candidates, np.full(len(given), -1), everywhere)[0]
        is_found, is_given_new = (
            blind.class_indices(candidates.target[given >= 0], TARGET) == 1,
            is_given_new[given >= 0],
        )
        accuracy, n_checked = (
            evidence["labels_right"] / evidence["labels_checked"],
            evidence["labels_checked"] / np.mean(~is_given_new),
        )
        right = np.where(is_given_new, is_found, ~is_found * accuracy).mean()
        evidence |= {"labels_checked": n_checked, "labels_right": n_checked * right}
    share = choice("unknown rows", f"{is_new.mean():.0%} of the target", "they resemble no source class")
    return replace(
        fit, model=WithUnknown(fit.model, detector), choices=(*fit.choices, share), evidence=evidence
    )
