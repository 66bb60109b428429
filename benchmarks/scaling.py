"""Time, memory and accuracy as the rows grow, and what the approximations cost against an exact fit.

python benchmarks/scaling.py [PART]... [--plot FILE] [--seeds N]

The parts are growth, exact, real, million, narrow-million and one-row.
`--seeds` counts the inputs of each size.
"""

from unittest.mock import patch

import made_inputs
import numpy as np
from harness import accuracy, few, inputs, isolated, peak_bytes, run, scored, suite, timed
from sklearn.metrics import r2_score

from unshift import AutoAdapterRegressor
from unshift.catalog import METHODS, make_method
from unshift.core import search

SCALABLE = ["auto", "cdda", "jda", "fglsf", "spl"]
NARROW = [(name, {}) for name in ("tjm", "discriminator", "kmm", "kliep", "ulsif", "linear-ot", "jdot", "ot")]
NARROW += [("ot", {"reg": None}), ("ot", {"class_reg": 0.1})]
REAL = ["activity-positions", "emg-myo-subjects", "bearing-cwru", "cytof-batches", "digits", "pie-rebuilt"]
SIZES = [2_000, 20_000, 200_000]
COLUMNS = 512


def fit(task, method, **params):
    return scored({"scaling": [task]}, make_method(method, **params)).loc[0, ["seconds", "accuracy"]].tolist()


def mean_fit(n_rows, seeds, method, **params):
    """Print and return the mean time. A whole class can change sides, so one input tells little."""
    runs = [fit(made_inputs.dense(n_rows, COLUMNS, seed), method, **params) for seed in few(range(seeds))]
    times, accuracies = np.transpose(runs)
    figures = (
        f"{times.mean():6.1f} s {accuracies.mean():6.2f}% ({accuracies.min():.1f} to {accuracies.max():.1f})"
    )
    print(f"{n_rows:8,} rows {method:6} {figures} {params or ''}", flush=True)
    return times.mean()


def growth(plot, seeds):
    times = {method: [mean_fit(n_rows, seeds, method) for n_rows in SIZES] for method in few(SCALABLE)}
    if plot:
        from matplotlib.figure import Figure

        axes = Figure(figsize=(6, 3.6), layout="constrained").subplots()
        for method, elapsed in times.items():
            axes.loglog(SIZES, elapsed, marker="o", label=METHODS[method])
        axes.loglog(SIZES, np.array(SIZES) / 2e4, ":", color="grey", label="slope of linear time")
        axes.set(xlabel=f"rows of {COLUMNS} columns, both domains", ylabel="seconds to fit and label")
        axes.legend(frameon=False)
        axes.figure.savefig(plot, dpi=110)


def exact(seeds):
    for method in few(SCALABLE):
        for max_rows in ("auto", None):
            # SPL keeps every row of the smaller input.
            mean_fit(200_000 if method == "spl" else 50_000, seeds, method, max_rows=max_rows)


def real():
    """No real suite is large enough for landmarks or shortlists, so both are forced on smaller ones."""
    for name in few(REAL):
        rows = []
        for task in (tasks := suite(name))[:: -(-len(tasks) // 6)]:
            half = max(len(task.y_source), len(task.y_target)) // 2
            with patch.multiple(search, _FROM_ROWS=500, _FROM_PAIRS=0, _SHORTEST=64):
                shortlisted = fit(task, "auto")[1]
            rows.append(
                [fit(task, "auto", max_rows=None)[1], shortlisted, fit(task, "auto", max_rows=half)[1]]
            )
        exact, shortlisted, halved = np.mean(rows, axis=0)
        print(
            f"{name}: exact {exact:.1f}, shortlists {shortlisted:.1f}, half the rows {halved:.1f}", flush=True
        )


def million(method, n_columns=COLUMNS, params=None):
    task = made_inputs.dense(1_000_000, n_columns)
    # Not by the runner, which copies its input.
    model, elapsed = timed(make_method(method, **params or {}).adapt, *inputs(task))
    ratio = peak_bytes() / (task.X_source.nbytes + task.X_target.nbytes)
    figures = f"{elapsed:6.1f} s {accuracy(model, task):6.2f}%, peak memory {ratio:.2f} times the input"
    return f"{task.name} {method:6} {figures}"


def million_quantities():
    task = made_inputs.dense(1_000_000, 128)
    ys, yt = (np.sin(X[:, :8].sum(axis=1)) + X[:, 8] for X in (task.X_source, task.X_target))
    model, elapsed = timed(AutoAdapterRegressor().adapt, task.X_source, ys, task.X_target)
    return (
        f"{task.name} AutoAdapterRegressor {elapsed:6.1f} s, R2 {r2_score(yt, model.target_predictions_):.2f}"
    )


def one_row():
    task = suite("office31-resnet50")[0]
    for method in few(METHODS):
        model = make_method(method).adapt(*inputs(task))
        times = [timed(model.predict, row[None])[1] for row in task.X_target[:200]]
        print(f"one row {method:6} {1000 * np.median(times):.2f} ms", flush=True)


def main(*parts, plot=None, seeds=5):
    parts = parts or ("growth", "exact", "real", "million", "one-row")
    if "million" in parts:
        for method in ("auto", "cdda"):
            print(isolated(million, method), flush=True)
    if "narrow-million" in parts:
        for method, params in few(NARROW):
            print(isolated(million, method, 128, params), params or "", flush=True)
        print(isolated(million_quantities))
    if "growth" in parts:
        growth(plot, seeds)
    if "exact" in parts:
        exact(seeds)
    if "real" in parts:
        real()
    if "one-row" in parts:
        one_row()


if __name__ == "__main__":
    run(main)
