"""Time a million rows on a GPU, and compare its accuracy with the CPU's on the real suites.

python benchmarks/gpu.py [million] [suites] [every-method]
"""

import sys
import warnings

import made_inputs
import numpy as np
import torch
from field_tasks import NINE
from isolated import seconds
from stress_tasks import suite

from unshift.catalog import METHODS, make_method

FAST = ["auto", "cdda", "fglsf"]
LANDMARKS = 10_000


def synchronised(function):
    def run():
        function()
        torch.cuda.synchronize()

    return seconds(run, 0)[1]


def floor(source, target):
    """CDDA's floor on the landmarks, then one projection of every target row and its search among them."""
    X, directions = torch.cat([source[:LANDMARKS], target[:LANDMARKS]]), source[:100].T.contiguous()
    torch.linalg.eigh(X.double().T @ X.double())
    for _ in range(8):
        Z = X @ directions
        Z @ Z.T
    for block in target.split(50_000):
        block @ directions @ Z.T


def million():
    task = made_inputs.dense(1_000_000, 2048)
    source, target = torch.from_numpy(task.X_source).cuda(), torch.from_numpy(task.X_target).cuda()
    print(torch.cuda.get_device_name(), task.name)
    print(f"floor  {min(synchronised(lambda: floor(source, target)) for _ in range(2)):.2f} s")
    for method in FAST:
        model = make_method(method)
        torch.cuda.reset_peak_memory_stats()
        first, second = (synchronised(lambda: model.adapt(source, task.y_source, target)) for _ in range(2))  # noqa: B023
        accuracy = 100 * np.mean(model.target_labels_ == task.y_target)
        peak = torch.cuda.max_memory_allocated() / (source.nbytes + target.nbytes)
        print(
            f"{method:6} {second:.2f} s ({first:.2f} s at first) {accuracy:.2f}%, {peak:.2f} times the input",
            flush=True,
        )


def compare(method, tasks):
    def accuracy(task, device):
        model = make_method(method, device=device).adapt(task.X_source, task.y_source, task.X_target)
        return 100 * np.mean(model.target_labels_ == task.y_target)

    cpu, gpu = (np.mean([accuracy(task, device) for task in tasks]) for device in ("cpu", "cuda"))
    return f"{method} CPU {cpu:.2f} GPU {gpu:.2f}"


def main():
    warnings.simplefilter("ignore")
    parts = sys.argv[1:] or ["million", "suites", "every-method"]
    if "every-method" in parts:
        for method in METHODS:
            print("surf, two tasks:", compare(method, suite("surf")[:2]), flush=True)
    if "million" in parts:
        million()
    if "suites" in parts:
        for name in NINE:
            print(f"{name:24}", "; ".join(compare(method, suite(name)) for method in FAST), flush=True)


if __name__ == "__main__":
    main()
