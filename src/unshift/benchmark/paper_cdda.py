"""The protocol of "Close Yet Discriminative Domain Adaptation", which follows that of JDA."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from unshift.benchmark.paper import Paper, Variation
from unshift.benchmark.plots import plot_by_round, plot_by_task, plot_sweep
from unshift.catalog import make_method

# The published GFK column has a dimension chosen for each task: 10 for these, 20 for the rest of surf.
_NARROW_GFK_TASKS = {
    "caltech>dslr",
    "amazon>webcam",
    "webcam>amazon",
    "webcam>dslr",
    "dslr>caltech",
    "dslr>webcam",
}

_AS_PRINTED = {
    "repulsion": 1,
    "n_neighbors": None,
    "bandwidth": 1,
    "seed_by_degree": False,
    "class_shares": None,
}

_STUDIED_TASKS = [("coil20", "COIL2>COIL1"), ("surf", "caltech>webcam")]


def _columns(suite: str, task: str) -> dict[str, Any]:
    surf = suite == "surf"
    method = partial(make_method, scale=None, max_rows=None)
    # Pixels are scaled to unit rows; the prepared SURF features only where a method does so itself.
    pixels = partial(method, normalize=not surf)
    kernel, reg = ("linear", 1.0) if surf else (None, 0.1)
    matching: dict[str, Any] = {"n_components": 100, "n_axes": None, "kernel": kernel, "reg": reg}
    cdda = partial(method, "cdda", n_iter=10, **matching)
    alpha = 0.2 if suite.startswith("pie") else 0.99
    return {
        "NN": pixels("nn"),
        "PCA": pixels("pca", n_components=100),
        "GFK": pixels("gfk", n_components=100 if not surf else 10 if task in _NARROW_GFK_TASKS else 20),
        "TCA": pixels("tca", normalize_output=False, **matching),
        "TSL": method("tsl", n_components=100),
        "JDA": method("jda", n_iter=10, **matching),
        "CDDA(a) printed": cdda(labeler="nearest", repulsion=1),
        "CDDA(a) repaired": cdda(labeler="nearest"),
        "CDDA(b) printed": cdda(alpha=alpha, **_AS_PRINTED),
        "CDDA(b) repaired": cdda(alpha=alpha),
    }


def _draw(table: pd.DataFrame, varied: pd.DataFrame | None, titles: Mapping[str, str]) -> dict[str, Figure]:
    figures = {"by-task": plot_by_task(table, titles, "Accuracy by task, measured here")}
    studied = table[table.set_index(["suite", "task"]).index.isin(_STUDIED_TASKS)]
    iterated = studied[studied["method"].str.startswith(("JDA", "CDDA"))]
    if len(iterated):
        figures["by-round"] = plot_by_round(iterated, titles, "Accuracy by round")
    if varied is not None:
        figures["by-alpha"] = plot_sweep(varied, titles, "Accuracy by how far labels spread", r"$\alpha$")
    return figures


CDDA_PAPER = Paper(
    name="cdda",
    suites=("digits", "coil20", "pie", "surf"),
    stand_ins={"pie": "pie-rebuilt"},
    columns=_columns,
    variations=[
        Variation(
            "alpha",
            (0.001, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.99),
            ("CDDA(b) printed", "CDDA(b) repaired"),
            [[task] for task in _STUDIED_TASKS],
        )
    ],
    draw=_draw,
    notes=[
        "Printed columns follow the paper's equations; repaired ones keep its k, lambda and alpha but use "
        "this package's repulsion weight and graph. Both stand beside the one published figure.",
        "The paper gives no graph bandwidth; CDDA(b) printed uses 1. TSL's specification is unverified.",
        "The paper's settings differ by suite, and GFK's by task; they were chosen on target labels.",
    ],
)
