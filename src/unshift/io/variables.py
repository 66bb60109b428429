"""Find the features and the labels among the variables of a MATLAB or NPZ file."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse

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
    arrays = {name: _squeeze(value) for name, value in variables.items() if value is not None}
    vectors = {name: vector for name, value in arrays.items() if (vector := _vector(value)) is not None}

    def ask(problem: str) -> ValueError:
        listed = ", ".join(
            f"{name} ({'unreadable objects' if value is None else ' x '.join(map(str, value.shape)) or 1})"
            for name, value in variables.items()
        )
        if request.path.suffix.lower() == ".npy":
            return ValueError(f"{request.path}: {problem}. It holds one array, {listed}.")
        return ValueError(
            f"{request.path}: {problem}. It holds {listed or 'nothing'}. Name the features and the labels "
            f"after a colon, as in '{request.path}:X,y', with X.T for a matrix stored as features by rows."
        )

    given, _, label = (part.strip() for part in (request.part or "").partition(","))
    transposed = given.endswith(".T") and given not in variables
    features = given.removesuffix(".T") if transposed else given
    matrices = [name for name, value in arrays.items() if value.ndim == 2 and value.dtype.kind in "biuf"]
    if not features:
        roomy = [name for name in matrices if name not in vectors]
        found = _narrow(roomy or [n for n in matrices if arrays[n].size == request.width], _FEATURES, request)
        if len(found) != 1:
            raise ask(
                "it is unclear which variable holds the features"
                if found
                else "there is no matrix of numbers"
            )
        features = found[0]
    elif features not in matrices:
        raise ask(f"there is no matrix of numbers named {features!r}")
    X = arrays[features]

    vectors = {name: value for name, value in vectors.items() if name != features and len(value) in X.shape}
    if not label and request.label and request.label in (variables if request.is_source else vectors):
        label = request.label
    if label and label not in vectors:
        raise ask(f"{label!r} is not a list of numbers or text with one label for each row of {features!r}")
    if label not in vectors:
        unnamed = [name for name in vectors if not re.fullmatch(_IDS, name, re.IGNORECASE)]
        found = _narrow(unnamed, _LABELS, request, by_name=not request.is_source)
        label = found[0] if len(found) == 1 else ""
        if request.is_source and not label and len(variables) > 1 and not request.label:
            raise ask("it is unclear which variable holds the labels" if found else "there are no labels")

    if X.shape[0] == X.shape[1] and not given and request.path.suffix.lower() == ".mat":
        raise ask(f"{features!r} is square, so it may have a row for each sample or for each feature")
    if not transposed and label:
        transposed = len(vectors[label]) != X.shape[0]
    elif not transposed and request.width and request.path.suffix.lower() != ".npy":
        transposed = X.shape[0] == request.width != X.shape[1]
    X = X.T if transposed else X
    if scipy.sparse.issparse(X):
        X = scipy.sparse.csr_array(X)
        X.check_format(full_check=True)

    columns = {
        name: value
        for name, value in vectors.items()
        if len(value) == X.shape[0] and not _other_side(name, request)
    } | ({label: vectors[label]} if label else {})
    if label and len(vectors[label]) != X.shape[0]:
        raise ask(f"{label!r} does not have one label for each row of {given!r}")
    found_text = f"the features are {features!r}" + (", stored as features by rows" if transposed else "")
    found_text += f"; the labels are {label!r}" if label else ""
    backbone = arrays.get("backbone")
    return Table.of(
        request.path,
        columns,
        matrix=X,
        variable=features,
        label=label or None,
        backbone=str(backbone.item()) if backbone is not None and backbone.size == 1 else None,
        unreadable=dict.fromkeys(map(str, np.ravel(arrays.get("unreadable", []))), "unreadable image"),
        notes=(f"{request.path}: {found_text}.",) if len(variables) > 1 else (),
    )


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
