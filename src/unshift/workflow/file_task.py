"""A source and a target that were read from files: fitting a model to them, and its outputs."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from unshift.auto.estimators import Automatic, encoded_domains
from unshift.core.backend import stack_rows
from unshift.diagnostics import diagnose
from unshift.diagnostics.columns import shifted_columns_of
from unshift.encoding import Encoded
from unshift.estimator.regressor import DomainRegressor
from unshift.estimator.rows import as_rows
from unshift.io.columns import Columns
from unshift.io.table import listing
from unshift.io.writers import prediction_table, result_columns
from unshift.model.steps import FillGaps
from unshift.workflow.tallies import Predicted


@dataclass(frozen=True, eq=False)
class FileTask:
    """What `read_task` returns: a source and a target, ready to adapt.

    `source` and `target` have NaN where a number is missing. `X_source` and `X_target` are filled when first
    asked for. `notes` says what was done to which rows and columns.
    """

    source: Any
    y_source: np.ndarray
    source_domain: np.ndarray | None
    target: Any
    y_target: np.ndarray | None  # None where unknown, or NaN for a quantity
    all_ids: dict[str, pa.ChunkedArray]  # the target's identifying columns
    has_values: np.ndarray  # which of the target's rows are in X_target
    columns: Columns
    notes: tuple[str, ...]
    images: list[Path] | None
    unreadable: dict[str, str]  # target images that have no row
    target_domain: np.ndarray | None = None  # each row's, when there are several targets
    source_medians: tuple[tuple[int, np.ndarray | None], ...] = ()  # each file's, after its number of rows
    groups: np.ndarray | None = None
    target_groups: np.ndarray | None = None

    @cached_property
    def X_source(self) -> Any:
        parts, end = [], 0
        for n_rows, medians in self.source_medians:
            part = self.source[end : (end := end + n_rows)]
            parts.append(part if medians is None else FillGaps(medians)(part))
        return stack_rows(parts)

    @cached_property
    def X_target(self) -> Any:
        return self.target if self.columns.medians is None else FillGaps(self.columns.medians)(self.target)

    @property
    def encoded(self) -> tuple[Encoded, Encoded] | None:
        """The source and the target with their missing values, unless a file held a bare matrix."""
        if self.columns.medians is None or any(medians is None for _, medians in self.source_medians):
            return None
        return Encoded(self.source, self.columns.encoder), Encoded(self.target, self.columns.encoder)

    @property
    def is_quantity(self) -> bool:
        """Whether the labels are numbers to regress. Classes are text."""
        return self.y_source.dtype.kind == "f"

    @property
    def ids(self) -> dict[str, pa.ChunkedArray]:
        """The identifying columns of the rows in `X_target`."""
        return {name: column.filter(self.has_values) for name, column in self.all_ids.items()}

    def predictions(self, model: Any, probabilities: bool = False) -> pa.Table:
        """Return the table of predictions, given the model that `fit` returned."""
        found = model.predictions()
        results = result_columns(found, probabilities, found.is_given.any())
        return prediction_table(self.all_ids, self.has_values, results, self.unreadable)

    def tally(self, model: Any, measured: Any) -> Predicted:
        """Return what the fitted model's predictions add up to."""
        result = Predicted(measured=measured, notes=list(self.notes), unreadable=dict(self.unreadable))
        result.add(model.predictions())
        return result

    def domains_for(self, model: Any) -> tuple[Any, Any]:
        """Return both domains as `model` takes them. The defaults fill missing values themselves."""
        return (isinstance(model, Automatic) and self.encoded) or (self.X_source, self.X_target)

    def fit(self, model: Any, train_on_target_labels: bool = False) -> Any:
        """Adapt `model` to the task. The target's labels are withheld unless asked for."""
        if self.is_quantity != isinstance(model, DomainRegressor):
            kind, other = ("a quantity", "classify") if self.is_quantity else ("classes", "regress")
            raise ValueError(
                f"The labels were read as {kind}, which {type(model).__name__} cannot predict. Use "
                f"AutoAdapter{'Regressor' * self.is_quantity}, or pass ColumnChoices(task={other!r})."
            )
        known: dict[str, Any] = {}
        if train_on_target_labels:
            if self.y_target is None:
                raise ValueError(
                    "The target has no labels to train on"
                    + ("." if self.is_quantity else ": none is a class of the source.")
                )
            foreign = set() if self.is_quantity else set(self.y_target) - {None, *self.y_source.tolist()}
            if foreign and model.unknown_label is None:
                raise ValueError(
                    f"The target has labels that the source lacks: {listing(sorted(foreign))}. "
                    "Correct them, or pass --unknown with one label for all such rows."
                )
            known = {"y_target": self.y_target}
        if isinstance(model, Automatic):
            known["target_domain"] = self.target_domain
            known |= {"groups": self.groups, "target_groups": self.target_groups}
        source, target = self.domains_for(model)
        if self.columns.feature_names and not isinstance(source, Encoded):
            source = replace(
                as_rows(source, "X_source"), columns=np.array(self.columns.feature_names, object)
            )
        model.adapt(source, self.y_source, target, source_domain=self.source_domain, **known)
        return model

    def diagnose(self, model: Any, y_target: np.ndarray | None = None) -> Any:
        """Return the diagnosis of the model that `fit` returned."""
        (source, target), names = self.domains_for(model), self.columns.feature_names or None
        found = diagnose(
            model,
            source,
            self.y_source,
            target,
            y_target=y_target,
            source_domain=self.source_domain,
            groups=self.groups,
            target_groups=self.target_groups,
            feature_names=names,
        )
        if self.encoded is None or isinstance(source, Encoded):
            return found
        # The model got the missing values filled in, which would pass for a shift.
        source, target = encoded_domains(*self.encoded)
        return replace(found, shifted_columns=shifted_columns_of(source, target, names))
