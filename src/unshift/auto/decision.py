"""Whether to adapt. The plain learner stands unless the evidence says that adapting will help.

`benchmarks/decision.py` varies each of the bars, and checks them with whole families of data left out.
"""

from dataclasses import dataclass
from typing import Literal, Protocol

from unshift.auto.findings import Boundaries, Displacement, Trial, Unadapted

Action = Literal["plain", "self-train", "recalibrate"]


@dataclass(frozen=True)
class Bars:
    """Lower bars adapt more often: they gain on more sensors, and erase real change in more populations."""

    # Cohen's kappa on the source: customarily "almost perfect" from the first, "moderate" from the second.
    separated: float = 0.8
    learnable: float = 0.4
    # One quantity is clearly less than another when it is less by this share, and far less by this factor.
    margin: float = 0.2
    factor: float = 2.0
    # A count is beyond chance at this many standard errors.
    deviations: float = 2.0

    def is_clearly_less(self, value: float, other: float) -> bool:
        return value < (1 - self.margin) * other

    def is_far_less(self, value: float, other: float) -> bool:
        return self.factor * value < other

    def are_fewer(self, count: float, other: float) -> bool:
        return other - count > self.deviations * other**0.5

    def are_clearly_fewer(self, count: float, other: float) -> bool:
        return self.are_fewer(count, other) and self.is_clearly_less(count, other)


@dataclass(frozen=True)
class Verdict:
    action: Action
    shift: Literal["measurement", "population", "unclear", "none"]
    reason: str


class Evidence(Protocol):
    """Each measurement costs time, so the decision asks only for those that it needs."""

    @property
    def unadapted(self) -> Unadapted: ...
    @property
    def has_like_columns(self) -> bool: ...
    @property
    def finds_shift(self) -> bool: ...
    @property
    def recalibration_undoes_shift(self) -> bool: ...
    @property
    def boundaries(self) -> Boundaries: ...
    @property
    def trial(self) -> Trial: ...
    @property
    def displacement(self) -> Displacement: ...


def decide(evidence: Evidence, bars: Bars) -> Verdict:
    is_separated, lacks_labels = _is_separated(evidence, bars), _lacks_labels(evidence, bars)
    if (is_separated or lacks_labels) and not evidence.finds_shift:
        return Verdict("plain", "none", "the domains differ no more than chance and class shares explain")
    if is_separated and _finds_clusters(evidence, bars):
        return Verdict("self-train", "measurement", f"the classes are well separated, and {_cuts(evidence)}")
    helps_to_learn = lacks_labels and _is_safe(evidence, bars)
    may_recalibrate = is_separated and not helps_to_learn and evidence.trial.shares_moved < bars.margin
    if may_recalibrate and evidence.recalibration_undoes_shift:
        reason = "the classes are well separated, and once each column is recalibrated no difference is left"
        return Verdict("recalibrate", "measurement", reason)
    if not (is_separated and helps_to_learn) and is_offset(found := evidence.displacement, bars):
        return Verdict("recalibrate", "measurement", offset_reason(found))
    if helps_to_learn:
        reason = "the source has few labels for its many columns, so the target's own rows help to learn"
        return Verdict("self-train", "unclear", reason)
    return Verdict("plain", "population", _why_not(evidence, bars))


def decide_how(evidence: Evidence, bars: Bars) -> Verdict:
    """Choose a way to adapt, when the user says that the measurement changed."""
    can_self_train = _is_separated(evidence, bars) or (
        _lacks_labels(evidence, bars) and not is_offset(evidence.displacement, bars)
    )
    return Verdict("self-train" if can_self_train else "recalibrate", "measurement", "you said so")


def _is_separated(evidence: Evidence, bars: Bars) -> bool:
    return evidence.unadapted.kappa >= bars.separated and not _are_ranges(evidence, bars)


