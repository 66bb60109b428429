"""Saved models: one ZIP file of a JSON description and NPY arrays. Loading runs no code from the file."""

import functools
import json
import zipfile
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

import unshift
from unshift.auto import AutoAdapterRegressor
from unshift.catalog import make_method
from unshift.core.rows import to_shares
from unshift.deep import DeepAdapter
from unshift.diagnostics import DriftReference
from unshift.estimator.adapted_regressor import AdaptedRegressor
from unshift.io.atomic import StrPath, atomic_write
from unshift.io.columns import Columns
from unshift.io.guards import check_archive, reading
from unshift.model.predictors import are_certain
from unshift.persistence.values import decode, encode, method_name

FORMAT_VERSION = 3
_OTHERS = {"auto-regressor": AutoAdapterRegressor, "regressor": AdaptedRegressor, "deep": DeepAdapter}
_FORMAT = "unshift model"
_DESCRIPTION = "model.json"
_KIND = "an unshift model"


@dataclass(frozen=True, eq=False)
class SavedModel:
    """A fitted estimator and, if `unshift adapt` saved it, what `unshift predict` uses with it."""

    estimator: Any
    columns: Columns | None = None
    reference: DriftReference | None = None  # the summary of the target that new data is checked against
    command: tuple[str | None, ...] = ()  # the arguments of `unshift adapt`, with None for the target


def save(model: Any, path: StrPath) -> None:
    """Write a fitted estimator to one file, whole or not at all.

    Parameters
    ----------
    model : estimator or SavedModel
        One of unshift's own estimators, fitted. A pipeline cannot be saved this way.
    path : str or path
        The file to write.

    Examples
    --------
    >>> from unshift import CORAL, datasets, save
    >>> task = datasets.load_demo()
    >>> model = CORAL().adapt(task.X_source, task.y_source, task.X_target)
    >>> save(model, "digits.unshift")
    """
    saved = model if isinstance(model, SavedModel) else SavedModel(model)
    estimator = saved.estimator
    name = type(estimator).__name__
    method = method_name(estimator) or {kind: short for short, kind in _OTHERS.items()}.get(type(estimator))
    if method is None:
        raise ValueError(
            f"Only unshift's own estimators can be saved this way, not a {name}. For a pipeline, save its "
            "last step, or pickle the whole."
        )
    check_is_fitted(estimator)
    arrays: list[np.ndarray] = []
    content = {
        "parameters": estimator.get_params(deep=False),
        "fitted": {key: value for key, value in vars(estimator).items() if _is_fitted_name(key)},
        "columns": saved.columns,
        "reference": saved.reference,
        "command": saved.command,
    }
    description = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        "unshift": unshift.__version__,
        "method": method,
    }
    description |= {key: encode(value, arrays) for key, value in content.items()}
    with atomic_write(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), json.dumps(description))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: StrPath) -> Any:
    """Return the estimator in a file written by `save` or by `unshift adapt --save`.

    Loading runs no code from the file.

    Parameters
    ----------
    path : str or path
        The file to read.

    Returns
    -------
    estimator
        The fitted estimator.

    Examples
    --------
    >>> from unshift import CORAL, datasets, load, save
    >>> task = datasets.load_demo()
    >>> model = CORAL().adapt(task.X_source, task.y_source, task.X_target)
    >>> save(model, "digits.unshift")
    >>> loaded = load("digits.unshift")
    >>> loaded.predict(task.X_target).tolist() == model.predict(task.X_target).tolist()
    True
    """
    return load_saved(path).estimator


def load_saved(path: StrPath) -> SavedModel:
    """Return all that a model file holds."""
    path = Path(path)
    check_archive(path, _KIND)
    with zipfile.ZipFile(path) as archive:
        with reading(path, _KIND):
            description = json.loads(archive.read(_DESCRIPTION))
            if description["format"] != _FORMAT:
                raise ValueError("its description is not unshift's")
            is_newer = description["version"] > FORMAT_VERSION
        if is_newer:
            raise ValueError(
                f"{path} was saved by a later unshift in format {description['version']}, "
                f"and this version reads up to format {FORMAT_VERSION}. Upgrade unshift."
            )

        @functools.cache
        def array(number: int) -> np.ndarray:
            with archive.open(f"{number}.npy") as member:
                return np.lib.format.read_array(member, allow_pickle=False)

        with reading(path, _KIND):
            method, parameters = description["method"], decode(description["parameters"], array)
            kind = _OTHERS.get(method)
            estimator = kind(**parameters) if kind else make_method(method, **parameters)
            fitted = decode(description["fitted"], array)
            if not all(map(_is_fitted_name, fitted)) or not {
                "model_",
                "errors_" if is_regressor(estimator) else "classes_",
            } <= set(fitted):
                raise ValueError("its fitted attributes are not an estimator's")
            if method in ("auto", "auto-regressor"):
                fitted = _migrated(fitted, description["version"])
            if "target_proba_" in fitted and "target_shares_" not in fitted:  # before format 3
                fitted["target_shares_"] = to_shares(fitted["target_proba_"].sum(axis=0)[None])[0]
            estimator.__dict__.update(fitted)
            return SavedModel(
                estimator, *(decode(description[key], array) for key in ("columns", "reference", "command"))
            )


def _migrated(fitted: dict[str, Any], version: int) -> dict[str, Any]:
    """Return a default's fitted attributes, with those that later formats added."""
    if version < 2:  # it was fitted on a matrix, and for one target
        fitted |= {
            "encoder_": None,
            "target_domains_": {},
            "target_ids_": None,
            "given_keys_": np.zeros(0, np.uint64),
        }
        fitted["given_rows_"] = np.flatnonzero(are_certain(fitted["target_proba_"]))
    if version < 3:
        fitted["adapted_"] = {
            item["choice"] for item in fitted["choices_"] if item["decision"] == "adaptation"
        } != {"none"}
        fitted |= {"groups_": None, "target_groups_": None, "group_keys_": (None, None)}
    return fitted


def holds_training_rows(node: Any) -> bool:
    """Tell whether a fitted `model_` keeps rows of the data, as nearest-neighbour rules and kernels do."""
    if isinstance(node, tuple):
        return any(map(holds_training_rows, node))
    names = [field.name for field in fields(node)] if is_dataclass(node) else []
    return any(name in ("rows", "anchors") or holds_training_rows(getattr(node, name)) for name in names)


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
