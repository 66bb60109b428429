"""Refuse a dense form before it allocates."""

import psutil

from .backend import Array, on_gpu


def require_memory(n_bytes: float, what: str, alternative: str, reference: Array) -> None:
    """Raise MemoryError if `n_bytes` more would not fit where `reference` lives."""
    if on_gpu(reference):
        import torch

        free = torch.cuda.mem_get_info(reference.device)[0] + torch.cuda.memory_reserved(reference.device)
    else:
        free = psutil.virtual_memory().available
    if n_bytes > free:
        raise MemoryError(
            f"{what} needs about {n_bytes / 2**30:,.1f} GiB of memory and {free / 2**30:,.1f} GiB "
            f"is free. {alternative}"
        )
