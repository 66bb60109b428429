"""From measurements to plain words."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.stats import entropy

from ..core.backend import Array
from ..core.kernels import evenly_spaced
from .accuracy import SHARES_IN_DOUBT, Estimate
from .opinions import Opinions

Verdict = Literal["good", "check", "poor"]

HEADLINES: dict[Verdict, str] = {
    "good": "The labels look reliable.",
    "check": "Check some of these labels by hand before you rely on them.",
    "poor": "Do not rely on these labels: many are probably wrong.",
}

_GOOD_FROM = 0.85
_POOR_BELOW = 0.55
# Labels are worth having if they mend this share of the errors of a guess.
_LEAST_GAIN_ON_GUESSING = 0.2
# With this many true labels, the measurement outweighs any sign of trouble that needs none.
_ENOUGH_LABELS = 100
_ENOUGH_ROWS = 30
_ENOUGH_ROWS_A_CLASS = 3
_COLLAPSED_BELOW = 0.4
_MANY_UNFAMILIAR, _MANY_NEW, _MANY_IN_DISPUTE = 0.1, 0.03, 0.25


@dataclass(frozen=True)
class Standing:
    """All that is known of the labels' accuracy, true labels included, beside what else one could answer.

    `plain_lead` is how much more accurate the plain model is, if that is beyond chance, and otherwise 0.
    """

    accuracy: Estimate
    n_classes: int
    majority_class: Any
    majority_share: float
    plain_lead: float
    n_measured: int

    def warnings(self) -> list[str]:
        found = []
        if not _beats(self.accuracy.accuracy, self.majority_share):
            found.append(
                f"Always answering {str(self.majority_class)!r} would score about {self.majority_share:.0%}, "
                f"and these labels about {self.accuracy.accuracy:.0%}. "
                "The probabilities may still rank the rows usefully."
            )
        if self.plain_lead:
            found.append(
                f"A plain model that does not adapt {'is' if self.n_measured else 'looks'} about "
                f"{100 * self.plain_lead:.0f} points more accurate."
            )
        return found

    def verdict(self, has_signs_of_trouble: bool) -> Verdict:
        found = self.accuracy
        is_useless = found.accuracy < _POOR_BELOW or not _beats(found.accuracy, 1 / self.n_classes)
        if is_useless or found.high < self.majority_share - _LEAST_GAIN_ON_GUESSING / 2:
            return "poor"
        is_in_doubt = has_signs_of_trouble and self.n_measured < _ENOUGH_LABELS
        return "good" if found.low >= _GOOD_FROM and not (is_in_doubt or self.warnings()) else "check"


def _beats(accuracy: float, guess: float) -> bool:
    return accuracy - guess > _LEAST_GAIN_ON_GUESSING * (1 - guess)


def reasons_for_width(opinions: Opinions) -> list[str]:
    """Say why the estimate's interval is wider than usual."""
    if opinions.shares_in_doubt >= SHARES_IN_DOUBT:
        return [
            "The gap between the domains may be a measurement offset or other class shares. The data cannot "
            f"tell which, and {opinions.shares_in_doubt:.0%} of the rows change class between the two, "
            "so the interval is wider. A few true labels would settle it."
        ]
    if opinions.disagreement >= _MANY_IN_DISPUTE:
        return [
            f"Adapting and not adapting disagree on {opinions.disagreement:.0%} of the rows, "
            "so the interval is wider. A few true labels would settle it."
        ]
    return []


def signs_of_trouble(
    labels: Array, opinions: Opinions, y: Array, classes: Array, unfamiliar_share: float
) -> list[str]:
    """`labels` and `y` are the class indices of the opinions' rows and of the source."""
    found, is_known = [], labels <= y.max()
    # Fewer classes than the source has are no trouble where the second opinions find as few.
    if is_known.any() and all(
        has_collapsed(labels[is_known], others) for others in (y, opinions.consensus.argmax(axis=1))
    ):
        found.append(_collapse_warning(labels, y, classes))
    if (new_share := opinions.newness[is_known].sum() / len(labels)) >= _MANY_NEW and is_known.all():
        found.append(
            f"About {new_share:.0%} of the target rows resemble no source class, and seem to be of new "
            "classes. They count as wrong. To label them as such, pass unknown_label= or --unknown."
        )
    elif unfamiliar_share > _MANY_UNFAMILIAR and is_known.all():
        found.append(f"{unfamiliar_share:.0%} of the target rows lie far from every source row.")
    if min(len(labels), len(y)) < _ENOUGH_ROWS or len(y) < _ENOUGH_ROWS_A_CLASS * len(classes):
        found.append(
            f"With so few rows ({len(y):,} in the source, {len(labels):,} in the target), "
            "these checks say little and the estimate may be far off."
        )
    return found


def has_collapsed(labels: Array, others: Array) -> bool:
    """Whether the labels cover far fewer classes than as many of the others would."""
    drawn = np.sort(others)[evenly_spaced(len(others), len(labels))]
    used, expected = (np.expm1(entropy(np.bincount(indices))) for indices in (labels, drawn))
    # A handful of rows can miss a rare class by chance.
    return bool(used < _COLLAPSED_BELOW * expected and len(labels) * min(expected, 1) >= _ENOUGH_ROWS / 2)


def _collapse_warning(labels: Array, y: Array, classes: Array) -> str:
    shares = np.bincount(labels, minlength=len(classes)) / len(labels)
    order = np.argsort(-shares, kind="stable")
    main = order[: 1 + int((shares[order].cumsum() < 0.9).sum())]
    where = (
        f"the one class {str(classes[main[0]])!r}"
        if len(main) == 1
        else f"{len(main)} of the {len(classes):,} classes"
    )
    return (
        f"Predictions have collapsed onto few classes: {shares[main].sum():.0%} of the target rows went to "
        f"{where}, against {np.isin(y, main).mean():.0%} of the source. Other models find more classes there."
    )
