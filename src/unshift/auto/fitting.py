"""AutoAdapter's fit to one target: weigh the evidence, take a candidate, and apply what the user knows."""

from dataclasses import dataclass, replace

from unshift.auto.candidates import Candidates, Settings
from unshift.auto.choices import Choices
from unshift.auto.decision import Action, Bars, Verdict, decide, decide_how
from unshift.auto.sample import TaskSample
from unshift.auto.settling import FEWEST_LABELS, Settlement, distinct_labels
from unshift.auto.survey import Survey
from unshift.auto.unknown import Unknown
from unshift.core.parallel import own_threads
from unshift.estimator.classifier import Fitted
from unshift.estimator.rounds import Rounds
from unshift.estimator.training import Training
from unshift.model.predictors import (
    Averaged,
    Predictor,
    WithGivenLabels,
    WithPriors,
    WithUnknown,
    prior_factors,
)
from unshift.model.steps import TARGET, Step

# With fewer, the target's mean and clusters are mostly noise.
_FEWEST_TARGET_ROWS = 10
# The plain model's weight in an unclear case. More loses less where adapting is wrong, and gains less.
_HEDGE = 1 / 3
_NAMES: dict[Action, str] = {
    "plain": "the source-only model",
    "recalibrate": "recalibrated columns",
    "self-train": "self-training",
}
_ALLOWED: dict[str, list[Action]] = {
    "auto": list(_NAMES),
    "measurement": ["recalibrate", "self-train"],
    "population": ["plain"],
}


@dataclass(frozen=True)
class TargetFit:
    """`sample` has all the target's landmarks. The `candidates` saw those of the source's classes."""

    fitted: Fitted
    choices: Choices
    sample: TaskSample
    candidates: Candidates
    is_adapted: bool

    def alignment(self) -> tuple[Step, ...]:
        """Return the steps that move this target's columns onto the source's, if it was adapted to."""
        return self.candidates.recalibration(None) if self.is_adapted else ()


def fit_target(training: Training, settings: Settings, rounds: Rounds) -> TargetFit:
    fit = (_fit_with_unknown if settings.finds_unknown else _fit_known)(training, settings, rounds)
    if training.known is None or (training.known < 0).all():
        return fit
    given, n_classes = training.known[fit.sample.landmarks.target.positions], len(training.classes)
    model = WithGivenLabels.of(fit.fitted.model, fit.sample.target, given, n_classes + settings.finds_unknown)
    return replace(fit, fitted=replace(fit.fitted, model=model))


def _fit_with_unknown(training: Training, settings: Settings, rounds: Rounds) -> TargetFit:
    """Set the rows of new classes aside, so that they can neither move the target nor teach a class."""
    unknown = Unknown.of(Candidates(training, settings, rounds))
    rest, positions = unknown.rest(training)
    fit = _fit_known(rest, settings, rounds)
    fit.choices.add(
        "unknown rows", f"{unknown.is_new.mean():.0%} of the target", "they resemble no source class"
    )
    fit.choices.evidence |= unknown.cross_validation(fit.choices.evidence)
    model = WithUnknown(fit.fitted.model, unknown.detector)
    fitted = Fitted(model, fit.fitted.rounds, positions[fit.fitted.target_rows])
    return replace(fit, fitted=fitted, sample=unknown.candidates.sample)


def _fit_known(training: Training, settings: Settings, rounds: Rounds) -> TargetFit:
    candidates, choices = Candidates(training, settings, rounds), Choices()
    sample = candidates.sample
    if hidden := sample.gaps.hidden:
        reason = "the target lacks them far more often, so the model should not lean on them"
        choices.add("gaps", f"hide some source values in {', '.join(map(repr, hidden))}", reason)
    verdict = verdict_on(sample, survey := Survey(candidates), settings.shift)
    choices.add("shift", verdict.shift, verdict.reason)
    choices.evidence |= survey.numbers()
    fitted = _answer(verdict, candidates, choices, rounds)
    model, is_adapted = fitted.model, verdict.action != "plain"
    if distinct_labels(sample) >= FEWEST_LABELS:
        model, is_adapted = _settled(model, verdict, candidates, choices, rounds)
    if settings.shares is not None:
        model = WithPriors(model, prior_factors(model.probabilities(sample.target, TARGET), settings.shares))
    return TargetFit(replace(fitted, model=model), choices, sample, candidates, is_adapted)


