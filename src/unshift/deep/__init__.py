"""Training whole networks. Fitting and `losses` need the `torch` extra."""

import importlib
from typing import Any

from unshift.deep.adapter import DeepAdapter

__all__ = ["DeepAdapter"]


def __getattr__(name: str) -> Any:
    if name == "losses":  # on first use, since it imports PyTorch
        return importlib.import_module(f"{__name__}.losses")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
