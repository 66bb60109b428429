"""Scorers and a splitter for `GridSearchCV`, when the target has no labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from inspect import cleandoc
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.metadata_routing import MetadataRequest

from unshift.core.backend import Array
from unshift.diagnostics import scores
from unshift.diagnostics.inspected_model import InspectedModel
from unshift.diagnostics.samples import Sampler, indexable, take
from unshift.diagnostics.scores import Domains
from unshift.estimator.domains import as_sample_domain
from unshift.estimator.labels import as_labels
from unshift.model.steps import ANY_TARGET

_USAGE = """Higher is better, and no target label is needed. Pass it as `scoring` to a search such as
`GridSearchCV`, with `cv=TransductiveSplit()`, and fit the search on what `stack_domains` returns."""


@dataclass(frozen=True, repr=False)
class LabelFreeScorer:
    """Scores a model on rows of both domains, as `stack_domains` returns them. Higher is better.

    With metadata routing on, `sample_domain` marks the target rows and their `y` is never read.
    With it off, scikit-learn passes a scorer no metadata, and the target rows are those whose `y` is
    not one of the model's classes.
    """

    measure: Callable[[Domains, Array], float]

    def __post_init__(self) -> None:
        # So that `help` and the API reference describe each scorer, and not their common class.
        object.__setattr__(self, "__doc__", f"{cleandoc(self.measure.__doc__ or '')}\n\n{_USAGE}")

    def __call__(self, estimator: Any, X: Any, y: Any, sample_domain: Any = None) -> float:
        inspected, X = InspectedModel(estimator), indexable(X, "X")
        labels = pd.Index(as_labels(y, "y", X.shape[0]), dtype=object)
        ids = as_sample_domain(sample_domain, len(labels), default=1)
        marked = ids < 0
        # The steps of skada's pipelines do not show their classes.
        classes = estimator.classes_ if hasattr(estimator, "classes_") else np.unique(labels[~marked])
        indices = pd.Index(classes, dtype=object).get_indexer(labels)
        is_target = indices < 0 if sample_domain is None else marked
        source_rows, target_rows = np.flatnonzero(~is_target & (indices >= 0)), np.flatnonzero(is_target)
        if not len(source_rows) or not len(target_rows):
            raise ValueError(
                f"{self!r} needs rows of both domains, but found {len(source_rows):,} source and "
                f"{len(target_rows):,} target rows. Take X, y and sample_domain from stack_domains, "
                "pass all three to fit, and split with TransductiveSplit."
            )
        X_target, y = take(X, target_rows), indices[source_rows]
        source, target = inspected.measurable(take(X, source_rows), X_target)
        domains = Domains(Sampler(source, y, int(y.max()) + 1, target))
        own_ids = np.where(marked, ids, ANY_TARGET)[target_rows][domains.target_rows]
        return self.measure(domains, inspected.probabilities(take(X_target, domains.target_rows), own_ids))

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_domain", alias=True)
        return request

    def __repr__(self) -> str:
        return f"{self.measure.__name__}_scorer"


combined_scorer = LabelFreeScorer(scores.combined)
agreement_scorer = LabelFreeScorer(scores.agreement)
reverse_scorer = LabelFreeScorer(scores.reverse)
smoothness_scorer = LabelFreeScorer(scores.smoothness)
information_scorer = LabelFreeScorer(scores.information)
confidence_scorer = LabelFreeScorer(scores.confidence)


class TransductiveSplit(BaseCrossValidator):
    """One split that fits and scores on every row.

    The label-free scorers judge the labels of the target rows, which no fit has seen, so nothing has to
    be held out. Each candidate costs one fit, on the data that the final model gets.
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        rows = np.arange(X.shape[0] if hasattr(X, "shape") else len(X))
        yield rows, rows

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return 1
