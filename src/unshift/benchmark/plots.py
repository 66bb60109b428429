"""The papers' experiments as figures. Each function takes cells as in `Results.cells`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from unshift.benchmark.results import strict_mean

Titles = Mapping[str, str]

_MARKERS = "osD^vP<>X*"


def plot_by_task(cells: pd.DataFrame, titles: Titles, heading: str) -> Figure:
    """One panel a suite, one line a method, along the suite's tasks."""
    suites = list(cells.groupby("suite", sort=False))
    # A floor under the width leaves room for the title of a suite with two tasks.
    widths = [max(suite["task"].nunique(), 4) for _, suite in suites]
    figure, panels = _figure(heading, widths, 0.36 * sum(widths) + 1.5, height=5.5)
    for axes, (name, suite) in zip(panels, suites, strict=True):
        for index, (method, rows) in enumerate(suite.groupby("method", sort=False)):
            means = strict_mean(rows.groupby("task", sort=False)["accuracy"])
            _line(axes, means.index, means, method, index)
        axes.set_xlim(-0.5, suite["task"].nunique() - 0.5)
        axes.tick_params(axis="x", rotation=90)
        axes.set_title(_title(name, titles), fontsize="medium")
    return _with_legend(figure)


def plot_by_round(cells: pd.DataFrame, titles: Titles, heading: str) -> Figure:
    """One panel per task, one line per method, along the rounds."""
    tasks = list(cells.groupby(["suite", "task"], sort=False))
    figure, panels = _figure(heading, [1] * len(tasks), 4.5 * len(tasks))
    for axes, ((suite, task), rows) in zip(panels, tasks, strict=True):
        _round_lines(axes, rows, "method")
        axes.set_title(f"{task}, {_title(suite, titles)}", fontsize="medium")
    return _with_legend(figure)


def plot_training(cells: pd.DataFrame, titles: Titles, heading: str) -> Figure:
    """One panel a suite, one line a task, along the rounds of a single method."""
    suites = list(cells.groupby("suite", sort=False))
    figure, panels = _figure(heading, [1] * len(suites), 4.5 * len(suites), height=5.5)
    for axes, (suite, rows) in zip(panels, suites, strict=True):
        _round_lines(axes, rows, "task")
        axes.set_title(_title(suite, titles), fontsize="medium")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2, fontsize="small", frameon=False)
    return figure


def plot_sweep(cells: pd.DataFrame, titles: Titles, heading: str, symbol: str) -> Figure:
    """One panel per task, one line per "series", along evenly spaced settings of "value"."""
    tasks = list(cells.groupby(["suite", "task"], sort=False))
    figure, panels = _figure(heading, [1] * len(tasks), 4.5 * len(tasks))
    for axes, ((suite, task), rows) in zip(panels, tasks, strict=True):
        for index, (series, fits) in enumerate(rows.groupby("series", sort=False)):
            means = strict_mean(fits.groupby("value")["accuracy"])
            _line(axes, [f"{value:g}" for value in means.index], means, series, index)
        axes.set_xlabel(symbol)
        axes.set_title(f"{task}, {_title(suite, titles)}", fontsize="medium")
    return _with_legend(figure)


def _round_lines(axes: Axes, cells: pd.DataFrame, key: str) -> None:
    for index, (label, fits) in enumerate(cells.groupby(key, sort=False)):
        # A fit that stopped early would have kept its last labels.
        means = pd.DataFrame(list(fits["rounds"])).ffill(axis=1).mean(skipna=False)
        _line(axes, np.arange(1, len(means) + 1), means, label, index)
    axes.set_xlabel("Round")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _line(axes: Axes, x: Sequence[object] | np.ndarray, y: pd.Series, label: str, index: int) -> None:
    style = "--" if "printed" in label or index >= len(_MARKERS) else "-"
    marker = _MARKERS[index % len(_MARKERS)]
    axes.plot(np.asarray(x), y.to_numpy(), style, marker=marker, markersize=4, linewidth=1.2, label=label)


def _title(suite: str, titles: Titles) -> str:
    return titles.get(suite, suite).replace(" (", "\n(")


def _figure(heading: str, widths: list[int], width: float, height: float = 4) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(width, 7), height), layout="constrained")
    figure.suptitle(heading)
    panels = list(figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0])
    panels[0].set_ylabel("Accuracy on the target (%)")
    for axes in panels:
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _with_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    columns = int(figure.get_figwidth() // 1.8)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    return figure