def _answer(verdict: Verdict, candidates: Candidates, choices: Choices, rounds: Rounds) -> Fitted:
    if verdict.action == "self-train":
        return _self_train(candidates, choices, is_unclear=verdict.shift == "unclear")
    return (_stay if verdict.action == "plain" else _recalibrate)(candidates, choices, rounds)


def _settled(
    model: Predictor, verdict: Verdict, candidates: Candidates, choices: Choices, rounds: Rounds
) -> tuple[Predictor, bool]:
    """Let the given labels weigh the verdict's answer against the others that the user's `shift` allows."""
    actions = [verdict.action, *(a for a in _ALLOWED[candidates.settings.shift] if a != verdict.action)]

    def answer(among: Candidates, k: int) -> Predictor:
        if among is candidates and k == 0:
            return model
        own = verdict if k == 0 else Verdict(actions[k], "measurement", "")
        return _answer(own, among, Choices(), rounds.sibling("labels")).model

    settled = Settlement.of(candidates, answer, len(actions), rounds)
    shares = dict(zip(actions, settled.weights / settled.weights.sum(), strict=True))
    mix = ", ".join(f"{_NAMES[action]} ({share:.0%})" for action, share in shares.items() if share)
    choices.add("target labels", mix, settled.reason)
    choices.evidence |= settled.evidence
    is_adapted = shares.get("plain", 0.0) < 0.5
    if is_adapted != (verdict.action != "plain"):
        reason = f"the given labels favour {'adapting' if is_adapted else 'the source-only model'}"
        choices.revise("shift", "measurement" if is_adapted else "population", reason)
        choices.revise("adaptation", "adapt" if is_adapted else "none", reason)
    return settled.model, is_adapted


@own_threads()
def verdict_on(sample: TaskSample, survey: Survey, shift: str) -> Verdict:
    if shift == "population":
        return Verdict("plain", "population", "you said so")
    if sample.training.target is None:
        return Verdict("plain", "none", "there are no target rows")
    if (distinct := int((~sample.landmarks.target.repeats()).sum())) < _FEWEST_TARGET_ROWS:
        return Verdict("plain", "unclear", f"{distinct} distinct target rows are too few to learn from")
    return (decide_how if shift == "measurement" else decide)(survey, Bars())


def _stay(candidates: Candidates, choices: Choices, rounds: Rounds) -> Fitted:
    model, description = candidates.plain()
    choices.add("adaptation", "none", "the source-only model keeps real change, and can lose least")
    choices.add("labeler", f"source only: {description}", "it learns from the labelled rows alone")
    return _in_one_round(model, candidates, rounds)


def _recalibrate(candidates: Candidates, choices: Choices, rounds: Rounds) -> Fitted:
    model, description = candidates.recalibrated(candidates.settings.shares)
    choices.add("adaptation", "adapt", "each numeric column is moved to the source's mean and spread")
    choices.add("labeler", f"{description}, on recalibrated columns", "it needs no clusters in the target")
    return _in_one_round(model, candidates, rounds)


def _self_train(candidates: Candidates, choices: Choices, is_unclear: bool) -> Fitted:
    choices.add("adaptation", "adapt", "the target is moved onto the source, and its own rows help to learn")
    adapted = candidates.adapted
    choices.extend(candidates.specialist.choices)
    return Fitted(averaged(candidates, choices, is_unclear), adapted.rounds, candidates.adapted_rows)


def averaged(candidates: Candidates, choices: Choices, is_unclear: bool) -> Predictor:
    """Return the adapted model, averaged with a plain one if that is the better learner or the safer bet."""
    adapted = candidates.adapted
    if not candidates.is_wide or candidates.settings.learner is not None:
        partner = candidates.partner()
        if Bars().are_fewer(partner.error * partner.n_checked, adapted.source_error * partner.n_checked):
            reason = f"it errs on {partner.error:.1%} of held-out source rows, "
            reason += f"and the labeler on {adapted.source_error:.1%}"
            choices.add("average with", f"{partner.description}, on recalibrated columns", reason)
            return Averaged(adapted.model, partner.model, 0.5)
    if not is_unclear:
        return adapted.model
    model, description = candidates.plain()
    choices.add("average with", description, "nothing shows a changed measurement, so this limits the loss")
    return Averaged(adapted.model, model, _HEDGE)


def _in_one_round(model: Predictor, candidates: Candidates, rounds: Rounds) -> Fitted:
    rounds.record(model.class_indices(candidates.sample.target, TARGET))
    return Fitted(model, rounds, candidates.sample.landmarks.target.positions)
