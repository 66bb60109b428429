"""From data frames to matrices of numbers, for Python and the command line alike."""

from unshift.encoding.encoder import Encoded, Encoder
from unshift.encoding.sentences import SentenceEncoder

__all__ = ["Encoded", "Encoder", "SentenceEncoder"]
