"""The default method, which needs no tuning."""

from .adapter import AutoAdapter

__all__ = ["AutoAdapter"]