def _lacks_labels(evidence: Evidence, bars: Bars) -> bool:
    """Whether the columns could tell the classes apart better, given more rows to learn from."""
    plain = evidence.unadapted
    overfits = bars.are_clearly_fewer(plain.training_errors, plain.held_out_errors)
    can_learn = evidence.has_like_columns and plain.kappa >= bars.learnable
    return overfits and can_learn and not _are_ranges(evidence, bars)


def _are_ranges(evidence: Evidence, bars: Bars) -> bool:
    """Whether the classes are ranges of one quantity. Only a linear model that does well can tell."""
    plain, found = evidence.unadapted, evidence.boundaries
    errors = (1 - plain.accuracy) * plain.n_checked, plain.held_out_errors
    is_linear = not (bars.is_far_less(*errors) and bars.are_fewer(*errors))
    return is_linear and bars.are_clearly_fewer(found.discriminant_errors, found.gaussian_errors)


def _finds_clusters(evidence: Evidence, bars: Bars) -> bool:
    """Whether the plain model's boundaries run through the target's clusters, and adapting mends that."""
    plain, trial = evidence.unadapted, evidence.trial
    if not bars.are_clearly_fewer(*trial.cut_counts):
        return False
    # Labels with other shares can cut less by the relative count alone. Only real gaps lower both.
    if bars.is_far_less(*trial.cut_counts) and bars.is_far_less(trial.adapted_raw_cuts, trial.plain_raw_cuts):
        return True
    is_hurt = bars.is_clearly_less(plain.source_doubt, plain.target_doubt)
    return (is_hurt and trial.shares_moved < bars.margin) or _is_lost(evidence, bars)


def _is_lost(evidence: Evidence, bars: Bars) -> bool:
    """Whether the plain model doubts far more, or is asked about rows where its confidence means nothing."""
    plain = evidence.unadapted
    return bars.is_far_less(plain.source_doubt, plain.target_doubt) or (
        _is_separated(evidence, bars) and was_outside(evidence.displacement, bars)
    )


def _is_safe(evidence: Evidence, bars: Bars) -> bool:
    trial = evidence.trial
    if bars.is_clearly_less(trial.plain_cuts, trial.adapted_cuts):
        return False
    return trial.shares_moved < bars.margin or _is_lost(evidence, bars)


def was_outside(found: Displacement, bars: Bars) -> bool:
    return found.overlap < bars.margin and found.overlap_recalibrated > 1 - bars.margin


def is_offset(found: Displacement, bars: Bars) -> bool:
    return was_outside(found, bars) and bars.is_far_less(1.0, found.gap_anomaly)


def offset_reason(found: Displacement) -> str:
    return (
        f"only {found.overlap:.0%} of the target lies among the source's rows, but "
        f"{found.overlap_recalibrated:.0%} once each column is recalibrated, and the columns moved "
        "against their usual correlations"
    )


def _why_not(evidence: Evidence, bars: Bars) -> str:
    plain = evidence.unadapted
    if not (_is_separated(evidence, bars) or _lacks_labels(evidence, bars)):
        return (
            "the classes do not form separate clusters (the source-only model labels "
            f"{plain.accuracy:.0%} of held-out source rows rightly), "
            "so a changed measurement cannot be told from real change"
        )
    if evidence.trial.shares_moved >= bars.margin:
        moved = evidence.trial.shares_moved
        return f"adapting would move the class shares by {moved:.0%}, and so might erase real change"
    if bars.are_clearly_fewer(*evidence.trial.cut_counts):
        return (
            "the shift does not clearly hurt the source-only model: it expects "
            f"{plain.target_doubt:.1%} errors on the target and {plain.source_doubt:.1%} on the source"
        )
    return f"any gain from adapting is too small to be sure of: {_cuts(evidence)}"


def _cuts(evidence: Evidence) -> str:
    trial = evidence.trial
    return (
        f"adapting gives different labels to {trial.adapted_raw_cuts:.1%} of neighbouring target rows, "
        f"against {trial.plain_raw_cuts:.1%} without it"
    )
