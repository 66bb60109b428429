"""AutoAdapter's fit to one target: weigh the evidence, take a candidate, and apply what the user knows."""

from dataclasses import dataclass, replace

from ..estimator.combinations import Averaged, WithGivenLabels, WithPriors, prior_factors
from ..estimator.contract import Fitted
from ..estimator.model import Predictor
from ..estimator.rounds import Rounds
from ..estimator.sampling import Training
from ..estimator.steps import TARGET, Step
from .candidates import Candidates, Settings
from .choices import Choices
from .decision import Bars, Verdict, decide, decide_how
from .sample import TaskSample
from .survey import Survey

_FEWEST_TARGET_ROWS = 10
# The plain model's weight in an unclear case. More loses less where adapting is wrong, and gains less.
_HEDGE = 1 / 3


@dataclass(frozen=True)
class TargetFit:
    fitted: Fitted
    choices: Choices
    candidates: Candidates
    is_adapted: bool

    def alignment(self) -> tuple[Step, ...]:
        """Return the steps that move this target's columns onto the source's, if it was adapted to."""
        return self.candidates.recalibration(None) if self.is_adapted else ()


def fit_target(training: Training, settings: Settings, rounds: Rounds) -> TargetFit:
    candidates, choices = Candidates(training, settings, rounds), Choices()
    sample = candidates.sample
    if hidden := sample.gaps.hidden:
        reason = "the target lacks them far more often, so the model should not lean on them"
        choices.add("gaps", f"hide some source values in {', '.join(map(repr, hidden))}", reason)
    verdict = _verdict(sample, survey := Survey(candidates), settings.shift)
    choices.add("shift", verdict.shift, verdict.reason)
    choices.evidence |= survey.numbers()
    if verdict.action == "self-train":
        fitted = _self_train(candidates, choices, is_unclear=verdict.shift == "unclear")
    else:
        fitted = (_stay if verdict.action == "plain" else _recalibrate)(candidates, choices, rounds)

    model, rows, given = fitted.model, sample.target, sample.given
    if settings.shares is not None:
        model = WithPriors(model, prior_factors(model.probabilities(rows, TARGET), settings.shares))
    if (given >= 0).any():
        model = WithGivenLabels.of(model, rows, given, len(training.classes))
    return TargetFit(replace(fitted, model=model), choices, candidates, verdict.action != "plain")


def _verdict(sample: TaskSample, survey: Survey, shift: str) -> Verdict:
    if shift == "population":
        return Verdict("plain", "population", "you said so")
    if sample.training.target is None:
        return Verdict("plain", "none", "there are no target rows")
    if (distinct := int((~sample.landmarks.target.repeats()).sum())) < _FEWEST_TARGET_ROWS:
        return Verdict("plain", "unclear", f"{distinct} distinct target rows are too few to learn from")
    return (decide_how if shift == "measurement" else decide)(survey, Bars())


def _stay(candidates: Candidates, choices: Choices, rounds: Rounds) -> Fitted:
    model, description = candidates.plain()
    choices.add("adaptation", "none", "the plain model keeps real change, and can lose least")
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
    if not candidates.is_wide or candidates.settings.classifier is not None:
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
