"""How predictions score against true labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from unshift.core.backend import Array
from unshift.estimator.labels import as_objects


@dataclass(frozen=True)
class Measured:
    """`recalls` and `shares` have each class among the true labels. `auc` is for two, when both occur."""

    rows: int
    accuracy: float
    recalls: dict[Any, float]
    shares: dict[Any, float]
    auc: float | None

    @classmethod
    def of(
        cls, truth: Array | None, labels: Array, confidence: Array | None, classes: Array
    ) -> "Measured | None":
        """Score the rows whose `truth` is not None or NaN. Return None if there is no such row."""
        if truth is None or not (known := ~pd.isna(truth)).any():
            return None
        truth, labels, names = as_objects(truth[known]), as_objects(labels[known]), as_objects(classes)
        right = truth == labels
        codes, found = pd.factorize(truth, sort=True)
        counts = np.bincount(codes)
        recalls, shares = (
            dict(zip(found, values.tolist(), strict=True))
            for values in (np.bincount(codes, right) / counts, counts / len(codes))
        )
        auc = None
        if confidence is not None and len(names) == 2 and set(found) == set(names):
            second = np.where(labels == names[1], confidence[known], 1 - confidence[known])
            auc = float(roc_auc_score(truth == names[1], second))
        return cls(len(truth), float(right.mean()), recalls, shares, auc)

    @property
    def balanced_accuracy(self) -> float:
        return float(np.mean(list(self.recalls.values())))
