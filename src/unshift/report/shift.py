"""Plots of how the target differs from the source."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from unshift.diagnostics import Diagnosis, domain_pictures
from unshift.estimator.labels import as_objects
from unshift.report.style import (
    MAX_CLASSES,
    SOURCE_COLOUR,
    TARGET_COLOUR,
    Display,
    as_percent,
    legend_above,
    name_rows,
)


class DomainsDisplay(Display):
    """Source and target rows in two dimensions.

    Parameters
    ----------
    source, target : ndarray of shape (n_rows, 2)
        The coordinates of each domain's rows.
    """

    def __init__(self, source: np.ndarray, target: np.ndarray) -> None:
        self.source = source
        self.target = target

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X_source: Any,
        X_target: Any,
        *,
        adapted: bool = True,
        source_domain: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """Plot a sample of each domain after adaptation, or before it with `adapted=False`."""
        before, after = domain_pictures(estimator, X_source, X_target, source_domain=source_domain)
        return cls._from_picture(after if adapted else before, ax)

    @classmethod
    def from_diagnosis(cls, diagnosis: Diagnosis, *, adapted: bool = True, ax: Axes | None = None) -> Self:
        """As `from_estimator`, with the sample that `diagnose` has already drawn."""
        return cls._from_picture(diagnosis.after if adapted else diagnosis.before, ax)

    @classmethod
    def _from_picture(cls, picture: Any, ax: Axes | None) -> Self:
        if picture is None:
            raise ValueError("The estimator has no transform, so there are no adapted features to plot.")
        return cls(picture.source, picture.target).plot(ax)

    def _draw(self, ax: Axes) -> None:
        size = 12 if len(self.source) + len(self.target) > 200 else 30
        domains = ("Source", self.source, SOURCE_COLOUR, "o"), ("Target", self.target, TARGET_COLOUR, "^")
        for name, points, colour, marker in domains:
            ax.scatter(points[:, 0], points[:, 1], size, colour, marker=marker, alpha=0.65, lw=0, label=name)
        ax.set(xticks=[], yticks=[], xlabel="First principal axis", ylabel="Second principal axis")
        legend_above(ax)


class ClassSharesDisplay(Display):
    """Each class's share of the source, beside its estimated share of the target.

    Parameters
    ----------
    classes : array-like of shape (n_classes,)
        The class labels.
    source_shares, target_shares : array-like of shape (n_classes,)
        Each class's share of each domain.
    true_shares : array-like of shape (n_classes,), optional
        The shares among the target rows that have a true label, if any do.
    """

    def __init__(
        self,
        classes: np.ndarray,
        source_shares: np.ndarray,
        target_shares: np.ndarray,
        true_shares: np.ndarray | None = None,
    ) -> None:
        self.true_shares = true_shares
        self.classes = classes
        self.source_shares = source_shares
        self.target_shares = target_shares

    @classmethod
    def from_diagnosis(
        cls, diagnosis: Diagnosis, *, max_classes: int = MAX_CLASSES, ax: Axes | None = None
    ) -> Self:
        """Plot every class or, past `max_classes`, those whose share moved most."""
        source, target = diagnosis.source_shares, diagnosis.target_shares
        shown = np.arange(len(source))
        if len(shown) > max_classes:
            shown = np.argsort(-abs(target - source), kind="stable")[:max_classes]
        classes, measured = diagnosis.classes[shown], diagnosis.measured
        true = (
            np.array([measured.shares.get(name, 0.0) for name in as_objects(classes)]) if measured else None
        )
        return cls(classes, source[shown], target[shown], true).plot(ax)

    def _draw(self, ax: Axes) -> None:
        rows = np.arange(len(self.classes))
        ax.barh(rows - 0.19, self.source_shares, 0.36, color=SOURCE_COLOUR, label="Source")
        ax.barh(rows + 0.19, self.target_shares, 0.36, color=TARGET_COLOUR, label="Target, estimated")
        if self.true_shares is not None:
            ax.scatter(
                self.true_shares, rows + 0.19, 24, "black", marker="D", label="True", zorder=3, clip_on=False
            )
        name_rows(ax, self.classes)
        ax.set_xlabel("Share of rows")
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(as_percent)
        legend_above(ax)


class ShiftedColumnsDisplay(Display):
    """The columns that differ most between the domains.

    Parameters
    ----------
    names : sequence of str
        The columns' names.
    sizes : sequence of float
        The size of each column's shift, in standard deviations.
    directions : sequence of str
        The direction of each column's shift, as in `ColumnShift`.
    """

    def __init__(self, names: Sequence[str], sizes: Sequence[float], directions: Sequence[str]) -> None:
        self.names = names
        self.sizes = sizes
        self.directions = directions

    @classmethod
    def from_diagnosis(cls, diagnosis: Diagnosis, *, ax: Axes | None = None) -> Self:
        """Plot `diagnosis.shifted_columns`."""
        shifts = diagnosis.shifted_columns
        return cls([s.name for s in shifts], [s.size for s in shifts], [s.direction for s in shifts]).plot(ax)

    def _draw(self, ax: Axes) -> None:
        bars = ax.barh(range(len(self.names)), self.sizes, 0.7, color=TARGET_COLOUR)
        ax.bar_label(bars, self.directions, padding=3, fontsize="small")
        name_rows(ax, self.names)
        ax.set(xlim=(0, 1.35 * max(self.sizes, default=1)), xlabel="Standard deviations")
        ax.xaxis.set_major_locator(MaxNLocator(4))
