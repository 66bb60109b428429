"""Labels of any type: classes to indices and back, and telling a quantity from class codes."""

from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from unshift.core.backend import Array, dense, to_numpy

_TEXT_PLACEHOLDER = "<unlabelled>"
_REGRESSOR = "To predict a quantity, use unshift.AutoAdapterRegressor or unshift.AdaptedRegressor."
# Half-star ratings and marks out of ten are classes.
FEW_VALUES = 10
# With this many values, and this share of them on one or two rows, no classifier could learn them.
_MANY_VALUES, _MANY_RARE = 50, 0.2
# The share of rows with a value of their own, which is the chance that the next row has a new one.
_MANY_UNIQUE = 0.15


def as_labels(y: Any, name: str, n_rows: int) -> Array:
    """Return `y` as a vector with one entry a row, without looking at its values."""
    if y is None:
        raise ValueError(f"Domain adaptation requires {name} to be passed, but the target y is None.")
    if isinstance(y, np.ma.MaskedArray):
        y = np.where(np.ma.getmaskarray(y), np.array(None), y.data)
    # NumPy would turn a list such as ["cat", None] or ["cat", nan] into text throughout.
    mixed = isinstance(y, list | tuple) and len(set(map(type, y))) > 1
    labels = np.asarray(dense(to_numpy(y)), dtype=object if mixed else None)
    if labels.ndim == 2 and labels.shape[1] == 1:
        column_or_1d(np.zeros(labels.shape), warn=True)
        labels = labels[:, 0]
    if labels.ndim != 1:
        remedy = f" If it is one-hot, pass np.argmax({name}, axis=1)." if labels.ndim == 2 else ""
        raise ValueError(
            f"{name} should be a 1d array with one label a row, but has shape {labels.shape}.{remedy}"
        )
    if len(labels) != n_rows:
        raise ValueError(f"{name} has {len(labels):,} labels for {n_rows:,} rows.")
    return labels


def as_objects(labels: Array) -> Array:
    """Return labels that compare by value. NumPy would make a time a date or an integer, by its unit."""
    return np.asarray(pd.Index(labels).astype(object) if labels.dtype.kind in "Mm" else labels, dtype=object)


def encode_labels(labels: Array, name: str, positions: Array | None = None) -> tuple[Array, Array]:
    """Return the sorted classes and each row's index into them. `positions` numbers rows in errors."""
    missing = np.flatnonzero(pd.isna(labels))
    if len(missing):
        row = missing[0] if positions is None else positions[missing[0]]
        raise ValueError(
            f"{name} contains NaN or None at row {row} ({len(missing):,} in all). "
            "Every source row needs a label."
        )
    if labels.dtype == object and not isinstance(labels[0], str):
        labels = pd.Series(labels).infer_objects().to_numpy()
    if labels.dtype.kind in "fc":
        whole = np.isfinite(labels) & (labels == labels.real.round())
        if not whole.all():
            raise ValueError(
                f"Unknown label type: {name} holds continuous values, such as {labels[~whole][0]}. "
                f"Labels must name classes: whole numbers or text. {_REGRESSOR}"
            )
    try:
        classes, indices = np.unique(labels, return_inverse=True)
    except TypeError:
        kinds = ", ".join(sorted({type(label).__name__ for label in labels}))
        raise ValueError(f"{name} mixes labels of different types ({kinds}). Use one type.") from None
    if len(classes) < 2:
        raise ValueError(f"{name} has only one class ({classes[0]}). At least two are needed.")
    return classes, indices


def refuse_quantity(classes: Array, counts: Array, name: str) -> None:
    """Refuse whole numbers, such as prices, that are plainly no class codes."""
    if classes.dtype.kind in "iuf" and label_kind(classes, counts) == "quantity":
        raise ValueError(
            f"{name} has {len(classes):,} different numbers from {classes[0]:g} to {classes[-1]:g}, and "
            f"looks like a quantity. {_REGRESSOR} If the numbers name classes, pass them as text."
        )


