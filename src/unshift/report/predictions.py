"""Plots of a model's predictions: their confidence, how they settled, and where they were wrong."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from sklearn.utils.validation import check_is_fitted

from unshift.estimator.labels import as_labels
from unshift.report.style import (
    MAX_CLASSES,
    NEUTRAL_COLOUR,
    SOURCE_COLOUR,
    TARGET_COLOUR,
    WRONG_COLOUR,
    Display,
    as_percent,
    name_rows,
    shorten,
)


class ConfidenceDisplay(Display):
    """A histogram of the probability that each row's predicted class was given.

    Parameters
    ----------
    confidence : array-like of shape (n_rows,)
        The probability of each row's predicted class.
    """

    def __init__(self, confidence: np.ndarray) -> None:
        self.confidence = confidence

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Plot the confidence on the target rows that `estimator` was fitted with."""
        check_is_fitted(estimator)
        return cls(np.asarray(estimator.target_proba_.max(axis=1))).plot(ax)

    def _draw(self, ax: Axes) -> None:
        # Rounding can put a probability just above 1, outside the last bin.
        ax.hist(np.minimum(self.confidence, 1), bins=20, range=(0, 1), color=TARGET_COLOUR, rwidth=0.9)
        ax.set(xlim=(0, 1), xlabel="Confidence", ylabel="Target rows")
        ax.xaxis.set_major_formatter(as_percent)
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


class ConvergenceDisplay(Display):
    """The share of target labels that each round changed.

    Parameters
    ----------
    rounds : array-like of shape (n_rounds,)
        The number of each round.
    changed : array-like of shape (n_rounds,)
        The share of labels that it changed.
    """

    def __init__(self, rounds: np.ndarray, changed: np.ndarray) -> None:
        self.rounds = rounds
        self.changed = changed

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Plot `history_` from the second round on: the first has no labels to change."""
        check_is_fitted(estimator)
        history = pd.DataFrame(estimator.history_[1:], columns=["round", "changed"], dtype=float)
        return cls(history["round"].to_numpy(), history["changed"].to_numpy()).plot(ax)

    def _draw(self, ax: Axes) -> None:
        marker = "o" if len(self.rounds) <= 30 else None
        ax.plot(self.rounds, self.changed, color=TARGET_COLOUR, marker=marker, markersize=4, clip_on=False)
        top = 1.1 * np.max(self.changed, initial=0.01)
        ax.set(ylim=(0, top), xlabel="Round", ylabel="Target labels changed")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.yaxis.set_major_formatter(as_percent)


class ConfusionDisplay(Display):
    """A confusion matrix that stays legible however many classes there are.

    Parameters
    ----------
    counts : ndarray of shape (n_labels, n_labels)
        Rows are true classes, and columns are predicted ones.
    labels : sequence of str
        The name of each row and column.
    n_classes : int
        How many classes there were, before any were pooled.
    """

    def __init__(self, counts: np.ndarray, labels: list[Any], n_classes: int) -> None:
        self.counts = counts
        self.labels = labels
        self.n_classes = n_classes

    @classmethod
    def from_estimator(cls, estimator: Any, y_target: Any, **options: Any) -> Self:
        """Compare the labels of the fitted target rows with the true ones. See `from_predictions`."""
        check_is_fitted(estimator)
        return cls.from_predictions(y_target, estimator.target_labels_, **options)

    @classmethod
    def from_predictions(
        cls, y_true: Any, y_pred: Any, *, max_classes: int = MAX_CLASSES, ax: Axes | None = None
    ) -> Self:
        """Plot the rows whose true label is not None or NaN.

        Past `max_classes`, the classes involved in the fewest mistakes are pooled as "(others)".
        """
        truth, predicted = _known_pairs(y_true, y_pred)
        if not len(truth):
            raise ValueError("There are no true labels to compare with: every one is None or NaN.")
        codes, classes = pd.factorize(np.concatenate([truth, predicted], dtype=object), sort=True)
        codes, labels = codes.reshape(2, -1), classes.tolist()
        if len(classes) > max_classes:
            mistakes = np.bincount(codes[:, codes[0] != codes[1]].ravel(), minlength=len(classes))
            shown = np.sort(np.argsort(-mistakes, kind="stable")[: max_classes - 1])
            place = np.full(len(classes), len(shown))
            place[shown] = np.arange(len(shown))
            codes, labels = place[codes], [*classes[shown], "(others)"]
        counts = np.bincount(codes[0] * len(labels) + codes[1], minlength=len(labels) ** 2)
        return cls(counts.reshape(len(labels), -1), labels, len(classes)).plot(ax)

    def _draw(self, ax: Axes) -> None:
        shares = self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
        right = np.eye(len(shares), dtype=bool)
        pooled = self.n_classes > len(self.labels)
        for (row, column), count in np.ndenumerate(self.counts):
            colour = SOURCE_COLOUR if right[row, column] else WRONG_COLOUR
            if pooled and row == column == len(shares) - 1:
                colour = NEUTRAL_COLOUR  # holds both right and wrong rows
            if count:
                depth = 0.08 + 0.92 * shares[row, column]
                ax.fill_between(
                    [column - 0.47, column + 0.47], row - 0.47, row + 0.47, fc=colour, alpha=depth
                )
                text, size = (_compact(count), 8) if len(shares) > 4 else (f"{count:,}", 10)
                ink = "white" if depth > 0.7 else "black"
                ax.text(column, row, text, ha="center", va="center", color=ink, size=size)
        name_rows(ax, self.labels, width=14)
        names = [shorten(label, 14) for label in self.labels]
        rotation = 90 if max(map(len, names)) * len(names) > 26 else 0
        ax.set_xticks(range(len(names)), names, parse_math=False, usetex=False, rotation=rotation)
        ax.set(xlim=(-0.5, len(names) - 0.5), xlabel="Predicted", ylabel="True")
        ax.tick_params(length=0)


def _known_pairs(y_true: Any, y_pred: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the true and predicted labels of the rows whose true label is known."""
    predicted = np.asarray(y_pred)
    truth = as_labels(y_true, "y_target", len(predicted))
    known = ~pd.isna(truth)
    if not known.all():
        truth, predicted = truth[known], predicted[known]
    kinds = [{isinstance(label, str) for label in labels[:1000]} for labels in (truth, predicted)]
    if len(truth) and kinds[0].isdisjoint(kinds[1]):
        raise ValueError(
            f"The true labels, such as {truth[:1].tolist()[0]!r}, and the predicted ones, such as "
            f"{predicted[:1].tolist()[0]!r}, should both be text or both be numbers."
        )
    return truth, predicted


def _compact(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{count / 1e3:.0f}k" if count < 999_500 else f"{count / 1e6:.0f}M"
