"""What the plots share: colours, axes, and users' text made fit to draw."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import accumulate
from typing import Self

from matplotlib.axes import Axes

# These stay apart for readers with any common form of colour blindness.
SOURCE_COLOUR = "#2b6cb0"
TARGET_COLOUR = "#e07b1a"
NEUTRAL_COLOUR = "#718096"
WRONG_COLOUR = "#b8322a"

FIGURE_SIZE = (4.4, 3.3)  # legible at the width of a phone
MAX_CLASSES = 12


class Display(ABC):
    """A plot that keeps its data, as scikit-learn's displays do, so that it can be drawn again."""

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new pyplot figure. Sets `ax_` and `figure_`."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=FIGURE_SIZE, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        self._draw(ax)
        return self

    @abstractmethod
    def _draw(self, ax: Axes) -> None: ...


def legend_above(ax: Axes) -> None:
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=3,
        frameon=False,
        borderaxespad=0,
        handlelength=1,
        markerscale=1.8,
    )


def as_percent(share: float, _position: float) -> str:
    return f"{100 * share:g}%"


def name_rows(ax: Axes, names: Iterable[object], width: int = 20) -> None:
    """Label the y positions 0, 1, ... from the top down with users' text, which is never read as TeX."""
    labels = [shorten(name, width) for name in names]
    ax.set_yticks(range(len(labels)), labels, parse_math=False, usetex=False)
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def shorten(name: object, width: int) -> str:
    """Return one line of at most `width` columns. Both ends stay, since names often differ only in one."""
    # SVG cannot hold control characters, surrogates or unassigned code points.
    text = "".join(" " if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in str(name))
    widths = [2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text]
    if sum(widths) <= width:
        return text
    head = sum(total <= width // 2 for total in accumulate(widths))
    tail = sum(total < width // 2 for total in accumulate(reversed(widths)))
    return f"{text[:head]}…{text[-tail:]}"