def class_positions(labels: Array, classes: Array) -> Array:
    """Return each label's index into `classes`, or -1."""
    return pd.Index(as_objects(classes), dtype=object).get_indexer(pd.Index(as_objects(labels), dtype=object))


def encode_known(labels: Array, classes: Array) -> Array:
    """Return indices into `classes` for the labels that are given, and -1 for None or NaN."""
    indices = class_positions(labels, classes)
    foreign = np.flatnonzero((indices < 0) & ~pd.isna(labels))
    if len(foreign):
        raise ValueError(
            f"y_target has the label {labels[foreign[:1]].tolist()[0]!r} at row {foreign[0]}, which is not a "
            "source class. Mark missing labels with None or NaN, or name new classes with unknown_label."
        )
    return indices


def with_unknown(classes: Array, unknown_label: Any) -> Array:
    """Return the source's classes, followed by the label for all others if there is one."""
    if unknown_label is None:
        return classes
    if unknown_label in as_objects(classes).tolist():
        raise ValueError(f"unknown_label={unknown_label!r} is a class of the source. Choose another label.")
    kinds = {classes.dtype.kind, np.asarray(unknown_label).dtype.kind}
    # NumPy would turn numbers into text, or True into 1.
    is_alike = kinds <= set("iuf") or kinds == {"U"}
    return np.append(
        classes if is_alike else as_objects(classes), np.array(unknown_label, None if is_alike else object)
    )


def as_known_or_unknown(labels: Array, classes: Array, unknown_label: Any) -> Array:
    """Return true labels with `unknown_label`, if there is one, in place of each that is not a class."""
    if unknown_label is None:
        return labels
    is_class = class_positions(labels, classes) >= 0
    return np.where(is_class | pd.isna(labels), as_objects(labels), np.array(unknown_label, object))


def ordered_shares(class_shares: Any, classes: Array) -> Array | None:
    """Return the user's share of each class, in the order of `classes`. A class left out has none."""
    if class_shares is None:
        return None
    shares, names = np.zeros(len(classes)), as_objects(classes).tolist()
    # The command line's labels are text, even where they are typed as numbers.
    positions = {str(name): i for i, name in enumerate(names)} | {name: i for i, name in enumerate(names)}
    for label, share in class_shares.items():
        position = positions.get(label, positions.get(str(label)))
        if position is None:
            raise ValueError(f"class_shares has {label!r}, which is not among the classes {names[:20]}.")
        if not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise ValueError(f"class_shares gives {label!r} the share {share!r}. Give a number from 0 to 1.")
        shares[position] = share
    if abs(shares.sum() - 1) > 0.02:
        raise ValueError(f"class_shares should add up to 1, but adds up to {shares.sum():.3g}.")
    return shares / shares.sum()


def placeholder(labels: Array) -> Any:
    """Return what stands in for the labels of target rows: -1, NaN or a text, and never a real class."""
    if labels.dtype.kind == "f" and (labels % 1 > 0).any():
        return np.nan
    if labels.dtype.kind in "UT" or (len(labels) and isinstance(labels[0], str)):
        return _TEXT_PLACEHOLDER
    if labels.dtype.kind in "if" and (labels == -1).any():
        return int(np.nanmin(labels)) - 1
    return -1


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


def as_quantities(
    labels: Array, name: str, positions: Array | None = None, with_missing: bool = False
) -> Array:
    """Return labels as floats. `with_missing` lets None and NaN pass. `positions` numbers rows in errors."""
    if labels.dtype.kind not in "fiubOUT":
        raise ValueError(f"Unknown label type: {name} should hold real numbers, not {labels.dtype}.")
    values = pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(float, na_value=np.nan)
    bad = np.flatnonzero(~np.isfinite(values) & ~(with_missing & pd.isna(labels)))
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
