"""One file to one table or matrix, and back, whole or not at all.

Users also import the workflows and saved models from here. They load on first use, as they build on this.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unshift.io.table import ReadOptions
    from unshift.persistence.models import SavedModel, load, load_saved, save
    from unshift.workflow.feature_columns import ColumnChoices
    from unshift.workflow.file_task import FileTask
    from unshift.workflow.predict import predict_file
    from unshift.workflow.reading import read_task

__all__ = [
    "ColumnChoices",
    "FileTask",
    "ReadOptions",
    "SavedModel",
    "load",
    "load_saved",
    "predict_file",
    "read_task",
    "save",
]
_HOMES = ("io.table", "persistence.models", "workflow.reading", "workflow.predict")


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"unshift.{home}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
