"""Several targets: a fit to each, and finding a row's target by its name."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unshift.auto.candidates import Settings
from unshift.auto.choices import Choices
from unshift.auto.fitting import TargetFit, fit_target
from unshift.auto.settling import pooled_checks
from unshift.core.backend import Array, to_numpy
from unshift.encoding.cells import distinct_words
from unshift.encoding.words import positions_among
from unshift.estimator.rounds import Rounds
from unshift.estimator.training import Training
from unshift.model.predictors import ByTarget, WithPriors, prior_factors
from unshift.model.steps import ANY_TARGET, TARGET


def names_of_targets(target_domain: Any, ids: Array) -> dict[int, str]:
    words, index = _as_words(target_domain)
    distinct, firsts = np.unique(ids, return_index=True)
    return {i: words[index[first]] for i, first in zip(distinct.tolist(), firsts, strict=True)}


def ids_of_targets(target_domain: Any, names: dict[int, str]) -> Array:
    """Return the id of one name, or of each of many. A name that is no target's gives `ANY_TARGET`."""
    words, index = _as_words(target_domain)
    ids = np.array([*names, ANY_TARGET])[positions_among(words, tuple(names.values()))][index]
    return ids if np.ndim(target_domain) else ids[0]


def _as_words(target_domain: Any) -> tuple[list[str], Array]:
    return distinct_words(pd.Series(np.ravel(to_numpy(target_domain))).infer_objects())


def fit_targets(training: Training, names: dict[int, str], settings: Settings, rounds: Rounds) -> TargetFit:
    """Fit to each named target, and to all of them together for the rows that name none."""
    pooled, choices = fit_target(training, settings, rounds), Choices()
    models, alignments, probabilities, weights, evidence = {}, {}, [], [], []
    for i, name in names.items():
        task = training.for_target(i)
        # The user's shares are those of all the targets together, and each may have others.
        own = fit_target(task, replace(settings, shares=None), rounds.sibling(name))
        models[i], alignments[i] = own.fitted.model, own.alignment()
        choices.items += [item | {"target": name} for item in own.choices.items]
        evidence.append(own.choices.evidence)
        if settings.shares is not None:
            rows = own.sample.target
            probabilities.append(models[i].probabilities(rows, TARGET))
            weights.append(np.full(rows.shape[0], len(task.target_ids) / rows.shape[0]))
    if settings.shares is not None:
        found, weight = np.concatenate(probabilities), np.concatenate(weights)
        # The shares are of the source's classes. Unknown rows keep theirs.
        unknown = np.average(found, axis=0, weights=weight)[len(settings.shares) :]
        factors = prior_factors(found, np.append((1 - unknown.sum()) * settings.shares, unknown), weight)
        models = {i: WithPriors(model, factors) for i, model in models.items()}
    model = ByTarget(pooled.fitted.model, tuple(models.items()), tuple(alignments.items()))
    choices.evidence = pooled.choices.evidence | pooled_checks(evidence)
    return replace(pooled, fitted=replace(pooled.fitted, model=model), choices=choices)
