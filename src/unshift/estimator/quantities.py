"""Labels that are numbers: telling a quantity from class codes, and checking one."""

from typing import Literal

import numpy as np
import pandas as pd

from ..core.backend import Array

# Half-star ratings and marks out of ten are classes.
FEW_VALUES = 10
# With this many values, and this share of them on one or two rows, no classifier could learn them.
_MANY_VALUES, _MANY_RARE = 50, 0.2
# The share of rows with a value of their own, which is the chance that the next row has a new one.
_MANY_UNIQUE = 0.15


def label_kind(values: Array, counts: Array) -> Literal["classes", "quantity", "doubtful"]:
    """Judge labels by their sorted distinct `values`, and the number of rows of each."""
    if len(values) <= FEW_VALUES + 1:
        return "classes"
    values, are_rare = values.astype(float), np.mean(counts <= 2) >= _MANY_RARE
    # A quantity takes most of the values in its range that its rounding allows.
    is_filled = 2 * len(values) * np.diff(values).min() >= np.ptp(values)
    if (n_fractions := np.count_nonzero(values % 1)) > FEW_VALUES:
        return "quantity" if are_rare or is_filled else "doubtful"  # codes such as 250.01 recur
    # Classes are often balanced, or numbered by their size. Chance seldom orders a quantity's counts so.
    if not n_fractions and counts[0] > 2 and (np.diff(counts) <= 0).all():
        return "classes"
    if not n_fractions and len(values) >= 0.9 * np.ptp(values):
        return "classes" if values[0] in (0, 1) and not _vary_smoothly(counts) else "doubtful"
    # Codes with a long tail have rare values too, but those make up few of the rows.
    is_open = np.sum(counts == 1) >= _MANY_UNIQUE * counts.sum() or _vary_smoothly(counts)
    is_many = len(values) > _MANY_VALUES or len(values) > max(counts.sum() / 2, 2 * FEW_VALUES)
    if are_rare and is_many and (is_open or len(values) > 10 * _MANY_VALUES):
        return "quantity"
    return "doubtful" if are_rare or is_filled else "classes"


def _vary_smoothly(counts: Array) -> bool:
    """Neighbouring values of a count or a score are about equally common. Class codes are in no order."""
    sizes = np.log(counts)
    return bool(np.ptp(sizes) > np.log(5) and np.mean(np.diff(sizes) ** 2) < sizes.var() / 2)


def as_quantities(labels: Array, name: str, positions: Array | None = None, gaps: bool = False) -> Array:
    """Return labels as floats. With `gaps`, None and NaN pass as NaN. `positions` numbers rows in errors."""
    if labels.dtype.kind not in "fiubOUT":
        raise ValueError(f"Unknown label type: {name} should hold real numbers, not {labels.dtype}.")
    values = pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(float, na_value=np.nan)
    bad = np.flatnonzero(~np.isfinite(values) & ~(gaps & pd.isna(labels)))
    if len(bad):
        label, row = labels[bad[:1]].tolist()[0], bad[0] if positions is None else positions[bad[0]]
        advice = "Every source row needs a label." if pd.isna(label) else "Labels must be finite numbers."
        advice += " To predict classes, use unshift.AutoAdapter." * isinstance(label, str)
        shown = "NaN or None" if pd.isna(label) else repr(label)
        raise ValueError(f"{name} contains {shown} at row {row} ({len(bad):,} in all). {advice}")
    return values


def are_masked(labels: Array, source_labels: Array) -> Array:
    """Mark target labels that are -1 for "unknown", as is customary for classes."""
    is_marked = labels == -1
    if min(source_labels.min(), np.nanmin(labels[~is_marked], initial=0)) >= 0:
        return is_marked
    if (
        is_marked.sum() > max(np.sum(~np.isnan(labels)) / 2, FEW_VALUES)
        and np.mean(source_labels == -1) < 0.1
    ):
        raise ValueError("Most of y_target is -1, which could be a true value. Mark unknown labels with NaN.")
    return np.zeros(len(labels), bool)
