"""Refusing a pipeline in which a later step would learn the target rows' placeholder as a class."""

import inspect
from collections.abc import Iterator
from typing import Any

from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter


def refuse_later_learner(adapter: Any) -> None:
    """Raise if a pipeline is fitting `adapter` before a step that takes every row as labelled."""
    for pipeline in _running_pipelines():
        *front, last = (step for _, step in pipeline.steps)
        # By type, because a pipeline with a cache fits a clone.
        holds_adapter = any(type(part) is type(adapter) for step in front for part in _with_parts(step))
        if holds_adapter and _learns_every_label(last):
            name, learner = type(adapter).__name__, type(last).__name__
            remedy = (
                f"Use {name}(classifier={learner}(...)) as the last step"
                if "classifier" in adapter.get_params()
                else f"Make {name} the last step, since it has its own classifier"
            )
            raise ValueError(
                f"A Pipeline gives every row's y to its last step, so {learner} would learn the "
                f"placeholder of the target rows as a class. {remedy}, or use skada's make_da_pipeline."
            )


def _running_pipelines() -> Iterator[Pipeline]:
    """A pipeline tells its steps nothing of each other, so only the call stack shows them."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        is_scikit_learns = frame.f_globals.get("__name__") == Pipeline.__module__
        if is_scikit_learns and isinstance(caller := frame.f_locals.get("self"), Pipeline):
            yield caller


def _with_parts(step: Any) -> list[Any]:
    parts = [step, *step.get_params().values()] if hasattr(step, "get_params") else [step]
    return [part for part in parts if hasattr(part, "fit")]


def _learns_every_label(step: Any) -> bool:
    if not hasattr(step, "__sklearn_tags__") or not (is_classifier(step) or is_regressor(step)):
        return False
    # Semi-supervised learners take -1 for "unlabelled".
    return not any(
        has_fit_parameter(part, "sample_domain")
        or type(part).__module__.startswith("sklearn.semi_supervised")
        for part in _with_parts(step)
    )
