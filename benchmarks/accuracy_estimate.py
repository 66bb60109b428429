"""Calibrate the accuracy estimate of `diagnose`, and measure its error on suites left out.

    python benchmarks/accuracy_estimate.py [CACHE_FOLDER]

It prints the constants for `unshift/diagnostics/accuracy.py`. The folder keeps each fit's predictions
between runs; empty it when a method changes.
"""

import sys

import joblib
import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.special import expit
from sklearn import datasets

from unshift.benchmark.contenders import make_contender
from unshift.datasets import Task, load_suite
from unshift.diagnostics.accuracy import WEIGHTS, evidence
from unshift.diagnostics.scores import Domains
from unshift.diagnostics.verdict import verdict

METHODS = ["auto", "cdda", "spl", "coral", "fglsf", "nn", "source-logistic"]
# Every n-th task of each suite.
STEPS = {
    "digits": 1,
    "coil20": 1,
    "surf": 2,
    "pie-rebuilt": 6,
    "decaf6": 1,
    "office31-resnet50": 3,
    "office31-partial": 4,
    "office31-long-tail": 5,
    "office-caltech-resnet50": 5,
    "amazon-reviews": 3,
    "gas-drift": 1,
    "reuters": 2,
}


def table_tasks():
    """Yield small tables split at random: as they are, with a simulated shift, and with uneven classes."""
    rng = np.random.default_rng(0)
    tables = {
        "wine": datasets.load_wine(return_X_y=True),
        "cancer": datasets.load_breast_cancer(return_X_y=True),
        "iris": datasets.load_iris(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
        "moons": datasets.make_moons(800, noise=0.3, random_state=0),
        "overlap": datasets.make_classification(1500, n_informative=5, n_classes=4, random_state=0),
        "noisy": datasets.make_classification(1200, 50, n_informative=8, flip_y=0.4, random_state=0),
    }
    for name, (X, y) in tables.items():
        source, target = np.array_split(rng.permutation(len(y)), 2)
        width = X.shape[1]
        noise = X.std(axis=0) * (rng.normal(0, 0.7, width) + rng.normal(0, 0.6, X.shape))
        shifted = X * rng.lognormal(0, 0.2, width) + noise
        uneven = target[rng.random(len(target)) < 0.1 ** (y[target] / y.max())]
        for kind, values, rows in (("same", X, target), ("shifted", shifted, target), ("uneven", X, uneven)):
            yield f"tables-{kind}", Task(name, X[source], y[source], values[rows], y[rows])


def tasks():
    for suite, step in STEPS.items():
        yield from ((suite, task) for task in load_suite(suite)[::step])
    yield from table_tasks()


def predictions(method, suite, name, task):
    model = make_contender(method)
    if hasattr(model, "adapt"):
        return model.adapt(task.X_source, task.y_source, task.X_target).target_proba_
    return model.fit(task.X_source, task.y_source).predict_proba(task.X_target)


def measure(cache):
    predict = joblib.Memory(cache, verbose=0).cache(predictions, ignore=["task"])
    for suite, task in tasks():
        classes, y = np.unique(task.y_source, return_inverse=True)
        domains = Domains.of(task.X_source, y, task.X_target, len(classes))
        for method in METHODS:
            labels = predict(method, suite, task.name, task).argmax(axis=1)
            yield {
                "suite": suite,
                # Suites that are made of the same images or tables are left out together.
                "family": "office" if suite.startswith(("office", "decaf")) else suite.split("-")[0],
                "method": method,
                "n_classes": len(classes),
                "accuracy": (classes[labels] == task.y_target).mean(),
                "evidence": evidence(domains.opinions.support(labels[domains.target_rows])),
            }


def calibrate(fits):
    """Return the weights with the least squared error, each family counting alike."""
    X, scale = np.stack(fits.evidence), fits.groupby("family").family.transform("size") ** -0.5
    return least_squares(lambda w: scale * (expit(X @ w) - fits.accuracy), np.zeros(X.shape[1])).x


def main(cache=None):
    fits = pd.DataFrame(measure(cache))
    for family, group in fits.groupby("family"):
        estimates = expit(np.stack(group.evidence) @ calibrate(fits[fits.family != family]))
        fits.loc[group.index, "estimate"] = estimates
    fits["bias"] = 100 * (fits.estimate - fits.accuracy)
    fits["error"] = fits.bias.abs()
    fits["verdict"] = [verdict(fit.estimate, fit.n_classes, ()) for fit in fits.itertuples()]
    print(f"{len(fits)} fits on {len(fits) // len(METHODS)} tasks\n")
    print(fits.pivot_table("error", "family", "method", sort=False).to_markdown(floatfmt=".1f"), end="\n\n")
    is_auto = fits.method == "auto"
    for name, group in {"auto": fits[is_auto], "the others": fits[~is_auto], "all": fits}.items():
        error, bias = group.groupby("family")[["error", "bias"]].mean().mean()
        print(
            f"{name}: mean error {error:.1f} by family, {group.groupby('suite').error.mean().mean():.1f} by "
            f"suite; bias {bias:+.1f}; 90% below {group.error.quantile(0.9):.0f}; "
            f"worst {group.error.max():.0f}"
        )
    print(fits.groupby("verdict").accuracy.describe(percentiles=[0.05, 0.5, 0.95]).round(2))
    print(f"Weights: {calibrate(fits).round(2)}; in the package: {WEIGHTS}")


if __name__ == "__main__":
    main(*sys.argv[1:])
