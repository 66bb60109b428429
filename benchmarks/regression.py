"""The default regressor on the regression suites, as RMSE over that of the best plain model on each suite.

python benchmarks/regression.py [default] [made] [methods] [--labels N] [--repeats N]
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from harness import few, inputs, run, scored, size, suite, suites

from unshift import AutoAdapterRegressor
from unshift.catalog import METHODS, make_method
from unshift.estimator.adapter import Aligner

# Each task's RMSE for the best of ridge regression, a random forest and boosted trees, picked with hindsight.
PLAIN = {
    "california-housing": [90032, 114396, 81985, 80904],
    "ames-prices": [29028, 82458, 83727],
    "bike-sharing": [57.82, 132.5, 117.3, 76.55],
    "air-sensor-co": [0.3436, 0.5872, 0.8934, 0.6684],
    "gas-turbine-nox": [5.21, 7.545, 10.8, 12.3],
    "nir-tablets": [9.032, 9.098],
}


def tasks():
    return [(name, *pair) for name in few(PLAIN) for pair in zip(suite(name), few(PLAIN[name]), strict=True)]


def measure(model, task, given=None):
    """Return the RMSE, and how often the 90% interval holds, on the rows whose label is not given."""
    given = np.zeros(len(task.y_target), bool) if given is None else given
    labels = [np.where(given, task.y_target, np.nan)] if given.any() else []
    model.adapt(*inputs(task), *labels)
    low, high = model.predict_interval(task.X_target)[~given].T
    truth = task.y_target[~given]
    error = np.mean((model.target_predictions_[~given] - truth) ** 2) ** 0.5
    return error, np.mean((low <= truth) & (truth <= high))


def is_adapted(model):
    return any(item["choice"] == "adapt" for item in model.choices_)


def show(rows):
    means = pd.DataFrame(rows).groupby("suite", sort=False).mean()
    means.loc["mean"] = means.mean()
    print(means.to_markdown(floatfmt=".3f"), end="\n\n")


def default(n_labels, repeats):
    rng, rows = np.random.default_rng(0), []
    for name, task, plain in tasks():
        error, held = measure(model := AutoAdapterRegressor(), task)
        draws = (rng.permutation(len(task.y_target)) < n_labels for _ in range(repeats))
        helped = np.mean([measure(AutoAdapterRegressor(), task, given) for given in draws], axis=0)
        rows.append(
            {"suite": name, "RMSE": error / plain, "covered": held, "adapted": is_adapted(model)}
            | {"RMSE with labels": helped[0] / plain, "covered with labels": helped[1]}
        )
    show(rows)


def made_tasks():
    """A source split by its label or at random, with and without a new gain and offset on each column."""
    rng = np.random.default_rng(0)
    for name in few(PLAIN):
        task = suite(name)[0]
        X, y, is_random = task.X_source, task.y_source, rng.random(len(task.y_source)) < 0.5
        numbers = X.select_dtypes("number")
        remeasured = numbers * rng.uniform(0.8, 1.25, numbers.shape[1])
        remeasured = X.assign(**remeasured + numbers.std() * rng.normal(size=numbers.shape[1]))
        is_high = is_random & (y > np.median(y))
        for kind, frame, rows in (
            ("high labels", X, is_high),
            ("remeasured", remeasured, is_random),
            ("both", remeasured, is_high),
        ):
            yield (
                kind,
                replace(
                    task,
                    X_source=X[~is_random],
                    y_source=y[~is_random],
                    X_target=frame[rows],
                    y_target=y[rows],
                ),
            )
    for task in suite("nir-tablets"):
        for rows in (task.y_target > np.median(task.y_target), task.y_target < np.median(task.y_target)):
            yield (
                "half the tablets",
                replace(task, X_target=task.X_target[rows], y_target=task.y_target[rows]),
            )


def made():
    """RMSE over that of the default's own plain learner."""
    rows = []
    for kind, task in made_tasks():
        error = measure(model := AutoAdapterRegressor(), task)[0]
        ratio = error / measure(AutoAdapterRegressor(shift="population"), task)[0]
        rows.append({"suite": kind, "RMSE": ratio, "adapted": is_adapted(model), "harmed": ratio > 1.05})
    show(rows)


def methods():
    """Each method before ridge regression, over ridge regression alone."""
    aligners = few((name for name in METHODS if isinstance(make_method(name), Aligner)), 3)
    errors = scored(suites(PLAIN), aligners).pivot(index=["suite", "task"], columns="method", values="rmse")
    ratios = errors[aligners].div(errors["nn"], axis=0)
    print(ratios.groupby("suite", sort=False).mean().T.to_markdown(floatfmt=".2f"))


def main(*parts, labels=30, repeats=10):
    known = {"default": lambda: default(labels, size(repeats, 1)), "made": made, "methods": methods}
    for part in parts or known:
        known[part]()


if __name__ == "__main__":
    run(main)
