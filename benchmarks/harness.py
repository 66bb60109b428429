"""What the scripts share: the command line, tiny inputs, the runner, the timer and other processes.

This also runs against earlier commits of the package, so it uses public names only.
"""

import argparse
import inspect
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path

import joblib
import numpy as np

from unshift.datasets import DataWarning, Task, load_suite

ROOT = Path(__file__).parents[1]
TINY = "UNSHIFT_BENCHMARK_TINY"  # in the environment, so that other processes see it
_SECONDS_TO_START = 10  # imports do not count against a time limit


def run(main, **choices):
    """Call `main` with the command line. Its keyword-only parameters are options, typed by their defaults."""
    about, parameters = main.__globals__["__doc__"], inspect.signature(main).parameters
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tiny", action="store_true", help="only check that the script runs")
    for name, parameter in parameters.items():
        default, flag = parameter.default, "--" + name.replace("_", "-")
        if parameter.kind is not parameter.KEYWORD_ONLY:
            count = "*" if parameter.kind is parameter.VAR_POSITIONAL else "?" if default is None else None
            parser.add_argument(name, nargs=count)
        elif default is False:
            parser.add_argument(flag, action="store_true")
        elif isinstance(default, tuple):
            parser.add_argument(flag, action="append", type=type(default[0]), choices=choices.get(name))
        else:
            parser.add_argument(flag, type=str if default is None else type(default))
    given, positional = vars(parser.parse_args()), []
    if given.pop("tiny"):
        os.environ[TINY] = "1"
    for name, parameter in parameters.items():
        if parameter.kind is not parameter.KEYWORD_ONLY:
            positional += value if isinstance(value := given.pop(name), list) else [value]
    _quietly(main, *positional, **{name: value for name, value in given.items() if value is not None})


def _quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("default", DataWarning)
        return function(*arguments, **options)


def is_tiny():
    return bool(os.environ.get(TINY))


def size(full, tiny):
    return tiny if is_tiny() else full


def few(items, n=1):
    """Return all the items, or the first `n` in a tiny run."""
    return list(islice(items, size(None, n)))


def suite(name, download=False):
    return [_tiny_task(name)] if is_tiny() else load_suite(name, download=download)


def suites(names):
    return {name: suite(name) for name in few(names)}


@cache
def _tiny_task(name):
    task, parts = load_suite(name, download=False)[0], []
    for X, y in ((task.X_source, task.y_source), (task.X_target, task.y_target)):
        rows = np.random.default_rng(0).permutation(len(y))[:120]
        parts += [getattr(X, "iloc", X)[rows, : None if hasattr(X, "tocsr") else 64], y[rows]]
    return Task(task.name, *parts)


def inputs(task):
    return task.X_source, task.y_source, task.X_target


def accuracy(model, task):
    return 100 * np.mean(model.target_labels_ == task.y_target)


def scored(tasks, methods, **options):
    """Return the package's runner's cells for the tasks of each suite. A fit that fails stops the script."""
    from unshift.benchmark import run_benchmark  # late, or its imports would count in every peak of memory

    results = run_benchmark(tasks, methods, progress=False, **options)
    if results.errors():
        raise RuntimeError("\n".join(results.errors()))
    return results.cells


def each(measure, cases, jobs=1):
    """Return `measure(*case)` for each case, for figures that the package's runner does not give."""
    return joblib.Parallel(size(jobs, 1))(joblib.delayed(_quietly)(measure, *case) for case in cases)


def timed(function, *arguments, repeat_within=0, clock=time.perf_counter, **options):
    """Return the result, and the least time of up to five runs that start within `repeat_within` seconds."""
    times = []
    while not times or (len(times) < size(5, 1) and np.sum(times) < repeat_within):
        start = clock()
        result = function(*arguments, **options)
        times.append(clock() - start)
    return result, min(times)


def peak_bytes(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss * 1024


def isolated(function, *arguments, limit=None):
    """Return the result from a fresh process, whose peak memory is its own, or why there is none.

    With a `limit` in seconds, memory is limited too, so that a failure does not exhaust the machine.
    """
    if is_tiny():  # quicker, and errors are raised
        return function(*arguments)
    start = (resource.setrlimit, (resource.RLIMIT_DATA, (16 * 2**30,) * 2)) if limit else ()
    # A fork server is small, whereas a child started from this process would inherit its peak.
    with multiprocessing.get_context("forkserver").Pool(1, *start) as pool:
        try:
            return pool.apply_async(_quietly, (function, *arguments)).get(limit and limit + _SECONDS_TO_START)
        except multiprocessing.TimeoutError:
            return f"over {limit} s"
        except Exception as error:
            return type(error).__name__


def python(*arguments, checkout=ROOT, cwd=None):
    """Return what Python prints, with the package of that checkout."""
    path = os.pathsep.join(map(str, [checkout / "src", ROOT / "benchmarks"]))
    command, environment = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": path}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return result.stdout


@contextmanager
def unpacked(commit):
    """Yield a temporary folder with a commit's `src`. Without the history, a tiny run takes this one's."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        except (OSError, subprocess.CalledProcessError):
            if not is_tiny():
                raise
            Path(folder, "src").symlink_to(ROOT / "src")
        yield Path(folder)
