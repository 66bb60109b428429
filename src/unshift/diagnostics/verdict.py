"""From measurements to plain words."""

from typing import Literal

import numpy as np
from scipy.stats import entropy

from unshift.core.backend import Array
from unshift.core.sampling import evenly_spaced
from unshift.diagnostics.accuracy import SHARES_IN_DOUBT, Estimate, References
from unshift.diagnostics.measured import Measured

Verdict = Literal["good", "check", "poor"]

HEADLINES: dict[Verdict, str] = {
    "good": "The labels look reliable.",
    "check": "Check some of these labels by hand before you rely on them.",
    "poor": "Do not rely on these labels: many are probably wrong.",
}

# "good" needs the interval's low end to reach the first accuracy, and an estimate below the second is "poor".
# Moving them apart makes both verdicts safer, and leaves more at "check".
_GOOD_FROM = 0.85
_POOR_BELOW = 0.55
# Labels are worth having if they correct this share of the errors of a guess.
_LEAST_GAIN_ON_GUESSING = 0.2
# With this many true labels, the measurement outweighs any sign of trouble that needs none.
_ENOUGH_LABELS = 100
# With fewer rows, in all or per class, a warning says that the checks are unreliable.
_ENOUGH_ROWS = 30
_ENOUGH_ROWS_PER_CLASS = 3
# Labels have collapsed if they use under this share of the expected classes. Higher also warns of targets
# that really have fewer.
_COLLAPSED_BELOW = 0.4
# Shares of rows from which a warning is given: that are far from every class, that seem to be of new classes,
# and whose label depends on adapting. Lower warns sooner, and more often for nothing.
_MANY, _MANY_NEW, _MANY_IN_DISPUTE = 0.1, 0.03, 0.25


def judge(
    found: Estimate, shares: Array, lead: float, measured: Measured | None, classes: Array, is_troubled: bool
) -> tuple[Verdict, list[str]]:
    """Set all that is known of the labels' accuracy beside what else one could answer. Also return warnings.

    `shares` are the target's, of the source's `classes`. `lead` is how much more accurate the source-only
    model is, if that is beyond chance, and otherwise 0. `is_troubled` is for any of the `signs_of_trouble`.
    """
    warnings = []
    if not _beats(found.accuracy, shares.max()):
        warnings.append(
            f"Always answering {str(classes[shares.argmax()])!r} would score about {shares.max():.0%}, and "
            f"these labels about {found.accuracy:.0%}. The probabilities may still rank the rows usefully."
        )
    if lead:
        warnings.append(
            f"A source-only model {'is' if measured else 'looks'} about {100 * lead:.0f} points "
            "more accurate."
        )
    is_useless = found.accuracy < _POOR_BELOW or not _beats(found.accuracy, 1 / len(classes))
    if is_useless or found.high < shares.max() - _LEAST_GAIN_ON_GUESSING / 2:
        return "poor", warnings
    if measured:
        is_troubled = (is_troubled and measured.rows < _ENOUGH_LABELS) or measured.accuracy < _GOOD_FROM
    return "good" if found.low >= _GOOD_FROM and not (is_troubled or warnings) else "check", warnings


def close_call(n_disputed: int, n_rows: int) -> str:
    """Return what the headline adds for a close call, and otherwise nothing."""
    if not n_disputed:
        return ""
    return (
        f" This is a close call: about {n_disputed:,} of the {n_rows:,} predictions depend on whether the "
        "measurement or the population changed. To settle it, run again with --shift measurement or --shift "
        "population, or with ten true labels in --target-labels FILE (in Python, shift= or y_target=)."
    )


def _beats(accuracy: float, guess: float) -> bool:
    return accuracy - guess > _LEAST_GAIN_ON_GUESSING * (1 - guess)


def reasons_for_width(reference: References) -> list[str]:
    """Say why the estimate's interval is wider than usual."""
    found = []
    if (share := reference.strangeness.mean()) >= _MANY:
        found.append(f"{share:.0%} of the target rows lie far from every source class, and may be of none.")
    if reference.narrowness.mean() >= _MANY:
        found.append(
            "The target seems to lack many of the source's classes, which makes its shift hard to find."
        )
    if reference.shares_in_doubt >= SHARES_IN_DOUBT:
        found.append(
            "The gap between the domains may be a measurement offset or other class shares. The data cannot "
            f"tell which, and {reference.shares_in_doubt:.0%} of the rows change class between the two."
        )
    elif reference.disagreement >= _MANY_IN_DISPUTE:
        found.append(f"Adapting and not adapting disagree on {reference.disagreement:.0%} of the rows.")
    return [f"{reason} So the interval is wider. A few true labels would settle it." for reason in found]


def signs_of_trouble(labels: Array, reference: References, y: Array, classes: Array) -> list[str]:
    """`labels` and `y` are the class indices of the rows of `reference` and of the source."""
    found, is_known = [], labels <= y.max()
    # Fewer classes than the source has are no trouble where the reference models find as few.
    if is_known.any() and all(
        has_collapsed(labels[is_known], others) for others in (y, reference.consensus.argmax(axis=1))
    ):
        found.append(_collapse_warning(labels, y, classes))
    # A model that rejects rows itself is bound to differ a little from the reference models.
    if (new_share := reference.newness[is_known].sum() / len(labels)) >= (
        _MANY_NEW if is_known.all() else _MANY
    ):
        advice = "" if len(classes) > y.max() + 1 else " To label them, pass unknown_label= or --unknown."
        found.append(
            f"About {new_share:.0%} of the target rows got a source label but resemble no source class, and "
            f"seem to be of new classes. They count as wrong.{advice}"
        )
    if min(len(labels), len(y)) < _ENOUGH_ROWS or len(y) < _ENOUGH_ROWS_PER_CLASS * len(classes):
        found.append(
            f"With so few rows ({len(y):,} in the source, {len(labels):,} to label in the target), "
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
