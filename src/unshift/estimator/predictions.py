"""The one record of a model's answers, for files, audits, diagnoses and reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unshift.core.backend import Array

INTERVAL_COVERAGE = 0.9


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a model answers for some target rows.

    Attributes
    ----------
    values : ndarray of shape (n_rows,)
        Each row's class or quantity.
    is_given : ndarray of shape (n_rows,)
        Whether the fit was given the row's label. Such a row cannot score the model.
    classes : ndarray of shape (n_classes,) or None
        The model's classes, or None for a quantity.
    confidence : ndarray of shape (n_rows,) or None
        The probability of each row's class, or None for a quantity.
    probabilities : ndarray of shape (n_rows, n_classes) or None
        The probabilities of all classes, if they are known.
    intervals : ndarray of shape (n_rows, 2) or None
        A quantity's 90% intervals, as (low, high), if the model gives any.
    is_guaranteed : bool
        False if some intervals rest on the errors of source rows, so that a shift voids their guarantee.
    """

    values: Array
    is_given: Array
    classes: Array | None = None
    confidence: Any = None
    probabilities: Array | None = None
    intervals: Array | None = None
    is_guaranteed: bool = True

    @classmethod
    def of_classes(cls, classes: Array, probabilities: Array, is_given: Array | None = None) -> Self:
        """Return the predictions that these probabilities make."""
        is_given = np.zeros(len(probabilities), bool) if is_given is None else is_given
        return cls(
            classes[probabilities.argmax(axis=1)], is_given, classes, probabilities.max(axis=1), probabilities
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the predictions for one block of rows after another."""
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0]._by_row()
        }
        return replace(parts[0], **arrays, is_guaranteed=all(part.is_guaranteed for part in parts))

    def at(self, rows: Array) -> Self:
        """Return the predictions for the rows at these positions, in memory."""
        arrays: dict[str, Any] = {name: np.asarray(getattr(self, name)[rows]) for name in self._by_row()}
        return replace(self, **arrays)

    def _by_row(self) -> list[str]:
        return [
            name
            for name in ("values", "is_given", "confidence", "probabilities", "intervals")
            if getattr(self, name) is not None
        ]
