"""Time, memory and accuracy as the rows grow, and what the approximations cost against an exact fit.

python benchmarks/scaling.py [PART]... [--plot FILE] [--seeds N]

The parts are growth, exact, real, million, narrow-million and one-row.
"""

import argparse
from unittest.mock import patch

import made_inputs
import numpy as np
from isolated import isolated, peak_bytes, seconds
from sklearn.metrics import r2_score
from stress_tasks import suite

from unshift import AutoAdapterRegressor
from unshift.catalog import METHODS, make_method
from unshift.core import shortlists

SCALABLE = ["auto", "cdda", "jda", "fglsf", "spl"]
NARROW = [(name, {}) for name in ("tjm", "discriminator", "kmm", "kliep", "ulsif", "linear-ot", "jdot", "ot")]
NARROW += [("ot", {"reg": None}), ("ot", {"class_reg": 0.1})]
REAL = ["activity-positions", "emg-myo-subjects", "bearing-cwru", "cytof-batches", "digits", "pie-rebuilt"]
SIZES = [2_000, 20_000, 200_000]
COLUMNS = 512


def fit(task, method, **params):
    model = make_method(method, **params)
    elapsed = seconds(lambda: model.adapt(task.X_source, task.y_source, task.X_target), 0)[1]
    return elapsed, 100 * np.mean(model.target_labels_ == task.y_target)


def mean_fit(n_rows, seeds, method, **params):
    """Print and return the mean time. A whole class can change sides, so one input tells little."""
    runs = [fit(made_inputs.dense(n_rows, COLUMNS, seed), method, **params) for seed in range(seeds)]
    times, accuracies = np.transpose(runs)
    figures = (
        f"{times.mean():6.1f} s {accuracies.mean():6.2f}% ({accuracies.min():.1f} to {accuracies.max():.1f})"
    )
    print(f"{n_rows:8,} rows {method:6} {figures} {params or ''}", flush=True)
    return times.mean()


def growth(plot, seeds):
    times = {method: [mean_fit(n_rows, seeds, method) for n_rows in SIZES] for method in SCALABLE}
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
    for method in SCALABLE:
        for max_rows in ("auto", None):
            # SPL keeps every row of the smaller input.
            mean_fit(200_000 if method == "spl" else 50_000, seeds, method, max_rows=max_rows)


def real():
    """No real suite is large enough for landmarks or shortlists, so both are forced on smaller ones."""
    for name in REAL:
        rows = []
        for task in (tasks := suite(name))[:: -(-len(tasks) // 6)]:
            half = max(len(task.y_source), len(task.y_target)) // 2
            with patch.multiple(shortlists, _FROM_ROWS=500, _FROM_PAIRS=0, _SHORTEST=64):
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
    elapsed, accuracy = fit(task, method, **params or {})
    ratio = peak_bytes() / (task.X_source.nbytes + task.X_target.nbytes)
    return (
        f"{task.name} {method:6} {elapsed:6.1f} s {accuracy:6.2f}%, peak memory {ratio:.2f} times the input"
    )


def million_quantities():
    task = made_inputs.dense(1_000_000, 128)
    ys, yt = (np.sin(X[:, :8].sum(axis=1)) + X[:, 8] for X in (task.X_source, task.X_target))
    model, elapsed = seconds(lambda: AutoAdapterRegressor().adapt(task.X_source, ys, task.X_target), 0)
    return (
        f"{task.name} AutoAdapterRegressor {elapsed:6.1f} s, R2 {r2_score(yt, model.target_predictions_):.2f}"
    )


def one_row():
    task = suite("office31-resnet50")[0]
    for method in METHODS:
        model = make_method(method).adapt(task.X_source, task.y_source, task.X_target)
        times = [seconds(lambda: model.predict(row[None]), 0)[1] for row in task.X_target[:200]]  # noqa: B023
        print(f"one row {method:6} {1000 * np.median(times):.2f} ms", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["growth", "exact", "real", "million", "one-row"])
    parser.add_argument("--plot")
    parser.add_argument("--seeds", type=int, default=5, help="how many inputs of each size")
    arguments = parser.parse_args()
    if "million" in arguments.parts:
        for method in ("auto", "cdda"):
            print(isolated(million, method), flush=True)
    if "narrow-million" in arguments.parts:
        for method, params in NARROW:
            print(isolated(million, method, 128, params), params or "", flush=True)
        print(isolated(million_quantities))
    if "growth" in arguments.parts:
        growth(arguments.plot, arguments.seeds)
    if "exact" in arguments.parts:
        exact(arguments.seeds)
    if "real" in arguments.parts:
        real()
    if "one-row" in arguments.parts:
        one_row()


if __name__ == "__main__":
    main()
