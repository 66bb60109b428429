"""Tasks made from the suites and from scikit-learn's data, to check defaults away from the benchmarks."""

from dataclasses import replace

import numpy as np
from harness import few, suite
from sklearn import datasets

from unshift.datasets import Task, load_demo


def split(name, X, y, rng):
    source, target = np.array_split(rng.permutation(len(y)), 2)
    return Task(name, X[source], y[source], X[target], y[target])


def target_rows(task, rows):
    return replace(task, X_target=task.X_target[rows], y_target=task.y_target[rows])


def skewed(task, rng):
    """Keep a sixth of the target rows of every other class."""
    rare = np.unique(task.y_target, return_inverse=True)[1] % 2 == 1
    return target_rows(task, np.flatnonzero(~rare | (rng.random(len(rare)) < 1 / 6)))


def one_of_each():
    picks = {"digits": 0, "coil20": 0, "surf": 0, "pie-rebuilt": 5, "office31-resnet50": 4}
    picks |= {"office-caltech-resnet50": 3, "amazon-reviews": 0, "gas-drift": 1, "reuters": 0}
    return [replace(suite(name)[index], name=name) for name, index in few(picks.items(), 2)]


def tables():
    loaders = (datasets.load_wine, datasets.load_breast_cancer, datasets.load_iris)
    made = {loader.__name__[5:]: loader(return_X_y=True) for loader in loaders}
    made["noisy"] = datasets.make_classification(1500, 30, n_informative=6, n_classes=4, random_state=0)
    made["rings"] = datasets.make_circles(600, noise=0.08, factor=0.5, random_state=0)
    return made


def no_shift(rng):
    tasks = [split(task.name, task.X_target, task.y_target, rng) for task in one_of_each()]
    return tasks + [split(name, X, y, rng) for name, (X, y) in tables().items()]


def shares_alone(rng):
    return [skewed(task, rng) for task in no_shift(rng)]


def shares_and_shift(rng):
    return [skewed(task, rng) for task in one_of_each()]


def imbalanced(rng):
    """Both domains have the same rare classes."""
    tasks = []
    for task in one_of_each() + recalibrated(rng)[:4]:
        source = skewed(Task("", None, None, task.X_source, task.y_source), rng)
        tasks.append(replace(skewed(task, rng), X_source=source.X_target, y_source=source.y_target))
    return tasks


def small(rng):
    """About four rows a class in each domain, and at least 50."""
    tasks = []
    for task in one_of_each():
        size = max(50, 4 * len(np.unique(task.y_source)))
        keep = rng.permutation(len(task.y_source))[:size]
        task = replace(task, X_source=task.X_source[keep], y_source=task.y_source[keep])
        tasks.append(target_rows(task, rng.permutation(len(task.y_target))[:size]))
    return tasks


def other_units(rng):
    """Every column gets its own unit, the same in both domains."""
    tasks = []
    for task in one_of_each()[:-1]:
        units = 10 ** rng.uniform(-2, 2, task.X_source.shape[1])
        tasks.append(replace(task, X_source=task.X_source * units, X_target=task.X_target * units))
    return tasks


def noisy_target(rng):
    tasks = []
    for task in one_of_each()[:-1]:
        X = task.X_target.astype(np.float64)
        tasks.append(replace(task, X_target=X + 0.5 * X.std(axis=0) * rng.standard_normal(X.shape)))
    return tasks


def recalibrated(rng):
    """Tables whose target was measured with other gains and offsets, turned half-moons, and the demo."""
    tasks = []
    for name, (X, y) in tables().items():
        task = split(name, X, y, rng)
        gains, offsets = rng.uniform(0.8, 1.25, X.shape[1]), X.std(axis=0) * rng.standard_normal(X.shape[1])
        tasks.append(replace(task, X_target=task.X_target * gains + offsets))
    moons = split("moons", *datasets.make_moons(600, noise=0.08, random_state=0), rng)
    turn = np.array([[np.cos(0.5), np.sin(0.5)], [-np.sin(0.5), np.cos(0.5)]])
    return [*tasks, replace(moons, X_target=moons.X_target @ turn), replace(load_demo(), name="demo")]


FAMILIES = {
    family.__name__: family
    for family in (
        no_shift,
        shares_alone,
        shares_and_shift,
        imbalanced,
        small,
        other_units,
        noisy_target,
        recalibrated,
    )
}
