"""Which rows are source and which are target."""

from typing import Any

import numpy as np
import pandas as pd

from unshift.core.backend import Array, stack_rows, to_numpy
from unshift.estimator.labels import as_labels, as_objects, placeholder
from unshift.estimator.rows import is_dask, paired_rows
from unshift.model.steps import TARGET


def as_sample_domain(sample_domain: Any, n_rows: int, default: int) -> Array:
    """Return one integer id a row. Negative ids mark target rows."""
    ids = np.asarray(default if sample_domain is None else to_numpy(sample_domain))
    if ids.dtype.kind not in "iuf" or not (np.isfinite(ids) & (ids == ids.round())).all():
        raise ValueError(
            "sample_domain must hold integers: negative for target rows, others for source rows."
        )
    if ids.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_domain has shape {ids.shape}, but needs one entry for each of {n_rows:,} rows."
        )
    return np.broadcast_to(ids.astype(np.int64), n_rows)


def as_source_ids(source_domain: Any, n_rows: int) -> Array:
    """Return the source of each row as an id from 1. Positive integers are kept as they are."""
    return _as_ids(source_domain, "source_domain", n_rows, 1)


def as_target_ids(target_domain: Any, n_rows: int) -> Array:
    """Return the target of each row as an id from -1 down. Negative integers are kept as they are."""
    return _as_ids(target_domain, "target_domain", n_rows, TARGET)


def _as_ids(domain: Any, name: str, n_rows: int, sign: int) -> Array:
    if domain is None:
        return np.full(n_rows, sign, np.int64)
    names = as_labels(domain, name, n_rows)
    if pd.isna(names).any():
        raise ValueError(f"{name} is missing at row {np.argmax(pd.isna(names))}.")
    if names.dtype.kind in "iu" and (np.sign(names) == sign).all():
        return names.astype(np.int64)
    return sign * (pd.factorize(names, sort=True)[0] + 1)


def as_groups(groups: Any, name: str, n_rows: int) -> Array | None:
    """Return the group of each row as a number from 0."""
    if groups is None:
        return None
    if (shape := np.shape(groups)) not in ((n_rows,), (n_rows, 1)):
        found = (
            f"is {groups!r}"
            if not shape
            else f"has {shape[0]:,}"
            if len(shape) == 1
            else f"has shape {shape}"
        )
        raise ValueError(f"{name} needs one name or id for each of {n_rows:,} rows, but {found}.")
    names = as_labels(groups if len(shape) == 1 else np.ravel(groups), name, n_rows)
    if (is_missing := pd.isna(names)).any():
        raise ValueError(
            f"{name} is missing at row {is_missing.argmax()}. Give a row that is related to no other a group "
            "of its own."
        )
    return pd.factorize(names, sort=True)[0]


def stack_domains(
    X_source: Any, y_source: Any, X_target: Any, source_domain: Any = None, target_domain: Any = None
) -> tuple[Any, Array, Array]:
    """Join both domains into the `X, y, sample_domain` that `fit`, pipelines and searches take.

    Parameters
    ----------
    X_source : array, sparse matrix, tensor or data frame
        The labelled rows.
    y_source : array-like of shape (n_source,)
        Their labels.
    X_target : array, sparse matrix, tensor or data frame
        The unlabelled rows, with the same columns.
    source_domain, target_domain : array-like, optional
        One id per row, when there are several sources or targets.

    Returns
    -------
    X : array, sparse matrix, tensor or data frame
        The source rows, then the target rows. It is a data frame if both were.
    y : ndarray
        The source labels, then a placeholder that is not a label: -1 where possible, NaN beside a
        quantity, or "<unlabelled>".
    sample_domain : ndarray
        1 (or the source's id) on source rows, and -1 (or the target's id) on target rows.

    Examples
    --------
    >>> from unshift import stack_domains
    >>> X, y, sample_domain = stack_domains([[0.0], [1.0]], [3, 7], [[2.0]])
    >>> y.tolist(), sample_domain.tolist()
    ([3, 7, -1], [1, 1, -1])
    """
    frames = (
        type(X_source) is type(X_target) and type(X_source).__name__ == "DataFrame" and not is_dask(X_source)
    )
    if frames and list(X_source.columns) == list(X_target.columns) and len(X_source) and len(X_target):
        # Frames may still hold text or missing values that an earlier pipeline step will deal with.
        X, n_source = _stack_frames(X_source, X_target), len(X_source)
    else:
        source, target = paired_rows(X_source, X_target)
        X, n_source = stack_rows([source.matrix, target.matrix]), len(source)
    n_target = X.shape[0] - n_source

    labels = as_labels(y_source, "y_source", n_source)
    if labels.dtype.kind == "u":
        labels = labels.astype(np.int64)
    keeps_type = labels.dtype.kind in "ifU"
    filler = np.full(n_target, placeholder(labels), dtype=None if keeps_type else object)
    y = np.concatenate([labels if keeps_type else as_objects(labels), filler])
    ids = [as_source_ids(source_domain, n_source), as_target_ids(target_domain, n_target)]
    return X, y, np.concatenate(ids)


def _stack_frames(source: Any, target: Any) -> Any:
    if isinstance(source, pd.DataFrame):
        return pd.concat([source, target], ignore_index=True)
    import polars

    return polars.concat([source, target], how="vertical_relaxed")
