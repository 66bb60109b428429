"""Small made-up files in the layouts of the benchmark suites."""

import numpy as np
import pandas as pd
from hospitals import patients
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from unshift.datasets import SUITES, download
from unshift.datasets.readers import OFFICE_CALTECH_CLASSES

ROWS, COLUMNS, CLASSES = 36, 48, 3


def blobs(seed, columns=COLUMNS, classes=CLASSES, rows=ROWS):
    """Non-negative, well separated classes numbered from 0, shifted by an amount that the seed decides."""
    y = np.arange(rows) % classes
    centres = 4 * np.random.default_rng(0).random((classes, columns))
    rng = np.random.default_rng(seed + 1)
    return centres[y] + rng.random((rows, columns)) + 0.3 * rng.random(columns), y


def write_file(path, seed=0):
    """Write a file in the layout that the name of its folder implies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (X, y), (other, _) = blobs(seed), blobs(seed + 100)
    column = y[:, None] + 1
    signs = sparse.csc_array(np.where(column == 1, -1.0, 1.0))
    match path.parent.name:
        case "digits" | "coil20":
            savemat(path, {"X_src": X.T, "X_tar": other.T, "Y_src": column, "Y_tar": column})
        case "surf" | "amazon-reviews":
            savemat(path, {"fts": (10 * X).astype(np.uint8), "labels": column})
        case "pie" | "pie-rebuilt":
            savemat(path, {"fea": (40 * X).astype(np.uint8), "gnd": column})
        case "decaf6":
            savemat(path, {"feas": X, "labels": column})
        case "imageclef":
            savemat(path, {"resnet50_features": X[:, :, None, None], "labels": y[None, :]})
        case "reuters":
            features = {"Xs": sparse.csc_array(X.T), "Xt": sparse.csc_array(other.T)}
            savemat(path, {**features, "Ys": signs, "Yt": signs})
        case "gas-drift":
            dump_svmlight_file(blobs(seed, columns=128)[0], y + 1, str(path), zero_based=False)
        case _:
            np.savez(path, X=X.astype(np.float16), y=np.array(OFFICE_CALTECH_CLASSES)[y])


def write_suite(folder, name, domains=None):
    for seed, (key, domain) in enumerate(SUITES[name].domains.items()):
        if domains is None or key in domains:
            write_file(folder / domain.file, seed)


def write_field(folder, name):
    tables = {domain: patients(150, seed) for seed, domain in enumerate(SUITES[name].domains)}
    (folder / "fields").mkdir(exist_ok=True)
    rows = pd.concat([frame.assign(label=y, domain=domain) for domain, (frame, y) in tables.items()])
    rows.to_parquet(folder / "fields" / f"{name}.parquet", index=False)


def use_folder(folder, monkeypatch):
    """Make `folder` the data folder, and let every download fail before it connects."""

    def refuse(file, path):
        raise OSError("tests download nothing")

    monkeypatch.setenv("UNSHIFT_DATA", str(folder))
    monkeypatch.setattr(download, "_download", refuse)
    return folder
