"""Situations that real batches bring, made from any suite: few classes, replicates, controls and more.

Each maker takes a task and a generator. It returns a task and further arguments of `adapt`, or None where
the suite has no such situation.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse
from harness import few, suite

from unshift.datasets import Task, data_folder

# The decision was developed on the first families. The others are only reported on.
DEVELOPMENT = {
    "sensors": "activity-positions emg-myo-subjects bearing-cwru wifi-phones speech-digits-speakers "
    "gas-drift",
    "pictures": "digits coil20 surf pie-rebuilt",
    "word counts": "amazon-reviews reuters",
    "people": "heart-disease adult diabetes-readmission bank-marketing hotel-cancellation",
    "prices": "california-housing ames-prices",
    "spectra": "nir-tablets",
}
LEFT_OUT = {
    "assays": "microbiome-crc scrna-pbmc-chemistry cytof-batches crops-modis-years",
    "photographs": "office31-resnet50 office-caltech-resnet50",
    "sentences": "text-sentences text-intent-languages",
    "other tables": "flight-delay electricity wine-quality software-defects forest-cover",
    "time series": "bike-sharing air-sensor-co gas-turbine-nox",
}
QUANTITIES = ("prices", "spectra", "time series")
MOST_ROWS, BATCH, COPIES, CONTROLS = 800, 150, 8, 25


def declined():
    """Return two suites on which a cautious default gave up large gains."""
    folder = data_folder() / "declined"
    objects, words = np.load(folder / "msrc-voc.npz"), scipy.io.loadmat(folder / "newsgroups.mat")
    msrc, voc = ((objects[f"X_{name}"], objects[f"y_{name}"]) for name in ("msrc", "voc"))
    source, target = ((scipy.sparse.csr_array(words[f"X{side}"]), words[f"y{side}"].ravel()) for side in "st")
    return {
        "msrc-voc": [Task("msrc>voc", *msrc, *voc), Task("voc>msrc", *voc, *msrc)],
        "newsgroups": [Task("newsgroups", *source, *target)],
    }


def _rows(X, rows):
    return X.iloc[rows].reset_index(drop=True) if isinstance(X, pd.DataFrame) else X[rows]


def _of(task, source, target, other=None):
    """Return the task of those source rows, and those rows of `other` or else of the target."""
    X, y = other or (task.X_target, task.y_target)
    return Task(task.name, _rows(task.X_source, source), task.y_source[source], _rows(X, target), y[target])


def _some(rows, count, rng):
    return rng.permutation(rows)[:count]


def _with_target(task, rows, rng, most=MOST_ROWS):
    return _of(task, _some(len(task.y_source), MOST_ROWS, rng), _some(rows, most, rng)), {}


def _changed(X, change):
    """Apply `change` to the matrix of X's measurements. None if it has none, as text and word counts do."""
    if scipy.sparse.issparse(X):
        return None
    if not isinstance(X, pd.DataFrame):
        return change(X.astype(float))
    names = [name for name, values in X.select_dtypes("number").items() if values.nunique() > 2]
    changed = pd.DataFrame(change(X[names].to_numpy(float)), columns=names)
    return pd.concat([X.drop(columns=names), changed], axis=1)[X.columns] if names else None


def _classes(task, count, fewest, rng):
    classes, counts = np.unique(task.y_target, return_counts=True)
    return _some(classes[(counts >= fewest) & np.isin(classes, task.y_source)], count, rng)


def whole(task, rng):
    return _with_target(task, len(task.y_target), rng)


def one_class(task, rng):
    return _with_target(task, np.flatnonzero(np.isin(task.y_target, _classes(task, 1, 10, rng))), rng, BATCH)


def two_classes(task, rng):
    if len(np.unique(task.y_source)) > 2:
        rows = np.flatnonzero(np.isin(task.y_target, _classes(task, 2, 10, rng)))
        return _with_target(task, rows, rng, BATCH)


