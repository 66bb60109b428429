"""How predictions score against true labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from unshift.core.backend import Array
from unshift.estimator.labels import as_objects
from unshift.estimator.predictions import Predictions


@dataclass(frozen=True)
class Measured:
    """`recalls` and `shares` have each class among the true labels. `auc` is for two, when both occur."""

    rows: int
    accuracy: float
    recalls: dict[Any, float]
    shares: dict[Any, float]
    auc: float | None

    @classmethod
    def of(cls, truth: Array, predictions: Predictions) -> "Measured | None":
        """Score the rows whose `truth` is not None or NaN, and was not given. None if there is none."""
        if not (known := ~pd.isna(truth) & ~predictions.is_given).any():
            return None
        truth, labels = as_objects(truth[known]), as_objects(predictions.values[known])
        names = [] if predictions.classes is None else as_objects(predictions.classes).tolist()
        right = truth == labels
        codes, found = pd.factorize(truth, sort=True)
        counts = np.bincount(codes)
        recalls, shares = (
            dict(zip(found, values.tolist(), strict=True))
            for values in (np.bincount(codes, right) / counts, counts / len(codes))
        )
        auc = None
        if predictions.probabilities is not None and len(names) == 2 and set(found) == set(names):
            second = np.asarray(predictions.probabilities[:, 1])[known]
            auc = float(roc_auc_score(truth == names[1], second))
        return cls(len(truth), float(right.mean()), recalls, shares, auc)

    @property
    def balanced_accuracy(self) -> float:
        return float(np.mean(list(self.recalls.values())))
