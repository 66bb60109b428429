"""Time every estimator and both commands on six shapes of input, beside skada where it has the method.

python benchmarks/speed.py [--shape NAME]... [--method NAME]... [--limit SECONDS]

Both libraries get the same arrays, dimension and classifier. skada gets source rows first and its own
copy of the labels. "Fit" includes labelling the target; "predict" labels it again. skada is stopped after
`--limit` seconds.
"""

import pickle
import resource
import tempfile
from pathlib import Path

import made_inputs
import numpy as np
import scipy.sparse
from harness import few, inputs, isolated, peak_bytes, python, run, size, suite, timed
from sklearn import clone, config_context
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import KNeighborsClassifier

from unshift import stack_domains
from unshift.catalog import METHODS, make_method

SHAPES = {
    "small": lambda: made_inputs.dense(300, 128),
    "digits": lambda: suite("digits")[0],
    "tall": lambda: made_inputs.dense(40_000, 256),
    "wide": lambda: made_inputs.dense(800, 4096),
    "sparse": made_inputs.sparse,
    "many-class": made_inputs.many_classes,
}
COMPONENTS = 50
NEAREST, LOGISTIC = KNeighborsClassifier(1), LogisticRegression()
SUBSPACE, ENTROPY = {"n_components": COMPONENTS}, 0.02
# For each comparison: our method and its settings, skada's and its settings, and the learner of both.
SHARED = {
    "tca": ("tca", SUBSPACE, "TransferComponentAnalysisAdapter", SUBSPACE, NEAREST),
    "coral": ("coral", {}, "CORALAdapter", {}, NEAREST),
    "sa": ("sa", SUBSPACE, "SubspaceAlignmentAdapter", SUBSPACE, NEAREST),
    "tsl": ("tsl", SUBSPACE, "TransferSubspaceLearningAdapter", SUBSPACE, NEAREST),
    "tjm": ("tjm", SUBSPACE, "TransferJointMatchingAdapter", SUBSPACE, NEAREST),
    "discriminator": ("discriminator", {}, "DiscriminatorReweightAdapter", {}, LOGISTIC),
    "kmm": ("kmm", {}, "KMMReweightAdapter", {}, LOGISTIC),
    "kliep": ("kliep", {}, "KLIEPReweightAdapter", {"gamma": [0.25, 1, 2, 4, 16], "cv": 3}, LOGISTIC),
    "linear-ot": ("linear-ot", {}, "LinearOTMappingAdapter", {}, NEAREST),
    "exact transport": ("ot", {"reg": None}, "OTMappingAdapter", {"max_iter": 10**8}, NEAREST),
    "entropic": ("ot", {"reg": ENTROPY}, "EntropicOTMappingAdapter", {"reg_e": ENTROPY}, NEAREST),
    "class-regularised": (
        "ot",
        {"reg": ENTROPY, "class_reg": 0.1},
        "ClassRegularizerOTMappingAdapter",
        {"reg_e": ENTROPY, "reg_cl": 0.1},
        NEAREST,
    ),
    "jdot": ("jdot", {}, "JDOTClassifier", {}, LOGISTIC),
}


def read(folder):
    return pickle.loads((folder / "task.pickle").read_bytes())


def time_unshift(folder, method, params):
    task, model = read(folder), make_method(method, **params)
    if method in ("ot", "jdot"):
        import ot  # noqa: F401  Neither library's imports are timed.
    fit = timed(model.adapt, *inputs(task), repeat_within=1)[1]
    labels, predict = timed(model.predict, task.X_target, repeat_within=0.3)
    return fit, predict, peak_bytes(), 100 * np.mean(labels == task.y_target)


def in_units_of(task, params):
    """Our kernel widths and penalties are relative to the squared distances. skada's are absolute."""
    unit = float(euclidean_distances(task.X_source[:200], task.X_target[:200], squared=True).mean())
    scaled = {name: unit * params[name] for name in ("reg_e", "reg_cl") if name in params}
    return params | scaled | ({"gamma": [g / unit for g in params["gamma"]]} if "gamma" in params else {})


