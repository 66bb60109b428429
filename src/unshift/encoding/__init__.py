"""From data frames to matrices of numbers, for Python and the command line alike."""

from .encoder import Encoded, Encoder

__all__ = ["Encoded", "Encoder"]
