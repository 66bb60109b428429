"""The layouts of the benchmark files. Each reader returns one domain: samples as rows, and labels."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.io import loadmat
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import StandardScaler, normalize

LabelledRows = tuple[Any, NDArray[Any]]

OFFICE_CALTECH_CLASSES = (
    "back_pack",
    "bike",
    "calculator",
    "headphones",
    "keyboard",
    "laptop_computer",
    "monitor",
    "mouse",
    "mug",
    "projector",
)


def read_matlab(path: Path, features: str, labels: str, samples_are_columns: bool = False) -> LabelledRows:
    variables = loadmat(path, variable_names=(features, labels))
    X, y = variables[features], variables[labels]
    y = (y.toarray() if sparse.issparse(y) else y).ravel().astype(np.int64)
    if samples_are_columns:
        X = X.T
    if sparse.issparse(X):
        return sparse.csr_array(X), y
    # Pooled network features keep their length-1 spatial axes.
    return np.ascontiguousarray(X.reshape(len(X), -1)), y


def read_surf(path: Path) -> LabelledRows:
    """Read word counts and prepare them as is customary: frequencies, standardised within the domain."""
    X, y = read_matlab(path, "fts", "labels")
    return StandardScaler().set_output(transform="default").fit_transform(
        normalize(X.astype(np.float64), norm="l1")
    ), y


def read_gas(path: Path) -> LabelledRows:
    X, y = load_svmlight_file(path, n_features=128, zero_based=False)
    return X.toarray(), y.astype(np.int64)


def read_embeddings(path: Path) -> LabelledRows:
    with np.load(path) as arrays:
        return arrays["X"], arrays["y"]


def read_office_caltech(path: Path) -> LabelledRows:
    X, y = read_embeddings(path)
    shared = np.isin(y, OFFICE_CALTECH_CLASSES)
    return X[shared], y[shared]


def read_field(path: Path, domain: str, is_quantity: bool = False) -> LabelledRows:
    """Read one domain of a table as a data frame, with its categories, gaps and text as they are."""
    rows = pd.read_parquet(path, filters=[("domain", "==", domain)]).reset_index(drop=True)
    if rows.empty:
        raise KeyError(f"the domain {domain}")
    return rows.drop(columns=["label", "domain"]), rows["label"].to_numpy(dtype=float if is_quantity else str)


def first_ten_classes(X: Any, y: NDArray[Any]) -> LabelledRows:
    kept = np.isin(y, np.unique(y)[:10])
    return X[kept], y[kept]


def first_ten_and_last_eleven(X: Any, y: NDArray[Any]) -> LabelledRows:
    kept = ~np.isin(y, np.unique(y)[10:-11])
    return X[kept], y[kept]


def long_tail(X: Any, y: NDArray[Any]) -> LabelledRows:
    """Keep a row of the i-th class with probability 10^(-i/30), the same rows on every call."""
    rank = np.unique(y, return_inverse=True)[1]
    kept = np.random.default_rng(0).random(len(y)) < 10.0 ** (-rank / 30)
    return X[kept], y[kept]