@config_context(enable_metadata_routing=True)
def time_skada(folder, method):
    import skada

    task, (*_, adapter, params, learner) = read(folder), SHARED[method]
    X, y, domain = stack_domains(*inputs(task))
    params = in_units_of(task, params)
    if adapter == "JDOTClassifier":
        pipeline = skada.JDOTClassifier(learner)
    else:
        learner = clone(learner).set_fit_request(sample_weight=True) if "Reweight" in adapter else learner
        pipeline = skada.make_da_pipeline(getattr(skada, adapter)(**params), learner)

    def label():
        pipeline.fit(X, y.copy(), sample_domain=domain)
        return pipeline.predict(task.X_target)

    labels, fit = timed(label, repeat_within=1)
    return fit, 100 * np.mean(labels == task.y_target), peak_bytes()


def time_command(*arguments):
    elapsed = timed(python, "-m", "unshift", *arguments, repeat_within=1)[1]
    return f"{elapsed:.1f} s, {peak_bytes(resource.RUSAGE_CHILDREN) / 2**20:,.0f} MB"


def time_commands(folder):
    task = read(folder)
    suffix = ".svmlight" if scipy.sparse.issparse(task.X_source) else ".npz"
    source, target, model, output = (
        folder / name for name in (f"s{suffix}", f"t{suffix}", "model", "out.csv")
    )
    for path, X, y in ((source, task.X_source, task.y_source), (target, task.X_target, task.y_target)):
        if suffix == ".npz":
            np.savez(path, X=X, y=y)
        else:
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
            dump_svmlight_file(X, y, str(path), zero_based=False)
    print(
        "unshift adapt:", isolated(time_command, "adapt", source, target, "--output", output, "--save", model)
    )
    print("unshift predict:", isolated(time_command, "predict", model, target, "--output", output))


def beside_skada(folder, method, limit):
    theirs = isolated(time_skada, folder, method, limit=limit)
    name, params, *_, learner = SHARED[method]
    # Where 1-NN is the default, that is the same rule.
    is_default = learner is NEAREST and not make_method(name)._ends_linearly
    ours = isolated(time_unshift, folder, name, params | ({} if is_default else {"classifier": learner}))
    text = f"{method}, {type(learner).__name__}: {ours[0]:.3g} s and {ours[3]:.1f}%; skada"
    if isinstance(theirs, str):
        return f"{text}: {theirs}"
    return (
        f"{text} {theirs[0]:.3g} s, {theirs[1]:.1f}% and {theirs[2] / 2**20:,.0f} MB: "
        f"{theirs[0] / ours[0]:.1f} times as long"
    )


def time_method(folder, method, limit):
    if method == "commands":
        return time_commands(folder)
    result = isolated(time_unshift, folder, method, {})
    if not isinstance(result, str):
        fit, predict, peak, accuracy = result
        result = f"fit {fit:7.3f} s  predict {predict:6.3f} s  {peak / 2**20:5,.0f} MB  {accuracy:5.1f}%"
    print(f"{method:6} {result}", flush=True)
    for shared in (shared for shared, (name, *_) in SHARED.items() if name == method):
        print("      ", beside_skada(folder, shared, limit), flush=True)


def main(*, shape=tuple(SHAPES), method=(*METHODS, "commands"), limit=60):
    for shape_name in few(shape):
        with tempfile.TemporaryDirectory() as name:
            folder, task = Path(name), SHAPES[shape_name]()
            (folder / "task.pickle").write_bytes(pickle.dumps(task))
            print(f"\n{shape_name}: {task.name}")
            for method_name in size(method, ["coral", "kmm", "commands"]):
                time_method(folder, method_name, limit)


if __name__ == "__main__":
    run(main, shape=SHAPES, method=[*METHODS, "commands"])
