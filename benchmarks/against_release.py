"""Time this checkout beside an earlier commit, in one run, each fit in a fresh process.

python benchmarks/against_release.py [--commit 0e050f6] [CASE]...
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import made_inputs
import numpy as np
from stress_tasks import suite

from unshift.benchmark.trial import as_matrices
from unshift.datasets import FAMILIES

ROOT = Path(__file__).parents[1]
# For each case: its tasks, and the estimators to time.
CASES = {
    "digits": (lambda: suite("digits"), ["AutoAdapter"]),
    "pie-rebuilt": (lambda: suite("pie-rebuilt")[::3], ["AutoAdapter"]),
    "office31-resnet50": (lambda: suite("office31-resnet50"), ["AutoAdapter"]),
    "measurements": (lambda: [t for name in FAMILIES["measurements"] for t in suite(name)], ["AutoAdapter"]),
    "20000": (lambda: [made_inputs.dense(20_000, 512, seed) for seed in range(3)], ["AutoAdapter"]),
    "million": (lambda: [made_inputs.dense(1_000_000, 512)], ["AutoAdapter"]),
    "sparse": (lambda: [made_inputs.sparse()], ["TCA", "CORAL", "JDA", "BDA", "MASF", "FGLSF"]),
}
FIT = """
import pickle, sys, time, warnings, numpy, unshift
warnings.simplefilter("ignore")
tasks, kind = pickle.load(open(sys.argv[1], "rb")), getattr(unshift, sys.argv[2])
kind().adapt(*(part[::len(tasks[0][1]) // 100 + 1] for part in tasks[0][:3]))  # imports are not timed
start = time.perf_counter()
accuracies = [numpy.mean(kind().adapt(*task[:3]).target_labels_ == task[3]) for task in tasks]
print(time.perf_counter() - start, 100 * numpy.mean(accuracies))
"""


def run(source, *arguments):
    command, environment = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": str(source)}
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout


def write(tasks, path):
    def matrices(task):
        pair = task.X_source, task.X_target
        return as_matrices(*pair) if hasattr(task.X_source, "columns") else pair

    with path.open("wb") as file:
        pickle.dump([(Xs, t.y_source, Xt, t.y_target) for t in tasks for Xs, Xt in [matrices(t)]], file)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--commit", default="0e050f6")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, archive = Path(name), subprocess.check_output(["git", "archive", arguments.commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for case in arguments.cases:
            tasks, estimators = CASES[case]
            write(tasks(), path := folder / "tasks.pickle")
            for estimator in estimators:
                then, now = (
                    np.array(run(root / "src", "-c", FIT, path, estimator).split(), float)
                    for root in (folder, ROOT)
                )
                print(
                    f"{case}, {estimator}: {then[0]:.2f} s and {then[1]:.1f}% then, {now[0]:.2f} s and "
                    f"{now[1]:.1f}% now: {then[0] / now[0]:.2f} times as fast",
                    flush=True,
                )


if __name__ == "__main__":
    main()
