"""Move each ramp of AutoAdapter's decision by half its length, earlier and later.

    python benchmarks/decision.py [--development]

Gains are over the package's own source-only model, so they measure the decision alone.
"""

from functools import cache

import numpy as np
import pandas as pd
from harness import each, few, inputs, run
from situation_tasks import DEVELOPMENT, LEFT_OUT, QUANTITIES, situations

from unshift import AutoAdapter
from unshift.auto.candidates import Candidates, Settings
from unshift.auto.decision import RAMPS, decide
from unshift.auto.fit import fit_candidate
from unshift.model.steps import TARGET

SITUATIONS = ("whole", "one_class", "two_classes", "skewed", "selection", "offsets")
NOT_REACHED = ("controls_moved", "spread_change", "level_moved")


def variants():
    found = {"as they are": RAMPS}
    for name, (start, full) in RAMPS._asdict().items():
        for word, move in (("earlier", (start - full) / 2), ("later", (full - start) / 2)):
            if name not in NOT_REACHED:
                found[f"{name} {word}"] = RAMPS._replace(**{name: (start + move, full + move)})
    return found


def gains(family, name, situation, task, given):
    training = AutoAdapter()._training(*inputs(task), None)
    candidates, rows = Candidates(training, Settings(10_000, 0)), training.target.unfilled(slice(None))
    outputs = cache(lambda action: fit_candidate(candidates, action).model.outputs(rows, TARGET))

    def accuracy(weights):
        mixed = sum(weight * outputs(action) for action, weight in weights.items())
        return 100 * np.mean(training.classes[mixed.argmax(axis=1)] == task.y_target)

    base = accuracy({"source-only": 1})
    found = {
        label: accuracy(decide(candidates, ramps)[0].weights) - base for label, ramps in variants().items()
    }
    return {"situation": situation, "suite": name} | found


def main(*, development=False, tasks=6, jobs=-1):
    families = (DEVELOPMENT if development else LEFT_OUT).items()
    families = dict(few(item for item in families if item[0] not in QUANTITIES))
    records = pd.DataFrame(each(gains, situations(families, SITUATIONS, tasks), jobs))
    table = (
        records.groupby(["situation", "suite"], sort=False).mean().groupby("situation", sort=False).mean().T
    )
    table["loses 10"] = 100 * (records[list(variants())] < -10).mean()
    print(f"{len(records)} tasks\n{table.to_markdown(floatfmt='.1f')}")


if __name__ == "__main__":
    run(main)
