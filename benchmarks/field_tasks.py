"""The families of tasks that the default is measured on, and the plain models that it must match."""

from dataclasses import replace

import numpy as np
import pandas as pd
from harness import few, size, suite, suites
from sklearn.datasets import load_breast_cancer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from stress_tasks import split

from unshift.benchmark.contenders import BASELINES
from unshift.datasets import FAMILIES, Task
from unshift.encoding.encoder import is_frame

NINE = ["digits", "coil20", "surf", "pie-rebuilt", "office31-resnet50", "office-caltech-resnet50"]
NINE += ["amazon-reviews", "gas-drift", "reuters"]


def field(family):
    return suites(FAMILIES[family])


def natural_tasks():
    """Yield the family, suite and task of every natural shift between classes."""
    for family, names in {"nine suites": NINE, **FAMILIES}.items():
        if family != "regressions":
            yield from ((family, name, task) for name in few(names) for task in suite(name))


def selections():
    """The breast-cancer table, split at each column's median, both ways."""
    X, y = load_breast_cancer(return_X_y=True)
    halves = [half for column in X.T for half in (column > np.median(column), column <= np.median(column))]
    kept = [rows for rows in halves if np.bincount(y[rows], minlength=2).min() >= 20]
    return {"breast-cancer": [Task(str(i), X[a], y[a], X[~a], y[~a]) for i, a in enumerate(few(kept))]}


def six_classes():
    """The regression suites, with the quantity cut at the source's sextiles."""

    def cut(task):
        edges = np.quantile(task.y_source, np.arange(1, 6) / 6)
        source, target = (np.searchsorted(edges, y) for y in (task.y_source, task.y_target))
        return replace(task, y_source=source, y_target=target)

    return {name: list(map(cut, tasks)) for name, tasks in field("regressions").items()}


def two_classes():
    """The measurement suites that have more classes, with every other class merged."""

    def merged(task):
        classes = np.unique([*task.y_source, *task.y_target])
        source, target = (np.searchsorted(classes, y) % 2 for y in (task.y_source, task.y_target))
        return replace(task, y_source=source, y_target=target)

    measured = field("measurements").items()
    return {name: list(map(merged, tasks)) for name, tasks in measured if len(set(tasks[0].y_source)) > 2}


def selected_sensors():
    """One domain of each measurement suite, split by a noisy copy of a random column."""
    rng, made = np.random.default_rng(1), {}
    for name, tasks in field("measurements").items():
        X, y, made[name] = tasks[-1].X_source.to_numpy(), tasks[-1].y_source, []
        for column in rng.permutation(np.flatnonzero(X.std(axis=0) > np.median(X.std(axis=0))))[: size(4, 1)]:
            key = X[:, column] + 0.5 * X[:, column].std() * rng.normal(size=len(y))
            is_source = key > np.median(key)
            classes, counts = np.unique(y[is_source], return_counts=True)
            a, b = (np.isin(y, classes[counts >= 5]) & rows for rows in (is_source, ~is_source))
            made[name] += [Task(str(column), X[a], y[a], X[b], y[b])] * (len(set(y[a])) > 1)
    return made


def recalibrated_tables():
    """One domain of each population suite, split at random, with new gains and offsets on one half."""
    rng, made = np.random.default_rng(1), {}
    for name, tasks in field("populations").items():
        frame = tasks[-1].X_source
        task = split(name, np.arange(len(frame)), tasks[-1].y_source, rng)
        source, target = frame.iloc[task.X_source], frame.iloc[task.X_target].copy()
        for column, values in target.select_dtypes("number").items():
            target[column] = values * rng.uniform(0.8, 1.25) + values.std() * rng.normal()
        made[name] = [replace(task, X_source=source, X_target=target)]
    return made


FIELD_FAMILIES = {
    "populations": lambda: field("populations"),
    "measurements": lambda: field("measurements"),
    "texts": lambda: field("texts"),
    "selections": selections,
    "six classes": six_classes,
    "two classes": two_classes,
    "selected sensors": selected_sensors,
    "recalibrated tables": recalibrated_tables,
}


def usual_matrices(source, target):
    """Encode frames as a capable user would: medians for gaps, and 100 values a category, or else TF-IDF."""
    if source.shape[1] == 1:
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
        words.fit(pd.concat([source, target]).iloc[:, 0])
        return [words.transform(frame.iloc[:, 0]) for frame in (source, target)]
    medians = source.median(numeric_only=True).fillna(0)
    others = source.columns.drop(medians.index)
    commonest = {name: source[name].fillna("").value_counts().index[:100].to_numpy() for name in others}
    return [
        np.hstack(
            [frame[medians.index].fillna(medians).to_numpy(float)]
            + [frame[name].fillna("").to_numpy()[:, None] == values for name, values in commonest.items()]
        )
        for frame in (source, target)
    ]


def usual_models(task):
    """Return the matrices, and the plain models that a capable user would try on them."""
    matrices = task.X_source, task.X_target
    if is_frame(task.X_source):
        matrices = usual_matrices(*matrices)
    names = ["source-logistic", "source-forest", *["source-boosting"] * (matrices[0].shape[1] <= 500)]
    return matrices, {
        name: BASELINES[name]() for name in (["source-text"] if task.X_source.shape[1] == 1 else names)
    }


def scores(task, probabilities):
    """Return the accuracy and, for two classes, the AUC, in per cent."""
    classes = np.unique(task.y_source)
    has_auc = len(classes) == 2 and len(set(task.y_target)) == 2
    auc = roc_auc_score(task.y_target == classes[1], probabilities[:, 1]) if has_auc else np.nan
    return 100 * np.mean(classes[probabilities.argmax(axis=1)] == task.y_target), 100 * auc
