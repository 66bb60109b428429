"""One self-contained HTML page about a fit."""

import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

import unshift
from unshift.diagnostics import Diagnosis, RegressionDiagnosis, diagnose
from unshift.diagnostics.inspected_model import InspectedModel
from unshift.diagnostics.quantity_audit import figure
from unshift.estimator.labels import as_objects
from unshift.estimator.predictions import Predictions
from unshift.report.inline import plot_url, thumbnail_url
from unshift.report.predictions import ConfidenceDisplay, ConfusionDisplay, ConvergenceDisplay
from unshift.report.quantities import ErrorsDisplay, ValuesDisplay
from unshift.report.shift import ClassSharesDisplay, DomainsDisplay, ShiftedColumnsDisplay
from unshift.report.style import MAX_CLASSES, shorten

_LISTED_ROWS = 20
_LIBRARIES = ("numpy", "scipy", "sklearn", "pandas", "torch", "transformers", "PIL")


def render_report(
    model: Any,
    X_source: Any,
    y_source: Any,
    X_target: Any,
    *,
    source_domain: Any = None,
    target_domain: Any = None,
    groups: Any = None,
    target_groups: Any = None,
    diagnosis: Diagnosis | RegressionDiagnosis | None = None,
    y_target: Any = None,
    ids: Any = None,
    images: Sequence[Any] | None = None,
    notes: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
) -> str:
    """Return the report on a fitted model as HTML, to be saved as UTF-8.

    Parameters
    ----------
    model : estimator
        A fitted model, as for `diagnose`.
    X_source, y_source, X_target : array-like
        The data, as for `diagnose`.
    source_domain, target_domain : array-like, optional
        The domain of each row, as for `diagnose`.
    groups, target_groups : array-like, optional
        The group of each row, as for `diagnose`.
    diagnosis : Diagnosis or RegressionDiagnosis, optional
        What `diagnose` returned for them, so that it need not run again.
    y_target : array-like of shape (n_target,), optional
        True labels, None or NaN where unknown. They score the predictions, and count in the verdict.
    ids : data frame or mapping, optional
        Identifying columns, with one value per target row.
    images : sequence of paths, optional
        The picture of each target row, for thumbnails.
    notes : sequence of str, optional
        Sentences on what was done to the data.
    settings : mapping, optional
        Names and values that are needed to repeat the run, beside the model's parameters.

    Returns
    -------
    str
        One self-contained page.
    """
    inspected = InspectedModel(model, X_source, X_target, source_domain, target_domain)
    n_rows = inspected.target.shape[0]
    pictures = None if images is None else _one_per_row(images, "images", n_rows)
    ids = _id_columns(ids, pictures, n_rows)
    if diagnosis and diagnosis.n_target != n_rows:
        raise ValueError(
            f"The diagnosis is of {diagnosis.n_target:,} target rows, but X_target has {n_rows:,}."
        )
    d: Any = diagnosis
    # A verdict that has not seen the true labels could contradict them on the same page.
    if d is None or (y_target is not None and d.measured is None):
        d = diagnose(
            model,
            X_source,
            y_source,
            X_target,
            y_target=y_target,
            source_domain=source_domain,
            target_domain=target_domain,
            groups=groups,
            target_groups=target_groups,
        )
        d = replace(d, shifted_columns=(diagnosis or d).shifted_columns)

    found, truth = (
        inspected.predictions(np.arange(n_rows)),
        inspected.true_labels(y_target, getattr(d, "classes", None)),
    )
    is_scored = ~(pd.isna(truth) | found.is_given)
    if inspected.is_regressor:
        plots = {"values": plot_url(ValuesDisplay(np.asarray(y_source, float).ravel(), found.values).plot)}
        if is_scored.any():
            plots["errors"] = plot_url(ErrorsDisplay(truth[is_scored], found.values[is_scored]).plot)
        name, content = "quantity.html", {"plots": plots}
    else:
        plots = _class_plots(
            d, inspected.last, found.confidence, truth[is_scored], as_objects(found.values[is_scored])
        )
        name, content = "classes.html", {"plots": plots} | _listed_rows(d, found, truth, ids, pictures)
    content["plots"] |= _shift_plots(d, with_columns=images is None)
    page = _template(name).render(
        **content,
        d=d,
        method=type(inspected.last).__name__,
        adapted=not inspected.is_source_only,
        measured=d.measured,
        has_images=images is not None,
        unit="rows" if images is None else "images",
        notes=notes,
        choices=getattr(inspected.last, "choices_", ()),
        settings={**(settings or {}), "Model": _constructor(inspected.model), "Versions": _versions()},
    )
    return page.encode(errors="replace").decode()  # file names can hold surrogates, which UTF-8 cannot


