"""Time a million rows on a GPU, and compare its accuracy with the CPU's on the real suites.

python benchmarks/gpu.py [million] [suites] [every-method]

A tiny run takes the CPU if there is no GPU.
"""

import made_inputs
import torch
from field_tasks import NINE
from harness import accuracy, few, is_tiny, run, scored, suite, timed

from unshift.catalog import METHODS, make_method

FAST = ["auto", "cdda", "fglsf"]
LANDMARKS = 10_000


def device():
    return "cpu" if is_tiny() and not torch.cuda.is_available() else "cuda"


def synchronised(function, *arguments):
    return timed(lambda: (function(*arguments), getattr(torch, device()).synchronize()))[1]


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
    source, target = (torch.from_numpy(X).to(device()) for X in (task.X_source, task.X_target))
    print(torch.cuda.get_device_name() if source.is_cuda else "CPU", task.name)
    print(f"floor  {min(synchronised(floor, source, target) for _ in range(2)):.2f} s")
    for method in few(FAST):
        model = make_method(method)
        if source.is_cuda:
            torch.cuda.reset_peak_memory_stats()
        first, second = (synchronised(model.adapt, source, task.y_source, target) for _ in range(2))
        peak = torch.cuda.max_memory_allocated() / (source.nbytes + target.nbytes)
        times = f"{second:.2f} s ({first:.2f} s at first)"
        print(f"{method:6} {times} {accuracy(model, task):.2f}%, {peak:.2f} times the input", flush=True)


def compare(method, name, tasks):
    models = {"CPU": make_method(method, device="cpu"), "GPU": make_method(method, device=device())}
    means = scored({name: tasks}, models).groupby("method").accuracy.mean()
    return f"{method} CPU {means['CPU']:.2f} GPU {means['GPU']:.2f}"


def main(*parts):
    parts = parts or ("million", "suites", "every-method")
    if "every-method" in parts:
        for method in few(METHODS, 2):
            print("surf, two tasks:", compare(method, "surf", suite("surf")[:2]), flush=True)
    if "million" in parts:
        million()
    if "suites" in parts:
        for name in few(NINE):
            print(f"{name:24}", "; ".join(compare(m, name, suite(name)) for m in few(FAST)), flush=True)


if __name__ == "__main__":
    run(main)
