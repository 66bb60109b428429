"""The protocol of "Fuzzy Graph Learning Regularized Sparse Filtering for Visual Domain Adaptation"."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from unshift.benchmark.paper import Paper, Variation
from unshift.benchmark.plots import plot_by_task, plot_sweep, plot_training
from unshift.catalog import make_method

_REPAIRED = "FGLSF repaired"


def _columns(suite: str, task: str) -> dict[str, Any]:
    method = partial(make_method, scale=None, max_rows=None)
    # The paper gives no length of training, but records accuracy at ten points of it.
    fglsf = partial(method, "fglsf", n_components=100, n_iter=10, n_steps=8)
    return {
        "NN": method("nn", normalize=False),
        "JDA": method("jda", n_components=100, reg=1.0, n_iter=10, n_axes=None),
        "CORAL": method("coral", reg=1.0),
        "CAPLS": method("capls", n_iter=10, n_axes=None),
        "MASF": method("masf", n_components=100, discrepancy_weight=1e-3),
        "SPL": method("spl", n_iter=11, n_axes=512 if suite == "office31-resnet50" else 128),
        "JAN": method("jan"),
        "DAN": method("dan"),
        "FGLSF printed": fglsf(gradient="printed", normalize_graph=False, temperature=1, init="gaussian"),
        _REPAIRED: fglsf(),
    }


def _draw(table: pd.DataFrame, varied: pd.DataFrame | None, titles: Mapping[str, str]) -> dict[str, Figure]:
    if varied is None:
        return {}
    fuzzy = table[table["method"] == _REPAIRED]
    selective = varied[varied["parameter"] == "labeling"]
    both = pd.concat([fuzzy.assign(method="fuzzy"), selective.assign(method="selective")])
    figures = {
        "training": plot_training(fuzzy, titles, "Repaired FGLSF during training"),
        "labelling": plot_by_task(both, titles, "Repaired FGLSF: fuzzy against selective hard labels"),
    }
    weights = varied[varied["parameter"] == "graph_weight"]
    if len(weights):
        figures["by-lambda"] = plot_sweep(weights, titles, "Accuracy by the graph's weight", r"$\lambda$")
    return figures


FGLSF_PAPER = Paper(
    name="fglsf",
    suites=("decaf6", "imageclef"),
    stand_ins={"decaf6": "office-caltech-resnet50", "imageclef": "office31-resnet50"},
    columns=_columns,
    variations=[
        Variation(
            "graph_weight",
            (0, 0.001, 0.01, 0.1, 0.2),
            [_REPAIRED],
            [
                [("decaf6", "caltech>webcam"), ("office-caltech-resnet50", "caltech>webcam")],
                [("decaf6", "webcam>caltech"), ("office-caltech-resnet50", "webcam>caltech")],
                [("imageclef", "pascal>caltech"), ("office31-resnet50", "amazon>webcam")],
            ],
        ),
        Variation("labeling", ["selective"], [_REPAIRED]),
    ],
    draw=_draw,
    notes=[
        "The printed column follows the paper's equations, gradient included; the repaired one has the exact "
        "gradient and this package's graph and start. Both stand beside the one published figure.",
        "MASF is a reconstruction. CORAL ends in logistic regression, not its authors' SVM. DAN and JAN are "
        "small heads on fixed features, not whole networks.",
    ],
)
