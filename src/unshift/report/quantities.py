"""Plots of a regressor's predictions."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from unshift.core.sampling import evenly_spaced
from unshift.report.style import (
    NEUTRAL_COLOUR,
    SOURCE_COLOUR,
    TARGET_COLOUR,
    Display,
    as_percent,
    legend_above,
)

_MOST_POINTS = 1000


class ValuesDisplay(Display):
    """Histograms of the source's labels and of the target's predictions.

    Parameters
    ----------
    source_values : array-like of shape (n_source,)
        The source's labels.
    predictions : array-like of shape (n_target,)
        The target's predictions.
    """

    def __init__(self, source_values: np.ndarray, predictions: np.ndarray) -> None:
        self.source_values = source_values
        self.predictions = predictions

    def _draw(self, ax: Axes) -> None:
        series = (
            ("Source", self.source_values, SOURCE_COLOUR),
            ("Target, predicted", self.predictions, TARGET_COLOUR),
        )
        # A few wild values go into the outer bins, or they would squeeze the rest into one.
        ends = np.array([np.quantile(values, [0.002, 0.998]) for _, values, _ in series])
        edges = np.histogram_bin_edges(ends, 25)
        for name, values, colour in series:
            shares = np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0] / len(values)
            ax.stairs(shares, edges, fill=True, color=colour, alpha=0.55, label=name)
        ax.set(xlabel="Value", ylabel="Share of rows")
        ax.xaxis.set_major_locator(MaxNLocator(4))
        ax.yaxis.set_major_formatter(as_percent)
        legend_above(ax)


class ErrorsDisplay(Display):
    """Predictions against true values, for up to a thousand rows.

    Parameters
    ----------
    truth, predictions : array-like of shape (n_rows,)
        The true and the predicted value of each row.
    """

    def __init__(self, truth: np.ndarray, predictions: np.ndarray) -> None:
        self.truth = truth
        self.predictions = predictions

    def _draw(self, ax: Axes) -> None:
        shown = np.argsort(self.truth)[evenly_spaced(len(self.truth), _MOST_POINTS)]
        ax.scatter(self.truth[shown], self.predictions[shown], 12, TARGET_COLOUR, alpha=0.65, lw=0)
        ends = [self.truth[shown[0]], self.truth[shown[-1]]]
        ax.plot(ends, ends, color=NEUTRAL_COLOUR, lw=1)
        ax.set(xlabel="True", ylabel="Predicted")
        ax.xaxis.set_major_locator(MaxNLocator(4))
