"""Whether to adapt. The plain learner stands unless the evidence here says that adapting will help.

`benchmarks/decision.py` varies each number, and checks it with whole families of data left out.
"""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from ..core.backend import Array


@dataclass(frozen=True)
class Bars:
    """Lower bars adapt more often: they gain on more sensors, and erase real change in more populations."""

    # Cohen's kappa on the source: customarily "almost perfect" from the first, "moderate" from the second.
    separation: float = 0.8
    learnable: float = 0.4
    # One quantity is clearly less than another when it is less by this share.
    margin: float = 0.2
    # A count is beyond chance at this many standard errors.
    deviations: float = 2.0
    # Evidence for a large change must be this many times what a changed population gives.
    strong: float = 2.0

    def is_clearly_less(self, value: float, other: float) -> bool:
        return value < (1 - self.margin) * other

    def are_fewer(self, count: float, other: float) -> bool:
        return other - count > self.deviations * other**0.5


@dataclass(frozen=True)
class Unadapted:
    """How a model that does not adapt fares, on held-out source rows and on the target.

    `doubt` is the mean probability that it gives to classes other than its answer. The last two fields
    count a linear model's errors on the same source rows, without and with having trained on them.
    """

    accuracy: float
    kappa: float
    source_doubt: float
    target_doubt: float
    held_out_errors: int
    training_errors: int

    @classmethod
    def of(
        cls, y: Array, held_out: Array, target: Array, linear_held_out: Array, in_sample: Array
    ) -> "Unadapted":
        labels, n_classes = held_out.argmax(axis=1), held_out.shape[1]
        accuracy = float(np.mean(labels == y))
        chance = float(_shares(labels, n_classes) @ _shares(y, n_classes))
        # Doubt below one error in all held-out rows was never measured.
        doubts = (float(1 - scores.max(axis=1).mean()) + 1 / len(y) for scores in (held_out, target))
        errors = (int(np.sum(scores.argmax(axis=1) != y)) for scores in (linear_held_out, in_sample))
        return cls(accuracy, (accuracy - chance) / max(1 - chance, 1e-9), *doubts, *errors)  # type: ignore[arg-type]

    def has_separate_classes(self, bars: Bars) -> bool:
        return self.kappa >= bars.separation

    def is_hurt(self, bars: Bars) -> bool:
        return bars.is_clearly_less(self.source_doubt, self.target_doubt)

    def is_short_of_labels(self, bars: Bars) -> bool:
        """Whether the columns could tell the classes apart better, given more rows to learn from."""
        errors = self.training_errors, self.held_out_errors
        return self.kappa >= bars.learnable and bars.are_fewer(*errors) and bars.is_clearly_less(*errors)


@dataclass(frozen=True)
class Trial:
    """What adapting did to the target's labels.

    The cuts are how often neighbouring rows get different labels, relative to rows drawn at random.
    `shares_moved` is the least share of rows that must change class to turn one set of shares into the other.
    """

    plain_cuts: float
    adapted_cuts: float
    shares_moved: float
    n_rows: int

    def fits_clusters_better(self, bars: Bars) -> bool:
        cuts = self.adapted_cuts * self.n_rows, self.plain_cuts * self.n_rows
        return bars.is_clearly_less(*cuts) and bars.are_fewer(*cuts)


@dataclass(frozen=True)
class Displacement:
    """The target's `overlap` with the source, before and after recalibrating it, and its `gap_anomaly`."""

    overlap: float
    overlap_recalibrated: float
    gap_anomaly: float

    def is_an_offset(self, bars: Bars) -> bool:
        was_outside = self.overlap < bars.margin and self.overlap_recalibrated > 1 - bars.margin
        return was_outside and self.gap_anomaly > bars.strong


@dataclass(frozen=True)
class Verdict:
    action: Literal["plain", "self-train", "recalibrate"]
    shift: Literal["measurement", "population", "unclear", "none"]
    reason: str