def skewed(task, rng):
    """Half of the target's classes are cut to a tenth."""
    classes = np.unique(task.y_target)
    is_rare = np.isin(task.y_target, _some(classes, len(classes) // 2, rng))
    return _with_target(task, np.flatnonzero(~is_rare | (rng.random(len(is_rare)) < 0.1)), rng)


def specimens(task, rng):
    """120 source rows and 100 target rows, to compare `replicates` with."""
    return _of(task, _some(len(task.y_source), 120, rng), _some(len(task.y_target), 100, rng)), {}


def replicates(task, rng, noise=0.05):
    """The same specimens, each measured eight times with noise, as a share of a column's deviation."""
    task = specimens(task, rng)[0]
    task = _of(task, *(np.repeat(np.arange(len(y)), COPIES) for y in (task.y_source, task.y_target)))
    source, target = (
        _changed(X, lambda X: X + noise * np.nan_to_num(np.nanstd(X, axis=0)) * rng.normal(size=X.shape))
        for X in (task.X_source, task.X_target)
    )
    return None if source is None or target is None else (replace(task, X_source=source, X_target=target), {})


def named_replicates(task, rng):
    """Replicates that are too noisy to be recognised, with their groups given."""
    if made := replicates(task, rng, noise=0.3):
        groups = (np.arange(len(y)) // COPIES for y in (made[0].y_source, made[0].y_target))
        return made[0], dict(zip(("groups", "target_groups"), groups, strict=True))


def controls(task, rng):
    """25 target labels, all of one class."""
    task = whole(task, rng)[0]
    if len(chosen := _classes(task, 1, CONTROLS + 5, rng)):
        rows = _some(np.flatnonzero(task.y_target == chosen[0]), CONTROLS, rng)
        return task, {"y_target": np.where(np.isin(np.arange(len(task.y_target)), rows), task.y_target, None)}


def no_shift(task, rng):
    """The source, split at random."""
    first, second = np.array_split(rng.permutation(len(task.y_source)), 2)
    return _of(task, first[:MOST_ROWS], second[:MOST_ROWS], (task.X_source, task.y_source)), {}


def selection(task, rng):
    """The source, split by a noisy copy of a random column."""
    if (
        X := _changed(
            task.X_source.reset_index(drop=True) if hasattr(task.X_source, "iloc") else task.X_source,
            lambda X: X,
        )
    ) is None:
        return None
    X = np.nan_to_num(np.asarray(X.select_dtypes("number") if isinstance(X, pd.DataFrame) else X, float))
    column = X[:, rng.choice(np.flatnonzero(X.std(axis=0) >= np.median(X.std(axis=0))))]
    key, y = column + 0.5 * column.std() * rng.normal(size=len(X)), task.y_source
    is_source = key > np.median(key)
    classes, counts = np.unique(y[is_source], return_counts=True)
    is_kept = np.isin(y, classes[counts >= 3]) | (y.dtype.kind == "f")
    first, second = (
        _some(np.flatnonzero(side & is_kept), MOST_ROWS, rng) for side in (is_source, ~is_source)
    )
    return (_of(task, first, second, (task.X_source, y)), {}) if len(set(y[first])) > 1 else None


def offsets(task, rng):
    """The source, split at random, with a new gain and offset in each column of one half."""
    task = no_shift(task, rng)[0]

    def recalibrated(X):
        gains, moves = rng.uniform(0.8, 1.25, X.shape[1]), rng.normal(size=X.shape[1])
        return X * gains + np.nan_to_num(np.nanstd(X, axis=0)) * moves

    target = _changed(task.X_target, recalibrated)
    return None if target is None else (replace(task, X_target=target), {})


def offset_controls(task, rng):
    return (made := offsets(task, rng)) and controls(made[0], rng)


def in_other_unit(task):
    """Return both domains with their first measurement times 1,000, or None if they have none."""
    domains = [
        _changed(X, lambda X: X * np.where(np.arange(X.shape[1]), 1, 1000))
        for X in (task.X_source, task.X_target)
    ]
    return None if any(X is None for X in domains) else domains


def unshifted_replicates(task, rng):
    return replicates(no_shift(task, rng)[0], rng)


def unshifted_named_replicates(task, rng):
    return named_replicates(no_shift(task, rng)[0], rng)


FOR_CLASSES = (
    whole,
    one_class,
    two_classes,
    skewed,
    specimens,
    replicates,
    named_replicates,
    controls,
    selection,
    offsets,
    offset_controls,
)
FOR_QUANTITIES = (whole, selection, offsets, unshifted_replicates, unshifted_named_replicates)


def situations(families, names=(), most_tasks=6):
    """Yield the family, suite, situation, task and `adapt`'s arguments. A task keeps its specimens."""
    for family, suites in families.items():
        makers = [
            own
            for own in (FOR_QUANTITIES if family in QUANTITIES else FOR_CLASSES)
            if not names or own.__name__ in names
        ]
        for name in few(suites.split()):
            tasks = suite(name)
            for number, task in enumerate(tasks[:: -(-len(tasks) // most_tasks)]):
                if family not in QUANTITIES:  # a few rows of many numbered classes would look like a quantity
                    task = replace(
                        task, y_source=task.y_source.astype(str), y_target=task.y_target.astype(str)
                    )
                for maker in makers:
                    if made := maker(task, np.random.default_rng(number)):
                        yield family, name, maker.__name__, *made
