"""The fit of a quantity to one target: two readings of the shift, a choice, and the given labels."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from unshift.auto.candidates import Settings
from unshift.auto.choices import Choices
from unshift.auto.decision import Bars, Verdict, is_offset, offset_reason, was_outside
from unshift.auto.plain.examples import Examples
from unshift.auto.plain.recalibration import reading_columns, recalibration
from unshift.auto.plain.regression import PlainRegressor
from unshift.auto.regression.correction import Correction
from unshift.auto.regression.reading import Reading
from unshift.auto.sample import TaskSample
from unshift.auto.survey import displacement
from unshift.core.backend import Array, dense, is_sparse
from unshift.core.sampling import evenly_spaced
from unshift.estimator.training import Training
from unshift.model.errors import Errors
from unshift.model.steps import Chain, Step
from unshift.shift.offsets import has_new_unit

# With fewer, the target's means and spreads are mostly noise.
_FEWEST_TARGET_ROWS = 10
# In deviations of the source's labels. A population hardly moves this far, so an instrument did.
_IMPLAUSIBLE_MOVE = 10.0
# More give finer quantiles for the intervals, and a larger saved model.
_KEPT_ERRORS = 2000


@dataclass(frozen=True)
class TargetFit:
    """`in_source` and `features` prepare each domain's rows. `on_source` and `on_target` predict."""

    is_sparse: bool
    in_source: tuple[Step, ...]
    features: tuple[Step, ...]
    on_source: Step
    on_target: Step
    errors: Errors
    choices: Choices


