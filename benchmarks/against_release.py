"""Time this checkout beside an earlier commit, in one run, each fit in a fresh process.

python benchmarks/against_release.py [--commit 0e050f6] [CASE]...
"""

import pickle

import made_inputs
import numpy as np
from harness import ROOT, few, python, run, suite, unpacked

from unshift.benchmark.trial import as_matrices
from unshift.datasets import FAMILIES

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
import pickle, sys, warnings, numpy, unshift
from harness import timed
warnings.simplefilter("ignore")
tasks, kind = pickle.load(open(sys.argv[1], "rb")), getattr(unshift, sys.argv[2])
kind().adapt(*(part[::len(tasks[0][1]) // 100 + 1] for part in tasks[0][:3]))  # imports are not timed
accuracies, seconds = timed(lambda: [numpy.mean(kind().adapt(*t[:3]).target_labels_ == t[3]) for t in tasks])
print(seconds, 100 * numpy.mean(accuracies))
"""


def write(tasks, path):
    def matrices(task):
        pair = task.X_source, task.X_target
        return as_matrices(*pair) if hasattr(task.X_source, "columns") else pair

    with path.open("wb") as file:
        pickle.dump([(Xs, t.y_source, Xt, t.y_target) for t in tasks for Xs, Xt in [matrices(t)]], file)


def main(*cases, commit="0e050f6"):
    with unpacked(commit) as folder:
        for case in cases or few(CASES):
            tasks, estimators = CASES[case]
            write(tasks(), path := folder / "tasks.pickle")
            for estimator in estimators:
                then, now = (
                    np.array(python("-c", FIT, path, estimator, checkout=root).split(), float)
                    for root in (folder, ROOT)
                )
                print(
                    f"{case}, {estimator}: {then[0]:.2f} s and {then[1]:.1f}% then, {now[0]:.2f} s and "
                    f"{now[1]:.1f}% now: {then[0] / now[0]:.2f} times as fast",
                    flush=True,
                )


if __name__ == "__main__":
    run(main)
