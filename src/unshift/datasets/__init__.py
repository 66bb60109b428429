"""Public benchmark suites, and a demonstration task that needs no download."""

from unshift.datasets.demo import DEMO_SHIFT, load_demo
from unshift.datasets.download import MissingDataError, data_folder
from unshift.datasets.loading import DataWarning, load_suite
from unshift.datasets.suites import FAMILIES, SUITES
from unshift.datasets.task import Task

__all__ = [
    "DEMO_SHIFT",
    "FAMILIES",
    "SUITES",
    "DataWarning",
    "MissingDataError",
    "Task",
    "data_folder",
    "load_demo",
    "load_suite",
]
