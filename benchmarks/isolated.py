"""Run one measurement in a fresh process, so that its peak memory is its own."""

import multiprocessing
import resource
import time
import warnings

# Imports do not count against a time limit.
_SECONDS_TO_START = 10


def seconds(function, repeat_within=1.0):
    """Return the result, and the least time of up to five runs that start within `repeat_within` seconds."""
    times = []
    while len(times) < 5 and sum(times) <= repeat_within:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return result, min(times)


def peak_bytes(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss * 1024


def _quietly(function, arguments):
    warnings.simplefilter("ignore")
    return function(*arguments)


def isolated(function, *arguments, limit=None):
    """Return `function(*arguments)`, or a few words on why there is no result."""
    # A fork server is small, whereas a child started from this process would inherit its peak.
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        try:
            return pool.apply_async(_quietly, (function, arguments)).get(limit and limit + _SECONDS_TO_START)
        except multiprocessing.TimeoutError:
            return f"over {limit} s"
        except Exception as error:
            return type(error).__name__
