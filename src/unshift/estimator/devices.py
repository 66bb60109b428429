"""The `device` parameter: where arrays are computed on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from array_api_compat import is_torch_array

from unshift.core.backend import Array, is_sparse, to_numpy


def import_torch(purpose: str) -> Any:
    try:
        import torch
    except ImportError as error:
        raise ImportError(
            f'{purpose} needs PyTorch. In a clone of unshift, run: pip install ".[torch]"'
        ) from error
    return torch


def check_device(device: Any) -> None:
    if device is None or str(device) == "cpu":
        return
    torch = import_torch(f"device={device!r}")
    if (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device={device!r} was asked for, but PyTorch finds no such GPU.")


def usable_device(device: Any) -> Any:
    """Return `device`, or None where it is absent: a model fitted on a GPU predicts without one."""
    try:
        check_device(device)
    except (ImportError, ValueError):
        return None
    return device


def placement(device: Any, sparse: bool) -> Callable[[Array], Array]:
    """Return the function that puts rows on `device`. With None they stay where they are."""

    def place(X: Array) -> Array:
        if sparse or str(device) == "cpu":
            return to_numpy(X)
        if device is None or is_sparse(X):
            return X
        torch = import_torch(f"device={device!r}")
        return (X if is_torch_array(X) else torch.from_numpy(np.require(X, requirements=["C", "W"]))).to(
            device
        )

    return place
