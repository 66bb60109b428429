"""From data frames to matrices of numbers, for Python and the command line alike."""

from .encoder import Encoded, Encoder
from .sentences import SentenceEncoder

__all__ = ["Encoded", "Encoder", "SentenceEncoder"]
