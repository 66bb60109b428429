"""From measurements to plain words."""

from typing import Literal

import numpy as np
from scipy.stats import entropy

from ..core.backend import Array

Verdict = Literal["good", "check", "poor"]

HEADLINES: dict[Verdict, str] = {
    "good": "The labels look reliable.",
    "check": "The labels look useful, but check some by hand before you rely on them.",
    "poor": "Do not rely on these labels: many are probably wrong.",
}

_GOOD_FROM = 0.85
_POOR_BELOW = 0.55
_LEAST_GAIN_ON_GUESSING = 0.2
_ENOUGH_ROWS = 30
_ENOUGH_ROWS_A_CLASS = 3
_COLLAPSED_BELOW = 0.4
_MANY_UNFAMILIAR = 0.1


def verdict(accuracy: float, n_classes: int, warnings: tuple[str, ...]) -> Verdict:
    chance = 1 / n_classes
    if accuracy < max(_POOR_BELOW, chance + _LEAST_GAIN_ON_GUESSING * (1 - chance)):
        return "poor"
    return "good" if accuracy >= _GOOD_FROM and not warnings else "check"


def warnings_about(labels: Array, y: Array, classes: Array, n_unfamiliar: int) -> tuple[str, ...]:
    """`labels` and `y` are the class indices of the checked target rows and of the source."""
    found = []
    if has_collapsed(labels, y):
        found.append(_collapse_warning(labels, y, classes))
    if n_unfamiliar > _MANY_UNFAMILIAR * len(labels):
        found.append(
            f"{n_unfamiliar / len(labels):.0%} of the target rows resemble no source class. "
            "They may be new classes, or new variants of known ones. Each still gets a source label."
        )
    if min(len(labels), len(y)) < _ENOUGH_ROWS or len(y) < _ENOUGH_ROWS_A_CLASS * len(classes):
        found.append(
            f"With so few rows ({len(y):,} in the source, {len(labels):,} in the target), "
            "these checks say little and the estimate may be far off."
        )
    return tuple(found)


def has_collapsed(labels: Array, y: Array) -> bool:
    """Whether the labels cover far fewer classes than as many rows drawn from the source would."""
    drawn = y if len(labels) >= len(y) else np.random.default_rng(0).choice(y, len(labels), replace=False)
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
        f"{where}, against {np.isin(y, main).mean():.0%} of the source. "
        "Unless the target really lacks the other classes, adaptation has failed."
    )