class Fitter:
    """Fits to one target after another, with one plain learner for all that hide no source values."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._shared: PlainRegressor | None = None

    def fit(self, training: Training) -> TargetFit:
        settings, choices = self._settings, Choices()
        sample = TaskSample(training, settings.budget, settings.seed)
        plain, source, fill = self._plain(sample), _nearest_source(sample), sample.gaps.in_target
        moves = (*fill, *recalibration(source, sample.target_after(fill), None))
        as_given, moved = (
            Reading.of(plain, steps, sample.target) for steps in (sample.gaps.in_source, moves)
        )
        verdict = _decide(settings.shift, sample, source, plain, as_given, moved, choices)
        readings = [as_given, moved] if verdict.action == "plain" else [moved, as_given]
        reading, weights = readings[0], plain.source_weights()
        source_errors = abs(plain.held_out @ weights - plain.values)
        doubt = reading.added_disagreement(plain)
        if settings.shift != "measurement" and training.target is not None:
            # The other reading may be right. By Markov's inequality, other rows seldom fake an offset.
            chance = 1.0 if reading is as_given else 1 / max(choices.evidence["gap_anomaly"], 1.0)
            doubt = float(doubt**2 + chance * np.mean((as_given.values - moved.values) ** 2)) ** 0.5
        errors = Errors(_summary(source_errors), _summary(np.hypot(source_errors, doubt)))
        on_target, gross = reading.step(plain, reading.weights), sample.gross_labels

        if (sample.given >= 0).any():
            allowed = readings if settings.shift == "auto" else readings[:1]
            correction = Correction.of(sample, plain, allowed, errors.source, settings.seed)
            if correction.reading is not reading:
                is_moved, reason = correction.reading is moved, "it errs far less on the given labels"
                verdict = Verdict(
                    *(("recalibrate", "measurement") if is_moved else ("plain", "population")), reason
                )
            reading, on_target = correction.reading, correction.step
            errors = replace(errors, target=_summary(correction.errors))
            gross = np.append(gross, correction.gross_labels)
        choices.add("shift", verdict.shift, verdict.reason)
        if reading is moved:
            choices.add("adaptation", "adapt", "each numeric column is moved to the source's mean and spread")
        else:
            choices.add("adaptation", "none", "the source-only model keeps real change, and can lose least")
        reason = "held-out source rows set the shares, as far as the target resembles them"
        choices.add("regressor", plain.description(reading.weights), reason)
        if len(errors.target):
            reason = f"each held out in turn, their RMSE is {np.mean(errors.target**2) ** 0.5:.3g}"
            choices.add("target labels", "a correction of the predictions", reason)
        if len(gross):
            listed = ", ".join(f"{value:g}" for value in gross[:5])
            choices.add("labels", f"{len(gross):,} not learnt from", f"they look mistyped: {listed}")
        on_source = Chain((*sample.gaps.in_source, plain.mixed(weights)))
        return TargetFit(
            is_sparse(source.X), sample.gaps.in_source, reading.steps, on_source, on_target, errors, choices
        )

    def _plain(self, sample: TaskSample) -> PlainRegressor:
        settings = self._settings
        if self._shared and not sample.gaps.hidden:
            return self._shared
        examples = sample.examples(sample.most_examples)
        if settings.learner is None:
            plain = PlainRegressor.of(examples, np.random.default_rng(settings.seed))
        else:
            plain = PlainRegressor.own(settings.learner, examples, settings.scale, settings.seed)
        self._shared = self._shared if sample.gaps.hidden else plain
        return plain


def _summary(errors: Array) -> Array:
    """Return the sorted errors or, of very many, evenly spaced ones."""
    return np.sort(errors)[evenly_spaced(len(errors), _KEPT_ERRORS)]


def _nearest_source(sample: TaskSample) -> Examples:
    """Return the source to compare the target with. Between several instruments there may be no rows."""
    examples, training, rows = sample.landmark_examples, sample.training, sample.landmarks.source.positions
    ids = training.source_ids[rows[~np.isin(np.asarray(training.values)[rows], sample.gross_labels)]]
    sources, counts = np.unique(ids, return_counts=True)
    if len(sources := sources[counts >= 3 * _FEWEST_TARGET_ROWS]) < 2:
        return examples
    columns = reading_columns(examples)
    rows, target = (
        dense(examples.X[:, columns]),
        dense(sample.target_after(sample.gaps.in_target)[:, columns]),
    )
    gaps = [
        (rows[ids == i].mean(axis=0) - target.mean(axis=0)) / (rows.std(axis=0) + 1e-300) for i in sources
    ]
    return examples.at(np.flatnonzero(ids == sources[np.linalg.norm(gaps, axis=1).argmin()]))


def _decide(
    shift: str,
    sample: TaskSample,
    source: Examples,
    plain: PlainRegressor,
    as_given: Reading,
    moved: Reading,
    choices: Choices,
) -> Verdict:
    if sample.training.target is None:
        return Verdict("plain", "none", "there are no target rows")
    if shift == "population":
        return Verdict("plain", "population", "you said so")
    distinct = min(
        int((~rows.repeats()).sum()) for rows in (sample.landmarks.source, sample.landmarks.target)
    )
    if distinct < _FEWEST_TARGET_ROWS:
        return Verdict("plain", "unclear", f"{distinct} distinct rows are too few to compare the domains")
    if shift == "measurement":
        return Verdict("recalibrate", "measurement", "you said so")

    found, bars = (
        displacement(source, *map(sample.target_after, (sample.gaps.in_target, moved.steps))),
        Bars(),
    )
    choices.evidence |= asdict(found)
    # Recalibrating gives the target the source's mean label. That is right only for the same population.
    on_source = plain.predictions(source.X[evenly_spaced(len(source.y), _KEPT_ERRORS)])[:, 0]
    ratio = float(moved.first.std() / (on_source.std() or 1.0))
    level_moved = abs(as_given.first.mean() - moved.first.mean()) / (source.labels.std() or 1.0)
    choices.evidence |= {"spread_ratio": ratio, "level_moved": float(level_moved)}
    columns, target = reading_columns(source), sample.target_after(sample.gaps.in_target)
    if was_outside(found, bars) and has_new_unit(dense(source.X[:, columns]), dense(target[:, columns])):
        return Verdict("recalibrate", "measurement", "a few columns seem to be in other units")
    if not is_offset(found, bars):
        reason = "nothing marks the shift as an instrument's, and undoing it might erase real change"
        return Verdict(
            "plain", "population", f"{found.overlap:.0%} of the target lies among the source's rows; {reason}"
        )
    if not bars.is_clearly_less(*sorted([ratio, 1.0])) or level_moved >= _IMPLAUSIBLE_MOVE:
        return Verdict("recalibrate", "measurement", offset_reason(found))
    reason = (
        "the measurement seems to have changed, but so has the spread of the quantity, and recalibrating "
        "might erase real change. A few true labels would settle it"
    )
    return Verdict("plain", "unclear", reason)
