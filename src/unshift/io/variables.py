"""Find the features and the labels among the variables of a MATLAB or NPZ file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from unshift.encoding.embedding import with_revision
from unshift.io.table import Request, Table

_LABELS = r"(y|labels?|gnd|class(es)?|targets?)"
_FEATURES = r"(x|fts|feas?|feats?|features?|data|embeddings?)"
_IDS = r"(ids?|images?|names?|files?|filenames?|paths?)"
_SOURCE, _TARGET = r"(s|src|source|train)", r"(t|tar|tgt|target|test)"


def choose_variables(variables: Mapping[str, Any], request: Request) -> Table:
    """Return one domain's features, with each variable that has one value a row as a column.

    A variable is None when it is of a type that cannot be read. `FILE:X,y` names the two outright, and
    `FILE:X.T,y` says that X has a row for each feature.
    """
    path = request.path
    arrays = {name: _squeeze(value) for name, value in variables.items() if value is not None}
    vectors = {name: vector for name, value in arrays.items() if (vector := _vector(value)) is not None}
    given, _, label = (part.strip() for part in (request.part or "").partition(","))
    transposed = given.endswith(".T") and given not in variables
    try:
        features = _find_features(given.removesuffix(".T") if transposed else given, arrays, vectors, request)
        X = arrays[features]
        vectors = {name: v for name, v in vectors.items() if name != features and len(v) in X.shape}
        if not label and request.label in (variables if request.is_source else vectors):
            label = request.label or ""
        if len(variables) > 1 or label:
            label = _find_labels(label, features, variables, vectors, request)
        if X.shape[0] == X.shape[1] and not given and path.suffix.lower() == ".mat":
            raise _Unclear(
                f"{features!r} is square, so it may have a row for each sample or for each feature"
            )
        if label and transposed and len(vectors[label]) != X.shape[1]:
            raise _Unclear(f"{label!r} does not have one label for each row of {given!r}")
    except _Unclear as problem:
        raise ValueError(f"{path}: {problem}. {_describe(variables, path)}") from None

    if not transposed and label:
        transposed = len(vectors[label]) != X.shape[0]
    elif not transposed and path.suffix.lower() != ".npy":
        transposed = X.shape[0] == request.width != X.shape[1]
    X = X.T if transposed else X
    if scipy.sparse.issparse(X):
        X = scipy.sparse.csr_array(X)
        X.check_format(full_check=True)

    columns = {
        name: value
        for name, value in vectors.items()
        if name == label or (len(value) == X.shape[0] and not _other_side(name, request))
    }
    found = f"the features are {features!r}" + (", stored as features by rows" if transposed else "")
    found += f"; the labels are {label!r}" if label else ""
    backbone, revision = (str(np.squeeze(arrays.get(key, ""))) for key in ("backbone", "revision"))
    return Table.of(
        path,
        columns,
        matrix=X,
        variable=features,
        label=label or None,
        backbone=with_revision(backbone, revision) if backbone else None,
        unreadable=dict.fromkeys(map(str, np.ravel(arrays.get("unreadable", []))), "unreadable image"),
        notes=(f"{path}: {found}.",) if len(variables) > 1 else (),
    )


def refuse_one_hot(labels: Any, name: str, path: Path) -> None:
    if (axis := _one_hot_axis(labels)) is not None:
        in_matlab = path.suffix.lower() == ".mat"
        remedy = f"[~, {name}] = max({name}, [], {axis + 1})" if in_matlab else f"{name}.argmax(axis={axis})"
        raise ValueError(f"{path}: the labels are one-hot. Save one label for each row: {remedy}")


class _Unclear(Exception):
    """A problem that naming the variables may settle."""


def _find_features(
    given: str, arrays: Mapping[str, Any], vectors: Mapping[str, Any], request: Request
) -> str:
    numeric = [name for name, value in arrays.items() if value.ndim >= 2 and value.dtype.kind in "biuf"]
    roomy = [name for name in numeric if name not in vectors]
    found = _narrow(
        roomy or [name for name in numeric if arrays[name].size == request.width], _FEATURES, request
    )
    if given:
        found = [given] if given in numeric else []
    elif len(found) > 1:
        found = [name for name in found if _one_hot_axis(arrays[name]) is None] or found
        found = [name for name in found if arrays[name].ndim == 2] or found
    if not found:
        raise _Unclear("there is no matrix of numbers" + (f" named {given!r}" if given else ""))
    if len(found) > 1:
        raise _Unclear("it is unclear which variable holds the features")
    name, path = found[0], request.path
    if arrays[name].ndim > 2:
        in_matlab = path.suffix.lower() == ".mat"
        remedy = f"reshape({name}, size({name}, 1), [])" if in_matlab else f"{name}.reshape(len({name}), -1)"
        raise ValueError(
            f"{path}: the features have the shape {arrays[name].shape}. With the samples on the first axis, "
            f"save one row for each: {remedy}"
        )
    return name


def _find_labels(
    given: str, features: str, variables: Mapping[str, Any], vectors: Mapping[str, Any], request: Request
) -> str:
    """Return the name of the labels, or "" where there need be none."""
    if given:
        found = [given]
    else:
        needed = request.is_source and not request.label
        names = [name for name in vectors if not re.fullmatch(_IDS, name, re.IGNORECASE)]
        # Labels in a form that cannot be used must not give way to a vector of something else.
        others = {name: value for name, value in variables.items() if needed and name != features}
        one_hot = [name for name, value in others.items() if _one_hot_axis(value) is not None]
        unreadable = [name for name, value in others.items() if value is None]
        found = (
            _narrow(names, _LABELS, request, by_name=True)
            or _narrow(one_hot + unreadable, _LABELS, request, by_name=True)
            or _narrow(names or one_hot, _LABELS, request, by_name=not request.is_source)
        )
        if len(found) != 1 and needed:
            raise _Unclear(
                "it is unclear which variable holds the labels" if found else "there are no labels"
            )
    if len(found) != 1:
        return ""
    if (name := found[0]) not in vectors:
        refuse_one_hot(variables.get(name), name, request.path)
        raise _Unclear(
            f"{name!r} is not a list of numbers or text with one label for each row of {features!r}"
        )
    return name


def _describe(variables: Mapping[str, Any], path: Path) -> str:
    listed = ", ".join(
        f"{name} ({'unreadable objects' if value is None else ' x '.join(map(str, value.shape)) or 1})"
        for name, value in variables.items()
    )
    if path.suffix.lower() == ".npy":
        return f"It holds one array, {listed}."
    has_objects = path.suffix.lower() == ".mat" and any(value is None for value in variables.values())
    return (
        f"It holds {listed or 'nothing'}. Name the features and the labels after a colon, as in "
        f"'{path}:X,y', with X.T for a matrix stored as features by rows."
    ) + (" In MATLAB, cellstr and table2array make strings and tables readable." if has_objects else "")


def _one_hot_axis(value: Any) -> int | None:
    """Return the axis along which a matrix has a single 1 among zeros, if there is one."""
    if np.ndim(value) != 2 or min(value.shape) < 2 or value.dtype.kind not in "biuf" or value.max() != 1:
        return None
    return next((axis for axis in (1, 0) if ((value != 0).sum(axis=axis) == 1).all()), None)


def _narrow(names: list[str], pattern: str, request: Request, by_name: bool = False) -> list[str]:
    """Prefer the usual names for this domain (X_src, Ys), then the usual names without a domain."""
    side = _SOURCE if request.is_source else _TARGET
    for wanted in (f"{pattern}_?{side}|{side}[_.]?{pattern}", rf"(.*[_.])?{pattern}"):
        if found := [name for name in names if re.fullmatch(wanted, name, re.IGNORECASE)]:
            return [name for name in found if not _other_side(name, request)] or found * (len(names) == 1)
    return [] if by_name else names


def _other_side(name: str, request: Request) -> bool:
    side = _TARGET if request.is_source else _SOURCE
    either = f"({_LABELS}|{_FEATURES})"
    return bool(re.fullmatch(f"{either}_?{side}|{side}[_.]?{either}", name, re.IGNORECASE))


def _squeeze(value: Any) -> Any:
    return np.squeeze(value) if value.ndim > 2 else value


def _vector(value: Any) -> np.ndarray | None:
    if value.dtype.kind not in "biufUS" or not (value.ndim == 1 or (value.ndim == 2 and 1 in value.shape)):
        return None
    flat = np.ravel(value.toarray() if scipy.sparse.issparse(value) else value)
    return flat.astype(flat.dtype.newbyteorder("="), copy=False)
