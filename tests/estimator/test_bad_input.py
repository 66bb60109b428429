import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from synthetic import blobs

from unshift import CDDA, FGLSF, JDA, MEDA, TCA, AutoAdapter, stack_domains

Xs, ys, Xt, _ = blobs(n_rows=20, n_columns=4)


def spoiled(X, value):
    X = X.copy()
    X[7, 2] = value
    return X


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((spoiled(Xs, np.nan), ys, Xt), "X_source contains NaN at row 7, column 2"),
        ((Xs, ys, spoiled(Xt, -np.inf)), "X_target contains infinity.* row 7, column 2"),
        ((Xs, ys, scipy.sparse.csr_array(spoiled(Xt, np.nan))), "NaN at row 7, column 2"),
        ((pd.DataFrame(spoiled(Xs, np.nan), columns=list("abcd")), ys, Xt), "row 7, column 'c'"),
        ((pd.DataFrame(Xs).assign(site="x"), ys, Xt), "not numbers.*site"),
        ((Xs, ys, Xt[:, :3]), "4 columns.* has 3"),
        ((Xs, 0 * ys, Xt), "only one class"),
        ((Xs, ys, Xt[:0]), "X_target is empty"),
        ((Xs[:0], ys[:0], Xt), "X_source is empty"),
        ((Xs, ys + 0.5, Xt), "continuous"),
        ((Xs, (ys + 0.5).astype(object), Xt), "continuous"),
        ((Xs, ys[:-1], Xt), "19 labels for 20 rows"),
        ((Xs, np.eye(3)[ys], Xt), r"one-hot, pass np.argmax\(y_source, axis=1\)"),
        ((Xs, scipy.sparse.csr_array(np.eye(3)[ys]), Xt), "one-hot"),
        ((Xs.reshape(20, 2, 2), ys, Xt), r"X_source.reshape\(len\(X_source\), -1\)"),
        ((Xs, ys, Xt.reshape(20, 2, 2).tolist()), r"shape \(20, 2, 2\). Flatten each sample"),
        ((Xs, ["a"] * 10 + [np.nan] + ["b"] * 9, Xt), "NaN or None at row 10"),
        ((Xs, ["a"] * 10 + [1] * 10, Xt), "mixes labels"),
    ],
)
def test_errors_name_the_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        CDDA().adapt(*arguments)


def test_errors_in_fit_and_predict_count_rows_as_the_caller_does():
    X, y, domain = stack_domains(Xs, ys, spoiled(Xt, np.nan))
    with pytest.raises(ValueError, match="row 27"):
        JDA().fit(X, y, domain)
    with pytest.raises(ValueError, match="source domain is empty"):
        JDA().fit(X, y, -1)
    for wrong in (domain[1:], domain < 0):
        with pytest.raises(ValueError, match="sample_domain"):
            JDA().fit(X, y, wrong)
    with pytest.raises(ValueError, match="row 7"):
        JDA().adapt(Xs, ys, Xt).predict(spoiled(Xt, np.inf))
    with pytest.raises(ValueError, match="'cat' at row 3"):
        AutoAdapter().adapt(Xs, ys, Xt, y_target=[None] * 3 + ["cat"] + [None] * 16)


@pytest.mark.parametrize(
    "model",
    [
        JDA(n_components=0),
        JDA(n_iter=2.5),
        JDA(reg=-1),
        JDA(reg="auto"),
        JDA(kernel="poly"),
        JDA(device="tpu"),
        CDDA(alpha=1),
        CDDA(labeler=None),
        CDDA(scale=True),
        FGLSF(n_neighbors=None),
        FGLSF(graph_weight=np.nan),
        TCA(classifier="svm"),
    ],
    ids=repr,
)
def test_invalid_parameters(model):
    with pytest.raises(ValueError, match=f"parameter of {type(model).__name__} must be"):
        model.adapt(Xs, ys, Xt)


@pytest.mark.parametrize(
    ("model", "alternative"),
    [
        (JDA(kernel="rbf", n_anchors=None), "n_anchors"),
        (MEDA(n_anchors=None), "n_anchors"),
        (CDDA(n_neighbors=None), "n_neighbors"),
    ],
)
def test_a_dense_form_too_large_for_memory_is_refused(model, alternative):
    with pytest.raises(MemoryError, match=alternative):
        model.set_params(max_rows=None).adapt(*blobs(n_rows=300_000, n_columns=3)[:3])


def test_without_pytorch_the_rest_runs_and_networks_say_what_to_install():
    script = """
import sys
class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoTorch())
import unshift
task = [[0.0], [1.0]], [0, 1], [[0.1]]
print(unshift.AutoAdapter().adapt(*task).target_labels_.shape)
for use in ("DAN().adapt(*task)", "DeepAdapter().adapt(*task)", "deep.losses.mmd"):
    try:
        eval(f"unshift.{use}")
    except ImportError as error:
        print(error, file=sys.stderr)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "(1,)\n" and result.stderr.count('pip install ".[torch]"') == 3


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_column_of_dates_is_not_taken_for_numbers(library):
    Xs, ys, _, _ = blobs()
    days = np.arange(len(ys)).astype("datetime64[D]")
    frame = pytest.importorskip(library).DataFrame({"x": Xs[:, 0], "day": days})
    with pytest.raises(ValueError, match=r"not numbers.*day"):
        CDDA().adapt(frame, ys, frame)