def _listed_rows(
    d: Diagnosis,
    found: Predictions,
    truth: np.ndarray,
    ids: dict[Any, np.ndarray],
    pictures: np.ndarray | None,
) -> dict[str, Any]:
    labels, confidence = found.values, found.confidence

    def listed(rows: np.ndarray) -> list[dict[str, Any]]:
        return [
            {
                "ids": {name: column[row] for name, column in ids.items()} or {"Row": row + 1},
                "prediction": as_objects(labels[[row]])[0],
                "confidence": confidence[row],
                "truth": None if pd.isna(truth[row]) else truth[row],
                "thumbnail": None if pictures is None else thumbnail_url(pictures[row]),
            }
            for row in rows[:_LISTED_ROWS]
        ]

    return {
        "max_classes": MAX_CLASSES,
        "classes": as_objects(d.classes).tolist(),
        "numbered": not ids,
        "to_label": listed(d.rows_to_label),
        "unfamiliar": listed(d.unfamiliar_rows),
    }


def _id_columns(ids: Any, pictures: np.ndarray | None, n_rows: int) -> dict[Any, np.ndarray]:
    if not (ids is None or isinstance(ids, Mapping) or hasattr(ids, "columns")):
        raise ValueError('ids should be a data frame, or a mapping such as {"id": values}.')
    names = () if ids is None else getattr(ids, "columns", ids)
    columns = {name: _one_per_row(ids[name], f"The id column {name!r}", n_rows) for name in names}
    return columns if columns or pictures is None else {"Image": pictures}


def _one_per_row(values: Any, name: str, n_rows: int) -> np.ndarray:
    column = np.asarray(values, dtype=object)
    if column.shape != (n_rows,):
        raise ValueError(f"{name} has {column.size:,} values for {n_rows:,} target rows.")
    return column


def _shift_plots(d: Any, with_columns: bool) -> dict[str, str]:
    plots = {"before": plot_url(partial(DomainsDisplay.from_diagnosis, d, adapted=False))}
    if d.after is not None:
        plots["after"] = plot_url(partial(DomainsDisplay.from_diagnosis, d))
    if with_columns and d.shifted_columns:
        plots["columns"] = plot_url(partial(ShiftedColumnsDisplay.from_diagnosis, d))
    return plots


def _class_plots(
    d: Diagnosis, estimator: Any, confidence: np.ndarray, truth: np.ndarray, predicted: np.ndarray
) -> dict[str, str]:
    plots = {"shares": plot_url(partial(ClassSharesDisplay.from_diagnosis, d))}
    if hasattr(estimator, "predict_proba"):
        plots["confidence"] = plot_url(ConfidenceDisplay(confidence).plot)
    if len(getattr(estimator, "history_", ())) > 1:
        plots["convergence"] = plot_url(partial(ConvergenceDisplay.from_estimator, estimator))
    if len(truth):
        height = 3.3 if len(d.classes) <= 4 else 4.4
        plots["confusion"] = plot_url(partial(ConfusionDisplay.from_predictions, truth, predicted), height)
    return plots


def _constructor(model: Any) -> str:
    """Spell out every parameter, since a later version may have other defaults."""
    parameters = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    arguments = ", ".join(f"{name}={value!r}" for name, value in parameters.items())
    return f"{type(model).__name__}({arguments})"


def _versions() -> str:
    loaded = [f"{name} {sys.modules[name].__version__}" for name in _LIBRARIES if sys.modules.get(name)]
    return ", ".join([f"unshift {unshift.__version__}", f"Python {platform.python_version()}", *loaded])


def _template(name: str) -> Any:
    environment = Environment(
        loader=PackageLoader("unshift.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "number": figure,
        "percent": lambda share, digits=0: f"{share:.{digits}%}",
        "short": partial(shorten, width=160),
    }
    return environment.get_template(name)