class Evidence(Protocol):
    """Each measurement costs time, so the decision asks only for those that it needs."""

    @property
    def unadapted(self) -> Unadapted: ...
    @property
    def finds_shift(self) -> bool: ...
    @property
    def trial(self) -> Trial: ...
    @property
    def displacement(self) -> Displacement: ...


def decide(evidence: Evidence, bars: Bars) -> Verdict:
    verdict = _before_trial(evidence.unadapted, bars)
    if verdict is None:
        if not evidence.finds_shift:
            return Verdict(
                "plain", "none", "the domains differ no more than chance and other class shares explain"
            )
        verdict = _after_trial(evidence.unadapted, evidence.trial, bars)
    if verdict.action == "plain" and (found := evidence.displacement).is_an_offset(bars):
        reason = (
            f"only {found.overlap:.0%} of the target lies among the source's rows, but "
            f"{found.overlap_recalibrated:.0%} once each column is recalibrated, and the columns moved "
            "in a way that their correlations do not allow for other rows"
        )
        return Verdict("recalibrate", "measurement", reason)
    return verdict


def decide_how(evidence: Evidence, bars: Bars) -> Verdict:
    """Choose a way to adapt, when the user says that the measurement changed."""
    plain = evidence.unadapted
    has_clusters = plain.has_separate_classes(bars) or (
        plain.is_short_of_labels(bars) and not evidence.displacement.is_an_offset(bars)
    )
    return Verdict("self-train" if has_clusters else "recalibrate", "measurement", "you said so")


def _before_trial(plain: Unadapted, bars: Bars) -> Verdict | None:
    """Return the verdict, if it is settled without adapting on trial."""
    if plain.is_short_of_labels(bars) or (plain.has_separate_classes(bars) and plain.is_hurt(bars)):
        return None
    if not plain.has_separate_classes(bars):
        reason = (
            f"the classes overlap ({plain.accuracy:.0%} of held-out source rows are labelled rightly), so a "
            "changed measurement cannot be told from real change, which adapting would erase"
        )
        return Verdict("plain", "population", reason)
    return Verdict("plain", "population", f"the shift does not hurt the plain model: {_confidence(plain)}")


def _after_trial(plain: Unadapted, trial: Trial, bars: Bars) -> Verdict:
    cuts = (
        f"neighbouring target rows get different labels {trial.adapted_cuts:.1%} as often as random rows do, "
        f"against {trial.plain_cuts:.1%} without adapting"
    )
    keeps_shares = trial.shares_moved < bars.margin
    fits = plain.has_separate_classes(bars) and plain.is_hurt(bars) and trial.fits_clusters_better(bars)
    if fits and (keeps_shares or plain.target_doubt > bars.strong * plain.source_doubt):
        reason = f"the classes are well separated, the shift hurts the plain model ({_confidence(plain)}), "
        return Verdict(
            "self-train", "measurement", f"{reason}and adapting fits the target's clusters: {cuts}"
        )
    if not (fits or plain.is_short_of_labels(bars)):
        return Verdict("plain", "population", f"adapting fits the target's clusters no better: {cuts}")
    if not keeps_shares:
        reason = (
            f"adapting would move the class shares by {trial.shares_moved:.0%}, and too little confirms that"
        )
        return Verdict("plain", "unclear", reason)
    reason = (
        "the source has few labels for its many columns, so the target's rows help to learn, and "
        f"adapting moves the class shares by only {trial.shares_moved:.0%}"
    )
    return Verdict("self-train", "unclear", reason)


def shares_moved(labels: Array, others: Array, n_classes: int) -> float:
    return float(abs(_shares(labels, n_classes) - _shares(others, n_classes)).sum() / 2)


def _shares(labels: Array, n_classes: int) -> Array:
    return np.bincount(labels, minlength=n_classes) / len(labels)


def _confidence(plain: Unadapted) -> str:
    return (
        f"it expects {plain.target_doubt:.1%} errors on the target and {plain.source_doubt:.1%} on the source"
    )
