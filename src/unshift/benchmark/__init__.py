"""Compare methods on public suites, and rerun the papers' experiments."""

from unshift.benchmark.cache import default_cache
from unshift.benchmark.reproduction import Reproduction, reproduce
from unshift.benchmark.results import Results
from unshift.benchmark.runner import run_benchmark

__all__ = ["Reproduction", "Results", "default_cache", "reproduce", "run_benchmark"]
