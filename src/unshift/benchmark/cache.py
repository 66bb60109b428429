"""Finished cells on disk, so that an interrupted run resumes."""

import functools
import inspect
import io
import json
import pickle
import sys
import warnings
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import pooch

import unshift
from unshift.benchmark.trial import Outcome, Trial
from unshift.io.atomic import atomic_write


def default_cache() -> Path:
    """Return the folder in the user's cache where the command line keeps finished benchmark fits.

    Pass it as `cache` to `run_benchmark` or `reproduce` to reuse them.
    """
    return pooch.os_cache("unshift") / "results"


class CellCache:
    """One small file per cell, named by a hash of all that decides its result: data, settings and code."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writable = True
        self._hash_task = functools.cache(
            lambda task: joblib.hash([task.X_source, task.y_source, task.X_target, task.y_target])
        )
        self._hash_code = functools.cache(
            lambda folder: joblib.hash([file.read_bytes() for file in sorted(folder.glob("*.py"))])
        )
        self._environment = [
            joblib.hash([file.read_bytes() for file in sorted(Path(unshift.__file__).parent.rglob("*.py"))]),
            *(version(name) for name in ("numpy", "scipy", "scikit-learn")),
        ]

    def path(self, trial: Trial) -> Path | None:
        """Return the cell's file, or None if the estimator cannot be told from a changed one."""
        try:
            model = trial.new_model()
            code = sorted(map(self._hash_code, _CodeFinder(model).folders))
            key = joblib.hash([self._environment, code, model, trial.seed, self._hash_task(trial.task)])
        except (pickle.PicklingError, AttributeError, TypeError, OSError, RuntimeError):
            return None
        return self._folder / f"{key}.json"

    def read(self, path: Path | None) -> Outcome | None:
        try:
            return Outcome(**json.loads(path.read_bytes())) if path else None
        except (OSError, ValueError, TypeError):
            return None

    def write(self, path: Path | None, outcome: Outcome) -> None:
        """Keep a finished cell. A failed one is left out, to be tried again."""
        if path is None or outcome.error or not self._writable:
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as draft:
                draft.write_text(json.dumps(asdict(outcome)), encoding="ascii")
        except (OSError, ValueError) as error:
            self._writable = False
            warnings.warn(f"This run cannot be resumed: its cells are not being kept. {error}", stacklevel=2)


class _CodeFinder(pickle.Pickler):
    """Walks a model as pickle does, noting the folder of each class and function that it is made of.

    A lambda, or code typed into a session, raises.
    """

    def __init__(self, model: Any) -> None:
        super().__init__(io.BytesIO())
        self.folders: set[Path] = set()
        self.dump(model)

    def reducer_override(self, part: Any) -> Any:
        if inspect.isclass(part) or inspect.isfunction(part):
            for definition in getattr(part, "__mro__", [part]):
                if definition.__module__.partition(".")[0] not in sys.stdlib_module_names:
                    self.folders.add(Path(inspect.getfile(definition)).resolve(strict=True).parent)
        return NotImplemented
